//! Makes a copied repository's index describe the copy's files.
//!
//! An index remembers each file's inode and times. In a copy they are all wrong, so `diff-index` and
//! `diff-files` would call clean files changed. `git update-index --refresh` fixes that for the price
//! of a process and of reading every file; writing the new facts into the index costs almost nothing.

use rustix::fs::{AtFlags, Stat, Timespec, Timestamps, statat, utimensat};
use sha1::{Digest, Sha1};
use sha2::Sha256;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

const HEADER: usize = 12;
/// An entry is ten numbers, an object id, the flags and the path. The mode is the seventh number.
const NUMBERS: usize = 40;
const MODE_AT: usize = 24;
const SUBMODULE_MODE: u32 = 0o160000;
const ASSUME_UNCHANGED: u16 = 0x8000;
const EXTENDED: u16 = 0x4000;
const STAGE: u16 = 0x3000;

/// The hash of an object format, which gives an index its checksum and the size of its ids.
type Checksum = fn(&[u8]) -> Vec<u8>;
const CHECKSUMS: [(usize, Checksum); 2] = [
    (20, |bytes| Sha1::digest(bytes).to_vec()),
    (32, |bytes| Sha256::digest(bytes).to_vec()),
];

pub(super) struct StatCache {
    /// The index without its checksum.
    body: Vec<u8>,
    checksum: Checksum,
    /// The offset of each entry whose file is clean.
    clean: HashMap<PathBuf, usize>,
}

impl StatCache {
    /// `None` for any index but a plain one of version 2 or 3.
    pub fn new(index: &[u8], dirty: &HashSet<&[u8]>) -> Option<Self> {
        let (id_size, checksum, body) = CHECKSUMS.into_iter().find_map(|(size, checksum)| {
            let (body, stored) = index.split_at_checked(index.len().checked_sub(size)?)?;
            (checksum(body) == stored).then_some((size, checksum, body))
        })?;
        let number = |at: usize| Some(u32::from_be_bytes(*body.get(at..)?.first_chunk()?));
        let version = number(4)?;
        let entries = number(8)?;
        if !matches!(version, 2 | 3) {
            return None;
        }

        let mut clean = HashMap::new();
        let mut at = HEADER;
        for _ in 0..entries {
            let flags_at = at + NUMBERS + id_size;
            let flags = u16::from_be_bytes(*body.get(flags_at..)?.first_chunk()?);
            let path_at = flags_at + if flags & EXTENDED == 0 { 2 } else { 4 };
            let path = body.get(path_at..)?.split(|&byte| byte == 0).next()?;

            // Git does not say whether a file that it is told to overlook is clean.
            let is_plain = flags & (ASSUME_UNCHANGED | EXTENDED | STAGE) == 0;
            if is_plain && number(at + MODE_AT)? != SUBMODULE_MODE && !dirty.contains(path) {
                clean.insert(OsStr::from_bytes(path).into(), at);
            }
            // One to eight zero bytes pad an entry to a multiple of eight.
            at += (path_at - at + path.len() + 8) & !7;
        }

        // A split index keeps most entries in another file.
        let is_split = body.get(at..at + 4) == Some(b"link");
        (!is_split).then(|| Self {
            body: body.to_vec(),
            checksum,
            clean,
        })
    }

    pub fn is_clean(&self, path: &Path) -> bool {
        self.clean.contains_key(path)
    }

    pub fn write(&self, top: &Path) -> io::Result<()> {
        let top_dir = File::open(top)?;
        let times = a_moment_ago();

        let mut index = self.body.clone();
        for (path, at) in &self.clean {
            utimensat(&top_dir, path, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            let facts = statat(&top_dir, path, AtFlags::SYMLINK_NOFOLLOW)?;
            update_entry(&mut index[*at..], &facts);
        }

        index.extend((self.checksum)(&index));
        std::fs::write(top.join(".git/index"), index)
    }
}

/// Git rereads, at every command, each file that is as new as the index. So the files get this time.
fn a_moment_ago() -> Timestamps {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let past = Timespec {
        tv_sec: now.unwrap_or_default().as_secs().cast_signed() - 5,
        tv_nsec: 0,
    };
    Timestamps {
        last_access: past,
        last_modification: past,
    }
}

fn update_entry(entry: &mut [u8], facts: &Stat) {
    // Git keeps the low 32 bits of each.
    let before_mode = [
        facts.st_ctime as u32,
        facts.st_ctime_nsec as u32,
        facts.st_mtime as u32,
        facts.st_mtime_nsec as u32,
        facts.st_dev as u32,
        facts.st_ino as u32,
    ];
    let after_mode = [facts.st_uid, facts.st_gid, facts.st_size as u32];

    entry[..MODE_AT].copy_from_slice(before_mode.map(u32::to_be_bytes).as_flattened());
    entry[MODE_AT + 4..NUMBERS].copy_from_slice(after_mode.map(u32::to_be_bytes).as_flattened());
}
