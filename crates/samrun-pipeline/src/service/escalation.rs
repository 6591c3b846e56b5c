//! T-3: nothing is touched, and a person gets a record and a rollback packet.

use super::{Ending, Failed, Service};
use samrun_core::error::Cannot;
use samrun_core::scenario::Outcome;
use samrun_core::{Error, Result};
use samrun_recovery::{Obstacle, Phase, Status, Stopped, rollback};
use samrun_sam::packet::{self, Cause, Incident};
use samrun_sam::record::{self, Record};
use std::time::{SystemTime, UNIX_EPOCH};

/// What a packet plans for.
fn cause_of(obstacle: &Obstacle) -> Cause {
    match obstacle {
        Obstacle::Pushed { .. }
        | Obstacle::PushedInside(_)
        | Obstacle::ForcePushed { .. }
        | Obstacle::RemoteBranchDeleted { .. } => Cause::Pushed,
        Obstacle::ForeignCommit { .. } => Cause::ForeignCommit,
        _ => Cause::Undetermined,
    }
}

/// `commits` are oldest first. Those of the phase's tasks that are not among them come before.
fn incident(name: &str, phase: Option<&Phase>, commits: Vec<String>, cause: Cause) -> Incident {
    let done = phase.map_or(&[][..], |phase| &phase.done);
    let unlisted = done
        .iter()
        .map(|done| &done.commit)
        .filter(|id| !commits.contains(id));
    let with_task = |id: &String| {
        let made_by = done.iter().find(|done| done.commit == *id);
        (id.clone(), made_by.map(|done| done.task.clone()))
    };

    Incident {
        phase: name.to_owned(),
        task: None,
        cause,
        created_at: record::now(),
        commits: unlisted.chain(&commits).map(with_task).collect(),
    }
}

impl Service {
    /// What a rollback would run into, if anything.
    fn obstacle(&self) -> Result<Option<Obstacle>> {
        match rollback::preview(&self.home, None) {
            Ok(_) => Ok(None),
            Err(Stopped::Obstacle(obstacle)) => Ok(Some(obstacle)),
            Err(Stopped::Error(error)) => Err(error),
        }
    }

    /// T-3 for a refusal that the caller met.
    pub(crate) fn escalate(&self, failed: Failed, refusal: &Error) -> Result<Ending> {
        // The history may hold a graver cause, which the packet should plan for.
        let graver = self.obstacle().ok().flatten();
        let cause = graver.as_ref().map_or(Cause::Undetermined, cause_of);
        let advice = refusal.hint.clone().unwrap_or_default();
        self.hand_over(failed, cause, refusal.message.clone(), advice)
    }

    pub(super) fn refuse(&self, failed: Failed, obstacle: &Obstacle) -> Result<Ending> {
        self.hand_over(
            failed,
            cause_of(obstacle),
            obstacle.to_string(),
            obstacle.advice(),
        )
    }

    fn hand_over(
        &self,
        failed: Failed,
        cause: Cause,
        found: String,
        advice: String,
    ) -> Result<Ending> {
        let footprint = rollback::footprint(&self.home).unwrap_or_default();
        let mut incident = match self.home.phase()? {
            Status::Open(phase) => incident(&phase.name, Some(&phase), footprint.commits, cause),
            Status::Lost { name, .. } => incident(&name, None, Vec::new(), cause),
            Status::Closed => incident("unknown", None, Vec::new(), cause),
        };
        incident.task = failed.task.map(str::to_owned);

        let micros = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros();
        let name = format!("packets/{micros}.json");
        let json = serde_json::to_vec_pretty(&packet::build(&incident)).cannot("write", &name)?;
        self.home.folder.write(&name, &json)?;

        let record = self.record(Record {
            timestamp: record::now(),
            tier: "T-3".into(),
            phase: incident.phase,
            task: incident.task,
            artifacts: footprint.files,
            reason: failed.reason.to_owned(),
            action: format!("None; a person must decide, because {found}. Advice: {advice}."),
        })?;
        Ok(Ending {
            packet: Some(self.home.folder.dir.join(name)),
            record: Some(record),
            ..Ending::for_a_person(Outcome::ManualReview, found, Some(advice))
        })
    }

    /// The facts for a packet about the open phase, or else about the last one that failed.
    pub fn incident(&self) -> Result<Incident> {
        if let Some(phase) = self.phase()? {
            let cause = self.obstacle()?.as_ref().map_or(Cause::Requested, cause_of);
            let footprint = rollback::footprint(&self.home).unwrap_or_default();
            return Ok(incident(
                &phase.name,
                Some(&phase),
                footprint.commits,
                cause,
            ));
        }

        let point = self.point_to_restore(None).map_err(|_| {
            Error::input("no phase is open, and none has failed here")
                .hint("start one with `samrun phase begin NAME`")
        })?;
        let phase = point.about.reopens.as_ref();
        let start = phase.and_then(|phase| phase.start.as_ref());
        let head = point.head.filter(|head| Some(head) != start);
        let name = point.about.phase.unwrap_or_default();
        Ok(Incident {
            task: point.about.task,
            ..incident(&name, phase, Vec::from_iter(head), Cause::Failed)
        })
    }
}
