//! A unit with steps: passes through them until one holds, then again for each interruption.

use super::{Finish, Session};
use crate::steps::{Pass, Stop};
use samrun_core::Result;
use samrun_core::event::Failure;
use samrun_core::policy::{Decision, EXPECT_FAILED, SETUP_FAILED, Situation};
use samrun_core::text::count;
use std::collections::HashMap;

impl Session<'_> {
    pub(super) fn steps(&mut self) -> Result<Finish> {
        let scenario = &self.unit.spec.scenario;
        let mut next_delay = scenario.retry.delays();
        let mut runs: HashMap<String, u32> = HashMap::new();
        let mut number = 0;
        loop {
            number += 1;
            let (start_ms, mut pass) = (self.runner.shared.now_ms(), Pass::default());
            if let Some(failure) = self.prepare(number)? {
                return Ok(Finish::Failed(failure));
            }
            let stop = pass.run(self, None)?;
            self.sightings = std::mem::take(&mut pass.sightings);
            let last = if let Stop::Failed(index, _) = stop {
                index + 1
            } else {
                scenario.step.len()
            };
            (0..last)
                .filter(|_| !scenario.expect.attempts.is_empty())
                .for_each(|index| *runs.entry(scenario.step_id(index)).or_default() += 1);
            let (index, failure) = match stop {
                Stop::Until => return Ok(Finish::Until),
                Stop::Failed(index, failure) => (index, failure),
                Stop::Refused | Stop::Finished => {
                    let retried = self
                        .runner
                        .attempts
                        .last()
                        .and_then(|last| last.task.clone());
                    self.runner
                        .attempted(retried.as_deref(), number, start_ms, None, None)?;
                    return match stop {
                        Stop::Refused => Ok(Finish::Refused),
                        _ => self.judge_steps(&pass, &runs, number),
                    };
                }
            };
            self.record();
            let situation = Situation {
                code: &failure.code,
                attempt: number,
                needs_person: false,
                failures_left: u32::MAX,
                time_left: true,
                retries_left: true,
            };
            let wait = (self.runner.decide(situation) == Decision::Retry).then(&mut next_delay);
            self.runner.attempted(
                Some(&scenario.step_id(index)),
                number,
                start_ms,
                Some(&failure),
                wait,
            )?;
            match wait {
                Some(wait) => self.runner.launcher.pause(wait)?,
                None => return self.with_damage(failure, &pass).map(Finish::Failed),
            }
        }
    }

    /// A unit that stops early never reaches `same-as`, but may have lost work all the same.
    fn with_damage(&self, mut failure: Box<Failure>, pass: &Pass) -> Result<Box<Failure>> {
        let expect = &self.unit.spec.scenario.expect;
        let snapshot = expect
            .same_as
            .as_ref()
            .and_then(|name| pass.snapshots.get(&name.value));
        // What a broken hazard leaves is not the runbook's doing.
        let wanted =
            failure.differences.is_empty() && failure.code != SETUP_FAILED && self.mutant.is_none();
        if let Some(snapshot) = snapshot.filter(|_| wanted) {
            failure.differences =
                self.differences(snapshot, expect.compare.as_deref().map(Vec::as_slice))?;
        }
        Ok(failure)
    }

    fn judge_steps(
        &mut self,
        pass: &Pass,
        runs: &HashMap<String, u32>,
        number: u32,
    ) -> Result<Finish> {
        // Before the check, which may change things.
        let end = (!pass.interruptions.is_empty()).then(|| self.oracle().observe());
        if let Some(failure) = self.expectations(&pass.snapshots, runs)? {
            return Ok(Finish::Failed(failure));
        }
        for &(index, calls) in &pass.interruptions {
            let (scenario, mut again) = (&self.unit.spec.scenario, Pass::default());
            let when = format!(
                "interrupted after {} of `{}` and pasted again",
                count(calls, "git call"),
                scenario.step_id(index)
            );
            self.runner.log.note(&when)?;
            let mut failure = self.prepare(number)?;
            if failure.is_none() {
                failure = match again.run(self, Some((index, calls)))? {
                    Stop::Failed(_, failure) => Some(failure),
                    _ => None,
                };
            }
            if let Some(end) = end.as_ref().filter(|_| failure.is_none()) {
                let differences =
                    self.differences(end, scenario.expect.compare.as_deref().map(Vec::as_slice))?;
                failure = if differences.is_empty() {
                    self.expectations(&again.snapshots, runs)?
                } else {
                    let mut failure = self.runner.failure(
                        EXPECT_FAILED,
                        "the end state is another",
                        scenario.step[index].offset,
                    );
                    failure.differences = differences;
                    Some(failure)
                };
            }
            if let Some(mut failure) = failure {
                failure.message = format!("{when}: {}", failure.message);
                return Ok(Finish::Failed(failure));
            }
        }
        Ok(Finish::Held)
    }
}
