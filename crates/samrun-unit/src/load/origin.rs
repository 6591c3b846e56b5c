//! Where a step or an expectation is written, so that its failure can name the file and the line.

use samrun_core::Error;
use samrun_core::event::Failure;
use samrun_core::source::Source;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Origin {
    source: Arc<Source>,
    /// In bytes. Lines are counted only when one is shown.
    offset: usize,
}

impl Origin {
    pub fn new(source: &Arc<Source>, offset: usize) -> Self {
        Self {
            source: source.clone(),
            offset,
        }
    }

    /// Bad input here.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.source.error(self.offset, message)
    }

    /// 0 for the unit of `samrun exec`, which no file holds.
    fn line(&self) -> usize {
        if self.source.file.is_empty() {
            return 0;
        }
        self.source.line(self.offset)
    }

    /// A failure of the unit here.
    pub fn failure(&self, code: &str, message: impl Into<String>) -> Failure {
        Failure {
            code: code.to_owned(),
            message: message.into(),
            file: self.source.file.clone(),
            line: self.line(),
            ..Failure::default()
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.file, self.source.line(self.offset))
    }
}
