//! What some steps did in one work tree.
//!
//! ```text
//! noise      caches and ignored logs, which do not count
//! switch     the files that a branch switch or a pull brought, which do not either
//! stopped    the same for a pull that stopped at a conflict
//! gaps       what no point holds
//! deep       changes far inside a large ignored folder
//! elsewhere  changes in a work tree that no hook looked at
//! times      which files last changed during a run, for those two
//! in_git     HEAD, refs, the stash and git's settings
//! staged     the index
//! ```

mod deep;
pub mod elsewhere;
mod gaps;
mod in_git;
pub mod noise;
pub mod staged;
mod stopped;
mod switch;
pub mod times;

use crate::history::Tree;
use crate::timeline::{By, Run, Step};
pub use gaps::Gap;
use gaps::GapKind;
pub use in_git::{InGit, has_stash};
use samrun_core::Result;
use samrun_recovery::{Point, View, is_within};
use samrun_store::{Area, Change, Entry, Snapshot};
use std::collections::BTreeMap;
use std::sync::Arc;
use stopped::StoppedPull;

/// What happened to one path.
#[derive(Clone)]
pub struct Edits {
    /// Oldest first. There are several where someone else changed it in between.
    pub changes: Vec<Change>,
    /// The state before the first.
    pub start: Arc<Snapshot>,
    /// The call during which it changed, if it is unknown who changed it.
    pub doubt: Option<String>,
}

pub type Files = BTreeMap<Vec<u8>, Edits>;

pub struct Changes {
    /// Where the first step starts.
    pub start: (Point, View),
    pub files: Files,
    pub gaps: Vec<Gap>,
    pub in_git: InGit,
    stopped_pulls: Vec<StoppedPull>,
}

/// Whether kind, bytes and mode are the same, or both are absent.
pub fn is_same(a: Option<Entry>, b: Option<Entry>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.same_as(&b),
        (a, b) => a.is_none() && b.is_none(),
    }
}

impl Changes {
    pub fn starting_at(start: (Point, View)) -> Self {
        Self {
            start,
            files: Files::new(),
            gaps: Vec::new(),
            in_git: InGit::default(),
            stopped_pulls: Vec::new(),
        }
    }

    /// All that differs between the start and `to`, whoever did it.
    pub fn add_all_until(&mut self, tree: &Tree, to: &View) -> Result<()> {
        let from = self.start.1.clone();
        self.add_files(differences(tree, &from, to)?, &from, None);
        self.in_git
            .staged
            .add(&tree.work_tree, [&from, to], false)?;
        gaps::add(
            &tree.work_tree,
            &self.start.0.id,
            [&from, to],
            &[],
            &mut self.gaps,
        )
    }

    /// Those of a turn's steps in one work tree; `None` if there is no step. One that runs up to the
    /// present counts only if `now` is given.
    pub fn of_steps(tree: &Tree, steps: &[&Step], now: Option<&View>) -> Result<Option<Self>> {
        let Some(first) = steps.first() else {
            return Ok(None);
        };
        let mut changes = Self::starting_at(tree.read(&first.from)?);
        let last_point = steps.iter().rev().find_map(|step| step.to.as_ref());
        let last = match now {
            Some(now) => now,
            None => &tree.read(last_point.unwrap_or(&first.from))?.1,
        };

        for step in steps {
            changes.add_step(tree, step, now, last)?;
        }
        changes.discount_stopped_pulls(tree, last)?;
        Ok(Some(changes))
    }

    fn discount_stopped_pulls(&mut self, tree: &Tree, last: &View) -> Result<()> {
        let tree = &tree.work_tree;
        let pulls = self.stopped_pulls.iter();
        for pull in pulls.filter_map(|it| it.finished(tree, last)) {
            self.in_git.has_pulled = true;
            for path in stopped::discount(tree, &pull, &mut self.files)? {
                let kind = GapKind::Replaced {
                    point: self.start.0.id.clone(),
                    then: Box::new(self.start.1.clone()),
                    how: "a pull conflicted in it, and it stays as that was resolved".to_owned(),
                };
                self.gaps.push(Gap { path, kind });
            }
        }
        Ok(())
    }

    /// Adds what these runs changed deep in large ignored folders, of which no step knows.
    pub fn with_deep(mut known: Option<Self>, tree: &Tree, runs: &[&Run]) -> Result<Option<Self>> {
        let Some(start) = runs.iter().find_map(|run| run.from.as_ref()) else {
            return Ok(known);
        };
        let start = tree.read(start)?;

        for path in deep::touched_during(tree, &start.1, runs) {
            let changes = known.get_or_insert_with(|| Self::starting_at(start.clone()));
            if changes.gaps.iter().all(|gap| gap.path != path) {
                let kind = GapKind::Touched;
                changes.gaps.push(Gap { path, kind });
            }
        }
        Ok(known)
    }

    fn add_step(
        &mut self,
        tree: &Tree,
        step: &Step,
        now: Option<&View>,
        last: &View,
    ) -> Result<()> {
        let to = match (&step.to, now) {
            (Some(to), _) => &tree.read(to)?.1,
            (None, Some(now)) => now,
            (None, None) => return Ok(()),
        };
        let (point, from) = (&step.from.id, &tree.read(&step.from)?.1);
        let work_tree = &tree.work_tree;

        let mut changes = differences(tree, from, to)?;
        let noise = noise::among(tree, &changes, [to, from])?;
        changes.retain(|change| !noise.contains(&change.path));

        // An editing tool may wait long for permission, and it writes only the file that it names.
        let is_edited = |it: &Change| step.edited.iter().any(|file| file.as_bytes() == it.path);
        if changes.iter().any(is_edited) {
            let leads_to_one = |it: &Change| {
                let mut files = step.edited.iter();
                files.any(|file| is_within(file.as_bytes(), &it.path))
            };
            let (own, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(leads_to_one);
            self.add_files(own, from, None);
            if step.beside.is_some() {
                self.add_files(others, from, step.beside.as_ref());
            }
            return Ok(());
        }

        let begun = StoppedPull::begun(work_tree, [from, to], last)?;
        let is_detached = from.refs().branch().is_none();
        let going_on = self.stopped_pulls.last().filter(|_| is_detached);
        let switches = match begun.as_ref().or(going_on) {
            Some(pull) if pull.is_rebase => Vec::new(),
            _ => switch::between(work_tree, from, to)?,
        };
        self.stopped_pulls.extend(begun);

        for switch in switches {
            self.in_git.has_pulled |= switch.is_pull;
            let mut replaced = switch::discount(work_tree, &switch, &mut changes)?;
            replaced.retain(|path| !self.files.contains_key(path));
            let what = if switch.is_pull {
                "a pull"
            } else {
                "a branch switch"
            };
            for path in replaced {
                let kind = GapKind::Replaced {
                    point: point.clone(),
                    then: Box::new(from.clone()),
                    how: format!("{what} replaced what was not committed"),
                };
                self.gaps.push(Gap { path, kind });
            }
        }

        let doubt = step
            .call
            .as_ref()
            .filter(|_| matches!(step.by, By::Unknown(_)));
        self.add_files(changes, from, doubt);
        gaps::add(work_tree, point, [from, to], &step.touched, &mut self.gaps)?;
        self.in_git
            .staged
            .add(work_tree, [from, to], doubt.is_none())?;
        self.in_git.add(work_tree, point, [from, to])
    }

    fn add_files(&mut self, changes: Vec<Change>, from: &View, doubt: Option<&String>) {
        let start = Arc::new(from.files().clone());
        for change in changes {
            let path = change.path.clone();
            let edits = self.files.entry(path.clone()).or_insert_with(|| Edits {
                changes: Vec::new(),
                start: start.clone(),
                doubt: None,
            });
            edits.doubt = edits.doubt.take().or(doubt.cloned());

            let continued = edits.changes.pop_if(|last| is_same(last.new, change.old));
            let old = continued.map_or(change.old, |last| last.old);
            if !is_same(old, change.new) {
                edits.changes.push(Change { old, ..change });
            }
            if edits.changes.is_empty() {
                self.files.remove(&path);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.gaps.is_empty() && self.in_git.is_empty()
    }
}

fn differences(tree: &Tree, from: &View, to: &View) -> Result<Vec<Change>> {
    let tree = &tree.work_tree;
    let mut changes = tree
        .store()
        .diff_area(from.files(), to.files(), Area::Work)?;
    changes.retain(|change| !tree.is_kept(&change.path));
    Ok(changes)
}

/// The steps by the names of their work trees.
pub fn by_tree<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeMap<&'a str, Vec<&'a Step>> {
    let mut trees: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for step in steps {
        trees.entry(step.tree.as_str()).or_default().push(step);
    }
    trees
}
