//! Which identities have passed. Merging two checkpoints keeps the latest word on each identity,
//! so the order of merges, and of journal lines, does not matter.

#[cfg(test)]
mod fuzz;
mod store;
mod why;

pub use store::Store;
pub use why::Why;

use crate::execute::Evidence;
use samrun_core::event::{Recovery, Status, UnitReport};
use samrun_core::identity::Listing;
use samrun_sys::secrets;
use samrun_unit::load::{CommandLine, Unit};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const VERSION: u64 = 1;
/// Older versions of a unit stay for a while, so that going back to a branch reruns nothing.
const VERSIONS_KEPT: usize = 4;
/// A key of the checkout has a pass for each state of its files.
const PASSES_KEPT_UNDER_A_KEY: usize = 16;
const PASSES_KEPT: usize = 256;
/// Passes and failures expire together, so that a forgotten failure cannot revive a pass.
const LIFETIME: u64 = 90 * 86_400 * 1_000_000;

/// A unit's pass, with all that resuming it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub name: String,
    pub identity: String,
    /// Microseconds since 1970.
    pub time: u64,
    pub git: String,
    pub duration_ms: u64,
    pub flaky: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    parts: Listing,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) commands: Vec<Evidence>,
    /// For a unit in the checkout, whose facts are in the cache under `identity`. A pass of the first
    /// release has none, and is never resumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// For a unit of `samrun exec`, which no file describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_line: Option<Box<CommandLine>>,
}

impl Pass {
    /// Its time in RFC 3339, UTC.
    pub fn when(&self) -> String {
        /// The end of the year 9999, which is the last that can be written.
        const LAST_SECOND: u64 = 253_402_300_799;
        let since = Duration::from_secs((self.time / 1_000_000).min(LAST_SECOND));
        humantime::format_rfc3339_seconds(UNIX_EPOCH + since).to_string()
    }

    /// Whether its unit has failed since, at a time when it was not looked up.
    fn is_cancelled_by_key(&self, cancelled: &BTreeMap<String, u64>) -> bool {
        let failed = self.key.as_ref().and_then(|key| cancelled.get(key));
        failed.is_some_and(|failed| *failed >= self.time)
    }
}

/// `checkpoint.json`, and also each line of the journal.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Document {
    version: u64,
    units: Vec<Pass>,
    /// When each identity, or key, last failed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    cancelled: BTreeMap<String, u64>,
    /// The files behind a part, by the part's hash.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    listings: BTreeMap<String, Listing>,
}

#[derive(Debug, Default)]
pub struct Checkpoint {
    passes: HashMap<String, Pass>,
    cancelled: BTreeMap<String, u64>,
    listings: BTreeMap<String, Listing>,
}

impl Checkpoint {
    pub fn pass(&self, identity: &str) -> Option<&Pass> {
        self.passes.get(identity)
    }

    /// The passes that a unit of the checkout may resume, newest first.
    pub(crate) fn passes_under(&self, key: &str) -> Vec<&Pass> {
        let mut passes: Vec<_> = (self.passes.values())
            .filter(|pass| pass.key.as_deref() == Some(key))
            .filter(|pass| !pass.is_cancelled_by_key(&self.cancelled))
            .collect();
        passes.sort_by_key(|pass| (Reverse(pass.time), &pass.identity));
        passes
    }

    /// The passes of this name and folder, whatever their flags and variables.
    pub(crate) fn passes_like(&self, unit: &Unit) -> impl Iterator<Item = &Pass> {
        let name = secrets::mask_text(&unit.name);
        let folder = unit.spec.command_line().map(|line| &line.folder);
        self.passes.values().filter(move |pass| {
            pass.name == name && pass.command_line.as_ref().map(|line| &line.folder) == folder
        })
    }

    /// Whether the unit has a pass that holds with nothing to restore. `store` is where this was read from.
    pub fn has_passed(&self, unit: &Unit, store: &Store) -> bool {
        let Some(in_checkout) = &unit.spec.checkout else {
            return self.pass(&unit.identity).is_some();
        };

        let cache = store.cache();
        let passes = self.passes_under(&unit.identity);
        let mut records = passes.iter().filter_map(|pass| cache.get(&pass.identity));
        (in_checkout.site()).is_ok_and(|site| records.any(|it| it.is_in_place(&site, &cache)))
    }

    /// By name, and then oldest first.
    pub fn passes(&self) -> Vec<&Pass> {
        let mut passes: Vec<_> = self.passes.values().collect();
        passes.sort_by_key(|pass| (&pass.name, pass.time, &pass.identity));
        passes
    }

    fn absorb(&mut self, document: Document) {
        self.passes.reserve(document.units.len());
        for (identity, time) in document.cancelled {
            // At the same instant, the failure wins.
            if self
                .passes
                .get(&identity)
                .is_some_and(|pass| pass.time <= time)
            {
                self.passes.remove(&identity);
            }
            let last = self.cancelled.entry(identity).or_default();
            *last = time.max(*last);
        }

        for pass in document.units {
            let rank = |pass: &Pass| (pass.time, pass.flaky, pass.duration_ms);
            let outlives = self
                .cancelled
                .get(&pass.identity)
                .is_none_or(|failed| *failed < pass.time);
            if outlives
                && self
                    .passes
                    .get(&pass.identity)
                    .is_none_or(|known| rank(known) < rank(&pass))
            {
                self.passes.insert(pass.identity.clone(), pass);
            }
        }

        self.listings.extend(document.listings);
    }

    fn into_document(mut self) -> Document {
        let newest = self
            .passes
            .values()
            .map(|pass| pass.time)
            .chain(self.cancelled.values().copied())
            .max();
        // One wrong clock must not expire everything.
        let oldest = newest.unwrap_or(0).min(now()).saturating_sub(LIFETIME);
        self.cancelled
            .retain(|identity, time| *time >= oldest && !self.passes.contains_key(identity));

        let mut units: Vec<_> = self
            .passes
            .into_values()
            .filter(|pass| pass.time >= oldest && !pass.is_cancelled_by_key(&self.cancelled))
            .collect();
        units.sort_by(|a, b| {
            (&a.name, &a.git, b.time, &a.identity).cmp(&(&b.name, &b.git, a.time, &b.identity))
        });

        let of_each_unit = units.chunk_by(|a, b| (&a.name, &a.git) == (&b.name, &b.git));
        let stays: Vec<bool> = of_each_unit.flat_map(are_recent).collect();
        let mut stays = stays.into_iter();
        units.retain(|_| stays.next() == Some(true));

        let used: HashSet<_> = units.iter().flat_map(|pass| pass.parts.values()).collect();
        self.listings.retain(|hash, _| used.contains(hash));
        Document {
            version: VERSION,
            units,
            cancelled: self.cancelled,
            listings: self.listings,
        }
    }

    /// Later than all that is known of these identities or keys, even if another machine's clock ran ahead.
    fn time_after<'a>(&self, identities: impl IntoIterator<Item = &'a String>) -> u64 {
        let known = identities.into_iter().map(|identity| {
            let passed = self.pass(identity).map(|pass| pass.time);
            passed.max(self.cancelled.get(identity).copied())
        });
        now().max(
            known
                .flatten()
                .max()
                .map_or(0, |known| known.saturating_add(1)),
        )
    }

    /// The journal line for a failure.
    fn cancellation(&self, identities: &[String]) -> Document {
        let time = self.time_after(identities);
        Document {
            version: VERSION,
            cancelled: identities.iter().map(|it| (it.clone(), time)).collect(),
            ..Document::default()
        }
    }

    /// The journal line for a pass. `listed` are the listings that need no repeating.
    fn entry(
        &self,
        unit: &Unit,
        report: &UnitReport,
        commands: &[Evidence],
        listed: &mut HashSet<String>,
    ) -> Document {
        let time = self.time_after([&unit.identity, &report.identity]);
        let mut entry = Document {
            version: VERSION,
            ..Document::default()
        };

        let identity = unit.parts();
        let unlisted = identity
            .groups
            .iter()
            .filter(|group| {
                !group
                    .listing
                    .keys()
                    .any(|name| secrets::found_in(name.as_bytes()))
            })
            .filter(|group| listed.insert(group.hash.clone()));
        entry.listings = unlisted
            .map(|group| (group.hash.clone(), group.listing.clone()))
            .collect();
        let command_line = unit.spec.command_line();
        entry.units.push(Pass {
            name: secrets::mask_text(&unit.name),
            identity: report.identity.clone(),
            time,
            git: report.git.clone(),
            duration_ms: report.duration_ms,
            flaky: report.status == Status::Flaky,
            recovery: report.recovery,
            parts: identity.parts,
            commands: commands.to_vec(),
            key: unit.spec.checkout.is_some().then(|| unit.identity.clone()),
            command_line: command_line.map(|line| Box::new(line.without_secrets())),
        });
        entry
    }
}

/// For each of one unit's passes under one git, newest first, whether it stays.
fn are_recent(passes: &[Pass]) -> Vec<bool> {
    let mut counts = HashMap::new();
    let recent = passes.iter().enumerate().map(|(rank, pass)| {
        let most = match pass.key {
            Some(_) => PASSES_KEPT_UNDER_A_KEY,
            None => VERSIONS_KEPT,
        };
        let count = counts.entry(&pass.key).or_insert(0);
        *count += 1;
        rank < PASSES_KEPT && *count <= most
    });
    recent.collect()
}

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_micros() as u64
}
