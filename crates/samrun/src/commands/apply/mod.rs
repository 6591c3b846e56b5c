//! `samrun apply`

mod results;

use super::{Context, ending, here, repository};
use crate::cli::Exit;
use crate::output::{Format, Reporter, failure, to_stderr};
use results::Results;
use samrun_core::error::Cannot;
use samrun_core::scenario::Outcome;
use samrun_core::text::shell_quote;
use samrun_core::{Error, Result};
use samrun_engine::apply::{self, Applied, Request};
use samrun_recovery::{Git, Repo};
use samrun_unit::root::Root;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Apply {
    /// A scenario with phases; its fixture, setup and [expect] are ignored
    pipeline: PathBuf,
    /// The repository [default: the one here]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Forget the progress so far, and start from the first task
    #[arg(long)]
    fresh: bool,
    /// After a rollback, bring back the finished tasks that are unchanged
    #[arg(long, conflicts_with = "fresh")]
    reuse: bool,
    /// Pass this phase's human gate
    #[arg(long, value_name = "PHASE")]
    approve: Vec<String>,
    /// Show what would run, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// A command that is worth running next.
#[derive(Serialize)]
struct CommandLine<'a> {
    command: &'a str,
}

impl Apply {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let out = &context.out;
        let repo = repository(self.repo.as_deref())?;
        let reporter = Reporter::new(out, None);
        let results = (!self.dry_run).then(|| Results::begin(&repo, &self.pipeline));

        let applied = self.apply(repo.clone(), &reporter, context);
        if let Some(results) = &results
            && let Err(error) = results.save(&reporter.take_stream(), &applied)
        {
            out.warn(format!("`samrun report` cannot show this run: {error}"));
        }
        let applied = applied?;

        if let Some(failure) = &applied.failure {
            match out.format {
                Format::Human => {
                    out.raw(&format!("failed\n{}", failure::lines(failure).join("\n")))
                }
                Format::Json => out.event("failure", failure),
            }
        }
        if applied.ending.outcome == Outcome::Completed && !applied.did_work && !self.dry_run {
            let command = &self.fresh_command(context);
            out.say(format!(
                "nothing ran, since an earlier apply finished every task; `{command}` runs them again"
            ));
            out.event("nothing_ran", &CommandLine { command });
        }

        // In JSON the summary is the last line.
        let bundle = applied.failed_at.map(|id| bundle_command(&id, &repo.top));
        if let Some(command) = &bundle {
            out.event("bundle", &CommandLine { command });
        }
        let exit = ending::report(
            &applied.ending,
            &repo.top,
            applied.log.as_deref(),
            self.dry_run,
            Exit::Failed,
            context,
        );
        if let Some(command) = &bundle {
            out.say(format!("  bundle: {command}"));
        }
        Ok(exit)
    }

    fn apply(&self, repo: Repo, reporter: &Reporter, context: &Context) -> Result<Applied> {
        let file = self
            .pipeline
            .canonicalize()
            .cannot("open", &self.pipeline)
            .map_err(Error::into_input)?;
        let folder = file.parent().unwrap_or(&file);
        let root = context
            .root_near(folder)?
            .unwrap_or_else(|| Root::bare(folder.to_owned()));

        let request = Request {
            file: &file,
            approvals: self.approve.clone(),
            fresh: self.fresh,
            reuse: self.reuse,
            dry_run: self.dry_run,
            echo: (context.out.format == Format::Human).then_some(&to_stderr as _),
        };
        apply::apply(&root, repo, request, &|event| reporter.emit(event))
    }

    fn fresh_command(&self, context: &Context) -> String {
        let mut command = format!("samrun apply {} --fresh", quoted(&self.pipeline));
        for (flag, folder) in [("--repo", &self.repo), ("--root", &context.root)] {
            if let Some(folder) = folder {
                command += &format!(" {flag} {}", quoted(folder));
            }
        }
        command
    }
}

/// The command that writes the bundle of the failure at this point, from the current folder.
fn bundle_command(point: &str, top: &Path) -> String {
    let mut command = format!("samrun phase bundle {point} --out failure-{point}.samrun.tar.gz");
    let repo_here = here().and_then(|here| Repo::discover(&here, Git::default()));
    if !repo_here.is_ok_and(|repo| repo.top == top) {
        command += &format!(" --repo {}", quoted(top));
    }
    command
}

fn quoted(path: &Path) -> String {
    shell_quote(&path.to_string_lossy())
}
