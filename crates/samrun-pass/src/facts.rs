//! All that a run of a command rested on, and whether that still holds.

use crate::ages::Ages;
use crate::disk::{FILES_PER_THREAD, Reader, Type};
use crate::environment::Variables;
use crate::fact::{Fact, Look};
use crate::git::{Answers, Question};
use crate::input::InputFact;
use crate::moved::{Moved, Tie};
use crate::site::{is_among, is_inside};
use crate::{FileList, Hash, Site, bytes_of, shown};
use rayon::prelude::*;
use samrun_store::as_path;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::HashSet;

/// Valid in any clone. It holds no variable's value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// Where the work tree was.
    pub(crate) top: ByteBuf,
    pub(crate) tie: Tie,
    pub(crate) paths: Vec<Fact>,
    pub(crate) ages: Ages,
    pub(crate) git: Vec<(Question, Hash)>,
    pub(crate) variables: Variables,
    /// `None` for a scenario's steps, which are not given samrun's own.
    pub(crate) input: Option<InputFact>,
    /// For a command that was not observed: the list of the files that git does not ignore.
    pub(crate) files: Option<ByteBuf>,
    /// The list of the files that `outputs` named when it ended.
    pub(crate) outputs: Option<ByteBuf>,
}

/// A fact that does not hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    /// Such as `files` or `environment`.
    pub part: String,
    /// The file or name in it, where that is known.
    pub name: Option<String>,
    /// Such as `added`, `changed` or `removed`.
    pub how: &'static str,
}

impl Difference {
    pub fn new(part: &str, name: Option<String>, how: &'static str) -> Self {
        let part = part.to_owned();
        Self { part, name, how }
    }
}

/// Checks facts about paths against the disk.
pub(crate) struct Check<'a> {
    pub site: &'a Site,
    pub reader: Reader,
    moved: Option<Moved<'a>>,
}

impl<'a> Check<'a> {
    pub fn new(facts: &'a Facts, site: &'a Site) -> Option<Self> {
        site.survey.finish();
        Some(Self {
            site,
            reader: site.disk.reader().ok()?,
            moved: Moved::since(as_path(&facts.top), &site.rules),
        })
    }

    /// The name of a place in which the fact does not hold.
    fn broken_at(&self, fact: &Fact) -> Option<Vec<u8>> {
        let holds = |name: &[u8]| fact.holds_at(name, self.site, &self.reader);
        if !holds(&fact.name) {
            return Some(fact.name.clone());
        }

        let moved = self.moved.as_ref().filter(|_| !is_inside(&fact.name))?;
        let others = moved.other_places(as_path(&fact.name), fact.state.kind == Type::Absent);
        let mut others = others.iter().map(|path| bytes_of(path));
        others.find(|name| !holds(name)).map(Vec::from)
    }

    pub fn holds(&self, fact: &Fact) -> bool {
        self.broken_at(fact).is_none()
    }

    pub fn differences(&self, part: &str, fact: &Fact) -> Vec<Difference> {
        let broken = self.broken_at(fact);
        let changes = broken.map(|name| fact.explain(&name, self.site, &self.reader));
        let changes = changes.into_iter().flatten();
        changes
            .map(|(name, how)| Difference::new(part, Some(name), how))
            .collect()
    }
}

impl Facts {
    pub fn hold(&self, site: &Site) -> bool {
        let Some(check) = Check::new(self, site) else {
            return false;
        };

        self.input.as_ref().is_none_or(InputFact::holds)
            && self.place_difference(site).is_none()
            && self
                .variables
                .differences(&site.rules.environment)
                .is_empty()
            && self.list_differences(site).is_empty()
            && self.open_paths(site).all(|fact| check.holds(fact))
            && self.ages.first_difference(site, &check.reader).is_none()
            && self.git_differences(site).next().is_none()
    }

    /// Every fact that does not hold, but for standard input, which only the command's own caller has.
    pub fn differences(&self, site: &Site) -> Vec<Difference> {
        let variables = self.variables.differences(&site.rules.environment);
        let mut found: Vec<_> = (variables.into_iter())
            .map(|(name, how)| Difference::new("environment", name, how))
            .collect();
        found.extend(self.place_difference(site));
        found.extend(self.list_differences(site));

        if let Some(check) = Check::new(self, site) {
            let paths = self.open_paths(site);
            found.par_extend(paths.flat_map_iter(|fact| check.differences("files", fact)));
            if found.is_empty()
                && let Some(name) = self.ages.first_difference(site, &check.reader)
            {
                found.push(Difference::new("times", Some(shown(name)), "changed"));
            }
        }
        found.extend(self.git_differences(site));

        let mut said = HashSet::new();
        found.retain(|it| said.insert((it.part.clone(), it.name.clone())));
        found
    }

    /// Adds the facts of an earlier attempt. Where the two disagree about a path, they never hold.
    pub fn extend(&mut self, earlier: Self, site: &Site) {
        self.paths.extend(earlier.paths);
        self.paths.sort_by(|a, b| a.name.cmp(&b.name));
        self.paths.dedup();

        self.git.extend(earlier.git);
        self.ages = earlier.ages;
        self.tie = self.tie.max(earlier.tie);
        self.count_variables(earlier.variables.named, site);
    }

    /// Has these variables of the job count too.
    pub(crate) fn count_variables(&mut self, names: impl IntoIterator<Item = String>, site: &Site) {
        let mut named = std::mem::take(&mut self.variables.named);
        named.extend(names);
        self.variables = site.rules.environment.variables(named);
    }

    /// The identity of a run with these facts, under its unit's key.
    pub fn identity(&self, key: &str) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(key.as_bytes());
        let facts = (
            self.tie.part_of(as_path(&self.top)),
            (&self.paths, &self.ages, &self.git),
            (&self.variables, &self.input, &self.files),
        );
        hasher.update(&postcard::to_stdvec(&facts).expect("every length is known"));
        hasher.finalize().to_hex().to_string()
    }

    /// Every name of a file, a ref or an object that is in it.
    pub(crate) fn names(&self) -> Vec<u8> {
        let mut names = Vec::new();
        for fact in &self.paths {
            names.extend_from_slice(&fact.name);
            names.push(b'\n');
            if let Look::Entries { listing, .. } = &fact.look {
                names.extend_from_slice(listing);
            }
        }
        for (question, _) in &self.git {
            names.extend_from_slice(question.subject().as_bytes());
            names.push(b'\n');
        }
        names.extend(self.files.iter().chain(&self.outputs).flatten());
        names
    }

    /// Whether the files that the user named as outputs are just as the command left them.
    pub(crate) fn are_outputs_in_place(&self, site: &Site) -> bool {
        let lists = self.outputs.as_ref().zip(site.outputs.as_ref());
        lists.is_some_and(|(then, now)| then.as_slice() == now.as_bytes())
    }

    /// The facts about paths that count, and that the survey does not already bear out.
    fn open_paths<'a>(&'a self, site: &'a Site) -> impl ParallelIterator<Item = &'a Fact> {
        // Both are in the order of their names, so one walk does what a search for each would.
        let mut surveyed = site.survey.files().iter().peekable();
        let is_open = |fact: &&Fact| {
            while surveyed.next_if(|(name, _)| *name < fact.name).is_some() {}
            !surveyed.peek().is_some_and(|(name, found)| {
                *name == fact.name && fact.look == Look::Bytes && found.state == fact.state
            })
        };
        let open = Vec::from_iter(self.paths.iter().filter(is_open));

        let are_in_place = self.are_outputs_in_place(site);
        let open = open.into_par_iter().with_min_len(FILES_PER_THREAD);
        open.filter(move |fact| !(are_in_place && is_among(&site.rules.outputs, &fact.name, true)))
    }

    fn place_difference(&self, site: &Site) -> Option<Difference> {
        let has_moved = self.tie.part_of(as_path(&self.top)) != self.tie.part_of(site.top());
        has_moved.then(|| Difference::new("the clone's folder", None, "changed"))
    }

    fn list_differences(&self, site: &Site) -> Vec<Difference> {
        let Some(files) = &self.files else {
            return Vec::new();
        };
        let mut found = list_changes("files", files, &site.files);
        if let Some((then, now)) = self.outputs.as_ref().zip(site.outputs.as_ref()) {
            found.extend(list_changes("outputs", then, now));
        }
        found
    }

    fn git_differences<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = Difference> {
        let mut answers = Answers::new(&site.rules.repo);
        let changed = (self.git.iter())
            .filter(move |(question, then)| answers.to(question).ok() != Some(*then));
        changed.map(|(question, _)| Difference::new("git", Some(question.subject()), "changed"))
    }
}

fn list_changes(part: &str, then: &[u8], now: &FileList) -> Vec<Difference> {
    if then == now.as_bytes() {
        return Vec::new();
    }

    let changes = FileList::from_bytes(then.to_vec()).map(|then| then.changes(now));
    match changes.filter(|changes| !changes.is_empty()) {
        Some(changes) => (changes.into_iter())
            .map(|(name, how)| Difference::new(part, Some(name), how))
            .collect(),
        None => vec![Difference::new(part, None, "changed")],
    }
}
