//! The tests' own reading of a repository, which shares no code with the rollback that it judges.

use crate::common::{Ran, Sandbox};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const OPERATIONS: [&str; 7] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_START",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

/// Files with their modes, the index, HEAD, refs, stash and configuration; all but `STATE.md`.
pub struct State(BTreeMap<String, Vec<u8>>);

impl State {
    pub fn of(sandbox: &Sandbox) -> Self {
        let (top, mut facts) = (&sandbox.dir, BTreeMap::new());
        let entries = walkdir::WalkDir::new(top).min_depth(1).into_iter();
        let is_judged = |entry: &walkdir::DirEntry| {
            entry.depth() > 1 || (entry.file_name() != ".git" && entry.file_name() != "STATE.md")
        };
        for entry in entries.filter_entry(is_judged).map(Result::unwrap) {
            let mut fact =
                format!("{:o} ", entry.metadata().unwrap().permissions().mode()).into_bytes();
            if entry.file_type().is_file() {
                fact.extend(fs::read(entry.path()).unwrap());
            } else if entry.path_is_symlink() {
                fact.extend(
                    fs::read_link(entry.path())
                        .unwrap()
                        .into_os_string()
                        .into_encoded_bytes(),
                );
            }
            facts.insert(
                format!("{:?}", entry.path().strip_prefix(top).unwrap()),
                fact,
            );
        }
        for name in [
            "HEAD",
            "index",
            "config",
            "info/exclude",
            "hooks/pre-commit",
        ]
        .iter()
        .chain(&OPERATIONS)
        {
            let path = top.join(".git").join(name);
            if path.exists() {
                facts.insert(format!(".git/{name}"), fs::read(path).unwrap_or_default());
            }
        }
        let git = |args: &[&str]| {
            Ran::from(sandbox.command("git").args(args).output().unwrap())
                .exits(0)
                .stdout
        };
        let refs = git(&[
            "for-each-ref",
            "--format=%(refname) %(objectname) %(objecttype) %(HEAD)",
        ]);
        if refs.contains("refs/stash") {
            facts.insert(
                "stash".into(),
                git(&["log", "-g", "--format=%H %gs", "refs/stash", "--"]).into(),
            );
        }
        facts.insert("refs".into(), refs.into());
        Self(facts)
    }

    /// Asserts that the repository is in this state now.
    #[track_caller]
    pub fn holds_in(&self, sandbox: &Sandbox) {
        let now = Self::of(sandbox);
        let names: BTreeSet<_> = self.0.keys().chain(now.0.keys()).collect();
        let differing = names
            .into_iter()
            .filter(|name| self.0.get(*name) != now.0.get(*name))
            .map(|name| {
                let [was, is] = [self, &now]
                    .map(|state| state.0.get(name).map(|fact| String::from_utf8_lossy(fact)));
                format!("{name}: expected {was:?}, found {is:?}")
            });
        let differing: Vec<_> = differing.collect();
        assert!(differing.is_empty(), "{}", differing.join("\n"));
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
