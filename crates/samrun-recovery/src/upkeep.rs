//! Listing the points with what they cost, and deleting them for good.

use crate::folder::{Document, Lock};
use crate::phase::{Phase, Status};
use crate::points::{Cause, Listed, Point};
use crate::state::State;
use crate::work_tree::WorkTree;
use crate::{candidate, leftovers};
use samrun_core::{Error, Result};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// A line of the log.
pub struct Described {
    pub id: String,
    /// `None` if its own file is damaged.
    pub point: Option<Point>,
    /// The files that differ from the point before it in the same work tree.
    pub changed: Option<usize>,
    /// Why it cannot be restored.
    pub damage: Option<String>,
}

/// Oldest first.
pub fn describe(home: &WorkTree) -> Result<Vec<Described>> {
    let mut described = Vec::new();
    let mut previous: HashMap<bool, State> = HashMap::new();
    for listed in home.points().list()? {
        let mut line = Described {
            id: listed.id.clone(),
            point: None,
            changed: None,
            damage: None,
        };

        match home.points().document(&listed)? {
            Document::Missing => continue,
            Document::Damaged(error) => line.damage = Some(error.to_string()),
            Document::Found(point) => {
                match home.load(&point) {
                    Err(error) => line.damage = Some(error.to_string()),
                    Ok(state) => {
                        let before = previous.insert(point.isolated, state.clone());
                        let changed =
                            before.and_then(|before| home.changed_files(&before, &state).ok());
                        line.changed = changed.map(|files| files.len());
                    }
                }
                line.point = Some(point);
            }
        }
        described.push(line);
    }

    let snapshot = |line: &Described| line.point.as_ref().map(|point| point.snapshot);
    let ids: Vec<_> = described.iter().filter_map(snapshot).collect();
    let lacking: HashMap<_, _> = home.store.check(&ids).into_iter().collect();
    for line in &mut described {
        if let Some(error) = snapshot(line).and_then(|id| lacking.get(&id)) {
            line.damage.get_or_insert_with(|| error.to_string());
        }
    }
    Ok(described)
}

/// The bytes on disk that only the store holds.
pub fn size(home: &WorkTree) -> u64 {
    home.store.size()
}

/// Which points to delete.
pub enum Selection<'a> {
    /// By id or label.
    Named(&'a [String]),
    /// All but the newest `keep`, and of those only the ones that have reached `age`.
    Older { keep: usize, age: Option<Duration> },
}

/// A point, or `None` for a damaged one.
type Log = Vec<(Listed, Option<Point>)>;

fn is_boundary(point: Option<&Point>) -> bool {
    point.is_some_and(|point| point.about.cause.is_boundary())
}

impl Selection<'_> {
    fn ids(&self, home: &WorkTree, log: &Log) -> Result<HashSet<String>> {
        let (keep, age) = match *self {
            Self::Older { keep, age } => (keep, age),
            Self::Named(names) => {
                let id = |name: &String| match log.iter().any(|(listed, _)| listed.id == *name) {
                    true => Ok(name.clone()),
                    false => home.points().find(name).map(|point| point.id),
                };
                return names.iter().map(id).collect();
            }
        };

        // A phase's own points are not counted, and go with the states around them.
        let counted = log
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| !is_boundary(it.1.as_ref()));
        let first_kept = counted.take(keep).last().map_or(log.len(), |(at, _)| at);
        let is_old = |listed: &&Listed| age.is_none_or(|age| listed.age() >= age);
        let candidates = log[..first_kept].iter().map(|(listed, _)| listed);
        Ok(candidates
            .filter(is_old)
            .map(|listed| listed.id.clone())
            .collect())
    }
}

/// Deletes points and their bytes, but for what an open phase or a point that stays still needs.
/// Returns the ids of the saved states that are gone, and of the boundaries that were named.
pub fn prune(home: &WorkTree, _: &Lock, selection: Selection) -> Result<Vec<String>> {
    let open = match home.phase()? {
        Status::Lost { obstacle, .. } => return Err(obstacle.into()),
        status => status.open(),
    };
    let lock = home.points().lock()?;
    let log = read_log(home)?;
    let mut doomed = selection.ids(home, &log)?;
    if let Some(pending) = open.as_ref().and_then(|open| open.pending.as_ref()) {
        doomed.remove(&pending.saved);
    }

    let mut needed: HashSet<u64> = open.iter().flat_map(Phase::points).collect();
    let mut released = HashSet::new();
    for point in log.iter().filter_map(|(_, point)| point.as_ref()) {
        let opens = point.about.cause == Cause::Rollback || point.isolated;
        let boundaries = point.about.reopens.iter().flat_map(Phase::points);
        match (opens, doomed.contains(&point.id)) {
            (true, true) => released.extend(boundaries),
            (true, false) => needed.extend(boundaries),
            (false, _) => {}
        }
    }

    let mut pruned = Vec::new();
    for (listed, point) in log {
        let was_boundary = is_boundary(point.as_ref());
        let is_doomed = doomed.contains(&listed.id);
        let is_released = was_boundary && released.contains(&listed.number);
        if !is_doomed && !is_released {
            continue;
        }

        let is_needed = needed.contains(&listed.number);
        match point {
            Some(_) if is_needed && was_boundary => continue,
            Some(mut point) if is_needed && point.about.cause == Cause::Baseline => {
                point.about.cause = Cause::Begin;
                home.points().write(&point)?;
            }
            _ => home.points().remove(&listed)?,
        }
        if !was_boundary || (is_doomed && matches!(selection, Selection::Named(_))) {
            pruned.push(listed.id);
        }
    }
    drop(lock);

    home.store.collect(|| {
        let points = read_whole(home, &home.points().list()?)?;
        Ok(points.iter().map(|point| point.snapshot).collect())
    })?;

    candidate::remove_abandoned(&home.home)?;
    if matches!(selection, Selection::Older { keep: 0, age: None }) {
        leftovers::remove(home, open.is_some())?;
    }
    Ok(pruned)
}

/// Those of the points that are still there. Bytes may be dropped only if none is damaged.
pub fn read_whole(home: &WorkTree, listed: &[Listed]) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for listed in listed {
        match home.points().document(listed)? {
            Document::Found(point) => points.push(point),
            Document::Missing => {}
            Document::Damaged(_) => {
                let id = &listed.id;
                let found =
                    format!("the point {id} is damaged, so it is unknown which bytes are unused");
                return Err(Error::refused(found).hint(format!("run `samrun phase prune {id}`")));
            }
        }
    }
    Ok(points)
}

fn read_log(home: &WorkTree) -> Result<Log> {
    let mut log = Vec::new();
    for listed in home.points().list()? {
        match home.points().document(&listed)? {
            Document::Found(point) => log.push((listed, Some(point))),
            Document::Damaged(_) => log.push((listed, None)),
            Document::Missing => {}
        }
    }
    Ok(log)
}
