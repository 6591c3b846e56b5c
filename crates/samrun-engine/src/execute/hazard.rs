//! A `hazard` step: one part of the unit's hazard, and the variables that describe what it did.

use super::{Flow, Observations, Output};

use samrun_core::event::Failure;
use samrun_core::hazard::Hazard;
use samrun_core::policy::SETUP_FAILED;
use samrun_core::scenario::HazardPart;
use samrun_recovery::Repo;
use samrun_unit::missing::{self, Purpose};
use samrun_unit::runner::Runner;
use std::path::Path;
use std::time::Duration;

/// The phase of a hazard that has no `during` of its own: a function of the prelude.
const DEFAULT_PHASE: &str = "commit_two";

pub(super) fn run(
    hazard: &Hazard,
    part: HazardPart,
    limit: Duration,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    seen.ref_log.clear();
    let base = head(runner, &seen.top);
    runner
        .shell
        .set("SAMRUN_BASE", base.as_deref().unwrap_or_default());

    run_script(hazard, part, limit, runner, seen)?;

    match part {
        HazardPart::Before => {
            let top = seen.top.join(hazard.top.as_deref().unwrap_or_default());
            seen.top = top.canonicalize().unwrap_or(top);

            let base = head(runner, &seen.top);
            runner.shell.set("SAMRUN_BASE", base.unwrap_or_default());
            runner.shell.set("SAMRUN_PHASE_COMMITS", "0");
        }
        HazardPart::During => {
            let range = base.map_or("HEAD".into(), |base| format!("{base}..HEAD"));
            let args = ["rev-list", "--count", &range, "--"];
            let commits = runner.shell.git().call(&seen.top, &args).text();
            runner
                .shell
                .set("SAMRUN_PHASE_COMMITS", commits.as_deref().unwrap_or("0"));

            if !hazard.lasting.refs.is_empty() || hazard.lasting.stash.is_some() {
                let after = super::oracle(runner, &seen.top).observe();
                for snapshot in seen.snapshots.values_mut() {
                    snapshot.state.expect_lasting(&hazard.lasting, &after);
                }
            }
        }
    }
    Ok(())
}

fn run_script(
    hazard: &Hazard,
    part: HazardPart,
    limit: Duration,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    let (key, script) = match part {
        HazardPart::Before => ("before", &hazard.before),
        HazardPart::During => ("during", &hazard.during),
    };
    let (text, offset) = match (script, part) {
        (Some(script), _) => (script.as_str(), script.offset),
        (None, HazardPart::During) => (DEFAULT_PHASE, 0),
        (None, HazardPart::Before) => return Ok(()),
    };

    let script = format!("{}\n{text}", hazard.prelude);
    let bash = missing::watched(&runner.shell, &script, &seen.top)?;
    let ran = runner.run(&format!("hazard {}, {key}", hazard.name), bash, limit)?;
    seen.outputs.push(Output {
        span: ran.output.clone(),
        calls: seen.calls.len(),
    });
    let Some(failed) = runner.failure_of(&script, Purpose::Action, &ran)? else {
        return Ok(());
    };

    let failure = Failure {
        code: SETUP_FAILED.into(),
        message: format!("the hazard's `{key}` {failed}"),
        file: hazard.source.file.clone(),
        line: hazard.source.line(offset),
        command: Some(text.to_owned()),
        output: runner.log.excerpt(&ran.output),
        ..Failure::default()
    };
    Err(failure.into())
}

fn head(runner: &Runner, top: &Path) -> Option<String> {
    Repo::at(top, runner.shell.git()).ok()?.head_commit().ok()?
}
