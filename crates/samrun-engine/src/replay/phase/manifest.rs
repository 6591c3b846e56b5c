//! What the bundle of a failed phase says of itself.

use crate::replay::Masked;
use samrun_core::event::Failure;
use samrun_core::scenario::{Isolation, Outcome, Scenario, Stage};
use samrun_sys::process;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) version: u64,
    pub(super) kind: String,
    pub samrun: String,
    /// The name of the pipeline's file, without its ending.
    pub pipeline: String,
    pub(super) rules: Rules,
    pub phase: Phase,
    pub attempts: Vec<Attempt>,
    /// The task artifacts that the stage was not run for.
    pub(super) passed_over: Vec<String>,
    pub outcome: Outcome,
    /// The rollback could not restore everything, which no scenario may expect.
    pub incomplete: bool,
    /// What stood in the way, or what the pause was for.
    pub problems: Vec<String>,
    pub failure: Option<Failure>,
    /// What the tree lacks though git does not ignore it, each with the reason.
    pub omitted: Vec<String>,
    /// The archive fills this in.
    #[serde(default)]
    pub masked: Vec<Masked>,
}

impl Manifest {
    /// Makes a stage a plain phase, with a task for each task and artifact that was tried. Its checks
    /// cannot run without its artifacts, so their recorded verdicts take their place.
    pub(super) fn drop_stage(&mut self) {
        let mut tasks: Vec<Task> = Vec::new();
        for attempt in &mut self.attempts {
            let id = attempt.label();
            if !tasks.iter().any(|task| task.id == id) {
                let own = self.phase.tasks.iter().find(|task| task.id == attempt.task);
                tasks.push(Task {
                    id: id.clone(),
                    allow_empty: true,
                    command: own.map(|task| task.command.clone()).unwrap_or_default(),
                });
            }

            attempt.task = id;
            attempt.subject = None;
            let has_no_command = attempt.end == End::NotStarted;
            let failed_a_check =
                attempt.end == End::Exit(0) && attempt.code.is_some() && !attempt.gate_refused;
            if has_no_command || failed_a_check {
                attempt.end = End::Stated;
            }
        }

        self.phase.tasks = tasks;
        self.phase.stage = None;
        self.passed_over.clear();
    }
}

/// The keys of a pipeline that decide what follows an attempt, as a scenario writes them. Any other
/// key is dropped as they are read, so none that runs a command or sets a variable gets through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Rules {
    pub agent: Option<String>,
    pub isolation: Option<Isolation>,
    pub state_file: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    pub retry: Retry,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classify: Vec<Classify>,
    pub gate: Gate,
}

impl Rules {
    pub fn of(scenario: &Scenario) -> serde_json::Result<Self> {
        // `agent` brings its own rules again, in a form that no key can state.
        let mut scenario = scenario.clone();
        scenario.classify.retain(|rule| !rule.reads_agent_error);
        serde_json::from_value(serde_json::to_value(scenario)?)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Retry {
    pub extra_attempts: Option<u32>,
    pub on: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pause_on: Vec<String>,
    #[serde(skip_deserializing)]
    pub backoff: Option<&'static str>,
    #[serde(skip_deserializing)]
    pub max_wait: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Classify {
    exit: Option<u8>,
    output: Option<String>,
    tail: Option<usize>,
    code: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Gate {
    pub strict: Option<bool>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rule: Vec<GateRule>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct GateRule {
    glob: String,
    required: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Phase {
    pub id: String,
    pub(super) stage: Option<Stage>,
    pub(super) max_failures: Option<u32>,
    /// Git ignores artifacts of its stage, so the bundle lacks them.
    #[serde(default)]
    pub lacks_artifacts: bool,
    pub(super) has_max_runtime: bool,
    pub(super) tasks: Vec<Task>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Task {
    pub id: String,
    pub allow_empty: bool,
    /// Its script or its prompt, for the reader.
    pub command: String,
}

/// One try at a task.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    /// The id of the task artifact that it was for.
    pub subject: Option<String>,
    pub number: u32,
    pub(super) end: End,
    /// That end in words, as in "exited with status 1".
    pub ended: String,
    /// `None` if it was committed.
    pub code: Option<String>,
    pub(super) message: Option<String>,
    pub(super) made_commits: bool,
    /// The gate's commands that ran for it.
    pub(super) gate_commands: Vec<String>,
    /// One of those failed, or a hook refused the commit.
    pub(super) gate_refused: bool,
    /// How many ignored files it changed.
    pub ignored: usize,
    /// What else is left out of it, each with the reason.
    pub omitted: Vec<String>,
}

impl Attempt {
    /// The task's name in commits and records.
    pub fn label(&self) -> String {
        match &self.subject {
            Some(subject) => format!("{} ({subject})", self.task),
            None => self.task.clone(),
        }
    }
}

/// How an attempt's command ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum End {
    Exit(i32),
    Signal(i32),
    TimeLimit,
    /// It failed a check that a replay cannot make. No bundle says so; see [`Manifest::drop_stage`].
    #[serde(skip)]
    Stated,
    /// `--reuse` brought the task's changes back.
    Reused,
    /// An earlier `apply` finished the task, so its changes are in the tree.
    Earlier,
    /// Its stage lacked an artifact.
    #[default]
    NotStarted,
}

impl From<process::End> for End {
    fn from(end: process::End) -> Self {
        match end {
            process::End::Exit(status) => Self::Exit(status),
            process::End::Signal(signal) => Self::Signal(signal),
            process::End::Timeout(_) | process::End::Idle(_) => Self::TimeLimit,
        }
    }
}
