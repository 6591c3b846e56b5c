//! What the rules need of one version of a file, read in flat memory.

use super::conflict::{Conflict, Scanner};
use samrun_core::Error;
use samrun_core::text::{self, DOCUMENT_LIMIT, Encoding};
use std::io::{self, BufRead, BufReader, Read};

/// A conflict marker fits in this much of a line.
const LINE_START: usize = 1024;
const CHUNK: usize = 1 << 16;

/// A file's text and its conflict markers, read once for all the rules.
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
        if let Some(text) = &text {
            if is_over_limit {
                scan(start.chain(file), text::encoding_of(&start), &mut scanner)?;
            } else {
                for line in text.lines() {
                    scanner.line(line);
                }
            }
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

/// Gives the scanner the start of each line of a file that is too large to hold.
fn scan(file: impl Read, encoding: &'static Encoding, scanner: &mut Scanner) -> io::Result<()> {
    let mut file = BufReader::with_capacity(CHUNK, file);
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut chunk = String::with_capacity(CHUNK);
    let mut line = String::new();

    loop {
        let bytes = file.fill_buf()?;
        let is_end = bytes.is_empty();
        chunk.clear();
        let (_, used, _) = decoder.decode_to_string(bytes, &mut chunk, is_end);
        file.consume(used);

        for piece in chunk.split_inclusive('\n') {
            let kept = piece.floor_char_boundary(LINE_START - line.len());
            line.push_str(&piece[..kept]);
            if piece.ends_with('\n') {
                scanner.line(&line);
                line.clear();
            }
        }

        if is_end {
            scanner.line(&line);
            return Ok(());
        }
    }
}
