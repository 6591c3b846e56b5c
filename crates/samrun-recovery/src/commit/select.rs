//! Tells a task's changes from the user's own uncommitted work, also within one file.
//!
//! The task's changes are what differs on disk from the snapshot at its start. What it staged or
//! committed counts for little, since `git add -A` takes the user's work too.

use super::index::{GITLINK, Listing, Staged, Version};
use crate::git::{fields, joined};
use crate::phase::Recovery;
use crate::repo::as_path;
use crate::snapshot::{Change, Entry, Kind};
use samrun_core::Result;
use samrun_core::error::Cannot;
use sha1::{Digest, Sha1};
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// A file whose bytes on disk are not what is committed: the user's edits are mixed in.
pub(super) struct Separated<'a> {
    pub change: Change<'a>,
    /// The last commit's version with the task's edits.
    pub commit: Version,
    /// The user's staged version with the task's edits.
    pub index: Version,
}

#[derive(Default)]
pub(super) struct Selection<'a> {
    /// Committed as they are on disk.
    pub whole: Vec<Change<'a>>,
    pub removed: Vec<&'a [u8]>,
    pub separated: Vec<Separated<'a>>,
    /// Submodule pointers that the task staged.
    pub pointers: Vec<(&'a [u8], Version)>,
    /// Where the task's work and the user's cannot be told apart.
    pub overlaps: Vec<Change<'a>>,
    pub ignored: usize,
}

impl<'a> Selection<'a> {
    pub fn take(&mut self, change: Change<'a>) {
        match change.new {
            Some(_) => self.whole.push(change),
            None => self.removed.push(change.path),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a [u8]> {
        (self.whole.iter().map(|change| change.path))
            .chain(self.separated.iter().map(|file| file.change.path))
            .chain(self.pointers.iter().map(|(path, _)| *path))
            .chain(self.removed.iter().copied())
    }
}

pub(super) struct Selector<'a> {
    pub recovery: &'a Recovery,
    pub scratch: &'a Path,
    /// The index at the task's start, against the disk now.
    pub start: &'a Listing,
    /// The user's staged changes, by path.
    pub staged: HashMap<&'a [u8], &'a Staged>,
    /// The index as the task left it, if it touched it.
    pub left: Option<&'a Listing>,
}

impl<'a> Selector<'a> {
    pub fn select(
        &self,
        changes: &[Change<'a>],
        is_on_disk: impl Fn(&[u8]) -> bool,
    ) -> Result<Selection<'a>> {
        let mut selection = Selection::default();
        let mut deleted = Vec::new();
        for &change in changes {
            let path = change.path;
            if self
                .start
                .tracked
                .get(path)
                .is_some_and(|entry| entry.version.mode != GITLINK)
                || self.staged.contains_key(path)
            {
                self.select_tracked(change, &mut selection)?;
            } else if change.new.is_none() {
                deleted.push(change);
            } else if change.old.is_some() && self.start.untracked.contains(path) {
                selection.overlaps.push(change);
            } else if change.old.is_none()
                && (self.start.untracked.contains(path)
                    || self
                        .left
                        .is_some_and(|left| left.tracked.contains_key(path)))
            {
                selection.whole.push(change);
            } else {
                selection.ignored += 1;
            }
        }
        self.select_deleted(deleted, &mut selection)?;
        if let Some(left) = self.left {
            for (path, entry) in left
                .tracked
                .iter()
                .filter(|(_, entry)| entry.version.mode == GITLINK)
            {
                let moved = self
                    .start
                    .tracked
                    .get(path)
                    .is_none_or(|was| was.version != entry.version);
                if moved && !self.staged.contains_key(path.as_slice()) {
                    selection.pointers.push((path, entry.version.clone()));
                }
            }
            // `git rm --cached`, and a submodule that was removed: the disk does not show these.
            for (path, entry) in &self.start.tracked {
                let dropped =
                    !left.tracked.contains_key(path) && !self.staged.contains_key(path.as_slice());
                if dropped && (entry.version.mode == GITLINK || is_on_disk(path)) {
                    selection.whole.retain(|change| change.path != path);
                    selection.removed.push(path);
                }
            }
        }
        Ok(selection)
    }

    /// Whether something was staged during the task that is not among its changes.
    pub fn unstages(&self, selection: &Selection) -> bool {
        let Some(left) = self.left else { return false };
        let own: HashSet<_> = selection.paths().collect();
        left.tracked.iter().any(|(path, entry)| {
            self.start
                .tracked
                .get(path)
                .is_none_or(|was| was.version != entry.version)
                && !own.contains(path.as_slice())
        })
    }

    /// Files that git never tracked and the task deleted: the user's work, unless they were ignored.
    fn select_deleted(
        &self,
        mut deleted: Vec<Change<'a>>,
        selection: &mut Selection<'a>,
    ) -> Result<()> {
        let in_submodule = |path: &Path| {
            let is_gitlink = |dir: &Path| {
                self.start
                    .tracked
                    .get(dir.as_os_str().as_encoded_bytes())
                    .is_some_and(|entry| entry.version.mode == GITLINK)
            };
            path.ancestors().any(is_gitlink)
        };
        deleted.retain(|change| !in_submodule(as_path(change.path)));
        if deleted.is_empty() {
            return Ok(());
        }
        let call = self
            .recovery
            .repo
            .call(&["check-ignore", "--no-index", "-z", "--stdin"]);
        // `./` keeps a leading colon from being read as pathspec magic.
        let asked = call
            .input(joined(
                deleted.iter().map(|change| [b"./", change.path].concat()),
            ))
            .output()?;
        let ignored: HashSet<_> = fields(&asked.stdout)
            .filter_map(|path| path.strip_prefix(b"./"))
            .collect();
        selection.ignored += ignored.len();
        selection.overlaps.extend(
            deleted
                .into_iter()
                .filter(|change| !ignored.contains(change.path)),
        );
        Ok(())
    }

    fn select_tracked(&self, change: Change<'a>, selection: &mut Selection<'a>) -> Result<()> {
        let (tracked, staged) = (
            self.start.tracked.get(change.path),
            self.staged.get(change.path),
        );
        let committed = staged.map_or(tracked.map(|entry| &entry.version), |staged| {
            staged.old.as_ref()
        });
        let (Some(tracked), Some(committed)) = (tracked, committed) else {
            selection.overlaps.push(change);
            return Ok(());
        };
        let Some(old) = change.old else {
            // Outside a sparse checkout a missing file is no edit; elsewhere the user deleted it.
            match change
                .new
                .filter(|_| tracked.flag.is_some() && staged.is_none())
            {
                Some(new) => {
                    let version = Version {
                        mode: new.git_mode().into(),
                        id: self.store_object(new)?,
                    };
                    selection.separated.push(Separated {
                        change,
                        commit: version.clone(),
                        index: version,
                    });
                }
                None => selection.overlaps.push(change),
            }
            return Ok(());
        };
        let start = if self.has_id(old, &tracked.version.id) {
            tracked.version.id.clone()
        } else {
            self.store_object(old)?
        };
        let untouched = staged.is_none() && start == committed.id;
        let plain = tracked.flag.is_none() && old.git_mode() == committed.mode;
        match change.new {
            _ if untouched && (plain || change.new.is_none()) => selection.take(change),
            Some(new) if untouched || (old.kind, new.kind) == (Kind::File, Kind::File) => {
                let end = self.store_object(new)?;
                let apply = |to: &Version| -> Result<_> {
                    let mode = if old.git_mode() == new.git_mode() {
                        to.mode.as_str()
                    } else {
                        new.git_mode()
                    };
                    Ok(self.merge(&start, &to.id, &end)?.map(|id| Version {
                        mode: mode.into(),
                        id,
                    }))
                };
                match (apply(committed)?, apply(&tracked.version)?) {
                    // The user's edits on top of the commit must give the disk, or the task undid them.
                    (Some(commit), Some(index))
                        if self.merge(&committed.id, &start, &commit.id)? == Some(end) =>
                    {
                        selection.separated.push(Separated {
                            change,
                            commit,
                            index,
                        });
                    }
                    _ => selection.overlaps.push(change),
                }
            }
            _ => selection.overlaps.push(change),
        }
        Ok(())
    }

    /// Whether the saved bytes are that object as they stand, which spares a call to git.
    fn has_id(&self, entry: &Entry, id: &str) -> bool {
        let mut hasher = Sha1::new_with_prefix(format!("blob {}\0", entry.blob.len));
        self.recovery
            .store
            .copy_blob(&entry.blob, &mut hasher)
            .is_ok()
            && format!("{:x}", hasher.finalize()) == id
    }

    /// Makes the object that `git add` would make of the saved bytes.
    fn store_object(&self, entry: &Entry) -> Result<String> {
        let call = self.recovery.repo.call(&["hash-object", "-w", "--stdin"]);
        let call = if entry.kind == Kind::Link {
            call
        } else {
            call.arg("--path").arg(as_path(&entry.path))
        };
        call.input(self.recovery.store.read_blob(&entry.blob, u64::MAX)?)
            .text()
    }

    /// Applies the change from `base` to `theirs` onto `ours`; `None` where they collide.
    fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Option<String>> {
        if base == ours || base == theirs {
            return Ok(Some(if base == ours { theirs } else { ours }.to_owned()));
        }
        let repo = &self.recovery.repo;
        let mut merge = repo.call(&["merge-file", "--stdout", "--quiet"]);
        for (name, id) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let file = self.scratch.join(name);
            std::fs::write(&file, repo.call(&["cat-file", "blob", id]).run()?)
                .cannot("write", &file)?;
            merge = merge.arg(file);
        }
        let merged = merge.output()?;
        if !merged.status.success() {
            return Ok(None);
        }
        repo.call(&["hash-object", "-w", "--stdin"])
            .input(merged.stdout)
            .text()
            .map(Some)
    }
}
