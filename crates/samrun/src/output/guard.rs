//! What samrun's own output passes on its way out: secrets are masked, and no text can pass for a
//! command to GitHub's runner.

use samrun_core::{Error, Result};
use samrun_sys::secrets::{mask_json_except, mask_text};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Lines for a terminal or a CI log.
pub fn text(text: &str) -> String {
    without_workflow_commands(&mask_text(text))
}

/// The value as one line of JSON.
pub fn json(value: &impl Serialize) -> String {
    masked_value(value).to_string().replace("##[", r"##\u005b")
}

/// A copy with its secrets masked, from which a report can be made.
pub fn masked<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    serde_json::from_value(masked_value(value))
        .map_err(|cause| Error::system("cannot mask the results").caused_by(cause))
}

fn masked_value(value: &impl Serialize) -> Value {
    let mut value = serde_json::to_value(value).expect("output has text keys");
    mask_json_except(&mut value, holds_keywords);
    value
}

/// A verdict must stay readable even where someone's password is `failed`.
fn holds_keywords(key: &str, value: &Value) -> bool {
    match key {
        "event" | "status" | "outcome" | "recovery" => value.is_string(),
        "notes" | "deny" => value.is_array(),
        "gits" => true,
        _ => false,
    }
}

fn without_workflow_commands(text: &str) -> String {
    String::from_utf8_lossy(&Escaper::default().escape(text.as_bytes())).into_owned()
}

/// Breaks with a backslash what the runner obeys: `::` at the start of a line, after any white space,
/// and `##[` anywhere. It takes a stream in pieces, and holds nothing back.
#[derive(Default)]
pub struct Escaper {
    line: Line,
    last_two: [u8; 2],
}

/// What the current line holds so far.
#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Blank,
    OneColon,
    Text,
}

impl Escaper {
    /// Escapes a piece of a log's echo, unless it is the line by which the log tells the runner a
    /// secret. Escaped, that line would show the value.
    pub fn escape_echo(&mut self, bytes: &[u8]) -> Vec<u8> {
        let value = bytes
            .strip_prefix(b"\n::add-mask::")
            .and_then(|rest| rest.strip_suffix(b"\n"));
        if value.is_some_and(|value| !value.contains(&b'\n') && !value.contains(&b'\r')) {
            *self = Self::default();
            return bytes.to_vec();
        }
        self.escape(bytes)
    }

    fn escape(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut safe = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            if (self.line == Line::OneColon && byte == b':')
                || (self.last_two == *b"##" && byte == b'[')
            {
                safe.push(b'\\');
            }
            safe.push(byte);

            self.last_two = [self.last_two[1], byte];
            self.line = match (self.line, byte) {
                (_, b'\n' | b'\r') => Line::Blank,
                (Line::Blank, b':') => Line::OneColon,
                // White space need not be ASCII.
                (Line::Blank, _) if !byte.is_ascii_graphic() => Line::Blank,
                _ => Line::Text,
            };
        }
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_runner_would_obey_is_escaped() {
        for (text, safe) in [
            ("::error::x", r":\:error::x"),
            ("a\n \t::error::x\n", "a\n \t:\\:error::x\n"),
            ("a\r\u{a0}::error::x", "a\r\u{a0}:\\:error::x"),
            ("see ##[error]x", r"see ##\[error]x"),
            ("std::fs ## [x]", "std::fs ## [x]"),
        ] {
            assert_eq!(without_workflow_commands(text), safe);

            let mut escaper = Escaper::default();
            let bytewise = text.bytes().flat_map(|byte| escaper.escape(&[byte]));
            assert_eq!(Vec::from_iter(bytewise), safe.as_bytes());
        }
    }

    #[test]
    fn json_keeps_its_value_and_holds_no_command() {
        let line = json(&r"\##[error]x");
        assert!(!line.contains("##["));
        assert_eq!(
            serde_json::from_str::<String>(&line).unwrap(),
            r"\##[error]x"
        );
    }
}
