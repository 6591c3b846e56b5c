//! Credentials in URLs: a password, a token in the user's place, and a parameter such as `access_token`.

use super::{MASK, variable};
use memchr::memmem::Finder;
use std::ops::Range;
use std::sync::LazyLock;

/// A user's name of this length is taken for a token.
const TOKEN_LENGTH: usize = 16;

/// The end of a longer URL is not waited for.
const LONGEST: usize = 8 << 10;

static SEPARATOR: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));

fn ends_url(byte: &u8) -> bool {
    *byte <= b' ' || b"\"<>`\\".contains(byte)
}

/// Where the `://` is of a URL that may go on after the bytes, or else their length.
pub fn open_start(bytes: &[u8]) -> usize {
    let recent = bytes.len().saturating_sub(LONGEST);
    let word = bytes[recent..].iter().rposition(ends_url);
    let word = word.map_or(recent, |at| recent + at + 1);

    match SEPARATOR.find(&bytes[word..]) {
        Some(at) => word + at,
        None => super::guard::open_start(bytes, b"://"),
    }
}

pub fn credentials(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut end = 0;
    for start in SEPARATOR.find_iter(bytes).map(|at| at + 3) {
        // A URL inside another ends with it, and its parameters have been read.
        if start > end {
            let length = bytes[start..].iter().position(ends_url);
            end = length.map_or(bytes.len(), |length| start + length);
            in_parameters(bytes, start..end, &mut found);
        }
        in_authority(bytes, start..end, &mut found);
    }

    found.retain(|range| !is_placeholder(&bytes[range.clone()]));
    found
}

fn in_authority(bytes: &[u8], url: Range<usize>, found: &mut Vec<Range<usize>>) {
    let (start, url) = (url.start, &bytes[url]);
    let authority = &url[..memchr::memchr(b'/', url).unwrap_or(url.len())];
    let Some(at) = memchr::memrchr(b'@', authority) else {
        return;
    };

    let colon = memchr::memchr(b':', &authority[..at]);
    let user = &authority[..colon.unwrap_or(at)];
    let password = colon.map_or(&[][..], |colon| &authority[colon + 1..at]);
    let is_token = user.len() >= TOKEN_LENGTH
        || (password.is_empty() && colon.is_some())
        || password == b"x-oauth-basic"
        || (colon.is_none() && user.len() >= 8 && user.iter().any(u8::is_ascii_digit));

    if is_token {
        found.push(start..start + user.len());
    }
    found.push(start + at - password.len()..start + at);
}

fn in_parameters(bytes: &[u8], url: Range<usize>, found: &mut Vec<Range<usize>>) {
    for mark in memchr::memchr2_iter(b'?', b'&', &bytes[url.clone()]) {
        let start = url.start + mark + 1;
        let mut parts = bytes[start..url.end].split(|byte| b"?&#');,".contains(byte));
        let parameter = parts.next().unwrap_or_default();
        let Some(equals) = memchr::memchr(b'=', parameter) else {
            continue;
        };

        let name = String::from_utf8_lossy(&parameter[..equals]).to_ascii_lowercase();
        let is_signature = name == "sig" || name.ends_with("signature");
        let is_long = parameter.len() - equals > variable::SHORTEST;
        if is_long && (is_signature || variable::marks_a_secret(&name)) {
            found.push(start + equals + 1..start + parameter.len());
        }
    }
}

/// Nothing, the mask, or what a script or a template fills in: `$TOKEN`, `${token}`, `{token}`, `%s`.
pub fn is_placeholder(text: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        let is_part = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
        name.iter().all(is_part)
    };
    match text {
        [] | [b'$', b'{' | b'(', ..] | [b'{', .., b'}'] | b"%s" | [b'$', b'0'..=b'9'] => true,
        [b'$', name @ ..] => is_name(name),
        _ => text == MASK.as_bytes(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::guard::Guard;

    fn mask(text: &str) -> String {
        String::from_utf8_lossy(&Guard::for_any_text().mask(text.as_bytes())).into_owned()
    }

    #[test]
    fn a_credential_is_masked() {
        for (url, masked) in [
            ("'https://ci:p@ss@h/r.git'", "'https://ci:***@h/r.git'"),
            ("redis://:pw@h:6379", "redis://:***@h:6379"),
            ("https://ghp_abcdefghijklmnop@h", "https://***@h"),
            ("https://tok:x-oauth-basic@h", "https://***:***@h"),
            ("a://u:1@h/,b://u:2@h", "a://u:***@h/,b://u:***@h"),
            (
                "a://h?access_token=abcdef&b=1",
                "a://h?access_token=***&b=1",
            ),
            (
                "a://h?X-Amz-Signature=abcdef x",
                "a://h?X-Amz-Signature=*** x",
            ),
        ] {
            assert_eq!(mask(url), masked);
            assert_eq!(mask(masked), masked);
        }
    }

    #[test]
    fn a_url_without_one_is_left_alone() {
        let urls = "ssh://git@h:22/r http://h:80/@scope/a https://ci:$TOKEN@h https://ci:${t}@h \
            file:///a:b@c https://h?page=123456&key=a :// a://";
        assert_eq!(mask(urls), urls);
    }
}
