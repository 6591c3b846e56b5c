//! One task: its attempts, and the tier that each failure leads to.

use super::artifacts::Artifact;
use super::failure::{AttemptFailure, Tried};
use super::history::AttemptHistory;
use super::journal::Job;
use super::{Flow, Halt, Moment, Pipeline};
use crate::service::Failed;
use samrun_core::Result;
use samrun_core::event::TaskStatus;
use samrun_core::policy::{DEFAULT_MAX_FAILURES, Decision, GATE_FAILED, Situation};
use samrun_core::scenario::{Phase, Task};
use samrun_core::value::At;
use samrun_recovery::Cause;
use samrun_sys::process::{Scope, signals};
use std::time::{Duration, Instant};

/// A task, and the task artifact that it is run for.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub phase: &'a At<Phase>,
    pub index: usize,
    pub subject: Option<&'a Artifact>,
    /// How often the phase has run for this subject, from 1.
    pub round: u32,
}

impl<'a> Work<'a> {
    pub fn task(&self) -> &'a Task {
        &self.phase.task[self.index]
    }

    pub fn is_last(&self) -> bool {
        self.index + 1 == self.phase.task.len()
    }

    /// The commands that it must pass besides the gate's. The last task has the phase's too.
    pub fn checks(&self) -> Vec<String> {
        let own = self.task().verify.iter().map(|command| &command.value);
        let quality = self.phase.quality.iter().filter(|_| self.is_last());
        own.chain(quality).cloned().collect()
    }

    pub fn subject_id(&self) -> Option<&'a str> {
        self.subject.map(|artifact| artifact.id.as_str())
    }

    /// Its name in commits and records.
    pub fn label(&self) -> String {
        let id = &self.task().id.value;
        self.subject_id()
            .map_or_else(|| id.clone(), |subject| format!("{id} ({subject})"))
    }
}

/// What a phase can still spend.
pub(super) struct Budget {
    failures: u32,
    deadline: Option<Instant>,
}

impl Budget {
    pub fn of(phase: &Phase) -> Self {
        let failures = phase
            .max_failures
            .as_ref()
            .map_or(DEFAULT_MAX_FAILURES, |most| most.value);
        Self {
            failures,
            deadline: phase.max_runtime.map(|most| Instant::now() + most.0),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        })
    }
}

impl Pipeline<'_, '_> {
    /// Runs a task until it is committed, or the phase is over. `earlier` is what its stage has written.
    pub(super) fn task(
        &mut self,
        work: &Work,
        earlier: &[Artifact],
        budget: &mut Budget,
        phase_scope: &Scope,
    ) -> Flow<Job> {
        let scenario = &self.runner.spec.scenario;
        let id = work.task().id.as_str();
        let label = work.label();
        if self.options.until.as_deref() == Some(id) {
            return Err(Halt::Until);
        }
        signals::check()?;
        self.wait_for_approval(work)?;

        let mut tree = None;
        if self.real {
            let asked = ["rev-parse", "--verify", "--quiet", "HEAD^{tree}"];
            tree = self.recovery.tree.repo.call(&asked).text().ok();
        }
        let job = Job {
            identity: self.identity(work),
            tree,
            quality: Some(work.checks()),
            ..Job::default()
        };
        self.stop_if_abandoned(work)?;
        if let Some(job) = self.reuse(work, earlier, &job, budget)? {
            return Ok(job);
        }
        let mut attempts = AttemptHistory::of(scenario, work, &self.recovery.home.repo.top)?;
        let mut next_delay = scenario.retry.delays();
        // A change of agent uses up no retry.
        let mut handed_over = 0;
        self.offer_check_output(None)?;
        for number in 1.. {
            let start_ms = self.runner.shared.now_ms();
            if let Some(lack) = self.set_task_env(work, number, &attempts)? {
                // No retry can make what an earlier stage did not.
                let failure = self.runner.failure(GATE_FAILED, &lack, work.phase.offset);
                self.runner
                    .attempted(Some(id), number, start_ms, Some(&failure), None)?;
                let reason =
                    AttemptFailure::from(failure).reason_not_retried("a retry cannot help");
                return Err(self.give_up(&label, &reason, phase_scope));
            }

            attempts.start(&label)?;
            let tried = self.try_in_scope(work, earlier, job.clone(), budget, phase_scope);
            let tried = tried.inspect_err(|error| drop(attempts.finish(Some(&error.to_string()))));
            let mut failed = match tried? {
                Err(failed) => failed,
                Ok(job) => {
                    self.log_end(&mut attempts, None);
                    self.runner
                        .attempted(Some(id), number, start_ms, None, None)?;
                    let commit = job.done.as_ref().map(|done| done.commit.clone());
                    self.announce(work, TaskStatus::Committed, commit);
                    if attempts.must_go_back() {
                        self.stop_if_abandoned(work)?;
                    }
                    return Ok(job);
                }
            };

            let reason = failed.reason();
            (self.watch)(Moment::AttemptFailed(&self.recovery.tree.repo), self.runner);
            self.log_end(&mut attempts, Some(&reason));

            if failed.check_output.is_some() {
                self.offer_check_output(failed.check_output.clone())?;
            }

            let mut wait = Duration::ZERO;
            let decision = if failed.hold.is_none() && attempts.must_go_back() {
                Decision::Pause
            } else if failed.hold.is_none() && self.hand_over(work, &failed.failure.code)? {
                handed_over += 1;
                Decision::Retry
            } else {
                budget.failures -= 1;
                wait = scenario.retry.wait(next_delay(), failed.named_wait);
                self.decide(&failed, number - handed_over, budget, wait)
            };
            let undone = match decision {
                Decision::Retry | Decision::Pause => self.undo(&label),
                _ => failed.hold.take().map_or(Ok(()), Err),
            };

            let retry = decision == Decision::Retry && undone.is_ok();
            let failure = Some(&*failed.failure);
            self.runner
                .attempted(Some(id), number, start_ms, failure, retry.then_some(wait))?;
            let report = Failed {
                task: Some(&label),
                reason: &reason,
            };
            self.or_escalate(undone, report)?;

            match decision {
                Decision::RollBack(why) => {
                    let reason = failed.reason_not_retried(why);
                    let blamed = failed.culprit.as_ref().unwrap_or(&label);
                    return Err(self.give_up(blamed, &reason, phase_scope));
                }
                Decision::Pause => {
                    self.stop_if_abandoned(work)?;
                    let advice = self.advice_for(work, &failed.failure.code);
                    return Err(self.pause_before(work, &reason, &advice)?);
                }
                _ => self.runner.launcher.pause(wait)?,
            }
            self.stop_if_abandoned(work)?;
        }
        unreachable!("the attempts are bounded")
    }

    /// One attempt. Unless it ends in a commit, nothing that it started is left running.
    fn try_in_scope(
        &mut self,
        work: &Work,
        earlier: &[Artifact],
        job: Job,
        budget: &Budget,
        phase_scope: &Scope,
    ) -> Tried<Job> {
        let scope = self.begin_scope(Some(phase_scope));
        let mut tried = self.try_task(work, earlier, job, budget, true);
        if matches!(tried, Ok(Ok(_))) {
            return tried;
        }

        let ended = self.end_scope(&scope, &format!("the attempt at `{}`", work.label()));
        if let (Ok(Err(failed)), Err(refusal)) = (&mut tried, ended) {
            failed.hold.get_or_insert(refusal);
        }
        tried
    }

    fn decide(
        &self,
        failed: &AttemptFailure,
        attempt: u32,
        budget: &Budget,
        wait: Duration,
    ) -> Decision {
        let code = &failed.failure.code;
        let is_retried = self.runner.spec.scenario.retry.allows(code);
        let time_needed = if is_retried { wait } else { Duration::ZERO };

        self.runner.decide(Situation {
            code,
            attempt,
            needs_person: failed.hold.is_some(),
            failures_left: budget.failures,
            time_left: budget.time_left() > time_needed,
            retries_left: true,
        })
    }

    /// A log that the task damaged must not hide how the attempt ended, or stop its rollback.
    fn log_end(&self, attempts: &mut AttemptHistory, error: Option<&str>) {
        if let Err(cause) = attempts.finish(error) {
            samrun_core::event::warn(
                self.runner.shared.emit,
                format!("the attempt's end is not logged: {cause}"),
            );
        }
    }

    fn undo(&mut self, label: &str) -> Result<()> {
        let finished = self.recovery.phase()?.map_or(0, |open| open.done.len());
        let undone = self
            .recovery
            .rewind(finished, Cause::Attempt, Some(label))?;
        let lead = format!("the attempt at `{label}` is saved and undone");
        self.tell(self.recovery.rewind_warnings(&lead, &undone))
    }

    /// Brings a task back from a rolled-back phase; it still has to pass the gate.
    fn reuse(
        &mut self,
        work: &Work,
        earlier: &[Artifact],
        job: &Job,
        budget: &Budget,
    ) -> Flow<Option<Job>> {
        if !self.options.reuse
            || self
                .journal
                .spare(&job.identity, job.tree.as_ref())
                .is_none()
        {
            return Ok(None);
        }
        match self.try_task(work, earlier, job.clone(), budget, false)? {
            Ok(job) => {
                self.announce(
                    work,
                    TaskStatus::Reused,
                    job.done.as_ref().map(|done| done.commit.clone()),
                );
                Ok(Some(job))
            }
            Err(AttemptFailure { failure, .. }) => {
                samrun_core::event::warn(
                    self.runner.shared.emit,
                    format!("`{}` is not reused: {}", work.label(), failure.message),
                );
                let undone = self.undo(&work.label());
                self.or_escalate(
                    undone,
                    Failed {
                        task: Some(&work.label()),
                        reason: &failure.message,
                    },
                )
                .map(|()| None)
            }
        }
    }

    /// T-2, or T-3 if the rollback refuses.
    fn give_up(&mut self, label: &str, reason: &str, phase_scope: &Scope) -> Halt {
        if let Err(interrupted) = signals::check() {
            return Halt::Error(interrupted);
        }
        let failed = Failed {
            task: Some(label),
            reason,
        };
        if let Err(refusal) = self.end_scope(phase_scope, "the phase") {
            return self.escalate(refusal, failed);
        }

        let ended = self.recovery.roll_back(failed, None).inspect(|ending| {
            let tier = ending.outcome.tier().unwrap_or_default();
            let problems = ending
                .problems
                .iter()
                .map(|problem| format!("; {problem}"))
                .collect::<String>();
            // A log that cannot be written must not hide that the rollback happened.
            let _ = self.runner.log.note(&format!(
                "{tier}, {}: {reason}{problems}",
                ending.outcome.word()
            ));
        });
        ended.map_or_else(Halt::Error, Halt::from)
    }
}
