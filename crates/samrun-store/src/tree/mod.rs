//! Trees of folders. Two trees share every folder in which they agree, so comparing or editing them
//! costs only as much as they differ.

mod entry;
mod node;

pub use entry::{Change, Entry, Kind};

use crate::disk::{components, join};
use crate::objects::Objects;
use crate::{Area, Id};
use samrun_core::Result;
use std::collections::BTreeMap;

/// A folder's entries, in order of name.
pub(crate) type Children = Vec<(Vec<u8>, Entry)>;

/// Stands for the empty folder, which needs no node.
pub(crate) const EMPTY: Id = Id([0; 32]);

/// The mode of a folder that an edit needs and does not name.
const FOLDER_MODE: u32 = 0o755;

pub(crate) fn child(children: &[(Vec<u8>, Entry)], name: &[u8]) -> Option<Entry> {
    let found = children.binary_search_by(|(other, _)| other.as_slice().cmp(name));
    found.ok().map(|at| children[at].1)
}

/// The node below an entry; the empty folder for anything but a folder.
pub(crate) fn below(entry: Option<Entry>) -> Id {
    entry.filter(Entry::is_dir).map_or(EMPTY, |entry| entry.id)
}

/// Every name of two folders, with its entry in each.
pub(crate) fn pair(old: Children, new: Children) -> BTreeMap<Vec<u8>, [Option<Entry>; 2]> {
    let mut pairs: BTreeMap<_, [_; 2]> = BTreeMap::new();
    for (side, children) in [old, new].into_iter().enumerate() {
        for (name, entry) in children {
            pairs.entry(name).or_default()[side] = Some(entry);
        }
    }
    pairs
}

/// Edits to one path and those below it.
#[derive(Default)]
struct Edits {
    /// What replaces the path itself, where `Some(None)` removes it.
    entry: Option<Option<Entry>>,
    below: BTreeMap<Vec<u8>, Edits>,
}

impl Objects {
    /// Appends what differs below `path`, parents before children.
    pub fn diff_trees(
        &self,
        area: Area,
        path: &[u8],
        [old, new]: [Id; 2],
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        for (name, [old, new]) in pair(self.read_folder(old)?, self.read_folder(new)?) {
            let is_same = old.zip(new).is_some_and(|(old, new)| old.same_as(&new));
            if is_same && below(old) == below(new) {
                continue;
            }

            let path = join(path, &name);
            if !is_same {
                changes.push(Change {
                    area,
                    path: path.clone(),
                    old,
                    new,
                });
            }
            self.diff_trees(area, &path, [below(old), below(new)], changes)?;
        }
        Ok(())
    }

    /// Appends all that is below `path`, parents before children.
    pub fn list_tree(&self, path: &[u8], folder: Id, found: &mut Children) -> Result<()> {
        for (name, entry) in self.read_folder(folder)? {
            let path = join(path, &name);
            found.push((path.clone(), entry));
            self.list_tree(&path, below(Some(entry)), found)?;
        }
        Ok(())
    }

    /// The tree with these paths replaced or removed. An edit below a path applies after one to it.
    pub fn edit_tree(&self, root: Id, edits: Vec<(Vec<u8>, Option<Entry>)>) -> Result<Id> {
        let mut top = Edits::default();
        for (path, entry) in edits {
            let mut edits = &mut top;
            for name in components(&path) {
                edits = edits.below.entry(name.to_vec()).or_default();
            }
            edits.entry = Some(entry);
        }
        self.edit_folder(root, top.below)
    }

    fn edit_folder(&self, folder: Id, edits: BTreeMap<Vec<u8>, Edits>) -> Result<Id> {
        if edits.is_empty() {
            return Ok(folder);
        }
        let mut children: BTreeMap<_, _> = self.read_folder(folder)?.into_iter().collect();

        for (name, edits) in edits {
            let present = children.remove(&name);
            let mut entry = edits.entry.unwrap_or(present);

            let node = self.edit_folder(below(entry), edits.below)?;
            if node != below(entry) {
                let mode = entry
                    .filter(Entry::is_dir)
                    .map_or(FOLDER_MODE, |dir| dir.mode);
                entry = Some(Entry::new(Kind::Dir, mode, node, 0));
            }
            children.extend(entry.map(|entry| (name, entry)));
        }
        self.put_folder(&children.into_iter().collect::<Children>())
    }
}
