//! All that a stretch of work started, such as an attempt or a phase, wherever it has gone since.
//!
//! A command's process group is ended with the command. A daemon that left the group may stay for
//! the next task to use, but must be gone before the work that started it is undone.

use super::adopted::{adopted, is_adopted, reap, with_descendants};
use super::{describe, end_all};
use crate::procfs::{Listed, Member, Stat, all_listed, current_dir_of, variable_of};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The variable that tells a command, and all that inherits from it, which [`Scope`] it is in.
pub(in crate::process) const SCOPE: &str = "SAMRUN_SCOPE";

/// What was running before this samrun's first scope began. No scope of its own can hold these, and
/// to read each of them would cost more than a small task does.
static OLDER: LazyLock<HashSet<Listed>> =
    LazyLock::new(|| all_listed().into_iter().flatten().collect());

/// A process is known by [`SCOPE`], or else as one that samrun adopted since the scope began, or
/// else by working in the scope's private folder. Only Linux shows any of these.
pub struct Scope {
    /// A path that no other samrun uses. That of a scope within this one lies under it.
    id: PathBuf,
    /// What samrun had adopted before the scope began.
    earlier: Vec<Member>,
    /// Processes that need no look.
    older: Option<&'static HashSet<Listed>>,
    /// A folder in which nothing but the scope's work runs.
    private: Option<PathBuf>,
}

/// The names of the processes that a scope had left.
pub struct Ended {
    pub killed: Option<String>,
    pub survivors: Option<String>,
}

impl Scope {
    pub fn begin(id: PathBuf, private: Option<PathBuf>) -> Self {
        Self {
            id,
            earlier: adopted(),
            older: Some(&OLDER),
            private,
        }
    }

    /// The scope that a killed samrun had begun.
    pub fn abandoned(id: PathBuf) -> Self {
        Self {
            id,
            earlier: adopted(),
            older: None,
            private: None,
        }
    }

    /// Begins a scope within this one.
    pub fn within(&self, name: &str) -> Self {
        Self::begin(self.id.join(name), self.private.clone())
    }

    /// The variable that each of its commands must be given.
    pub fn variable(&self) -> (&'static str, &Path) {
        (SCOPE, &self.id)
    }

    /// Ends all of its processes.
    pub fn end(&self) -> Ended {
        let mut killed = self.members();
        let mut survivors = Vec::new();
        if !killed.is_empty() {
            survivors = end_all(None, || self.members(), || ());
            killed.retain(|member| !survivors.contains(member));
            reap(None);
        }

        let names = |members: &[Member]| (!members.is_empty()).then(|| describe(members));
        Ended {
            killed: names(&killed),
            survivors: names(&survivors),
        }
    }

    fn members(&self) -> Vec<Member> {
        let own = rustix::process::getpid();
        let is_older = |listed: &Listed| self.older.is_some_and(|older| older.contains(listed));
        let listed = all_listed().into_iter().flatten();
        let all: Vec<_> = listed
            .filter(|listed| listed.pid != own && !is_older(listed))
            .filter_map(|listed| Stat::of(listed.pid))
            .collect();

        let known = all.iter().filter(|stat| self.holds(stat));
        with_descendants(known.map(|stat| stat.member.clone()).collect(), &all)
    }

    fn holds(&self, stat: &Stat) -> bool {
        let pid = stat.member.pid;
        let scope = variable_of(pid, SCOPE);
        if scope.as_ref().is_some_and(|id| id.starts_with(&self.id)) {
            return true;
        }
        if is_adopted(stat) {
            // By its id and not its name, which `exec` changes.
            let is_same = |old: &Member| (old.pid, old.started) == (pid, stat.member.started);
            return !self.earlier.iter().any(is_same);
        }

        // One with a terminal is a person, who has come to look.
        let Some(private) = &self.private else {
            return false;
        };
        scope.is_none()
            && !stat.has_terminal
            && current_dir_of(pid).is_some_and(|dir| dir.starts_with(private))
    }
}
