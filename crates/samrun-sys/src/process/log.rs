//! A unit's complete output. It streams to a file with secrets masked, so memory stays flat.

mod search;

use regex::bytes::Regex;
use samrun_core::Result;
use samrun_core::agent::Transcript;
use samrun_core::error::Cannot;
use samrun_core::event::Excerpt;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MASK: &[u8] = b"***";
/// More of an agent's output than this is excerpted as it came.
const TRANSCRIPT_LIMIT: u64 = 32 << 20;
const END_BYTES: u64 = 4096;
const END_LINES: usize = 20;
/// Starts each line of samrun's own.
const NOTE: &str = "[samrun] ";

/// The values of `secret-env`.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: Vec<Vec<u8>>,
    any: Option<Regex>,
}

impl Secrets {
    pub fn new(variables: &[(String, OsString)]) -> Self {
        for (name, value) in variables {
            crate::secrets::declare(name, value);
        }
        let values = variables
            .iter()
            .map(|(_, value)| value.as_encoded_bytes().trim_ascii().to_vec());
        let mut values: Vec<_> = values.filter(|value| !value.is_empty()).collect();
        // Of two that start alike, the longer must win.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let literals: Vec<String> = values
            .iter()
            .map(|value| value.iter().map(|byte| format!("\\x{byte:02x}")).collect())
            .collect();
        let build = || {
            regex::bytes::RegexBuilder::new(&literals.join("|"))
                .unicode(false)
                .size_limit(usize::MAX)
                .build()
        };
        Self {
            any: (!values.is_empty()).then(|| build().expect("escaped bytes are a regex")),
            values,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn found_in(&self, bytes: &[u8]) -> bool {
        self.any.as_ref().is_some_and(|any| any.is_match(bytes))
    }

    pub fn mask(&self, bytes: &[u8]) -> Vec<u8> {
        self.any
            .as_ref()
            .map_or(bytes.into(), |any| any.replace_all(bytes, MASK))
            .into_owned()
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }

    /// How many leading bytes can be masked now, whatever comes after `bytes`.
    pub(super) fn settled(&self, bytes: &[u8]) -> usize {
        let longest = self.values.first().map_or(0, Vec::len);
        let is_open = |at: &usize| {
            self.values
                .iter()
                .any(|value| value.len() > bytes.len() - at && value.starts_with(&bytes[*at..]))
        };
        let open = (bytes.len().saturating_sub(longest)..bytes.len())
            .find(is_open)
            .unwrap_or(bytes.len());
        let across = self
            .any
            .iter()
            .flat_map(|any| any.find_iter(bytes))
            .find(|found| found.range().contains(&open));
        across.map_or(open, |found| found.start())
    }
}

/// Shows output as it comes.
pub type Echo<'a> = &'a (dyn Fn(&[u8]) + Sync);

pub struct Log<'a> {
    file: File,
    pub path: PathBuf,
    pub secrets: Secrets,
    len: u64,
    /// What may be the first half of a secret.
    held: Vec<u8>,
    at_line_start: bool,
    echo: Option<Echo<'a>>,
    /// While an agent runs: what `echo` is shown in place of its structured output.
    transcript: Option<Transcript>,
}

impl<'a> Log<'a> {
    pub fn create(path: &Path, secrets: Secrets, echo: Option<Echo<'a>>) -> Result<Self> {
        let create = || {
            File::options()
                .read(true)
                .write(true)
                .create_new(true)
                .open(path)
        };
        // A new file, since another run may still be writing the old one.
        let file = create().or_else(|_| {
            std::fs::remove_file(path)
                .or(Ok(()))
                .and_then(|()| create())
        });
        let file = file.cannot("create", path)?;
        Ok(Self {
            file,
            path: path.to_owned(),
            secrets,
            len: 0,
            held: Vec::new(),
            at_line_start: true,
            echo,
            transcript: None,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.secrets.is_empty() {
            return self.put(bytes);
        }
        self.held.extend_from_slice(bytes);
        let settled: Vec<_> = self
            .held
            .drain(..self.secrets.settled(&self.held))
            .collect();
        self.put(&self.secrets.mask(&settled))
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.last() else {
            return Ok(());
        };
        self.file.write_all(bytes).cannot("write", &self.path)?;
        match (self.echo, &mut self.transcript) {
            (Some(echo), Some(transcript)) => echo(&transcript.feed(bytes)),
            (Some(echo), None) => echo(bytes),
            (None, _) => {}
        }
        self.len += bytes.len() as u64;
        self.at_line_start = *last == b'\n';
        Ok(())
    }

    /// Echoes what follows through this transcript or, with `None`, as it is again.
    pub fn echo_through(&mut self, transcript: Option<Transcript>) {
        let last = std::mem::replace(&mut self.transcript, transcript);
        if let (Some(echo), Some(mut last)) = (self.echo, last) {
            echo(&last.flush());
        }
    }

    /// Where the log ends, once all that is held back is written.
    pub fn end(&mut self) -> Result<u64> {
        let held = std::mem::take(&mut self.held);
        self.put(&self.secrets.mask(&held))?;
        Ok(self.len)
    }

    /// A line of samrun's own.
    pub fn note(&mut self, text: &str) -> Result<()> {
        self.end()?;
        let line = format!(
            "{}{NOTE}{text}\n",
            if self.at_line_start { "" } else { "\n" }
        );
        self.put(&self.secrets.mask(line.as_bytes()))
    }

    /// A line of samrun's own that is not echoed, since the user is told in another way.
    pub fn note_quietly(&mut self, text: &str) -> Result<()> {
        self.end()?;
        let echo = self.echo.take();
        let noted = self.note(text);
        self.echo = echo;
        noted
    }

    /// The bytes of a part, which must be small enough to hold.
    pub fn bytes(&self, span: &Range<u64>) -> Result<Vec<u8>> {
        read(&self.file, span.clone()).cannot("read", &self.path)
    }

    pub fn excerpt(&self, span: &Range<u64>) -> Excerpt {
        both_ends(&self.file, span.clone()).unwrap_or_default()
    }

    /// Both ends of an agent's output, as a person is shown it.
    pub fn excerpt_through(
        &self,
        span: &Range<u64>,
        mut transcript: Transcript,
    ) -> Result<Excerpt> {
        if span.end - span.start > TRANSCRIPT_LIMIT {
            return Ok(self.excerpt(span));
        }
        let mut shown = transcript.feed(&self.bytes(span)?);
        shown.extend(transcript.flush());

        let part = |span: Range<u64>| Ok(shown[span.start as usize..span.end as usize].to_vec());
        Ok(ends_of(0..shown.len() as u64, part).unwrap_or_default())
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}

fn read(file: &File, span: Range<u64>) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; (span.end - span.start) as usize];
    file.read_exact_at(&mut bytes, span.start).map(|()| bytes)
}

/// The first and the last lines of a part of a file.
pub fn both_ends(file: &File, span: Range<u64>) -> std::io::Result<Excerpt> {
    ends_of(span, |part| read(file, part))
}

fn ends_of(
    span: Range<u64>,
    read: impl Fn(Range<u64>) -> std::io::Result<Vec<u8>>,
) -> std::io::Result<Excerpt> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut head = read(span.start..span.end.min(span.start + END_BYTES))?;
    head.truncate(
        memchr::memchr_iter(b'\n', &head)
            .nth(END_LINES - 1)
            .map_or(head.len(), |at| at + 1),
    );
    let rest = span.start + head.len() as u64;
    let mut tail = read(rest.max(span.end.saturating_sub(END_BYTES))..span.end)?;
    tail.drain(
        ..memchr::memrchr_iter(b'\n', &tail)
            .nth(END_LINES)
            .map_or(0, |at| at + 1),
    );
    Ok(match span.end - rest - tail.len() as u64 {
        0 => Excerpt {
            head: text(&[head, tail].concat()),
            ..Excerpt::default()
        },
        omitted => Excerpt {
            head: text(&head),
            omitted,
            tail: text(&tail),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(dir: &Path, secrets: &[&str]) -> Log<'static> {
        let secrets: Vec<_> = secrets
            .iter()
            .map(|value| (String::new(), value.into()))
            .collect();
        Log::create(&dir.join("log"), Secrets::new(&secrets), None).unwrap()
    }

    #[test]
    fn a_secret_is_masked_wherever_the_output_is_cut() {
        let (dir, output) = (
            tempfile::tempdir().unwrap(),
            b"a abab-long abab ab abababab.",
        );
        for size in 1..output.len() {
            let mut log = log(dir.path(), &["abab", "abab-long"]);
            output
                .chunks(size)
                .for_each(|chunk| log.write(chunk).unwrap());
            log.end().unwrap();
            assert_eq!(
                std::fs::read_to_string(&log.path).unwrap(),
                "a *** *** ab ******.",
                "{size}"
            );
        }
    }
}
