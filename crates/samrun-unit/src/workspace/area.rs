//! A run's temporary folder, in memory where there is room.

use super::template::Templates;
use super::{Programs, Slot, leftovers};
use rustix::fs::{StatVfsMountFlags, statvfs};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

const MEMORY: &str = "/dev/shm";
const MEMORY_NEEDED: u64 = 2 << 30;

/// A temporary folder. It goes when this is dropped or, after a `kill -9`, when the next is made.
pub struct Area {
    pub dir: PathBuf,
    pub(super) templates: Templates,
    slots: AtomicUsize,
    spares_daemons: bool,
    _lock: fs::File,
}

impl Area {
    /// Makes one in `base` or `$SAMRUN_WORK_DIR`; else in memory, or in the temporary folder.
    pub fn new(base: Option<&Path>) -> Result<Self> {
        // Both must come before any worker.
        samrun_sys::tree::umask();
        samrun_sys::process::signals::watch()?;

        let base = base_or_default(base);
        let base = fs::create_dir_all(&base)
            .and_then(|()| base.canonicalize())
            .cannot("create", &base)?;
        if base.as_os_str().as_encoded_bytes().contains(&b':') {
            let message = format!("{} cannot go on PATH, for its colon", base.display());
            return Err(Error::input(message).hint("choose another --work-dir"));
        }

        leftovers::clear(&base);
        let (dir, lock) = leftovers::claim(&base).cannot("create a folder in", &base)?;
        Ok(Self {
            dir,
            templates: Templates::default(),
            slots: AtomicUsize::new(0),
            spares_daemons: false,
            _lock: lock,
        })
    }

    /// For a run that needs no area of its own.
    pub fn clear_leftovers(base: Option<&Path>) {
        leftovers::clear(&base_or_default(base));
    }

    /// Links this samrun and a git for PATH, and samrun again as the `git` that records calls.
    pub fn install(&self, programs: &Programs) -> Result<()> {
        let samrun = std::env::current_exe().cannot("find", "the samrun program")?;
        let bin = self.bin_dir(programs);
        link(&programs.git, &bin, "git")?;
        link(&samrun, &bin, "samrun")?;

        if !self.shim_dir().exists() {
            link(&samrun, &self.shim_dir(), "git")?;
        }
        Ok(())
    }

    pub fn shim_dir(&self) -> PathBuf {
        self.dir.join("shim")
    }

    pub(super) fn bin_dir(&self, programs: &Programs) -> PathBuf {
        self.dir.join(format!("bin-{}", programs.number))
    }

    /// Leaves running the daemons that commands started, such as a compiler's cache.
    pub fn spare_daemons(&mut self) {
        self.spares_daemons = true;
    }

    /// A new slot, for one thread.
    pub fn slot(&self) -> Result<Slot<'_>> {
        let number = self.slots.fetch_add(1, Ordering::Relaxed);
        Slot::create(self, self.dir.join(number.to_string()))
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        // Only units have slots. A daemon that a real pipeline's task started is the user's own.
        if *self.slots.get_mut() > 0 && !self.spares_daemons {
            samrun_sys::process::end_daemons(&self.dir);
        }
        // What stays is cleared by the next run.
        let _ = leftovers::remove(&self.dir);
    }
}

fn link(target: &Path, dir: &Path, name: &str) -> Result<()> {
    let link = dir.join(name);
    fs::create_dir_all(dir)
        .and_then(|()| symlink(target, &link))
        .cannot("create", &link)
}

fn base_or_default(base: Option<&Path>) -> PathBuf {
    if let Some(base) = base {
        base.to_owned()
    } else if let Some(chosen) = std::env::var_os("SAMRUN_WORK_DIR") {
        chosen.into()
    } else if memory_will_do() {
        MEMORY.into()
    } else {
        std::env::temp_dir()
    }
}

fn memory_will_do() -> bool {
    let Ok(facts) = statvfs(MEMORY) else {
        return false;
    };
    runs_programs(facts.f_flag)
        && facts.f_bavail.saturating_mul(facts.f_frsize) >= MEMORY_NEEDED
        // Tried for real, since `access` knows nothing of confinement.
        && tempfile::tempfile_in(MEMORY).is_ok()
}

#[cfg(target_os = "linux")]
fn runs_programs(flags: StatVfsMountFlags) -> bool {
    !flags.intersects(StatVfsMountFlags::NOEXEC | StatVfsMountFlags::RDONLY)
}

#[cfg(not(target_os = "linux"))]
fn runs_programs(_: StatVfsMountFlags) -> bool {
    false
}
