//! Runs one unit for keeps: its log, its checkpoint entry and, if it failed, its bundle.

use super::Settled;
use crate::checkpoint::{Checkpoint, Store};
use crate::execute::{Mode, Outcome, PrivateCopy, execute};
use crate::plan::{Toolchain, Unit};
use crate::pool::WorkerPool;
use crate::process::{Log, Secrets};
use crate::replay::bundle;
use crate::root::Root;
use crate::run_folder::RunFolder;
use crate::runner::{Runner, Shared};
use crate::workspace::Slot;
use crate::{Emit, warn};
use samrun_core::Result;
use samrun_core::event::{Event, Status, UnitReport};
use samrun_core::text::shell_quote;
use std::path::Path;
use std::sync::Arc;

pub struct Executor<'a> {
    root: &'a Root,
    pub(super) pool: WorkerPool,
    folder: RunFolder,
    store: Store,
}

impl<'a> Executor<'a> {
    pub(super) fn new(
        root: &'a Root,
        toolchains: &[Arc<Toolchain>],
        work_dir: Option<&Path>,
    ) -> Result<Self> {
        Ok(Self {
            root,
            pool: WorkerPool::new(toolchains, work_dir)?,
            folder: RunFolder::create(root, false)?,
            store: Store::of(root),
        })
    }

    /// For a test harness: it resumes nothing by itself, and never reads a large checkpoint.
    pub fn for_harness(root: &'a Root, toolchains: &[Arc<Toolchain>], emit: Emit) -> Result<Self> {
        let store = Store::of(root);
        store.open_unread(emit)?;
        Ok(Self {
            root,
            pool: WorkerPool::new(toolchains, None)?,
            folder: RunFolder::create(root, true)?,
            store,
        })
    }

    pub fn run_alone(&self, unit: &Unit, emit: Emit) -> Result<UnitReport> {
        let slot = self.pool.area.slot()?;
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

    pub(super) fn run(
        &self,
        shared: &Shared,
        slot: &Slot,
        unit: &Unit,
        known: &Checkpoint,
    ) -> Result<(UnitReport, Settled)> {
        (shared.emit)(Event::Running {
            unit: unit.name.clone(),
        });

        let log_path = self.folder.log(unit);
        let log = Log::create(&log_path, Secrets::new(&unit.spec.secrets), None)?;
        let place = PrivateCopy {
            root: self.root,
            slot,
        };
        let (outcome, mut runner) = execute(unit, &place, Mode::Normal, shared, log)?;

        let mut report = outcome.report(unit);
        report.log = Some(self.root.relative(&log_path));
        let mut settled = Settled::new(&report, outcome.evidence());
        settled.mismatches.clone_from(&outcome.mismatches);

        match unit.spec.tools.iter().find(|tool| tool.has_changed()) {
            Some(tool) if outcome.status != Status::Failed => {
                let (name, tool) = (&unit.name, tool.path.display());
                let message = format!(
                    "{name}: {tool} changed during the run, so the pass is not checkpointed"
                );
                warn(shared.emit, message);
            }
            _ => self.store.append(known, unit, &report, &settled.evidence)?,
        }

        if outcome.failure.is_some()
            && let Err(error) = self.write_bundle(unit, slot, &outcome, &mut runner, &mut report)
        {
            warn(
                shared.emit,
                format!("{}: there is no bundle: {error}", unit.name),
            );
        }
        Ok((report, settled))
    }

    /// Also gives the report the bundle's path, and the command that replays it.
    fn write_bundle(
        &self,
        unit: &Unit,
        slot: &Slot,
        outcome: &Outcome,
        runner: &mut Runner,
        report: &mut UnitReport,
    ) -> Result<()> {
        let path = self.folder.bundle(unit);
        bundle::write(
            &path,
            self.root,
            unit,
            &slot.work,
            &outcome.recordings,
            runner,
            report,
        )?;

        let here = std::env::current_dir().unwrap_or_default();
        let shown = path.strip_prefix(here).unwrap_or(&path).to_string_lossy();
        let mut replay = format!("samrun replay {}", shell_quote(&shown));
        // Run again, a flaky unit would most likely just pass.
        if outcome.status == Status::Flaky {
            replay += " --recorded";
        }

        report.replay = Some(replay);
        report.bundle = Some(self.root.relative(&path));
        Ok(())
    }
}
