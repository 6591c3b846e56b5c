//! How a run ended. The exit status, the terminal, JUnit and the HTML page all take their verdict
//! from here, so that they cannot disagree.

use super::Status;
use crate::text::count;
use crate::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

/// The last event of a run. Each unit counts under one of the first five words alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub passed: usize,
    pub flaky: usize,
    pub failed: usize,
    pub resumed: usize,
    pub not_run: usize,
    /// Mentions are not commands.
    pub commands: usize,
    pub proven: usize,
    pub waived: usize,
    /// Commands that no scenario reaches, and that `unproven = "check"` did not find broken.
    pub checked: usize,
    /// Units with a hazard that passed or were resumed, by how they met it.
    pub restored: usize,
    pub refused: usize,
    pub mutants: usize,
    pub survived: usize,
    /// Resumed units whose checkpointed pass was flaky.
    pub resumed_flaky: usize,
    /// `--fail-flaky` was given.
    pub fail_flaky: bool,
    /// Which units were asked for, where that was not all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    /// What kept samrun from finishing: bad input, a signal, or a fault of the system.
    pub stopped: Option<String>,
    /// The exit status that `stopped` led to. samrun 0.1 did not store it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_with: Option<u8>,
    pub duration_ms: u64,
    /// Under `--repeat`, where each run counts as a unit above.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repeated: Vec<Repeated>,
}

/// How the runs of one unit ended under `--repeat`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeated {
    pub name: String,
    pub git: String,
    pub runs: usize,
    pub failed: usize,
    /// Runs that passed only after a retry.
    pub flaky: usize,
}

/// Why a run has no whole verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    BadInput,
    NeedsPerson,
    SystemFault,
    Interrupted,
    /// There is no summary: samrun was killed, or is still running.
    Killed,
}

impl Stopped {
    /// The reason behind an exit status other than 0 and 1.
    pub fn with_status(status: u8) -> Self {
        match status {
            2 => Self::BadInput,
            3 => Self::NeedsPerson,
            128.. => Self::Interrupted,
            _ => Self::SystemFault,
        }
    }

    pub fn headline(self) -> &'static str {
        match self {
            Self::BadInput => "The run stopped on bad input",
            Self::NeedsPerson => "The run stopped for a person to decide",
            Self::SystemFault => "samrun could not finish the run",
            Self::Interrupted => "The run was interrupted",
            Self::Killed => "The run did not finish",
        }
    }
}

/// The exit status of a command that ends with this error.
pub fn exit_status_of(error: &Error) -> u8 {
    match error.kind {
        ErrorKind::Input => 2,
        ErrorKind::Refused => 3,
        ErrorKind::System => 4,
        ErrorKind::Interrupted(signal) => 128 + signal as u8,
    }
}

impl Summary {
    /// Counts one more unit.
    pub fn count(&mut self, status: Status) {
        match status {
            Status::Passed => self.passed += 1,
            Status::Flaky => self.flaky += 1,
            Status::Failed => self.failed += 1,
            Status::Resumed => self.resumed += 1,
            Status::NotRun => self.not_run += 1,
        }
    }

    /// Records what kept the run from finishing.
    pub fn stop(&mut self, error: &Error) {
        self.stopped = Some(error.to_string());
        self.stopped_with = Some(exit_status_of(error));
    }

    /// Whether every verdict went the user's way. The run may have been stopped all the same.
    pub fn holds(&self) -> bool {
        self.objections().is_empty()
    }

    /// A phrase for each kind of verdict that went against the user.
    pub fn objections(&self) -> Vec<String> {
        let settled = self.proven + self.waived + self.checked;
        let forbidden_flaky = if self.fail_flaky {
            self.flaky + self.resumed_flaky
        } else {
            0
        };

        let kinds = [
            (self.failed, "unit", "failed"),
            (forbidden_flaky, "unit", "flaky under --fail-flaky"),
            (self.not_run, "unit", "not run"),
            (self.commands.abs_diff(settled), "command", "not proven"),
            (self.survived, "mutant", "survived"),
        ];
        kinds
            .into_iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, fate)| format!("{} {fate}", count(number, noun)))
            .collect()
    }

    pub fn exit_status(&self) -> u8 {
        match (self.stopped_with, self.stopped.as_deref()) {
            (Some(status), _) => status,
            (None, Some("interrupted")) => 130,
            (None, Some(_)) => 4,
            (None, None) => u8::from(!self.holds()),
        }
    }

    pub fn why_stopped(&self) -> Option<Stopped> {
        match self.exit_status() {
            0 | 1 => None,
            status => Some(Stopped::with_status(status)),
        }
    }

    /// The verdict in one line.
    pub fn headline(&self) -> String {
        if let Some(stopped) = self.why_stopped() {
            return stopped.headline().to_owned();
        }
        if !self.holds() {
            return self.objections().join(", ");
        }

        let flaky = self.flaky + self.resumed_flaky;
        if flaky > 0 {
            format!("No failure, but {} flaky", count(flaky, "unit"))
        } else if self.passed + self.resumed + self.commands == 0 {
            "No unit was selected".to_owned()
        } else if self.selection.is_some() {
            "The selected units passed".to_owned()
        } else {
            "All passed".to_owned()
        }
    }
}
