//! What the line-by-line readers share: paragraphs with code spans, and indentation.

use crate::outline::Outline;
use crate::{Line, Newlines, Span, is_blank, join};

/// A stretch of inline markup.
pub(crate) struct Markup {
    pub span: Span,
    /// Its text, if it is code.
    pub code: Option<String>,
}

/// Finds the first markup that starts at or after an offset of a paragraph.
pub(crate) type NextMarkup = fn(&str, usize) -> Option<Markup>;

/// Hands the code spans of one paragraph, list item or table cell to the outline.
pub(crate) fn read(lines: &[Line], next_markup: NextMarkup, outline: &mut Outline) {
    read_spans(lines, false, next_markup, outline);
}

/// A span in a heading names a command, even when it is all of the heading.
pub(crate) fn read_heading(title: Line, next_markup: NextMarkup, outline: &mut Outline) {
    read_spans(&[title], true, next_markup, outline);
}

fn read_spans(lines: &[Line], mut has_prose: bool, next_markup: NextMarkup, outline: &mut Outline) {
    let text = join(lines);
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(markup) = next_markup(&text, at) {
        has_prose |= text[at..markup.span.start].contains(char::is_alphabetic);
        match markup.code {
            Some(code) => spans.push((markup.span.start, code)),
            None => has_prose = true,
        }
        at = markup.span.end;
    }
    has_prose |= text[at..].contains(char::is_alphabetic);

    outline.prose();
    let newlines = Newlines::of(&text);
    let in_sentence = has_prose || spans.len() > 1;
    for (start, code) in spans {
        outline.span(&code, lines[newlines.index(start)].0, in_sentence);
    }
}

/// Reads each cell of a table's row by itself.
pub(crate) fn read_row((number, row): Line, next_markup: NextMarkup, outline: &mut Outline) {
    let mut start = 0;
    let mut at = 0;
    loop {
        // A bar inside markup is a pipe, not a cell's edge.
        let markup = next_markup(row, at);
        let plain_end = markup
            .as_ref()
            .map_or(row.len(), |markup| markup.span.start);
        for (offset, _) in row[at..plain_end].match_indices('|') {
            read(&[(number, &row[start..at + offset])], next_markup, outline);
            start = at + offset + 1;
        }

        match markup {
            Some(markup) => at = markup.span.end,
            None => return read(&[(number, &row[start..])], next_markup, outline),
        }
    }
}

/// The column of a line's first word, with a tab stop every eight.
pub(crate) fn indent(text: &str) -> usize {
    let blanks = text.bytes().take_while(|byte| matches!(byte, b' ' | b'\t'));
    blanks.fold(0, next_column)
}

fn next_column(column: usize, blank: u8) -> usize {
    match blank {
        b'\t' => column + 8 - column % 8,
        _ => column + 1,
    }
}

/// The lines without the indentation that they share.
pub(crate) fn dedent<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let filled = lines.iter().filter(|(_, text)| !is_blank(text));
    let shared = filled.map(|(_, text)| indent(text)).min().unwrap_or(0);

    let strip = |mut text: &'a str| {
        let mut column = 0;
        while column < shared && text.starts_with([' ', '\t']) {
            column = next_column(column, text.as_bytes()[0]);
            text = &text[1..];
        }
        text
    };
    lines
        .iter()
        .map(|&(number, text)| (number, strip(text)))
        .collect()
}

/// The lines without blank ones at either end.
pub(crate) fn trim<'l, 'a>(lines: &'l [Line<'a>]) -> &'l [Line<'a>] {
    let is_filled = |(_, text): &Line| !is_blank(text);
    let start = lines.iter().position(is_filled).unwrap_or(lines.len());
    let end = lines
        .iter()
        .rposition(is_filled)
        .map_or(start, |last| last + 1);
    &lines[start..end]
}

/// The character of a line that is one punctuation mark over and over.
pub(crate) fn repeated_mark(line: &str) -> Option<char> {
    let mark = line.chars().next().filter(char::is_ascii_punctuation)?;
    line.trim_end().chars().all(|ch| ch == mark).then_some(mark)
}

/// A heading's anchor on GitHub.
pub(crate) fn github_slug(title: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_' | '\u{300}'..='\u{36f}');
    let hyphenated = title.to_lowercase().replace(' ', "-");
    hyphenated.chars().filter(is_kept).collect()
}
