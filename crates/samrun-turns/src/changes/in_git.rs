//! What a turn did to HEAD, the refs, the stash and git's settings. An undo leaves these as they
//! are, and names each with the command that brings it back.

use super::staged::Staged;
use crate::paths::typed;
use samrun_core::Result;
use samrun_core::git::{OPERATIONS, Operation};
use samrun_core::text::shell_quote;
use samrun_recovery::{Effect, Left, Refs, View, WorkTree, is_within};
use samrun_store::{Area, Change, Entry};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const SETTINGS: [&[u8]; 3] = [b"config", b"hooks", b"info"];

#[derive(Default)]
pub struct InGit {
    /// Before the first step that moved HEAD, and after the last.
    head: Option<[Refs; 2]>,
    /// One of those steps brought files of others, which an undo leaves in the work tree.
    pub(super) has_pulled: bool,
    /// The names of the worktrees that it removed, and of those that it added.
    removed_worktrees: BTreeSet<String>,
    added_worktrees: BTreeSet<String>,
    /// The refs that it deleted or moved, each with the state before that.
    refs: BTreeMap<String, Arc<View>>,
    /// The same for the stash entries that it dropped, by their ids.
    stash: BTreeMap<String, Arc<View>>,
    /// The names and ids of those that it made itself.
    made: BTreeSet<String>,
    /// The signs of the operations that it began.
    begun: BTreeSet<&'static str>,
    pub staged: Staged,
    /// Each as it was, with the id of a point that has it so.
    settings: BTreeMap<Vec<u8>, (Option<Entry>, String)>,
}

impl InGit {
    pub fn add(&mut self, tree: &WorkTree, point: &str, [from, to]: [&View; 2]) -> Result<()> {
        let shared = tree
            .store()
            .diff_area(from.files(), to.files(), Area::Shared)?;
        for change in shared.iter().filter_map(Change::for_git) {
            if SETTINGS.iter().any(|it| is_within(&change.path, it)) {
                let earlier = (change.old, point.to_owned());
                self.settings.entry(change.path).or_insert(earlier);
            }
        }

        for sign in OPERATIONS.iter().map(|it| it.sign) {
            if has_sign(tree, to, sign)? && !has_sign(tree, from, sign)? {
                self.begun.insert(sign);
            }
        }

        let only_in = |has: &View, lacks: &View| {
            let (mut names, others) = (has.worktrees(), lacks.worktrees());
            names.retain(|it| !others.contains(it));
            names
        };
        self.added_worktrees.extend(only_in(to, from));
        for name in only_in(from, to) {
            if !self.added_worktrees.remove(&name) {
                self.removed_worktrees.insert(name);
            }
        }

        let (before, after) = (from.refs(), to.refs());
        if before == after {
            return Ok(());
        }
        if head_of(before) != head_of(after) {
            let first = self.head.take().map_or(before.clone(), |[first, _]| first);
            self.head = Some([first, after.clone()]);
        }

        let state = Arc::new(from.clone());
        for name in before.differing(after) {
            let is_local = name.starts_with("refs/") && !name.starts_with("refs/remotes/");
            if !before.all.contains_key(name) {
                self.made.insert(name.clone());
            } else if is_local && after.branch() != Some(name) && !self.made.contains(name) {
                self.refs.entry(name.clone()).or_insert(state.clone());
            }
        }

        let pushed = after.stash.iter().filter(|it| !has_stash(before, &it.id));
        self.made.extend(pushed.map(|entry| entry.id.clone()));
        for entry in &before.stash {
            if !has_stash(after, &entry.id) && !self.made.contains(&entry.id) {
                self.stash.insert(entry.id.clone(), state.clone());
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_none()
            && self.refs.is_empty()
            && self.stash.is_empty()
            && self.settings.is_empty()
            && self.made.is_empty()
            && self.removed_worktrees.is_empty()
            && self.added_worktrees.is_empty()
            && self.begun.is_empty()
            && self.staged.is_empty()
    }

    /// The same as [`Self::notes`] for what is worth a word only if the turn did nothing else.
    pub fn lesser_notes(&self, tree: &WorkTree, now: &View) -> Result<Vec<String>> {
        let mut notes = Vec::from_iter(self.staged.note(tree, now)?);
        let added = self.added_worktrees.iter();
        for name in added.filter(|name| now.worktrees().contains(name)) {
            notes.push(format!(
                "the turn added the worktree {name}; `git worktree remove PATH` removes it"
            ));
        }

        for (prefix, kind) in [("refs/heads/", "branch"), ("refs/tags/", "tag")] {
            let made = self
                .made
                .iter()
                .filter(|it| now.refs().all.contains_key(*it));
            let names = made.filter_map(|name| name.strip_prefix(prefix));
            notes.extend(names.map(|name| {
                let word = shell_quote(name);
                format!("the turn made the {kind} {name}; `git {kind} -d {word}` removes it")
            }));
        }
        Ok(notes)
    }

    /// Those that it removed, and that are still gone. No undo brings their files back.
    pub fn lost_worktrees(&self, now: &View) -> Vec<Left> {
        let left = |name: &String| Left {
            name: name.clone(),
            why: "the turn removed this worktree, with whatever was not committed there; \
                  `git worktree add -f PATH BRANCH` checks its branch out again"
                .to_owned(),
            effect: Effect::Incomplete,
        };
        let removed = self.removed_worktrees.iter();
        let gone = removed.filter(|name| !now.worktrees().contains(name));
        gone.map(left).collect()
    }

    /// A sentence for each that is still not as it was.
    pub fn notes(&self, tree: &WorkTree, now: &View) -> Result<Vec<String>> {
        let operation = self.operation_note(tree, now)?;
        let mut notes = Vec::from_iter(operation.or_else(|| self.head_note(now.refs())));

        for (name, then) in &self.refs {
            let Some(was) = then.refs().id_of(name) else {
                continue;
            };
            let did = match now.refs().id_of(name) {
                Some(id) if id == was => continue,
                Some(_) => "moved",
                None => "deleted",
            };
            let word = shell_quote(name);
            notes.push(format!(
                "the turn {did} {name}; `git update-ref {word} {was}` brings it back"
            ));
        }

        for (id, then) in &self.stash {
            let entry = then.refs().stash.iter().find(|entry| entry.id == *id);
            if let Some(entry) = entry.filter(|_| !has_stash(now.refs(), id)) {
                let message = shell_quote(&entry.message);
                notes.push(format!(
                    "the turn dropped a stash entry; `git stash store -m {message} {id}` brings it back"
                ));
            }
        }

        for (path, (was, point)) in &self.settings {
            let is = tree.store().find(now.files(), Area::Shared, path)?;
            if is.map(|it| it.id) != was.map(|it| it.id) {
                let word = typed(&tree.repo.top, &[b".git/", path.as_slice()].concat());
                notes.push(format!(
                    "the turn changed {}; `samrun phase restore {point} -- {word}` makes it as it was",
                    Area::Shared.show(path)
                ));
            }
        }
        Ok(notes)
    }

    /// A commit would conclude it, with the files as the undo has left them.
    pub fn operation_note(&self, tree: &WorkTree, now: &View) -> Result<Option<String>> {
        for Operation { sign, name, end } in &OPERATIONS {
            if self.begun.contains(sign) && has_sign(tree, now, sign)? {
                return Ok(Some(format!(
                    "the {name} that the turn began is still in progress; `{end}` ends it"
                )));
            }
        }
        Ok(None)
    }

    fn head_note(&self, now: &Refs) -> Option<String> {
        let [first, last] = self.head.as_ref()?;
        if head_of(first) == head_of(last) || head_of(first) == head_of(now) {
            return None;
        }

        let branch = first
            .branch()
            .map(|it| it.trim_start_matches("refs/heads/"));
        let command = match first.commit() {
            // Either command would now take later work along.
            _ if head_of(last) != head_of(now) => None,
            Some(commit) if first.head == last.head => {
                let mode = if self.has_pulled { "keep" } else { "soft" };
                Some(format!("git reset --{mode} {commit}"))
            }
            Some(commit) => Some(format!(
                "git checkout {}",
                shell_quote(branch.unwrap_or(commit))
            )),
            None => None,
        };
        let way_back = command.map(|command| format!("; `{command}` moves it back"));
        Some(format!(
            "HEAD moved in that turn, and commits stay{}",
            way_back.unwrap_or_default()
        ))
    }

    /// Makes sure that the printed commands work, though git has pruned what they name.
    pub fn return_objects(&self, tree: &WorkTree) -> Result<()> {
        let refs = self.refs.iter();
        let refs = refs.filter_map(|(name, then)| Some((then.refs().id_of(name)?, then)));
        for (id, then) in refs.chain(self.stash.iter().map(|(id, then)| (id.as_str(), then))) {
            if tree.repo.call(&["cat-file", "-e", id]).run().is_err() {
                tree.return_objects(then)?;
            }
        }
        Ok(())
    }
}

fn head_of(refs: &Refs) -> (&str, Option<&str>) {
    (&refs.head, refs.commit())
}

pub(super) fn has_sign(tree: &WorkTree, state: &View, sign: &str) -> Result<bool> {
    let file = tree
        .store()
        .find(state.files(), Area::Own, sign.as_bytes())?;
    Ok(file.is_some() || state.refs().all.contains_key(sign))
}

pub fn has_stash(refs: &Refs, id: &str) -> bool {
    refs.stash.iter().any(|entry| entry.id == id)
}
