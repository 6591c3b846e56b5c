//! A task that has a prompt: what the agent is asked, and the command that asks it.

use super::Pipeline;
use super::attempt::Work;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sys::process::Spawn;
use samrun_unit::workspace::{Shell, search_path};
use std::fs;
use std::path::Path;

/// The variables that a prompt may name. An agent's tools for files expand none.
const VARIABLES: [&str; 14] = [
    "SAMRUN_UNIT",
    "SAMRUN_PHASE",
    "SAMRUN_TASK",
    "SAMRUN_ATTEMPT",
    "SAMRUN_HISTORY",
    "SAMRUN_INPUTS",
    "SAMRUN_ERROR_FILE",
    "SAMRUN_MESSAGE_FILE",
    "SAMRUN_STAGE",
    "SAMRUN_ROUND",
    "SAMRUN_ARTIFACT",
    "SAMRUN_ARTIFACT_ID",
    "SAMRUN_EXECUTION",
    "SAMRUN_REVIEW",
];

impl Pipeline<'_, '_> {
    /// Fails, while nothing has run yet, if a prompt has no program to answer it.
    pub(super) fn check_agent_is_installed(&self) -> Result<()> {
        let spec = self.runner.spec;
        let Some(agent) = &spec.scenario.agent else {
            return Ok(());
        };
        if self.options.dry_run || spec.scenario.tasks().all(|task| task.prompt.is_none()) {
            return Ok(());
        }

        let program = &agent.preset().program;
        let own_path = self.runner.shell.get("PATH");
        let path = own_path.map_or_else(search_path, ToOwned::to_owned);
        let top = &self.recovery.home.repo.top;
        if std::env::split_paths(&path).any(|dir| top.join(dir).join(program).is_file()) {
            return Ok(());
        }
        let missing = format!("the agent `{program}` is not on PATH");
        let error = spec.source.error(agent.offset, missing);
        Err(error.hint("install it and log in; only a task with a prompt needs it"))
    }

    /// The task's own script, or the agent with its prompt.
    pub(super) fn command(&self, work: &Work, top: &Path) -> Result<Spawn> {
        let (scenario, shell) = (&self.runner.spec.scenario, &self.runner.shell);
        let script = scenario.command_of(work.task());
        let mut command = samrun_unit::missing::watched(shell, &script, top)?;

        if let (Some(prompt), Some(preset)) = (&work.task().prompt, scenario.agent_preset()) {
            let prompt = with_context(prompt, shell);
            let file = shell.control.join("prompt.md");
            fs::write(&file, &prompt).cannot("write", &file)?;

            command
                .envs(&preset.env)
                .env("SAMRUN_FILES", &shell.scratch)
                .env("SAMRUN_PROMPT_FILE", file)
                .stdin(prompt);
        }
        Ok(command)
    }
}

/// The prompt as written, and after it the variables that it names and why earlier attempts failed.
fn with_context(prompt: &str, shell: &Shell) -> String {
    let words = prompt.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words: Vec<_> = words.collect();

    let mut values = String::new();
    for name in VARIABLES.iter().filter(|name| words.contains(name)) {
        match shell.get(name) {
            Some(value) if !value.is_empty() => {
                values += &format!("${name} is {}\n", value.display());
            }
            _ => values += &format!("${name} does not apply now.\n"),
        }
    }

    let mut text = format!("{}\n", prompt.trim_end());
    if !values.is_empty() {
        text += &format!("\n{values}");
    }
    let history = shell.get("SAMRUN_HISTORY").map(fs::read_to_string);
    if let Some(Ok(history)) = history
        && !history.is_empty()
    {
        text += &format!("\nEarlier attempts at this failed, and were undone:\n{history}");
    }
    text
}
