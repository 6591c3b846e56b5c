//! Mutation: a command is only as proven as the checks that would miss it.
//!
//! A unit that fails with a mutant has noticed it only if the same unit passes without one, here and
//! now. Otherwise anything, such as a file that an earlier run left, would kill every mutant.

use super::Subject;
use crate::execute::{INTERNAL, Mode, PrivateCopy, execute};
use crate::suite::Run;
use regex::Regex;
use samrun_core::event::{Emit, warn};
use samrun_core::event::{Event, Failure, Fate, MutantReport, Status};
use samrun_core::{Error, Result};
use samrun_doc::Command;
use samrun_sys::process::Log;
use samrun_unit::load::{CommandId, Doc, Unit};
use samrun_unit::pool::WorkerPool;
use samrun_unit::runner::Shared;
use samrun_unit::workspace::Slot;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

const NOT_SAFE: &str = "this mutant was not run in every unit: without the command's output, a path could \
                        reach your own files; run it in a confined unit with no `writable` and no `chmod`";

struct Mutant {
    command: CommandId,
    /// The passing units that ran the command, all under one git.
    units: Vec<usize>,
}

/// An expansion beside `/` or before `*`. Left empty, it makes `rm -r "$top/"*` reach much further.
static EXPANSION_IN_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(\$\w+|[)}`])"?[/*]|/"?[$`]"#).expect("it is a regex"));
/// Confinement does not hold these back.
static CHANGES_MODES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(chmod|chown|chgrp)\b").expect("it is a regex"));

/// The search for the units that notice one document's mutants.
struct Search<'a> {
    run: &'a Run<'a>,
    doc: &'a Doc,
    /// The name of the unit that killed each mutant so far.
    killers: Mutex<HashMap<CommandId, &'a str>>,
    /// The control run of each unit that needs only one.
    controls: Vec<OnceLock<Result<()>>>,
}

impl Run<'_> {
    /// Replaces each proven command in turn, and reruns its units until one fails. Nothing is
    /// written to the checkpoint or the logs.
    pub fn mutate(&mut self, subject: &Subject, emit: Emit) -> Result<()> {
        let doc = &subject.doc;
        let mutants = self.mutants(subject);
        let pool = WorkerPool::new(self.toolchains, self.options.work_dir.as_deref())?;
        let search = Search {
            run: self,
            doc,
            killers: Mutex::default(),
            controls: vec![OnceLock::new(); self.units.len()],
        };

        let survived = AtomicUsize::new(0);
        pool.for_each(&mutants, self.options.jobs, |slot, mutant| {
            let killer = search.find_killer(mutant, slot)?;
            survived.fetch_add(usize::from(killer.is_none()), Ordering::Relaxed);

            let command = doc.command(mutant.command);
            let is_unsafe = |&index: &usize| !is_safe(command, &self.units[index]);
            if killer.is_none() && mutant.units.iter().any(is_unsafe) {
                warn(emit, format!("{}:{}: {NOT_SAFE}", doc.name, command.line));
            }
            emit(Event::Mutant(MutantReport {
                doc: doc.name.clone(),
                line: command.line,
                text: command.text.clone(),
                status: killer.map_or(Fate::Survived, |_| Fate::Killed),
                unit: killer.map(|unit| unit.name.clone()),
                git: self.units[mutant.units[0]].toolchain.git_version.clone(),
            }));
            Ok(true)
        })?;

        self.summary.mutants += mutants.len();
        self.summary.survived += survived.into_inner();
        Ok(())
    }

    /// One for each proven command, under each git.
    fn mutants(&self, subject: &Subject) -> Vec<Mutant> {
        let mut mutants = Vec::new();
        for findings in self.findings(&subject.doc) {
            for (command, ..) in subject.doc.commands() {
                let found = findings.of(command);
                if found.is_proven() && !subject.waived.contains_key(&command) {
                    let units = found.passing_units();
                    mutants.push(Mutant { command, units });
                }
            }
        }
        mutants
    }
}

impl<'a> Search<'a> {
    fn find_killer(&self, mutant: &Mutant, slot: &Slot) -> Result<Option<&'a Unit>> {
        for index in self.most_likely_first(mutant) {
            let unit = &self.run.units[index];
            let mode = Mode::Mutant(self.doc, mutant.command);
            if !is_safe(self.doc.command(mutant.command), unit)
                || self.failure(unit, mode, slot)?.is_none()
            {
                continue;
            }

            if leaves_nothing_behind(unit) {
                self.controls[index]
                    .get_or_init(|| self.control(unit, slot))
                    .clone()?;
            } else {
                self.control(unit, slot)?;
            }

            let mut killers = self.killers.lock().unwrap_or_else(PoisonError::into_inner);
            killers.insert(mutant.command, &unit.name);
            return Ok(Some(unit));
        }
        Ok(None)
    }

    /// What killed it under another git goes first, then quick units, and among those what has killed any.
    fn most_likely_first(&self, mutant: &Mutant) -> Vec<usize> {
        let killers = self.killers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut units = mutant.units.clone();

        units.sort_by_cached_key(|&index| {
            let unit = &self.run.units[index];
            let killed_this = killers.get(&mutant.command) == Some(&unit.name.as_str());
            let is_slow = unit.spec.scenario.step.iter().any(|step| step.interrupt);
            let killed_any = killers.values().any(|name| *name == unit.name);
            (!killed_this, is_slow, !killed_any)
        });
        units
    }

    fn control(&self, unit: &Unit, slot: &Slot) -> Result<()> {
        let Some(failure) = self.failure(unit, Mode::Control, slot)? else {
            return Ok(());
        };
        let message = format!(
            "{} passed before, but now fails even without a mutant: {}",
            unit.name, failure.message
        );
        Err(Error::system(message).hint(
            "it depends on something outside its workspace; `samrun run --fresh` shows the failure",
        ))
    }

    fn failure(&self, unit: &Unit, mode: Mode, slot: &Slot) -> Result<Option<Failure>> {
        let shared = Shared::new(&|_| (), None);
        let log = Log::create(&slot.dir.join("log"), None)?;
        let place = PrivateCopy {
            root: self.run.root,
            slot,
        };

        let (outcome, _) = execute(unit, &place, mode, &shared, log)?;
        match outcome.failure {
            // A full disk is not a check that noticed.
            Some(failure) if failure.code == INTERNAL => Err(Error::system(failure.message)),
            failure if outcome.status == Status::Failed => Ok(failure),
            _ => Ok(None),
        }
    }
}

/// Whether the unit can do no harm when the command prints nothing. A word in place of the output
/// would be safer, but later commands would fail on that word and so kill the mutant.
fn is_safe(command: &Command, unit: &Unit) -> bool {
    let pastes = |pattern: &Regex| {
        unit.spec
            .pastes()
            .any(|paste| pattern.is_match(&paste.script))
    };
    let confinement = unit.spec.confinement.as_ref();
    let is_sealed = confinement.is_some_and(|confinement| confinement.writable.is_empty());

    !command.captured || is_sealed && !pastes(&CHANGES_MODES) || !pastes(&EXPANSION_IN_PATH)
}

/// Whether no run of the unit can change the next. Otherwise a mutant itself may leave what fails
/// all later runs, as by skipping a clean-up, and so each kill needs a control run of its own.
fn leaves_nothing_behind(unit: &Unit) -> bool {
    let confinement = unit.spec.confinement.as_ref();
    confinement.is_some_and(|confinement| confinement.writable.is_empty() && !confinement.network)
}
