//! Makes and removes a run's folder so that, wherever a `kill -9` falls, the next run can tell that
//! what is left is samrun's and is abandoned.

use samrun_recovery::remove_tree;
use samrun_sys::process::end_orphans;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "samrun-work-";
/// The first file in and the last out, locked while the run lives. A folder without it is empty, or
/// is not ours.
const MARK: &str = "held-by-samrun";

/// A new folder in `base`, and the lock that keeps it.
pub(super) fn claim(base: &Path) -> io::Result<(PathBuf, File)> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(PREFIX)
        .permissions(fs::Permissions::from_mode(0o700));
    // Until the lock is held, another run may take the folder for a leftover.
    loop {
        let dir = builder.tempdir_in(base)?;
        let mark = match File::create_new(dir.path().join(MARK)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            mark => mark?,
        };
        mark.lock()?;
        if dir.path().join(MARK).exists() {
            return Ok((dir.keep(), mark));
        }
    }
}

pub(super) fn remove(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_tree(&entry.path())?;
        } else if entry.file_name() != MARK {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_file(dir.join(MARK))?;
    fs::remove_dir(dir)
}

/// Ends the processes of dead runs, and removes their folders.
pub(super) fn clear(base: &Path) {
    let entries = fs::read_dir(base).into_iter().flatten().flatten();
    let own = entries.filter(|entry| {
        let is_own = |facts: fs::Metadata| {
            facts.is_dir() && facts.uid() == rustix::process::geteuid().as_raw()
        };
        entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_own)
    });
    for dir in own.map(|entry| entry.path()) {
        let orphans_ended = || {
            let mut slots = fs::read_dir(&dir).into_iter().flatten().flatten();
            slots.all(|slot| end_orphans(&slot.path()).is_ok())
        };
        // What cannot be removed now is tried again by the next run.
        let _ = match File::options().write(true).open(dir.join(MARK)) {
            Ok(mark) if mark.try_lock().is_ok() && orphans_ended() => remove(&dir),
            Ok(_) => Ok(()),
            Err(_) => fs::remove_dir(&dir),
        };
    }
}
