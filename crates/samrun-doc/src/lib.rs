//! Internal to samrun: finds the git commands of a document.
//!
//! A format's reader finds headings and code, and hands them to the `outline`. There `block`
//! decides what of the code a person would paste, `shell` reads that as bash, and `snippet` lists
//! its git commands and placeholders. Last, `stray` looks for what was missed. Nothing here
//! does I/O, and any text is a document.

mod alias;
mod asciidoc;
mod block;
mod flaw;
mod flow;
mod format;
mod git;
mod limits;
mod markdown;
mod model;
mod outline;
mod placeholder;
mod prompt;
mod prose;
mod render;
mod rst;
pub mod script;
mod shell;
pub mod shown;
mod simple;
mod skip;
mod snippet;
mod stray;
mod transcript;

pub use flow::Flow;
pub use format::Format;
pub use model::{
    Alias, Command, Document, Flaw, FlawKind, Placeholder, Problem, Rendered, Section, Shown,
    Snippet, SnippetKind, Stray,
};
pub use shell::{loose_words, unquote};
pub use simple::SimpleCommand;

/// Joins every unit's identity.
pub const SOURCE_HASH: &str = samrun_source::hash!();

/// Reads decoded text (no BOM, LF line ends) in the format that the file's name gives, or else as
/// Markdown.
pub fn read(file_name: &str, text: &str) -> Document {
    Format::of(file_name).unwrap_or_default().read(text)
}

/// Reads decoded Markdown.
pub fn parse(markdown: &str) -> Document {
    Format::Markdown.read(markdown)
}

/// A range of bytes in a script.
type Span = std::ops::Range<usize>;

/// A line's number in the document, and its text.
type Line<'a> = (usize, &'a str);

/// The lines of a text that starts on line `first`.
fn numbered(text: &str, first: usize) -> Vec<Line<'_>> {
    (first..).zip(text.split_terminator('\n')).collect()
}

/// The text of some lines, each ending in a newline.
fn join(lines: &[Line]) -> String {
    lines.iter().flat_map(|(_, text)| [text, "\n"]).collect()
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// The indexes of the `items`, sorted by `start`, that start within `span`.
fn starting_in<T>(items: &[T], start: impl Fn(&T) -> usize, span: &Span) -> std::ops::Range<usize> {
    let before = |offset| items.partition_point(|item| start(item) < offset);
    before(span.start)..before(span.end)
}

/// Turns byte offsets into line indexes, from 0.
struct Newlines(Vec<usize>);

impl Newlines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    fn index(&self, offset: usize) -> usize {
        self.0.partition_point(|&at| at < offset)
    }
}
