//! A folder that is made to match one snapshot after another, whatever a command did to it between.
//!
//! It remembers the stamp of all that it wrote, so a change costs one `lstat` for each path, and
//! writes only what differs. Unlike a rollback or restore it saves nothing: the folder is nobody's work.

use rayon::prelude::*;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_recovery::remove_tree;
use samrun_store::{Area, Entry, Kind, Snapshot, Store, as_path};
use samrun_sys::stat::{Clock, Facts, Stamp};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) struct Mirror<'a> {
    store: &'a Store,
    top: PathBuf,
    snapshot: Snapshot,
    /// The snapshot's paths, so with parents before children.
    paths: BTreeMap<Vec<u8>, Written>,
    /// Those of them that are yet to be written.
    missing: BTreeSet<Vec<u8>>,
}

struct Written {
    entry: Entry,
    stamp: Option<Stamp>,
}

/// Writes a file or a link, given its path in the snapshot and its place on disk.
pub(crate) type Write<'a> = &'a (dyn Fn(&[u8], &Entry, &Path) -> Result<()> + Sync);

impl<'a> Mirror<'a> {
    pub fn new(store: &'a Store, top: &Path) -> Self {
        Self {
            store,
            top: top.to_owned(),
            snapshot: Snapshot::default(),
            paths: BTreeMap::new(),
            missing: BTreeSet::new(),
        }
    }

    fn full(&self, path: &[u8]) -> PathBuf {
        self.top.join(as_path(path))
    }

    /// Removes all that was added or changed since it was written, but for the paths in `spared`.
    pub fn clean(&mut self, spared: &[&[u8]]) -> Result<()> {
        if !Facts::of_path(&self.top).is_ok_and(|facts| facts.is_dir()) {
            remove(&self.top)?;
            fs::create_dir(&self.top).cannot("create", &self.top)?;
        }
        self.remove_strangers(b"", spared)?;

        let top = File::open(&self.top).cannot("open", &self.top)?;
        let changed = self.paths.par_iter().filter(|(path, written)| {
            Facts::at(&top, path.as_slice()).ok().map(|it| it.stamp()) != written.stamp
        });
        let changed: Vec<_> = changed.map(|(path, it)| (path.clone(), it.entry)).collect();

        // Parents first, so that a link in a folder's place is gone before anything is done below it.
        for (path, entry) in changed {
            let full = self.full(&path);
            if entry.is_dir() && Facts::of_path(&full).is_ok_and(|facts| facts.is_dir()) {
                self.remove_strangers(&path, spared)?;
            } else {
                remove(&full)?;
                let inside = [path.as_slice(), b"/"].concat();
                let below = self.paths.range(inside.clone()..).map(|(below, _)| below);
                let below = below.take_while(|below| below.starts_with(&inside));
                self.missing.extend(below.cloned());
            }
            self.missing.insert(path);
        }
        Ok(())
    }

    fn remove_strangers(&self, folder: &[u8], spared: &[&[u8]]) -> Result<()> {
        let full = self.full(folder);
        set_mode(&full, 0o700)?;
        for child in fs::read_dir(&full).cannot("list", &full)? {
            let path = as_path(folder).join(child.cannot("list", &full)?.file_name());
            let path = path.as_os_str().as_bytes();
            if !self.paths.contains_key(path) && !spared.contains(&path) {
                remove(&self.full(path))?;
            }
        }
        Ok(())
    }

    /// Removes what is otherwise in `snapshot`, and returns the files that [`Self::fill`] will write.
    pub fn switch_to(&mut self, mut snapshot: Snapshot) -> Result<Vec<Vec<u8>>> {
        // What one of the two leaves out is a difference here.
        snapshot.left_out.clear();
        for change in self
            .store
            .diff_area(&self.snapshot, &snapshot, Area::Work)?
        {
            let is_folder = |entry: Option<Entry>| entry.is_some_and(|it| it.is_dir());
            if change.old.is_some() && !(is_folder(change.old) && is_folder(change.new)) {
                remove(&self.full(&change.path))?;
            }

            if let Some(entry) = change.new.filter(|it| it.kind != Kind::Special) {
                self.missing.insert(change.path.clone());
                self.paths
                    .insert(change.path, Written { entry, stamp: None });
            } else {
                self.missing.remove(&change.path);
                self.paths.remove(&change.path);
            }
        }
        self.snapshot = snapshot;

        let files = self
            .missing
            .iter()
            .filter(|path| self.paths[*path].entry.has_bytes());
        Ok(files.cloned().collect())
    }

    /// Writes what is missing. Its owner can write in every folder, whatever mode that had.
    pub fn fill(&mut self, write: Write) -> Result<()> {
        let missing = std::mem::take(&mut self.missing);
        let entries = missing.iter().map(|path| (path, self.paths[path].entry));
        let (folders, files): (Vec<_>, Vec<_>) = entries.partition(|(_, entry)| entry.is_dir());

        for (path, entry) in folders {
            let full = self.full(path);
            fs::create_dir_all(&full).cannot("create", &full)?;
            set_mode(&full, entry.mode | 0o700)?;
        }
        files
            .par_iter()
            .try_for_each(|(path, entry)| write(path, entry, &self.full(path)))?;

        for path in missing {
            let stamp = Facts::of_path(&self.full(&path)).ok().map(|it| it.stamp());
            self.paths.entry(path).and_modify(|it| it.stamp = stamp);
        }
        Ok(())
    }

    /// Gives the folders their true modes, after which it may not be possible to write in them.
    pub fn close(self) -> Result<()> {
        let children_first = self.paths.iter().rev();
        children_first
            .filter(|(_, it)| it.entry.is_dir() && it.entry.mode & 0o700 != 0o700)
            .try_for_each(|(path, it)| set_mode(&self.full(path), it.entry.mode))
    }

    /// Waits until any further change must give a file another stamp.
    pub fn let_the_clock_tick(&self) {
        let beside = self.top.with_file_name("");
        let device = Facts::of_path(&beside).ok().map(|facts| facts.device);
        let now = || Clock::read(&beside).time_on(device);

        let written = now();
        while now() == written {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).cannot("set the mode of", path)
}

/// Removes whatever is there, and follows no link at its end.
fn remove(path: &Path) -> Result<()> {
    let removed = match Facts::of_path(path) {
        Ok(facts) if facts.is_dir() => remove_tree(path),
        Ok(_) => fs::remove_file(path),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(cause) => Err(cause),
    };
    removed.cannot("remove", path)
}
