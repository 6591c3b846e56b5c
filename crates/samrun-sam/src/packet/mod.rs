//! `rollback_packet_v0`: a plan, safe to publish, for undoing what samrun may not undo itself.
//!
//! Packets are built and checked here. Nothing executes one.

mod build;
mod privacy;
mod safety;
mod shape;

pub use build::{Cause, Incident, build};
pub use shape::schema;

use crate::json::{self, Step};
use samrun_core::text::{self, DATA_LIMIT};
use samrun_sys::durable::size;
use serde::Serialize;
use std::fmt;

const VERSION: &str = "rollback_packet_v0";
const MOST_FINDINGS: usize = 1_000;

/// A rule that a packet breaks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Where in the packet, as in `$.plan[0].requires_gate`.
    pub path: String,
    pub rule: String,
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} ({})", self.path, self.message, self.rule)
    }
}

/// Everything that is wrong with a packet. No finding repeats a secret that it found.
pub fn validate(bytes: &[u8]) -> Vec<Finding> {
    let mut report = Report::default();
    if let Some(packet) = parse(&mut report, bytes) {
        shape::check(&mut report, &packet);
        if packet.is_object() {
            safety::check(&mut report, &packet);
        }
        privacy::check(&mut report, "$", &packet);
    }
    report.0
}

fn parse(report: &mut Report, bytes: &[u8]) -> Option<serde_json::Value> {
    if bytes.len() as u64 > DATA_LIMIT {
        let message = format!("the packet is over the limit of {}", size(DATA_LIMIT));
        report.add("$", "limit", message);
        return None;
    }

    let source = match text::decode(bytes) {
        Ok(source) => source,
        Err(error) => {
            report.add("$", "encoding", error.to_string());
            return None;
        }
    };

    let parsed = match json::parse(&source) {
        Ok(parsed) => parsed,
        Err(fault) => {
            let rule = if fault.too_deep {
                "limit"
            } else {
                "json-syntax"
            };
            report.add("$", rule, format!("line {}: {}", fault.line, fault.message));
            return None;
        }
    };

    // Readers disagree on which of the two wins, so one could see a gate where another sees none.
    for repeat in parsed.repeats {
        let message = format!("line {}: the key is given twice", repeat.line);
        report.add(&path_of(&repeat.path), "duplicate-key", message);
    }
    Some(parsed.value)
}

fn path_of(steps: &[Step]) -> String {
    let mut path = "$".to_owned();
    for step in steps {
        path = match step {
            Step::Key(key) => member(&path, key),
            Step::Index(index) => format!("{path}[{index}]"),
        };
    }
    path
}

/// The path of a key in the object at `path`.
fn member(path: &str, key: &str) -> String {
    let plain = |ch: char| ch.is_ascii_alphanumeric() || ch == '_';
    if key.len() > 64 || privacy::leak(key).is_some() {
        format!("{path}[…]")
    } else if !key.is_empty() && key.chars().all(plain) {
        format!("{path}.{key}")
    } else {
        format!("{path}[{key:?}]")
    }
}

/// The findings so far, which stop growing at a limit.
#[derive(Default)]
struct Report(Vec<Finding>);

impl Report {
    fn add(&mut self, path: &str, rule: &str, message: impl Into<String>) {
        if self.0.len() < MOST_FINDINGS {
            self.0.push(Finding {
                path: path.to_owned(),
                rule: rule.to_owned(),
                message: message.into(),
            });
        }
    }
}
