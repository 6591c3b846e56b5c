//! What the rules need of one version of a file, read in flat memory.

use super::conflict::{Conflict, Scanner};
use samrun_core::Error;
use samrun_core::text::{self, DOCUMENT_LIMIT};
use std::io::{self, BufRead, BufReader, Read};

/// A conflict marker fits in this much of a line.
const LINE_START: u64 = 1024;

pub struct Content {
    /// As far as the limit of a document. A binary file has none.
    pub text: Option<String>,
    /// Why some of the text had to be guessed.
    pub undecodable: Option<Error>,
    pub is_over_limit: bool,
    /// In the whole file.
    pub conflicts: Vec<Conflict>,
}

impl Content {
    pub fn read(mut file: impl Read) -> io::Result<Self> {
        let mut start = Vec::new();
        file.by_ref()
            .take(DOCUMENT_LIMIT + 1)
            .read_to_end(&mut start)?;
        let is_over_limit = start.len() as u64 > DOCUMENT_LIMIT;
        let (text, undecodable) = decode(&start[..start.len().min(DOCUMENT_LIMIT as usize)]);

        let mut scanner = Scanner::default();
        match &text {
            Some(_) if is_over_limit => scan(start.chain(file), &mut scanner)?,
            Some(text) => text.lines().for_each(|line| scanner.line(line)),
            None => {}
        }
        Ok(Self {
            text,
            undecodable,
            is_over_limit,
            conflicts: scanner.found,
        })
    }
}

fn decode(bytes: &[u8]) -> (Option<String>, Option<Error>) {
    match text::decode(bytes) {
        Ok(text) if text.contains('\0') => (None, None),
        Ok(text) => (Some(text), None),
        Err(_) if bytes.contains(&0) => (None, None),
        Err(error) => {
            let guessed = text::decode(String::from_utf8_lossy(bytes).as_bytes());
            (guessed.ok(), Some(error))
        }
    }
}

/// Markers are ASCII, so without its zero bytes UTF-16 scans as UTF-8 does.
fn scan(file: impl Read, scanner: &mut Scanner) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 16, file);
    let mut line = Vec::new();

    while file
        .by_ref()
        .take(LINE_START)
        .read_until(b'\n', &mut line)?
        > 0
    {
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        line.retain(|&byte| byte != 0);
        let marks = ['\u{FEFF}', char::REPLACEMENT_CHARACTER];
        scanner.line(String::from_utf8_lossy(&line).trim_start_matches(marks));
        line.clear();
    }
    Ok(())
}
