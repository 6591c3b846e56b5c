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
use samrun_unit::missing::Missing;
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
    let mut not_found = NotFound::default();
    job.place.enclose(job.unit, &mut || {
        let phase_begins = || {
            if expected == Outcome::RolledBack {
                before_phase = Some(oracle.observe());
            }
        };
        ending = rehearse(job, phase_begins, &mut not_found, runner, seen)?;
        Ok(())
    })?;
    let ending = ending.ok_or(Halt::Until)?;
    seen.outputs.extend(printed_since(log_start, runner)?);

    if ending.outcome != expected {
        return Err(wrong_outcome(&ending, expected, runner).into());
    }
    if expected != Outcome::Completed
        && let Some(what) = not_found.in_failed_attempt.transpose()?
    {
        let message = format!("an attempt failed after {what}, which is no expected failure");
        let failure = outcome_origin(runner.spec).failure(EXPECT_FAILED, message);
        return Err(failure.into());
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

/// A typo in a task or a gate command fails it too, and so could bring about the expected outcome.
#[derive(Default)]
struct NotFound {
    in_last_command: Option<Result<String>>,
    in_failed_attempt: Option<Result<String>>,
}

impl NotFound {
    fn watch(&mut self, moment: &Moment, runner: &Runner) {
        let (script, ran) = match *moment {
            Moment::TaskRan {
                task,
                ran: Some(ran),
                ..
            } => {
                let phases = runner.spec.scenario.phase.iter();
                let mut tasks = phases.flat_map(|phase| &phase.task);
                let script = tasks.find(|it| it.id.as_str() == task);
                let script = script.and_then(|it| it.run.as_ref());
                (script.map_or("", |it| it.as_str()), ran)
            }
            Moment::GateRan { script, ran } => (script, ran),
            Moment::AttemptFailed(_) if self.in_failed_attempt.is_none() => {
                self.in_failed_attempt = self.in_last_command.take();
                return;
            }
            _ => return,
        };

        let missing = Missing::of_watched(script, ran, &runner.shell, &runner.log);
        // A scenario that looks for the program's name is about its being missing.
        let expect = &runner.spec.scenario.expect;
        let check = expect.check.as_ref().map_or("", |it| it.as_str());
        let output = expect.output.as_ref().map_or("", |it| it.0.as_str());
        let missing = missing.map(|it| it.unless_named_in(check).unless_named_in(output));
        self.in_last_command = missing.map(|it| it.any()).transpose();
    }
}

/// `None` means that [`Mode::Until`] stopped it.
fn rehearse(
    job: Job,
    mut phase_begins: impl FnMut(),
    not_found: &mut NotFound,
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

    let mut watch = |moment: Moment, runner: &Runner| {
        not_found.watch(&moment, runner);
        match moment {
            Moment::PhaseBegins => phase_begins(),
            Moment::AttemptFailed(repo) => {
                seen.ref_log.note(&repo.git, &repo.top);
                seen.record(job);
            }
            _ => {}
        }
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
