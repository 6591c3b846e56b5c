//! Writes a case's pipeline, runs `samrun apply`, and reads what it reports.

use crate::agents::program::Program;
use crate::agents::sandbox::Sandbox;
use crate::project;
use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// With what a shell would expand, and a leading dash.
pub const PROMPT: &str = "-Greet the user's $HOME with `hello`";

/// The id of the agent's task.
const TASK: &str = "greet";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    InPlace,
    Isolated,
}

impl Place {
    pub fn name(self) -> &'static str {
        match self {
            Self::InPlace => "in-place",
            Self::Isolated => "isolated",
        }
    }
}

/// One phase of two tasks: a plain command, which writes `first.txt`, and then the agent's.
pub struct Pipeline {
    pub place: Place,
    pub agent_args: Vec<&'static str>,
    pub idle_timeout: Option<&'static str>,
}

impl Pipeline {
    pub fn new(sandbox: &Sandbox, place: Place) -> Self {
        let mut agent_args = Vec::new();
        if sandbox.program == Program::Aider {
            // aider runs no tests but those that it is given.
            agent_args = vec!["--test-cmd", "bash test.sh", "--auto-test"];
        }
        Self {
            place,
            agent_args,
            idle_timeout: None,
        }
    }

    pub fn write(self, sandbox: &Sandbox) -> Result<()> {
        let agent = sandbox.program.name();
        let agent_args = self.agent_args;
        let mut pipeline = toml::toml! {
            agent = agent
            agent-args = agent_args
            inputs = ["style.md"]

            [retry]
            extra-attempts = 1
            backoff = "100ms"

            [[phase]]
            id = "greeter"

            [[phase.task]]
            id = "first"
            run = "echo first >first.txt"

            [[phase.task]]
            id = TASK
            prompt = PROMPT
        };

        if self.place == Place::Isolated {
            pipeline.insert("isolation".to_owned(), "worktree".into());
        }
        if let Some(limit) = self.idle_timeout {
            let task = pipeline["phase"][0]["task"][1]
                .as_table_mut()
                .context("no task")?;
            task.insert("idle-timeout".to_owned(), limit.into());
        }

        project::write(&sandbox.path("pipeline/style.md"), "Be brief.\n")?;
        project::write(&sandbox.path("pipeline/greeter.toml"), pipeline.to_string())
    }
}

/// What one `samrun apply` reported.
pub struct Applied {
    exit: Option<i32>,
    /// Its JSON lines.
    events: String,
    errors: String,
}

impl Applied {
    /// Applies the file that `Pipeline::write` wrote.
    pub fn run(sandbox: &Sandbox) -> Result<Self> {
        Self::run_script(
            sandbox,
            "samrun apply ../pipeline/greeter.toml --format json",
        )
    }

    pub fn run_script(sandbox: &Sandbox, script: &str) -> Result<Self> {
        let output = sandbox.bash(script)?;
        Ok(Self {
            exit: output.status.code(),
            events: String::from_utf8(output.stdout)?,
            errors: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    pub fn events(&self, kind: &str) -> Result<Vec<Value>> {
        project::events(&self.events, kind)
    }

    /// The attempts at the agent's task.
    pub fn attempts(&self) -> Result<Vec<Value>> {
        let mut attempts = self.events("attempt")?;
        attempts.retain(|attempt| attempt["task"] == TASK);
        Ok(attempts)
    }

    /// Fails unless the attempts at the agent's task got these codes; `None` is a success.
    pub fn expect_codes(&self, expected: &[Option<&str>]) -> Result<()> {
        let attempts = self.attempts()?;
        let codes: Vec<_> = attempts
            .iter()
            .map(|attempt| attempt["code"].as_str())
            .collect();
        ensure!(
            codes == expected,
            "the attempts got {codes:?}, not {expected:?}\n{}",
            self.errors
        );
        Ok(())
    }

    pub fn expect_outcome(&self, outcome: &str, exit: i32) -> Result<()> {
        let summary = self.events("summary")?.pop().unwrap_or_default();
        ensure!(
            summary["outcome"] == outcome && self.exit == Some(exit),
            "expected {outcome} and exit {exit}, but got exit {:?} and {summary}\n{}",
            self.exit,
            self.errors
        );
        Ok(())
    }
}
