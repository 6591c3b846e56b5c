//! A subtask that is abandoned: the pipeline goes back to its rollback target, and pauses.

use super::attempt::Work;
use super::history::AttemptHistory;
use super::{Flow, Pipeline};
use crate::service::Failed;
use samrun_core::{Error, Result};
use samrun_recovery::Cause;
use samrun_sam::attempt::numbers;

impl Pipeline<'_, '_> {
    /// Stops if this task is abandoned, or a later one is whose target lies before this one.
    pub(super) fn stop_if_abandoned(&mut self, work: &Work) -> Flow<()> {
        let scenario = &self.runner.spec.scenario;
        if scenario.story.is_none() {
            return Ok(());
        }

        for index in work.index..work.phase.task.len() {
            let later = Work { index, ..*work };
            let history = AttemptHistory::of(scenario, &later, &self.recovery.home.repo.top)?;
            let Some(abandoned) = history.abandoned()? else {
                continue;
            };
            let own = numbers(&abandoned.subtask).map(|(phase, _)| (phase, work.index as u64 + 1));
            let target = abandoned.target.as_deref();
            let would_be_undone = target.is_some_and(|target| numbers(target) < own);
            if index > work.index && !would_be_undone {
                continue;
            }

            let mut reason = format!("the subtask {} is abandoned", abandoned.subtask);
            if let Some(target) = target {
                let went = self.go_back(work, target);
                let failed = Failed {
                    task: Some(&later.label()),
                    reason: &reason,
                };
                reason += &match self.or_escalate(went, failed)? {
                    true => format!(", and the work is back at {target}"),
                    false => {
                        format!(", and its target {target} is no finished task or commit here")
                    }
                };
            }
            let advice = "start a new attempt with `samrun attempt start`, then apply again";
            return Err(self.pause_before(&later, &reason, advice)?);
        }
        Ok(())
    }

    /// The commit of a subtask, of the start of its phase for `PHASE.0`, or of a revision.
    fn commit_of_target(&self, work: &Work, target: &str) -> Option<String> {
        let repo = &self.recovery.tree.repo;
        let resolve = |name: String| {
            let ask = repo.call(&["rev-parse", "--verify", "--quiet", &name]);
            ask.text().ok().filter(|commit| self.is_on_head(commit))
        };
        let Some((phase, task)) = numbers(target) else {
            return resolve(format!("{}^{{commit}}", target.trim_start_matches('-')));
        };

        let phases = &self.runner.spec.scenario.phase;
        let phase = phases.get((phase as usize).checked_sub(1)?)?;
        let index = (task as usize).saturating_sub(1);
        phase.task.get(index)?;
        let is_own_phase = phase.id.value == work.phase.id.value;
        let commit = self.commit_of(&Work {
            phase,
            index,
            subject: work.subject.filter(|_| is_own_phase),
            round: 1,
        });
        match (task, commit) {
            (0, Some(commit)) => resolve(format!("{commit}^")),
            (0, None) if is_own_phase => resolve("HEAD".to_owned()),
            (_, commit) => commit,
        }
    }

    /// Saves and undoes the tasks after the target. False if there is no such target.
    fn go_back(&mut self, work: &Work, target: &str) -> Result<bool> {
        let Some(commit) = self.commit_of_target(work, target) else {
            return Ok(false);
        };
        let open = self.recovery.home.phase()?.required()?;
        let lead = format!("all that followed {target} is saved and undone");

        let kept = open.done.iter().position(|done| done.commit == commit);
        let is_earlier = kept.is_none() && open.start.as_ref() != Some(&commit);
        if is_earlier {
            self.check_can_drop_since(&commit)?;
        }
        let tasks = kept.map_or(0, |last| last + 1);
        let undone = self.recovery.rewind(tasks, Cause::Attempt, None)?;
        self.tell(self.recovery.rewind_warnings(&lead, &undone))?;

        // These tasks are from before a pause, so the open phase has no point for them.
        if is_earlier {
            let saved = self.recovery.save(Cause::Attempt, None)?;
            let reset = ["reset", "--quiet", "--keep", &commit];
            let done = self.recovery.tree.repo.call(&reset).run();
            done.map_err(|error| Error::refused(error.message).hint("commit or stash that work"))?;
            let id = &saved.point.id;
            self.tell([format!(
                "{lead}; `samrun phase restore {id}` brings it back"
            )])?;
        }
        Ok(true)
    }

    /// Only the pipeline's own commits are dropped, and none that is pushed.
    fn check_can_drop_since(&self, commit: &str) -> Result<()> {
        let repo = &self.recovery.tree.repo;
        let range = format!("{commit}..HEAD");
        let all = repo.call(&["rev-list", &range]).text()?;
        let unpushed = repo.call(&["rev-list", &range, "--not", "--remotes"]);
        let is_own = |commit| self.journal.ever_finished().any(|(_, own)| own == commit);

        if all == unpushed.text()? && all.lines().all(is_own) && !self.recovery.tree.is_isolated() {
            return Ok(());
        }
        let found = format!(
            "the rollback target is {commit:.12}, and what follows it is pushed, promoted or not the pipeline's"
        );
        Err(Error::refused(found).hint("go back by hand with `git revert`"))
    }
}
