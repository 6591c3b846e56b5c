//! A repository as it is at one moment.

use super::files::{Content, Item, Kind, ObjectFormat};
use super::git_dir::{GitDir, Refs, SYMBOLIC, object_format};
use super::roots::Roots;
use super::{Oracle, text};
use samrun_core::hazard::Lasting;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

/// Each is a file or a folder of the git directory or, under reftable, may be a root ref.
const OPERATIONS: [&str; 7] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_START",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];
/// As many symbolic refs as git follows.
const SYMBOLIC_DEPTH: usize = 5;

/// A repository as it is. One that is broken has a state too: it differs from a sound one.
#[derive(Clone)]
pub struct State {
    pub(super) roots: Roots,
    /// Those of submodules, nested repositories and other work trees.
    pub(super) other_roots: Vec<Roots>,
    pub(super) files: BTreeMap<PathBuf, Item>,
    /// Empty when HEAD is detached.
    pub(super) branch: String,
    /// Empty before the first commit.
    pub(super) commit: String,
    pub(super) operations: String,
    /// Oldest first.
    pub(super) stash: Vec<StashEntry>,
    /// The id of everything under `refs/`.
    pub(super) refs: BTreeMap<String, String>,
    pub(super) config: Vec<u8>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct StashEntry {
    pub id: String,
    pub message: String,
}

impl Oracle {
    pub fn observe(&self) -> State {
        let git_dir = GitDir::of_work_tree(&self.top);
        let config = git_dir.config();
        let stored = self.refs(&git_dir);

        let head = stored.get("HEAD").map_or("", String::as_str);
        let branch = head.strip_prefix(SYMBOLIC).unwrap_or_default().to_owned();
        let operations: Vec<_> = OPERATIONS
            .into_iter()
            .filter(|sign| stored.contains_key(*sign) || git_dir.own.join(sign).exists())
            .collect();

        let mut refs = self.resolve(&git_dir, &stored);
        let commit = refs.remove("HEAD").unwrap_or_default();
        let stash = self.stash(&git_dir, &stored);
        let files = self.files(object_format(&config));

        State {
            other_roots: self.other_roots(&git_dir, &files),
            roots: Roots::read(git_dir, &stored, &stash),
            files,
            branch,
            commit,
            operations: operations.join(", "),
            stash,
            refs,
            config,
        }
    }

    /// The id of HEAD and of everything under `refs/`, marked where git cannot find that object.
    fn resolve(&self, git_dir: &GitDir, stored: &Refs) -> BTreeMap<String, String> {
        let mut ids = BTreeMap::new();
        for name in stored.keys() {
            if (name == "HEAD" || name.starts_with("refs/"))
                && let Some(id) = follow(stored, name)
            {
                ids.insert(name.clone(), id.to_owned());
            }
        }

        let mut git = self.git_in(git_dir, &["cat-file", "--batch-check=%(objectname)"]);
        git.stdin(ids.values().map(|id| format!("{id}\n")).collect::<String>());
        let found = text(git);
        let found: HashSet<_> = found.lines().collect();
        for id in ids.values_mut() {
            if !found.contains(id.as_str()) {
                id.push_str(" (which git cannot read)");
            }
        }
        ids
    }

    pub(super) fn stash(&self, git_dir: &GitDir, stored: &Refs) -> Vec<StashEntry> {
        if !stored.contains_key("refs/stash") {
            return Vec::new();
        }

        let log = ["log", "-g", "--no-show-signature", "--format=%H %gs"];
        let listed = text(self.git_in(git_dir, &[&log[..], &["refs/stash", "--"]].concat()));
        let entries = listed.lines().rev().map(|line| {
            let (id, message) = line.split_once(' ').unwrap_or((line, ""));
            StashEntry {
                id: id.to_owned(),
                message: message.to_owned(),
            }
        });
        entries.collect()
    }

    fn files(&self, format: ObjectFormat) -> BTreeMap<PathBuf, Item> {
        let mut files = BTreeMap::new();
        let mut entries = walkdir::WalkDir::new(&self.top).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            // A folder that cannot be listed shows as its missing files.
            let Ok(entry) = entry else { continue };
            let is_git = entry.file_name() == ".git";
            if is_git && entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            if is_git && entry.depth() == 1 {
                continue;
            }

            let Ok(mut item) = Item::read(&entry, format) else {
                continue;
            };
            // The files inside another repository's `.git` change whenever git looks at it.
            if is_git {
                let refs = self.refs(&GitDir::of_work_tree(&entry.path().with_file_name("")));
                item.kind = Kind::Repository;
                item.content = follow(&refs, "HEAD").map(Content::object);
            }
            if let Ok(path) = entry.path().strip_prefix(&self.top) {
                files.insert(path.to_owned(), item);
            }
        }
        files
    }
}

/// The id that a ref leads to, if it leads anywhere.
fn follow<'a>(refs: &'a Refs, name: &str) -> Option<&'a str> {
    let mut value = refs.get(name)?;
    for _ in 0..SYMBOLIC_DEPTH {
        match value.strip_prefix(SYMBOLIC) {
            Some(target) => value = refs.get(target)?,
            None => return Some(value),
        }
    }
    None
}

impl State {
    /// Expects from now on the changes that a hazard declares to be permanent.
    pub fn expect_lasting(&mut self, lasting: &Lasting, after: &Self) {
        for name in &lasting.refs {
            match after.refs.get(name) {
                Some(id) => self.refs.insert(name.clone(), id.clone()),
                None => self.refs.remove(name),
            };
        }

        let Some(text) = &lasting.stash else { return };
        for entry in &after.stash {
            if entry.message.contains(text) && !self.stash.contains(entry) {
                self.stash.push(entry.clone());
            }
        }
    }
}
