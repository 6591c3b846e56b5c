//! The timeline of one repository, read from its journal and the points of all its work trees.

use crate::changes::elsewhere::Other;
use crate::changes::times::ChangeTimes;
use crate::event::{Event, Kind};
use crate::journal::{Contents, Journal};
use crate::timeline::{Step, Timeline, Turn};
use rayon::prelude::*;
use samrun_core::{Error, Result};
use samrun_recovery::{Folder, Listed, Point, View, WorkTree};
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

pub struct History {
    pub timeline: Timeline,
    pub(crate) events: Vec<Event>,
    pub(crate) journal: Journal,
    /// The name of the work tree in which the command runs.
    pub(crate) here: String,
    pub(crate) trees: HashMap<String, Tree>,
    /// Every other work tree with its files, read once.
    pub(crate) others: OnceLock<Vec<Other>>,
}

pub(crate) struct Tree {
    pub work_tree: WorkTree,
    /// False once the worktree is removed, and only its points are left.
    pub exists: bool,
    tracked: OnceLock<HashSet<Vec<u8>>>,
    /// For each commit, its files that the index lacks.
    untracked_since: Mutex<HashMap<String, HashSet<Vec<u8>>>>,
    /// For each large ignored folder, when the things in it last changed.
    pub change_times: Mutex<HashMap<Vec<u8>, ChangeTimes<()>>>,
}

impl Tree {
    pub fn new(work_tree: WorkTree, exists: bool) -> Self {
        Self {
            work_tree,
            exists,
            tracked: OnceLock::new(),
            untracked_since: Mutex::default(),
            change_times: Mutex::default(),
        }
    }

    pub fn read(&self, listed: &Listed) -> Result<(Point, View)> {
        let point = self.work_tree.points().read(listed)?;
        let view = self.work_tree.view(&point).map_err(|cause| {
            Error::system(format!("the point {} cannot be read: {cause}", listed.id))
                .hint("`samrun phase saved` says which points are intact")
        })?;
        Ok((point, view))
    }

    /// Where git cannot say, every file counts as tracked.
    pub fn is_tracked(&self, path: &[u8]) -> bool {
        const UNKNOWN: &[u8] = b"/";
        let tracked = self.tracked.get_or_init(|| {
            let listed = self.work_tree.repo.call(&["ls-files", "-z"]).run();
            let listed = listed.unwrap_or(UNKNOWN.to_vec());
            listed.split(|byte| *byte == 0).map(Vec::from).collect()
        });
        tracked.contains(path) || tracked.contains(UNKNOWN)
    }

    /// Whether that state's commit has a file that git no longer tracks, as after `git rm`.
    pub fn was_tracked(&self, state: &View, path: &[u8]) -> bool {
        let Some(commit) = state.refs().commit() else {
            return false;
        };
        let mut known = self.untracked_since.lock().expect("no holder panics");
        let removed = known.entry(commit.to_owned()).or_insert_with(|| {
            let compare = ["diff-index", "--cached", "--diff-filter=D", commit];
            let call = self.work_tree.repo.call(&compare);
            let listed = call.arg("--name-only").arg("-z").run().unwrap_or_default();
            listed.split(|byte| *byte == 0).map(Vec::from).collect()
        });
        removed.contains(path)
    }
}

impl History {
    pub fn read(home: &WorkTree) -> Result<Self> {
        let journal = Journal::of(&home.home)?;
        let Contents {
            next_turn,
            mut events,
        } = journal.read()?;

        let here = home.home.worktree_name();
        let mut trees = HashMap::from([(here.clone(), Tree::new(home.clone(), true))]);
        let mut saved = Vec::new();
        for (name, folder) in &journal.folders {
            saved.extend(join_points(name, folder, &mut events)?);
            trees.entry(name.clone()).or_insert_with(|| {
                let (work_tree, exists) = home.other(name);
                Tree::new(work_tree, exists)
            });
        }

        let events = interleave(events, saved);
        Ok(Self {
            timeline: Timeline::of(&events, next_turn),
            events,
            journal,
            here,
            trees,
            others: OnceLock::new(),
        })
    }

    /// The turn that a person has named by its number.
    pub fn turn(&self, typed: &str) -> Result<&Turn> {
        let number = typed.parse::<u64>().ok();
        let found = number.and_then(|number| self.timeline.turn(number));
        found.ok_or_else(|| {
            let message = match number {
                Some(number) if (1..self.timeline.next_turn).contains(&number) => {
                    format!("turn {number} has expired, or was pruned")
                }
                _ => format!("there is no turn `{typed}`"),
            };
            Error::input(message).hint("`samrun log` lists the turns with their numbers")
        })
    }

    /// The steps of this work tree, oldest first.
    pub fn steps_here(&self) -> impl Iterator<Item = &Step> {
        let steps = self.timeline.steps.iter();
        steps.filter(|step| step.tree == self.here)
    }

    /// The state of this work tree at the turn's first event in it.
    pub fn start_of(&self, turn: &Turn) -> Option<&Listed> {
        self.points_here(turn.number).next()
    }

    /// The same at its last.
    pub fn end_of(&self, turn: &Turn) -> Option<&Listed> {
        self.points_here(turn.number).last()
    }

    /// Whether the turn was at work in this work tree.
    pub(crate) fn is_here(&self, turn: &Turn) -> bool {
        let mut events = self.events.iter().zip(&self.timeline.turn_of).rev();
        events.any(|(event, of)| *of == Some(turn.number) && event.tree == self.here)
    }

    fn points_here(&self, turn: u64) -> impl Iterator<Item = &Listed> {
        let events = self.events.iter().zip(&self.timeline.turn_of);
        events
            .filter(move |(event, of)| **of == Some(turn) && event.tree == self.here)
            .filter_map(|(event, _)| event.point.as_ref())
    }
}

/// Gives the events of one work tree their points, and returns its other points as events.
fn join_points(tree: &str, folder: &Folder, events: &mut [Event]) -> Result<Vec<Event>> {
    let listed = folder.points().list()?;
    let by_id: HashMap<&str, usize> = (listed.iter().enumerate())
        .map(|(index, point)| (point.id.as_str(), index))
        .collect();

    // A hook's point is never opened here, which keeps thousands of them cheap.
    let mut is_hooks = vec![false; listed.len()];
    for event in events.iter_mut().filter(|event| event.tree == tree) {
        if let Some(seen) = &event.seen
            && let Some(&index) = by_id.get(seen.point.as_str())
        {
            event.point = Some(listed[index].clone());
            is_hooks[index] |= listed[index].number >= event.at;
        }
    }

    let others: Vec<_> = (listed.iter().zip(is_hooks))
        .filter_map(|(point, is_hooks)| (!is_hooks).then_some(point))
        .collect();
    let points = others
        .par_iter()
        .with_min_len(64)
        .filter_map(|listed| folder.points().read(listed).ok())
        .filter(|point| !point.isolated && !point.about.cause.is_from_hook());

    let saved = points.map(|point| Event {
        at: point.number,
        tree: tree.to_owned(),
        point: Some(point.listed()),
        label: point.about.label.unwrap_or_default(),
        kind: Kind::Saved {
            cause: point.about.cause,
            took_back: point.about.took_back,
        },
        ..Event::default()
    });
    Ok(saved.collect())
}

/// The journal's order stands, whatever the clock did. A saved point goes before the first event
/// that came later, or that saw it or a newer one.
fn interleave(events: Vec<Event>, mut saved: Vec<Event>) -> Vec<Event> {
    saved.sort_by_key(|event| event.at);
    let mut all = Vec::with_capacity(events.len() + saved.len());
    let mut saved = saved.into_iter().peekable();

    for event in events {
        let time = event.point.as_ref().map_or(event.at, |point| point.number);
        let is_earlier = |it: &Event| it.at <= time || (it.tree != event.tree && it.at < event.at);
        all.extend(std::iter::from_fn(|| saved.next_if(is_earlier)));
        all.push(event);
    }
    all.extend(saved);
    all
}
