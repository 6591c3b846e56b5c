//! One attempt at a task: tell it what it needs, run it, check its stage, and commit it.

use super::Pipeline;
use super::attempt::{Budget, Setback, Work};
use super::journal::Job;
use super::stage::{self, Artifact, Artifacts};
use super::story::Story;
use crate::gate::{Gate, GateCommand};
use crate::process::{End, signals, unkillable};
use crate::recovery::{Committed, TaskCommit};
use crate::warn;
use samrun_core::error::Cannot;
use samrun_core::event::{Excerpt, Failure};
use samrun_core::policy::{EMPTY_GENERATION, GATE_FAILED, TASK_FAILED, TASK_TIME, TIMEOUT};
use samrun_core::scenario::Stage;
use samrun_core::text::count;
use samrun_core::{ErrorKind, Result};
use samrun_recovery::{Done, task};
use std::time::Duration;

type Tried<T> = Result<Result<T, Setback>>;

impl Pipeline<'_, '_> {
    /// Sets the task's variables. Returns what its stage lacks, if anything.
    pub(super) fn brief(
        &mut self,
        work: &Work,
        number: u32,
        story: &Story,
    ) -> Result<Option<String>> {
        let phase = work.phase;
        let shell = &mut self.runner.shell;
        shell.set("SAMRUN_PHASE", &phase.id.value);
        shell.set("SAMRUN_TASK", &work.task().id.value);
        shell.set("SAMRUN_ATTEMPT", number.to_string());
        let history = shell.control.join("history");
        std::fs::write(&history, story.history()?).cannot("write", &history)?;
        shell.set("SAMRUN_HISTORY", history);
        let needed = phase.stage.and_then(|stage| stage::kinds(stage).0);
        let on_disk = needed
            .map(|_| Artifacts::read(&self.recovery.tree.repo.top))
            .unwrap_or_default();
        let input = needed.and_then(|kind| on_disk.input(kind, work.subject_id(), &self.written));
        let feedback = self.feedback.get(&work.subject_id().map(str::to_lowercase));
        let variables = [
            (
                "SAMRUN_STAGE",
                phase.stage.map(|stage| format!("{stage:?}")),
            ),
            ("SAMRUN_ROUND", phase.stage.map(|_| work.round.to_string())),
            (
                "SAMRUN_ARTIFACT",
                work.subject.or(input).map(|artifact| artifact.path.clone()),
            ),
            ("SAMRUN_ARTIFACT_ID", work.subject_id().map(str::to_owned)),
            (
                "SAMRUN_EXECUTION",
                input
                    .filter(|_| phase.stage == Some(Stage::S6))
                    .map(|artifact| artifact.path.clone()),
            ),
            (
                "SAMRUN_REVIEW",
                feedback.filter(|_| phase.stage.is_some()).cloned(),
            ),
        ];
        for (name, value) in variables {
            if value.is_some() || shell.get(name).is_some() || phase.stage.is_some() {
                shell.set(name, value.unwrap_or_default());
            }
        }
        let lack = phase.stage.zip(needed).filter(|_| input.is_none());
        Ok(lack.map(|(stage, kind)| {
            format!(
                "{stage:?} needs an artifact headed {}, and there is none",
                stage::header(kind, work.subject_id())
            )
        }))
    }

    fn time_limit(&self, work: &Work, budget: &Budget) -> Duration {
        let own = work.task().timeout.or(self.runner.spec.scenario.timeout);
        own.map_or(TASK_TIME, |limit| limit.0)
            .min(budget.time_left())
    }

    fn task_failure(&self, work: &Work, code: &str, what: &str, output: &Excerpt) -> Box<Failure> {
        let run = work.task().run.clone().unwrap_or_default();
        let failure = self.runner.failure(
            code,
            &format!("the task `{}` {what}", work.label()),
            run.offset,
        );
        Box::new(Failure {
            command: Some(run.value.clone()),
            output: output.clone(),
            ..*failure
        })
    }

    /// With `live` false, the task's changes come from the saved state and not from its command.
    pub(super) fn try_task(
        &mut self,
        work: &Work,
        earlier: &[Artifact],
        mut job: Job,
        budget: &Budget,
        live: bool,
    ) -> Tried<Job> {
        let top = self.recovery.tree.repo.top.clone();
        let before = work
            .phase
            .stage
            .map(|_| Artifacts::read(&top))
            .unwrap_or_default();
        let mut output = Excerpt::default();
        let mut finished = None;
        if live {
            let command = self
                .runner
                .shell
                .script(&work.task().run.clone().unwrap_or_default(), &top)?;
            let attempt = self
                .runner
                .shell
                .get("SAMRUN_ATTEMPT")
                .unwrap_or_default()
                .display();
            let ran = self.runner.run(
                &format!("task {}, attempt {attempt}", work.label()),
                command,
                self.time_limit(work, budget),
            )?;
            output = self.runner.log.excerpt(&ran.output);
            if ran.end != End::Exit(0) || ran.survivors.is_some() {
                let code = self.runner.code_of(&ran, TASK_FAILED, TIMEOUT)?;
                let failure = self.task_failure(work, &code, &ran.end.to_string(), &output);
                return Ok(Err(Setback {
                    failure,
                    hold: ran.survivors.as_deref().map(unkillable),
                }));
            }
            finished = Some(ran);
        } else if let Some(why_not) = self.bring_back(work, &job)? {
            return Ok(Err(self
                .task_failure(work, TASK_FAILED, &why_not, &output)
                .into()));
        }

        if let Some(stage) = work.phase.stage
            && let Some(fault) = self.check_stage(stage, work, earlier, &before, &mut job)?
        {
            // An agent that lacks a permission or a login may say so and still exit 0.
            let code = match finished.filter(|_| job.artifacts.is_empty()) {
                Some(ran) => self.runner.code_of(&ran, GATE_FAILED, TIMEOUT)?,
                None => GATE_FAILED.to_owned(),
            };
            let what = format!("failed its stage: {fault}");
            return Ok(Err(self.task_failure(work, &code, &what, &output).into()));
        }
        self.journal.write_job(job.clone(), &self.recovery)?;
        Ok(match self.commit(work, budget, output)? {
            Ok(done) => {
                job.done = Some(done);
                self.journal.write_job(job.clone(), &self.recovery)?;
                Ok(job)
            }
            Err(setback) => Err(setback),
        })
    }

    /// Puts a rolled-back task's files in place, or says why it cannot.
    fn bring_back(&mut self, work: &Work, job: &Job) -> Result<Option<String>> {
        let Some(done) = self.journal.spare(&job.identity, job.tree.as_ref()) else {
            return Ok(Some("is no longer saved".to_owned()));
        };
        let applied = match self.recovery.reuse(done)? {
            Ok(applied) => applied,
            Err(why_not) => return Ok(Some(why_not)),
        };

        let lead = format!("`{}` is reused in place of what was there", work.label());
        if !applied.plan.is_empty() {
            self.tell(self.recovery.rewind_warnings(&lead, &applied))?;
        }
        Ok(None)
    }

    fn check_stage(
        &self,
        stage: Stage,
        work: &Work,
        earlier: &[Artifact],
        before: &Artifacts,
        job: &mut Job,
    ) -> Result<Option<String>> {
        let on_disk = Artifacts::read(&self.recovery.tree.repo.top);
        job.artifacts =
            on_disk.written_since(before, earlier, stage::kinds(stage).1, work.subject_id());
        if stage == Stage::S6 {
            for path in task::uncommitted(&self.recovery.home)?.files {
                let is_ignored = || {
                    self.recovery
                        .tree
                        .repo
                        .call(&["check-ignore", "--quiet", "--"])
                        .arg(format!("./{path}"))
                        .run()
                        .is_ok()
                };
                let allowed = match stage::is_in_artifact_dir(&path) {
                    true => on_disk.is_for_reviewer(before, &path),
                    false => self.recovery.state_file() == path || is_ignored(),
                };
                if !allowed {
                    return Ok(Some(format!(
                        "a review may not change what it reviews, and it changed {path}"
                    )));
                }
            }
        }
        Ok(work
            .is_last()
            .then(|| stage::fault(stage, work.subject_id(), &job.artifacts))
            .flatten())
    }

    fn commit(&mut self, work: &Work, budget: &Budget, mut output: Excerpt) -> Tried<Done> {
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
        let mut run = |gated: GateCommand| {
            let script = gated.script;
            let mut command = runner.shell.script(script, gated.folder)?;
            command.envs(gated.env);
            let ran = runner.run("gate command", command, limit)?;
            if let Some(survivors) = &ran.survivors {
                return Err(unkillable(survivors));
            }
            Ok((ran.end != End::Exit(0)).then(|| {
                output = runner.log.excerpt(&ran.output);
                format!("`{}` {}", script.trim(), ran.end)
            }))
        };
        let mut gate = Gate::new(&scenario.gate, &scenario.exclude, &mut run)?;
        gate.commands.extend_from_slice(work.quality());

        let request = TaskCommit {
            task: &label,
            message: None,
            allow_empty,
            include_overlap: false,
            attend: &|commit| launcher.attend(shell.adopt(commit), limit),
        };
        let committed = self.recovery.commit(&request, &mut gate);
        drop(gate);
        if !matches!(committed, Ok(Committed::Done(..))) {
            signals::check()?;
        }
        let (code, what, hold) = match committed {
            Ok(Committed::Done(commit, verdict)) => {
                for finding in verdict.findings {
                    let message = self
                        .runner
                        .log
                        .secrets
                        .mask_text(&format!("{finding}; {}", finding.fix));
                    self.runner.log.note(&message)?;
                    warn(
                        self.runner.shared.emit,
                        format!("{}: {message}", self.runner.name),
                    );
                }
                self.tell(verdict.warnings)?;
                self.tell(self.recovery.commit_warnings(&commit))?;
                return Ok(Ok(commit.done));
            }
            Ok(Committed::Empty { ignored, notes }) => {
                self.tell(notes)?;
                let what = match ignored {
                    0 => "exited 0 and changed nothing".to_owned(),
                    _ => format!("changed only {} that git ignores", count(ignored, "file")),
                };
                (EMPTY_GENERATION, what, None)
            }
            Ok(Committed::Refused(verdict)) => {
                let causes = verdict
                    .errors()
                    .map(|finding| format!("{finding}; {}", finding.fix))
                    .chain(verdict.refusal.clone());
                (
                    GATE_FAILED,
                    format!("failed the gate: {}", causes.collect::<Vec<_>>().join("\n")),
                    None,
                )
            }
            Ok(Committed::Broken(why)) => {
                (TASK_FAILED, format!("cannot be committed: {why}"), None)
            }
            Err(error) if error.kind == ErrorKind::Refused => (
                TASK_FAILED,
                "needs a person before it can be committed".to_owned(),
                Some(error),
            ),
            Err(error) => return Err(error),
        };
        Ok(Err(Setback {
            failure: self.task_failure(work, code, &what, &output),
            hold,
        }))
    }
}
