//! The bytes of saved files. Each capture appends what is new to one file of its own, since
//! creating a file for each would cost more than reading the tree.

use super::{Store, create_private};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub hash: [u8; 32],
    pub len: u64,
    /// 0 when the bytes were only hashed.
    pub pack: u64,
    pub offset: u64,
}

/// A pack being written, by any number of threads.
pub(crate) struct PackWriter<'a> {
    store: &'a Store,
    pub id: u64,
    file: OnceLock<Result<File>>,
    end: AtomicU64,
}

impl<'a> PackWriter<'a> {
    pub fn new(store: &'a Store, id: u64) -> Self {
        Self {
            store,
            id,
            file: OnceLock::new(),
            end: AtomicU64::new(0),
        }
    }

    fn path(&self) -> PathBuf {
        self.store.dir.join(format!("packs/{}", self.id))
    }

    /// Sets `len` bytes aside and returns where they start.
    pub fn reserve(&self, len: u64) -> u64 {
        self.end.fetch_add(len, Ordering::Relaxed)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let create = || {
            self.store
                .folder("packs")
                .and_then(|_| create_private(&self.path()))
        };
        let file = self
            .file
            .get_or_init(create)
            .as_ref()
            .map_err(Error::clone)?;
        crate::crash::point();
        file.write_all_at(bytes, offset)
            .cannot("write", self.path())
    }

    pub fn finish(&self) -> Result<()> {
        match self.file.get() {
            Some(Ok(file)) if self.store.sync => {
                file.sync_data().cannot("write", self.path())?;
                self.store.sync_folder("packs")
            }
            _ => Ok(()),
        }
    }

    /// Gives back the room that a failed capture took.
    pub fn discard(&self) {
        let _ = std::fs::remove_file(self.path());
    }
}

impl Store {
    pub(super) fn sync_folder(&self, name: &str) -> Result<()> {
        let dir = self.dir.join(name);
        File::open(&dir)
            .and_then(|dir| dir.sync_all())
            .cannot("sync", &dir)
    }

    fn open_blob(&self, blob: &Blob) -> io::Result<Box<dyn Read>> {
        if blob.len == 0 {
            return Ok(Box::new(io::empty()));
        }
        let mut pack = File::open(self.dir.join(format!("packs/{}", blob.pack)))?;
        pack.seek(SeekFrom::Start(blob.offset))?;
        Ok(Box::new(pack.take(blob.len)))
    }

    pub fn copy_blob(&self, blob: &Blob, to: &mut impl Write) -> io::Result<()> {
        io::copy(&mut self.open_blob(blob)?, to).map(drop)
    }

    /// The first `limit` bytes.
    pub fn read_blob(&self, blob: &Blob, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self
            .open_blob(blob)
            .and_then(|blob| blob.take(limit).read_to_end(&mut bytes));
        read.cannot("read a pack in", &self.dir)?;
        Ok(bytes)
    }

    pub fn blob_is_whole(&self, blob: &Blob) -> bool {
        let mut hasher = blake3::Hasher::new();
        self.copy_blob(blob, &mut hasher).is_ok() && hasher.finalize() == blob.hash
    }
}
