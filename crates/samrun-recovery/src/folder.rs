//! A work tree's private folder in the git directory, where `git clean`, `git gc` and
//! `git push --mirror` cannot reach it. Only its owner can enter it.
//!
//! ```text
//! phase.json     the open phase          lock          held while a command changes the work tree
//! points/        a file for each point   points.lock   held for the moment in which one is made
//! records.json   the ledger              tmp/          scratch space
//! ```
//!
//! The bytes of saved files are beside these, in the folders of `samrun_store`.

use crate::repo::Repo;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use samrun_store::crash;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The format of every document in the folder. Version 1 reads as it is, or through `migrate`.
const VERSION: u64 = 2;
/// Between two tries at a lock.
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Debug)]
pub struct Folder {
    pub dir: PathBuf,
    /// Whether writes must survive a power cut; a rehearsal's need not.
    durable: bool,
}

/// What reading a JSON document found.
pub(crate) enum Document<T> {
    Missing,
    Found(T),
    Damaged(Error),
}

/// An exclusive lock, held until it is dropped or its process dies.
#[derive(Debug)]
pub(crate) struct FileLock(File);

/// Proof that no other samrun is changing the work tree.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "it is only held")] FileLock);

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child forked by another thread shares the descriptor.
        let _ = self.0.unlock();
    }
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    value: &'a T,
}

impl Folder {
    pub fn of(repo: &Repo, durable: bool) -> Self {
        // In the common directory, so that points outlive `git worktree remove`.
        let mut dir = repo.common_dir.join("samrun");
        if repo.git_dir != repo.common_dir
            && let Some(name) = repo.git_dir.file_name()
        {
            dir = dir.join("worktrees").join(name);
        }
        Self { dir, durable }
    }

    pub fn is_durable(&self) -> bool {
        self.durable
    }

    /// A subfolder, made if need be.
    pub fn make(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
        made.cannot("create", &dir)?;
        Ok(dir)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.make("")?.join(name);
        let opened = File::options().append(true).create(true).open(&path);
        opened.cannot("lock", &path)
    }

    /// Takes the work tree for this process, and clears what a killed one left. A second is refused.
    pub fn lock(&self) -> Result<Lock> {
        let file = self.lock_file("lock")?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(
                    Error::refused("another samrun is at work in this work tree")
                        .hint("wait for it, or use a linked worktree"),
                );
            }
            Err(TryLockError::Error(cause)) => return Err(cause).cannot("lock", &self.dir),
        }

        // Not there, as a rule; and harmless if it stays.
        let _ = fs::remove_dir_all(self.dir.join("tmp"));
        Ok(Lock(FileLock(file)))
    }

    /// Waits for a lock that nobody holds for long.
    pub(crate) fn wait_for(&self, name: &str) -> Result<FileLock> {
        let file = self.lock_file(name)?;
        loop {
            match file.lock() {
                Ok(()) => return Ok(FileLock(file)),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause).cannot("lock", self.dir.join(name)),
            }
        }
    }

    /// Waits for a lock, and gives `None` if it is still held after that long.
    pub(crate) fn lock_within(&self, name: &str, patience: Duration) -> Result<Option<FileLock>> {
        let file = self.lock_file(name)?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(FileLock(file))),
                Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(cause)) => {
                    return Err(cause).cannot("lock", self.dir.join(name));
                }
            }
        }
    }

    pub(crate) fn scratch(&self) -> Result<tempfile::TempDir> {
        let parent = self.make("tmp")?;
        tempfile::tempdir_in(&parent).cannot("create a folder in", &parent)
    }

    /// Replaces a file, whole or not at all.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        crash::point();
        let parent = self.make(name.rsplit_once('/').map_or("", |(parent, _)| parent))?;
        let file = self.dir.join(name);
        self.replace(&parent, &file, bytes).cannot("write", &file)
    }

    fn replace(&self, parent: &Path, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(parent)?;
        draft.as_file_mut().write_all(bytes)?;
        if !self.durable {
            return Ok(draft.persist(file).map(drop)?);
        }

        draft.as_file().sync_all()?;
        draft.persist(file)?;
        match File::open(parent)?
            .sync_all()
            .map_err(|cause| (cause.kind(), cause))
        {
            // Some network and shared-folder file systems cannot sync a folder.
            Ok(()) | Err((ErrorKind::InvalidInput | ErrorKind::Unsupported, _)) => Ok(()),
            Err((_, cause)) => Err(cause),
        }
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        crash::point();
        let file = self.dir.join(name);
        match fs::remove_file(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.cannot("remove", &file),
        }
    }

    /// Writes a JSON object, with the format's version as its first key.
    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let versioned = Versioned {
            version: VERSION,
            value,
        };
        let json = serde_json::to_vec_pretty(&versioned).cannot("write", name)?;
        self.write(name, &json)
    }

    /// Reads a JSON object that must be sound if it is there.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match self.document(name)? {
            Document::Missing => Ok(None),
            Document::Found(value) => Ok(Some(value)),
            Document::Damaged(error) => Err(error),
        }
    }

    /// Reads a JSON object. The one error is a newer samrun's format, which must be left alone.
    pub(crate) fn document<T: DeserializeOwned>(&self, name: &str) -> Result<Document<T>> {
        let file = self.dir.join(name);
        let damaged = |cause: &dyn std::fmt::Display| {
            let message = format!("{} is damaged: {cause}", file.display());
            Ok(Document::Damaged(Error::system(message)))
        };
        let value: serde_json::Value = match fs::read(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Document::Missing),
            Err(cause) => return damaged(&cause),
            Ok(bytes) => match serde_json::from_slice(&bytes) {
                Ok(value) => value,
                Err(cause) => return damaged(&cause),
            },
        };

        if value["version"].as_u64() > Some(VERSION) {
            let error = Error::input("a newer samrun wrote this").in_file(file.display());
            return Err(error.hint("upgrade samrun"));
        }
        match serde_json::from_value(value) {
            Ok(value) => Ok(Document::Found(value)),
            Err(cause) => damaged(&cause),
        }
    }

    /// The names in a subfolder, without drafts.
    pub(crate) fn list(&self, name: &str) -> Result<Vec<String>> {
        let dir = self.dir.join(name);
        let entries = match fs::read_dir(&dir) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.cannot("list", &dir)?,
        };

        let mut names = Vec::new();
        for entry in entries {
            let name = entry.cannot("list", &dir)?.file_name();
            names.extend(
                name.into_string()
                    .ok()
                    .filter(|name| !name.starts_with('.')),
            );
        }
        Ok(names)
    }
}
