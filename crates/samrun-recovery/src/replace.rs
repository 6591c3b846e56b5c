//! Writes files that a caller has worked out itself, as `undo` does, by the same plan and with the
//! same care as any rollback or restore.

use crate::apply::Applied;
use crate::folder::Lock;
use crate::obstacle::{Obstacle, Stopped};
use crate::plan::{self, Facts, Scope};
use crate::points::{About, Cause, Point};
use crate::repo::as_path;
use crate::restore::{Restored, replaced, save_result};
use crate::state::State;
use crate::survey::{Goal, Route, moved_in};
use crate::view::View;
use crate::work_tree::WorkTree;
use samrun_core::Result;
use samrun_store::{Area, Change, Entry, Id, Kind, Snapshot};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub struct Replacement {
    pub tree: WorkTree,
    pub now: View,
    /// `now`, with the work tree's files as they are to be.
    pub target: Snapshot,
    /// For the point that holds what is replaced.
    pub cause: Cause,
    pub label: Option<String>,
    /// Where the changes began that it takes back.
    pub start: (Point, View),
}

impl Replacement {
    /// Without a lock it is a dry run.
    pub fn write(self, lock: Option<&Lock>) -> Result<Restored, Stopped> {
        let tree = &self.tree;
        let facts = self.facts()?;
        let plan = plan::plan(&facts, &Scope::Paths(vec![Vec::new()]))?;
        if let Some(damaged) = tree.store.damaged(&plan.files).first() {
            let cause = format!("its copy of a file is damaged: {damaged}");
            return Err(Obstacle::PointGone(cause).into());
        }

        let mut applied = Applied {
            plan: plan.clone(),
            records: self.start.0.records,
            ..Applied::default()
        };
        if let Some(lock) = lock {
            let route = Route {
                tree,
                goal: Goal::Paths(&[]),
                target: State {
                    files: self.target,
                    details: self.now.0.details.clone(),
                },
                now: self.now.0,
                facts,
                plan,
            };
            let about = About {
                label: self.label,
                ..replaced(tree, self.cause)?
            };
            let saved = route.save(about, lock)?;
            applied.saved = Some(saved.point.id.clone());

            let held_open = saved.write_files(&mut applied)?;
            let mut written = saved.route.plan.files.clone();
            samrun_store::leave_alone(&mut written, &held_open);
            verify(&tree.repo.top, &mut written, &mut applied);
            save_result(tree, &saved.route.now, &written, &saved.lock)?;
        }
        let can_redo = lock.is_some() && !self.tree.is_isolated();
        Ok(Restored {
            tree: self.tree,
            applied,
            can_redo,
        })
    }

    /// No path counts as ignored here: each was asked for, and must be newer than what was built
    /// from the bytes that it replaces.
    fn facts(&self) -> Result<Facts> {
        let tree = &self.tree;
        let differences = tree.store.changes(self.now.files(), &self.target)?;

        // Watching a file takes a moment, and only an ignored one is likely to be a program's.
        let files = differences.iter().filter_map(Change::for_git);
        let files: Vec<_> = files.map(|change| change.path).collect();
        let asked: Vec<_> = files.iter().map(|path| (path.as_slice(), false)).collect();
        let ignored = Vec::from_iter(tree.ignored_in(&self.now, &asked)?);

        // What a redo removes, the undo wrote.
        let (point, start) = &self.start;
        let moved_in = match self.cause {
            Cause::Redo => Vec::new(),
            _ => moved_in::find(tree, point, start.files(), &Vec::from_iter(&differences))?,
        };

        Ok(Facts {
            moved_in,
            left_out: tree.store.busy(&tree.place(), &ignored),
            differences,
            ..Facts::default()
        })
    }
}

/// Reads the written paths again, and takes out and reports those that are not as planned.
fn verify(top: &Path, written: &mut Vec<Change>, applied: &mut Applied) {
    let unmet = written.extract_if(.., |it| !is_on_disk(&top.join(as_path(&it.path)), it.new));
    let unmet: Vec<_> = unmet.map(|it| Area::Work.show(&it.path)).collect();
    applied.plan.forget_files(&unmet);

    // A write that failed has said why.
    if applied.failed.is_empty() {
        let why = "it is not as it was, as when another process writes to it";
        applied.failed = unmet.iter().map(|path| format!("{path}: {why}")).collect();
    }
}

fn is_on_disk(path: &Path, wanted: Option<Entry>) -> bool {
    let (facts, wanted) = match (path.symlink_metadata(), wanted) {
        (Ok(facts), Some(wanted)) => (facts, wanted),
        (Err(cause), Some(_)) => return cause.kind() == std::io::ErrorKind::PermissionDenied,
        // What lay in a folder that is a link again may be found through that link.
        (Ok(_), None) => return path.ancestors().skip(1).any(Path::is_symlink),
        (Err(_), None) => return true,
    };

    let has_mode = facts.permissions().mode() & 0o777 == wanted.mode & 0o777;
    match wanted.kind {
        Kind::Dir => facts.is_dir() && has_mode,
        Kind::Link => {
            fs::read_link(path).is_ok_and(|it| Id::of(it.as_os_str().as_bytes()) == wanted.id)
        }
        _ => facts.is_file() && has_mode && facts.len() == wanted.size,
    }
}
