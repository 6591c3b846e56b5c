//! What differs between the agents that have hooks.

use samrun_recovery::Repo;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    /// As on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// From the top of the work tree.
    pub fn settings_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.local.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    /// The work tree whose settings apply in `repo`. Codex reads the main one's in every linked one.
    pub fn reads_settings_in(self, repo: Repo) -> Repo {
        if self == Self::Codex
            && let Some(top) = repo.common_dir.parent()
            && let Ok(main) = Repo::at(top, repo.git.clone())
            && main.git_dir == repo.common_dir
        {
            return main;
        }
        repo
    }

    pub fn reads_comments(self) -> bool {
        self == Self::Gemini
    }

    pub fn events(self) -> &'static [&'static str] {
        match self {
            // It reports a tool or a turn that fails in place of the usual event.
            Self::Claude => &[
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "PostToolUseFailure",
                "Stop",
                "StopFailure",
            ],
            Self::Codex => &[
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "Stop",
                "Interrupt",
            ],
            Self::Gemini => &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
        }
    }

    /// The shell command that calls samrun, given as one quoted word.
    pub fn command(self, program: &str) -> String {
        match self {
            Self::Claude | Self::Codex => format!("{program} hook"),
            // It takes the shell's 127 as a veto, so a samrun that has gone would block every prompt.
            Self::Gemini => format!("{program} hook || true"),
        }
    }

    /// What is left for the user to do.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "start Claude Code anew, in the top folder of this repository",
            Self::Codex => {
                "Codex skips hooks silently until you trust them: start it here, trust the project, and approve the hooks in `/hooks`"
            }
            Self::Gemini => {
                "Gemini CLI skips hooks silently in a folder that you have not trusted: start it in the top folder of this repository, and trust that"
            }
        }
    }

    /// The setting that switches all hooks off, if these settings have it.
    pub fn switched_off_by(self, settings: &Value) -> Option<&'static str> {
        match self {
            Self::Claude if settings["disableAllHooks"] == true => Some("disableAllHooks"),
            Self::Gemini if settings["hooksConfig"]["enabled"] == false => {
                Some("hooksConfig.enabled")
            }
            _ => None,
        }
    }
}
