//! From what a command was seen to do, or else from the work tree around it, to its facts.

use crate::ages::Ages;
use crate::classify::{Need, Sorted};
use crate::disk::{Digest, FILES_PER_THREAD, LARGEST_SCRIPT, Reader, State, Type};
use crate::fact::{Fact, Look, list};
use crate::git::Answers;
use crate::hints::Hints;
use crate::moved::{names_top, without_top};
use crate::output_times::Time;
use crate::site::{is_inside, sign_of};
use crate::streams::Streams;
use crate::{Facts, Kind, Site, Unsaved, bytes_of, hash_of, jars, machine, shortened, shown};
use rayon::prelude::*;
use samrun_observe::{Content, FileType, Touched};
use samrun_sys::stat;
use serde_bytes::ByteBuf;
use std::collections::{BTreeSet, HashMap, HashSet};

/// The most files that a warning names.
const NAMED: usize = 20;

/// One run of a command, whether it passed or not.
#[derive(Default)]
pub struct Trace {
    pub facts: Facts,
    /// The name of each path that it changed, and what it left there. Folders come before their files.
    pub(crate) effects: Vec<(Vec<u8>, Option<stat::Facts>)>,
    /// The effects that it also read or appended to.
    pub(crate) continued: HashSet<Vec<u8>>,
    /// Those that it only appended to.
    pub(crate) logs: HashSet<Vec<u8>>,
    /// The times of those that did not get a new one.
    pub(crate) times: HashMap<Vec<u8>, Time>,
    pub(crate) streams: Streams,
}

impl Trace {
    /// Whether the command depended on the bytes of this file.
    pub fn has_read(&self, name: &[u8]) -> bool {
        let mut paths = self.facts.paths.iter();
        paths.any(|fact| {
            fact.name == name && matches!(fact.look, Look::Bytes | Look::BytesWithoutTop)
        })
    }
}

struct Tracer<'a> {
    site: &'a Site,
    reader: Reader,
}

pub fn of_observed(sorted: &Sorted, hints: &Hints, site: &Site) -> Result<Trace, Unsaved> {
    let reader = site.disk.reader().map_err(failed)?;
    let tracer = Tracer { site, reader };
    let rules = &site.rules;

    let inputs = sorted.inputs.par_iter().with_min_len(FILES_PER_THREAD);
    let found = inputs.map(|(touched, need)| tracer.fact(touched, *need));
    let (mut paths, named): (Vec<_>, Vec<_>) =
        found.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
    paths.extend(sorted.parents.iter().map(|parent| Fact {
        name: rules.name(parent).to_vec(),
        state: tracer.reader.probe(rules.name(parent)),
        look: Look::Type,
    }));
    paths.extend(machine::facts(&hints.machine_files, site, &tracer.reader));
    let attributed = sorted.attributed.par_iter();
    paths.par_extend(attributed.map(|it| Fact::about_attributes(rules.name(&it.path), site)));

    // They are looked up in the survey, which is quicker in its own order.
    paths.par_sort_by(|a, b| a.name.cmp(&b.name));

    let mut answers = Answers::new(&rules.repo);
    let git = (sorted.git.iter()).map(|question| Ok((question.clone(), answers.to(question)?)));
    let mut facts = Facts {
        tie: hints.tie,
        paths,
        git: git.collect::<samrun_core::Result<_>>().map_err(failed)?,
        ages: Ages::new(sorted, hints, site, &tracer.reader).map_err(failed)?,
        ..Facts::default()
    };
    facts.variables.named.extend(named.into_iter().flatten());
    facts.variables.named.extend(hints.variables.clone());

    let names_of = |is_wanted: fn(&Touched) -> bool| {
        let wanted = sorted.effects.iter().filter(|it| is_wanted(it));
        wanted.map(|it| rules.name(&it.path).to_vec()).collect()
    };
    let effects = sorted.effects.iter();
    Ok(Trace {
        facts,
        continued: names_of(|it| it.looks.read || (it.changes.append && !it.changes.truncate)),
        logs: names_of(|it| it.changes.append && !it.looks.read),
        effects: effects
            .map(|it| (rules.name(&it.path).to_vec(), it.after))
            .collect(),
        ..Trace::default()
    })
}

/// Every file that git does not ignore is taken for an input, so none may have changed.
pub fn of_unobserved(before: &Site, after: &Site) -> Result<Trace, Unsaved> {
    let mut changes = before.files.changes(&after.files);
    if changes.is_empty() {
        // It may have passed on other bytes, as between `git stash` and `git stash pop`.
        let changed_at =
            |site: &Site, name: &[u8]| site.survey.get(name).map(|found| found.changed);
        let files = before.files.iter();
        let written =
            files.filter(|file| changed_at(before, file.path) != changed_at(after, file.path));
        changes.extend(written.map(|file| (file.name(), "written again")));
    }
    if !changes.is_empty() {
        return Err(Unsaved::Changed(describe(&changes)));
    }

    let lists = std::iter::once(&**after.files).chain(&after.outputs);
    if let Some(file) = lists
        .flat_map(|list| list.iter())
        .find(|file| file.kind == Kind::Unreadable)
    {
        return Err(Unsaved::Other(format!("{} cannot be read", file.name())));
    }

    let reader = after.disk.reader().map_err(failed)?;
    let mut trace = Trace::default();
    trace.facts.files = Some(ByteBuf::from(after.files.as_bytes()));
    for file in after.files.iter() {
        if after
            .survey
            .get(file.path)
            .is_some_and(|found| found.needs_scan)
        {
            trace
                .facts
                .variables
                .named
                .extend(reader.variables(file.path));
        }
    }
    Ok(trace)
}

fn failed(error: samrun_core::Error) -> Unsaved {
    Unsaved::Other(error.to_string())
}

fn describe(changes: &[(String, &str)]) -> String {
    let named = changes.iter().take(NAMED);
    let mut phrases: Vec<_> = named.map(|(path, how)| format!("{path} ({how})")).collect();
    if changes.len() > NAMED {
        phrases.push(format!("and {} more", changes.len() - NAMED));
    }
    phrases.join(", ")
}

impl Tracer<'_> {
    /// Also gives the variables of the job that the file names.
    fn fact(&self, touched: &Touched, need: Need) -> Result<(Fact, BTreeSet<String>), Unsaved> {
        let name = self.site.rules.name(&touched.path);
        let mut fact = Fact {
            name: name.to_vec(),
            state: State::of(touched.before.as_ref()),
            look: Look::Type,
        };
        if let Some(Content::Link(target)) = &touched.content {
            fact.state.hash = hash_of(&without_top(bytes_of(target), self.site.top()));
        }

        let mut named = BTreeSet::new();
        match need {
            Need::Type => {}
            Need::TypeOrAsLeft => fact.look = Look::TypeOr(alike_states(touched)),
            Need::Bytes => named = self.add_bytes(&mut fact, touched)?,
            Need::Entries { with_caches } => {
                let listing = self.listing(touched, with_caches);
                fact.look = Look::Entries {
                    listing,
                    with_caches,
                };
            }
        }
        if need == Need::Bytes && touched.looks.read && name.ends_with(b".jar") {
            let jar = self.reader.bytes(name, u64::MAX).unwrap_or_default();
            named.extend(jars::variables_in(name, &jar));
        }
        Ok((fact, named))
    }

    fn listing(&self, touched: &Touched, with_caches: bool) -> Vec<u8> {
        let Some(Content::Folder(entries)) = &touched.content else {
            return list(self.site.rules.name(&touched.path), with_caches, self.site);
        };
        let sign = |kind: FileType| sign_of(kind == FileType::Directory, kind == FileType::Symlink);
        let entries = entries.iter().map(|(name, kind)| (&**name, sign(*kind)));
        self.site.listing(&touched.path, entries, with_caches)
    }

    fn add_bytes(&self, fact: &mut Fact, touched: &Touched) -> Result<BTreeSet<String>, Unsaved> {
        fact.look = Look::Bytes;
        let Some(digest) = self.digest_before(&fact.name, touched)? else {
            fact.state.kind = Type::Unreadable;
            return Ok(BTreeSet::new());
        };
        fact.state.hash = digest.hash;
        if !digest.needs_scan {
            return Ok(BTreeSet::new());
        }

        // A short path such as `/src` turns up in any of the system's programs.
        let top = self.site.top();
        if let Ok(bytes) = self.reader.bytes(&fact.name, LARGEST_SCRIPT)
            && (is_inside(&fact.name) || !bytes.contains(&0))
            && names_top(&bytes, top)
            && hash_of(&bytes) == digest.hash
        {
            fact.state.hash = hash_of(&without_top(&bytes, top));
            fact.look = Look::BytesWithoutTop;
        }
        Ok(self.reader.variables(&fact.name))
    }

    /// Of the bytes that the command found. `None` if it could not have read them either.
    fn digest_before(&self, name: &[u8], touched: &Touched) -> Result<Option<Digest>, Unsaved> {
        let stamps = &self.site.disk.stamps;
        let disturbed = || Unsaved::Disturbed(shown(name));
        let before = touched.before.as_ref().ok_or_else(disturbed)?;
        if let Some(known) = stamps.get(name, before) {
            return Ok(Some(known));
        }

        if let Some(Content::File(hash)) = touched.content {
            return Ok(Some(Digest {
                hash: shortened(hash),
                needs_scan: true,
            }));
        }

        let now = self.reader.read(name);
        match now.state.kind {
            Type::File if now.changed == before.changed => Ok(Some(Digest {
                hash: now.state.hash,
                needs_scan: now.needs_scan,
            })),
            Type::Unreadable if now.changed == before.changed => Ok(None),
            _ => Err(disturbed()),
        }
    }
}

/// The other states in which a path that is made or written from nothing would end the same.
fn alike_states(touched: &Touched) -> Vec<State> {
    let mut states = vec![State::of(touched.after.as_ref())];

    let usual_mode = 0o666 & !samrun_sys::tree::umask();
    let is_as_if_new = |before: stat::Facts| {
        before.is_dir() || (before.is_file() && before.mode == usual_mode && !touched.looks.any())
    };
    if touched.before.is_some_and(is_as_if_new) {
        states.push(State::default());
    }
    states
}
