//! Each document's source, with a row for every command where it stands.

use super::widgets::{badge, filters};
use crate::run::{Document, Run};
use crate::text::SURVIVED;
use maud::{Markup, html};
use samrun_core::event::{CommandReport, Fate, MutantReport, Proof};
use samrun_core::text::{count, one_line};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

/// Lines that stay in view before a command; a longer stretch of text folds.
const CONTEXT: usize = 4;
/// The most links under one command, or the page would grow with commands times units.
const LINKS: usize = 200;

/// The places in the page of the units of each name.
type Places<'a> = HashMap<&'a str, Vec<usize>>;

pub fn section(run: &Run) -> Markup {
    let proofs = [
        Proof::Failed,
        Proof::Unproven,
        Proof::Proven,
        Proof::Waived,
        Proof::Mentioned,
    ];
    let mut statuses: Vec<_> = proofs
        .map(|proof| (proof.word(), run.commands(proof)))
        .into();
    statuses.push(("survived", run.mutants(Fate::Survived)));
    let mut places = Places::new();
    for (index, unit) in run.units.iter().enumerate() {
        places.entry(&unit.report.name).or_default().push(index);
    }
    html! {
        section #documents {
            h2 { "Documents" }
            (filters("commands", &statuses))
            @for (name, document) in &run.documents { (table(name, document, run, &places)) }
        }
    }
}

fn table(name: &str, document: &Document, run: &Run, places: &Places) -> Markup {
    let mut gits: BTreeSet<_> = document
        .commands
        .iter()
        .flat_map(|c| c.gits.keys())
        .collect();
    if gits.len() == 1 {
        gits.clear();
    }
    let mut mutants: BTreeMap<_, Vec<&MutantReport>> = BTreeMap::new();
    for mutant in &document.mutants {
        mutants
            .entry((mutant.line, &mutant.text))
            .or_default()
            .push(mutant);
    }
    let lines: Vec<&str> = document.text.lines().collect();
    let columns = gits.len() + 2;
    let mut rows = String::new();
    // How many lines of the source are on the page so far.
    let mut shown = 0;
    for command in &document.commands {
        let first = command.line.saturating_sub(1).min(lines.len());
        let continued = lines[first..]
            .iter()
            .take_while(|line| line.ends_with('\\'))
            .count();
        let end = (first + command.text.lines().count().max(continued + 1)).min(lines.len());
        rows += &prose(&lines[shown.min(first)..first], columns).0;
        let source = lines[shown.clamp(first, end)..end].join("\n");
        shown = shown.max(end);

        let mutants = mutants
            .get(&(command.line, &command.text))
            .map_or(&[][..], Vec::as_slice);
        let survived = mutants.iter().any(|mutant| mutant.status == Fate::Survived);
        let word = command.status.word();
        let row = html! {
            tr class={ "command " (word) } data-status={ (word) @if survived { " survived" } }
                data-find=(one_line(&format!("{name}:{} {}", command.line, command.text))) {
                th scope="row" { (command.line) }
                td {
                    details {
                        summary {
                            (marked(&source, &command.text))
                            @if !command.units.is_empty() { small { (count(command.units.len(), "unit")) } }
                        }
                        (evidence(command, mutants, run, places))
                    }
                    @if let Some(reason) = &command.reason { small .message { (reason) } }
                }
                @for git in &gits {
                    td { @if let Some(proof) = command.gits.get(*git) { (badge(proof.word())) } }
                }
                td { (badge(word)) @if survived { br; small .alarm title=(SURVIVED) { "mutant survived" } } }
            }
        };
        rows += &row.0;
    }
    html! {
        div .document .panel {
            table {
                caption { code { (one_line(name)) } }
                thead {
                    tr {
                        th { "Line" } th { "Source" }
                        @for git in &gits { th { "git " (git) } }
                        th { "Status" }
                    }
                }
                tbody { (maud::PreEscaped(rows)) (prose(&lines[shown..], columns)) }
            }
        }
    }
}

fn prose(lines: &[&str], columns: usize) -> Markup {
    let fold = if lines.len() > 2 * CONTEXT {
        lines.len() - CONTEXT
    } else {
        0
    };
    let (folded, rest) = lines.split_at(fold);
    html! {
        @if lines.iter().any(|line| !line.trim().is_empty()) {
            tr .prose {
                td {}
                td colspan=(columns) {
                    @if fold > 0 {
                        details { summary { (count(fold, "more line")) } div { (folded.join("\n")) } }
                    }
                    div { (rest.join("\n")) }
                }
            }
        }
    }
}

/// The source with the command picked out, or followed by it where it cannot be found there.
fn marked(source: &str, command: &str) -> Markup {
    html! {
        code {
            @match find(source, command) {
                Some(at) => { (source[..at.start]) mark { (source[at.clone()]) } (source[at.end..]) }
                None => { @if !source.is_empty() { (source) "\n" } mark { (command) } }
            }
        }
    }
}

/// Where a command stands in its source, which may continue it over several lines.
fn find(source: &str, command: &str) -> Option<Range<usize>> {
    let gap = |letter: char| letter.is_whitespace() || letter == '\\';
    let words: Vec<&str> = command.split(gap).filter(|word| !word.is_empty()).collect();
    source.match_indices(words.first()?).find_map(|(start, _)| {
        let mut rest = &source[start..];
        for word in &words {
            rest = rest.trim_start_matches(gap).strip_prefix(word)?;
        }
        Some(start..source.len() - rest.len())
    })
}

fn evidence(
    command: &CommandReport,
    mutants: &[&MutantReport],
    run: &Run,
    places: &Places,
) -> Markup {
    let names = command.units.iter().map(String::as_str);
    let (known, unknown): (Vec<_>, Vec<_>) = names.partition(|name| places.contains_key(name));
    // The page lists failures first, so the limit never hides them behind passes.
    let linked: BTreeSet<usize> = known
        .iter()
        .flat_map(|name| &places[name])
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
                    a href={ "#u" (index) } { (one_line(&unit.name)) }
                    @if run.several_gits { " " small { "git " (unit.git) } }
                }
            }
            @for name in unknown.iter().take(LINKS) { li { (one_line(name)) } }
            @if hidden > 0 { li .quiet { "and " (count(hidden, "more unit")) } }
            @for mutant in mutants {
                li {
                    @match mutant.status {
                        Fate::Survived => { (badge("survived")) " " (SURVIVED) }
                        Fate::Killed => {
                            (badge("killed")) " Its mutant was noticed"
                            @if let Some(unit) = &mutant.unit { " by " (one_line(unit)) } "."
                        }
                    }
                    @if run.several_gits { " " small { "git " (mutant.git) } }
                }
            }
        }
    }
}
