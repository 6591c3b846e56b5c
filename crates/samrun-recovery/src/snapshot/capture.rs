//! Takes a snapshot, reading only the files that may have changed since the last one.

use super::walk::{Opened, Walk, stamp};
use super::{Area, Entry, Kind, Snapshot, pair};
use crate::repo::{Repo, as_path};
use crate::settle::Vanished;
use crate::store::Store;
use crate::store::packs::{Blob, PackWriter};
use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Below this many files, handing work to other threads costs more than it saves.
const PARALLEL_FROM: usize = 500;
const BUFFER: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The user's state, which must not be touched even to read it.
    Baseline,
    /// A state that the phase made: saved whole, even where it took permissions away.
    Save,
    /// A comparison: nothing is written to the store.
    Look,
}

pub(crate) struct Capture<'a> {
    pub repo: &'a Repo,
    pub store: &'a Store,
    pub purpose: Purpose,
    /// Any earlier snapshot whose bytes are in the store.
    pub earlier: &'a Snapshot,
    pub uncovered: &'a [Vec<u8>],
    pub nested: &'a [Vec<u8>],
}

/// A file to read, and the blob that it last had.
type Unread<'a> = (&'a mut Entry, Option<Blob>);

impl Capture<'_> {
    pub fn take(&self) -> Result<Snapshot> {
        Vanished::outwait(|vanished| {
            if self.purpose == Purpose::Look {
                return self.take_into(None, vanished);
            }
            let pack = PackWriter::new(self.store, self.store.next_id());
            self.take_into(Some(&pack), vanished)
                .inspect_err(|_| pack.discard())
        })
    }

    fn take_into(&self, pack: Option<&PackWriter>, vanished: &Vanished) -> Result<Snapshot> {
        let (repo, siblings) = (self.repo, self.repo.siblings());
        let mut snapshot = Snapshot {
            uncovered: self.uncovered.to_vec(),
            nested: self.nested.to_vec(),
            refs: repo.read_refs()?,
            sibling_heads: siblings
                .iter()
                .filter_map(|other| other.read_head().ok())
                .collect(),
            ..Snapshot::default()
        };
        let inside = siblings
            .iter()
            .filter_map(|other| other.top.strip_prefix(&repo.top).ok());
        snapshot
            .nested
            .extend(inside.map(|path| path.as_os_str().as_bytes().to_vec()));
        snapshot.nested.sort();
        snapshot.nested.dedup();
        if let Some(pack) = pack {
            snapshot.id = pack.id;
            snapshot.began = self.file_system_time()?;
            snapshot.head_log = repo.read_log("HEAD")?.len();
            snapshot.objects = self
                .store
                .keep_objects(repo, &self.earlier.objects, vanished)?;
        }
        let skipped = snapshot
            .uncovered
            .iter()
            .chain(&snapshot.nested)
            .map(Vec::as_slice)
            .collect();
        let [work, own, shared] = Area::ALL.map(|area| self.area(area, &skipped, pack, vanished));
        snapshot.areas = [work?, own?, shared?];
        pack.map_or(Ok(()), PackWriter::finish)?;
        Ok(snapshot)
    }

    /// A file changed from now on has a change time no earlier than this.
    fn file_system_time(&self) -> Result<i64> {
        let clock = self.store.dir.join("clock");
        let facts = File::create(&clock)
            .and_then(|clock| clock.metadata())
            .cannot("write", &clock)?;
        let same_clock = fs::metadata(&self.repo.top).is_ok_and(|top| top.dev() == facts.dev());
        // Another file system may round times down by as much as two seconds.
        Ok(stamp(&facts).changed - if same_clock { 0 } else { 2_000_000_000 })
    }

    fn area(
        &self,
        area: Area,
        skipped: &HashSet<&[u8]>,
        pack: Option<&PackWriter>,
        vanished: &Vanished,
    ) -> Result<Vec<Entry>> {
        let (base, earlier) = (area.base(self.repo), self.earlier.area(area));
        let none = HashSet::new();
        let walk = Walk {
            base,
            area,
            skipped: if area == Area::Work { skipped } else { &none },
            force: self.purpose != Purpose::Baseline,
            parallel: earlier.len() >= PARALLEL_FROM || (area == Area::Work && self.looks_large()),
            vanished,
        };
        let mut entries = walk.list(b"")?;
        let priors: Vec<_> = (pair(earlier, &entries).filter(|both| both.new.is_some()))
            .map(|both| both.old.map(|old| (old.kind, old.stamp, old.blob)))
            .collect();
        let closed: Vec<_> = (entries
            .iter()
            .filter(|entry| walk.force && entry.kind == Kind::Dir))
        .map(|dir| Opened::new(base, dir, 0o500))
        .collect();
        let mut unread = Vec::new();
        for (entry, prior) in entries
            .iter_mut()
            .zip(priors)
            .filter(|(entry, _)| entry.has_bytes())
        {
            match prior {
                // As in git: a file changed in the tick of the last capture may have changed again.
                Some((kind, stamp, blob))
                    if (kind, stamp) == (entry.kind, entry.stamp)
                        && stamp.changed < self.earlier.began =>
                {
                    entry.blob = blob;
                }
                _ => unread.push((entry, prior.map(|(_, _, blob)| blob))),
            }
        }
        let top = File::open(base).cannot("open", base)?;
        let reader = Reader {
            base,
            top: &top,
            force: walk.force,
            pack,
            vanished,
        };
        let read = match unread.len() >= PARALLEL_FROM {
            true => unread
                .par_chunks_mut(PARALLEL_FROM)
                .try_for_each(|batch| reader.read(batch)),
            false => reader.read(&mut unread),
        };
        // Children close before the parents that lead to them.
        closed.into_iter().rev().for_each(drop);
        read.map(|()| entries)
    }

    fn looks_large(&self) -> bool {
        let index = fs::metadata(self.repo.git_dir.join("index"));
        index.is_ok_and(|index| index.len() >= 80 * PARALLEL_FROM as u64)
    }
}

struct Reader<'a> {
    base: &'a Path,
    top: &'a File,
    force: bool,
    pack: Option<&'a PackWriter<'a>>,
    vanished: &'a Vanished,
}

impl Reader<'_> {
    /// Hashes the files, and saves those whose bytes are new. Small ones are written together.
    fn read(&self, batch: &mut [Unread]) -> Result<()> {
        let (mut buffer, mut buffered) = (Vec::new(), Vec::new());
        for (entry, prior) in batch {
            let path = as_path(&entry.path);
            let cannot = |cause| Err::<(), io::Error>(cause).cannot("read", self.base.join(path));
            let _opened = (self.force && entry.kind == Kind::File)
                .then(|| Opened::new(self.base, entry, 0o400));
            if entry.stamp.size > BUFFER as u64 {
                entry.blob = self.read_large(entry, *prior)?;
                continue;
            }
            let start = buffer.len();
            self.append(entry, &mut buffer).or_else(cannot)?;
            let (hash, len) = (
                blake3::hash(&buffer[start..]).into(),
                (buffer.len() - start) as u64,
            );
            match prior.filter(|prior| prior.hash == hash) {
                Some(prior) => {
                    entry.blob = prior;
                    buffer.truncate(start);
                }
                None => {
                    entry.blob = Blob {
                        hash,
                        len,
                        pack: 0,
                        offset: start as u64,
                    };
                    buffered.push(&mut entry.blob);
                }
            }
            if buffer.len() >= BUFFER {
                self.flush(&mut buffer, &mut buffered)?;
            }
        }
        self.flush(&mut buffer, &mut buffered)
    }

    fn open(&self, entry: &Entry) -> io::Result<File> {
        // If a link or a pipe has taken the file's place, neither follow nor wait.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let opened = rustix::fs::openat(self.top, as_path(&entry.path), flags, Mode::empty());
        self.vanished
            .watch(opened.map(File::from).map_err(io::Error::from))
    }

    fn append(&self, entry: &Entry, buffer: &mut Vec<u8>) -> io::Result<()> {
        if entry.kind == Kind::Link {
            let target = self
                .vanished
                .watch(fs::read_link(self.base.join(as_path(&entry.path))))?;
            buffer.extend_from_slice(target.as_os_str().as_bytes());
            return Ok(());
        }
        // The size is that of the listing, so bytes and stamp agree; and one read is enough.
        buffer.reserve(entry.stamp.size as usize);
        self.open(entry)?
            .take(entry.stamp.size)
            .read_to_end(buffer)
            .map(drop)
    }

    fn flush(&self, buffer: &mut Vec<u8>, buffered: &mut Vec<&mut Blob>) -> Result<()> {
        if let Some(pack) = self.pack.filter(|_| !buffer.is_empty()) {
            let start = pack.reserve(buffer.len() as u64);
            pack.write_at(buffer, start)?;
            for blob in buffered.iter_mut() {
                (blob.pack, blob.offset) = (pack.id, blob.offset + start);
            }
        }
        buffer.clear();
        buffered.clear();
        Ok(())
    }

    fn read_large(&self, entry: &Entry, prior: Option<Blob>) -> Result<Blob> {
        let size = entry.stamp.size;
        // A file that was only touched is common, and worth a first pass that copies nothing.
        if let Some(prior) = prior.filter(|prior| prior.len == size && self.pack.is_some())
            && self.stream(entry, None)?.hash == prior.hash
        {
            return Ok(prior);
        }
        self.stream(entry, self.pack)
    }

    fn stream(&self, entry: &Entry, pack: Option<&PackWriter>) -> Result<Blob> {
        let path = self.base.join(as_path(&entry.path));
        let mut file = self
            .open(entry)
            .cannot("read", &path)?
            .take(entry.stamp.size);
        let offset = pack.map_or(0, |pack| pack.reserve(entry.stamp.size));
        let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; BUFFER]);
        loop {
            let read = file.read(&mut buffer).cannot("read", &path)?;
            if read == 0 {
                let (hash, len) = (hasher.finalize().into(), hasher.count());
                return Ok(Blob {
                    hash,
                    len,
                    pack: pack.map_or(0, |pack| pack.id),
                    offset,
                });
            }
            if let Some(pack) = pack {
                pack.write_at(&buffer[..read], offset + hasher.count())?;
            }
            hasher.update(&buffer[..read]);
        }
    }
}
