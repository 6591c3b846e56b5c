//! Saved states: whatever an undo, a rollback or a restore replaced.

use crate::phase::{Open, Recovery};
use crate::refs::{LogEntry, Wanted};
use crate::repo::as_path;
use crate::snapshot::{Area, Kind, Purpose, Snapshot, uncovered};
use samrun_core::text::suggest;
use samrun_core::{Error, Result};
use samrun_sam::record;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// A failed phase.
    Rollback,
    /// A failed attempt.
    Attempt,
    /// What a crash left.
    Interrupted,
    /// What a restore replaced.
    Restore,
    /// A task's own commits, or what it staged, before samrun's one commit took their place.
    Fold,
    /// The start of a phase that ended well.
    Baseline,
    /// The staging worktree of a phase that ended well.
    Stage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub id: String,
    pub reason: Reason,
    pub time: String,
    pub task: Option<String>,
    /// HEAD's commit.
    pub head: Option<String>,
    /// The phase as it stood.
    pub phase: Open,
    pub(crate) snapshot: u64,
    /// The state that took its place.
    pub(crate) successor: u64,
}

impl Recovery {
    /// Lists a snapshot that is already in the store, and returns its id.
    pub(crate) fn save(
        &self,
        state: &Snapshot,
        reason: Reason,
        phase: &Open,
        successor: u64,
        task: Option<&str>,
    ) -> Result<String> {
        let time = record::now();
        let stem: String = time
            .replace('T', "-")
            .chars()
            .enumerate()
            .filter(|(at, letter)| letter.is_ascii_digit() || *at == 10)
            .map(|(_, letter)| letter)
            .collect();
        let taken = self.store.list("saved");
        let is_free = |id: &String| !taken.contains(&format!("{id}.json"));
        let id = (1..)
            .map(|number| format!("{stem}-{number}"))
            .find(is_free)
            .unwrap_or(stem);
        let saved = Saved {
            id: id.clone(),
            reason,
            time,
            task: task.map(str::to_owned),
            head: state.refs.commit().map(str::to_owned),
            phase: Open {
                pending: None,
                ..phase.clone()
            },
            snapshot: state.id,
            successor,
        };
        self.store
            .write_json(&format!("saved/{id}.json"), &saved)
            .map(|()| id)
    }

    /// Oldest first.
    pub fn saved(&self) -> Result<Vec<Saved>> {
        let names = self
            .store
            .list("saved")
            .into_iter()
            .filter(|name| name.ends_with(".json"));
        let states =
            names.filter_map(|name| self.store.read_json(&format!("saved/{name}")).transpose());
        let mut states: Vec<Saved> = states.collect::<Result<_>>()?;
        states.sort_by_key(|saved| saved.snapshot);
        Ok(states)
    }

    /// The state of that id; without one, what the last rollback saved.
    pub fn find_saved(&self, id: Option<&str>) -> Result<Saved> {
        let states = self.saved()?;
        let fits =
            |saved: &&Saved| id.map_or(saved.reason == Reason::Rollback, |id| saved.id == id);
        states.iter().rfind(fits).cloned().ok_or_else(|| match id {
            Some(id) if !states.is_empty() => {
                Error::input(format!("there is no saved state `{id}`")).hint(suggest(
                    id,
                    states.iter().rev().map(|saved| saved.id.as_str()),
                ))
            }
            _ => Error::input("no rollback has saved a state here")
                .hint("`samrun phase saved` lists all states"),
        })
    }

    /// Brings a saved state back, and returns the id under which the present one was saved.
    pub fn restore(&mut self, saved: &Saved) -> Result<String> {
        let (state, successor) = (
            self.snapshot(saved.snapshot)?,
            self.snapshot(saved.successor)?,
        );
        let open = self.phase()?;
        match (&open, saved.phase.staged) {
            (Some(open), staged) if open.staged != staged => {
                let error = Error::refused(format!(
                    "the phase `{}` is open in another work tree",
                    open.name
                ));
                return Err(error.hint("end it or roll it back first"));
            }
            (None, true) => self.make_stage()?,
            _ => {}
        }
        self.check_unlocked(state.refs.branch())?;
        let now =
            self.keep(self.capture(Purpose::Save, &self.reach_of(&state), &self.newest())?)?;
        if let Some(path) = state.damaged(&now, &self.store) {
            return Err(Error::system(format!(
                "the saved bytes of {path} are damaged; nothing was changed"
            )));
        }
        if now.sibling_heads.contains(&state.refs.head)
            && state.refs.branch().is_some()
            && now.refs.head != state.refs.head
        {
            let error =
                Error::refused("another work tree has checked out the saved state's branch");
            return Err(error.hint("switch that work tree to another branch, then try again"));
        }
        let replaced = self.save(&now, Reason::Restore, &saved.phase, state.id, None)?;
        self.store
            .return_objects(&self.repo, &state.objects, &now.objects)?;
        let left = self.replace(
            &now,
            &state,
            &way_forward(&state, &successor, &now, saved.reason),
        )?;
        if !left.is_empty() {
            let error = Error::system(format!(
                "could not restore everything:\n{}",
                left.join("\n")
            ));
            return Err(error.hint(format!("what was here before is saved as {replaced}")));
        }
        if (saved.reason == Reason::Rollback || saved.phase.staged)
            && open.is_none_or(|open| open.reopened)
        {
            self.open(&Open {
                reopened: true,
                ..saved.phase.clone()
            })?;
        }
        Ok(replaced)
    }

    /// The paths that restoring `state` leaves alone: its own, and large ignored ones made since.
    fn reach_of(&self, state: &Snapshot) -> Snapshot {
        let is_unrelated = |path: &Vec<u8>| {
            let held = |part: &Path| state.find(Area::Work, part.as_os_str().as_encoded_bytes());
            let path = as_path(path);
            held(path).is_none()
                && path
                    .ancestors()
                    .filter_map(held)
                    .all(|parent| parent.kind == Kind::Dir)
                && !state
                    .uncovered
                    .iter()
                    .any(|known| path.starts_with(as_path(known)))
        };
        // Where git cannot list them, they are saved like any other path.
        let large = uncovered(&self.repo, &self.settings.protect).unwrap_or_default();
        let uncovered = state
            .uncovered
            .iter()
            .cloned()
            .chain(large.into_iter().filter(is_unrelated));
        Snapshot {
            uncovered: uncovered.collect(),
            nested: state.nested.clone(),
            ..Snapshot::default()
        }
    }

    /// Deletes saved states for good, but for one that an unfinished rollback still needs.
    pub fn prune(&self, doomed: &[Saved]) -> Result<Vec<String>> {
        let needed = self
            .phase()?
            .and_then(|open| open.pending)
            .map(|pending| pending.saved);
        let ids = doomed
            .iter()
            .map(|saved| saved.id.clone())
            .filter(|id| Some(id) != needed.as_ref());
        let ids: Vec<_> = ids.collect();
        ids.iter()
            .try_for_each(|id| self.store.remove(&format!("saved/{id}.json")))?;
        // The cache goes too: it holds the bytes that the user wants gone.
        self.store.retain_snapshots(&self.used_snapshots()?)?;
        self.store.sweep().map(|()| ids)
    }

    fn used_snapshots(&self) -> Result<HashSet<u64>> {
        let mut used: HashSet<_> = self.phase()?.iter().flat_map(Open::snapshots).collect();
        for saved in self.saved()? {
            used.extend([saved.snapshot, saved.successor]);
            if saved.reason == Reason::Rollback || saved.phase.staged {
                used.extend(saved.phase.snapshots());
            }
        }
        Ok(used)
    }

    /// Drops the snapshots that nothing names, but for the newest, which is the stat cache.
    pub(crate) fn forget_unused(&self) -> Result<()> {
        // With a damaged list it is unknown what is unused, so everything stays.
        let Ok(mut used) = self.used_snapshots() else {
            return Ok(());
        };
        used.extend(self.store.newest_snapshot());
        self.store.retain_snapshots(&used)
    }
}

/// Undoes only the step from `state` to `successor`: branches and stash entries made since stay.
fn way_forward(state: &Snapshot, successor: &Snapshot, now: &Snapshot, reason: Reason) -> Wanted {
    let names = state
        .refs
        .differing(&successor.refs)
        .map(String::as_str)
        .chain(state.refs.branch());
    let elsewhere = |name: &str| {
        [state, now]
            .iter()
            .any(|any| any.sibling_heads.contains(&format!("ref: {name}")))
    };
    // What a remote holds is a fact; only a ref that samrun itself put back or took away is ours.
    let is_fact = |name: &str| {
        let [then, next, is] = [state, successor, now].map(|any| any.refs.all.get(name));
        let ours = reason != Reason::Baseline && is == next && (then.is_none() || is.is_none());
        name.starts_with("refs/remotes/") && !ours
    };
    let names = names.filter(|name| !is_fact(name) && !elsewhere(name));
    let known = |entry: &&LogEntry| {
        state
            .refs
            .stash
            .iter()
            .chain(&successor.refs.stash)
            .any(|old| old.id == entry.id)
    };
    Wanted {
        head: state.refs.head.clone(),
        refs: names
            .map(|name| (name.to_owned(), state.refs.all.get(name).cloned()))
            .collect(),
        stash: state
            .refs
            .stash
            .iter()
            .chain(now.refs.stash.iter().filter(|entry| !known(entry)))
            .cloned()
            .collect(),
    }
}
