//! A set of secret values, and the search for them.

use super::{Found, replace, url, variable};
use aho_corasick::{AhoCorasick, MatchKind};
use std::borrow::Cow;
use std::ffi::OsString;
use std::sync::OnceLock;

#[derive(Clone, Debug)]
struct Secret {
    bytes: Vec<u8>,
    variable: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Guard {
    secrets: Vec<Secret>,
    /// Built on first use, and again after a secret is added.
    searcher: OnceLock<AhoCorasick>,
}

impl Guard {
    pub fn of_environment(variables: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut guard = Self::default();
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.as_encoded_bytes());
            if variable::is_secret(&name, value) {
                guard.declare(Some(&name), value);
            }
        }
        guard
    }

    /// Adds a value, each of its lines, and the forms that they take in JSON and in a shell's quotes.
    pub fn declare(&mut self, variable: Option<&str>, value: &[u8]) {
        let value = value.trim_ascii();
        let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| line.len() >= variable::SHORTEST);

        self.add(variable, value);
        for part in lines.chain([value]) {
            self.add(None, part);
            if let Ok(text) = str::from_utf8(part) {
                let json = serde_json::Value::from(text).to_string();
                self.add(None, &json.as_bytes()[1..json.len() - 1]);
                self.add(None, text.replace('\'', r"'\''").as_bytes());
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
        let in_urls = url::credentials(bytes).into_iter().map(|range| Found {
            range,
            variable: None,
        });
        let mut found = self.find_values(bytes);
        found.extend(in_urls);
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
}

/// Sorts what was found, and makes one of any that overlap.
fn merge(mut found: Vec<Found>) -> Vec<Found> {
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
        Guard::of_environment([("TOKEN".into(), value.into())].into_iter())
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
