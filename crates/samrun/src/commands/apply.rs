//! `samrun apply`

use super::{Context, ending, repository};
use crate::cli::Exit;
use crate::output::{Format, Reporter, failure, to_stderr};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use samrun_engine::apply::{self, Request};
use samrun_engine::root::Root;
use std::path::PathBuf;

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

impl Apply {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (out, repo) = (&context.out, repository(self.repo.as_deref())?);
        let file = self
            .pipeline
            .canonicalize()
            .cannot("open", &self.pipeline)
            .map_err(Error::into_input)?;
        let folder = file.parent().unwrap_or(&file);
        let root = context
            .root_near(folder)?
            .unwrap_or_else(|| Root::bare(folder.to_owned()));
        let (top, reporter) = (repo.top.clone(), Reporter::new(out, None));
        let echo = (out.format == Format::Human).then_some(&to_stderr as _);
        let request = Request {
            file: &file,
            approvals: self.approve,
            fresh: self.fresh,
            reuse: self.reuse,
            dry_run: self.dry_run,
            echo,
        };
        let applied = apply::apply(&root, repo, request, &|event| reporter.emit(event))?;
        if let Some(failure) = &applied.failure {
            match out.format {
                Format::Human => {
                    out.raw(&format!("failed\n{}", failure::lines(failure).join("\n")))
                }
                Format::Json => out.event("failure", failure),
            }
        }
        Ok(ending::report(
            &applied.ending,
            &top,
            applied.log.as_deref(),
            self.dry_run,
            Exit::Against,
            context,
        ))
    }
}
