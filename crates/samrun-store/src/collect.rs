//! Follows snapshots to all that they need: to tell which are damaged, and to drop all else.

use crate::disk::{names_in, remove_file};
use crate::links::link_name;
use crate::objects::Objects;
use crate::{Id, Store};
use samrun_core::{Error, Result};
use std::collections::{HashMap, HashSet};

/// What some snapshots need. Each folder and content is followed once, however many share it.
struct Needs<'a> {
    objects: &'a Objects,
    /// Contents are apart from folders, as a file may have the very bytes of a node.
    contents: HashMap<Id, Result<()>>,
    folders: HashMap<Id, Result<()>>,
    ids: HashSet<Id>,
    links: HashSet<String>,
}

impl<'a> Needs<'a> {
    fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            contents: HashMap::new(),
            folders: HashMap::new(),
            ids: HashSet::new(),
            links: HashSet::new(),
        }
    }

    /// Follows all that can be followed, and then fails if anything was missing.
    fn snapshot(&mut self, id: Id) -> Result<()> {
        self.ids.insert(id);
        let references = self.objects.snapshot_references(id)?;

        let mut outcome = Ok(());
        for (content, size) in references.contents {
            outcome = outcome.and(self.content(content, size));
        }
        for root in references.roots {
            outcome = outcome.and(self.folder(root));
        }

        let (named, read) = self.read_folder(references.links);
        self.links.extend(
            named
                .iter()
                .map(|(path, entry)| link_name(path, entry.size)),
        );
        outcome.and(read)
    }

    /// The children, as far as they can be read.
    fn read_folder(&mut self, id: Id) -> (crate::tree::Children, Result<()>) {
        let mut children = Vec::new();
        let read = self
            .objects
            .read_pages(id, &mut |page| self.ids.extend([page]), &mut children);
        (children, read)
    }

    fn folder(&mut self, id: Id) -> Result<()> {
        if let Some(known) = self.folders.get(&id) {
            return known.clone();
        }

        let (children, mut outcome) = self.read_folder(id);
        for (_, entry) in children {
            if entry.is_dir() {
                outcome = outcome.and(self.folder(entry.id));
            } else if entry.has_bytes() {
                outcome = outcome.and(self.content(entry.id, entry.size));
            }
        }
        self.folders.insert(id, outcome.clone());
        outcome
    }

    fn content(&mut self, id: Id, size: u64) -> Result<()> {
        if let Some(known) = self.contents.get(&id) {
            return known.clone();
        }

        let outcome = self.objects.parts(id, size).and_then(|parts| {
            self.ids.extend(&parts);
            parts
                .iter()
                .try_for_each(|part| self.objects.check_listed(*part))
        });
        self.contents.insert(id, outcome.clone());
        outcome
    }
}

impl Store {
    /// The snapshots that lack a folder or a content, each with the cause. Folders are read; the
    /// bytes of files are checked only when they are used.
    pub fn check(&self, ids: &[Id]) -> Vec<(Id, Error)> {
        let mut needs = Needs::new(&self.objects);
        let fault = |id: &Id| Some((*id, needs.snapshot(*id).err()?));
        ids.iter().filter_map(fault).collect()
    }

    /// Drops all that the live snapshots do not need, and all that is not yet saved. `live` is
    /// called when no other process uses the store, so none can add a snapshot that it misses.
    pub fn collect(&self, live: impl FnOnce() -> Result<Vec<Id>>) -> Result<()> {
        if !self.objects.folder().exists() {
            return Ok(());
        }
        let exclusive = self.objects.lock_exclusive()?;

        let mut needs = Needs::new(&self.objects);
        let mut is_whole = true;
        for id in live()? {
            is_whole &= needs.snapshot(id).is_ok();
        }

        // The caches go first: they may name a tree that is about to have holes.
        self.caches.clear()?;
        exclusive.retain(&needs.ids)?;
        for name in names_in(&self.links.folder)? {
            if !needs.links.contains(&*name.to_string_lossy()) {
                remove_file(&self.links.folder.join(name))?;
            }
        }

        // A broken pack may be all that a person has to mend a live snapshot from.
        if is_whole {
            exclusive.remove_broken_packs()?;
        }
        Ok(())
    }
}
