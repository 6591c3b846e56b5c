//! Tells which snapshots are damaged, and drops every byte that none needs.

use crate::needs::Needs;
use crate::{Id, Store};
use samrun_core::{Error, Result};

impl Store {
    /// The snapshots that lack a folder or a content, each with the cause. Folders are read, and the
    /// bytes of files too once damage has been met.
    pub fn check(&self, ids: &[Id]) -> Vec<(Id, Error)> {
        let marker = self.objects.damage_marker();
        let mut needs = Needs::new(&self.objects);
        needs.reads_bytes = marker.exists();

        let fault = |id: &Id| Some((*id, needs.snapshot(*id).err()?));
        let faults: Vec<_> = ids.iter().filter_map(fault).collect();
        if faults.is_empty() {
            // If it stays, the next check is only slower.
            let _ = std::fs::remove_file(marker);
        }
        faults
    }

    /// Drops all that the live snapshots do not need, and all that is not yet saved. `live` is
    /// called when no other process uses the store, so none can add a snapshot that it misses.
    pub fn collect(&self, live: impl FnOnce() -> Result<Vec<Id>>) -> Result<()> {
        if !self.objects.folder().exists() {
            return Ok(());
        }
        let Some(exclusive) = self.objects.lock_exclusive()? else {
            let error = Error::refused("another samrun is using the store");
            return Err(error.hint("try again when it has finished"));
        };

        let mut needs = Needs::new(&self.objects);
        let mut is_whole = true;
        for id in live()? {
            is_whole &= needs.snapshot(id).is_ok();
        }

        // The caches go first: they may name a tree that is about to have holes.
        self.caches.clear()?;
        exclusive.retain(&needs.ids)?;
        self.links.retain(&needs.links)?;

        // A broken pack may be all that a person has to fix a live snapshot from.
        if is_whole {
            exclusive.remove_broken_packs()?;
        }
        Ok(())
    }
}
