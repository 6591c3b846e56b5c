//! Files that are whole at every instant, locks between processes, and bounded reads.

use rustix::fs::OFlags;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result, text};
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Replaces the file at once and for good, making its folder if need be.
///
/// An existing file keeps its mode. A symbolic link at `path` is replaced, not followed.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).cannot("write", path)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;

    let existing = fs::symlink_metadata(path)
        .ok()
        .filter(fs::Metadata::is_file);
    let mode = existing
        .as_ref()
        .map_or(0o666, |file| file.permissions().mode() & 0o777);

    let mut temporary = tempfile::Builder::new()
        .prefix(".samrun-")
        .suffix(".tmp")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    temporary.as_file_mut().write_all(bytes)?;
    if let Some(existing) = existing {
        // Creation applied the umask.
        temporary
            .as_file()
            .set_permissions(existing.permissions())?;
    }

    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    sync_folder(folder)
}

/// Makes a rename in the folder outlast a power cut.
fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder)?.sync_all() {
        // Some network and shared-folder file systems cannot sync a folder.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        synced => synced,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// An exclusive lock, held until it is dropped or its process dies.
///
/// Lock a file that is never renamed or removed: either would let a second holder in.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock on the sidecar file `path`, which is made if absent.
    pub fn wait(path: &Path) -> Result<Lock> {
        sidecar(path).and_then(Self::block_on).cannot("lock", path)
    }

    /// Takes the lock on the sidecar file `path`, unless someone holds it.
    pub fn try_take(path: &Path) -> Result<Option<Lock>> {
        let file = sidecar(path).cannot("lock", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).cannot("lock", path),
        }
    }

    /// Waits for the lock on a folder itself, for places where a sidecar would be litter.
    pub fn wait_for_folder(path: &Path) -> Result<Lock> {
        File::open(path)
            .and_then(Self::block_on)
            .cannot("lock", path)
    }

    fn block_on(file: File) -> io::Result<Lock> {
        loop {
            match file.lock() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                locked => return locked.map(|()| Lock(file)),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child forked by another thread shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn sidecar(path: &Path) -> io::Result<File> {
    fs::create_dir_all(folder_of(path))?;
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

/// Reads a regular file of at most `limit` bytes. Every failure is bad input.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let refuse = |message: String| Error::input(message).in_file(path.display());
    let unreadable = |cause: io::Error| refuse(format!("cannot read the file: {cause}"));
    let too_large = || refuse(format!("the file is over the limit of {}", size(limit)));

    // Opening a FIFO would otherwise wait for a writer.
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
    let file = File::options()
        .read(true)
        .custom_flags(flags)
        .open(path)
        .map_err(unreadable)?;

    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() {
            "a folder"
        } else {
            "a pipe or a device"
        };
        return Err(refuse(format!("this is {kind}, not a regular file")));
    }
    if metadata.len() > limit {
        return Err(too_large());
    }

    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    (&file)
        .take(limit)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;

    // It may have grown meanwhile.
    if bytes.len() as u64 == limit && file.metadata().map_err(unreadable)?.len() > limit {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Reads a file as [`read_limited`] does and decodes it as [`text::decode`] does.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    text::decode(&read_limited(path, limit)?).map_err(|error| error.in_file(path.display()))
}

/// A limit as messages name it.
pub fn size(bytes: u64) -> String {
    if bytes > 0 && bytes.is_multiple_of(text::MIB) {
        format!("{} MiB", bytes / text::MIB)
    } else {
        format!("{bytes} bytes")
    }
}
