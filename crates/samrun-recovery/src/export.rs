//! The files of a phase that may leave the machine in a bundle: those that git does not ignore.
//!
//! A point holds ignored files too, and that is where a project keeps its `.env` and its keys. So
//! this works from what git lists as tracked or untracked, and a path that git does not list stays out.

use crate::git::fields;
use crate::plan::is_within;
use crate::repo::{Repo, as_path, shown};
use crate::state::State;
use crate::work_tree::{Reach, WorkTree};
use samrun_core::text::MIB;
use samrun_core::{Error, Result};
use samrun_store::{Area, Entry, Id, Kind};
use std::collections::{BTreeSet, HashSet};

/// A file shorter than this may equal an ignored one by chance.
const SHORTEST_COPY: u64 = 8;

/// A file or a link, as git would record it.
pub struct File {
    pub path: Vec<u8>,
    pub is_link: bool,
    pub is_executable: bool,
    /// A file's bytes, or a link's target.
    pub bytes: Vec<u8>,
}

/// What one attempt at a task did to the work tree.
#[derive(Default)]
pub struct Changes {
    pub written: Vec<File>,
    pub removed: Vec<Vec<u8>>,
    /// Files in the watched folders that have the same bytes as before, and another time.
    pub touched: Vec<File>,
    /// Git ignores a file in the watched folders.
    pub watched_is_ignored: bool,
    pub moved_head: bool,
    /// How many ignored files it changed.
    pub ignored: usize,
    /// The other changes that are left out, each with the reason.
    pub omitted: Vec<String>,
}

/// Follows an open phase, and knows which of its files git ignores.
pub struct Export {
    /// The number of the point that it began at.
    pub start: u64,
    /// The files of that point that git does not ignore.
    pub start_paths: Vec<Vec<u8>>,
    /// What git does not ignore and the point lacks, each with the reason.
    pub omitted: Vec<String>,
    /// The paths that git did not ignore when they appeared. A task that empties `.gitignore` adds none.
    shared: BTreeSet<Vec<u8>>,
    /// The contents of the ignored files, which must not get out as a copy either.
    private: HashSet<Id>,
}

impl Export {
    /// Begins between two tasks of the open phase.
    pub fn begin(home: &WorkTree) -> Result<Self> {
        let (tree, start, state) = task_start(home)?;
        let shared = unignored(&tree.repo)?;

        let mut start_paths = Vec::new();
        let mut public = HashSet::new();
        let mut private = HashSet::new();
        for (path, entry) in tree.store.list(&state.files, Area::Work, b"")? {
            if entry.has_bytes() && shared.contains(&path) {
                public.insert(entry.id);
                start_paths.push(path);
            } else if entry.kind == Kind::File && entry.size >= SHORTEST_COPY {
                private.insert(entry.id);
            }
        }
        private.retain(|id| !public.contains(id));

        let mut omitted = Vec::new();
        for left in &state.files.left_out {
            if shared.iter().any(|path| is_within(path, &left.path)) {
                omitted.push(format!("{}: {}", shown(&left.path), left.why));
            }
        }

        Ok(Self {
            start,
            start_paths,
            omitted,
            shared,
            private,
        })
    }

    /// What has changed since the present task began, up to `limit` bytes.
    pub fn changes(&mut self, home: &WorkTree, watched: &[&str], limit: u64) -> Result<Changes> {
        let (tree, _, before) = task_start(home)?;
        let now = tree.capture(&Reach::of(&before))?;
        let changed = tree.changed_files(&before, &now)?;

        if changed.iter().any(|change| change.old.is_none()) {
            let listed = unignored(&tree.repo)?;
            for added in changed.iter().filter(|change| change.old.is_none()) {
                if listed.contains(&added.path) {
                    self.shared.insert(added.path.clone());
                } else {
                    self.shared.remove(&added.path);
                }
            }
        }

        let mut changes = Changes {
            moved_head: before.details.git.refs.commit() != now.details.git.refs.commit(),
            ..Changes::default()
        };
        for folder in watched {
            self.watch(&tree, [&before, &now], folder, &mut changes)?;
        }

        let mut room = limit;
        for change in changed {
            let name = shown(&change.path);
            match change.new {
                _ if !self.shared.contains(&change.path) => changes.ignored += 1,
                None => changes.removed.push(change.path),
                Some(new) if self.private.contains(&new.id) => {
                    let line = format!("{name}: a copy of an ignored file");
                    changes.omitted.push(line);
                }
                Some(new) if new.size > room => {
                    let line = format!("{name}: past the limit of {} MiB", limit / MIB);
                    changes.omitted.push(line);
                }
                Some(new) => {
                    room -= new.size;
                    changes.written.push(read(&tree, change.path, &new)?);
                }
            }
        }
        Ok(changes)
    }

    fn watch(
        &self,
        tree: &WorkTree,
        [before, now]: [&State; 2],
        folder: &str,
        changes: &mut Changes,
    ) -> Result<()> {
        for (path, new) in tree.store.list(&now.files, Area::Work, folder.as_bytes())? {
            if new.kind != Kind::File {
                continue;
            }
            if !self.shared.contains(&path) {
                changes.watched_is_ignored = true;
                continue;
            }

            let old = tree.store.find(&before.files, Area::Work, &path)?;
            if old.is_some_and(|old| old.same_as(&new) && old.modified != new.modified) {
                changes.touched.push(read(tree, path, &new)?);
            }
        }
        Ok(())
    }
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

fn read(tree: &WorkTree, path: Vec<u8>, entry: &Entry) -> Result<File> {
    Ok(File {
        path,
        is_link: entry.kind == Kind::Link,
        is_executable: entry.mode & 0o100 != 0,
        bytes: tree.store.read(entry)?,
    })
}

/// The paths that git tracks or does not ignore, also those in submodules and nested repositories.
fn unignored(repo: &Repo) -> Result<BTreeSet<Vec<u8>>> {
    let tracked = repo.call(&["ls-files", "-z", "--stage"]).run()?;
    let others = ["ls-files", "-z", "--others", "--exclude-standard"];
    let others = repo.call(&others).run()?;

    let mut paths = BTreeSet::new();
    let mut nested = Vec::new();
    for line in fields(&tracked) {
        let path = line.splitn(2, |&byte| byte == b'\t').last().unwrap_or(line);
        if line.starts_with(b"160000") {
            nested.push(path);
        } else {
            paths.insert(path.to_vec());
        }
    }
    for path in fields(&others) {
        match path.strip_suffix(b"/") {
            Some(folder) => nested.push(folder),
            None => drop(paths.insert(path.to_vec())),
        }
    }

    for folder in nested {
        // A submodule that is not checked out has no files.
        if let Ok(inner) = Repo::at(&repo.top.join(as_path(folder)), repo.git.clone()) {
            for path in unignored(&inner)? {
                paths.insert([folder, b"/", &path].concat());
            }
        }
    }
    Ok(paths)
}
