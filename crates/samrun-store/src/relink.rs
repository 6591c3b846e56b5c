//! `git gc` writes the same objects into a new pack. Snapshots can then share that one, where each
//! would otherwise keep a copy of the whole history.

use crate::links::link_name;
use crate::{Snapshot, Store};
use samrun_core::Result;
use std::collections::BTreeMap;
use std::path::PathBuf;

impl Store {
    /// The files of git's objects that a snapshot keeps: git's path for each, and the store's.
    pub fn linked_objects(&self, snapshot: &Snapshot) -> Result<Vec<(Vec<u8>, PathBuf)>> {
        let linked = self.objects.read_folder(snapshot.links)?.into_iter();
        let located = linked.map(|(path, entry)| {
            let link = self.links.folder.join(link_name(&path, entry.size));
            (path, link)
        });
        Ok(located.collect())
    }

    /// The snapshot without the linked files that are `replaced`, and with all those of `newer`.
    pub fn relink(
        &self,
        snapshot: &Snapshot,
        newer: &Snapshot,
        replaced: impl Fn(&[u8]) -> bool,
    ) -> Result<Snapshot> {
        let mut linked = BTreeMap::from_iter(self.objects.read_folder(snapshot.links)?);
        linked.retain(|path, _| !replaced(path));
        linked.extend(self.objects.read_folder(newer.links)?);

        Ok(Snapshot {
            links: self.objects.put_folder(&Vec::from_iter(linked))?,
            ..snapshot.clone()
        })
    }
}
