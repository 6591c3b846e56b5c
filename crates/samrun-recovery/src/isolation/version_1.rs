//! Converts the isolated worktree of a version 1 store. That was an ordinary linked worktree inside
//! the store, which shared the user's refs and settings.

use super::{GIT_DIR, forward_hooks, new_place, read_record, relocate, write_record};
use crate::folder::Folder;
use crate::private_repo::{self, copy_tree};
use crate::remove_tree;
use crate::repo::Repo;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) const WORKTREE: &str = "stage";

/// The files that tie a linked worktree's git directory to the user's.
const TIES: [&str; 4] = ["commondir", "gitdir", "locked", "config.worktree"];

/// The git directory of the worktree, if there is one to convert. The repository may have moved.
pub(crate) fn git_dir(home: &Repo, store: &Path) -> Option<PathBuf> {
    let named = relocate::named_git_dir(&store.join(WORKTREE).join(".git"))?;
    let git_dir = home.common_dir.join("worktrees").join(named.file_name()?);
    git_dir.is_dir().then_some(git_dir)
}

/// It works on copies and takes the original away last, so after a kill it starts again.
pub(crate) fn convert(home: &Repo, folder: &Folder) -> Result<()> {
    let store = &folder.dir;
    let Some(listing) = git_dir(home, store) else {
        return Ok(());
    };
    let private = store.join(GIT_DIR);
    for unfinished in read_record(store)?.iter().chain([&private]) {
        remove_tree(unfinished).cannot("remove", unfinished)?;
    }

    private_repo::create(home, &private)?;
    forward_hooks(home, &private.join("hooks"))?;
    for entry in fs::read_dir(&listing).cannot("list", &listing)? {
        let name = entry.cannot("list", &listing)?.file_name();
        if !TIES.iter().any(|tie| name == *tie) {
            let from = listing.join(&name);
            copy_tree(&from, &private.join(name)).cannot("copy", &from)?;
        }
    }

    let old_top = store.join(WORKTREE);
    let top = new_place(home, false)?;
    write_record(store, &top)?;
    copy_tree(&old_top, &top).cannot("copy", &old_top)?;
    relocate::link_submodules(home, &top, &listing, &private)?;
    relocate::link(&top, &private)?;
    relocate::list_at(&listing, &top)?;

    crate::crash::point();
    let scratch = folder.scratch()?;
    fs::rename(&old_top, scratch.path().join(WORKTREE)).cannot("remove", &old_top)?;
    remove_tree(scratch.path()).cannot("remove", scratch.path())
}
