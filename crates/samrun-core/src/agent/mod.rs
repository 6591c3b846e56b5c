//! What samrun knows of each coding agent: how to start it, how it reports an error, and which files
//! it keeps for itself. All of that is data, in `presets/NAME.toml`.

mod error;
mod event;
mod report;
#[cfg(test)]
mod tests;
mod transcript;

pub use error::AgentError;
pub use report::{Refusal, Report, Unfinished};
pub use transcript::Transcript;

use crate::config::Classify;
use crate::policy::{AGENT_AUTH, AGENT_QUOTA, TASK_FAILED};
use crate::scenario::{Agent, Scenario, Task};
use crate::text::shell_quote;
use crate::validate::path_set;
use crate::value::At;
use error::ErrorForms;
use report::ReportForms;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use transcript::ShownEvent;

/// One program's preset.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Preset {
    pub program: String,
    /// Shell text. The prompt is on standard input and in `$SAMRUN_PROMPT_FILE`.
    args: String,
    /// Flags with their values, each left out where `agent-args` has the same flag.
    #[serde(default)]
    options: BTreeMap<String, String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The variables that may hold its key.
    pub keys: Vec<String>,
    /// It mounts a sandbox of its own, which it cannot do in a confined unit.
    #[serde(default)]
    pub has_sandbox: bool,
    /// Its command line lets it run any command, with no sandbox of its own.
    #[serde(default)]
    pub has_shell: bool,
    /// What it writes for itself in the user's home. A folder ends with a slash.
    #[serde(default)]
    pub home_state: Vec<String>,
    /// The variable that names another folder for that.
    pub home_variable: Option<String>,
    /// What to do about a bad login.
    pub login: String,
    /// Globs of what it writes into the work tree for its own use.
    #[serde(default)]
    state_files: Vec<String>,
    /// Those among them that people write.
    #[serde(default)]
    settings_files: Vec<String>,
    /// What it appends to `.gitignore` unasked: the first line, and perhaps those after it.
    #[serde(default)]
    pub gitignore_lines: Vec<String>,
    /// The events of its structured output that are worth showing to a person.
    #[serde(default)]
    transcript: Vec<ShownEvent>,
    error: ErrorForms,
    report: ReportForms,
    /// Rules over its own error, and over nothing else that it prints.
    classify: Vec<At<Classify>>,
}

impl Agent {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Aider];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Aider => "aider",
        }
    }

    pub fn preset(self) -> &'static Preset {
        fn parse(text: &str) -> Preset {
            toml::from_str(text).expect("a test reads each preset")
        }
        static PRESETS: [LazyLock<Preset>; 4] = [
            LazyLock::new(|| parse(include_str!("../../presets/claude.toml"))),
            LazyLock::new(|| parse(include_str!("../../presets/codex.toml"))),
            LazyLock::new(|| parse(include_str!("../../presets/gemini.toml"))),
            LazyLock::new(|| parse(include_str!("../../presets/aider.toml"))),
        ];
        &PRESETS[self as usize]
    }
}

impl Preset {
    /// The script that starts the program, with the user's arguments last.
    fn command(&self, extra: &[&str]) -> String {
        let is_given = |flag: &str| extra.iter().any(|arg| arg.split('=').next() == Some(flag));

        let mut words = vec![self.program.clone()];
        words.extend(self.args.lines().map(str::to_owned));
        for (flag, value) in &self.options {
            if !is_given(flag) {
                words.extend([flag.clone(), shell_quote(value)]);
            }
        }
        words.extend(extra.iter().map(|arg| shell_quote(arg)));
        words.join(" ")
    }

    fn rules(&self) -> impl Iterator<Item = At<Classify>> {
        // An error that no rule knows still fails the task, and is still the line to quote.
        let any_other = Classify::new(None, None, TASK_FAILED.to_owned().into()).into();
        let rules = self.classify.iter().cloned().chain([any_other]);
        rules.map(|mut rule| {
            rule.value.reads_agent_error = true;
            rule
        })
    }

    /// A test for the paths, from the repository's top, that are the program's own state.
    pub fn state_files(&self) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
        let set = |globs: &[String]| {
            path_set(globs.iter().map(String::as_str)).expect("a test reads each preset")
        };
        let (state, settings) = (set(&self.state_files), set(&self.settings_files));
        move |path| state.is_match(path) && !settings.is_match(path)
    }
}

impl Scenario {
    pub fn agent_preset(&self) -> Option<&'static Preset> {
        self.agent.as_ref().map(|agent| agent.preset())
    }

    /// The same pipeline with a fallback in place of its agent.
    pub fn with_fallback(&self, agent: Agent) -> Self {
        let mut scenario = self.clone();
        scenario.set_agent(agent);

        let rules = &mut scenario.classify;
        let place = rules.iter().position(|rule| rule.reads_agent_error);
        rules.retain(|rule| !rule.reads_agent_error);
        let place = place.unwrap_or(rules.len());
        rules.splice(place..place, agent.preset().rules());
        scenario
    }

    /// The script that a task runs: its own, or the one that starts the agent.
    pub fn command_of(&self, task: &Task) -> At<String> {
        let (Some(prompt), Some(preset)) = (&task.prompt, self.agent_preset()) else {
            return task.run.clone().unwrap_or_default();
        };
        let extra = self.agent_args.iter().chain(&task.agent_args);
        let extra: Vec<_> = extra.map(|arg| arg.as_str()).collect();
        At {
            value: preset.command(&extra),
            offset: prompt.offset,
        }
    }
}

/// Adds the agent's rules after the scenario's own, and has a bad login or an empty allowance pause.
pub(crate) fn join(scenario: &mut Scenario) {
    let Some(preset) = scenario.agent_preset() else {
        return;
    };
    scenario.classify.extend(preset.rules());

    let pauses = [AGENT_AUTH, AGENT_QUOTA].map(|code| code.to_owned().into());
    scenario.retry.pause_on.extend(pauses);
}
