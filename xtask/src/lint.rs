//! The linters of the other languages. `browser` lints the JavaScript, since it installs node's tools.

use crate::project;
use anyhow::Result;
use std::process::Command;

pub fn check() -> Result<()> {
    let scripts = project::files(&["*.sh", ".ci/run"])?;
    let mut shellcheck = Command::new("shellcheck");
    shellcheck.current_dir(project::root());
    project::run(shellcheck.arg("--shell=bash").args(scripts))?;

    let actionlint = match project::find("actionlint") {
        Some(installed) => installed,
        None => project::conda_forge("actionlint", None)?,
    };
    let mut actionlint = Command::new(actionlint);
    actionlint.current_dir(project::root());
    project::run(actionlint.arg("docs/examples/github-actions.yml"))
}
