//! What is at a path now. A path's *name* is from the work tree's top, or absolute if it is outside.

mod attributes;
mod reader;
mod stamps;
mod survey;

pub(crate) use attributes::{attributes_of, has_usual_attributes, has_usual_owner};
pub(crate) use reader::{OpenFolder, Reader};
pub(crate) use stamps::Digest;
pub use survey::Survey;

use crate::job::{LONGEST_NAME, variables_in_file};
use crate::moved::names_top;
use crate::{Hash, bytes_of, shortened};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use samrun_core::Result;
use samrun_recovery::Repo;
use samrun_sys::stat::{Clock, Facts};
use serde::{Deserialize, Serialize};
use stamps::Stamps;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The least number of files that is worth another thread.
pub(crate) const FILES_PER_THREAD: usize = 256;
/// The largest file that is compared without the work tree's path in it, or searched as code.
pub(crate) const LARGEST_SCRIPT: u64 = 1 << 20;
/// A larger file is read in pieces of this size.
const PIECE: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Type {
    #[default]
    Absent,
    /// A folder on the way is none, or cannot be entered.
    OutOfReach,
    File,
    Unreadable,
    Link,
    Folder,
    Special,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub kind: Type,
    pub mode: u32,
    pub owner: (u32, u32),
    /// Of a link's target, or of a file's bytes if those were asked for.
    pub hash: Hash,
}

impl State {
    /// The type, mode and owner alone.
    pub fn of(facts: Option<&Facts>) -> Self {
        let (kind, mode) = match facts {
            None => (Type::Absent, 0),
            Some(facts) => match facts.file_type {
                FileType::RegularFile => (Type::File, facts.mode),
                FileType::Directory => (Type::Folder, facts.mode),
                FileType::Symlink => (Type::Link, 0),
                _ => (Type::Special, facts.mode),
            },
        };
        Self {
            kind,
            mode,
            owner: facts.map(|facts| facts.owner).unwrap_or_default(),
            hash: Hash::default(),
        }
    }

    pub fn with_hash(self, hash: Hash) -> Self {
        Self { hash, ..self }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Found {
    pub state: State,
    pub needs_scan: bool,
    /// Its change time.
    pub changed: i64,
}

/// A work tree, and the hashes that are known of files in and outside it.
#[derive(Debug)]
pub struct Disk {
    pub(crate) top: PathBuf,
    /// A folder on the same file system, in which a file may be made to read its clock.
    clock_folder: PathBuf,
    pub(crate) stamps: Stamps,
}

impl Disk {
    pub fn new(repo: &Repo, stamp_file: PathBuf) -> Self {
        Self {
            top: repo.top.clone(),
            clock_folder: repo.git_dir.clone(),
            stamps: Stamps::new(stamp_file, &repo.top),
        }
    }

    pub fn load_stamps(&self) {
        self.stamps.load();
    }

    /// Stores what the next samrun needs to leave unchanged files unread.
    pub fn save_stamps(&self) {
        self.stamps.save();
    }

    pub(crate) fn clock(&self) -> Clock {
        Clock::read(&self.clock_folder)
    }

    pub(crate) fn reader(self: &Arc<Self>) -> Result<Reader> {
        Reader::new(self)
    }

    /// Reads a file, if it is old enough to be known by its stamp from now on. Returns whether it did.
    pub(crate) fn learn(&self, path: &Path, name: &[u8], facts: &Facts, clock: Clock) -> bool {
        let learn = || self.read_and_stamp(name, &open(CWD, bytes_of(path))?, facts, clock);
        clock.has_passed(facts) && learn().is_ok_and(|(_, is_stamped)| is_stamped)
    }

    /// The stamp and the time were taken first, so a write during the read leaves another stamp. The old
    /// one is then not kept, since a command that is running may have seen it on other bytes.
    fn read_and_stamp(
        &self,
        name: &[u8],
        file: &File,
        facts: &Facts,
        clock: Clock,
    ) -> io::Result<(Digest, bool)> {
        let digest = self.digest(name, file, facts.size)?;
        let is_stamped = clock.has_passed(facts) && Facts::of_open(file)? == *facts;
        if is_stamped {
            self.stamps.put(name, facts, digest);
        }
        Ok((digest, is_stamped))
    }

    fn digest(&self, name: &[u8], file: &File, size: u64) -> io::Result<Digest> {
        let mut hasher = blake3::Hasher::new();
        let mut needs_scan = false;
        each_piece(file, size, |piece, repeated| {
            hasher.update(&piece[repeated..]);
            needs_scan = needs_scan
                || (size <= LARGEST_SCRIPT && names_top(piece, &self.top))
                || !variables_in_file(name, piece).is_empty();
        })?;

        let hash = shortened(hasher.finalize());
        Ok(Digest { hash, needs_scan })
    }

    /// The hash of a file's bytes, or of a link's target.
    pub fn hash(self: &Arc<Self>, path: &Path) -> Result<[u8; 16]> {
        Ok(self.reader()?.read(bytes_of(path)).state.hash)
    }
}

/// If a link or a pipe has just taken the file's place, this neither follows nor waits.
fn open(folder: impl AsFd, name: &[u8]) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?.into())
}

/// Reads a file of this size. So that no name is cut in two, each piece starts with the end of the last,
/// and `look` is told how long that is.
fn each_piece(file: &File, size: u64, mut look: impl FnMut(&[u8], usize)) -> io::Result<()> {
    let mut piece = Vec::with_capacity(size.min(PIECE) as usize + LONGEST_NAME);
    let mut left = size;
    while left > 0 {
        piece.drain(..piece.len().saturating_sub(LONGEST_NAME));
        let repeated = piece.len();
        let read = rustix::io::read(file, rustix::buffer::spare_capacity(&mut piece))?;
        if read == 0 {
            break;
        }
        look(&piece, repeated);
        left = left.saturating_sub(read as u64);
    }
    Ok(())
}
