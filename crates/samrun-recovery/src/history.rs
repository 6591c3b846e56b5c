//! What a phase did to the refs: which changes are its own, and whether they may be undone.

use crate::refs::{LogEntry, Wanted, is_per_worktree};
use crate::repo::{Repo, as_path};
use crate::snapshot::{Area, Kind, Snapshot, diff};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sam::packet::Cause;
use std::collections::HashSet;

/// Why a state must be left to a person.
#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    pub cause: Cause,
    pub found: String,
    pub advice: String,
}

impl Obstacle {
    pub fn undetermined(found: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            cause: Cause::Undetermined,
            found: found.into(),
            advice: advice.into(),
        }
    }
}

pub(crate) struct Commit {
    pub id: String,
    committer: String,
}

/// The way from `base` to `now` in one work tree.
pub(crate) struct Journey<'a> {
    repo: &'a Repo,
    base: &'a Snapshot,
    now: &'a Snapshot,
    /// What HEAD passed through, here and in the other work trees.
    ours: Vec<LogEntry>,
    theirs: Vec<LogEntry>,
}

impl<'a> Journey<'a> {
    pub fn new(repo: &'a Repo, base: &'a Snapshot, now: &'a Snapshot) -> Result<Self> {
        let mut ours = repo.read_log("HEAD")?;
        // A log that shrank was expired, and all that is left of it may be new.
        if ours.len() >= base.head_log {
            ours.drain(..base.head_log);
        }
        let theirs = repo
            .siblings()
            .into_iter()
            .flat_map(|other| other.read_log("HEAD"))
            .flatten();
        Ok(Self {
            repo,
            base,
            now,
            ours,
            theirs: theirs.collect(),
        })
    }

    fn alone(&self) -> bool {
        self.base.sibling_heads.is_empty() && self.now.sibling_heads.is_empty()
    }

    fn checked_out_elsewhere(snapshot: &Snapshot, name: &str) -> bool {
        snapshot
            .sibling_heads
            .iter()
            .any(|head| head.strip_prefix("ref: ") == Some(name))
    }

    fn visited(&self, name: &str) -> bool {
        let short = name.trim_start_matches("refs/heads/");
        let switched = |entry: &LogEntry| {
            entry.message.starts_with("checkout: ")
                && entry.message.split(' ').any(|word| word == short)
        };
        [self.base, self.now]
            .iter()
            .any(|state| state.refs.branch() == Some(name))
            || self.ours.iter().any(switched)
    }

    /// Whether the phase, and not a fetch or another work tree, changed this ref.
    fn owns(&self, name: &str) -> bool {
        let (was, is) = (self.base.refs.all.get(name), self.now.refs.all.get(name));
        let seen = |log: &[LogEntry]| log.iter().any(|entry| Some(&entry.id) == is);
        if name.starts_with("refs/remotes/") || name.starts_with("refs/prefetch/") {
            // What a remote holds is a fact that no rollback changes.
            return is.is_none();
        }
        if self.alone() || is_per_worktree(name) || self.base.refs.branch() == Some(name) {
            return true;
        }
        if [self.base, self.now]
            .iter()
            .any(|state| Self::checked_out_elsewhere(state, name))
        {
            return false;
        }
        let made_here = seen(&self.ours) && !seen(&self.theirs);
        self.visited(name) || made_here || (was.is_some() && !seen(&self.theirs))
    }

    /// All work trees share one stash; an entry names the branch that it was made on.
    fn owns_stash(&self, entry: &LogEntry) -> bool {
        let made_on = ["WIP on ", "On "]
            .iter()
            .find_map(|lead| entry.message.strip_prefix(lead));
        let branch = made_on
            .and_then(|rest| rest.split_once(':'))
            .map(|(branch, _)| branch);
        let all_attached = |state: &Snapshot| {
            state
                .sibling_heads
                .iter()
                .all(|head| head.starts_with("ref: "))
        };
        self.alone()
            || match branch {
                Some("(no branch)") => all_attached(self.base) && all_attached(self.now),
                Some(branch) => self.visited(&format!("refs/heads/{branch}")),
                None => false,
            }
    }

    /// The refs as they were, but for what others have done since.
    pub fn way_back(&self) -> Wanted {
        let (base, now) = (&self.base.refs, &self.now.refs);
        let changed = base.differing(now).filter(|name| self.owns(name));
        let is_new = |entry: &&LogEntry| base.stash.iter().all(|old| old.id != entry.id);
        let others = now
            .stash
            .iter()
            .filter(is_new)
            .filter(|entry| !self.owns_stash(entry));
        Wanted {
            head: base.head.clone(),
            refs: changed
                .map(|name| (name.clone(), base.all.get(name).cloned()))
                .collect(),
            stash: base.stash.iter().chain(others).cloned().collect(),
        }
    }

    /// The commits that `tips` reach and nothing at the start did, newest first.
    fn new_commits<'t>(&self, tips: impl Iterator<Item = &'t str>) -> Result<Vec<Commit>> {
        let known: HashSet<&str> = self.base.refs.tips().collect();
        let tips = tips.filter(|tip| !known.contains(tip) && !tip.starts_with("ref: "));
        let mut input: String = tips.map(|tip| format!("{tip}\n")).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        input.extend(known.iter().map(|tip| format!("^{tip}\n")));
        let call = self
            .repo
            .call(&["rev-list", "--ignore-missing", "--format=%H %ce", "--stdin"]);
        let listed = call.input(input).text()?;
        let commits = listed
            .lines()
            .filter(|line| !line.starts_with("commit "))
            .map(|line| {
                let (id, committer) = line.split_once(' ').unwrap_or((line, ""));
                Commit {
                    id: id.to_owned(),
                    committer: committer.to_owned(),
                }
            });
        Ok(commits.collect())
    }

    /// The commits that a rollback would take off HEAD and the branches.
    pub fn commits(&self) -> Result<Vec<Commit>> {
        let now = &self.now.refs;
        let moved = self.base.refs.differing(now);
        let branches = moved.filter(|name| name.starts_with("refs/heads/") && self.owns(name));
        let tips = branches
            .filter_map(|name| now.all.get(name))
            .map(String::as_str);
        self.new_commits(tips.chain(now.commit()))
    }

    /// What forbids going back, if anything. `email` is that of whoever began the phase.
    pub fn obstacle(&self, commits: &[Commit], email: Option<&str>) -> Result<Option<Obstacle>> {
        let pushed = |found| {
            Obstacle {
            cause: Cause::Pushed,
            found,
            advice:
                "others may have it: undo it with `git revert` or fix forward, then run `samrun phase end`"
                    .into(),
        }
        };
        if let Some(found) = self.pushed(commits)? {
            return Ok(Some(pushed(found)));
        }
        if let Some(log) = self.pushed_inside()? {
            return Ok(Some(pushed(format!(
                "a submodule or nested repository was pushed (see {log})"
            ))));
        }
        let foreign = |commit: &&Commit| {
            email.is_some_and(|own| !own.eq_ignore_ascii_case(&commit.committer))
        };
        if let Some(commit) = commits.iter().find(foreign) {
            return Ok(Some(Obstacle {
                cause: Cause::ForeignCommit,
                found: format!("commit {:.12} was made by someone else, <{}>", commit.id, commit.committer),
                advice:
                    "keep that commit: undo the phase's own with `git revert`, then run `samrun phase end`"
                        .into(),
            }));
        }
        let taken = self.base.refs.branch().filter(|branch| {
            Self::checked_out_elsewhere(self.now, branch)
                && !Self::checked_out_elsewhere(self.base, branch)
        });
        Ok(taken.map(|branch| {
            let found = format!("another work tree has checked out {branch}");
            Obstacle::undetermined(
                found,
                "switch that work tree to another branch, then try again",
            )
        }))
    }

    fn pushed(&self, commits: &[Commit]) -> Result<Option<String>> {
        let now = &self.now.refs;
        let remotes = self
            .base
            .refs
            .differing(now)
            .filter(|name| name.starts_with("refs/remotes/"));
        let remotes: Vec<_> = remotes
            .filter_map(|name| Some((name, now.all.get(name)?)))
            .collect();
        let published = self.new_commits(remotes.iter().map(|(_, tip)| tip.as_str()))?;
        // HEAD's log also knows the commits that were pushed and then amended or reset away.
        let made = commits
            .iter()
            .map(|commit| &commit.id)
            .chain(self.ours.iter().map(|entry| &entry.id));
        // That log can be expired. With no other work tree, whatever was pushed from here is the phase's.
        let logs = remotes
            .iter()
            .filter(|_| self.alone() && !published.is_empty());
        let logs: Vec<_> = logs
            .map(|(name, _)| self.repo.read_log(name))
            .collect::<Result<_>>()?;
        let pushes = logs
            .iter()
            .flatten()
            .filter(|entry| entry.message == "update by push");
        let made: HashSet<_> = made.chain(pushes.map(|entry| &entry.id)).collect();
        Ok(published
            .iter()
            .find(|commit| made.contains(&commit.id))
            .map(|commit| {
                let names = remotes
                    .iter()
                    .take(3)
                    .map(|(name, _)| name.trim_start_matches("refs/remotes/"));
                format!(
                    "commit {:.12} of the phase is pushed ({})",
                    commit.id,
                    names.collect::<Vec<_>>().join(", ")
                )
            }))
    }

    /// Inner repositories are saved as plain files, so their pushes show in their logs.
    fn pushed_inside(&self) -> Result<Option<String>> {
        for area in [Area::Work, Area::Own] {
            for change in diff(self.base.area(area), self.now.area(area)) {
                let path = area.show(change.path);
                let is_log = path.contains(".git/") && path.contains("/logs/refs/remotes/");
                if is_log && change.new.is_some_and(|log| log.kind == Kind::File) {
                    // From the disk, since a dry run stores no bytes.
                    let file = area.base(self.repo).join(as_path(change.path));
                    let log = std::fs::read(&file).cannot("read", &file)?;
                    let added = log
                        .get(change.old.map_or(0, |old| old.blob.len as usize)..)
                        .unwrap_or(&log);
                    if String::from_utf8_lossy(added).contains("\tupdate by push") {
                        return Ok(Some(path));
                    }
                }
            }
        }
        Ok(None)
    }
}
