//! One pass through a scenario's steps.

use super::command::{self, Executed};
use super::evidence::{Assertion, ObservedCall};
use super::refusal::{Judgement, RefusalWatch};
use super::{Flow, Halt, Job, Mode, Observations, Output, Snapshot, hazard, setup, shown};

use samrun_core::hazard::Refusal;
use samrun_core::policy::{EXPECT_FAILED, STEP_FAILED, STEP_TIMEOUT};
use samrun_core::scenario::HazardPart;
use samrun_sys::process::end_daemons;
use samrun_unit::load::step::{Action, CommandStep, Role, Step};
use samrun_unit::runner::Runner;
use std::path::{Path, PathBuf};

const EMPTY_REPOSITORY: &str = "with no `fixture`, steps start in an empty repository; \
                                to run them in your own checkout, add `checkout = true`";

/// Where a `doc` step is cut short: in this step, after this many git calls.
#[derive(Clone, Copy)]
pub(super) struct Interruption {
    pub step: usize,
    pub calls: usize,
}

pub(super) struct Pass<'a> {
    job: Job<'a>,
    interruption: Option<Interruption>,
    /// The index of the step that began last.
    pub step: usize,
    /// Every place where an `interrupt` step could have been cut short.
    pub interruptions: Vec<Interruption>,
    /// Where steps start, from the top folder.
    cwd: PathBuf,
    /// A part of the hazard has run, and the procedure has not begun since.
    after_hazard: bool,
    /// `None` where no failure can be a refusal.
    refusal: Option<RefusalWatch>,
}

impl<'a> Pass<'a> {
    pub fn new(job: Job<'a>, interruption: Option<Interruption>) -> Self {
        // The procedure did not refuse when it was pasted once, so it may not when pasted again.
        let may_refuse = job.unit.refusal != Refusal::Forbidden && interruption.is_none();
        Self {
            job,
            interruption,
            step: 0,
            interruptions: Vec::new(),
            cwd: PathBuf::new(),
            after_hazard: false,
            refusal: may_refuse.then(RefusalWatch::default),
        }
    }

    pub fn run(&mut self, runner: &mut Runner, seen: &mut Observations) -> Flow {
        let ended = self.steps(runner, seen);
        if matches!(ended, Ok(()) | Err(Halt::Refused)) {
            shown::require_matches(self.job, seen)?;
        }
        ended
    }

    fn steps(&mut self, runner: &mut Runner, seen: &mut Observations) -> Flow {
        let spec = &self.job.unit.spec;
        for (index, step) in spec.steps.iter().enumerate() {
            self.step = index;
            if matches!(self.job.mode, Mode::Until(id) if id == step.id) {
                return Err(Halt::Until);
            }
            setup::require_repository(&seen.top, &step.origin, STEP_FAILED)?;
            runner.shell.set("SAMRUN_TASK", &step.id);

            match &step.action {
                Action::Snapshot(name) => {
                    let snapshot = Snapshot {
                        state: super::oracle(runner, &seen.top).observe(),
                        calls: seen.calls.len(),
                    };
                    seen.snapshots.insert(name.clone(), snapshot);
                }
                Action::Hazard(part) => self.hazard(step, *part, runner, seen)?,
                Action::Command(command) => self.command(step, command, runner, seen)?,
            }
        }

        if self.job.unit.refusal == Refusal::Required {
            let message = "the runbook must refuse under this hazard, and every step succeeded";
            let origin = spec.origin(spec.scenario.refuses.offset);
            return Err(origin.failure(EXPECT_FAILED, message).into());
        }
        Ok(())
    }

    fn hazard(
        &mut self,
        step: &Step,
        part: HazardPart,
        runner: &mut Runner,
        seen: &mut Observations,
    ) -> Flow {
        let Some(hazard) = &self.job.unit.hazard else {
            return Ok(());
        };
        if let Some(watch) = &mut self.refusal {
            watch.pause(&super::oracle(runner, &seen.top), &runner.spec.except);
        }

        hazard::run(hazard, part, step.limit, runner, seen)?;
        self.after_hazard = true;
        if part == HazardPart::Before {
            self.cwd = hazard.cwd.clone().unwrap_or_default().into();
        }
        Ok(())
    }

    fn command(
        &mut self,
        step: &Step,
        command: &CommandStep,
        runner: &mut Runner,
        seen: &mut Observations,
    ) -> Flow {
        if let Some(problem) = step.paste().and_then(|paste| paste.problem.as_ref()) {
            return Err(step.origin.failure(STEP_FAILED, problem).into());
        }
        if command.role == Role::Procedure && std::mem::take(&mut self.after_hazard) {
            self.begin_procedure(runner, seen);
        }
        let in_checkout = self.job.unit.spec.checkout.is_some();
        if self.job.mode.explains_failures() && !in_checkout {
            seen.ref_log.note(&runner.shell.git(), &seen.top);
        }

        // A runbook may remove the folder that it started in.
        let mut dir = seen.top.join(&self.cwd);
        if !dir.is_dir() {
            dir.clone_from(&seen.top);
        }
        if let Some(cut) = self.interruption.filter(|cut| cut.step == self.step) {
            command::run(self.job, step, command, &dir, Some(cut.calls), runner)?;
        }
        let executed = command::run(self.job, step, command, &dir, None, runner)?;
        if in_checkout && executed.ran.end.is_timeout() {
            // A daemon would go on writing in the very folder that the next attempt uses.
            end_daemons(&runner.shell.scratch);
        }
        let complaint = executed.complaint(command, &runner.log)?;

        let first_call = seen.calls.len();
        self.observe(command, &executed, complaint.is_none(), seen);
        let Some(mut complaint) = complaint else {
            shown::compare(self.job, self.step, &executed, runner, seen)?;
            if command.interrupt {
                let cuts = (1..=executed.calls.len()).map(|calls| Interruption {
                    step: self.step,
                    calls,
                });
                self.interruptions.extend(cuts);
            }
            return Ok(());
        };

        let mut differences = Vec::new();
        if let Some(watch) = &self.refusal {
            match watch.judge(command, &executed, runner, &seen.top)? {
                Judgement::Refusal => {
                    let covers = first_call..first_call + executed.calls_before_failure;
                    seen.assertions.push(Assertion { covers });
                    return Err(Halt::Refused);
                }
                Judgement::NoRefusal { why, changes } => {
                    complaint = format!("{complaint}, which is no refusal: {why}");
                    differences = changes;
                }
                Judgement::OtherFailure => {}
            }
        }

        let code = runner.code_of(&executed.ran, STEP_FAILED, STEP_TIMEOUT)?;
        let message = match runner.spec.command_line() {
            Some(_) => format!("the command {complaint}"),
            None => format!("the step `{}` {complaint}", step.id),
        };
        let mut failure = step.origin.failure(&code, message);
        if code == STEP_FAILED && self.ran_in_empty_repository(command, &seen.top) {
            failure.hint = Some(EMPTY_REPOSITORY.to_owned());
        }
        failure.command = Some(command.written.clone());
        failure.output = runner.log.excerpt(&executed.ran.output);
        failure.faults = executed.faults;
        failure.differences = differences;
        Err(failure.into())
    }

    /// Whether the step looks as if it was meant for the user's own files.
    fn ran_in_empty_repository(&self, command: &CommandStep, top: &Path) -> bool {
        let spec = &self.job.unit.spec;
        let scenario = &spec.scenario;
        let is_given_files = spec.checkout.is_some()
            || scenario.fixture.is_some()
            || scenario.setup.is_some()
            || scenario.hazards.is_some();
        if is_given_files || command.paste.is_some() || command.exit.is_some() {
            return false;
        }

        // What the step itself left, such as a log, does not count.
        let mut entries = top.read_dir().into_iter().flatten().flatten();
        let first = spec.steps.iter().position(|step| step.command().is_some());
        first == Some(self.step) || entries.all(|entry| entry.file_name() == ".git")
    }

    /// Notes the state that a refusal must leave, and that shows whose doing a loss is.
    fn begin_procedure(&mut self, runner: &Runner, seen: &mut Observations) {
        let oracle = super::oracle(runner, &seen.top);
        if let Some(watch) = &mut self.refusal {
            seen.began = Some(watch.begin(&oracle, self.job.place.workspace()).clone());
        } else if self.job.mode.explains_failures() && !seen.snapshots.is_empty() {
            seen.began = Some(oracle.observe());
        }
    }

    /// Notes a step's calls and output, and what its own `exit` and `output` vouch for.
    fn observe(
        &self,
        command: &CommandStep,
        executed: &Executed,
        held: bool,
        seen: &mut Observations,
    ) {
        let sites = command.paste.as_ref().map_or(&[][..], |paste| &paste.sites);
        for (site, call) in &executed.calls {
            let as_expected = held
                && call.printed_expected
                && command
                    .expected_failure()
                    .is_some_and(|exit| exit.accepts(call.status));
            if as_expected {
                let covers = seen.calls.len()..seen.calls.len() + 1;
                seen.assertions.push(Assertion { covers });
            }

            let position = (self.step, *site);
            seen.calls.push(ObservedCall::new(
                position,
                &sites[*site],
                call,
                as_expected,
            ));
        }

        let calls = seen.calls.len();
        seen.outputs.push(Output {
            span: executed.ran.output.clone(),
            calls,
        });
        // The words of a failure say nothing of the commands that succeeded before it.
        let matches_output = command.output.is_some() && command.expected_failure().is_none();
        let shows_output = command.paste.iter().any(|paste| !paste.shown.is_empty());
        if held && (matches_output || shows_output) {
            seen.assertions.push(Assertion { covers: 0..calls });
        }
    }
}
