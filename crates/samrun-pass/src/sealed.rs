//! The form of this crate's files: a line with the kind and version, postcard, and a checksum.
//!
//! They are all caches, so one that is damaged or of another version is as good as none.

use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sys::durable::{read_limited, write_unsynced};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

const LARGEST: u64 = 1 << 30;

pub fn write(file: &Path, header: &str, value: &impl Serialize) -> Result<()> {
    let mut bytes = postcard::to_extend(value, header.as_bytes().to_vec()).cannot("write", file)?;
    let checksum = blake3::hash(&bytes);
    bytes.extend_from_slice(checksum.as_bytes());
    write_unsynced(file, &bytes)
}

/// `T` may be only the first part of what was written.
pub fn read<T: DeserializeOwned>(file: &Path, header: &str) -> Option<T> {
    let bytes = read_limited(file, LARGEST).ok()?;
    let (bytes, checksum) = bytes.split_last_chunk::<32>()?;
    let body = bytes.strip_prefix(header.as_bytes())?;
    (blake3::hash(bytes) == *checksum).then(|| postcard::from_bytes(body).ok())?
}
