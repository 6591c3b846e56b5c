//! The tests as a CI matrix runs them: from a nextest archive, in partitions, in another folder.
//! They run as a user who is not root, for whom permissions are real.

use crate::project;
use crate::stranger::Stranger;
use anyhow::{Context, Result, ensure};
use std::process::Command;

const NEXTEST: &str = "cargo-nextest nextest run --archive-file ../tests.tar.zst \
    --workspace-remap . --extract-to .. --extract-overwrite --no-fail-fast --status-level fail";

pub fn check() -> Result<()> {
    let user = Stranger::new()?;
    hand_over_tests(&user)?;

    project::run(&mut user.script("copy", "tar -xf ../sources.tar")?)?;
    // Both run, so that one failure does not hide another.
    let [first, second] = ["hash:1/2", "hash:2/2"].map(|partition| {
        project::run(&mut user.script("copy", &format!("{NEXTEST} --partition {partition}"))?)
    });
    first.and(second)?;

    let count = check_checkpoint(&user)?;
    let resume = format!("SAMRUN_RESUME=1 {NEXTEST} -E 'binary(scenarios)' --no-tests pass 2>&1");
    let said = project::output(&mut user.script("copy", &resume)?)?;
    ensure!(
        said.contains(&format!("0 passed, {count} skipped")),
        "resumed units must show as skipped:\n{said}"
    );

    println!("the partitions covered all {count} units");
    Ok(())
}

/// Gives the user what a job of the matrix gets: nextest, the built tests, and the sources.
fn hand_over_tests(user: &Stranger) -> Result<()> {
    let nextest = project::find("cargo-nextest").context("cargo-nextest is not on PATH")?;
    std::fs::copy(nextest, user.home.join("bin/cargo-nextest"))?;

    let mut cargo = project::cargo();
    cargo.args(["nextest", "archive", "--workspace", "--archive-file"]);
    project::run(cargo.arg(user.home.join("tests.tar.zst")))?;

    let list = user.home.join("files");
    project::write(&list, project::files(&[])?.join("\0"))?;
    let mut tar = Command::new("tar");
    tar.current_dir(project::root());
    tar.arg("-cf").arg(user.home.join("sources.tar"));
    project::run(tar.args(["--null", "-T"]).arg(list))
}

/// Each unit must be in the checkpoint, under the identity that the binary gives it.
/// Returns how many there are.
fn check_checkpoint(user: &Stranger) -> Result<usize> {
    let run = "../target/debug/samrun run --format json";
    let output = project::output(&mut user.script("copy", run)?)?;
    let units = project::events(&output, "unit")?;
    ensure!(!units.is_empty(), "the copy has no units");

    let missed: Vec<_> = units
        .iter()
        .filter(|unit| unit["status"] != "resumed")
        .map(|unit| &unit["name"])
        .collect();
    ensure!(missed.is_empty(), "the partitions missed {missed:?}");
    Ok(units.len())
}
