//! The property test of every way back, with many more cases than CI has time for.

use crate::project;
use anyhow::Result;

const TEST: &str = "every_way_back_is_exact_and_loses_nothing";

pub fn run(cases: u32) -> Result<()> {
    let mut cargo = project::cargo();
    cargo.args(["test", "--release", "--test", "cli", TEST]);
    cargo.args(["--", "--nocapture"]);
    project::run(cargo.env("SAMRUN_CASES", cases.to_string()))
}
