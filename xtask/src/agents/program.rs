//! The four programs, and the settings that point each at the scripted model.
//!
//! Their own retries are turned off where they have a setting, since they last for minutes. Nothing
//! here grants a permission: that is left to samrun's presets, which are under test.

use crate::project;
use anyhow::Result;
use serde_json::json;
use std::path::Path;

const MADE_UP_KEY: &str = "made-up-key";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Program {
    // First, since its cases wait longest.
    Aider,
    Claude,
    Codex,
    Gemini,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Aider => "aider",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// Writes the program's settings under `home`, and returns the variables that it needs.
    pub fn configure(self, home: &Path, url: &str) -> Result<Vec<(&'static str, String)>> {
        let versioned_url = format!("{url}/v1");
        let variables = match self {
            Self::Aider => vec![
                ("OPENAI_API_BASE", versioned_url.as_str()),
                ("OPENAI_API_KEY", MADE_UP_KEY),
                ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
            ],
            Self::Claude => vec![
                ("ANTHROPIC_BASE_URL", url),
                ("ANTHROPIC_API_KEY", MADE_UP_KEY),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ],
            Self::Codex => {
                let base_url = versioned_url.as_str();
                let settings = toml::toml! {
                    model_provider = "scripted"

                    [analytics]
                    enabled = false

                    // Codex makes and removes mount points in each writable folder, so two cases
                    // that shared `/tmp` would break each other's sandbox.
                    [sandbox_workspace_write]
                    exclude_slash_tmp = true

                    [model_providers.scripted]
                    name = "scripted"
                    base_url = base_url
                    env_key = "SCRIPTED_API_KEY"
                    wire_api = "responses"
                    request_max_retries = 0
                    stream_max_retries = 0
                };
                project::write(&home.join(".codex/config.toml"), settings.to_string())?;
                vec![("SCRIPTED_API_KEY", MADE_UP_KEY)]
            }
            Self::Gemini => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "general": { "maxAttempts": 1, "enableAutoUpdate": false },
                    "privacy": { "usageStatisticsEnabled": false },
                    // Without a name it first asks one model which other to use.
                    "model": { "name": "gemini-2.5-flash" },
                });
                project::write(&home.join(".gemini/settings.json"), settings.to_string())?;
                vec![
                    ("GOOGLE_GEMINI_BASE_URL", url),
                    ("GEMINI_API_KEY", MADE_UP_KEY),
                ]
            }
        };

        Ok(variables
            .into_iter()
            .map(|(name, value)| (name, value.to_owned()))
            .collect())
    }
}
