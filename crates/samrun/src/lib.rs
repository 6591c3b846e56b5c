//! A test harness for failure recovery in git repositories.
//!
//! samrun is a command line tool. As a library it has one job: [`harness`] turns a crate's
//! `scenarios/` into tests for `cargo test` and `cargo nextest run`.

mod cli;
mod commands;
pub mod harness;
mod help;
mod logging;
mod output;

use std::path::Path;
use std::process::ExitCode;

/// The source that can change a verdict.
const SOURCE_HASHES: &[&str] = &[
    samrun_core::SOURCE_HASH,
    samrun_doc::SOURCE_HASH,
    samrun_sys::SOURCE_HASH,
    samrun_sam::SOURCE_HASH,
    samrun_plan::SOURCE_HASH,
    samrun_store::SOURCE_HASH,
    samrun_recovery::SOURCE_HASH,
    samrun_turns::SOURCE_HASH,
    samrun_bisect::SOURCE_HASH,
    samrun_oracle::SOURCE_HASH,
    samrun_observe::SOURCE_HASH,
    samrun_pass::SOURCE_HASH,
    samrun_runners::SOURCE_HASH,
    samrun_unit::SOURCE_HASH,
    samrun_pipeline::SOURCE_HASH,
    samrun_engine::SOURCE_HASH,
    samrun_source::hash!(),
];

/// The `samrun` binary. Not an interface.
#[doc(hidden)]
pub fn command_line() -> ExitCode {
    by_program_name().unwrap_or_else(cli::main)
}

/// Units find this very program on their PATH as `samrun` and, in a `doc` step, as `git`.
fn by_program_name() -> Option<ExitCode> {
    samrun_unit::load::toolchain::SOURCE_HASHES.get_or_init(|| SOURCE_HASHES);
    let program = std::env::args_os().next()?;
    let acted = match Path::new(&program).file_name()?.to_str()? {
        "git" => samrun_unit::shim::act().map(|status| ExitCode::from(status as u8)),
        "samrun" => samrun_unit::shim::step_aside().map(|()| cli::main()),
        _ => return None,
    };
    Some(acted.unwrap_or_else(|error| {
        output::to_stderr(&format!("samrun: {error}\n"));
        ExitCode::from(126)
    }))
}
