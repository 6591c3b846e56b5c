//! Internal to samrun: finds the git commands of a Markdown document.
//!
//! `markdown` finds headings and code, `block` decides what of a block a person would paste,
//! `shell` reads that as bash, and `snippet` lists its git commands and placeholders.

mod block;
mod git;
mod markdown;
mod model;
mod placeholder;
mod prompt;
mod render;
mod shell;
mod snippet;

pub use model::{Command, Document, Placeholder, Problem, Rendered, Section, Snippet, SnippetKind};

/// This crate's source, which joins every unit's identity.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");

/// Reads decoded Markdown (no BOM, LF line ends). Any text is a document, so this cannot fail.
pub fn parse(markdown: &str) -> Document {
    let mut document = markdown::read(markdown);
    for section in document
        .snippets
        .chunk_by_mut(|a, b| a.section == b.section)
    {
        render::share_names(section);
    }
    document
}

/// A range of bytes in a script.
type Span = std::ops::Range<usize>;

/// A line's number in the document, and its text.
type Line<'a> = (usize, &'a str);

/// Turns byte offsets into line indexes, from 0.
#[derive(Clone, Debug)]
struct Newlines(Vec<usize>);

impl Newlines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    fn index(&self, offset: usize) -> usize {
        self.0.partition_point(|&at| at < offset)
    }
}
