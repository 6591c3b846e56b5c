//! What a turn staged and unstaged. An undo leaves the index as it is.

use crate::paths::{shown, some_of};
use samrun_core::Result;
use samrun_core::text::shell_quote;
use samrun_recovery::{View, WorkTree};
use samrun_store::{Area, Entry};
use std::collections::{BTreeMap, BTreeSet};

/// For each path, `MODE ID STAGE` of its entries.
type Entries = BTreeMap<Vec<u8>, Vec<String>>;

/// The index before and after each step that rewrote it.
#[derive(Default)]
pub struct Staged(Vec<[Option<Entry>; 2]>);

impl Staged {
    pub fn add(&mut self, tree: &WorkTree, [from, to]: [&View; 2]) -> Result<()> {
        let pair = [index_of(tree, from)?, index_of(tree, to)?];
        if !super::is_same(pair[0], pair[1]) {
            self.0.push(pair);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A sentence on the paths that are still staged as the turn left them.
    pub fn note(&self, tree: &WorkTree, now: &View) -> Result<Option<String>> {
        let mut changed = BTreeMap::new();
        for [from, to] in &self.0 {
            let (before, after) = (entries(tree, *from)?, entries(tree, *to)?);
            for path in BTreeSet::from_iter(before.keys().chain(after.keys())) {
                if before.get(path) != after.get(path) {
                    let ends = (before.get(path).cloned(), None);
                    changed.entry(path.clone()).or_insert(ends).1 = after.get(path).cloned();
                }
            }
        }
        if changed.is_empty() {
            return Ok(None);
        }

        let present = entries(tree, index_of(tree, now)?)?;
        changed.retain(|path, (old, new)| old != new && present.get(path) == new.as_ref());
        let mut words = String::new();
        for (path, (old, new)) in &changed {
            // Mode 0 removes all entries of the path.
            let id = new.as_ref().and_then(|lines| lines[0].split(' ').nth(1));
            let removal = id.map(|id| format!("0 {id}"));
            for line in removal.iter().chain(old.iter().flatten()) {
                words += &format!(" '{line}' {}", shell_quote(&String::from_utf8_lossy(path)));
            }
        }

        let paths = some_of(&Vec::from_iter(changed.keys().map(|it| shown(it))));
        Ok((!changed.is_empty()).then(|| {
            format!(
                "the turn changed what is staged for {paths}; \
                 `printf '%s\\t%s\\0'{words} | git update-index -z --index-info` makes it as it was"
            )
        }))
    }
}

fn index_of(tree: &WorkTree, state: &View) -> Result<Option<Entry>> {
    tree.store().find(state.files(), Area::Own, b"index")
}

/// What a saved index stages: `FLAG MODE ID STAGE`, a tab, the path and a NUL, for each entry.
pub fn list(tree: &WorkTree, index: Entry) -> Result<Vec<u8>> {
    let scratch = tree.folder.scratch()?;
    let file = scratch.path().join("index");
    tree.store().export(&index, &file, false)?;
    let list = tree.repo.call(&["ls-files", "--stage", "-v", "-z"]);
    list.env("GIT_INDEX_FILE", file).run()
}

fn entries(tree: &WorkTree, index: Option<Entry>) -> Result<Entries> {
    let listed = index.map(|index| list(tree, index)).transpose()?;
    let mut entries = Entries::new();
    for line in listed.unwrap_or_default().split(|byte| *byte == 0) {
        if let Some(tab) = line.iter().position(|byte| *byte == b'\t') {
            let facts = String::from_utf8_lossy(&line[2..tab]).into_owned();
            let path = line[tab + 1..].to_vec();
            entries.entry(path).or_default().push(facts);
        }
    }
    Ok(entries)
}
