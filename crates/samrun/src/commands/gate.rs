//! `samrun gate`

use super::{Context, here, repository};
use crate::cli::Exit;
use crate::output::to_stderr;
use samrun_core::Result;
use samrun_core::config::Config;
use samrun_core::text::{count, one_line};
use samrun_engine::apply::gate_command;
use samrun_engine::process::signals;
use samrun_recovery::gate;
use samrun_sam::gate::Finding;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Gate {
    /// Files or folders [default: what is staged]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// Calls `then` with the gate that `samrun.toml` describes.
pub fn with<T>(config: &Config, then: impl FnOnce(gate::Gate) -> Result<T>) -> Result<T> {
    let rules = gate::rules(&config.gate)?;
    if !config.gate.commands.is_empty() {
        // From here on there is a temporary copy to remove.
        signals::watch()?;
    }
    let mut run = |script: &str, dir: &Path| {
        gate_command(script, dir, config.timeout.map(|limit| limit.0), &to_stderr)
    };
    then(gate::Gate {
        rules: &rules,
        commands: &config.gate.commands,
        run: &mut run,
    })
}

pub fn show(findings: &[Finding], context: &Context) {
    for finding in findings {
        context.out.say(format!(
            "{}\n  fix: {}",
            one_line(&finding.to_string()),
            one_line(&finding.fix)
        ));
        context.out.event("finding", finding);
    }
}

impl Gate {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (here, repo) = (here()?, repository(None));
        let root = context.root_near(&here)?;
        let base = root.as_ref().map_or(here, |root| root.dir.clone());
        let verdict = with(
            &root.map(|root| root.config).unwrap_or_default(),
            |mut gate| match self.paths.is_empty() {
                true => gate.check_staged(&repo?),
                false => gate.check_paths(repo.ok().as_ref(), &base, &self.paths),
            },
        )?;
        show(&verdict.findings, context);
        let (errors, out) = (verdict.errors().count(), &context.out);
        let warnings = verdict.findings.len() - errors;
        verdict
            .refusal
            .iter()
            .for_each(|refusal| out.say(format!("a gate command failed: {refusal}")));
        out.say(format!(
            "gate {}: {}, {}",
            if verdict.passed() { "passed" } else { "failed" },
            count(errors, "error"),
            count(warnings, "warning")
        ));
        out.event(
            "summary",
            &serde_json::json!({ "errors": errors, "warnings": warnings, "command": verdict.refusal }),
        );
        Ok(verdict.passed().into())
    }
}
