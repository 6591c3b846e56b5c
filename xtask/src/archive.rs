//! The tests as a CI matrix runs them: from a nextest archive, in partitions, in another folder.
//! They run as a user who is not root, for whom permissions are real.

use crate::project;
use crate::stranger::Stranger;
use anyhow::{Context, Result, ensure};
use std::process::Command;

pub fn check() -> Result<()> {
    let user = Stranger::new()?;
    let archive = ["nextest", "archive", "--workspace", "--archive-file"];
    project::run(
        project::cargo()
            .args(archive)
            .arg(user.home.join("tests.tar.zst")),
    )?;

    let nextest = project::find("cargo-nextest").context("cargo-nextest is not on PATH")?;
    std::fs::copy(nextest, user.home.join("bin/cargo-nextest"))?;

    let list = user.home.join("files");
    project::write(&list, project::files(&[])?.join("\0"))?;
    project::run(
        Command::new("tar")
            .current_dir(project::root())
            .arg("-cf")
            .arg(user.home.join("sources.tar"))
            .arg("--null")
            .arg("-T")
            .arg(list),
    )?;

    let run = "cargo-nextest nextest run --archive-file ../tests.tar.zst --workspace-remap . \
               --extract-to .. --extract-overwrite --no-fail-fast --status-level fail";
    project::run(&mut user.script(
        "copy",
        &format!("tar -xf ../sources.tar; {run} --partition hash:1/2; {run} --partition hash:2/2"),
    )?)?;

    // Each unit that ran is in the checkpoint, under the identity that the binary gives it.
    let after =
        project::output(&mut user.script("copy", "../target/debug/samrun run --format json")?)?;
    let units = project::events(&after, "unit")?;
    let missed: Vec<_> = units
        .iter()
        .filter(|unit| unit["status"] != "resumed")
        .map(|unit| &unit["name"])
        .collect();
    ensure!(
        !units.is_empty() && missed.is_empty(),
        "the partitions missed {missed:?}"
    );

    let resumed = format!("SAMRUN_RESUME=1 {run} -E 'binary(scenarios)' --no-tests pass 2>&1");
    let said = project::output(&mut user.script("copy", &resumed)?)?;
    ensure!(
        said.contains(&format!("0 passed, {} skipped", units.len())),
        "resumed units must show as skipped:\n{said}"
    );
    println!("the partitions covered all {} units", units.len());
    Ok(())
}
