//! A unit with phases: the real pipeline, rehearsed and then judged.

use super::{Flow, Halt, Job, Mode, Observations, Output, expect, setup};
use samrun_core::Result;
use samrun_core::event::Failure;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::scenario::Outcome;
use samrun_core::text::count;
use samrun_core::validate::path_set;
use samrun_oracle::{Oracle, State};
use samrun_pipeline::pipeline::{self, Ending, Moment, Rehearsal};
use samrun_unit::load::{Origin, Spec};
use samrun_unit::runner::Runner;
use samrun_unit::workspace::EMAIL;
use std::collections::HashMap;
use std::path::Path;

pub(super) fn run(job: Job, runner: &mut Runner, seen: &mut Observations) -> Flow {
    setup::begin_attempt(job, 1, runner, seen)?;

    let outcome = runner.spec.scenario.expect.outcome.as_ref();
    let expected = outcome.map_or(Outcome::Completed, |outcome| outcome.value);
    let oracle = super::oracle(runner, &seen.top);
    let log_start = runner.log.end()?;

    let mut before_phase = None;
    let mut ending = None;
    job.place.enclose(job.unit, &mut || {
        let phase_begins = || {
            if expected == Outcome::RolledBack {
                before_phase = Some(oracle.observe());
            }
        };
        ending = rehearse(job, phase_begins, runner, seen)?;
        Ok(())
    })?;
    let ending = ending.ok_or(Halt::Until)?;
    seen.outputs.extend(printed_since(log_start, runner)?);

    if ending.outcome != expected {
        return Err(wrong_outcome(&ending, expected, runner).into());
    }
    if let Some(before) = before_phase {
        verify_rollback(&oracle, &before, &ending, runner.spec)?;
    }

    let mut runs = HashMap::new();
    for task in runner
        .attempts
        .iter()
        .filter_map(|attempt| attempt.task.clone())
    {
        *runs.entry(task).or_default() += 1;
    }
    expect::evaluate(&runs, runner, seen)
}

/// `None` means that [`Mode::Until`] stopped it.
fn rehearse(
    job: Job,
    mut phase_begins: impl FnMut(),
    runner: &mut Runner,
    seen: &mut Observations,
) -> Result<Option<Ending>> {
    let top = seen.top.clone();
    let email = runner
        .shell
        .get("GIT_COMMITTER_EMAIL")
        .and_then(|email| email.to_str());
    let email = email.unwrap_or(EMAIL).to_owned();
    let rehearsal = Rehearsal {
        top: &top,
        git: runner.shell.git(),
        email: &email,
        until: match job.mode {
            Mode::Until(id) => Some(id.to_owned()),
            _ => None,
        },
    };

    let mut watch = |moment: Moment, _: &Runner| match moment {
        Moment::PhaseBegins => phase_begins(),
        Moment::AttemptFailed(repo) => {
            seen.ref_log.note(&repo.git, &repo.top);
            seen.record(job);
        }
        _ => {}
    };
    pipeline::rehearse(runner, rehearsal, &mut watch)
}

/// Here the pipeline is the program under test, so what it says of a gate or a failure is output. The
/// log's headings are not: they only repeat the scenario's own ids.
fn printed_since(mut start: u64, runner: &mut Runner) -> Result<Vec<Output>> {
    let end = runner.log.end()?;
    let mut outputs = Vec::new();

    for heading in runner.headings.iter().chain([&(end..end)]) {
        if heading.start >= start {
            outputs.push(Output {
                span: start..heading.start,
                calls: 0,
            });
            start = heading.end;
        }
    }
    Ok(outputs)
}

fn outcome_origin(spec: &Spec) -> Origin {
    let expect = &spec.scenario.expect;
    spec.origin(
        expect
            .outcome
            .as_ref()
            .map_or(expect.offset, |outcome| outcome.offset),
    )
}

fn wrong_outcome(ending: &Ending, expected: Outcome, runner: &Runner) -> Failure {
    let mut message = format!(
        "the outcome is {}, not {}",
        ending.outcome.word(),
        expected.word()
    );
    for problem in &ending.problems {
        message += &format!("; {problem}");
    }
    let failure = outcome_origin(runner.spec).failure(EXPECT_FAILED, message);

    let last_failed = runner
        .attempts
        .last()
        .is_some_and(|last| last.code.is_some());
    match runner.failures.last() {
        // Where the phases should have completed, the task's own failure is the cause to show.
        Some(cause) if last_failed && expected == Outcome::Completed => Failure {
            message: format!("{}; {}", cause.message, failure.message),
            ..cause.clone()
        },
        Some(cause) if last_failed => Failure {
            command: cause.command.clone(),
            output: cause.output.clone(),
            ..failure
        },
        _ => failure,
    }
}

/// The oracle's word that all is as before the phase, apart from the record and the attempt log.
fn verify_rollback(oracle: &Oracle, before: &State, ending: &Ending, spec: &Spec) -> Flow {
    let expect = &spec.scenario.expect;
    let record = ending.record.as_deref().unwrap_or(Path::new("STATE.md"));
    let record = format!("/{}", globset::escape(&record.to_string_lossy()));
    let mut except: Vec<_> = expect.except.iter().map(|glob| glob.as_str()).collect();
    except.push(&record);
    if spec.scenario.story.is_some() {
        except.push("docs/stories/*/recovery/subtask-*.json");
    }

    let aspects = expect.compare.as_deref().map(Vec::as_slice);
    let differences = oracle.compare(before, &oracle.observe(), &path_set(except)?, aspects);
    if differences.is_empty() {
        return Ok(());
    }

    let message = format!(
        "the rollback left {}",
        count(differences.len(), "difference")
    );
    let mut failure = outcome_origin(spec).failure(EXPECT_FAILED, message);
    failure.differences = differences;
    Err(failure.into())
}
