//! The results of the commands of one gate, which make one JUnit file and one report.
//!
//! Each `samrun exec` is a process of its own, so each adds its result to a file under a lock, and
//! writes the reports anew from all that are there. A result stays for as long as the files change
//! only while commands run. An edit between two commands begins a new gate, and so does another clone:
//! only the results that the change cannot affect are then kept.

use crate::output::{LastRun, void_named, write_named};
use samrun_core::error::Cannot;
use samrun_core::event::{Event, Start, Summary, UnitReport};
use samrun_core::validate::path_set;
use samrun_core::{Error, Result};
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

/// One command's hand in the results.
pub struct Results<'a> {
    checkout: &'a Checkout,
    junit: Option<&'a Path>,
    own: Entry,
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

impl<'a> Results<'a> {
    pub fn new(checkout: &'a Checkout, line: &CommandLine, junit: Option<&'a Path>) -> Self {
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
            checkout,
            junit,
            has_begun: false,
        }
    }

    pub fn add(&mut self, event: Event) {
        let begins = matches!(event, Event::Running { .. });
        if !matches!(event, Event::Start(_)) {
            self.own.events.push(event);
        }
        if begins {
            // So that a kill leaves no earlier pass standing. A fault here shows again at the end.
            let _ = self.save();
        }
    }

    pub fn finish(&mut self, summary: &Summary) -> Result<()> {
        // After a pass, the files have just been looked at. The verdict does not rest on this look.
        if self.has_begun && summary.exit_status() != 0 {
            let _ = self.checkout.rescan();
        }

        let mut summary = summary.clone();
        if !self
            .own
            .events
            .iter()
            .any(|event| matches!(event, Event::Unit(_)))
        {
            summary.not_run = 1;
            self.own.events.push(Event::Unit(Box::new(UnitReport {
                name: self.own.name.clone(),
                folder: self.own.command.subfolder(),
                ..UnitReport::default()
            })));
        }
        self.own.summary = Some(summary);
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let files = self.checkout.latest()?;
        let path = file(&self.checkout.top);
        let _lock = lock(&path)?;
        let mut stored = read(&path)?;

        let clone = clone_id(self.checkout);
        if stored.clone != clone {
            stored.entries.clear();
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            self.own.files = files_of(&self.own.command, &files);
            if stored.files != files.hash {
                let is_unaffected = |entry: &Entry| entry.files == files_of(&entry.command, &files);
                stored.entries.retain(is_unaffected);
            }
        }

        let mut entries = stored.entries;
        entries.retain(|entry| !entry.is_of_the_same_command(&self.own));
        entries.push(self.own.clone());
        let stored = Stored {
            version: VERSION,
            clone,
            files: files.hash.clone(),
            entries,
        };
        let json = serde_json::to_vec(&stored).cannot("write", &path)?;
        write_unsynced(&path, &json)?;

        self.write_reports(&stored.entries)
    }

    fn write_reports(&self, entries: &[Entry]) -> Result<()> {
        LastRun::of(&self.checkout.top).save(&[], &as_one_run(entries.iter()))?;

        let Some(file) = self.junit else {
            return Ok(());
        };
        // A command with another file would be counted twice, and one with none that is still running
        // would never correct this one.
        let belongs = |entry: &&Entry| match entry.junit {
            Some(_) => entry.junit == self.own.junit,
            None => entry.summary.is_some(),
        };
        let xml = samrun_report::junit(&as_one_run(entries.iter().filter(belongs)));

        // Bad input may be the file's own name, so it is replaced only if it is a JUnit file.
        let status = self.own.summary.as_ref().map(Summary::exit_status);
        if matches!(status, None | Some(2)) {
            void_named(file, &xml);
            return Ok(());
        }
        write_named(file, &xml)
    }
}

impl Entry {
    fn is_of_the_same_command(&self, other: &Self) -> bool {
        self.name == other.name && self.command.folder == other.command.folder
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
    if serde_json::from_slice(bytes).is_ok_and(|Header { version }| version > VERSION) {
        let error = Error::input("a newer samrun wrote these results").in_file(path.display());
        return Err(error.hint("upgrade samrun, or remove the file"));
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
    let globs = command.unaffected_by.iter().chain(&command.outputs);
    let left_out = path_set(globs.map(String::as_str)).unwrap_or_default();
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
