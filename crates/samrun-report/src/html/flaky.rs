//! The units and tests that were flaky most often.

use super::widgets::path;
use crate::text::duration;
use maud::{Markup, html};
use samrun_core::event::FlakyHistory;

const MOST_ROWS: usize = 20;

pub fn ranking(history: &FlakyHistory) -> Markup {
    html! {
        table .panel .stacks {
            thead { tr { th { "Test or unit" } th { "How often" } th { "Time lost" } th { "Last seen" } } }
            tbody {
                @for flake in history.ranked().iter().take(MOST_ROWS) {
                    tr {
                        td {
                            (path(flake.test.as_ref().unwrap_or(&flake.unit)))
                            @if flake.test.is_some() { small .message { "in " (path(&flake.unit)) } }
                        }
                        td { @if flake.times == 1 { "once" } @else { (flake.times) " times" } }
                        td { (duration(flake.cost_ms)) }
                        td { (flake.time) }
                    }
                }
            }
        }
    }
}
