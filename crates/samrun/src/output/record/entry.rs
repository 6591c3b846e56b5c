//! One process's part of a job's results, and how several add up to one run.

use samrun_core::event::{Event, Start, Status, Summary, UnitReport};
use samrun_core::validate::{from_top, path_set};
use samrun_engine::suite::EVENTS_VERSION;
use samrun_unit::checkout::FileList;
use samrun_unit::load::CommandLine;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The latest run of one command in one folder, or of the root's scenarios.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    /// It is empty for a run of scenarios, as are `command` and `files`.
    pub name: String,
    pub command: CommandLine,
    /// The hash of the files that it found.
    pub files: String,
    pub junit: Option<String>,
    /// Milliseconds since 1970.
    started_ms: u64,
    /// All but the start and the summary.
    events: Vec<Event>,
    /// `None` while it runs, and for good if it is killed.
    pub summary: Option<Summary>,
}

impl Entry {
    pub fn starting_now() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        Self {
            started_ms: now.unwrap_or_default().as_millis() as u64,
            ..Self::default()
        }
    }

    pub fn is_of_the_same_command(&self, other: &Self) -> bool {
        self.name == other.name && self.command.folder == other.command.folder
    }

    pub fn has_passed(&self) -> bool {
        self.summary
            .as_ref()
            .is_some_and(|it| it.exit_status() == 0)
    }

    pub fn set_events(&mut self, events: &[Event]) {
        self.events.clear();
        for event in events {
            match event {
                Event::Start(_) => {}
                Event::Summary(summary) => self.summary = Some(summary.clone()),
                _ => self.events.push(event.clone()),
            }
        }
    }

    /// Gives a command that ended without a verdict its row in the reports.
    pub fn add_unit_if_missing(&mut self) {
        let has_verdict = self.events.iter().any(|it| matches!(it, Event::Unit(_)));
        if let Some(summary) = self.summary.as_mut().filter(|_| !has_verdict) {
            summary.count(Status::NotRun);
            self.events.push(Event::Unit(Box::new(UnitReport {
                name: self.name.clone(),
                folder: self.command.subfolder(),
                ..UnitReport::default()
            })));
        }
    }

    /// Whether the result stays now that the checkout has these files. One that is no pass always
    /// does, and is marked as outdated if the edit could affect it.
    pub fn outlasts_edit(&mut self, files: &Arc<FileList>) -> bool {
        let is_outdated = self.files != self.hash_of(files);
        for event in &mut self.events {
            if let Event::Unit(unit) = event {
                unit.outdated = is_outdated;
            }
        }
        !(is_outdated && self.has_passed())
    }

    /// The hash of those of `files` that the command's flags do not leave out.
    pub fn hash_of(&self, files: &Arc<FileList>) -> String {
        let outputs = self.command.outputs.iter().map(|glob| from_top(glob));
        let globs = self
            .command
            .unaffected_by
            .iter()
            .chain(&self.command.scratch);
        let globs = globs.cloned().chain(outputs);
        let left_out = path_set(globs).unwrap_or_default();
        files.without(&left_out).hash.clone()
    }
}

/// Whether these events end with the summary of a pass.
pub fn is_pass(events: &[Event]) -> bool {
    matches!(events.last(), Some(Event::Summary(summary)) if summary.exit_status() == 0)
}

/// The events of a run with the units of every entry. It has no summary unless all have ended.
pub fn as_one_run<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Event> {
    let entries: Vec<_> = entries.collect();
    let first_ms = entries.iter().map(|entry| entry.started_ms).min();
    let first_ms = first_ms.unwrap_or_default();
    let began = SystemTime::now().min(UNIX_EPOCH + Duration::from_millis(first_ms));

    let mut start = Start {
        version: EVENTS_VERSION,
        samrun: samrun_core::VERSION.into(),
        time: humantime::format_rfc3339_seconds(began).to_string(),
        units: entries.iter().map(|entry| units_of(entry)).sum(),
        gits: Vec::new(),
    };
    let mut events = Vec::new();
    let mut total = Some(Summary::default());

    for entry in entries {
        let offset = entry.started_ms - first_ms;
        for mut event in entry.events.iter().cloned() {
            match &mut event {
                Event::Attempt(attempt) => attempt.start_ms += offset,
                Event::Unit(unit) => {
                    unit.start_ms += offset;
                    if start.gits.is_empty() && !unit.git.is_empty() {
                        start.gits.push(unit.git.clone());
                    }
                }
                _ => {}
            }
            events.push(event);
        }

        match (&mut total, &entry.summary) {
            (Some(total), Some(summary)) => add(total, summary, offset),
            _ => total = None,
        }
    }

    events.insert(0, Event::Start(start));
    events.extend(total.map(Event::Summary));
    events
}

/// A command that is still running has no unit yet.
fn units_of(entry: &Entry) -> usize {
    let units = entry
        .events
        .iter()
        .filter(|event| matches!(event, Event::Unit(_)));
    units.count().max(usize::from(entry.summary.is_none()))
}

fn add(total: &mut Summary, summary: &Summary, offset_ms: u64) {
    total.passed += summary.passed;
    total.flaky += summary.flaky;
    total.failed += summary.failed;
    total.resumed += summary.resumed;
    total.not_run += summary.not_run;
    total.commands += summary.commands;
    total.proven += summary.proven;
    total.waived += summary.waived;
    total.checked += summary.checked;
    total.restored += summary.restored;
    total.refused += summary.refused;
    total.mutants += summary.mutants;
    total.survived += summary.survived;
    total.fail_flaky |= summary.fail_flaky;
    total.selection = total.selection.take().or(summary.selection.clone());
    total.repeated.extend_from_slice(&summary.repeated);
    total.resumed_flaky += summary.resumed_flaky;
    total.duration_ms = total.duration_ms.max(offset_ms + summary.duration_ms);

    if total.stopped.is_none() {
        total.stopped.clone_from(&summary.stopped);
        total.stopped_with = summary.stopped_with;
    }
}
