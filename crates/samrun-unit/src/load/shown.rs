//! The output that a step with `shown = true` must print, and which part of its script prints it.

use super::document::Doc;
use super::paste::Paste;
use super::select::Selection;
use samrun_doc::{Shown, Snippet};
use std::ops::Range;
use std::sync::Arc;

/// One piece of output that a document shows.
#[derive(Debug)]
pub struct ExpectedOutput {
    pub doc: Arc<Doc>,
    pub shown: Shown,
    /// The lines of the script that print it, from 0. Those of two outputs never overlap.
    pub script_lines: Range<usize>,
}

/// What is shown for a selection that is about to be appended to `paste`. `lines` is the document
/// line of each line that it adds.
pub(super) fn expected_outputs(
    paste: &Paste,
    doc: &Arc<Doc>,
    selection: Selection,
    lines: &[usize],
) -> Vec<ExpectedOutput> {
    let snippet = &doc.parsed.snippets[selection.snippet];
    let offset = paste.lines.len();

    let mut expected = Vec::new();
    for shown in snippet.shown.iter().filter(|shown| shown.can_differ()) {
        let first = lines.partition_point(|line| line < shown.commands.start());
        let end = lines.partition_point(|line| line <= shown.commands.end());
        if first == end || selection.command.is_some() && is_shared(snippet, shown) {
            continue;
        }

        expected.push(ExpectedOutput {
            doc: doc.clone(),
            shown: shown.clone(),
            script_lines: offset + first..offset + end,
        });
    }
    expected
}

/// Whether several commands print it together, so that none of them alone can be held to it.
fn is_shared(snippet: &Snippet, shown: &Shown) -> bool {
    let commands = snippet.simple_commands().into_iter();
    let mut printing =
        commands.filter(|command| !command.nested && shown.commands.contains(&command.line));
    printing.nth(1).is_some()
}
