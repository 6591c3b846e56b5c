//! Runs a phase once: what is already done is replayed, and the rest runs between a baseline and an end.

use super::artifacts::{Artifact, Artifacts};
use super::attempt::{Budget, Work};
use super::journal::Job;
use super::{Flow, Halt, Moment, Pipeline};
use crate::service::Failed;
use samrun_core::event::warn;
use samrun_core::event::{Event, TaskReport, TaskStatus};
use samrun_core::policy::TASK_TIME;
use samrun_core::scenario::{Isolation, Phase};
use samrun_core::value::At;
use samrun_core::{Error, ErrorKind, Result};
use samrun_recovery::lifecycle::NewPhase;
use samrun_recovery::{Cause, Phase as Open, Repo, isolation};
use samrun_sam::stage::ArtifactKind;
use samrun_sys::process::{signals, unkillable};
use samrun_unit::missing::{self, Purpose};
use samrun_unit::runner::Runner;

impl<'r> Pipeline<'_, 'r> {
    /// Runs the phase's tasks, once for each of `subjects` if there are any. Returns the artifacts written.
    pub(super) fn run_phase(
        &mut self,
        phase: &'r At<Phase>,
        subjects: &[Artifact],
    ) -> Flow<Vec<Artifact>> {
        let queue = self.queue(phase, subjects);
        let open = self.open_phase()?;
        let mut jobs: Vec<Job> = queue
            .iter()
            .map_while(|work| self.replay(work, open.as_ref()))
            .collect();
        // A signal also kills the git that looks for a commit, which must not pass for its absence.
        signals::check()?;

        let ended = format!("ended {}", phase.id.value);
        if jobs.len() < queue.len() || !self.journal.replay_mark(&ended) {
            let rest = &queue[jobs.len()..];
            if self.options.dry_run {
                self.journal.cut();
                for work in rest {
                    self.announce(work, TaskStatus::WouldRun, None);
                }
            } else {
                if open.is_some() || !rest.is_empty() {
                    self.run_rest(phase, open, rest, &mut jobs)?;
                }
                self.journal.write_mark(ended, &self.recovery)?;
            }
        }

        // Each subject's own, since two reviews may use one path in turn.
        let last = queue.iter().zip(jobs).filter(|(work, _)| work.is_last());
        Ok(last.flat_map(|(_, job)| job.artifacts).collect())
    }

    /// Every task for every subject, each of which thereby begins a new round.
    pub(super) fn queue<'w>(
        &mut self,
        phase: &'w At<Phase>,
        subjects: &'w [Artifact],
    ) -> Vec<Work<'w>> {
        let mut subjects: Vec<_> = subjects.iter().map(Some).collect();
        if subjects.is_empty() {
            subjects.push(None);
        }

        let mut queue = Vec::new();
        for subject in subjects {
            let key = (phase.id.value.clone(), subject.map(|task| task.id.clone()));
            let round = self.rounds.entry(key).or_default();
            *round += 1;

            for index in 0..phase.task.len() {
                queue.push(Work {
                    phase,
                    index,
                    subject,
                    round: *round,
                });
            }
        }
        queue
    }

    /// Runs the tasks that follow the finished `jobs`, adds theirs, and ends the phase.
    pub(super) fn run_rest(
        &mut self,
        phase: &At<Phase>,
        open: Option<Open>,
        rest: &[Work],
        jobs: &mut Vec<Job>,
    ) -> Flow<()> {
        let scope = self.begin_scope(None);
        self.enter(phase, open, jobs)?;
        self.tell_entered(phase, rest);

        let mut budget = Budget::of(phase);
        for work in rest {
            // The tasks of one subject are one stage's work, and its artifacts may come from any.
            let earlier = match jobs.last() {
                Some(job) if work.index > 0 => job.artifacts.as_slice(),
                _ => &[],
            };
            self.announce(work, TaskStatus::Running, None);
            let job = self.task(work, earlier, &mut budget, &scope)?;
            jobs.push(job);
        }
        self.leave(phase)
    }

    fn tell_entered(&mut self, phase: &Phase, rest: &[Work]) {
        let given: Vec<_> = rest.iter().filter_map(|work| work.subject).collect();
        let mut passed_over = Vec::new();
        if self.real && !given.is_empty() {
            let on_disk = Artifacts::read(&self.recovery.tree.repo.top);
            for task in on_disk.of_kind(ArtifactKind::Task) {
                if !given.iter().any(|subject| subject.path == task.path) {
                    passed_over.push(task.path.clone());
                }
            }
        }

        let entered = Moment::PhaseEntered {
            phase,
            home: &self.recovery.home,
            passed_over,
        };
        (self.watch)(entered, self.runner);
    }

    /// The phase that this pipeline began and did not end.
    pub(super) fn open_phase(&self) -> Result<Option<Open>> {
        Ok(self
            .recovery
            .phase()?
            .filter(|open| open.pipeline.as_ref() == Some(&self.key)))
    }

    pub(super) fn announce(&self, work: &Work, status: TaskStatus, commit: Option<String>) {
        if self.real {
            let phase = work.phase.id.value.clone();
            let command = self.command_of(work).value;
            let after = work.task().after.iter().map(|id| id.value.clone());
            (self.runner.shared.emit)(Event::Task(TaskReport {
                phase,
                task: work.label(),
                status,
                commit,
                command,
                after: after.collect(),
                verify: work.checks(),
            }));
        }
    }

    /// Begins the phase, or takes up the one that a crash left open.
    fn enter(&mut self, phase: &Phase, open: Option<Open>, replayed: &[Job]) -> Flow<()> {
        let emit = self.runner.shared.emit;
        let is_stale = self.journal.outlasts_phase();
        self.journal.cut();
        (self.watch)(Moment::PhaseBegins, self.runner);

        if let Some(open) = open {
            let worktree_is_gone = open.isolated.is_some() && !self.recovery.tree.is_isolated();
            if open.name == phase.id.value && !is_stale && !worktree_is_gone {
                return self.resume(&open, replayed);
            }
            let (ended, next) = (&open.name, &phase.id.value);
            warn(
                emit,
                format!(
                    "the open phase `{ended}` is ended as it stands, since the pipeline goes on from `{next}`"
                ),
            );
            self.recovery.end()?;
        }
        self.journal.save(&self.recovery)?;

        let new = NewPhase {
            name: &phase.id,
            pipeline: Some(&self.key),
            config: None,
        };
        let is_isolated = self.runner.spec.scenario.isolation == Some(Isolation::Worktree);
        let home = self.recovery.home.repo.clone();
        let mut set_up = |worktree: &Repo| prepare(self.runner, &home, worktree);
        let baseline = self
            .recovery
            .begin(new, is_isolated.then_some(&mut set_up))?;
        for warning in self.recovery.point_warnings(&baseline) {
            warn(emit, warning);
        }
        Ok(())
    }

    /// Goes back to the end of the last task that still counts.
    fn resume(&mut self, open: &Open, replayed: &[Job]) -> Flow<()> {
        // A restored worktree is a new one, and no point holds what is large and ignored.
        if open.reopened && open.isolated.is_some() {
            prepare(
                self.runner,
                &self.recovery.home.repo,
                &self.recovery.tree.repo,
            )?;
        }

        let counts = |commit: &String| {
            let mut commits = replayed.iter().filter_map(|job| job.done.as_ref());
            commits.any(|done| done.commit == *commit)
        };
        let finished = open
            .done
            .iter()
            .take_while(|done| counts(&done.commit))
            .count();
        let rewound = self.recovery.rewind(finished, Cause::Interrupted, None);
        let failed = Failed {
            task: None,
            reason: "the pipeline was interrupted, and could not resume",
        };
        let rewound = self.or_escalate(rewound.map_err(Error::from), failed)?;

        let lead = "all that followed the last finished task is saved and cleared away";
        self.tell(self.recovery.rewind_warnings(lead, &rewound))?;
        Ok(self.journal.save(&self.recovery)?)
    }

    /// Ends the phase. An isolated one first reaches the branch that it began on, or pauses.
    fn leave(&mut self, phase: &Phase) -> Flow<()> {
        if let Some(open) = self.recovery.phase()?
            && let (Some(origin), Some(start)) = (&open.isolated, &open.start)
        {
            let (home, worktree) = (&self.recovery.home.repo, &self.recovery.tree.repo);
            let promote = || isolation::promote(home, worktree, origin, start);
            match self.recovery.with_records_aside(promote)? {
                Err(error) if error.kind == ErrorKind::Refused => {
                    let advice = error.hint.unwrap_or_default();
                    return Err(self.stop(phase, None, &error.message, &advice)?);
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
        if let Err(interrupted) = signals::check() {
            return Halt::Error(interrupted);
        }
        let noted = self.runner.log.note(&format!("T-3: {}", cause.message));
        self.recovery
            .escalate(failed, &cause)
            .and_then(|ending| noted.map(|()| ending))
            .map_or_else(Halt::Error, Halt::from)
    }
}

/// Runs the pipeline's `prepare` script, if it has one, in a new isolated worktree.
fn prepare(runner: &mut Runner, home: &Repo, worktree: &Repo) -> Result<()> {
    let scenario = &runner.spec.scenario;
    let Some(script) = &scenario.prepare else {
        return Ok(());
    };
    let mut command = missing::watched(&runner.shell, script, &worktree.top)?;
    command.env("SAMRUN_REPO", &home.top);

    let limit = scenario.timeout.map_or(TASK_TIME, |limit| limit.0);
    let ran = runner.run("prepare", command, limit)?;
    if let Some(survivors) = &ran.survivors {
        return Err(unkillable(survivors));
    }
    let Some(failed) = runner.failure_of(script, Purpose::Action, &ran)? else {
        return Ok(());
    };

    let said = super::failure::first_and_last(&runner.log.excerpt(&ran.output));
    let found = format!("`prepare` {failed}, so the phase did not start{said}");
    Err(Error::refused(found).hint("fix that script, then apply again"))
}
