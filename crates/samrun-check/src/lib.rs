//! Internal to samrun: runs each git command of a document in a repository built to suit it.
//!
//! ```text
//! line, words   a block's commands, with a hole for each placeholder
//! infer         a command and git's `grammar` → a plan: real arguments, and what they need
//! sample, unit  the sample repository, changed to meet those needs, as a unit of the engine
//! alone, order  the tries: each command by itself, then its block from the top
//! answer, judge git's words → a hint for the next try, or a verdict
//! ```
//!
//! `guard` says what is never run, and `scaffold` writes what was found as scenarios.

mod alone;
mod answer;
mod document;
mod finding;
mod grammar;
mod guard;
mod infer;
mod judge;
mod line;
mod order;
mod sample;
mod scaffold;
mod spelling;
mod unit;
mod verbs;
mod words;
mod work;

pub use scaffold::scaffold;

use document::Document;
use samrun_core::Result;
use samrun_core::event::CheckedCommand;
use samrun_unit::load::{CommandId, Doc, Toolchain};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use std::sync::{Arc, Mutex, PoisonError};
use unit::Workspace;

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
    let mut snippets = Vec::new();
    for document in &documents {
        for (at, snippet) in document.subject.doc.parsed.snippets.iter().enumerate() {
            if (0..snippet.commands.len()).any(|index| document.subject.wants((at, index))) {
                snippets.push((snippets.len(), document, at));
            }
        }
    }
    if snippets.is_empty() {
        return Ok(());
    }

    // Reports wait here for those of earlier snippets.
    let queue = Mutex::new((0, BTreeMap::new(), report));
    let workspace = Workspace::new(options)?;
    workspace.for_each(
        &snippets,
        options.jobs,
        |worker, &(number, document, at)| {
            let reports = document.check(worker, &workspace.gits, at)?;

            let (due, waiting, report) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.insert(number, reports);
            while let Some(reports) = waiting.remove(due) {
                reports.into_iter().for_each(&mut *report);
                *due += 1;
            }
            Ok(())
        },
    )
}
