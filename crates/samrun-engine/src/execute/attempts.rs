//! A unit with steps: attempts until one holds or none is left, then one more run for each place at
//! which an `interrupt` step can be cut short.

use super::steps::{Interruption, Pass};
use super::{Flow, Halt, Job, Observations, expect, setup};
use samrun_core::event::Failure;
use samrun_core::policy::{Decision, EXPECT_FAILED, SETUP_FAILED, STEP_FAILED, Situation};
use samrun_core::text::count;
use samrun_oracle::State;
use samrun_unit::runner::Runner;
use std::collections::HashMap;

pub(super) fn run(job: Job, runner: &mut Runner, seen: &mut Observations) -> Flow {
    let spec = &job.unit.spec;
    let mut next_delay = spec.scenario.retry.delays();
    // How often each step has begun.
    let mut runs: HashMap<String, u32> = HashMap::new();
    let tests = job.place.tests().zip(job.place.watched());
    let mut number = 1;

    loop {
        let start_ms = runner.shared.now_ms();
        setup::begin_attempt(job, number, runner, seen)?;
        if let Some((tests, _)) = tests {
            tests.begin_attempt(runner)?;
        }

        let mut pass = Pass::new(job, None);
        let mut ended = pass.run(runner, seen);
        for step in &spec.steps[..=pass.step] {
            *runs.entry(step.id.clone()).or_default() += 1;
        }

        if let Some((tests, watched)) = tests {
            let Some(judged) = tests.judge(ended, watched, runner)? else {
                require_repeatable(job)?;
                continue;
            };
            ended = judged;
        }

        let mut failure = match ended {
            Err(Halt::Failed(failure)) => failure,
            Ok(()) => {
                let judged = judge(job, &pass.interruptions, &runs, number, runner, seen);
                if let (Ok(()), Some((tests, watched))) = (&judged, tests)
                    && !tests.confirm_pass(watched)?
                {
                    require_repeatable(job)?;
                    continue;
                }
                return end_last_attempt(job, judged, (number, start_ms), runner, seen);
            }
            ended => return end_last_attempt(job, ended, (number, start_ms), runner, seen),
        };

        let mut obstacle = None;
        if spec.scenario.retry.allows(&failure.code) {
            obstacle = obstacle_to_retry(job)?;
        }
        if let Some(obstacle) = &obstacle {
            failure.hint = Some(format!("it is not retried, since {obstacle}"));
        }

        let decision = runner.decide(Situation {
            code: &failure.code,
            attempt: number,
            needs_person: false,
            failures_left: u32::MAX,
            time_left: true,
            retries_left: obstacle.is_none(),
        });
        let wait = (decision == Decision::Retry).then(&mut next_delay);
        seen.record(job);
        let step = &spec.steps[pass.step].id;
        runner.attempted(Some(step), number, start_ms, Some(&failure), wait)?;

        let Some(wait) = wait else {
            add_damage(job, &mut failure, runner, seen);
            return Err(Halt::Failed(failure));
        };
        runner.launcher.pause(wait)?;
        number += 1;
    }
}

/// Before an attempt that ran only some tests, and cannot stand for all, is made again with all.
fn require_repeatable(job: Job) -> Flow {
    let Some(obstacle) = obstacle_to_retry(job)? else {
        return Ok(());
    };
    let message = format!("all tests must run again, and cannot, since {obstacle}");
    Err(job.unit.spec.origin(0).failure(STEP_FAILED, message).into())
}

/// Why a pass of the next attempt would not be one of what the user asked for.
fn obstacle_to_retry(job: Job) -> Flow<Option<String>> {
    if job.place.has_read_input() {
        return Ok(Some("its standard input cannot be given again".into()));
    }

    let Some((watched, checkout)) = job.place.watched().zip(job.unit.spec.checkout.as_ref()) else {
        return Ok(None);
    };
    Ok(watched.rewritten()?.map(|file| {
        let outputs = checkout.spell("outputs");
        format!("it rewrote {file}; if that is no source, name it with {outputs}")
    }))
}

/// Reports an attempt in which no step failed. It has failed all the same if an expectation did.
fn end_last_attempt(
    job: Job,
    ended: Flow,
    (number, start_ms): (u32, u64),
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    let failure = match &ended {
        Ok(()) | Err(Halt::Refused) => None,
        Err(Halt::Failed(failure)) => Some(&**failure),
        Err(Halt::Until | Halt::Error(_)) => return ended,
    };
    if failure.is_some() {
        seen.record(job);
    }

    let retried_step = runner.attempts.last().and_then(|last| last.task.clone());
    runner.attempted(retried_step.as_deref(), number, start_ms, failure, None)?;
    ended
}

/// A unit that stops early never reaches `same-as`, but may have lost work all the same.
fn add_damage(job: Job, failure: &mut Failure, runner: &Runner, seen: &Observations) {
    // What a broken hazard leaves is not the runbook's doing.
    let is_explained = !failure.differences.is_empty() || failure.code == SETUP_FAILED;
    if is_explained || !job.mode.explains_failures() {
        return;
    }

    let name = job.unit.spec.scenario.expect.same_as.as_ref();
    if let Some(snapshot) = name.and_then(|name| seen.snapshots.get(&name.value)) {
        failure.differences = expect::differences(&snapshot.state, runner, seen);
    }
}

fn judge(
    job: Job,
    interruptions: &[Interruption],
    runs: &HashMap<String, u32>,
    number: u32,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    if interruptions.is_empty() {
        return expect::evaluate(runs, runner, seen);
    }

    // Before the check, which may change things.
    let end = super::oracle(runner, &seen.top).observe();
    expect::evaluate(runs, runner, seen)?;

    // The evidence is that of the run which nothing cut short.
    let calls = std::mem::take(&mut seen.calls);
    let assertions = std::mem::take(&mut seen.assertions);
    let ended = interruptions.iter().try_for_each(|&interruption| {
        let when = format!(
            "interrupted after {} of `{}` and pasted again",
            count(interruption.calls, "git call"),
            job.unit.spec.steps[interruption.step].id
        );
        runner.log.note(&when)?;

        let mut ended = setup::begin_attempt(job, number, runner, seen)
            .and_then(|()| Pass::new(job, Some(interruption)).run(runner, seen))
            .and_then(|()| require_same_end(job, interruption, &end, runner, seen))
            .and_then(|()| expect::evaluate(runs, runner, seen));
        if let Err(Halt::Failed(failure)) = &mut ended {
            failure.message = format!("{when}: {}", failure.message);
        }
        ended
    });
    seen.calls = calls;
    seen.assertions = assertions;
    ended
}

fn require_same_end(
    job: Job,
    interruption: Interruption,
    end: &State,
    runner: &Runner,
    seen: &Observations,
) -> Flow {
    let differences = expect::differences(end, runner, seen);
    if differences.is_empty() {
        return Ok(());
    }

    let origin = &job.unit.spec.steps[interruption.step].origin;
    let mut failure = origin.failure(EXPECT_FAILED, "the end state is another");
    failure.differences = differences;
    Err(failure.into())
}
