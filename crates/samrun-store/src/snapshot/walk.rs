//! Lists a tree with what `lstat` says, and reads no file. On a tree that has not changed this is
//! nearly all that a snapshot costs.

use super::large::is_over_limit;
use super::skip::Skip;
use super::{Findings, Trouble};
use crate::disk::{self, Facts, SWAP, is_gone, join, locked};
use crate::left_out::database_of;
use crate::{Area, Id, LeftOut, Why};
use rayon::prelude::*;
use rustix::fs::{Dir, DirEntry};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// From this many entries, one folder is worth sharing between threads.
const WIDE: usize = 1000;
/// No other program can name a longer path, and the limit keeps the recursion shallow.
const LONGEST_PATH: usize = 4096;

/// A folder on disk.
#[derive(Default)]
pub(super) struct Listing {
    /// In order of name.
    pub children: Vec<Found>,
    /// A hash of the stat data of all below; `None` if that cannot vouch for the bytes.
    pub stamp: Option<u64>,
    pub files: u64,
    pub bytes: u64,
    /// Changes when a path below becomes large or ceases to be, or a `.gitignore` changes.
    pub landmarks: u64,
}

pub(super) struct Found {
    entry: DirEntry,
    pub facts: Facts,
    pub below: Option<Box<Listing>>,
}

impl Found {
    pub fn name(&self) -> &[u8] {
        self.entry.file_name().to_bytes()
    }
}

pub(super) struct Walk<'a> {
    pub area: Area,
    pub skip: &'a Skip<'a>,
    pub findings: &'a Mutex<Findings>,
    /// The file system's time when the snapshot began.
    pub began: i64,
    pub force: bool,
    pub parallel: bool,
    /// The walk gives up past this many files.
    pub most_files: u64,
    pub files_seen: AtomicU64,
}

impl Walk<'_> {
    pub fn gave_up(&self) -> bool {
        self.files_seen.load(Ordering::Relaxed) > self.most_files
    }

    pub fn list(&self, folder: OwnedFd, path: &[u8], device: u64) -> io::Result<Listing> {
        let mut dir = Dir::new(folder)?;
        let entries = disk::entries(&mut dir)?;
        let folder = dir.fd()?;

        let mut children = self.stat_all(folder, path, entries)?;
        self.drop_skipped(folder, path, device, &mut children);
        children.sort_unstable_by(|a, b| a.name().cmp(b.name()));

        let files = children
            .iter()
            .filter(|child| !child.facts.is_dir())
            .count();
        self.files_seen.fetch_add(files as u64, Ordering::Relaxed);
        if self.gave_up() {
            return Ok(Listing::default());
        }

        let mut folders: Vec<_> = children
            .iter_mut()
            .filter(|child| child.facts.is_dir())
            .collect();
        let descend = |child: &mut &mut Found| child.below = self.descend(folder, path, child);
        if self.parallel && folders.len() > 1 {
            folders.par_iter_mut().for_each(descend);
        } else {
            folders.iter_mut().for_each(descend);
        }
        Ok(self.summarize(path, children))
    }

    fn stat_all(
        &self,
        folder: BorrowedFd,
        path: &[u8],
        entries: Vec<DirEntry>,
    ) -> io::Result<Vec<Found>> {
        let stat = |entry: DirEntry| match Facts::at(folder, entry.file_name()) {
            Ok(facts) => Some(Ok(Found {
                entry,
                facts,
                below: None,
            })),
            Err(cause) if is_gone(&cause) => {
                let path = join(path, entry.file_name().to_bytes());
                if self.skip.holds(self.area, &path) {
                    locked(self.findings).note(self.area, path, Trouble::Vanished);
                }
                None
            }
            Err(cause) => Some(Err(cause)),
        };

        if self.parallel && entries.len() >= WIDE {
            return entries.into_par_iter().filter_map(stat).collect();
        }
        let mut children = Vec::with_capacity(entries.len());
        for child in entries.into_iter().filter_map(stat) {
            children.push(child?);
        }
        Ok(children)
    }

    /// Drops the children that the snapshot does not hold, and notes those that it must name.
    fn drop_skipped(&self, fd: BorrowedFd, folder: &[u8], device: u64, children: &mut Vec<Found>) {
        let mut left = Vec::new();
        let mut path = join(folder, b"");
        let name_start = path.len();

        children.retain(|child| {
            path.truncate(name_start);
            path.extend_from_slice(child.name());

            if child.name() == SWAP && child.facts.is_dir() {
                locked(self.findings)
                    .leftovers
                    .push((self.area, folder.to_vec()));
                return false;
            }
            if !self.skip.holds(self.area, &path) {
                return false;
            }
            if self.area != Area::Work {
                return true;
            }

            let is_mount = || child.facts.is_dir() && is_mount_point(fd, child, device);
            let reason = self.skip.left_out(&path, &child.facts, is_mount);
            let stays = reason.is_none();
            left.extend(reason);
            stays
        });
        if left.is_empty() {
            return;
        }

        let databases: std::collections::HashSet<_> = left
            .iter()
            .filter(|left| !left.is_folder)
            .map(|left| database_of(&left.path).to_vec())
            .collect();
        children.retain(|child| {
            let path = join(folder, child.name());
            let shares_fate = !child.facts.is_dir() && databases.contains(database_of(&path));
            if shares_fate {
                left.push(LeftOut::new(path, Why::Database));
            }
            !shares_fate
        });
        locked(self.findings).left_out.extend(left);
    }

    /// `None` if the folder cannot be listed, which is noted, or if the walk has given up.
    fn descend(&self, parent: BorrowedFd, folder: &[u8], child: &Found) -> Option<Box<Listing>> {
        if self.gave_up() {
            return None;
        }

        let path = join(folder, child.name());
        let mode = child.facts.mode;
        let is_closed = mode & 0o500 != 0o500 && !rustix::process::geteuid().is_root();
        if self.force && is_closed && disk::set_mode(parent, child.name(), mode | 0o500).is_ok() {
            locked(self.findings)
                .opened
                .push((self.area, path.clone(), mode));
        }

        let listed = if path.len() > LONGEST_PATH {
            Err(rustix::io::Errno::NAMETOOLONG.into())
        } else {
            disk::open_folder(parent, child.name())
                .and_then(|opened| self.list(opened, &path, child.facts.device))
        };
        match listed {
            Ok(listing) => Some(Box::new(listing)),
            Err(cause) => {
                locked(self.findings).note(self.area, path, cause.into());
                None
            }
        }
    }

    fn summarize(&self, path: &[u8], mut children: Vec<Found>) -> Listing {
        let mut listing = Listing::default();
        let mut stamps = Vec::with_capacity(children.len() * 64);
        let mut can_vouch = true;
        children.retain(|child| !child.facts.is_dir() || child.below.is_some());

        for child in &children {
            stamps.extend_from_slice(child.entry.file_name().to_bytes_with_nul());
            let (files, bytes) = match &child.below {
                Some(below) => {
                    stamps.extend(child.facts.mode.to_le_bytes());
                    stamps.extend(below.stamp.unwrap_or_default().to_le_bytes());
                    can_vouch &= below.stamp.is_some();
                    listing.landmarks ^= below.landmarks;
                    (below.files, below.bytes)
                }
                None => {
                    stamps.extend(child.facts.stamp());
                    // As in git: a file changed in this tick may change again, and look the same.
                    can_vouch &= child.facts.changed < self.began;
                    (1, child.facts.size)
                }
            };

            listing.files += files;
            listing.bytes = listing.bytes.saturating_add(bytes);
            if is_over_limit(files, bytes) {
                listing.landmarks ^= Id::of(&join(path, child.name())).short();
            }
            if child.name() == b".gitignore" {
                let mut stamp = path.to_vec();
                stamp.extend(child.facts.stamp());
                listing.landmarks ^= Id::of(&stamp).short();
            }
        }

        listing.stamp = can_vouch.then(|| Id::of(&stamps).short());
        listing.children = children;
        listing
    }
}

#[cfg(target_os = "linux")]
fn is_mount_point(parent: BorrowedFd, child: &Found, parents_device: u64) -> bool {
    use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};

    // A folder that is bound in from the same file system has its parent's device.
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
    child.facts.device != parents_device
        || statx(parent, child.entry.file_name(), flags, StatxFlags::empty())
            .is_ok_and(|facts| facts.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
fn is_mount_point(_: BorrowedFd, child: &Found, parents_device: u64) -> bool {
    child.facts.device != parents_device
}
