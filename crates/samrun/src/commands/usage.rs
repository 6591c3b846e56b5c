//! A command line that cannot be parsed is bad input too, and must leave no earlier pass standing.
//!
//! Clap stops at the first mistake, so the flags are looked for in the raw arguments.

use super::exec;
use super::folders::root_folder;
use crate::output::record::{Record, RootRun};
use crate::output::{guard, to_stderr};
use samrun_core::Error;
use samrun_core::event::CheckEvent;
use samrun_unit::load::{CommandLine, Word};
use std::ffi::OsString;
use std::path::PathBuf;

/// Prints a mistake, or the help that was asked for.
pub fn print(mistake: &clap::Error) {
    let text = mistake.to_string();
    if guard::text(&text) == text {
        // Clap's own printing has colour.
        let _ = mistake.print();
    } else {
        to_stderr(&text);
    }
}

/// Records the mistake as the result of the verb that was meant.
pub fn record(mistake: &clap::Error, command: clap::Command) {
    if !mistake.use_stderr() {
        return;
    }
    let matches = command.ignore_errors(true).try_get_matches().ok();
    let said = mistake.to_string();
    let said = said.lines().next().unwrap_or_default();
    let error = Error::input(said.trim_start_matches("error: "));

    // The mistake may be the report's own name, so no new file is made.
    let report = |flag| path_of(flag).filter(|file| file.is_file());
    let _ = match matches.as_ref().and_then(|found| found.subcommand_name()) {
        Some("run" | "prove") => {
            let root = root_folder(path_of("--root").as_deref());
            let junit = report("--junit");
            let store = root.map(|root| RootRun::new(&root, junit.as_deref()));
            Record::begin(store, junit.as_deref()).map(|it| it.stop(error))
        }
        Some("exec") => exec::record_mistake(exec_line(), report("--junit").as_deref(), error),
        Some("check") => Record::<CheckEvent>::begin_unstored(report("--report").as_deref())
            .map(|it| it.stop(error)),
        _ => return,
    };
}

/// As much of the line of `samrun exec` as names its unit.
fn exec_line() -> CommandLine {
    let texts = |flag| {
        let values = values_of(flag).into_iter();
        values.map(|value| value.to_string_lossy().into_owned())
    };
    let command = std::env::args_os().skip_while(|argument| argument != "--");
    CommandLine {
        name: texts("--name").next().filter(|name| !name.is_empty()),
        words: command.skip(1).map(Word::new).collect(),
        secret_env: texts("--secret-env").collect(),
        ..CommandLine::default()
    }
}

fn path_of(flag: &str) -> Option<PathBuf> {
    values_of(flag).into_iter().next().map(PathBuf::from)
}

/// The value of each `FLAG VALUE` or `FLAG=VALUE`.
fn values_of(flag: &str) -> Vec<OsString> {
    let mut values = Vec::new();
    let mut arguments = std::env::args_os().take_while(|argument| argument != "--");
    while let Some(argument) = arguments.next() {
        if argument == flag {
            values.extend(arguments.next());
        } else if let Some((name, value)) = argument.to_str().and_then(|it| it.split_once('='))
            && name == flag
        {
            values.push(value.into());
        }
    }
    values
}
