//! The failure of an attempt whose tests are known. Retry rules see each failed test's own output.

use samrun_core::Result;
use samrun_core::classify::{Rules, classify};
use samrun_core::event::Failure;
use samrun_core::policy::STEP_FAILED;
use samrun_core::text::count;
use samrun_runners::{Failed, FailedTest};
use samrun_sys::process::{End, Log};
use samrun_unit::runner::Runner;

const NAMED: usize = 5;

/// `own` is the failure that the command's status and whole output make, unless it exited 0.
pub fn of(
    failed: &Failed,
    own: Option<Failure>,
    end: Option<End>,
    runner: &Runner,
) -> Result<Failure> {
    let scenario = &runner.spec.scenario;
    let mut log = Log::create(&runner.shell.scratch.join("output-of-tests"), None)?;
    let mut judge = |output: &str| -> Result<_> {
        let start = log.end()?;
        log.write(output.as_bytes())?;
        let span = start..log.end()?;

        let status = end.and_then(End::status);
        let rule = classify(scenario, Rules::All, status, &log.printed(&span))?;
        let code = rule.map_or(STEP_FAILED.to_owned(), |rule| rule.code);
        Ok((code, span))
    };

    let message = describe(failed, own.as_ref());
    let mut failure = own.unwrap_or_else(|| runner.spec.origin(0).failure(STEP_FAILED, ""));
    failure.message = message;

    // One failure that no rule allows decides for all.
    let mut is_allowed = true;
    if let Some(other) = &failed.other {
        if !other.errors.is_empty() {
            failure.code = judge(&other.errors)?.0;
        }
        is_allowed = scenario.retry.allows(&failure.code);
    }

    let mut shown = None;
    for (index, test) in failed.tests.iter().enumerate() {
        if !is_allowed {
            break;
        }
        let (code, span) = judge(&test.output)?;
        is_allowed = scenario.retry.allows(&code);

        let is_first = index == 0 && failed.other.is_none();
        if !is_allowed && !is_first {
            let name = &test.name;
            failure.hint = Some(format!(
                "it is not retried, since no rule matches the output of {name}"
            ));
        }
        if !is_allowed || is_first {
            (failure.code, shown) = (code, Some(span));
        }
    }

    if let Some(span) = shown.filter(|span| !span.is_empty() && failed.other.is_none()) {
        failure.output = log.excerpt(&span);
    }
    Ok(failure)
}

fn describe(failed: &Failed, own: Option<&Failure>) -> String {
    let mut clauses = Vec::new();
    if let Some(other) = &failed.other {
        let ended = own.map_or("the command exited with status 0", |own| &own.message);
        clauses.push(format!("{ended}, and {}", other.reason));
    }
    if !failed.tests.is_empty() {
        clauses.push(name_tests(&failed.tests));
    }
    clauses.join("; ")
}

fn name_tests(tests: &[FailedTest]) -> String {
    let names: Vec<_> = tests.iter().take(NAMED).map(|test| &*test.name).collect();
    let more = match tests.len() - names.len() {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    format!(
        "{} failed: {}{more}",
        count(tests.len(), "test"),
        names.join(", ")
    )
}
