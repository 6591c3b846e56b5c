//! What is not ours to save or to move, and why.

use crate::disk::{ancestors, nanos_since_epoch};
use crate::{Area, Change, Entry};
use std::collections::HashSet;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    Large,
    Excluded,
    OtherFileSystem,
    OtherWorktree,
    /// It is ignored, and cannot be read.
    Unreadable,
    /// It cannot be read, and is not ignored. A rollback or restore that leaves it is incomplete.
    Forbidden,
    Changing,
    OpenForWriting,
    /// samrun's own standard output or error goes to it.
    OwnOutput,
    /// Another file of the same database is left out.
    Database,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Large => "ignored, and over 16 MiB or 1,000 files",
            Self::Excluded => "excluded",
            Self::OtherFileSystem => "another file system",
            Self::OtherWorktree => "another work tree",
            Self::Unreadable => "ignored, and cannot be read",
            Self::Forbidden => "cannot be read",
            Self::Changing => "another process keeps changing it",
            Self::OpenForWriting => "another process has it open for writing",
            Self::OwnOutput => "samrun's output goes to it",
            Self::Database => "part of a database that is left alone",
        })
    }
}

/// A path of the work tree that is left alone, with all below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub path: Vec<u8>,
    pub why: Why,
    /// Of a large or excluded path, so that it is known again after a move.
    pub(crate) identity: Option<Identity>,
    /// A folder is no database, whatever its name.
    pub(crate) is_folder: bool,
    /// It is a folder with nothing in it.
    pub(crate) is_empty: bool,
}

/// A file system gives a freed inode to the next new file, so the inode alone is no identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub inode: u64,
    /// In nanoseconds; 0 where the file system does not record it.
    pub born: i64,
}

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        let facts = path.symlink_metadata().ok()?;
        Some(Self {
            inode: facts.ino(),
            born: facts.created().map_or(0, nanos_since_epoch),
        })
    }
}

impl LeftOut {
    pub fn new(path: impl Into<Vec<u8>>, why: Why) -> Self {
        Self {
            path: path.into(),
            why,
            identity: None,
            is_folder: false,
            is_empty: false,
        }
    }
}

/// A large path that is to be renamed, since there is no copy to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Vec<u8>,
    pub to: Vec<u8>,
}

/// The files that SQLite keeps beside a database. With a database of another age they corrupt it.
const SIDE_FILES: [&[u8]; 3] = [b"-wal", b"-shm", b"-journal"];

/// The database that a path belongs to: the path itself, unless it is a side file.
pub(crate) fn database_of(path: &[u8]) -> &[u8] {
    let stripped = SIDE_FILES
        .iter()
        .find_map(|suffix| path.strip_suffix(*suffix));
    stripped.unwrap_or(path)
}

/// All the paths that share one fate with this one, itself included.
pub fn family(path: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let database = database_of(path);
    let suffixes = [b"".as_slice()].into_iter().chain(SIDE_FILES);
    suffixes.map(move |suffix| [database, suffix].concat())
}

/// Left-out paths, arranged for asking about many others.
#[derive(Default)]
pub(crate) struct LeftSet<'a> {
    paths: HashSet<&'a [u8]>,
    databases: HashSet<&'a [u8]>,
}

impl<'a> LeftSet<'a> {
    pub fn new(left: impl IntoIterator<Item = &'a LeftOut>) -> Self {
        let mut set = Self::default();
        for left in left {
            set.paths.insert(&left.path);
            if !left.is_folder {
                set.databases.insert(database_of(&left.path));
            }
        }
        set
    }

    /// As [`Self::hides`], where the change shows whether the path is a folder.
    pub fn hides_change(&self, change: &Change) -> bool {
        match change.old.iter().chain(&change.new).all(Entry::is_dir) {
            true => self.contains(&change.path),
            false => self.hides(&change.path),
        }
    }

    fn contains(&self, path: &[u8]) -> bool {
        ancestors(path).any(|above| self.paths.contains(above))
    }

    /// Whether the path is left out, is below one that is, or shares its fate.
    pub fn hides(&self, path: &[u8]) -> bool {
        self.databases.contains(database_of(path)) || self.contains(path)
    }
}

/// Drops the changes that would touch these paths: those at or below one, those to the other files
/// of its database, and the removal of a folder that holds one.
pub fn leave_alone(changes: &mut Vec<Change>, left: &[LeftOut]) {
    let set = LeftSet::new(left);
    let holders: HashSet<_> = left.iter().flat_map(|left| ancestors(&left.path)).collect();

    changes.retain(|change| {
        let removes_holder = change.new.is_none() && holders.contains(change.path.as_slice());
        change.area != Area::Work || !(removes_holder || set.hides_change(change))
    });
}
