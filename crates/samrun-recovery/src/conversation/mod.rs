//! The points that a coding agent's hooks make: one at each prompt and each stop, and one at any
//! other event that finds something changed.
//!
//! ```text
//! turns     the log, read as turns; no I/O
//! undo      which turn to take back, and which of the changes during it are its own
//! expiry    old points go, without keeping a hook waiting
//! ```

pub mod expiry;
mod turns;
pub mod undo;

use crate::points::{About, Cause, Point};
use crate::state::State;
use crate::work_tree::{Reach, WorkTree};
use samrun_core::Result;
use samrun_store::{Area, Entry, Id};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const REFRESHED_INDEX: &str = "refreshed-index.json";

/// What an agent has reported.
pub struct Report {
    pub cause: Cause,
    pub label: String,
    pub conversation: Option<String>,
}

/// Makes the point for a report, unless nothing has changed and it neither begins nor ends a turn.
/// It takes no lock on the work tree and never writes the phase, so a pipeline may be running.
pub fn record(tree: &WorkTree, report: Report, patience: Duration) -> Result<Option<Point>> {
    let reach = Reach::afresh(tree.exclusions(&[])?);
    let phase = tree
        .phase()?
        .open()
        .filter(|phase| phase.isolated.is_some() == tree.is_isolated());

    let lock = tree.points().lock_within(patience)?;
    let newest = newest(tree)?;
    if newest.is_none() {
        tree.repo.check_layout()?;
    }
    let state = tree.capture(&reach)?;

    let marks_a_turn = matches!(report.cause, Cause::TurnStart | Cause::TurnEnd);
    // Whatever keeps the two from being compared, a new point does no harm.
    if !marks_a_turn && newest.is_some_and(|it| is_same(tree, &it, &state).unwrap_or(false)) {
        tree.store.keep_cache()?;
        return Ok(None);
    }

    let about = About {
        label: Some(report.label),
        phase: phase.map(|phase| phase.name),
        conversation: report.conversation,
        ..About::new(report.cause)
    };
    tree.make_point(&state, about, &lock).map(Some)
}

/// The globs that the newest point excluded; `None` if there is no point.
pub fn last_exclusions(tree: &WorkTree) -> Result<Option<Vec<String>>> {
    match tree.points().newest_first()?.next() {
        Some(point) => Ok(Some(tree.load(&point)?.details.exclude.concat())),
        None => Ok(None),
    }
}

fn newest(tree: &WorkTree) -> Result<Option<Point>> {
    let mut points = tree.points().newest_first()?;
    Ok(points.find(|point| point.isolated == tree.is_isolated()))
}

fn is_same(tree: &WorkTree, point: &Point, now: &State) -> Result<bool> {
    let then = tree.load(point)?;
    if then.details.git.refs != now.details.git.refs {
        return Ok(false);
    }

    match tree.store.diff(&then.files, &now.files)?.as_slice() {
        [] => Ok(true),
        [only] if only.area == Area::Own && only.path == b"index" => match (only.old, only.new) {
            (Some(old), Some(new)) => is_only_refreshed(tree, old, new),
            _ => Ok(false),
        },
        _ => Ok(false),
    }
}

/// The last two indexes that were found to stage the same.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct RefreshedIndex {
    old: Id,
    new: Id,
}

/// `git status`, which agents run all the time, rewrites the index without staging anything.
fn is_only_refreshed(tree: &WorkTree, old: Entry, new: Entry) -> Result<bool> {
    let pair = RefreshedIndex {
        old: old.id,
        new: new.id,
    };
    let known = tree.folder.read_json::<RefreshedIndex>(REFRESHED_INDEX);
    if known.is_ok_and(|known| known.as_ref() == Some(&pair)) {
        return Ok(true);
    }

    let scratch = tree.folder.scratch()?;
    let staged = |name: &str, index: Entry| {
        let file = scratch.path().join(name);
        tree.store.export(&index, &file, false)?;
        let list = tree.repo.call(&["ls-files", "--stage", "-v", "-z"]);
        list.env("GIT_INDEX_FILE", file).run()
    };
    if staged("old", old)? != staged("new", new)? {
        return Ok(false);
    }

    tree.folder.write_json(REFRESHED_INDEX, &pair)?;
    Ok(true)
}
