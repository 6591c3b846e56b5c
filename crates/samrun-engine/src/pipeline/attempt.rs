//! One task: its attempts, and the tier that each failure leads to.

use super::journal::Job;
use super::stage::Artifact;
use super::story::Story;
use super::{Flow, Halt, Moment, Pipeline};
use crate::process::signals;
use crate::recovery::Failed;
use samrun_core::event::{Excerpt, Failure, TaskStatus};
use samrun_core::policy::{DEFAULT_MAX_FAILURES, Decision, GATE_FAILED, Situation};
use samrun_core::scenario::{Phase, Task};
use samrun_core::value::At;
use samrun_core::{Error, Result};
use samrun_recovery::Cause;
use std::time::{Duration, Instant};

/// A task, and the task artifact that it is run for.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub phase: &'a At<Phase>,
    pub index: usize,
    pub subject: Option<&'a Artifact>,
    /// Which visit of the phase to this subject, from 1.
    pub round: u32,
}

impl<'a> Work<'a> {
    pub fn task(&self) -> &'a Task {
        &self.phase.task[self.index]
    }

    pub fn is_last(&self) -> bool {
        self.index + 1 == self.phase.task.len()
    }

    /// The commands that the phase's last task must pass besides the gate's.
    pub fn quality(&self) -> &'a [String] {
        if self.is_last() {
            &self.phase.quality
        } else {
            &[]
        }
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

/// An attempt that did not end in a commit.
pub(super) struct Setback {
    pub failure: Box<Failure>,
    /// Why nothing may be undone.
    pub hold: Option<Error>,
}

impl From<Box<Failure>> for Setback {
    fn from(failure: Box<Failure>) -> Self {
        Self {
            failure,
            hold: None,
        }
    }
}

impl Pipeline<'_, '_> {
    /// Runs a task until it is committed, or the phase is over. `earlier` is what its stage has written.
    pub(super) fn task(
        &mut self,
        work: &Work,
        earlier: &[Artifact],
        budget: &mut Budget,
    ) -> Flow<Job> {
        let scenario = &self.runner.spec.scenario;
        let id = work.task().id.as_str();
        let label = work.label();
        if self.options.until.as_deref() == Some(id) {
            return Err(Halt::Until);
        }
        signals::check()?;

        let mut tree = None;
        if self.real {
            let asked = ["rev-parse", "--verify", "--quiet", "HEAD^{tree}"];
            tree = self.recovery.tree.repo.call(&asked).text().ok();
        }
        let job = Job {
            identity: self.identity(work),
            tree,
            artifacts: Vec::new(),
            quality: Some(work.quality().to_vec()),
            done: None,
        };
        if let Some(job) = self.reuse(work, earlier, &job, budget)? {
            return Ok(job);
        }
        let mut story = Story::of(scenario, work, &self.recovery.home.repo.top)?;
        let mut next_delay = scenario.retry.delays();
        for number in 1.. {
            if let Some(subtask) = story.abandoned()? {
                let reason = format!("the subtask {subtask} is abandoned");
                let advice = "start a new attempt with `samrun attempt start`, then apply again";
                // What the person does in the meantime is theirs, and not an interrupted task's to clear away.
                if !self.recovery.tree.is_isolated() {
                    self.recovery.end()?;
                }
                return Err(self.stop(work.phase, Some(&label), &reason, advice)?);
            }
            let start_ms = self.runner.shared.now_ms();
            if let Some(lack) = self.brief(work, number, &story)? {
                // No retry can make what an earlier stage did not.
                let failure = self.runner.failure(GATE_FAILED, &lack, work.phase.offset);
                self.runner
                    .attempted(Some(id), number, start_ms, Some(&failure), None)?;
                return Err(self.give_up(&label, &reason(&failure, "a retry cannot help")));
            }
            story.start(&label)?;
            let tried = self.try_task(work, earlier, job.clone(), budget, true);
            let Setback { failure, hold } =
                match tried.inspect_err(|error| drop(story.finish(Some(&error.to_string()))))? {
                    Err(setback) => setback,
                    Ok(job) => {
                        self.log_end(&mut story, None);
                        self.runner
                            .attempted(Some(id), number, start_ms, None, None)?;
                        self.announce(
                            work,
                            TaskStatus::Committed,
                            job.done.as_ref().map(|done| done.commit.clone()),
                        );
                        return Ok(job);
                    }
                };
            (self.watch)(Moment::AttemptFailed(&self.recovery.tree.repo), self.runner);
            self.log_end(&mut story, Some(&reason(&failure, "")));
            budget.failures -= 1;
            let wait = next_delay();
            let time_left = budget.time_left()
                > if scenario.retry.allows(&failure.code) {
                    wait
                } else {
                    Duration::ZERO
                };
            let situation = Situation {
                code: &failure.code,
                attempt: number,
                needs_person: hold.is_some(),
                failures_left: budget.failures,
                time_left,
                retries_left: true,
            };
            let decision = self.runner.decide(situation);
            let undone = match decision {
                Decision::Retry => self.undo(&label),
                _ => hold.map_or(Ok(()), Err),
            };
            let retry = decision == Decision::Retry && undone.is_ok();
            self.runner.attempted(
                Some(id),
                number,
                start_ms,
                Some(&failure),
                retry.then_some(wait),
            )?;
            self.or_escalate(
                undone,
                Failed {
                    task: Some(&label),
                    reason: &reason(&failure, ""),
                },
            )?;
            if let Decision::RollBack(why) = decision {
                return Err(self.give_up(&label, &reason(&failure, why)));
            }
            self.runner.launcher.pause(wait)?;
        }
        unreachable!("the attempts are bounded")
    }

    /// A log that the task damaged must not hide how the attempt ended, or stop its rollback.
    fn log_end(&self, story: &mut Story, error: Option<&str>) {
        if let Err(cause) = story.finish(error) {
            crate::warn(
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
            Err(Setback { failure, .. }) => {
                crate::warn(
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
    fn give_up(&mut self, label: &str, reason: &str) -> Halt {
        if let Err(interrupted) = signals::check() {
            return Halt::Error(interrupted);
        }
        let ended = self
            .recovery
            .roll_back(
                Failed {
                    task: Some(label),
                    reason,
                },
                None,
            )
            .inspect(|ending| {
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

/// The cause in one line: the code, what happened, and the first and last words of the command.
fn reason(failure: &Failure, why_no_retry: &str) -> String {
    let reason = format!(
        "{}: {}{}",
        failure.code,
        failure.message,
        first_and_last(&failure.output)
    );
    if why_no_retry.is_empty() {
        reason
    } else {
        format!("{reason}; not retried, as {why_no_retry}")
    }
}

/// A clause with the first and the last line of a command's output, if it had any.
pub(super) fn first_and_last(output: &Excerpt) -> String {
    let mut lines = [&output.head, &output.tail]
        .into_iter()
        .flat_map(|part| part.lines())
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(|line| line.chars().take(300).collect::<String>());

    match (lines.next(), lines.next_back()) {
        (Some(first), Some(last)) => format!("; it said: {first} … {last}"),
        (Some(only), None) => format!("; it said: {only}"),
        (None, _) => String::new(),
    }
}
