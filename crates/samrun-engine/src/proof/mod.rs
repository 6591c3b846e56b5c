//! The proof: the status of each git command of a document, from what the units saw.

mod mutate;
pub mod scaffold;
mod subjects;

pub use subjects::{Subject, named_docs, require_commands, stray_warnings, subjects};

use crate::plan::paste::Place;
use crate::plan::{Doc, Unit};
use crate::run::Run;
use crate::{Emit, warn};
use samrun_core::event::{CommandReport, DocumentText, Event, Proof, Status};
use samrun_doc::SnippetKind;
use std::collections::{HashMap, HashSet};

/// The units that ran a command under one git, by their index.
#[derive(Default)]
struct Evidence {
    proved: Vec<usize>,
    /// It exited non-zero there, or the unit asserts nothing; but the unit passed.
    ran: Vec<usize>,
    failed: Vec<usize>,
    rejected: Option<String>,
}

impl Run<'_> {
    /// For each git, what is known of each command of the document.
    fn evidence(&self, doc: &Doc) -> Vec<HashMap<Place, Evidence>> {
        let mut all: Vec<HashMap<Place, Evidence>> =
            self.toolchains.iter().map(|_| HashMap::new()).collect();
        for (at, (unit, verdict)) in self.units.iter().zip(&self.verdicts).enumerate() {
            for sighting in &verdict.sightings {
                let paste = unit
                    .spec
                    .pastes
                    .get(&sighting.step)
                    .filter(|paste| paste.doc.name == doc.name);
                let Some(place) = paste.and_then(|paste| paste.sites.get(sighting.site)) else {
                    continue;
                };
                let evidence = all[unit.toolchain.number].entry(*place).or_default();
                evidence.rejected = evidence.rejected.take().or(sighting.rejected.clone());
                let units = match verdict.status {
                    Status::Failed => &mut evidence.failed,
                    _ if sighting.proves && unit.spec.scenario.asserts() => &mut evidence.proved,
                    _ => &mut evidence.ran,
                };
                if units.last() != Some(&at) {
                    units.push(at);
                }
            }
        }
        all
    }

    /// Reports each command of the document, and counts it in the summary.
    pub fn prove(&mut self, subject: &Subject, emit: Emit) {
        let doc = &subject.doc;
        emit(Event::Document(DocumentText {
            doc: doc.name.clone(),
            text: doc.text.clone(),
        }));
        for warning in &subject.warnings {
            warn(emit, warning);
        }
        let evidence = self.evidence(doc);
        let columns: Vec<_> = evidence
            .iter()
            .map(|evidence| Column::new(self, doc, evidence))
            .collect();
        let (mut commands, mut proven, mut waived) = (0, 0, 0);
        for (place, _, command) in doc.commands() {
            let cells: Vec<_> = columns.iter().map(|column| column.judge(place)).collect();
            let order = [
                Proof::Failed,
                Proof::Unproven,
                Proof::Mentioned,
                Proof::Proven,
            ];
            let worst = order
                .iter()
                .find_map(|status| cells.iter().find(|cell| cell.status == *status));
            let (mut status, mut reason) = worst.map_or((Proof::Unproven, None), |cell| {
                (cell.status, cell.reason.clone())
            });
            if let Some(why) = subject
                .waived
                .get(&place)
                .filter(|_| status != Proof::Mentioned)
            {
                if status == Proof::Proven {
                    warn(
                        emit,
                        format!(
                            "{}:{}: `{}` is waived, but a scenario proves it; remove the waiver",
                            doc.name, command.line, command.text
                        ),
                    );
                }
                (status, reason) = (Proof::Waived, Some(why.clone()));
            }
            let mut units: Vec<_> = cells
                .iter()
                .flat_map(|cell| &cell.units)
                .map(|&at| self.units[at].name.clone())
                .collect();
            units.sort();
            units.dedup();
            let gits = self.toolchains.iter().zip(&cells).map(|(toolchain, cell)| {
                (
                    toolchain.git_version.clone(),
                    if status == Proof::Waived {
                        status
                    } else {
                        cell.status
                    },
                )
            });
            commands += usize::from(status != Proof::Mentioned);
            proven += usize::from(status == Proof::Proven);
            waived += usize::from(status == Proof::Waived);
            emit(Event::Command(CommandReport {
                doc: doc.name.clone(),
                line: command.line,
                text: command.text.clone(),
                status,
                units,
                reason,
                gits: gits.collect(),
                ..CommandReport::default()
            }));
        }
        self.summary.commands += commands;
        self.summary.proven += proven;
        self.summary.waived += waived;
    }
}

struct Cell {
    status: Proof,
    reason: Option<String>,
    units: Vec<usize>,
}

/// The proof of one document under one git.
struct Column<'a> {
    run: &'a Run<'a>,
    doc: &'a Doc,
    evidence: &'a HashMap<Place, Evidence>,
    /// The words of each command that ran and is proven, with the units that proved it.
    proven: HashMap<&'a [String], &'a [usize]>,
    verbs: HashSet<&'a str>,
}

impl Evidence {
    fn proves(&self) -> bool {
        self.rejected.is_none() && !self.proved.is_empty()
    }
}

impl<'a> Column<'a> {
    fn new(run: &'a Run, doc: &'a Doc, evidence: &'a HashMap<Place, Evidence>) -> Self {
        let proven = doc.commands().filter_map(|(place, _, command)| {
            Some((command, evidence.get(&place).filter(|seen| seen.proves())?))
        });
        let proven: Vec<_> = proven.collect();
        let verbs = proven
            .iter()
            .filter_map(|(command, _)| command.verb.as_deref())
            .collect();
        let proven = proven
            .iter()
            .map(|(command, seen)| (command.words.as_slice(), seen.proved.as_slice()))
            .collect();
        Self {
            run,
            doc,
            evidence,
            proven,
            verbs,
        }
    }

    fn judge(&self, place: Place) -> Cell {
        let (snippet, command, none) = (
            &self.doc.parsed.snippets[place.0],
            self.doc.command(place),
            Evidence::default(),
        );
        let seen = self.evidence.get(&place).unwrap_or(&none);
        let mut units = [&seen.proved[..], &seen.ran, &seen.failed].concat();
        let twin = self
            .proven
            .get(command.words.as_slice())
            .filter(|_| snippet.kind == SnippetKind::Inline);
        let asserts = |&at: &usize| self.run.units[at].spec.scenario.asserts();
        let (status, reason) = if let Some(said) = &seen.rejected {
            (
                Proof::Failed,
                format!(
                    "git rejected it: {}",
                    said.lines().next().unwrap_or_default()
                ),
            )
        } else if seen.proves() {
            (Proof::Proven, String::new())
        } else if command.bare
            && units.is_empty()
            && command
                .verb
                .as_deref()
                .is_some_and(|verb| self.verbs.contains(verb))
        {
            (Proof::Mentioned, String::new())
        } else if let Some(twin) = twin {
            units.extend(*twin);
            (Proof::Proven, String::new())
        } else if let Some(problem) = &snippet.problem {
            (
                Proof::Unproven,
                format!(
                    "its block cannot be parsed (line {}: {})",
                    problem.line, problem.message
                ),
            )
        } else if seen.ran.iter().any(asserts) {
            (
                Proof::Unproven,
                "it ran, but never exited 0; give its step both `exit` and `output` if it should fail".into(),
            )
        } else if !seen.ran.is_empty() {
            (
                Proof::Unproven,
                "it ran only in units that assert nothing; add `same-as`, `check` or `output`"
                    .into(),
            )
        } else if !seen.failed.is_empty() {
            (Proof::Failed, "it ran only in units that failed".into())
        } else {
            (Proof::Unproven, self.why_never_run(place).into())
        };
        Cell {
            status,
            reason: (!reason.is_empty()).then_some(reason),
            units,
        }
    }

    fn why_never_run(&self, place: Place) -> &'static str {
        let pastes = |unit: &Unit| {
            let mut pastes = unit.spec.pastes.values();
            pastes.any(|paste| paste.doc.name == self.doc.name && paste.sites.contains(&place))
        };
        let units = self
            .run
            .units
            .iter()
            .zip(&self.run.verdicts)
            .filter(|(unit, _)| pastes(unit));
        let statuses: Vec<_> = units.map(|(_, verdict)| verdict.status).collect();
        match statuses[..] {
            [] => "no scenario runs it",
            _ if statuses.contains(&Status::NotRun) => "a unit that uses its block did not run",
            _ if statuses.contains(&Status::Failed) => {
                "no unit reached it, and one that uses its block failed"
            }
            _ => "its block is used, but no unit reached it; add a scenario that does",
        }
    }
}
