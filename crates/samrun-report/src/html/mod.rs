//! The HTML reports: each is one file that asks the network for nothing.
//!
//! All markup is made here, where maud escapes every value. The script only filters and moves
//! focus, so a page still reads in a viewer that blocks scripts.

mod check;
mod documents;
mod failure;
mod flaky;
mod graph;
mod losses;
mod overview;
mod pipeline;
mod source;
mod test_rows;
mod timeline;
mod units;
mod widgets;

pub use check::check_html;

use crate::run::Run;
use crate::text::visible;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use samrun_core::event::{Event, Excerpt};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// The run as one HTML page.
///
/// `log` gives both ends of the log at a unit's `log` path, or `None` if it was pruned. It is
/// called only for failed and flaky units.
pub fn html(events: &[Event], log: &dyn Fn(&str) -> Option<Excerpt>) -> String {
    let mut run = Run::new(events);
    run.units.sort_by_key(|unit| units::sort_key(&unit.report));

    let mut sections = Vec::new();
    if run.count(|unit| unit.loss().is_some()) > 0 {
        sections.push(Section::new("lost-work", "Lost work", losses::list(&run)));
    }
    if let Some(pipeline) = &run.pipeline {
        if let Some(ending) = pipeline
            .ending
            .filter(|ending| pipeline::has_rollback(ending))
        {
            sections.push(Section::new(
                "rollback",
                "Rollback",
                pipeline::rollback(ending),
            ));
        }
        sections.push(Section::new("tasks", "Tasks", pipeline::tasks(pipeline)));
    }
    if !run.units.is_empty() {
        sections.push(Section::new("units", "Units", units::list(&run, log)));
    }
    if let Some(history) = run.flaky_history.filter(|it| !it.flakes.is_empty()) {
        let ranking = flaky::ranking(history);
        sections.push(Section::new("flaky", "Flaky most often", ranking));
    }
    if !run.documents.is_empty() {
        sections.push(Section::new(
            "documents",
            "Documents",
            documents::tables(&run),
        ));
    }
    if !run.excepted.is_empty() {
        sections.push(Section::new(
            "excepted",
            "Left out",
            overview::excepted(&run),
        ));
    }

    let style = include_str!("run.css");
    page(&run.headline(), style, overview::header(&run), &sections)
}

/// A part of a page, with a link in the bar at the top.
struct Section {
    id: &'static str,
    title: &'static str,
    content: Markup,
}

impl Section {
    fn new(id: &'static str, title: &'static str, content: Markup) -> Self {
        Self { id, title, content }
    }
}

fn page(headline: &str, own_style: &str, header: Markup, sections: &[Section]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "samrun: " (headline) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("report.css"))) (PreEscaped(own_style)) }
            }
            body {
                nav aria-label="Report" {
                    b { "samrun" }
                    @for section in sections { a href={ "#" (section.id) } { (section.title) } }
                    button #theme .scripted type="button" { "Switch theme" }
                }
                main {
                    header { (header) }
                    @for section in sections {
                        section #(section.id) { h2 { (section.title) } (section.content) }
                    }
                }
                @if !sections.is_empty() {
                    footer .scripted {
                        kbd { "/" } " filter " kbd { "Esc" } " clear "
                        kbd { "j" } kbd { "k" } " next and previous " kbd { "Enter" } " open"
                    }
                }
                script type="module" { (PreEscaped(include_str!("report.js"))) }
            }
        }
    };
    visible(&page.into_string())
}
