//! The files of an open phase, for its bundle. They include the ignored ones: the caller picks.

pub use crate::exclusions::configured as configured_exclusions;

use crate::repo::Repo;
use crate::state::State;
use crate::work_tree::{Reach, WorkTree};
use samrun_core::{Error, Result};
use samrun_store::{Area, Entry, Kind};
use std::collections::HashSet;
use std::path::PathBuf;

/// A file or a link, as git would record it.
pub struct File {
    pub path: Vec<u8>,
    pub is_link: bool,
    pub is_executable: bool,
    /// A file's bytes, or a link's target.
    pub bytes: Vec<u8>,
}

/// The point that the present task started from.
pub struct Start {
    /// Where the phase runs.
    pub repo: Repo,
    pub point: u64,
    pub files: Vec<(Vec<u8>, Entry)>,
    /// The paths that the point lacks, each with the reason.
    pub unsaved: Vec<(Vec<u8>, String)>,
}

/// What has changed since the present task began.
pub struct Changes {
    /// Where the phase runs.
    pub repo: Repo,
    pub written: Vec<(Vec<u8>, Entry)>,
    pub removed: Vec<Vec<u8>>,
    /// Every file in the watched folders.
    pub watched: Vec<Watched>,
    pub moved_head: bool,
}

pub struct Watched {
    pub path: Vec<u8>,
    pub entry: Entry,
    /// It has the same bytes as before, and another time.
    pub is_touched: bool,
}

pub fn start(home: &WorkTree) -> Result<Start> {
    let (tree, point, state) = task_start(home)?;
    let mut files = tree.store.list(&state.files, Area::Work, b"")?;
    files.retain(|(_, entry)| entry.has_bytes());

    let unsaved = state.files.left_out.iter();
    let unsaved = unsaved.map(|left| (left.path.clone(), left.why.to_string()));
    Ok(Start {
        repo: tree.repo,
        point,
        files,
        unsaved: unsaved.collect(),
    })
}

pub fn changes(home: &WorkTree, watched_folders: &[&str]) -> Result<Changes> {
    let (tree, _, before) = task_start(home)?;
    let now = tree.capture(&Reach::of(&before))?;

    let (mut written, mut removed) = (Vec::new(), Vec::new());
    for change in tree.changed_files(&before, &now)? {
        match change.new {
            Some(new) => written.push((change.path, new)),
            None => removed.push(change.path),
        }
    }

    let mut watched = Vec::new();
    for folder in watched_folders {
        for (path, entry) in tree.store.list(&now.files, Area::Work, folder.as_bytes())? {
            if entry.kind == Kind::File {
                let old = tree.store.find(&before.files, Area::Work, &path)?;
                let is_touched =
                    old.is_some_and(|old| old.same_as(&entry) && old.modified != entry.modified);
                watched.push(Watched {
                    path,
                    entry,
                    is_touched,
                });
            }
        }
    }

    Ok(Changes {
        repo: tree.repo,
        written,
        removed,
        watched,
        moved_head: before.details.git.refs.commit() != now.details.git.refs.commit(),
    })
}

/// Hands over those of `paths` that are in the point with this number, one at a time.
pub fn files_at(
    home: &WorkTree,
    point: u64,
    paths: &HashSet<&[u8]>,
    mut take: impl FnMut(File) -> Result<()>,
) -> Result<()> {
    let (_, state) = home.load_numbered(point)?;
    for (path, entry) in home.store.list(&state.files, Area::Work, b"")? {
        if entry.has_bytes() && paths.contains(path.as_slice()) {
            take(read(home, path, &entry)?)?;
        }
    }
    Ok(())
}

/// Where the open phase runs, and the point that its present task started from.
fn task_start(home: &WorkTree) -> Result<(WorkTree, u64, State)> {
    let phase = home.phase()?.required()?;
    let gone = || Error::system("the isolated worktree was removed");
    let tree = home.of_phase(&phase)?.ok_or_else(gone)?;
    let (point, state) = tree.load_numbered(phase.boundary())?;
    Ok((tree, point.number, state))
}

pub fn read(tree: &WorkTree, path: Vec<u8>, entry: &Entry) -> Result<File> {
    Ok(File {
        path,
        is_link: entry.kind == Kind::Link,
        is_executable: entry.mode & 0o100 != 0,
        bytes: tree.store.read(entry)?,
    })
}

/// The ignored files, and the folders that a rule ignores whole.
pub fn ignored_paths(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut paths = crate::ignored::list_own(repo)?;
    paths.sort();

    // Git also lists a folder that merely holds only ignored files, just before those.
    paths.reverse();
    paths.dedup_by(|folder, next| next.starts_with(folder));
    Ok(paths)
}
