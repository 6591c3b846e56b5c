//! What a record needs to know of its events.

use super::ReportKind;
use samrun_core::Error;
use samrun_core::event::{CheckEvent, CheckSummary, Event, Status, Summary};
use samrun_core::text::shell_quote;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

pub trait Recorded: Serialize + DeserializeOwned {
    type Summary: Clone + Default;
    const REPORT: ReportKind;

    fn render(events: &[Self]) -> String;
    /// What GitHub Actions is to show for the step, as Markdown.
    fn step_summary(_events: &[Self]) -> String {
        String::new()
    }
    fn summary(summary: Self::Summary) -> Self;
    /// Notes what kept the run from finishing.
    fn stop(summary: &mut Self::Summary, error: &Error);
    /// Whether slow work may follow, during which samrun could be killed.
    fn may_precede_a_wait(&self) -> bool;
}

impl Recorded for Event {
    type Summary = Summary;
    const REPORT: ReportKind = ReportKind::Junit;

    fn render(events: &[Self]) -> String {
        samrun_report::junit(events)
    }

    fn step_summary(events: &[Self]) -> String {
        samrun_report::step_summary(events)
    }

    fn summary(summary: Summary) -> Self {
        Self::Summary(summary)
    }

    fn stop(summary: &mut Summary, error: &Error) {
        summary.stop(error);
    }

    fn may_precede_a_wait(&self) -> bool {
        // These come by the thousand, and at once.
        match self {
            Self::Unit(unit) => unit.status != Status::Resumed,
            Self::Excepted(_) | Self::Command(_) => false,
            _ => true,
        }
    }
}

impl Recorded for CheckEvent {
    type Summary = CheckSummary;
    const REPORT: ReportKind = ReportKind::Page;

    fn render(events: &[Self]) -> String {
        samrun_report::check_html(events)
    }

    fn summary(summary: CheckSummary) -> Self {
        Self::Summary(summary)
    }

    fn stop(summary: &mut CheckSummary, error: &Error) {
        summary.stopped = Some(error.to_string());
    }

    fn may_precede_a_wait(&self) -> bool {
        true
    }
}

/// A terminal shows a replay command for the current folder. A report is read elsewhere, so its
/// command starts from the top of the clone that holds `root`, or from `root` if none does.
pub fn replay_from_top(mut event: Event, root: &Path) -> Event {
    if let Event::Unit(unit) = &mut event
        && let Some(bundle) = &unit.bundle
    {
        let top = root.ancestors().find(|dir| dir.join(".git").exists());
        let bundle = root.join(bundle);
        let path = bundle.strip_prefix(top.unwrap_or(root)).unwrap_or(&bundle);

        let path = path.to_string_lossy();
        let start = if path.starts_with('-') { "./" } else { "" };
        unit.replay = Some(format!("samrun replay {start}{}", shell_quote(&path)));
        unit.replay = unit.replay_command();
    }
    event
}
