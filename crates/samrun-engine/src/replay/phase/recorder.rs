//! Watches an `apply`, and holds what each attempt of its present phase did.

use super::files::{Changes, Judge, StartFiles};
use super::manifest::{self, Attempt, End, Manifest, Rules};
use super::{ERROR, FILES, GATE, KIND, MESSAGE, OUTPUT, REMOVED};
use super::{attempt_folder, failures, node_in};
use crate::replay::Masked;
use crate::replay::archive::{VERSION, path_list};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::Failure;
use samrun_core::scenario::{Outcome, Phase};
use samrun_core::text::MIB;
use samrun_pipeline::pipeline::Moment;
use samrun_pipeline::service::Ending;
use samrun_recovery::WorkTree;
use samrun_sam::stage::ARTIFACT_DIRS;
use samrun_store::as_path;
use samrun_sys::durable::read_limited;
use samrun_sys::process::{Log, Ran};
use samrun_sys::tree::{Node, Tree};
use samrun_unit::privacy::{Reason, Redactor};
use samrun_unit::runner::Runner;

/// Of a longer output, this much of each end is kept.
const OUTPUT_END: u64 = 4 * MIB;

/// A fault of its own costs the bundle, and never the pipeline.
#[derive(Default)]
pub(crate) struct Recorder {
    /// Made before the first task runs.
    judge: Option<Judge>,
    phase: Option<Result<RecordedPhase>>,
}

/// One phase, from where this `apply` took it up.
struct RecordedPhase {
    home: WorkTree,
    start: StartFiles,
    phase: Phase,
    passed_over: Vec<String>,
    /// How many attempts the runner had counted by then.
    counted_before: usize,
    attempts: Vec<RecordedAttempt>,
}

#[derive(Default)]
struct RecordedAttempt {
    attempt: Attempt,
    changes: Changes,
    /// Its output, and the files that it wrote for samrun.
    texts: Vec<Node>,
    gate_output: Vec<u8>,
    /// What the log had masked in those outputs, by their names in the attempt's folder.
    masked: Vec<Masked>,
}

impl Recorder {
    pub fn watch(&mut self, moment: Moment, runner: &Runner) {
        match moment {
            Moment::PhaseBegins => self.phase = None,
            Moment::PhaseEntered {
                phase,
                home,
                passed_over,
            } => {
                self.phase = Some(self.start_files(home).map(|start| RecordedPhase {
                    home: home.clone(),
                    start,
                    phase: phase.clone(),
                    passed_over,
                    counted_before: runner.attempts.len(),
                    attempts: Vec::new(),
                }));
            }
            moment => {
                if let Some(Ok(recorded)) = &mut self.phase
                    && let Some(judge) = &mut self.judge
                    && let Err(error) = recorded.watch(moment, judge, runner)
                {
                    self.phase = Some(Err(error));
                }
            }
        }
    }

    fn start_files(&mut self, home: &WorkTree) -> Result<StartFiles> {
        let judge = match &mut self.judge {
            Some(judge) => judge,
            None => self.judge.insert(Judge::new(home)?),
        };
        judge.start_files(home)
    }

    /// Keeps the last phase if it failed, and returns the id of a point that names that failure.
    pub fn save(
        self,
        ending: &Ending,
        failure: Option<&Failure>,
        runner: &Runner,
    ) -> Result<Option<String>> {
        let Some(recorded) = self.phase else {
            return Ok(None);
        };
        if ending.outcome == Outcome::Completed {
            return Ok(None);
        }

        let mut recorded = recorded?;
        recorded.add_verdicts(runner);
        let is_at_human_gate =
            ending.outcome == Outcome::Paused && failure.is_none() && recorded.phase.approval;
        if recorded.attempts.is_empty() || is_at_human_gate {
            return Ok(None);
        }
        recorded.add_earlier_tasks();

        let judge = self.judge.expect("a recorded phase was judged");
        let private = recorded.start.private.iter().copied();
        let redactor = judge.privacy.redactor().with_private_hashes(private);

        let lacks_artifacts = recorded.attempts.iter().any(|it| it.changes.lacks_watched);
        let mut attempts = Vec::new();
        let mut nodes = Vec::new();
        let mut masked = Vec::new();
        for (index, entry) in recorded.attempts.into_iter().enumerate() {
            masked.extend(entry.masked.iter().map(|it| Masked {
                file: attempt_folder(index).join(&it.file).display().to_string(),
                source: it.source.clone(),
            }));
            let (attempt, folder) = entry.into_parts(&redactor);
            attempts.push(attempt);
            nodes.extend(folder.nested_in(&attempt_folder(index)));
        }

        let incomplete = ending.outcome == Outcome::Incomplete;
        let manifest = Manifest {
            version: VERSION,
            kind: KIND.into(),
            samrun: samrun_core::VERSION.into(),
            pipeline: runner.name.to_owned(),
            rules: Rules::of(&runner.spec.scenario).cannot("record", &runner.spec.source.file)?,
            phase: phase_keys(&recorded.phase, lacks_artifacts),
            attempts,
            passed_over: recorded.passed_over,
            outcome: if incomplete {
                Outcome::RolledBack
            } else {
                ending.outcome
            },
            incomplete,
            problems: ending.problems.clone(),
            failure: failure.cloned(),
            omitted: recorded.start.omitted.clone(),
            masked,
        };

        let saved = ending.applied.saved.as_deref();
        failures::save(
            &recorded.home,
            &recorded.start,
            manifest,
            nodes,
            &redactor,
            saved,
        )
        .map(Some)
    }
}

impl RecordedPhase {
    fn watch(&mut self, moment: Moment, judge: &mut Judge, runner: &Runner) -> Result<()> {
        match (moment, self.attempts.last_mut()) {
            (Moment::TaskRan { task, subject, ran }, _) => {
                self.task_ran(task, subject, ran, judge, runner)?
            }
            (Moment::GateRan { script, ran }, Some(last)) => {
                last.attempt.gate_commands.push(script.trim().to_owned());
                last.attempt.gate_refused |= End::from(ran.end) != End::Exit(0);
                last.gate_output.extend(output(ran, &runner.log)?);
                let sources = runner.log.masked_files(&ran.output);
                last.masked.extend(Masked::each(GATE.as_ref(), sources));
            }
            (Moment::HookRefused(said), Some(last)) => {
                last.attempt.gate_refused = true;
                last.gate_output.extend(format!("{said}\n").bytes());
            }
            _ => {}
        }
        Ok(())
    }

    fn task_ran(
        &mut self,
        task: &str,
        subject: Option<&str>,
        ran: Option<&Ran>,
        judge: &mut Judge,
        runner: &Runner,
    ) -> Result<()> {
        // A task that was brought back and now runs after all was not reused.
        self.attempts.pop_if(|RecordedAttempt { attempt, .. }| {
            attempt.end == End::Reused
                && attempt.task == task
                && attempt.subject.as_deref() == subject
        });

        // A stage counts an artifact as written even if its text is the same.
        let watched: &[&str] = match self.phase.stage {
            Some(_) => &ARTIFACT_DIRS,
            None => &[],
        };
        let mut entry = RecordedAttempt {
            attempt: Attempt {
                task: task.to_owned(),
                subject: subject.map(str::to_owned),
                number: 1,
                end: End::Reused,
                ended: "was reused".into(),
                ..Attempt::default()
            },
            changes: judge.changes(&self.home, watched)?,
            ..RecordedAttempt::default()
        };

        if let Some(ran) = ran {
            entry.attempt.end = ran.end.into();
            entry.attempt.ended = ran.end.to_string();
            let printed = output(ran, &runner.log)?;
            entry.texts.push(Node::file(OUTPUT, printed));
            entry.masked = Masked::each(OUTPUT.as_ref(), runner.log.masked_files(&ran.output));

            for (name, variable) in [
                (ERROR, "SAMRUN_ERROR_FILE"),
                (MESSAGE, "SAMRUN_MESSAGE_FILE"),
            ] {
                if let Some(file) = runner.shell.get(variable)
                    && let Ok(text) = read_limited(file.as_ref(), MIB)
                {
                    entry.texts.push(Node::file(name, text));
                }
            }
        }
        self.attempts.push(entry);
        Ok(())
    }

    /// The runner counts each command that ran, and then the task that could not start, if any.
    fn add_verdicts(&mut self, runner: &Runner) {
        let mut next = 0;
        for counted in &runner.attempts[self.counted_before..] {
            let is_reused = |entry: &RecordedAttempt| entry.attempt.end == End::Reused;
            while self.attempts.get(next).is_some_and(is_reused) {
                next += 1;
            }
            if next == self.attempts.len() {
                let task = counted.task.as_deref().unwrap_or_default();
                self.attempts.push(RecordedAttempt::without_command(
                    task,
                    End::NotStarted,
                    "did not start",
                ));
            }

            let attempt = &mut self.attempts[next].attempt;
            attempt.number = counted.number;
            attempt.code.clone_from(&counted.code);
            attempt.message.clone_from(&counted.message);
            next += 1;
        }
    }

    /// A replay begins with the phase's first task, even if this `apply` did not.
    fn add_earlier_tasks(&mut self) {
        let first = &self.attempts[0].attempt;
        let mut earlier = Vec::new();
        for task in &self.phase.task {
            if task.id.value == first.task {
                break;
            }
            let ended = "was finished by an earlier apply";
            let mut entry = RecordedAttempt::without_command(&task.id, End::Earlier, ended);
            entry.attempt.subject.clone_from(&first.subject);
            earlier.push(entry);
        }
        self.attempts.splice(..0, earlier);
    }
}

impl RecordedAttempt {
    fn without_command(task: &str, end: End, ended: &str) -> Self {
        Self {
            attempt: Attempt {
                task: task.to_owned(),
                number: 1,
                end,
                ended: ended.to_owned(),
                ..Attempt::default()
            },
            ..Self::default()
        }
    }

    /// Its entry in the manifest, and its folder in the bundle.
    fn into_parts(self, redactor: &Redactor) -> (Attempt, Tree) {
        let mut changes = self.changes;
        // Undoing an attempt changes times too, so only a passed stage shows that the task wrote them.
        if self.attempt.code.is_none() || self.attempt.gate_refused {
            changes.written.append(&mut changes.touched);
        }

        let mut nodes = self.texts;
        for file in changes.written {
            if redactor.is_copy(&file.bytes) {
                changes.omitted.push(Reason::Copy.of(as_path(&file.path)));
            } else {
                nodes.push(node_in(FILES, file));
            }
        }
        if !changes.removed.is_empty() {
            nodes.push(path_list(REMOVED, changes.removed));
        }
        if !self.gate_output.is_empty() {
            nodes.push(Node::file(GATE, self.gate_output));
        }

        let attempt = Attempt {
            made_commits: changes.moved_head,
            ignored: changes.ignored,
            omitted: changes.omitted,
            ..self.attempt
        };
        (attempt, Tree(nodes))
    }
}

fn output(ran: &Ran, log: &Log) -> Result<Vec<u8>> {
    let (start, end) = (ran.output.start, ran.output.end);
    if end - start <= 2 * OUTPUT_END {
        return log.bytes(&ran.output);
    }

    let gap = format!(
        "\n[samrun] {} bytes are left out of the bundle\n",
        end - start - 2 * OUTPUT_END
    );
    let head = log.bytes(&(start..start + OUTPUT_END))?;
    let tail = log.bytes(&(end - OUTPUT_END..end))?;
    Ok([head, gap.into_bytes(), tail].concat())
}

fn phase_keys(phase: &Phase, lacks_artifacts: bool) -> manifest::Phase {
    let mut tasks = Vec::new();
    for task in &phase.task {
        let command = task.run.as_ref().or(task.prompt.as_ref());
        tasks.push(manifest::Task {
            id: task.id.value.clone(),
            allow_empty: task.allow_empty,
            command: command.map(|it| it.value.clone()).unwrap_or_default(),
        });
    }

    manifest::Phase {
        id: phase.id.value.clone(),
        stage: phase.stage,
        max_failures: phase.max_failures.as_ref().map(|most| most.value),
        lacks_artifacts,
        has_max_runtime: phase.max_runtime.is_some(),
        tasks,
    }
}
