//! Finds the turn that `undo` takes back when it is given no points.

use super::turns::{Turn, Undone, turns};
use crate::ignored::parents;
use crate::merge::merge;
use crate::obstacle::Obstacle;
use crate::plan::{is_identical, to_merge};
use crate::points::{Cause, Point, TookBack};
use crate::restore::Restored;
use crate::state::State;
use crate::work_tree::{Reach, WorkTree};
use samrun_core::{Error, Result};
use samrun_store::{Area, Change, Entry};
use std::collections::{HashMap, HashSet};

/// A turn, as two points to undo between.
pub struct LastTurn {
    /// Its start. Where others changed files during the turn, this holds their changes too, so
    /// that they stay; no file of the log then has this snapshot.
    pub from: Point,
    pub to: Point,
    /// How many files only others changed during the turn.
    pub spared: usize,
    /// What went during the turn, and of which no point has a copy.
    pub vanished: Vec<String>,
}

impl LastTurn {
    /// Lets the next `undo` go on to the turn before. It must be the command's last write.
    pub fn note_undone(&self, undone: &Restored) -> Result<()> {
        undone.note(|_| TookBack::Turn {
            start: self.from.number,
            end: self.to.number,
        })
    }
}

/// The last turn in the user's own work tree that changed a file and is not yet undone.
pub fn last_turn(home: &WorkTree) -> Result<LastTurn> {
    let points = home.points().newest_first()?;
    let mut log: Vec<Point> = points.filter(|point| !point.isolated).collect();
    log.reverse();

    let undone = Undone::of(&log);
    let mut has_undone_any = false;
    for (later_turns, turn) in turns(&log).into_iter().rev().enumerate() {
        if undone.covers(&log[turn.start], &log[turn.end]) {
            has_undone_any = true;
            continue;
        }
        if let Some(found) = changes_of(home, &log, turn)? {
            return Ok(found);
        }
        if later_turns == 0 && log[turn.end].about.cause != Cause::TurnEnd {
            check_nothing_since(home, &log[turn.end..])?;
        }
    }

    let found = match has_undone_any {
        true => "every turn of an agent that changed a file here is undone already",
        false => "no turn of an agent has changed a file here",
    };
    Err(Error::input(found).hint(
        "name two points, as in `samrun phase undo FROM TO`; `samrun phase saved` lists them",
    ))
}

/// An agent that is killed in its first tool reports nothing. If files have changed since, it is
/// unknown who changed them, and to undo the turn before instead would be a guess.
fn check_nothing_since(home: &WorkTree, since: &[Point]) -> Result<()> {
    if since.iter().any(|point| point.about.took_back.is_some()) {
        return Ok(());
    }
    let last = home.load(&since[0])?;
    let now = home.capture(&Reach::afresh(home.exclusions(&last.details.exclude)?))?;
    if home.changed_files(&last, &now)?.is_empty() {
        return Ok(());
    }

    let id = &since[0].id;
    let found = "the last turn never stopped, so it is unknown whether the agent or you changed files since its last point";
    Err(Error::refused(found).hint(format!(
        "`samrun phase diff {id}` shows the changes, and `samrun phase restore {id} -- PATH` takes one back; \
         for an earlier turn, name its points in `samrun phase undo FROM TO`"
    )))
}

/// `None` if the turn changed no file.
fn changes_of(home: &WorkTree, log: &[Point], turn: Turn) -> Result<Option<LastTurn>> {
    let (mut from, to) = (log[turn.start].clone(), log[turn.end].clone());
    let (mut start, end) = (home.load(&from)?, home.load(&to)?);
    let all = home.changed_files(&start, &end)?.len();

    let mut own = all;
    if !(turn.start..turn.end).all(|step| turn.owns(log, step)) {
        let steps = own_changes(home, log, turn)?;
        start = with_changes_of_others(home, &start, &end, &steps)?;
        from.snapshot = home.store.add(&start.files)?;
        own = home.changed_files(&start, &end)?.len();
    }
    if own == 0 {
        return Ok(None);
    }

    let vanished = end.files.vanished_since(&start.files);
    Ok(Some(LastTurn {
        vanished: vanished
            .iter()
            .map(|it| Area::Work.show(&it.path))
            .collect(),
        from,
        to,
        spared: all.saturating_sub(own),
    }))
}

/// For each path, what the turn's own steps did to it, oldest first.
type OwnChanges = HashMap<Vec<u8>, Vec<Change>>;

fn own_changes(home: &WorkTree, log: &[Point], turn: Turn) -> Result<OwnChanges> {
    let mut own = OwnChanges::new();
    for step in (turn.start..turn.end).filter(|&step| turn.owns(log, step)) {
        let (before, after) = (home.load(&log[step])?, home.load(&log[step + 1])?);
        for change in home
            .store
            .diff_area(&before.files, &after.files, Area::Work)?
        {
            own.entry(change.path.clone()).or_default().push(change);
        }
    }
    Ok(own)
}

/// The turn's end as it would have been without the turn.
fn with_changes_of_others(
    home: &WorkTree,
    start: &State,
    end: &State,
    own: &OwnChanges,
) -> Result<State> {
    let holders: HashSet<&[u8]> = own.keys().flat_map(|path| parents(path)).collect();
    let mut edits = Vec::new();
    let mut conflicts = Vec::new();

    for change in home.store.diff_area(&start.files, &end.files, Area::Work)? {
        // A folder's entry would bring all that is below it, the turn's own changes too.
        if holders.contains(change.path.as_slice()) {
            continue;
        }

        let steps = own.get(&change.path).map_or(&[][..], Vec::as_slice);
        match without_steps(home, change.new, steps)? {
            Ok(entry) => edits.push((change.path, entry)),
            Err(Collision) => conflicts.push(Area::Work.show(&change.path)),
        }
    }

    if !conflicts.is_empty() {
        return Err(Obstacle::Conflicts(conflicts).into());
    }
    Ok(State {
        files: home.store.edit(&start.files, Area::Work, edits)?,
        details: start.details.clone(),
    })
}

/// The turn and someone else changed the same or adjacent lines.
struct Collision;

/// A path with these changes to it taken back, newest first.
fn without_steps(
    home: &WorkTree,
    mut entry: Option<Entry>,
    steps: &[Change],
) -> Result<Result<Option<Entry>, Collision>> {
    for step in steps.iter().rev() {
        if is_identical(entry, step.new) || is_identical(entry, step.old) {
            entry = step.old;
            continue;
        }

        let reversed = Change {
            old: step.new,
            new: step.old,
            ..step.clone()
        };
        let Some(versions) = to_merge(&reversed, entry) else {
            return Ok(Err(Collision));
        };
        entry = merge(home, versions)?;
        if entry.is_none() {
            return Ok(Err(Collision));
        }
    }
    Ok(Ok(entry))
}
