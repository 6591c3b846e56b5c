//! Many units: resumes those that passed, runs the rest in parallel, and saves each verdict at once.

mod executor;
mod unsaved;

pub use executor::Executor;

use crate::checkout::Checkout;
use crate::checkpoint::{Checkpoint, Pass, Store};
use crate::execute::{Evidence, INTERNAL, Mismatch};
use crate::plan::{Plan, Toolchain, Unit};
use crate::process::{Console, signals};
use crate::root::Root;
use crate::runner::Shared;
use crate::workspace::Area;
use crate::{Emit, run_folder, warn};
use samrun_core::event::{Event, Recovery, Repeated, Start, Status, Summary, UnitReport};
use samrun_core::policy::SETUP_FAILED;
use samrun_core::{Error, Result};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// The format of the event stream.
pub const EVENTS_VERSION: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// 0 is one for each core.
    pub jobs: usize,
    pub fresh: bool,
    pub fail_fast: bool,
    pub max_retries: Option<u64>,
    pub work_dir: Option<PathBuf>,
    /// For `samrun exec`.
    pub console: Option<Console>,
}

/// What is kept of a unit once its report has gone out. A resumed unit has the same as a fresh one.
#[derive(Clone, Debug)]
pub(crate) struct Settled {
    pub status: Status,
    recovery: Option<Recovery>,
    was_flaky: bool,
    pub evidence: Vec<Evidence>,
    /// Only a unit that failed has any.
    pub mismatches: Vec<Mismatch>,
}

impl Settled {
    fn new(report: &UnitReport, evidence: Vec<Evidence>) -> Self {
        Self {
            status: report.status,
            recovery: report.recovery,
            was_flaky: report.was_flaky,
            evidence,
            mismatches: Vec::new(),
        }
    }
}

/// A run whose units have all been reported.
pub struct Run<'a> {
    pub(crate) root: &'a Root,
    pub(crate) units: &'a [Unit],
    pub(crate) toolchains: &'a [Arc<Toolchain>],
    pub(crate) options: &'a Options,
    /// One for each unit.
    pub(crate) settled: Vec<Settled>,
    pub summary: Summary,
    /// What kept samrun from finishing.
    pub error: Option<Error>,
}

pub fn run<'a>(
    root: &'a Root,
    plan: &'a Plan,
    toolchains: &'a [Arc<Toolchain>],
    options: &'a Options,
    emit: Emit,
) -> Result<Run<'a>> {
    signals::watch()?;
    let units = plan.units.as_slice();
    let checkout = units.iter().find_map(|unit| unit.spec.checkout.as_ref());
    let checkout = checkout.map(|found| &*found.checkout);
    if let Some(checkout) = checkout {
        checkout.prepare_build_folder()?;
    }

    let store = Store::of(root);
    let is_repeated = units.iter().any(|unit| unit.repetition.is_some());
    let mut schedule = Schedule {
        shared: Shared::new(emit, options.max_retries),
        known: if is_repeated {
            Checkpoint::default()
        } else {
            store.open(emit)?
        },
        units,
        options,
        executor: None,
        results: Results::new(units.len(), emit),
        has_failed_fast: AtomicBool::new(false),
        unfinished: OnceLock::new(),
    };

    if units.iter().all(|unit| schedule.pass_of(unit).is_some()) {
        Area::clear_leftovers(options.work_dir.as_deref());
    } else {
        schedule.executor = Some(Executor::new(root, units, toolchains, options)?);
    }
    run_folder::clear_drafts(root);
    announce(plan, toolchains, emit);

    let worked = schedule.work(checkout);
    let (results, mut error) = schedule.end(worked);
    if let Some(checkout) = checkout {
        checkout.save_stat_caches();
    }
    if !is_repeated {
        error = error.or(store.fold(false, emit).err());
    }

    let settled = results.finish(units);
    let mut summary = summarise(&settled);
    summary.repeated = tally_repetitions(units, &settled);
    Ok(Run {
        root,
        units,
        toolchains,
        options,
        summary,
        settled,
        error,
    })
}

/// Decides which units are resumed, and runs the others in an order that suits their place.
struct Schedule<'a> {
    shared: Shared<'a>,
    known: Checkpoint,
    units: &'a [Unit],
    options: &'a Options,
    /// `None` if every unit is resumed.
    executor: Option<Executor<'a>>,
    results: Results<'a>,
    has_failed_fast: AtomicBool,
    /// The first unit that samrun could not finish.
    unfinished: OnceLock<Error>,
}

/// A unit that is to run, and its index in the plan.
type Pending<'a> = (usize, Cow<'a, Unit>);

impl<'a> Schedule<'a> {
    fn pass_of(&self, unit: &Unit) -> Option<&Pass> {
        if self.options.fresh {
            return None;
        }
        self.known.resumable(unit)
    }

    fn work(&self, checkout: Option<&Checkout>) -> Result<()> {
        let (in_checkout, private): (Vec<_>, Vec<_>) =
            (0..self.units.len()).partition(|&index| self.units[index].spec.checkout.is_some());

        let private = private.into_iter();
        let mut pending = self.resume(private.map(|index| self.as_planned(index)));
        if self.options.jobs != 1 {
            sort_longest_first(&mut pending, &self.known);
        }

        if let Some(checkout) = checkout {
            self.work_in(checkout, &in_checkout)?;
        }
        self.run(&pending)
    }

    /// In the order of the plan, since one may build what the next one tests. For the same reason, each
    /// is looked up by the files as they are when its turn comes.
    fn work_in(&self, checkout: &Checkout, indices: &[usize]) -> Result<()> {
        let is_parallel = |index: &usize| {
            let in_checkout = self.units[*index].spec.checkout.as_ref();
            in_checkout.is_some_and(|found| found.is_parallel)
        };

        let mut any_has_run = false;
        for batch in indices.chunk_by(|a, b| is_parallel(a) && is_parallel(b)) {
            if self.has_failed_fast.load(Ordering::Relaxed) {
                break;
            }

            let mut units: Vec<_> = batch.iter().map(|&index| self.as_planned(index)).collect();
            if any_has_run {
                checkout.rescan()?;
                for (index, unit) in &mut units {
                    *unit = self.units[*index].refreshed()?;
                }
            }

            let pending = self.resume(units.into_iter());
            any_has_run |= !pending.is_empty();
            self.run(&pending)?;
        }
        Ok(())
    }

    fn as_planned(&self, index: usize) -> Pending<'a> {
        (index, Cow::Borrowed(&self.units[index]))
    }

    /// Reports the units that can be resumed, and returns the others.
    fn resume(&self, units: impl Iterator<Item = Pending<'a>>) -> Vec<Pending<'a>> {
        let mut pending = Vec::new();
        for (index, unit) in units {
            match self.pass_of(&unit) {
                Some(pass) => self.results.resume(index, &unit, pass),
                None => pending.push((index, unit)),
            }
        }
        pending
    }

    fn run(&self, pending: &[Pending]) -> Result<()> {
        let Some(executor) = &self.executor else {
            return Ok(());
        };
        if pending.is_empty() || self.has_failed_fast.load(Ordering::Relaxed) {
            return Ok(());
        }

        let pool = &executor.pool;
        pool.for_each(pending, self.options.jobs, |slot, (index, unit)| {
            let (report, settled) = executor.run(&self.shared, slot, unit, &self.known)?;
            if let Some(error) = error_behind(unit, &report) {
                self.unfinished.get_or_init(|| error);
            }

            let fails_fast = self.options.fail_fast && report.status == Status::Failed;
            self.has_failed_fast.fetch_or(fails_fast, Ordering::Relaxed);
            self.results.settle(*index, report, settled);
            Ok(!fails_fast)
        })
    }

    /// Frees the checkpoint too: folding reads it again, and a large one should not be in memory twice.
    fn end(mut self, worked: Result<()>) -> (Results<'a>, Option<Error>) {
        // The bare command would leave its daemons running, unless it was itself ended.
        if let Some(executor) = &mut self.executor
            && self.options.console.is_some()
            && worked.is_ok()
        {
            executor.pool.area.spare_daemons();
        }
        (self.results, worked.err().or(self.unfinished.into_inner()))
    }
}

/// Each unit's result, which is reported as it comes in.
struct Results<'a> {
    cells: Vec<OnceLock<Settled>>,
    emit: Emit<'a>,
}

impl<'a> Results<'a> {
    fn new(count: usize, emit: Emit<'a>) -> Self {
        Self {
            cells: vec![OnceLock::new(); count],
            emit,
        }
    }

    fn settle(&self, index: usize, report: UnitReport, settled: Settled) {
        self.cells[index].get_or_init(|| settled);
        (self.emit)(Event::Unit(Box::new(report)));
    }

    fn resume(&self, index: usize, unit: &Unit, pass: &Pass) {
        let report = UnitReport {
            recovery: pass.recovery,
            was_flaky: pass.flaky,
            passed_at: unit.files.is_some().then(|| pass.when()),
            ..unit.report(Status::Resumed)
        };
        let settled = Settled::new(&report, pass.commands.clone());
        self.settle(index, report, settled);
    }

    /// Reports the units that never ran.
    fn finish(self, units: &[Unit]) -> Vec<Settled> {
        for (index, unit) in units.iter().enumerate() {
            if self.cells[index].get().is_none() {
                let report = unit.report(Status::NotRun);
                let settled = Settled::new(&report, Vec::new());
                self.settle(index, report, settled);
            }
        }
        self.cells
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}

/// So that no long unit is left to run alone at the end.
fn sort_longest_first(pending: &mut [Pending], known: &Checkpoint) {
    if pending.is_empty() {
        return;
    }
    let passes = known.passes().into_iter();
    let took: HashMap<_, _> = passes.map(|pass| (&pass.name, pass.duration_ms)).collect();
    pending.sort_by_key(|(_, unit)| Reverse(took.get(&unit.name).copied().unwrap_or(u64::MAX)));
}

fn announce(plan: &Plan, toolchains: &[Arc<Toolchain>], emit: Emit) {
    emit(Event::Start(Start {
        version: EVENTS_VERSION,
        samrun: crate::VERSION.into(),
        time: samrun_sam::record::now(),
        units: plan.units.len(),
        gits: toolchains
            .iter()
            .map(|toolchain| toolchain.git_version.clone())
            .collect(),
    }));

    for excepted in &plan.excepted {
        emit(Event::Excepted(excepted.clone()));
    }
    for warning in plan.warnings() {
        warn(emit, warning);
    }
}

/// A unit that samrun could not finish leaves the whole run unfinished, and a command that
/// `samrun exec` could not start is bad input.
fn error_behind(unit: &Unit, report: &UnitReport) -> Option<Error> {
    let failure = report.failure.as_ref()?;
    if failure.code == SETUP_FAILED && unit.spec.command_line().is_some() {
        let hint = "if it is a script, its first line must name an interpreter that is installed";
        return Some(Error::input(&failure.message).hint(hint));
    }

    let message = format!("{} could not be finished: {}", report.name, failure.message);
    (failure.code == INTERNAL).then(|| Error::system(message))
}

/// Under `--repeat`, how the runs of each unit ended.
fn tally_repetitions(units: &[Unit], settled: &[Settled]) -> Vec<Repeated> {
    let mut tallies = BTreeMap::new();
    for (unit, settled) in units.iter().zip(settled) {
        if unit.repetition.is_none() || settled.status == Status::NotRun {
            continue;
        }

        let git = &unit.toolchain.git_version;
        let tally = tallies
            .entry((&unit.name, git))
            .or_insert_with(|| Repeated {
                name: unit.name.clone(),
                git: git.clone(),
                ..Repeated::default()
            });
        tally.runs += 1;
        tally.failed += usize::from(settled.status == Status::Failed);
        tally.flaky += usize::from(settled.status == Status::Flaky);
    }
    tallies.into_values().collect()
}

fn summarise(settled: &[Settled]) -> Summary {
    let mut summary = Summary::default();
    for unit in settled {
        match unit.status {
            Status::Passed => summary.passed += 1,
            Status::Flaky => summary.flaky += 1,
            Status::Failed => summary.failed += 1,
            Status::Resumed => summary.resumed += 1,
            Status::NotRun => summary.not_run += 1,
        }
        match unit.recovery {
            Some(Recovery::Restored) => summary.restored += 1,
            Some(Recovery::Refused) => summary.refused += 1,
            None => {}
        }
        summary.resumed_flaky += usize::from(unit.was_flaky);
    }
    summary
}
