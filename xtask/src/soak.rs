//! The property tests of every rollback or restore and of `exec`, with many more cases than CI has time for.

use crate::project;
use anyhow::Result;

const TESTS: [&str; 2] = [
    "every_way_back_is_exact_and_loses_nothing",
    "exec_never_differs_from_the_bare_command",
];

pub fn run(cases: u32) -> Result<()> {
    let mut cargo = project::cargo();
    cargo.args(["test", "--release", "--test", "cli", "--", "--nocapture"]);
    project::run(cargo.args(TESTS).env("SAMRUN_CASES", cases.to_string()))
}
