//! The one event stream: what `--format json` prints and every report is made from.
//!
//! Times are milliseconds since the run started. Paths are relative to the root. The last run's
//! events are stored, so a field that a release lacked needs `#[serde(default)]`.

mod check;
mod difference;
mod flaky;
mod pipeline;
mod proof;
mod summary;
mod task;
mod test_rows;

pub use check::*;
pub use difference::*;
pub use flaky::*;
pub use pipeline::*;
pub use proof::*;
pub use summary::*;
pub use task::*;
pub use test_rows::*;

use serde::{Deserialize, Serialize};

/// Where events go. Workers call it from their own threads.
pub type Emit<'a> = &'a (dyn Fn(Event) + Sync);

pub fn warn(emit: Emit, message: impl Into<String>) {
    emit(Event::Warning {
        message: message.into(),
    });
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Start(Start),
    Excepted(Excepted),
    /// A unit began to execute.
    Running {
        unit: String,
    },
    Attempt(Attempt),
    Unit(Box<UnitReport>),
    Document(DocumentText),
    Command(CommandReport),
    Mutant(MutantReport),
    /// A task of a real pipeline is done, or under `--dry-run` would be.
    Task(TaskReport),
    Pipeline(PipelinePlan),
    Ending(Box<PipelineEnding>),
    /// No run has it: `samrun report` adds it for the page.
    Flaky(FlakyHistory),
    Warning {
        message: String,
    },
    Summary(Summary),
}

impl Event {
    /// Whether `--format json` prints it. The others are only stored, for reports.
    pub fn is_printed(&self) -> bool {
        match self {
            Self::Running { .. } | Self::Document(_) | Self::Pipeline(_) | Self::Ending(_) => false,
            Self::Task(task) => task.status != TaskStatus::Running,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    /// The format of the event stream.
    pub version: u32,
    pub samrun: String,
    /// RFC 3339, UTC.
    pub time: String,
    pub units: usize,
    /// The versions of git under test.
    pub gits: Vec<String>,
}

/// A hazard that a scenario leaves out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Excepted {
    pub scenario: String,
    pub hazard: String,
    pub reason: String,
}

/// One try at a task, or at all the steps of a unit. It comes before its unit's report.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempt {
    pub unit: String,
    /// The task, or the step that failed.
    pub task: Option<String>,
    pub number: u32,
    /// `None` when the attempt succeeded.
    pub code: Option<String>,
    pub retry: bool,
    pub message: Option<String>,
    /// The version of git under test.
    pub git: Option<String>,
    pub start_ms: u64,
    pub duration_ms: u64,
    /// The delay before the next attempt.
    pub wait_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Flaky,
    Failed,
    Resumed,
    #[default]
    NotRun,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Failed => "failed",
            Self::Resumed => "resumed",
            Self::NotRun => "not run",
        }
    }
}

/// How a runbook met a hazard, in a unit that passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    Restored,
    Refused,
}

impl Recovery {
    pub fn word(self) -> &'static str {
        match self {
            Self::Restored => "restored",
            Self::Refused => "refused",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnitReport {
    pub name: String,
    pub status: Status,
    pub identity: String,
    pub retries: u32,
    /// Why the unit failed; for a flaky one, why its last failed attempt did.
    pub code: Option<String>,
    pub log: Option<String>,
    pub bundle: Option<String>,
    /// The one command that replays a failed or flaky unit.
    pub replay: Option<String>,
    /// The scenario's file. It is empty for the unit of `samrun exec`.
    pub scenario: String,
    /// Where the command of `samrun exec` started, unless that was the work tree's top.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Under `--repeat`, which run of the unit this is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repetition: Option<u32>,
    /// When a resumed unit of the checkout passed: RFC 3339, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_at: Option<String>,
    pub git: String,
    pub hazard: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hazard_description: Option<String>,
    pub recovery: Option<Recovery>,
    /// A resumed unit whose checkpointed pass was flaky.
    pub was_flaky: bool,
    /// Several attempts failed, and all in the same way: a mistake, not bad luck.
    pub same_failure: bool,
    /// A command of `samrun exec` that failed on files that have changed since. It counts as failed
    /// until it runs again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outdated: bool,
    pub start_ms: u64,
    pub duration_ms: u64,
    /// Present for a failed unit, and for a flaky one (its last failed attempt).
    pub failure: Option<Failure>,
    /// About how much longer it would have taken, had nothing been resumed or left out of a retry.
    #[serde(default)]
    pub saved_ms: u64,
    /// For a unit that names its test runner, and ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestRow>,
}

impl UnitReport {
    pub fn tests_that(&self, status: TestStatus) -> impl Iterator<Item = &TestRow> {
        self.tests.iter().filter(move |test| test.status == status)
    }
    /// Its name, and under `--repeat` which run it is. Its attempts name it so.
    pub fn label(&self) -> String {
        match self.repetition {
            Some(number) => format!("{} (run {number})", self.name),
            None => self.name.clone(),
        }
    }

    /// The command that shows the failure again. A flaky unit would most likely pass if it ran, so
    /// its command restores the recording.
    pub fn replay_command(&self) -> Option<String> {
        let replay = self.replay.as_ref()?;
        if self.status == Status::Flaky && !replay.ends_with(" --recorded") {
            return Some(format!("{replay} --recorded"));
        }
        Some(replay.clone())
    }

    /// The differences that cost work, in a unit that failed.
    pub fn lost_work(&self) -> impl Iterator<Item = (Loss, &Difference)> {
        let differences = match (self.status, &self.failure) {
            (Status::Failed, Some(failure)) => failure.differences.as_slice(),
            _ => &[],
        };
        differences
            .iter()
            .filter_map(|difference| Some((Loss::of(difference)?, difference)))
    }

    /// The worst way in which it lost work.
    pub fn loss(&self) -> Option<Loss> {
        self.lost_work().map(|(loss, _)| loss).min()
    }
}

/// How work was lost, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// It was there when the procedure began.
    Destroyed,
    /// It is not known when it went.
    Lost,
    /// It was gone before the procedure began.
    NotBroughtBack,
}

impl Loss {
    pub fn of(difference: &Difference) -> Option<Self> {
        difference.lost.then_some(match difference.destroyed {
            Some(true) => Self::Destroyed,
            Some(false) => Self::NotBroughtBack,
            None => Self::Lost,
        })
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Destroyed => "destroyed",
            Self::Lost => "lost",
            Self::NotBroughtBack => "not brought back",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    pub code: String,
    pub message: String,
    /// The file and line of the failing task, step or expectation.
    pub file: String,
    pub line: usize,
    pub command: Option<String>,
    pub output: Excerpt,
    /// The commands of documents that failed.
    pub faults: Vec<Fault>,
    pub differences: Vec<Difference>,
    pub history: Option<History>,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Failure {
    /// "FILE:LINE: ", or nothing for the command of `samrun exec`, which no file holds.
    pub fn place(&self) -> String {
        if self.file.is_empty() {
            return String::new();
        }
        format!("{}:{}: ", self.file, self.line)
    }
}

/// Both ends of a command's output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub head: String,
    /// Bytes between the two ends; when 0, `head` is all there is.
    pub omitted: u64,
    pub tail: String,
}

/// The commit graph on each side of a unit's last rollback, or of its last command if there was none.
/// It follows HEAD and the refs that moved: newest first, children before parents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub before: Vec<Commit>,
    pub after: Vec<Commit>,
    /// How many commits were undone, listed or not: 0 means no rollback. samrun 0.1 did not count.
    #[serde(default)]
    pub undone: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// May name commits that are past the end of the list.
    pub parents: Vec<String>,
    pub subject: String,
    /// `HEAD`, and the branches and tags that point here.
    pub refs: Vec<String>,
    /// The rollback took it off a branch, or left it under no ref.
    #[serde(default)]
    pub undone: bool,
    /// No ref led to it before the rollback.
    #[serde(default)]
    pub new: bool,
}
