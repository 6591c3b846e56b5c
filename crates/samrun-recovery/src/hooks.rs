//! The user's hooks: which there are, and the command that runs one as git would.

use crate::git::{CONFIG_HOOKS_SINCE, config_entries, is_true};
use crate::repo::{Repo, as_path, shown};
use samrun_core::Result;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the user's settings add to a commit.
pub(crate) struct Hooks<'a> {
    repo: &'a Repo,
    pub folder: PathBuf,
    /// The events that a `hook.NAME.event` names.
    configured: HashSet<String>,
    /// `commit.gpgSign`
    pub signs: bool,
}

pub(crate) fn is_executable(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}

impl<'a> Hooks<'a> {
    pub fn of(repo: &'a Repo) -> Result<Self> {
        let ask = |args: &[&str]| repo.git.call_with_settings(&repo.top, args);
        let keys = r"^(core\.hookspath|commit\.gpgsign|hook\..*\.event)$";
        // It exits 1 where none is set.
        let settings = ask(&["config", "-z", "--get-regexp", keys])
            .output()?
            .stdout;

        let mut hooks = Self {
            repo,
            folder: repo.common_dir.join("hooks"),
            configured: HashSet::new(),
            signs: false,
        };
        for (key, value) in config_entries(&settings) {
            match key {
                b"core.hookspath" => {
                    let folder = ask(&["rev-parse", "--git-path", "hooks"]).run()?;
                    hooks.folder = repo.top.join(as_path(folder.trim_ascii_end()));
                }
                b"commit.gpgsign" => hooks.signs = is_true(value),
                _ if repo.git.release() >= Some(CONFIG_HOOKS_SINCE) => {
                    hooks.configured.extend(value.map(shown));
                }
                _ => {}
            }
        }
        Ok(hooks)
    }

    pub fn has(&self, event: &str) -> bool {
        self.configured.contains(event) || is_executable(&self.folder.join(event))
    }

    /// Runs the event's hooks under these `KEY=VALUE` settings. Their arguments may follow.
    pub fn command(&self, event: &str, settings: &[&str]) -> Command {
        let mut command = self.repo.git.command(&self.repo.top);
        for setting in settings {
            command.args(["-c", setting]);
        }

        if self.configured.contains(event) {
            command.args(["hook", "run", "--ignore-missing", event, "--"]);
        } else {
            // An alias gets the environment that a hook does, also from a git without `hook run`.
            // The `:;` makes git use a shell, which also runs a hook that has no `#!` line.
            command.args(["-c", "alias.samrun-hook=!:; exec", "samrun-hook"]);
            command.arg(self.folder.join(event));
        }
        command
    }
}
