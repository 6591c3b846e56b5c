//! Folders as they are stored. A long one is cut into pages where its names say, so that a change in
//! a folder of any size writes one page and the way to it.

use super::{Children, EMPTY, Entry, Kind};
use crate::Id;
use crate::objects::Objects;
use samrun_core::Result;
use samrun_core::error::Cannot;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

const SHORTEST_PAGE: usize = 8;
const LONGEST_PAGE: usize = 128;
/// One name in this many ends a page.
const BOUNDARY_ODDS: u32 = 16;

/// Stored with postcard, which has no field names: any change here is a new format version.
#[derive(Serialize, Deserialize)]
enum StoredNode<'a> {
    /// In order of name.
    Entries(#[serde(borrow)] Vec<StoredEntry<'a>>),
    Pages(Vec<[u8; 32]>),
}

#[derive(Serialize, Deserialize)]
struct StoredEntry<'a> {
    #[serde(with = "serde_bytes")]
    name: &'a [u8],
    content: StoredContent,
    mode: u32,
    stamp: Option<[u8; 8]>,
}

#[derive(Serialize, Deserialize)]
enum StoredContent {
    Dir([u8; 32]),
    File {
        id: [u8; 32],
        size: u64,
        modified: i64,
        hard_link: Option<u64>,
    },
    Link([u8; 32], u64),
    Special(u64),
}

impl<'a> StoredEntry<'a> {
    fn new(name: &'a [u8], entry: &Entry) -> Self {
        let content = match entry.kind {
            Kind::Dir => StoredContent::Dir(entry.id.0),
            Kind::File => StoredContent::File {
                id: entry.id.0,
                size: entry.size,
                modified: entry.modified,
                hard_link: entry.hard_link,
            },
            Kind::Link => StoredContent::Link(entry.id.0, entry.size),
            Kind::Special => StoredContent::Special(entry.size),
        };
        Self {
            name,
            content,
            mode: entry.mode,
            stamp: entry.stamp.map(u64::to_le_bytes),
        }
    }

    fn entry(&self) -> Entry {
        let mut entry = match self.content {
            StoredContent::Dir(id) => Entry::new(Kind::Dir, self.mode, Id(id), 0),
            StoredContent::File {
                id,
                size,
                modified,
                hard_link,
            } => Entry {
                modified,
                hard_link,
                ..Entry::new(Kind::File, self.mode, Id(id), size)
            },
            StoredContent::Link(id, size) => Entry::new(Kind::Link, self.mode, Id(id), size),
            StoredContent::Special(size) => {
                Entry::new(Kind::Special, self.mode, Id::default(), size)
            }
        };
        entry.stamp = self.stamp.map(u64::from_le_bytes);
        entry
    }
}

/// Cuts items into pages. `rank` is a hash of an item's name; each level looks at other bits of it.
fn pages<T>(items: &[T], rank: impl Fn(&T) -> u64) -> Vec<&[T]> {
    let mut pages = Vec::new();
    let mut start = 0;
    for (at, item) in items.iter().enumerate() {
        let len = at + 1 - start;
        let is_boundary = len >= SHORTEST_PAGE && rank(item).is_multiple_of(BOUNDARY_ODDS.into());
        if is_boundary || len == LONGEST_PAGE || at + 1 == items.len() {
            pages.push(&items[start..=at]);
            start = at + 1;
        }
    }
    pages
}

impl Objects {
    fn put_node(&self, node: &StoredNode) -> Result<Id> {
        let bytes = postcard::to_stdvec(node).cannot("write to", self.folder())?;
        self.put_whole(&bytes)
    }

    /// Stores a folder whose children are in order of name.
    pub fn put_folder(&self, children: &[(Vec<u8>, Entry)]) -> Result<Id> {
        let rank = |(name, _): &(Vec<u8>, Entry)| Id::of(name).short();

        let mut level = Vec::new();
        for page in pages(children, rank) {
            let entries = page
                .iter()
                .map(|(name, entry)| StoredEntry::new(name, entry));
            let id = self.put_node(&StoredNode::Entries(entries.collect()))?;
            level.push((id, rank(&page[0]).rotate_right(8)));
        }

        while level.len() > 1 {
            let mut above = Vec::new();
            for page in pages(&level, |(_, rank)| *rank) {
                let ids = page.iter().map(|(id, _)| id.0).collect();
                let id = self.put_node(&StoredNode::Pages(ids))?;
                above.push((id, page[0].1.rotate_right(8)));
            }
            level = above;
        }
        Ok(level.first().map_or(EMPTY, |(id, _)| *id))
    }

    pub fn read_folder(&self, id: Id) -> Result<Children> {
        let mut children = Vec::new();
        self.read_pages(id, &mut |_| {}, &mut children)?;
        Ok(children)
    }

    /// The children of a folder whose names `other` lacks. Pages that the two share are not read.
    pub fn children_not_in(&self, folder: Id, other: Id) -> Result<Children> {
        let mut pages = [folder, other].map(|id| HashSet::from([id]));
        let mut children = [Children::new(), Children::new()];

        while pages.iter().any(|side| !side.is_empty()) {
            let unshared = [&pages[0] - &pages[1], &pages[1] - &pages[0]];
            for (side, ids) in unshared.into_iter().enumerate() {
                pages[side].clear();
                for id in ids.into_iter().filter(|id| *id != EMPTY) {
                    let below = self.read_page(id, &mut children[side])?;
                    pages[side].extend(below);
                }
            }
        }

        let [mut own, others] = children;
        let others: HashSet<_> = others.into_iter().map(|(name, _)| name).collect();
        own.retain(|(name, _)| !others.contains(name));
        Ok(own)
    }

    /// Appends the children in one page, and returns the pages that it leads to.
    fn read_page(&self, id: Id, children: &mut Children) -> Result<Vec<Id>> {
        let bytes = self.read(id)?;
        match postcard::from_bytes(&bytes).cannot("read a folder in", self.folder())? {
            StoredNode::Entries(entries) => {
                let entries = entries.iter();
                children.extend(entries.map(|stored| (stored.name.to_vec(), stored.entry())));
                Ok(Vec::new())
            }
            StoredNode::Pages(pages) => Ok(pages.into_iter().map(Id).collect()),
        }
    }

    /// Appends the children in every page of a folder that can be read, and fails if one cannot.
    /// `visit` is told of each page.
    pub fn read_pages(
        &self,
        id: Id,
        visit: &mut dyn FnMut(Id),
        children: &mut Children,
    ) -> Result<()> {
        if id == EMPTY {
            return Ok(());
        }
        visit(id);

        let mut outcome = Ok(());
        for page in self.read_page(id, children)? {
            outcome = outcome.and(self.read_pages(page, visit, children));
        }
        outcome
    }
}
