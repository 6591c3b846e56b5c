//! Tries each procedure that undoes or discards something under the built-in hazards.
//!
//! A hazard's `before` gives the user some work, and its `during` plays the failed phase. Whatever of
//! that work is still there when the procedure starts must be there when it ends.

mod scaffold;
mod script;
mod trial;

use crate::document::Document;
use crate::grammar::listed;
use crate::infer::Plan;
use crate::sample::State;
use crate::story::{self, Passage};
use crate::unit::{Git, Worker, Workspace};
use crate::work::WorkKind;
use crate::{Options, Subject};
use samrun_core::Result;
use samrun_core::event::{LostWork, Note};
use samrun_core::hazard::Hazard;
use samrun_unit::load::hazards::library;
use scaffold::Scenario;
use std::collections::{BTreeMap, BTreeSet};
use trial::{Destroyed, Scene};

/// The fixture that every hazard starts from.
pub(crate) const START: &str = include_str!("start.sh");
pub(crate) const FIXTURE: &str = "hazard-start";
/// The hazard in which the user has no work at all.
const TIDY: &str = "clean";

/// What `--hazards` found.
pub struct Trials {
    pub procedures: usize,
    pub warnings: Vec<String>,
    losses: Vec<(LostWork, Scenario)>,
}

impl Trials {
    /// In the order of the documents.
    pub fn losses(&self) -> impl Iterator<Item = &LostWork> {
        self.losses.iter().map(|(loss, _)| loss)
    }

    /// A scenario for each loss, with its fixture. `from_root` gives a document's path from the root.
    pub fn scaffold(&self, from_root: impl Fn(&str) -> String) -> Vec<(String, String)> {
        scaffold::files(&self.losses, from_root)
    }
}

struct Procedure<'a> {
    /// Its document's place among the subjects.
    number: usize,
    document: &'a Document<'a>,
    story: Vec<&'a Passage<'a>>,
    /// `Dirty`, or the operation that has stopped at a conflict when it starts.
    state: State,
    /// The lines at which it stops even in a tidy repository, which is thus not the one that it is for.
    idle_stops: BTreeSet<usize>,
}

/// One way in which a procedure lost work.
struct Finding<'a> {
    procedure: &'a Procedure<'a>,
    hazard: &'a Hazard,
    destroyed: Destroyed,
}

pub fn hazards(subjects: &[Subject], options: &Options) -> Result<Trials> {
    let mut trials = Trials {
        procedures: 0,
        warnings: Vec::new(),
        losses: Vec::new(),
    };
    let documents: Vec<_> = subjects.iter().map(Document::new).collect();
    let sections = crate::sections(&documents);
    if sections.is_empty() {
        return Ok(trials);
    }

    let workspace = Workspace::new(options)?;
    let git = workspace.gits.last().expect("there is a git");
    let read = workspace.map(&sections, options.jobs, |worker, (number, snippets)| {
        documents[*number].passages(worker, git, snippets.clone())
    })?;

    let mut procedures = Vec::new();
    for ((number, _), passages) in sections.iter().zip(&read) {
        let document = &documents[*number];
        for story in story::stories(passages, &document.prose) {
            let story: Vec<_> = story.iter().map(|&index| &passages[index]).collect();
            if story.iter().any(|passage| undoes(passage)) {
                trials.procedures += 1;
                for state in states(&story) {
                    let (number, story) = (*number, story.clone());
                    procedures.push(Procedure {
                        number,
                        document,
                        story,
                        state,
                        idle_stops: BTreeSet::new(),
                    });
                }
            }
        }
    }
    if procedures.is_empty() {
        trials
            .warnings
            .push("no procedure undoes or discards anything, so no hazard was tried".into());
        return Ok(trials);
    }

    let library = library(None)?;
    let tidy = workspace.map(&[&library[TIDY]], 1, |worker, hazard| {
        Scene::build(worker, git, hazard, true)
    })?;
    if let [Ok(Some(tidy))] = &tidy[..] {
        let stops = workspace.map(&procedures, options.jobs, |worker, procedure| {
            tidy.idle_stops(worker, git, procedure)
        })?;
        for (procedure, stops) in procedures.iter_mut().zip(stops) {
            procedure.idle_stops = stops;
        }
    }

    let mut all: Vec<&Hazard> = library.values().map(|hazard| &**hazard).collect();
    all.retain(|hazard| hazard.before.is_some() || hazard.name == TIDY);
    let results = workspace.map(&all, options.jobs, |worker, hazard| {
        try_all(worker, git, hazard, &procedures)
    })?;

    let mut findings = Vec::new();
    for result in results {
        match result {
            Ok(found) => findings.extend(found),
            Err(warning) => trials.warnings.push(warning),
        }
    }
    fold(findings, &mut trials);
    Ok(trials)
}

/// The inner error says why the hazard cannot be tried.
fn try_all<'a>(
    worker: &mut Worker,
    git: &Git,
    hazard: &'a Hazard,
    procedures: &'a [Procedure<'a>],
) -> Result<Result<Vec<Finding<'a>>, String>> {
    let scene = match Scene::build(worker, git, hazard, hazard.name == TIDY)? {
        Ok(Some(scene)) => scene,
        other => return Ok(other.map(|_| Vec::new())),
    };

    let mut findings = Vec::new();
    for procedure in procedures {
        let losses = scene.losses(worker, git, procedure)?.into_iter();
        findings.extend(losses.map(|destroyed| Finding {
            procedure,
            hazard,
            destroyed,
        }));
    }
    Ok(Ok(findings))
}

fn undoes(passage: &Passage) -> bool {
    let commands = passage.snippet.commands.iter().zip(&passage.findings);
    commands
        .filter(|(command, finding)| !command.bare && !finding.is_forbidden)
        .any(|(_, finding)| {
            finding.notes.contains(&Note::Destroys) || finding.plan.as_ref().is_some_and(is_undo)
        })
}

fn is_undo(plan: &Plan) -> bool {
    listed("reset restore revert clean", &plan.verb)
        || plan.has_flag(&["--abort", "--skip"])
        || listed("checkout switch rm read-tree checkout-index", &plan.verb)
            && (plan.has_flag(&["-f", "--force", "--reset"])
                || plan.args.iter().any(|arg| arg == "--"))
        || plan.verb == "stash"
            && plan
                .subcommand
                .as_deref()
                .is_some_and(|word| listed("drop clear", word))
}

/// A procedure that ends an operation is tried with that operation stopped, too.
fn states(story: &[&Passage]) -> Vec<State> {
    let findings = story.iter().flat_map(|passage| &passage.findings);
    let mut states = findings.filter_map(|finding| Some(finding.plan.as_ref()?.state));
    [State::Dirty]
        .into_iter()
        .chain(states.find(|state| state.stop().is_some()))
        .collect()
}

/// Makes one loss of all that a line does to one kind of work.
fn fold(findings: Vec<Finding>, trials: &mut Trials) {
    let mut groups: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
    for finding in findings {
        let key = (
            finding.procedure.number,
            finding.destroyed.line,
            finding.destroyed.kind,
        );
        groups.entry(key).or_default().push(finding);
    }

    let mut last_line = None;
    for ((number, line, kind), mut group) in groups {
        let (namesake, work) = words(kind);
        group.sort_by_key(|found| {
            (
                found.hazard.name != namesake,
                found.hazard.source.text.len(),
            )
        });
        let Finding {
            procedure,
            hazard,
            destroyed,
        } = &group[0];
        let others: BTreeSet<_> = group
            .iter()
            .map(|found| found.hazard.name.clone())
            .collect();

        let loss = LostWork {
            doc: procedure.document.subject.doc.name.clone(),
            line,
            text: destroyed.text.clone(),
            hazard: hazard.name.clone(),
            paths: destroyed.paths.clone(),
            work: work.to_owned(),
            also: others
                .into_iter()
                .filter(|name| *name != hazard.name)
                .collect(),
            script: script::reproduction(hazard, destroyed),
        };

        // No usual guard can see such work, so it is a limit of git's more than a fault of the page's.
        if kind != WorkKind::Hidden {
            trials.losses.push((loss, Scenario::of(procedure, line)));
        } else if last_line != Some((number, line)) {
            trials.warnings.push(format!(
                "{}: under the hazard `{}`, {}",
                loss.doc,
                loss.hazard,
                loss.message()
            ));
        }
        last_line = Some((number, line));
    }
}

/// The plainest hazard with this kind of work, and the words that go before its paths.
fn words(kind: WorkKind) -> (&'static str, &'static str) {
    match kind {
        WorkKind::Unstaged => ("unstaged", "unstaged edits to"),
        WorkKind::Staged => ("staged", "staged edits to"),
        WorkKind::Untracked => ("untracked", "the untracked"),
        WorkKind::Ignored => ("ignored", "the ignored"),
        WorkKind::Stashed => ("stash", "stashed edits to"),
        WorkKind::Hidden => (
            "assume-unchanged",
            "work that the user has hidden from `git status`, in",
        ),
    }
}
