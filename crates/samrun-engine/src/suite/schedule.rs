//! Decides which units are resumed, and runs the others in an order that suits their place.

use super::{Executor, Options, Results};
use crate::checkpoint::{Checkpoint, Pass};
use crate::execute::INTERNAL;
use samrun_core::event::Emit;
use samrun_core::event::{Status, UnitReport};
use samrun_core::policy::SETUP_FAILED;
use samrun_core::{Error, Result};
use samrun_unit::checkout::Checkout;
use samrun_unit::load::{Toolchain, Unit};
use samrun_unit::root::Root;
use samrun_unit::runner::Shared;
use samrun_unit::workspace::Area;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// The work of one run, from the look-up of its first unit to the verdict on its last.
pub(super) struct Schedule<'a> {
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
    pub fn new(
        root: &'a Root,
        units: &'a [Unit],
        toolchains: &[Arc<Toolchain>],
        options: &'a Options,
        known: Checkpoint,
        emit: Emit<'a>,
    ) -> Result<Self> {
        let mut schedule = Self {
            shared: Shared::new(emit, options.max_retries),
            known,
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
        Ok(schedule)
    }

    fn pass_of(&self, unit: &Unit) -> Option<&Pass> {
        if self.options.fresh {
            return None;
        }
        self.known.resumable(unit)
    }

    pub fn work(&self, checkout: Option<&Checkout>) -> Result<()> {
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
                Some(pass) => {
                    tracing::debug!("resume {}: it has a pass with this identity", unit.name);
                    self.results.resume(index, &unit, pass);
                }
                None => {
                    tracing::debug!("run {}: no pass can be resumed", unit.name);
                    pending.push((index, unit));
                }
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
    pub fn end(mut self, worked: Result<()>) -> (Results<'a>, Option<Error>) {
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

/// So that no long unit is left to run alone at the end.
fn sort_longest_first(pending: &mut [Pending], known: &Checkpoint) {
    if pending.is_empty() {
        return;
    }
    let passes = known.passes().into_iter();
    let took: HashMap<_, _> = passes.map(|pass| (&pass.name, pass.duration_ms)).collect();
    pending.sort_by_key(|(_, unit)| Reverse(took.get(&unit.name).copied().unwrap_or(u64::MAX)));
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
