//! Tells a task's edits from the user's own uncommitted ones within one tracked file.

use super::task::{Changed, StartFile, Task};
use crate::index::{Index, Listing, Staged, Version, is_blob};
use crate::repo::{Repo, as_path, shown};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const LINK: &str = "120000";

/// The index as the task found it, and so what was the user's.
pub(super) struct Before<'a> {
    pub task: &'a Task<'a>,
    pub index: Index<'a>,
    /// That index against the disk now.
    pub listing: Listing,
    /// The user's staged changes.
    pub staged: HashMap<Vec<u8>, Staged>,
}

/// A file whose bytes on disk are not what is committed, since the user's edits are mixed in.
pub(super) struct Separated {
    /// The last commit's version with the task's edits.
    pub commit: Version,
    /// The user's staged version with the task's edits.
    pub index: Version,
}

/// Whose the changes to a file are.
pub(super) enum Share {
    AllTheTasks,
    Separated(Separated),
    Overlap,
}

/// Git looks for the shared part of a split index only in the git directory, and may have expired it.
fn return_shared_indexes(repo: &Repo, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder).cannot("list", folder)? {
        let name = entry.cannot("list", folder)?.file_name();
        let place = repo.git_dir.join(&name);
        if name.as_encoded_bytes().starts_with(b"sharedindex.") && !place.exists() {
            fs::rename(folder.join(&name), &place).cannot("write", &place)?;
        }
    }
    Ok(())
}

impl<'a> Before<'a> {
    pub fn read(repo: &'a Repo, task: &'a Task<'a>) -> Result<Self> {
        let folder = task.scratch.join("start");
        fs::create_dir(&folder).cannot("create", &folder)?;
        task.start.write_index(&folder)?;
        return_shared_indexes(repo, &folder)?;

        let file = folder.join("index");
        let index = Index { repo, file };
        let listing = index.list_with_untracked()?;
        if let Some(path) = &listing.unmerged {
            let found = format!("{path} was unmerged before the task began");
            return Err(Error::refused(found).hint("resolve that conflict, then begin again"));
        }

        let mut staged = HashMap::new();
        if !task.nothing_staged {
            for entry in index.staged(task.start_refs.commit())? {
                staged.insert(entry.path.clone(), entry);
            }
        }
        Ok(Self {
            task,
            index,
            listing,
            staged,
        })
    }

    /// Whether the index held just what the new commit's parent does.
    pub fn index_is_parent(&self) -> bool {
        self.staged.is_empty() && !self.task.published
    }

    /// Whether the index or the last commit had a file or link here.
    pub fn tracks(&self, path: &[u8]) -> bool {
        let version = self.listing.version(path);
        version.is_some_and(|version| !version.is_submodule()) || self.staged.contains_key(path)
    }

    pub fn share(&self, change: &Changed) -> Result<Share> {
        let path = change.path.as_slice();
        let staged = self.staged.get(path);
        let committed = match staged {
            Some(staged) => staged.old.as_ref(),
            None => self.listing.version(path),
        };
        let (Some(tracked), Some(committed)) = (self.listing.tracked.get(path), committed) else {
            return Ok(Share::Overlap);
        };

        let Some(old) = self.task.start.file(path)? else {
            // Outside a sparse checkout a missing file is no edit; elsewhere the user deleted it.
            if change.deleted || tracked.flag.is_none() || staged.is_some() {
                return Ok(Share::Overlap);
            }
            let version = self.disk_version(path)?;
            return Ok(Share::Separated(Separated {
                commit: version.clone(),
                index: version,
            }));
        };

        let start = self.start_version(path, old)?;
        let untouched = staged.is_none() && start.id == committed.id;
        let plain = tracked.flag.is_none() && start.mode == committed.mode;
        if untouched && (plain || change.deleted) {
            return Ok(Share::AllTheTasks);
        }
        if change.deleted {
            return Ok(Share::Overlap);
        }

        let end = self.disk_version(path)?;
        if !(untouched || start.is_file() && end.is_file()) {
            return Ok(Share::Overlap);
        }
        let commit = self.apply(&start, &end, committed)?;
        let index = self.apply(&start, &end, &tracked.version)?;
        let (Some(commit), Some(index)) = (commit, index) else {
            return Ok(Share::Overlap);
        };

        // The user's edits on top of the commit must give the disk, or the task undid them.
        if self.merge(&committed.id, &start.id, &commit.id)? != Some(end.id) {
            return Ok(Share::Overlap);
        }
        Ok(Share::Separated(Separated { commit, index }))
    }

    /// What `git add` would have made of the file at the task's start.
    pub fn start_version(&self, path: &[u8], file: StartFile) -> Result<Version> {
        let start = self.task.start;
        let mode = file.mode.to_owned();
        if let Some(Version { id, .. }) = self.listing.version(path)
            && is_blob(id, file.size, |hasher| start.copy(path, hasher).is_ok())
        {
            let id = id.clone();
            return Ok(Version { mode, id });
        }

        let copy = self.task.scratch.join("blob");
        start.copy(path, &mut File::create(&copy).cannot("create", &copy)?)?;
        let id = self.write_object(&copy, (mode != LINK).then_some(path))?;
        Ok(Version { mode, id })
    }

    /// What `git add` would make of the file now.
    pub fn disk_version(&self, path: &[u8]) -> Result<Version> {
        let file = self.index.repo.top.join(as_path(path));
        let facts = file.symlink_metadata().cannot("read", &file)?;

        if facts.is_symlink() {
            let target = fs::read_link(&file).cannot("read", &file)?;
            let id = self.write_bytes(target.into_os_string().into_vec())?;
            let mode = LINK.into();
            return Ok(Version { mode, id });
        }

        let is_executable = facts.permissions().mode() & 0o100 != 0;
        Ok(Version {
            mode: if is_executable { "100755" } else { "100644" }.into(),
            id: self.write_object(&file, Some(path))?,
        })
    }

    /// Stores a file as a blob, through the filters of `path`.
    fn write_object(&self, file: &Path, path: Option<&[u8]>) -> Result<String> {
        let hash = self.index.call(&["hash-object", "-w"]);
        let hash = match path {
            Some(path) if !self.keeps_crlf(path)? => hash.arg("--path").arg(as_path(path)),
            _ => hash.arg("--no-filters"),
        };
        hash.arg("--").arg(file).text()
    }

    fn write_bytes(&self, bytes: Vec<u8>) -> Result<String> {
        let hash = self.index.call(&["hash-object", "-w", "--stdin"]);
        hash.input(bytes).text()
    }

    /// Where git only guesses that a file is text, `git add` keeps the CRLF that it was committed
    /// with. `hash-object` does not look at the index, and would convert it.
    fn keeps_crlf(&self, path: &[u8]) -> Result<bool> {
        let pathspec = OsString::from_vec([b":(literal)", path].concat());
        let ask = self.index.call(&["ls-files", "--eol", "--"]);
        let listed = shown(&ask.arg(pathspec).run()?);

        let facts = listed.split('\t').next().unwrap_or_default();
        let has_crlf = facts.starts_with("i/crlf") || facts.starts_with("i/mixed");
        let attribute = facts.split("attr/").nth(1).unwrap_or_default().trim();
        Ok(has_crlf && (attribute.is_empty() || attribute.starts_with("text=auto")))
    }

    /// `onto` with the change from `start` to `end`; `None` where they collide.
    fn apply(&self, start: &Version, end: &Version, onto: &Version) -> Result<Option<Version>> {
        let mode = if start.mode == end.mode {
            &onto.mode
        } else {
            &end.mode
        };
        let merged = self.merge(&start.id, &onto.id, &end.id)?;
        Ok(merged.map(|id| Version {
            mode: mode.clone(),
            id,
        }))
    }

    fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Option<String>> {
        if base == ours {
            return Ok(Some(theirs.to_owned()));
        }
        if base == theirs {
            return Ok(Some(ours.to_owned()));
        }

        let mut merge = self.index.call(&["merge-file", "--stdout", "--quiet"]);
        for (name, id) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let file = self.task.scratch.join(name);
            let bytes = self.index.call(&["cat-file", "blob", id]).run()?;
            fs::write(&file, bytes).cannot("write", &file)?;
            merge = merge.arg(file);
        }

        let merged = merge.output()?;
        if !merged.status.success() {
            return Ok(None);
        }
        self.write_bytes(merged.stdout).map(Some)
    }
}
