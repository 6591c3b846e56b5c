//! Where a work tree and its git directories are, and which of git's files a snapshot holds.

use crate::disk::{as_bytes, split};
use crate::{Change, Entry};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A work tree and its git directories, as canonical paths.
#[derive(Clone, Debug)]
pub struct Place {
    pub top: PathBuf,
    /// This work tree's git directory.
    pub git_dir: PathBuf,
    /// The git directory that all work trees share.
    pub common_dir: PathBuf,
}

/// A part of a snapshot. They are written in this order, so the configuration comes back first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Area {
    /// Configuration, hooks and whatever else all work trees share.
    Shared,
    Work,
    /// The index, operations in progress, and submodules' git directories.
    Own,
}

impl Area {
    pub const ALL: [Self; 3] = [Self::Shared, Self::Work, Self::Own];

    pub fn base(self, place: &Place) -> &Path {
        match self {
            Self::Shared => &place.common_dir,
            Self::Work => &place.top,
            Self::Own => &place.git_dir,
        }
    }

    /// The path as a person would look for it.
    pub fn show(self, path: &[u8]) -> String {
        let prefix = if self == Self::Work { "" } else { ".git/" };
        format!("{prefix}{}", String::from_utf8_lossy(path))
    }
}

/// The starts of the names that git keeps once for each work tree.
const PER_WORKTREE: [&str; 15] = [
    "index",
    "sharedindex.",
    "ORIG_HEAD",
    "MERGE_",
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "SQUASH_MSG",
    "BISECT_",
    "NOTES_MERGE_",
    "rebase-",
    "sequencer",
    "config.worktree",
    "modules",
];
pub(crate) const SPARSE_PATTERNS: &[u8] = b"info/sparse-checkout";

/// Refs are read and written through git, and what ties work trees together must stay as it is.
const MANAGED_BY_GIT: [&str; 8] = [
    "HEAD",
    "refs",
    "packed-refs",
    "reftable",
    "logs",
    "commondir",
    "gitdir",
    "locked",
];

const CACHES_AND_LOGS: [&str; 10] = [
    "FETCH_HEAD",
    "COMMIT_EDITMSG",
    "gc.log",
    "gc.pid",
    "packed-refs.new",
    "info/refs",
    "lfs/cache",
    "lfs/incomplete",
    "lfs/logs",
    "lfs/tmp",
];

/// The starts of the names of samrun's own files, and of files that live only while a git runs.
const TRANSIENT: [&str; 4] = ["samrun", "fsmonitor--daemon", "index.stash.", "next-index-"];

fn starts_with_any(path: &[u8], starts: &[&str]) -> bool {
    starts
        .iter()
        .any(|start| path.starts_with(start.as_bytes()))
}

/// Whether version 1 of the store held this path. It had a list of what to hold in the git directory.
pub(crate) fn version_1_held(area: Area, path: &[u8]) -> bool {
    const SHARED: [&str; 4] = ["hooks", "shallow", "info/exclude", "info/attributes"];
    match area {
        Area::Work => true,
        _ if path == SPARSE_PATTERNS => true,
        Area::Own => starts_with_any(path, &PER_WORKTREE),
        Area::Shared => path == b"config" || starts_with_any(path, &SHARED),
    }
}

/// Whether a change is to a folder of the git directory that is only the way to a few files. Git makes
/// and needs these for things that no snapshot holds, so their own coming and going is no change.
pub(crate) fn is_passage(change: &Change) -> bool {
    if change.area != Area::Shared {
        return false;
    }

    match change.path.as_slice() {
        b"objects" | b"objects/info" | b"lfs" | b"worktrees" => true,
        // `git gc` makes it for `info/refs`. A link in its place is the user's, and comes back.
        b"info" => change.old.iter().chain(&change.new).all(Entry::is_dir),
        _ => false,
    }
}

impl Place {
    pub(crate) fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The git directories that lie inside the work tree, relative to its top.
    pub(crate) fn git_dirs_inside(&self) -> impl Iterator<Item = &[u8]> {
        [&self.git_dir, &self.common_dir]
            .into_iter()
            .filter_map(|dir| dir.strip_prefix(&self.top).ok())
            .map(as_bytes)
            .chain([b".git".as_slice()])
    }

    /// Whether a git area holds this path, given that it holds the folder above it.
    pub(crate) fn holds_git_file(&self, area: Area, path: &[u8], worktrees: &[OsString]) -> bool {
        let (folder, name) = split(path);
        let is_known = |names: &[&str]| names.iter().any(|known| known.as_bytes() == path);
        if is_known(&MANAGED_BY_GIT) || is_known(&CACHES_AND_LOGS) {
            return false;
        }

        // A lock is some running git's. Deeper down, as in hooks/, the name may be anyone's.
        if folder.is_empty() && name.ends_with(b".lock") {
            return false;
        }

        match (area, folder) {
            (_, b"") if starts_with_any(name, &TRANSIENT) => false,
            (Area::Own, b"") => self.is_linked() || starts_with_any(name, &PER_WORKTREE),
            (Area::Shared, b"") => !starts_with_any(name, &PER_WORKTREE),
            (Area::Shared, b"info") => !(self.is_linked() && path == SPARSE_PATTERNS),
            // The content of these two is kept as hard links.
            (Area::Shared, b"objects") => name == b"info",
            (Area::Shared, b"objects/info") => name.ends_with(b"alternates"),
            (Area::Shared, b"lfs") => name != b"objects",
            (Area::Shared, b"worktrees") => {
                worktrees.iter().any(|own| own.as_encoded_bytes() == name)
            }
            _ => true,
        }
    }
}
