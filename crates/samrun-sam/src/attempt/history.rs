//! What the attempt files say, for programs and for people.

use crate::record::inline;
use samrun_core::text::{count, one_line};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Failures in a row, as aios-core counts them.
const STUCK_AFTER: usize = 3;

/// How an attempt ended, if it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Open,
    Succeeded,
    Failed,
    Abandoned,
}

/// A subtask's status. A failed attempt leaves it in progress, and an abandoned one has it fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    #[serde(alias = "in-progress")]
    InProgress,
    Completed,
    #[serde(alias = "abandoned")]
    Failed,
}

/// One try at a subtask. Times are kept as the file has them, since other tools write it too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    pub number: u32,
    pub started: String,
    pub ended: Option<String>,
    pub duration: Option<String>,
    pub approach: String,
    pub changes: Vec<String>,
    pub outcome: Outcome,
    pub error: Option<String>,
    pub notes: Option<String>,
    pub rollback_target: Option<String>,
}

impl Attempt {
    fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Abandoned)
    }

    fn headline(&self) -> String {
        let outcome = match self.outcome {
            Outcome::Open => "open",
            Outcome::Succeeded => "succeeded",
            Outcome::Failed => "failed",
            Outcome::Abandoned => "abandoned",
        };

        let mut text = format!("Attempt #{}: {outcome}", self.number);
        if let Some(duration) = &self.duration {
            text += &format!(" ({})", one_line(duration));
        }
        text
    }

    /// Those that have a value, each with its label.
    fn details(&self) -> Vec<(&'static str, String)> {
        let changes = self.changes.join(", ");
        let details = [
            ("Started", Some(&self.started)),
            ("Approach", Some(&self.approach)),
            ("Changes", Some(&changes)),
            ("Error", self.error.as_ref()),
            ("Notes", self.notes.as_ref()),
            ("Rollback target", self.rollback_target.as_ref()),
        ];

        let given = details.into_iter().filter_map(|(label, value)| {
            Some((label, value.filter(|value| !value.is_empty())?.clone()))
        });
        given.collect()
    }

    fn render(&self) -> String {
        let mut text = format!("{}\n", self.headline());
        for (label, value) in self.details() {
            let lines: Vec<String> = value.lines().map(one_line).collect();
            text += &format!("  {label}: {}\n", lines.join("\n    "));
        }
        text
    }
}

/// A subtask's attempts, oldest first, and what follows from them.
#[derive(Clone, Debug)]
pub struct History {
    pub story: String,
    pub subtask: String,
    pub status: Status,
    pub attempts: Vec<Attempt>,
    /// The last three attempts that ended all failed.
    pub stuck: bool,
    /// The latest attempt was abandoned, and none has been started since.
    pub abandoned: bool,
    document: Value,
}

impl History {
    pub(super) fn new(
        story: String,
        subtask: String,
        status: Status,
        attempts: Vec<Attempt>,
        document: Value,
    ) -> Self {
        let stuck = failures_in_a_row(&attempts) >= STUCK_AFTER;
        let abandoned = attempts
            .last()
            .is_some_and(|last| last.outcome == Outcome::Abandoned);

        Self {
            story,
            subtask,
            // aios-core leaves it in progress.
            status: if abandoned { Status::Failed } else { status },
            attempts,
            stuck,
            abandoned,
            document,
        }
    }

    /// The number and the error of each failed or abandoned attempt, oldest first.
    pub fn failures(&self) -> Vec<(u32, String)> {
        let failed = self.attempts.iter().filter(|attempt| attempt.failed());
        failed
            .map(|attempt| (attempt.number, attempt.error.clone().unwrap_or_default()))
            .collect()
    }

    /// The file's content with both sets of fields, plus `stuck` and `abandoned`.
    pub fn json(&self) -> Value {
        let mut document = self.document.clone();
        document["status"] = json!(self.status);
        document["stuck"] = self.stuck.into();
        document["abandoned"] = self.abandoned.into();
        document
    }

    pub fn render(&self) -> String {
        let mut text = format!("{} subtask {}\n", self.story, self.headline());
        for attempt in &self.attempts {
            text.push('\n');
            text += &attempt.render();
        }
        text
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("# {} subtask {}\n", inline(&self.story), self.headline());
        for attempt in &self.attempts {
            text += &format!("\n## {}\n\n", inline(&attempt.headline()));
            for (label, value) in attempt.details() {
                text += &format!("- {label}: {}\n", inline(&value));
            }
        }
        text
    }

    fn status_words(&self) -> &'static str {
        match self.abandoned {
            true => "abandoned",
            false => self.status.words(),
        }
    }

    fn headline(&self) -> String {
        let attempts = count(self.attempts.len(), "attempt");
        let mut line = format!("{}: {}, {attempts}", self.subtask, self.status_words());

        if self.stuck {
            line += &format!(
                ", stuck after {} failures in a row",
                failures_in_a_row(&self.attempts)
            );
        }
        line
    }
}

fn failures_in_a_row(attempts: &[Attempt]) -> usize {
    let ended = attempts
        .iter()
        .rev()
        .filter(|attempt| attempt.outcome != Outcome::Open);
    ended.take_while(|attempt| attempt.failed()).count()
}

impl Status {
    fn words(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in progress",
            Self::Completed => "completed",
            Self::Failed => "failed",
        }
    }
}

/// Every subtask of a story that has a file.
#[derive(Clone, Debug)]
pub struct StorySummary {
    pub story: String,
    /// In numerical order.
    pub subtasks: Vec<History>,
}

impl StorySummary {
    /// The keys of aios-core's summary, plus each subtask's `stuck` and `abandoned`.
    pub fn json(&self) -> Value {
        let with = |status| {
            self.subtasks
                .iter()
                .filter(|subtask| subtask.status == status)
                .count()
        };
        let subtask = |history: &History| {
            json!({
                "subtaskId": history.subtask,
                "status": history.status,
                "attempts": history.attempts.len(),
                "lastAttempt": history.attempts.last().map(|last| &last.started),
                "stuck": history.stuck,
                "abandoned": history.abandoned,
            })
        };

        json!({
            "storyId": self.story,
            "totalSubtasks": self.subtasks.len(),
            "totalAttempts": self.attempts(),
            "completed": with(Status::Completed),
            "inProgress": with(Status::InProgress),
            "failed": with(Status::Failed),
            "pending": with(Status::Pending),
            "subtasks": self.subtasks.iter().map(subtask).collect::<Vec<_>>(),
        })
    }

    pub fn render(&self) -> String {
        let subtasks = count(self.subtasks.len(), "subtask");
        let attempts = count(self.attempts(), "attempt");

        let mut text = format!("{}: {subtasks}, {attempts}\n", self.story);
        for subtask in &self.subtasks {
            text += &format!("  {}\n", subtask.headline());
        }
        text
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("# {}\n\n", inline(&self.story));
        text += "| Subtask | Status | Attempts | Stuck |\n|---|---|--:|---|\n";
        for history in &self.subtasks {
            let (status, attempts) = (history.status_words(), history.attempts.len());
            let stuck = if history.stuck { "yes" } else { "no" };
            text += &format!(
                "| {} | {status} | {attempts} | {stuck} |\n",
                history.subtask
            );
        }
        text
    }

    fn attempts(&self) -> usize {
        self.subtasks
            .iter()
            .map(|subtask| subtask.attempts.len())
            .sum()
    }
}
