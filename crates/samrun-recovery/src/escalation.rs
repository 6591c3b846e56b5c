//! T-3: nothing is touched, and a person gets a record and a rollback packet.

use crate::history::{Journey, Obstacle};
use crate::phase::{Open, Recovery};
use crate::rollback::{Ending, Failed};
use crate::snapshot::Purpose;
use samrun_core::error::Cannot;
use samrun_core::scenario::Outcome;
use samrun_core::{Error, Result};
use samrun_sam::packet::{self, Cause, Incident};
use samrun_sam::record;

impl Recovery {
    /// T-3 for a cause that the caller found: touches nothing, and writes the record and a packet.
    pub fn escalate(&self, failed: Failed, cause: &Error) -> Result<Ending> {
        // The history may hold a graver cause, which the packet should plan for.
        let open = self.open_phase();
        let route = open.and_then(|open| self.route(&open, open.baseline, Purpose::Look));
        let graver = route
            .ok()
            .and_then(Result::err)
            .map(|obstacle| obstacle.cause);
        let advice = cause.hint.clone().unwrap_or_default();
        self.refuse(
            failed,
            Obstacle {
                cause: graver.unwrap_or(Cause::Undetermined),
                found: cause.message.clone(),
                advice,
            },
        )
    }

    pub(crate) fn refuse(&self, failed: Failed, obstacle: Obstacle) -> Result<Ending> {
        let open = self.phase().ok().flatten();
        let (mut incident, artifacts) = self.survey(open.as_ref(), obstacle.cause);
        incident.task = failed.task.map(str::to_owned);
        let name = format!("packets/{}.json", self.store.next_id());
        let json = serde_json::to_vec_pretty(&packet::build(&incident)).cannot("write", &name)?;
        self.store.write(&name, &json)?;
        let action = format!(
            "None; a person must decide, because {}. Advice: {}.",
            obstacle.found, obstacle.advice
        );
        let record =
            self.record(self.new_record("T-3", &incident.phase, failed, artifacts, action))?;
        Ok(Ending {
            packet: Some(self.store.dir.join(name)),
            record: Some(record),
            ..refusal(obstacle)
        })
    }

    /// The open phase's commits and changed files, as far as they can be known.
    fn survey(&self, open: Option<&Open>, cause: Cause) -> (Incident, Vec<String>) {
        let states = open.and_then(|open| {
            let base = self.snapshot(open.baseline).ok()?;
            Some((
                self.capture(Purpose::Look, &base, &self.newest()).ok()?,
                base,
            ))
        });
        let commits = states
            .as_ref()
            .and_then(|(now, base)| Journey::new(&self.repo, base, now).ok()?.commits().ok());
        let ids = commits
            .into_iter()
            .flatten()
            .rev()
            .map(|commit| commit.id)
            .collect();
        let artifacts = states.map(|(now, base)| self.artifacts(&base, &now));
        (
            self.incident_of(open, ids, cause),
            artifacts.unwrap_or_default(),
        )
    }

    fn incident_of(&self, open: Option<&Open>, mut commits: Vec<String>, cause: Cause) -> Incident {
        let done = open.map_or(&[][..], |open| &open.done);
        let unlisted: Vec<_> = done
            .iter()
            .map(|done| done.commit.clone())
            .filter(|id| !commits.contains(id))
            .collect();
        commits.splice(..0, unlisted);
        let task_of = |id: &String| {
            done.iter()
                .find(|done| done.commit == *id)
                .map(|done| done.task.clone())
        };
        let name = open
            .map(|open| open.name.clone())
            .or_else(|| self.lost_phase());
        Incident {
            phase: name.unwrap_or_else(|| "unknown".into()),
            task: None,
            cause,
            created_at: record::now(),
            commits: commits
                .into_iter()
                .map(|id| (id.clone(), task_of(&id)))
                .collect(),
        }
    }

    /// The facts for a packet about the open phase, or else about the last one that failed.
    pub fn incident(&self) -> Result<Incident> {
        if let Some(open) = self.phase()? {
            let obstacle = self.route(&open, open.baseline, Purpose::Look)?.err();
            return Ok(self
                .survey(
                    Some(&open),
                    obstacle.map_or(Cause::Requested, |obstacle| obstacle.cause),
                )
                .0);
        }
        let saved = self.find_saved(None).map_err(|_| {
            Error::input("no phase is open, and none has failed here")
                .hint("start one with `samrun phase begin NAME`")
        })?;
        let head = saved
            .head
            .filter(|head| Some(head) != saved.phase.start.as_ref());
        Ok(Incident {
            task: saved.task,
            ..self.incident_of(
                Some(&saved.phase),
                head.into_iter().collect(),
                Cause::Failed,
            )
        })
    }
}

pub(crate) fn refusal(obstacle: Obstacle) -> Ending {
    Ending {
        problems: vec![obstacle.found],
        advice: Some(obstacle.advice),
        ..Ending::new(Outcome::ManualReview)
    }
}
