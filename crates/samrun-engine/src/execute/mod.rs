//! One unit, from a fresh copy of its fixture to a verdict.

mod expect;
mod graph;
mod phases;
mod retries;

use crate::oracle::{Oracle, State};
use crate::plan::Unit;
use crate::plan::paste::Place;
use crate::process::{End, Log};
use crate::recording::Recording;
use crate::root::Root;
use crate::runner::{Runner, Shared};
use crate::workspace::{Blueprint, Fixture, Shell, Slot};
use samrun_core::event::{Difference, Failure, Recovery, Status, UnitReport};
use samrun_core::policy::{SETUP_FAILED, STEP_TIME};
use samrun_core::scenario::Aspect;
use samrun_core::validate::path_set;
use samrun_core::{ErrorKind, Result};
use samrun_recovery::Repo;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The code of a unit that samrun itself could not finish.
pub(crate) const INTERNAL: &str = "samrun.error";

/// A git command of a document that ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Sighting {
    /// The step, and the command's index among its sites: neither moves when prose is edited.
    pub step: usize,
    pub site: usize,
    /// It exited 0, or failed as foretold.
    pub proves: bool,
    /// Git's words, if it did not know the verb or a flag.
    #[serde(skip)]
    pub rejected: Option<String>,
}

pub(crate) struct Session<'a> {
    pub runner: Runner<'a>,
    pub root: &'a Root,
    pub unit: &'a Unit,
    pub slot: &'a Slot<'a>,
    /// The top folder of the repository under test.
    pub top: PathBuf,
    /// Stop before this step or task.
    pub until: Option<&'a String>,
    /// The document and the command to replace by a silent success.
    pub mutant: Option<(&'a str, Place)>,
    /// The repository as each failed attempt left it.
    pub recordings: Vec<Recording>,
    pub sightings: Vec<Sighting>,
    pub ref_log: graph::RefLog,
    /// Where the log of this copy starts. A fixture's script logs only for the unit that builds it.
    log_start: u64,
}

/// How the work of a unit ended.
enum Finish {
    Held,
    Refused,
    Until,
    Failed(Box<Failure>),
}

impl<'a> Session<'a> {
    pub fn new(
        shared: &'a Shared,
        root: &'a Root,
        slot: &'a Slot,
        unit: &'a Unit,
        log: Log<'a>,
    ) -> Result<Self> {
        let runner = Runner {
            shared,
            name: &unit.name,
            spec: &unit.spec,
            git_version: Some(&unit.toolchain.git_version),
            launcher: &slot.launcher,
            shell: Shell::users_own(unit.toolchain.programs.bash.clone(), &slot.dir),
            log,
            attempts: Vec::new(),
            failures: Vec::new(),
        };
        let (recordings, sightings, ref_log) = Default::default();
        Ok(Self {
            runner,
            root,
            unit,
            slot,
            top: slot.repo(),
            until: None,
            mutant: None,
            recordings,
            sightings,
            ref_log,
            log_start: 0,
        })
    }

    /// Runs the unit. The only error is an interruption; a unit stopped by `until` is `NotRun`.
    pub fn execute(&mut self) -> Result<UnitReport> {
        let (start_ms, scenario) = (self.runner.shared.now_ms(), &self.unit.spec.scenario);
        let finish = if scenario.step.is_empty() {
            self.phases()
        } else {
            self.steps()
        };
        // A signal also kills the git that samrun is waiting for, which is not the unit's fault.
        crate::process::signals::check()?;
        let finish = finish.unwrap_or_else(|error| {
            let code = if error.kind == ErrorKind::System {
                INTERNAL
            } else {
                SETUP_FAILED
            };
            Finish::Failed(self.runner.failure(code, &error.to_string(), 0))
        });
        let retried = || self.runner.attempts.iter().filter(|attempt| attempt.retry);
        let unforeseen = retried().any(|attempt| {
            attempt
                .task
                .as_ref()
                .is_none_or(|task| !scenario.expect.attempts.contains_key(task))
        });
        let mut report = UnitReport {
            retries: retried().count() as u32,
            start_ms,
            ..self.unit.report(Status::NotRun)
        };
        match finish {
            Finish::Until => {}
            Finish::Held | Finish::Refused => {
                report.status = if unforeseen {
                    Status::Flaky
                } else {
                    Status::Passed
                };
                report.failure = self
                    .runner
                    .failures
                    .last()
                    .filter(|_| unforeseen)
                    .map(|last| self.masked(last.clone()));
                let recovery = if matches!(finish, Finish::Held) {
                    Recovery::Restored
                } else {
                    Recovery::Refused
                };
                report.recovery = self.unit.hazard.as_ref().map(|_| recovery);
            }
            Finish::Failed(failure) => {
                report.status = Status::Failed;
                report.same_failure = self.runner.failed_alike();
                report.failure = Some(self.describe(*failure));
            }
        }
        report.code = report.failure.as_ref().map(|failure| failure.code.clone());
        report.duration_ms = self.runner.shared.now_ms() - start_ms;
        Ok(report)
    }

    /// Masks the parts of a failure that did not come through the log.
    fn masked(&self, mut failure: Failure) -> Failure {
        let secrets = &self.runner.log.secrets;
        let said = failure.faults.iter_mut().map(|fault| &mut fault.said);
        let places = failure
            .differences
            .iter_mut()
            .flat_map(|difference| [&mut difference.path, &mut difference.detail]);
        said.chain(places)
            .for_each(|text| *text = secrets.mask_text(text));
        failure
    }

    /// Adds to a unit's last failure what only its end shows, and writes it to the log.
    fn describe(&mut self, failure: Failure) -> Failure {
        let mut failure = self.masked(failure);
        if self.mutant.is_none() {
            let (git, secrets) = (self.runner.shell.git(), &self.runner.log.secrets);
            failure.history = self.ref_log.rollback(&git, &self.top, secrets);
            if self
                .runner
                .failures
                .last()
                .is_none_or(|last| last.code != failure.code)
            {
                self.record();
            }
        }
        let differences = failure.differences.iter().map(|difference| {
            format!(
                "\n{} {}: {}",
                difference.aspect, difference.path, difference.detail
            )
        });
        // If the log cannot be written, that is most likely the failure itself.
        let _ = self.runner.log.note(&format!(
            "failed with {}: {}{}",
            failure.code,
            failure.message,
            differences.collect::<String>()
        ));
        failure
    }

    /// A fresh copy, with `setup` run in it.
    fn prepare(&mut self, attempt: u32) -> Result<Option<Box<Failure>>> {
        self.runner.shell = self.unit.furnish(self.slot, self.root)?;
        self.runner.shell.set("SAMRUN_ATTEMPT", attempt.to_string());
        self.top = self.slot.repo();
        self.ref_log.clear();
        let blueprint = self.unit.blueprint(self.root);
        let Runner { shell, log, .. } = &mut self.runner;
        if let Some(broken) = self.slot.copy_fixture(&blueprint, shell, log)? {
            let name = self.unit.spec.scenario.fixture.as_ref();
            let offset = name.map_or(0, |name| name.offset);
            let mut failure = self.runner.failure(SETUP_FAILED, &broken.message, offset);
            failure.output = broken.output;
            if let Some(script) = broken.script {
                failure.file = script;
                failure.line = 1;
            }
            return Ok(Some(failure));
        }
        self.log_start = self.runner.log.end()?;
        self.unit
            .spec
            .scenario
            .setup
            .as_ref()
            .map_or(Ok(None), |setup| {
                self.must_succeed("setup", setup, SETUP_FAILED)
            })
    }

    fn must_succeed(
        &mut self,
        key: &str,
        script: &samrun_core::value::At<String>,
        code: &str,
    ) -> Result<Option<Box<Failure>>> {
        if let Some(failure) = self.repository_gone(code, script.offset) {
            return Ok(Some(failure));
        }
        let limit = self
            .unit
            .spec
            .scenario
            .timeout
            .map_or(STEP_TIME, |limit| limit.0);
        self.runner.shell.set("SAMRUN_TASK", key);
        let command = self.runner.shell.script(script, &self.top)?;
        let ran = self.runner.run(key, command, limit)?;
        Ok((ran.end != End::Exit(0)).then(|| {
            let mut failure =
                self.runner
                    .failure(code, &format!("`{key}` {}", ran.end), script.offset);
            (failure.command, failure.output) = (
                Some(script.value.clone()),
                self.runner.log.excerpt(&ran.output),
            );
            failure
        }))
    }

    /// Otherwise bash would fail to start there, and seem to be missing itself.
    pub fn repository_gone(&self, code: &str, offset: usize) -> Option<Box<Failure>> {
        let message = "an earlier command removed the repository's folder";
        (!self.top.is_dir()).then(|| self.runner.failure(code, message, offset))
    }

    pub fn oracle(&self) -> Oracle {
        Oracle::new(&self.runner.shell, &self.top)
    }

    /// How the repository now differs from `then`, outside the scenario's `except`.
    pub fn differences(&self, then: &State, aspects: Option<&[Aspect]>) -> Result<Vec<Difference>> {
        let except = path_set(
            self.unit
                .spec
                .scenario
                .expect
                .except
                .iter()
                .map(|glob| glob.as_str()),
        )?;
        let oracle = self.oracle();
        Ok(oracle.compare(then, &oracle.observe(), &except, aspects))
    }

    pub fn head(&self) -> Option<String> {
        Repo::at(&self.top, self.runner.shell.git())
            .ok()?
            .head_commit()
            .ok()?
    }

    fn record(&mut self) {
        if self.mutant.is_none() {
            self.recordings
                .push(Recording::take(self.slot, &self.top, &self.runner));
        }
    }
}

impl Unit {
    fn blueprint<'a>(&'a self, root: &'a Root) -> Blueprint<'a> {
        let spec = &self.spec;
        let fixture = spec.scenario.fixture.as_ref().zip(spec.fixture.as_ref());
        Blueprint {
            programs: &self.toolchain.programs,
            project: &root.dir,
            fixture: fixture.map(|(name, files)| Fixture {
                name,
                files: &files.tree,
            }),
            inputs: spec.inputs.as_ref().map(|files| &files.tree),
            tools: Some(&spec.tool_links),
            confinement: spec.confinement.as_ref(),
        }
    }

    /// Empties the slot for this unit, and returns the shell that its commands start from.
    pub(crate) fn furnish(&self, slot: &Slot, root: &Root) -> Result<Shell> {
        let mut shell = slot.furnish(&self.blueprint(root))?;
        self.spec.set_variables(&self.name, &mut shell);
        for (name, value) in &self.matrix {
            shell.set(name, value);
        }
        Ok(shell)
    }

    /// A report with all that is known before the unit runs.
    pub(crate) fn report(&self, status: Status) -> UnitReport {
        UnitReport {
            name: self.name.clone(),
            status,
            identity: self.identity.clone(),
            scenario: self.spec.source.file.clone(),
            git: self.toolchain.git_version.clone(),
            hazard: self.hazard.as_ref().map(|hazard| hazard.name.clone()),
            hazard_description: self
                .hazard
                .as_ref()
                .map(|hazard| hazard.description.clone()),
            ..UnitReport::default()
        }
    }
}
