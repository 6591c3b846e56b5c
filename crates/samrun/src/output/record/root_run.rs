//! The store of `run` and `prove`.
//!
//! A root at the top of a work tree shares its page, and perhaps a JUnit file, with the commands of
//! `samrun exec`. So a run reports their failures with its own results, and they report its failure.

use super::entry::{Entry, as_one_run, is_pass};
use super::job::{self, Results};
use super::{LastRun, Shared, Store};
use crate::output::guard;
use samrun_core::Result;
use samrun_core::event::Event;
use samrun_unit::checkout::Checkout;
use std::path::{Path, PathBuf};

pub struct RootRun {
    root: PathBuf,
    last_run: LastRun,
    junit: Option<PathBuf>,
    own: Entry,
}

impl RootRun {
    pub fn new(root: &Path, junit: Option<&Path>) -> Self {
        Self {
            root: root.to_owned(),
            last_run: LastRun::of(root),
            junit: junit.map(Path::to_owned),
            own: Entry::starting_now(),
        }
    }

    /// A root further down has a page of its own, but may share a JUnit file with `samrun exec`.
    fn with_failures_in_junit(&mut self, events: &[Event]) -> Result<Option<Shared<Event>>> {
        let keeps_failure = self.junit.is_some() && self.has_failure_to_keep(events);
        if !keeps_failure && !self.root.ancestors().any(|it| job::file(it).exists()) {
            return Ok(None);
        }
        let checkout = Checkout::holding(&self.root).ok();
        let checkout = checkout.filter(|it| keeps_failure || job::file(&it.top).exists());
        let Some(checkout) = checkout else {
            return Ok(None);
        };

        let own = self.entry(&checkout, events)?;
        let root = checkout.path_from_top(&self.root).unwrap_or_default();
        let root = root.to_string_lossy().into_owned();
        if keeps_failure {
            checkout.prepare_build_folder()?;
        }

        let (mut results, lock) = Results::open_locked(&checkout)?;
        let had_failed = results.failed_runs_below.remove(&root).is_some();
        let in_same_file = |it: &&Entry| has_failed(it) && it.junit == own.junit;
        let failed = Vec::from_iter(results.all().filter(in_same_file).cloned());

        if keeps_failure {
            results.failed_runs_below.insert(root, own.clone());
        }
        if keeps_failure || had_failed {
            results.write(&checkout)?;
        }

        Ok((!failed.is_empty()).then(|| Shared {
            events: as_one_run([&own].into_iter().chain(&failed)),
            _lock: lock,
        }))
    }

    /// Bad input in a root that has never run leaves nothing behind.
    fn has_failure_to_keep(&self, events: &[Event]) -> bool {
        !is_pass(events) && self.last_run.time().is_some()
    }

    fn entry(&mut self, checkout: &Checkout, events: &[Event]) -> Result<Entry> {
        let junit = self.junit.as_deref();
        self.own.junit = junit.map(|file| job::junit_name(checkout, file));
        self.own.set_events(events);
        guard::masked(&self.own)
    }
}

/// A command that has not ended may be the one that started this run.
fn has_failed(entry: &Entry) -> bool {
    entry.summary.is_some() && !entry.has_passed()
}

impl Store<Event> for RootRun {
    fn void(&mut self) {
        Store::<Event>::void(&mut self.last_run);
    }

    fn save_progress(&mut self, events: &[Event]) -> Option<Shared<Event>> {
        self.last_run.save_progress(events)
    }

    fn save(&mut self, events: &[Event]) -> Result<Option<Shared<Event>>> {
        self.last_run.save(events)?;
        if !self.root.join(".git").exists() {
            return self.with_failures_in_junit(events);
        }

        let keeps_failure = self.has_failure_to_keep(events);
        if !keeps_failure && !job::file(&self.root).exists() {
            return Ok(None);
        }
        let Ok(checkout) = Checkout::holding(&self.root) else {
            return Ok(None);
        };

        let own = self.entry(&checkout, events)?;
        let (mut results, lock) = Results::open_locked(&checkout)?;
        results.failed_run = keeps_failure.then(|| own.clone());
        results.write(&checkout)?;

        let others = results.entries.iter();
        let others = others.chain(results.failed_runs_below.values());
        let failed: Vec<_> = others.filter(|it| has_failed(it)).collect();
        if failed.is_empty() {
            return Ok(None);
        }
        self.last_run
            .write(&as_one_run([&own].into_iter().chain(failed.clone())))?;

        let in_same_file = failed.into_iter().filter(|entry| entry.junit == own.junit);
        Ok(Some(Shared {
            events: as_one_run([&own].into_iter().chain(in_same_file)),
            _lock: lock,
        }))
    }
}
