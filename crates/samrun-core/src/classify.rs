//! Gives a command's end its code, by the scenario's `classify` rules and those of its presets.

use crate::Result;
use crate::agent::AgentError;
use crate::config::Classify;
use crate::scenario::Scenario;
use crate::value::Pattern;
use regex::Regex;
use std::sync::LazyLock;
use std::time::Duration;

/// An agent's error lies within this many lines of the end, a stack trace or an HTML page included.
const AGENT_ERROR_LINES: u32 = 60;

/// What a command printed, which may be too large to hold.
pub trait Printed {
    /// The lines that hold the first match, in the last `tail` lines or else anywhere.
    fn matching_lines(&self, pattern: &Pattern, tail: Option<u32>) -> Result<Option<String>>;

    fn last_lines(&self, lines: u32) -> Result<String>;
}

/// Which rules are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// The command has failed, or has nothing to show for itself.
    All,
    /// It seems to have worked: only those with `exit = 0`, and the agent's.
    OfSuccess,
}

/// A failure's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classified {
    pub code: String,
    /// The output that decided it.
    pub line: Option<String>,
}

impl Classified {
    /// A code that no output decided.
    pub fn as_code(code: &str) -> Self {
        Self {
            code: code.to_owned(),
            line: None,
        }
    }

    /// The wait that the deciding line asks for, as in "try again in 20s" or `"retryDelay": "7s"`.
    pub fn named_wait(&self) -> Option<Duration> {
        static WAIT: LazyLock<Regex> = LazyLock::new(|| {
            // Only HTTP's header has a number with no unit.
            let wait = r#"(?xi-u)
                (?: (?:try\ again|retry|resets?)\ (?:in|after) | retry[-_]?(?:after|delay) ) [\\"':=\s]*
                (?<time> (?:\d+(?:\.\d+)?\ ?(?:ms|s|m|h|secs?|mins?|(?:second|minute|hour)s?)\ ?)+ )\b
              | retry[-_]after [\\"':=\s]+ (?<seconds>\d+)\b"#;
            Regex::new(wait).expect("it is a regex")
        });

        let found = WAIT.captures(self.line.as_ref()?)?;
        let time = match found.name("time") {
            Some(time) => time.as_str().to_lowercase(),
            None => format!("{}s", &found["seconds"]),
        };
        humantime::parse_duration(time.trim()).ok()
    }
}

/// The first rule that fits. `exit` is `None` for a command that a signal ended.
pub fn classify(
    scenario: &Scenario,
    rules: Rules,
    exit: Option<i32>,
    printed: &dyn Printed,
) -> Result<Option<Classified>> {
    let mut agent_error = None;
    if let Some(preset) = scenario.agent_preset() {
        agent_error = preset.error_in(&printed.last_lines(AGENT_ERROR_LINES)?, exit == Some(0));
    }

    for rule in &scenario.classify {
        let found = if rule.reads_agent_error {
            agent_error.as_ref().and_then(|error| by_error(rule, error))
        } else if rules == Rules::All || rule.exit == Some(0) || agent_error.is_some() {
            by_output(rule, exit, printed)?
        } else {
            None
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn by_error(rule: &Classify, error: &AgentError) -> Option<Classified> {
    let fits = |pattern: &Pattern| pattern.0.is_match(error.text.as_bytes());
    rule.output.as_ref().is_none_or(fits).then(|| Classified {
        code: rule.code.value.clone(),
        line: Some(error.message.clone()),
    })
}

fn by_output(
    rule: &Classify,
    exit: Option<i32>,
    printed: &dyn Printed,
) -> Result<Option<Classified>> {
    if rule.exit.is_some_and(|wanted| exit != Some(wanted.into())) {
        return Ok(None);
    }
    let Some(pattern) = &rule.output else {
        return Ok(Some(Classified::as_code(&rule.code)));
    };

    let tail = rule.tail.as_ref().map(|lines| lines.value);
    let line = printed.matching_lines(pattern, tail)?;
    Ok(line.map(|line| Classified {
        code: rule.code.value.clone(),
        line: Some(line),
    }))
}
