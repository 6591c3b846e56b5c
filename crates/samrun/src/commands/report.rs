//! `samrun report`

use super::folders::state_folder;
use super::{Context, repository};
use crate::cli::Exit;
use crate::output::guard;
use crate::output::record::{LastRun, ReportFile, ReportKind, job};
use samrun_core::Result;
use samrun_core::event::{Event, Status};
use samrun_engine::apply::last_run_file;
use samrun_engine::flaky;
use samrun_sys::process::both_ends;
use samrun_unit::checkout::Checkout;
use samrun_unit::root::BUILD;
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

/// A record, and the folder that its paths start from.
struct Source {
    root: PathBuf,
    last_run: LastRun,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (Source { root, last_run }, earlier) = self.sources(context)?;
        let mut events = last_run.read()?;
        if let Some(earlier) = &earlier {
            // A record that is missing or damaged has no failure to tell of.
            add_failures(&mut events, earlier.last_run.read().unwrap_or_default());
        }
        events.push(Event::Flaky(flaky::history(&root.join(BUILD))));
        let events = guard::masked(&events)?;

        let log = |path: &str| {
            let mut roots = [&root].into_iter().chain(earlier.iter().map(|it| &it.root));
            let log = roots.find_map(|root| File::open(root.join(path)).ok())?;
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

    /// The later of the last run and the last `apply`, and then the other.
    fn sources(&self, context: &Context) -> Result<(Source, Option<Source>)> {
        let applied = repository(self.repo.as_deref()).map(|repo| Source {
            last_run: LastRun::at(last_run_file(&repo)),
            root: repo.top,
        });
        if self.repo.is_some() {
            return Ok((applied?, None));
        }

        // A mistake in `samrun.toml` may be just what the last run has to report.
        let root = match state_folder(context.root.as_deref()) {
            Some(dir) => dir,
            None => context.root()?.dir,
        };
        let last_run = LastRun::of(&root);
        let ran = Source { root, last_run };
        match applied {
            Ok(applied) if applied.last_run.time() > ran.last_run.time() => {
                Ok((applied, Some(ran)))
            }
            applied => Ok((ran, applied.ok())),
        }
    }
}

/// Keeps a passed `apply` from hiding a failed `exec` or `run`, and the other way round.
fn add_failures(events: &mut Vec<Event>, earlier: Vec<Event>) {
    let has_passed =
        |event: &mut Event| matches!(event, Event::Summary(it) if it.exit_status() == 0);
    let Some(Event::Summary(mut summary)) = events.pop_if(has_passed) else {
        return;
    };

    for event in earlier {
        if let Event::Unit(unit) = &event
            && unit.status == Status::Failed
        {
            summary.count(Status::Failed);
            let message = format!(
                "the last run passed, but `{}` failed before it and has not passed since",
                unit.label()
            );
            events.extend([Event::Warning { message }, event]);
        }
    }
    events.push(Event::Summary(summary));
}
