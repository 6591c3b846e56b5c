//! `samrun replay`

use super::folders::state_folder;
use super::{Context, here};
use crate::cli::Exit;
use crate::output::{Format, Output, Reporter, echo_to, failure, pass_to_stderr};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::{Event, Status, Summary};
use samrun_core::scenario::Outcome;
use samrun_core::text::{count, one_line};
use samrun_engine::replay::{self, Comparison, Replayed, Request, Target, phase};
use samrun_unit::root::Root;
use serde::Serialize;
use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};

/// People are shown this many of the files that differ. JSON has them all.
const MOST_DIFFERENCES: usize = 100;

#[derive(clap::Args)]
pub struct Replay {
    /// A unit's whole name, or a bundle
    #[arg(value_name = "UNIT|BUNDLE")]
    target: String,
    /// Stop before this step or task
    #[arg(long, value_name = "ID", conflicts_with = "recorded")]
    until: Option<String>,
    /// Run nothing: restore the repository as a failed attempt left it
    #[arg(long)]
    recorded: bool,
    /// Which failed attempt, from 1 [default: the last]
    #[arg(long, value_name = "N", requires = "recorded")]
    attempt: Option<usize>,
    /// Leave the repository at DIR/repo
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Then open a shell in the repository, with the unit's environment
    #[arg(long)]
    shell: bool,
    /// Keep the replay from writing outside its workspace and from opening TCP connections
    #[arg(long)]
    confine: bool,
    /// Run without confinement, whatever the scenario says
    #[arg(long, conflicts_with = "confine")]
    unconfined: bool,
    /// Turn the bundle of a failed `apply` into scenarios/NAME.toml and its fixture
    #[arg(long, value_name = "NAME", conflicts_with_all = ["until", "recorded", "into", "shell"])]
    scenario: Option<String>,
}

#[derive(Serialize)]
struct RepositoryLine<'a> {
    path: Cow<'a, str>,
}

/// The summary of a played `apply` also says how its pipeline ended.
#[derive(Serialize)]
struct ReplaySummary {
    #[serde(flatten)]
    units: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
}

#[derive(Serialize)]
struct ScenarioSummary<'a> {
    scenario: &'a str,
    wrote: Vec<Cow<'a, str>>,
    passed: bool,
}

impl Replay {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let echo = echo_to(|bytes| {
            if context.out.format == Format::Json {
                pass_to_stderr(bytes);
            } else {
                // A reader that has gone is noticed at samrun's own next line.
                let _ = std::io::stdout().write_all(bytes);
            }
        });
        let request = Request {
            until: self.until.as_ref(),
            recorded: self.recorded,
            attempt: self.attempt,
            into: self.into.as_deref(),
            shell: self.shell,
            confine: self.confine,
            unconfined: self.unconfined,
            echo: &echo,
        };
        if let Some(name) = &self.scenario {
            return self.install(name, request, context);
        }

        let path = Path::new(&self.target);
        let target = if path.is_file() || self.target.ends_with(".tar.gz") {
            Target::Bundle(path)
        } else {
            let root = match state_folder(context.root.as_deref()) {
                Some(dir) => Root::open(&dir)?,
                None => context.root()?,
            };
            Target::Unit(Box::new(root), &self.target)
        };
        let reporter = Reporter::new(&context.out, None);
        replay::replay(
            target,
            &request,
            &|event| reporter.emit(event),
            |replayed| self.finish(replayed, &reporter, context),
        )
    }

    fn install(&self, name: &str, request: Request, context: &Context) -> Result<Exit> {
        let out = &context.out;
        let root = match context.root_near(&here()?)? {
            Some(root) => root,
            None => Root::open(&here()?)?,
        };
        let quietly = Request {
            echo: &|_| (),
            ..request
        };
        let bundle = Path::new(&self.target);
        let installed = phase::install(bundle, name, &root, &quietly, &out.warnings())?;

        let wrote: Vec<_> = installed
            .paths
            .iter()
            .map(|it| it.to_string_lossy())
            .collect();
        for path in &wrote {
            out.say(format!("wrote {path}"));
        }

        let unit = installed.report.name.clone();
        let passed = installed.report.failure.is_none();
        Reporter::new(out, None).emit(Event::Unit(Box::new(installed.report)));
        let summary = ScenarioSummary {
            scenario: &unit,
            wrote,
            passed,
        };
        out.event("summary", &summary);
        Ok(passed.into())
    }

    fn finish(
        &self,
        mut replayed: Replayed,
        reporter: &Reporter,
        context: &Context,
    ) -> Result<Exit> {
        let out = &context.out;
        if out.format == Format::Human {
            drop_shown_output(&mut replayed);
        }

        let status = replayed.report.as_ref().map(|report| report.status);
        if let Some(report) = replayed.report {
            reporter.emit(Event::Unit(Box::new(report)));
        }
        if let (Some(recorded), Format::Human) = (replayed.recorded, out.format) {
            let lines = failure::lines(&recorded).join("\n");
            out.raw(&format!("the recorded failure:\n{lines}"));
        }
        if let Some(comparison) = &replayed.comparison {
            describe_comparison(comparison, out);
        }
        if let Some(played) = &replayed.played {
            describe_played(played, out);
        }
        if let (Some(until), Some(Status::NotRun)) = (&self.until, status) {
            out.say(format!("stopped before `{until}`"));
        }
        if let Some(repo) = replayed.repo {
            let path = repo.to_string_lossy();
            out.say(format!("the repository is at {path}"));
            out.event("repository", &RepositoryLine { path });
        }

        let with = |wanted| usize::from(status == Some(wanted));
        let outcome = replayed.played.map(|played| played.outcome);
        let units = Summary {
            passed: with(Status::Passed),
            flaky: with(Status::Flaky),
            failed: with(Status::Failed) + usize::from(outcome.is_some()),
            not_run: with(Status::NotRun),
            ..Summary::default()
        };
        let exit = match outcome {
            Some(Outcome::Paused | Outcome::ManualReview) => Exit::NeedsPerson,
            _ => (units.failed == 0).into(),
        };
        out.event("summary", &ReplaySummary { units, outcome });
        out.flush();

        if let Some(shell) = replayed.shell {
            shell.interactive().cannot("start", "bash")?;
        }
        Ok(exit)
    }
}

/// A replay has shown all output as it came, so its failure need not repeat it.
fn drop_shown_output(replayed: &mut Replayed) {
    let failures = [
        replayed.report.as_mut().and_then(|it| it.failure.as_mut()),
        replayed.played.as_mut().and_then(|it| it.failure.as_mut()),
        replayed.recorded.as_mut(),
    ];
    for failure in failures.into_iter().flatten() {
        failure.output = Default::default();
    }
}

fn describe_comparison(comparison: &Comparison, out: &Output) {
    let recording = match &comparison.commit {
        Some(commit) => format!("the recording, which was made at {commit:.12}"),
        None => "the recording".to_owned(),
    };
    let differences = &comparison.differences;
    if differences.is_empty() {
        return out.say(format!("no file differs from {recording}"));
    }

    out.say(format!("the files here differ from {recording}:"));
    for (index, difference) in differences.iter().enumerate() {
        if index < MOST_DIFFERENCES {
            let line = format!("  {} {}", difference.change, difference.path);
            out.say(one_line(&line));
        }
        out.event("difference", difference);
    }
    if differences.len() > MOST_DIFFERENCES {
        let more = differences.len() - MOST_DIFFERENCES;
        out.say(format!("  and {more} more; `--format json` lists them all"));
    }

    if comparison.in_place {
        out.say("`--into DIR` makes a new clone with the recorded files");
    }
}

fn describe_played(played: &phase::Manifest, out: &Output) {
    if let Some(failure) = &played.failure {
        match out.format {
            Format::Human => out.raw(&format!("failed\n{}", failure::lines(failure).join("\n"))),
            Format::Json => out.event("failure", failure),
        }
    }

    out.say(one_line(&format!(
        "{}, as recorded: the phase `{}` of `{}`, after {}",
        played.outcome.word(),
        played.phase.id,
        played.pipeline,
        count(played.attempts.len(), "attempt")
    )));
    for problem in &played.problems {
        out.say(one_line(&format!("  found: {problem}")));
    }
}
