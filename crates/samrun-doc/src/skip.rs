//! Finds the lines that a step leaves out of a snippet, such as those that open an editor.

use crate::{Snippet, Span, shell};

/// A part of a script to leave out.
pub(crate) struct Skip<'a> {
    pub span: Span,
    pub prefix: &'a str,
    /// What keeps the script valid without it: a loop's body may not be empty.
    pub filler: &'static str,
}

impl Snippet {
    /// A line goes with all that bash would read before running it: continuations, a heredoc, the
    /// rest of a loop. Of a line inside a compound command, only the first command goes.
    pub(crate) fn skips<'a>(&self, prefixes: &[&'a str]) -> Vec<Skip<'a>> {
        if prefixes.is_empty() {
            return Vec::new();
        }
        let text = &self.script;
        let script = shell::lex(text, 0..text.len());

        let mut skips = Vec::new();
        for item in script.top_level() {
            let before = text[..item.span.start].trim_end_matches([' ', '\t']);
            if !before.is_empty() && !before.ends_with('\n') {
                continue;
            }
            let rest = &text[item.span.start..];
            let Some(&prefix) = prefixes.iter().find(|prefix| rest.starts_with(**prefix)) else {
                continue;
            };

            let mut skip = |span, filler| {
                skips.push(Skip {
                    span,
                    prefix,
                    filler,
                })
            };
            let line_start = before.len();
            let next = script.breaks.partition_point(|&at| at <= line_start);
            if line_start == 0 || script.breaks[..next].last() == Some(&line_start) {
                let end = script.breaks.get(next).copied().unwrap_or(text.len());
                skip(line_start..end, "");
            } else if !item.words.is_empty() {
                skip(item.span.clone(), ":");
                for heredoc in &item.heredocs {
                    skip(heredoc.clone(), "");
                }
            }
        }
        skips
    }
}
