//! Bundles, and `replay`: one failure again, from the root or from a bundle. It never touches the
//! checkpoint.
//!
//! ```text
//! archive    the file format of every kind of bundle
//! privacy    what may go in; `masking` and `arguments` hide the rest
//! bundle     what it holds of a unit, which `unpacked` opens and `unit` replays
//! checkout   the replay of a unit in the user's checkout, whose files are in `uncommitted`
//! phase      what it holds of a failed `apply`, and how that is played
//! ```

mod archive;
mod arguments;
pub(crate) mod bundle;
mod checkout;
mod destination;
#[cfg(test)]
mod fuzz;
mod masking;
pub mod phase;
mod uncommitted;
mod unit;
mod unpacked;

pub use checkout::{Comparison, FileDifference};
pub use masking::Masked;

use archive::{Archive, MANIFEST, not_a_bundle};
use samrun_core::error::Cannot;
use samrun_core::event::Emit;
use samrun_core::event::{Failure, UnitReport};
use samrun_core::value::Confine;
use samrun_core::{Error, Result};
use samrun_sys::process::{Echo, Spawn, can_confine};
use samrun_sys::tree::Tree;
use samrun_unit::load::{Loader, Toolchain, Unit};
use samrun_unit::pool::WorkerPool;
use samrun_unit::root::Root;
use samrun_unit::run_folder;
use samrun_unit::workspace::Slot;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use unpacked::Unpacked;

pub enum Target<'a> {
    Unit(Box<Root>, &'a str),
    Bundle(&'a Path),
}

pub struct Request<'a> {
    pub until: Option<&'a String>,
    pub recorded: bool,
    /// Which failed attempt, from 1; the last by default.
    pub attempt: Option<usize>,
    pub into: Option<&'a Path>,
    pub shell: bool,
    /// Confines the replay, whatever its scenario says.
    pub confine: bool,
    /// Does not confine a scenario's unit, whatever the scenario says.
    pub unconfined: bool,
    pub echo: Echo<'a>,
}

#[derive(Default)]
pub struct Replayed {
    /// `None` under `--recorded`, where nothing runs.
    pub report: Option<UnitReport>,
    /// Under `--recorded`, the failure as it was reported then.
    pub recorded: Option<Failure>,
    /// For the bundle of a failed `apply`, in place of a report: it was played to its recorded outcome.
    pub played: Option<phase::Manifest>,
    /// For the bundle of a unit in the checkout.
    pub comparison: Option<Comparison>,
    /// Where the repository stays, if it does.
    pub repo: Option<PathBuf>,
    /// Under `--shell`, the shell to start.
    pub shell: Option<Spawn>,
}

/// Replays, and calls `then` while the unit's folders are still there.
pub fn replay<T>(
    target: Target,
    request: &Request,
    emit: Emit,
    then: impl FnOnce(Replayed) -> Result<T>,
) -> Result<T> {
    if let Some(into) = request.into {
        destination::require_free(into)?;
    }

    Replay::with(request, emit, |replay| {
        then(match target {
            Target::Bundle(path) => replay.bundle(path)?,
            Target::Unit(root, name) if request.recorded => {
                replay.bundle(&newest_bundle(&root, name)?)?
            }
            Target::Unit(root, name) => match unit::load(replay, &replay.loader(&root), name) {
                Ok(unit) => replay.run_again(&root, unit)?,
                Err(error) => replay.bundle(&bundle_of_command(&root, name).ok_or(error)?)?,
            },
        })
    })
}

/// What the replay of every kind of failure has to work with.
struct Replay<'a> {
    toolchains: &'a [Arc<Toolchain>],
    slot: &'a Slot<'a>,
    request: &'a Request<'a>,
    emit: Emit<'a>,
}

impl Replay<'_> {
    /// Its folders last as long as `work` does.
    fn with<T>(
        request: &Request,
        emit: Emit,
        work: impl FnOnce(&Replay) -> Result<T>,
    ) -> Result<T> {
        if request.confine
            && let Err(why) = can_confine()
        {
            let error = Error::input(format!("this system cannot confine: {why}"));
            return Err(error.hint("replay on one that can, or without --confine if you trust it"));
        }

        let toolchains = Toolchain::probe(&[])?;
        let pool = WorkerPool::new(&toolchains, None)?;
        work(&Replay {
            toolchains: &toolchains,
            slot: &pool.area.slot()?,
            request,
            emit,
        })
    }

    fn loader<'r>(&self, root: &'r Root) -> Loader<'r> {
        let confine = self.request.unconfined.then_some(Confine::Off);
        Loader::new(root).with_confine(confine)
    }

    fn bundle(&self, path: &Path) -> Result<Replayed> {
        let log = self.recorded_log();
        let archive = Archive::open(path, &mut File::create(&log).cannot("write", &log)?)?;
        let in_bundle = in_bundle_file(path);
        self.warn_of_masks(&archive);

        match archive.kind() {
            None | Some(bundle::CHECKOUT) => {
                let unpacked = Unpacked::open(archive, self).map_err(in_bundle)?;
                if let Some(facts) = &unpacked.manifest.checkout {
                    return checkout::replay_bundle(self, &unpacked, facts);
                }

                let name = &unpacked.manifest.unit;
                let unit = unit::load(self, &self.loader(&unpacked.root), name);
                if self.request.recorded {
                    unit::restore(self, &unpacked, unit)
                } else {
                    let unit = unit?;
                    unpacked.require_unmasked(&unit)?;
                    self.run_again(&unpacked.root, unit)
                }
            }
            Some(phase::KIND) => {
                phase::replay(self, phase::Bundle::of(&archive).map_err(in_bundle)?)
            }
            Some(other) => Err(in_bundle(not_a_bundle(format!("its kind is `{other}`")))),
        }
    }

    fn run_again(&self, root: &Root, unit: Unit) -> Result<Replayed> {
        match unit.spec.checkout {
            Some(_) => checkout::replay_unit(self, unit),
            None => unit::run_again(self, root, &unit),
        }
    }

    /// Writes a root where no confined unit can change it.
    fn open_root(&self, files: &Tree) -> Result<Root> {
        let dir = self.slot.area.dir.join("root");
        fs::create_dir(&dir).cannot("create", &dir)?;
        files.write(&dir, None).map_err(Error::into_input)?;
        Root::open(&dir)
    }

    fn recorded_log(&self) -> PathBuf {
        self.slot.area.dir.join("recorded-log")
    }

    fn show_recorded_log(&self) -> Result<()> {
        let log = File::open(self.recorded_log()).cannot("read", "the log")?;
        let mut log = BufReader::new(log);

        loop {
            let piece = log.fill_buf().cannot("read", "the log")?;
            if piece.is_empty() {
                return Ok(());
            }
            (self.request.echo)(piece);
            let length = piece.len();
            log.consume(length);
        }
    }

    fn warn_of_masks(&self, archive: &Archive) {
        const NAMED: usize = 10;
        let masked = archive.masked();
        for what in masked.iter().take(NAMED) {
            self.warn(format!("masked in the bundle: {what}"));
        }
        if masked.len() > NAMED {
            let more = masked.len() - NAMED;
            self.warn(format!(
                "masked in the bundle: {more} more; see its {MANIFEST}"
            ));
        }
    }

    fn warn(&self, message: impl Into<String>) {
        samrun_core::event::warn(self.emit, message);
    }
}

/// Names the bundle in an error that names no file of its own.
fn in_bundle_file(bundle: &Path) -> impl Fn(Error) -> Error {
    move |error| match error.file {
        Some(_) => error,
        None => error.in_file(bundle.display()),
    }
}

/// A command of `exec` is in no scenario, so only the bundle of its last failure says what it is.
fn bundle_of_command(root: &Root, name: &str) -> Option<PathBuf> {
    let path = run_folder::newest_bundle(root, name)?;
    let archive = Archive::open(&path, &mut std::io::sink()).ok()?;
    let checkout = bundle::Manifest::of(&archive).ok()?.checkout?;
    checkout.command_line.and(Some(path))
}

fn newest_bundle(root: &Root, name: &str) -> Result<PathBuf> {
    run_folder::newest_bundle(root, name).ok_or_else(|| {
        Error::input(format!("no failure of `{name}` is recorded"))
            .hint("a bundle is written when a unit fails or is flaky")
    })
}
