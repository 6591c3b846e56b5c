//! Runs a crate's `scenarios/` as tests: one test for each unit.
//!
//! ```toml
//! [[test]]
//! name = "scenarios"
//! harness = false
//! ```
//!
//! ```no_run
//! // tests/scenarios.rs
//! fn main() -> std::process::ExitCode {
//!     samrun::harness::main()
//! }
//! ```

use crate::output::{Color, Format, Output, failure, to_stderr};
use libtest_mimic::{Arguments, Trial};
use samrun_core::event::{Event, Status};
use samrun_core::{Error, Result};
use samrun_engine::checkpoint::{Checkpoint, Store};
use samrun_engine::plan::{Loader, Plan, Toolchain, Unit};
use samrun_engine::process::signals;
use samrun_engine::root::Root;
use samrun_engine::suite::Executor;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

/// Lists or runs the units, as the test runner's arguments ask. Call it first thing in `main`: the
/// test program also serves its units as `samrun`.
///
/// The root is `$SAMRUN_ROOT`, or else the nearest one at or above the package. Every unit runs,
/// unless `SAMRUN_RESUME=1` is set: then the checkpointed ones are listed as ignored.
pub fn main() -> ExitCode {
    crate::by_program_name().unwrap_or_else(|| {
        run(&Arguments::from_args()).unwrap_or_else(|error| {
            Output::new(Format::Human, Color::Auto).error(&error);
            crate::cli::exit_code(&error)
        })
    })
}

fn show_warnings(event: Event) {
    if let Event::Warning { message } = event {
        to_stderr(format!("warning: {message}\n").as_bytes());
    }
}

fn root() -> Result<Root> {
    if let Some(dir) = std::env::var_os("SAMRUN_ROOT") {
        return Root::open(dir.as_ref());
    }
    // Read now and not at build time: nextest sets it anew when it runs an archive.
    let package = std::env::var_os("CARGO_MANIFEST_DIR")
        .map_or_else(crate::commands::here, |dir| Ok(PathBuf::from(dir)))?;
    let none = || {
        Error::input(format!(
            "there is no scenarios/ folder at or above {}",
            package.display()
        ))
        .hint("run `samrun init`, or set SAMRUN_ROOT")
    };
    Root::open(Root::nearest(&package).ok_or_else(none)?)
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    // Trials must own what they use, and this lives as long as the process.
    let root: &'static Root = Box::leak(Box::new(root()?));
    let (loader, toolchains) = (Loader::new(root), Toolchain::probe(&[])?);
    let exact = arguments.filter.clone().filter(|_| arguments.exact);
    // A name that is no unit's is another test program's, and no error here.
    let one = exact
        .clone()
        .and_then(|name| Plan::load(&loader, &toolchains, &[name], true).ok());
    let plan = one.map_or_else(|| Plan::load(&loader, &toolchains, &[], false), Ok)?;
    if !arguments.list {
        for message in plan.warnings().into_iter().cloned() {
            show_warnings(Event::Warning { message });
        }
    }
    // nextest shows a skip made while running as a pass, so there only the listing decides.
    let decided = std::env::var_os("NEXTEST").is_some() && !arguments.list;
    let resume = std::env::var_os("SAMRUN_RESUME").is_some_and(|value| value == "1") && !decided;
    let checkpoint = if resume {
        Store::of(root).read(&show_warnings)?
    } else {
        Checkpoint::default()
    };
    let executor = (!arguments.list)
        .then(|| Executor::for_harness(root, &toolchains, &show_warnings))
        .transpose()?;
    let executor = Arc::new(executor);
    let trials = plan.units.into_iter().map(|unit| {
        let (resumed, executor) = (checkpoint.resumable(&unit).is_some(), executor.clone());
        Trial::test(unit.name.clone(), move || {
            executor
                .iter()
                .try_for_each(|executor| test(executor, &unit))
        })
        .with_ignored_flag(resumed)
    });
    let conclusion = libtest_mimic::run(arguments, trials.collect());
    Arc::into_inner(executor)
        .flatten()
        .map_or(Ok(()), |executor| {
            executor.finish(exact.is_some(), &show_warnings)
        })?;
    signals::check().map(|()| conclusion.exit_code())
}

fn test(executor: &Executor, unit: &Unit) -> Result<(), libtest_mimic::Failed> {
    let report = executor.run_alone(unit, &show_warnings)?;
    match report.status {
        Status::Passed => Ok(()),
        Status::Flaky => {
            let code = report.code.unwrap_or_default();
            show_warnings(Event::Warning {
                message: format!(
                    "{} is flaky: it passed after failing with {code}",
                    unit.name
                ),
            });
            Ok(())
        }
        _ => Err(console::strip_ansi_codes(&failure::of_unit(&report)).into()),
    }
}
