//! A work tree's private store in the git directory, where `git clean`, `git gc` and
//! `git push --mirror` cannot reach it. Only its owner can enter it.
//!
//! ```text
//! phase.json     the open phase          snapshots/ID   a state: paths, modes, refs
//! saved/ID.json  a saved state           packs/ID       the bytes of files, end to end
//! records.json   every failure record    objects/       hard links to git's object files
//! ```

pub(crate) mod packs;
mod vault;

use crate::repo::Repo;
use crate::snapshot::Snapshot;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use samrun_sam::durable::{self, Lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// The format of everything in the store.
pub(crate) const VERSION: u64 = 1;
const SNAPSHOT_HEADER: &[u8] = b"samrun snapshot 1\n";

#[derive(Debug)]
pub(crate) struct Store {
    pub dir: PathBuf,
    /// Whether writes must survive a power cut; a rehearsal's need not.
    pub sync: bool,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    value: &'a T,
}

pub(crate) fn create_private(file: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(file)
        .cannot("create", file)
}

impl Store {
    pub fn of(repo: &Repo, sync: bool) -> Self {
        // In the common directory, so that saved states outlive `git worktree remove`.
        let mut dir = repo.common_dir.join("samrun");
        if let Some(name) = repo
            .git_dir
            .file_name()
            .filter(|_| repo.git_dir != repo.common_dir)
        {
            dir = dir.join("worktrees").join(name);
        }
        Self { dir, sync }
    }

    /// A folder of the store, made if need be.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&dir)
            .cannot("create", &dir)?;
        Ok(dir)
    }

    /// Takes the store for this process, and clears what a killed one left.
    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock::try_take(&self.folder("")?.join("lock"))?.ok_or_else(|| {
            Error::refused("another samrun is at work in this work tree")
                .hint("wait for it, or use a linked worktree")
        })?;
        // Not there, as a rule; and harmless if it stays.
        let _ = fs::remove_dir_all(self.dir.join("tmp"));
        Ok(lock)
    }

    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        let parent = self.folder("tmp")?;
        tempfile::tempdir_in(&parent).cannot("create a folder in", &parent)
    }

    /// Replaces a file of the store, whole or not at all.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        crate::crash::point();

        let file = self.dir.join(name);
        if let Some((parent, _)) = name.rsplit_once('/') {
            self.folder(parent)?;
        }
        if self.sync {
            return durable::write(&file, bytes);
        }
        let draft = self.dir.join("draft");
        File::create(&draft)
            .and_then(|mut draft| draft.write_all(bytes))
            .cannot("write", &draft)?;
        fs::rename(&draft, &file).cannot("write", &file)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        crate::crash::point();

        match fs::remove_file(self.dir.join(name)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.cannot("remove", self.dir.join(name)),
        }
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec_pretty(&Versioned {
            version: VERSION,
            value,
        });
        self.write(name, &json.cannot("write", name)?)
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let file = self.dir.join(name);
        let bytes = match fs::read(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.cannot("read", &file)?,
        };
        let value: serde_json::Value = serde_json::from_slice(&bytes).cannot("read", &file)?;
        if value["version"]
            .as_u64()
            .is_some_and(|version| version > VERSION)
        {
            let error = Error::input("a newer samrun wrote this").in_file(file.display());
            return Err(error.hint("upgrade samrun"));
        }
        serde_json::from_value(value).cannot("read", &file)
    }

    /// The names in a folder of the store.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.dir.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| !name.starts_with('.')).collect()
    }

    pub fn newest_snapshot(&self) -> Option<u64> {
        self.list("snapshots")
            .iter()
            .filter_map(|name| name.parse().ok())
            .max()
    }

    /// An id above those of all snapshots so far, whatever the clock does.
    pub fn next_id(&self) -> u64 {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros();
        (now as u64).max(self.newest_snapshot().map_or(0, |newest| newest + 1))
    }

    pub fn put(&self, snapshot: &Snapshot) -> Result<()> {
        let name = format!("snapshots/{}", snapshot.id);
        let mut bytes =
            postcard::to_extend(snapshot, SNAPSHOT_HEADER.to_vec()).cannot("write", &name)?;
        let checksum = blake3::hash(&bytes);
        bytes.extend_from_slice(checksum.as_bytes());
        self.write(&name, &bytes)
    }

    pub fn get(&self, id: u64) -> Result<Snapshot> {
        let file = self.dir.join(format!("snapshots/{id}"));
        let bytes = fs::read(&file).cannot("read", &file)?;
        let body = (bytes.split_last_chunk::<32>())
            .filter(|(body, checksum)| blake3::hash(body) == **checksum)
            .and_then(|(body, _)| body.strip_prefix(SNAPSHOT_HEADER));
        let body = body
            .ok_or("it is damaged, or a newer samrun wrote it")
            .cannot("read", &file)?;
        postcard::from_bytes(body).cannot("read", &file)
    }

    /// Removes every snapshot but these.
    pub fn retain_snapshots(&self, live: &HashSet<u64>) -> Result<()> {
        let names = self.list("snapshots");
        let mut dead = names
            .iter()
            .filter(|name| name.parse().is_ok_and(|id| !live.contains(&id)));
        dead.try_for_each(|name| self.remove(&format!("snapshots/{name}")))
    }

    /// Removes the packs and object links that no snapshot needs.
    pub fn sweep(&self) -> Result<()> {
        let mut live = HashSet::new();
        for id in self
            .list("snapshots")
            .iter()
            .filter_map(|name| name.parse().ok())
        {
            let snapshot = self.get(id)?;
            live.extend(
                snapshot
                    .packs()
                    .into_iter()
                    .map(|pack| format!("packs/{pack}")),
            );
            live.extend(
                snapshot
                    .objects
                    .iter()
                    .map(|object| vault::link_name(object)),
            );
        }
        for folder in ["packs", "objects"] {
            let names = self
                .list(folder)
                .into_iter()
                .map(|name| format!("{folder}/{name}"));
            names
                .filter(|name| !live.contains(name))
                .try_for_each(|name| self.remove(&name))?;
        }
        Ok(())
    }
}
