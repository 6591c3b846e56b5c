//! Where a repository's parts are. Found without git, which a failed phase may have left unable to
//! read its own configuration.

use crate::git::{Call, Git};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Repo {
    pub git: Git,
    /// The work tree's top folder.
    pub top: PathBuf,
    /// This work tree's git directory.
    pub git_dir: PathBuf,
    /// The git directory that all work trees share.
    pub common_dir: PathBuf,
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn shown(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The path that a one-line file names, from that file's folder.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let line = fs::read(file).ok()?;
    let target = line.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    file.parent()?.join(as_path(target)).canonicalize().ok()
}

impl Repo {
    /// The repository whose work tree holds `start`.
    pub fn discover(start: &Path, git: Git) -> Result<Self> {
        let start = start
            .canonicalize()
            .cannot("open", start)
            .map_err(Error::into_input)?;
        let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let ceilings: Vec<_> = std::env::split_paths(&ceilings).collect();
        let searched = |dir: &&Path| *dir == start || !ceilings.iter().any(|top| top == dir);
        let top = (start.ancestors().take_while(searched))
            .find(|dir| dir.join(".git").symlink_metadata().is_ok());
        let Some(top) = top else {
            let message = format!("{} is not in a git work tree", start.display());
            return Err(Error::input(message).hint("go to one, or name it with --repo DIR"));
        };
        Self::at(top, git)
    }

    /// The repository whose top folder is `top`, a canonical path.
    pub fn at(top: &Path, git: Git) -> Result<Self> {
        let dot_git = top.join(".git");
        let git_dir = if dot_git.is_dir() {
            Some(dot_git)
        } else {
            pointer(&dot_git, "gitdir: ")
        };
        let Some(git_dir) = git_dir.filter(|dir| dir.join("HEAD").exists()) else {
            let message = format!("{}/.git does not lead to a git directory", top.display());
            return Err(Error::input(message));
        };
        let common_dir = pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.clone());
        Ok(Self {
            git,
            top: top.to_owned(),
            git_dir,
            common_dir,
        })
    }

    pub fn call(&self, args: &[&str]) -> Call {
        self.git.call(&self.top, args)
    }

    /// The repository's other work trees.
    pub(crate) fn siblings(&self) -> Vec<Self> {
        let linked = fs::read_dir(self.common_dir.join("worktrees"))
            .into_iter()
            .flatten();
        let linked = linked.flatten().filter_map(|entry| {
            let dot_git = pointer(&entry.path().join("gitdir"), "")?;
            Some((dot_git.parent()?.to_owned(), entry.path()))
        });
        let main = (self.common_dir.file_name() == Some(OsStr::new(".git")))
            .then(|| (self.common_dir.with_file_name(""), self.common_dir.clone()));
        (linked.chain(main))
            .filter(|(top, _)| *top != self.top)
            .map(|(top, git_dir)| Self {
                top,
                git_dir,
                ..self.clone()
            })
            .collect()
    }

    /// Whether git lists a linked work tree at `top`, be that folder there or not.
    pub(crate) fn lists_worktree(&self, top: &Path) -> bool {
        let mut linked = fs::read_dir(self.common_dir.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten();
        let names_it = |line: Vec<u8>| as_path(line.trim_ascii_end()) == top.join(".git");
        linked.any(|entry| fs::read(entry.path().join("gitdir")).is_ok_and(names_it))
    }

    /// The git operation that is stopped halfway, if any.
    pub(crate) fn operation(&self, refs: &crate::refs::Refs) -> Option<&'static str> {
        let signs = [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick or revert"),
            ("BISECT_START", "bisect"),
        ];
        let found = |sign: &str| self.git_dir.join(sign).exists() || refs.all.contains_key(sign);
        signs
            .into_iter()
            .find(|(sign, _)| found(sign))
            .map(|(_, name)| name)
    }

    /// A lock file that is still there after a short wait: a git is running, or crashed.
    pub(crate) fn held_lock(&self, branch: Option<&str>) -> Option<PathBuf> {
        let own = ["index", "HEAD"].map(|name| self.git_dir.join(format!("{name}.lock")));
        let shared = ["config", "packed-refs", "refs/stash"]
            .into_iter()
            .chain(branch);
        let shared = shared.map(|name| self.common_dir.join(format!("{name}.lock")));
        let locks: Vec<_> = own.into_iter().chain(shared).collect();
        let held = || locks.iter().find(|lock| lock.symlink_metadata().is_ok());
        // Editors and prompts take the index lock for moments.
        for _ in 0..25 {
            held()?;
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        held().cloned()
    }
}
