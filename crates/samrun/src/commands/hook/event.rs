//! An agent's event, and the cause and label that it gives a point.

use samrun_core::{Error, Result};
use samrun_recovery::Cause;
use samrun_recovery::conversation::Report;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// In characters.
const LONGEST_LABEL: usize = 72;
/// The keys of a tool's input that say best what it did, in order.
const SUBJECTS: [&str; 6] = [
    "command",
    "file_path",
    "notebook_path",
    "path",
    "description",
    "pattern",
];
/// How Codex's patches name their files.
const PATCH_HEADINGS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];

/// The keys that all three agents send.
#[derive(Deserialize)]
#[serde(expecting = "an object with `hook_event_name`")]
pub struct Event {
    hook_event_name: String,
    pub cwd: Option<PathBuf>,
    session_id: Option<String>,
    /// Present if a subagent sent it.
    agent_id: Option<IgnoredAny>,
    #[serde(skip)]
    words: Words,
}

/// What a label is made from. It is read apart, so that odd text costs the label and not the point.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Words {
    prompt: Option<String>,
    tool_name: Option<String>,
    tool_input: Value,
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<String>,
}

impl Event {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{FEFF}');

        let mut event: Self = serde_json::from_str(text).map_err(|cause| {
            Error::input(format!("standard input is not an agent's event: {cause}"))
        })?;
        event.words = serde_json::from_str(text).unwrap_or_default();
        Ok(event)
    }

    /// Paths in the label start from `top`.
    pub fn report(&self, top: &Path) -> Report {
        let words = &self.words;
        let answer = words.last_assistant_message.as_deref();
        let (cause, label) = match self.hook_event_name.as_str() {
            // A subagent's prompt is part of the turn that started it.
            "UserPromptSubmit" | "BeforeAgent" if self.agent_id.is_none() => {
                let prompt = words.prompt.as_deref().filter(|it| !it.trim().is_empty());
                (Cause::TurnStart, prompt.unwrap_or("prompt").to_owned())
            }
            "PreToolUse" | "BeforeTool" => {
                (Cause::BeforeTool, format!("before {}", self.tool(top)))
            }
            "PostToolUse" | "AfterTool" => (Cause::Tool, self.tool(top)),
            "PostToolUseFailure" => (Cause::Tool, format!("failed {}", self.tool(top))),
            "Stop" | "AfterAgent" => (Cause::TurnEnd, titled("stop", answer)),
            "StopFailure" => (Cause::TurnEnd, titled("error", answer)),
            "Interrupt" => (Cause::TurnEnd, "interrupted".to_owned()),
            other => (Cause::Event, other.to_owned()),
        };

        Report {
            cause,
            label: shortened(&label),
            conversation: self.session_id.as_deref().map(shortened),
        }
    }

    /// As in "Bash: npm test" and "Edit: src/main.rs".
    fn tool(&self, top: &Path) -> String {
        let name = self.words.tool_name.as_deref().unwrap_or("tool");
        let input = &self.words.tool_input;
        let Some(subject) = SUBJECTS.iter().find_map(|key| input[key].as_str()) else {
            return name.to_owned();
        };

        let subjects = match name {
            "apply_patch" => subject.lines().filter_map(patched_file).collect(),
            _ => vec![subject],
        };
        let inside = format!("{}/", top.display());
        let subjects = subjects
            .iter()
            .map(|subject| subject.strip_prefix(&inside).unwrap_or(subject));
        titled(name, Some(&Vec::from_iter(subjects).join(", ")))
    }
}

fn patched_file(line: &str) -> Option<&str> {
    let mut headings = PATCH_HEADINGS.iter();
    headings.find_map(|heading| line.strip_prefix(heading))
}

fn titled(title: &str, text: Option<&str>) -> String {
    match text.map(str::trim) {
        None | Some("") => title.to_owned(),
        Some(text) => format!("{title}: {text}"),
    }
}

/// The beginning of a text, on one line and with no secret.
fn shortened(text: &str) -> String {
    let text = samrun_sys::secrets::mask_text(text);
    let words: Vec<_> = text.split_whitespace().take(LONGEST_LABEL).collect();
    let line = words.join(" ");
    if line.chars().nth(LONGEST_LABEL).is_none() {
        return line;
    }
    line.chars().take(LONGEST_LABEL - 1).chain(['…']).collect()
}
