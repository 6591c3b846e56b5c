//! The tests inside a unit.

use super::widgets::{badge, output, path};
use crate::text::duration;
use maud::{Markup, html};
use samrun_core::event::{TestRow, TestStatus};
use samrun_core::text::count;

/// More outputs than this would bury the list, and the log has them all.
const MOST_OUTPUTS: usize = 50;

/// Those that need a look, and then the others, folded.
pub fn list(tests: &[TestRow]) -> Markup {
    let mut sorted: Vec<_> = tests.iter().collect();
    sorted.sort_by_key(|test| test.status);
    let (urgent, others) =
        sorted.split_at(sorted.partition_point(|it| it.status <= TestStatus::Flaky));

    html! {
        @if !tests.is_empty() { h3 { "Tests" } }
        @if !urgent.is_empty() { (table(urgent)) }
        @if !others.is_empty() {
            details {
                summary { (count(others.len(), if urgent.is_empty() { "test" } else { "other test" })) }
                (table(others))
            }
        }
    }
}

fn table(tests: &[&TestRow]) -> Markup {
    html! {
        table .stacks {
            thead { tr { th { "Status" } th { "Test" } th { "Time" } } }
            tbody {
                @for (index, test) in tests.iter().enumerate() {
                    tr {
                        td { (badge(test.status.word())) }
                        td {
                            (path(&test.full_name()))
                            @if test.status == TestStatus::Flaky { small .message { (test.flakiness()) } }
                            @if index < MOST_OUTPUTS && !test.output.is_empty() {
                                (output("Output of the test", &test.output))
                            }
                        }
                        td { @if test.duration_ms > 0 { (duration(test.duration_ms)) } }
                    }
                }
            }
        }
    }
}
