//! Whether what is missing can still be found and, if not, when it was lost.

use super::compare::Finding;
use super::files::{Content, Kind};
use super::git_dir::{GitDir, staged_blobs};
use super::roots::Roots;
use super::workspace::from_top;
use super::{Oracle, State, text};
use samrun_core::event::Difference;
use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// All the content that a repository held in one state.
#[derive(Default)]
struct Contents<'a> {
    /// The easiest place to restore from comes first.
    in_git: Vec<Place>,
    files_by_hash: HashMap<blake3::Hash, &'a Path>,
    files_by_id: HashMap<&'a str, &'a Path>,
    /// The ids that refs and the like named, but whose objects git can no longer read.
    pruned: HashSet<&'a str>,
}

/// Objects that git keeps for one reason.
struct Place {
    /// Ends the sentence "what it held …".
    description: String,
    ids: HashSet<String>,
}

impl Contents<'_> {
    /// Where the content is, in words.
    fn find(&self, content: &Content) -> Option<String> {
        let in_git = |places: &[Place]| {
            let place = places.iter().find(|place| place.ids.contains(&content.id));
            place.map(|place| place.description.clone())
        };
        let on_disk = || {
            let by_id = || self.files_by_id.get(content.id.as_str());
            let path = self.files_by_hash.get(&content.hash).or_else(by_id)?;
            Some(format!("is on disk, in {}", path.display()))
        };

        let (own_refs, elsewhere) = self.in_git.split_at(1);
        in_git(own_refs)
            .or_else(on_disk)
            .or_else(|| in_git(elsewhere))
    }

    /// For an earlier state. `None` if history that has been pruned since may have held the content.
    fn had(&self, content: &Content) -> Option<bool> {
        if self.find(content).is_some() || self.pruned.contains(content.id.as_str()) {
            Some(true)
        } else if self.pruned.is_empty() {
            Some(false)
        } else {
            None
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
        let present = LazyCell::new(|| self.contents(now));
        let earlier = LazyCell::new(|| began.map(|began| self.contents(began)));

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
                    difference.destroyed = earlier.as_ref().and_then(|then| then.had(content));
                }
            }
            differences.push(difference);
        }
        differences
    }

    fn contents<'a>(&self, state: &'a State) -> Contents<'a> {
        let mut contents = Contents::default();
        self.add_objects(&mut contents, &state.roots, "");

        let top = self.top.canonicalize().unwrap_or_else(|_| self.top.clone());
        for roots in &state.other_roots {
            let path = from_top(&top, &roots.git_dir.own);
            self.add_objects(&mut contents, roots, &format!(" of {}", path.display()));
        }

        // Backwards, so that of equal files the first is named.
        for (path, item) in state.files.iter().rev() {
            if let Some(content) = &item.content
                && item.kind != Kind::Repository
            {
                contents.files_by_hash.insert(content.hash, path);
                contents.files_by_id.insert(&content.id, path);
            }
        }
        contents
    }

    /// `suffix` names the git directory, unless it is the one under test.
    fn add_objects<'a>(&self, contents: &mut Contents<'a>, roots: &'a Roots, suffix: &str) {
        let reasons = [
            ("can still be found under a ref", &roots.refs),
            ("is in a pending autostash", &roots.autostashes),
            ("is kept by an unfinished operation", &roots.operation_heads),
        ];
        for (reason, tips) in reasons {
            let ids = self.reachable_from(&roots.git_dir, tips);
            let pruned = tips.iter().filter(|tip| !ids.contains(*tip));
            contents.pruned.extend(pruned.map(String::as_str));
            contents.in_git.push(Place {
                description: format!("{reason}{suffix}"),
                ids,
            });
        }

        let entries = self.index_entries(&roots.git_dir, &roots.index);
        let staged = entries.values().flat_map(|entry| staged_blobs(entry));
        contents.in_git.push(Place {
            description: format!("is in the index{suffix}"),
            ids: staged.map(str::to_owned).collect(),
        });
    }

    fn reachable_from(&self, git_dir: &GitDir, tips: &[String]) -> HashSet<String> {
        if tips.is_empty() {
            return HashSet::new();
        }

        let walk = ["rev-list", "--objects", "--ignore-missing", "--stdin"];
        let mut git = self.git_in(git_dir, &walk);
        git.stdin(tips.join("\n") + "\n");
        text(git)
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect()
    }
}
