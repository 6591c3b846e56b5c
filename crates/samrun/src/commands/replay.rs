//! `samrun replay`

use super::Context;
use crate::cli::Exit;
use crate::output::{Format, Reporter, failure, to_stderr};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::event::{Event, Status, Summary};
use samrun_engine::replay::{self, Replayed, Request, Target};
use serde_json::json;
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

impl Replay {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (out, path) = (&context.out, Path::new(&self.target));
        let is_bundle = path.is_file() || self.target.ends_with(".tar.gz");
        let target = if is_bundle {
            Target::Bundle(path)
        } else {
            Target::Unit(Box::new(context.root()?), &self.target)
        };
        // A reader that has gone is noticed at samrun's own next line.
        let to_stdout = |bytes: &[u8]| drop(std::io::stdout().write_all(bytes));
        let echo = |bytes: &[u8]| {
            if out.format == Format::Json {
                to_stderr(bytes)
            } else {
                to_stdout(bytes)
            }
        };
        let (until, into) = (self.until.as_ref(), self.into.as_deref());
        let request = Request {
            until,
            recorded: self.recorded,
            attempt: self.attempt,
            into,
            shell: self.shell,
            echo: &echo,
        };
        let reporter = Reporter::new(out, None);
        replay::replay(
            target,
            &request,
            &|event| reporter.emit(event),
            |Replayed {
                 report,
                 recorded,
                 repo,
                 shell,
             }| {
                let status = report.as_ref().map(|report| report.status);
                report
                    .into_iter()
                    .for_each(|report| reporter.emit(Event::Unit(Box::new(report))));
                if let Some(failure) = recorded.filter(|_| out.format == Format::Human) {
                    out.raw(&format!(
                        "the recorded failure:\n{}",
                        failure::lines(&failure).join("\n")
                    ));
                }
                until
                    .filter(|_| status == Some(Status::NotRun))
                    .inspect(|until| out.say(format!("stopped before `{until}`")));
                if let Some(repo) = repo {
                    out.say(format!("the repository is at {}", repo.display()));
                    out.event("repository", &json!({ "path": repo.to_string_lossy() }));
                }
                let is = |wanted| usize::from(status == Some(wanted));
                let summary = Summary {
                    passed: is(Status::Passed),
                    flaky: is(Status::Flaky),
                    failed: is(Status::Failed),
                    not_run: is(Status::NotRun),
                    ..Summary::default()
                };
                out.event("summary", &summary);
                out.flush();
                shell
                    .map(|shell| shell.interactive().cannot("start", "bash"))
                    .transpose()?;
                Ok((summary.failed == 0).into())
            },
        )
    }
}
