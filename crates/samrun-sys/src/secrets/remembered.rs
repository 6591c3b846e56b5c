//! The `::add-mask::` values of a job's earlier commands, which a later samrun knows only by their hashes.
//!
//! They lie in the runner's temporary folder, which is emptied after each job and is in no cache or
//! artifact. A line has a value's length, two bytes of a hash of its start, and its BLAKE3 hash.

use super::announced::SHORTEST;
use super::base64;
use super::guard::parts;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

#[derive(Clone, Debug)]
struct Digest {
    length: usize,
    /// Spares hashing at nearly every place in the output.
    start: u16,
    hash: blake3::Hash,
}

impl Digest {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        Some(Self {
            length: fields.next()?.parse().ok().filter(|n| *n >= SHORTEST)?,
            start: fields.next()?.parse().ok()?,
            hash: fields.next()?.parse().ok()?,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Remembered {
    /// Longest first.
    digests: Vec<Digest>,
    /// Whether any digest has this start. Empty where there is none.
    starts: Vec<bool>,
}

fn file() -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("RUNNER_TEMP")?);
    folder.is_absolute().then(|| folder.join("samrun-masks-1"))
}

fn start_of(bytes: &[u8]) -> u16 {
    let first = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    (first.wrapping_mul(0x9E37_79B1) >> 16) as u16
}

/// A failure here must not fail the command, whose own output is masked all the same.
pub fn save(value: &[u8]) {
    let Some(path) = file() else { return };
    let encoded = base64::forms(value);
    let lines: String = parts(value)
        .chain(encoded.iter().map(Vec::as_slice))
        .filter(|part| part.len() >= SHORTEST && !part.contains(&b'\n'))
        .map(|part| format!("{} {} {}\n", part.len(), start_of(part), blake3::hash(part)))
        .collect();

    let mut options = File::options();
    let opened = options.append(true).create(true).mode(0o600).open(path);
    let _ = opened.and_then(|mut file| file.write_all(lines.as_bytes()));
}

impl Remembered {
    pub fn load() -> Self {
        let Some(text) = file().and_then(|file| fs::read_to_string(file).ok()) else {
            return Self::default();
        };
        let mut digests: Vec<_> = text.lines().filter_map(Digest::parse).collect();
        digests.sort_by_key(|digest| std::cmp::Reverse(digest.length));

        let mut starts = vec![false; 1 << 16];
        for digest in &digests {
            starts[usize::from(digest.start)] = true;
        }
        Self { digests, starts }
    }

    pub fn longest(&self) -> usize {
        self.digests.first().map_or(0, |digest| digest.length)
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let is_there = |(at, digest): &(usize, &Digest)| {
            let candidate = bytes.get(*at..at + digest.length);
            candidate.is_some_and(|candidate| blake3::hash(candidate) == digest.hash)
        };
        let found = self.candidates(bytes).filter(is_there);
        found.map(|(at, digest)| at..at + digest.length).collect()
    }

    /// Where a value may start that the bytes cut short, or else their length.
    pub fn open_start(&self, bytes: &[u8]) -> usize {
        if self.digests.is_empty() {
            return bytes.len();
        }

        let recent = bytes.len().saturating_sub(self.longest());
        let start = memchr::memrchr(b'\n', &bytes[recent..]).map_or(recent, |at| recent + at + 1);
        let line = &bytes[start..];
        let mut candidates = self.candidates(line);
        let open = candidates.find(|(at, digest)| at + digest.length > line.len());
        start + open.map_or(line.len().saturating_sub(SHORTEST - 1), |(at, _)| at)
    }

    /// Each place that starts as a digest's value may.
    fn candidates(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, &Digest)> {
        let searched = if self.digests.is_empty() { &[] } else { bytes };
        let starts = searched.windows(SHORTEST).map(start_of).enumerate();
        starts
            .filter(|(_, start)| self.starts[usize::from(*start)])
            .flat_map(|(at, start)| {
                let alike = self.digests.iter().filter(move |it| it.start == start);
                alike.map(move |digest| (at, digest))
            })
    }
}
