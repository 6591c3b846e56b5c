//! `samrun run`, and the course that `prove` shares with it.

use super::Context;
use crate::cli::Exit;
use crate::output::{Reporter, write_named};
use samrun_core::event::Event;
use samrun_core::{Error, ErrorKind, Result};
use samrun_engine::plan::{Loader, Plan, Toolchain};
use samrun_engine::proof::{self, Subject};
use samrun_engine::root::Root;
use samrun_engine::run::{self, Options};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Run {
    /// Run the units whose names hold any of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Filters are whole names
    #[arg(long)]
    exact: bool,
    /// Start no unit after one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Fail the run if a unit is flaky, or was when it passed
    #[arg(long)]
    fail_flaky: bool,
    /// The most retries in the whole run
    #[arg(long, value_name = "N")]
    max_retries: Option<u64>,
    /// Run only the M-th of N stable shares of the units
    #[arg(long, value_name = "M/N", value_parser = partition)]
    partition: Option<(u64, u64)>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Common {
    /// Units to run at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run everything, whatever the checkpoint holds
    #[arg(long)]
    fresh: bool,
    /// The git to test; given more than once, each unit runs under each
    #[arg(long, value_name = "PATH")]
    git: Vec<PathBuf>,
    /// Where units run [default: in memory if there is room, else the temporary folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

fn partition(text: &str) -> Result<(u64, u64), &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(share, of)| share.parse().ok().zip(of.parse().ok()));
    numbers
        .filter(|(share, of)| (1..=*of).contains(share))
        .ok_or("write M/N with M from 1 to N, as in 2/3")
}

impl Common {
    pub fn toolchains(&self, context: &Context) -> Result<Vec<Arc<Toolchain>>> {
        let toolchains = Toolchain::probe(&self.git)?;
        if toolchains.len() < self.git.len() {
            context.out.warn(
                "some of the gits report the same version; only the first of those is tested",
            );
        }
        Ok(toolchains)
    }

    pub fn options(&self) -> Options {
        Options {
            jobs: self.jobs.map_or(0, usize::from),
            fresh: self.fresh,
            work_dir: self.work_dir.clone(),
            ..Options::default()
        }
    }
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (started, root) = (Instant::now(), context.root()?);
        let (loader, toolchains) = (Loader::new(&root), self.common.toolchains(context)?);
        let mut plan = Plan::load(&loader, &toolchains, &self.filters, self.exact)?;
        let whole = self.filters.is_empty() && self.partition.is_none();
        let subjects = if whole {
            proof::subjects(&loader, &[])?
        } else {
            Vec::new()
        };
        if plan.units.is_empty() && subjects.is_empty() {
            return Err(Error::input(format!(
                "there is no scenario in {}/scenarios",
                root.dir.display()
            ))
            .hint("`samrun init` writes some to start from"));
        }
        if let Some((share, of)) = self.partition {
            plan.units.retain(|unit| unit.partition(of) == share);
            plan.trim_excepted();
        }
        let options = Options {
            fail_fast: self.fail_fast,
            max_retries: self.max_retries,
            ..self.common.options()
        };
        Course {
            started,
            root: &root,
            toolchains,
            plan,
            subjects,
            options,
            mutate: false,
            fail_flaky: self.fail_flaky,
            junit: self.junit,
        }
        .follow(context)
    }
}

/// Run the units, prove the documents, report.
pub struct Course<'a> {
    pub started: Instant,
    pub root: &'a Root,
    pub toolchains: Vec<Arc<Toolchain>>,
    pub plan: Plan,
    pub subjects: Vec<Subject>,
    pub options: Options,
    pub mutate: bool,
    pub fail_flaky: bool,
    pub junit: Option<PathBuf>,
}

impl Course<'_> {
    pub fn follow(self, context: &Context) -> Result<Exit> {
        let reporter = Reporter::new(&context.out, Some(self.root));
        let emit = |event| reporter.emit(event);
        let mut run = run::run(
            self.root,
            &self.plan,
            &self.toolchains,
            &self.options,
            &emit,
        )?;
        // After an interruption a proof would only blame the document for what never ran.
        if !run
            .error
            .as_ref()
            .is_some_and(|error| matches!(error.kind, ErrorKind::Interrupted(_)))
        {
            self.subjects
                .iter()
                .for_each(|subject| run.prove(subject, &emit));
        }
        if self.mutate && run.error.is_none() {
            run.error = self
                .subjects
                .iter()
                .try_for_each(|subject| run.mutate(subject, &emit))
                .err();
        }
        let (mut summary, error) = (run.summary, run.error);
        summary.fail_flaky = self.fail_flaky;
        summary.stopped = error.as_ref().map(Error::to_string);
        summary.duration_ms = self.started.elapsed().as_millis() as u64;
        let holds = summary.holds();
        emit(Event::Summary(summary));
        let junit = self
            .junit
            .iter()
            .try_for_each(|file| write_named(file, &samrun_report::junit(&reporter.events())));
        let saved = reporter.save(self.root);
        // Freeing a large plan takes longer than exiting does.
        std::mem::forget(self.plan);
        error
            .map_or(Ok(()), Err)
            .and(junit)
            .and(saved)
            .map(|()| holds.into())
    }
}
