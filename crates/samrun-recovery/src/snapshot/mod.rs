//! The whole state of a work tree: the true bytes and modes on disk, git's own files, and the refs.
//!
//! Git is not asked what the files hold, since attributes, filters and index flags bend its answer.

mod capture;
mod coverage;
mod restore;
mod walk;

pub(crate) use capture::{Capture, Purpose};
pub use coverage::describe_uncovered;
pub(crate) use coverage::{is_empty_folder, uncovered};
pub(crate) use restore::write_entry;

use crate::refs::Refs;
use crate::repo::Repo;
use crate::store::packs::Blob;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// Stored with postcard, which has no field names: any change here is a new format version.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub id: u64,
    /// The file system's time when the capture began, in nanoseconds.
    pub began: i64,
    /// The entries of each [`Area`], parents before children.
    pub areas: [Vec<Entry>; 3],
    /// Large ignored paths, which are never saved, changed or removed.
    pub uncovered: Vec<Vec<u8>>,
    /// Other work trees inside this one, which are not ours to touch.
    pub nested: Vec<Vec<u8>>,
    pub refs: Refs,
    /// What the other work trees had checked out.
    pub sibling_heads: Vec<String>,
    /// The length of HEAD's log.
    pub head_log: usize,
    /// The object files that the store keeps for this state.
    pub objects: Vec<String>,
    /// The number of failure records written so far.
    pub records: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Area {
    Work,
    /// The index, operations in progress, and submodules' git directories.
    Own,
    /// Configuration and hooks.
    Shared,
}

impl Area {
    pub const ALL: [Self; 3] = [Self::Work, Self::Own, Self::Shared];

    pub fn base(self, repo: &Repo) -> &Path {
        match self {
            Self::Work => &repo.top,
            Self::Own => &repo.git_dir,
            Self::Shared => &repo.common_dir,
        }
    }

    /// The path as a person would look for it.
    pub fn show(self, path: &[u8]) -> String {
        let prefix = if self == Self::Work { "" } else { ".git/" };
        format!("{prefix}{}", String::from_utf8_lossy(path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Dir,
    File,
    Link,
    /// A socket, pipe or device: it holds no bytes, and cannot be made again.
    Special,
}

/// What must be unchanged for a file to go unread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(with = "serde_bytes")]
    pub path: Vec<u8>,
    pub kind: Kind,
    pub mode: u32,
    pub stamp: Stamp,
    /// A file's bytes, or a link's target.
    pub blob: Blob,
}

impl Entry {
    pub fn has_bytes(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    pub fn same_content(&self, other: &Self) -> bool {
        self.kind == other.kind && self.blob.hash == other.blob.hash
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

/// One path that differs between two states.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change<'a> {
    pub path: &'a [u8],
    pub old: Option<&'a Entry>,
    pub new: Option<&'a Entry>,
}

/// Orders paths as the walk does: a folder comes just before what it holds.
pub(crate) fn walk_order(a: &[u8], b: &[u8]) -> std::cmp::Ordering {
    if a == b {
        return std::cmp::Ordering::Equal;
    }
    a.split(|&byte| byte == b'/')
        .cmp(b.split(|&byte| byte == b'/'))
}

/// Every path of two lists in walk order, with its entry in each.
pub(crate) fn pair<'a>(old: &'a [Entry], new: &'a [Entry]) -> impl Iterator<Item = Change<'a>> {
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (Some(a), Some(b)) => walk_order(&a.path, &b.path),
            (a, b) => a.is_none().cmp(&b.is_none()),
        };
        let (old, new) = (
            old.next_if(|_| order.is_le()),
            new.next_if(|_| order.is_ge()),
        );
        Some(Change {
            path: &old.or(new)?.path,
            old,
            new,
        })
    })
}

/// What differs, parents before children.
pub(crate) fn diff<'a>(old: &'a [Entry], new: &'a [Entry]) -> Vec<Change<'a>> {
    let differs = |change: &Change| match (change.old, change.new) {
        (Some(old), Some(new)) => !old.same_content(new) || old.mode != new.mode,
        _ => true,
    };
    pair(old, new).filter(differs).collect()
}

impl Snapshot {
    pub fn area(&self, area: Area) -> &[Entry] {
        &self.areas[area as usize]
    }

    pub fn find(&self, area: Area, path: &[u8]) -> Option<&Entry> {
        let entries = self.area(area);
        let at = entries
            .binary_search_by(|entry| walk_order(&entry.path, path))
            .ok()?;
        Some(&entries[at])
    }

    pub fn packs(&self) -> BTreeSet<u64> {
        let stored = self
            .areas
            .iter()
            .flatten()
            .filter(|entry| entry.blob.len > 0);
        let mut packs: Vec<_> = stored.map(|entry| entry.blob.pack).collect();
        packs.dedup();
        packs.into_iter().collect()
    }

    /// The files and links that git would see as changed since `earlier`.
    pub fn file_changes<'a>(&'a self, earlier: &'a Self) -> Vec<Change<'a>> {
        let file = |entry: Option<&'a Entry>| entry.filter(|entry| entry.has_bytes());
        let changes = diff(earlier.area(Area::Work), self.area(Area::Work)).into_iter();
        changes
            .map(|change| Change {
                old: file(change.old),
                new: file(change.new),
                ..change
            })
            .filter(|change| match (change.old, change.new) {
                (Some(old), Some(new)) => {
                    !old.same_content(new) || old.git_mode() != new.git_mode()
                }
                (old, new) => old.or(new).is_some(),
            })
            .collect()
    }

    pub fn same_state(&self, other: &Self) -> bool {
        self.refs == other.refs
            && Area::ALL
                .iter()
                .all(|&area| diff(self.area(area), other.area(area)).is_empty())
    }

    /// Makes these work tree paths as they are in `source`, with the folders that hold them.
    pub fn adopt<'a>(&mut self, source: &Self, paths: impl IntoIterator<Item = &'a [u8]>) {
        let mut adopted: HashMap<&[u8], Option<&Entry>> = HashMap::new();
        for path in paths {
            let slashes = path.iter().enumerate().filter(|(_, byte)| **byte == b'/');
            for parent in slashes.map(|(at, _)| &path[..at]) {
                let held = self
                    .find(Area::Work, parent)
                    .is_some_and(|dir| dir.kind == Kind::Dir);
                if let (false, Some(dir)) = (held, source.find(Area::Work, parent)) {
                    adopted.insert(parent, Some(dir));
                }
            }
            adopted.insert(path, source.find(Area::Work, path));
        }
        if !adopted.is_empty() {
            let entries = &mut self.areas[Area::Work as usize];
            entries.retain(|entry| !adopted.contains_key(entry.path.as_slice()));
            entries.extend(adopted.into_values().flatten().cloned());
            entries.sort_by(|a, b| walk_order(&a.path, &b.path));
        }
    }
}
