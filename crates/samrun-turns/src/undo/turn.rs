//! Takes back one turn. None that may have changed something is passed over: it is undone, or the
//! refusal says what is unknown or cannot come back.

use super::{Index, Outcome, Pending, Undo, put_away};
use crate::changes::{Changes, Edits, by_tree, elsewhere, is_same};
use crate::history::History;
use crate::paths::{is_selected, shown, some_of};
use crate::reverse::unit_of;
use crate::timeline::Turn;
use samrun_core::{Error, Result};
use samrun_recovery::{Cause, Left, Listed, TookBack, is_within};
use samrun_store::Area;
use std::collections::BTreeSet;

pub struct Request<'a> {
    /// Without one, the last that changed something and is not undone.
    pub turn: Option<&'a Turn>,
    /// Also takes the changes that may be someone else's.
    pub all: bool,
    /// Only these; all if there are none.
    pub paths: &'a [Vec<u8>],
}

/// What is left of a turn.
struct Remains<'a> {
    turn: &'a Turn,
    /// Each with its last point.
    trees: Vec<(Pending<'a>, Option<Listed>)>,
    /// About refs and the like.
    notes: Vec<String>,
    /// The other work trees that it removed or may have changed, where nothing can be taken back.
    unseen: Vec<Left>,
    lacks_start: bool,
}

pub fn of_turn(history: &History, request: &Request) -> Result<Undo> {
    let is_undone = |turn: &Turn| history.timeline.steps_of(turn).any(|step| step.is_undone);
    if let Some(turn) = request.turn {
        let found = match is_undone(turn) {
            true => "is undone already",
            false => "changed nothing that is still here",
        };
        let remains = Remains::of(history, turn)?;
        let nothing = || Error::input(format!("turn {} {found}", turn.number));
        return remains.ok_or_else(nothing)?.undo(history, request);
    }

    for turn in history.timeline.latest_first() {
        if (!turn.steps.is_empty() || !turn.runs.is_empty() || turn.lacks_start)
            && history.is_here(turn)
            && let Some(remains) = Remains::of(history, turn)?
        {
            return remains.undo(history, request);
        }
        tracing::debug!(turn = turn.number, "nothing of it is left to undo here");
    }

    let timeline = &history.timeline;
    let found = if timeline.turns.iter().any(is_undone) {
        "every turn of an agent that changed a file here is undone already"
    } else if timeline.next_turn > timeline.turns.len() as u64 + 1 {
        "no turn of an agent has changed a file here, except those that have expired"
    } else {
        "no turn of an agent has changed a file here"
    };
    Err(Error::input(found)
        .hint("`samrun log` lists the turns; for other changes, use `samrun phase undo FROM TO`"))
}

impl<'a> Remains<'a> {
    /// `None` if all that it did is gone, or it did nothing.
    fn of(history: &'a History, turn: &'a Turn) -> Result<Option<Self>> {
        let steps = history.timeline.steps_of(turn);
        let was_undone = steps.clone().any(|step| step.is_undone);
        let mut remains = Self {
            turn,
            trees: Vec::new(),
            notes: Vec::new(),
            unseen: Vec::new(),
            lacks_start: turn.lacks_start && !was_undone,
        };
        let mut has_changed = remains.lacks_start;

        let runs = turn.runs.iter().filter(|_| !was_undone);
        let mut steps = by_tree(steps.filter(|step| !step.is_undone));
        for run in runs.clone() {
            steps.entry(run.tree.as_str()).or_default();
        }

        for (name, steps) in steps {
            let Some(tree) = history.trees.get(name).filter(|tree| tree.exists) else {
                continue;
            };
            let last = steps.last();
            let now = match last.filter(|step| step.to.is_none()) {
                Some(open) => Some(tree.work_tree.view_now_since(&tree.read(&open.from)?.1)?),
                None => None,
            };
            let runs = Vec::from_iter(runs.clone().filter(|run| run.tree == name));
            let changes = Changes::of_steps(tree, &steps, now.as_ref())?;
            let changes = Changes::with_deep(changes, tree, &runs)?;
            let Some(changes) = changes.filter(|it| !it.is_empty()) else {
                continue;
            };

            let pending = Pending::new(tree, changes, now)?;
            let in_git = &pending.changes.in_git;
            let notes = in_git.notes(&tree.work_tree, &pending.now)?;
            remains.unseen.extend(in_git.lost_worktrees(&pending.now));
            has_changed |= !(notes.is_empty()
                && remains.unseen.is_empty()
                && pending.changes.files.is_empty()
                && pending.problems()?.is_empty());
            remains.notes.extend(notes);
            remains
                .trees
                .push((pending, last.and_then(|step| step.to.clone())));
        }

        if !has_changed {
            for (pending, _) in &remains.trees {
                let (in_git, tree) = (&pending.changes.in_git, &pending.tree.work_tree);
                let notes = in_git.lesser_notes(tree, &pending.now)?;
                has_changed |= !notes.is_empty();
                remains.notes.extend(notes);
            }
        }

        if runs.count() > 0 {
            remains.unseen.extend(elsewhere::unseen(history, turn)?);
            has_changed |= !remains.unseen.is_empty();
        }
        Ok(has_changed.then_some(remains))
    }

    fn undo(mut self, history: &History, request: &Request) -> Result<Undo> {
        let (number, prompt) = (self.turn.number, &self.turn.prompt);
        for (pending, _) in &mut self.trees {
            pending.index = Index::plan(pending)?;
        }
        let is_whole = self.select(request.paths)? && self.unseen.is_empty();
        if !request.all {
            self.check_is_known(history)?;
        }
        self.check_has_files(history)?;
        self.check_is_here(history)?;
        self.report_unseen(history, request);

        let mut parts = Vec::new();
        for (pending, to) in self.trees {
            let (target, conflicts) = pending.reverse()?;
            if !conflicts.is_empty() {
                let paths = some_of(&Vec::from_iter(conflicts.iter().map(|it| shown(it))));
                let found = format!("later edits collide with that change in {paths}");
                return Err(Error::refused(found).hint(format!(
                    "`samrun log {number} --patch` shows what turn {number} did; edit those files by hand, \
                     and take back the others with `samrun undo {number} -- PATH`"
                )));
            }

            let outcome = Outcome {
                cause: Cause::Undo,
                label: Some(format!("before undoing: {prompt}")),
                to: to.map(|it| it.id),
                took_back: is_whole.then_some(TookBack::Numbered { turn: number }),
            };
            parts.push(pending.into_part(target, outcome));
        }

        if self.lacks_start {
            self.notes.push(lack_of_start(number));
        }
        Ok(Undo {
            parts,
            turn: Some(number),
            warnings: self.notes,
        })
    }

    /// What may be left in another work tree makes an undo of the whole turn incomplete.
    fn report_unseen(&mut self, history: &History, request: &Request) {
        let way_past = self.way_past(history);
        match self.trees.first_mut().filter(|_| request.paths.is_empty()) {
            Some((pending, _)) => pending.left.extend(self.unseen.drain(..).map(|left| Left {
                why: left.why + &way_past,
                ..left
            })),
            None => self.notes.extend(self.unseen.iter().map(Left::to_string)),
        }
    }

    /// Keeps the named paths and what goes with them. Says whether that leaves nothing of the turn.
    fn select(&mut self, named: &[Vec<u8>]) -> Result<bool> {
        if named.is_empty() {
            return Ok(true);
        }
        for name in named {
            let mut changed = self.trees.iter().flat_map(|(pending, _)| pending.paths());
            if !changed.any(|path| is_within(&path, name) || is_within(name, &path)) {
                let (number, name) = (self.turn.number, shown(name));
                let found = format!("turn {number} did not change {name}, or that is undone");
                return Err(Error::input(found)
                    .hint(format!("`samrun log -- {name}` lists the turns that did")));
            }
        }

        let wanted: Vec<_> = named.iter().flat_map(|path| unit_of(path)).collect();
        let mut is_whole = true;
        for (pending, _) in &mut self.trees {
            let files = std::mem::take(&mut pending.changes.files);
            for (path, edits) in files {
                if is_selected(&path, &wanted) {
                    pending.changes.files.insert(path, edits);
                } else {
                    is_whole &= pending.is_back(&path, &edits)?;
                }
            }

            is_whole &= pending.index.select(&wanted);

            let bears_on = |path: &[u8]| {
                is_selected(path, &wanted) || wanted.iter().any(|it| is_within(it, path))
            };
            let before = pending.changes.gaps.len() + pending.left.len();
            pending.changes.gaps.retain(|gap| bears_on(&gap.path));
            pending.left.retain(|left| bears_on(left.name.as_bytes()));
            is_whole &= before == pending.changes.gaps.len() + pending.left.len();
        }
        self.trees
            .retain(|(pending, _)| pending.paths().next().is_some());
        Ok(is_whole)
    }

    fn check_is_known(&self, history: &History) -> Result<()> {
        let number = self.turn.number;
        let mut doubtful = Vec::new();
        let mut during = None;
        for (pending, _) in &self.trees {
            for (path, edits) in &pending.changes.files {
                if edits.doubt.is_some() && !pending.is_back(path, edits)? {
                    doubtful.push(shown(path));
                    during = during.or(edits.doubt.as_ref());
                }
            }
        }

        let found = match during {
            Some(call) => format!(
                "it is unknown whether turn {number} ({}) or someone else changed {}, during {call}",
                self.turn.prompt,
                some_of(&doubtful)
            ),
            None if self.lacks_start => lack_of_start(number),
            None => return Ok(()),
        };
        Err(Error::refused(found).hint(format!(
            "`samrun undo {number} --all` takes back all that changed then, and \
             `samrun undo {number} -- PATH` only some files{}",
            self.way_past(history)
        )))
    }

    /// Refuses where all that is left of the turn is what an undo cannot take.
    fn check_has_files(&self, history: &History) -> Result<()> {
        if self
            .trees
            .iter()
            .any(|(it, _)| !it.changes.files.is_empty())
        {
            return Ok(());
        }

        let (number, prompt) = (self.turn.number, &self.turn.prompt);
        let mut reasons = self.notes.clone();
        reasons.extend(self.unseen.iter().map(Left::to_string));
        for (pending, _) in &self.trees {
            reasons.extend(pending.problems()?);
            pending
                .changes
                .in_git
                .return_objects(&pending.tree.work_tree)?;
        }
        reasons.extend(self.lacks_start.then(|| lack_of_start(number)));

        let found = format!("turn {number} ({prompt}) changed no file that can be taken back");
        let lines = [vec![found], reasons].concat();
        Err(Error::refused(lines.join("\n  ")).hint(format!(
            "`samrun log` lists the turns{}",
            self.way_past(history)
        )))
    }

    /// With nothing to take out, the turn would count as undone, and its changes would come back.
    fn check_is_here(&self, history: &History) -> Result<()> {
        for (pending, last) in &self.trees {
            let mut back = BTreeSet::new();
            for (path, edits) in &pending.changes.files {
                if pending.is_back(path, edits)? {
                    back.insert(path.as_slice());
                }
            }
            let Some(last) = last.as_ref().filter(|_| !back.is_empty()) else {
                continue;
            };

            let (_, then) = pending.tree.read(last)?;
            let refs = [&pending.changes.start.1, &then, &pending.now].map(|it| it.refs());
            if let Some(place) = put_away::find(&pending.tree.work_tree, refs, &back)? {
                let (number, prompt) = (self.turn.number, &self.turn.prompt);
                let found = format!("turn {number} ({prompt}) is not all here: {place}");
                return Err(Error::refused(found).hint(format!(
                    "then run `samrun undo {number}`{}",
                    self.way_past(history)
                )));
            }
        }
        Ok(())
    }

    fn way_past(&self, history: &History) -> String {
        let timeline = &history.timeline;
        let turns = timeline.latest_first().into_iter();
        let mut earlier = turns.skip_while(|it| it.number != self.turn.number).skip(1);
        let has_steps = |turn: &&Turn| timeline.steps_of(turn).any(|step| !step.is_undone);
        earlier.find(has_steps).map_or(String::new(), |turn| {
            format!(
                "; `samrun undo {}` takes an earlier turn instead",
                turn.number
            )
        })
    }
}

fn lack_of_start(turn: u64) -> String {
    format!("no point is left from the start of turn {turn}, so its first changes are unknown")
}

impl Pending<'_> {
    fn paths(&self) -> impl Iterator<Item = Vec<u8>> {
        let gaps = self.changes.gaps.iter().map(|gap| gap.path.clone());
        let left = self.left.iter().map(|it| it.name.clone().into_bytes());
        self.changes.files.keys().cloned().chain(gaps).chain(left)
    }

    fn is_back(&self, path: &[u8], edits: &Edits) -> Result<bool> {
        let store = self.tree.work_tree.store();
        let present = store.find(self.now.files(), Area::Work, path)?;
        Ok(is_same(present, edits.changes[0].old))
    }

    fn problems(&self) -> Result<Vec<String>> {
        let mut problems = Vec::from_iter(self.left.iter().map(ToString::to_string));
        for gap in &self.changes.gaps {
            let why = gap.problem(&self.tree.work_tree)?;
            problems.extend(why.map(|why| super::not_back(&gap.path, why).to_string()));
        }
        Ok(problems)
    }
}
