//! Follows snapshots to all that they need.

use crate::Id;
use crate::links::link_name;
use crate::objects::Objects;
use crate::tree::Children;
use samrun_core::Result;
use std::collections::{HashMap, HashSet};

/// What some snapshots need. Each folder and content is followed once, however many share it.
#[derive(Clone)]
pub(crate) struct Needs<'a> {
    objects: &'a Objects,
    /// Contents are apart from folders, as a file may have the very bytes of a node.
    contents: HashMap<Id, Result<()>>,
    folders: HashMap<Id, Result<()>>,
    link_lists: HashMap<Id, Result<()>>,
    /// Whether contents are read, and not only looked up.
    pub reads_bytes: bool,
    pub ids: HashSet<Id>,
    pub links: HashSet<String>,
    /// The objects and the links that were first needed since these were last emptied.
    pub new_ids: Vec<Id>,
    pub new_links: Vec<String>,
}

impl<'a> Needs<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            contents: HashMap::new(),
            folders: HashMap::new(),
            link_lists: HashMap::new(),
            reads_bytes: false,
            ids: HashSet::new(),
            links: HashSet::new(),
            new_ids: Vec::new(),
            new_links: Vec::new(),
        }
    }

    fn object(&mut self, id: Id) {
        if self.ids.insert(id) {
            self.new_ids.push(id);
        }
    }

    /// Follows all that can be followed, and then fails if anything was missing.
    pub fn snapshot(&mut self, id: Id) -> Result<()> {
        self.object(id);
        let references = self.objects.snapshot_references(id)?;

        let mut outcome = Ok(());
        for (content, size) in references.contents {
            outcome = outcome.and(self.content(content, size));
        }
        for root in references.roots {
            outcome = outcome.and(self.folder(root));
        }
        outcome.and(self.link_list(references.links))
    }

    pub fn link_list(&mut self, id: Id) -> Result<()> {
        if let Some(known) = self.link_lists.get(&id) {
            return known.clone();
        }

        let (named, outcome) = self.read_folder(id);
        for (path, entry) in named {
            let name = link_name(&path, entry.size);
            if self.links.insert(name.clone()) {
                self.new_links.push(name);
            }
        }
        self.link_lists.insert(id, outcome.clone());
        outcome
    }

    /// The children, as far as they can be read.
    fn read_folder(&mut self, id: Id) -> (Children, Result<()>) {
        let mut children = Vec::new();
        let objects = self.objects;
        let read = objects.read_pages(id, &mut |page| self.object(page), &mut children);
        (children, read)
    }

    pub fn folder(&mut self, id: Id) -> Result<()> {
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
            for part in &parts {
                self.object(*part);
            }
            if self.reads_bytes {
                return self.objects.verify(id);
            }
            parts
                .iter()
                .try_for_each(|part| self.objects.check_listed(*part))
        });
        self.contents.insert(id, outcome.clone());
        outcome
    }
}
