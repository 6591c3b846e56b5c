//! A file's stamp, and whether it can be trusted to show the next change.

use rustix::fs::{AtFlags, FileType, Stat};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

pub const SECOND: i64 = 1_000_000_000;

/// A file's mode, size, times and inode. No program can write a file or change its mode and keep
/// these: the change time cannot be set back.
pub type Stamp = [u8; 36];

/// What `lstat` says of a path, in types that are the same on every system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub file_type: FileType,
    pub mode: u32,
    pub size: u64,
    /// In nanoseconds, as is `changed`.
    pub modified: i64,
    pub changed: i64,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    /// The ids of its user and its group.
    pub owner: (u32, u32),
}

impl From<Stat> for Facts {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn from(stat: Stat) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(SECOND).saturating_add(nanos);
        Self {
            file_type: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u32 & 0o7777,
            size: stat.st_size as u64,
            modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
            owner: (stat.st_uid, stat.st_gid),
        }
    }
}

impl Facts {
    pub fn at(folder: impl AsFd, name: impl rustix::path::Arg) -> io::Result<Self> {
        Ok(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.into())
    }

    pub fn of_path(path: &Path) -> io::Result<Self> {
        Ok(rustix::fs::lstat(path)?.into())
    }

    /// Of what the path leads to, through any link.
    pub fn of_target(path: &Path) -> io::Result<Self> {
        Ok(rustix::fs::stat(path)?.into())
    }

    pub fn of_open(file: impl AsFd) -> io::Result<Self> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    pub fn is_dir(&self) -> bool {
        self.file_type == FileType::Directory
    }

    pub fn is_file(&self) -> bool {
        self.file_type == FileType::RegularFile
    }

    /// All that must be unchanged for a file to go unread.
    pub fn stamp(&self) -> Stamp {
        let mut stamp = [0; 36];
        stamp[..4].copy_from_slice(&self.mode.to_le_bytes());
        stamp[4..12].copy_from_slice(&self.size.to_le_bytes());
        stamp[12..20].copy_from_slice(&self.modified.to_le_bytes());
        stamp[20..28].copy_from_slice(&self.changed.to_le_bytes());
        stamp[28..].copy_from_slice(&self.inode.to_le_bytes());
        stamp
    }
}

/// When a file was last written, as samrun's own files store it: seconds and nanoseconds.
pub type Modified = (i64, i64);

pub fn modified(file: &std::fs::Metadata) -> Modified {
    (file.mtime(), file.mtime_nsec())
}

pub fn nanos_since_epoch(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(since.as_nanos()).unwrap_or(i64::MAX)
}

/// A moment by a file system's own clock, which ticks coarsely and may be another machine's.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    now: i64,
    /// The file system that told the time, if one did.
    device: Option<u64>,
}

impl Clock {
    /// Reads the clock of the file system that `dir` is on, by making a file there.
    pub fn read(dir: &Path) -> Self {
        match tempfile::tempfile_in(dir).and_then(Facts::of_open) {
            Ok(sample) => Self {
                now: sample.changed,
                device: Some(sample.device),
            },
            Err(_) => Self {
                now: nanos_since_epoch(SystemTime::now()),
                device: None,
            },
        }
    }

    /// A file on this device that is changed from now on has a change time no earlier than this.
    pub fn time_on(&self, device: Option<u64>) -> i64 {
        // Another file system may round times down by as much as two seconds.
        let is_same = device.is_some() && device == self.device;
        self.now - if is_same { 0 } else { 2 * SECOND }
    }

    /// Whether any change to the file from now on must give it another stamp.
    pub fn has_passed(&self, file: &Facts) -> bool {
        file.changed < self.time_on(Some(file.device))
    }
}
