//! JSON within the nesting limit, with the repeated keys that a plain parse would hide.

use samrun_core::text::{self, NESTING_LIMIT};
use serde_json::Value;
use std::collections::HashSet;

/// The most repeated keys that are reported.
const MOST_REPEATS: usize = 100;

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

enum Open {
    Object {
        keys: HashSet<String>,
        key: Option<String>,
    },
    Array {
        index: usize,
    },
}

/// Follows brackets and keys only; whether the text is JSON at all is the parser's question.
fn scan(source: &str) -> Result<Vec<Repeat>, Fault> {
    let bytes = source.as_bytes();
    let (mut open, mut repeats, mut at) = (Vec::new(), Vec::new(), 0);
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
                at += 1;
                while bytes.get(at).is_some_and(|&byte| byte != b'"') {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                if let Some(Open::Object {
                    keys,
                    key: key @ None,
                }) = innermost
                    && let Some(Ok(name)) = source.get(start..=at).map(serde_json::from_str)
                    && !keys.insert(String::clone(key.insert(name)))
                    && repeats.len() < MOST_REPEATS
                {
                    repeats.push(Repeat {
                        path: path(&open),
                        line: text::line_at(bytes, start),
                    });
                }
            }
            _ => {}
        }
        if open.len() > NESTING_LIMIT {
            let message = format!("the nesting is over the limit of {NESTING_LIMIT}");
            return Err(Fault {
                line: text::line_at(bytes, at),
                message,
                too_deep: true,
            });
        }
        at += 1;
    }
    Ok(repeats)
}

fn path(open: &[Open]) -> Vec<Step> {
    let step = |open: &Open| match open {
        Open::Object { key, .. } => Step::Key(key.clone().unwrap_or_default()),
        Open::Array { index } => Step::Index(*index),
    };
    open.iter().map(step).collect()
}
