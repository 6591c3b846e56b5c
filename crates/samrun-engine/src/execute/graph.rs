//! The commit graphs of a failed unit, derived from how its refs really moved.
//!
//! A rollback is a command after which a branch no longer leads to a commit that it led to, or after
//! which no ref at all does. Noting the refs is cheap, so every unit does it; git is asked for the
//! commits only after a failure.

use samrun_core::event::{Commit, History};
use samrun_recovery::{Git, Repo};
use samrun_sys::secrets;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

const HEAD: &str = "HEAD";
/// How many of HEAD's commits a graph shows.
const SHOWN_OF_HEAD: usize = 12;
/// How many other refs a graph follows, and how many commits of each.
const OTHER_REFS: usize = 4;
const SHOWN_OF_OTHERS: usize = 4;

/// HEAD, the branches and the tags at one moment: object ids by full name.
type Refs = BTreeMap<String, String>;

/// Where the refs were before each command of a unit.
#[derive(Default)]
pub(crate) struct RefLog(Vec<Refs>);

impl RefLog {
    /// Call it before anything that may be a rollback.
    pub fn note(&mut self, git: &Git, top: &Path) {
        self.0.extend(read_refs(git, top));
    }

    /// Call it after a hazard, since what a hazard does to the refs is no rollback.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The graphs on each side of the last rollback, or else of the last command.
    pub fn rollback(&self, git: &Git, top: &Path) -> Option<History> {
        if self.0.is_empty() {
            return None;
        }
        let mut states = self.0.clone();
        states.push(read_refs(git, top)?);

        peel(&mut states, git, top)?;
        let commits = read_commits(&states, git, top)?;
        let mut history = Graph::new(&commits).history(&states);

        for commit in history.before.iter_mut().chain(&mut history.after) {
            for text in commit.refs.iter_mut().chain([&mut commit.subject]) {
                *text = secrets::mask_text(text);
            }
        }
        Some(history)
    }
}

fn read_refs(git: &Git, top: &Path) -> Option<Refs> {
    let values = Repo::at(top, git.clone()).ok()?.ref_values().ok()?;

    let mut refs = Refs::new();
    for (name, value) in &values {
        if name != HEAD && !name.starts_with("refs/heads/") && !name.starts_with("refs/tags/") {
            continue;
        }
        let id = match value.strip_prefix("ref: ") {
            Some(target) => values.get(target),
            None => Some(value),
        };
        refs.extend(id.map(|id| (name.clone(), id.clone())));
    }
    Some(refs)
}

/// Points each ref at its commit, and drops those that lead to none, as after a prune.
fn peel(states: &mut [Refs], git: &Git, top: &Path) -> Option<()> {
    let ids: HashSet<String> = states.iter().flat_map(Refs::values).cloned().collect();
    let questions: String = ids.iter().map(|id| format!("{id}^{{commit}}\n")).collect();
    let answers = git
        .call(top, &["cat-file", "--batch-check=%(objectname)"])
        .input(questions)
        .text()
        .ok()?;
    let peeled: HashMap<&String, &str> = ids.iter().zip(answers.lines()).collect();

    for refs in states {
        refs.retain(|_, id| match peeled.get(id) {
            Some(commit) if !commit.ends_with(" missing") => {
                *id = (*commit).to_owned();
                true
            }
            _ => false,
        });
    }
    Some(())
}

/// Every commit that a ref led to at any of these moments, children first.
fn read_commits(states: &[Refs], git: &Git, top: &Path) -> Option<Vec<Commit>> {
    let tips: String = states
        .iter()
        .flat_map(Refs::values)
        .map(|id| format!("{id}\n"))
        .collect();
    let format = "--format=%H%x00%P%x00%s";
    let listed = git
        .call(top, &["rev-list", "--topo-order", format, "--stdin"])
        .input(tips)
        .text()
        .ok()?;

    let commits = listed.lines().filter_map(|line| {
        let (id, rest) = line.split_once('\0')?;
        let (parents, subject) = rest.split_once('\0')?;
        Some(Commit {
            id: id.to_owned(),
            parents: parents.split_whitespace().map(str::to_owned).collect(),
            subject: subject.to_owned(),
            ..Commit::default()
        })
    });
    Some(commits.collect())
}

/// Commits, children first. Sets of them are sets of their positions.
struct Graph<'a> {
    commits: &'a [Commit],
    positions: HashMap<&'a str, usize>,
}

impl<'a> Graph<'a> {
    fn new(commits: &'a [Commit]) -> Self {
        let ids = commits.iter().map(|commit| commit.id.as_str());
        Self {
            commits,
            positions: ids.zip(0..).collect(),
        }
    }

    /// `states` has two entries or more.
    fn history(&self, states: &[Refs]) -> History {
        let undoes = |step: usize| !self.undone(&states[step], &states[step + 1]).is_empty();
        let last_step = states.len() - 2;
        let (first, last) = match (0..=last_step).rfind(|&step| undoes(step)) {
            // A rollback may take several steps in a row.
            Some(last) => {
                let first = (0..last).rev().take_while(|&step| undoes(step)).last();
                (first.unwrap_or(last), last)
            }
            None => (last_step, last_step),
        };
        let (before, after) = (&states[first], &states[last + 1]);

        let undone = self.undone(before, after);
        let old = self.reachable(before.values());
        let mut history = History {
            before: self.side(before, after),
            after: self.side(after, before),
            undone: Some(undone.len()),
        };
        for commit in &mut history.before {
            commit.undone = undone.contains(&self.positions[commit.id.as_str()]);
        }
        for commit in &mut history.after {
            commit.new = !old.contains(&self.positions[commit.id.as_str()]);
        }
        history
    }

    /// The commits that were taken off a branch, or left under no ref.
    fn undone(&self, before: &Refs, after: &Refs) -> HashSet<usize> {
        let mut undone = &self.reachable(before.values()) - &self.reachable(after.values());

        // HEAD moves also when it only goes to another branch.
        for (name, old) in before.iter().filter(|(name, _)| *name != HEAD) {
            if let Some(new) = after.get(name)
                && new != old
            {
                undone.extend(&self.reachable([old]) - &self.reachable([new]));
            }
        }
        undone
    }

    fn reachable<'id>(&self, tips: impl IntoIterator<Item = &'id String>) -> HashSet<usize> {
        let position = |id: &String| self.positions.get(id.as_str()).copied();
        let mut pending: Vec<usize> = tips.into_iter().filter_map(position).collect();

        let mut found = HashSet::new();
        while let Some(commit) = pending.pop() {
            if found.insert(commit) {
                pending.extend(self.commits[commit].parents.iter().filter_map(position));
            }
        }
        found
    }

    /// The newest commits of HEAD, and of the refs that are elsewhere in `other`, with their names.
    fn side(&self, refs: &Refs, other: &Refs) -> Vec<Commit> {
        let newest = |tip: &String, most: usize| {
            let mut positions = Vec::from_iter(self.reachable([tip]));
            positions.sort_unstable();
            positions.truncate(most);
            positions
        };
        let moved = refs
            .iter()
            .filter(|(name, id)| other.get(*name) != Some(id) && refs.get(HEAD) != Some(id));

        let mut shown = Vec::new();
        if let Some(head) = refs.get(HEAD) {
            shown = newest(head, SHOWN_OF_HEAD);
        }
        for (_, tip) in moved.take(OTHER_REFS) {
            shown.extend(newest(tip, SHOWN_OF_OTHERS));
        }
        shown.sort_unstable();
        shown.dedup();

        let named = |position: usize| {
            let commit = &self.commits[position];
            let names = refs.iter().filter(|(_, id)| **id == commit.id);
            Commit {
                refs: names.map(|(name, _)| decoration(name)).collect(),
                ..commit.clone()
            }
        };
        shown.into_iter().map(named).collect()
    }
}

/// A ref's name as `git log --decorate` writes it.
fn decoration(name: &str) -> String {
    match name.strip_prefix("refs/tags/") {
        Some(tag) => format!("tag: {tag}"),
        None => name.strip_prefix("refs/heads/").unwrap_or(name).to_owned(),
    }
}
