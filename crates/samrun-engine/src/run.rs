//! Many units: resumes those that passed, runs the rest in parallel, and saves each verdict at once.

use crate::checkpoint::{Checkpoint, Store};
use crate::execute::{INTERNAL, Session, Sighting};
use crate::plan::{Plan, Toolchain, Unit};
use crate::process::{Log, Secrets, signals};
use crate::replay::bundle;
use crate::root::Root;
use crate::runner::Shared;
use crate::runs::{self, RunFolder};
use crate::workspace::{Area, Slot};
use crate::{Emit, warn};
use samrun_core::event::{Event, Recovery, Start, Status, Summary, UnitReport};
use samrun_core::text::shell_quote;
use samrun_core::{Error, Result};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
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

/// What is kept of a unit once its report has gone out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    pub status: Status,
    pub recovery: Option<Recovery>,
    pub was_flaky: bool,
    pub sightings: Vec<Sighting>,
}

/// All that workers share, but for the checkpoint.
pub(crate) struct Workshop<'a> {
    pub root: &'a Root,
    pub area: Area,
}

impl<'a> Workshop<'a> {
    pub fn new(
        root: &'a Root,
        toolchains: &[Arc<Toolchain>],
        work_dir: Option<&Path>,
    ) -> Result<Self> {
        let area = Area::new(work_dir)?;
        for toolchain in toolchains {
            area.install(&toolchain.programs)?;
        }
        Ok(Self { root, area })
    }

    /// Gives each item to `work` on one of `jobs` threads, until it fails or answers false.
    pub fn share_out<T: Sync>(
        &self,
        items: &[T],
        jobs: usize,
        work: impl Fn(&Slot, &T) -> Result<bool> + Sync,
    ) -> Result<()> {
        let jobs = if jobs == 0 {
            std::thread::available_parallelism().map_or(1, usize::from)
        } else {
            jobs
        };
        let (next, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
        let worker = || -> Result<()> {
            let mut slot = self.area.slot()?;
            while let Some(item) = items
                .get(next.fetch_add(1, Ordering::Relaxed))
                .filter(|_| !stop.load(Ordering::Relaxed))
            {
                let go_on = signals::check().and_then(|()| work(&slot, item));
                stop.fetch_or(!matches!(go_on, Ok(true)), Ordering::Relaxed);
                go_on?;
                slot.vacate();
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            // If the system has no more threads to give, fewer do the work.
            let helpers: Vec<_> = (1..jobs.min(items.len()))
                .map_while(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
                .collect();
            let own = worker();
            helpers
                .into_iter()
                .map(|helper| {
                    helper
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .fold(own, Result::and)
        })
    }
}

/// Runs units, and keeps their logs, bundles and verdicts in a root.
pub struct Executor<'a> {
    workshop: Workshop<'a>,
    folder: RunFolder,
    store: Store,
}

impl<'a> Executor<'a> {
    /// For a test harness: it resumes nothing by itself, and never reads a large checkpoint.
    pub fn for_harness(root: &'a Root, toolchains: &[Arc<Toolchain>], emit: Emit) -> Result<Self> {
        let store = Store::of(root);
        store.open_unread(emit)?;
        Ok(Self {
            workshop: Workshop::new(root, toolchains, None)?,
            folder: RunFolder::create(root, true)?,
            store,
        })
    }

    pub fn run_alone(&self, unit: &Unit, emit: Emit) -> Result<UnitReport> {
        let slot = self.workshop.area.slot()?;
        let ran = self.run(
            &Shared::new(emit, None),
            &slot,
            unit,
            &Checkpoint::default(),
        );
        // The area goes at the end anyway; this only gives the room back sooner.
        let _ = samrun_recovery::remove_tree(&slot.dir);
        ran.map(|(report, _)| report)
    }

    pub fn finish(self, lazily: bool, emit: Emit) -> Result<()> {
        self.store.fold(lazily, emit)
    }

    fn run(
        &self,
        shared: &Shared,
        slot: &Slot,
        unit: &Unit,
        known: &Checkpoint,
    ) -> Result<(UnitReport, Vec<Sighting>)> {
        let Workshop { root, .. } = &self.workshop;
        (shared.emit)(Event::Running {
            unit: unit.name.clone(),
        });
        let log = Log::create(
            &self.folder.log(unit),
            Secrets::new(&unit.spec.secrets),
            None,
        )?;
        let mut session = Session::new(shared, root, slot, unit, log)?;
        let mut report = session.execute()?;
        report.log = Some(root.relative(&session.runner.log.path));
        let mut sightings = std::mem::take(&mut session.sightings);
        sightings.sort();
        sightings.dedup();
        match unit
            .spec
            .tools
            .iter()
            .find(|tool| tool.has_changed())
            .filter(|_| report.status != Status::Failed)
        {
            Some(tool) => warn(
                shared.emit,
                format!(
                    "{}: {} changed during the run, so the pass is not checkpointed",
                    unit.name,
                    tool.path.display()
                ),
            ),
            None => self.store.append(known, unit, &report, &sightings)?,
        }
        if report.failure.is_some() {
            let path = self.folder.bundle(unit);
            match bundle::write(
                &path,
                root,
                unit,
                &slot.work,
                &session.recordings,
                &mut session.runner,
                &report,
            ) {
                Ok(()) => {
                    let here = std::env::current_dir().unwrap_or_default();
                    report.replay = Some(format!(
                        "samrun replay {}",
                        shell_quote(&path.strip_prefix(here).unwrap_or(&path).to_string_lossy())
                    ));
                    report.bundle = Some(root.relative(&path));
                }
                Err(error) => warn(
                    shared.emit,
                    format!("{}: there is no bundle: {error}", unit.name),
                ),
            }
        }
        Ok((report, sightings))
    }
}

/// A run whose units have all been reported.
pub struct Run<'a> {
    pub(crate) root: &'a Root,
    pub(crate) units: &'a [Unit],
    pub(crate) toolchains: &'a [Arc<Toolchain>],
    pub(crate) options: &'a Options,
    pub(crate) verdicts: Vec<Verdict>,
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
    let (units, store, shared) = (
        plan.units.as_slice(),
        Store::of(root),
        Shared::new(emit, options.max_retries),
    );
    let known = store.open(emit)?;
    let resumed = |unit: &Unit| known.pass(&unit.identity).filter(|_| !options.fresh);
    let mut pending: Vec<_> = (0..units.len())
        .filter(|&at| resumed(&units[at]).is_none())
        .collect();
    let prepare = || {
        Ok(Executor {
            workshop: Workshop::new(root, toolchains, options.work_dir.as_deref())?,
            folder: RunFolder::create(root, false)?,
            store: Store::of(root),
        })
    };
    let executor = (!pending.is_empty()).then(prepare).transpose()?;
    if executor.is_none() {
        Area::clear_leftovers(options.work_dir.as_deref());
    }
    runs::clear_drafts(root);
    let gits = toolchains
        .iter()
        .map(|toolchain| toolchain.git_version.clone())
        .collect();
    emit(Event::Start(Start {
        version: EVENTS_VERSION,
        samrun: crate::VERSION.into(),
        time: samrun_sam::record::now(),
        units: units.len(),
        gits,
    }));
    plan.excepted
        .iter()
        .cloned()
        .map(Event::Excepted)
        .for_each(emit);

    let verdicts: Vec<OnceLock<Verdict>> = units.iter().map(|_| OnceLock::new()).collect();
    let settle = |at: usize, report: UnitReport, sightings| {
        verdicts[at].get_or_init(|| Verdict {
            status: report.status,
            recovery: report.recovery,
            was_flaky: report.was_flaky,
            sightings,
        });
        emit(Event::Unit(Box::new(report)));
    };
    for (at, (unit, pass)) in units
        .iter()
        .enumerate()
        .filter_map(|(at, unit)| Some((at, (unit, resumed(unit)?))))
    {
        settle(
            at,
            UnitReport {
                recovery: pass.recovery,
                was_flaky: pass.flaky,
                ..unit.report(Status::Resumed)
            },
            pass.commands.clone(),
        );
    }
    let (mut error, unfinished) = (None, OnceLock::new());
    if let Some(executor) = executor {
        if options.jobs != 1 {
            // The longest first, so that none is left to run alone at the end.
            let took: HashMap<_, _> = known
                .passes()
                .into_iter()
                .map(|pass| (&pass.name, pass.duration_ms))
                .collect();
            pending.sort_by_key(|&at| {
                std::cmp::Reverse(took.get(&units[at].name).copied().unwrap_or(u64::MAX))
            });
        }
        let worked = executor
            .workshop
            .share_out(&pending, options.jobs, |slot, &at| {
                let (report, sightings) = executor.run(&shared, slot, &units[at], &known)?;
                if let Some(failure) = report
                    .failure
                    .as_ref()
                    .filter(|failure| failure.code == INTERNAL)
                {
                    unfinished.get_or_init(|| {
                        Error::system(format!(
                            "{} could not be finished: {}",
                            report.name, failure.message
                        ))
                    });
                }
                let go_on = !options.fail_fast || report.status != Status::Failed;
                settle(at, report, sightings);
                Ok(go_on)
            });
        error = worked.err().or(unfinished.into_inner());
    }
    drop(known);
    error = error.or(store.fold(false, emit).err());
    for (at, unit) in units
        .iter()
        .enumerate()
        .filter(|(at, _)| verdicts[*at].get().is_none())
    {
        settle(at, unit.report(Status::NotRun), Vec::new());
    }
    let verdicts: Vec<_> = verdicts
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect();
    Ok(Run {
        root,
        units,
        toolchains,
        options,
        summary: summarise(&verdicts),
        verdicts,
        error,
    })
}

fn summarise(verdicts: &[Verdict]) -> Summary {
    let count =
        |holds: &dyn Fn(&Verdict) -> bool| verdicts.iter().filter(|verdict| holds(verdict)).count();
    let with = |status| count(&|verdict| verdict.status == status);
    Summary {
        passed: with(Status::Passed),
        flaky: with(Status::Flaky),
        failed: with(Status::Failed),
        resumed: with(Status::Resumed),
        not_run: with(Status::NotRun),
        restored: count(&|verdict| verdict.recovery == Some(Recovery::Restored)),
        refused: count(&|verdict| verdict.recovery == Some(Recovery::Refused)),
        resumed_flaky: count(&|verdict| verdict.was_flaky),
        ..Summary::default()
    }
}
