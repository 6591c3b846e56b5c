//! Every event of a repository and its worktrees, in `samrun/turns.jsonl`.
//!
//! A hook appends its event before it reads the work tree, and what it saw afterwards, so one that
//! fails or is killed still leaves its event. Each line begins with its line break, so that a torn
//! one spoils no other.

use crate::event::{Event, Seen};
use crate::version_2;
use samrun_core::Result;
use samrun_core::error::{Cannot, refuse_newer};
use samrun_recovery::{Folder, Repo};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::PathBuf;

const FILE: &str = "turns.jsonl";
const LOCK: &str = "turns.lock";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    Start { version: u64, next_turn: u64 },
    Event(Box<Event>),
    Seen { at: u64, state: Seen },
}

pub struct Journal {
    /// The store of each work tree, the main one first.
    pub folders: Vec<(String, Folder)>,
}

pub struct Contents {
    /// The number of the first turn whose events do not say theirs.
    pub next_turn: u64,
    pub events: Vec<Event>,
}

impl Journal {
    pub fn of(repo: &Repo) -> Result<Self> {
        Ok(Self {
            folders: Folder::of_each(repo)?,
        })
    }

    pub fn folder(&self) -> &Folder {
        &self.folders[0].1
    }

    fn path(&self) -> PathBuf {
        self.folder().dir.join(FILE)
    }

    pub fn exists(&self) -> bool {
        self.path().exists()
    }

    fn check_version(&self, first_line: &[u8]) -> Result<()> {
        let start: serde_json::Value = serde_json::from_slice(first_line).unwrap_or_default();
        let version = start["start"]["version"].as_u64().unwrap_or_default();
        refuse_newer("this", version, VERSION).map_err(|it| it.in_file(self.path().display()))
    }

    pub fn read(&self) -> Result<Contents> {
        let bytes = match fs::read(self.path()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return self.of_older_store(),
            bytes => bytes.cannot("read", self.path())?,
        };
        let text = String::from_utf8_lossy(&bytes);
        self.check_version(text.lines().next().unwrap_or_default().as_bytes())?;

        let mut next_turn = 1;
        let mut events: Vec<Event> = Vec::new();
        for line in text.lines().filter(|line| !line.is_empty()) {
            match serde_json::from_str(line) {
                Ok(Line::Start { next_turn: n, .. }) => next_turn = n,
                Ok(Line::Event(event)) => events.push(*event),
                Ok(Line::Seen { at, state }) => {
                    if let Some(event) = events.iter_mut().rfind(|event| event.at == at) {
                        event.seen = Some(state);
                    }
                }
                Err(_) => events.push(Event {
                    at: events.last().map_or(0, |last| last.at + 1),
                    ..Event::default()
                }),
            }
        }
        Ok(Contents { next_turn, events })
    }

    fn of_older_store(&self) -> Result<Contents> {
        Ok(Contents {
            next_turn: 1,
            events: version_2::events(&self.folders)?,
        })
    }

    pub fn add(&self, event: &Event) -> Result<()> {
        self.append(&Line::Event(Box::new(event.clone()))).map(drop)
    }

    /// Says what the event of that time saw. It lasts through a power cut if its point is new.
    pub fn add_seen(&self, at: u64, state: Seen, is_new: bool) -> Result<()> {
        let file = self.append(&Line::Seen { at, state })?;
        if is_new {
            file.sync_data().cannot("write", self.path())?;
        }
        Ok(())
    }

    fn append(&self, line: &Line) -> Result<File> {
        let _lock = self.folder().wait_for(LOCK)?;
        if !self.exists() {
            self.write(self.of_older_store()?)?;
        }

        let path = self.path();
        let opened = File::options().read(true).append(true).open(&path);
        let mut file = opened.cannot("open", &path)?;
        let mut first_line = Vec::new();
        let read = BufReader::new(&file).read_until(b'\n', &mut first_line);
        read.cannot("read", &path)?;
        self.check_version(&first_line)?;

        let text = format!("\n{}", serde_json::to_string(line).cannot("write", &path)?);
        file.write_all(text.as_bytes()).cannot("write", &path)?;
        Ok(file)
    }

    /// Replaces all that it holds, while no hook can add to it.
    pub fn rewrite(&self, contents: impl FnOnce() -> Result<Contents>) -> Result<()> {
        let _lock = self.folder().wait_for(LOCK)?;
        self.write(contents()?)
    }

    fn write(&self, contents: Contents) -> Result<()> {
        let start = Line::Start {
            version: VERSION,
            next_turn: contents.next_turn,
        };
        let events = contents.events.into_iter().map(Box::new).map(Line::Event);

        let mut lines = Vec::new();
        for line in [start].into_iter().chain(events) {
            lines.push(serde_json::to_string(&line).cannot("write", self.path())?);
        }
        self.folder().write(FILE, lines.join("\n").as_bytes())
    }
}
