//! A pack: many objects in one file, since a file for each would cost more than reading the tree.
//!
//! ```text
//! header     "samrun pack 2\n"
//! objects    end to end
//! index      for each object, in order of id: id (32 bytes), offset (8), length (4)
//! trailer    the number of objects (8), the header again
//! ```
//!
//! A pack gets its name when it is whole, and never changes afterwards.

use crate::Id;
use crate::disk::Facts;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(super) const MAGIC: &[u8] = b"samrun pack 2\n";
const RECORD: usize = 44;
const TRAILER: usize = 8 + MAGIC.len();
/// The index is read in blocks of this many records, so a look-up reads little of a large one.
const BLOCK: usize = 128;
pub(super) const SUFFIX: &str = ".pack";

/// Where an object lies in its pack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub offset: u64,
    pub len: u32,
}

impl Span {
    /// With its record in the index.
    pub fn size_in_pack(self) -> u64 {
        u64::from(self.len) + RECORD as u64
    }
}

/// A whole pack, open for reading. It stays readable if another process merges it away.
pub(super) struct Pack {
    pub path: PathBuf,
    pub facts: Facts,
    file: File,
    count: usize,
    index_start: u64,
    blocks: Vec<OnceLock<Vec<(Id, Span)>>>,
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is damaged")
}

pub(super) fn read_at(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    match file.read_exact_at(&mut bytes, offset) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Err(damaged()),
        read => read.map(|()| bytes),
    }
}

fn field<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    std::array::from_fn(|at| bytes[start + at])
}

impl Pack {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let facts = Facts::of_open(&file)?;

        let trailer_start = facts.size.checked_sub(TRAILER as u64).ok_or_else(damaged)?;
        let trailer = read_at(&file, trailer_start, TRAILER)?;
        let count = u64::from_le_bytes(field(&trailer, 0));
        let index_len = count.saturating_mul(RECORD as u64);
        if !trailer.ends_with(MAGIC) || index_len > trailer_start {
            return Err(damaged());
        }

        let count = count as usize;
        Ok(Self {
            path: path.to_owned(),
            facts,
            file,
            count,
            index_start: trailer_start - index_len,
            blocks: vec![OnceLock::new(); count.div_ceil(BLOCK)],
        })
    }

    fn record(&self, number: usize) -> io::Result<(Id, Span)> {
        let block = &self.blocks[number / BLOCK];
        if let Some(records) = block.get() {
            return Ok(records[number % BLOCK]);
        }

        let first = number - number % BLOCK;
        let offset = self.index_start + (first * RECORD) as u64;
        let bytes = read_at(&self.file, offset, BLOCK.min(self.count - first) * RECORD)?;
        let records = bytes.chunks_exact(RECORD).map(|record| {
            let span = Span {
                offset: u64::from_le_bytes(field(record, 32)),
                len: u32::from_le_bytes(field(record, 40)),
            };
            (Id(field(record, 0)), span)
        });
        Ok(block.get_or_init(|| records.collect())[number % BLOCK])
    }

    pub fn records(&self) -> io::Result<Vec<(Id, Span)>> {
        let records = (0..self.count).map(|number| self.record(number));
        let mut records = records.collect::<io::Result<Vec<_>>>()?;
        records.sort_by_key(|(_, span)| span.offset);
        Ok(records)
    }

    pub fn find(&self, id: Id) -> io::Result<Option<Span>> {
        let mut range = 0..self.count;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let (found, span) = self.record(middle)?;
            match found.cmp(&id) {
                std::cmp::Ordering::Equal => return Ok(Some(span)),
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Greater => range.end = middle,
            }
        }
        Ok(None)
    }

    pub fn read(&self, span: Span) -> io::Result<Vec<u8>> {
        if span.offset.saturating_add(span.len.into()) > self.index_start {
            return Err(damaged());
        }
        read_at(&self.file, span.offset, span.len as usize)
    }
}

/// The index and the trailer for these objects.
pub(super) fn ending(mut spans: Vec<(Id, Span)>) -> Vec<u8> {
    spans.sort_unstable_by_key(|(id, _)| *id);

    let mut ending = Vec::with_capacity(spans.len() * RECORD + TRAILER);
    for (id, span) in &spans {
        ending.extend(id.0);
        ending.extend(span.offset.to_le_bytes());
        ending.extend(span.len.to_le_bytes());
    }
    ending.extend((spans.len() as u64).to_le_bytes());
    ending.extend(MAGIC);
    ending
}
