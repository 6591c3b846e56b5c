//! The list of units, each with its place in the run and the timeline of its attempts.

use super::failure;
use super::widgets::{badge, bar, filters, listing, slug};
use crate::run::{Run, Unit};
use crate::text::{SAME_FAILURE, duration, joined};
use maud::{Markup, html};
use samrun_core::event::{Attempt, Excerpt, Recovery, Status, UnitReport};
use samrun_core::text::one_line;

/// Most urgent first.
pub const STATUSES: [Status; 5] = [
    Status::Failed,
    Status::Flaky,
    Status::NotRun,
    Status::Passed,
    Status::Resumed,
];
/// How many units show before "Show more".
const PAGE: usize = 200;
/// The most bytes of logs in one page, so that a run in which everything failed still opens.
const LOG_BUDGET: usize = 32 << 20;

pub fn urgency(status: Status) -> Option<usize> {
    STATUSES.iter().position(|&other| other == status)
}

pub fn section(run: &Run, log: &dyn Fn(&str) -> Option<Excerpt>) -> Markup {
    let mut statuses: Vec<_> = STATUSES
        .map(|status| (status.word(), run.count(|unit| unit.status == status)))
        .into();
    for word in ["restored", "refused"] {
        statuses.push((word, run.count(|unit| recovery(unit) == Some(word))));
    }
    let end = |unit: &Unit| unit.report.start_ms.saturating_add(unit.report.duration_ms);
    let total = run.units.iter().map(end).max().unwrap_or_default();
    let mut logs = Logs {
        read: log,
        left: LOG_BUDGET,
    };
    html! {
        section #units data-page=(PAGE) {
            h2 { "Units" }
            (filters("units", &statuses))
            div .panel {
                @for (index, unit) in run.units.iter().enumerate() {
                    @let report = &*unit.report;
                    details .unit #{ "u" (index) } data-status=(tags(report))
                        data-find=(search_text(unit)) hidden[index >= PAGE]
                        open[index == 0 && report.status == Status::Failed] {
                        (summary(unit, run.several_gits, total))
                        div .body { (body(unit, &mut logs)) }
                    }
                }
            }
            button .more .scripted type="button" hidden { "Show more" }
        }
    }
}

fn recovery(report: &UnitReport) -> Option<&'static str> {
    report.recovery.map(|recovery| match recovery {
        Recovery::Restored => "restored",
        Recovery::Refused => "refused",
    })
}

fn tags(report: &UnitReport) -> String {
    format!(
        "{} {}",
        slug(report.status.word()),
        recovery(report).unwrap_or_default()
    )
}

fn search_text(unit: &Unit) -> String {
    let report = &unit.report;
    let mut words = vec![report.name.as_str(), &report.git];
    words.extend(report.code.as_deref());
    words.extend(
        report
            .failure
            .iter()
            .map(|failure| failure.message.as_str()),
    );
    words.extend(
        unit.attempts
            .iter()
            .filter_map(|attempt| attempt.code.as_deref()),
    );
    one_line(&words.join(" "))
}

fn summary(unit: &Unit, several_gits: bool, total: u64) -> Markup {
    let report = &*unit.report;
    let ran = !matches!(report.status, Status::Resumed | Status::NotRun);
    let mut differences = report
        .failure
        .iter()
        .flat_map(|failure| &failure.differences);
    html! {
        summary {
            (badge(report.status.word()))
            span .name {
                code { (one_line(&report.name)) }
                @if several_gits && !report.git.is_empty() { " " small { "git " (report.git) } }
                @if let Some(code) = &report.code { " " small .tag { (one_line(code)) } }
                @if let Some(word) = recovery(report) { " " small .tag { (word) } }
                @if report.was_flaky { " " small .tag { "was flaky" } }
                @if unit.unfinished { " " small .tag { "interrupted" } }
                @if differences.any(|difference| difference.lost) { " " small .alarm { "work lost" } }
            }
            @if ran {
                span .track { (bar(report.status.word(), report.start_ms, report.duration_ms, total)) }
                small .time { (duration(report.duration_ms)) }
            }
        }
    }
}

fn body(unit: &Unit, logs: &mut Logs) -> Markup {
    let report = &*unit.report;
    let troubled = matches!(report.status, Status::Failed | Status::Flaky);
    let facts = [
        ("Scenario", Some(&report.scenario)),
        ("Hazard", report.hazard.as_ref()),
        ("Log", report.log.as_ref()),
        ("Bundle", report.bundle.as_ref()),
        ("Identity", Some(&report.identity)),
    ];
    html! {
        @if let Some(failure) = &report.failure { (failure::cause(failure, report.status)) }
        @if report.same_failure { p { (SAME_FAILURE) } }
        @if let Some(replay) = &report.replay {
            h3 { "Replay" }
            div .replay {
                (listing("Replay command", replay))
                button .copy .scripted type="button" aria-live="polite" { "Copy" }
            }
        }
        @if !unit.attempts.is_empty() { h3 { "Attempts" } (timeline(&unit.attempts)) }
        @if let Some(failure) = &report.failure { (failure::evidence(failure)) }
        @if troubled && let Some(path) = &report.log { h3 { "Log" } (logs.embed(path)) }
        dl .facts {
            @for (label, value) in facts {
                @if let Some(value) = value.filter(|value| !value.is_empty()) {
                    dt { (label) } dd { (one_line(value)) }
                }
            }
        }
    }
}

fn timeline(attempts: &[&Attempt]) -> Markup {
    let end = |attempt: &Attempt| attempt.start_ms.saturating_add(attempt.duration_ms);
    let first = attempts
        .iter()
        .map(|attempt| attempt.start_ms)
        .min()
        .unwrap_or_default();
    let last = attempts
        .iter()
        .map(|attempt| end(attempt).saturating_add(attempt.wait_ms))
        .max();
    let total = last.unwrap_or_default() - first;
    html! {
        ol .timeline {
            @for attempt in attempts {
                @let class = if attempt.code.is_some() { "failed" } else { "passed" };
                li {
                    span { (one_line(attempt.task.as_deref().unwrap_or("attempt"))) " #" (attempt.number) }
                    span .track {
                        (bar(class, attempt.start_ms - first, attempt.duration_ms, total))
                        @if attempt.wait_ms > 0 { (bar("wait", end(attempt) - first, attempt.wait_ms, total)) }
                    }
                    span {
                        span class={ "badge " (class) } { (attempt.code.as_deref().unwrap_or("ok")) }
                        " " small {
                            (duration(attempt.duration_ms))
                            @if attempt.retry { ", retried after " (duration(attempt.wait_ms)) }
                        }
                        @if let Some(message) = &attempt.message { small .message { (message) } }
                    }
                }
            }
        }
    }
}

struct Logs<'a> {
    read: &'a dyn Fn(&str) -> Option<Excerpt>,
    left: usize,
}

impl Logs<'_> {
    fn embed(&mut self, path: &str) -> Markup {
        if self.left == 0 {
            return html! { p .quiet { "This page holds no more logs. Open the file named below." } };
        }
        let Some(text) = (self.read)(path).as_ref().map(joined) else {
            return html! { p .quiet { "The log has been pruned." } };
        };
        self.left = self.left.saturating_sub(text.len());
        listing("Log", &text)
    }
}
