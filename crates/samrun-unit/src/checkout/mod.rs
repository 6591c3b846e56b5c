//! The user's own git work tree, as a place for units to run and as their identity.
//!
//! Git is asked only which paths count. What they hold is read from the disk, since index flags,
//! filters and git's own stat cache can all hide an edit that a command would see.

pub(crate) mod build_folder;
mod file_list;
mod paths;
mod scan;
mod stat_cache;
mod watch;

pub use file_list::{FileList, Kind, Listed};

use crate::root::BUILD;
use samrun_core::identity::{hash_value, short};
use samrun_core::{Error, Result};
use samrun_recovery::{Git, Repo};
use samrun_sys::durable::locked;
use scan::Scanner;
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

/// A work tree, and what is known of its files.
#[derive(Debug)]
pub struct Checkout {
    /// The work tree's top folder, a canonical path.
    pub top: PathBuf,
    pub repo: Repo,
    /// The `_build/` that holds the checkpoint of its units.
    build: PathBuf,
    /// The report that this samrun is to write, from the top.
    report: OnceLock<PathBuf>,
    files: Scanner,
    /// One for each list of `outputs`, by its hash.
    outputs: Mutex<HashMap<String, Arc<Scanner>>>,
    latest: Mutex<Option<Arc<FileList>>>,
}

impl Checkout {
    /// The work tree that holds `dir`, with `_build/` at its top.
    pub fn holding(dir: &Path) -> Result<Arc<Self>> {
        let repo = find(dir)?;
        let build = repo.top.join(BUILD);
        Ok(Self::new(repo, build))
    }

    /// The work tree that holds a root, with the root's own `_build/`.
    pub fn of_root(dir: &Path) -> Result<Arc<Self>> {
        Ok(Self::new(find(dir)?, dir.join(BUILD)))
    }

    fn new(repo: Repo, build: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            top: repo.top.clone(),
            files: Scanner::new(&repo, stat_cache::path(&build, "files")),
            report: OnceLock::new(),
            outputs: Mutex::default(),
            latest: Mutex::default(),
            repo,
            build,
        })
    }

    /// The files as they were when they were last looked at.
    pub fn latest(&self) -> Result<Arc<FileList>> {
        let latest = locked(&self.latest).clone();
        latest.map_or_else(|| self.rescan(), Ok)
    }

    /// Every file that git tracks or does not ignore, as it is now, but for what samrun writes.
    pub fn rescan(&self) -> Result<Arc<FileList>> {
        let entries = self.files.scan(|| {
            let mut paths = paths::not_ignored(&self.repo)?;
            let written = build_folder::Written::in_checkout(&self.top, &self.build);
            paths.retain(|path| !written.holds(path));
            Ok(paths)
        })?;

        let files = Arc::new(FileList::of(entries.iter().map(scan::Entry::listed)));
        *locked(&self.latest) = Some(files.clone());
        Ok(files)
    }

    /// The files that these globs name, as they are now, whether git ignores them or not.
    pub fn outputs(&self, globs: &[&str]) -> Result<Arc<FileList>> {
        let key = short(hash_value(&globs));
        let scanner = locked(&self.outputs)
            .entry(key)
            .or_insert_with_key(|key| {
                Arc::new(Scanner::new(&self.repo, stat_cache::path(&self.build, key)))
            })
            .clone();

        let entries = scanner.scan(|| {
            let mut paths = paths::matching(&self.top, globs)?;
            let written = build_folder::Written::in_checkout(&self.top, &self.build);
            paths.retain(|path| !written.is_samruns_own(path));
            Ok(paths)
        })?;
        Ok(Arc::new(FileList::of(
            entries.iter().map(scan::Entry::listed),
        )))
    }

    /// Makes `_build/` such that `git status` does not show what samrun puts there. A command such as
    /// `make clean` may remove it, so this is also called after each.
    pub fn prepare_build_folder(&self) -> Result<()> {
        build_folder::prepare(&self.build)?;
        match self.report.get() {
            Some(path) => build_folder::note_report(&self.build, path.as_os_str().as_bytes()),
            None => Ok(()),
        }
    }

    /// Keeps a report that samrun is to write, such as a JUnit file, out of every identity.
    pub fn leave_out_report(&self, file: &Path) -> Result<()> {
        let Some(path) = self.path_from_top(file) else {
            return Ok(());
        };
        self.report.get_or_init(|| path);
        self.prepare_build_folder()
    }

    /// `None` for a file outside the work tree. Neither the file nor its folder need exist.
    pub fn path_from_top(&self, file: &Path) -> Option<PathBuf> {
        let file = std::path::absolute(file).ok()?;
        let (folder, real) = file
            .ancestors()
            .skip(1)
            .find_map(|folder| Some((folder, folder.canonicalize().ok()?)))?;

        let real = real.join(file.strip_prefix(folder).ok()?);
        Some(real.strip_prefix(&self.top).ok()?.to_owned())
    }

    /// Stores what the next samrun needs to leave unchanged files unread.
    pub fn save_stat_caches(&self) {
        self.files.save();
        for scanner in locked(&self.outputs).values() {
            scanner.save();
        }
    }
}

fn find(dir: &Path) -> Result<Repo> {
    let hint = "go to a checkout, or make this folder one with `git init`";
    let repo = Repo::discover(dir, Git::default()).map_err(|error| error.hint(hint))?;

    if dir.starts_with(repo.top.join(".git")) {
        let message = format!("{} is not in a git work tree", dir.display());
        return Err(Error::input(message).hint("leave the git directory"));
    }
    Ok(repo)
}
