//! One case's surroundings: a folder, a private HOME, a cleared environment and a model of its own.
//!
//! Every process of a case starts through `Sandbox::bash`.

use super::install;
use super::model::Model;
use super::namespace::Namespace;
use super::program::Program;
use super::slots::Slot;
use crate::project;
use anyhow::{Context, Result, ensure};
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Codex may write anywhere under `/tmp` and cannot see `/dev/shm`. A real project is in neither.
const PARENT: &str = "/var/tmp";

/// Stands first on PATH under the program's name. It notes each start, by which the model tells one
/// attempt from the next.
const LAUNCHER: &str = r#"#!/bin/sh
echo $$ >>"${0%/*}/../tmp/starts"
exec "${0%/*}/pinned" "$@"
"#;

/// What all sandboxes share. There is none outside the namespace.
pub struct Tools {
    installed: PathBuf,
    /// The programs that are linked into each sandbox's PATH, by name.
    links: [(&'static str, PathBuf); 3],
    _namespace: Namespace,
}

impl Tools {
    pub fn find(installed: PathBuf, namespace: Namespace) -> Result<Self> {
        let git = project::find("git").context("git is not installed")?;
        // The interpreter itself: a version manager's stand-in needs the real HOME.
        let node = project::output(Command::new("node").args(["-p", "process.execPath"]))?;

        Ok(Self {
            installed,
            links: [
                ("git", git),
                ("node", node.trim().into()),
                ("samrun", project::samrun()?),
            ],
            _namespace: namespace,
        })
    }
}

pub struct Sandbox {
    pub program: Program,
    pub model: Model,
    variables: Vec<(&'static str, String)>,
    folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn new(program: Program, tools: &Tools, slot: Slot) -> Result<Self> {
        let folder = tempfile::TempDir::with_prefix_in("samrun-agents-", PARENT)?;
        let top = folder.path();
        for name in ["bin", "home", "project", "tmp"] {
            std::fs::create_dir(top.join(name))?;
        }

        let bin = top.join("bin");
        for (name, target) in &tools.links {
            symlink(target, bin.join(name))?;
        }
        symlink(
            install::executable(program, &tools.installed),
            bin.join("pinned"),
        )?;
        let launcher = bin.join(program.name());
        project::write(&launcher, LAUNCHER)?;
        std::fs::set_permissions(&launcher, Permissions::from_mode(0o755))?;

        project::write(&top.join("tmp/starts"), "")?;
        project::write(&top.join("home/.gitconfig"), project::GIT_CONFIG)?;
        let model = Model::start(program, top.join("tmp/starts"), slot)?;
        let variables = program.configure(&top.join("home"), &model.url)?;

        Ok(Self {
            program,
            model,
            variables,
            folder,
        })
    }

    /// A path from the sandbox's top, which holds `home` and `project`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Runs a script in the project, and adds what it printed to the sandbox's `transcript`.
    pub fn bash(&self, script: &str) -> Result<Output> {
        let path = [self.path("bin"), "/usr/bin".into(), "/bin".into()];
        let output = Command::new("/usr/bin/timeout")
            .args(["--foreground", "--kill-after=10s", "20m"])
            .args(["bash", "-e", "-o", "pipefail", "-c", script])
            .current_dir(self.path("project"))
            .env_clear()
            .env("PATH", std::env::join_paths(path)?)
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("CLAUDE_CODE_TMPDIR", self.path("tmp"))
            .env("LANG", "C.UTF-8")
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .output()
            .context("cannot start `timeout`")?;

        let mut transcript = std::fs::File::options()
            .append(true)
            .create(true)
            .open(self.path("transcript"))?;
        for part in [
            format!("$ {script}\n").as_bytes(),
            &output.stdout,
            &output.stderr,
        ] {
            std::io::Write::write_all(&mut transcript, part)?;
        }
        Ok(output)
    }

    /// The standard output of a script that must succeed.
    pub fn output(&self, script: &str) -> Result<String> {
        let output = self.bash(script)?;
        ensure!(
            output.status.success(),
            "`{script}` ended with {}: {}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Fails unless the script succeeds and prints exactly `expected`.
    pub fn expect(&self, script: &str, expected: &str) -> Result<()> {
        let found = self.output(script)?;
        ensure!(
            found == expected,
            "`{script}` printed {found:?}, not {expected:?}"
        );
        Ok(())
    }

    /// Leaves the folder for a person to look at.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}
