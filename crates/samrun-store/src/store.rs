//! The store, and the questions that it answers about snapshots.

use crate::disk::{Facts, as_path, components, locked, names_in};
use crate::left_out::LeftSet;
use crate::links::Links;
use crate::objects::Objects;
use crate::place::is_passage;
use crate::snapshot::Caches;
use crate::tree::{self, Children};
use crate::{Area, Change, Entry, Id, Kind, Place, Snapshot, crash, leave_alone};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::collections::{HashMap, HashSet};
use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

/// How many folders are remembered for look-ups, which tend to come in runs.
const REMEMBERED_FOLDERS: usize = 64;

/// Snapshots in a folder that only its owner can enter. Any number of processes may take, save and
/// read them at once.
///
/// ```text
/// content/  packs of files, folders and snapshots   cache/  where the next snapshot starts from
/// links/    git's objects and LFS content
/// ```
pub struct Store {
    pub(crate) dir: PathBuf,
    pub(crate) durable: bool,
    pub(crate) objects: Objects,
    pub(crate) links: Links,
    pub(crate) caches: Caches,
    folders: Mutex<HashMap<Id, Arc<Children>>>,
    /// The contents that were brought over from version 1, whose snapshots list most of them again.
    pub(crate) imported: Mutex<HashSet<Id>>,
}

/// A snapshot that lasts.
#[derive(Clone, Copy, Debug)]
pub struct Saved {
    pub id: Id,
    /// How many bytes the store grew by.
    pub added: u64,
}

impl Drop for Store {
    fn drop(&mut self) {
        self.caches.drop_if_damaged(&self.objects);
    }
}

impl Store {
    /// Touches no file. Unless it is `durable`, nothing is synced, as suits a throwaway repository.
    pub fn new(dir: PathBuf, durable: bool) -> Self {
        Self {
            objects: Objects::new(dir.join("content"), durable),
            links: Links {
                folder: dir.join("links"),
                durable,
            },
            caches: Caches::new(dir.join("cache")),
            folders: Mutex::default(),
            imported: Mutex::default(),
            durable,
            dir,
        }
    }

    /// Makes the snapshot last, through a kill and, if the store is durable, a power cut.
    pub fn save(&self, snapshot: &Snapshot) -> Result<Saved> {
        let id = self.objects.put_snapshot(snapshot)?;
        let added = self.caches.flush_with(&self.objects)?;
        Ok(Saved { id, added })
    }

    /// Gives the snapshot an id by which this process can load it. It does not last.
    pub fn add(&self, snapshot: &Snapshot) -> Result<Id> {
        self.objects.put_snapshot(snapshot)
    }

    /// For a snapshot that is not saved: spares the next one from reading the same files again.
    pub fn keep_cache(&self) -> Result<()> {
        self.caches.flush_with(&self.objects).map(drop)
    }

    pub fn load(&self, id: Id) -> Result<Snapshot> {
        self.objects.read_snapshot(id)
    }

    /// What differs among the paths that both cover, parents before children. Times do not count.
    pub fn diff(&self, old: &Snapshot, new: &Snapshot) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for area in Area::ALL {
            changes.extend(self.diff_area(old, new, area)?);
        }
        Ok(changes)
    }

    pub fn diff_area(&self, old: &Snapshot, new: &Snapshot, area: Area) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let roots = [old.root(area), new.root(area)];
        self.objects.diff_trees(area, b"", roots, &mut changes)?;

        let left_out = LeftSet::new(old.left_out.iter().chain(&new.left_out));
        changes.retain(|change| {
            let path = &change.path;
            match area {
                Area::Work => !left_out.hides_change(change),
                _ => old.covers(area, path) && new.covers(area, path) && !is_passage(change),
            }
        });
        Ok(changes)
    }

    /// What must be done to make `now` into `target`.
    pub fn changes(&self, now: &Snapshot, target: &Snapshot) -> Result<Vec<Change>> {
        let mut changes = self.diff(now, target)?;

        // A pipe or a socket cannot be made again, so one that is still there stays.
        let is_special =
            |entry: Option<Entry>| entry.is_some_and(|entry| entry.kind == Kind::Special);
        changes.retain_mut(|change| {
            if !is_special(change.new) {
                return true;
            }
            change.new = None;
            change.old.is_some() && !is_special(change.old)
        });

        let moves = now.moves_to(target);
        let mut staying = now.left_out.clone();
        staying.retain(|left| !moves.iter().any(|moved| moved.from == left.path));
        leave_alone(&mut changes, &staying);
        Ok(changes)
    }

    fn folder(&self, id: Id) -> Result<Arc<Children>> {
        if let Some(known) = locked(&self.folders).get(&id) {
            return Ok(known.clone());
        }
        let children = Arc::new(self.objects.read_folder(id)?);

        let mut folders = locked(&self.folders);
        if folders.len() >= REMEMBERED_FOLDERS {
            folders.clear();
        }
        folders.insert(id, children.clone());
        Ok(children)
    }

    pub fn find(&self, snapshot: &Snapshot, area: Area, path: &[u8]) -> Result<Option<Entry>> {
        let mut found = Some(Entry::new(Kind::Dir, 0, snapshot.root(area), 0));
        for name in components(path) {
            found = tree::child(&self.folder(tree::below(found))?, name);
        }
        Ok(found)
    }

    /// All that is below a folder, with full paths, parents before children.
    pub fn list(&self, snapshot: &Snapshot, area: Area, under: &[u8]) -> Result<Children> {
        let folder = tree::below(self.find(snapshot, area, under)?);
        let mut found = Vec::new();
        self.objects.list_tree(under, folder, &mut found)?;
        Ok(found)
    }

    /// A file's bytes, or a link's target.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>> {
        self.objects.read(entry.id)
    }

    pub fn read_prefix(&self, entry: &Entry, limit: usize) -> Result<Vec<u8>> {
        self.objects.read_prefix(entry.id, limit)
    }

    /// As [`Self::read`], in flat memory.
    pub fn copy(&self, entry: &Entry, to: &mut dyn Write) -> Result<()> {
        let copied = self.objects.copy(entry.id, to)?;
        copied.cannot("copy a file from", &self.dir)
    }

    /// Writes a file or a link at a path where nothing is.
    pub fn export(&self, entry: &Entry, path: &Path, keep_time: bool) -> Result<()> {
        if entry.kind == Kind::Link {
            let target = self.read(entry)?;
            return std::os::unix::fs::symlink(as_path(&target), path).cannot("write", path);
        }
        let mut options = OpenOptions::new();
        let file = options.write(true).create_new(true).mode(0o600).open(path);
        let mut file = file.cannot("write", path)?;
        self.fill(&mut file, entry, keep_time).cannot("write", path)
    }

    /// Gives a new, empty file the bytes and the mode of an entry.
    pub(crate) fn fill(&self, file: &mut File, entry: &Entry, keep_time: bool) -> io::Result<()> {
        crash::point();
        self.objects
            .copy(entry.id, file)
            .map_err(io::Error::other)??;

        // A file that was never on disk has no time of its own.
        if keep_time && entry.modified != 0 {
            let distance = Duration::from_nanos(entry.modified.unsigned_abs());
            let is_later = entry.modified > 0;
            file.set_modified(if is_later {
                UNIX_EPOCH + distance
            } else {
                UNIX_EPOCH - distance
            })?;
        }
        file.set_permissions(Permissions::from_mode(entry.mode))
    }

    /// Stores a file that is on no disk, such as the result of a merge.
    pub fn add_file(&self, bytes: &[u8], mode: u32) -> Result<Entry> {
        self.objects.put(bytes)?;
        Ok(Entry::file(bytes, mode))
    }

    /// The snapshot with these paths replaced or removed. Missing parents are made, and a folder's
    /// entry brings all that is below it.
    pub fn edit(
        &self,
        snapshot: &Snapshot,
        area: Area,
        edits: Vec<(Vec<u8>, Option<Entry>)>,
    ) -> Result<Snapshot> {
        let mut edited = snapshot.clone();
        edited.roots[area as usize] = self.objects.edit_tree(snapshot.root(area), edits)?;
        Ok(edited)
    }

    /// A line for each change whose new bytes are missing or damaged.
    pub fn damaged(&self, changes: &[Change]) -> Vec<String> {
        let fault = |change: &Change| {
            let new = change.new.filter(Entry::has_bytes)?;
            let error = self.objects.verify(new.id).err()?;
            Some(format!("{}: {error}", change.show()))
        };
        changes.iter().filter_map(fault).collect()
    }

    /// Puts back the git objects and LFS content that `target` had and `now` has not. Returns a line
    /// for each that the store has lost too.
    pub fn return_objects(
        &self,
        place: &Place,
        now: &Snapshot,
        target: &Snapshot,
    ) -> Result<Vec<String>> {
        let wanted = self.objects.children_not_in(target.links, now.links)?;
        self.links.put_back(&place.common_dir, wanted)
    }

    /// The bytes on disk that only the store holds.
    pub fn size(&self) -> u64 {
        self.size_of_packs() + self.links.size()
    }

    /// The part of [`Self::size`] that is quick to measure.
    pub fn size_of_packs(&self) -> u64 {
        let folder = self.objects.folder();
        let names = names_in(folder).unwrap_or_default();
        let packs = names
            .iter()
            .filter_map(|name| Facts::of_path(&folder.join(name)).ok());
        packs.map(|pack| pack.size).sum()
    }
}
