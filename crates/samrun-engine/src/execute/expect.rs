//! Evaluates the `[expect]` table, except for `outcome`, and notes which calls each key vouches for.

use super::evidence::Assertion;
use super::{Flow, Observations, check};
use samrun_core::Result;
use samrun_core::event::Difference;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::text::count;
use samrun_core::value::Pattern;
use samrun_oracle::State;
use samrun_unit::load::step::{Condition, Expectation};
use samrun_unit::runner::Runner;
use std::collections::HashMap;

/// Fails at the first expectation that does not hold. `runs` says how often each task or step ran.
pub(super) fn evaluate(
    runs: &HashMap<String, u32>,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    for Expectation { origin, condition } in &runner.spec.expectations {
        let unmet = |message: String| origin.failure(EXPECT_FAILED, message);
        let all_calls = seen.calls.len();

        match condition {
            Condition::SameAs(name) => {
                let snapshot = &seen.snapshots[name];
                let differences = differences(&snapshot.state, runner, seen);
                if !differences.is_empty() {
                    let mut failure = unmet(not_the_same(name, &differences));
                    failure.differences = differences;
                    return Err(failure.into());
                }
                // Whatever came before the snapshot is on both sides of the comparison.
                let covers = snapshot.calls..all_calls;
                seen.assertions.push(Assertion { covers });
            }
            Condition::Attempts { id, count: wanted } => {
                let ran = runs.get(id).copied().unwrap_or(0);
                if ran != *wanted {
                    let ran = count(ran as usize, "attempt");
                    return Err(unmet(format!("`{id}` had {ran}, not {wanted}")).into());
                }
            }
            Condition::Code(code) => {
                let last = runner
                    .failures
                    .last()
                    .map_or("none", |failure| &failure.code);
                if last != code {
                    let message = format!("the last failure's code is {last}, not {code}");
                    return Err(unmet(message).into());
                }
            }
            Condition::Output(pattern) => {
                let Some(calls) = first_match(pattern, runner, seen)? else {
                    let message =
                        format!("no command printed anything that matches `{}`", pattern.0);
                    return Err(unmet(message).into());
                };
                // Once the words were printed, no later command could make it fail.
                seen.assertions.push(Assertion { covers: 0..calls });
            }
            Condition::Check(script) => check::run(script, origin, runner, seen)?,
        }
    }
    Ok(())
}

/// How the repository now differs from `then`, by the scenario's `compare` and `except`.
pub(super) fn differences(then: &State, runner: &Runner, seen: &Observations) -> Vec<Difference> {
    let aspects = runner
        .spec
        .scenario
        .expect
        .compare
        .as_deref()
        .map(Vec::as_slice);
    let oracle = super::oracle(runner, &seen.top);
    oracle.compare_after(
        then,
        seen.began.as_ref(),
        &oracle.observe(),
        &runner.spec.except,
        aspects,
    )
}

fn not_the_same(name: &str, differences: &[Difference]) -> String {
    let mut message = format!(
        "the repository is not the same as `{name}`: {}",
        count(differences.len(), "difference")
    );
    if differences.iter().any(|difference| difference.lost) {
        message += ", and work is lost";
    }
    message
}

/// The number of git calls up to the end of the first command whose output matches.
fn first_match(pattern: &Pattern, runner: &Runner, seen: &Observations) -> Result<Option<usize>> {
    for output in &seen.outputs {
        if runner.log.matches(&output.span, pattern)? {
            return Ok(Some(output.calls));
        }
    }
    Ok(None)
}
