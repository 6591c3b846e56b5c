//! `isolation = "worktree"`: a phase runs in a worktree of its own, and reaches the user's only on
//! success.
//!
//! A linked worktree would share the user's refs, stash and config, so this one has a private git
//! directory, kept in the store. An entry under `worktrees/` still lists it with git, which shows
//! the user where it is and keeps `git gc` from the commit that it began on.

mod objects;
mod promote;
mod relocate;
pub(crate) mod version_1;

pub use promote::{Origin, promote};

use crate::hooks::{Hooks, is_executable};
use crate::private_repo::{self, copy_tree, relative};
use crate::remove_tree;
use crate::repo::{Repo, pointer};
use samrun_core::error::{Cannot, refuse_newer};
use samrun_core::text::shell_quote;
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// In the store: the private git directory, and the record of where its worktree is.
const GIT_DIR: &str = "isolated.git";
const RECORD: &str = "isolated.json";
const RECORD_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    worktree: PathBuf,
}

/// Makes the isolated worktree at the user's HEAD, in place of any earlier one.
pub fn create(home: &Repo, store: &Path, rehearsal: bool) -> Result<Repo> {
    let Some(commit) = home.head_commit()? else {
        let error = Error::input("a worktree needs a commit to start from");
        return Err(error.hint("make a first commit, or remove `isolation`"));
    };
    remove(home, store)?;

    // In this order, `remove` finds whatever a kill leaves.
    let git_dir = store.join(GIT_DIR);
    private_repo::create(home, &git_dir)?;
    forward_hooks(home, &git_dir.join("hooks"))?;
    let top = new_place(home, rehearsal)?;
    write_record(store, &top)?;

    let add = ["-c", "worktree.useRelativePaths=false", "worktree", "add"];
    let add = home.call(&add).arg("--force").arg("--no-checkout");
    add.arg("--detach").arg(&top).arg(&commit).run()?;
    relocate::link(&top, &git_dir)?;

    let repo = Repo::at(&top, home.git.clone())?;
    let detach = ["update-ref", "--no-deref", "HEAD", &commit];
    repo.call(&detach).run()?;
    private_repo::check_out(home, &repo, &commit)?;
    Ok(repo)
}

/// The isolated worktree, if there is one. It follows a repository that was moved, and a copied
/// repository gets a copy of it.
pub fn find(home: &Repo, store: &Path) -> Result<Option<Repo>> {
    let git_dir = store.join(GIT_DIR);
    let Some(mut top) = read_record(store)? else {
        return Ok(None);
    };
    if !top.is_dir() || !git_dir.is_dir() {
        return Ok(None);
    }

    let linked_to = pointer(&top.join(".git"), "gitdir: ");
    if linked_to.as_ref() != Some(&git_dir) {
        if linked_to.is_some_and(|other| other.ends_with(GIT_DIR)) {
            top = copy_worktree(home, store, &top)?;
        }
        private_repo::borrow_objects(home, &git_dir)?;
        relocate::link_submodules(home, &top, &git_dir, &git_dir)?;
        relocate::link(&top, &git_dir)?;
    }
    Repo::at(&top, home.git.clone()).map(Some)
}

/// Removes the isolated worktree, whose files the caller has saved. Its commits pass to the user's
/// repository, where no ref names them.
pub fn remove(home: &Repo, store: &Path) -> Result<()> {
    let git_dir = store.join(GIT_DIR);
    objects::hand_over(&git_dir, home)?;

    let found = find(home, store)?;
    let listing = read_record(store)?.and_then(|top| home.git_dir_listing(&top));

    let worktree = found.map(|repo| repo.top);
    for folder in worktree.iter().chain(&listing).chain([&git_dir]) {
        crate::crash::point();
        remove_tree(folder).cannot("remove", folder)?;
    }

    match fs::remove_file(store.join(RECORD)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.cannot("remove", store.join(RECORD)),
    }
}

/// The original repository still uses the worktree at `theirs`.
fn copy_worktree(home: &Repo, store: &Path, theirs: &Path) -> Result<PathBuf> {
    let top = new_place(home, false)?;
    copy_tree(theirs, &top).cannot("copy", theirs)?;

    if let Some(listing) = home.git_dir_listing(theirs) {
        relocate::list_at(&listing, &top)?;
    }
    write_record(store, &top)?;
    Ok(top)
}

/// A new, empty folder outside the user's work tree and git directory. A repository gets the same
/// each time, so that a restored state finds its absolute paths right.
fn new_place(home: &Repo, rehearsal: bool) -> Result<PathBuf> {
    let mut parents = Vec::new();
    if !rehearsal {
        let named = |name| home.git.variable(name).map(PathBuf::from);
        let states = named("XDG_STATE_HOME").into_iter();
        let states = states.chain(named("HOME").map(|home| home.join(".local/state")));
        parents.extend(states.map(|state| state.join("samrun/worktrees")));
    }
    parents.extend(home.top.parent().map(Path::to_owned));

    let is_outside = |path: &Path| {
        path.is_absolute() && !path.starts_with(&home.top) && !path.starts_with(&home.common_dir)
    };
    let hash = blake3::hash(home.git_dir.as_os_str().as_bytes()).to_hex();
    let name = home.top.file_name().unwrap_or_default().to_string_lossy();
    let name = format!("{name}-{}", &hash[..8]);

    let mut failure = Error::refused("there is no place for a worktree outside the repository");
    for parent in parents.iter().filter(|parent| is_outside(parent)) {
        match new_folder(parent, &name).cannot("create a folder in", parent) {
            Ok(folder) => return Ok(folder),
            Err(error) => failure = error,
        }
    }
    Err(failure.hint("set XDG_STATE_HOME to a folder that you can write to"))
}

/// A folder that is in the way may hold someone's work, so it is passed by.
fn new_folder(parent: &Path, name: &str) -> std::io::Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(parent)?;

    let mut folder = parent.join(name);
    let mut number = 1;
    loop {
        // This removes only an empty one, as a kill may leave.
        let _ = fs::remove_dir(&folder);
        match DirBuilder::new().mode(0o700).create(&folder) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return created.and_then(|()| folder.canonicalize()),
        }
        folder = parent.join(format!("{name}-{number}"));
    }
}

/// Writes a hook that runs each of the user's where it lies, since it may need its neighbours. A
/// task that installs hooks then replaces only these.
fn forward_hooks(home: &Repo, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).cannot("create", folder)?;
    let theirs = Hooks::of(home)?.folder;
    let moves_with_us = theirs.starts_with(&home.common_dir)
        || (theirs.starts_with(&home.top) && folder.starts_with(&home.top));

    for entry in fs::read_dir(&theirs).into_iter().flatten().flatten() {
        let hook = entry.path();
        if !is_executable(&hook) || hook.extension().is_some_and(|kind| kind == "sample") {
            continue;
        }

        let target = if moves_with_us {
            let way = relative(folder, &hook);
            format!(
                "\"$(dirname \"$0\")\"/{}",
                shell_quote(&way.to_string_lossy())
            )
        } else {
            shell_quote(&hook.to_string_lossy())
        };
        let file = folder.join(entry.file_name());
        fs::write(&file, format!("#!/bin/sh\nexec {target} \"$@\"\n"))
            .and_then(|()| fs::set_permissions(&file, fs::Permissions::from_mode(0o755)))
            .cannot("write", &file)?;
    }
    Ok(())
}

fn read_record(store: &Path) -> Result<Option<PathBuf>> {
    let file = store.join(RECORD);
    let bytes = match fs::read(&file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.cannot("read", &file)?,
    };

    let record: Result<Record> = serde_json::from_slice(&bytes).cannot("read", &file);
    let record = record.map_err(|error| {
        error.hint(
            "take what you need from the folder in `git worktree list`, then remove that file",
        )
    })?;
    refuse_newer("this", record.version, RECORD_VERSION)
        .map_err(|error| error.in_file(file.display()))?;
    Ok(Some(record.worktree))
}

fn write_record(store: &Path, worktree: &Path) -> Result<()> {
    let file = store.join(RECORD);
    let record = Record {
        version: RECORD_VERSION,
        worktree: worktree.to_owned(),
    };

    let json = serde_json::to_vec(&record).cannot("write", &file)?;
    crate::crash::point();
    samrun_sys::durable::write(&file, &json)
}
