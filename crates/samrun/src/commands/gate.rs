//! `samrun gate`

use super::{Context, here, repository};
use crate::cli::Exit;
use crate::output::{echo_to, pass_to_stderr};
use samrun_core::Result;
use samrun_core::config::Config;
use samrun_core::text::{count, one_line};
use samrun_engine::apply::gate_command;
use samrun_pipeline::gate::{self, Paths, Verdict};
use samrun_recovery::candidate::Candidate;
use samrun_sys::process::signals;
use serde::Serialize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Gate {
    /// Files or folders [default: what is staged]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// For the pre-commit framework: judge only the paths given, and run the commands once a commit
    #[arg(long)]
    pre_commit: bool,
}

#[derive(Serialize)]
struct GateSummary<'a> {
    errors: usize,
    warnings: usize,
    /// The command that failed.
    command: Option<&'a str>,
}

/// Calls `then` with the gate that `samrun.toml` describes.
pub fn with<T>(config: &Config, then: impl FnOnce(gate::Gate) -> Result<T>) -> Result<T> {
    if !config.gate.commands.is_empty() {
        // From here on there is a temporary checkout to remove.
        signals::watch()?;
    }

    let limit = config.timeout.map(|limit| limit.0);
    let echo = echo_to(pass_to_stderr);
    let mut run = |command: gate::GateCommand| gate_command(command, limit, &echo);
    then(gate::Gate::new(&config.gate, &config.exclude, &mut run)?)
}

pub fn show(verdict: &Verdict, context: &Context) {
    for warning in &verdict.warnings {
        context.out.warn(warning);
    }
    for finding in &verdict.findings {
        let found = one_line(&finding.to_string());
        context
            .out
            .say(format!("{found}\n  fix: {}", one_line(&finding.fix)));
        context.out.event("finding", finding);
    }
}

impl Gate {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let verdict = self.judge(context)?;
        show(&verdict, context);

        let errors = verdict.errors().count();
        let summary = GateSummary {
            errors,
            warnings: verdict.findings.len() - errors,
            command: verdict.refusal.as_deref(),
        };
        if let Some(refusal) = summary.command {
            context.out.say(format!("a gate command failed: {refusal}"));
        }
        context.out.say(format!(
            "gate {}: {}, {}",
            if verdict.passed() { "passed" } else { "failed" },
            count(summary.errors, "error"),
            count(summary.warnings, "warning")
        ));
        context.out.event("summary", &summary);
        Ok(verdict.passed().into())
    }

    fn judge(&self, context: &Context) -> Result<Verdict> {
        let here = here()?;
        let root = context.root_near(&here)?;
        let base = root.as_ref().map_or(here, |root| root.dir.clone());
        let config = root.map(|root| root.config).unwrap_or_default();

        let repo = repository(None);
        if self.paths.is_empty() && !self.pre_commit {
            return with(&config, |mut gate| gate.judge(&Candidate::staged(&repo?)?));
        }

        let paths = Paths {
            repo: repo.as_ref().ok(),
            base: &base,
            paths: &self.paths,
            in_batches: self.pre_commit,
        };
        with(&config, |mut gate| gate.judge_paths(&paths))
    }
}
