//! `checkpoint why`: how a unit's identity differs from that of its last pass.

use super::{Checkpoint, Pass, Store};
use samrun_core::identity::{Listing, changes};
use samrun_unit::checkout::FileList;
use samrun_unit::load::{FILES, Unit};
use serde::Serialize;

/// Why a unit would or would not run.
#[derive(Debug, PartialEq, Eq)]
pub enum Why {
    Resumed,
    Failed,
    NeverPassed,
    Changed(Vec<Change>),
    /// It passed with this identity, but its outputs are not as it left them.
    OutputsChanged(Vec<Change>),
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

/// The part of an identity that has the words of a command of `exec`.
const COMMAND: &str = "command";

impl Checkpoint {
    /// `store` is where this checkpoint was read from.
    pub fn why(&self, unit: &Unit, store: &Store) -> Why {
        if let Some(pass) = self.pass(&unit.identity).or_else(|| self.masked_pass(unit)) {
            let (old, new) = (pass.outputs.as_ref(), unit.outputs.as_deref());
            if old == new.map(|outputs| &outputs.hash) {
                return Why::Resumed;
            }
            return Why::OutputsChanged(changed_files("outputs", old, new, store));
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

    /// For a unit that was made from a stored command line, whose secrets are masked: the pass that it would
    /// have with them.
    fn masked_pass(&self, unit: &Unit) -> Option<&Pass> {
        let now = unit.parts().parts;
        let differs_by_secrets = |pass: &&Pass| {
            let changed = changes(&pass.parts, &now);
            changed.iter().all(|(part, _)| *part == COMMAND)
        };
        let mut passes = self.passes.values().filter(|pass| has_words_of(pass, unit));
        passes.find(differs_by_secrets)
    }

    fn changes_since(&self, last: &Pass, unit: &Unit, store: &Store) -> Vec<Change> {
        let now = unit.parts();
        let empty = Listing::new();
        let mut found = Vec::new();

        for (part, how) in changes(&last.parts, &now.parts) {
            if part == COMMAND && has_words_of(last, unit) {
                continue;
            }
            if part == FILES {
                let (old, new) = (last.parts.get(FILES), unit.files.as_deref());
                found.extend(changed_files(FILES, old, new, store));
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

fn has_words_of(pass: &Pass, unit: &Unit) -> bool {
    let lines = pass.command_line.as_ref().zip(unit.spec.command_line());
    lines.is_some_and(|(then, now)| pass.name == unit.name && then.words == now.words)
}

/// How the list with the hash `old` differs from `new`. Without that list, no file can be named.
fn changed_files(
    part: &str,
    old: Option<&String>,
    new: Option<&FileList>,
    store: &Store,
) -> Vec<Change> {
    let change = |name, how| Change {
        part: part.to_owned(),
        name,
        how,
    };
    let old = old.and_then(|hash| store.file_lists.get(hash));
    let Some((old, new)) = old.zip(new) else {
        return vec![change(None, "changed")];
    };

    let changes = old.changes(new).into_iter();
    changes.map(|(name, how)| change(Some(name), how)).collect()
}

/// The file behind a part that is hashed whole.
fn file_of<'a>(part: &str, unit: &'a Unit) -> Option<&'a str> {
    match part {
        "scenario" | "matrix" => Some(&unit.spec.source.file),
        "hazard" => Some(&unit.hazard.as_ref()?.source.file),
        _ => None,
    }
}
