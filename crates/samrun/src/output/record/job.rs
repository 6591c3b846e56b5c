//! The results of a job's commands, which make one JUnit file and one page.
//!
//! Each `samrun exec` is a process of its own, so each adds its result to a file under a lock, and
//! writes the reports anew from all that are there. An edit between two commands drops the passes that
//! it could affect. A failure stays until its command runs again, marked as outdated. Nothing is taken
//! over from another clone.

use super::{LastRun, Shared, Store};
use crate::output::guard;
use samrun_core::Result;
use samrun_core::error::{Cannot, refuse_newer};
use samrun_core::event::{Event, Start, Status, Summary, UnitReport};
use samrun_core::validate::{from_top, path_set};
use samrun_engine::suite::EVENTS_VERSION;
use samrun_sys::durable::{Lock, write_unsynced};
use samrun_unit::checkout::{Checkout, FileList};
use samrun_unit::load::CommandLine;
use samrun_unit::root::BUILD;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const VERSION: u64 = 1;

/// `_build/samrun/exec-results.json`
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u64,
    /// Tells this clone from another one that `_build/` is carried to.
    clone: String,
    /// The hash of the checkout's files when a command last began or ended.
    files: String,
    entries: Vec<Entry>,
}

/// The latest run of one command in one folder.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    name: String,
    command: CommandLine,
    /// The hash of the files in its identity.
    files: String,
    junit: Option<String>,
    /// Milliseconds since 1970.
    started_ms: u64,
    /// All but the start and the summary.
    events: Vec<Event>,
    /// `None` while it runs, and for good if it is killed.
    summary: Option<Summary>,
}

/// Records this command in exec-results.json.
pub struct Job {
    checkout: Arc<Checkout>,
    last_run: LastRun,
    own: Entry,
    /// Whether `own` has been stored yet.
    has_begun: bool,
}

pub fn file(top: &Path) -> PathBuf {
    top.join(BUILD).join("samrun/exec-results.json")
}

/// What `samrun exec` was last given for the units of this name, the newest last.
pub fn commands_named(top: &Path, name: &str) -> Result<Vec<CommandLine>> {
    let entries = read(&file(top))?.entries.into_iter();
    let named = entries.filter(|entry| entry.name == name);
    Ok(named.map(|entry| entry.command).collect())
}

/// Fails if a newer samrun wrote the results, which must come out before the command runs.
pub fn check_version(top: &Path) -> Result<()> {
    read(&file(top)).map(drop)
}

/// Has the next command begin the reports anew.
pub fn forget(top: &Path) -> Result<()> {
    let path = file(top);
    if !path.exists() {
        return Ok(());
    }

    let _lock = lock(&path)?;
    read(&path)?;
    std::fs::remove_file(&path).cannot("remove", &path)
}

fn lock(path: &Path) -> Result<Lock> {
    Lock::wait(&path.with_extension("lock"))
}

impl Job {
    pub fn new(checkout: Arc<Checkout>, line: &CommandLine, junit: Option<&Path>) -> Self {
        let junit_name = |file: &Path| {
            let path = checkout.path_from_top(file);
            let path = path.or_else(|| std::path::absolute(file).ok());
            path.unwrap_or_default().to_string_lossy().into_owned()
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH);

        Self {
            own: Entry {
                name: line.unit_name(),
                command: line.without_secrets(),
                files: String::new(),
                junit: junit.map(junit_name),
                started_ms: now.unwrap_or_default().as_millis() as u64,
                events: Vec::new(),
                summary: None,
            },
            last_run: LastRun::of(&checkout.top),
            checkout,
            has_begun: false,
        }
    }

    /// Puts this command's entry among the others, and returns what its JUnit file is to hold.
    fn merge(&mut self, events: &[Event]) -> Result<Shared<Event>> {
        let files = self.checkout.latest()?;
        let path = file(&self.checkout.top);
        let lock = lock(&path)?;
        let mut stored = read(&path)?;

        let clone = clone_id(&self.checkout);
        if stored.clone != clone {
            stored.entries.clear();
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            self.own.files = files_of(&self.own.command, &files);
            if stored.files != files.hash {
                stored
                    .entries
                    .retain_mut(|entry| entry.outlasts_edit(&files));
            }
        }

        // The entry as it was stored last may have had less masked.
        self.own.set_events(events);
        let own = guard::masked(&self.own)?;
        let mut entries = guard::masked(&stored.entries)?;
        entries.retain(|entry| !entry.is_of_the_same_command(&own));
        let junit = own.junit.clone();
        entries.push(own);

        let stored = Stored {
            version: VERSION,
            clone,
            files: files.hash.clone(),
            entries,
        };
        write_unsynced(&path, &serde_json::to_vec(&stored).cannot("write", &path)?)?;
        self.last_run.write(&as_one_run(stored.entries.iter()))?;

        // A command with another file would be counted twice, and one with none that is still running
        // would never correct this one.
        let belongs = |entry: &&Entry| match entry.junit {
            Some(_) => entry.junit == junit,
            None => entry.summary.is_some(),
        };
        Ok(Shared {
            events: as_one_run(stored.entries.iter().filter(belongs)),
            _lock: lock,
        })
    }
}

impl Store<Event> for Job {
    fn void(&mut self) {
        Store::<Event>::void(&mut self.last_run);
    }

    fn save_progress(&mut self, events: &[Event]) -> Option<Shared<Event>> {
        // Once is enough for a kill to leave no earlier pass standing.
        match events.last() {
            Some(Event::Running { .. }) => self.merge(events).ok(),
            _ => None,
        }
    }

    fn save(&mut self, events: &[Event]) -> Result<Option<Shared<Event>>> {
        // What a failed command wrote is no edit. After a pass, the files have just been scanned.
        if self.has_begun
            && !matches!(events.last(), Some(Event::Summary(it)) if it.exit_status() == 0)
        {
            let _ = self.checkout.rescan();
        }
        self.merge(events).map(Some)
    }
}

impl Entry {
    fn is_of_the_same_command(&self, other: &Self) -> bool {
        self.name == other.name && self.command.folder == other.command.folder
    }

    fn set_events(&mut self, events: &[Event]) {
        self.events.clear();
        for event in events {
            match event {
                Event::Start(_) => {}
                Event::Summary(summary) => self.summary = Some(summary.clone()),
                _ => self.events.push(event.clone()),
            }
        }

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
    fn outlasts_edit(&mut self, files: &Arc<FileList>) -> bool {
        let is_outdated = self.files != files_of(&self.command, files);
        for event in &mut self.events {
            if let Event::Unit(unit) = event {
                unit.outdated = is_outdated;
            }
        }

        let has_passed = self
            .summary
            .as_ref()
            .is_some_and(|it| it.exit_status() == 0);
        !(is_outdated && has_passed)
    }
}

/// A damaged file is an empty one: it decides no verdict, and each command's result comes again.
fn read(path: &Path) -> Result<Stored> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }

    let bytes = std::fs::read(path).unwrap_or_default();
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
    if let Ok(Header { version }) = serde_json::from_slice(bytes) {
        refuse_newer("these results", version, VERSION).map_err(|error| {
            let error = error.in_file(path.display());
            error.hint("upgrade samrun, or remove the file")
        })?;
    }
    Ok(serde_json::from_slice(bytes).unwrap_or_default())
}

fn clone_id(checkout: &Checkout) -> String {
    let Ok(facts) = checkout.repo.git_dir.metadata() else {
        return String::new();
    };
    // CI machines are so alike that the path and the inode may well be the same on each.
    let made = facts.created().unwrap_or(UNIX_EPOCH);
    let made = made.duration_since(UNIX_EPOCH).unwrap_or_default();
    format!(
        "{} {} {}",
        facts.ino(),
        made.as_nanos(),
        checkout.top.display()
    )
}

/// The hash of those of `files` that are in the command's identity.
fn files_of(command: &CommandLine, files: &Arc<FileList>) -> String {
    let outputs = command.outputs.iter().map(|glob| from_top(glob));
    let globs = command.unaffected_by.iter().cloned().chain(outputs);
    let left_out = path_set(globs).unwrap_or_default();
    files.without(&left_out).hash.clone()
}

/// The events of a run in which each entry was a unit. It has no summary unless all have ended.
fn as_one_run<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Event> {
    let entries: Vec<_> = entries.collect();
    let first_ms = entries.iter().map(|entry| entry.started_ms).min();
    let first_ms = first_ms.unwrap_or_default();
    let began = SystemTime::now().min(UNIX_EPOCH + Duration::from_millis(first_ms));

    let mut start = Start {
        version: EVENTS_VERSION,
        samrun: samrun_core::VERSION.into(),
        time: humantime::format_rfc3339_seconds(began).to_string(),
        units: entries.len(),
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

fn add(total: &mut Summary, summary: &Summary, offset_ms: u64) {
    total.passed += summary.passed;
    total.flaky += summary.flaky;
    total.failed += summary.failed;
    total.resumed += summary.resumed;
    total.not_run += summary.not_run;
    total.resumed_flaky += summary.resumed_flaky;
    total.duration_ms = total.duration_ms.max(offset_ms + summary.duration_ms);

    if total.stopped.is_none() {
        total.stopped.clone_from(&summary.stopped);
        total.stopped_with = summary.stopped_with;
    }
}
