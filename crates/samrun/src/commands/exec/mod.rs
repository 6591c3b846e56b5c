//! `samrun exec`: one command in the checkout, as a unit.

mod terminal;

use super::{Context, here};
use crate::cli::Exit;
use crate::output::record::job::{self, Job};
use crate::output::record::{LastRun, Record, ReportFile, ReportKind, replay_from_top};
use clap::builder::PossibleValuesParser;
use samrun_core::event::{Event, Summary};
use samrun_core::policy::EXTRA_ATTEMPTS_LIMIT;
use samrun_core::{Error, Result};
use samrun_engine::suite::{self, Options};
use samrun_runners::Preset;
use samrun_sys::process::{End, end_after_signal};
use samrun_unit::checkout::Checkout;
use samrun_unit::load::{CommandLine, Loader, Plan, Word};
use samrun_unit::root::Root;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use terminal::Terminal;

#[derive(clap::Args)]
pub struct Exec {
    /// The unit's name in the checkpoint and in reports [default: the command]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The command's test runner: retry and resume only the tests that have not passed
    #[arg(long, value_name = "RUNNER", value_parser = PossibleValuesParser::new(Preset::names()))]
    tests: Option<String>,
    /// Fail if the command or one of its tests passed only after a failure
    #[arg(long)]
    fail_flaky: bool,
    /// Retry a failure whose output matches
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = regex)]
    retry_on: Vec<String>,
    /// Retry a failure with this exit status; 124 is a timeout
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    retry_exit: Vec<u8>,
    /// Retry the errors that this preset recognises: network
    #[arg(long, value_name = "NAME")]
    preset: Vec<String>,
    /// Attempts after the first [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(EXTRA_ATTEMPTS_LIMIT)))]
    extra_attempts: Option<u32>,
    /// The delay before the first retry, which then doubles [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    backoff: Option<String>,
    /// End an attempt after this long, as in 90s or 15m [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<String>,
    /// A variable that counts even if it only describes the job
    #[arg(long, value_name = "VAR")]
    pass_env: Vec<String>,
    /// A variable whose value is masked in the output, logs and bundles
    #[arg(long, value_name = "VAR")]
    secret_env: Vec<String>,
    /// A program whose bytes count even if the command is not seen to run it
    #[arg(long, value_name = "PROGRAM")]
    tool: Vec<String>,
    /// Files that cannot change the result, from the work tree's top
    #[arg(long, value_name = "GLOB")]
    unaffected_by: Vec<String>,
    /// A variable that cannot change the result, or a glob of them
    #[arg(long, value_name = "VAR")]
    unaffected_by_env: Vec<String>,
    /// Nothing that the command does over the network or a socket matters
    #[arg(long)]
    unaffected_by_network: bool,
    /// Paths such as `target`, where the command writes nothing that is needed later
    #[arg(long, value_name = "GLOB")]
    scratch: Vec<String>,
    /// Files that the command makes, from the top; they are no inputs while they are as it left them
    #[arg(long, value_name = "GLOB")]
    outputs: Vec<String>,
    /// Do not watch the command: resume it by the files that git does not ignore, the program and the environment
    #[arg(long)]
    unobserved: bool,
    /// Write a JUnit report, with the results of the earlier commands on these files
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run the command regardless, unobserved, and save no pass
    #[arg(long)]
    fresh: bool,
    /// The program and its arguments, which no shell reads
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn duration(text: &str) -> Result<String, &'static str> {
    match humantime::parse_duration(text.trim()) {
        Ok(_) => Ok(text.to_owned()),
        Err(_) => Err("write a number and its unit, as in 500ms, 90s or 15m"),
    }
}

fn regex(text: &str) -> Result<String, String> {
    let pattern: samrun_core::value::Pattern =
        serde_json::from_value(text.into()).map_err(|error| error.to_string())?;
    Ok(pattern.0.as_str().to_owned())
}

impl Exec {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let started = Instant::now();
        let junit = self.junit.as_deref();
        let (checkout, folder) =
            locate(junit).map_err(|error| stop_outside_checkout(junit, error))?;
        // To free what is known of many files would only delay the exit.
        std::mem::forget(checkout.clone());
        let line = self.command_line(folder);
        let record = Record::begin(Some(Job::new(checkout.clone(), &line, junit)), junit)?;

        let terminal = Terminal::new(&context.out, &checkout.top);
        let emit = |event: Event| {
            terminal.show(&event);
            record.add(replay_from_top(event, &checkout.top));
        };

        let mut summary = Summary::default();
        let ran = self.run_unit(&checkout, &line, &terminal, &emit, &mut summary);
        summary.duration_ms = started.elapsed().as_millis() as u64;
        summary.fail_flaky = self.fail_flaky;

        let status = ran
            .as_ref()
            .ok()
            .copied()
            .flatten()
            .map(CommandLine::status_of);

        // Output that was lost is why the command was stopped, and must not pass for success.
        let ended = record.end(&mut summary, terminal.finish().and(ran).err());
        if terminal.has_started() {
            terminal.show(&Event::Summary(summary.clone()));
        }
        match (ended, status, end_after_signal()) {
            (Ok(()), Some(status @ 1..), _) => Ok(Exit::With(status)),
            (Ok(()), ..) => Ok(summary.holds().into()),
            // The command caught the signal, and chose its own status.
            (Err(error), _, Some(End::Exit(status))) if terminal.finish().is_ok() => {
                context.out.error(&error);
                Ok(Exit::With(status as u8))
            }
            (Err(error), ..) => Err(error),
        }
    }

    fn command_line(&self, folder: Word) -> CommandLine {
        CommandLine {
            name: self.name.clone(),
            words: self.command.iter().map(Word::new).collect(),
            folder,
            retry_on: self.retry_on.clone(),
            retry_exit: self.retry_exit.clone(),
            presets: self.preset.clone(),
            extra_attempts: self.extra_attempts,
            backoff: self.backoff.clone(),
            timeout: self.timeout.clone(),
            pass_env: self.pass_env.clone(),
            secret_env: self.secret_env.clone(),
            tools: self.tool.clone(),
            unaffected_by: self.unaffected_by.clone(),
            outputs: self.outputs.clone(),
            scratch: self.scratch.clone(),
            unaffected_by_env: self.unaffected_by_env.clone(),
            unaffected_by_network: self.unaffected_by_network,
            unobserved: self.unobserved,
            tests: self.tests.clone(),
        }
    }

    /// Emits every event but the summary, which it fills in. Returns how the command ended, if it ran.
    fn run_unit(
        &self,
        checkout: &Arc<Checkout>,
        line: &CommandLine,
        terminal: &Terminal,
        emit: samrun_core::event::Emit,
        summary: &mut Summary,
    ) -> Result<Option<End>> {
        // Even a command that has passed: a resumed verdict must be the one that a run would give.
        line.require_program(&checkout.top)?;

        checkout.begin_scan()?;
        let root = Root::bare(checkout.top.clone());
        let unit = line.load(&Loader::new(&root).in_checkout(checkout.clone()))?;
        let toolchains = [unit.toolchain.clone()];
        let plan = Plan {
            units: vec![unit],
            ..Plan::default()
        };
        let options = Options {
            jobs: 1,
            fresh: self.fresh,
            console: Some(terminal.console()),
            ..Options::default()
        };

        let run = suite::run(&root, &plan, &toolchains, &options, emit)?;
        let end = run.end_of_command();
        *summary = run.summary;
        run.error.map_or(Ok(end), Err)
    }
}

/// Records a command line that could not be parsed, of which `line` is what could be made out.
pub fn record_mistake(line: CommandLine, junit: Option<&Path>, error: Error) -> Result<Error> {
    let (checkout, folder) =
        locate(junit).map_err(|_| stop_outside_checkout(junit, error.clone()))?;

    // No later command could take the place of an entry without a name.
    let record: Record<Event> = if line.name.is_none() && line.words.is_empty() {
        Record::begin(Some(LastRun::of(&checkout.top)), junit)?
    } else {
        let line = CommandLine { folder, ..line };
        Record::begin(Some(Job::new(checkout, &line, junit)), junit)?
    };
    Ok(record.stop(error))
}

/// Finds the checkout and the current folder in it, and makes it ready for what samrun writes there.
fn locate(junit: Option<&Path>) -> Result<(Arc<Checkout>, Word)> {
    let here = here()?;
    let checkout = Checkout::holding(&here)?;
    job::check_version(&checkout.top)?;
    checkout.prepare_build_folder()?;

    // Someone else's file stays in the identity, and the record refuses it.
    if let Some(junit) = junit.filter(|file| ReportFile::new(file, ReportKind::Junit).is_ok()) {
        checkout.leave_out_report(junit)?;
    }

    let folder = here
        .strip_prefix(&checkout.top)
        .map_err(|_| Error::input(format!("{} is not in a git work tree", here.display())))?;
    Ok((checkout, Word::new(folder)))
}

/// Where there is no checkout to record it in, the JUnit file alone says what stopped the command.
fn stop_outside_checkout(junit: Option<&Path>, error: Error) -> Error {
    match Record::<Event>::begin_unstored(junit) {
        Ok(record) => record.stop(error),
        Err(_) => error,
    }
}
