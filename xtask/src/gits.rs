//! Holds the appendix at every command proven and every mutant killed, on three versions of git.

use crate::project;
use anyhow::{Result, ensure};
use std::process::Command;

pub fn check() -> Result<()> {
    let gits = [
        project::conda_forge("git", Some("2.25"))?,
        "git".into(),
        project::conda_forge("git", None)?,
    ];
    let program = project::samrun()?;
    let samrun = |args: &[&str]| {
        let mut samrun = Command::new(&program);
        samrun.current_dir(project::root()).args(args);
        samrun.args(
            gits.iter()
                .flat_map(|git| ["--git".as_ref(), git.as_os_str()]),
        );
        samrun
    };
    // samrun's own rollback must hold on them too.
    project::run(&mut samrun(&["run", "recovery::", "phases::"]))?;
    project::run(&mut samrun(&["prove", "--mutate"]))?;
    let proof = project::output(&mut samrun(&["prove", "--format", "json"]))?;
    let (start, summary) = (
        &project::events(&proof, "start")?[0],
        &project::events(&proof, "summary")?[0],
    );
    ensure!(summary["waived"] == 0, "the appendix may have no waiver");
    // The machine's own may be one of the other two.
    ensure!(
        start["gits"].as_array().is_some_and(|gits| gits.len() >= 2),
        "only {} was tested",
        start["gits"]
    );
    Ok(())
}
