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

impl Checkpoint {
    /// `store` is where this checkpoint was read from.
    pub fn why(&self, unit: &Unit, store: &Store) -> Why {
        if self.resumable(unit).is_some() {
            return Why::Resumed;
        }
        if let Some(pass) = self.pass(&unit.identity) {
            let (old, new) = (pass.outputs.as_ref(), unit.outputs.as_deref());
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

    fn changes_since(&self, last: &Pass, unit: &Unit, store: &Store) -> Vec<Change> {
        let now = unit.parts();
        let empty = Listing::new();
        let mut found = Vec::new();

        for (part, how) in changes(&last.parts, &now.parts) {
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
