//! An attempt that did not end in a commit, and the words in which its cause is told.

use super::Pipeline;
use super::attempt::Work;
use samrun_core::classify::Classified;
use samrun_core::event::{Excerpt, Failure};
use samrun_core::{Error, Result};
use std::ops::Range;
use std::time::Duration;

/// A record quotes this many characters of a line.
const QUOTE_LENGTH: usize = 400;

/// The outer error is samrun's own, and the inner one the attempt's.
pub(super) type Tried<T> = Result<Result<T, AttemptFailure>>;

pub(super) struct AttemptFailure {
    pub failure: Box<Failure>,
    /// The failure's message quotes the line that decided its code.
    is_quoted: bool,
    /// The wait that this line asks for.
    pub named_wait: Option<Duration>,
    /// Why nothing may be undone.
    pub hold: Option<Error>,
    /// The place in the log of what the failing check printed.
    pub check_output: Option<Range<u64>>,
    /// The earlier task that broke that check.
    pub culprit: Option<String>,
}

impl From<Box<Failure>> for AttemptFailure {
    fn from(failure: Box<Failure>) -> Self {
        Self {
            failure,
            is_quoted: false,
            named_wait: None,
            hold: None,
            check_output: None,
            culprit: None,
        }
    }
}

impl AttemptFailure {
    /// The cause in one line: the code, what happened, and what the command said.
    pub fn reason(&self) -> String {
        let Failure { code, message, .. } = &*self.failure;
        if self.is_quoted {
            format!("{code}: {message}")
        } else {
            format!("{code}: {message}{}", first_and_last(&self.failure.output))
        }
    }

    pub fn reason_not_retried(&self, why: &str) -> String {
        format!("{}; not retried, as {why}", self.reason())
    }
}

impl Pipeline<'_, '_> {
    /// `what` completes a sentence that begins with the task's name.
    pub(super) fn attempt_failure(
        &self,
        work: &Work,
        classified: Classified,
        what: &str,
        output: &Excerpt,
    ) -> AttemptFailure {
        let mut message = format!("the task `{}` {what}", work.label());
        let line = classified.line.as_deref().filter(|line| !line.is_empty());
        if let Some(line) = line {
            message += &format!("; it said: {}", quote(line));
        }

        let command = self.command_of(work);
        let mut failure = self
            .runner
            .failure(&classified.code, &message, command.offset);
        failure.command = Some(command.value);
        failure.output = output.clone();

        if let Some(task) = self.plan_task(work) {
            let file = task.file.strip_prefix(&self.options.root);
            failure.file = file.unwrap_or(&task.file).display().to_string();
            failure.line = task.line;
        }

        AttemptFailure {
            is_quoted: line.is_some(),
            named_wait: classified.named_wait(),
            ..failure.into()
        }
    }
}

/// A clause with the first and the last line of a command's output, if it had any.
pub(super) fn first_and_last(output: &Excerpt) -> String {
    let mut lines = [&output.head, &output.tail]
        .into_iter()
        .flat_map(|part| part.lines())
        .filter(|line| !line.trim().is_empty())
        .map(quote);

    match (lines.next(), lines.next_back()) {
        (Some(first), Some(last)) => format!("; it said: {first} … {last}"),
        (Some(only), None) => format!("; it said: {only}"),
        (None, _) => String::new(),
    }
}

fn quote(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    lines.join(" ").chars().take(QUOTE_LENGTH).collect()
}
