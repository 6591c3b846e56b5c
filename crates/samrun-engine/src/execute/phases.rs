//! A unit with phases: the real pipeline, rehearsed in a copy of the fixture and then judged.

use super::{Finish, Session};
use crate::oracle::State;
use crate::pipeline::{self, Ending, Moment, Rehearsal};
use crate::recording::Recording;
use crate::runner::Runner;
use crate::workspace::EMAIL;
use samrun_core::Result;
use samrun_core::event::Failure;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::scenario::Outcome;
use samrun_core::text::count;
use samrun_core::validate::path_set;
use std::collections::HashMap;
use std::path::Path;

impl Session<'_> {
    pub(super) fn phases(&mut self) -> Result<Finish> {
        if let Some(failure) = self.prepare(1)? {
            return Ok(Finish::Failed(failure));
        }
        let (scenario, slot, oracle) = (&self.unit.spec.scenario, self.slot, self.oracle());
        let expected = scenario
            .expect
            .outcome
            .as_ref()
            .map_or(Outcome::Completed, |outcome| outcome.value);
        let email = self
            .runner
            .shell
            .get("GIT_COMMITTER_EMAIL")
            .and_then(|email| email.to_str())
            .unwrap_or(EMAIL);
        let email = email.to_owned();
        let (mut before, top) = (None, self.top.clone());
        let (recordings, ref_log) = (&mut self.recordings, &mut self.ref_log);
        let mut watch = |moment: Moment, runner: &Runner| match moment {
            Moment::PhaseBegins => {
                before = (expected == Outcome::RolledBack).then(|| oracle.observe())
            }
            Moment::AttemptFailed(repo) => {
                ref_log.note(&repo.git, &repo.top);
                recordings.push(Recording::take(slot, &top, runner));
            }
        };
        let rehearsal = Rehearsal {
            top: &top,
            git: self.runner.shell.git(),
            email: &email,
            until: self.until.cloned(),
        };
        let Some(ending) = pipeline::rehearse(&mut self.runner, rehearsal, &mut watch)? else {
            return Ok(Finish::Until);
        };
        if ending.outcome != expected {
            return Ok(Finish::Failed(self.wrong_outcome(&ending, expected)));
        }
        if let Some(failure) =
            before.map_or(Ok(None), |before| self.verify_rollback(&before, &ending))?
        {
            return Ok(Finish::Failed(failure));
        }
        let mut runs = HashMap::new();
        self.runner
            .attempts
            .iter()
            .filter_map(|attempt| attempt.task.clone())
            .for_each(|task| *runs.entry(task).or_default() += 1);
        Ok(self
            .expectations(&HashMap::new(), &runs)?
            .map_or(Finish::Held, Finish::Failed))
    }

    fn outcome_offset(&self) -> usize {
        let expect = &self.unit.spec.scenario.expect;
        expect
            .outcome
            .as_ref()
            .map_or(expect.offset, |outcome| outcome.offset)
    }

    /// Where the phases should have completed, the task's own failure is the cause to show.
    fn wrong_outcome(&self, ending: &Ending, expected: Outcome) -> Box<Failure> {
        let mut summary = format!(
            "the outcome is {}, not {}",
            ending.outcome.word(),
            expected.word()
        );
        summary.extend(ending.problems.iter().map(|problem| format!("; {problem}")));
        let cause = self.runner.failures.last().filter(|_| {
            self.runner
                .attempts
                .last()
                .is_some_and(|last| last.code.is_some())
        });
        let mut failure = self
            .runner
            .failure(EXPECT_FAILED, &summary, self.outcome_offset());
        match cause {
            Some(cause) if expected == Outcome::Completed => {
                *failure = Failure {
                    message: format!("{}; {}", cause.message, failure.message),
                    ..cause.clone()
                }
            }
            Some(cause) => {
                (failure.command, failure.output) = (cause.command.clone(), cause.output.clone())
            }
            None => {}
        }
        failure
    }

    /// The oracle's word that all is as before the phase, apart from the record and the attempt log.
    fn verify_rollback(&self, before: &State, ending: &Ending) -> Result<Option<Box<Failure>>> {
        let scenario = &self.unit.spec.scenario;
        let record = globset::escape(
            &ending
                .record
                .as_deref()
                .unwrap_or(Path::new("STATE.md"))
                .to_string_lossy(),
        );
        let logs = scenario
            .story
            .as_ref()
            .map(|_| "docs/stories/*/recovery/subtask-*.json");
        let except = path_set(
            scenario
                .expect
                .except
                .iter()
                .map(|glob| glob.as_str())
                .chain([record.as_str()])
                .chain(logs),
        )?;
        let oracle = self.oracle();
        let differences = oracle.compare(
            before,
            &oracle.observe(),
            &except,
            scenario.expect.compare.as_deref().map(Vec::as_slice),
        );
        Ok((!differences.is_empty()).then(|| {
            let message = format!(
                "the rollback left {}",
                count(differences.len(), "difference")
            );
            Box::new(Failure {
                differences,
                ..*self
                    .runner
                    .failure(EXPECT_FAILED, &message, self.outcome_offset())
            })
        }))
    }
}
