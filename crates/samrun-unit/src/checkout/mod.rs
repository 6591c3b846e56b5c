//! The user's own git work tree, as a place for units to run.
//!
//! Git is asked only which paths count. What they hold is read from the disk, since index flags,
//! filters and git's own stat cache can all hide an edit that a command would see.

pub(crate) mod build_folder;
mod paths;

pub use samrun_pass::{FileList, Kind, Lazy, Listed};

use crate::root::BUILD;
use build_folder::Written;
use samrun_core::{Error, Result};
use samrun_pass::{Disk, Survey, lazy};
use samrun_recovery::{Git, Repo};
use samrun_sys::durable::locked;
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
    pub(crate) disk: Arc<Disk>,
    latest: Mutex<Option<Scan>>,
}

/// Every file that git tracks or does not ignore, but for samrun's own.
#[derive(Clone, Debug)]
pub struct Scan {
    pub survey: Arc<Survey>,
    pub files: Lazy<Arc<FileList>>,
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
            disk: Arc::new(Disk::new(&repo, build.join("samrun/stat-cache/files"))),
            report: OnceLock::new(),
            latest: Mutex::default(),
            repo,
            build,
        })
    }

    /// The files as they were when they were last looked at.
    pub fn latest_scan(&self) -> Result<Scan> {
        let latest = locked(&self.latest).clone();
        latest.map_or_else(|| self.scan(), Ok)
    }

    /// The files as they are now.
    pub fn rescan(&self) -> Result<Arc<FileList>> {
        Ok(Arc::clone(&self.scan()?.files))
    }

    /// Reads the files on another thread, so that a command need not wait for all of a new clone's.
    /// Until that ends, only an observed command may change them.
    pub fn begin_scan(&self) -> Result<()> {
        let scan = self.unread_scan()?;
        *locked(&self.latest) = Some(scan.clone());
        // Without the thread, they are read when they are needed.
        let _ = std::thread::Builder::new().spawn(move || scan.survey.read_ahead());
        Ok(())
    }

    fn scan(&self) -> Result<Scan> {
        // Two at once would read each file twice.
        let earlier = locked(&self.latest).clone();
        if let Some(earlier) = earlier {
            earlier.survey.finish();
        }

        let scan = self.unread_scan()?;
        scan.survey.finish();
        *locked(&self.latest) = Some(scan.clone());
        Ok(scan)
    }

    fn unread_scan(&self) -> Result<Scan> {
        let mut paths = std::thread::scope(|scope| {
            scope.spawn(|| self.disk.load_stamps());
            paths::not_ignored(&self.repo)
        })?;
        let written = self.written();
        paths.retain(|path| !written.is_samruns_own(path));

        let (top, git) = (self.top.clone(), self.repo.git.clone());
        let inside = move |folder: &[u8]| paths::inside(&top, &git, folder);
        let survey = Arc::new(Survey::new(&self.disk, paths, inside)?);
        Ok(Scan {
            survey: survey.clone(),
            files: lazy(move || Arc::new(FileList::of_survey(&survey))),
        })
    }

    /// The files that these globs name, as they are now, whether git ignores them or not.
    pub fn outputs(&self, globs: &[&str]) -> Result<Arc<FileList>> {
        let mut paths = paths::matching(&self.top, globs)?;
        let written = self.written();
        paths.retain(|path| !written.is_samruns_own(path));

        let survey = Survey::new(&self.disk, paths, |_| Vec::new())?;
        Ok(Arc::new(FileList::of_survey(&survey)))
    }

    pub(crate) fn written(&self) -> Written {
        Written::in_checkout(&self.top, &self.build)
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
    pub fn save_stat_cache(&self) {
        self.disk.save_stamps();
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
