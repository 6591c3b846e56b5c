//! The markup languages that can be read, and which of them a file is in.

use crate::outline::Outline;
use crate::{Document, asciidoc, limits, markdown, rst};

/// A markup language. Each has a reader of its own, and all fill the same outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Also MDX, and the extensions of the common site generators.
    #[default]
    Markdown,
    AsciiDoc,
    Rst,
}

impl Format {
    /// The format that a file's extension stands for, if it is a document's.
    pub fn of(file_name: &str) -> Option<Self> {
        let name = file_name.to_ascii_lowercase();
        // Sphinx publishes its sources as `page.rst.txt`.
        let (_, extension) = name.trim_end_matches(".txt").rsplit_once('.')?;
        match extension {
            "md" | "markdown" | "mdown" | "mkd" | "mdx" | "qmd" | "rmd" => Some(Self::Markdown),
            "adoc" | "asc" | "asciidoc" => Some(Self::AsciiDoc),
            "rst" | "rest" => Some(Self::Rst),
            _ => None,
        }
    }

    pub(crate) fn read(self, text: &str) -> Document {
        if let Some(limit) = limits::exceeded_by(text) {
            return Document::unread(limit);
        }

        let mut outline = Outline::default();
        match self {
            Self::Markdown => markdown::read(text, &mut outline),
            Self::AsciiDoc => asciidoc::read(text, &mut outline),
            Self::Rst => rst::read(text, &mut outline),
        }
        outline.finish(text, self)
    }
}
