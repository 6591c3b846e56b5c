//! Gathers the units' evidence by the command that it is about.

use crate::execute::{Caveat, Evidence};
use crate::suite::Run;
use samrun_core::event::Status;
use samrun_unit::load::{CommandId, Doc};
use std::collections::{HashMap, HashSet};

/// What the units under one git show of one document.
#[derive(Default)]
pub(super) struct Findings<'a> {
    by_command: HashMap<CommandId, Vec<Finding<'a>>>,
    /// For each command, the statuses of the units whose scripts hold it.
    pasted: HashMap<CommandId, Vec<Status>>,
}

pub(super) struct Finding<'a> {
    /// The unit's index in the run.
    pub unit: usize,
    pub unit_failed: bool,
    pub evidence: &'a Evidence,
    /// The file of the unit's scenario.
    scenario: &'a str,
    /// How many commands the unit went on to run.
    commands_after: usize,
}

/// All the findings on one command.
#[derive(Clone, Copy)]
pub(super) struct Found<'a>(pub &'a [Finding<'a>]);

impl Run<'_> {
    /// One for each git.
    pub(super) fn findings(&self, doc: &Doc) -> Vec<Findings<'_>> {
        let mut all: Vec<_> = self
            .toolchains
            .iter()
            .map(|_| Findings::default())
            .collect();

        for (index, (unit, settled)) in self.units.iter().zip(&self.settled).enumerate() {
            let findings = &mut all[unit.toolchain.programs.number];
            for site in unit.spec.pastes().flat_map(|paste| &paste.sites) {
                if site.pasted && site.doc.name == doc.name {
                    findings
                        .pasted
                        .entry(site.id)
                        .or_default()
                        .push(settled.status);
                }
            }

            for (position, evidence) in settled.evidence.iter().enumerate() {
                let paste = unit
                    .spec
                    .steps
                    .get(evidence.step)
                    .and_then(|step| step.paste());
                let site = paste.and_then(|paste| paste.sites.get(evidence.site));
                if let Some(site) = site.filter(|site| site.doc.name == doc.name) {
                    findings
                        .by_command
                        .entry(site.id)
                        .or_default()
                        .push(Finding {
                            unit: index,
                            unit_failed: settled.status == Status::Failed,
                            evidence,
                            scenario: &unit.spec.source.file,
                            commands_after: settled.evidence.len() - position - 1,
                        });
                }
            }
        }
        all
    }
}

impl Findings<'_> {
    pub fn of(&self, command: CommandId) -> Found<'_> {
        Found(self.by_command.get(&command).map_or(&[], Vec::as_slice))
    }

    pub fn pasted_by(&self, command: CommandId) -> &[Status] {
        self.pasted.get(&command).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Found<'a> {
    /// Git's words, if it did not know the verb or a flag in any unit.
    pub fn rejection(self) -> Option<&'a str> {
        self.0
            .iter()
            .find_map(|finding| match &finding.evidence.caveat {
                Some(Caveat::Rejected(said)) => Some(said.as_str()),
                _ => None,
            })
    }

    /// The best evidence that proves it: a success before an expected failure.
    pub fn proof(self) -> Option<&'a Evidence> {
        let all = self.0.iter().map(|finding| finding.evidence);
        all.filter(|evidence| evidence.proves)
            .min_by_key(|evidence| evidence.caveat.is_some())
    }

    pub fn is_proven(self) -> bool {
        self.rejection().is_none() && self.proof().is_some()
    }

    /// Those most likely to notice a silent success in the command's place come first.
    pub fn passing_units(self) -> Vec<usize> {
        let mut findings: Vec<_> = self
            .0
            .iter()
            .filter(|finding| !finding.unit_failed)
            .collect();

        // A unit that ends soon after the command, as a refusal does, probably turns on its answer.
        findings.sort_by_key(|finding| finding.commands_after);

        // The units of one scenario share their checks, so the scenarios take turns.
        let mut turns: HashMap<&str, usize> = HashMap::new();
        let mut queue = Vec::new();
        for finding in findings {
            let turn = turns.entry(finding.scenario).or_default();
            *turn += 1;

            let command_failed = matches!(finding.evidence.caveat, Some(Caveat::Failed(_)));
            queue.push(((!command_failed, *turn), finding.unit));
        }
        queue.sort_by_key(|&(place, _)| place);

        let mut seen = HashSet::new();
        let units = queue.into_iter().map(|(_, unit)| unit);
        units.filter(|unit| seen.insert(*unit)).collect()
    }
}
