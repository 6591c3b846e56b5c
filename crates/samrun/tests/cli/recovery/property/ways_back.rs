//! Goes back in a random way, and judges the result by the tests' own reading of the repository.

use super::super::state::{Fact, State};
use super::case::{Case, Known};
use super::ingredients::{PATHS, REASONS};
use super::writer::{FILES, STYLES, Style, Writer};
use crate::common::Ran;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

enum Way {
    Rollback(State),
    RollbackTo(Known),
    Restore(Known),
    RestorePaths(Known, Vec<PathBuf>),
    Undo(Known, Known),
}

fn is_related(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

fn is_folder(value: Option<&[u8]>) -> bool {
    value.is_some_and(|mode| mode.starts_with(b"4"))
}

fn changed_paths<'a>(old: &'a State, new: &'a State) -> Vec<&'a Path> {
    let paths = old
        .differences(new)
        .into_iter()
        .filter_map(|fact| match fact {
            Fact::File(path) => Some(path.as_path()),
            _ => None,
        });
    paths.collect()
}

impl Way {
    fn name(&self) -> &'static str {
        match self {
            Self::Rollback(_) => "rollback",
            Self::RollbackTo(_) => "rollback --to",
            Self::Restore(_) => "restore",
            Self::RestorePaths(..) => "restore of paths",
            Self::Undo(..) => "undo",
        }
    }

    fn args(&self) -> Vec<OsString> {
        let words = match self {
            Self::Rollback(_) => vec!["rollback", "--reason", "failed"],
            Self::RollbackTo(task) => vec!["rollback", "--reason", "failed", "--to", &task.name],
            Self::Restore(point) => vec!["restore", &point.name],
            Self::RestorePaths(point, _) => vec!["restore", &point.name, "--"],
            Self::Undo(from, to) => vec!["undo", &from.name, &to.name],
        };
        let mut args: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        if let Self::RestorePaths(_, paths) = self {
            args.extend(paths.iter().map(OsString::from));
        }
        args
    }

    /// Whether the state gives this way a cause to change nothing and exit so.
    fn may_refuse(&self, status: i32, before: &State) -> bool {
        match (self, status) {
            (Self::RestorePaths(point, paths), 2) => paths.iter().any(|path| {
                let fact = Fact::File(path.clone());
                point.state.get(&fact).is_none() && before.get(&fact).is_none()
            }),
            // A conflict needs a later change at, above or below a path that is to be taken back.
            (Self::Undo(from, to), 3) => {
                let later = changed_paths(&to.state, before);
                let mut undone = changed_paths(&from.state, &to.state).into_iter();
                undone.any(|path| later.iter().any(|other| is_related(path, other)))
            }
            _ => false,
        }
    }

    /// The state that must follow. Where more than one is right, it takes the fact from `after`.
    fn expected(&self, before: &State, after: &State) -> State {
        match self {
            Self::Rollback(state) | Self::RollbackTo(Known { state, .. }) => state.clone(),
            // Branches, tags and stash entries that were made since may stay.
            Self::Restore(Known { state, .. }) => state.taking(after, |fact| {
                matches!(fact, Fact::Ref(_) | Fact::RemoteRef(_) | Fact::Stash)
                    && state.branch().as_ref() != Some(fact)
            }),
            Self::RestorePaths(point, paths) => before.taking(&point.state, |fact| {
                let Fact::File(path) = fact else {
                    return false;
                };
                let is_needed_folder = |named: &PathBuf| {
                    let named = Fact::File(named.clone());
                    point.state.get(&named).is_some() && !is_folder(before.get(fact))
                };
                paths.iter().any(|named| {
                    path.starts_with(named) || (named.starts_with(path) && is_needed_folder(named))
                })
            }),
            Self::Undo(from, to) => {
                let undone = changed_paths(&from.state, &to.state);
                let later = changed_paths(&to.state, before);
                let is_near = |fact: &Fact, paths: &[&Path]| matches!(fact, Fact::File(path) if paths.iter().any(|other| is_related(path, other)));
                let is_undone = |fact: &Fact| matches!(fact, Fact::File(path) if undone.contains(&path.as_path()));

                let merged = |fact: &Fact| is_near(fact, &undone) && is_near(fact, &later);
                before.taking(&from.state, is_undone).taking(after, merged)
            }
        }
    }
}

impl Case<'_> {
    fn pick_way(&mut self, baseline: &State) -> Way {
        let point = self.random.choice(&self.points).cloned();
        let task = self.random.choice(&self.tasks).cloned();
        match (self.random.u8(..8), point, task) {
            (0..3, _, Some(task)) => Way::RollbackTo(task),
            (0..4, Some(_), _) if self.points.len() > 1 => {
                let from = self.random.usize(..self.points.len() - 1);
                let to = self.random.usize(from + 1..self.points.len());
                Way::Undo(self.points[from].clone(), self.points[to].clone())
            }
            (2..5, Some(point), _) => Way::Restore(point),
            (5..8, Some(point), _) => {
                let count = self.random.usize(1..3);
                let paths = self.random.choose_multiple(PATHS, count).into_iter();
                Way::RestorePaths(
                    point,
                    paths.map(|path| OsStr::from_bytes(path).into()).collect(),
                )
            }
            _ => Way::Rollback(baseline.clone()),
        }
    }

    pub fn go_back(&mut self, baseline: &State) {
        let way = self.pick_way(baseline);
        if matches!(way, Way::Rollback(_)) && self.random.u8(..6) == 0 && self.is_refused(&way) {
            return;
        }
        let before = State::of(&self.sandbox);
        let other = self
            .layout
            .has_worktree
            .then(|| State::of_files(&self.sandbox.outside("other")));

        if self.random.u8(..6) == 0 {
            let mut args = way.args();
            args.insert(1, "--dry-run".into());
            let ran = self.samrun(&args);
            assert!(
                ran.status == 0 || way.may_refuse(ran.status, &before),
                "{ran:?}"
            );
            before.assert_is(&State::of(&self.sandbox));
            self.met.push("a dry run");
        }

        if self.random.u8(..4) == 0 {
            self.go_beside_a_writer(&way, &before);
        } else {
            let ran = self.samrun(&way.args());
            self.judge(&way, &ran, &before, |_| false);
        }

        if let Some(other) = other {
            other.assert_is(&State::of_files(&self.sandbox.outside("other")));
        }
    }

    /// Gives a rollback a reason to refuse, and says whether that took effect.
    fn is_refused(&mut self, way: &Way) -> bool {
        let said = self.play(1..2, &[REASONS]);
        let Some(reason) = said.lines().find_map(|line| line.strip_prefix("reason: ")) else {
            return false;
        };

        let before = State::of(&self.sandbox);
        self.samrun(&way.args()).exits(3).says(reason);
        before.assert_is(&State::of(&self.sandbox));
        assert_eq!(self.sandbox.records(), 1);
        self.met.push("rollback, refused");
        true
    }

    /// Judges the state now, and then that the point of what was replaced brings all of it back.
    fn judge(&mut self, way: &Way, ran: &Ran, before: &State, is_written: impl Fn(&Fact) -> bool) {
        let after = State::of(&self.sandbox);
        if way.may_refuse(ran.status, before) {
            return before.taking(&after, &is_written).assert_is(&after);
        }
        let is_incomplete = ran.status == 4
            && FILES
                .iter()
                .any(|file| is_written(&Fact::File(file.into())) && ran.stdout.contains(file));
        assert!(ran.status == 0 || is_incomplete, "{ran:?}");

        let expected = way.expected(before, &after);
        let stays = |fact: &Fact| match fact {
            // They come back only with a remote's configuration.
            Fact::RemoteRef(_) => !self.transcript.contains("git remote remove"),
            Fact::Ref(name) if name.starts_with("refs/heads/other") => true,
            // Beside another worktree, a ref may be left for want of evidence, if it is named.
            Fact::Ref(name) => {
                self.layout.has_worktree
                    && after.get(fact) == before.get(fact)
                    && ran.stdout.contains(name)
            }
            _ => false,
        };
        let is_shared_stash = |fact: &Fact| *fact == Fact::Stash && self.layout.has_worktree;
        let expected = expected.taking(before, stays);
        expected
            .taking(&after, |fact| is_written(fact) || is_shared_stash(fact))
            .assert_is(&after);
        check_others_stash(before, &after);
        self.check_objects();
        self.met.push(way.name());

        let saved = ran.summary()["saved"].as_str().map(str::to_owned);
        let Some(saved) = saved else {
            return before.taking(&after, &is_written).assert_is(&after);
        };
        self.samrun(&["restore", &saved]).exits(0);
        let again = State::of(&self.sandbox);
        before.taking(&again, &is_written).assert_is(&again);
    }

    /// The index and the refs are worth nothing without their objects.
    fn check_objects(&self) {
        if self.transcript.contains("prune") {
            self.sandbox
                .sh("git fsck --connectivity-only --no-dangling --no-reflogs");
        }
    }

    fn go_beside_a_writer(&mut self, way: &Way, before: &State) {
        let style = *self.random.choice(STYLES).unwrap();
        let file = self.random.choice(FILES).unwrap();
        self.transcript += &format!("# meanwhile another process writes {file}: {style:?}\n");

        let writer = Writer::start(
            style,
            self.sandbox.dir.join(file),
            self.sandbox.outside("draft"),
        );
        let ran = self.samrun(&way.args());
        let mut missing = writer.stop();
        let mut look = |case: &Self| {
            let text = std::fs::read_to_string(case.sandbox.dir.join(file)).unwrap_or_default();
            let found: std::collections::HashSet<_> = text.split_inclusive('\n').collect();
            missing.retain(|line| !found.contains(line.as_str()));
            missing.len()
        };

        // Every line is on disk or in a point that the rollback or restore made.
        let mut lost = look(self);
        if style == Style::HoldsOpen {
            assert_eq!(lost, 0, "a file that was open was replaced");
            self.met.push("a file held open");
        }
        let points = if lost > 0 {
            self.samrun(&["saved"]).exits(0).events("saved")
        } else {
            Vec::new()
        };
        self.judge(way, &ran, before, |fact| *fact == Fact::File(file.into()));

        for point in points.iter().rev() {
            if point["reason"] == "concurrent" {
                self.met
                    .push("a write between the snapshot and the replacement");
            }
            if lost > 0 {
                self.samrun(&["restore", point["id"].as_str().unwrap(), "--", file]);
                lost = look(self);
            }
        }
        assert_eq!(lost, 0, "lines are neither on disk nor in a point");
    }
}

/// No entry of the second worktree's comes or goes. One that the ref still named, though its log had
/// expired, may be listed again.
fn check_others_stash(before: &State, after: &State) {
    let unlogged = before.get(&Fact::Stash).unwrap_or_default();
    let mut entries = others_stash(after);
    entries.retain(|entry| entry.split(' ').next().map(str::as_bytes) != Some(unlogged));
    assert_eq!(entries, others_stash(before));
}

/// The stash entries that were made in the second worktree.
fn others_stash(state: &State) -> Vec<String> {
    let stash = String::from_utf8_lossy(state.get(&Fact::Stash).unwrap_or_default());
    stash
        .lines()
        .filter(|entry| entry.contains(": other-"))
        .map(str::to_owned)
        .collect()
}
