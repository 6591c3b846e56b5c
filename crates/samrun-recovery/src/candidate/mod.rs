//! A commit that is not yet made, as a gate sees it: its changed files, and a private checkout.

mod blobs;
mod checkout;
mod ignored;
mod scratch;

pub use blobs::Blobs;
pub use checkout::Checkout;
pub use ignored::{IgnoredCopy, may_name_the_top};
pub use scratch::in_scratch;
pub(crate) use scratch::remove_abandoned;

use crate::exclusions;
use crate::folder::Folder;
use crate::git::{fields, joined};
use crate::index::{Index, Version, list_tree};
use crate::repo::{Repo, as_path};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::validate::{PathSet, path_set};
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An index, and the commits that it is compared with.
pub struct Candidate<'a> {
    index: Index<'a>,
    /// What its changes are judged against.
    base: Option<String>,
    /// What it will follow: the base, or later commits that are already published.
    parent: Option<String>,
}

/// A regular file that a commit adds or changes, with the ids of its blobs.
pub struct ChangedFile {
    pub path: PathBuf,
    pub new: String,
    pub old: Option<String>,
}

impl<'a> Candidate<'a> {
    pub(crate) fn new(index: Index<'a>, base: Option<&str>, parent: Option<&str>) -> Self {
        Self {
            index,
            base: base.map(str::to_owned),
            parent: parent.map(str::to_owned),
        }
    }

    /// What is staged. To a hook, git may name another index than the repository's own.
    pub fn staged(repo: &'a Repo) -> Result<Self> {
        let mut index = Index::of(repo);
        if let Some(named) = repo.git.variable("GIT_INDEX_FILE") {
            index.file = std::path::absolute(&named).cannot("find", &named)?;
        }

        let head = repo.head_commit()?;
        Ok(Self::new(index, head.as_deref(), head.as_deref()))
    }

    /// This with the paths as they are on disk, or gone. Its index is made in `scratch`.
    pub fn with_paths(&self, paths: &[&Path], scratch: &Path) -> Result<Self> {
        let index = self.index.copy_to(&scratch.join("with-paths"))?;
        let input = joined(paths.iter().map(|path| path.as_os_str().as_bytes()));
        let update = index.call(&["update-index", "-z", "--add", "--remove", "--replace"]);
        update.arg("--stdin").input(input).run()?;
        Ok(Self::new(
            index,
            self.base.as_deref(),
            self.parent.as_deref(),
        ))
    }

    pub fn repo(&self) -> &'a Repo {
        self.index.repo
    }

    pub fn changed_files(&self) -> Result<Vec<ChangedFile>> {
        let blob = |version: Option<Version>| Some(version.filter(Version::is_file)?.id);

        let mut files = Vec::new();
        for entry in self.index.to_commit(self.base.as_deref())? {
            if let Some(new) = blob(entry.new) {
                let path = as_path(&entry.path).to_owned();
                let old = blob(entry.old);
                files.push(ChangedFile { path, new, old });
            }
        }
        Ok(files)
    }

    /// Every path that it holds.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        let listed = self.index.call(&["ls-files", "-z"]).run()?;
        Ok(fields(&listed)
            .map(|path| as_path(path).to_owned())
            .collect())
    }

    /// The blob of each regular file in the base.
    pub fn base_files(&self) -> Result<HashMap<PathBuf, String>> {
        let Some(base) = &self.base else {
            return Ok(HashMap::new());
        };
        let files = list_tree(self.repo(), base)?.into_iter();
        Ok(files
            .filter(|(_, version)| version.is_file())
            .map(|(path, version)| (path, version.id))
            .collect())
    }

    /// The id of its tree. Git rewrites the index that it reads, so it gets a copy in `scratch`.
    pub fn tree(&self, scratch: &Path) -> Result<String> {
        self.index.copy_to(&scratch.join("for-tree"))?.write_tree()
    }

    /// Checks it out in a new folder, with copies of the ignored files that `exclude` does not name.
    pub fn check_out(&self, folder: &Path, scratch: &Path, exclude: &PathSet) -> Result<Checkout> {
        let tree = self.tree(scratch)?;

        let standing = exclusions::standing(self.repo(), &Folder::of(self.repo(), true))?;
        let mut lists = standing.iter().map(path_set).collect::<Result<Vec<_>>>()?;
        lists.push(exclude.clone());
        Checkout::make(self.repo(), &tree, self.parent.as_deref(), folder, &lists)
    }
}
