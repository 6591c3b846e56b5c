//! The proof: the status of each git command of a document, from the units' evidence alone.

mod findings;
mod mutate;
mod shown;
mod status;
mod subjects;

pub use subjects::{Subject, named_docs, require_commands, stray_warnings, subjects, waivers_of};

use crate::execute::Caveat;
use crate::suite::Run;
use samrun_core::event::{CheckStatus, CheckedCommand, CommandReport, DocumentText, Event, Proof};
use samrun_core::event::{Emit, warn};
use samrun_unit::load::CommandId;
use status::{Judge, Ruling};
use std::collections::{BTreeSet, HashMap};

impl Run<'_> {
    /// The commands that `unproven = "check"` is about: unproven, not waived, and run by no unit.
    pub fn unreached(&self, subject: &Subject) -> Vec<CommandId> {
        let reports = self.reports(subject).into_iter();
        reports
            .filter(|(_, report)| report.status == Proof::Unproven && report.units.is_empty())
            .map(|(id, _)| id)
            .filter(|id| !subject.waived.contains_key(id))
            .collect()
    }

    /// Reports each command of the document, and counts it in the summary. `checked` is what
    /// `samrun check` says of the [unreached](Self::unreached) commands, if it was asked.
    pub fn prove(
        &mut self,
        subject: &Subject,
        checked: &HashMap<CommandId, CheckedCommand>,
        emit: Emit,
    ) {
        let doc = &subject.doc;
        emit(Event::Document(DocumentText {
            doc: doc.name.clone(),
            text: doc.text.clone(),
        }));

        for warning in &subject.warnings {
            warn(emit, warning);
        }

        for (id, mut report) in self.reports(subject) {
            self.add_shown_difference(doc, &mut report);
            if let Some(reason) = subject.waived.get(&id) {
                waive(&mut report, reason, emit);
            } else if let Some(checked) = checked.get(&id) {
                adopt_check(&mut report, checked);
            }

            let is = |status| usize::from(report.status == status);
            self.summary.commands += 1 - is(Proof::Mentioned);
            self.summary.proven += is(Proof::Proven);
            self.summary.waived += is(Proof::Waived);
            self.summary.checked += is(Proof::Checked);
            emit(Event::Command(report));
        }
    }

    /// What the units alone show of each command.
    fn reports(&self, subject: &Subject) -> Vec<(CommandId, CommandReport)> {
        let doc = &subject.doc;
        let findings = self.findings(doc);
        let judges: Vec<_> = findings
            .iter()
            .map(|under_one_git| Judge::new(doc, under_one_git))
            .collect();

        let reports = doc.commands().map(|(id, _, command)| {
            let rulings: Vec<_> = judges.iter().map(|judge| judge.rule(id)).collect();
            let report = CommandReport {
                doc: doc.name.clone(),
                line: command.line,
                text: command.text.clone(),
                ..self.combine(&rulings)
            };
            (id, report)
        });
        reports.collect()
    }

    /// A command has the worst status that it has under any git.
    fn combine(&self, rulings: &[Ruling]) -> CommandReport {
        let worst_first = [
            Proof::Failed,
            Proof::Unproven,
            Proof::Mentioned,
            Proof::Proven,
        ];
        let worst = rulings
            .iter()
            .min_by_key(|ruling| {
                worst_first
                    .iter()
                    .position(|status| *status == ruling.status)
            })
            .expect("a run has at least one git");

        let units = rulings.iter().flat_map(|ruling| &ruling.units);
        let units: BTreeSet<_> = units.map(|&index| self.units[index].name.clone()).collect();
        let versions = self
            .toolchains
            .iter()
            .map(|toolchain| toolchain.git_version.clone());

        let mut expected_failure = None;
        if worst.status == Proof::Proven {
            expected_failure = rulings
                .iter()
                .find_map(|ruling| match ruling.evidence?.caveat {
                    Some(Caveat::ExpectedFailure(status)) => Some(status),
                    _ => None,
                });
        }

        CommandReport {
            status: worst.status,
            reason: worst.reason.clone(),
            units: units.into_iter().collect(),
            gits: versions
                .zip(rulings.iter().map(|ruling| ruling.status))
                .collect(),
            ran: worst.evidence.and_then(|evidence| evidence.ran.clone()),
            expected_failure,
            ..CommandReport::default()
        }
    }
}

fn waive(report: &mut CommandReport, reason: &str, emit: Emit) {
    if report.status == Proof::Mentioned {
        return;
    }
    if report.status == Proof::Proven {
        let CommandReport {
            doc, line, text, ..
        } = &report;
        let message = format!(
            "{doc}:{line}: `{text}` is waived, but a scenario proves it; remove the waiver"
        );
        warn(emit, message);
    }

    report.expected_failure = None;
    overrule(report, Proof::Waived, reason.to_owned());
}

fn adopt_check(report: &mut CommandReport, checked: &CheckedCommand) {
    let why = checked.reason.as_deref().unwrap_or_default();
    let (status, reason) = match checked.status {
        CheckStatus::Broken => (Proof::Failed, format!("it is broken: {why}")),
        CheckStatus::Runs => (Proof::Checked, "it runs, but no scenario proves it".into()),
        _ => (Proof::Checked, format!("it is unchecked: {why}")),
    };

    report.ran = checked.ran.clone().filter(|ran| *ran != report.text);
    overrule(report, status, reason);
}

/// Gives a command one status under every git.
fn overrule(report: &mut CommandReport, status: Proof, reason: String) {
    report.status = status;
    report.reason = Some(reason);
    for under_one_git in report.gits.values_mut() {
        *under_one_git = status;
    }
}
