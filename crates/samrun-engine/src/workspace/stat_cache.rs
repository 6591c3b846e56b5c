//! Makes a copied repository's index describe the copy's files.
//!
//! An index remembers each file's inode and times. In a copy they are all wrong, so `diff-index` and
//! `diff-files` would call clean files changed. `git update-index --refresh` mends that for the price
//! of a process and of reading every file; writing the new facts into the index costs almost nothing.

use rustix::fs::{AtFlags, Timespec, Timestamps, statat, utimensat};
use sha1::{Digest, Sha1};
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

const CHECKSUM: usize = 20;
/// Ten numbers, an object id and the flags come before an entry's path.
const PATH_AT: usize = 62;

pub(super) struct StatCache {
    index: Vec<u8>,
    /// The offset and the path of each entry whose file is clean.
    clean: Vec<(usize, PathBuf)>,
}

impl StatCache {
    /// `None` for any index but a plain SHA-1 one of version 2 or 3.
    pub fn new(index: &[u8], dirty: &HashSet<&[u8]>) -> Option<Self> {
        let (body, checksum) = index.split_last_chunk::<CHECKSUM>()?;
        let number = |at: usize| Some(u32::from_be_bytes(*body.get(at..)?.first_chunk()?));
        if !matches!(number(4)?, 2 | 3) || Sha1::digest(body)[..] != checksum[..] {
            return None;
        }
        let (mut at, mut clean) = (12, Vec::new());
        for _ in 0..number(8)? {
            let (mode, flags) = (number(at + 24)?, number(at + 58)? & 0xFFFF);
            let (extended, stage) = (flags & 0x4000 != 0, flags & 0x3000);
            let path_at = at + PATH_AT + if extended { 2 } else { 0 };
            let path = body.get(path_at..)?.split(|&byte| byte == 0).next()?;
            // Git does not say whether a file that it is told to overlook is clean.
            let overlooked = extended || flags & 0x8000 != 0;
            if !overlooked && stage == 0 && mode != 0o160000 && !dirty.contains(path) {
                clean.push((at, Path::new(std::ffi::OsStr::from_bytes(path)).to_owned()));
            }
            at += (path_at - at + path.len() + 8) & !7;
        }
        // A split index keeps most entries in another file.
        (body.get(at..at + 4) != Some(b"link")).then(|| Self {
            index: body.to_vec(),
            clean,
        })
    }

    pub fn is_clean(&self, path: &Path) -> bool {
        self.clean.iter().any(|(_, clean)| clean == path)
    }

    pub fn write(&self, top: &Path) -> io::Result<()> {
        let mut index = self.index.clone();
        // Git rereads, at every command, each file that is as new as the index. So these are older.
        let past = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs()
            .saturating_sub(5);
        let past = Timespec {
            tv_sec: past.cast_signed(),
            tv_nsec: 0,
        };
        let (top_dir, times) = (
            File::open(top)?,
            Timestamps {
                last_access: past,
                last_modification: past,
            },
        );
        for (at, path) in &self.clean {
            utimensat(&top_dir, path, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            let facts = statat(&top_dir, path, AtFlags::SYMLINK_NOFOLLOW)?;
            // Git keeps the low 32 bits of each.
            let times = [
                facts.st_ctime as u32,
                facts.st_ctime_nsec as u32,
                facts.st_mtime as u32,
                facts.st_mtime_nsec as u32,
            ];
            let place = [facts.st_dev as u32, facts.st_ino as u32];
            let owner = [facts.st_uid, facts.st_gid, facts.st_size as u32];
            let fields = (0..)
                .zip(times)
                .chain((4..).zip(place))
                .chain((7..).zip(owner));
            for (field, value) in fields {
                index[at + 4 * field..][..4].copy_from_slice(&value.to_be_bytes());
            }
        }
        let checksum = Sha1::digest(&index);
        index.extend_from_slice(&checksum);
        std::fs::write(top.join(".git/index"), index)
    }
}
