//! What a command sees, and how a script is started.

use super::Slot;
use crate::plan::toolchain::search_path;
use crate::plan::{Spec, Toolchain, Unit};
use crate::root::Root;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_recovery::{Git, LOCATION_VARIABLES};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

pub(crate) const EMAIL: &str = "samrun@example.invalid";
const DATE: &str = "1767225600 +0000";
/// Linux refuses an argument over 128 KiB.
const ARGUMENT_LIMIT: usize = 100_000;

const FIXED: [(&str, &str); 17] = [
    ("LC_ALL", "C"),
    ("TZ", "UTC0"),
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ALLOW_PROTOCOL", "file"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_ATTR_NOSYSTEM", "1"),
    ("GIT_MERGE_AUTOEDIT", "no"),
    ("GIT_AUTHOR_NAME", "samrun"),
    ("GIT_AUTHOR_EMAIL", EMAIL),
    ("GIT_AUTHOR_DATE", DATE),
    ("GIT_COMMITTER_NAME", "samrun"),
    ("GIT_COMMITTER_EMAIL", EMAIL),
    ("GIT_COMMITTER_DATE", DATE),
];

/// Whether a path is one of the project's own, which a unit gets only by declaring it.
pub(super) fn is_project_path(path: &Path, root: &Root) -> bool {
    root.dir.parent().is_some() && path.starts_with(&root.dir)
}

#[derive(Clone)]
pub(crate) struct Shell {
    bash: PathBuf,
    git: PathBuf,
    /// Later values win.
    env: Vec<(OsString, OsString)>,
    /// A rehearsal starts from nothing; a real pipeline from the user's environment.
    cleared: bool,
    /// A folder for the files that commands and samrun pass to each other.
    pub scratch: PathBuf,
}

impl Shell {
    /// The cleared environment, with nothing of any scenario in it.
    pub fn cleared(slot: &Slot, toolchain: &Toolchain, root: &Root) -> Self {
        let inherited = search_path();
        let inherited = std::env::split_paths(&inherited)
            .filter(|dir| dir.is_absolute() && !is_project_path(dir, root));
        let path = [slot.area.bin_dir(toolchain), slot.private.join("tools")]
            .into_iter()
            .chain(inherited);
        let env = FIXED
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let (bash, git) = (toolchain.bash.clone(), toolchain.git.clone());
        let mut shell = Self {
            bash,
            git,
            env,
            cleared: true,
            scratch: slot.private.clone(),
        };
        shell.set("PATH", std::env::join_paths(path).unwrap_or_default());
        // Without it, each bash looks the user up in the password database.
        shell.set("SHELL", &toolchain.bash);
        shell.set("HOME", slot.private.join("home"));
        shell.set("TMPDIR", slot.private.join("tmp"));
        // The empty first entry tells git that the path has no link to resolve.
        shell.set(
            "GIT_CEILING_DIRECTORIES",
            std::env::join_paths([Path::new(""), &slot.private]).unwrap_or_default(),
        );
        shell
    }

    pub fn of_unit(slot: &Slot, unit: &Unit, root: &Root) -> Self {
        let mut shell = Self::cleared(slot, &unit.toolchain, root);
        shell.add_scenario(&unit.name, &unit.spec);
        unit.matrix
            .iter()
            .for_each(|(name, value)| shell.set(name, value));
        shell
    }

    pub fn users_own(bash: PathBuf, scratch: &Path) -> Self {
        Self {
            bash,
            git: "git".into(),
            env: Vec::new(),
            cleared: false,
            scratch: scratch.to_owned(),
        }
    }

    pub fn add_scenario(&mut self, name: &str, spec: &Spec) {
        self.set("SAMRUN_UNIT", name);
        self.set("SAMRUN_ATTEMPT", "1");
        self.set("SAMRUN_INPUTS", self.scratch.join("inputs"));
        self.set("SAMRUN_ERROR_FILE", self.error_file());
        spec.scenario
            .env
            .iter()
            .for_each(|(name, value)| self.set(name, &value.value));
        spec.passed
            .iter()
            .chain(&spec.secrets)
            .for_each(|(name, value)| self.set(name, value));
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.into(), value.as_ref().to_owned()));
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.env
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.as_os_str())
    }

    pub fn error_file(&self) -> PathBuf {
        self.scratch.join("error")
    }

    /// Git, in the environment that commands have.
    pub fn git(&self) -> Git {
        Git {
            program: self.git.clone(),
            env: self.cleared.then(|| Arc::new(self.env.clone())),
        }
    }

    /// Bash with no arguments yet.
    pub fn bash(&self, dir: &Path) -> Command {
        let mut bash = Command::new(&self.bash);
        if self.cleared {
            bash.env_clear();
        } else {
            for name in LOCATION_VARIABLES {
                bash.env_remove(name);
            }
        }
        bash.current_dir(dir)
            .envs(self.env.iter().map(|(name, value)| (name, value)));
        bash
    }

    /// What goes before a script, on its first line so that bash counts lines as its author does.
    pub fn preamble(&self) -> &'static str {
        if self.cleared && crate::tree::umask() != 0o022 {
            "umask 022; "
        } else {
            ""
        }
    }

    /// Runs a script under `bash -e -o pipefail`.
    pub fn script(&self, script: &str, dir: &Path) -> Result<Command> {
        let (mut bash, script) = (self.bash(dir), format!("{}{script}", self.preamble()));
        bash.args(["-e", "-o", "pipefail"]);
        if script.len() < ARGUMENT_LIMIT {
            bash.args(["-c", &script, "bash"]);
        } else {
            let file = self.scratch.join("script");
            std::fs::write(&file, script).cannot("write", &file)?;
            bash.arg(file);
        }
        Ok(bash)
    }
}
