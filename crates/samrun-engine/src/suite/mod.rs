//! Many units: resumes those that passed, runs the rest in parallel, and saves each verdict at once.

mod executor;

pub use executor::Executor;

use crate::checkpoint::{Checkpoint, Store};
use crate::execute::{Evidence, INTERNAL, Mismatch};
use crate::plan::{Plan, Toolchain, Unit};
use crate::process::signals;
use crate::root::Root;
use crate::runner::Shared;
use crate::workspace::Area;
use crate::{Emit, run_folder, warn};
use samrun_core::event::{Event, Recovery, Start, Status, Summary, UnitReport};
use samrun_core::{Error, Result};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;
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
    let shared = Shared::new(emit, options.max_retries);
    let store = Store::of(root);
    let known = store.open(emit)?;

    let (resumed, mut pending): (Vec<_>, Vec<_>) = (0..units.len())
        .partition(|&index| !options.fresh && known.pass(&units[index].identity).is_some());
    if options.jobs != 1 {
        sort_longest_first(&mut pending, units, &known);
    }

    let work_dir = options.work_dir.as_deref();
    let executor = if pending.is_empty() {
        Area::clear_leftovers(work_dir);
        None
    } else {
        Some(Executor::new(root, toolchains, work_dir)?)
    };
    run_folder::clear_drafts(root);
    announce(plan, toolchains, emit);

    let results = Results::new(units.len(), emit);
    for index in resumed {
        results.resume(index, &units[index], &known);
    }

    let mut error = None;
    if let Some(executor) = executor {
        let unfinished = OnceLock::new();
        let worked = executor
            .pool
            .for_each(&pending, options.jobs, |slot, &index| {
                let (report, settled) = executor.run(&shared, slot, &units[index], &known)?;
                if let Some(error) = internal_error(&report) {
                    unfinished.get_or_init(|| error);
                }

                let go_on = !options.fail_fast || report.status != Status::Failed;
                results.settle(index, report, settled);
                Ok(go_on)
            });
        error = worked.err().or(unfinished.into_inner());
    }

    // Folding reads the checkpoint again, and a large one should not be in memory twice.
    drop(known);
    error = error.or(store.fold(false, emit).err());

    let settled = results.finish(units);
    Ok(Run {
        root,
        units,
        toolchains,
        options,
        summary: summarise(&settled),
        settled,
        error,
    })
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

    fn resume(&self, index: usize, unit: &Unit, known: &Checkpoint) {
        let pass = known
            .pass(&unit.identity)
            .expect("only a unit that passed is resumed");
        let report = UnitReport {
            recovery: pass.recovery,
            was_flaky: pass.flaky,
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
fn sort_longest_first(pending: &mut [usize], units: &[Unit], known: &Checkpoint) {
    if pending.is_empty() {
        return;
    }
    let passes = known.passes().into_iter();
    let took: HashMap<_, _> = passes.map(|pass| (&pass.name, pass.duration_ms)).collect();
    pending
        .sort_by_key(|&index| Reverse(took.get(&units[index].name).copied().unwrap_or(u64::MAX)));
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

/// A unit that samrun could not finish leaves the whole run unfinished.
fn internal_error(report: &UnitReport) -> Option<Error> {
    let failure = report.failure.as_ref()?;
    let message = format!("{} could not be finished: {}", report.name, failure.message);
    (failure.code == INTERNAL).then(|| Error::system(message))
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
