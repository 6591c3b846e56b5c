//! The tests' own reading of a repository, which shares no code with the rollback that it judges.

use crate::common::{Ran, Sandbox};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const GIT_FILES: [&str; 11] = [
    "index",
    "config",
    "info/exclude",
    "hooks/pre-commit",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_START",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

/// What the tests judge of a repository. A remote-tracking ref is a fact about the remote, which
/// no rollback or restore may change, so it is no part of the state that comes back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// A file, link or folder of the work tree, but for `STATE.md`.
    File(PathBuf),
    /// The index, the configuration, a hook or the sign of an operation in progress.
    GitFile(&'static str),
    Head,
    Ref(String),
    RemoteRef(String),
    Stash,
}

/// Each fact that holds, with its value.
#[derive(Clone)]
pub struct State(BTreeMap<Fact, Vec<u8>>);

impl State {
    pub fn of(sandbox: &Sandbox) -> Self {
        let mut state = Self::of_files(&sandbox.dir);
        for name in GIT_FILES {
            let path = sandbox.dir.join(".git").join(name);
            if path.exists() {
                let bytes = fs::read(path).unwrap_or_default();
                state.0.insert(Fact::GitFile(name), bytes);
            }
        }
        state.read_refs(sandbox);
        state
    }

    pub fn of_files(top: &Path) -> Self {
        let entries = walkdir::WalkDir::new(top).min_depth(1).into_iter();
        let is_judged = |entry: &walkdir::DirEntry| {
            entry.depth() > 1 || (entry.file_name() != ".git" && entry.file_name() != "STATE.md")
        };

        let mut facts = BTreeMap::new();
        for entry in entries.filter_entry(is_judged).map(Result::unwrap) {
            let mode = entry.metadata().unwrap().permissions().mode();
            let mut value = format!("{mode:o} ").into_bytes();
            if entry.file_type().is_file() {
                value.extend(fs::read(entry.path()).unwrap());
            } else if entry.path_is_symlink() {
                let target = fs::read_link(entry.path()).unwrap();
                value.extend(target.as_os_str().as_encoded_bytes());
            }

            let path = entry.path().strip_prefix(top).unwrap();
            facts.insert(Fact::File(path.to_owned()), value);
        }
        Self(facts)
    }

    fn read_refs(&mut self, sandbox: &Sandbox) {
        let git = |args: &[&str]| {
            let output = sandbox.command("git").args(args).output().unwrap();
            Ran::from(output).exits(0).stdout
        };

        // Under reftable, HEAD and the signs of operations are refs and not files.
        let is_reftable = sandbox.dir.join(".git/reftable").exists();
        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let mut list = vec!["for-each-ref", format];
        if is_reftable {
            list.push("--include-root-refs");
        } else {
            self.0
                .insert(Fact::Head, sandbox.read(".git/HEAD").trim_end().into());
        }

        for line in git(&list).lines() {
            let (name, value) = line.split_once(' ').unwrap();
            let fact = match name {
                "HEAD" => Fact::Head,
                "refs/stash" => Fact::Stash,
                _ if name.starts_with("refs/remotes/") => Fact::RemoteRef(name.into()),
                _ if name.starts_with("refs/") => Fact::Ref(name.into()),
                _ => match GIT_FILES.iter().find(|known| **known == name) {
                    Some(sign) => Fact::GitFile(sign),
                    None => continue,
                },
            };
            self.0.insert(fact, value.into());
        }

        // An unborn branch is in no listing.
        let unborn = || format!("ref: {}", git(&["symbolic-ref", "HEAD"]).trim_end()).into();
        self.0.entry(Fact::Head).or_insert_with(unborn);
        if let Some(stash) = self.0.get_mut(&Fact::Stash) {
            // Once the log has expired, the ref's own value is all that is left.
            let log = git(&["log", "-g", "--format=%H %gs", "refs/stash", "--"]);
            if !log.is_empty() {
                *stash = log.into();
            }
        }
    }

    pub fn get(&self, fact: &Fact) -> Option<&[u8]> {
        self.0.get(fact).map(Vec::as_slice)
    }

    /// The ref that is checked out.
    pub fn branch(&self) -> Option<Fact> {
        let name = self.get(&Fact::Head)?.strip_prefix(b"ref: ")?;
        Some(Fact::Ref(String::from_utf8_lossy(name).into()))
    }

    /// The facts whose value is another in `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Fact> {
        let facts = self.0.keys().chain(other.0.keys());
        facts
            .filter(|fact| self.get(fact) != other.get(fact))
            .collect()
    }

    /// This state, with the facts that `takes` accepts as they are in `other`.
    pub fn taking(&self, other: &Self, takes: impl Fn(&Fact) -> bool) -> Self {
        let kept = self.0.iter().filter(|(fact, _)| !takes(fact));
        let taken = other.0.iter().filter(|(fact, _)| takes(fact));
        Self(
            kept.chain(taken)
                .map(|(fact, value)| (fact.clone(), value.clone()))
                .collect(),
        )
    }

    #[track_caller]
    pub fn assert_is(&self, found: &Self) {
        let describe = |fact: &Fact| {
            let [expected, found] =
                [self, found].map(|state| state.get(fact).map(String::from_utf8_lossy));
            format!("{fact:?}: expected {expected:?}, found {found:?}")
        };
        let lines: Vec<_> = self.differences(found).into_iter().map(describe).collect();
        assert!(lines.is_empty(), "{}", lines.join("\n"));
    }

    /// Asserts that the repository is in this state now.
    #[track_caller]
    pub fn holds_in(&self, sandbox: &Sandbox) {
        let now = Self::of(sandbox);
        self.taking(&now, |fact| matches!(fact, Fact::RemoteRef(_)))
            .assert_is(&now);
    }
}

impl Sandbox {
    /// A repository in which `script` has run and the phase `work` has begun, and its baseline.
    pub fn begun(script: &str) -> (Self, State) {
        let sandbox = Self::repo();
        sandbox.sh(script);
        let baseline = sandbox.begin();
        (sandbox, baseline)
    }

    pub fn begin(&self) -> State {
        let baseline = State::of(self);
        self.run(&["phase", "begin", "work"]).exits(0);
        baseline
    }

    pub fn roll_back(&self) -> Ran {
        self.json(&["phase", "rollback", "--reason", "it failed"])
    }

    pub fn restore(&self) -> Ran {
        self.json(&["phase", "restore"])
    }

    pub fn records(&self) -> usize {
        fs::read_to_string(self.dir.join("STATE.md"))
            .unwrap_or_default()
            .matches("## Failure record")
            .count()
    }

    /// Plays a failed phase, and asserts that rollback and restore are both exact.
    #[track_caller]
    pub fn round_trip(&self, baseline: &State, phase: &str) {
        self.sh(phase);
        let failed = State::of(self);
        assert_eq!(
            self.roll_back().exits(0).summary()["outcome"],
            "rolled-back"
        );
        baseline.holds_in(self);
        self.restore().exits(0);
        failed.holds_in(self);
    }

    /// A sandbox with the same repository, which is quicker than running git again.
    pub fn copy(&self) -> Self {
        let copy = Self::new();
        copy_tree(&self.dir, &copy.dir);
        copy
    }
}

pub fn copy_tree(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target).unwrap();
            fs::set_permissions(target, entry.metadata().unwrap().permissions()).unwrap();
        } else if entry.path_is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path()).unwrap(), target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}
