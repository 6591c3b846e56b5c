//! Where a unit's commands run.

use crate::plan::Unit;
use crate::process::{Launcher, Log};
use crate::recording::Recording;
use crate::root::Root;
use crate::runner::Runner;
use crate::workspace::{Blueprint, BrokenFixture, Fixture, Shell, Slot};
use samrun_core::Result;
use std::path::{Path, PathBuf};

/// All that running a unit needs to know of its surroundings. Steps, retries, expectations and the
/// verdict are the same in every place.
pub(crate) trait Place: Sync {
    fn launcher(&self) -> &Launcher;

    /// The top folder of the repository that a unit starts in.
    fn repository(&self) -> PathBuf;

    /// The folder that holds the repository and all else that the unit may change.
    fn workspace(&self) -> &Path;

    /// The folder that holds the shim, as `git`.
    fn shim_dir(&self) -> PathBuf;

    /// A shell to hold until the first attempt begins. No command of the unit starts from it.
    fn idle_shell(&self, unit: &Unit) -> Shell;

    /// Makes the place ready for an attempt, and gives the shell that its commands start from.
    fn begin_attempt(&self, unit: &Unit) -> Result<Shell>;

    /// Provides the attempt's repository, or says why there is none.
    fn provide_repository(
        &self,
        unit: &Unit,
        shell: &Shell,
        log: &mut Log,
    ) -> Result<Option<BrokenFixture>>;

    /// Does work of samrun's own on the unit's repository, under the same limits as the unit's commands.
    fn enclose(&self, unit: &Unit, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()>;

    /// What a bundle keeps of a failed attempt.
    fn record(&self, top: &Path, runner: &Runner) -> Recording;
}

/// A fresh copy of the fixture for each attempt, in a cleared environment.
pub(crate) struct PrivateCopy<'a> {
    pub root: &'a Root,
    pub slot: &'a Slot<'a>,
}

impl PrivateCopy<'_> {
    fn blueprint<'a>(&'a self, unit: &'a Unit) -> Blueprint<'a> {
        let spec = &unit.spec;
        let fixture = spec.scenario.fixture.as_ref().zip(spec.fixture.as_ref());
        Blueprint {
            programs: &unit.toolchain.programs,
            project: &self.root.dir,
            fixture: fixture.map(|(name, files)| Fixture {
                name,
                files: &files.tree,
            }),
            inputs: spec.inputs.as_ref().map(|files| &files.tree),
            tools: spec.tool_folder.as_ref(),
            confinement: spec.confinement.as_ref(),
        }
    }
}

impl Place for PrivateCopy<'_> {
    fn launcher(&self) -> &Launcher {
        &self.slot.launcher
    }

    fn repository(&self) -> PathBuf {
        self.slot.repo()
    }

    fn workspace(&self) -> &Path {
        &self.slot.work
    }

    fn shim_dir(&self) -> PathBuf {
        self.slot.area.shim_dir()
    }

    fn idle_shell(&self, unit: &Unit) -> Shell {
        Shell::users_own(unit.toolchain.programs.bash.clone(), &self.slot.dir)
    }

    fn begin_attempt(&self, unit: &Unit) -> Result<Shell> {
        let mut shell = self.slot.furnish(&self.blueprint(unit))?;
        unit.spec.set_variables(&unit.name, &mut shell);
        for (name, value) in &unit.matrix {
            shell.set(name, value);
        }
        Ok(shell)
    }

    fn provide_repository(
        &self,
        unit: &Unit,
        shell: &Shell,
        log: &mut Log,
    ) -> Result<Option<BrokenFixture>> {
        self.slot.copy_fixture(&self.blueprint(unit), shell, log)
    }

    fn enclose(&self, unit: &Unit, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        self.slot.enclose(unit.spec.confinement.as_ref(), work)
    }

    fn record(&self, top: &Path, runner: &Runner) -> Recording {
        Recording::take(self.slot, top, runner)
    }
}
