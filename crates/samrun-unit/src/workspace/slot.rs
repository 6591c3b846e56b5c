//! One worker's folders, made anew for each attempt of each unit.

use super::{Area, Blueprint, Shell};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_recovery::remove_tree;
use samrun_sys::process::{Confinement, Launcher, Sandbox, confine_work};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The space catches a path that a command forgot to quote.
const WORK: &str = "work space";

/// One worker's place. Each attempt finds it empty.
pub struct Slot<'a> {
    pub area: &'a Area,
    pub launcher: Launcher,
    /// Lasts as long as the worker. A confined unit cannot write here.
    pub dir: PathBuf,
    /// Holds the attempt's home, temporary folder, inputs and tools, and `work`.
    pub private: PathBuf,
    /// Holds `repo` and its siblings.
    pub work: PathBuf,
    /// How many units it has held.
    used: usize,
}

impl<'a> Slot<'a> {
    pub(super) fn create(area: &'a Area, dir: PathBuf) -> Result<Self> {
        create_dir(&dir)?;
        let private = unit_folder(&dir, 0);
        let slot = Self {
            area,
            launcher: Launcher::new(&dir)?,
            work: private.join(WORK),
            private,
            dir,
            used: 0,
        };

        create_dir(&slot.control())?;
        create_dir(&slot.evidence())?;
        Ok(slot)
    }

    pub fn repo(&self) -> PathBuf {
        self.work.join("repo")
    }

    pub(super) fn control(&self) -> PathBuf {
        self.dir.join("control")
    }

    pub(super) fn evidence(&self) -> PathBuf {
        self.dir.join("evidence")
    }

    /// Empties the slot and gives it the unit's inputs and tools, but no repository yet.
    ///
    /// The shell is good until the next call: its sandbox is tied to the folders made here.
    pub fn furnish(&self, blueprint: &Blueprint) -> Result<Shell> {
        self.remove().cannot("remove", &self.private)?;
        create_dir(&self.private)?;
        for name in ["home", "tmp", "inputs", WORK] {
            create_dir(&self.private.join(name))?;
        }

        if let Some(inputs) = blueprint.inputs {
            inputs.write(&self.private.join("inputs"), None)?;
        }
        if let Some(tools) = blueprint.tools {
            let dir = self.private.join("tools");
            create_dir(&dir)?;
            tools.write(&dir, None)?;
        }

        let sandbox = match blueprint.confinement {
            Some(confinement) => Sandbox::confined(&self.private, &self.evidence(), confinement)?,
            None => Sandbox::default(),
        };
        Ok(Shell::cleared(self, blueprint, sandbox))
    }

    /// Confines samrun itself to this slot while it does `work`, if the unit is confined.
    ///
    /// A rehearsed rollback writes where the repository leads it, and a unit can make that anywhere,
    /// with a link or with `core.worktree`.
    pub fn enclose<T: Send>(
        &self,
        confinement: Option<&Confinement>,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        match confinement {
            Some(confinement) => confine_work(&self.dir, &self.evidence(), confinement, work)?,
            None => work(),
        }
    }

    /// Removes a unit's folders and gives the next unit other paths, so that a daemon which the first
    /// left cannot write in them.
    pub fn vacate(&mut self) {
        // What stays goes with the area.
        let _ = self.remove();

        self.used += 1;
        self.private = unit_folder(&self.dir, self.used);
        self.work = self.private.join(WORK);
    }

    fn remove(&self) -> io::Result<()> {
        let Err(cause) = fs::remove_dir_all(&self.private) else {
            return Ok(());
        };
        match cause.kind() {
            ErrorKind::NotFound => Ok(()),
            // A daemon is writing there. Moved aside, the folder goes with the area.
            ErrorKind::DirectoryNotEmpty => {
                fs::rename(&self.private, tempfile::tempdir_in(&self.dir)?.keep())
            }
            _ => remove_tree(&self.private),
        }
    }
}

fn unit_folder(slot: &Path, number: usize) -> PathBuf {
    slot.join(format!("unit-{number}"))
}

fn create_dir(dir: &Path) -> Result<()> {
    fs::create_dir(dir).cannot("create", dir)
}
