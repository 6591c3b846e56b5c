//! Turns a gated index into HEAD's commit, under git's lock.
//!
//! This takes the steps of `git commit` one by one, hooks and signing included. `git commit` itself
//! would commit whatever a hook staged unjudged, could not be told which HEAD to expect, and would
//! hand the spare index to the `post-commit` hook and to maintenance, which prunes by it.

use super::notes;
use super::select::Selection;
use super::separate::Before;
use super::task::{NewHead, NoCommit, Outcome, Request, Task};
use crate::candidate::Candidate;
use crate::hooks::Hooks;
use crate::index::{Index, IndexLock, SKIP_WORKTREE};
use crate::refs::Refs;
use crate::repo::{Repo, shown};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The hooks that see the spare index, in the order in which they run.
const EARLY_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/// Keeps a git that such a hook starts from tidying the repository by the spare index.
const SPARE_SETTINGS: [&str; 3] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.splitIndex=false",
];

/// Why no commit is made.
enum Stop {
    NoCommit(NoCommit),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) struct Finish<'a, 'r> {
    repo: &'a Repo,
    task: &'a Task<'a>,
    before: &'a Before<'a>,
    selection: Selection,
    /// The commit's other parents.
    merged: Vec<String>,
    spare: Index<'a>,
    request: &'a mut Request<'r>,
    hooks: Hooks<'a>,
    /// The commit that HEAD must still be at.
    head: Option<&'a str>,
    notes: Vec<String>,
}

pub(super) fn moved(what: &str) -> Error {
    Error::refused(format!(
        "{what} moved while the task's commit was being checked, so nothing was committed"
    ))
    .hint("look at `git status` and `git log`, then commit the task again")
}

/// Stops unless HEAD is on the branch that it is on in `refs`, and at `commit`.
pub(super) fn check_head(repo: &Repo, refs: &Refs, commit: Option<&str>) -> Result<()> {
    let now = repo.read_refs()?;
    if now.branch() == refs.branch() && now.commit() == commit {
        Ok(())
    } else {
        Err(moved("HEAD"))
    }
}

impl<'a, 'r> Finish<'a, 'r> {
    pub fn new(
        before: &'a Before<'a>,
        selection: Selection,
        merged: Vec<String>,
        spare: Index<'a>,
        request: &'a mut Request<'r>,
    ) -> Result<Self> {
        Ok(Self {
            repo: spare.repo,
            task: before.task,
            before,
            selection,
            merged,
            hooks: Hooks::of(spare.repo)?,
            spare,
            request,
            head: before.task.refs.commit(),
            notes: Vec::new(),
        })
    }

    pub fn run(mut self, lock: IndexLock) -> Result<Outcome<NewHead>> {
        let task = self.task;
        let folds = task.refs.commit() != task.parent();
        if folds || !self.selection.unstaged.is_empty() {
            (self.request.before_replacing)()?;
        }
        if folds {
            self.note_folded()?;
        }

        let is_dirty = !task.published || !self.spare.staged(task.parent())?.is_empty();
        let mut commit = task.refs.commit().unwrap_or_default().to_owned();
        if is_dirty {
            commit = match self.commit() {
                Ok(commit) => commit,
                Err(stop) => return self.give_up(stop),
            };
        }
        self.replace_index(&commit)?;
        // What `merge --squash` and `cherry-pick -n` leave would open the user's next message.
        for name in ["SQUASH_MSG", "MERGE_MSG"] {
            let _ = fs::remove_file(self.repo.git_dir.join(name));
        }
        drop(lock);

        let mut index_is_head = self.before.index_is_parent();
        if is_dirty && self.hooks.has("post-commit") {
            // As in git, its failure changes nothing. It may have amended or staged, though.
            let hook = self.hooks.command("post-commit", &[]);
            if let Err(Stop::Error(error)) = self.attend(hook, "the post-commit hook") {
                return Err(error);
            }
            commit = self.repo.head_commit()?.unwrap_or(commit);
            index_is_head = false;
        }

        self.notes.extend(notes::of(&self.selection));
        Ok(Ok(NewHead {
            commit,
            index_is_head,
            notes: self.notes,
        }))
    }

    /// Gives the task its own commits back, if they were taken off HEAD for the hooks.
    fn give_up(&mut self, stop: Stop) -> Result<Outcome<NewHead>> {
        let returned = self.move_head(self.task.refs.commit());
        match stop {
            Stop::NoCommit(why) => returned.map(|()| Err(why)),
            Stop::Error(error) => Err(error),
        }
    }

    fn parents(&self) -> impl Iterator<Item = &str> {
        let merged = self.merged.iter().map(String::as_str);
        self.task.parent().into_iter().chain(merged)
    }

    fn note_folded(&mut self) -> Result<()> {
        let Some(tip) = self.task.refs.commit() else {
            return Ok(());
        };
        let mut log = self.repo.call(&["log", "--reverse", "--format=%h %s", tip]);
        for parent in self.parents() {
            log = log.arg(format!("^{parent}"));
        }

        let commits = log.arg("--").text()?;
        let note = notes::naming("folded into this commit", commits.lines());
        self.notes.extend(note);
        Ok(())
    }

    /// Makes the commit and moves HEAD to it.
    fn commit(&mut self) -> Result<String, Stop> {
        let mut message = tidied(self.request.message.as_bytes());
        if EARLY_HOOKS.iter().any(|hook| self.hooks.has(hook)) {
            message = self.run_early_hooks(&message)?;
        }
        let commit = self.write_commit(&message)?;

        let subject = shown(&message);
        let reason = format!("commit: {}", subject.lines().next().unwrap_or_default());
        let expected = self.head.unwrap_or_default();
        let update = ["update-ref", "-m", &reason, "HEAD", &commit, expected];
        crate::crash::point();
        let updated = if self.hooks.has("reference-transaction") {
            let mut command = self.repo.git.command(&self.repo.top);
            command.args(update);
            self.run_hook(command, "reference-transaction")
        } else {
            self.repo.call(&update).run().map(drop).map_err(Stop::from)
        };

        if let Err(stop) = updated {
            check_head(self.repo, self.task.refs, self.head)?;
            return Err(stop);
        }
        Ok(commit)
    }

    /// Returns the message as the hooks leave it.
    fn run_early_hooks(&mut self, message: &[u8]) -> Result<Vec<u8>, Stop> {
        // A hook finds the commit's changes by comparing the index with HEAD.
        self.move_head(self.task.parent())?;
        let gated = self.spare.staged(self.task.parent())?;
        let file = self.repo.git_dir.join("COMMIT_EDITMSG");
        fs::write(&file, message).cannot("write", &file)?;

        let pack = self.pack_staged_blobs()?;
        let ran = self.run_each_early_hook(&file);
        if let Some(pack) = pack {
            let pack = File::open(&pack).cannot("open", &pack)?;
            let unpack = self.repo.call(&["unpack-objects", "-q"]);
            unpack.input_file(pack).run()?;
        }
        ran?;

        let policy = self.request.overlap;
        let changed = self
            .selection
            .review_hook(self.before, &self.spare, gated, policy)?;
        if let Some(note) = notes::naming("a git hook changed what is committed", &changed) {
            self.notes.push(note);
            let base = self.task.start_refs.commit();
            let candidate = Candidate::new(self.spare.clone(), base, self.task.parent());
            if !(self.request.gate)(&candidate)? {
                return Err(Stop::NoCommit(NoCommit::Refused(None)));
            }
        }

        check_head(self.repo, self.task.refs, self.head)?;
        Ok(tidied(&fs::read(&file).cannot("read", &file)?))
    }

    fn run_each_early_hook(&self, message_file: &Path) -> Result<(), Stop> {
        let ident = self.repo.call(&["var", "GIT_AUTHOR_IDENT"]).text();
        let ident = ident.map_err(|error| Stop::NoCommit(NoCommit::Broken(error.message)))?;
        let (name, rest) = ident.split_once(" <").unwrap_or_default();
        let (email, date) = rest.split_once("> ").unwrap_or_default();

        let file = message_file.as_os_str();
        let arguments: [&[&OsStr]; 3] = [&[], &[file, "message".as_ref()], &[file]];
        for (event, arguments) in EARLY_HOOKS.into_iter().zip(arguments) {
            if self.hooks.has(event) {
                let mut hook = self.hooks.command(event, &SPARE_SETTINGS);
                hook.args(arguments)
                    .env("GIT_INDEX_FILE", &self.spare.file)
                    .env("GIT_EDITOR", ":")
                    .env("GIT_AUTHOR_NAME", name)
                    .env("GIT_AUTHOR_EMAIL", email)
                    .env("GIT_AUTHOR_DATE", format!("@{date}"));
                self.run_hook(hook, event)?;
            }
        }
        Ok(())
    }

    /// To a hook that runs `git gc`, what only the real index holds looks like garbage.
    fn pack_staged_blobs(&self) -> Result<Option<PathBuf>> {
        let staged = self.before.staged.values();
        let separated = self.selection.separated.values().map(|file| &file.index);
        let ids: String = staged
            .filter_map(|entry| entry.new.as_ref())
            .chain(separated)
            .filter(|version| !version.is_submodule())
            .map(|version| format!("{}\n", version.id))
            .collect();
        if ids.is_empty() {
            return Ok(None);
        }

        let pack = self.repo.call(&["pack-objects", "-q", "--window=0"]);
        let scratch = self.task.scratch;
        let name = pack.arg(scratch.join("staged")).input(ids).text()?;
        Ok(Some(scratch.join(format!("staged-{name}.pack"))))
    }

    fn write_commit(&self, message: &[u8]) -> Result<String, Stop> {
        if message.is_empty() {
            let refusal = "a git hook emptied the commit's message".to_owned();
            return Err(Stop::NoCommit(NoCommit::Refused(Some(refusal))));
        }
        let file = self.task.scratch.join("message");
        fs::write(&file, message).cannot("write", &file)?;

        let tree = self.spare.write_tree()?;
        let mut command = self.repo.git.command(&self.repo.top);
        command.args(["-c", "i18n.commitEncoding=UTF-8", "commit-tree", &tree]);
        command.arg("-F").arg(&file);
        for parent in self.parents() {
            command.args(["-p", parent]);
        }
        if self.hooks.signs {
            command.arg("-S");
        }

        match self.attend(command, "signing the commit")? {
            Ok(id) => Ok(id),
            Err(said) => {
                let why = format!("git commit failed: {said}");
                Err(Stop::NoCommit(NoCommit::Broken(why)))
            }
        }
    }

    fn run_hook(&self, command: Command, event: &str) -> Result<(), Stop> {
        match self.attend(command, &format!("the {event} hook"))? {
            Ok(_) => Ok(()),
            Err(said) => {
                let refusal = format!("a git hook refused the commit: {said}");
                Err(Stop::NoCommit(NoCommit::Refused(Some(refusal))))
            }
        }
    }

    /// Runs what may run the user's programs. Gives its output, or all that it said as it failed.
    fn attend(&self, mut command: Command, what: &str) -> Result<Result<String, String>, Stop> {
        // Files and not pipes, which a hook's background child could hold open for ever.
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.task.scratch.join(name));
        command
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).cannot("create", &stdout)?)
            .stderr(File::create(&stderr).cannot("create", &stderr)?);
        let status = (self.request.attend)(command)?;

        let output = fs::read(&stdout).cannot("read", &stdout)?;
        if status.is_some_and(|status| status.success()) {
            return Ok(Ok(shown(output.trim_ascii_end())));
        }

        let errors = fs::read(&stderr).cannot("read", &stderr)?;
        let said = shown([output, errors].concat().trim_ascii_end());
        if status.is_none() {
            let why = format!("{what} did not end in time: {said}");
            return Err(Stop::NoCommit(NoCommit::Broken(why)));
        }
        Ok(Err(said))
    }

    /// Moves HEAD only if it is still where it is expected.
    fn move_head(&mut self, to: Option<&'a str>) -> Result<()> {
        if self.head == to {
            return Ok(());
        }

        let update = self.repo.call(&["update-ref", "-m", "samrun: fold"]);
        let update = match to {
            Some(commit) => update.arg("HEAD").arg(commit),
            None => update.arg("-d").arg("HEAD"),
        };
        crate::crash::point();
        update.arg(self.head.unwrap_or_default()).run()?;
        self.head = to;
        Ok(())
    }

    /// The new index is the commit, with the user's staged changes on top.
    fn replace_index(&self, commit: &str) -> Result<()> {
        let index = if self.before.index_is_parent() {
            &self.spare
        } else {
            self.advance_start_index(commit)?
        };
        for path in self.selection.separated.keys() {
            let entry = self.before.listing.tracked.get(path);
            if let Some(flag) = entry.and_then(|entry| entry.flag) {
                index.flag(flag, [path])?;
            }
        }
        index.flag(SKIP_WORKTREE, &self.selection.skipped)?;
        index.flag("--no-skip-worktree", &self.selection.unskipped)?;

        if index.file.exists() {
            let real = Index::of(self.repo).file;
            crate::crash::point();
            fs::rename(&index.file, &real).cannot("replace", &real)?;
        }
        Ok(())
    }

    fn advance_start_index(&self, commit: &str) -> Result<&Index<'a>> {
        let index = &self.before.index;
        let stale = index.staged(Some(commit))?;

        let mut entries = Vec::new();
        for entry in &stale {
            let path = entry.path.as_slice();
            if !self.before.staged.contains_key(path) || self.selection.holds(path) {
                entries.push((path, entry.old.as_ref()));
            }
        }
        index.set(entries)?;

        let separated = self.selection.separated.iter();
        index.set(separated.map(|(path, file)| (path.as_slice(), Some(&file.index))))?;

        // An entry that was set has no times, and would show as modified until then.
        let refresh = ["update-index", "-q", "--ignore-submodules", "--refresh"];
        index.call(&refresh).run()?;
        Ok(index)
    }
}

/// A message as `git commit --cleanup=whitespace` leaves it.
fn tidied(message: &[u8]) -> Vec<u8> {
    let mut tidy = Vec::new();
    let mut after_blank = false;
    for line in message.split(|&byte| byte == b'\n') {
        let line = line.trim_ascii_end();
        if !line.is_empty() {
            if after_blank && !tidy.is_empty() {
                tidy.push(b'\n');
            }
            tidy.extend_from_slice(line);
            tidy.push(b'\n');
        }
        after_blank = line.is_empty();
    }
    tidy
}
