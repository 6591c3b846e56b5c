//! Opens a store of version 1, in which a saved state was a file in `saved/` that named a snapshot.
//!
//! A point takes its snapshot's id as its number, so phases and pipelines' progress, which name
//! snapshots by that id, read as they are. Every step can be repeated, and the old files go last.

use crate::folder::Document;
use crate::isolation::{Origin, version_1};
use crate::lifecycle::local_changes;
use crate::phase::{self, Phase};
use crate::points::{About, Cause, Point};
use crate::refs::{GitState, LogEntry, Refs};
use crate::repo::Repo;
use crate::state::{Details, State};
use crate::work_tree::{Settings, WorkTree};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::{Id, Place, v1};
use serde::Deserialize;
use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

const SAVED: &str = "saved";

#[derive(Deserialize)]
struct OldPhase {
    #[serde(default)]
    staged: bool,
    #[serde(flatten)]
    phase: Phase,
}

#[derive(Deserialize)]
struct OldSaved {
    id: String,
    reason: Cause,
    time: String,
    task: Option<String>,
    head: Option<String>,
    phase: OldPhase,
    snapshot: u64,
    /// The snapshot that took its place.
    successor: u64,
}

impl OldPhase {
    fn converted(mut self) -> Phase {
        if self.staged {
            self.phase.isolated = Some(Origin::default());
        }
        self.phase
    }
}

/// The user's work tree and its store, which is first brought up to date if need be.
pub fn open(home: Repo, settings: Settings) -> Result<WorkTree> {
    let home = WorkTree::new(home, settings);
    if is_due(&home)? {
        // Another samrun that is migrating holds the first lock, and a release at work the second.
        let _turn = home.points().lock()?;
        if is_due(&home)? {
            let _lock = home.folder.lock()?;
            if has_old_points(&home)? {
                migrate(&home)?;
            }
            version_1::convert(&home.home, &home.folder)?;
        }
    }
    Ok(home)
}

fn is_due(home: &WorkTree) -> Result<bool> {
    Ok(has_old_points(home)? || version_1::git_dir(&home.home, &home.folder.dir).is_some())
}

fn has_old_points(home: &WorkTree) -> Result<bool> {
    Ok(!v1::ids(&home.folder.dir).is_empty() || !home.folder.list(SAVED)?.is_empty())
}

fn migrate(home: &WorkTree) -> Result<()> {
    let mut migration = Migration {
        home,
        listed: home
            .points()
            .list()?
            .into_iter()
            .map(|listed| listed.id)
            .collect(),
    };

    let names = home.folder.list(SAVED)?;
    for name in &names {
        if let Document::Found(saved) = home.folder.document(&format!("{SAVED}/{name}"))? {
            migration.add_saved(saved)?;
        } else {
            // Under its id, so that `phase saved` says which state is lost.
            home.folder.write(&format!("points/0_{name}"), b"")?;
        }
    }
    if let Document::Found(old) = home.folder.document::<OldPhase>(phase::FILE)? {
        let phase = old.converted();
        migration.add_boundaries(&phase)?;
        home.phase_file().update(&phase)?;
    }

    for name in &names {
        home.folder.remove(&format!("{SAVED}/{name}"))?;
    }
    v1::remove(&home.folder.dir)?;
    let emptied = home.folder.dir.join(SAVED);
    crate::remove_tree(&emptied).cannot("remove", &emptied)
}

struct Migration<'a> {
    home: &'a WorkTree,
    /// The ids of the points that are written, by this try or by one that was killed.
    listed: HashSet<String>,
}

impl Migration<'_> {
    fn add_saved(&mut self, saved: OldSaved) -> Result<()> {
        let phase = saved.phase.converted();
        let about = About::in_phase(saved.reason, &phase, saved.task.as_deref());
        if about.reopens.is_some() {
            self.add_boundaries(&phase)?;
        }

        let point = Point {
            id: saved.id,
            time: saved.time,
            head: saved.head,
            ..blank_point(saved.snapshot, about, &phase)
        };
        self.add(point, Some(saved.successor))
    }

    fn add_boundaries(&mut self, phase: &Phase) -> Result<()> {
        let ends = phase
            .done
            .iter()
            .map(|done| (done.after, Some(done.task.as_str())));
        for (number, task) in ends.chain([(phase.baseline, None)]) {
            let cause = if task.is_some() {
                Cause::Task
            } else {
                Cause::Begin
            };
            let about = About {
                label: Some(task.unwrap_or(&phase.name).to_owned()),
                ..About::in_phase(cause, phase, task)
            };
            self.add(blank_point(number, about, phase), None)?;
        }
        Ok(())
    }

    /// A point whose snapshot is damaged is listed all the same, and says so when it is used.
    fn add(&mut self, mut point: Point, successor: Option<u64>) -> Result<()> {
        if !self.listed.insert(point.id.clone()) {
            return Ok(());
        }
        if let Some((mut state, records)) = self.import(point.number, point.isolated)? {
            let refs = &state.details.git.refs;
            if let Some(successor) = successor
                && let Some((next, _)) = self.import(successor, point.isolated)?
            {
                state.details.followed_by = Some(local_changes(refs, &next.details.git.refs));
            }

            let saved = state.save(&self.home.store)?;
            point.head = state.details.git.refs.commit().map(str::to_owned);
            point.snapshot = saved.id;
            point.added = saved.added;
            point.records = records;
        }
        self.home.points().write(&point)
    }

    /// The state and the ledger's length at the time; `None` if the snapshot is damaged or gone.
    fn import(&self, snapshot: u64, isolated: bool) -> Result<Option<(State, usize)>> {
        let dir = &self.home.folder.dir;
        let mut place = self.home.place();
        if isolated {
            place = Place {
                top: dir.join(version_1::WORKTREE),
                git_dir: place.common_dir.join("worktrees/stage"),
                ..place
            };
        }
        let Some(old) = self.home.store.import_v1(&place, dir, snapshot)? else {
            return Ok(None);
        };

        let stash = old.refs.stash.into_iter().map(|entry| LogEntry {
            id: entry.id,
            who: entry.who,
            message: entry.message,
        });
        let git = GitState {
            refs: Refs {
                head: old.refs.head,
                all: old.refs.all,
                stash: stash.collect(),
            },
            sibling_heads: old.sibling_heads,
            head_log: old.head_log,
            ..GitState::default()
        };
        let state = State {
            files: old.snapshot,
            details: Details {
                git,
                ..Details::default()
            },
        };
        Ok(Some((state, old.records)))
    }
}

/// A point that has no bytes yet. Its id follows from its number, so a second try finds the same.
fn blank_point(number: u64, about: About, phase: &Phase) -> Point {
    let time =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_micros(number)).to_string();
    Point {
        number,
        id: format!("{}0{}", crate::points::id_stem(&time), number % 1_000_000),
        time,
        about,
        head: None,
        isolated: phase.isolated.is_some(),
        added: 0,
        records: 0,
        snapshot: Id::of(b""),
    }
}
