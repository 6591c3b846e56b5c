//! `samrun report`

use super::Context;
use crate::cli::Exit;
use crate::output::{Reporter, write_named};
use samrun_core::event::Event;
use samrun_core::{Error, Result};
use samrun_engine::process::both_ends;
use std::fs::File;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Report {
    /// The file to write [default: _build/samrun/report.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.root()?;
        let stored = Reporter::last_run(&root);
        let again = |error: Error| error.hint("run `samrun run` first");
        let stream = std::fs::read(&stored).map_err(|cause| {
            again(
                Error::input(format!("there is no run to report on: {cause}"))
                    .in_file(root.relative(&stored)),
            )
        })?;
        let events = serde_json::Deserializer::from_slice(&stream)
            .into_iter::<Event>()
            .collect::<Result<Vec<_>, _>>();
        let events = events.map_err(|cause| {
            again(Error::input(cause.to_string()).at(root.relative(&stored), cause.line()))
        })?;
        let log = |path: &str| {
            let log = File::open(root.dir.join(path)).ok()?;
            both_ends(&log, 0..log.metadata().ok()?.len()).ok()
        };
        let file = self
            .out
            .unwrap_or_else(|| stored.with_file_name("report.html"));
        write_named(&file, &samrun_report::html(&events, &log))?;
        context.out.say(format!("wrote {}", file.display()));
        context.out.event(
            "summary",
            &serde_json::json!({ "report": file.to_string_lossy() }),
        );
        Ok(Exit::Held)
    }
}
