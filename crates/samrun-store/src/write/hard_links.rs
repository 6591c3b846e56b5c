//! Keeps together the names that shared one file.

use crate::{Area, Change, Entry, Id, Snapshot, Store};
use samrun_core::Result;
use std::collections::{HashMap, HashSet};

/// For each file that had several names, the paths that hold it now.
#[derive(Default)]
pub(super) struct HardLinks(HashMap<(u64, Id), Vec<Vec<u8>>>);

fn key(entry: &Entry) -> Option<(u64, Id)> {
    Some((entry.hard_link?, entry.id))
}

impl HardLinks {
    /// Finds the other names of the files that are to be written, where those stay as they are.
    pub fn find(
        store: &Store,
        [now, target]: [&Snapshot; 2],
        area: Area,
        changes: &[Change],
    ) -> Result<Self> {
        let mut links = Self::default();
        let wanted: HashSet<_> = changes
            .iter()
            .filter_map(|change| key(&change.new?))
            .collect();
        if wanted.is_empty() {
            return Ok(links);
        }

        let changing: HashSet<_> = changes.iter().map(|change| &change.path).collect();
        for (path, entry) in store.list(target, area, b"")? {
            if key(&entry).is_some_and(|key| wanted.contains(&key))
                && !changing.contains(&path)
                && store
                    .find(now, area, &path)?
                    .is_some_and(|now| now.same_as(&entry))
            {
                links.add(&entry, path);
            }
        }
        Ok(links)
    }

    pub fn add(&mut self, entry: &Entry, path: Vec<u8>) {
        if let Some(key) = key(entry) {
            self.0.entry(key).or_default().push(path);
        }
    }

    /// A path that holds this file already.
    pub fn other_name(&self, entry: &Entry) -> Option<&[u8]> {
        Some(self.0.get(&key(entry)?)?.first()?)
    }

    /// Whether the file had several names, and now has only one.
    pub fn is_alone(&self, entry: &Entry) -> bool {
        let names = key(entry).and_then(|key| self.0.get(&key));
        names.is_some_and(|names| names.len() == 1)
    }
}
