//! A snapshot: the roots of its trees, and what it leaves out.

use crate::left_out::{Identity, LeftSet};
use crate::objects::Objects;
use crate::place::version_1_held;
use crate::{Area, Id, LeftOut, Move, Why};
use samrun_core::Result;
use samrun_core::error::Cannot;
use serde::{Deserialize, Serialize};

/// The true bytes and modes of a work tree and its git directory at one time. Git is not asked what
/// the files hold, since attributes, filters and index flags bend its answer.
///
/// Trees hold stat data too, so only a diff can say whether two snapshots are the same state.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// In order of path.
    pub left_out: Vec<LeftOut>,
    /// The caller's own part of the state, such as the refs.
    pub attachment: Vec<u8>,
    /// The top folder of each [`Area`].
    pub(crate) roots: [Id; 3],
    /// A folder that names the git objects and LFS content that are kept as hard links.
    pub(crate) links: Id,
    /// Version 1 of the store held only some of git's files.
    pub(crate) from_version_1: bool,
    /// The folders in which a killed write left displaced files. This is not stored.
    pub(crate) leftovers: Vec<(Area, Vec<u8>)>,
}

impl Snapshot {
    pub(crate) fn root(&self, area: Area) -> Id {
        self.roots[area as usize]
    }

    /// Whether the snapshot can say what was at this path, be that nothing.
    pub fn covers(&self, area: Area, path: &[u8]) -> bool {
        match area {
            Area::Work => !LeftSet::new(&self.left_out).hides(path),
            _ => !self.from_version_1 || version_1_held(area, path),
        }
    }

    /// Whether a killed write left files behind, which the next write saves and clears.
    pub fn has_leftovers(&self) -> bool {
        !self.leftovers.is_empty()
    }

    fn left_out_at(&self, path: &[u8]) -> Option<&LeftOut> {
        self.left_out.iter().find(|left| left.path == path)
    }

    /// The large paths of `target` that are now elsewhere, with nothing in their old place.
    pub fn moves_to(&self, target: &Self) -> Vec<Move> {
        let mut moves = Vec::new();
        for then in &target.left_out {
            let is_large = then.why == Why::Large && then.identity.is_some();
            if !is_large || self.left_out_at(&then.path).is_some() {
                continue;
            }
            let moved = self
                .left_out
                .iter()
                .find(|now| now.identity == then.identity);
            moves.extend(moved.map(|now| Move {
                from: now.path.clone(),
                to: then.path.clone(),
            }));
        }
        moves
    }

    /// The large paths and work trees of `target` that are gone or emptied, and not merely moved.
    pub fn vanished_since(&self, target: &Self) -> Vec<LeftOut> {
        let moves = self.moves_to(target);
        let has_vanished = |then: &&LeftOut| {
            matches!(then.why, Why::Large | Why::OtherWorktree)
                && !then.is_empty
                && self.left_out_at(&then.path).is_none_or(|now| now.is_empty)
                && !moves.iter().any(|moved| moved.to == then.path)
        };
        target
            .left_out
            .iter()
            .filter(has_vanished)
            .cloned()
            .collect()
    }
}

/// Stored with postcard, which has no field names: a change here is a new variant.
#[derive(Serialize, Deserialize)]
enum StoredSnapshot {
    Version2 {
        roots: [[u8; 32]; 3],
        links: [u8; 32],
        /// Apart from the snapshot, so that these two are kept once while they stay the same.
        left_out: StoredBytes,
        attachment: StoredBytes,
        from_version_1: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct StoredBytes {
    id: [u8; 32],
    size: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredLeftOut {
    #[serde(with = "serde_bytes")]
    path: Vec<u8>,
    /// A position in [`STORED_REASONS`], plus [`FOLDER`] for a folder.
    why: usize,
    identity: Option<(u64, i64)>,
    is_empty: bool,
}

const FOLDER: usize = 64;

/// Only ever add to the end of this.
const STORED_REASONS: [Why; 10] = [
    Why::Large,
    Why::Excluded,
    Why::OtherFileSystem,
    Why::OtherWorktree,
    Why::Unreadable,
    Why::Forbidden,
    Why::Changing,
    Why::OpenForWriting,
    Why::OwnOutput,
    Why::Database,
];

impl From<&LeftOut> for StoredLeftOut {
    fn from(left: &LeftOut) -> Self {
        Self {
            path: left.path.clone(),
            why: STORED_REASONS
                .iter()
                .take_while(|why| **why != left.why)
                .count()
                + if left.is_folder { FOLDER } else { 0 },
            identity: left
                .identity
                .map(|identity| (identity.inode, identity.born)),
            is_empty: left.is_empty,
        }
    }
}

impl From<StoredLeftOut> for LeftOut {
    fn from(stored: StoredLeftOut) -> Self {
        Self {
            path: stored.path,
            // Whatever a later samrun's reason was, the path is still to be left alone.
            why: STORED_REASONS
                .get(stored.why % FOLDER)
                .copied()
                .unwrap_or(Why::Excluded),
            identity: stored
                .identity
                .map(|(inode, born)| Identity { inode, born }),
            is_folder: stored.why >= FOLDER,
            is_empty: stored.is_empty,
        }
    }
}

/// What a stored snapshot refers to.
pub(crate) struct References {
    /// Each with its size.
    pub contents: [(Id, u64); 2],
    pub roots: [Id; 3],
    pub links: Id,
}

impl Objects {
    fn put_bytes(&self, bytes: &[u8]) -> Result<StoredBytes> {
        Ok(StoredBytes {
            id: self.put(bytes)?.0,
            size: bytes.len() as u64,
        })
    }

    pub fn put_snapshot(&self, snapshot: &Snapshot) -> Result<Id> {
        // End to end, so that none at all need no object.
        let mut left_out = Vec::new();
        for left in snapshot.left_out.iter().map(StoredLeftOut::from) {
            left_out = postcard::to_extend(&left, left_out).cannot("write to", self.folder())?;
        }

        let stored = StoredSnapshot::Version2 {
            roots: snapshot.roots.map(|root| root.0),
            links: snapshot.links.0,
            left_out: self.put_bytes(&left_out)?,
            attachment: self.put_bytes(&snapshot.attachment)?,
            from_version_1: snapshot.from_version_1,
        };
        self.put(&postcard::to_stdvec(&stored).cannot("write to", self.folder())?)
    }

    fn read_stored_snapshot(&self, id: Id) -> Result<StoredSnapshot> {
        postcard::from_bytes(&self.read(id)?).cannot("read a snapshot in", self.folder())
    }

    fn read_left_out(&self, id: Id) -> Result<Vec<LeftOut>> {
        let bytes = self.read(id)?;
        let mut rest = bytes.as_slice();
        let mut left_out = Vec::new();

        while !rest.is_empty() {
            let taken = postcard::take_from_bytes::<StoredLeftOut>(rest);
            let (left, later) = taken.cannot("read a snapshot in", self.folder())?;
            left_out.push(left.into());
            rest = later;
        }
        Ok(left_out)
    }

    pub fn read_snapshot(&self, id: Id) -> Result<Snapshot> {
        let StoredSnapshot::Version2 {
            roots,
            links,
            left_out,
            attachment,
            from_version_1,
        } = self.read_stored_snapshot(id)?;

        Ok(Snapshot {
            left_out: self.read_left_out(Id(left_out.id))?,
            attachment: self.read(Id(attachment.id))?,
            roots: roots.map(Id),
            links: Id(links),
            from_version_1,
            leftovers: Vec::new(),
        })
    }

    pub fn snapshot_references(&self, id: Id) -> Result<References> {
        let StoredSnapshot::Version2 {
            roots,
            links,
            left_out,
            attachment,
            ..
        } = self.read_stored_snapshot(id)?;
        let contents = [left_out, attachment].map(|bytes| (Id(bytes.id), bytes.size));
        Ok(References {
            contents,
            roots: roots.map(Id),
            links: Id(links),
        })
    }
}
