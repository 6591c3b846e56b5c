//! The page of `samrun check`: what is broken, the notes, what is unchecked, then each document.

use super::source::SourceTable;
use super::widgets::{badge, byline, card, filters, labelled, listing, path, warnings};
use super::{Section, page};
use crate::text::{NO_SUMMARY, duration, plain_output};
use maud::{Markup, html};
use samrun_core::event::{
    CheckEvent, CheckStart, CheckStatus, CheckSummary, CheckedCommand, LostWork, Note,
};
use samrun_core::text::{count, one_line};
use std::collections::BTreeMap;

const STATUSES: [CheckStatus; 4] = [
    CheckStatus::Broken,
    CheckStatus::Runs,
    CheckStatus::Unchecked,
    CheckStatus::Waived,
];

/// The events of a check, regrouped. A command's position is its address in the page.
#[derive(Default)]
struct Check<'a> {
    start: Option<&'a CheckStart>,
    /// Absent when the check was killed.
    summary: Option<&'a CheckSummary>,
    texts: BTreeMap<&'a str, &'a str>,
    commands: Vec<&'a CheckedCommand>,
    losses: Vec<&'a LostWork>,
    warnings: Vec<&'a str>,
}

/// A check as one HTML page.
pub fn check_html(events: &[CheckEvent]) -> String {
    let check = Check::new(events);

    let mut sections = Vec::new();
    if !check.losses.is_empty() {
        sections.push(Section::new("losses", "Losses", check.losses()));
    }
    let mut add = |id, title, wanted: &dyn Fn(&CheckedCommand) -> bool| {
        if check.count(wanted) > 0 {
            sections.push(Section::new(id, title, check.findings(id, wanted)));
        }
    };
    add("broken", "Broken", &|command| {
        command.status == CheckStatus::Broken
    });
    add("notes", "Notes", &|command| !command.notes.is_empty());
    add("unchecked", "Unchecked", &|command| {
        command.status == CheckStatus::Unchecked
    });
    if !check.commands.is_empty() {
        sections.push(Section::new("documents", "Documents", check.documents()));
    }

    page(
        &check.headline(),
        include_str!("check.css"),
        check.header(),
        &sections,
    )
}

impl<'a> Check<'a> {
    fn new(events: &'a [CheckEvent]) -> Self {
        let mut check = Self::default();
        for event in events {
            match event {
                CheckEvent::Start(start) => check.start = Some(start),
                CheckEvent::Summary(summary) => check.summary = Some(summary),
                CheckEvent::Command(command) => check.commands.push(command),
                CheckEvent::Loss(loss) => check.losses.push(loss),
                CheckEvent::Warning { message } => check.warnings.push(message),
                CheckEvent::Document(document) => {
                    check.texts.insert(&document.doc, &document.text);
                }
            }
        }
        check
    }

    fn count(&self, wanted: impl Fn(&CheckedCommand) -> bool) -> usize {
        self.commands
            .iter()
            .filter(|command| wanted(command))
            .count()
    }

    /// What kept the check from finishing.
    fn stopped(&self) -> Option<&str> {
        match self.summary {
            Some(summary) => summary.stopped.as_deref(),
            None => Some(NO_SUMMARY),
        }
    }

    fn headline(&self) -> String {
        let Some(summary) = self.summary.filter(|summary| summary.stopped.is_none()) else {
            return "The check did not finish".to_owned();
        };
        if summary.holds() {
            let commands = count(summary.commands, "command");
            return match (summary.commands, summary.runs) {
                (0, _) => "Nothing was checked: no command was found".to_owned(),
                (_, 0) => format!("Nothing was checked: 0 of {commands} ran"),
                (_, runs) => format!("Nothing is broken: {runs} of {commands} ran"),
            };
        }

        let mut failures = Vec::new();
        if summary.broken > 0 {
            failures.push(format!("{} broken", count(summary.broken, "command")));
        }
        if summary.losses > 0 {
            failures.push(format!("{} of losing work", count(summary.losses, "way")));
        }
        if summary.denied > 0 {
            failures.push(format!(
                "{} with a denied note",
                count(summary.denied, "command")
            ));
        }
        failures.join(", ")
    }

    fn status_counts(&self) -> [(&str, usize); 4] {
        STATUSES.map(|status| {
            (
                status.word(),
                self.count(|command| command.status == status),
            )
        })
    }

    fn note_counts(&self) -> [(&str, usize); Note::ALL.len()] {
        Note::ALL.map(|note| {
            (
                note.word(),
                self.count(|command| command.notes.contains(&note)),
            )
        })
    }

    fn header(&self) -> Markup {
        let mut facts = Vec::new();
        if let Some(summary) = self.summary
            && summary.stopped.is_none()
        {
            facts.push(format!("took {}", duration(summary.duration_ms)));
        }
        if let Some(start) = self.start {
            facts.extend([start.time.clone(), format!("samrun {}", start.samrun)]);
            facts.extend(start.gits.iter().map(|git| format!("git {git}")));
        }
        let class = match self.summary.filter(|summary| summary.holds()) {
            Some(summary) if summary.runs == 0 => "not-run",
            Some(_) => "passed",
            None => "failed",
        };

        html! {
            h1 class=(class) { (self.headline()) }
            (byline(&facts))
            @if let Some(cause) = self.stopped() { p .notice .failed role="alert" { (cause) } }
            div .counts { (card("Commands", &self.status_counts())) (card("Notes", &self.note_counts())) }
            @if !self.commands.is_empty() {
                p .quiet {
                    "A command runs if git accepts it in a repository built to suit it. Whether it does "
                    "what the document says is a question for " code { "samrun prove" } "."
                }
            }
            (warnings(&self.warnings))
        }
    }

    fn findings(&self, section: &str, wanted: &dyn Fn(&CheckedCommand) -> bool) -> Markup {
        let denied = |note| {
            self.summary
                .is_some_and(|summary| summary.deny.contains(note))
        };
        let commands = self.commands.iter().enumerate();

        html! {
            ul .panel .findings {
                @for (index, command) in commands.filter(|(_, command)| wanted(command)) {
                    li #{ (section) (index) } {
                        a href={ "#c" (index) } { (path(&format!("{}:{}", command.doc, command.line))) }
                        code .text { (command.text) }
                        @if let Some(reason) = &command.reason { p { (reason) } }
                        @for note in &command.notes {
                            p {
                                (badge(note.word())) " " (note.meaning())
                                @if denied(note) { " " small .alarm { "denied" } }
                            }
                        }
                        (ran_as(command))
                        @if let Some(said) = &command.said { (listing("What git said", &plain_output(said))) }
                        @if let Some(suggestion) = &command.suggestion {
                            p .suggestion { "This works: " code { (suggestion) } }
                        }
                    }
                }
            }
        }
    }

    fn losses(&self) -> Markup {
        html! {
            ul .panel .findings {
                @for loss in &self.losses {
                    li {
                        (path(&format!("{}:{}", loss.doc, loss.line)))
                        code .text { (loss.text) }
                        p { "Under the hazard " code { (loss.hazard) } ", " (loss.message()) }
                        (listing("A script that shows it", &loss.script))
                    }
                }
            }
        }
    }

    fn documents(&self) -> Markup {
        let mentioned = self.count(|command| command.status == CheckStatus::Mentioned);
        let mut choices = [&self.status_counts()[..], &self.note_counts()].concat();
        choices.push((CheckStatus::Mentioned.word(), mentioned));

        let mut tables: BTreeMap<&str, SourceTable> = BTreeMap::new();
        for (index, command) in self.commands.iter().enumerate() {
            let table = tables.entry(&command.doc).or_insert_with_key(|doc| {
                SourceTable::new(self.texts.get(doc).unwrap_or(&""), Vec::new())
            });
            table.add(command.line, &command.text, |source| {
                row(index, command, source)
            });
        }

        html! {
            (filters("commands", &choices))
            @for (name, table) in tables { (table.finish(name)) }
        }
    }
}

fn row(index: usize, command: &CheckedCommand, source: Markup) -> Markup {
    let word = command.status.word();
    let said = plain_output(command.said.as_deref().unwrap_or_default());
    let search_text = format!("{}:{} {} {said}", command.doc, command.line, command.text);

    html! {
        tr class={ "command " (word) } #{ "c" (index) } tabindex="-1" data-find=(one_line(&search_text))
            data-status={ (word) @for note in &command.notes { " " (note.word()) } } {
            th scope="row" { (command.line) }
            td .source {
                (source)
                (ran_as(command))
                @if let Some(reason) = &command.reason { small .message { (reason) } }
                @if let Some(suggestion) = &command.suggestion { (labelled("this works:", suggestion)) }
            }
            td .status {
                (badge(word))
                @for note in &command.notes { (badge(note.word())) }
                @if let Some(git) = &command.oldest_git { small .tag { "since git " (git) } }
            }
        }
    }
}

fn ran_as(command: &CheckedCommand) -> Markup {
    html! {
        @if let Some(ran) = &command.ran && *ran != command.text { (labelled("ran as", ran)) }
        @if let Some(effect) = &command.effect { small .message { (effect) } }
    }
}
