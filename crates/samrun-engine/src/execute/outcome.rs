//! The verdict on a unit, and all that it rests on.

use super::evidence::{self, Assertion, Evidence, ObservedCall};
use super::tests::Tests;
use super::{Flow, Halt, Job, Mismatch, Observations};
use crate::recording::Recording;
use samrun_core::ErrorKind;
use samrun_core::event::{Failure, Recovery, Status, TestRow, TestStatus, UnitReport};
use samrun_core::policy::SETUP_FAILED;
use samrun_unit::load::Unit;
use samrun_unit::runner::Runner;
use std::path::PathBuf;

/// The code of a unit that samrun itself could not finish.
pub(crate) const INTERNAL: &str = "samrun.error";

/// The code that the `network` preset gives.
const OUTAGE: &str = "net.transient";

pub(crate) struct Outcome {
    /// Never `Resumed`. `NotRun` is a unit that was stopped on request.
    pub status: Status,
    pub recovery: Option<Recovery>,
    /// Why it failed; for a flaky unit, why its last failed attempt did. Secrets are masked.
    pub failure: Option<Failure>,
    /// The repository as each failed attempt left it.
    pub recordings: Vec<Recording>,
    /// The top folder of the repository under test.
    pub top: PathBuf,
    /// The shown output that the last attempt did not print.
    pub mismatches: Vec<Mismatch>,
    /// The selection of the tests that last failed, if nothing else did.
    pub failed_alone: Option<String>,
    tests: Vec<TestRow>,
    saved_ms: u64,
    /// The documents' git calls in the last attempt.
    calls: Vec<ObservedCall>,
    /// The assertions of the last attempt that could have failed, and held.
    assertions: Vec<Assertion>,
    retries: u32,
    same_failure: bool,
    start_ms: u64,
    duration_ms: u64,
}

impl Outcome {
    /// The one place where a unit that ran gets its status.
    pub(super) fn decide(
        job: Job,
        ended: Flow,
        mut seen: Observations,
        runner: &mut Runner,
        start_ms: u64,
    ) -> Self {
        let tests = job.place.tests();
        let rows = tests.map(Tests::rows).unwrap_or_default();
        let has_flaky_test = rows.iter().any(|test| test.status == TestStatus::Flaky);
        let passed = if had_unexpected_retry(runner) || has_flaky_test {
            Status::Flaky
        } else {
            Status::Passed
        };
        let (status, recovery, failure) = match ended {
            Ok(()) => (passed, Some(Recovery::Restored), None),
            Err(Halt::Refused) => (passed, Some(Recovery::Refused), None),
            Err(Halt::Until) => (Status::NotRun, None, None),
            Err(Halt::Failed(failure)) => (Status::Failed, None, Some(*failure)),
            Err(Halt::Error(error)) => {
                let code = match error.kind {
                    ErrorKind::System => INTERNAL,
                    _ => SETUP_FAILED,
                };
                let failure = job.unit.spec.origin(0).failure(code, error.to_string());
                (Status::Failed, None, Some(failure))
            }
        };

        let failure = match failure {
            Some(failure) => Some(explain(job, failure, runner, &mut seen)),
            None if status == Status::Flaky => runner.failures.last().cloned(),
            None => None,
        };
        // An outage fails each attempt alike too, and is no mistake of the user's.
        let is_outage = failure
            .as_ref()
            .is_some_and(|failure| failure.code == OUTAGE);
        let retries = runner.attempts.iter().filter(|attempt| attempt.retry);
        Self {
            status,
            recovery: job.unit.hazard.as_ref().and(recovery),
            failure: failure.map(|failure| runner.masked(failure)),
            recordings: seen.recordings,
            top: seen.top,
            mismatches: seen.mismatches,
            failed_alone: tests.and_then(Tests::failed_alone),
            tests: rows,
            saved_ms: tests.map_or(0, Tests::saved_ms),
            calls: seen.calls,
            assertions: seen.assertions,
            retries: retries.count() as u32,
            same_failure: status == Status::Failed && !is_outage && runner.failed_alike(),
            start_ms,
            duration_ms: runner.shared.now_ms() - start_ms,
        }
    }

    /// What the unit shows of each git command that it ran. A unit that failed proves none.
    pub fn evidence(&self) -> Vec<Evidence> {
        let passed = matches!(self.status, Status::Passed | Status::Flaky);
        evidence::weigh(&self.calls, if passed { &self.assertions } else { &[] })
    }

    pub fn report(&self, unit: &Unit) -> UnitReport {
        UnitReport {
            recovery: self.recovery,
            code: self.failure.as_ref().map(|failure| failure.code.clone()),
            failure: self.failure.clone(),
            retries: self.retries,
            same_failure: self.same_failure,
            start_ms: self.start_ms,
            duration_ms: self.duration_ms,
            saved_ms: self.saved_ms,
            tests: self.tests.clone(),
            ..unit.report(self.status)
        }
    }
}

/// A retry of a task or step that `[expect] attempts` does not name.
fn had_unexpected_retry(runner: &Runner) -> bool {
    let expected = &runner.spec.scenario.expect.attempts;
    let mut retries = runner.attempts.iter().filter(|attempt| attempt.retry);
    retries.any(|attempt| {
        attempt
            .task
            .as_ref()
            .is_none_or(|id| !expected.contains_key(id))
    })
}

/// Adds to a unit's last failure what only its end shows, and writes it to the log.
fn explain(
    job: Job,
    mut failure: Failure,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Failure {
    let whole_log = 0..runner.log.end().unwrap_or(0);
    // A broken fixture explains itself, since only the unit that built it has its output in the log.
    if let Some(denial) = runner.shell.denial(&runner.log, &whole_log)
        && !failure.message.ends_with(&denial)
    {
        failure.message = format!("{}; {denial}", failure.message);
    }

    if job.mode.explains_failures() {
        let git = runner.shell.git();
        failure.history = seen.ref_log.rollback(&git, &seen.top);

        let is_recorded = runner
            .failures
            .last()
            .is_some_and(|last| last.code == failure.code);
        if !is_recorded {
            seen.record(job);
        }
    }

    let mut note = format!("failed with {}: {}", failure.code, failure.message);
    for difference in &failure.differences {
        note += &format!(
            "\n{} {}: {}",
            difference.aspect, difference.path, difference.detail
        );
    }
    // If the log cannot be written, that is most likely the failure itself.
    let _ = runner.log.note(&note);
    failure
}
