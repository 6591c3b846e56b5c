//! Drops most of what no snapshot needs, while other processes go on saving.
//!
//! Unlike [`Store::collect`], it follows snapshots and copies packs before it takes the store for
//! itself, leaves a pack with little waste as it is, and keeps the caches. So no snapshot waits for
//! long, or has to read the whole work tree again.

use crate::needs::Needs;
use crate::{Id, Store};
use samrun_core::Result;

/// The snapshots that are to stay.
pub struct Sweep<'a> {
    store: &'a Store,
    needs: Needs<'a>,
}

/// Measures what it would cost to keep more snapshots.
pub struct Trial<'a>(Sweep<'a>);

impl<'a> Sweep<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            needs: Needs::new(&store.objects),
        }
    }

    /// Fails if the snapshot is damaged: what lies behind the damage is unknown, and must not go.
    pub fn keep(&mut self, id: Id) -> Result<()> {
        self.needs.snapshot(id)
    }

    pub fn trial(&self) -> Trial<'a> {
        let mut needs = self.needs.clone();
        needs.new_ids.clear();
        needs.new_links.clear();
        Trial(Self { needs, ..*self })
    }

    /// Drops the rest. `newer` names the snapshots saved meanwhile, and is called when no other
    /// process uses the store. If that moment does not come, nothing is dropped and this is false.
    pub fn finish(mut self, newer: impl FnOnce() -> Result<Vec<Id>>) -> Result<bool> {
        let Store {
            objects,
            links,
            caches,
            ..
        } = self.store;
        if !objects.folder().exists() {
            return Ok(true);
        }
        let compaction = objects.begin_compaction(&self.needs.ids)?;

        let Some(exclusive) = objects.lock_exclusive()? else {
            return Ok(false);
        };
        for id in newer()? {
            self.keep(id)?;
        }
        let pinned = caches.pin(objects, &mut self.needs)?;
        exclusive.finish_compaction(compaction, &self.needs.ids)?;

        let before = links.stamp();
        links.retain(&self.needs.links)?;
        caches.renew(pinned, objects, [before, links.stamp()])?;
        Ok(true)
    }
}

impl Trial<'_> {
    /// The bytes that this snapshot needs and none before it did. A damaged one costs what can be
    /// reached of it.
    pub fn cost_of(&mut self, id: Id) -> Result<u64> {
        let Sweep { store, needs } = &mut self.0;
        let _ = needs.snapshot(id);

        let mut bytes = 0;
        for object in needs.new_ids.drain(..) {
            bytes += store.objects.stored_size(object)?;
        }
        for link in needs.new_links.drain(..) {
            bytes += store.links.size_of(link);
        }
        Ok(bytes)
    }
}
