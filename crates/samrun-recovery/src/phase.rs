//! The life of a phase in one work tree: it begins with a baseline, and ends or is rolled back.

use crate::refs::Wanted;
use crate::repo::{Repo, shown};
use crate::saved::Reason;
use crate::snapshot::{Capture, Purpose, Snapshot, uncovered};
use crate::store::Store;
use samrun_core::error::Cannot;
use samrun_core::{Error, ErrorKind, Result};
use samrun_sam::durable::Lock;
use samrun_sam::record::{self, Record};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

const OPEN: &str = "phase.json";
/// Beside the store, so that a lost store is told from a phase that never began.
const MARKER: &str = "samrun-phase";
pub(crate) const BY_HAND: &str =
    "compare with `git reflog`, repair by hand, then run `samrun phase end`";

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub state_file: Option<PathBuf>,
    /// Globs of large ignored paths to save after all.
    pub protect: Vec<String>,
    /// Files that are never undone or committed, such as the pipeline itself.
    pub keep: Vec<PathBuf>,
    /// The committer's email, where it is known without asking git.
    pub email: Option<String>,
    /// The repository is a throwaway copy, so nothing is synced to disk.
    pub rehearsal: bool,
}

/// The open phase.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    pub name: String,
    pub began: String,
    /// HEAD's commit at the start.
    pub start: Option<String>,
    pub done: Vec<Done>,
    /// The pipeline that began it; `None` for a person's own phase.
    pub pipeline: Option<String>,
    /// It runs in the staging worktree.
    pub staged: bool,
    /// `restore` opened it again, so a new phase may take its place.
    pub reopened: bool,
    pub(crate) email: Option<String>,
    pub(crate) baseline: u64,
    /// A rollback that has begun.
    pub(crate) pending: Option<Pending>,
}

/// A task that is committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Done {
    pub task: String,
    pub commit: String,
    pub(crate) before: u64,
    pub(crate) after: u64,
    /// Nothing of the user's is staged.
    pub(crate) index_is_head: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub saved: String,
    pub wanted: Wanted,
    pub record: Record,
}

impl Open {
    /// The snapshot that the next task starts from.
    pub(crate) fn boundary(&self) -> u64 {
        self.done.last().map_or(self.baseline, |done| done.after)
    }

    pub(crate) fn snapshots(&self) -> impl Iterator<Item = u64> {
        self.done
            .iter()
            .flat_map(|done| [done.before, done.after])
            .chain([self.baseline])
    }

    /// The reason of a rollback that was stopped halfway.
    pub fn unfinished_rollback(&self) -> Option<&str> {
        self.pending
            .as_ref()
            .map(|pending| pending.record.reason.as_str())
    }
}

/// One work tree's phases and saved states.
pub struct Recovery {
    /// The user's work tree.
    pub home: Repo,
    /// Where the open phase runs: `home`, or the staging worktree.
    pub repo: Repo,
    pub(crate) store: Store,
    pub(crate) settings: Settings,
    loaded: RefCell<HashMap<u64, Rc<Snapshot>>>,
    _lock: Option<Lock>,
}

impl Recovery {
    /// For queries: takes no lock and writes nothing.
    pub fn look(home: Repo, settings: Settings) -> Result<Self> {
        let store = Store::of(&home, !settings.rehearsal);
        let mut recovery = Self {
            repo: home.clone(),
            home,
            store,
            settings,
            loaded: RefCell::default(),
            _lock: None,
        };
        if recovery
            .phase()
            .is_ok_and(|open| open.is_some_and(|open| open.staged))
        {
            recovery.enter_stage();
        }
        Ok(recovery)
    }

    /// Takes the work tree for this process; a second is refused.
    pub fn lock(home: Repo, settings: Settings) -> Result<Self> {
        let lock = Store::of(&home, false).lock()?;
        Ok(Self {
            _lock: Some(lock),
            ..Self::look(home, settings)?
        })
    }

    /// A folder in the git directory for the caller's own files.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        self.store.folder(name)
    }

    /// Reads a versioned document that the caller keeps in the store.
    pub fn read_note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.store.read_json(name)
    }

    pub fn write_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        self.store.write_json(name, note)
    }

    pub fn phase(&self) -> Result<Option<Open>> {
        self.store.read_json(OPEN)
    }

    pub(crate) fn open_phase(&self) -> Result<Open> {
        self.phase()?.ok_or_else(|| match self.lost_phase() {
            Some(name) => Error::refused(format!(
                "the phase `{name}` began, but its files were removed"
            ))
            .hint(BY_HAND),
            None => {
                Error::input("no phase is open").hint("start one with `samrun phase begin NAME`")
            }
        })
    }

    /// The name of a phase that began and whose state is no longer in the store.
    pub fn lost_phase(&self) -> Option<String> {
        fs::read_to_string(self.home.git_dir.join(MARKER)).ok()
    }

    pub(crate) fn write_phase(&self, open: &Open) -> Result<()> {
        self.store.write_json(OPEN, open)
    }

    pub(crate) fn open(&self, open: &Open) -> Result<()> {
        self.write_phase(open)?;
        let marker = self.home.git_dir.join(MARKER);
        crate::crash::point();
        fs::write(&marker, &open.name).cannot("write", &marker)
    }

    pub(crate) fn close(&self) -> Result<()> {
        crate::crash::point();
        // There is none after a `begin` that was killed late.
        let _ = fs::remove_file(self.home.git_dir.join(MARKER));
        self.store.remove(OPEN)?;
        if self.settings.rehearsal {
            Ok(())
        } else {
            self.forget_unused()
        }
    }

    pub(crate) fn snapshot(&self, id: u64) -> Result<Rc<Snapshot>> {
        if let Some(known) = self.loaded.borrow().get(&id) {
            return Ok(known.clone());
        }
        Ok(self.remember(self.store.get(id)?))
    }

    fn remember(&self, snapshot: Snapshot) -> Rc<Snapshot> {
        let mut loaded = self.loaded.borrow_mut();
        if loaded.len() >= 4 {
            loaded.retain(|_, known| Rc::strong_count(known) > 1);
        }
        loaded
            .entry(snapshot.id)
            .or_insert(Rc::new(snapshot))
            .clone()
    }

    /// Writes a snapshot to the store, for good.
    pub(crate) fn keep(&self, snapshot: Snapshot) -> Result<Rc<Snapshot>> {
        self.store.put(&snapshot)?;
        Ok(self.remember(snapshot))
    }

    /// The state now, over the same paths as `like`. Files unchanged since `earlier` go unread.
    pub(crate) fn capture(
        &self,
        purpose: Purpose,
        like: &Snapshot,
        earlier: &Snapshot,
    ) -> Result<Snapshot> {
        let (repo, store) = (&self.repo, &self.store);
        let capture = Capture {
            repo,
            store,
            purpose,
            earlier,
            uncovered: &like.uncovered,
            nested: &like.nested,
        };
        Ok(Snapshot {
            records: self.record_count()?,
            ..capture.take()?
        })
    }

    /// The newest snapshot, as a cache of what files hold. One that is damaged is no cache.
    pub(crate) fn newest(&self) -> Rc<Snapshot> {
        let newest = self
            .store
            .newest_snapshot()
            .and_then(|id| self.snapshot(id).ok());
        let has_pack = |pack: &u64| self.store.dir.join(format!("packs/{pack}")).exists();
        newest
            .filter(|newest| newest.packs().iter().all(has_pack))
            .unwrap_or_default()
    }

    /// Takes the baseline and opens the phase. Returns the paths that are too large to cover.
    pub fn begin(
        &mut self,
        name: &str,
        pipeline: Option<&str>,
        staged: bool,
    ) -> Result<Vec<String>> {
        let open = self.phase()?;
        if let Some(open) = open.as_ref().filter(|open| !open.reopened) {
            return self.begin_again(name, open);
        }
        self.check_settled()?;
        if open.is_some() {
            self.end()?;
        }
        if staged {
            self.make_stage()?;
        }
        let not_whole = |error: Error| Error {
            message: format!(
                "the baseline cannot be taken whole, so the phase did not start: {}",
                error.message
            ),
            ..error
        };
        let like = Snapshot {
            uncovered: uncovered(&self.repo, &self.settings.protect).map_err(not_whole)?,
            ..Snapshot::default()
        };
        let baseline = self.capture(Purpose::Baseline, &like, &self.newest());
        let baseline = baseline
            .and_then(|baseline| self.keep(baseline))
            .map_err(not_whole)?;
        self.open(&Open {
            name: name.to_owned(),
            began: record::now(),
            start: baseline.refs.commit().map(str::to_owned),
            done: Vec::new(),
            pipeline: pipeline.map(str::to_owned),
            staged,
            reopened: false,
            email: self
                .settings
                .email
                .clone()
                .or_else(|| self.committer_email()),
            baseline: baseline.id,
            pending: None,
        })?;
        Ok(baseline.uncovered.iter().map(|path| shown(path)).collect())
    }

    /// A `begin` that was killed after its last write succeeds when run again; no other does.
    fn begin_again(&self, name: &str, open: &Open) -> Result<Vec<String>> {
        if let Ok(baseline) = self.snapshot(open.baseline)
            && open.name == name
            && open.pending.is_none()
            && self
                .capture(Purpose::Look, &baseline, &baseline)?
                .same_state(&baseline)
        {
            self.open(open)?;
            return Ok(baseline.uncovered.iter().map(|path| shown(path)).collect());
        }
        Err(
            Error::refused(format!("the phase `{}` is still open", open.name)).hint(
                "keep its work with `samrun phase end`, or undo it with `samrun phase rollback`",
            ),
        )
    }

    fn check_settled(&self) -> Result<()> {
        let refs = self.home.read_refs()?;
        if let Some(operation) = self.home.operation(&refs) {
            return Err(Error::refused(format!(
                "a {operation} is in progress, so the phase did not start"
            ))
            .hint("finish or abort it first; `git status` says how"));
        }
        self.check_unlocked(refs.branch())
    }

    pub(crate) fn check_unlocked(&self, branch: Option<&str>) -> Result<()> {
        self.repo.held_lock(branch).map_or(Ok(()), |lock| {
            Err(Error::refused(format!(
                "{} exists: a git is running, or crashed",
                lock.display()
            ))
            .hint("when no git is running, remove that file and try again"))
        })
    }

    fn committer_email(&self) -> Option<String> {
        let ident = self
            .repo
            .call(&["var", "GIT_COMMITTER_IDENT"])
            .text()
            .ok()?;
        Some(ident.split_once('<')?.1.split_once('>')?.0.to_owned())
    }

    /// Closes the phase, keeps its work, and returns its name. The baseline becomes a saved state,
    /// since even a phase that succeeded may have overwritten an ignored file.
    pub fn end(&mut self) -> Result<String> {
        let open = match (self.open_phase(), self.lost_phase()) {
            // Bad input here is a newer samrun's phase, which is not ours to drop.
            (Err(error), Some(lost)) if error.kind != ErrorKind::Input => {
                return self.close().map(|()| lost);
            }
            (open, _) => open?,
        };
        if let Ok(baseline) = self.snapshot(open.baseline)
            && !self.settings.rehearsal
            && !open.staged
        {
            self.save(&baseline, Reason::Baseline, &open, open.boundary(), None)?;
        }
        if open.staged {
            self.drop_stage(Some(&open))?;
        }
        self.close().map(|()| open.name)
    }

    /// The files that differ from the last commit of the phase, or from its baseline.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let boundary = self.snapshot(self.open_phase()?.boundary())?;
        let now = self.capture(Purpose::Look, &boundary, &boundary)?;
        Ok(self.artifacts(&boundary, &now))
    }
}
