//! A set of secret values, and the search for them.

use super::remembered::Remembered;
use super::{Found, base64, literal, replace, url, variable};
use aho_corasick::{AhoCorasick, MatchKind};
use std::borrow::Cow;
use std::sync::OnceLock;

/// The signs that URL encoders leave: those of RFC 3986, Python's `quote`, JavaScript's
/// `encodeURIComponent` and HTML forms.
const KEPT_BY_ENCODERS: [&[u8]; 4] = [b"-._~", b"-._~/", b"-._~!*'()", b"-._*"];

#[derive(Clone, Debug)]
struct Secret {
    bytes: Vec<u8>,
    variable: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Guard {
    secrets: Vec<Secret>,
    remembered: Remembered,
    /// It also finds credentials by their form, in URLs, options and headers.
    knows_forms: bool,
    /// Built on first use, and again after a secret is added.
    searcher: OnceLock<AhoCorasick>,
}

impl Guard {
    /// Knows what this process was started with.
    pub fn of_process() -> Self {
        let mut guard = Self {
            remembered: Remembered::load(),
            ..Self::for_any_text()
        };

        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.as_encoded_bytes());
            if variable::is_secret(&name, value) {
                guard.declare(Some(&name), value);
            }
            guard.add_credentials(value);
        }

        let arguments = std::env::args_os().map(|argument| argument.into_encoded_bytes());
        guard.add_arguments(&Vec::from_iter(arguments));
        guard
    }

    pub fn add_arguments(&mut self, arguments: &[Vec<u8>]) {
        for value in literal::in_arguments(arguments) {
            self.declare(None, &value);
        }
        for argument in arguments {
            self.add_credentials(argument);
        }
    }

    pub fn for_any_text() -> Self {
        Self {
            knows_forms: true,
            ..Self::default()
        }
    }

    /// A program may print a URL's password by itself. A word such as `postgres` is masked only in the URL.
    fn add_credentials(&mut self, text: &[u8]) {
        for credential in url::credentials(text).into_iter().map(|range| &text[range]) {
            let is_word = credential.iter().all(u8::is_ascii_lowercase) && credential.len() < 12;
            if credential.len() >= 8 && !is_word {
                self.declare(None, credential);
            }
        }
    }

    /// Adds a value of `::add-mask::`, also as it was written. False if it was known.
    pub fn announce(&mut self, written: &[u8], value: &[u8]) -> bool {
        let known = self.secrets.len();
        self.declare(None, value);
        self.add(None, written);
        self.secrets.len() > known
    }

    /// Adds a value, each of its lines, and the forms that they take in JSON, a shell's quotes, a URL and base64.
    pub fn declare(&mut self, variable: Option<&str>, value: &[u8]) {
        self.add(variable, value.trim_ascii());
        for form in base64::forms(value.trim_ascii()) {
            self.add(None, &form);
        }

        for part in parts(value) {
            self.add(None, part);
            if let Ok(text) = str::from_utf8(part) {
                let json = serde_json::Value::from(text).to_string();
                self.add(None, &json.as_bytes()[1..json.len() - 1]);
                self.add(None, text.replace('\'', r"'\''").as_bytes());
            }
            for kept in KEPT_BY_ENCODERS {
                let encoded = percent_encoded(part, kept);
                self.add(None, encoded.as_bytes());
                self.add(None, encoded.replace("%20", "+").as_bytes());
            }
        }
    }

    fn add(&mut self, variable: Option<&str>, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }

        let variable = variable.map(str::to_owned);
        if let Some(known) = self.secrets.iter_mut().find(|known| known.bytes == bytes) {
            known.variable = variable.or(known.variable.take());
            return;
        }

        let bytes = bytes.to_vec();
        self.secrets.push(Secret { bytes, variable });
        self.searcher.take();
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<Found> {
        let mut unnamed = self.remembered.find(bytes);
        if self.knows_forms {
            unnamed.extend(url::credentials(bytes));
            unnamed.extend(literal::credentials(bytes));
        }

        let mut found = self.find_values(bytes);
        found.extend(unnamed.into_iter().map(|range| Found {
            range,
            variable: None,
        }));
        merge(found)
    }

    fn find_values(&self, bytes: &[u8]) -> Vec<Found> {
        if self.secrets.is_empty() {
            return Vec::new();
        }

        let searcher = self.searcher.get_or_init(|| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(self.secrets.iter().map(|secret| &secret.bytes))
                .expect("the secrets are far shorter than the limit of 2 GiB")
        });
        let found = searcher.find_iter(bytes).map(|found| Found {
            range: found.range(),
            variable: self.secrets[found.pattern()].variable.clone(),
        });
        found.collect()
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replace(bytes, &self.find(bytes))
    }

    /// How many leading bytes can be masked now, whatever comes after `bytes`.
    pub fn settled(&self, bytes: &[u8], at_most: usize) -> usize {
        let values = self.secrets.iter().map(|secret| &secret.bytes);
        let open = values.map(|value| open_start(bytes, value));
        let mut cut = open.fold(at_most.min(self.remembered.open_start(bytes)), usize::min);
        if self.knows_forms {
            cut = literal::open_start(&bytes[..cut]);
            cut = url::open_start(&bytes[..cut]);
        }
        if cut == bytes.len() {
            return cut;
        }

        let mut found = self.find(bytes).into_iter().map(|found| found.range);
        let across = found.find(|range| range.contains(&cut));
        across.map_or(cut, |range| range.start)
    }
}

/// A value and each of its lines, but for those such as `}`, which say nothing.
pub fn parts(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let value = value.trim_ascii();
    let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let telling = move |line: &&[u8]| (variable::SHORTEST..value.len()).contains(&line.len());
    lines.filter(telling).chain([value])
}

fn percent_encoded(value: &[u8], kept: &[u8]) -> String {
    let encoded =
        value.iter().map(
            |&byte| match byte.is_ascii_alphanumeric() || kept.contains(&byte) {
                true => char::from(byte).to_string(),
                false => format!("%{byte:02X}"),
            },
        );
    encoded.collect()
}

/// Where the bytes end in the beginning of `value`, or else their length.
pub fn open_start(bytes: &[u8], value: &[u8]) -> usize {
    let from = bytes.len().saturating_sub(value.len() - 1);
    let mut starts = memchr::memchr_iter(value[0], &bytes[from..]).map(|at| from + at);
    let open = starts.find(|at| value.starts_with(&bytes[*at..]));
    open.unwrap_or(bytes.len())
}

/// Sorts what was found, and makes one of any that overlap.
pub fn merge(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|found| found.range.start);
    found.dedup_by(|next, last| {
        let overlaps = next.range.start < last.range.end;
        if overlaps && next.range.end > last.range.end {
            last.range.end = next.range.end;
            last.variable = None;
        }
        overlaps
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(value: &str) -> Guard {
        let mut guard = Guard::for_any_text();
        guard.declare(Some("TOKEN"), value.as_bytes());
        guard
    }

    #[test]
    fn a_value_is_masked_line_by_line_and_where_it_is_quoted() {
        for (value, text, masked) in [
            (
                "{\r\n first-line\r\n}",
                "> {\n> first-line\n",
                "> {\n> ***\n",
            ),
            ("pass\"word", r#"{"a":"pass\"word"}"#, r#"{"a":"***"}"#),
            ("pass'word", r"+ echo 'pass'\''word'", "+ echo '***'"),
            ("p@ss/w rd!", "q=p%40ss%2Fw%20rd%21&", "q=***&"),
            ("p@ss/w rd!", "p%40ss/w%20rd%21 p%40ss%2Fw+rd!", "*** ***"),
            ("hunter2", "https://u:hunter2x@h", "https://u:***@h"),
        ] {
            assert_eq!(guard(value).mask(text.as_bytes()), masked.as_bytes());
        }
    }

    #[test]
    fn only_a_whole_value_names_its_variable() {
        let found = guard("hunter2").find(b"a://u:hunter2@h a://u:hunter2x@h a://u:xhunter2@h");
        let names: Vec<_> = found
            .iter()
            .map(|found| found.variable.as_deref())
            .collect();
        assert_eq!(names, [Some("TOKEN"), None, None]);
    }
}
