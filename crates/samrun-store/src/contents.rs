//! Bytes by their hash and nothing else, for a cache that knows by itself what they are.

use crate::Id;
use crate::objects::Objects;
use samrun_core::Result;
use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

/// Nothing is synced, and all is checked when it is read. From its first use until it is dropped, no
/// other process can drop contents.
pub struct Contents(Objects);

impl Contents {
    /// Touches no file.
    pub fn new(folder: PathBuf) -> Self {
        Self(Objects::new(folder, false))
    }

    /// The bytes are lost unless [`Self::flush`] follows.
    pub fn put(&self, bytes: &[u8]) -> Result<Id> {
        self.0.put(bytes)
    }

    pub fn flush(&self) -> Result<()> {
        self.0.flush()?;
        self.0.merge_small_packs()
    }

    pub fn read(&self, id: Id) -> Result<Vec<u8>> {
        self.0.read(id)
    }

    /// Fails unless the whole content is there and sound.
    pub fn verify(&self, id: Id) -> Result<()> {
        self.0.verify(id)
    }

    pub fn copy(&self, id: Id, to: &mut dyn Write) -> io::Result<()> {
        self.0.copy(id, to).map_err(io::Error::other)?
    }

    /// Drops all but the contents that `live` names, each with its size. It is called when no other
    /// process uses the folder. If one keeps using it, nothing is dropped.
    pub fn retain(&self, live: impl FnOnce() -> Vec<(Id, u64)>) -> Result<()> {
        let Some(exclusive) = self.0.lock_exclusive()? else {
            return Ok(());
        };

        // What is left of a damaged content is of no use.
        let parts = live().into_iter().map(|(id, size)| self.0.parts(id, size));
        let needed: HashSet<Id> = parts.flatten().flatten().collect();
        exclusive.retain(&needed)?;
        exclusive.remove_broken_packs()
    }
}
