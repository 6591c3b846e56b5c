//! Where a unit's commands run.

use super::tests::Tests;
use super::watched::Watched;
use crate::recording::Recording;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sys::process::{Console, Input, Launcher, Log};
use samrun_unit::load::Unit;
use samrun_unit::root::Root;
use samrun_unit::workspace::{Blueprint, BrokenFixture, Fixture, Shell, Slot};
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

    /// The copy that a bundle keeps of a failed attempt, if it keeps one.
    fn record(&self, top: &Path) -> Option<Recording>;

    /// What watches the unit's commands, in the checkout.
    fn watched(&self) -> Option<&Watched<'_>> {
        None
    }

    /// The unit's tests, if it names their runner.
    fn tests(&self) -> Option<&Tests<'_>> {
        None
    }

    /// Whether a command has taken input from the console, which no later attempt can have again.
    fn has_read_input(&self) -> bool {
        false
    }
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
        set_variables(unit, &mut shell);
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

    fn record(&self, top: &Path) -> Option<Recording> {
        Some(Recording::take(self.slot, top))
    }
}

/// The user's own work tree and environment. Nothing is set up there, and nothing is undone.
pub(crate) struct OwnCheckout<'a> {
    slot: &'a Slot<'a>,
    top: &'a Path,
    watched: Watched<'a>,
    tests: Option<Tests<'a>>,
    /// The console's input before the first attempt.
    input: Option<Input>,
}

impl<'a> OwnCheckout<'a> {
    /// For a unit with `checkout = true`. Unless it `saves` its pass, it is not observed.
    pub fn new(slot: &'a Slot<'a>, unit: &'a Unit, console: Option<Console>, saves: bool) -> Self {
        let in_checkout = unit.spec.checkout.as_ref();
        let in_checkout = in_checkout.expect("only a unit of the checkout runs there");
        Self {
            slot,
            top: &in_checkout.checkout.top,
            input: console.is_some().then(Input::now).flatten(),
            watched: Watched::new(unit, &slot.private, console, saves),
            tests: Tests::of(unit),
        }
    }
}

impl Place for OwnCheckout<'_> {
    fn launcher(&self) -> &Launcher {
        &self.slot.launcher
    }

    fn repository(&self) -> PathBuf {
        self.top.to_owned()
    }

    fn workspace(&self) -> &Path {
        self.top
    }

    fn shim_dir(&self) -> PathBuf {
        self.slot.area.shim_dir()
    }

    fn idle_shell(&self, unit: &Unit) -> Shell {
        Shell::in_checkout(unit.toolchain.programs.bash.clone(), &self.slot.private)
    }

    fn begin_attempt(&self, unit: &Unit) -> Result<Shell> {
        let inputs = self.slot.private.join("inputs");
        if inputs.exists() {
            samrun_recovery::remove_tree(&inputs).cannot("remove", &inputs)?;
        }
        std::fs::create_dir_all(&inputs).cannot("create", &inputs)?;
        if let Some(files) = &unit.spec.inputs {
            files.tree.write(&inputs, None)?;
        }

        self.watched.begin_attempt()?;
        let mut shell = self.idle_shell(unit);
        set_variables(unit, &mut shell);
        Ok(shell)
    }

    fn provide_repository(
        &self,
        _: &Unit,
        _: &Shell,
        _: &mut Log,
    ) -> Result<Option<BrokenFixture>> {
        Ok(None)
    }

    fn enclose(&self, _: &Unit, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        work()
    }

    fn record(&self, _: &Path) -> Option<Recording> {
        None
    }

    fn watched(&self) -> Option<&Watched<'_>> {
        Some(&self.watched)
    }

    fn tests(&self) -> Option<&Tests<'_>> {
        self.tests.as_ref()
    }

    fn has_read_input(&self) -> bool {
        self.input.is_some_and(Input::may_have_been_read)
    }
}

fn set_variables(unit: &Unit, shell: &mut Shell) {
    unit.spec.set_variables(&unit.name, shell);
    for (name, value) in &unit.matrix {
        shell.set(name, value);
    }
}
