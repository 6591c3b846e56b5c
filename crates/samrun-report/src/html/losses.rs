//! The first section of a page: the units that lost work, grouped by how it was lost.

use super::widgets::path;
use crate::run::Run;
use maud::{Markup, html};
use samrun_core::event::{Loss, UnitReport};
use std::collections::BTreeSet;

/// The most units in one table, and the most paths in one row.
const UNITS: usize = 200;
const PATHS: usize = 3;

pub fn list(run: &Run) -> Markup {
    let kinds = [
        (
            Loss::Destroyed,
            "Destroyed by the procedure",
            "It was there when the procedure began, and is now nowhere.",
        ),
        (
            Loss::Lost,
            "Lost",
            "It was in the snapshot, and is now nowhere.",
        ),
        (
            Loss::NotBroughtBack,
            "Not brought back",
            "It was gone before the procedure began, and the procedure did not restore it.",
        ),
    ];
    html! { @for (loss, title, meaning) in kinds { (table(run, loss, title, meaning)) } }
}

fn table(run: &Run, loss: Loss, title: &str, meaning: &str) -> Markup {
    let reports = run.units.iter().map(|unit| &*unit.report).enumerate();
    let units: Vec<_> = reports
        .filter(|(_, unit)| unit.loss() == Some(loss))
        .collect();
    if units.is_empty() {
        return html! {};
    }

    html! {
        h3 { (title) ": " (units.len()) }
        p .quiet { (meaning) }
        table .panel .stacks .losses aria-label=(title) {
            thead { tr { th { "Unit" } th { "Hazard" } th { "What is lost" } } }
            tbody {
                @for (index, unit) in units.iter().take(UNITS) {
                    tr #{ "lost" (index) } {
                        td {
                            a href={ "#u" (index) } { (path(&unit.name)) }
                            @if run.several_gits { " " small { "git " (unit.git) } }
                        }
                        td { @if let Some(text) = unit.hazard_description.as_ref().or(unit.hazard.as_ref()) { (text) } }
                        td { (lost_paths(unit, loss)) }
                    }
                }
            }
        }
        @if units.len() > UNITS { p .quiet { "And " (units.len() - UNITS) " more, among the units below." } }
    }
}

fn lost_paths(unit: &UnitReport, worst: Loss) -> Markup {
    // A file and its index entry are two differences with one path.
    let paths: BTreeSet<_> = unit
        .lost_work()
        .map(|(loss, difference)| (loss, difference.path.as_str()))
        .collect();

    html! {
        @for (loss, name) in paths.iter().take(PATHS) {
            div { (path(name)) @if *loss != worst { " " small { (loss.word()) } } }
        }
        @if paths.len() > PATHS { small { "and " (paths.len() - PATHS) " more" } }
    }
}
