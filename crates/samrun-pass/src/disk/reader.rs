//! One look at the disk, from any number of threads.

use super::{Digest, Disk, Found, State, Type, each_piece, open};
use crate::job::variables_in_file;
use crate::moved::without_top;
use crate::{Hash, hash_of};
use rustix::fs::{Mode, OFlags};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sys::stat::{Clock, Facts};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};

/// The folder of the last file that one thread read.
#[derive(Default)]
pub(crate) struct OpenFolder {
    name: Vec<u8>,
    open: Option<OwnedFd>,
}

#[derive(Debug)]
pub(crate) struct Reader {
    disk: Arc<Disk>,
    top: File,
    /// Read when the first file is, since most looks read none.
    clock: OnceLock<Clock>,
}

impl Reader {
    pub fn new(disk: &Arc<Disk>) -> Result<Self> {
        Ok(Self {
            disk: disk.clone(),
            top: File::open(&disk.top).cannot("open", &disk.top)?,
            clock: OnceLock::new(),
        })
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Facts> {
        Facts::at(&self.top, name)
    }

    /// The type, mode and owner, and a link's target.
    pub fn probe(&self, name: &[u8]) -> State {
        match self.stat(name) {
            Ok(facts) => self.state(name, &facts),
            Err(cause) => missing(&cause),
        }
    }

    /// The same with the hash of a file's bytes.
    pub fn read(&self, name: &[u8]) -> Found {
        self.found(name, self.stat(name))
    }

    /// The same, and quicker for one file after another in the same folder.
    pub fn read_in(&self, folder: &mut OpenFolder, name: &[u8]) -> Found {
        let Some(end) = memchr::memrchr(b'/', name) else {
            return self.read(name);
        };
        if folder.name != name[..end] {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            folder.open = rustix::fs::openat(&self.top, &name[..end], flags, Mode::empty()).ok();
            folder.name = name[..end].to_vec();
        }

        match &folder.open {
            Some(open) => self.found(name, Facts::at(open, &name[end + 1..])),
            None => self.read(name),
        }
    }

    /// The hash of all that `list` finds in a folder, which is not called while that keeps its stamp.
    pub fn hash_of_entries(&self, name: &[u8], list: impl FnOnce() -> Vec<u8>) -> Option<Hash> {
        let facts = self.stat(name).ok()?;
        if let Some(known) = self.disk.stamps.get(name, &facts) {
            return Some(known.hash);
        }

        let clock = *self.clock.get_or_init(|| self.disk.clock());
        let hash = hash_of(&list());
        // The entries of the system's folders change with no sign in their stamps.
        if !name.starts_with(b"/") && clock.has_passed(&facts) && self.stat(name).ok()? == facts {
            let needs_scan = false;
            self.disk
                .stamps
                .put(name, &facts, Digest { hash, needs_scan });
        }
        Some(hash)
    }

    fn found(&self, name: &[u8], facts: io::Result<Facts>) -> Found {
        let facts = match facts {
            Ok(facts) => facts,
            Err(cause) => {
                let mut state = missing(&cause);
                if cause.kind() == ErrorKind::PermissionDenied {
                    state.kind = Type::Unreadable;
                }
                return Found {
                    state,
                    ..Found::default()
                };
            }
        };

        let mut found = Found {
            state: self.state(name, &facts),
            needs_scan: false,
            changed: facts.changed,
        };
        if facts.is_file() {
            match self.digest(name, &facts) {
                Ok(digest) => {
                    (found.state.hash, found.needs_scan) = (digest.hash, digest.needs_scan)
                }
                Err(_) => found.state.kind = Type::Unreadable,
            }
        }
        found
    }

    /// The bytes of a regular file, if it has at most `limit`.
    pub fn bytes(&self, name: &[u8], limit: u64) -> io::Result<Vec<u8>> {
        let file = open(&self.top, name)?;
        let facts = Facts::of_open(&file)?;
        if !facts.is_file() || facts.size > limit {
            return Err(ErrorKind::FileTooLarge.into());
        }
        read_all(file, facts.size)
    }

    /// The variables of the job that a regular file names.
    pub fn variables(&self, name: &[u8]) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        // One that is gone was removed by the command, or else counts as disturbed.
        let _ = open(&self.top, name).and_then(|file| {
            let size = Facts::of_open(&file)?.size;
            each_piece(&file, size, |piece, _| {
                found.extend(variables_in_file(name, piece))
            })
        });
        found
    }

    fn state(&self, name: &[u8], facts: &Facts) -> State {
        let state = State::of(Some(facts));
        if state.kind != Type::Link {
            return state;
        }
        match rustix::fs::readlinkat(&self.top, name, Vec::new()) {
            Ok(target) => state.with_hash(hash_of(&without_top(target.as_bytes(), &self.disk.top))),
            Err(cause) => missing(&cause.into()),
        }
    }

    fn digest(&self, name: &[u8], facts: &Facts) -> io::Result<Digest> {
        if let Some(known) = self.disk.stamps.get(name, facts) {
            return Ok(known);
        }

        let clock = *self.clock.get_or_init(|| self.disk.clock());
        let file = open(&self.top, name)?;
        Ok(self.disk.read_and_stamp(name, &file, facts, clock)?.0)
    }
}

fn missing(cause: &io::Error) -> State {
    let kind = match cause.kind() {
        ErrorKind::NotFound => Type::Absent,
        _ => Type::OutOfReach,
    };
    State {
        kind,
        ..State::default()
    }
}

/// `take` spares the calls with which a `File` would ask for its size again.
fn read_all(file: File, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}
