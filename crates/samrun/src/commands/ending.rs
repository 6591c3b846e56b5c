//! How `apply` and `phase rollback` end.

use super::{Context, here};
use crate::cli::Exit;
use samrun_core::scenario::Outcome;
use samrun_recovery::{Ending, describe_uncovered};
use std::path::Path;

/// From the repository's top for someone inside it, and otherwise in full.
pub fn shown(path: &Path, top: &Path) -> String {
    let (path, inside) = (
        top.join(path),
        here().is_ok_and(|here| here.starts_with(top)),
    );
    path.strip_prefix(top)
        .ok()
        .filter(|_| inside)
        .unwrap_or(&path)
        .to_string_lossy()
        .into_owned()
}

/// `rolled_back` is the exit for a rollback that worked, which is what `phase rollback` is asked for.
pub fn report(
    ending: &Ending,
    top: &Path,
    log: Option<&Path>,
    dry_run: bool,
    rolled_back: Exit,
    context: &Context,
) -> Exit {
    let out = &context.out;
    if !ending.uncovered.is_empty() {
        out.warn(describe_uncovered(&ending.uncovered));
    }
    let (headline, exit) = match ending.outcome {
        Outcome::Completed => ("completed", Exit::Held),
        Outcome::RolledBack if dry_run => ("rolled-back (T-2)", rolled_back),
        Outcome::RolledBack => (
            "rolled-back (T-2): the state before the phase is restored and verified",
            rolled_back,
        ),
        Outcome::ManualReview => (
            "manual-review (T-3): nothing is undone, and a person must decide",
            Exit::NeedsPerson,
        ),
        Outcome::Paused => (
            "paused: the finished work is kept, and a person must decide",
            Exit::NeedsPerson,
        ),
        Outcome::Incomplete => (
            "incomplete: not everything could be restored",
            Exit::Unfinished,
        ),
    };
    out.say(format!(
        "{}{headline}",
        if dry_run {
            "a dry run, which changed nothing; it would end as "
        } else {
            ""
        }
    ));
    ending
        .problems
        .iter()
        .for_each(|problem| out.say(format!("  found: {problem}")));
    ending
        .advice
        .iter()
        .for_each(|advice| out.say(format!("  to do: {advice}")));
    ending.saved.iter().for_each(|id| {
        out.say(format!(
            "  the failed state is saved; `samrun phase restore {id}` brings it back"
        ))
    });
    let [record, packet, log] = [ending.record.as_deref(), ending.packet.as_deref(), log]
        .map(|path| path.map(|path| shown(path, top)));
    for (label, path) in [("record", &record), ("packet", &packet), ("log", &log)] {
        path.iter()
            .for_each(|path| out.say(format!("  {label}: {path}")));
    }
    out.event(
        "summary",
        &serde_json::json!({
                "outcome": ending.outcome,
                "tier": ending.outcome.tier(),
                "saved": ending.saved,
                "packet": packet,
                "record": record,
                "log": log,
                "problems": ending.problems,
                "advice": ending.advice,
                "uncovered": ending.uncovered,
                "dry_run": dry_run,
        }),
    );
    exit
}
