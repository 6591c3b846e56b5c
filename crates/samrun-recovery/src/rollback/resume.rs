//! Keeps a resumed pipeline from clearing away what a person did to the refs while it was stopped.

use crate::phase::Phase;
use crate::plan::{Step, holds};
use crate::refs::{Refs, is_remote_tracking, is_root};
use crate::survey::Route;
use crate::work_tree::WorkTree;
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};

const FILE: &str = "interrupted.json";

/// The refs as an interrupted task left them.
#[derive(Serialize, Deserialize)]
struct Interrupted {
    /// Tells the phase.
    baseline: u64,
    refs: Refs,
}

fn noted_refs(home: &WorkTree, phase: &Phase) -> Option<Refs> {
    let noted: Interrupted = home.folder.read_json(FILE).ok()??;
    (noted.baseline == phase.baseline).then_some(noted.refs)
}

/// Notes that whatever happens to the refs from now on is not the open phase's doing.
pub fn note_interruption(home: &WorkTree) -> Result<()> {
    match home.phase()?.open() {
        Some(phase) if noted_refs(home, &phase).is_none() => {
            let noted = Interrupted {
                baseline: phase.baseline,
                refs: home.repo.read_refs()?,
            };
            home.folder.write_json(FILE, &noted)
        }
        _ => Ok(()),
    }
}

pub(super) fn forget_interruption(home: &WorkTree) -> Result<()> {
    home.folder.remove(FILE)
}

/// Refuses a route that takes a branch, tag, commit or stash entry which may be a person's. After a
/// kill nothing was noted, and only the phase's own branch counts as the task's.
pub(super) fn check_takes_no_later_work(route: &Route, phase: &Phase) -> Result<()> {
    if phase.isolated.is_some() || route.tree.settings.rehearsal {
        return Ok(());
    }
    let (then, now) = (&route.target.details.git.refs, &route.now.details.git.refs);
    let noted = noted_refs(route.tree, phase);
    let steps = &route.plan.steps;
    let drops_commits = steps.iter().any(|it| matches!(it, Step::DropCommit { .. }));

    let is_later = |name: &str| match (&noted, then.branch() == Some(name)) {
        (Some(noted), is_own) => noted.id_of(name) != now.id_of(name) && (drops_commits || !is_own),
        (None, is_own) => !is_own,
    };
    let mut later = Vec::new();
    for step in steps {
        if let Step::DeleteRef { name, .. } | Step::SetRef { name, .. } = step
            && now.all.contains_key(name)
            && !(is_root(name) || is_remote_tracking(name))
            && is_later(name)
        {
            later.push(name.clone());
        }
    }

    let known = noted.as_ref().unwrap_or(then);
    let stashed = now.stash.iter().filter(|entry| !holds(known, entry));
    let after = route.plan.refs.as_ref().map(|changes| now.after(changes));
    let dropped = stashed.filter(|entry| after.as_ref().is_some_and(|it| !holds(it, entry)));
    later.extend(dropped.map(|entry| format!("the stash entry `{}`", entry.message)));

    let has_moved = noted.map_or(then.branch().is_some(), |it| it.commit() != now.commit());
    if now.branch().is_none() && drops_commits && has_moved {
        later.push("the commits of the detached HEAD".to_owned());
    }
    if later.is_empty() {
        return Ok(());
    }

    let found = format!(
        "going on would take away what you may have made since the pipeline stopped: {}",
        later.join(", ")
    );
    Err(Error::refused(found).hint(
        "to keep it, run `samrun phase end`; to drop it with the phase, run \
         `samrun phase rollback --reason abandoned`; then apply again",
    ))
}
