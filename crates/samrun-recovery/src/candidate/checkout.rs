//! The private checkout in which a gate's commands run. Nothing in it leads to the user's files.

use super::ignored::IgnoredCopy;
use crate::index::list_tree;
use crate::private_repo;
use crate::repo::Repo;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::validate::PathSet;
use std::fs;
use std::path::Path;

/// A repository with the user's history and settings, and the candidate in its work tree.
pub struct Checkout {
    repo: Repo,
    commit: String,
    parent: Option<String>,
    /// Sentences about what could not be brought along.
    pub warnings: Vec<String>,
}

impl Checkout {
    pub(super) fn make(
        original: &Repo,
        tree: &str,
        parent: Option<&str>,
        folder: &Path,
        exclude: &[PathSet],
    ) -> Result<Self> {
        let mut ignored = IgnoredCopy::new(&original.top, folder, exclude);
        let repo = populate(original, tree, folder, &mut ignored)?;

        let commit = write_commit(&repo, tree, parent)?;
        match original.read_refs()?.branch() {
            Some(branch) => drop(repo.call(&["symbolic-ref", "HEAD", branch]).run()?),
            None => detach(&repo, &commit)?,
        }

        Ok(Self {
            repo,
            commit,
            parent: parent.map(str::to_owned),
            warnings: ignored.warnings,
        })
    }

    /// Puts HEAD on the candidate, as in a checkout of it.
    pub fn show_committed(&self) -> Result<()> {
        let update = self.repo.call(&["update-ref", "HEAD", &self.commit]);
        update.run().map(drop)
    }

    /// Puts HEAD on the parent, so that the candidate's changes show as staged.
    pub fn show_staged(&self) -> Result<()> {
        let update = match &self.parent {
            Some(parent) => self.repo.call(&["update-ref", "HEAD", parent]),
            None => self.repo.call(&["update-ref", "-d", "HEAD"]),
        };
        update.run().map(drop)
    }
}

/// Makes `folder` a repository that holds `tree`, its submodules and the original's ignored files.
fn populate(original: &Repo, tree: &str, folder: &Path, ignored: &mut IgnoredCopy) -> Result<Repo> {
    fs::create_dir_all(folder).cannot("create", folder)?;
    private_repo::create(original, &folder.join(".git"))?;
    let copy = Repo::at(folder, original.git.clone())?;
    private_repo::check_out(original, &copy, tree)?;

    if folder.join(".gitmodules").exists() {
        for (path, version) in list_tree(original, tree)? {
            if version.is_submodule()
                && let Ok(inner) = Repo::at(&original.top.join(&path), original.git.clone())
            {
                populate_submodule(&inner, &version.id, &folder.join(&path), ignored)?;
            }
        }
    }

    ignored.copy_from(original)?;
    Ok(copy)
}

fn populate_submodule(
    original: &Repo,
    commit: &str,
    folder: &Path,
    ignored: &mut IgnoredCopy,
) -> Result<()> {
    if original.call(&["cat-file", "-e", commit]).run().is_err() {
        ignored.warnings.push(format!(
            "the submodule {} lacks commit {commit:.12}, so it is empty for the gate's commands",
            original.top.display()
        ));
        return Ok(());
    }
    detach(&populate(original, commit, folder, ignored)?, commit)
}

fn detach(repo: &Repo, commit: &str) -> Result<()> {
    let update = repo.call(&["update-ref", "--no-deref", "HEAD", commit]);
    update.run().map(drop)
}

/// It is thrown away, so it needs no identity of the user's.
fn write_commit(repo: &Repo, tree: &str, parent: Option<&str>) -> Result<String> {
    let mut commit = repo.call(&["commit-tree", "-m", "To be committed", tree]);
    if let Some(parent) = parent {
        commit = commit.arg("-p").arg(parent);
    }
    for role in ["AUTHOR", "COMMITTER"] {
        commit = commit
            .env(&format!("GIT_{role}_NAME"), "samrun")
            .env(&format!("GIT_{role}_EMAIL"), "gate@samrun.invalid");
    }
    commit.text()
}
