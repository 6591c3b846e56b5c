//! A document's source as a table, in which each command has a row where it stands.

use super::widgets::path;
use maud::{Markup, PreEscaped, html};
use samrun_core::text::count;
use std::ops::Range;

/// Lines that stay in view before a command; a longer stretch of text folds.
const CONTEXT: usize = 4;

/// A table that is being filled, from the document's first line to its last.
pub struct SourceTable<'a> {
    lines: Vec<&'a str>,
    /// The headings of the columns between the source and the status.
    headings: Vec<String>,
    rows: String,
    /// How many lines of the source are in `rows` so far.
    written: usize,
}

impl<'a> SourceTable<'a> {
    pub fn new(text: &'a str, headings: Vec<String>) -> Self {
        Self {
            lines: text.lines().collect(),
            headings,
            rows: String::new(),
            written: 0,
        }
    }

    /// Adds the text before a command, then the row that `row` makes around the command's source.
    pub fn add(&mut self, line: usize, command: &str, row: impl FnOnce(Markup) -> Markup) {
        let first = line.saturating_sub(1).min(self.lines.len());
        let rest = self.lines[first..].iter();
        let continued = rest.take_while(|line| line.ends_with('\\')).count();
        let height = command.lines().count().max(continued + 1);
        let end = (first + height).min(self.lines.len());

        self.add_prose(first);
        // Several commands may share a line, which is shown with the first.
        let source = self.lines[self.written.clamp(first, end)..end].join("\n");
        self.rows += &row(marked(&source, command)).0;
        self.written = self.written.max(end);
    }

    fn add_prose(&mut self, end: usize) {
        let lines = &self.lines[self.written.min(end)..end];
        self.rows += &prose(lines, self.headings.len() + 2).0;
    }

    pub fn finish(mut self, name: &str) -> Markup {
        self.add_prose(self.lines.len());
        html! {
            div .document .panel {
                table {
                    caption { (path(name)) }
                    thead {
                        tr {
                            th { "Line" } th { "Source" }
                            @for heading in &self.headings { th { (heading) } }
                            th { "Status" }
                        }
                    }
                    tbody { (PreEscaped(self.rows)) }
                }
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
    let is_gap = |ch: char| ch.is_whitespace() || ch == '\\';
    let words: Vec<&str> = command
        .split(is_gap)
        .filter(|word| !word.is_empty())
        .collect();

    source.match_indices(words.first()?).find_map(|(start, _)| {
        let mut rest = &source[start..];
        for word in &words {
            rest = rest.trim_start_matches(is_gap).strip_prefix(word)?;
        }
        Some(start..source.len() - rest.len())
    })
}
