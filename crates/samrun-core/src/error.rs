//! The one error type. Its kind decides the exit code; a verdict is never an error.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = dyn std::error::Error + Send + Sync;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage or bad input: nothing was run and nothing changed.
    Input,
    /// Going on could lose work, so a person must decide.
    Refused,
    /// samrun could not finish.
    System,
    /// A signal, by number, asked samrun to stop.
    Interrupted(i32),
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    /// What to do about it.
    pub hint: Option<String>,
    /// The error of a library or of the system that this one reports.
    pub source: Option<Arc<Source>>,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            file: None,
            line: None,
            hint: None,
            source: None,
        }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::System, message)
    }

    pub fn interrupted(signal: i32) -> Self {
        Self::new(ErrorKind::Interrupted(signal), "interrupted")
    }

    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.file = Some(file.to_string());
        self
    }

    pub fn at(mut self, file: impl fmt::Display, line: usize) -> Self {
        self.line = Some(line);
        self.in_file(file)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Keeps the error that caused this one, and adds to the message what it and its own sources say.
    pub fn caused_by(mut self, source: impl Into<Box<Source>>) -> Self {
        let source = source.into();
        let first: &(dyn std::error::Error + 'static) = &*source;
        self.message += &format!(": {first}");

        for deeper in std::iter::successors(first.source(), |cause| cause.source()) {
            // Many errors repeat their source.
            let text = deeper.to_string();
            if !self.message.contains(&text) {
                self.message += &format!(": {text}");
            }
        }
        self.source = Some(source.into());
        self
    }

    /// The same error, blamed on what the user gave and not on the system.
    pub fn into_input(mut self) -> Self {
        self.kind = ErrorKind::Input;
        self
    }
}

/// The place and the cause, without the hint.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Refuses stored data whose format is newer than the `known` one. The caller must leave it alone.
pub fn refuse_newer(what: &str, version: u64, known: u64) -> Result<()> {
    if version <= known {
        return Ok(());
    }
    let message = format!(
        "a newer samrun wrote {what} (format version {version}, and this one reads {known})"
    );
    Err(Error::input(message).hint("upgrade samrun"))
}

/// Names the action and the path of a failed system call.
pub trait Cannot<T> {
    /// `fs::read(path).cannot("read", path)?` fails with "cannot read PATH: CAUSE".
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Box<Source>>> Cannot<T> for Result<T, E> {
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            Error::system(format!("cannot {action} {}", path.as_ref().display())).caused_by(cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::error::Error as _;
    use std::io;

    #[test]
    fn an_error_keeps_its_source_and_says_each_cause_once() {
        let full = io::Error::new(io::ErrorKind::StorageFull, "the disk is full");
        let inner = Err::<(), _>(full).cannot("write", "a").unwrap_err();
        let source = inner.source().unwrap().downcast_ref::<io::Error>();
        assert_eq!(source.unwrap().kind(), io::ErrorKind::StorageFull);

        let outer = Err::<(), _>(inner).cannot("save", "b").unwrap_err();
        assert_eq!(
            outer.to_string(),
            "cannot save b: cannot write a: the disk is full"
        );
    }
}
