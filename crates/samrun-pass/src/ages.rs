//! The times of files, for a command that may go by them.
//!
//! Each clone's sources have the time at which git wrote them, in any order. So between clones a source is
//! mostly compared only with what is built. Within one clone, the time itself can count.

use crate::Site;
use crate::classify::{Sorted, TimeUse};
use crate::disk::{LARGEST_SCRIPT, Reader};
use crate::git::tracked_files;
use crate::hints::Hints;
use crate::job::is_own_code;
use crate::site::is_inside;
use crate::targets::Targets;
use samrun_core::Result;
use samrun_observe::Touched;
use samrun_sys::stat::nanos_since_epoch;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

/// What must hold of a file's place among those that are built.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    Any,
    NoNewer,
    Same,
}

/// Where a file must have the very time that it had.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Time {
    Any,
    InSameClone(i64),
    Everywhere(i64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Dated {
    name: Vec<u8>,
    is_built: bool,
    /// How many of the built files are older.
    rank: usize,
    order: Order,
    time: Time,
}

/// The inode and the birth of a clone's git directory.
type CloneId = (u64, Option<i64>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ages {
    files: Vec<Dated>,
    /// Only if a time counts in that clone alone.
    clone: Option<CloneId>,
}

fn clone_id(site: &Site) -> Option<CloneId> {
    let git_dir = site.rules.repo.git_dir.metadata().ok()?;
    Some((git_dir.ino(), git_dir.created().ok().map(nanos_since_epoch)))
}

/// For each time, how many of those that are built are earlier.
fn ranks(files: &[(i64, bool)]) -> Vec<usize> {
    let built = files.iter().filter(|(_, is_built)| *is_built);
    let mut built: Vec<_> = built.map(|(time, _)| *time).collect();
    built.sort_unstable();

    let rank = |(time, _): &(i64, bool)| built.partition_point(|other| other < time);
    files.iter().map(rank).collect()
}

/// Whether the command asked about a file and then did not open it, as when it takes it for unchanged.
/// Python does so with each module that it has compiled, to the same effect.
fn was_passed_over(touched: &Touched) -> bool {
    let is_opened = touched.looks.read || touched.looks.execute || touched.changes.any();
    touched.before.is_some_and(|it| it.is_file())
        && !is_opened
        && touched.path.extension() != Some("py".as_ref())
}

/// What is committed and not built, with the folders that hold it.
fn sources(sorted: &Sorted, site: &Site, reader: &Reader) -> Result<HashSet<Vec<u8>>> {
    let mut targets = Targets::default();
    for makefile in &sorted.makefiles {
        let name = site.rules.name(&makefile.path);
        targets.add(&reader.bytes(name, LARGEST_SCRIPT).unwrap_or_default());
    }

    let mut sources = tracked_files(&site.rules.repo)?;
    let folders = sources
        .iter()
        .flat_map(|name| memchr::memchr_iter(b'/', name).map(|end| &name[..end]));
    let folders = Vec::from_iter(HashSet::<_>::from_iter(folders).into_iter().map(Vec::from));

    // A source that make passed over shows that it took something for up to date.
    let is_a_sign = |(touched, time_use): &(&Touched, TimeUse)| {
        *time_use == TimeUse::Builds
            && was_passed_over(touched)
            && sources.contains(site.rules.name(&touched.path))
    };
    if targets.has_variable && sorted.dated.iter().any(is_a_sign) {
        sources.clear();
    }
    sources.retain(|name| !targets.has(name));
    sources.extend(folders);
    Ok(sources)
}

impl Ages {
    pub fn new(sorted: &Sorted, hints: &Hints, site: &Site, reader: &Reader) -> Result<Self> {
        let may_count = |(touched, time_use): &(&Touched, TimeUse)| {
            *time_use != TimeUse::Unknown || hints.reads_times || was_passed_over(touched)
        };
        if !sorted.dated.iter().any(may_count) {
            return Ok(Self::default());
        }

        let sources = sources(sorted, site, reader)?;
        let mut files = Vec::new();
        let mut times = Vec::new();
        for (touched, time_use) in &sorted.dated {
            let Some(before) = touched.before else {
                continue;
            };
            let name = site.rules.name(&touched.path);
            let is_built =
                *time_use == TimeUse::Orders || touched.changes.any() || !sources.contains(name);

            let is_own = is_inside(name) && is_own_code(name) && before.is_file();
            let is_asked_for = hints.reads_times && *time_use == TimeUse::Unknown;
            let is_in_doubt = !is_built && was_passed_over(touched);
            let order = match time_use {
                TimeUse::Shows => Order::Any,
                TimeUse::Unknown if is_asked_for && is_own => Order::Same,
                TimeUse::Unknown if is_in_doubt => Order::NoNewer,
                TimeUse::Unknown => Order::Any,
                _ => Order::Same,
            };
            let time = match time_use {
                TimeUse::Shows => Time::Everywhere(before.modified),
                // A resume gives an output a new time.
                _ if touched.changes.any() => Time::Any,
                _ if is_asked_for || is_in_doubt => Time::InSameClone(before.modified),
                _ => Time::Any,
            };

            times.push((before.modified, is_built));
            files.push(Dated {
                name: name.to_vec(),
                is_built,
                rank: 0,
                order,
                time,
            });
        }
        for (file, rank) in files.iter_mut().zip(ranks(&times)) {
            file.rank = rank;
        }

        let is_of_this_clone = files
            .iter()
            .any(|it| matches!(it.time, Time::InSameClone(_)));
        Ok(Self {
            files,
            clone: clone_id(site).filter(|_| is_of_this_clone),
        })
    }

    /// A file whose time has changed in a way that counts.
    pub fn first_difference(&self, site: &Site, reader: &Reader) -> Option<&[u8]> {
        let is_same_clone = self.clone.is_some() && self.clone == clone_id(site);
        let time = |file: &Dated| reader.stat(&file.name).map_or(0, |facts| facts.modified);
        let times = Vec::from_iter(self.files.iter().map(|file| (time(file), file.is_built)));

        let now = self.files.iter().zip(&times).zip(ranks(&times));
        let differing = now.filter(|((file, (time, _)), rank)| {
            let has_moved = match file.order {
                Order::Any => false,
                Order::NoNewer => *rank > file.rank,
                Order::Same => *rank != file.rank,
            };
            let has_other_time = match file.time {
                Time::Any => false,
                Time::InSameClone(then) => is_same_clone && *time != then,
                Time::Everywhere(then) => *time != then,
            };
            has_moved || has_other_time
        });

        // A file that moves shifts the others, of which the system's programs say least.
        let names = differing.map(|((file, _), _)| &file.name[..]);
        names.min_by_key(|name| !is_inside(name))
    }
}
