//! Taking back a phase's work: all of it, what followed one task, or one failed attempt.

mod resume;

pub use resume::note_interruption;

use crate::apply::Applied;
use crate::folder::Lock;
use crate::obstacle::{Obstacle, Stopped};
use crate::phase::{self, Failure, Pending, Phase, Status};
use crate::plan::Step;
use crate::points::{About, Cause, Point};
use crate::repo::{as_path, shown};
use crate::survey::{Goal, Route, survey};
use crate::work_tree::{Reach, WorkTree};
use crate::{history, isolation};
use samrun_core::text::suggest;
use samrun_core::{Error, Result};
use samrun_store::Area;
use std::path::Path;

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The task that failed.
    pub task: Option<&'a str>,
    pub reason: &'a str,
    /// The last task to keep; `None` takes back the whole phase.
    pub to: Option<&'a str>,
}

/// A rollback whose writing is over. It stays pending until [`finish`], so that the caller's record
/// of it cannot be lost to a crash.
pub struct RolledBack {
    pub phase: Phase,
    pub failure: Failure,
    pub applied: Applied,
}

/// The open phase and where it runs.
fn open_phase(home: &WorkTree) -> Result<(Phase, WorkTree), Stopped> {
    let phase = match home.phase()? {
        Status::Open(phase) => *phase,
        Status::Lost { obstacle, .. } => return Err(obstacle.into()),
        Status::Closed => return Err(phase::none_is_open().into()),
    };
    match home.of_phase(&phase)? {
        Some(tree) => Ok((phase, tree)),
        None => Err(Obstacle::PointGone("the isolated worktree was removed".into()).into()),
    }
}

fn point(tree: &WorkTree, number: u64) -> Result<Point, Obstacle> {
    let found = tree.points().numbered(number);
    found.map_err(|error| Obstacle::PointGone(error.to_string()))
}

/// How many tasks stay, and the point to go back to.
fn destination(
    tree: &WorkTree,
    phase: &Phase,
    to: Option<&str>,
) -> Result<(Option<usize>, Point), Stopped> {
    let Some(task) = to else {
        return Ok((None, point(tree, phase.baseline)?));
    };
    let Some(at) = phase.done.iter().rposition(|done| done.task == task) else {
        let hint = match phase.done.is_empty() {
            true => "no task is committed yet; without --to the whole phase is rolled back".into(),
            false => suggest(task, phase.done.iter().map(|done| done.task.as_str())),
        };
        let missing = format!("the phase `{}` has committed no task `{task}`", phase.name);
        return Err(Error::input(missing).hint(hint).into());
    };
    Ok((Some(at + 1), point(tree, phase.after(at + 1))?))
}

/// The refusal of a command that must wait until a killed or incomplete rollback is finished.
pub(crate) fn check_none_pending(phase: &Phase) -> Result<()> {
    let Some(command) = phase.command_to_finish_rollback() else {
        return Ok(());
    };
    Err(Error::refused("a rollback of this phase is unfinished")
        .hint(format!("run `{command}` again")))
}

/// What [`roll_back`] would do.
pub fn preview(home: &WorkTree, to: Option<&str>) -> Result<Applied, Stopped> {
    let (phase, tree) = open_phase(home)?;
    let (_, target) = destination(&tree, &phase, to)?;
    let route = survey(&tree, &target, Goal::Rollback(&phase), true)?;
    Ok(Applied::planned(route.plan, &target))
}

/// Saves the failed state, goes back and verifies the result.
pub fn roll_back(home: &WorkTree, lock: &Lock, request: Request) -> Result<RolledBack, Stopped> {
    let (mut phase, tree) = open_phase(home)?;
    let (keeps, target) = destination(&tree, &phase, request.to)?;
    if phase
        .pending
        .as_ref()
        .is_some_and(|pending| pending.keeps != keeps)
    {
        check_none_pending(&phase)?;
    }

    let unchanged = phase.clone();
    let route = survey(&tree, &target, Goal::Rollback(&unchanged), false)?;
    let about = |cause| About::in_phase(cause, &unchanged, request.task);
    let (pending, mut applied) = match &unchanged.pending {
        // What the first try left may hold a person's edits.
        Some(pending) => (
            pending.clone(),
            apply_if_needed(route, about(Cause::Interrupted), lock, &target)?,
        ),
        None => {
            let changed = tree.changed_files(&route.target, &route.now)?;
            let wanted = route.plan.refs.clone().unwrap_or_default();
            let steps = route
                .plan
                .steps
                .iter()
                .filter(|step| !step.is_about_a_file());
            let history = steps.map(Step::done).collect();

            let saved = route.save(about(Cause::Rollback), lock)?;
            let pending = Pending {
                saved: saved.point.id.clone(),
                wanted,
                failure: Failure {
                    timestamp: saved.point.time.clone(),
                    task: request.task.map(str::to_owned),
                    reason: request.reason.to_owned(),
                    artifacts: changed.iter().map(|change| shown(&change.path)).collect(),
                    history,
                },
                keeps,
            };

            phase.pending = Some(pending.clone());
            tree.phase_file().update(&phase)?;
            (pending, saved.apply(&target)?)
        }
    };

    let second_try = applied.saved.replace(pending.saved.clone());
    applied.also_saved = second_try.filter(|id| *id != pending.saved);
    Ok(RolledBack {
        phase,
        failure: pending.failure,
        applied,
    })
}

fn apply_if_needed(route: Route, about: About, lock: &Lock, target: &Point) -> Result<Applied> {
    if route.writes() {
        return route.save(about, lock)?.apply(target);
    }
    Ok(Applied::planned(route.plan, target))
}

/// Closes the phase, or with `--to` lets it go on. One that may yield to another try stays pending.
pub fn finish(home: &WorkTree, _: &Lock, rolled_back: &RolledBack) -> Result<()> {
    if !rolled_back.applied.is_finished() {
        return Ok(());
    }
    let mut phase = rolled_back.phase.clone();
    let Some(tasks) = phase.pending.take().and_then(|pending| pending.keeps) else {
        home.phase_file().close()?;
        return match &phase.isolated {
            Some(_) => isolation::remove(&home.home, &home.folder.dir),
            None => Ok(()),
        };
    };

    // The caller's record is on disk by now, and must not pass for the next task's work.
    phase.keep_only(tasks);
    if let Some(tree) = home.of_phase(&phase)? {
        let (_, earlier) = tree.load_numbered(phase.boundary())?;
        let lock = tree.points().lock()?;
        let now = tree.capture(&Reach::of(&earlier))?;
        let task = phase.done.last().map(|done| done.task.as_str());
        let about = About::in_phase(Cause::Task, &phase, task);
        phase.resumed_at = Some(tree.make_point(&now, about, &lock)?.number);
    }
    home.phase_file().update(&phase)
}

/// A rollback that was killed after its last write succeeds when run again, but only if a new
/// comparison finds nothing to do, the file of records aside.
pub fn already_done(home: &WorkTree, records: &Path) -> Result<Option<Applied>> {
    let is_aside = |cause: Cause| {
        cause.is_from_hook() || matches!(cause, Cause::Interrupted | Cause::Concurrent)
    };
    let last = home
        .points()
        .newest_first()?
        .find(|point| !is_aside(point.about.cause));
    let Some(last) = last.filter(|last| last.about.cause == Cause::Rollback && !last.isolated)
    else {
        return Ok(None);
    };
    let Some(phase) = &last.about.reopens else {
        return Ok(None);
    };

    let route = point(home, phase.baseline)
        .map_err(Stopped::from)
        .and_then(|baseline| survey(home, &baseline, Goal::Rollback(phase), true));
    let mut plan = match route {
        Ok(route) => route.plan,
        Err(Stopped::Obstacle(_)) => return Ok(None),
        Err(Stopped::Error(error)) => return Err(error),
    };

    let is_record = |area, path: &[u8]| area == Area::Work && records.starts_with(as_path(path));
    let only_records = plan
        .files
        .iter()
        .all(|change| is_record(change.area, &change.path));
    if !only_records || plan.steps.len() > plan.files.len() {
        return Ok(None);
    }
    plan.steps.clear();
    Ok(Some(Applied {
        saved: Some(last.id.clone()),
        ..Applied::planned(plan, &last)
    }))
}

/// Saves and undoes all that followed the first `tasks` tasks of the phase, which stays open.
pub fn rewind(
    home: &WorkTree,
    lock: &Lock,
    tasks: usize,
    cause: Cause,
    task: Option<&str>,
) -> Result<Applied, Stopped> {
    let (mut phase, tree) = open_phase(home)?;
    let target = point(&tree, phase.after(tasks))?;
    let route = survey(&tree, &target, Goal::Rollback(&phase), false)?;
    if cause == Cause::Interrupted {
        resume::check_takes_no_later_work(&route, &phase)?;
    }
    let applied = apply_if_needed(route, About::in_phase(cause, &phase, task), lock, &target)?;
    if cause == Cause::Interrupted && applied.is_finished() {
        resume::forget_interruption(home)?;
    }

    if applied.is_finished() && tasks < phase.done.len() {
        phase.keep_only(tasks);
        tree.phase_file().update(&phase)?;
    }
    Ok(applied)
}

/// What the open phase has done, as far as that can still be found out.
#[derive(Default)]
pub struct Footprint {
    /// Oldest first.
    pub commits: Vec<String>,
    pub files: Vec<String>,
}

pub fn footprint(home: &WorkTree) -> Option<Footprint> {
    let (phase, tree) = open_phase(home).ok()?;
    let (_, baseline) = tree.load_numbered(phase.baseline).ok()?;
    let now = tree.capture(&Reach::of(&baseline)).ok()?;
    let files = tree.changed_files(&baseline, &now).unwrap_or_default();

    let commits =
        history::evidence(&tree.repo, baseline.details.git, now.details.git).and_then(|evidence| {
            history::leaving(&tree.repo, &evidence, &evidence.own_changes_undone())
        });
    Some(Footprint {
        commits: commits
            .into_iter()
            .flatten()
            .rev()
            .map(|commit| commit.id)
            .collect(),
        files: files.iter().map(|change| shown(&change.path)).collect(),
    })
}
