//! Runs one unit: a [`Unit`], a [`Place`] and a [`Mode`] give an [`Outcome`].
//!
//! The parts of this module note what they see in [`Observations`], and end the work early with a
//! [`Halt`]. None of them gives a status: only [`Outcome::decide`] does, and the checkpoint, the proof,
//! the bundle and the events all read the outcome.

mod attempts;
mod calls;
mod check;
mod command;
mod evidence;
mod expect;
pub(crate) mod graph;
mod hazard;
mod objects;
mod outcome;
mod paste;
mod phases;
mod place;
mod refusal;
mod setup;
mod shown;
mod steps;
mod tests;
mod watched;

pub(crate) use evidence::{Caveat, Evidence};
pub(crate) use outcome::{INTERNAL, Outcome};
pub(crate) use place::{OwnCheckout, Place, PrivateCopy};
pub(crate) use shown::Mismatch;
pub(crate) use tests::merge_failed_jobs;
pub(crate) use watched::Finished;

use crate::recording::Recording;
use evidence::{Assertion, ObservedCall};
use samrun_core::event::Failure;
use samrun_core::{Error, Result};
use samrun_oracle::State;
use samrun_sys::process::{Log, signals};
use samrun_unit::load::{CommandId, Doc, Unit};
use samrun_unit::runner::{Runner, Shared, Witness};
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

/// What a unit is run for.
#[derive(Clone, Copy)]
pub(crate) enum Mode<'a> {
    Normal,
    /// To stop before the step or task with this id.
    Until(&'a str),
    /// To see whether it notices that this command does nothing.
    Mutant(&'a Doc, CommandId),
    /// To see whether it passes without a mutant.
    Control,
}

impl Mode<'_> {
    /// Whether anyone will look into a failure, so that recordings and graphs are worth their cost.
    fn explains_failures(self) -> bool {
        matches!(self, Self::Normal | Self::Until(_))
    }
}

/// What stays the same while a unit runs.
#[derive(Clone, Copy)]
struct Job<'a> {
    unit: &'a Unit,
    place: &'a dyn Place,
    mode: Mode<'a>,
}

/// Why a unit's work ended before its last expectation held.
enum Halt {
    Failed(Box<Failure>),
    /// The procedure under test said no, and changed nothing.
    Refused,
    /// [`Mode::Until`] named the next step or task.
    Until,
    /// samrun itself could not go on.
    Error(Error),
}

type Flow<T = ()> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

/// What has been seen of a unit. All but the recordings start afresh with each attempt.
#[derive(Default)]
struct Observations {
    /// The top folder of the repository under test.
    top: PathBuf,
    snapshots: HashMap<String, Snapshot>,
    /// The repository when the procedure under test began, if a hazard came before it.
    began: Option<State>,
    outputs: Vec<Output>,
    calls: Vec<ObservedCall>,
    /// Those that could have failed, and held.
    assertions: Vec<Assertion>,
    mismatches: Vec<Mismatch>,
    ref_log: graph::RefLog,
    /// The repository as each failed attempt left it.
    recordings: Vec<Recording>,
}

struct Snapshot {
    state: State,
    /// The number of git calls before it.
    calls: usize,
}

/// What one command printed.
struct Output {
    /// Its place in the log.
    span: Range<u64>,
    /// The number of git calls up to its end.
    calls: usize,
}

impl Observations {
    fn record(&mut self, job: Job) {
        if job.mode.explains_failures() {
            self.recordings.extend(job.place.record(&self.top));
        }
    }
}

/// Runs a unit, with its output going to `log`. The runner that comes back holds that log and the
/// unit's last shell.
///
/// A unit that samrun cannot finish has failed with [`INTERNAL`]; the only error is an interruption.
pub(crate) fn execute<'a>(
    unit: &'a Unit,
    place: &'a dyn Place,
    mode: Mode<'a>,
    shared: &'a Shared,
    log: Log<'a>,
) -> Result<(Outcome, Runner<'a>)> {
    let job = Job { unit, place, mode };
    let start_ms = shared.now_ms();
    let mut seen = Observations::default();

    let shell = place.idle_shell(unit);
    let mut runner = Runner::new(
        shared,
        &unit.label,
        &unit.spec,
        place.launcher(),
        shell,
        log,
    );
    runner.git_version = Some(&unit.toolchain.git_version);
    runner.witness = place.watched().map(|watched| watched as &dyn Witness);

    let ended = if unit.spec.steps.is_empty() {
        phases::run(job, &mut runner, &mut seen)
    } else {
        attempts::run(job, &mut runner, &mut seen)
    };
    // A signal also kills the git that samrun is waiting for, which is not the unit's fault.
    signals::check()?;

    let outcome = Outcome::decide(job, ended, seen, &mut runner, start_ms);
    Ok((outcome, runner))
}

/// The judge of the repository at `top`, which asks the unit's git in the unit's sandbox.
fn oracle(runner: &Runner, top: &std::path::Path) -> samrun_oracle::Oracle {
    let shell = runner.shell.clone();
    samrun_oracle::Oracle::new(move |dir| shell.bare_git(dir), &runner.shell.control, top)
}
