//! `samrun replay`

use super::Context;
use crate::cli::Exit;
use crate::output::{Format, Reporter, failure, to_stderr};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::{Event, Status, Summary};
use samrun_engine::replay::{self, Replayed, Request, Target};
use serde::Serialize;
use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};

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
}

#[derive(Serialize)]
struct RepositoryLine<'a> {
    path: Cow<'a, str>,
}

impl Replay {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let path = Path::new(&self.target);
        let target = if path.is_file() || self.target.ends_with(".tar.gz") {
            Target::Bundle(path)
        } else {
            Target::Unit(Box::new(context.root()?), &self.target)
        };

        let echo = |bytes: &[u8]| {
            if context.out.format == Format::Json {
                to_stderr(bytes);
            } else {
                // A reader that has gone is noticed at samrun's own next line.
                let _ = std::io::stdout().write_all(bytes);
            }
        };
        let request = Request {
            until: self.until.as_ref(),
            recorded: self.recorded,
            attempt: self.attempt,
            into: self.into.as_deref(),
            shell: self.shell,
            echo: &echo,
        };

        let reporter = Reporter::new(&context.out, None);
        replay::replay(
            target,
            &request,
            &|event| reporter.emit(event),
            |replayed| self.finish(replayed, &reporter, context),
        )
    }

    fn finish(&self, replayed: Replayed, reporter: &Reporter, context: &Context) -> Result<Exit> {
        let out = &context.out;
        let status = replayed.report.as_ref().map(|report| report.status);
        if let Some(report) = replayed.report {
            reporter.emit(Event::Unit(Box::new(report)));
        }
        if let (Some(recorded), Format::Human) = (replayed.recorded, out.format) {
            let lines = failure::lines(&recorded).join("\n");
            out.raw(&format!("the recorded failure:\n{lines}"));
        }
        if let (Some(until), Some(Status::NotRun)) = (&self.until, status) {
            out.say(format!("stopped before `{until}`"));
        }
        if let Some(repo) = replayed.repo {
            let path = repo.to_string_lossy();
            out.say(format!("the repository is at {path}"));
            out.event("repository", &RepositoryLine { path });
        }

        let count = |wanted| usize::from(status == Some(wanted));
        let summary = Summary {
            passed: count(Status::Passed),
            flaky: count(Status::Flaky),
            failed: count(Status::Failed),
            not_run: count(Status::NotRun),
            ..Summary::default()
        };
        out.event("summary", &summary);
        out.flush();

        if let Some(shell) = replayed.shell {
            shell.interactive().cannot("start", "bash")?;
        }
        Ok((summary.failed == 0).into())
    }
}
