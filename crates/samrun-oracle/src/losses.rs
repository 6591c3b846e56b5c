//! Whether what is missing can still be found and, if not, when it was lost.

use super::compare::{Finding, object_ids};
use super::files::Content;
use super::{Oracle, State, text};
use samrun_core::event::Difference;
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// All the content that a repository held in one state.
struct Holdings<'a> {
    under_refs: HashSet<String>,
    files_by_hash: HashMap<blake3::Hash, &'a Path>,
    files_by_id: HashMap<&'a str, &'a Path>,
    staged: HashSet<String>,
    /// False if some of its history has been pruned since, and may have held more.
    complete: bool,
}

impl Holdings<'_> {
    /// Where it is, in words.
    fn find(&self, content: &Content) -> Option<String> {
        let by_id = || self.files_by_id.get(content.id.as_str());
        if self.under_refs.contains(&content.id) {
            Some("can still be found under a ref".to_owned())
        } else if let Some(path) = self.files_by_hash.get(&content.hash).or_else(by_id) {
            Some(format!("is on disk, in {}", path.display()))
        } else if self.staged.contains(&content.id) {
            Some("is in the index".to_owned())
        } else {
            None
        }
    }

    fn held(&self, content: &Content) -> Option<bool> {
        match self.find(content) {
            Some(_) => Some(true),
            None if self.complete => Some(false),
            None => None,
        }
    }
}

impl Oracle {
    pub(super) fn trace_losses(
        &self,
        findings: Vec<Finding>,
        began: Option<&State>,
        now: &State,
    ) -> Vec<Difference> {
        // Each costs a walk through history, which most comparisons do not need.
        let present = LazyCell::new(|| self.holdings(now, true));
        let earlier = LazyCell::new(|| began.map(|began| self.holdings(began, false)));

        let mut differences = Vec::new();
        for finding in findings {
            let mut difference = Difference {
                aspect: finding.aspect.to_owned(),
                path: finding.path,
                detail: finding.detail,
                ..Difference::default()
            };
            if let Some(content) = &finding.missing {
                let place = present.find(content);
                let words = place.as_deref().unwrap_or("is lost");
                difference.detail += &format!("; what it held {words}");
                difference.lost = place.is_none();
                if difference.lost {
                    difference.destroyed = earlier.as_ref().and_then(|then| then.held(content));
                }
            }
            differences.push(difference);
        }
        differences
    }

    fn holdings<'a>(&self, state: &'a State, is_present: bool) -> Holdings<'a> {
        let stashed = state.stash.iter().map(|entry| &entry.id);
        let tips = state.refs.values().chain(stashed).chain([&state.commit]);
        let tips: Vec<&str> = tips.flat_map(|value| object_ids(value)).collect();

        let walk = ["rev-list", "--objects", "--ignore-missing", "--stdin"];
        let mut git = self.git_in(&state.git_dir, &walk);
        git.stdin(tips.join("\n") + "\n");
        if is_present {
            // This adds the HEADs of other work trees.
            git.arg("--all");
        }
        let mut under_refs: HashSet<String> = text(git)
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect();
        let complete = tips.iter().all(|tip| under_refs.contains(*tip));
        if !is_present {
            under_refs.extend(tips.iter().map(|tip| (*tip).to_owned()));
        }

        let mut files_by_hash = HashMap::new();
        let mut files_by_id = HashMap::new();
        // Backwards, so that of equal files the first is named.
        for (path, item) in state.files.iter().rev() {
            if let Some(content) = &item.content {
                files_by_hash.insert(content.hash, path.as_path());
                files_by_id.insert(content.id.as_str(), path.as_path());
            }
        }

        let entries = self.index_entries(&state.git_dir, &state.index);
        let staged = entries.values().flat_map(|facts| object_ids(facts));
        Holdings {
            under_refs,
            files_by_hash,
            files_by_id,
            staged: staged.map(str::to_owned).collect(),
            complete,
        }
    }
}
