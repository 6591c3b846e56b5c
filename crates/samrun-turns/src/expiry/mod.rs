//! Turns expire whole, oldest first, by their age and by their size.
//!
//! A hook only asks [`is_due`]. [`expire`] runs in another process, and keeps hooks out of the store
//! only for the moment in which packs change places.

mod due;
mod packs;

pub use due::is_due;

use crate::event::Event;
use crate::history::History;
use crate::journal::{Contents, Journal};
use crate::timeline::By;
use samrun_core::{Error, Result};
use samrun_recovery::upkeep::read_whole;
use samrun_recovery::{Point, WorkTree};
use samrun_store::Sweep;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Limits {
    pub age: Duration,
    /// The size that turns may have beyond what the other points and the last turn need.
    pub bytes: u64,
}

pub struct Expired {
    /// The ids of the points that are gone.
    pub points: Vec<String>,
    /// Whether their bytes went too. They wait while another samrun, such as `apply`, uses the store.
    pub is_swept: bool,
}

/// A point's number, and the name of its work tree.
type Key<'a> = (u64, &'a str);

/// The points that stay or go together: a turn's, or a hook's point that no turn has.
#[derive(Default)]
struct Group<'a> {
    turn: Option<u64>,
    points: BTreeSet<Key<'a>>,
}

type Points<'a> = BTreeMap<Key<'a>, Point>;

/// Deletes the turns that are past a limit, in all work trees, and then the bytes that no point
/// needs. `None` if another process is doing so.
pub fn expire(home: &WorkTree, limits: Limits) -> Result<Option<Expired>> {
    let journal = Journal::of(&home.home)?;
    let Some(_alone) = journal
        .folder()
        .lock_within("expiry.lock", Duration::ZERO)?
    else {
        return Ok(None);
    };
    // While every point is there, so that an older store's turns keep their numbers.
    forget(home, |_, _| false)?;

    let history = History::read(home)?;
    let mut points = Points::new();
    let mut sweeps = HashMap::new();
    for (name, tree) in &history.trees {
        let tree = &tree.work_tree;
        if let Err(error) = packs::share(tree) {
            tracing::debug!(%error, "old points keep their own packs");
        }
        for point in read_whole(tree, &tree.points().list()?)? {
            points.insert((point.number, name), point);
        }
        sweeps.insert(name.as_str(), Sweep::new(tree.store()));
    }

    let (spared, mortal) = groups(&history, &points);
    let lasting = points
        .iter()
        .filter(|(_, it)| !it.about.cause.is_from_hook());
    let mut kept: HashSet<Key> = lasting.map(|(key, _)| *key).chain(spared.clone()).collect();
    keep(&mut sweeps, &points, kept.iter())?;

    let (fitting, counted) = count_fitting(&sweeps, &points, &mortal, limits)?;
    let (staying, doomed) = mortal.split_at(fitting);
    let staying = staying.iter().flat_map(|group| &group.points);
    keep(&mut sweeps, &points, staying.clone())?;
    kept.extend(staying);

    // The journal first: after a kill, points are left over, and never half a turn.
    let turns: HashSet<u64> = doomed.iter().filter_map(|group| group.turn).collect();
    forget(home, |turn, _| turns.contains(&turn))?;
    let mut expired = Vec::new();
    for (key, point) in points.iter().filter(|(key, _)| !kept.contains(key)) {
        let tree = &history.trees[key.1].work_tree;
        tree.points().remove(&point.listed())?;
        expired.push(point.id.clone());
    }

    let mut is_swept = true;
    for (name, sweep) in sweeps {
        let tree = &history.trees[name].work_tree;
        let is_done = sweep.finish(|| {
            let mut new = tree.points().list()?;
            new.retain(|listed| !points.contains_key(&(listed.number, name)));
            let new = read_whole(tree, &new)?;
            Ok(new.iter().map(|point| point.snapshot).collect())
        })?;
        if is_done && tree.folder.dir.exists() {
            due::note_expiry(tree, counted, spared.iter().map(|key| key.0).collect())?;
        }
        is_swept &= is_done;
    }
    Ok(Some(Expired {
        points: expired,
        is_swept,
    }))
}

/// The points that stay whatever the limits, and the other groups, newest first.
fn groups<'a>(history: &'a History, points: &Points<'a>) -> (BTreeSet<Key<'a>>, Vec<Group<'a>>) {
    let timeline = &history.timeline;
    let mut turns: BTreeMap<u64, BTreeSet<Key>> = BTreeMap::new();
    for (event, turn) in history.events.iter().zip(&timeline.turn_of) {
        if let Some(turn) = turn {
            let point = event.point.as_ref().map(|it| (it.number, &*event.tree));
            turns.entry(*turn).or_default().extend(point);
        }
    }

    // What `undo` needs stays: the last turn, and the last in which a tool changed something.
    let mut latest = timeline.latest_first().into_iter();
    let has_acted = |turn: &&crate::Turn| {
        let mut steps = timeline.steps_of(turn);
        steps.any(|step| step.by == By::Tool(turn.number) && !step.is_undone)
    };
    let last = [timeline.turns.last(), latest.find(has_acted)];
    let mut spared = BTreeSet::new();
    for turn in last.into_iter().flatten() {
        spared.extend(turns.remove(&turn.number).unwrap_or_default());
    }

    // So do points that were made since the journal was read.
    let in_turns: HashSet<Key> = turns.values().flatten().copied().collect();
    let newest_known = in_turns.iter().chain(&spared).map(|key| key.0).max();
    let mut groups = Vec::new();
    for (key, point) in points {
        if !point.about.cause.is_from_hook() || in_turns.contains(key) || spared.contains(key) {
            continue;
        }
        if Some(key.0) > newest_known && !point.isolated {
            spared.insert(*key);
        } else {
            groups.push(Group {
                turn: None,
                points: BTreeSet::from([*key]),
            });
        }
    }

    groups.extend(turns.into_iter().map(|(turn, points)| Group {
        turn: Some(turn),
        points,
    }));
    groups.sort_by_key(|group| Reverse(group.points.last().copied()));
    (spared, groups)
}

fn keep<'a>(
    sweeps: &mut HashMap<&str, Sweep>,
    points: &Points<'a>,
    keys: impl Iterator<Item = &'a Key<'a>>,
) -> Result<()> {
    for key in keys {
        let (Some(point), Some(sweep)) = (points.get(key), sweeps.get_mut(key.1)) else {
            continue;
        };
        sweep.keep(point.snapshot).map_err(|cause| {
            let id = &point.id;
            let found =
                format!("the point {id} is damaged, so it is unknown which bytes are unused");
            Error::refused(format!("{found}: {cause}"))
                .hint(format!("run `samrun phase prune {id}`"))
        })?;
    }
    Ok(())
}

/// How many of the newest groups stay, and the size that they add to what `lasting` keeps. Once the
/// limit is reached, a quarter is cleared, so that the next turn does not reach it again.
fn count_fitting(
    lasting: &HashMap<&str, Sweep>,
    points: &Points,
    newest_first: &[Group],
    limits: Limits,
) -> Result<(usize, u64)> {
    let mut trials: HashMap<_, _> = lasting
        .iter()
        .map(|(name, it)| (*name, it.trial()))
        .collect();
    let (mut fitting, mut counted) = (0, 0);
    let mut with_slack = (0, 0);

    for group in newest_first {
        let found = group
            .points
            .iter()
            .filter_map(|key| Some((key.1, points.get(key)?)));
        if found.clone().all(|(_, it)| it.listed().age() > limits.age) {
            break;
        }
        for (tree, point) in found {
            if let Some(trial) = trials.get_mut(tree) {
                counted += trial.cost_of(point.snapshot)?;
            }
        }
        if counted > limits.bytes {
            return Ok(with_slack);
        }

        fitting += 1;
        if counted <= limits.bytes - limits.bytes / 4 {
            with_slack = (fitting, counted);
        }
    }
    Ok((fitting, counted))
}

/// Makes the journal agree with the points that are left after `prune`: a turn with none goes, and
/// so do the words of each event whose point is gone.
pub fn forget_pruned(home: &WorkTree) -> Result<()> {
    forget(home, |_, has_points| !has_points)
}

/// Writes the journal anew without the turns that are `doomed`, which is given each one's number and
/// whether it has any point. Every event that stays is marked with its turn, so no number changes.
fn forget(home: &WorkTree, doomed: impl Fn(u64, bool) -> bool) -> Result<()> {
    Journal::of(&home.home)?.rewrite(|| {
        let History {
            events, timeline, ..
        } = History::read(home)?;
        let events = events.into_iter().zip(timeline.turn_of);
        let events: Vec<_> = events.filter(|(event, _)| event.is_from_hook()).collect();

        let with_points = events.iter().filter(|(event, _)| event.point.is_some());
        let with_points: HashSet<_> = with_points.filter_map(|(_, turn)| *turn).collect();
        let stays = |(event, turn): &(Event, Option<u64>)| match turn {
            Some(turn) => !doomed(*turn, with_points.contains(turn)),
            None => event.point.is_some(),
        };

        let kept = events.into_iter().filter(stays).map(|(mut event, turn)| {
            if event.point.is_none() && event.seen.take().is_some() {
                event.label = "(pruned)".to_owned();
            }
            Event { turn, ..event }
        });
        Ok(Contents {
            next_turn: timeline.next_turn,
            events: kept.collect(),
        })
    })
}
