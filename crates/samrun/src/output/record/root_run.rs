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
        let Some(junit) = &self.junit else {
            return Ok(None);
        };
        let checkout = Checkout::holding(&self.root).ok();
        let Some(checkout) = checkout.filter(|it| job::file(&it.top).exists()) else {
            return Ok(None);
        };

        let junit = Some(job::junit_name(&checkout, junit));
        let (results, lock) = Results::open_locked(&checkout)?;
        let others = results.entries.iter().chain(&results.failed_run);
        let failed: Vec<_> = others
            .filter(|it| has_failed(it) && it.junit == junit)
            .collect();
        if failed.is_empty() {
            return Ok(None);
        }

        self.own.set_events(events);
        Ok(Some(Shared {
            events: as_one_run([&self.own].into_iter().chain(failed)),
            _lock: lock,
        }))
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

        // Bad input in a root that has never run leaves nothing behind.
        let keeps_failure = !is_pass(events) && self.last_run.time().is_some();
        if !keeps_failure && !job::file(&self.root).exists() {
            return Ok(None);
        }
        let Ok(checkout) = Checkout::holding(&self.root) else {
            return Ok(None);
        };

        self.own.junit = self
            .junit
            .as_deref()
            .map(|file| job::junit_name(&checkout, file));
        self.own.set_events(events);
        let own = guard::masked(&self.own)?;

        let (mut results, lock) = Results::open_locked(&checkout)?;
        results.failed_run = keeps_failure.then(|| own.clone());
        results.write(&checkout)?;

        let failed: Vec<_> = results.entries.iter().filter(|it| has_failed(it)).collect();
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
