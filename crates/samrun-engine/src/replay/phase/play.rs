//! `replay` of a failed `apply`: its scenario is run in a root that lasts only as long.

use super::{Attempt, Bundle, Manifest, scenario};
use crate::replay::{Replay, Replayed, unit};
use samrun_core::event::{Emit, warn};
use samrun_core::event::{Event, Status};
use samrun_core::scenario::Outcome;
use samrun_core::text::count;
use samrun_core::{Error, Result};
use samrun_unit::load::Loader;
use samrun_unit::root::Root;
use std::sync::{Mutex, PoisonError};

const NAME: &str = "recorded";

pub(in crate::replay) fn replay(replay: &Replay, mut bundle: Bundle) -> Result<Replayed> {
    prepare(&mut bundle.manifest, replay.emit);
    let files = if replay.request.recorded {
        let index = failed_attempt(&bundle.manifest, replay.request.attempt)?;
        scenario::up_to_attempt(&bundle, NAME, index)?
    } else {
        scenario::whole_phase(&bundle, NAME)?
    };
    let manifest = bundle.manifest;

    let root = Root {
        pinned_env: Some(Default::default()),
        ..replay.open_root(&files)?
    };
    let unit = unit::load(replay, &Loader::new(&root), NAME)?;

    let codes = Mutex::new(Vec::new());
    let emit = |event: Event| {
        if let Event::Attempt(attempt) = &event {
            let mut codes = codes.lock().unwrap_or_else(PoisonError::into_inner);
            codes.push(attempt.code.clone());
        }
        (replay.emit)(event);
    };
    let listening = Replay {
        emit: &emit,
        ..*replay
    };
    let mut replayed = unit::run_again(&listening, &root, &unit)?;

    // The scenario passes when it meets the recorded failure, which is not a pass to report.
    let Some(report) = replayed.report.take_if(|it| it.status != Status::NotRun) else {
        return Ok(replayed);
    };
    if let Some(failure) = report.failure {
        return Err(ended_otherwise(&failure.message));
    }

    if replay.request.recorded {
        replayed.recorded = manifest.failure;
    } else {
        let codes = codes.into_inner().unwrap_or_else(PoisonError::into_inner);
        require_same_codes(&manifest.attempts, &codes)?;
        replayed.played = Some(manifest);
    }
    Ok(replayed)
}

/// The index of the failed attempt with this number. By default it is the last attempt of all.
fn failed_attempt(manifest: &Manifest, number: Option<usize>) -> Result<usize> {
    let attempts = &manifest.attempts;
    let Some(number) = number else {
        return Ok(attempts.len() - 1);
    };

    let failed: Vec<usize> = (0..attempts.len())
        .filter(|&index| attempts[index].code.is_some())
        .collect();
    let index = number.checked_sub(1).and_then(|at| failed.get(at));
    index.copied().ok_or_else(|| {
        let held = count(failed.len(), "failed attempt");
        Error::input(format!(
            "there is no attempt {number}: the bundle holds {held}"
        ))
    })
}

/// Makes the manifest one that can be played, and warns where that is not just what happened.
pub(super) fn prepare(manifest: &mut Manifest, emit: Emit) {
    let of_attempts = manifest.attempts.iter().flat_map(|it| &it.omitted);
    for what in manifest.omitted.iter().chain(of_attempts) {
        warn(emit, format!("missing from the bundle: {what}"));
    }

    if manifest.phase.lacks_artifacts {
        let message =
            "git ignores artifacts of this stage, so the recorded verdicts stand in for its checks";
        warn(emit, message);
        manifest.drop_stage();
    }

    let problems = manifest.problems.join("; ");
    if manifest.incomplete {
        let lead = "the real rollback was incomplete, for a cause that is not in the bundle";
        warn(emit, format!("{lead}: {problems}"));
    }
    if manifest.outcome == Outcome::ManualReview {
        let lead = "a commit by someone else stands in for what needed a person";
        warn(emit, format!("{lead}: {problems}"));
    }
}

fn require_same_codes(recorded: &[Attempt], codes: &[Option<String>]) -> Result<()> {
    for (attempt, code) in recorded.iter().zip(codes) {
        if attempt.code != *code {
            let [now, then] = [code, &attempt.code].map(|it| it.as_deref().unwrap_or("a commit"));
            return Err(ended_otherwise(&format!(
                "attempt {} of `{}` ended with {now}, not {then}",
                attempt.number,
                attempt.label()
            )));
        }
    }
    Ok(())
}

fn ended_otherwise(how: &str) -> Error {
    Error::system(format!("the replay did not end as recorded: {how}")).hint(
        "the phase may depend on a file that the bundle lacks, or on the version of samrun; \
         `--recorded` shows what its last attempt left",
    )
}
