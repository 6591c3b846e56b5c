//! `samrun phase rollback`, `restore` and `undo`

use super::Here;
use crate::cli::Exit;
use crate::commands::{ending, turns};
use samrun_core::Result;
use samrun_core::text::one_line;
use samrun_pipeline::service::{Failed, Service};
use samrun_recovery::restore::Restored;
use samrun_recovery::{Cause, Point};
use serde::Serialize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Rollback {
    /// Why the phase failed, for the record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// The task that failed
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Go back only to the end of this task, and keep the phase open
    #[arg(long, value_name = "TASK")]
    to: Option<String>,
    /// List what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Rollback {
    pub(super) fn run(self, here: &Here) -> Result<Exit> {
        let mut service = here.take_unless(self.dry_run)?;
        let failed = Failed {
            task: self.task.as_deref(),
            reason: &self.reason,
        };
        let ended = match self.dry_run {
            true => service.preview(self.to.as_deref())?,
            false => service.roll_back(failed, self.to.as_deref())?,
        };
        Ok(ending::report(
            &ended,
            &here.repo.top,
            None,
            self.dry_run,
            Exit::Passed,
            here.context,
        ))
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// The point's id or label [default: what the last rollback saved; with PATH and no rollback, the newest point]
    id: Option<String>,
    /// List what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Write it to this new folder, as a repository of its own, and change nothing here
    #[arg(long, value_name = "DIR", conflicts_with = "paths")]
    into: Option<PathBuf>,
    /// Only these files and folders; the index, HEAD and all else stay
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Restore {
    pub(super) fn run(self, here: &Here) -> Result<Exit> {
        if let Some(folder) = &self.into {
            return super::into::run(self.id.as_deref(), folder, self.dry_run, here);
        }
        let paths = here.paths(&self.paths)?;
        let service = here.take_unless(self.dry_run)?;
        let point = match service.point_to_restore(self.id.as_deref()) {
            Err(none) if self.id.is_none() && !paths.is_empty() => {
                let mut points = service.home.points().newest_first()?;
                let is_wanted = |it: &Point| !it.isolated && it.about.cause != Cause::AfterUndo;
                points.find(is_wanted).ok_or(none)?
            }
            found => found?,
        };

        let restored = service.restore(&point, &paths)?;
        let report = Report {
            sentence: format!(
                "restored {} in {}",
                point.id,
                restored.tree.repo.top.display()
            ),
            target: Target::Restored(&point.id),
            turn: None,
            is_whole: paths.is_empty(),
            dry_run: self.dry_run,
        };
        Ok(report.show(&restored, &service, here))
    }
}

#[derive(clap::Args)]
pub struct Undo {
    /// The point before the changes [default: as `samrun undo`]
    #[arg(requires = "to")]
    from: Option<String>,
    /// The point after them
    to: Option<String>,
    /// List what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Undo {
    pub(super) fn run(self, here: &Here) -> Result<Exit> {
        let Some((from, to)) = self.from.zip(self.to) else {
            return turns::last_turn(self.dry_run, here);
        };

        let service = here.take_unless(self.dry_run)?;
        let points = service.home.points();
        let from = points.find(&from)?;
        let to = points.find_after(&to, &from)?;
        let undo = samrun_turns::undo::between(&service.home, &from, &to)?;
        turns::write(undo, None, self.dry_run, &service, here)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target<'a> {
    Restored(&'a str),
    Undone { from: &'a str, to: Option<&'a str> },
}

#[derive(Serialize)]
struct RestoreSummary<'a> {
    #[serde(flatten)]
    target: Target<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<u64>,
    saved: Option<&'a str>,
    /// The work tree that was changed.
    path: &'a str,
    problems: &'a [String],
    dry_run: bool,
    bring_back: Option<&'a str>,
}

/// How a restore or an undo ends.
pub struct Report<'a> {
    /// What to say if all went as planned.
    pub sentence: String,
    pub target: Target<'a>,
    pub turn: Option<u64>,
    pub is_whole: bool,
    pub dry_run: bool,
}

impl Report<'_> {
    pub fn show(self, restored: &Restored, service: &Service, here: &Here) -> Exit {
        let (out, applied) = (&here.context.out, &restored.applied);
        ending::list_plan(applied, self.dry_run, out);
        here.warn(service.side_points(applied));

        let problems = applied.problems();
        let bring_back = match self.is_whole {
            true => applied
                .saved
                .as_deref()
                .map(|id| service.restore_command(id, &[])),
            false => service.command_for_files(restored),
        };
        let mut sentence = match (self.dry_run, problems.is_empty()) {
            (true, _) => "a dry run, which changed nothing".to_owned(),
            (false, false) => "incomplete: not everything could be restored".to_owned(),
            (false, true) if applied.plan.is_empty() => "there was nothing to change".to_owned(),
            (false, true) => self.sentence,
        };
        if let Some(id) = &applied.saved {
            sentence += &format!("; what was there is saved as {id}");
        }

        out.say(one_line(&sentence));
        for problem in &problems {
            out.say(one_line(&format!("  found: {problem}")));
        }
        if let Some(command) = &bring_back {
            out.say(format!("  `{command}` brings it back"));
        }
        out.event(
            "summary",
            &RestoreSummary {
                target: self.target,
                turn: self.turn,
                saved: applied.saved.as_deref(),
                path: &restored.tree.repo.top.to_string_lossy(),
                problems: &problems,
                dry_run: self.dry_run,
                bring_back: bring_back.as_deref(),
            },
        );
        if problems.is_empty() {
            Exit::Passed
        } else {
            Exit::Unfinished
        }
    }
}
