//! Finds the error with which an agent ended, and tells it from the same words in its transcript.
//!
//! A model talks about quotas, and a tool prints files that hold error lines. So an error counts only
//! in the program's own form, and only as the last thing that it had to say.

use super::Preset;
use super::event::{self, Fields, Kind};
use crate::value::Pattern;
use regex::Regex;
use serde::Deserialize;
use std::sync::LazyLock;

/// An agent's own error.
#[derive(Debug)]
pub struct AgentError {
    /// What it said, on one line.
    pub message: String,
    /// What the rules read: the message, and a line for each detail such as the HTTP status.
    pub(crate) text: String,
}

/// The ways in which a program reports the error that ends it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct ErrorForms {
    /// In structured output: the event of a failure, and its fields.
    event: Option<Kind>,
    #[serde(default)]
    text: Fields,
    #[serde(default)]
    detail: Fields,
    /// The event of a good end.
    success: Option<Kind>,
    /// Any event that ends a run, where those two do not cover them all.
    closing: Option<Kind>,

    /// In plain output: the first line of an error.
    starts: Pattern,
    /// What every later line must match, if the program prints nothing else after its error.
    continues: Option<Pattern>,
    /// A later line which shows that the program went on.
    recovered: Option<Pattern>,
    /// An error in plain output counts even with exit status 0.
    #[serde(default)]
    exits_0: bool,
}

impl Preset {
    /// `output` is the end of what the program printed.
    pub fn error_in(&self, output: &str, exited_0: bool) -> Option<AgentError> {
        static COLOR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("it is a regex"));

        let output = COLOR.replace_all(output, "");
        let lines = output.lines().map(str::trim_end);
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();

        let forms = &self.error;
        let structured = || forms.in_events(&lines, exited_0);
        if exited_0 && !forms.exits_0 {
            return structured();
        }
        forms.in_plain(&lines).or_else(structured)
    }
}

impl ErrorForms {
    /// Whether this is the event with which a run ends, well or not.
    pub(super) fn closes(&self, event: &serde_json::Value) -> bool {
        let mut kinds = self.event.iter().chain(&self.success).chain(&self.closing);
        kinds.any(|kind| kind.fits(event))
    }

    fn in_events(&self, lines: &[&str], exited_0: bool) -> Option<AgentError> {
        let (failure, success) = (self.event.as_ref()?, self.success.as_ref()?);
        let events: Vec<_> = lines
            .iter()
            .map(|line| event::parse(line.as_bytes()))
            .collect();

        // Among plain lines, and with no failure to show for it, an event is a file that was printed.
        if exited_0 && events.iter().any(Option::is_none) {
            return None;
        }
        let mut from_the_end = events.iter().rev().flatten();
        let last = from_the_end.find(|event| failure.fits(event) || success.fits(event))?;
        if success.fits(last) {
            return None;
        }

        let said = self.text.of(last);
        let message = match said.is_empty() {
            true => last.to_string(),
            false => unwrapped(&said.join(" ")),
        };
        let text = [vec![message.clone()], self.detail.of(last)].concat();
        Some(AgentError {
            message,
            text: text.join("\n"),
        })
    }

    fn in_plain(&self, lines: &[&str]) -> Option<AgentError> {
        let fits = |pattern: &Pattern, line: &str| pattern.0.is_match(line.as_bytes());
        let went_on = |line: &&str| {
            self.recovered.as_ref().is_some_and(|sign| fits(sign, line))
                || self
                    .continues
                    .as_ref()
                    .is_some_and(|rest| !fits(rest, line))
                || event::parse(line.as_bytes()).is_some()
        };

        let first = lines.iter().rposition(|line| fits(&self.starts, line))?;
        if lines[first + 1..].iter().any(went_on) {
            return None;
        }
        let message = unwrapped(&lines[first..].join(" "));
        Some(AgentError {
            text: message.clone(),
            message,
        })
    }
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
