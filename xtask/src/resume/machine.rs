//! A CI machine of its own for each check: a private home, and none of the caller's settings, proxies
//! or caches.

use crate::project;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The programs that every machine has.
pub struct Toolbox {
    samrun: PathBuf,
    path: OsString,
}

impl Toolbox {
    pub fn find() -> Result<Self> {
        // The `cargo` on PATH may be rustup's, which finds no toolchain from a private home.
        let sysroot = project::output(Command::new("rustc").args(["--print", "sysroot"]))?;
        let inherited = std::env::var_os("PATH").context("PATH is not set")?;

        let mut folders = vec![Path::new(sysroot.trim()).join("bin")];
        folders.extend(std::env::split_paths(&inherited));

        Ok(Self {
            samrun: project::samrun()?,
            path: std::env::join_paths(folders)?,
        })
    }

    /// Where the program really is.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        std::env::split_paths(&self.path)
            .map(|folder| folder.join(name))
            .find(|file| file.is_file())
            .with_context(|| format!("`{name}` is not on PATH; install it"))
    }
}

/// A temporary home, whose `bin` is first on PATH. Scripts start in its folder `work`.
pub struct Machine {
    pub home: PathBuf,
    pub work: PathBuf,
    path: OsString,
    _temp: tempfile::TempDir,
}

/// How a script ended.
pub struct Ran {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub fn new(toolbox: &Toolbox) -> Result<Self> {
        let temp = tempfile::tempdir()?;
        let home = temp.path().canonicalize()?;
        let work = home.join("work");
        let bin = home.join("bin");

        std::fs::create_dir(&work)?;
        std::fs::create_dir(&bin)?;
        std::os::unix::fs::symlink(&toolbox.samrun, bin.join("samrun"))?;
        project::write(&home.join(".gitconfig"), project::GIT_CONFIG)?;

        let mut folders = vec![bin];
        folders.extend(std::env::split_paths(&toolbox.path));

        Ok(Self {
            home,
            work,
            path: std::env::join_paths(folders)?,
            _temp: temp,
        })
    }

    /// Runs a script, however it ends.
    pub fn try_run(&self, script: &str) -> Result<Ran> {
        let output = self.bash(script).output().context("cannot start bash")?;
        Ok(Ran {
            succeeded: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// Runs a script that must succeed, and returns its standard output.
    pub fn run(&self, script: &str) -> Result<String> {
        project::output(&mut self.bash(script))
    }

    fn bash(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(&self.work)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", &self.path)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("npm_config_update_notifier", "false")
            .env("npm_config_audit", "false");
        bash
    }
}
