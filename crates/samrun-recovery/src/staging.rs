//! `isolation = "worktree"`: a phase runs in a linked worktree, and reaches the user's only on success.

use crate::phase::{Open, Recovery};
use crate::repo::Repo;
use crate::saved::Reason;
use crate::snapshot::Purpose;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::path::PathBuf;

impl Recovery {
    fn stage_dir(&self) -> PathBuf {
        self.store.dir.join("stage")
    }

    /// Works in the staging worktree from now on, and says whether there is one.
    pub(crate) fn enter_stage(&mut self) -> bool {
        let stage = Repo::at(&self.stage_dir(), self.home.git.clone());
        stage.map(|stage| self.repo = stage).is_ok()
    }

    pub(crate) fn make_stage(&mut self) -> Result<()> {
        if self.home.head_commit()?.is_none() {
            let error = Error::input("a worktree needs a commit to start from");
            return Err(error.hint("make a first commit, or remove `isolation`"));
        }
        self.drop_stage(None)?;
        let add = self
            .home
            .call(&["worktree", "add", "--force", "--quiet", "--detach"]);
        add.arg(self.stage_dir()).arg("HEAD").run()?;
        self.repo = Repo::at(&self.stage_dir(), self.home.git.clone())?;
        Ok(())
    }

    /// Removes the staging worktree. With `unsaved`, what it holds is saved first.
    pub(crate) fn drop_stage(&mut self, unsaved: Option<&Open>) -> Result<()> {
        let dir = self.stage_dir();
        if self.enter_stage() {
            if let Some(open) = unsaved {
                let boundary = self.snapshot(open.boundary())?;
                let now = self.keep(self.capture(Purpose::Save, &boundary, &boundary)?)?;
                self.save(&now, Reason::Stage, open, open.baseline, None)?;
            }
            let admin = std::mem::replace(&mut self.repo, self.home.clone()).git_dir;
            if admin != self.home.common_dir {
                crate::remove_tree(&admin).cannot("remove", &admin)?;
            }
        }
        crate::remove_tree(&dir).cannot("remove", &dir)
    }

    /// Fast-forwards the user's work tree to the staged phase. It overwrites nothing, not even an
    /// ignored file; where it would have to, it is refused and the stage stays.
    pub fn promote(&self) -> Result<()> {
        let Some(commit) = self.repo.head_commit()? else {
            return Ok(());
        };
        let merge = [
            "-c",
            "merge.autoStash=false",
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
        ];
        let merged = self.home.call(&merge).arg(&commit).output()?;
        if merged.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&merged.stderr);
        let said: Vec<_> = said
            .lines()
            .filter(|line| !line.starts_with("hint:"))
            .map(str::trim)
            .collect();
        Err(Error::refused(format!(
            "the staged commit {commit:.12} cannot be fast-forwarded: {}",
            said.join(" ")
        ))
        .hint(format!(
            "move what is in its way or run `git merge {commit:.12}`, then apply again"
        )))
    }
}
