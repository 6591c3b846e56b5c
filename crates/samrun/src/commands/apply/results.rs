//! What an `apply` leaves for `samrun report`: its events, with the pipeline as the run's one unit.

use super::bundle_command;
use crate::output::LastRun;
use samrun_core::event::{Event, Failure, Start, Status, Summary, UnitReport};
use samrun_core::scenario::Outcome;
use samrun_core::{Error, Result};
use samrun_engine::apply::{Applied, last_run_file};
use samrun_engine::suite::EVENTS_VERSION;
use samrun_recovery::Repo;
use std::path::Path;
use std::time::Instant;

pub struct Results<'a> {
    last_run: LastRun,
    repo: &'a Repo,
    pipeline: &'a Path,
    /// In RFC 3339.
    time: String,
    started: Instant,
}

impl<'a> Results<'a> {
    /// Voids the earlier results, so that an `apply` that is killed cannot show another's.
    pub fn begin(repo: &'a Repo, pipeline: &'a Path) -> Self {
        let last_run = LastRun::at(last_run_file(repo));
        last_run.void();
        Self {
            last_run,
            repo,
            pipeline,
            time: samrun_sam::record::now(),
            started: Instant::now(),
        }
    }

    /// `stream` holds the events that the pipeline emitted, as JSON lines.
    pub fn save(&self, stream: &[u8], applied: &Result<Applied>) -> Result<()> {
        let emitted = serde_json::Deserializer::from_slice(stream).into_iter();
        let mut events: Vec<Event> = emitted.map_while(Result::ok).collect();
        let mut summary = Summary {
            duration_ms: self.started.elapsed().as_millis() as u64,
            ..Summary::default()
        };

        match applied {
            Ok(applied) => {
                let unit = self.unit(applied, &events, summary.duration_ms);
                count(&unit, applied, &mut summary);
                events.push(Event::Unit(Box::new(unit)));
            }
            Err(error) => summary.stop(error),
        }
        if !events.is_empty() {
            events.insert(0, Event::Start(self.start()));
        }
        events.push(Event::Summary(summary));
        self.last_run.save(&[], &events)
    }

    fn start(&self) -> Start {
        Start {
            version: EVENTS_VERSION,
            samrun: samrun_core::VERSION.into(),
            time: self.time.clone(),
            units: 1,
            gits: Vec::from_iter(self.repo.git.version().ok()),
        }
    }

    fn unit(&self, applied: &Applied, events: &[Event], duration_ms: u64) -> UnitReport {
        let mut unit = UnitReport {
            name: applied.name.clone(),
            scenario: self.pipeline.to_string_lossy().into_owned(),
            log: applied.log.as_ref().map(|log| log.display().to_string()),
            duration_ms,
            ..UnitReport::default()
        };
        for event in events {
            if let Event::Attempt(attempt) = event
                && attempt.retry
            {
                unit.retries += 1;
                unit.code.clone_from(&attempt.code);
            }
        }

        unit.status = match applied.ending.outcome {
            Outcome::Completed if !applied.did_work => Status::Resumed,
            Outcome::Completed if unit.retries > 0 => Status::Flaky,
            Outcome::Completed => Status::Passed,
            Outcome::Paused | Outcome::ManualReview if applied.failure.is_none() => Status::NotRun,
            _ => Status::Failed,
        };
        if unit.status == Status::Failed {
            let failure = self.failure(applied);
            unit.code = Some(failure.code.clone());
            unit.failure = Some(failure);
            let point = applied.failed_at.as_ref();
            unit.replay = point.map(|point| bundle_command(point, &self.repo.top));
        }
        unit
    }

    /// The last attempt's failure, with what became of the phase.
    fn failure(&self, applied: &Applied) -> Failure {
        let mut failure = applied.failure.clone().unwrap_or_else(|| Failure {
            code: applied.ending.outcome.word().to_owned(),
            message: "the phase did not finish".to_owned(),
            file: self.pipeline.to_string_lossy().into_owned(),
            line: 1,
            ..Failure::default()
        });
        failure.message += &format!("; {}", outcome_in_words(applied));
        failure
    }
}

/// Gives the summary the verdict behind the exit status.
fn count(unit: &UnitReport, applied: &Applied, summary: &mut Summary) {
    *match unit.status {
        Status::Passed => &mut summary.passed,
        Status::Flaky => &mut summary.flaky,
        Status::Failed => &mut summary.failed,
        Status::Resumed => &mut summary.resumed,
        Status::NotRun => &mut summary.not_run,
    } += 1;

    match applied.ending.outcome {
        Outcome::Completed | Outcome::RolledBack => {}
        Outcome::Paused | Outcome::ManualReview => {
            summary.stop(&Error::refused(outcome_in_words(applied)));
        }
        Outcome::Incomplete => summary.stop(&Error::system(outcome_in_words(applied))),
    }
}

fn outcome_in_words(applied: &Applied) -> String {
    let ending = &applied.ending;
    let mut words = format!("the pipeline ended as {}", ending.outcome.word());
    for clause in ending.problems.iter().chain(&ending.advice) {
        words += &format!("; {clause}");
    }
    words
}
