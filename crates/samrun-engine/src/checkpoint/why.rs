//! `checkpoint why`: how a unit's identity differs from that of its last pass.

use super::{Checkpoint, Pass, Store};
use samrun_core::identity::{Listing, changes};
use samrun_pass::Difference;
use samrun_unit::load::{ENVIRONMENT, Unit};

/// Why a unit would or would not run.
#[derive(Debug, PartialEq, Eq)]
pub enum Why {
    Resumed,
    Failed,
    NeverPassed,
    Changed(Vec<Difference>),
}

/// The part of an identity that has the words of a command of `exec`.
const COMMAND: &str = "command";

impl Checkpoint {
    /// `store` is where this checkpoint was read from.
    pub fn why(&self, unit: &Unit, store: &Store) -> Why {
        if self.pass(&unit.identity).is_some() {
            return Why::Resumed;
        }

        let mut passes = self.passes_under(&unit.identity);
        passes.extend(self.masked_passes(unit));
        passes.sort_by_key(|pass| pass.time);
        let mut of_each: Vec<_> = passes
            .iter()
            .map(|pass| changed_facts(pass, unit, store))
            .collect();
        if of_each.iter().any(Vec::is_empty) {
            return Why::Resumed;
        }
        if let Some(of_the_last) = of_each.pop() {
            return Why::Changed(of_the_last);
        }
        if self.cancelled.contains_key(&unit.identity) {
            return Why::Failed;
        }

        let name = samrun_sys::secrets::mask_text(&unit.name);
        let earlier = self.passes.values().filter(|pass| pass.name == name);
        let is_alike = |pass: &Pass| match (&pass.command_line, unit.spec.command_line()) {
            (Some(then), Some(now)) => then.folder == now.folder,
            _ => unit.files.is_some() || pass.git == unit.toolchain.git_version,
        };
        match earlier.max_by_key(|pass| (is_alike(pass), pass.time)) {
            Some(last) => Why::Changed(self.changes_since(last, unit, store)),
            None => Why::NeverPassed,
        }
    }

    /// For a unit that was made from a stored command line, whose secrets are masked: the passes that it would
    /// have with them.
    fn masked_passes(&self, unit: &Unit) -> Vec<&Pass> {
        let now = unit.parts().parts;
        let differs_by_secrets = |pass: &&Pass| {
            let changed = changes(&pass.parts, &now);
            matches!(changed[..], [(COMMAND, _)])
        };
        let passes = self.passes.values().filter(|pass| has_words_of(pass, unit));
        passes.filter(differs_by_secrets).collect()
    }

    fn changes_since(&self, last: &Pass, unit: &Unit, store: &Store) -> Vec<Difference> {
        let now = unit.parts();
        let empty = Listing::new();
        if last.key.is_none() && unit.spec.checkout.is_some() {
            // It is from a samrun that did not observe, so none of its parts means the same.
            return vec![Difference::new("samrun", None, "changed")];
        }
        let facts = match last.key {
            Some(_) => changed_facts(last, unit, store),
            None => Vec::new(),
        };
        let mut found = Vec::new();

        for (part, how) in changes(&last.parts, &now.parts) {
            if part == COMMAND && has_words_of(last, unit) {
                continue;
            }
            if part == ENVIRONMENT && facts.iter().any(|fact| fact.part == ENVIRONMENT) {
                continue;
            }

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

            let change =
                |name: Option<&str>, how| Difference::new(part, name.map(str::to_owned), how);
            if files.is_empty() {
                found.push(change(file_of(part, unit), how));
            }
            found.extend(files.into_iter().map(|(name, how)| change(Some(name), how)));
        }
        found.extend(facts);
        found
    }
}

fn has_words_of(pass: &Pass, unit: &Unit) -> bool {
    let lines = pass.command_line.as_ref().zip(unit.spec.command_line());
    lines.is_some_and(|(then, now)| pass.name == unit.name && then.words == now.words)
}

/// What keeps a pass in the checkout from being resumed, apart from its key.
fn changed_facts(pass: &Pass, unit: &Unit, store: &Store) -> Vec<Difference> {
    let cache = store.cache();
    let site = unit
        .spec
        .checkout
        .as_ref()
        .and_then(|found| found.site().ok());
    match cache.get(&pass.identity).zip(site) {
        Some((record, site)) => record.differences(&site, &cache),
        None => vec![Difference::new(
            "facts",
            None,
            "missing from _build/samrun/passes",
        )],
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
