//! Checks the hook `samrun-gate` under the real pre-commit framework.

use crate::project;
use anyhow::Result;
use std::process::Command;

pub fn check() -> Result<()> {
    let samrun = project::samrun()?;
    let pre_commit = project::conda_forge("pre-commit", None)?;
    let folder = tempfile::tempdir()?;

    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let first = [samrun, pre_commit].map(|program| program.with_file_name(""));
    let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)))?;

    project::run(
        Command::new("bash")
            .arg(project::root().join("xtask/pre-commit.sh"))
            .arg(project::root().join(".pre-commit-hooks.yaml"))
            .current_dir(folder.path())
            .env_clear()
            .env("PATH", path)
            .env("HOME", folder.path()),
    )
}
