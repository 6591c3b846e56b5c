//! `samrun phase rollback`, `restore` and `undo`

use super::Here;
use crate::cli::Exit;
use crate::commands::ending;
use samrun_core::Result;
use samrun_core::text::{count, one_line};
use samrun_pipeline::service::{Failed, Service};
use samrun_recovery::Cause;
use samrun_recovery::conversation::undo::{LastTurn, last_turn};
use samrun_recovery::restore::Restored;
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
    /// Only these files and folders; the index, HEAD and all else stay
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Restore {
    pub(super) fn run(self, here: &Here) -> Result<Exit> {
        let paths = here.paths(&self.paths)?;
        let service = here.take_unless(self.dry_run)?;
        let point = match service.point_to_restore(self.id.as_deref()) {
            Err(none) if self.id.is_none() && !paths.is_empty() => {
                let mut points = service.home.points().newest_first()?;
                points.find(|point| !point.isolated).ok_or(none)?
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
            is_whole: paths.is_empty(),
            dry_run: self.dry_run,
        };
        Ok(report.show(&restored, &service, here))
    }
}

#[derive(clap::Args)]
pub struct Undo {
    /// The point before the changes [default: the start of an agent's last turn that changed a file]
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
        let service = here.take_unless(self.dry_run)?;
        let points = service.home.points();
        let (from, to, undone) = match self.from.zip(self.to) {
            Some((from, to)) => {
                let (from, to) = (points.find(&from)?, points.find(&to)?);
                let undone = service.undo(&from, &to)?;
                undone.note_undone(&from, &to)?;
                (from, to, undone)
            }
            None => {
                let turn = last_turn(&service.home)?;
                introduce(&turn, here);
                let undone = service.undo(&turn.from, &turn.to)?;
                turn.note_undone(&undone)?;
                (turn.from, turn.to, undone)
            }
        };

        let report = Report {
            sentence: format!("undid the changes to files from {} to {}", from.id, to.id),
            target: Target::Undone {
                from: &from.id,
                to: &to.id,
            },
            is_whole: false,
            dry_run: self.dry_run,
        };
        Ok(report.show(&undone, &service, here))
    }
}

/// Says which turn it is, and what an undo of its files will not take.
fn introduce(turn: &LastTurn, here: &Here) {
    let (from, to, out) = (&turn.from, &turn.to, &here.context.out);
    let prompt = from.about.label.as_deref().unwrap_or_default();
    out.say(one_line(&format!("the turn: {prompt}")));

    if to.about.cause != Cause::TurnEnd {
        out.warn(format!(
            "that turn never stopped, so what changed after its last point stays; `samrun phase diff {}` shows it",
            to.id
        ));
    }
    if turn.spared > 0 {
        out.warn(format!(
            "what another conversation or an undo changed meanwhile stays, in {}",
            count(turn.spared, "more file")
        ));
    }
    for path in &turn.vanished {
        out.warn(format!(
            "that turn removed {path}, which no point holds, so it does not come back"
        ));
    }
    if from.head != to.head {
        out.warn(format!(
            "HEAD moved in that turn, and commits stay; `samrun phase restore {}` brings back the whole state before it",
            from.id
        ));
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Target<'a> {
    Restored(&'a str),
    Undone { from: &'a str, to: &'a str },
}

#[derive(Serialize)]
struct RestoreSummary<'a> {
    #[serde(flatten)]
    target: Target<'a>,
    saved: Option<&'a str>,
    /// The work tree that was changed.
    path: &'a str,
    problems: &'a [String],
    dry_run: bool,
    bring_back: Option<&'a str>,
}

/// How a restore or an undo ends.
struct Report<'a> {
    /// What to say if all went as planned.
    sentence: String,
    target: Target<'a>,
    is_whole: bool,
    dry_run: bool,
}

impl Report<'_> {
    fn show(self, restored: &Restored, service: &Service, here: &Here) -> Exit {
        let (out, applied) = (&here.context.out, &restored.applied);
        ending::list_plan(applied, self.dry_run, out);
        here.warn(service.side_points(applied));

        let problems = applied.problems();
        let bring_back = match self.is_whole {
            true => applied
                .saved
                .as_deref()
                .map(|id| service.restore_command(id, &[])),
            false => service.command_for_files(applied),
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
