//! HEAD, the refs and the stash, as values. Git writes them, so that every ref format works.

mod locks;
mod read;
mod state;
mod write;

pub(crate) use state::GitState;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(crate) const STASH: &str = "refs/stash";
pub(crate) const SYMBOLIC: &str = "ref: ";
/// Stands for the author of a stash entry that is in no log.
const UNLOGGED: &str = "samrun <samrun> 1 +0000";
const PER_WORKTREE: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];

/// All refs at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refs {
    /// An object id, or `ref: NAME`; so are the values of `all`.
    pub head: String,
    pub all: BTreeMap<String, String>,
    /// Oldest first.
    pub stash: Vec<LogEntry>,
}

/// A line of a ref's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub id: String,
    /// `Name <email> seconds zone`
    pub who: String,
    pub message: String,
}

/// Where HEAD, some refs and the stash are to be. Refs that it does not name stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RefChanges {
    pub head: String,
    /// `None` deletes the ref.
    pub refs: BTreeMap<String, Option<String>>,
    pub stash: Vec<LogEntry>,
}

/// Whether each worktree has a ref of this name of its own.
pub(crate) fn is_per_worktree(name: &str) -> bool {
    is_root(name) || PER_WORKTREE.iter().any(|prefix| name.starts_with(prefix))
}

/// `ORIG_HEAD` and its like, which are refs under reftable and plain files otherwise.
pub(crate) fn is_root(name: &str) -> bool {
    !name.starts_with("refs/")
}

/// Whether the ref mirrors what a remote holds.
pub(crate) fn is_remote_tracking(name: &str) -> bool {
    name.starts_with("refs/remotes/") || name.starts_with("refs/prefetch/")
}

impl LogEntry {
    /// Writing a stash entry again may change its date, so that does not count.
    pub fn is_same(&self, other: &Self) -> bool {
        self.id == other.id && self.message == other.message
    }
}

impl Refs {
    /// The full name of the branch that is checked out.
    pub fn branch(&self) -> Option<&str> {
        self.head.strip_prefix(SYMBOLIC)
    }

    /// HEAD's commit; `None` on an unborn branch.
    pub fn commit(&self) -> Option<&str> {
        let targets = std::iter::successors(Some(&self.head), |value| {
            self.all.get(value.strip_prefix(SYMBOLIC)?)
        });
        targets
            .take(6)
            .map(String::as_str)
            .find(|value| !value.starts_with(SYMBOLIC))
    }

    /// The object that a ref names; `None` for a missing or a symbolic one.
    pub fn id_of(&self, name: &str) -> Option<&str> {
        let value = self.all.get(name)?;
        (!value.starts_with(SYMBOLIC)).then_some(value)
    }

    /// Every object that HEAD or a ref under `refs/` keeps alive.
    pub fn tips(&self) -> impl Iterator<Item = &str> {
        let named = self.all.keys().filter(|name| !is_root(name));
        named
            .filter_map(|name| self.id_of(name))
            .chain(self.commit())
    }

    /// The refs, but for the stash, whose value is another in `other`.
    pub fn differing<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let only_there = other
            .all
            .keys()
            .filter(|name| !self.all.contains_key(*name));
        self.all
            .keys()
            .chain(only_there)
            .filter(|name| *name != STASH && self.all.get(*name) != other.all.get(*name))
    }

    /// These refs once `changes` are made.
    pub(crate) fn after(&self, changes: &RefChanges) -> Self {
        let mut all = self.all.clone();
        let stash_top = changes.stash.last().map(|entry| entry.id.clone());
        let named = changes.refs.iter().map(|(name, id)| (name.as_str(), id));
        for (name, value) in named.chain([(STASH, &stash_top)]) {
            match value {
                Some(value) => all.insert(name.to_owned(), value.clone()),
                None => all.remove(name),
            };
        }

        Self {
            head: changes.head.clone(),
            all,
            stash: changes.stash.clone(),
        }
    }
}

impl RefChanges {
    /// Changes nothing.
    pub fn none(now: &Refs) -> Self {
        Self {
            head: now.head.clone(),
            refs: BTreeMap::new(),
            stash: now.stash.clone(),
        }
    }

    /// The named refs that are not yet where they should be.
    pub fn outstanding<'a>(
        &'a self,
        now: &'a Refs,
    ) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        self.refs
            .iter()
            .filter(|(name, value)| now.all.get(*name) != value.as_ref())
            .map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    pub fn changes_stash(&self, now: &Refs) -> bool {
        !same_entries(&self.stash, &now.stash)
    }

    pub fn are_met(&self, now: &Refs) -> bool {
        self.head == now.head && self.outstanding(now).next().is_none() && !self.changes_stash(now)
    }
}

fn same_entries(a: &[LogEntry], b: &[LogEntry]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b))
}
