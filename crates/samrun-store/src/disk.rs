//! Paths as bytes, and system calls that never follow a symbolic link.

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

/// The folder in which a write keeps the files that it has moved aside. No snapshot holds it.
pub(crate) const SWAP: &[u8] = b".samrun-swap";
pub(crate) const SECOND: i64 = 1_000_000_000;

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() {
        return name.to_vec();
    }
    [folder, b"/", name].concat()
}

/// A path's folder, which is empty at the top, and its name.
pub(crate) fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (b"", path),
    }
}

pub(crate) fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
        .filter(|name| !name.is_empty())
}

/// The path itself, then each folder above it but the top.
pub(crate) fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| Some(split(path).0))
        .take_while(|path| !path.is_empty())
}

/// What `lstat` says of a path, in types that are the same on every system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub file_type: FileType,
    pub mode: u32,
    pub size: u64,
    /// In nanoseconds, as is `changed`.
    pub modified: i64,
    pub changed: i64,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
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

    pub fn of_open(file: impl AsFd) -> io::Result<Self> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    pub fn is_dir(&self) -> bool {
        self.file_type == FileType::Directory
    }

    pub fn is_file(&self) -> bool {
        self.file_type == FileType::RegularFile
    }

    /// Appends all that must be unchanged for a file to go unread.
    pub fn write_stamp(&self, to: &mut Vec<u8>) {
        to.extend(self.mode.to_le_bytes());
        to.extend(self.size.to_le_bytes());
        to.extend(self.modified.to_le_bytes());
        to.extend(self.changed.to_le_bytes());
        to.extend(self.inode.to_le_bytes());
    }

    pub fn stamp(&self) -> u64 {
        let mut stamp = Vec::with_capacity(40);
        self.write_stamp(&mut stamp);
        crate::Id::of(&stamp).short()
    }
}

pub(crate) fn nanos_since_epoch(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(since.as_nanos()).unwrap_or(i64::MAX)
}

pub(crate) fn as_mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as _)
}

pub(crate) fn open_folder(parent: impl AsFd, name: &[u8]) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

/// If a link or a pipe has taken the file's place, this neither follows nor waits.
pub(crate) fn open_file(folder: impl AsFd, name: &[u8]) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?.into())
}

/// Opens a file even if its mode forbids that, provided that the mode is ours to change.
pub(crate) fn force_open_file(folder: impl AsFd, name: &[u8], mode: u32) -> io::Result<File> {
    let denied = match open_file(&folder, name) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => cause,
        opened => return opened,
    };
    if set_mode(&folder, name, mode | 0o400).is_err() {
        return Err(denied);
    }

    let opened = open_file(&folder, name);
    set_mode(&folder, name, mode)?;
    opened
}

pub(crate) fn set_mode(folder: impl AsFd, name: &[u8], mode: u32) -> io::Result<()> {
    Ok(rustix::fs::chmodat(
        folder,
        name,
        as_mode(mode),
        AtFlags::empty(),
    )?)
}

pub(crate) fn read_link(folder: impl AsFd, name: &[u8]) -> io::Result<Vec<u8>> {
    Ok(rustix::fs::readlinkat(folder, name, Vec::new())?.into_bytes())
}

/// The entries of a folder, but for `.` and `..`.
pub(crate) fn entries(folder: &mut Dir) -> io::Result<Vec<rustix::fs::DirEntry>> {
    let mut entries = Vec::new();
    for entry in folder {
        let entry = entry?;
        if !matches!(entry.file_name().to_bytes(), b"." | b"..") {
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// Whether a call failed because the path is gone, or something else has taken its place.
pub(crate) fn is_gone(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || cause.raw_os_error() == Some(libc::ELOOP)
}

/// Makes a folder, and those above it, that only the owner can enter.
pub(crate) fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .cannot("create", path)
}

pub(crate) fn sync_folder(path: &Path) -> Result<()> {
    match File::open(path).and_then(|folder| folder.sync_all()) {
        // Some network and shared-folder file systems cannot sync a folder.
        Err(cause)
            if matches!(
                cause.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        synced => synced.cannot("sync", path),
    }
}

/// Removes a file of the store. One that is not there is no error.
pub(crate) fn remove_file(path: &Path) -> Result<()> {
    crate::crash::point();
    match std::fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.cannot("remove", path),
    }
}

/// The names in a folder of the store; none if it is not there.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<std::ffi::OsString>> {
    let entries = match std::fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.cannot("list", folder)?,
    };
    entries
        .map(|entry| Ok(entry.cannot("list", folder)?.file_name()))
        .collect()
}

/// A panic in another thread ends the command anyway, so poison says nothing here.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
