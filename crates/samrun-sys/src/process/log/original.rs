//! A log's text before the guard masked it, for the patterns that judge a command's output.
//!
//! A verdict must not turn on what happens to look like a secret. So from the first mask on, the text also
//! goes to a file that has no name, with only the values of `secret-env` masked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

pub(super) struct Original {
    pub file: File,
    len: u64,
    /// For each place where a part of the log may start or end, the same place here.
    places: BTreeMap<u64, u64>,
}

impl Original {
    /// Starts as a copy of this part, which ends the log.
    pub fn new(log: &File, path: &Path, part: Range<u64>) -> io::Result<Self> {
        // The command may have removed the log's folder.
        let file = tempfile::tempfile_in(path.with_file_name("."));
        let mut original = Self {
            file: file.or_else(|_| tempfile::tempfile())?,
            len: 0,
            places: BTreeMap::from([(part.start, 0)]),
        };

        for block in super::blocks(part) {
            original.append(&super::read(log, block)?)?;
        }
        Ok(original)
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    /// Notes that the log, which has this length, ends where this does.
    pub fn align(&mut self, log_len: u64) {
        self.places.insert(log_len, self.len);
    }

    /// The same part here, unless it came before any mask.
    pub fn part(&self, span: &Range<u64>) -> Option<Range<u64>> {
        let place = |at| self.places.get(at).copied();
        Some(place(&span.start)?..place(&span.end)?)
    }
}
