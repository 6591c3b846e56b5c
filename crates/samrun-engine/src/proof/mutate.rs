//! Mutation: a command is only as proven as the checks that would miss it.

use super::Subject;
use crate::Emit;
use crate::execute::{INTERNAL, Session};
use crate::plan::paste::Place;
use crate::process::{Log, Secrets};
use crate::run::{Run, Workshop};
use crate::runner::Shared;
use crate::workspace::Slot;
use samrun_core::event::{Event, Fate, MutantReport, Status};
use samrun_core::{Error, Result};
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

struct Mutant {
    place: Place,
    /// The passing units that ran the command, all under one git.
    units: Vec<usize>,
}

impl Run<'_> {
    /// Replaces each proven command in turn, and reruns its units until one fails. Nothing is
    /// written to the checkpoint or the logs.
    pub fn mutate(&mut self, subject: &Subject, emit: Emit) -> Result<()> {
        let doc = &subject.doc;
        let mut mutants = Vec::new();
        for evidence in self.evidence(doc) {
            let proven = doc.commands().filter_map(|(place, ..)| {
                Some((place, evidence.get(&place).filter(|seen| seen.proves())?))
            });
            // Where the command failed, a silent success is most likely to be noticed.
            let proven = proven.filter(|(place, _)| !subject.waived.contains_key(place));
            mutants.extend(proven.map(|(place, seen)| Mutant {
                place,
                units: [&seen.ran[..], &seen.proved].concat(),
            }));
        }
        let workshop = Workshop::new(self.root, self.toolchains, self.options.work_dir.as_deref())?;
        let (survived, killers) = (
            AtomicUsize::new(0),
            Mutex::new(HashMap::<Place, &str>::new()),
        );
        let controls: Vec<_> = self.units.iter().map(|_| OnceLock::new()).collect();
        workshop.share_out(&mutants, self.options.jobs, |slot, mutant| {
            let remembered = || {
                killers
                    .lock()
                    .unwrap_or_else(std::sync::PoisonError::into_inner)
            };
            // What killed it under another git goes first, and then what has killed any.
            let (same, any): (_, HashSet<_>) = {
                let killers = remembered();
                (
                    killers.get(&mutant.place).copied(),
                    killers.values().copied().collect(),
                )
            };
            let mut units = mutant.units.clone();
            units.sort_by_key(|&at| {
                (
                    same != Some(&self.units[at].name),
                    self.is_slow(at),
                    !any.contains(self.units[at].name.as_str()),
                )
            });
            let noticed = units.iter().find_map(|&at| {
                self.fails(slot, at, Some((&doc.name, mutant.place)))
                    .map(|noticed| noticed.then_some(at))
                    .transpose()
            });
            let killer = noticed.transpose()?;
            // A pass from another time or machine may no longer hold here, and would kill anything.
            if let Some(at) = killer.filter(|&at| self.verdicts[at].status == Status::Resumed)
                && controls[at]
                    .get_or_init(|| self.fails(slot, at, None))
                    .clone()?
            {
                let message = format!(
                    "{} was resumed, but fails here even without a mutant",
                    self.units[at].name
                );
                return Err(Error::system(message).hint("add --fresh to see its failure"));
            }
            let killer = killer.map(|at| &self.units[at].name);
            remembered().extend(killer.map(|name| (mutant.place, name.as_str())));
            survived.fetch_add(usize::from(killer.is_none()), Ordering::Relaxed);
            let (command, git) = (
                doc.command(mutant.place),
                self.units[units[0]].toolchain.git_version.clone(),
            );
            let status = if killer.is_some() {
                Fate::Killed
            } else {
                Fate::Survived
            };
            emit(Event::Mutant(MutantReport {
                doc: doc.name.clone(),
                line: command.line,
                text: command.text.clone(),
                status,
                unit: killer.cloned(),
                git,
            }));
            Ok(true)
        })?;
        self.summary.mutants += mutants.len();
        self.summary.survived += survived.into_inner();
        Ok(())
    }

    fn is_slow(&self, at: usize) -> bool {
        self.units[at]
            .spec
            .scenario
            .step
            .iter()
            .any(|step| step.interrupt)
    }

    fn fails(&self, slot: &Slot, at: usize, mutant: Option<(&str, Place)>) -> Result<bool> {
        let (unit, shared) = (&self.units[at], Shared::new(&|_| (), None));
        let log = Log::create(
            &slot.dir.join("log"),
            Secrets::new(&unit.spec.secrets),
            None,
        )?;
        let mut session = Session::new(&shared, self.root, slot, unit, log)?;
        session.mutant = mutant;
        let report = session.execute()?;
        match report.failure.filter(|failure| failure.code == INTERNAL) {
            // A full disk is not a check that noticed.
            Some(failure) => Err(Error::system(failure.message)),
            None => Ok(report.status == Status::Failed),
        }
    }
}
