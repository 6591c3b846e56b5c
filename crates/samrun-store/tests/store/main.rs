//! The store against real files and processes. What needs git is tested through the command line.

mod coverage;
mod damage;
mod growth;
mod sweeping;
mod writing;

use samrun_store::{Area, Coverage, Job, Large, Place, Snapshot, Store, Why, Written};
use std::cell::Cell;
use std::path::PathBuf;
use std::process::Command;

/// A work tree with a `.git` folder, in which the paths of `ignored` count as ignored.
struct Tree {
    _dir: tempfile::TempDir,
    place: Place,
    ignored: Vec<PathBuf>,
    exclude: Vec<String>,
    times_asked: Cell<usize>,
}

impl Tree {
    fn new(script: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap().join("top");
        std::fs::create_dir_all(top.join(".git")).unwrap();

        let tree = Self {
            _dir: dir,
            place: Place {
                git_dir: top.join(".git"),
                common_dir: top.join(".git"),
                top,
            },
            ignored: Vec::new(),
            exclude: Vec::new(),
            times_asked: Cell::new(0),
        };
        tree.sh(script);
        tree
    }

    fn ignoring(mut self, paths: &[&str]) -> Self {
        self.ignored = paths.iter().map(PathBuf::from).collect();
        self
    }

    fn path(&self, path: &str) -> PathBuf {
        self.place.top.join(path)
    }

    fn sh(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        let ran = bash
            .args(["-ec", script])
            .current_dir(&self.place.top)
            .output()
            .unwrap();
        assert!(ran.status.success(), "{script}: {ran:?}");
        String::from_utf8_lossy(&ran.stdout).trim_end().to_owned()
    }

    /// A new one each time, as each command has.
    fn store(&self) -> Store {
        Store::new(self.path(".git/samrun"), false)
    }

    fn snapshot(&self, store: &Store, large: Large) -> Snapshot {
        let ignored = || {
            self.times_asked.set(self.times_asked.get() + 1);
            Ok(self.ignored.clone())
        };
        let coverage = Coverage {
            exclude: std::slice::from_ref(&self.exclude),
            protect: &[],
            other_worktrees: &[],
            own_worktrees: &[],
            large,
            force: true,
            ignored: &ignored,
        };
        store.snapshot(&self.place, &coverage).unwrap()
    }

    fn save(&self) -> samrun_store::Saved {
        let store = self.store();
        store.save(&self.snapshot(&store, Large::ByRules)).unwrap()
    }

    /// Waits until no file is as new as the file system's clock, so that stat data can vouch for all.
    fn let_the_clock_tick(&self) {
        use std::os::unix::fs::MetadataExt;
        let now = || {
            std::fs::write(self.path("../tick"), "tick").unwrap();
            let facts = self.path("../tick").metadata().unwrap();
            (facts.ctime(), facts.ctime_nsec() / 20_000_000)
        };
        for _ in 0..2 {
            let start = now();
            while now() == start {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        }
    }

    /// Goes back to a saved snapshot. `meanwhile` runs after the present state has been saved.
    /// Also returns the snapshots of what had changed by then.
    fn go_back_while(&self, to: samrun_store::Id, meanwhile: &str) -> (Written, Vec<Snapshot>) {
        let store = self.store();
        let target = store.load(to).unwrap();
        let now = self.snapshot(&store, Large::AsIn(&target));
        store.save(&now).unwrap();
        self.sh(meanwhile);

        let mut late = Vec::new();
        let job = Job {
            now: &now,
            target: &target,
            changes: &store.changes(&now, &target).unwrap(),
            moves: &now.moves_to(&target),
            keeps_time: &|path| {
                self.ignored
                    .contains(&samrun_store::as_path(path).to_owned())
            },
            keep: &mut |snapshot, _| {
                late.push(store.load(store.save(snapshot)?.id)?);
                Ok(())
            },
        };
        let written = store.write(&self.place, job).unwrap();
        (written, late)
    }

    /// Goes back, and checks that nothing is left to do.
    fn go_back(&self, to: samrun_store::Id) -> Written {
        let (written, late) = self.go_back_while(to, "");
        assert!(written.failed.is_empty() && late.is_empty(), "{written:?}");

        let store = self.store();
        let target = store.load(to).unwrap();
        let after = self.snapshot(&store, Large::AsIn(&target));
        assert_eq!(store.changes(&after, &target).unwrap(), []);
        assert!(!after.has_leftovers());
        written
    }

    fn text_in(&self, snapshot: &Snapshot, path: &str) -> String {
        let store = self.store();
        let entry = store.find(snapshot, Area::Work, path.as_bytes()).unwrap();
        String::from_utf8(store.read(&entry.unwrap()).unwrap()).unwrap()
    }
}

fn reasons(left: &[samrun_store::LeftOut]) -> Vec<(&str, Why)> {
    let reasons = left
        .iter()
        .map(|left| (str::from_utf8(&left.path).unwrap(), left.why));
    reasons.collect()
}

fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
