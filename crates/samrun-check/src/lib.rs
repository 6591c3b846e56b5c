//! Internal to samrun: runs each git command of a document in a repository built to suit it.
//!
//! ```text
//! line, words   a block's commands, with a hole for each placeholder
//! infer         a command and git's `grammar` → a plan: real arguments, and what they need
//! sample, unit  the sample repository, changed to meet those needs, as a unit of the engine
//! alone, story  the tries: each command by itself, then after those before it in its section
//! answer, judge git's words → a hint for the next try, or a verdict
//! slip, notes   what a reader should know of a command that runs
//! ```
//!
//! `guard` says what is never run, `hazards` plays the stories that undo something in awkward
//! repositories, and `scaffold` writes what was found as scenarios.

mod alone;
mod answer;
mod document;
mod effect;
mod finding;
mod grammar;
mod guard;
mod hazards;
mod infer;
mod judge;
mod line;
mod notes;
mod prose;
mod sample;
mod scaffold;
mod settings;
mod slip;
mod spelling;
mod story;
mod syntax;
mod unit;
mod verbs;
mod words;
mod work;

pub use hazards::{Trials, hazards};
pub use scaffold::scaffold;

use document::Document;
use samrun_core::Result;
use samrun_core::event::CheckedCommand;
use samrun_unit::load::{CommandId, Doc, Toolchain};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use unit::Workspace;

/// A longer section is cut into stories of this many blocks and spans, to share it among the workers.
const MAX_STORY: usize = 25;

/// A document to check.
pub struct Subject<'a> {
    pub doc: &'a Doc,
    /// The commands to report on, if not all.
    pub only: Option<HashSet<CommandId>>,
    /// The reason for each waived command.
    pub waived: HashMap<CommandId, String>,
}

impl<'a> Subject<'a> {
    pub fn whole(doc: &'a Doc) -> Self {
        Self {
            doc,
            only: None,
            waived: HashMap::new(),
        }
    }

    /// How many commands will be reported, mentions included.
    pub fn count(&self) -> usize {
        self.doc
            .parsed
            .commands()
            .filter(|(id, ..)| self.wants(*id))
            .count()
    }

    fn wants(&self, id: CommandId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&id))
    }
}

pub struct Options {
    /// Oldest first: see [`oldest_first`]. There is at least one.
    pub toolchains: Vec<Arc<Toolchain>>,
    /// 0 for as many as there are cores.
    pub jobs: usize,
    pub confined: bool,
    pub work_dir: Option<PathBuf>,
    /// Whether to work out each command's `effect`, which takes about as long as running it.
    pub describes_effects: bool,
}

pub fn oldest_first(mut toolchains: Vec<Arc<Toolchain>>) -> Vec<Arc<Toolchain>> {
    toolchains.sort_by_cached_key(|toolchain| {
        let numbers = toolchain.git_version.split(['.', ' ', '-']);
        numbers
            .map_while(|number| number.parse().ok())
            .collect::<Vec<u32>>()
    });
    toolchains
}

/// Gives `report` each wanted command, in the order of the documents and as soon as it can.
pub fn check(
    subjects: &[Subject],
    options: &Options,
    report: impl FnMut(CheckedCommand) + Send,
) -> Result<()> {
    let documents: Vec<_> = subjects.iter().map(Document::new).collect();
    let sections: Vec<_> = sections(&documents).into_iter().enumerate().collect();
    if sections.is_empty() {
        return Ok(());
    }

    // Reports wait here for those of earlier sections.
    let queue = Mutex::new((0, BTreeMap::new(), report));
    let workspace = Workspace::new(options)?;
    workspace.for_each(
        &sections,
        options.jobs,
        |worker, (number, (document, snippets))| {
            let reports = documents[*document].check(worker, &workspace.gits, snippets)?;

            let (due, waiting, report) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.insert(*number, reports);
            while let Some(reports) = waiting.remove(due) {
                reports.into_iter().for_each(&mut *report);
                *due += 1;
            }
            Ok(())
        },
    )
}

/// The index of the document, and the snippets, of each section that has a wanted command.
fn sections(documents: &[Document]) -> Vec<(usize, Range<usize>)> {
    let mut sections = Vec::new();
    for (number, document) in documents.iter().enumerate() {
        let snippets = &document.subject.doc.parsed.snippets;
        let is_wanted = |at: usize| {
            (0..snippets[at].commands.len()).any(|index| document.subject.wants((at, index)))
        };

        let mut start = 0;
        let whole = snippets.chunk_by(|a, b| a.section == b.section);
        for part in whole.flat_map(|section| section.chunks(MAX_STORY)) {
            let range = start..start + part.len();
            start = range.end;
            if range.clone().any(is_wanted) {
                sections.push((number, range));
            }
        }
    }
    sections
}
