//! Makes the disk match a snapshot. It never writes through a symbolic link: whatever is in a
//! path's way is removed first, and nothing is written below a path that could not be made a folder.

use super::{Area, Change, Entry, Kind, Snapshot, diff};
use crate::repo::{Repo, as_path};
use crate::store::Store;
use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

impl Snapshot {
    /// What must be done to an area of `now` to make it this snapshot's.
    pub fn changes_from<'a>(&'a self, now: &'a Self, area: Area) -> Vec<Change<'a>> {
        let mut changes = diff(now.area(area), self.area(area));
        let is_special =
            |entry: Option<&Entry>| entry.is_some_and(|entry| entry.kind == Kind::Special);
        // A pipe or a socket cannot be made again, so one that is still there stays.
        changes.retain(|change| !(is_special(change.old) && is_special(change.new)));
        for change in &mut changes {
            change.new = change.new.filter(|entry| entry.kind != Kind::Special);
        }
        changes.retain(|change| change.old.or(change.new).is_some());
        changes
    }

    /// A line for each path in which `now` is not this snapshot.
    pub fn unmet(&self, now: &Self) -> Vec<String> {
        let lines = Area::ALL.into_iter().flat_map(|area| {
            self.changes_from(now, area).into_iter().map(move |change| {
                let verb = if change.new.is_some() {
                    "restore"
                } else {
                    "remove"
                };
                format!("{verb} {}", area.show(change.path))
            })
        });
        lines.collect()
    }

    /// A path that a restore from `now` needs and whose saved bytes are gone or damaged.
    pub fn damaged(&self, now: &Self, store: &Store) -> Option<String> {
        Area::ALL.into_iter().find_map(|area| {
            let needed = self
                .changes_from(now, area)
                .into_iter()
                .filter_map(|change| change.new);
            let mut needed = needed.filter(|entry| entry.has_bytes());
            needed
                .find(|entry| !store.blob_is_whole(&entry.blob))
                .map(|entry| area.show(&entry.path))
        })
    }

    /// Restores one area as far as it can, and returns each path that failed with its cause.
    pub fn restore(&self, now: &Self, area: Area, repo: &Repo, store: &Store) -> Vec<String> {
        let (base, changes) = (area.base(repo), self.changes_from(now, area));
        if changes.is_empty() {
            return Vec::new();
        }
        let full = |entry: &Entry| base.join(as_path(&entry.path));
        // The snapshot cannot hold a file that is named after it, and a second try finds the same name.
        let draft = format!(".samrun-draft-{}", self.id);
        let mut failed: Vec<(&[u8], io::Error)> = Vec::new();
        let is_closed = |entry: &&Entry| entry.kind == Kind::Dir && entry.mode & 0o700 != 0o700;
        for dir in now.area(area).iter().filter(is_closed) {
            // If this fails, so does whatever needed it, by name.
            let _ = set_mode(&full(dir), dir.mode | 0o700);
        }
        for change in changes.iter().rev() {
            let stays = |old: &&Entry| change.new.is_some_and(|new| new.kind == old.kind);
            if let Some(old) = change.old.filter(|old| !stays(old))
                && let Err(cause) = remove(&full(old), old.kind)
            {
                failed.push((change.path, cause));
            }
        }
        for change in &changes {
            let blocked = failed
                .iter()
                .any(|(path, _)| as_path(change.path).starts_with(as_path(path)));
            if let Some(new) = change.new.filter(|_| !blocked)
                && let Err(cause) = create(&full(new), &draft, new, change.old, area, store)
            {
                failed.push((change.path, cause));
            }
        }
        // Folders get their modes last, children first, since a mode may shut us out.
        for dir in self
            .area(area)
            .iter()
            .rev()
            .filter(|entry| entry.kind == Kind::Dir)
        {
            let blocked = failed
                .iter()
                .any(|(path, _)| as_path(&dir.path).starts_with(as_path(path)));
            let was = now
                .find(area, &dir.path)
                .filter(|was| was.kind == Kind::Dir);
            if !blocked
                && (is_closed(&dir) || was.is_none_or(|was| was.mode != dir.mode))
                && let Err(cause) = set_mode(&full(dir), dir.mode)
            {
                failed.push((&dir.path, cause));
            }
        }
        failed
            .iter()
            .map(|(path, cause)| format!("{}: {cause}", area.show(path)))
            .collect()
    }
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    crate::crash::point();

    fs::set_permissions(path, Permissions::from_mode(mode))
}

fn remove(path: &Path, kind: Kind) -> io::Result<()> {
    crate::crash::point();

    // Never recursive: what was not saved is not removed.
    match if kind == Kind::Dir {
        fs::remove_dir(path)
    } else {
        fs::remove_file(path)
    } {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn create(
    path: &Path,
    draft: &str,
    new: &Entry,
    old: Option<&Entry>,
    area: Area,
    store: &Store,
) -> io::Result<()> {
    crate::crash::point();
    if new.kind == Kind::Dir {
        return if old.is_some_and(|old| old.kind == Kind::Dir) {
            Ok(())
        } else {
            fs::create_dir(path)
        };
    }
    // Only `info` can be missing here: it is in no snapshot itself.
    if area != Area::Work && new.path.starts_with(b"info/") {
        match fs::create_dir(path.with_file_name("")) {
            Err(cause)
                if cause.kind() == ErrorKind::AlreadyExists
                    && !path.with_file_name("").components().as_path().is_symlink() => {}
            made => made?,
        }
    }
    // A new file renamed into place: a hard link to the old one keeps its bytes, and git never
    // sees half an index.
    let draft = path.with_file_name(draft);
    remove(&draft, Kind::File)?;
    let written =
        write_entry(&draft, new, area == Area::Own, store).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Writes a file or a link at a path where nothing is.
///
/// An index must keep its time: git trusts an entry's stat data only if the index is newer than the
/// file, so a later time could hide an edit. Other files get a new time, so that builds notice them.
pub(crate) fn write_entry(
    path: &Path,
    entry: &Entry,
    keep_time: bool,
    store: &Store,
) -> io::Result<()> {
    if entry.kind == Kind::Link {
        let mut target = Vec::new();
        store.copy_blob(&entry.blob, &mut target)?;
        return std::os::unix::fs::symlink(as_path(&target), path);
    }
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    crate::crash::point();

    store.copy_blob(&entry.blob, &mut file)?;
    if keep_time {
        file.set_modified(UNIX_EPOCH + Duration::from_nanos(entry.stamp.modified.max(0) as u64))?;
    }
    crate::crash::point();
    file.set_permissions(Permissions::from_mode(entry.mode))
}
