//! A test harness for failure recovery in git repositories.
//!
//! samrun is a command line tool. As a library it has one job: [`harness`] turns a crate's
//! `scenarios/` into tests for `cargo test` and `cargo nextest run`.

mod cli;
mod commands;
pub mod harness;
mod help;
mod output;

use std::path::Path;
use std::process::ExitCode;

const SOURCE_HASH: &str = samrun_source::hash!();

/// The `samrun` binary. Not an interface.
#[doc(hidden)]
pub fn command_line() -> ExitCode {
    by_program_name().unwrap_or_else(cli::main)
}

/// Units find this very program on their PATH as `samrun` and, in a `doc` step, as `git`.
fn by_program_name() -> Option<ExitCode> {
    samrun_engine::plan::toolchain::FRONT_END.get_or_init(|| SOURCE_HASH);
    let program = std::env::args_os().next()?;
    let acted = match Path::new(&program).file_name()?.to_str()? {
        "git" => samrun_engine::shim::act().map(|status| ExitCode::from(status as u8)),
        "samrun" => samrun_engine::shim::step_aside().map(|()| cli::main()),
        _ => return None,
    };
    Some(acted.unwrap_or_else(|error| {
        output::to_stderr(format!("samrun: {error}\n").as_bytes());
        ExitCode::from(126)
    }))
}
