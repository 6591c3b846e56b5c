//! Whether a step's failure is a refusal: the procedure under test saying no, with nothing changed.

use super::command::Executed;
use regex::bytes::Regex;
use samrun_core::Result;
use samrun_core::event::Difference;
use samrun_core::text::count;
use samrun_core::validate::PathSet;
use samrun_core::value::{Exit, Pattern};
use samrun_oracle::{Oracle, State, WorkspaceState};
use samrun_unit::load::step::{CommandStep, Role};
use samrun_unit::runner::Runner;
use std::path::Path;
use std::sync::LazyLock;

/// Git's status for a command line that it cannot use.
const USAGE_ERROR: i32 = 129;

/// How bash, sh and git say that a script is broken. `typo || exit 1` hides the status, but not these.
static BROKEN_SCRIPT: LazyLock<Pattern> = LazyLock::new(|| {
    let signs = [
        r": line \d+: .*(command not found|syntax error|unbound variable|bad substitution)",
        r": line \d+: .*(unexpected EOF|No such file or directory|Permission denied)",
        r"^\S+: \d+: .*(not found$|Syntax error)",
        r"^git: .* is not a git command",
        r"^usage: git ",
    ];
    Pattern(Regex::new(&format!("(?m){}", signs.join("|"))).expect("it is a regex"))
});

pub(super) enum Judgement {
    Refusal,
    /// The step exited as a refusal does, but is none.
    NoRefusal {
        why: String,
        changes: Vec<Difference>,
    },
    /// Nobody would take it for a refusal.
    OtherFailure,
}

/// Follows the procedure under test through one pass.
#[derive(Default)]
pub(super) struct RefusalWatch {
    /// The workspace when the procedure began, or went on after a part of the hazard.
    start: Option<WorkspaceState>,
    /// What the procedure lost before that part of the hazard.
    earlier_losses: Vec<Difference>,
}

impl RefusalWatch {
    pub fn begin(&mut self, oracle: &Oracle, workspace: &Path) -> &State {
        self.start
            .insert(oracle.observe_workspace(workspace))
            .repository()
    }

    /// Call it before a hazard step, whose changes are not the procedure's. A first half, such as one
    /// that records a baseline, may change things; a later refusal does not excuse what it lost.
    pub fn pause(&mut self, oracle: &Oracle, except: &PathSet) {
        if let Some(start) = self.start.take() {
            let changes = oracle.compare(start.repository(), &oracle.observe(), except, None);
            self.earlier_losses
                .extend(changes.into_iter().filter(|change| change.lost));
        }
    }

    pub fn judge(
        &self,
        command: &CommandStep,
        executed: &Executed,
        runner: &Runner,
        top: &Path,
    ) -> Result<Judgement> {
        let ran = &executed.ran;
        let Some(status) = ran.end.status() else {
            return Ok(Judgement::OtherFailure);
        };
        let was_expected = command.exit.is_some_and(|exit| exit.accepts(status));
        if status == 0 || was_expected || executed.flaw.is_some() || ran.survivors.is_some() {
            return Ok(Judgement::OtherFailure);
        }

        let no_refusal = |why: &str, changes| {
            let why = why.to_owned();
            Ok(Judgement::NoRefusal { why, changes })
        };
        let start = match (command.role, &self.start) {
            (Role::Procedure, Some(start)) => start,
            (Role::Procedure, None) => return Ok(Judgement::OtherFailure),
            (Role::Repeat, _) => return no_refusal("it went through the first time", Vec::new()),
            (Role::Support, _) => {
                let why = "it is not the procedure under test (if it is, add `procedure = true`)";
                return no_refusal(why, Vec::new());
            }
        };

        let mut statuses = executed
            .faults
            .iter()
            .map(|fault| fault.exit)
            .chain([status]);
        let all_said_no =
            statuses.all(|status| Exit::Nonzero.accepts(status) && status != USAGE_ERROR);
        if !all_said_no || runner.log.matches(&ran.output, &BROKEN_SCRIPT)? {
            return no_refusal("a command could not run as written, or crashed", Vec::new());
        }
        if runner.shell.denial(&runner.log, &ran.output).is_some() {
            return no_refusal("confinement stopped it", Vec::new());
        }

        let mut changes = self.earlier_losses.clone();
        changes.extend(super::oracle(runner, top).changes_since(start, &runner.spec.except));
        if changes.is_empty() {
            return Ok(Judgement::Refusal);
        }
        no_refusal(
            &format!("it made {}", count(changes.len(), "change")),
            changes,
        )
    }
}
