//! `checkpoint why`: how a unit's identity differs from that of its last pass.

use super::{Checkpoint, Pass};
use crate::plan::Unit;
use samrun_core::identity::{Listing, changes};
use serde::Serialize;

/// Why a unit would or would not run.
#[derive(Debug, PartialEq, Eq)]
pub enum Why {
    Resumed,
    Failed,
    NeverPassed,
    Changed(Vec<Change>),
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The part of the identity, such as `inputs`.
    pub part: String,
    /// The file or name in it, where that is known.
    pub name: Option<String>,
    /// `added`, `changed` or `removed`.
    pub how: &'static str,
}

impl Checkpoint {
    pub fn why(&self, unit: &Unit) -> Why {
        if self.passes.contains_key(&unit.identity) {
            return Why::Resumed;
        }
        if self.cancelled.contains_key(&unit.identity) {
            return Why::Failed;
        }

        let earlier = self.passes.values().filter(|pass| pass.name == unit.name);
        match earlier.max_by_key(|pass| (pass.git == unit.toolchain.git_version, pass.time)) {
            Some(last) => Why::Changed(self.changes_since(last, unit)),
            None => Why::NeverPassed,
        }
    }

    fn changes_since(&self, last: &Pass, unit: &Unit) -> Vec<Change> {
        let now = unit.parts();
        let empty = Listing::new();
        let mut found = Vec::new();

        for (part, how) in changes(&last.parts, &now.parts) {
            let old = last
                .parts
                .get(part)
                .and_then(|hash| self.listings.get(hash));
            let new = now
                .groups
                .iter()
                .find(|group| Some(&group.hash) == now.parts.get(part));
            let files = changes(
                old.unwrap_or(&empty),
                new.map_or(&empty, |group| &group.listing),
            );

            let change = |name: Option<&str>, how| Change {
                part: part.to_owned(),
                name: name.map(str::to_owned),
                how,
            };
            if files.is_empty() {
                found.push(change(file_of(part, unit), how));
            }
            found.extend(files.into_iter().map(|(name, how)| change(Some(name), how)));
        }
        found
    }
}

/// The file behind a part that is hashed whole.
fn file_of<'a>(part: &str, unit: &'a Unit) -> Option<&'a str> {
    match part {
        "scenario" | "matrix" => Some(&unit.spec.source.file),
        "hazard" => Some(&unit.hazard.as_ref()?.source.file),
        _ => None,
    }
}
