//! The time that running the command would give each output.

use crate::Site;
use crate::classify::Sorted;
use samrun_sys::stat::{Facts, SECOND};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Time {
    /// That of the run, with its place among the different times that the outputs had.
    New(u32),
    /// That which this path had before, as after `cp -p`. After `chmod` it is the output's own.
    Like(ByteBuf),
    /// One from an archive or an argument, as after `tar x` or `touch -d`.
    Fixed(i64),
}

/// By their names, the effects whose times are not new. The command started at `start`.
pub(crate) fn not_new(sorted: &Sorted, site: &Site, start: i64) -> HashMap<Vec<u8>, Time> {
    if sorted.effects.is_empty() {
        return HashMap::new();
    }

    let inputs = sorted.inputs.iter().map(|(touched, _)| touched);
    // A file that is only written over may be there from the last run, with the very time.
    let sources = inputs.filter(|it| !it.changes.times && !it.changes.truncate);
    let earlier = sources.filter_map(|it| Some((time_and_size(&it.before?), &it.path)));
    let earlier = BTreeMap::from_iter(earlier);

    let mut times = HashMap::new();
    for effect in &sorted.effects {
        let Some(after) = effect.after else {
            continue;
        };
        let has_kept_its_own = effect
            .before
            .is_some_and(|it| it.modified == after.modified);
        let source = match has_kept_its_own && !effect.changes.times && !effect.changes.create {
            true => Some(&effect.path),
            false => earlier.get(&time_and_size(&after)).copied(),
        };

        // A file system's clock is coarse, and so are some tools that copy a time.
        let is_of_the_run = (start - SECOND..=after.changed + SECOND).contains(&after.modified);
        let second = after.modified - after.modified % SECOND;
        let mut near = earlier.range((second, 0)..(second + SECOND, 0));

        let time = match source {
            Some(path) => Time::Like(ByteBuf::from(site.rules.name(path))),
            None if is_of_the_run || near.next().is_some() => continue,
            None => Time::Fixed(after.modified),
        };
        times.insert(site.rules.name(&effect.path).to_vec(), time);
    }
    times
}

fn time_and_size(facts: &Facts) -> (i64, u64) {
    (facts.modified, facts.size)
}
