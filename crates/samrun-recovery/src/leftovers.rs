//! The copies of a user's files that lie outside this work tree's points, and that a full `prune`
//! must remove or name.

use crate::folder::Folder;
use crate::phase::MARKER;
use crate::repo::{Repo, pointer};
use crate::work_tree::WorkTree;
use crate::{isolation, ledger, remove_tree};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::Store;
use std::fs;
use std::path::Path;

/// What is kept of ended phases besides their points. A task may have printed any file into these.
const OF_ENDED_PHASES: [&str; 5] = [
    "failures",
    "logs",
    "last-run.jsonl",
    "report.html",
    ledger::FILE,
];

/// The store of another work tree of this repository.
pub struct OtherStore {
    /// A linked worktree's name in git; the main one has none.
    pub worktree: Option<String>,
    /// Its worktree is gone, so no command can be run there.
    pub is_abandoned: bool,
    pub bytes: u64,
    folder: Folder,
}

pub fn other_stores(home: &WorkTree) -> Result<Vec<OtherStore>> {
    let common_dir = &home.home.common_dir;
    let folder_of = |git_dir: &Path| {
        let repo = Repo {
            git_dir: git_dir.to_owned(),
            ..home.home.clone()
        };
        Folder::of(&repo, true)
    };

    let mut names = folder_of(common_dir).list("worktrees")?;
    names.sort();

    let mut stores = Vec::new();
    for worktree in names.into_iter().map(Some).chain([None]) {
        let git_dir = match &worktree {
            Some(name) => common_dir.join("worktrees").join(name),
            None => common_dir.clone(),
        };
        let folder = folder_of(&git_dir);
        let store = OtherStore {
            is_abandoned: worktree.is_some() && is_removed(&git_dir),
            bytes: Store::new(folder.dir.clone(), true).size(),
            worktree,
            folder,
        };
        if git_dir != home.home.git_dir && (store.is_abandoned || store.bytes > 0) {
            stores.push(store);
        }
    }
    Ok(stores)
}

/// As `git worktree prune` judges it. One with an open phase may only have been moved, and stays.
fn is_removed(git_dir: &Path) -> bool {
    let is_in_place = pointer(&git_dir.join("gitdir"), "").is_some_and(|link| link.exists());
    !is_in_place && !git_dir.join("locked").exists() && !git_dir.join(MARKER).exists()
}

/// Removes the stores of removed worktrees, and what killed commands have left in this one.
pub(crate) fn remove(home: &WorkTree, has_open_phase: bool) -> Result<()> {
    for store in other_stores(home)? {
        if store.is_abandoned {
            let _lock = store.folder.lock()?;
            let dir = &store.folder.dir;
            isolation::remove(&home.home, dir)?;
            remove_tree(dir).cannot("remove", dir)?;
        }
    }

    let dir = &home.folder.dir;
    if !has_open_phase {
        isolation::remove(&home.home, dir)?;
        for path in OF_ENDED_PHASES.map(|name| dir.join(name)) {
            let removed = match path.is_file() {
                true => fs::remove_file(&path),
                false => remove_tree(&path),
            };
            removed.cannot("remove", &path)?;
        }
    }

    // A point's draft holds its label, which may be the start of a prompt.
    let _no_writer = home.points().lock()?;
    for entry in fs::read_dir(dir.join("points"))
        .into_iter()
        .flatten()
        .flatten()
    {
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            fs::remove_file(entry.path()).cannot("remove", entry.path())?;
        }
    }
    Ok(())
}
