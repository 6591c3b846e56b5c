//! Every path that the command has touched, as a tree, with what each was like at first.

use super::hasher::Hasher;
use super::node::Node;
use crate::{BeforeChange, Content, FileType, Touched, Unseen, WantsHash};
use rayon::prelude::*;
use rustix::fs::{Dir, Mode, OFlags};
use samrun_sys::stat::Facts;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A place in [`Paths::nodes`].
pub type Id = usize;
pub const ROOT: Id = 0;

type Listing = BTreeMap<OsString, FileType>;

/// What a call does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Probe,
    Stat,
    Read,
    List,
    Execute,
    ReadAttributes,
    /// Makes it, unless it is there.
    Create,
    /// Puts something else in its place, whatever is there.
    Replace,
    Truncate,
    Edit,
    Append,
    Remove,
    SetMode,
    SetTimes,
    SetAttributes,
    /// Gives it another name.
    Link,
}

/// A path that a call led to, and what is there as the call is about to go on.
#[derive(Clone, Copy)]
pub struct Found {
    pub id: Id,
    pub now: Option<Facts>,
}

impl Found {
    pub fn is(&self, file_type: FileType) -> bool {
        self.now.is_some_and(|now| now.file_type == file_type)
    }
}

pub struct Paths {
    pub nodes: Vec<Node>,
    pub unseen: BTreeSet<Unseen>,
    pub in_proc: BTreeSet<PathBuf>,
    pub saw_other_processes: BTreeSet<usize>,
    pub before_change: BeforeChange,
    /// Absolute paths of folders, as calls have spelled them, in which every name is [`Node::settled`].
    pub known_folders: HashMap<Vec<u8>, Id>,
    hasher: Hasher,
    /// The device and inode of each file that the command gave another name.
    linked: HashSet<(u64, u64)>,
}

impl Paths {
    pub fn new(wants_hash: WantsHash) -> Self {
        Self {
            nodes: vec![Node::new(Path::new("/").into(), ROOT)],
            unseen: BTreeSet::new(),
            in_proc: BTreeSet::new(),
            saw_other_processes: BTreeSet::new(),
            before_change: Box::new(|_| ()),
            known_folders: HashMap::new(),
            hasher: Hasher::new(wants_hash),
            linked: HashSet::new(),
        }
    }

    pub fn child(&mut self, parent: Id, name: &OsStr) -> Id {
        if let Some(&id) = self.nodes[parent].children.get(name) {
            return id;
        }
        let id = self.nodes.len();
        let path = self.nodes[parent].path.join(name);
        self.nodes.push(Node::new(path.into(), parent));
        self.nodes[parent].children.insert(name.to_owned(), id);
        id
    }

    pub fn descendant<'a>(&mut self, folder: Id, names: impl Iterator<Item = &'a OsStr>) -> Id {
        names.fold(folder, |parent, name| self.child(parent, name))
    }

    pub fn find(&self, id: Id) -> io::Result<Found> {
        let now = facts_of(&self.nodes[id].path)?;
        Ok(Found { id, now })
    }

    pub fn note_program(&mut self, found: Found, act: Act, program: usize) {
        let node = &mut self.nodes[found.id];
        if node.programs.last() != Some(&program) {
            node.programs.push(program);
        }

        let needs_entries = matches!(act, Act::List | Act::Remove | Act::Replace);
        if needs_entries && found.is(FileType::Directory) && !node.listers.contains(&program) {
            node.listers.push(program);
        }
    }

    pub fn record(&mut self, found: Found, act: Act) {
        let node = &mut self.nodes[found.id];
        if !node.is_touched() {
            node.before = found.now;
        } else if !node.changes.any() && node.differs(found.now) {
            node.is_disturbed = true;
        }

        let is_folder = found.is(FileType::Directory);
        match act {
            Act::Probe | Act::Stat | Act::Read | Act::List | Act::Execute | Act::ReadAttributes => {
                self.look(found, act)
            }
            // These calls will fail, and so only tell the command what is there.
            Act::Create if found.now.is_some() => self.look(found, Act::Probe),
            Act::Truncate | Act::Edit | Act::Append if is_folder => self.look(found, Act::Probe),
            Act::Remove | Act::SetMode | Act::SetTimes | Act::SetAttributes | Act::Link
                if found.now.is_none() =>
            {
                self.look(found, Act::Probe);
            }
            _ => self.change(found, act),
        }
    }

    fn look(&mut self, found: Found, act: Act) {
        let node = &mut self.nodes[found.id];
        if node.is_own(found.now) {
            return;
        }

        node.looks.exists = true;
        match act {
            Act::Stat => node.looks.stat = true,
            Act::Read => node.looks.read = true,
            Act::Execute => node.looks.execute = true,
            Act::List => node.looks.list = true,
            Act::ReadAttributes => node.looks.attributes = true,
            _ => {}
        }

        if found.is(FileType::Symlink) {
            node.looks.read = true;
            if node.content.is_none() {
                node.content = node.path.read_link().ok().map(Content::Link);
            }
        } else if act == Act::List {
            if node.content.is_none() && node.before.is_some_and(|before| before.is_dir()) {
                let listing = self.original_listing(found.id);
                self.nodes[found.id].content = listing.map(Content::Folder);
            }
        } else if !matches!(act, Act::Probe | Act::ReadAttributes) {
            self.begin_hash(found.id);
        }
    }

    fn change(&mut self, found: Found, act: Act) {
        (self.before_change)(Some(&self.nodes[found.id].path));
        if self.nodes[found.id].settled().is_some() {
            self.known_folders.clear();
        }

        match act {
            // Only an empty folder can go.
            Act::Remove | Act::Replace if found.is(FileType::Directory) => {
                self.look(found, Act::List);
            }
            Act::Replace | Act::Truncate | Act::Append => {}
            Act::Edit | Act::Link => self.look(found, Act::Read),
            _ => self.look(found, Act::Probe),
        }
        self.check_other_names(found, act);

        // This is the last chance to learn what it held.
        let discards = matches!(
            act,
            Act::Create | Act::Replace | Act::Truncate | Act::Remove
        );
        if !discards && !self.nodes[found.id].is_own(found.now) {
            self.begin_hash(found.id);
            self.nodes[found.id].changes.in_place = true;
        }
        let node = &mut self.nodes[found.id];
        if let Some(hash) = &node.hash {
            hash.get();
        }

        node.is_replaced = discards || node.is_own(found.now);
        let changes = &mut node.changes;
        match act {
            Act::Truncate => changes.truncate = true,
            Act::Edit => changes.write = true,
            Act::Append => changes.append = true,
            Act::Remove => changes.remove = true,
            Act::SetMode => changes.mode = true,
            Act::SetTimes => changes.times = true,
            Act::SetAttributes => changes.attributes = true,
            Act::Link => changes.link = true,
            _ => changes.create = true,
        }
    }

    /// A write through one name of a file changes paths that may never be touched.
    fn check_other_names(&mut self, found: Found, act: Act) {
        let Some(file) = found.now.filter(Facts::is_file) else {
            return;
        };
        let identity = (file.device, file.inode);
        let writes = matches!(act, Act::Truncate | Act::Edit | Act::Append);
        if act == Act::Link && file.links == 1 {
            self.linked.insert(identity);
        } else if writes && file.links > 1 && !self.linked.contains(&identity) {
            let path = self.nodes[found.id].path.to_path_buf();
            self.unseen.insert(Unseen::HardLink(path));
        }
    }

    fn begin_hash(&mut self, id: Id) {
        let node = &mut self.nodes[id];
        if node.hash.is_none()
            && let Some(file) = node.before.filter(Facts::is_file)
        {
            node.hash = Some(self.hasher.begin(&node.path, file));
        }
    }

    /// What a folder would hold now, had the command changed nothing.
    fn original_listing(&self, id: Id) -> Option<Listing> {
        let mut listing = list(&self.nodes[id].path).ok()?;
        for (name, &child) in &self.nodes[id].children {
            let child = &self.nodes[child];
            if child.changes.any() {
                match child.before {
                    Some(before) => listing.insert(name.clone(), before.file_type),
                    None => listing.remove(name),
                };
            }
        }
        Some(listing)
    }

    pub fn finish(&self) -> Vec<Touched> {
        // Nothing is under a folder that the command replaced with a link, whatever `lstat` finds.
        let mut is_hidden = vec![false; self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate().skip(1) {
            let parent = &self.nodes[node.parent];
            is_hidden[id] =
                is_hidden[node.parent] || (parent.changes.create && parent.path.is_symlink());
        }

        let ids = (0..self.nodes.len()).into_par_iter();
        ids.filter(|&id| self.nodes[id].is_touched())
            .map(|id| self.report(id, is_hidden[id]))
            .collect()
    }

    fn report(&self, id: Id, is_hidden: bool) -> Touched {
        let node = &self.nodes[id];
        let hash = node.hash.as_ref().and_then(|hash| hash.get());
        let after = facts_of(&node.path).ok().flatten().filter(|_| !is_hidden);

        let mut is_disturbed = node.is_disturbed || (!node.changes.any() && node.differs(after));
        if let Some(Content::Folder(listing)) = &node.content
            && after.is_some_and(|after| after.is_dir())
            && after != node.before
        {
            is_disturbed |= self.original_listing(id).as_ref() != Some(listing);
        }

        let mut programs = node.programs.clone();
        programs.sort_unstable();
        programs.dedup();
        Touched {
            path: node.path.to_path_buf(),
            before: node.before,
            content: hash.map(Content::File).or_else(|| node.content.clone()),
            after,
            looks: node.looks,
            changes: node.changes,
            programs,
            listers: node.listers.clone(),
            is_disturbed,
        }
    }
}

fn facts_of(path: &Path) -> io::Result<Option<Facts>> {
    use io::ErrorKind::{NotADirectory, NotFound};

    match Facts::of_path(path) {
        Ok(facts) => Ok(Some(facts)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn list(folder: &Path) -> io::Result<Listing> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut listing = Listing::new();
    for entry in Dir::new(rustix::fs::open(folder, flags, Mode::empty())?)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let file_type = match entry.file_type() {
            FileType::Unknown => Facts::of_path(&folder.join(name))?.file_type,
            known => known,
        };
        if name != "." && name != ".." {
            listing.insert(name.to_owned(), file_type);
        }
    }
    Ok(listing)
}
