//! What keeps objects reachable, in a repository and in its submodules, nested repositories and
//! linked work trees.
//!
//! Reflogs and `ORIG_HEAD` do not count: git expires or overwrites them without being asked.

use super::Oracle;
use super::files::{Item, Kind};
use super::git_dir::{GitDir, Refs, object_ids, read_line};
use super::state::StashEntry;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// Each is a file of the git directory or, under reftable, may be a root ref.
const AUTOSTASHES: [&str; 3] = [
    "rebase-merge/autostash",
    "rebase-apply/autostash",
    "MERGE_AUTOSTASH",
];
/// The commits that `--continue` or `--abort` would bring back, stored as [`AUTOSTASHES`] are.
const OPERATION_HEADS: [&str; 5] = [
    "rebase-merge/orig-head",
    "rebase-apply/orig-head",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "BISECT_START",
];

/// The ids from which the objects of one git directory are reachable, and its index.
#[derive(Clone)]
pub(super) struct Roots {
    pub git_dir: GitDir,
    /// HEAD, everything under `refs/`, and each stash entry.
    pub refs: Vec<String>,
    pub autostashes: Vec<String>,
    pub operation_heads: Vec<String>,
    pub index: Vec<u8>,
}

impl Roots {
    pub fn read(git_dir: GitDir, stored: &Refs, stash: &[StashEntry]) -> Self {
        let refs = stored
            .iter()
            .filter(|(name, _)| *name == "HEAD" || name.starts_with("refs/"))
            .flat_map(|(_, value)| object_ids(value))
            .chain(stash.iter().map(|entry| entry.id.as_str()));

        let ids_in = |names: &[&str]| {
            let mut ids = Vec::new();
            for &name in names {
                let value = stored.get(name).cloned();
                let value = value.or_else(|| read_line(&git_dir.own.join(name)));
                ids.extend(object_ids(&value.unwrap_or_default()).map(str::to_owned));
            }
            ids
        };

        Self {
            refs: refs.map(str::to_owned).collect(),
            autostashes: ids_in(&AUTOSTASHES),
            operation_heads: ids_in(&OPERATION_HEADS),
            index: git_dir.index(),
            git_dir,
        }
    }
}

impl Oracle {
    /// The roots of every git directory that belongs with `main`, or with a repository among `files`.
    pub(super) fn other_roots(&self, main: &GitDir, files: &BTreeMap<PathBuf, Item>) -> Vec<Roots> {
        let mut to_visit = related_git_dirs(main);
        for (path, item) in files {
            if item.kind == Kind::Repository {
                let work_tree = self.top.join(path).with_file_name("");
                to_visit.push(GitDir::of_work_tree(&work_tree).own);
            }
        }
        if to_visit.is_empty() {
            return Vec::new();
        }

        let mut seen: HashSet<_> = main.own.canonicalize().into_iter().collect();
        let mut roots = Vec::new();
        while let Some(path) = to_visit.pop() {
            if let Ok(path) = path.canonicalize()
                && seen.insert(path.clone())
            {
                let git_dir = GitDir::at(path);
                to_visit.extend(related_git_dirs(&git_dir));

                let stored = self.refs(&git_dir);
                let stash = self.stash(&git_dir, &stored);
                roots.push(Roots::read(git_dir, &stored, &stash));
            }
        }
        roots
    }
}

/// The git directories of its other work trees, and of its submodules, checked out or not.
fn related_git_dirs(dir: &GitDir) -> Vec<PathBuf> {
    let mut found = git_dirs_under(&dir.own.join("modules"));
    found.extend(git_dirs_under(&dir.own.join("worktrees")));
    if dir.common != dir.own {
        found.push(dir.common.clone());
    }
    found
}

/// Looks at any depth, since a submodule's name may have slashes.
fn git_dirs_under(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = entries.next() {
        if let Ok(entry) = entry
            && entry.file_type().is_dir()
            && GitDir::is_one(entry.path())
        {
            found.push(entry.into_path());
            entries.skip_current_dir();
        }
    }
    found
}
