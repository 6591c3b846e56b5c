//! The changes of a task that the disk does not show as git sees them: those made only in the index,
//! and files that left or entered a sparse checkout.

use super::separate::Before;
use super::task::{Changed, Coverage};
use crate::index::{Listing, Tracked, Version, is_blob};
use crate::repo::{as_path, shown};
use samrun_core::Result;
use samrun_sys::stat::nanos_since_epoch;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;

/// Whose a staged version is, when the file on disk has not changed.
pub(super) enum Stager {
    Task,
    /// It is the user's work, swept up or unstaged; or the task took it back on disk.
    NotTask,
    /// The task changed a file in the index that has the user's uncommitted edits.
    Both,
}

impl Before<'_> {
    /// Whether the file only came or went with a change of the sparse checkout.
    pub fn is_sparse_move(&self, change: &Changed, left: &Listing) -> Result<bool> {
        let path = &change.path;
        let Some(entry) = self.listing.tracked.get(path) else {
            return Ok(false);
        };
        if change.deleted {
            return Ok(
                !entry.is_skipped() && left.tracked.get(path).is_some_and(Tracked::is_skipped)
            );
        }
        if !self.was_outside_checkout(path)? {
            return Ok(false);
        }

        let file = self.index.repo.top.join(as_path(path));
        let size = file.symlink_metadata().map_or(0, |facts| facts.len());
        let is_same = is_blob(&entry.version.id, size, |hasher| {
            File::open(&file).is_ok_and(|mut file| std::io::copy(&mut file, hasher).is_ok())
        });
        Ok(is_same || self.disk_version(path)? == entry.version)
    }

    pub fn was_outside_checkout(&self, path: &[u8]) -> Result<bool> {
        let entry = self.listing.tracked.get(path);
        Ok(entry.is_some_and(Tracked::is_skipped) && self.task.start.file(path)?.is_none())
    }

    pub fn stager(&self, path: &[u8], staged: &Tracked) -> Result<Stager> {
        if self.task.start.coverage(path) != Coverage::Saved || self.staged.contains_key(path) {
            return Ok(Stager::NotTask);
        }
        let on_disk = self.index.repo.top.join(as_path(path)).symlink_metadata();
        let (Some(file), Some(committed)) =
            (self.task.start.file(path)?, self.listing.version(path))
        else {
            let is_tasks = on_disk.is_err() && (staged.is_skipped() || self.has_no_file(path)?);
            return Ok(if is_tasks {
                Stager::Task
            } else {
                Stager::NotTask
            });
        };

        // Written again as it was: the task changed its mind after it had staged.
        let modified = on_disk.and_then(|facts| facts.modified());
        if modified.is_ok_and(|time| nanos_since_epoch(time) != file.modified) {
            return Ok(Stager::NotTask);
        }

        let start = self.start_version(path, file)?;
        let is_sweep = |staged: &Version| {
            staged.id == start.id && [&start.mode, &committed.mode].contains(&&staged.mode)
        };
        Ok(if is_sweep(&staged.version) {
            Stager::NotTask
        } else if start.id == committed.id {
            Stager::Task
        } else {
            Stager::Both
        })
    }

    /// Whether the entry in the real index was never made from a file, as with `git apply --cached`.
    fn has_no_file(&self, path: &[u8]) -> Result<bool> {
        let pathspec = OsString::from_vec([b":(literal)", path].concat());
        let ask = self.index.repo.call(&["ls-files", "--debug", "--"]);
        Ok(shown(&ask.arg(pathspec).run()?).contains("\n  mtime: 0:0\n"))
    }
}
