//! Where units run: a private folder for each run, and in it a slot for each worker.

mod environment;
mod leftovers;
mod maintenance;
mod stat_cache;
mod template;

pub(crate) use environment::{EMAIL, Shell};
pub(crate) use template::Templates;

use crate::plan::{Toolchain, Unit};
use crate::process::Launcher;
use crate::root::Root;
use rustix::fs::{StatVfsMountFlags, statvfs};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use samrun_recovery::remove_tree;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const MEMORY: &str = "/dev/shm";
const MEMORY_NEEDED: u64 = 2 << 30;

/// A temporary folder. It goes when this is dropped or, after a `kill -9`, when the next is made.
pub(crate) struct Area {
    pub dir: PathBuf,
    slots: AtomicUsize,
    _lock: fs::File,
}

fn memory_will_do() -> bool {
    #[cfg(target_os = "linux")]
    let runs_programs = |flags: StatVfsMountFlags| {
        !flags.intersects(StatVfsMountFlags::NOEXEC | StatVfsMountFlags::RDONLY)
    };
    #[cfg(not(target_os = "linux"))]
    let runs_programs = |_: StatVfsMountFlags| false;
    statvfs(MEMORY).is_ok_and(|facts| {
        runs_programs(facts.f_flag)
            && facts.f_bavail.saturating_mul(facts.f_frsize) >= MEMORY_NEEDED
    }) && rustix::fs::access(MEMORY, rustix::fs::Access::WRITE_OK).is_ok()
}

/// `base` or `$SAMRUN_WORK_DIR`; else memory if there is room, or the temporary folder.
fn base_or_default(base: Option<&Path>) -> PathBuf {
    let chosen = base
        .map(Path::to_owned)
        .or_else(|| std::env::var_os("SAMRUN_WORK_DIR").map(PathBuf::from));
    chosen.unwrap_or_else(|| {
        if memory_will_do() {
            MEMORY.into()
        } else {
            std::env::temp_dir()
        }
    })
}

impl Area {
    /// For a run that needs no area of its own.
    pub fn clear_leftovers(base: Option<&Path>) {
        leftovers::clear(&base_or_default(base));
    }

    pub fn new(base: Option<&Path>) -> Result<Self> {
        crate::tree::umask();
        crate::process::signals::watch()?;
        let base = base_or_default(base);
        let base = fs::create_dir_all(&base)
            .and_then(|()| base.canonicalize())
            .cannot("create", &base)?;
        if base.as_os_str().as_encoded_bytes().contains(&b':') {
            return Err(Error::input(format!(
                "{} cannot go on PATH, for its colon",
                base.display()
            ))
            .hint("choose another --work-dir"));
        }
        leftovers::clear(&base);
        let (dir, lock) = leftovers::claim(&base).cannot("create a folder in", &base)?;
        Ok(Self {
            dir,
            slots: AtomicUsize::new(0),
            _lock: lock,
        })
    }

    /// Links this samrun and each git for PATH, and samrun again as the `git` that records calls.
    pub fn install(&self, toolchains: &[Arc<Toolchain>]) -> Result<()> {
        let samrun = std::env::current_exe().cannot("find", "the samrun program")?;
        let mut links = vec![(self.shim_dir().join("git"), &samrun)];
        for toolchain in toolchains {
            let dir = self.bin_dir(toolchain);
            links.extend([
                (dir.join("git"), &toolchain.git),
                (dir.join("samrun"), &samrun),
            ]);
        }
        links.iter().try_for_each(|(link, target)| {
            fs::create_dir_all(link.with_file_name(""))
                .and_then(|()| symlink(target, link))
                .cannot("create", link)
        })
    }

    pub fn shim_dir(&self) -> PathBuf {
        self.dir.join("shim")
    }

    fn bin_dir(&self, toolchain: &Toolchain) -> PathBuf {
        self.dir.join(format!("bin-{}", toolchain.number))
    }

    pub fn slot(&self) -> Result<Slot<'_>> {
        let dir = self
            .dir
            .join(self.slots.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&dir).cannot("create", &dir)?;
        let (private, work) = unit_folders(&dir, 0);
        Ok(Slot {
            area: self,
            launcher: Launcher::new(&dir)?,
            private,
            work,
            dir,
            used: 0,
        })
    }
}

fn unit_folders(slot: &Path, number: usize) -> (PathBuf, PathBuf) {
    let private = slot.join(format!("unit-{number}"));
    // The space catches a path that a command forgot to quote.
    let work = private.join("work space");
    (private, work)
}

impl Drop for Area {
    fn drop(&mut self) {
        // What stays is cleared by the next run.
        let _ = leftovers::remove(&self.dir);
    }
}

/// One worker's place. Each attempt finds it empty.
pub(crate) struct Slot<'a> {
    pub area: &'a Area,
    pub launcher: Launcher,
    /// Lasts as long as the worker.
    pub dir: PathBuf,
    /// Holds the attempt's home, temporary folder and inputs.
    pub private: PathBuf,
    /// Holds `repo` and its siblings.
    pub work: PathBuf,
    /// How many units it has held.
    used: usize,
}

impl Slot<'_> {
    pub fn repo(&self) -> PathBuf {
        self.work.join("repo")
    }

    /// Removes a unit's folders and gives the next unit other paths, so that a daemon which the first
    /// left cannot write in them.
    pub fn vacate(&mut self) {
        // What stays goes with the area.
        let _ = self.remove();
        self.used += 1;
        (self.private, self.work) = unit_folders(&self.dir, self.used);
    }

    fn remove(&self) -> io::Result<()> {
        match fs::remove_dir_all(&self.private) {
            // A daemon is writing there. Moved aside, the folder goes with the area.
            Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => {
                fs::rename(&self.private, tempfile::tempdir_in(&self.dir)?.keep())
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => remove_tree(&self.private),
            _ => Ok(()),
        }
    }

    fn empty(&self) -> Result<()> {
        self.remove().cannot("remove", &self.private)?;
        let folders = ["", "home", "tmp", "inputs"].map(|name| self.private.join(name));
        folders
            .iter()
            .try_for_each(|dir| fs::create_dir(dir).cannot("create", dir))?;
        fs::create_dir(&self.work).cannot("create", &self.work)
    }

    /// Empties the slot and gives it the project files that the unit declares, but no repository.
    pub fn furnish(&self, unit: &Unit, root: &Root) -> Result<()> {
        self.empty()?;
        if let Some(inputs) = &unit.spec.inputs {
            inputs.tree.write(&self.private.join("inputs"), None)?;
        }
        for tool in unit
            .spec
            .tools
            .iter()
            .filter(|tool| environment::is_project_path(&tool.path, root))
        {
            let link = self
                .private
                .join("tools")
                .join(tool.path.file_name().unwrap_or_default());
            fs::create_dir_all(link.with_file_name(""))
                .and_then(|()| symlink(&tool.path, &link))
                .cannot("create", &link)?;
        }
        Ok(())
    }
}
