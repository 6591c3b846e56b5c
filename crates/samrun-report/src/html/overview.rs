//! The top of a run's page: the verdict, the counts, and any warnings.

use super::pipeline;
use super::units::{STATUSES, has_status};
use super::widgets::{byline, card, path, warnings};
use crate::run::Run;
use crate::text::duration;
use maud::{Markup, html};
use samrun_core::event::{Fate, Proof, Recovery, Status, Stopped, UnitReport};
use samrun_core::scenario::Outcome;
use samrun_core::text::count;
use std::collections::BTreeSet;

pub fn header(run: &Run) -> Markup {
    html! {
        h1 class=(headline_class(run)) { (run.headline()) }
        (byline(&facts(run)))
        (ending(run))
        @if let Some(selection) = run.summary.and_then(|summary| summary.selection.as_ref()) {
            p #selection .notice .warning { b { "Not a full run. " } "It covers only " (selection) "." }
        }
        (lost_work(run))
        div .counts { (cards(run)) }
        (warnings(&run.warnings))
    }
}

fn headline_class(run: &Run) -> &'static str {
    match run.summary {
        Some(summary) if summary.exit_status() == 0 => {
            if summary.flaky + summary.resumed_flaky > 0 {
                "flaky"
            } else if summary.passed + summary.resumed + summary.proven + summary.checked == 0 {
                "not-run"
            } else {
                "passed"
            }
        }
        _ => "failed",
    }
}

fn facts(run: &Run) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(summary) = run.summary {
        facts.push(format!("exit status {}", summary.exit_status()));
        if run.start.is_some() {
            facts.push(format!("took {}", duration(summary.duration_ms)));
        }
    }
    if let Some(start) = run.start {
        facts.push(start.time.clone());
        facts.push(format!("samrun {}", start.samrun));
        facts.extend(start.gits.iter().map(|git| format!("git {git}")));
    }
    facts
}

/// How the run's pipeline ended, and why the run stopped early.
fn ending(run: &Run) -> Markup {
    let Some(ending) = run.pipeline.as_ref().and_then(|pipeline| pipeline.ending) else {
        return stopped(run);
    };
    let failure = run
        .units
        .first()
        // A completed pipeline may share its page with an earlier run's failure.
        .filter(|_| ending.outcome != Outcome::Completed)
        .and_then(|unit| unit.report.failure.as_ref());
    let outcome_explains_stop = matches!(
        (ending.outcome, run.stopped()),
        (
            Outcome::Paused | Outcome::ManualReview,
            Some((Stopped::NeedsPerson, _))
        ) | (Outcome::Incomplete, Some((Stopped::SystemFault, _)))
    );

    html! {
        (pipeline::outcome(ending, failure))
        @if !outcome_explains_stop { (stopped(run)) }
    }
}

fn stopped(run: &Run) -> Markup {
    let Some((stopped, cause)) = run.stopped() else {
        return html! {};
    };
    let finished = run.count(|unit| unit.status != Status::NotRun);

    html! {
        p .notice .failed role="alert" {
            @if stopped == Stopped::Interrupted {
                "A signal stopped samrun, so this report is incomplete."
            } @else {
                (cause)
            }
            @if run.pipeline.is_some() {
                @if matches!(stopped, Stopped::Interrupted | Stopped::Killed) {
                    "\nTo continue, run " code { "samrun apply" } " again, without " code { "--fresh" } "."
                }
            } @else if let Some(start) = run.start {
                "\nUnits with a verdict: " (finished) " of " (start.units) "."
            } @else {
                "\nNo unit ran."
            }
        }
    }
}

fn lost_work(run: &Run) -> Markup {
    let units = run.units.iter().map(|unit| &*unit.report);
    let losing: Vec<&UnitReport> = units.filter(|unit| unit.loss().is_some()).collect();
    let hazards: BTreeSet<_> = losing.iter().flat_map(|unit| &unit.hazard).collect();

    html! {
        @if !losing.is_empty() {
            p .notice .failed {
                a href="#lost-work" { b { "Work is lost" } }
                @if !hazards.is_empty() { " under " (count(hazards.len(), "hazard")) "," }
                " in " (count(losing.len(), "unit")) "."
            }
        }
    }
}

fn cards(run: &Run) -> Markup {
    if let Some(pipeline) = &run.pipeline {
        return pipeline::task_counts(pipeline);
    }

    let units = STATUSES.map(|status| (status.word(), run.count(|unit| has_status(unit, status))));

    let failed_hazards = |lost: bool| {
        run.count(|unit| {
            unit.hazard.is_some() && unit.status == Status::Failed && unit.loss().is_some() == lost
        })
    };
    let recovered = |recovery| run.count(|unit| unit.recovery == Some(recovery));
    let hazards = [
        ("lost work", failed_hazards(true)),
        ("failed otherwise", failed_hazards(false)),
        ("restored", recovered(Recovery::Restored)),
        ("refused", recovered(Recovery::Refused)),
        ("left out", run.excepted.len()),
    ];

    let mut proofs = vec![Proof::Proven, Proof::Failed, Proof::Unproven, Proof::Waived];
    if run.commands(Proof::Checked) > 0 {
        proofs.push(Proof::Checked);
    }
    let commands: Vec<_> = proofs
        .into_iter()
        .map(|proof| (proof.word(), run.commands(proof)))
        .collect();

    let mutants = [
        ("killed", run.mutants(Fate::Killed)),
        ("survived", run.mutants(Fate::Survived)),
    ];
    html! {
        (card("Units", &units))
        (card("Hazards", &hazards))
        (card("Commands", &commands))
        (card("Mutants", &mutants))
    }
}

/// The hazards that scenarios leave out.
pub fn excepted(run: &Run) -> Markup {
    html! {
        table .panel .stacks {
            thead { tr { th { "Hazard" } th { "Scenario" } th { "Why it was left out" } } }
            tbody {
                @for excepted in &run.excepted {
                    tr {
                        td { (path(&excepted.hazard)) }
                        td { (path(&excepted.scenario)) }
                        td { (excepted.reason) }
                    }
                }
            }
        }
    }
}
