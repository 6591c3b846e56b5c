//! `samrun checkpoint`

use super::Context;
use crate::cli::Exit;
use samrun_core::Result;
use samrun_core::text::{count, one_line};
use samrun_engine::checkpoint::{Store, Why};
use samrun_engine::plan::{Loader, Plan, Toolchain};
use serde_json::json;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

#[derive(clap::Subcommand)]
pub enum Checkpoint {
    /// List the passes that it holds
    Show,
    /// Say why a unit would run again, down to the file that changed
    Why {
        /// The unit's whole name
        unit: String,
    },
    /// Add other checkpoints to this root's, each with the journal beside it
    Merge {
        /// Their checkpoint.json files
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Forget every pass
    Clear,
}

impl Checkpoint {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (root, out) = (context.root()?, &context.out);
        let (store, warn) = (Store::of(&root), out.warnings());
        let (passes, what) = match self {
            Self::Why { unit } => {
                let plan = Plan::load(
                    &Loader::new(&root),
                    &Toolchain::probe(&[])?,
                    std::slice::from_ref(&unit),
                    true,
                )?;
                explain(&unit, store.read(&warn)?.why(&plan.units[0]), context);
                return Ok(Exit::Held);
            }
            Self::Show => {
                let checkpoint = store.read(&warn)?;
                for pass in checkpoint.passes() {
                    // No later than the year 9999, which is the last that can be written.
                    let time = UNIX_EPOCH
                        + Duration::from_secs((pass.time / 1_000_000).min(253_402_300_799));
                    let time = humantime::format_rfc3339_seconds(time).to_string();
                    out.say(one_line(&format!(
                        "{:.16}  {time}  git {}  {}{}",
                        pass.identity,
                        pass.git,
                        pass.name,
                        if pass.flaky { "  (flaky)" } else { "" }
                    )));
                    out.event(
                        "pass",
                        &json!({
                            "name": pass.name,
                            "identity": pass.identity,
                            "time": time,
                            "git": pass.git,
                            "flaky": pass.flaky,
                        }),
                    );
                }
                (checkpoint.passes().len(), "checkpointed")
            }
            Self::Merge { files } => (store.merge(&files, &warn)?, "checkpointed after the merge"),
            Self::Clear => (store.clear(&warn)?, "forgotten"),
        };
        out.say(format!("{} {what}", count(passes, "passed unit")));
        out.event("summary", &json!({ "passes": passes }));
        Ok(Exit::Held)
    }
}

fn explain(unit: &str, why: Why, context: &Context) {
    let out = &context.out;
    let (word, sentence) = match &why {
        Why::Resumed => (
            "resumed",
            "would be resumed: it passed with this very identity",
        ),
        Why::Failed => (
            "failed",
            "would run: it failed the last time that it ran with this identity",
        ),
        Why::NeverPassed => (
            "never-passed",
            "would run: the checkpoint has no pass of it",
        ),
        Why::Changed(_) => (
            "changed",
            "would run: its identity is not that of its last pass",
        ),
    };
    out.say(format!("{unit} {sentence}"));
    if let Why::Changed(changes) = why {
        for (part, name, how) in changes {
            out.say(one_line(&format!(
                "  {part}:{} {how}",
                name.iter()
                    .map(|name| format!(" {name}"))
                    .collect::<String>()
            )));
            out.event("change", &json!({ "part": part, "name": name, "how": how }));
        }
    }
    out.event("summary", &json!({ "unit": unit, "why": word }));
}
