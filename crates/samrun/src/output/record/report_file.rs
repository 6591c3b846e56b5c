//! A file that the user names for a report: `--junit`, `--report` or `--out`.

use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// A report's mark is within this many bytes of its start.
const HEAD_BYTES: u64 = 1024;

#[derive(Clone, Copy)]
pub enum ReportKind {
    Junit,
    Page,
}

impl ReportKind {
    /// Whether a file that starts so is such a report of samrun's.
    fn matches(self, head: &str) -> bool {
        let (start, mark) = match self {
            Self::Junit => ("<?xml", r#"<testsuites name="samrun""#),
            Self::Page => ("<!DOCTYPE html>", "<title>samrun: "),
        };
        head.trim_start_matches('\u{FEFF}').starts_with(start) && head.contains(mark)
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Junit => "a JUnit file",
            Self::Page => "a page",
        }
    }
}

pub struct ReportFile {
    path: PathBuf,
    kind: ReportKind,
}

impl ReportFile {
    /// Refuses a file that holds anything but samrun's own report of this kind.
    pub fn new(path: &Path, kind: ReportKind) -> Result<Self> {
        let file = Self {
            path: path.to_owned(),
            kind,
        };
        file.require_own()?;
        Ok(file)
    }

    /// A stream or a link is written through, never replaced.
    pub fn write(&self, text: &str) -> Result<()> {
        // The command under test may have written there meanwhile.
        self.require_own()?;

        let path = &self.path;
        if self.is_stream() {
            let stream = File::options().append(true).open(path);
            stream
                .and_then(|mut stream| stream.write_all(text.as_bytes()))
                .cannot("write", path)
        } else if path.is_symlink() {
            fs::write(path, text).cannot("write", path)
        } else {
            samrun_sys::durable::write(path, text.as_bytes())
        }
    }

    /// Leaves no earlier verdict in the file. A stream holds none, and its reader expects one document.
    pub fn write_unfinished(&self, text: &str) {
        if self.is_stream() {
            return;
        }
        // The write at the end of the run meets the same fault, and reports it.
        if self.write(text).is_err() && self.require_own().is_ok() {
            let _ = File::create(&self.path);
        }
    }

    /// A pipe, a device, or an open descriptor, which may lead to a job's log.
    fn is_stream(&self) -> bool {
        let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        descriptors.iter().any(|name| self.path.starts_with(name))
            || self.path.metadata().is_ok_and(|facts| !facts.is_file())
    }

    fn require_own(&self) -> Result<()> {
        if self.is_stream() || !self.path.exists() {
            return Ok(());
        }

        let mut head = Vec::new();
        File::open(&self.path)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
            .cannot("read", &self.path)?;
        if head.is_empty() || self.kind.matches(&String::from_utf8_lossy(&head)) {
            return Ok(());
        }

        let noun = self.kind.noun();
        let message =
            format!("the report would replace this file, which is not {noun} of samrun's");
        Err(Error::input(message)
            .in_file(self.path.display())
            .hint("name another file, or remove this one"))
    }
}
