//! The history of what was flaky, which is kept in the cache and so travels with the checkpoint.

use samrun_core::Result;
use samrun_core::event::{Attempt, FlakyHistory, UnitReport};
use samrun_pass::Cache;
use samrun_sys::durable::Lock;
use samrun_sys::secrets;
use std::path::Path;
use std::time::SystemTime;

/// The number is the format's version.
const NOTE: &str = "flaky-1";

/// `build` is a root's `_build/`.
pub fn history(build: &Path) -> FlakyHistory {
    Cache::in_build(build).note(NOTE).unwrap_or_default()
}

/// Adds a flaky unit, whose attempts in this job were these.
pub(crate) fn add(build: &Path, report: &UnitReport, attempts: &[Attempt]) -> Result<()> {
    // With one attempt, the failure was an earlier job's, and this job is all that it cost.
    let durations = attempts.iter().map(|attempt| attempt.duration_ms);
    let needed_ms = durations.max().filter(|_| attempts.len() > 1);
    let cost_ms = report.duration_ms.saturating_sub(needed_ms.unwrap_or(0));

    let masked = UnitReport {
        name: secrets::mask_text(&report.name),
        ..report.clone()
    };
    let now = humantime::format_rfc3339_seconds(SystemTime::now());

    let _lock = Lock::wait(&build.join("samrun/flaky.lock"))?;
    let mut history = history(build);
    history.add(&masked, cost_ms, &now.to_string());
    Cache::in_build(build).put_note(NOTE, &history)
}
