//! The stamps and hashes of a checkout's files, kept between runs.
//!
//! ```text
//! samrun stat cache 2\n
//! CLONE \0              the work tree's device, inode and path
//! STAMP FILE            for each file: its stamp, then as in a file list
//! CHECKSUM              of all the above
//! ```
//!
//! `_build/` is carried from clone to clone, and a stamp means something only where it was taken. So
//! a cache from another clone is passed over, as is one that is damaged or of another version.

use super::file_list::Listed;
use super::scan::Entry;
use samrun_sys::secrets;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const HEADER: &str = "samrun stat cache 2\n";
const USUAL_SIZE: usize = 96;

pub(super) fn path(build: &Path, name: &str) -> PathBuf {
    build.join("samrun/stat-cache").join(name)
}

fn header(top: &Path) -> io::Result<Vec<u8>> {
    let facts = top.metadata()?;
    let mut header = format!("{HEADER}{} {} ", facts.dev(), facts.ino()).into_bytes();
    header.extend_from_slice(top.as_os_str().as_bytes());
    header.push(0);
    Ok(header)
}

/// No entries, if the file cannot be trusted.
pub(super) fn read(file: &Path, top: &Path) -> Vec<Entry> {
    let bytes = fs::read(file).unwrap_or_default();
    parse(&bytes, top).unwrap_or_default()
}

fn parse(bytes: &[u8], top: &Path) -> Option<Vec<Entry>> {
    let (body, checksum) = bytes.split_last_chunk()?;
    let mut rest = body.strip_prefix(header(top).ok()?.as_slice())?;
    if blake3::hash(body) != blake3::Hash::from_bytes(*checksum) {
        return None;
    }

    let mut entries = Vec::with_capacity(rest.len() / USUAL_SIZE);
    while !rest.is_empty() {
        let (&stamp, after) = rest.split_first_chunk()?;
        rest = after;

        let Listed { path, kind, hash } = Listed::read(&mut rest)?;
        entries.push(Entry {
            path: path.to_vec(),
            kind,
            hash,
            stamp: Some(stamp),
        });
    }
    Some(entries)
}

/// Not synced: the checksum tells what a power cut has torn.
pub(super) fn write(file: &Path, top: &Path, entries: &[Entry]) -> io::Result<()> {
    let mut bytes = header(top)?;
    bytes.reserve(entries.len() * USUAL_SIZE);
    let start = bytes.len();
    append(&mut bytes, entries.iter());

    // A file with a secret in its name is hashed anew each time. That is rare, so all are searched at once.
    if secrets::found_in(&bytes[start..]) {
        bytes.truncate(start);
        let harmless = entries
            .iter()
            .filter(|entry| !secrets::found_in(&entry.path));
        append(&mut bytes, harmless);
    }

    let checksum = blake3::hash(&bytes);
    bytes.extend_from_slice(checksum.as_bytes());

    samrun_sys::durable::write_unsynced(file, &bytes).map_err(io::Error::other)
}

fn append<'a>(bytes: &mut Vec<u8>, entries: impl Iterator<Item = &'a Entry>) {
    for entry in entries {
        let Some(stamp) = entry.stamp else { continue };
        bytes.extend_from_slice(&stamp);
        entry.listed().write(bytes);
    }
}
