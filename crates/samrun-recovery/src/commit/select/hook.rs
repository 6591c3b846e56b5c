//! Reviews what a git hook has staged.

use super::{Policy, Selection, is_on_disk};
use crate::commit::separate::{Before, Share};
use crate::commit::task::{Changed, Coverage};
use crate::index::{Index, Staged};
use samrun_core::Result;
use std::collections::{BTreeMap, HashMap};

impl Selection {
    /// Takes the user's work back out of what a hook staged, as a formatter's `git add` does.
    /// `gated` is what the index held before. Returns the paths that the hook touched.
    pub fn review_hook(
        &mut self,
        before: &Before,
        index: &Index,
        gated: Vec<Staged>,
        policy: Policy,
    ) -> Result<Vec<Vec<u8>>> {
        let touched = between(gated, index.staged(before.task.parent())?);
        let mut corrections = BTreeMap::new();
        let mut overlaps = Vec::new();

        for entry in &touched {
            let path = entry.path.clone();
            let deleted = !is_on_disk(index.repo, &path);
            let change = Changed { path, deleted };

            if self.whole.contains(&entry.path) {
                continue;
            }
            if is_only_the_users(before, entry)? {
                corrections.insert(change.path, entry.old.clone());
            } else if before.tracks(&change.path) {
                match before.share(&change)? {
                    Share::AllTheTasks => {}
                    Share::Separated(file) => {
                        corrections.insert(change.path.clone(), Some(file.commit.clone()));
                        self.separated.insert(change.path, file);
                    }
                    Share::Overlap => overlaps.push(change),
                }
            } else if before.listing.untracked.contains(&change.path)
                && before.task.start.file(&change.path)?.is_some()
            {
                overlaps.push(change);
            }
        }

        self.settle(overlaps, policy, "a git hook")?;
        for entry in &touched {
            if self.overlaps_left.contains(&entry.path) {
                corrections.insert(entry.path.clone(), entry.old.clone());
            }
        }

        let entries = corrections.iter();
        index.set(entries.map(|(path, version)| (path.as_slice(), version.as_ref())))?;

        let is_undone = |entry: &Staged| corrections.get(&entry.path) == Some(&entry.old);
        let kept = touched.into_iter().filter(|entry| !is_undone(entry));
        Ok(kept.map(|entry| entry.path).collect())
    }
}

/// Whether a hook staged a path just as it was on disk before the task began.
fn is_only_the_users(before: &Before, entry: &Staged) -> Result<bool> {
    let Some(new) = &entry.new else {
        return Ok(before.task.start.file(&entry.path)?.is_none());
    };
    if new.is_submodule() || before.task.start.coverage(&entry.path) == Coverage::IgnoredCopy {
        return Ok(true);
    }

    match before.task.start.file(&entry.path)? {
        Some(file) => Ok(before.start_version(&entry.path, file)? == *new),
        None => Ok(before.task.start.coverage(&entry.path) == Coverage::Excluded),
    }
}

/// What differs between two indexes, given how each differs from one commit.
fn between(first: Vec<Staged>, second: Vec<Staged>) -> Vec<Staged> {
    let mut first: HashMap<_, _> = first
        .into_iter()
        .map(|entry| (entry.path.clone(), entry))
        .collect();

    let mut differences = Vec::new();
    for Staged { path, old, new } in second {
        let old = first.remove(&path).map_or(old, |entry| entry.new);
        if old != new {
            differences.push(Staged { path, old, new });
        }
    }
    for Staged { path, old, new } in first.into_values() {
        differences.push(Staged {
            path,
            old: new,
            new: old,
        });
    }
    differences
}
