//! What a run leaves for others to read: its JUnit file, and the events that `samrun report` shows.
//!
//! CI publishes those files whatever became of the run. So before anything can go wrong, those of the
//! earlier run are replaced by ones that say "did not finish"; a killed run leaves just that. At the
//! end they are written from the same summary as the last line and the exit status.

use crate::cli::{Cli, Exit};
use crate::commands::{Context, exec, here};
use crate::output::{LastRun, Reporter, holds_other_work, void_named, write_named};
use clap::CommandFactory;
use samrun_core::event::{CheckEvent, CheckSummary, Event, Summary};
use samrun_core::{Error, Result};
use samrun_unit::checkout::Checkout;
use samrun_unit::root::Root;
use std::path::{Path, PathBuf};
use std::time::Instant;

/// A run that got as far as its units.
pub struct Ended {
    pub summary: Summary,
    /// What kept samrun from finishing.
    pub error: Option<Error>,
}

/// Does `work`, which emits every event but the summary, and keeps its results however it ends.
pub fn keep(
    context: &Context,
    junit: Option<&Path>,
    work: impl FnOnce(&Reporter) -> Result<Ended>,
) -> Result<Exit> {
    let started = Instant::now();
    let root = root_folder(context.root.as_deref());
    let files = ResultFiles::void(root.as_deref(), junit);
    let reporter = Reporter::new(&context.out, root.as_deref());

    let Ended { mut summary, error } = match work(&reporter) {
        Ok(ended) => ended,
        Err(error) => {
            files.write_stopped_early(&reporter.take_stream(), &error);
            return Err(error);
        }
    };
    summary.duration_ms = started.elapsed().as_millis() as u64;

    // Each of these steps can fail the run, and what was written before it must then say so too.
    let stream = reporter.take_stream();
    let mut error = context.out.finish().err().or(error);
    if error.is_none() {
        error = files.write(&stream, &summary).err();
    }
    if let Some(error) = &error {
        files.write_stopped(&stream, &mut summary, error);
    }

    reporter.emit(Event::Summary(summary.clone()));
    if let Err(lost) = context.out.finish() {
        files.write_stopped(&stream, &mut summary, &lost);
        return Err(lost);
    }
    match error {
        Some(error) => Err(error),
        None => Ok(summary.holds().into()),
    }
}

/// A command line that cannot be parsed is bad input too. Clap stops at the first mistake, so the
/// files are looked for in the raw arguments.
pub fn void_after_usage_error(mistake: &clap::Error) {
    if !mistake.use_stderr() {
        return;
    }
    let matches = Cli::command().ignore_errors(true).try_get_matches().ok();
    let said = mistake.to_string();
    let said = said.lines().next().unwrap_or_default();
    let error = Error::input(said.trim_start_matches("error: "));

    match matches.as_ref().and_then(|found| found.subcommand_name()) {
        Some("run" | "prove") => {
            let root = root_folder(raw_value("--root").as_deref());
            let junit = raw_value("--junit").filter(|file| file.is_file());
            ResultFiles::void(root.as_deref(), junit.as_deref()).write_stopped_early(&[], &error);
        }
        Some("exec") => {
            let top = here().and_then(|here| Checkout::holding(&here)).ok();
            let top = top.as_ref().map(|checkout| checkout.top.as_path());
            let junit = raw_value("--junit").filter(|file| file.is_file());
            ResultFiles::void(top, junit.as_deref()).write_stopped_early(&[], &error);
        }
        Some("check") => {
            if let Some(page) = raw_value("--report").filter(|file| file.is_file()) {
                let summary = CheckSummary {
                    stopped: Some(error.to_string()),
                    ..CheckSummary::default()
                };
                void_named(
                    &page,
                    &samrun_report::check_html(&[CheckEvent::Summary(summary)]),
                );
            }
        }
        _ => {}
    }
}

/// The value of `FLAG VALUE` or `FLAG=VALUE`.
fn raw_value(flag: &str) -> Option<PathBuf> {
    let mut arguments = std::env::args_os().take_while(|argument| argument != "--");
    while let Some(argument) = arguments.next() {
        if argument == flag {
            return arguments.next().map(PathBuf::from);
        }
        let joined = argument.to_str().and_then(|text| text.split_once('='));
        if let Some((name, value)) = joined
            && name == flag
        {
            return Some(value.into());
        }
    }
    None
}

/// The root's folder, found without reading `samrun.toml`, which may be the bad input.
pub fn root_folder(named: Option<&Path>) -> Option<PathBuf> {
    match named {
        Some(dir) => dir.canonicalize().ok(),
        None => Root::nearest(&here().ok()?).map(Path::to_owned),
    }
}

/// The folder whose `_build/` the `checkpoint` verbs and `report` mean: the root, or else the top of
/// the work tree, where `samrun exec` keeps its own. A root above that top yields to it once it is used.
pub fn state_folder(named: Option<&Path>) -> Option<PathBuf> {
    let root = root_folder(named);
    if named.is_some() {
        return root;
    }

    let checkout = here().and_then(|here| Checkout::holding(&here)).ok();
    match (root, checkout.map(|checkout| checkout.top.clone())) {
        (Some(root), Some(top)) if top.starts_with(&root) && exec::results::file(&top).exists() => {
            Some(top)
        }
        (root, top) => root.or(top),
    }
}

/// The stored last run and the JUnit file.
pub struct ResultFiles<'a> {
    last_run: Option<LastRun>,
    junit: Option<&'a Path>,
}

impl<'a> ResultFiles<'a> {
    pub fn void(root: Option<&Path>, junit: Option<&'a Path>) -> Self {
        let last_run = root.map(LastRun::of);
        if let Some(last_run) = &last_run {
            last_run.void();
        }
        if let Some(file) = junit {
            void_named(file, &samrun_report::junit(&[]));
        }
        Self { last_run, junit }
    }

    /// `stream` holds the events before the summary, as JSON lines.
    fn write(&self, stream: &[u8], summary: &Summary) -> Result<()> {
        let last = [Event::Summary(summary.clone())];
        let saved = match &self.last_run {
            Some(last_run) => last_run.save(stream, &last),
            None => Ok(()),
        };
        let Some(file) = self.junit else {
            return saved;
        };
        // A pipe cannot take back a pass, so it waits for the summary that says what failed.
        if saved.is_err() && summary.stopped.is_none() {
            return saved;
        }

        let events = serde_json::Deserializer::from_slice(stream).into_iter();
        let mut events: Vec<Event> = events.map_while(Result::ok).collect();
        events.extend(last);
        write_named(file, &samrun_report::junit(&events)).and(saved)
    }

    /// For a run that never reached its units. The bad input may be the JUnit file's own name.
    pub fn write_stopped_early(mut self, stream: &[u8], error: &Error) {
        self.junit
            .take_if(|file| holds_other_work(file, &samrun_report::junit(&[])));
        self.write_stopped(stream, &mut Summary::default(), error);
    }

    /// A file that cannot be written stays void, and `error` is the one to report.
    fn write_stopped(&self, stream: &[u8], summary: &mut Summary, error: &Error) {
        if summary.stopped != Some(error.to_string()) {
            summary.stop(error);
            let _ = self.write(stream, summary);
        }
    }
}
