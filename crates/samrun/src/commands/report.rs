//! `samrun report`

use super::folders::state_folder;
use super::{Context, repository};
use crate::cli::Exit;
use crate::output::guard;
use crate::output::record::{LastRun, ReportFile, ReportKind, job};
use samrun_core::Result;
use samrun_engine::apply::last_run_file;
use samrun_sys::process::both_ends;
use samrun_unit::checkout::Checkout;
use std::fs::File;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Report {
    /// The file to write [default: _build/samrun/report.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Report on the last `apply` in this repository
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (root, last_run) = self.last_run(context)?;
        let events = guard::masked(&last_run.read()?)?;

        let log = |path: &str| {
            let log = File::open(root.join(path)).ok()?;
            guard::masked(&both_ends(&log, 0..log.metadata().ok()?.len()).ok()?).ok()
        };
        let file = self.out.unwrap_or_else(|| last_run.default_report());
        let page = ReportFile::new(&file, ReportKind::Page)?;
        if let Ok(checkout) = Checkout::holding(&root)
            && checkout.top == root
            && job::file(&root).exists()
        {
            checkout.leave_out_report(&file)?;
        }
        page.write(&samrun_report::html(&events, &log))?;

        context.out.say(format!("wrote {}", file.display()));
        context.out.event(
            "summary",
            &serde_json::json!({ "report": file.to_string_lossy() }),
        );
        Ok(Exit::Passed)
    }

    /// The later of the last run and the last `apply`, and the folder that its paths start from.
    fn last_run(&self, context: &Context) -> Result<(PathBuf, LastRun)> {
        let applied = repository(self.repo.as_deref()).map(|repo| {
            let file = last_run_file(&repo);
            (repo.top, LastRun::at(file))
        });
        if self.repo.is_some() {
            return applied;
        }

        // A mistake in `samrun.toml` may be just what the last run has to report.
        let root = match state_folder(context.root.as_deref()) {
            Some(dir) => dir,
            None => context.root()?.dir,
        };
        let ran = LastRun::of(&root);
        match applied {
            Ok(applied) if applied.1.time() > ran.time() => Ok(applied),
            _ => Ok((root, ran)),
        }
    }
}
