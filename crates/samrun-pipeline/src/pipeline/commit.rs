//! The end of an attempt that seems to have worked: the gate, and the task's commit.

use super::attempt::{Budget, Work};
use super::failure::Tried;
use super::journal::Job;
use super::{Moment, Pipeline};
use crate::gate::{Gate, GateCommand};
use crate::service::TaskCommit;
use samrun_core::classify::Classified;
use samrun_core::event::Excerpt;
use samrun_core::event::warn;
use samrun_core::policy::{EMPTY_GENERATION, GATE_FAILED, TASK_FAILED};
use samrun_core::text::count;
use samrun_core::{ErrorKind, Result};
use samrun_recovery::Done;
use samrun_recovery::commit::NoCommit;
use samrun_sam::gate::Finding;
use samrun_sys::process::{Ran, signals, unkillable, without_adopting};
use samrun_sys::secrets;
use samrun_unit::missing::{self, Purpose};

impl Pipeline<'_, '_> {
    pub(super) fn commit(
        &mut self,
        work: &Work,
        job: &Job,
        budget: &Budget,
        ran: Option<&Ran>,
        mut output: Excerpt,
    ) -> Tried<Done> {
        let scenario = &self.runner.spec.scenario;
        let label = work.label();
        let limit = self.time_limit(work, budget);
        // A stage has its own proof of work, and its artifacts may be ignored by git.
        let allow_empty = work.task().allow_empty
            || work.phase.stage.is_some()
            || self
                .rerun_for_quality
                .as_ref()
                .is_some_and(|rerun| *rerun == self.identity(work));

        let shell = self.runner.shell.clone();
        let launcher = self.runner.launcher;
        let runner = &mut *self.runner;
        let watch = &mut *self.watch;
        let mut run = |gated: GateCommand| {
            let script = gated.script;
            let mut command = missing::watched(&runner.shell, script, gated.folder)?;
            command.envs(gated.env);
            let ran = runner.run("gate command", command, limit)?;
            watch(Moment::GateRan { script, ran: &ran }, runner);
            if let Some(survivors) = &ran.survivors {
                return Err(unkillable(survivors));
            }
            let failure = runner.failure_of(script, Purpose::Test, &ran)?;
            Ok(failure.map(|failed| {
                output = runner.log.excerpt(&ran.output);
                format!("`{}` {failed}", script.trim())
            }))
        };
        let mut gate = Gate::new(&scenario.gate, &scenario.exclude, &mut run)?;
        gate.commands.extend_from_slice(work.quality());

        let own_message = work.task().message.as_ref().map(|text| text.as_str());
        let request = TaskCommit {
            task: &label,
            message: job.message.as_deref().or(own_message),
            allow_empty,
            include_overlap: false,
            attend: &|commit| without_adopting(|| launcher.attend(shell.adopt(commit), limit)),
        };
        let committed = self.recovery.commit(&request, &mut gate);
        drop(gate);
        if !matches!(committed, Ok((Ok(_), _))) {
            signals::check()?;
        }

        let (code, what, hold) = match committed {
            Ok((Ok(commit), verdict)) => {
                self.warn_of(&verdict.findings)?;
                self.tell(verdict.warnings)?;
                self.tell(self.recovery.commit_warnings(&commit))?;
                return Ok(Ok(commit.done));
            }
            Ok((Err(NoCommit::Empty { ignored, notes }), _)) => {
                self.tell(notes)?;
                let what = match ignored {
                    0 => "exited 0 and changed nothing".to_owned(),
                    _ => format!("changed only {} that git ignores", count(ignored, "file")),
                };
                let code = self.classify_empty(ran, EMPTY_GENERATION)?;
                return Ok(Err(self.attempt_failure(work, code, &what, &output)));
            }
            Ok((Err(NoCommit::Refused(_)), verdict)) => {
                if let Some(said) = &verdict.refusal {
                    (self.watch)(Moment::HookRefused(said), self.runner);
                }
                let mut causes: Vec<_> = verdict.errors().map(with_its_fix).collect();
                causes.extend(verdict.refusal);
                let what = format!("failed the gate: {}", causes.join("\n"));
                (GATE_FAILED, what, None)
            }
            Ok((Err(NoCommit::Broken(why)), _)) => {
                (TASK_FAILED, format!("cannot be committed: {why}"), None)
            }
            Err(error) if error.kind == ErrorKind::Refused => (
                TASK_FAILED,
                "needs a person before it can be committed".to_owned(),
                Some(error),
            ),
            Err(error) => return Err(error),
        };

        let mut failed = self.attempt_failure(work, Classified::as_code(code), &what, &output);
        failed.hold = hold;
        Ok(Err(failed))
    }

    /// What the gate found and let pass.
    fn warn_of(&mut self, findings: &[Finding]) -> Result<()> {
        let runner = &mut self.runner;
        for finding in findings {
            let message = secrets::mask_text(&with_its_fix(finding));
            runner.log.note(&message)?;
            warn(runner.shared.emit, format!("{}: {message}", runner.name));
        }
        Ok(())
    }
}

fn with_its_fix(finding: &Finding) -> String {
    format!("{finding}; {}", finding.fix)
}
