//! The record of a run of `run`, `prove`, `check`, `apply` or `exec`: its events, the [`Store`] that
//! keeps them for `samrun report`, and the report file that the user named.
//!
//! CI publishes those files whatever became of the run. So before anything can go wrong, the earlier
//! run's are replaced by ones that say "did not finish", and a killed run leaves just that. At the end
//! they are written from the summary that also gives the exit status.

mod entry;
mod events;
pub mod job;
mod last_run;
mod report_file;
mod root_run;
mod step_summary;

pub use events::{Recorded, replay_from_top};
pub use last_run::LastRun;
pub use report_file::{ReportFile, ReportKind};
pub use root_run::RootRun;

use super::guard;
use samrun_core::{Error, Result};
use samrun_sys::durable::{Lock, locked};
use std::path::Path;
use std::sync::Mutex;
use step_summary::StepSummary;

/// Where a run's events are kept.
pub trait Store<E>: Send {
    /// Takes away the verdict of the earlier run. A fault here shows again in [`Self::save`].
    fn void(&mut self);

    /// Keeps the events so far, in case samrun is killed. A fault here shows again too.
    fn save_progress(&mut self, events: &[E]) -> Option<Shared<E>>;

    /// Keeps a whole run, whose last event is its summary.
    fn save(&mut self, events: &[E]) -> Result<Option<Shared<E>>>;
}

/// What to report, where several processes write one report file.
pub struct Shared<E> {
    events: Vec<E>,
    /// Held until the file is written.
    _lock: Lock,
}

/// Workers add events from their own threads.
pub struct Record<E> {
    report: Option<ReportFile>,
    state: Mutex<State<E>>,
}

struct State<E> {
    /// Unmasked: a command may announce a secret after an event has named it.
    events: Vec<E>,
    store: Option<Box<dyn Store<E>>>,
    step_summary: StepSummary,
}

impl<E: Recorded> Record<E> {
    /// Voids the earlier results. A `report` that is someone else's file is bad input.
    pub fn begin(store: Option<impl Store<E> + 'static>, report: Option<&Path>) -> Result<Self> {
        let mut store = store.map(|store| Box::new(store) as Box<dyn Store<E>>);
        if let Some(store) = &mut store {
            store.void();
        }
        let mut record = Self {
            report: None,
            state: Mutex::new(State {
                events: Vec::new(),
                store,
                step_summary: StepSummary::default(),
            }),
        };

        if let Some(path) = report {
            let file = ReportFile::new(path, E::REPORT).map_err(|error| record.stop(error))?;
            file.write_unfinished(&E::render(&[]));
            record.report = Some(file);
        }
        Ok(record)
    }

    /// The record of a run whose events only its report holds.
    pub fn begin_unstored(report: Option<&Path>) -> Result<Self> {
        Self::begin(None::<LastRun>, report)
    }

    /// Adds any event but the summary.
    pub fn add(&self, event: E) {
        let State { events, store, .. } = &mut *locked(&self.state);
        let may_wait = event.may_precede_a_wait();
        events.push(event);

        if may_wait
            && let Some(store) = store
            && let Some(shared) = store.save_progress(events)
            && let Some(file) = &self.report
            && let Ok(events) = guard::masked(&shared.events)
        {
            file.write_unfinished(&E::render(&events));
        }
    }

    /// Writes the results, and returns the error to end with: `error`, or else a failure to write.
    /// Either is noted in `summary`. Call it again if something fails afterwards.
    pub fn end(&self, summary: &mut E::Summary, error: Option<Error>) -> Result<()> {
        match error.or_else(|| self.write(summary, false).err()) {
            Some(error) => Err(self.end_with(summary, error)),
            None => Ok(()),
        }
    }

    /// Ends a run that has no verdict at all, and returns `error`.
    pub fn stop(&self, error: Error) -> Error {
        self.end_with(&mut E::Summary::default(), error)
    }

    fn end_with(&self, summary: &mut E::Summary, error: Error) -> Error {
        E::stop(summary, &error);
        // A file that cannot be written stays void, and `error` is the one to report.
        let _ = self.write(summary, true);
        error
    }

    fn write(&self, summary: &E::Summary, has_stopped: bool) -> Result<()> {
        let State {
            events,
            store,
            step_summary,
        } = &mut *locked(&self.state);
        events.push(E::summary(summary.clone()));

        let saved = store.as_mut().map_or(Ok(None), |store| store.save(events));
        let written = match &saved {
            Ok(Some(shared)) => self.write_report(&shared.events),
            // A pipe cannot take back a pass, so it waits for the summary that says what failed.
            Err(_) if !has_stopped => Ok(()),
            _ => self.write_report(events),
        };
        if has_stopped || (saved.is_ok() && written.is_ok()) {
            step_summary.append(events);
        }
        events.pop();
        saved.and(written)
    }

    fn write_report(&self, events: &[E]) -> Result<()> {
        let Some(file) = &self.report else {
            return Ok(());
        };
        let events: Vec<E> = events.iter().map(guard::masked).collect::<Result<_>>()?;
        file.write(&E::render(&events))
    }
}
