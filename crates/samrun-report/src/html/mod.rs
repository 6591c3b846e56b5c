//! The HTML report: one file that asks the network for nothing.
//!
//! All markup is made here, where maud escapes every value. The script only filters and moves
//! focus, so the page still reads in a viewer that blocks scripts.

mod documents;
mod failure;
mod graph;
mod overview;
mod units;
mod widgets;

use crate::run::Run;
use crate::text::visible;
use maud::{DOCTYPE, PreEscaped, html};
use samrun_core::event::{Event, Excerpt};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// The run as one HTML page.
///
/// `log` gives both ends of the log at a unit's `log` path, or `None` if it was pruned. It is
/// called only for failed and flaky units.
pub fn html(events: &[Event], log: &dyn Fn(&str) -> Option<Excerpt>) -> String {
    let mut run = Run::new(events);
    run.units
        .sort_by_key(|unit| units::urgency(unit.report.status));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "samrun: " (overview::verdict(&run).1) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                nav aria-label="Report" {
                    b { "samrun" }
                    a href="#units" { "Units" }
                    @if !run.documents.is_empty() { a href="#documents" { "Documents" } }
                    button #theme .scripted type="button" { "Switch theme" }
                }
                main {
                    (overview::section(&run))
                    (units::section(&run, log))
                    @if !run.documents.is_empty() { (documents::section(&run)) }
                }
                footer .scripted {
                    kbd { "/" } " filter " kbd { "Esc" } " clear "
                    kbd { "j" } kbd { "k" } " next and previous " kbd { "Enter" } " open"
                }
                script type="module" { (PreEscaped(include_str!("report.js"))) }
            }
        }
    };
    visible(&page.into_string())
}
