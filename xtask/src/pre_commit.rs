//! Checks the hook `samrun-gate` under the real pre-commit framework.

use crate::project;
use anyhow::Result;
use std::process::Command;

pub fn check() -> Result<()> {
    let samrun = project::samrun()?;
    let pre_commit = project::conda_forge("pre-commit", None)?;
    let folder = tempfile::tempdir()?;

    project::run(
        Command::new("bash")
            .arg(project::root().join("xtask/pre-commit.sh"))
            .arg(project::root().join(".pre-commit-hooks.yaml"))
            .current_dir(folder.path())
            .env_clear()
            .env("PATH", project::path_with(&[&samrun, &pre_commit])?)
            .env("HOME", folder.path()),
    )
}
