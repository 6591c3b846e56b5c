//! `samrun checkpoint`

use super::Context;
use crate::cli::Exit;
use samrun_core::Result;
use samrun_core::text::{count, one_line};
use samrun_engine::checkpoint::{Pass, Store, Why};
use samrun_engine::plan::{Loader, Plan, Toolchain};
use serde::Serialize;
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

#[derive(Serialize)]
struct PassLine<'a> {
    name: &'a str,
    identity: &'a str,
    time: String,
    git: &'a str,
    flaky: bool,
}

#[derive(Serialize)]
struct CountLine {
    passes: usize,
}

#[derive(Serialize)]
struct WhyLine<'a> {
    unit: &'a str,
    why: &'a str,
}

impl Checkpoint {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.root()?;
        let store = Store::of(&root);
        let out = &context.out;
        let warn = out.warnings();

        let (passes, what) = match self {
            Self::Why { unit } => {
                let names = std::slice::from_ref(&unit);
                let plan = Plan::load(&Loader::new(&root), &Toolchain::probe(&[])?, names, true)?;
                explain(&unit, store.read(&warn)?.why(&plan.units[0]), context);
                return Ok(Exit::Held);
            }
            Self::Show => {
                let checkpoint = store.read(&warn)?;
                let passes = checkpoint.passes();
                for pass in &passes {
                    show(pass, context);
                }
                (passes.len(), "checkpointed")
            }
            Self::Merge { files } => (store.merge(&files, &warn)?, "checkpointed after the merge"),
            Self::Clear => (store.clear(&warn)?, "forgotten"),
        };

        out.say(format!("{} {what}", count(passes, "passed unit")));
        out.event("summary", &CountLine { passes });
        Ok(Exit::Held)
    }
}

fn show(pass: &Pass, context: &Context) {
    /// The end of the year 9999, which is the last that can be written.
    const LAST_SECOND: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs((pass.time / 1_000_000).min(LAST_SECOND));
    let line = PassLine {
        name: &pass.name,
        identity: &pass.identity,
        time: humantime::format_rfc3339_seconds(time).to_string(),
        git: &pass.git,
        flaky: pass.flaky,
    };

    let flaky = if pass.flaky { "  (flaky)" } else { "" };
    let text = format!(
        "{:.16}  {}  git {}  {}{flaky}",
        line.identity, line.time, line.git, line.name
    );
    context.out.say(one_line(&text));
    context.out.event("pass", &line);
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
        for change in changes {
            out.say(one_line(&match &change.name {
                Some(name) => format!("  {}: {name} {}", change.part, change.how),
                None => format!("  {}: {}", change.part, change.how),
            }));
            out.event("change", &change);
        }
    }
    out.event("summary", &WhyLine { unit, why: word });
}
