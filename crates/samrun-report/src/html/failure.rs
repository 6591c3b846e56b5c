//! One failure: what went wrong and where, then the evidence.

use super::graph;
use super::widgets::{listing, output, path};
use crate::text::{joined, plain_output};
use maud::{Markup, html};
use samrun_core::event::{Difference, Failure, Loss, Status};

pub fn cause(failure: &Failure, status: Status) -> Markup {
    let printed = joined(&failure.output);
    html! {
        div class={ "notice " (status.word()) } {
            @if status == Status::Flaky { "Passed on a retry. The last failed attempt: " }
            b { (failure.message) }
            small .message {
                code { (failure.code) }
                @if !failure.file.is_empty() { " at " (path(&failure.file)) }
                @if failure.line > 0 { code { ":" (failure.line) } }
            }
        }
        @if let Some(hint) = &failure.hint { p { "Hint: " (hint) } }
        @if let Some(command) = &failure.command { h3 { "Command" } (listing("Command", command)) }
        @if !printed.trim().is_empty() { h3 { "Output" } (output("Output", &printed)) }
        @for fault in &failure.faults {
            h3 { (path(&format!("{}:{}", fault.doc, fault.line))) " exited " (fault.exit) }
            (listing("Failed command", &format!("$ {}\n{}", fault.text, plain_output(&fault.said))))
        }
    }
}

pub fn evidence(failure: &Failure) -> Markup {
    html! {
        @if !failure.differences.is_empty() {
            h3 { "Difference in state" }
            (differences(&failure.differences))
        }
        @if let Some(history) = &failure.history { (graph::figures(history)) }
    }
}

fn differences(differences: &[Difference]) -> Markup {
    let (lost, rest): (Vec<_>, Vec<_>) = differences.iter().partition(|difference| difference.lost);
    html! {
        table .differences .stacks {
            thead { tr { th { "Aspect" } th { "Path" } th { "What differs" } } }
            tbody {
                @for difference in lost.into_iter().chain(rest) {
                    tr .lost[difference.lost] {
                        td { (difference.aspect) }
                        td { (path(&difference.path)) }
                        td {
                            @if let Some(loss) = Loss::of(difference) { small .alarm { (loss.word()) } " " }
                            (difference.detail)
                        }
                    }
                }
            }
        }
    }
}
