//! One run of git: its input, its output, and the error that carries git's own words.

use super::{Git, GitDirs, install_hint};
use samrun_core::{Error, Result};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

/// The verbs that only read, and that a rollback needs before it has restored the config.
const QUESTIONS: [&str; 7] = [
    "cat-file",
    "for-each-ref",
    "log",
    "ls-files",
    "merge-base",
    "rev-list",
    "status",
];

/// How git exits when it cannot go on.
const FATAL: i32 = 128;

/// A run that is not yet started.
pub struct Call {
    git: Git,
    command: Command,
    verb: String,
    input: Vec<u8>,
    input_file: Option<File>,
    /// Where to ask again if the config cannot be read.
    fallback: Option<GitDirs>,
}

impl Call {
    pub(super) fn new(git: Git, command: Command, verb: &str) -> Self {
        Self {
            git,
            command,
            verb: verb.into(),
            input: Vec::new(),
            input_file: None,
            fallback: None,
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Works on this index file and not on the repository's own.
    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    pub(crate) fn input_file(mut self, file: File) -> Self {
        self.input_file = Some(file);
        self
    }

    /// Has a question answered even if the config in these folders cannot be read.
    pub(crate) fn despite_config(self, dirs: GitDirs) -> Self {
        match QUESTIONS.contains(&self.verb.as_str()) {
            true => self.reading_despite_config(dirs),
            false => self,
        }
    }

    /// The same for a call that is known to only read, whatever its verb.
    pub(crate) fn reading_despite_config(mut self, dirs: GitDirs) -> Self {
        self.fallback = Some(dirs);
        self
    }

    /// Starts it, for a caller that writes questions and reads answers in turn.
    pub(crate) fn converse(self) -> Result<Child> {
        start(&self.git, self.command, Stdio::piped())
    }

    /// Runs it, whatever its exit status.
    pub fn output(self) -> Result<Output> {
        let again = self
            .fallback
            .map(|dirs| (dirs, duplicate(&self.git, &self.command)));
        let output = complete(&self.git, self.command, &self.input, self.input_file)?;

        if let Some((dirs, mut command)) = again
            && (output.status.code() == Some(FATAL) || dirs.hides_reftable())
            && let Some(stand_in) = dirs.stand_in(&self.git)
        {
            command.env("GIT_DIR", stand_in.path());
            let second = complete(&self.git, command, &self.input, None)?;
            if second.status.code() != Some(FATAL) {
                return Ok(second);
            }
        }
        Ok(output)
    }

    /// Runs it and returns its output; a failure carries git's own words.
    pub fn run(self) -> Result<Vec<u8>> {
        let verb = self.verb.clone();
        let output = self.output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::system(format!(
            "git {verb} failed ({}): {}",
            output.status,
            said.trim_end()
        )))
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }
}

fn duplicate(git: &Git, command: &Command) -> Command {
    let mut copy = git.command(command.get_current_dir().unwrap_or(".".as_ref()));
    copy.args(command.get_args());
    for (name, value) in command.get_envs() {
        if let Some(value) = value {
            copy.env(name, value);
        }
    }
    copy
}

fn complete(git: &Git, command: Command, input: &[u8], file: Option<File>) -> Result<Output> {
    let stdin = match file {
        Some(file) => Stdio::from(file),
        None if input.is_empty() => Stdio::null(),
        None => Stdio::piped(),
    };
    let mut child = start(git, command, stdin)?;

    let stdin = child.stdin.take();
    // A git that stops reading says why in its exit status.
    let feed = || drop(stdin.map(|mut stdin| stdin.write_all(input)));

    // What fits a pipe cannot block; more needs a thread, since git may answer as it reads.
    let output = if input.len() <= 4096 {
        feed();
        child.wait_with_output()
    } else {
        std::thread::scope(|scope| {
            scope.spawn(feed);
            child.wait_with_output()
        })
    };
    output.map_err(|cause| Error::system(format!("cannot wait for git: {cause}")))
}

fn start(git: &Git, mut command: Command, stdin: Stdio) -> Result<Child> {
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());

    git.start(command).map_err(|cause| {
        let message = format!("cannot run {}: {cause}", git.program.display());
        match cause.kind() {
            ErrorKind::NotFound => Error::input(message).hint(install_hint()),
            _ => Error::system(message),
        }
    })
}
