//! The one way back: check that it is safe, save, restore, verify, and only then write the record.
//!
//! Each step compares the disk with where it should be, so a killed rollback simply runs again.

use crate::escalation::refusal;
use crate::history::{Journey, Obstacle};
use crate::phase::{BY_HAND, Done, Open, Pending, Recovery};
use crate::refs::Wanted;
use crate::repo::{as_path, shown};
use crate::saved::Reason;
use crate::snapshot::{Area, Purpose, Snapshot, is_empty_folder};
use samrun_core::scenario::Outcome;
use samrun_core::{Error, ErrorKind, Result};
use samrun_sam::record::{self, Record};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

/// Why a phase failed.
#[derive(Clone, Copy, Debug)]
pub struct Failed<'a> {
    pub task: Option<&'a str>,
    pub reason: &'a str,
}

/// How a phase or a pipeline ended.
#[derive(Clone, Debug)]
pub struct Ending {
    pub outcome: Outcome,
    /// The id of the failed state.
    pub saved: Option<String>,
    pub packet: Option<PathBuf>,
    /// The file that holds the record.
    pub record: Option<PathBuf>,
    /// What stands in the way, or what is left to restore.
    pub problems: Vec<String>,
    /// What a person should do.
    pub advice: Option<String>,
    /// Large ignored paths that no rollback covers.
    pub uncovered: Vec<String>,
}

impl Ending {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            saved: None,
            packet: None,
            record: None,
            problems: Vec::new(),
            advice: None,
            uncovered: Vec::new(),
        }
    }
}

/// What a rollback would do.
pub struct Preview {
    pub changes: Vec<String>,
    pub ending: Ending,
}

/// A way back that has been found safe.
pub(crate) struct Route {
    base: Rc<Snapshot>,
    now: Snapshot,
    wanted: Wanted,
}

fn gone(cause: &dyn std::fmt::Display) -> Obstacle {
    Obstacle::undetermined(format!("the baseline is gone: {cause}"), BY_HAND)
}

/// Paths outside the baseline that are gone. An emptied folder is gone too.
fn vanished(recovery: &Recovery, base: &Snapshot) -> Vec<String> {
    let is_gone = |path: &&Vec<u8>| {
        let full = recovery.repo.top.join(as_path(path));
        full.symlink_metadata().is_err() || is_empty_folder(&full)
    };
    let large = base
        .uncovered
        .iter()
        .filter(is_gone)
        .map(|path| (path, "too large for the baseline"));
    // `git worktree remove` spares uncommitted work and unlists the tree; `rm -rf` does neither.
    let is_listed = |path: &&Vec<u8>| {
        recovery
            .repo
            .lists_worktree(&recovery.repo.top.join(as_path(path)))
    };
    let trees = base
        .nested
        .iter()
        .filter(is_gone)
        .filter(is_listed)
        .map(|path| (path, "another work tree"));
    large
        .chain(trees)
        .map(|(path, what)| format!("{}: it has vanished, and was {what}", shown(path)))
        .collect()
}

impl Recovery {
    /// Checks the way back to a snapshot of the open phase.
    pub(crate) fn route(
        &self,
        open: &Open,
        to: u64,
        purpose: Purpose,
    ) -> Result<Result<Route, Obstacle>> {
        let unknown = |error: Error| {
            Obstacle::undetermined(format!("the state cannot be determined: {error}"), BY_HAND)
        };
        let base = match self.snapshot(to) {
            Ok(base) => base,
            Err(error) => return Ok(Err(gone(&error))),
        };
        if open.staged && self.repo.top == self.home.top {
            return Ok(Err(gone(&"the staging worktree was removed")));
        }
        if let Err(error) = self.check_unlocked(base.refs.branch()) {
            return Ok(Err(Obstacle::undetermined(
                error.message,
                error.hint.unwrap_or_default(),
            )));
        }
        let now = self
            .capture(purpose, &base, &self.newest())
            .map_err(|error| Error {
                message: format!(
                    "the failed state cannot be saved, so nothing was undone: {}",
                    error.message
                ),
                ..error
            })?;
        if let Some(path) = base.damaged(&now, &self.store) {
            return Ok(Err(gone(&format!("its copy of {path} is damaged"))));
        }
        if purpose != Purpose::Look {
            self.store
                .return_objects(&self.repo, &base.objects, &now.objects)?;
        }
        let check = || -> Result<_> {
            let journey = Journey::new(&self.repo, &base, &now)?;
            let obstacle = journey.obstacle(&journey.commits()?, open.email.as_deref())?;
            Ok(obstacle.map_or_else(|| Ok(journey.way_back()), Err))
        };
        let mut checked = check();
        if purpose == Purpose::Look && !matches!(checked, Ok(Ok(_))) {
            // With the baseline's commits pruned, all of history looks like the phase's.
            let returned = self.store.return_objects(&self.repo, &base.objects, &[]);
            checked = returned.map_or(checked, |()| check());
        }
        Ok(checked
            .unwrap_or_else(|error| Err(unknown(error)))
            .map(|wanted| Route { base, now, wanted }))
    }

    /// `target` with what must outlive a rollback: attempt logs, kept files and other work trees.
    fn with_survivors(&self, target: &Rc<Snapshot>, now: &Snapshot) -> Rc<Snapshot> {
        let files = now
            .area(Area::Work)
            .iter()
            .filter(|entry| entry.has_bytes())
            .map(|entry| entry.path.as_slice());
        let logs = files.filter(|path| self.is_kept(path));
        let nested = now
            .nested
            .iter()
            .map(Vec::as_slice)
            .filter(|path| !path.starts_with(b".git/"));
        // Only `restore` leaves out more than its target did, and it lists those paths last.
        let large = now
            .uncovered
            .iter()
            .skip(target.uncovered.len())
            .map(Vec::as_slice);
        let survivors: Vec<_> = logs.chain(nested).chain(large).collect();
        let mut target = target.clone();
        if !survivors.is_empty() {
            Rc::make_mut(&mut target).adopt(now, survivors);
        }
        target
    }

    pub(crate) fn is_kept(&self, path: &[u8]) -> bool {
        (path.starts_with(b"docs/stories/") && samrun_sam::attempt::is_log(as_path(path)))
            || self
                .settings
                .keep
                .iter()
                .any(|kept| kept.as_os_str().as_bytes() == path)
    }

    /// Turns `now`, which is saved, into `target`; returns what is still wrong on a second look.
    pub(crate) fn replace(
        &self,
        now: &Snapshot,
        target: &Rc<Snapshot>,
        wanted: &Wanted,
    ) -> Result<Vec<String>> {
        let target = self.with_survivors(target, now);
        // Configuration first, so that git works as it did when the refs are written.
        let areas = [Area::Shared, Area::Work, Area::Own].into_iter();
        let mut left: Vec<_> = areas
            .flat_map(|area| target.restore(now, area, &self.repo, &self.store))
            .collect();
        left.extend(
            self.repo
                .write_refs(&now.refs, wanted, "samrun: restore")
                .err()
                .map(|error| error.to_string()),
        );
        if left.is_empty() {
            let after = self.capture(Purpose::Look, now, now)?;
            let unmet = target
                .unmet(&after)
                .into_iter()
                .chain(wanted.unmet(&after.refs));
            left.extend(unmet.map(|step| format!("could not {step}")));
        }
        self.keep_records(target.records)?;
        Ok(left)
    }

    /// Saves and undoes all that followed the first `tasks` tasks of the phase, which stays open.
    /// Returns the id of what was saved, if anything had changed. An obstacle is a refusal.
    pub fn rewind(
        &self,
        tasks: usize,
        reason: Reason,
        task: Option<&str>,
    ) -> Result<Option<String>> {
        let mut open = self.open_phase()?;
        let whole = open.clone();
        open.done.truncate(tasks);
        let route = self.route(&open, open.boundary(), Purpose::Save)?;
        let Route { base, now, wanted } =
            route.map_err(|obstacle| Error::refused(obstacle.found).hint(obstacle.advice))?;
        let mut saved = None;
        if !self.with_survivors(&base, &now).unmet(&now).is_empty()
            || !wanted.unmet(&now.refs).is_empty()
        {
            let now = self.keep(now)?;
            saved = Some(self.save(&now, reason, &whole, base.id, task)?);
            let left = self.replace(&now, &base, &wanted)?;
            if !left.is_empty() {
                let error =
                    Error::system(format!("could not undo the attempt:\n{}", left.join("\n")));
                return Err(error.hint("mend the cause, then run `samrun phase rollback`"));
            }
        }
        if open.done.len() != whole.done.len() {
            self.write_phase(&open)?;
        }
        Ok(saved)
    }

    /// Brings back, uncommitted, the files that a task of a rolled-back phase changed. Says whether
    /// it did: it does not where those states were pruned, or any of the files started out otherwise.
    pub fn bring_back(&self, done: &Done) -> Result<bool> {
        let (Ok(before), Ok(after)) = (self.snapshot(done.before), self.snapshot(done.after))
        else {
            return Ok(false);
        };
        let now = self.snapshot(self.open_phase()?.boundary())?;
        let mut changes = crate::snapshot::diff(before.area(Area::Work), after.area(Area::Work));
        changes.retain(|change| !self.is_kept(change.path));
        let starts_alike =
            changes.iter().all(
                |change| match (change.old, now.find(Area::Work, change.path)) {
                    (Some(then), Some(now)) => then.same_content(now),
                    (None, Some(now)) => {
                        !now.has_bytes() && change.new.is_some_and(|new| new.kind == now.kind)
                    }
                    (then, None) => then.is_none(),
                },
            );
        let mut target = Snapshot::clone(&now);
        target.adopt(&after, changes.iter().map(|change| change.path));
        if !starts_alike || target.damaged(&now, &self.store).is_some() {
            return Ok(false);
        }
        match target
            .restore(&now, Area::Work, &self.repo, &self.store)
            .as_slice()
        {
            [] => Ok(true),
            left => Err(Error::system(format!(
                "could not reuse `{}`:\n{}",
                done.task,
                left.join("\n")
            ))),
        }
    }

    /// What `roll_back` would do. At most it puts back objects that git has pruned.
    pub fn preview(&self) -> Result<Preview> {
        let route = match self.open_phase() {
            Ok(open) => self.route(&open, open.baseline, Purpose::Look)?,
            Err(error) if error.kind != ErrorKind::Input => Err(gone(&error)),
            Err(error) => return Err(error),
        };
        Ok(match route {
            Err(obstacle) => Preview {
                changes: Vec::new(),
                ending: refusal(obstacle),
            },
            Ok(Route { base, now, wanted }) => {
                let mut changes = self.with_survivors(&base, &now).unmet(&now);
                changes.extend(wanted.unmet(&now.refs));
                Preview {
                    changes,
                    ending: self.rolled_back(&base, Vec::new()),
                }
            }
        })
    }

    fn rolled_back(&self, base: &Snapshot, mut problems: Vec<String>) -> Ending {
        problems.extend(vanished(self, base));
        let outcome = if problems.is_empty() {
            Outcome::RolledBack
        } else {
            Outcome::Incomplete
        };
        Ending {
            problems,
            uncovered: base.uncovered.iter().map(|path| shown(path)).collect(),
            ..Ending::new(outcome)
        }
    }

    /// T-2: restores the baseline and closes the phase. Where that is not safe, T-3.
    pub fn roll_back(&mut self, failed: Failed) -> Result<Ending> {
        let mut open = match self.open_phase() {
            Ok(open) => open,
            Err(error) if error.kind != ErrorKind::Input => {
                return self.refuse(failed, gone(&error));
            }
            Err(error) if self.phase().is_err() => return Err(error),
            Err(error) => return self.already_rolled_back()?.ok_or(error),
        };
        let Route {
            base,
            now,
            mut wanted,
        } = match self.route(&open, open.baseline, Purpose::Save)? {
            Ok(route) => route,
            Err(obstacle) => return self.refuse(failed, obstacle),
        };
        let now = self.keep(now)?;
        let pending = match open.pending.clone() {
            Some(pending) => {
                // What the first try left may hold a person's edits, and no longer shows whose refs are whose.
                if !now.same_state(&base) {
                    self.save(&now, Reason::Interrupted, &open, base.id, failed.task)?;
                }
                wanted.refs.extend(pending.wanted.refs.clone());
                wanted.stash.clone_from(&pending.wanted.stash);
                pending
            }
            None => {
                let saved = self.save(&now, Reason::Rollback, &open, base.id, failed.task)?;
                let action = format!(
                    "Restored and verified the state before the phase. The failed state is saved as {saved}."
                );
                let record = self.new_record(
                    "T-2",
                    &open.name,
                    failed,
                    self.artifacts(&base, &now),
                    action,
                );
                open.pending = Some(Pending {
                    saved: saved.clone(),
                    wanted: wanted.clone(),
                    record: record.clone(),
                });
                self.write_phase(&open)?;
                Pending {
                    saved,
                    wanted: wanted.clone(),
                    record,
                }
            }
        };
        let left = self.replace(&now, &base, &wanted)?;
        // A vanished path is past help; anything else may yield to another try.
        let finished = left.is_empty();
        let mut ending = Ending {
            saved: Some(pending.saved.clone()),
            ..self.rolled_back(&base, left)
        };
        let mut record = pending.record;
        if let Some(first) = ending.problems.first() {
            record.action = format!(
                "The rollback is incomplete ({first}). The failed state is saved as {}.",
                pending.saved
            );
            ending.advice = Some(match finished {
                true => {
                    "make those paths again; `protect` adds a large ignored path to the baseline"
                        .into()
                }
                false => "mend the cause, then run `samrun phase rollback` again".into(),
            });
        }
        ending.record = Some(self.record(record)?);
        if finished {
            self.close()?;
            if open.staged {
                self.drop_stage(None)?;
            }
        }
        Ok(ending)
    }

    /// A rollback that was killed after its last write succeeds when run again.
    fn already_rolled_back(&self) -> Result<Option<Ending>> {
        let states = self.saved()?;
        let last = states
            .iter()
            .rfind(|saved| saved.reason != Reason::Interrupted);
        let Some(saved) =
            last.filter(|saved| saved.reason == Reason::Rollback && !saved.phase.staged)
        else {
            return Ok(None);
        };
        let base = self.snapshot(saved.successor)?;
        let now = self.capture(Purpose::Look, &base, &self.newest())?;
        let state_file = self.state_file();
        let target = self.with_survivors(&base, &now);
        let untouched = (&now.refs.head, now.refs.commit())
            == (&base.refs.head, base.refs.commit())
            && target
                .changes_from(&now, Area::Work)
                .iter()
                .all(|change| state_file.starts_with(as_path(change.path)));
        Ok(untouched.then(|| Ending {
            saved: Some(saved.id.clone()),
            record: Some(state_file),
            ..self.rolled_back(&base, Vec::new())
        }))
    }

    pub(crate) fn artifacts(&self, base: &Snapshot, now: &Snapshot) -> Vec<String> {
        let changes = now
            .file_changes(base)
            .into_iter()
            .filter(|change| !self.is_kept(change.path));
        changes.map(|change| shown(change.path)).collect()
    }

    pub(crate) fn new_record(
        &self,
        tier: &str,
        phase: &str,
        failed: Failed,
        artifacts: Vec<String>,
        action: String,
    ) -> Record {
        let (task, reason) = (failed.task.map(str::to_owned), failed.reason.to_owned());
        Record {
            timestamp: record::now(),
            tier: tier.into(),
            phase: phase.into(),
            task,
            artifacts,
            reason,
            action,
        }
    }
}
