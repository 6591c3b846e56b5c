//! What a tree knows of one path, and how two trees differ in it.

use crate::disk::Facts;
use crate::{Area, Id};
use rustix::fs::FileType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Dir,
    File,
    Link,
    /// A socket, pipe or device: it holds no bytes, and cannot be made again.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    /// Of a file's bytes, a link's target or a folder's node.
    pub id: Id,
    /// A file's time, in nanoseconds.
    pub modified: i64,
    /// The inode of a file that has other names too.
    pub(crate) hard_link: Option<u64>,
    /// A hash of the stat data of this path and all below it, if that data can vouch for the bytes.
    /// This makes the last tree the stat cache.
    pub(crate) stamp: Option<u64>,
}

impl Entry {
    pub(crate) fn new(kind: Kind, mode: u32, id: Id, size: u64) -> Self {
        Self {
            kind,
            mode,
            size,
            id,
            modified: 0,
            hard_link: None,
            stamp: None,
        }
    }

    /// The entry of a file with these bytes, which are not stored by this.
    pub fn file(bytes: &[u8], mode: u32) -> Self {
        Self::new(Kind::File, mode, Id::of(bytes), bytes.len() as u64)
    }

    pub fn link(target: &[u8]) -> Self {
        Self::new(Kind::Link, 0, Id::of(target), target.len() as u64)
    }

    /// An empty folder.
    pub fn dir(mode: u32) -> Self {
        Self::new(Kind::Dir, mode, super::EMPTY, 0)
    }

    /// The entry of anything but a folder, as it is on disk.
    pub(crate) fn on_disk(facts: &Facts, id: Id, size: u64) -> Self {
        match facts.file_type {
            FileType::RegularFile => Self {
                modified: facts.modified,
                hard_link: (facts.links > 1).then_some(facts.inode),
                ..Self::new(Kind::File, facts.mode, id, size)
            },
            FileType::Symlink => Self::new(Kind::Link, 0, id, size),
            _ => Self::new(Kind::Special, facts.mode, Id::default(), 0),
        }
    }

    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Dir
    }

    pub fn has_bytes(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    /// Whether kind and bytes are the same. A folder has no bytes of its own.
    pub fn same_content(&self, other: &Self) -> bool {
        self.kind == other.kind && (!self.has_bytes() || self.id == other.id)
    }

    /// Whether kind, bytes and mode are the same.
    pub fn same_as(&self, other: &Self) -> bool {
        self.same_content(other) && self.mode == other.mode
    }

    /// The mode that git would record.
    pub fn git_mode(&self) -> &'static str {
        match self.kind {
            Kind::Link => "120000",
            _ if self.mode & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }
}

/// One path that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub area: Area,
    pub path: Vec<u8>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    /// The change as git would see it: only files and links, and of a mode only the exec bit.
    pub fn for_git(&self) -> Option<Self> {
        let old = self.old.filter(Entry::has_bytes);
        let new = self.new.filter(Entry::has_bytes);
        let is_same = match (old, new) {
            (Some(old), Some(new)) => old.same_content(&new) && old.git_mode() == new.git_mode(),
            (old, new) => old.is_none() && new.is_none(),
        };
        if is_same {
            return None;
        }
        Some(Self {
            old,
            new,
            ..self.clone()
        })
    }

    pub(crate) fn show(&self) -> String {
        self.area.show(&self.path)
    }
}
