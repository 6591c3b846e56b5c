//! Changes in another work tree that no command named, as when a script makes them.
//!
//! No hook has looked there, so an undo reads the times of its files. One that last changed while
//! only this turn's tool ran, and none in that work tree, may be the turn's doing.

use super::noise::is_cache_or_log;
use super::times::ChangeTimes;
use crate::history::History;
use crate::paths::{shown, some_of};
use crate::timeline::{Run, Turn};
use samrun_core::Result;
use samrun_recovery::{Effect, Left, Repo};
use samrun_store::as_path;
use samrun_sys::stat::Facts;
use std::collections::{BTreeSet, HashSet};

/// Another work tree, with the paths of its files or the reason why they are unknown.
pub struct Other {
    repo: Repo,
    files: Result<ChangeTimes<Vec<u8>>>,
}

/// Each work tree in which the turn may have changed files unseen.
pub fn unseen(history: &History, turn: &Turn) -> Result<Vec<Left>> {
    let home = &history.trees[&history.here].work_tree.home;
    let others = history.others.get_or_init(|| {
        // One whose folder is gone has no files to list.
        let present = home
            .siblings()
            .into_iter()
            .filter(|it| it.top != it.git_dir);
        let with_files = |repo| Other {
            files: read(&repo),
            repo,
        };
        present.map(with_files).collect()
    });

    let mut unseen = Vec::new();
    for Other { repo, files } in others {
        let name = repo.worktree_name();
        let why = match files {
            Ok(files) => changed_files(history, turn, &name, files)?,
            Err(cause) => could_reach(history, turn, &name)?.then(|| {
                format!("it is unknown whether the turn changed this worktree, since {cause}")
            }),
        };
        unseen.extend(why.map(|why| Left {
            name: repo.top.display().to_string(),
            why,
            effect: Effect::Incomplete,
        }));
    }
    Ok(unseen)
}

/// A sentence on the files of that work tree which the turn may have changed, if there are any.
fn changed_files(
    history: &History,
    turn: &Turn,
    name: &str,
    files: &ChangeTimes<Vec<u8>>,
) -> Result<Option<String>> {
    let all_runs = history.timeline.turns.iter().flat_map(|it| &it.runs);
    let watched = all_runs.filter(|run| run.tree == name);
    let seen: HashSet<_> = watched.flat_map(|run| files.during(run)).collect();

    let mut changed = BTreeSet::new();
    for run in &turn.runs {
        let found = Vec::from_iter(files.during(run).filter(|path| !seen.contains(path)));
        if !found.is_empty() && was_there(history, run, name)? {
            changed.extend(found.into_iter().map(|path| shown(path)));
        }
    }

    Ok((!changed.is_empty()).then(|| {
        format!(
            "the turn or someone else changed {} in this worktree, and no point shows how; \
             `git status` there lists what is not committed",
            some_of(&Vec::from_iter(changed))
        )
    }))
}

/// Whether a tool of the turn ran outside that work tree while it existed.
fn could_reach(history: &History, turn: &Turn, name: &str) -> Result<bool> {
    for run in turn.runs.iter().filter(|run| run.tree != name) {
        if was_there(history, run, name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether that work tree existed at the start of the run.
fn was_there(history: &History, run: &Run, name: &str) -> Result<bool> {
    let (Some(tree), Some(from)) = (history.trees.get(&run.tree), &run.from) else {
        return Ok(false);
    };
    Ok(tree.read(from)?.1.worktrees().iter().any(|it| it == name))
}

/// Leaves out ignored folders, caches and logs. A tracked file that is gone has its folder's time.
fn read(repo: &Repo) -> Result<ChangeTimes<Vec<u8>>> {
    let list = |options: [&str; 2]| -> Result<Vec<Vec<u8>>> {
        let call = repo.call(&["ls-files", "-z", "--others", "--exclude-standard"]);
        let listed = call.arg(options[0]).arg(options[1]).run()?;
        Ok(listed.split(|byte| *byte == 0).map(Vec::from).collect())
    };
    let mut paths = list(["--ignored", "--directory"])?;
    paths.retain(|path| !is_cache_or_log(path));
    paths.extend(list(["--cached", "--full-name"])?);
    paths.retain(|path| !path.is_empty() && !path.ends_with(b"/"));

    let with_facts = |path: Vec<u8>| {
        let full = repo.top.join(as_path(&path));
        let facts = full.ancestors().find_map(|it| Facts::of_path(it).ok())?;
        Some((facts, path))
    };
    Ok(ChangeTimes::of(paths.into_iter().filter_map(with_facts)))
}
