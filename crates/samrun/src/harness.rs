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

use crate::output::{Color, Format, Output, failure, guard, to_stderr};
use libtest_mimic::{Arguments, Trial};
use samrun_core::event::{Event, Status};
use samrun_core::{Error, Result};
use samrun_engine::checkpoint::{Checkpoint, Store};
use samrun_engine::suite::Executor;
use samrun_sys::process::signals;
use samrun_unit::load::{Loader, Plan, Toolchain, Unit};
use samrun_unit::root::Root;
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
        to_stderr(&format!("warning: {message}\n"));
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
    let toolchains = Toolchain::probe(&[])?;
    let exact = if arguments.exact {
        arguments.filter.as_ref()
    } else {
        None
    };
    let plan = load(root, &toolchains, exact)?;

    let mut executor = None;
    if !arguments.list {
        for message in plan.warnings().into_iter().cloned() {
            show_warnings(Event::Warning { message });
        }
        executor = Some(Arc::new(Executor::for_harness(
            root,
            &toolchains,
            &show_warnings,
        )?));
    }
    let checkpoint = passes_to_skip(root, arguments)?;

    let store = Store::of(root);
    let mut trials = Vec::new();
    for unit in plan.units {
        let resumed = checkpoint.has_passed(&unit, &store);
        let executor = executor.clone();
        let trial = Trial::test(unit.name.clone(), move || {
            test(&executor.expect("a listing runs no test"), &unit)
        });
        trials.push(trial.with_ignored_flag(resumed));
    }
    let conclusion = libtest_mimic::run(arguments, trials);

    if let Some(executor) = executor.and_then(Arc::into_inner) {
        executor.finish(exact.is_some(), &show_warnings)?;
    }
    signals::check()?;
    Ok(conclusion.exit_code())
}

/// Loads only the unit of that exact name, since nextest starts a process for each.
fn load(root: &Root, toolchains: &[Arc<Toolchain>], exact: Option<&String>) -> Result<Plan> {
    let loader = Loader::new(root);

    // A name that is no unit's is another test program's, and no error here.
    if let Some(name) = exact
        && let Ok(plan) = Plan::load(&loader, toolchains, std::slice::from_ref(name), true)
    {
        return Ok(plan);
    }
    Plan::load(&loader, toolchains, &[], false)
}

fn passes_to_skip(root: &Root, arguments: &Arguments) -> Result<Checkpoint> {
    let resumes = std::env::var_os("SAMRUN_RESUME").is_some_and(|value| value == "1");
    // nextest shows a skip made while running as a pass, so there only the listing decides.
    let is_decided = std::env::var_os("NEXTEST").is_some() && !arguments.list;

    if resumes && !is_decided {
        Store::of(root).read(&show_warnings)
    } else {
        Ok(Checkpoint::default())
    }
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
        _ => Err(guard::text(&console::strip_ansi_codes(&failure::of_unit(&report))).into()),
    }
}
