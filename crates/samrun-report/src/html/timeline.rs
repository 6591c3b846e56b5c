//! A unit's attempts, side by side in time.

use super::widgets::{bar, path};
use crate::run::Unit;
use crate::text::duration;
use maud::{Markup, html};
use samrun_core::event::{Attempt, Status};

pub fn attempts(unit: &Unit) -> Markup {
    let end = |attempt: &Attempt| attempt.start_ms.saturating_add(attempt.duration_ms);
    let attempts = unit.attempts.iter();
    let first = attempts.clone().map(|attempt| attempt.start_ms).min();
    let last = attempts
        .map(|attempt| end(attempt).saturating_add(attempt.wait_ms))
        .max();
    let (Some(first), Some(last)) = (first, last) else {
        return html! {};
    };
    let total = last - first;

    // In a unit that failed nothing is green: a task may exit 0 and still leave the wrong state.
    let failed = unit.report.status == Status::Failed;
    let (success_class, success_word) = if failed {
        ("not-run", "exited 0")
    } else {
        ("passed", "ok")
    };
    let caused_the_failure = |attempt: &&Attempt| attempt.code == unit.report.code;
    let failed_afterwards = failed && !unit.attempts.last().is_some_and(caused_the_failure);

    html! {
        h3 { "Attempts" }
        ol .timeline {
            @for attempt in &unit.attempts {
                @let class = if attempt.code.is_some() { "failed" } else { success_class };
                li {
                    span { (path(attempt.task.as_deref().unwrap_or("attempt"))) " #" (attempt.number) }
                    span .track {
                        (bar(class, attempt.start_ms - first, attempt.duration_ms, total))
                        @if attempt.wait_ms > 0 { (bar("wait", end(attempt) - first, attempt.wait_ms, total)) }
                    }
                    span {
                        span class={ "badge " (class) } { (attempt.code.as_deref().unwrap_or(success_word)) }
                        " " small {
                            (duration(attempt.duration_ms))
                            @if attempt.retry { ", retried after " (duration(attempt.wait_ms)) }
                        }
                        @if let Some(message) = &attempt.message { small .message { (message) } }
                    }
                }
            }
            @if failed_afterwards {
                li {
                    span { "afterwards" }
                    span {}
                    span .badge .failed { (unit.report.code.as_deref().unwrap_or("failed")) }
                }
            }
        }
    }
}
