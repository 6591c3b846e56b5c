//! Each proven document's source, with the status of every command and the units behind it.

use super::source::SourceTable;
use super::widgets::{badge, filters, labelled, path};
use crate::run::{Document, Run};
use crate::text::{SURVIVED, changed_lines};
use maud::{Markup, html};
use samrun_core::event::{CommandReport, Fate, MutantReport, Proof, ShownDifference};
use samrun_core::text::{count, one_line};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The most links under one command, or the page would grow with commands times units.
const LINKS: usize = 200;

/// For each name, the positions of its units in the page.
type Positions<'a> = HashMap<&'a str, Vec<usize>>;

pub fn tables(run: &Run) -> Markup {
    let proofs = [
        Proof::Failed,
        Proof::Unproven,
        Proof::Proven,
        Proof::Checked,
        Proof::Waived,
        Proof::Mentioned,
    ];
    let mut statuses = Vec::from(proofs.map(|proof| (proof.word(), run.commands(proof))));
    statuses.push(("survived", run.mutants(Fate::Survived)));

    let mut positions = Positions::new();
    for (index, unit) in run.units.iter().enumerate() {
        positions.entry(&unit.report.name).or_default().push(index);
    }

    html! {
        (filters("commands", &statuses))
        @for (number, (name, document)) in run.documents.iter().enumerate() {
            (table(number, name, document, run, &positions))
        }
    }
}

fn table(
    number: usize,
    name: &str,
    document: &Document,
    run: &Run,
    positions: &Positions,
) -> Markup {
    let commands = document.commands.iter();
    let mut gits: BTreeSet<_> = commands.flat_map(|command| command.gits.keys()).collect();
    if gits.len() == 1 {
        gits.clear();
    }

    let mut mutants: BTreeMap<_, Vec<&MutantReport>> = BTreeMap::new();
    for mutant in &document.mutants {
        let of_command = mutants.entry((mutant.line, &mutant.text));
        of_command.or_default().push(mutant);
    }

    let headings = gits.iter().map(|git| format!("git {git}")).collect();
    let mut table = SourceTable::new(document.text, headings);
    for (index, command) in document.commands.iter().enumerate() {
        let mutants = mutants.get(&(command.line, &command.text));
        let mutants = mutants.map_or(&[][..], Vec::as_slice);
        let survived = mutants.iter().any(|mutant| mutant.status == Fate::Survived);
        let word = command.status.word();

        table.add(command.line, &command.text, |source| html! {
            tr class={ "command " (word) } #{ "c" (number) "-" (index) }
                data-status={ (word) @if survived { " survived" } }
                data-find=(one_line(&format!("{name}:{} {}", command.line, command.text))) {
                th scope="row" { (command.line) }
                td .source {
                    details {
                        summary {
                            (source)
                            @if !command.units.is_empty() { " " small { (count(command.units.len(), "unit")) } }
                        }
                        (evidence(command, mutants, run, positions))
                    }
                    @if let Some(ran) = &command.ran { (labelled("ran as", ran)) }
                    @if let Some(reason) = &command.reason { small .message { (reason) } }
                    @if let Some(shown) = &command.shown { (shown_difference(shown)) }
                }
                @for git in &gits {
                    td .under data-git=(git) {
                        @if let Some(proof) = command.gits.get(*git) { (badge(proof.word())) }
                    }
                }
                td .status {
                    (badge(word))
                    @if let Some(label) = command.expected_failure_label() { small .tag { (label) } }
                    @if survived { small .alarm title=(SURVIVED) { "mutant survived" } }
                }
            }
        });
    }
    table.finish(name)
}

fn shown_difference(difference: &ShownDifference) -> Markup {
    html! {
        small .message { "The output shown at line " (difference.line) " (-), and what was printed (+):" }
        pre .diff tabindex="0" role="group" aria-label="Shown and printed output" {
            @for line in changed_lines(difference) {
                @match line.sign {
                    '-' => { del { "- " (line.text) } }
                    '+' => { ins { "+ " (line.text) } }
                    _ => { "  " (line.text) }
                }
                "\n"
            }
        }
    }
}

fn evidence(
    command: &CommandReport,
    mutants: &[&MutantReport],
    run: &Run,
    positions: &Positions,
) -> Markup {
    let names = command.units.iter().map(String::as_str);
    let (known, unknown): (Vec<_>, Vec<_>) = names.partition(|name| positions.contains_key(name));

    // The page lists failures first, so the limit never hides them behind passes.
    let linked: BTreeSet<usize> = known
        .iter()
        .flat_map(|name| &positions[name])
        .copied()
        .collect();
    let hidden = linked.len().saturating_sub(LINKS) + unknown.len().saturating_sub(LINKS);

    html! {
        ul .links {
            @if command.units.is_empty() { li .quiet { "No unit ran it." } }
            @for &index in linked.iter().take(LINKS) {
                @let unit = &run.units[index].report;
                li {
                    (badge(unit.status.word())) " "
                    a href={ "#u" (index) } { (path(&unit.name)) }
                    @if run.several_gits { " " small { "git " (unit.git) } }
                }
            }
            @for name in unknown.iter().take(LINKS) { li { (path(name)) } }
            @if hidden > 0 { li .quiet { "and " (count(hidden, "more unit")) } }
            @for mutant in mutants {
                li {
                    @match mutant.status {
                        Fate::Survived => { (badge("survived")) " " (SURVIVED) }
                        Fate::Killed => {
                            (badge("killed")) " Its mutant was noticed"
                            @if let Some(unit) = &mutant.unit { " by " (path(unit)) } "."
                        }
                    }
                    @if run.several_gits { " " small { "git " (mutant.git) } }
                }
            }
        }
    }
}
