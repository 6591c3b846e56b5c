//! Reads the files of a checkout, but for those whose stat data shows that they are unchanged.

use super::file_list::{Hash, Kind, Listed};
use super::{locked, paths, stat_cache};
use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use samrun_core::Result;
use samrun_recovery::Repo;
use samrun_store::as_path;
use samrun_sys::stat::{Clock, Facts, Stamp};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// The least number of files that is worth another thread.
const FILES_PER_THREAD: usize = 256;
const BUFFER: usize = 64 << 10;

/// One file, as it was read.
#[derive(Debug)]
pub(super) struct Entry {
    pub path: Vec<u8>,
    pub kind: Kind,
    pub hash: Hash,
    /// `None` for a file that was changed so lately that another change could leave the same stamp.
    pub stamp: Option<Stamp>,
}

impl Entry {
    pub fn listed(&self) -> Listed<'_> {
        Listed {
            path: &self.path,
            kind: self.kind,
            hash: self.hash,
        }
    }
}

/// Entries in the order of their paths.
pub(super) type Entries = Arc<Vec<Entry>>;

/// Reads one set of files again and again, each time with what the last time found.
#[derive(Debug)]
pub(super) struct Scanner {
    repo: Repo,
    cache_file: PathBuf,
    /// `None` until the cache file has been read.
    known: Mutex<Option<Entries>>,
    is_dirty: AtomicBool,
}

impl Scanner {
    pub fn new(repo: &Repo, cache_file: PathBuf) -> Self {
        Self {
            repo: repo.clone(),
            cache_file,
            known: Mutex::default(),
            is_dirty: AtomicBool::new(false),
        }
    }

    /// Reads what `list` names. While that runs, the files of the last scan are checked.
    pub fn scan(&self, list: impl FnOnce() -> Result<Vec<Vec<u8>>> + Send) -> Result<Entries> {
        let (paths, pass) = std::thread::scope(|scope| {
            let paths = scope.spawn(|| list().map(sorted));
            let pass = Pass::begin(&self.repo, self.known());
            (paths.join().expect("listing does not panic"), pass)
        });

        let entries = Arc::new(pass.read(paths?));
        if pass.has_read.into_inner() {
            self.is_dirty.store(true, Ordering::Relaxed);
        }
        *locked(&self.known) = Some(entries.clone());
        Ok(entries)
    }

    pub fn known(&self) -> Entries {
        let known = locked(&self.known).clone();
        known.unwrap_or_else(|| Arc::new(stat_cache::read(&self.cache_file, &self.repo.top)))
    }

    pub fn save(&self) {
        if self.is_dirty.swap(false, Ordering::Relaxed) {
            // Without it, the next run only takes longer.
            let _ = stat_cache::write(&self.cache_file, &self.repo.top, &self.known());
        }
    }
}

/// A path with a conflict is listed once for each side.
fn sorted(mut paths: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    // This sort is quick on git's list, which is two sorted runs.
    paths.sort();
    paths.dedup();
    paths
}

/// One look at the disk.
pub(super) struct Pass<'a> {
    repo: &'a Repo,
    /// Read when the first file is, since most passes read none.
    clock: OnceLock<Clock>,
    known: Entries,
    /// For each known entry, whether its stamp still holds.
    is_unchanged: Vec<bool>,
    /// Some file had to be read, and has a stamp that is worth keeping.
    has_read: AtomicBool,
}

/// What is at a path.
enum Found {
    File(Entry),
    Folder(Vec<u8>),
    Nothing,
}

impl<'a> Pass<'a> {
    pub fn begin(repo: &'a Repo, known: Entries) -> Self {
        let is_unchanged = known
            .par_iter()
            .with_min_len(FILES_PER_THREAD)
            .map_init(
                || Reader::new(&repo.top),
                |reader, entry| {
                    let now = reader.stat(&entry.path).map(|stat| stat.stamp());
                    entry.stamp.is_some() && entry.stamp == now.ok()
                },
            )
            .collect();

        Self {
            clock: OnceLock::new(),
            has_read: AtomicBool::new(false),
            repo,
            known,
            is_unchanged,
        }
    }

    /// The entries of these sorted paths, and of all that counts in the folders among them.
    pub fn read(&self, paths: Vec<Vec<u8>>) -> Vec<Entry> {
        let found: Vec<Found> = paths
            .into_par_iter()
            .with_min_len(FILES_PER_THREAD)
            .map_init(
                || (Reader::new(&self.repo.top), 0),
                |(reader, next), path| self.find(path, reader, next),
            )
            .collect();

        let mut folders = Vec::new();
        let mut entries: Vec<Entry> = found
            .into_iter()
            .filter_map(|found| match found {
                Found::File(entry) => Some(entry),
                Found::Folder(path) => {
                    folders.push(path);
                    None
                }
                Found::Nothing => None,
            })
            .collect();

        if !folders.is_empty() {
            let inside = folders
                .par_iter()
                .flat_map_iter(|folder| paths::inside(&self.repo.top, &self.repo.git, folder));
            entries.extend(self.read(sorted(inside.collect())));
            entries.sort_by(|a, b| a.path.cmp(&b.path));
            entries.dedup_by(|a, b| a.path == b.path);
        }
        entries
    }

    /// `next` is where in `known` the path most likely is, since both lists are sorted.
    fn find(&self, path: Vec<u8>, reader: &mut Reader, next: &mut usize) -> Found {
        let index = match self.known.get(*next) {
            Some(entry) if entry.path == path => Ok(*next),
            _ => self.known.binary_search_by(|entry| entry.path.cmp(&path)),
        };
        if let Ok(index) = index {
            *next = index + 1;
            if self.is_unchanged[index] {
                let known = &self.known[index];
                return Found::File(Entry { path, ..*known });
            }
        }

        // The stamp and the time are taken first, so that a write during the read leaves another stamp.
        let read = reader.stat(&path).and_then(|stat| {
            let clock = self.clock.get_or_init(|| Clock::read(&self.repo.git_dir));
            let (kind, hash) = reader.contents(&path, &stat)?;
            Ok((kind, hash, clock.has_passed(&stat).then(|| stat.stamp())))
        });
        let (kind, hash, stamp) = match read {
            Ok(read) => read,
            Err(Errno::ISDIR) => return Found::Folder(path),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Found::Nothing,
            Err(_) => (Kind::Unreadable, Hash::default(), None),
        };

        if stamp.is_some() && !self.has_read.load(Ordering::Relaxed) {
            self.has_read.store(true, Ordering::Relaxed);
        }
        Found::File(Entry {
            path,
            kind,
            hash,
            stamp,
        })
    }
}

/// Reads files on one thread. It keeps the last file's folder open, which spares the system the
/// walk down to each file.
struct Reader<'a> {
    top: &'a Path,
    folder: Option<(Vec<u8>, OwnedFd)>,
    buffer: Vec<u8>,
}

impl<'a> Reader<'a> {
    fn new(top: &'a Path) -> Self {
        Self {
            top,
            folder: None,
            buffer: Vec::new(),
        }
    }

    /// The path's folder, and its name there.
    fn locate<'p>(&mut self, path: &'p [u8]) -> rustix::io::Result<(&OwnedFd, &'p [u8])> {
        let (parent, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |at| at + 1));

        let folder = match self.folder.take() {
            Some(open) if open.0 == parent => open,
            _ => {
                let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
                let full = self.top.join(as_path(parent));
                let opened = rustix::fs::openat(CWD, full, flags, Mode::empty())?;
                (parent.to_vec(), opened)
            }
        };
        Ok((&self.folder.insert(folder).1, name))
    }

    fn stat(&mut self, path: &[u8]) -> rustix::io::Result<Facts> {
        let (folder, name) = self.locate(path)?;
        rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map(Facts::from)
    }

    fn contents(&mut self, path: &[u8], stat: &Facts) -> rustix::io::Result<(Kind, Hash)> {
        let (folder, name) = self.locate(path)?;
        match stat.file_type {
            FileType::Directory => Err(Errno::ISDIR),
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(folder, name, Vec::new())?;
                Ok((Kind::Link, shortened(blake3::hash(target.as_bytes()))))
            }
            FileType::RegularFile => {
                // If a link or a pipe has just taken the file's place, this neither follows nor waits.
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let file = rustix::fs::openat(folder, name, flags, Mode::empty())?;
                let kind = if stat.mode & 0o100 == 0 {
                    Kind::File
                } else {
                    Kind::Executable
                };
                Ok((kind, self.hash(&file, stat.size)?))
            }
            _ => Ok((Kind::Special, Hash::default())),
        }
    }

    fn hash(&mut self, file: &OwnedFd, size: u64) -> rustix::io::Result<Hash> {
        self.buffer.resize(BUFFER, 0);
        let mut hasher = blake3::Hasher::new();
        loop {
            let read = rustix::io::retry_on_intr(|| rustix::io::read(file, &mut self.buffer[..]))?;
            hasher.update(&self.buffer[..read]);

            // For most files, this saves the call that would find the end.
            if read == 0 || (read < BUFFER && hasher.count() == size) {
                return Ok(shortened(hasher.finalize()));
            }
        }
    }
}

fn shortened(hash: blake3::Hash) -> Hash {
    *hash.as_bytes().first_chunk().expect("it has 32 bytes")
}
