//! JSON within the nesting limit, with the repeated keys that a plain parse would hide.

use samrun_core::text::{self, NESTING_LIMIT};
use serde_json::Value;
use std::collections::HashSet;

/// The most repeated keys that are reported.
const MOST_REPEATS: usize = 100;

/// A document as serde reads it, where the last of two equal keys wins.
pub struct Parsed {
    pub value: Value,
    pub repeats: Vec<Repeat>,
}

/// A key that its object already had.
pub struct Repeat {
    pub path: Vec<Step>,
    pub line: usize,
}

/// One step of the way from the top of a document to a value.
#[derive(Clone)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// Why a text was not read. Callers report a passed limit under another rule than bad syntax.
pub struct Fault {
    pub line: usize,
    pub message: String,
    pub too_deep: bool,
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        Self {
            line: error.line().max(1),
            message: cause.to_owned(),
            too_deep: false,
        }
    }
}

pub fn parse(source: &str) -> Result<Parsed, Fault> {
    let repeats = scan(source)?;
    Ok(Parsed {
        value: serde_json::from_str(source)?,
        repeats,
    })
}

/// An object or an array whose closing bracket is still to come, and the place reached in it.
enum Open {
    Object {
        keys: HashSet<String>,
        key: Option<String>,
    },
    Array {
        index: usize,
    },
}

impl Open {
    /// Takes a string, with its quotes, as the next key if one is due. Returns whether it is a repeat.
    fn note_string(&mut self, string: &str) -> bool {
        let Self::Object { keys, key } = self else {
            return false;
        };
        if key.is_some() {
            return false;
        }
        let Ok(name) = serde_json::from_str::<String>(string) else {
            return false;
        };

        *key = Some(name.clone());
        !keys.insert(name)
    }
}

/// Follows brackets and keys only; whether the text is JSON at all is the parser's question.
fn scan(source: &str) -> Result<Vec<Repeat>, Fault> {
    let bytes = source.as_bytes();
    let mut open = Vec::new();
    let mut repeats = Vec::new();
    let mut at = 0;

    while let Some(&byte) = bytes.get(at) {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push(Open::Object {
                keys: HashSet::new(),
                key: None,
            }),
            (b'[', _) => open.push(Open::Array { index: 0 }),
            (b'}' | b']', _) => drop(open.pop()),
            (b',', Some(Open::Array { index })) => *index += 1,
            (b',', Some(Open::Object { key, .. })) => *key = None,
            (b'"', innermost) => {
                let start = at;
                at = closing_quote(bytes, start);

                let is_repeat = match (innermost, source.get(start..=at)) {
                    (Some(innermost), Some(string)) => innermost.note_string(string),
                    _ => false,
                };
                if is_repeat && repeats.len() < MOST_REPEATS {
                    repeats.push(Repeat {
                        path: path(&open),
                        line: text::line_at(bytes, start),
                    });
                }
            }
            _ => {}
        }

        if open.len() > NESTING_LIMIT {
            return Err(Fault {
                line: text::line_at(bytes, at),
                message: format!("the nesting is over the limit of {NESTING_LIMIT}"),
                too_deep: true,
            });
        }
        at += 1;
    }
    Ok(repeats)
}

/// Where the string that opens at `start` ends, or a place past the text if it never does.
fn closing_quote(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    loop {
        match bytes.get(at) {
            None | Some(b'"') => return at,
            Some(b'\\') => at += 2,
            Some(_) => at += 1,
        }
    }
}

fn path(open: &[Open]) -> Vec<Step> {
    let step = |open: &Open| match open {
        Open::Object { key, .. } => Step::Key(key.clone().unwrap_or_default()),
        Open::Array { index } => Step::Index(*index),
    };
    open.iter().map(step).collect()
}
