//! The linters of the other languages. `browser` lints the JavaScript, since it installs node's tools.

use crate::project;
use anyhow::Result;
use std::process::Command;

pub fn check() -> Result<()> {
    let scripts = project::files(&["*.sh", ".ci/run"])?;
    project::run(
        Command::new("shellcheck")
            .current_dir(project::root())
            .arg("--shell=bash")
            .args(scripts),
    )?;

    let actionlint =
        project::find("actionlint").map_or_else(|| project::conda_forge("actionlint", None), Ok)?;
    project::run(
        Command::new(actionlint)
            .current_dir(project::root())
            .arg("docs/examples/github-actions.yml"),
    )
}
