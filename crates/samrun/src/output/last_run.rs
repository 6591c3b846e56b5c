//! The events of a root's last run, as JSON lines, for `samrun report`.
//!
//! They are appended as the run goes, so a run that is killed leaves its own events and no summary.
//! Nothing is synced: that would cost more than a resumed run does.

use samrun_core::error::Cannot;
use samrun_core::event::Event;
use samrun_core::{Error, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const EVENTS: &str = "_build/samrun/last-run.jsonl";

pub struct LastRun {
    file: PathBuf,
}

impl LastRun {
    pub fn of(root: &Path) -> Self {
        Self::at(root.join(EVENTS))
    }

    pub fn at(file: PathBuf) -> Self {
        Self { file }
    }

    /// When it was last written, if it ever was.
    pub fn time(&self) -> Option<SystemTime> {
        self.file.metadata().ok()?.modified().ok()
    }

    /// Where `samrun report` writes unless it is told otherwise.
    pub fn default_report(&self) -> PathBuf {
        self.file.with_file_name("report.html")
    }

    /// Takes away what an earlier run left. A fault here shows again when the run is saved.
    pub fn void(&self) {
        let _ = fs::remove_file(self.default_report());
        if self.file.exists() && self.replace(&[]).is_err() {
            let _ = File::create(&self.file);
        }
    }

    /// An empty file to append to. Of several runs in one root, each has its own.
    pub fn begin(&self) -> io::Result<File> {
        fs::create_dir_all(self.file.with_file_name(""))?;
        self.replace(&[])
    }

    /// Keeps a whole run: the JSON lines of `stream`, then these events. Bad input in a root that has
    /// never run leaves nothing behind.
    pub fn save(&self, stream: &[u8], events: &[Event]) -> Result<()> {
        let is_summary_alone = stream.is_empty() && events.len() == 1;
        if is_summary_alone && !self.file.exists() {
            return Ok(());
        }

        let mut rest = Vec::new();
        for event in events {
            serde_json::to_writer(&mut rest, event).expect("events have text keys");
            rest.push(b'\n');
        }

        fs::create_dir_all(self.file.with_file_name("")).cannot("write", &self.file)?;
        self.replace(&[stream, &rest]).cannot("write", &self.file)?;
        Ok(())
    }

    fn replace(&self, parts: &[&[u8]]) -> io::Result<File> {
        let draft = self
            .file
            .with_extension(format!("{}.tmp", std::process::id()));
        let write = || {
            let mut file = File::create(&draft)?;
            for part in parts {
                file.write_all(part)?;
            }
            fs::rename(&draft, &self.file)?;
            Ok(file)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    pub fn read(&self) -> Result<Vec<Event>> {
        let hint = "run `samrun run` first, or `samrun exec`; for a page of `samrun check`, give it --report FILE";
        let stream = fs::read(&self.file).map_err(|cause| {
            let error = Error::input(format!("there is no run to report on: {cause}"));
            error.in_file(EVENTS).hint(hint)
        })?;

        let mut events = Vec::new();
        for event in serde_json::Deserializer::from_slice(&stream).into_iter() {
            match event {
                Ok(event) => events.push(event),
                // The run was killed in the middle of a line.
                Err(cause) if cause.is_eof() => break,
                Err(cause) => {
                    let error = Error::input(cause.to_string());
                    return Err(error.at(EVENTS, cause.line()).hint(hint));
                }
            }
        }
        Ok(events)
    }
}
