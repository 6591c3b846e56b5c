//! The agent that is at work: which one it is, and what it says of its own work.

use super::Pipeline;
use super::artifacts::Artifact;
use super::attempt::Work;
use super::failure::AttemptFailure;
use samrun_core::Result;
use samrun_core::agent::Preset;
use samrun_core::classify::Classified;
use samrun_core::event::Excerpt;
use samrun_core::policy::{AGENT_AUTH, AGENT_QUOTA, TASK_FAILED};
use samrun_core::text::{MIB, one_line};
use samrun_core::value::At;
use samrun_sam::stage::Verdict;
use samrun_sys::process::Ran;
use samrun_unit::workspace::search_path;

/// The report lies within this much of the end of the output.
const REPORT_LIMIT: u64 = 16 * MIB;

impl Pipeline<'_, '_> {
    pub(super) fn preset(&self) -> Option<&'static Preset> {
        self.runner.scenario().agent_preset()
    }

    /// The script that the task runs.
    pub(super) fn command_of(&self, work: &Work) -> At<String> {
        let scenario = self.runner.scenario();
        let mut phases = scenario.phase.iter();
        let phase = phases.find(|phase| phase.id.value == work.phase.id.value);
        scenario.command_of(&phase.unwrap_or(work.phase).task[work.index])
    }

    /// Fails, while nothing has run yet, if a prompt has no program to answer it.
    pub(super) fn check_agent_is_installed(&self) -> Result<()> {
        let spec = self.runner.spec;
        let Some(agent) = &spec.scenario.agent else {
            return Ok(());
        };
        if self.options.dry_run || spec.scenario.tasks().all(|task| task.prompt.is_none()) {
            return Ok(());
        }

        let program = &agent.preset().program;
        if self.is_installed(program) {
            return Ok(());
        }
        let missing = format!("the agent `{program}` is not on PATH");
        let error = spec.source.error(agent.offset, missing);
        Err(error.hint("install it and log in; only a task with a prompt needs it"))
    }

    fn is_installed(&self, program: &str) -> bool {
        let own_path = self.runner.shell.get("PATH");
        let path = own_path.map_or_else(search_path, ToOwned::to_owned);
        let top = &self.recovery.home.repo.top;
        std::env::split_paths(&path).any(|dir| top.join(dir).join(program).is_file())
    }

    /// After a bad login or an empty allowance, has the next fallback take over for the rest of the
    /// run. Returns whether one did.
    pub(super) fn hand_over(&mut self, work: &Work, code: &str) -> Result<bool> {
        let scenario = &self.runner.spec.scenario;
        if work.task().prompt.is_none() || ![AGENT_AUTH, AGENT_QUOTA].contains(&code) {
            return Ok(false);
        }

        for agent in &scenario.fallback_agents[self.fallbacks_tried..] {
            self.fallbacks_tried += 1;
            let name = agent.name();
            if scenario
                .agent
                .as_ref()
                .is_some_and(|first| first.value == agent.value)
            {
                continue;
            }
            if !self.is_installed(&agent.preset().program) {
                self.tell([format!("the fallback agent `{name}` is not on PATH")])?;
                continue;
            }
            self.tell([format!("after {code}, `{name}` takes over")])?;
            self.runner.fallback = Some(scenario.with_fallback(agent.value));
            return Ok(true);
        }
        Ok(false)
    }

    /// The failure of an agent that exited 0, but does not report success.
    pub(super) fn judge_report(
        &mut self,
        work: &Work,
        ran: &Ran,
        written: &[Artifact],
        output: &Excerpt,
    ) -> Result<Option<AttemptFailure>> {
        let Some(preset) = work.task().prompt.as_ref().and(self.preset()) else {
            return Ok(None);
        };
        let (start, end) = (ran.output.start, ran.output.end);
        let span = start.max(end.saturating_sub(REPORT_LIMIT))..end;
        let report = preset.report_in(&String::from_utf8_lossy(&self.runner.log.bytes(&span)?));

        let refused = report.refusals.iter().map(|it| one_line(&it.call));
        self.tell(refused.map(|call| format!("the agent was refused: {call:.200}")))?;
        self.explain_confinement(work, ran)?;

        // A stage whose artifact objects has its own way to stop or to go back.
        let objects = written.iter().any(|artifact| {
            let is_bad = matches!(
                artifact.verdict,
                Some(Verdict::Blocked | Verdict::NeedsWork | Verdict::NotCertified)
            );
            is_bad || !artifact.missing.is_empty()
        });
        if let Some(unfinished) = report.unfinished.filter(|_| !objects) {
            let code = Classified {
                code: unfinished.code.to_owned(),
                line: unfinished.said,
            };
            return Ok(Some(self.attempt_failure(
                work,
                code,
                unfinished.what,
                output,
            )));
        }

        let has_checks =
            !work.checks().is_empty() || !self.runner.scenario().gate.commands.is_empty();
        let Some(write) = report.refusals.iter().find(|it| it.is_write && !has_checks) else {
            return Ok(None);
        };
        let code = Classified {
            code: TASK_FAILED.to_owned(),
            line: Some(write.call.clone()),
        };
        let what = "was refused a write, and has no check to show that it is done all the same";
        Ok(Some(self.attempt_failure(work, code, what, output)))
    }
}
