//! Builds a document from the headings and code that a format's reader finds, in their order.
//!
//! All that does not depend on the format is decided here, so every format is read alike.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::{
    Document, FlawKind, Format, Line, Section, Shown, Snippet, alias, block, join, render, stray,
};

/// The tags of a block that shows what the block before it prints.
const OUTPUT_TAGS: [&str; 3] = ["output", "console-output", "stdout"];

#[derive(Default)]
pub(crate) struct Outline {
    document: Document,
    /// Each slug given out, with how often it has been repeated.
    slugs: HashMap<String, usize>,
    /// The last snippet is a block, and nothing has come after it.
    after_block: bool,
    /// The lines of comments and front matter.
    hidden: Vec<Range<usize>>,
}

impl Outline {
    /// Starts a section. While its slug is taken, `repeat` is asked for the first, second, …
    /// repeat of it.
    pub fn heading(&mut self, mut section: Section, repeat: impl Fn(&str, usize) -> String) {
        let base = section.slug.clone();
        while self.slugs.contains_key(&section.slug) {
            let repeats = self.slugs.entry(base.clone()).or_default();
            *repeats += 1;
            section.slug = repeat(&base, *repeats);
        }

        self.slugs.insert(section.slug.clone(), 0);
        self.document.sections.push(section);
        self.after_block = false;
    }

    pub fn has_slug(&self, slug: &str) -> bool {
        self.slugs.contains_key(slug)
    }

    /// Adds a code block. `tag` is its language, and `start` the line at which its code starts.
    pub fn block(&mut self, tag: &str, lines: &[Line], start: usize) {
        let tag = tag.to_lowercase();
        if self.after_block && OUTPUT_TAGS.contains(&tag.as_str()) {
            self.show_after_last_block(lines, start);
        }
        self.document.aliases.extend(alias::aliases(lines));

        let snippet = block::block(&tag, lines, start);
        self.after_block = snippet.is_some();
        self.add(snippet);
    }

    /// Adds the text of a `<pre>`, its entities decoded.
    pub fn html_block(&mut self, tag: &str, lines: &[Line], start: usize) {
        self.block(tag, lines, start);

        let recent = self.document.snippets.iter_mut().rev().take(2);
        for shown in recent.flat_map(|snippet| snippet.shown.iter_mut().rev()) {
            shown.in_html |= shown.lines.start >= start;
        }
    }

    /// Notes lines that a reader of the page never sees.
    pub fn hide(&mut self, lines: Range<usize>) {
        self.hidden.push(lines);
    }

    /// Adds a code span. `in_sentence` says whether there is other text around it.
    pub fn span(&mut self, code: &str, line: usize, in_sentence: bool) {
        self.after_block = false;
        self.add(block::inline(code, line, in_sentence));
    }

    /// Notes text, or the start of a list item, which parts a block from the next.
    pub fn prose(&mut self) {
        self.after_block = false;
    }

    fn add(&mut self, snippet: Option<Snippet>) {
        if let Some(mut snippet) = snippet {
            snippet.section = self.document.sections.len().checked_sub(1);
            self.document.snippets.push(snippet);
        }
    }

    fn show_after_last_block(&mut self, lines: &[Line], start: usize) {
        let Some(snippet) = self.document.snippets.last_mut() else {
            return;
        };

        // The commands before output that the block itself shows have had their turn.
        let shown_until = snippet.shown.last().map_or(0, |shown| shown.lines.end);
        let first = snippet.layout.lines().find(|&line| line >= shown_until);
        let last = snippet.layout.lines().next_back();
        if let (Some(first), Some(last)) = (first, last)
            && !snippet.script.is_empty()
        {
            snippet.shown.push(Shown {
                commands: first..=last,
                lines: start..start + lines.len(),
                text: join(lines),
                in_html: false,
            });
        }
    }

    /// Decides what takes the whole document to know.
    pub fn finish(self, text: &str, format: Format) -> Document {
        let mut document = self.document;
        document.format = format;
        document.snippets.shrink_to_fit();

        spare_own_functions(&mut document.snippets, text);
        mark_mentions(&mut document.snippets);
        for section in document
            .snippets
            .chunk_by_mut(|a, b| a.section == b.section)
        {
            render::share_names(section);
        }
        document.strays = stray::find(text, &document, &self.hidden);
        document
    }
}

/// `rebase main` has not lost its `git` in a document that defines `rebase`.
fn spare_own_functions(snippets: &mut [Snippet], text: &str) {
    let mut is_defined: HashMap<String, bool> = HashMap::new();
    let defines = |name: &str| {
        let forms = [
            format!("{name}()"),
            format!("{name} ()"),
            format!("function {name}"),
            format!("alias {name}="),
        ];
        forms.iter().any(|form| text.contains(form))
    };

    for snippet in snippets {
        snippet.commands.retain(|command| match &command.flaw {
            Some(flaw) if flaw.kind == FlawKind::MissingGit => {
                let name = command.text.split(' ').next().unwrap_or_default();
                !*is_defined
                    .entry(name.to_owned())
                    .or_insert_with(|| defines(name))
            }
            _ => true,
        });
    }
}

fn mark_mentions(snippets: &mut [Snippet]) {
    let commands = snippets.iter().flat_map(|snippet| &snippet.commands);
    let full = commands.filter(|command| !command.bare);
    let verbs: HashSet<String> = full.filter_map(|command| command.verb.clone()).collect();

    for command in snippets
        .iter_mut()
        .flat_map(|snippet| &mut snippet.commands)
    {
        let has_full_form = command
            .verb
            .as_ref()
            .is_some_and(|verb| verbs.contains(verb));
        command.mention = command.bare && has_full_form;
    }
}
