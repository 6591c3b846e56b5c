//! Points that hooks made expire, oldest first, by their age and by the room that they take.
//!
//! A hook only asks [`is_due`], which reads next to nothing. [`expire`] runs in another process, and
//! keeps hooks out of the store only for the moment in which packs change places.

use crate::points::{Cause, Listed, Point};
use crate::upkeep::read_whole;
use crate::work_tree::WorkTree;
use samrun_core::{Error, Result};
use samrun_store::Sweep;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::time::Duration;

const FILE: &str = "expiry.json";

#[derive(Clone, Copy)]
pub struct Limits {
    pub age: Duration,
    /// The room that these points may take beyond what the other points and the newest need.
    pub bytes: u64,
}

/// What the last expiry left.
#[derive(Default, Serialize, Deserialize)]
struct Left {
    /// The size of all packs.
    packs: u64,
    /// The part of the store that counts towards the limit.
    counted: u64,
    /// The number of the last turn's start, if that was spared despite its age.
    spared: Option<u64>,
}

pub struct Expired {
    /// The ids of the points that are gone.
    pub points: Vec<String>,
    /// Whether their bytes went too. They wait while another samrun, such as `apply`, uses the store.
    pub is_swept: bool,
}

/// Whether there is enough to expire. With the slack in both limits, that is seldom.
pub fn is_due(home: &WorkTree, limits: Limits) -> Result<bool> {
    let left: Left = home
        .folder
        .read_json(FILE)
        .ok()
        .flatten()
        .unwrap_or_default();
    let grown = home.store.size_of_packs().saturating_sub(left.packs);
    if left.counted + grown > limits.bytes {
        return Ok(true);
    }

    let overdue = limits.age + limits.age / 8;
    let points = home.points();
    for listed in points.list()? {
        if listed.age() <= overdue {
            break;
        }
        let is_from_hook = |point: Point| point.about.cause.is_from_hook();
        if Some(listed.number) != left.spared && points.read(&listed).is_ok_and(is_from_hook) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Deletes the points that are past a limit, and then the bytes that no point needs. `None` if
/// another process is doing so.
pub fn expire(home: &WorkTree, limits: Limits) -> Result<Option<Expired>> {
    let Some(_alone) = home.folder.lock_within("expiry.lock", Duration::ZERO)? else {
        return Ok(None);
    };
    let listed = home.points().list()?;
    let log = read_whole(home, &listed)?;

    // What `undo` needs for the last turn stays, whatever the limits.
    let newest = |wanted: fn(Cause) -> bool| {
        let found = log.iter().rfind(|point| wanted(point.about.cause));
        found.map(|point| point.number)
    };
    let last_prompt = newest(|cause| cause == Cause::TurnStart);
    let spared = [last_prompt, newest(Cause::is_from_hook)];
    let (mortal, lasting): (Vec<&Point>, Vec<&Point>) = log.iter().partition(|point| {
        point.about.cause.is_from_hook() && !spared.contains(&Some(point.number))
    });

    let mut sweep = Sweep::new(&home.store);
    for point in lasting {
        keep(&mut sweep, point)?;
    }
    let (fitting, counted) = count_fitting(&sweep, &mortal, limits)?;
    let (doomed, kept) = mortal.split_at(mortal.len() - fitting);
    for point in kept {
        keep(&mut sweep, point)?;
    }
    for point in doomed {
        home.points().remove(&point.listed())?;
    }

    let known: HashSet<u64> = listed.iter().map(|listed| listed.number).collect();
    let is_swept = sweep.finish(|| {
        let mut new: Vec<Listed> = home.points().list()?;
        new.retain(|listed| !known.contains(&listed.number));
        let points = read_whole(home, &new)?;
        Ok(points.iter().map(|point| point.snapshot).collect())
    })?;

    if is_swept {
        let left = Left {
            packs: home.store.size_of_packs(),
            counted,
            spared: last_prompt,
        };
        home.folder.write_json(FILE, &left)?;
    }
    Ok(Some(Expired {
        points: doomed.iter().map(|point| point.id.clone()).collect(),
        is_swept,
    }))
}

fn keep(sweep: &mut Sweep, point: &Point) -> Result<()> {
    sweep.keep(point.snapshot).map_err(|cause| {
        let id = &point.id;
        let found = format!("the point {id} is damaged, so it is unknown which bytes are unused");
        Error::refused(format!("{found}: {cause}")).hint(format!("run `samrun phase prune {id}`"))
    })
}

/// How many of the newest points stay, and the room that they add to what `lasting` keeps. Once the
/// room is used up, a quarter of it is cleared, so that the next turn does not fill it again.
fn count_fitting(lasting: &Sweep, oldest_first: &[&Point], limits: Limits) -> Result<(usize, u64)> {
    let mut trial = lasting.trial();
    let (mut fitting, mut counted) = (0, 0);
    let mut with_slack = (0, 0);

    for point in oldest_first.iter().rev() {
        if point.listed().age() > limits.age {
            break;
        }
        counted += trial.cost_of(point.snapshot)?;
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
