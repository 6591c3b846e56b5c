//! A task's earlier failures: in the attempt log where the pipeline has a `story`, else in memory.

use super::attempt::Work;
use samrun_core::Result;
use samrun_core::scenario::Scenario;
use samrun_core::text::one_line;
use samrun_sam::attempt::{Finish, Outcome, Start, Tracker};
use samrun_sys::durable;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) struct Abandoned {
    pub subtask: String,
    /// The subtask or the commit to go back to.
    pub target: Option<String>,
}

pub(super) struct AttemptHistory {
    tracker: Option<Tracker>,
    /// `PHASE.TASK`, both counted from 1.
    subtask: String,
    /// The story's logs as they stood when the open attempt began.
    open: Option<Vec<(PathBuf, Vec<u8>)>>,
    failures: Vec<(u32, String)>,
}

impl AttemptHistory {
    pub fn of(scenario: &Scenario, work: &Work, top: &Path) -> Result<Self> {
        let phase = scenario
            .phase
            .iter()
            .take_while(|phase| phase.id.value != work.phase.id.value)
            .count();
        let tracker = scenario
            .story
            .as_ref()
            .map(|story| Tracker::new(top, story))
            .transpose()?;
        Ok(Self {
            tracker,
            subtask: format!("{}.{}", phase + 1, work.index + 1),
            open: None,
            failures: Vec::new(),
        })
    }

    /// Fails on a damaged log, while nothing has run yet.
    pub fn check(scenario: &Scenario, top: &Path) -> Result<()> {
        for phase in scenario.phase.iter().filter(|_| scenario.story.is_some()) {
            for index in 0..phase.task.len() {
                Self::of(
                    scenario,
                    &Work {
                        phase,
                        index,
                        subject: None,
                        round: 1,
                    },
                    top,
                )?
                .history()?;
            }
        }
        Ok(())
    }

    /// Whether the subtask was abandoned, and nobody has started it again.
    pub fn abandoned(&self) -> Result<Option<Abandoned>> {
        let history = self
            .tracker
            .as_ref()
            .map(|tracker| tracker.history(&self.subtask))
            .transpose()?;
        let history = history.filter(|history| history.abandoned);
        Ok(history.map(|mut history| Abandoned {
            target: history.attempts.pop().and_then(|last| last.rollback_target),
            subtask: history.subtask,
        }))
    }

    /// Whether it is abandoned with a rollback target. A damaged log is reported elsewhere.
    pub fn must_go_back(&self) -> bool {
        matches!(
            self.abandoned(),
            Ok(Some(Abandoned {
                target: Some(_),
                ..
            }))
        )
    }

    /// A line for each failed attempt so far.
    pub fn history(&self) -> Result<String> {
        let failures = self
            .tracker
            .as_ref()
            .map_or(Ok(self.failures.clone()), |tracker| {
                tracker
                    .history(&self.subtask)
                    .map(|history| history.failures())
            })?;
        Ok(failures
            .iter()
            .map(|(number, error)| format!("attempt {number}: {}\n", one_line(error)))
            .collect())
    }

    pub fn start(&mut self, approach: &str) -> Result<()> {
        let Some(tracker) = &self.tracker else {
            return Ok(());
        };

        let last = tracker.history(&self.subtask)?.attempts.pop();
        let open = last.filter(|last| last.outcome == Outcome::Open);

        // One that a person started is the one to finish.
        let is_a_persons = open.as_ref().is_some_and(|open| open.approach != approach);
        if !is_a_persons {
            if open.is_some() {
                let killed = Finish {
                    error: Some("samrun was killed during this attempt".to_owned()),
                    ..Finish::default()
                };
                tracker.complete(&self.subtask, killed)?;
            }
            let start = Start {
                approach: approach.to_owned(),
                ..Start::default()
            };
            tracker.start(&self.subtask, start)?;
        }

        let folder = tracker.path(&self.subtask)?.with_file_name("");
        let logs = fs::read_dir(folder).into_iter().flatten().flatten();
        let contents = logs.filter_map(|log| Some((log.path(), fs::read(log.path()).ok()?)));
        self.open = Some(contents.collect());
        Ok(())
    }

    pub fn finish(&mut self, error: Option<&str>) -> Result<()> {
        self.failures
            .extend(error.map(|error| (self.failures.len() as u32 + 1, error.to_owned())));
        let (Some(tracker), Some(logs)) = (&self.tracker, self.open.take()) else {
            return Ok(());
        };
        // The task may have run `git clean` or `git reset --hard` over the logs.
        for (log, bytes) in logs.iter().filter(|(log, bytes)| is_set_back(log, bytes)) {
            durable::write(log, bytes)?;
        }
        // It may also have ended or abandoned the attempt itself.
        if tracker
            .history(&self.subtask)?
            .attempts
            .last()
            .is_some_and(|last| last.outcome == Outcome::Open)
        {
            tracker.complete(
                &self.subtask,
                Finish {
                    success: error.is_none(),
                    error: error.map(str::to_owned),
                    ..Finish::default()
                },
            )?;
        }
        Ok(())
    }
}

/// Whether a log is gone, or holds fewer attempts than it did. A damaged one is left as it is.
fn is_set_back(log: &Path, earlier: &[u8]) -> bool {
    let attempts = |bytes: &[u8]| {
        Some(
            serde_json::from_slice::<serde_json::Value>(bytes)
                .ok()?
                .get("attempts")?
                .as_array()?
                .len(),
        )
    };
    match fs::read(log) {
        Ok(now) => {
            now != earlier && attempts(&now).is_some_and(|now| Some(now) < attempts(earlier))
        }
        Err(_) => !log.exists(),
    }
}
