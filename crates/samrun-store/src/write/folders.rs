//! Reaches the folders of an area one name at a time, so that no write passes through a symbolic
//! link, whatever happens to the tree meanwhile.

use crate::crash;
use crate::disk::{self, Facts, SWAP, as_mode, components, is_gone, join, split};
use rustix::fs::{AtFlags, RenameFlags};
use rustix::io::Errno;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

pub(super) struct Folders {
    top: OwnedFd,
    /// The modes that folders are to be left with. They are set last, since a mode may shut us out.
    pub modes: BTreeMap<Vec<u8>, u32>,
    /// The folders that have a swap folder.
    swaps: BTreeSet<Vec<u8>>,
}

impl Folders {
    pub fn new(base: &Path) -> io::Result<Self> {
        Ok(Self {
            top: File::open(base)?.into(),
            modes: BTreeMap::new(),
            swaps: BTreeSet::new(),
        })
    }

    /// Opens a folder, and lets its owner into it and those above it until the modes are set.
    pub fn open(&mut self, path: &[u8]) -> io::Result<OwnedFd> {
        self.descend(path, false)
    }

    /// As [`Self::open`], making the folders that are missing.
    pub fn make(&mut self, path: &[u8]) -> io::Result<OwnedFd> {
        self.descend(path, true)
    }

    fn descend(&mut self, path: &[u8], makes: bool) -> io::Result<OwnedFd> {
        let mut folder = self.top.try_clone()?;
        let mut reached = Vec::new();

        for name in components(path) {
            reached = join(&reached, name);
            match Facts::at(&folder, name) {
                Err(cause) if makes && is_gone(&cause) => {
                    // A folder that is to be private is so from the start.
                    let mode = self.modes.get(&reached).map_or(0o777, |mode| mode | 0o700);
                    make_folder(&folder, name, mode)?;
                }
                Ok(facts) if facts.is_dir() && facts.mode & 0o700 != 0o700 => {
                    crash::point();
                    // If this fails, so does whatever needed it, by name.
                    if disk::set_mode(&folder, name, facts.mode | 0o700).is_ok() {
                        self.modes.entry(reached.clone()).or_insert(facts.mode);
                    }
                }
                _ => {}
            }
            folder = disk::open_folder(&folder, name)?;
        }
        Ok(folder)
    }

    /// The swap folder inside an open folder. Being there, it is on the same file system, and new
    /// files get from it the group and the default ACL that they would get in place.
    pub fn swap(&mut self, folder: &OwnedFd, path: &[u8]) -> io::Result<OwnedFd> {
        if !self.swaps.contains(path) {
            make_folder(folder, SWAP, 0o700)?;
            self.swaps.insert(path.to_vec());
        }
        disk::open_folder(folder, SWAP)
    }

    /// Removes the swap folders. One that still holds a file stays, and was reported with that file.
    pub fn remove_swaps(&mut self) {
        for path in std::mem::take(&mut self.swaps) {
            if let Ok(folder) = self.open(&path) {
                crash::point();
                let _ = rustix::fs::unlinkat(folder, SWAP, AtFlags::REMOVEDIR);
            }
        }
    }

    /// Removes an empty folder. It is never recursive: what was not saved is not removed.
    pub fn remove(&mut self, path: &[u8]) -> io::Result<()> {
        let (parent, name) = split(path);
        crash::point();
        let removed = self.open(parent).and_then(|parent| {
            rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR).map_err(io::Error::from)
        });

        match removed {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => {
                self.modes.remove(path);
                Ok(())
            }
        }
    }

    /// Sets the modes, children first, and returns each folder that failed.
    pub fn set_modes(&mut self) -> Vec<(Vec<u8>, io::Error)> {
        let mut failed = Vec::new();
        while let Some((path, mode)) = self.modes.last_key_value() {
            let path = path.clone();
            let mode = as_mode(*mode);

            crash::point();
            let set = self
                .open(&path)
                .and_then(|folder| Ok(rustix::fs::fchmod(folder, mode)?));
            self.modes.remove(&path);
            failed.extend(set.err().map(|cause| (path, cause)));
        }
        failed
    }
}

fn make_folder(parent: impl AsFd, name: &[u8], mode: u32) -> io::Result<()> {
    crash::point();
    match rustix::fs::mkdirat(parent, name, as_mode(mode)) {
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}

/// Whether the file system, such as NFS, knows only the plain rename.
fn is_unsupported(cause: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&cause)
}

/// Renames, unless something is in the way.
pub(super) fn rename_new(from: &OwnedFd, old: &[u8], to: &OwnedFd, new: &[u8]) -> io::Result<()> {
    crash::point();
    match rustix::fs::renameat_with(from, old, to, new, RenameFlags::NOREPLACE) {
        Err(cause) if is_unsupported(cause) => {}
        renamed => return Ok(renamed?),
    }

    if Facts::at(to, new).is_ok() {
        return Err(Errno::EXIST.into());
    }
    Ok(rustix::fs::renameat(from, old, to, new)?)
}

/// Makes the files of one name in a folder and in its swap folder change places.
pub(super) fn exchange(swap: &OwnedFd, folder: &OwnedFd, name: &[u8]) -> io::Result<()> {
    crash::point();
    match rustix::fs::renameat_with(swap, name, folder, name, RenameFlags::EXCHANGE) {
        Err(cause) if is_unsupported(cause) => {}
        exchanged => return Ok(exchanged?),
    }

    // In three steps, with the path empty for a moment. Nothing is overwritten at any of them.
    rename_new(swap, name, swap, super::DRAFT)?;
    rename_new(folder, name, swap, name)?;
    rename_new(swap, super::DRAFT, folder, name)
}
