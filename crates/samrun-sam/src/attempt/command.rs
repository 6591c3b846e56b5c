//! `samrun attempt`, with the arguments and flags of aios-core's tracker.

use super::{Finish, Start, Tracker, schema};
use clap::{ArgGroup, Args, Subcommand};
use samrun_core::Result;
use serde_json::{Value, json};
use std::path::Path;

#[derive(Clone, Debug, Subcommand)]
pub enum Command {
    /// Start a new attempt at a subtask
    #[command(
        after_help = "Example:\n  samrun attempt start STORY-42 2.1 -a \"Cache the index\" -c src/index.rs"
    )]
    Start {
        #[command(flatten)]
        target: Target,
        /// What this attempt tries
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        approach: String,
        #[command(flatten)]
        details: Details,
    },
    /// End the open attempt as a success or a failure
    #[command(
        after_help = "Example:\n  samrun attempt complete STORY-42 2.1 --fail -e \"2 tests fail\""
    )]
    #[command(group = ArgGroup::new("result").required(true))]
    Complete {
        #[command(flatten)]
        target: Target,
        /// The attempt succeeded
        #[arg(long, group = "result")]
        success: bool,
        /// The attempt failed
        #[arg(long, group = "result")]
        fail: bool,
        /// How it failed
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        error: Option<String>,
        #[command(flatten)]
        details: Details,
    },
    /// Give a subtask up until a new attempt is started by hand
    #[command(
        after_help = "Example:\n  samrun attempt abandon STORY-42 2.1 --reason \"Wrong design\" --rollback-target 2.0"
    )]
    Abandon {
        #[command(flatten)]
        target: Target,
        /// Why, if not given by a flag
        #[arg(value_name = "REASON", conflicts_with = "reason")]
        why: Option<String>,
        /// Why the subtask is given up
        #[arg(short = 'e', long, visible_alias = "error", short_alias = 'r')]
        #[arg(value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
        /// The reason, if no other is given
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        notes: Option<String>,
        /// The subtask or commit to which `apply` goes back
        #[arg(long, value_name = "TARGET")]
        rollback_target: Option<String>,
    },
    /// Show a subtask's attempts, and whether it is stuck
    #[command(after_help = "Example:\n  samrun attempt history STORY-42 2.1")]
    History {
        #[command(flatten)]
        target: Target,
        /// Print the report as Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// Show every subtask of a story
    #[command(after_help = "Example:\n  samrun attempt summary STORY-42")]
    Summary {
        /// The story's folder under docs/stories
        story: String,
        /// Print nothing but errors
        #[arg(short, long)]
        quiet: bool,
        /// Print the report as Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// Print a subtask's file as JSON
    #[command(after_help = "Example:\n  samrun attempt json STORY-42 2.1 | jq '.attempts[].error'")]
    Json(Target),
    /// Print the JSON Schema of a subtask's file
    #[command(after_help = "Example:\n  samrun attempt schema > attempts.schema.json")]
    Schema,
}

#[derive(Clone, Debug, Args)]
pub struct Target {
    /// The story's folder under docs/stories
    story: String,
    /// Two numbers and a dot, such as 2.1
    subtask: String,
    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Clone, Debug, Args)]
pub struct Details {
    /// The files that it changes, separated by commas
    #[arg(short, long, value_name = "FILES", value_delimiter = ',')]
    changes: Vec<String>,
    /// Anything else worth keeping
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    notes: Option<String>,
}

impl Details {
    fn changes(&self) -> Vec<String> {
        let paths = self.changes.iter().map(|path| path.trim());
        paths
            .filter(|path| !path.is_empty())
            .map(str::to_owned)
            .collect()
    }
}

/// What to print, in either format.
#[derive(Clone, Debug)]
pub struct Reply {
    /// Whole lines, or nothing under `--quiet`.
    pub text: String,
    pub json: Value,
}

impl Reply {
    fn new(quiet: bool, text: String, json: Value) -> Self {
        Self {
            text: if quiet { String::new() } else { text },
            json,
        }
    }

    fn document(json: Value) -> Self {
        Self {
            text: format!("{json:#}\n"),
            json,
        }
    }
}

impl Target {
    fn tracker(&self, project: &Path) -> Result<Tracker> {
        Tracker::new(project, &self.story)
    }

    fn reply(&self, number: u32, outcome: &str) -> Reply {
        let Self {
            story,
            subtask,
            quiet,
        } = self;
        let json =
            json!({ "storyId": story, "subtaskId": subtask, "number": number, "outcome": outcome });
        Reply::new(
            *quiet,
            format!("Attempt #{number} of {story}/{subtask} {outcome}\n"),
            json,
        )
    }
}

impl Command {
    /// Runs the command on the stories under `project`.
    pub fn run(self, project: &Path) -> Result<Reply> {
        let reply = match self {
            Self::Start {
                target,
                approach,
                details,
            } => {
                let start = Start {
                    approach,
                    changes: details.changes(),
                    notes: details.notes,
                };
                let number = target.tracker(project)?.start(&target.subtask, start)?;
                target.reply(number, "started")
            }
            Self::Complete {
                target,
                success,
                error,
                details,
                ..
            } => {
                let finish = Finish {
                    success,
                    error,
                    changes: details.changes(),
                    notes: details.notes,
                };
                let number = target.tracker(project)?.complete(&target.subtask, finish)?;
                target.reply(number, if success { "succeeded" } else { "failed" })
            }
            Self::Abandon {
                target,
                why,
                reason,
                notes,
                rollback_target,
            } => {
                let reason = why
                    .or(reason)
                    .or(notes)
                    .unwrap_or_else(|| "no reason given".to_owned());
                let tracker = target.tracker(project)?;
                let number = tracker.update(&target.subtask, |log| {
                    log.abandon(&reason, rollback_target.as_deref())
                })?;
                target.reply(number, "abandoned")
            }
            Self::History { target, markdown } => {
                let history = target.tracker(project)?.history(&target.subtask)?;
                let text = match markdown {
                    true => history.markdown(),
                    false => history.render(),
                };
                Reply::new(target.quiet, text, history.json())
            }
            Self::Summary {
                story,
                quiet,
                markdown,
            } => {
                let summary = Tracker::new(project, &story)?.summary()?;
                let text = match markdown {
                    true => summary.markdown(),
                    false => summary.render(),
                };
                Reply::new(quiet, text, summary.json())
            }
            Self::Json(target) => {
                let log = target.tracker(project)?.load(&target.subtask)?;
                Reply::document(log.into_stored())
            }
            Self::Schema => Reply::document(schema()),
        };
        Ok(reply)
    }
}
