//! Drives the real coding agents through samrun, against a scripted model.
//!
//! The chore installs the programs, which needs the registries, and then starts itself again in a
//! network namespace, where the cases run.

mod cases;
mod faults;
mod install;
mod model;
mod namespace;
mod program;
mod sandbox;
mod slots;

use crate::project;
use anyhow::{Context, Result, ensure};
use cases::Case;
use namespace::Namespace;
use program::Program;
use regex::Regex;
use sandbox::{Sandbox, Tools};
use slots::{Slot, Slots};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Options {
    /// Only the cases whose names match one of these regular expressions, such as codex/.*/isolated
    filters: Vec<Regex>,
    /// Only this program's cases; may be repeated
    #[arg(long = "program", value_name = "NAME")]
    programs: Vec<Program>,
    /// Where the programs are installed [default: tools/agents in the target folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// How many cases work at once; those that only wait do not count
    #[arg(long, short, value_name = "N", default_value = "2")]
    jobs: NonZero<usize>,
    /// Print the cases' names, and run nothing
    #[arg(long)]
    list: bool,
}

impl Options {
    fn selects(&self, case: &Case) -> bool {
        let by_program = self.programs.is_empty() || self.programs.contains(&case.program);
        let by_name = self.filters.is_empty()
            || self
                .filters
                .iter()
                .any(|filter| filter.is_match(&case.name));
        by_program && by_name
    }
}

pub fn check(options: &Options) -> Result<()> {
    let mut cases = cases::all();
    cases.retain(|case| options.selects(case));
    ensure!(!cases.is_empty(), "no case matches; --list names them");

    if options.list {
        for case in &cases {
            println!("{}", case.name);
        }
        return Ok(());
    }

    let folder = match &options.folder {
        Some(folder) => std::path::absolute(folder)?,
        None => project::target().join("tools/agents"),
    };
    if !namespace::is_entered() {
        for case in &cases {
            install::ensure_installed(case.program, &folder)?;
        }
        return namespace::run_again_inside(&project::samrun()?);
    }

    let namespace = Namespace::verify()?;
    run_all(&cases, &Tools::find(folder, namespace)?, options.jobs)
}

fn run_all(cases: &[Case], tools: &Tools, jobs: NonZero<usize>) -> Result<()> {
    let slots = Slots::new(jobs);
    let failed = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for case in cases {
            let slot = slots.take();
            threads.push((case, scope.spawn(move || run_and_report(case, tools, slot))));
        }

        let mut failed = Vec::new();
        for (case, thread) in threads {
            if !thread.join().unwrap_or(false) {
                failed.push(case.name.as_str());
            }
        }
        failed
    });

    println!(
        "{} of {} cases passed",
        cases.len() - failed.len(),
        cases.len()
    );
    ensure!(failed.is_empty(), "these failed:\n{}", failed.join("\n"));
    Ok(())
}

/// Prints the case's result, and returns whether it passed.
fn run_and_report(case: &Case, tools: &Tools, slot: Slot) -> bool {
    let start = Instant::now();
    let result = Sandbox::new(case.program, tools, slot).and_then(|sandbox| {
        let result = case.check(&sandbox);
        if result.is_err() {
            let kept = sandbox.keep();
            return result.with_context(|| format!("its files are kept in {}", kept.display()));
        }
        result
    });

    let seconds = start.elapsed().as_secs();
    match &result {
        Ok(()) => println!("ok      {} ({seconds} s)", case.name),
        Err(error) => println!("FAILED  {} ({seconds} s): {error:#}", case.name),
    }
    result.is_ok()
}
