//! One visit to a phase: what is already done is replayed, and the rest runs between a baseline and an end.

use super::attempt::{Budget, Work};
use super::journal::Job;
use super::stage::Artifact;
use super::{Flow, Halt, Moment, Pipeline};
use crate::process::signals;
use crate::warn;
use samrun_core::event::{Event, TaskReport, TaskStatus};
use samrun_core::identity::hash_value;
use samrun_core::scenario::{Isolation, Phase};
use samrun_core::value::At;
use samrun_core::{Error, ErrorKind, Result};
use samrun_recovery::{Failed, Open, Reason};

impl<'r> Pipeline<'_, 'r> {
    /// Runs the phase's tasks, once for each of `subjects` if there are any. Returns the artifacts written.
    pub(super) fn visit(
        &mut self,
        phase: &'r At<Phase>,
        subjects: &[Artifact],
    ) -> Flow<Vec<Artifact>> {
        let subjects: Vec<_> = if subjects.is_empty() {
            vec![None]
        } else {
            subjects.iter().map(Some).collect()
        };
        let mut queue = Vec::new();
        for subject in subjects {
            let round = self
                .rounds
                .entry((phase.id.value.clone(), subject.map(|task| task.id.clone())))
                .or_default();
            *round += 1;
            let round = *round;
            queue.extend((0..phase.task.len()).map(|index| Work {
                phase,
                index,
                subject,
                round,
            }));
        }
        let open = self.open_phase()?;
        let mut jobs: Vec<Job> = queue
            .iter()
            .map_while(|work| self.replay(work, open.as_ref()))
            .collect();
        // A signal also kills the git that looks for a commit, which must not pass for its absence.
        if self.real {
            signals::check_settled()
        } else {
            signals::check()
        }?;
        let ended = format!("ended {}", phase.id.value);
        if jobs.len() < queue.len() || !self.journal.replay_mark(&ended) {
            let rest = &queue[jobs.len()..];
            if self.options.dry_run {
                self.journal.cut();
                rest.iter()
                    .for_each(|work| self.announce(work, TaskStatus::WouldRun, None));
            } else {
                if open.is_some() || !rest.is_empty() {
                    self.enter(phase, open, &jobs)?;
                    let mut budget = Budget::of(phase);
                    for work in rest {
                        // The tasks of one subject are one stage's work, and its artifacts may come from any.
                        let earlier = jobs
                            .last()
                            .filter(|_| work.index > 0)
                            .map_or(&[][..], |job| &job.artifacts);
                        let job = self.task(work, earlier, &mut budget)?;
                        jobs.push(job);
                    }
                    self.leave(phase)?;
                }
                self.journal.write_mark(ended, &self.recovery)?;
            }
        }
        // Each subject's own, since two reviews may use one path in turn.
        let last = queue.iter().zip(jobs).filter(|(work, _)| work.is_last());
        Ok(last.flat_map(|(_, job)| job.artifacts).collect())
    }

    /// The phase that this pipeline began and did not end.
    pub(super) fn open_phase(&self) -> Result<Option<Open>> {
        Ok(self
            .recovery
            .phase()?
            .filter(|open| open.pipeline.as_ref() == Some(&self.key)))
    }

    /// Everything that makes a finished task a different one.
    pub(super) fn identity(&self, work: &Work) -> String {
        let (spec, task) = (self.runner.spec, work.task());
        let declared: Vec<_> = spec
            .identity
            .parts
            .iter()
            .filter(|(part, _)| *part != "scenario")
            .collect();
        let subject = work.subject.map(|artifact| &artifact.id);
        hash_value(&(
            &work.phase.id,
            work.phase.stage,
            &task.id,
            &task.run,
            subject,
            &spec.scenario.env,
            declared,
        ))
        .to_hex()
        .to_string()
    }

    /// A finished task counts only while its commit is really on HEAD.
    fn replay(&mut self, work: &Work, open: Option<&Open>) -> Option<Job> {
        let (identity, repo) = (self.identity(work), &self.recovery.repo);
        let known = self.journal.commits();
        let job = self.journal.replay_job(&identity, |job| {
            // Killed between the commit and the journal; or a person committed after a stop.
            let last = open.and_then(|open| open.done.last());
            let unlisted =
                last.filter(|done| done.task == work.label() && !known.contains(&done.commit));
            job.done = job.done.take().or_else(|| unlisted.cloned());
            job.done.as_ref().is_some_and(|done| {
                repo.call(&["merge-base", "--is-ancestor", &done.commit, "HEAD"])
                    .run()
                    .is_ok()
            })
        })?;
        self.announce(
            work,
            TaskStatus::Resumed,
            job.done.as_ref().map(|done| done.commit.clone()),
        );
        Some(job)
    }

    pub(super) fn announce(&self, work: &Work, status: TaskStatus, commit: Option<String>) {
        if self.real {
            let (phase, command) = (work.phase.id.value.clone(), work.task().run.value.clone());
            (self.runner.shared.emit)(Event::Task(TaskReport {
                phase,
                task: work.label(),
                status,
                commit,
                command,
            }));
        }
    }

    /// Begins the phase, or takes up the one that a crash left open.
    fn enter(&mut self, phase: &Phase, open: Option<Open>, replayed: &[Job]) -> Flow<()> {
        let (emit, stale) = (self.runner.shared.emit, self.journal.outlasts_phase());
        self.journal.cut();
        (self.watch)(Moment::PhaseBegins, self.runner);
        if let Some(open) = open {
            let stage_is_gone = open.staged && self.recovery.repo.top == self.recovery.home.top;
            if open.name == phase.id.value && !stale && !stage_is_gone {
                let counts = |commit: &String| {
                    replayed
                        .iter()
                        .any(|job| job.done.as_ref().is_some_and(|done| done.commit == *commit))
                };
                let finished = open
                    .done
                    .iter()
                    .take_while(|done| counts(&done.commit))
                    .count();
                let saved = self.recovery.rewind(finished, Reason::Interrupted, None);
                let failed = Failed {
                    task: None,
                    reason: "the pipeline was interrupted, and could not resume",
                };
                if let Some(id) = self.or_escalate(saved, failed)? {
                    warn(
                        emit,
                        format!(
                            "all that followed the last finished task is saved and cleared away; \
                             `samrun phase restore {id}` brings it back"
                        ),
                    );
                }
                return Ok(self.journal.save(&self.recovery)?);
            }
            warn(
                emit,
                format!(
                    "the open phase `{}` is ended as it stands, since the pipeline goes on from `{}`",
                    open.name, phase.id.value
                ),
            );
            self.recovery.end()?;
        }
        self.journal.save(&self.recovery)?;
        let staged = self.runner.spec.scenario.isolation == Some(Isolation::Worktree);
        let uncovered = self.recovery.begin(&phase.id, Some(&self.key), staged)?;
        if !uncovered.is_empty() {
            warn(emit, samrun_recovery::describe_uncovered(&uncovered));
        }
        Ok(())
    }

    fn leave(&mut self, phase: &Phase) -> Flow<()> {
        if self.recovery.repo.top != self.recovery.home.top {
            match self.recovery.promote() {
                Err(error) if error.kind == ErrorKind::Refused => {
                    return Err(self.stop(
                        phase,
                        None,
                        &error.message,
                        &error.hint.unwrap_or_default(),
                    )?);
                }
                promoted => promoted?,
            }
        }
        Ok(self.recovery.end().map(drop)?)
    }

    /// Turns a refusal into T-3, with its record and packet.
    pub(super) fn or_escalate<T>(&mut self, result: Result<T>, failed: Failed) -> Flow<T> {
        result.map_err(|error| self.escalate(error, failed))
    }

    pub(super) fn escalate(&mut self, cause: Error, failed: Failed) -> Halt {
        if cause.kind != ErrorKind::Refused {
            return Halt::Error(cause);
        }
        if let Err(interrupted) = signals::check_settled() {
            return Halt::Error(interrupted);
        }
        let noted = self.runner.log.note(&format!("T-3: {}", cause.message));
        self.recovery
            .escalate(failed, &cause)
            .and_then(|ending| noted.map(|()| ending))
            .map_or_else(Halt::Error, Halt::from)
    }
}
