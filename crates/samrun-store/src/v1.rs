//! Reads version 1 of the store, which listed every path in each snapshot.
//!
//! ```text
//! snapshots/ID   a header, the snapshot in postcard, and a hash of both
//! packs/ID       the bytes of files, end to end
//! objects/       hard links to git's object files
//! ```

use crate::disk::{create_private_folder, locked, names_in, remove_file, sync_folder};
use crate::left_out::Identity;
use crate::place::SPARSE_PATTERNS;
use crate::{Area, Entry, Id, Kind, LeftOut, Place, Snapshot, Store, Why, as_path};
use samrun_core::Result;
use samrun_core::error::Cannot;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Seek, SeekFrom};
use std::path::Path;

const HEADER: &[u8] = b"samrun snapshot 1\n";

/// A snapshot of version 1: its files as a snapshot of today, and the rest as it was stored.
pub struct Imported {
    pub snapshot: Snapshot,
    /// The file system's time when it was taken, in nanoseconds.
    pub began: i64,
    pub refs: Refs,
    /// What the other work trees had checked out.
    pub sibling_heads: Vec<String>,
    /// The length of HEAD's log.
    pub head_log: usize,
    /// The number of failure records written so far.
    pub records: usize,
}

#[derive(Deserialize)]
pub struct Refs {
    /// An object id, or `ref: NAME`; so are the values of `all`.
    pub head: String,
    pub all: BTreeMap<String, String>,
    /// Oldest first.
    pub stash: Vec<LogEntry>,
}

#[derive(Deserialize)]
pub struct LogEntry {
    pub id: String,
    /// `Name <email> seconds zone`
    pub who: String,
    pub message: String,
}

#[derive(Deserialize)]
struct OldSnapshot {
    _id: u64,
    began: i64,
    /// The work tree, its own git files, and the shared ones.
    areas: [Vec<OldEntry>; 3],
    uncovered: Vec<Vec<u8>>,
    nested: Vec<Vec<u8>>,
    refs: Refs,
    sibling_heads: Vec<String>,
    head_log: usize,
    objects: Vec<String>,
    records: usize,
}

#[derive(Deserialize)]
struct OldEntry {
    #[serde(with = "serde_bytes")]
    path: Vec<u8>,
    kind: OldKind,
    mode: u32,
    modified: i64,
    _rest_of_stamp: (i64, u64, u64),
    hash: [u8; 32],
    len: u64,
    pack: u64,
    offset: u64,
}

#[derive(Deserialize)]
enum OldKind {
    Dir,
    File,
    Link,
    Special,
}

fn numbered(folder: &Path) -> Vec<u64> {
    let names = names_in(folder).unwrap_or_default();
    let mut ids: Vec<_> = names
        .iter()
        .filter_map(|name| name.to_str()?.parse().ok())
        .collect();
    ids.sort_unstable();
    ids
}

/// The snapshots in a store of version 1, oldest first.
pub fn ids(old_dir: &Path) -> Vec<u64> {
    numbered(&old_dir.join("snapshots"))
}

/// Removes the snapshots, packs and links of version 1. If it is killed, run it again.
pub fn remove(old_dir: &Path) -> Result<()> {
    let objects = old_dir.join("objects");
    for name in names_in(&objects)? {
        remove_file(&objects.join(name))?;
    }
    // Snapshots last, since they are the sign that there is something to remove.
    for folder in ["packs", "snapshots"] {
        for id in numbered(&old_dir.join(folder)) {
            remove_file(&old_dir.join(folder).join(id.to_string()))?;
        }
    }

    for folder in ["objects", "snapshots"] {
        // One that holds anything else is not ours to empty.
        let _ = fs::remove_dir(old_dir.join(folder));
    }
    Ok(())
}

/// `None` if the snapshot is missing or damaged.
fn read(old_dir: &Path, id: u64) -> Result<Option<OldSnapshot>> {
    let file = old_dir.join(format!("snapshots/{id}"));
    let bytes = match fs::read(&file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.cannot("read", &file)?,
    };

    let body = match bytes.split_last_chunk::<32>() {
        Some((body, checksum)) if blake3::hash(body) == *checksum => body.strip_prefix(HEADER),
        _ => None,
    };
    body.map(postcard::from_bytes)
        .transpose()
        .cannot("read", &file)
}

impl Store {
    /// Brings one snapshot over; it is not yet saved. `None` if version 1 had lost it. Bytes that it
    /// had lost stay missing, which costs only a rollback or restore that needs them. After an error, such as a
    /// full disk, version 1 must stay.
    pub fn import_v1(&self, place: &Place, old_dir: &Path, id: u64) -> Result<Option<Imported>> {
        let Some(old) = read(old_dir, id)? else {
            return Ok(None);
        };
        let mut snapshot = Snapshot {
            from_version_1: true,
            links: self.import_links(old_dir, &old.objects)?,
            left_out: import_left_out(place, old.uncovered, old.nested),
            ..Snapshot::default()
        };

        let [work, mut own, mut shared] = old.areas;
        if !place.is_linked() {
            shared.extend(own.extract_if(.., |entry| entry.path == SPARSE_PATTERNS));
        }
        for (area, entries) in [(Area::Work, work), (Area::Own, own), (Area::Shared, shared)] {
            let mut edits = Vec::with_capacity(entries.len());
            for old in entries {
                let entry = self.import_entry(old_dir, &old)?;
                edits.push((old.path, Some(entry)));
            }
            snapshot = self.edit(&snapshot, area, edits)?;
        }

        Ok(Some(Imported {
            snapshot,
            began: old.began,
            refs: old.refs,
            sibling_heads: old.sibling_heads,
            head_log: old.head_log,
            records: old.records,
        }))
    }

    fn import_entry(&self, old_dir: &Path, old: &OldEntry) -> Result<Entry> {
        let id = Id(old.hash);
        let entry = match old.kind {
            OldKind::Dir => return Ok(Entry::dir(old.mode)),
            OldKind::Special => return Ok(Entry::new(Kind::Special, old.mode, Id::default(), 0)),
            OldKind::Link => Entry::new(Kind::Link, 0, id, old.len),
            OldKind::File => Entry {
                modified: old.modified,
                ..Entry::new(Kind::File, old.mode, id, old.len)
            },
        };
        if old.len == 0 || locked(&self.imported).contains(&id) {
            return Ok(entry);
        }

        let path = old_dir.join(format!("packs/{}", old.pack));
        let mut pack = match File::open(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(entry),
            pack => pack.cannot("read", &path)?,
        };
        pack.seek(SeekFrom::Start(old.offset))
            .cannot("read", &path)?;
        let (stored, _) = self
            .objects
            .put_stream(pack, old.len)?
            .cannot("read", &path)?;

        locked(&self.imported).insert(stored);
        Ok(entry)
    }

    fn import_links(&self, old_dir: &Path, objects: &[String]) -> Result<Id> {
        create_private_folder(&self.links.folder)?;
        let mut kept = Vec::new();

        for object in objects {
            let from = old_dir.join("objects").join(object.replace('/', "-"));
            let path = format!("objects/{object}").into_bytes();
            let entry = match self.links.keep_one(&from, &path) {
                // Still listed, so that a rollback or restore that misses it says so.
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    Entry::new(Kind::Special, 0, Id::default(), 0)
                }
                entry => entry.cannot("keep", &from)?,
            };
            kept.push((path, entry));
        }
        if self.durable {
            sync_folder(&self.links.folder)?;
        }

        kept.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.objects.put_folder(&kept)
    }
}

fn import_left_out(place: &Place, large: Vec<Vec<u8>>, worktrees: Vec<Vec<u8>>) -> Vec<LeftOut> {
    // Version 1 recorded no identity, so whatever is at the path now is taken to be the same.
    let large = large.into_iter().map(|path| LeftOut {
        identity: Identity::of(&place.top.join(as_path(&path))),
        ..LeftOut::new(path, Why::Large)
    });
    let worktrees = worktrees
        .into_iter()
        .filter(|path| !path.starts_with(b".git/"));
    let worktrees = worktrees.map(|path| LeftOut::new(path, Why::OtherWorktree));

    let mut left_out: Vec<_> = large.chain(worktrees).collect();
    left_out.sort_by(|a, b| a.path.cmp(&b.path));
    left_out
}
