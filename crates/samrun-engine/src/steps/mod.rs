//! One pass through a scenario's steps, in a fresh copy of its fixture.

mod paste;

use crate::execute::{Session, Sighting};
use crate::oracle::State;
use crate::process::{End, Ran};
use paste::{Pasted, Pasting};
use samrun_core::Result;
use samrun_core::event::Failure;
use samrun_core::hazard::Refusal;
use samrun_core::policy::{EXPECT_FAILED, SETUP_FAILED, STEP_FAILED, STEP_TIME, STEP_TIMEOUT};
use samrun_core::scenario::{HazardPart, Step};
use samrun_core::text::count;
use samrun_core::value::{At, Exit};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

/// Where a pass is cut short: in this step, after this many git calls.
pub(crate) type Interruption = (usize, usize);

pub(crate) enum Stop {
    Finished,
    Refused,
    /// `replay --until` named this step.
    Until,
    /// The step's index, and why.
    Failed(usize, Box<Failure>),
}

#[derive(Default)]
pub(crate) struct Pass {
    pub snapshots: HashMap<String, State>,
    pub sightings: Vec<Sighting>,
    /// Every place where an `interrupt` step could have been cut short.
    pub interruptions: Vec<Interruption>,
    /// Where steps start, from the top folder.
    cwd: PathBuf,
    /// A part of the hazard has run, so there is something to refuse.
    armed: bool,
}

impl Pass {
    pub fn run(
        &mut self,
        session: &mut Session,
        interruption: Option<Interruption>,
    ) -> Result<Stop> {
        let scenario = &session.unit.spec.scenario;
        for (index, step) in scenario.step.iter().enumerate() {
            let id = scenario.step_id(index);
            if session.until == Some(&id) {
                return Ok(Stop::Until);
            }
            if let Some(failure) = session.repository_gone(STEP_FAILED, step.offset) {
                return Ok(Stop::Failed(index, failure));
            }
            session.runner.shell.set("SAMRUN_TASK", &id);
            let limit = step
                .timeout
                .or(scenario.timeout)
                .map_or(STEP_TIME, |limit| limit.0);
            let stop = if let Some(name) = &step.snapshot {
                self.snapshots
                    .insert(name.value.clone(), session.oracle().observe());
                None
            } else if let Some(part) = &step.hazard {
                self.hazard(session, part.value, limit)?
                    .map(|failure| Stop::Failed(index, failure))
            } else {
                let stop_after = interruption
                    .filter(|(at, _)| *at == index)
                    .map(|(_, calls)| calls);
                self.command(session, index, limit, stop_after)?
            };
            if let Some(stop) = stop {
                return Ok(stop);
            }
        }
        if session.unit.refusal == Refusal::Required {
            let message = "the runbook must refuse under this hazard, and every step succeeded";
            let failure = session
                .runner
                .failure(EXPECT_FAILED, message, scenario.refuses.offset);
            return Ok(Stop::Failed(scenario.step.len() - 1, failure));
        }
        Ok(Stop::Finished)
    }

    fn hazard(
        &mut self,
        session: &mut Session,
        part: HazardPart,
        limit: Duration,
    ) -> Result<Option<Box<Failure>>> {
        let Some(hazard) = &session.unit.hazard else {
            return Ok(None);
        };
        let (name, script, default) = match part {
            HazardPart::Before => ("before", &hazard.before, None),
            HazardPart::During => ("during", &hazard.during, Some("commit_two")),
        };
        session.ref_log.clear();
        let base = session.head();
        session
            .runner
            .shell
            .set("SAMRUN_BASE", base.as_deref().unwrap_or_default());
        if let Some(text) = script.as_ref().map(|script| script.as_str()).or(default) {
            let command = session
                .runner
                .shell
                .script(&format!("{}\n{text}", hazard.prelude), &session.top)?;
            let ran =
                session
                    .runner
                    .run(&format!("hazard {}, {name}", hazard.name), command, limit)?;
            if ran.end != End::Exit(0) {
                return Ok(Some(Box::new(Failure {
                    code: SETUP_FAILED.into(),
                    message: format!("the hazard's `{name}` {}", ran.end),
                    file: hazard.source.file.clone(),
                    line: hazard
                        .source
                        .line(script.as_ref().map_or(0, |script| script.offset)),
                    command: Some(text.to_owned()),
                    output: session.runner.log.excerpt(&ran.output),
                    ..Failure::default()
                })));
            }
        }
        self.armed = true;
        let mut commits = "0".to_owned();
        if part == HazardPart::Before {
            let top = session.top.join(hazard.top.as_deref().unwrap_or_default());
            session.top = top.canonicalize().unwrap_or(top);
            self.cwd = hazard.cwd.clone().unwrap_or_default().into();
            session
                .runner
                .shell
                .set("SAMRUN_BASE", session.head().unwrap_or_default());
        } else {
            let range = base.map_or("HEAD".into(), |base| format!("{base}..HEAD"));
            commits = session
                .runner
                .shell
                .git()
                .call(&session.top, &["rev-list", "--count", &range, "--"])
                .text()
                .unwrap_or(commits);
            if !hazard.lasting.refs.is_empty() || hazard.lasting.stash.is_some() {
                let after = session.oracle().observe();
                self.snapshots
                    .values_mut()
                    .for_each(|state| state.expect_lasting(&hazard.lasting, &after));
            }
        }
        session.runner.shell.set("SAMRUN_PHASE_COMMITS", commits);
        Ok(None)
    }

    fn command(
        &mut self,
        session: &mut Session,
        index: usize,
        limit: Duration,
        stop_after: Option<usize>,
    ) -> Result<Option<Stop>> {
        let spec = &session.unit.spec;
        let (step, id) = (&spec.scenario.step[index], spec.scenario.step_id(index));
        let written = step
            .run
            .as_ref()
            .or(step.doc.as_ref())
            .expect("validation leaves only `run` and `doc`");
        let may_refuse = self.armed && session.unit.refusal != Refusal::Forbidden;
        let before = may_refuse.then(|| session.oracle().observe_workspace(&session.slot.work));
        // A runbook may remove the folder that it started in.
        let dir = Some(session.top.join(&self.cwd))
            .filter(|dir| dir.is_dir())
            .unwrap_or_else(|| session.top.clone());
        let label = format!("step {id}");
        session
            .ref_log
            .note(&session.runner.shell.git(), &session.top);
        let pasted = match spec.pastes.get(&index) {
            Some(paste) => {
                if let Some(problem) = &paste.problem {
                    return Ok(Some(Stop::Failed(
                        index,
                        session.runner.failure(STEP_FAILED, problem, written.offset),
                    )));
                }
                let mutant = session.mutant.filter(|(doc, _)| paste.doc.name == *doc);
                let mutant = mutant
                    .and_then(|(_, place)| paste.sites.iter().position(|site| *site == place));
                let pasting = Pasting {
                    paste,
                    label: &label,
                    dir: &dir,
                    limit,
                    mutant,
                };
                if stop_after.is_some() {
                    pasting.run(session, stop_after)?;
                }
                pasting.run(session, None)?
            }
            None => {
                let ran = session.runner.run(
                    &label,
                    session.runner.shell.script(written, &dir)?,
                    limit,
                )?;
                Pasted {
                    ran,
                    calls: Vec::new(),
                    faults: Vec::new(),
                    flaw: None,
                }
            }
        };
        let Pasted {
            ran, calls, faults, ..
        } = &pasted;
        let mut complaint = complaint(step, &pasted, session)?;
        // A command that fails is proven only where both the status and the words were foretold.
        let foretold = |status| {
            complaint.is_none()
                && step.output.is_some()
                && step.exit.is_some_and(|exit| exit.accepts(status))
        };
        self.sightings.extend(calls.iter().filter_map(|call| {
            let proves = call.succeeded() || foretold(call.status);
            let rejected = call
                .rejected
                .then(|| session.runner.log.secrets.mask_text(&call.said));
            Some(Sighting {
                step: index,
                site: call.site?,
                proves,
                rejected,
            })
        }));
        let mut differences = Vec::new();
        let declined = pasted.flaw.is_none()
            && ran
                .end
                .status()
                .is_some_and(|status| Exit::Nonzero.accepts(status));
        if let Some(before) = before.filter(|_| declined && complaint.is_some()) {
            let except = spec.scenario.expect.except.iter().map(|glob| glob.as_str());
            let except = samrun_core::validate::path_set(except)?;
            differences = session.oracle().changes_since(&before, &except);
            if differences.is_empty() {
                return Ok(Some(Stop::Refused));
            }
            complaint = complaint.map(|text| {
                format!(
                    "{text}, which is no refusal: it made {}",
                    count(differences.len(), "change")
                )
            });
        }
        let Some(complaint) = complaint else {
            self.interruptions.extend(
                (1..=calls.len())
                    .filter(|_| step.interrupt)
                    .map(|calls| (index, calls)),
            );
            return Ok(None);
        };
        let code = session.runner.code_of(ran, STEP_FAILED, STEP_TIMEOUT)?;
        let mut failure = session.runner.failure(
            &code,
            &format!("the step `{id}` {complaint}"),
            written.offset,
        );
        failure.command = Some(written.value.clone());
        failure.output = session.runner.log.excerpt(&ran.output);
        (failure.faults, failure.differences) = (faults.clone(), differences);
        Ok(Some(Stop::Failed(index, failure)))
    }
}

/// How a step went otherwise than it expects, if it did.
fn complaint(step: &At<Step>, pasted: &Pasted, session: &Session) -> Result<Option<String>> {
    let Ran {
        end,
        output,
        survivors,
        ..
    } = &pasted.ran;
    let expected = step.exit.unwrap_or(Exit::Code(0));
    let stray = pasted
        .faults
        .iter()
        .find(|fault| !expected.accepts(fault.exit));
    // A block whose last command succeeds has still failed if an earlier one did.
    let status = end.status().map(|last| {
        pasted
            .faults
            .first()
            .filter(|_| last == 0)
            .map_or(last, |first| first.exit)
    });
    Ok(Some(match (status, &pasted.flaw, stray, &step.output) {
        _ if survivors.is_some() => {
            format!(
                "left {}, which could not be killed",
                survivors.as_deref().unwrap_or_default()
            )
        }
        (None, ..) => end.to_string(),
        (_, Some(flaw), ..) => format!("failed: {flaw}"),
        (_, _, Some(fault), _) => {
            format!(
                "failed: the command at {}:{} exited with status {}",
                fault.doc, fault.line, fault.exit
            )
        }
        (Some(status), ..) if !expected.accepts(status) && step.exit.is_some() => {
            format!("{end}, not {expected}")
        }
        (Some(status), ..) if !expected.accepts(status) => end.to_string(),
        (.., Some(pattern)) if !session.runner.log.matches(output, pattern)? => {
            format!("printed nothing that matches `{}`", pattern.0)
        }
        _ => return Ok(None),
    }))
}
