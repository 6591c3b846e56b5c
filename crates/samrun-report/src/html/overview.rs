//! The top of the page: the verdict, the counts, and all that qualifies them.

use super::units::STATUSES;
use super::widgets::slug;
use crate::run::Run;
use crate::text::{INTERRUPTED, duration};
use maud::{Markup, html};
use samrun_core::event::{Fate, Proof, Recovery, Status};
use samrun_core::text::{count, one_line};

/// The class and the words of the headline.
pub fn verdict(run: &Run) -> (&'static str, String) {
    let units = |status| run.count(|unit| unit.status == status);
    let phrases = |parts: &[(usize, &str, &str)]| {
        let parts = parts.iter().filter(|(number, ..)| *number > 0);
        let parts = parts.map(|(number, noun, verb)| format!("{} {verb}", count(*number, noun)));
        parts.collect::<Vec<_>>().join(", ")
    };
    let against = phrases(&[
        (units(Status::Failed), "unit", "failed"),
        (run.commands(Proof::Failed), "command", "failed"),
        (run.commands(Proof::Unproven), "command", "unproven"),
        (run.mutants(Fate::Survived), "mutant", "survived"),
    ]);
    let flaky = run.count(|unit| unit.status == Status::Flaky || unit.was_flaky);
    let doubts = phrases(&[
        (flaky, "unit", "flaky"),
        (units(Status::NotRun), "unit", "not run"),
    ]);
    if run.was_stopped() {
        ("failed", "The run was interrupted".to_owned())
    } else if !against.is_empty() {
        ("failed", against)
    } else if !doubts.is_empty() {
        ("flaky", format!("No failure, but {doubts}"))
    } else if run.units.is_empty() {
        ("not-run", "No unit was selected".to_owned())
    } else {
        ("passed", "Everything held".to_owned())
    }
}

pub fn section(run: &Run) -> Markup {
    let (class, headline) = verdict(run);
    let units = STATUSES.map(|status| (status.word(), run.count(|unit| unit.status == status)));
    let hazards = [
        (
            "restored",
            run.count(|unit| unit.recovery == Some(Recovery::Restored)),
        ),
        (
            "refused",
            run.count(|unit| unit.recovery == Some(Recovery::Refused)),
        ),
        ("excepted", run.excepted.len()),
    ];
    let commands = [Proof::Proven, Proof::Failed, Proof::Unproven, Proof::Waived]
        .map(|status| (status.word(), run.commands(status)));
    let mutants = [
        ("killed", run.mutants(Fate::Killed)),
        ("survived", run.mutants(Fate::Survived)),
    ];
    html! {
        header {
            h1 class=(class) { (headline) }
            p .quiet { (facts(run).join(" · ")) }
            @if run.was_stopped() {
                p .notice .failed role="alert" {
                    (INTERRUPTED)
                    @if let Some(start) = run.start {
                        " Units with a verdict: " (run.count(|unit| unit.status != Status::NotRun))
                        " of " (start.units) "."
                    }
                }
            }
            div .counts {
                (card("Units", &units))
                (card("Hazards", &hazards))
                (card("Commands", &commands))
                (card("Mutants", &mutants))
            }
            @for warning in &run.warnings {
                p .notice .flaky { b { "Warning " } (warning) }
            }
            @if !run.excepted.is_empty() {
                h2 { "Excepted hazards" }
                table #excepted .panel {
                    thead { tr { th { "Hazard" } th { "Scenario" } th { "Why it was left out" } } }
                    tbody {
                        @for excepted in &run.excepted {
                            tr {
                                td { code { (one_line(&excepted.hazard)) } }
                                td { code { (one_line(&excepted.scenario)) } }
                                td { (excepted.reason) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn facts(run: &Run) -> Vec<String> {
    let mut facts = Vec::new();
    facts.extend(run.start.map(|start| start.time.clone()));
    facts.extend(
        run.summary
            .map(|summary| format!("took {}", duration(summary.duration_ms))),
    );
    if let Some(start) = run.start {
        facts.push(format!("samrun {}", start.samrun));
        facts.extend(start.gits.iter().map(|git| format!("git {git}")));
    }
    facts
}

/// A group of counts, unless all are zero.
fn card(title: &str, counts: &[(&str, usize)]) -> Markup {
    html! {
        @if counts.iter().any(|(_, number)| *number > 0) {
            section .panel aria-label={ (title) " counted" } {
                h2 { (title) }
                dl {
                    @for (word, number) in counts {
                        div class=(if *number > 0 { slug(word) } else { "zero".to_owned() }) {
                            dt { (word) } dd { (number) }
                        }
                    }
                }
            }
        }
    }
}
