//! Secrets that are written out beside a word that gives them away: `--password=…`, `--token …`, an
//! `Authorization:` header, and on samrun's own command line also `API_TOKEN=…`.

use super::{guard, url, variable};
use regex::bytes::Regex;
use std::ops::Range;
use std::sync::LazyLock;

const OPTION: &str =
    r"--(?:[a-z]+-)*(?:password|passwd|passphrase|token|secret|(?:api|access|secret)-?key)";
/// These take no value, so the next word is something else.
const SWITCHES: [&str; 4] = ["--no-", "--with-", "--ask-", "--show-"];
/// A word of a script, with or without quotes.
const VALUE: &str = r#"(?:'(?<single>[^'\n]*)'|"(?<double>[^"\n]*)"|(?<bare>[^\s'"`;&|<>()\\]+))"#;
const SCHEME: &str = r"(?i:(?:bearer|basic|token) +)?";
/// The end of a longer line is not waited for.
const LONGEST: usize = 8 << 10;

static IN_ANY_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let header = format!(r#"(?:uthorization|UTHORIZATION)["']?: *["']?{SCHEME}"#);
    regex(&format!(
        r"{OPTION}[= ]{VALUE}|{header}(?<header>[\w.~+/=-]+)"
    ))
});
static UNFINISHED: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?:-[a-z-]*|(?:{OPTION}|(?i:uthorization)).*)\z")));

static OPTION_ARGUMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?s)^{OPTION}(?:=(?<value>.*))?$")));
static ASSIGNED_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"([\w.-]+)="));
static LEADING_VALUE: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^{VALUE}")));
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"(?:-H|--header)[ =]?["']?(?<name>[\w-]+): *{SCHEME}(?<value>[^\s"']+)"#
    ))
});
static CURL_USER: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"\bcurl .*?(?:-u|--user) ["']?[^\s:]*:(?<value>[^\s"']+)"#));

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("it is a regex")
}

/// The credentials in output or in a file. These are full of prose and code about tokens, so only a
/// value that is no word counts.
pub fn credentials(bytes: &[u8]) -> Vec<Range<usize>> {
    let values = IN_ANY_TEXT.captures_iter(bytes).filter_map(|found| {
        let value = found.iter().skip(1).flatten().next()?;
        let text = value.as_bytes();
        (!is_switch(&found[0]) && is_literal(text) && looks_random(text)).then(|| value.range())
    });
    values.collect()
}

/// Where an option or a header begins that may go on after the bytes, or else their length.
pub fn open_start(bytes: &[u8]) -> usize {
    let recent = bytes.len().saturating_sub(LONGEST);
    let line = memchr::memrchr(b'\n', &bytes[recent..]).map_or(recent, |at| recent + at + 1);

    let begun = [b"uthorization", b"UTHORIZATION"].map(|word| guard::open_start(bytes, word));
    let unfinished = UNFINISHED.find_at(bytes, line).map(|found| found.start());
    unfinished
        .into_iter()
        .chain(begun)
        .fold(bytes.len(), usize::min)
}

/// The secrets of a command line, also those inside the script of a `sh -c`.
pub fn in_arguments(arguments: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let line = arguments.join(&b' ');
    let mut values: Vec<&[u8]> = Vec::new();

    for (index, argument) in arguments.iter().enumerate() {
        if let Some(found) = OPTION_ARGUMENT.captures(argument)
            && !is_switch(argument)
        {
            let next = arguments.get(index + 1).map(Vec::as_slice);
            let next = next.filter(|next| !next.starts_with(b"-"));
            values.extend(found.name("value").map(|it| it.as_bytes()).or(next));
        }
        values.extend(variable::secret_assigned_by(argument));
        values.extend(assigned_in(argument));
        values.extend(credentials(argument).into_iter().map(|it| &argument[it]));
    }

    let headers = HEADER.captures_iter(&line);
    let headers =
        headers.filter(|it| variable::marks_a_secret(&String::from_utf8_lossy(&it["name"])));
    let given = headers.chain(CURL_USER.captures_iter(&line));
    values.extend(given.filter_map(|found| Some(found.name("value")?.as_bytes())));

    values.retain(|value| !url::is_placeholder(value) && variable::could_be_secret("", value));
    values.into_iter().map(<[u8]>::to_vec).collect()
}

/// The values that a script, or an option such as `--env=API_TOKEN=…`, gives to secret variables.
fn assigned_in(argument: &[u8]) -> impl Iterator<Item = &[u8]> {
    ASSIGNED_NAME.captures_iter(argument).filter_map(|found| {
        let name = String::from_utf8_lossy(&found[1]);
        let value = LEADING_VALUE.captures(&argument[found.get(0)?.end()..])?;
        let value = value.iter().skip(1).flatten().next()?.as_bytes();

        // A prompt's `token=expired` is prose.
        let is_meant = !name.contains(char::is_lowercase) || looks_random(value);
        let is_variable = !name.starts_with("--") && variable::is_secret(&name, value);
        (is_variable && is_meant && is_literal(value)).then_some(value)
    })
}

fn is_switch(option: &[u8]) -> bool {
    SWITCHES.iter().any(|it| option.starts_with(it.as_bytes()))
}

/// Not what a shell or a template fills in, nor the next option.
fn is_literal(value: &[u8]) -> bool {
    !value.starts_with(b"-") && !value.iter().any(|byte| b"$`{".contains(byte))
}

/// Letters with digits, or with capitals all through as base64 has them.
fn looks_random(value: &[u8]) -> bool {
    let count = |is_kind: fn(&u8) -> bool| value.iter().filter(|byte| is_kind(byte)).count();
    let (capitals, small) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let is_mixed = count(u8::is_ascii_digit) > 0 || capitals.min(small) * 4 >= value.len();
    is_mixed && capitals + small > 0 && variable::could_be_secret("", value)
}

#[cfg(test)]
mod tests {
    use super::super::guard::Guard;
    use super::*;

    const MASKED: [(&str, &str); 5] = [
        ("db --password=hunter2 -v", "db --password=*** -v"),
        ("ci --auth-token 'a1 b2 c3' x", "ci --auth-token '***' x"),
        (
            "> Authorization: Bearer e.y-J1a\r",
            "> Authorization: Bearer ***\r",
        ),
        (
            "AUTHORIZATION: basic eDphYmNk==",
            "AUTHORIZATION: basic ***",
        ),
        (
            r#"{"authorization":"abc123def"}"#,
            r#"{"authorization":"***"}"#,
        ),
    ];

    #[test]
    fn an_option_or_a_header_is_masked_wherever_the_output_is_cut() {
        let guard = Guard::for_any_text();
        for (text, masked) in MASKED {
            let text = text.as_bytes();
            for length in 0..=text.len() {
                let (first, rest) = text.split_at(guard.settled(&text[..length], length));
                let whole = [guard.mask(first), guard.mask(rest)].concat();
                assert_eq!(String::from_utf8_lossy(&whole), masked, "at {length}");
            }
        }
    }

    #[test]
    fn prose_and_code_are_left_alone() {
        let text = "--token=$TOKEN_1 --password <pw1234> --token is required --no-password db1234 \
            --password-stdin host123 --token-file a1/b2.txt --secret ./key1.pem \
            Authorization: Bearer YOUR_TOKEN Authorization: Required authorization: getHeader()";
        assert!(credentials(text.as_bytes()).is_empty());
    }

    #[test]
    fn a_command_line_gives_its_secrets_away() {
        let found = |line: &str| {
            let arguments: Vec<_> = line.split('|').map(|it| it.as_bytes().to_vec()).collect();
            in_arguments(&arguments)
        };
        for line in [
            "db|--password|letmein",
            "db|--password=letmein",
            "sh|-c|PGPASSWORD=letmein psql",
            "sh|-c|export API_TOKEN='letmein'; make",
            "docker|--env=API_TOKEN=letmein",
            "curl|-H|X-Api-Key: letmein",
            "curl|-s|-u|ci:letmein",
        ] {
            assert_eq!(found(line), [b"letmein"], "{line}");
        }

        for line in [
            "samrun|--secret-env|LICENCE",
            "psql|--no-password|database",
            "sh|-c|TOKEN=$(cat file) make --sort-key=name123",
            "docker|-u|nobody:nogroup",
            "agent|fix the token=expired bug",
        ] {
            assert!(found(line).is_empty(), "{line}");
        }
    }
}
