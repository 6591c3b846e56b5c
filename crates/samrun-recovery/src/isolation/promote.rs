//! Brings an isolated phase that succeeded onto the user's branch.

use super::objects;
use crate::index::parse_raw_diff;
use crate::repo::{Repo, as_path, shown};
use samrun_core::text::shell_quote;
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// What the user had checked out when the phase began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// By its full name.
    Branch(String),
    Detached,
    /// Version 1 of the store did not record it.
    #[default]
    Unknown,
}

impl Origin {
    pub fn of(home: &Repo) -> Result<Self> {
        Ok(match home.read_refs()?.branch() {
            Some(branch) => Self::Branch(branch.to_owned()),
            None => Self::Detached,
        })
    }
}

/// Fast-forwards the user's work tree to the phase, which began at `start`. It overwrites nothing,
/// not even an ignored file; where it would have to, it is refused and the worktree stays.
pub fn promote(home: &Repo, worktree: &Repo, origin: &Origin, start: &str) -> Result<()> {
    let Some(commit) = worktree.head_commit()? else {
        return Ok(());
    };

    // First, so that the user can look at the commit and merge it whatever follows.
    objects::hand_over(&worktree.git_dir, home)?;
    if let Some(listing) = home.git_dir_listing(&worktree.top) {
        let update = ["update-ref", "--no-deref", "HEAD", &commit];
        home.sibling(None, &listing).call(&update).run()?;
    }
    keep_submodule_commits(home, worktree, &[&commit, "--not", start])?;

    if holds(home, &commit)? {
        return Ok(());
    }

    let now = Origin::of(home)?;
    let at_start = home.head_commit()?.as_deref() == Some(start);
    let way_back = match origin {
        Origin::Branch(branch) if now != *origin => branch.trim_start_matches("refs/heads/"),
        Origin::Detached if now != *origin || !at_start => start,
        Origin::Unknown if !at_start => start,
        _ if at_start || holds(home, start)? => return fast_forward(home, &now, &commit),
        // A fast-forward would bring back what the user took off the branch.
        _ => {
            let found =
                format!("your branch no longer holds {start:.12}, which the phase began on");
            return Err(Error::refused(found).hint(format!(
                "run `git merge {commit:.12}` to have both, then apply again; or take the phase's \
                 commits alone with `git cherry-pick {start:.12}..{commit:.12}`, then `samrun phase end`"
            )));
        }
    };
    let found = format!(
        "the phase began on {way_back}, which is no longer checked out, so its commit {commit:.12} waits"
    );
    Err(Error::refused(found).hint(format!(
        "run `git checkout {}`, or `git merge {commit:.12}` to have it here, then apply again",
        shell_quote(way_back)
    )))
}

/// Whether the commit is in HEAD's history.
fn holds(repo: &Repo, commit: &str) -> Result<bool> {
    let asked = repo.call(&["merge-base", "--is-ancestor", commit, "HEAD"]);
    Ok(asked.output()?.status.success())
}

fn fast_forward(home: &Repo, checked_out: &Origin, commit: &str) -> Result<()> {
    let mut settings = vec![
        "merge.autoStash=false".to_owned(),
        "merge.verifySignatures=false".to_owned(),
    ];
    if let Origin::Branch(branch) = checked_out
        && !branch.contains('=')
    {
        let branch = branch.trim_start_matches("refs/heads/");
        settings.push(format!("branch.{branch}.mergeOptions="));
    }

    let mut args: Vec<_> = settings
        .iter()
        .flat_map(|setting| ["-c", setting])
        .collect();
    args.extend([
        "merge",
        "--quiet",
        "--ff-only",
        "--no-overwrite-ignore",
        commit,
    ]);
    crate::crash::point();
    let merged = home.call(&args).output()?;
    if merged.status.success() {
        return Ok(());
    }

    let said = shown(&merged.stderr);
    let said = said.lines().filter(|line| !line.starts_with("hint:"));
    let said: Vec<_> = said.map(str::trim).collect();
    let found = format!(
        "the isolated commit {commit:.12} cannot be fast-forwarded: {}",
        said.join(" ")
    );
    Err(Error::refused(found).hint(format!(
        "move what is in its way or run `git merge {commit:.12}`, then apply again"
    )))
}

/// The commits of `range` may name submodule commits that exist only in the worktree. Each goes to
/// the user's own submodule, under a ref that keeps it from `git gc`.
fn keep_submodule_commits(home: &Repo, worktree: &Repo, range: &[&str]) -> Result<()> {
    let log = [
        "log",
        "--format=",
        "--raw",
        "-z",
        "-m",
        "--root",
        "--no-abbrev",
    ];
    let options = ["--no-renames", "--ignore-submodules=none"];
    let changes = worktree
        .call(&[&log[..], &options, range, &["--"]].concat())
        .run()?;

    for entry in parse_raw_diff(&changes) {
        let path = as_path(&entry.path);
        let Some(commit) = entry.new.filter(|new| new.is_submodule()).map(|new| new.id) else {
            continue;
        };
        let Ok(inner) = Repo::at(&worktree.top.join(path), worktree.git.clone()) else {
            continue;
        };
        let unpushed = [&commit, "--not", "--remotes"];
        let list = [&["rev-list", "--ignore-missing", "-1"], &unpushed[..]].concat();
        if inner.call(&list).text()?.is_empty() {
            continue;
        }

        let Ok(users) = Repo::at(&home.top.join(path), home.git.clone()) else {
            let name = shell_quote(&shown(&entry.path));
            let found = format!(
                "commit {commit:.12} of the submodule {name} exists only in {}",
                inner.top.display()
            );
            return Err(Error::refused(found).hint(format!(
                "push it from there, or run `git submodule update --init {name}`, then apply again"
            )));
        };

        objects::hand_over(&inner.git_dir, &users)?;
        let name = format!("refs/samrun/{commit:.12}");
        users.call(&["update-ref", &name, &commit]).run()?;
        keep_submodule_commits(&users, &inner, &unpushed)?;
    }
    Ok(())
}
