//! Git's own `index.lock`, held by samrun.
//!
//! A killed git leaves a lock that only a person can judge. samrun's names its maker and is also
//! locked with the kernel, so the next samrun can tell that it was abandoned.

use crate::repo::Repo;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

const SIGNATURE: &[u8] = b"held by samrun\n";

/// Editors and prompts take the lock for moments, so it is worth this many tries.
const TRIES: usize = 100;
const PAUSE: Duration = Duration::from_millis(20);

/// While this lives, no git stages, commits or checks out in the work tree.
pub struct IndexLock {
    path: PathBuf,
    _held: File,
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        // One that stays is cleared as abandoned.
        let _ = fs::remove_file(&self.path);
    }
}

impl Repo {
    pub fn lock_index(&self) -> Result<IndexLock> {
        let path = self.git_dir.join("index.lock");
        self.clear_abandoned_lock();

        // It appears signed and locked in one step.
        let mut draft = tempfile::Builder::new()
            .suffix(".lock")
            .tempfile_in(&self.git_dir)
            .cannot("create", &path)?;
        draft.write_all(SIGNATURE).cannot("write", &path)?;
        draft.as_file().lock().cannot("lock", &path)?;

        for _ in 0..TRIES {
            match draft.persist_noclobber(&path) {
                Ok(held) => return Ok(IndexLock { path, _held: held }),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => draft = taken.file,
                Err(failed) => return Err(failed.error).cannot("create", &path),
            }
            std::thread::sleep(PAUSE);
        }

        let found = format!("{} exists: a git is running, or crashed", path.display());
        Err(Error::refused(found).hint("when no git is running, remove that file and try again"))
    }

    /// Removes an `index.lock` that a killed samrun left. Git's own are never touched.
    pub fn clear_abandoned_lock(&self) {
        let path = self.git_dir.join("index.lock");
        let Ok(mut file) = File::open(&path) else {
            return;
        };

        let mut start = [0; SIGNATURE.len()];
        if file.read_exact(&mut start).is_ok() && start == SIGNATURE && file.try_lock().is_ok() {
            // If it stays, it is reported like any other lock.
            let _ = fs::remove_file(&path);
        }
    }
}
