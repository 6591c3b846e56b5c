//! Whether commits may be taken off their branches, given what has reached a remote.

use super::ownership::Evidence;
use crate::obstacle::Obstacle;
use crate::refs::is_remote_tracking;
use std::collections::HashSet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Commit {
    pub id: String,
    pub committer: String,
    pub subject: String,
}

/// A push that moved a remote branch to a commit that does not continue the one before.
#[derive(Clone, Debug)]
pub(crate) struct ForcedPush {
    pub branch: String,
    pub from: String,
    pub to: String,
}

/// The commits that are new since the point, newest first, and how they travelled.
#[derive(Debug, Default)]
pub(crate) struct Commits {
    /// Those that the rollback or restore would take off HEAD or a branch.
    pub leaving: Vec<Commit>,
    /// Those that a remote holds.
    pub on_remote: Vec<Commit>,
    /// The remote branches that changed.
    pub remote_branches: Vec<String>,
    /// Those that came with a fetch, by the tracking refs' logs.
    pub fetched: HashSet<String>,
    /// Those to which a push moved a remote branch, by the same logs.
    pub push_tips: HashSet<String>,
    pub forced: Vec<ForcedPush>,
    /// The git directory of a submodule or nested repository from which something was pushed.
    pub pushed_inside: Option<String>,
}

/// The committer addresses that count as our own. With none known, every address does.
#[derive(Clone, Copy)]
pub(crate) struct OwnEmails<'a>(pub &'a [String]);

impl OwnEmails<'_> {
    fn made(self, commit: &Commit) -> bool {
        let mut own = self.0.iter();
        self.0.is_empty() || own.any(|email| email.eq_ignore_ascii_case(&commit.committer))
    }
}

impl Commits {
    fn is_leaving(&self, commit: &Commit) -> bool {
        self.leaving.iter().any(|leaving| leaving.id == commit.id)
    }

    /// Whether a commit that a remote holds went there from here, and did not come from there.
    fn was_pushed(&self, commit: &Commit, evidence: &Evidence, own: OwnEmails) -> bool {
        let is_tip = self.push_tips.contains(&commit.id);
        let was_fetched = self.fetched.contains(&commit.id);
        match (evidence.made_here(&commit.id), own.made(commit)) {
            (true, _) => true,
            (false, true) => is_tip || !was_fetched,
            (false, false) => is_tip && !was_fetched,
        }
    }

    /// A commit that is leaving, and that a remote still holds because it came from there.
    fn was_pulled(&self, commit: &Commit) -> bool {
        self.fetched.contains(&commit.id)
    }

    fn pushed(&self, commit: &Commit) -> Obstacle {
        Obstacle::Pushed {
            commit: commit.id.clone(),
            to: self.remote_branches.iter().take(3).cloned().collect(),
        }
    }

    /// No rollback or restore takes a pushed commit off its branch.
    pub fn pushed_and_leaving(&self, evidence: &Evidence, own: OwnEmails) -> Option<Obstacle> {
        let mut held = self.on_remote.iter();
        held.find(|commit| self.is_leaving(commit) && self.was_pushed(commit, evidence, own))
            .map(|commit| self.pushed(commit))
    }

    /// Whether a commit that a remote holds has been in this worktree. Any log can be expired, so it
    /// is enough that it left this repository, and that no other worktree knows of it.
    fn passed_here(&self, commit: &Commit, evidence: &Evidence) -> bool {
        if evidence.seen_here(&commit.id) {
            return true;
        }
        if self.push_tips.contains(&commit.id) {
            return !evidence.seen_elsewhere(&commit.id);
        }

        // The tracking ref's log says nothing, but only a fetch or a push can have moved it.
        evidence.alone() && !evidence.has_fetched()
    }

    /// A commit that was pushed and then amended or reset away is public all the same.
    fn pushed_earlier(&self, evidence: &Evidence, own: OwnEmails) -> Option<Obstacle> {
        let mut held = self.on_remote.iter();
        held.find(|commit| {
            self.passed_here(commit, evidence) && self.was_pushed(commit, evidence, own)
        })
        .map(|commit| self.pushed(commit))
    }

    fn foreign(&self, own: OwnEmails) -> Option<Obstacle> {
        let mut leaving = self.leaving.iter();
        let commit = leaving.find(|commit| !own.made(commit) && !self.was_pulled(commit))?;
        Some(Obstacle::ForeignCommit {
            commit: commit.id.clone(),
            committer: commit.committer.clone(),
        })
    }

    fn force_pushed(&self, evidence: &Evidence) -> Option<Obstacle> {
        let mut forced = self.forced.iter();
        let push = forced
            .find(|push| evidence.seen_here(&push.to) || !evidence.seen_elsewhere(&push.to))?;
        Some(Obstacle::ForcePushed {
            branch: push.branch.clone(),
            from: push.from.clone(),
            to: push.to.clone(),
        })
    }

    /// What forbids calling a failed phase undone: it reached a remote, or holds another's commit.
    pub fn beyond_rollback(&self, evidence: &Evidence, own: OwnEmails) -> Option<Obstacle> {
        self.pushed_and_leaving(evidence, own)
            .or_else(|| self.pushed_earlier(evidence, own))
            .or_else(|| self.pushed_inside.clone().map(Obstacle::PushedInside))
            .or_else(|| self.force_pushed(evidence))
            .or_else(|| deleted_by_push(evidence))
            .or_else(|| self.foreign(own))
    }

    /// Whether any of them is not ours alone to rewrite: pushed, pulled or someone else's.
    pub fn are_shared(&self, evidence: &Evidence, own: OwnEmails) -> bool {
        self.on_remote.iter().any(|commit| self.is_leaving(commit))
            || self.pushed_earlier(evidence, own).is_some()
            || self.foreign(own).is_some()
    }
}

/// The branches that a remote had and no longer has, each with its last commit.
pub(crate) fn deleted_on_remote(evidence: &Evidence) -> impl Iterator<Item = (&str, &str)> {
    let (then, now) = (&evidence.then.refs, &evidence.now.refs);
    then.differing(now)
        .filter(|name| is_remote_tracking(name) && !now.all.contains_key(*name))
        .filter(|name| !evidence.unconfigured.contains(*name))
        .filter_map(|name| Some((name.strip_prefix("refs/remotes/")?, then.id_of(name)?)))
}

/// A deleted ref takes its log along. Where a fetch has run, that may have pruned the branch after
/// someone else deleted it; such a branch is only named.
fn deleted_by_push(evidence: &Evidence) -> Option<Obstacle> {
    if evidence.has_fetched() {
        return None;
    }
    let (branch, was) = deleted_on_remote(evidence).next()?;
    Some(Obstacle::RemoteBranchDeleted {
        branch: branch.to_owned(),
        was: was.to_owned(),
    })
}
