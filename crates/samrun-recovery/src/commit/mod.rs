//! One commit for a task: its own changes, gated, on top of the last task's.
//!
//! The commit is built in a spare index from the snapshot at the task's start, so the user's index
//! and work tree are untouched until it exists. If samrun is killed after that, the next try finds
//! a commit that the task seems to have made, and folds it like any other.

pub(crate) mod index;
mod select;

use crate::export::export;
use crate::gate::{Gate, Verdict};
use crate::history::Journey;
use crate::phase::{Done, Open, Recovery};
use crate::repo::{as_path, shown};
use crate::saved::Reason;
use crate::snapshot::{Area, Change, Purpose, Snapshot, write_entry};
use samrun_core::error::Cannot;
use samrun_core::text::{DOCUMENT_LIMIT, one_line};
use samrun_core::{Error, Result};
use samrun_sam::gate::Finding;
use samrun_sam::stage::ARTIFACT_DIRS;
use select::{Selection, Selector};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

pub struct TaskCommit<'a, 'g> {
    pub task: &'a str,
    /// The subject and body, in place of the usual subject.
    pub message: Option<&'a str>,
    pub allow_empty: bool,
    /// A person has decided that files with both the task's and their own edits go in whole.
    pub include_overlap: bool,
    pub gate: Gate<'g>,
    /// Runs `git commit`; `None` means that it was stopped.
    pub attend: &'a dyn Fn(Command) -> Result<Option<ExitStatus>>,
}

pub enum Committed {
    /// The commit, and the gate's warnings.
    Done(Done, Vec<Finding>),
    /// Nothing to commit; this many ignored files changed.
    Empty(usize),
    /// The gate, or one of the user's hooks, refused.
    Refused(Verdict),
    /// The task left something that cannot be committed.
    Broken(String),
}

/// What a task left, and where it started.
struct Work<'a> {
    open: &'a Open,
    start: &'a Snapshot,
    now: Snapshot,
    scratch: &'a Path,
}

impl Recovery {
    /// Gates and commits what changed since the last task. A refusal (the error) needs a person.
    pub fn commit(&self, mut request: TaskCommit) -> Result<Committed> {
        let mut open = self.open_phase()?;
        if open.pending.is_some() {
            return Err(Error::refused("a rollback of this phase is unfinished")
                .hint("run `samrun phase rollback` again"));
        }
        let start = self.snapshot(open.boundary())?;
        self.check_unlocked(start.refs.branch())?;
        let now = self.capture(Purpose::Save, &start, &start)?;
        self.store
            .return_objects(&self.repo, &start.objects, &now.objects)?;
        if let Some(operation) = self.repo.operation(&now.refs) {
            return Ok(Committed::Broken(format!(
                "the task left a {operation} unfinished"
            )));
        }
        let scratch = self.store.scratch()?;
        let work = Work {
            open: &open,
            start: &start,
            now,
            scratch: scratch.path(),
        };
        if let Some(branch) = self.strayed(&work) {
            return Ok(Committed::Broken(format!(
                "the task switched to {branch}, which does not continue the phase"
            )));
        }
        let committed = self.commit_work(&work, &mut request)?;
        if let Committed::Done(done, _) = &committed
            && done.after != open.boundary()
        {
            open.done.push(done.clone());
            self.write_phase(&open)?;
        }
        Ok(committed)
    }

    /// A task may go on in a new branch, but folding onto an older one would rewrite that.
    fn strayed(&self, work: &Work) -> Option<String> {
        let (start, now) = (&work.start.refs, &work.now.refs);
        let continues = |branch| {
            start
                .all
                .get(branch)
                .is_none_or(|tip| Some(tip.as_str()) == start.commit())
        };
        let stays =
            start.head == now.head || now.branch().map_or(start.branch().is_none(), continues);
        (!stays).then(|| now.branch().unwrap_or("a detached HEAD").to_owned())
    }

    /// A copy of the index as the task found it.
    fn start_index(&self, work: &Work, name: &str) -> Result<PathBuf> {
        let copy = work.scratch.join(name);
        let saved = work.start.find(Area::Own, b"index");
        saved
            .map_or(Ok(()), |index| write_entry(&copy, index, true, &self.store))
            .cannot("write", &copy)?;
        Ok(copy)
    }

    fn commit_work(&self, work: &Work, request: &mut TaskCommit) -> Result<Committed> {
        let (repo, start, now) = (&self.repo, work.start, &work.now);
        let index = self.start_index(work, "index")?;
        let listing = index::list(repo, &index)?;
        if let Some(path) = &listing.unmerged {
            return Err(
                Error::refused(format!("{path} was unmerged before the task began"))
                    .hint("resolve that conflict, then begin again"),
            );
        }
        let staged = match work.open.done.last().is_some_and(|done| done.index_is_head) {
            true => Vec::new(),
            false => index::staged(repo, &index, start.refs.commit())?,
        };
        let index_hash =
            |state: &Snapshot| state.find(Area::Own, b"index").map(|index| index.blob.hash);
        let left = (index_hash(now).is_some() && index_hash(start) != index_hash(now))
            .then(|| index::list(repo, &repo.git_dir.join("index")))
            .transpose()?;
        let selector = Selector {
            recovery: self,
            scratch: work.scratch,
            start: &listing,
            staged: staged
                .iter()
                .map(|staged| (staged.path.as_slice(), staged))
                .collect(),
            left: left.as_ref(),
        };
        let mut changes = now.file_changes(start);
        changes.retain(|change| !self.is_kept(change.path));
        let mut selection = selector.select(&changes, |path| {
            now.find(Area::Work, path)
                .is_some_and(|entry| entry.has_bytes())
        })?;
        self.settle_overlaps(&mut selection, request.include_overlap)?;
        let moved = now.refs.commit() != start.refs.commit();
        let published = moved && self.is_published(work)?;
        if selection.paths().next().is_none() && !published {
            let again = work
                .open
                .done
                .last()
                .filter(|done| done.task == request.task && !moved);
            match again {
                // The same command, run again after it had finished.
                Some(done) if work.open.pipeline.is_none() => {
                    return Ok(Committed::Done(done.clone(), Vec::new()));
                }
                _ if !request.allow_empty => return Ok(Committed::Empty(selection.ignored)),
                _ => {}
            }
        }

        let parent = if published {
            now.refs.commit()
        } else {
            start.refs.commit()
        };
        let index_is_head = staged.is_empty() && !published;
        if !index_is_head {
            repo.call(&["read-tree", "--no-sparse-checkout"])
                .arg(if parent.is_some() {
                    "--reset"
                } else {
                    "--quiet"
                })
                .arg(parent.unwrap_or("--empty"))
                .index(&index)
                .run()?;
        }
        if let Err(error) = self.stage(&index, &selection, |file| &file.commit) {
            return Ok(Committed::Broken(error.message));
        }
        let verdict = self.gate_selection(&selection, &index, parent, &mut request.gate)?;
        if !verdict.passed() {
            return Ok(Committed::Refused(verdict));
        }
        if published {
            self.check_only_own(work, &selection)?;
        }
        let fold = moved && !published;
        // The index is about to be replaced, and may hold the only copy of something.
        if fold || selector.unstages(&selection) {
            self.save(
                &*self.keep(now.clone())?,
                Reason::Fold,
                work.open,
                start.id,
                Some(request.task),
            )?;
        }
        if (!published || !index::staged(repo, &index, parent)?.is_empty())
            && let Some(refused) = self.make_commit(work, request, &index, fold)?
        {
            return Ok(refused);
        }

        let real = if index_is_head {
            index
        } else {
            self.start_index(work, "real")?
        };
        if !index_is_head {
            self.stage(&real, &selection, |file| &file.index)?;
            // A hook may have added to the commit, which must not show as the user's undoing of it.
            index::match_head(repo, &real, |path| selector.staged.contains_key(path))?;
        }
        for file in &selection.separated {
            if let Some(flag) = listing
                .tracked
                .get(file.change.path)
                .and_then(|entry| entry.flag)
            {
                index::flag(repo, &real, flag, file.change.path)?;
            }
        }
        if real.exists() {
            crate::crash::point();
            fs::rename(&real, repo.git_dir.join("index"))
                .cannot("replace", repo.git_dir.join("index"))?;
        }
        let after = self.keep(self.capture(Purpose::Save, start, now)?)?;
        let commit = after.refs.commit().unwrap_or_default().to_owned();
        let done = Done {
            task: request.task.to_owned(),
            commit,
            before: start.id,
            after: after.id,
            index_is_head,
        };
        Ok(Committed::Done(done, verdict.findings))
    }

    /// SAM's artifacts are the pipeline's, even after a person edits them at a gate. The state file
    /// stays out, so that an uncommitted failure record blocks no later phase.
    fn settle_overlaps(&self, selection: &mut Selection, include: bool) -> Result<()> {
        let mut stuck = Vec::new();
        for change in std::mem::take(&mut selection.overlaps) {
            let path = as_path(change.path);
            if include
                || ARTIFACT_DIRS
                    .iter()
                    .any(|dir| path.starts_with(dir) && change.new.is_some())
            {
                selection.take(change);
            } else if path != self.state_file() || change.new.is_none() {
                stuck.push(shown(change.path));
            }
        }
        if stuck.is_empty() {
            return Ok(());
        }
        let found = "the task changed your uncommitted work, and the two cannot be told apart";
        Err(
            Error::refused(format!("{found}: {}", stuck.join(", "))).hint(
                "`samrun phase rollback` brings yours back; \
             `samrun phase commit TASK --include-overlap` commits those files as they are",
            ),
        )
    }

    /// Commits that are pushed, or someone else's, are never folded.
    fn is_published(&self, work: &Work) -> Result<bool> {
        let journey = Journey::new(&self.repo, work.start, &work.now)?;
        Ok(journey
            .obstacle(&journey.commits()?, work.open.email.as_deref())?
            .is_some())
    }

    fn check_only_own(&self, work: &Work, selection: &Selection) -> Result<()> {
        let index = work.scratch.join("published");
        self.repo.call(&["read-tree", "HEAD"]).index(&index).run()?;
        let own: std::collections::HashSet<_> = selection.paths().collect();
        let changed = index::staged(&self.repo, &index, work.start.refs.commit())?;
        let is_users = |staged: &&index::Staged| {
            let mixed = selection
                .separated
                .iter()
                .find(|file| file.change.path == staged.path);
            !own.contains(staged.path.as_slice())
                || mixed.is_some_and(|file| Some(&file.commit) != staged.new.as_ref())
        };
        changed.iter().find(is_users).map_or(Ok(()), |staged| {
            Err(Error::refused(format!(
                "the task published a commit that holds your uncommitted {}",
                shown(&staged.path)
            ))
            .hint("decide whether it may stay public, then run `samrun phase end`"))
        })
    }

    fn stage(
        &self,
        index: &Path,
        selection: &Selection,
        version: impl for<'s> Fn(&'s select::Separated) -> &'s index::Version,
    ) -> Result<()> {
        let whole: Vec<_> = selection.whole.iter().map(|change| change.path).collect();
        let separated = selection
            .separated
            .iter()
            .map(|file| (file.change.path, version(file)));
        let pointers = selection
            .pointers
            .iter()
            .map(|(path, version)| (*path, version));
        index::remove(&self.repo, index, &selection.removed)?;
        index::add(&self.repo, index, &whole)?;
        index::set(&self.repo, index, separated.chain(pointers))
    }

    fn gate_selection(
        &self,
        selection: &Selection,
        index: &Path,
        parent: Option<&str>,
        gate: &mut Gate,
    ) -> Result<Verdict> {
        let bytes =
            |entry: &crate::snapshot::Entry| self.store.read_blob(&entry.blob, DOCUMENT_LIMIT);
        let is_file = |change: &Change| change.new.is_some_and(|new| new.git_mode() != "120000");
        let whole = selection.whole.iter().map(|change| (change, None));
        let separated = selection
            .separated
            .iter()
            .map(|file| (&file.change, Some(&file.commit.id)));
        let mut findings = Vec::new();
        for (change, object) in whole.chain(separated).filter(|(change, _)| is_file(change)) {
            let new = match object {
                Some(id) => self.repo.call(&["cat-file", "blob", id]).run()?,
                None => change.new.map(bytes).transpose()?.unwrap_or_default(),
            };
            let old = change.old.map(bytes).transpose()?;
            findings.extend(gate.judge(&self.repo.top, &shown(change.path), &new, old.as_deref()));
        }
        gate.conclude(findings, |copy| export(&self.repo, index, parent, copy))
    }

    /// Runs `git commit` as the user would, hooks and signing included. Returns why it failed.
    fn make_commit(
        &self,
        work: &Work,
        request: &TaskCommit,
        index: &Path,
        fold: bool,
    ) -> Result<Option<Committed>> {
        let move_head = |to: Option<&str>| match to {
            Some(commit) => self
                .repo
                .call(&["update-ref", "-m", "samrun: fold", "HEAD", commit])
                .run(),
            None => self.repo.call(&["update-ref", "-d", "HEAD"]).run(),
        };
        if fold {
            move_head(work.start.refs.commit())?;
        }
        let (phase, task) = (one_line(&work.open.name), one_line(request.task));
        let subject = request
            .message
            .map_or_else(|| format!("chore({phase}): {task}"), str::to_owned);
        let message = format!("{subject}\n\nSam-Phase: {phase}\nSam-Task: {task}\n");
        // A file and not a pipe, which a hook's background child could hold open for ever.
        let said = work.scratch.join("said");
        let output = File::create(&said).cannot("create", &said)?;
        let mut commit = self.repo.git.command(&self.repo.top);
        commit.args([
            "commit",
            "--quiet",
            "--allow-empty",
            "--cleanup=whitespace",
            "-m",
            &message,
        ]);
        commit.env("GIT_INDEX_FILE", index).stdin(Stdio::null());
        commit
            .stdout(output.try_clone().cannot("open", &said)?)
            .stderr(output);
        let status = (request.attend)(commit)?;
        if status.is_some_and(|status| status.success()) {
            return Ok(None);
        }
        if fold {
            move_head(work.now.refs.commit())?;
        }
        let said = shown(&fs::read(&said).cannot("read", &said)?)
            .trim_end()
            .to_owned();
        // Git exits 1 when a hook refuses, and 128 when it cannot sign or has no identity.
        Ok(Some(match status {
            None => Committed::Broken(format!(
                "git commit or one of its hooks did not end in time: {said}"
            )),
            Some(status) if status.code() == Some(1) => Committed::Refused(Verdict {
                findings: Vec::new(),
                refusal: Some(format!("a git hook refused the commit: {said}")),
            }),
            Some(status) => Committed::Broken(format!("git commit failed ({status}): {said}")),
        }))
    }
}
