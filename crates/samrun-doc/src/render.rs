//! Turns a snippet into a script that is ready to run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{Line, Newlines, Placeholder, Rendered, Snippet, Span, placeholder};

/// Where things are in a snippet's script.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    newlines: Newlines,
    /// The document line of each script line. Never empty.
    lines: Vec<usize>,
    /// The inner names of the bracketed placeholders of the whole section.
    names: Option<Arc<BTreeSet<String>>>,
    /// One for each of `Snippet::commands`.
    pub sites: Vec<Site>,
    /// One for each of `Snippet::placeholders`.
    pub placeholders: Vec<Span>,
    pub comments: Vec<Span>,
    pub status_read: Vec<Span>,
}

#[derive(Clone, Debug)]
pub(crate) struct Site {
    /// Where `SAMRUN_SITE=n ` goes.
    pub tag: usize,
    pub needs_env: bool,
    /// The simple command, with its assignments, wrappers and redirections.
    pub span: Span,
    pub heredocs: Vec<Span>,
}

impl Layout {
    pub fn new(newlines: Newlines, lines: &[Line], start: usize) -> Self {
        let mut lines: Vec<usize> = lines.iter().map(|line| line.0).collect();
        if lines.is_empty() {
            lines.push(start);
        }
        Self {
            newlines,
            lines,
            names: None,
            sites: Vec::new(),
            placeholders: Vec::new(),
            comments: Vec::new(),
            status_read: Vec::new(),
        }
    }

    pub fn line(&self, offset: usize) -> usize {
        self.lines[self.newlines.index(offset).min(self.lines.len() - 1)]
    }
}

/// One `vars` serves a whole section, so the key `commit`, meant for the `{{commit}}` of one
/// block, must leave the `git commit` of the next alone.
pub(crate) fn share_names(section: &mut [Snippet]) {
    let texts = section
        .iter()
        .flat_map(|snippet| &snippet.placeholders)
        .map(|p| &*p.text);
    let names = texts.filter_map(|text| Some(placeholder::name(text)).filter(|name| *name != text));
    let names = Arc::new(names.map(str::to_owned).collect());
    for snippet in section {
        snippet.layout.names = Some(Arc::clone(&names));
    }
}

enum Edit<'a> {
    Tag(String),
    Bind(&'a String, &'a String),
    Unfilled(&'a Placeholder),
}

impl Snippet {
    /// The script ready to run, or the first placeholder left unfilled.
    ///
    /// `only` picks one of `commands`, with whatever is nested in it. `vars` replace whole
    /// placeholders by raw text. With `first_site: Some(n)`, `SAMRUN_SITE=<n+i> ` goes before
    /// `commands[i]`.
    ///
    /// # Panics
    ///
    /// If `only` is not an index into `commands`.
    pub fn render(
        &self,
        only: Option<usize>,
        vars: &BTreeMap<String, String>,
        first_site: Option<usize>,
    ) -> Result<Rendered, Placeholder> {
        let site = only.map(|index| &self.layout.sites[index]);
        let whole = site.map_or(0..self.script.len(), |site| site.span.clone());
        let heredocs = site.into_iter().flat_map(|site| &site.heredocs);
        let edits = self.edits(vars, first_site);
        let mut output = Output {
            snippet: self,
            rendered: Rendered::default(),
        };
        for piece in std::iter::once(&whole).chain(heredocs.filter(|h| h.start >= whole.end)) {
            let mut at = piece.start;
            for (span, edit) in &edits {
                if span.start < at || span.start >= piece.end || span.end > piece.end {
                    continue;
                }
                output.copy(at..span.start);
                match edit {
                    Edit::Tag(tag) => output.write(tag, span.start),
                    Edit::Bind(key, value) => {
                        output.write(value, span.start);
                        output.rendered.bound.insert((*key).clone());
                    }
                    Edit::Unfilled(placeholder) => return Err((*placeholder).clone()),
                }
                at = span.end;
            }
            output.copy(at..piece.end);
            if !output.rendered.script.ends_with('\n') {
                output.write("\n", piece.end);
            }
        }
        let mut rendered = output.rendered;
        if only.is_none() {
            rendered.status_read = self.status_read(&rendered.lines);
        }
        Ok(rendered)
    }

    /// In the order in which they apply; one that overlaps an earlier one is to be skipped.
    fn edits<'a>(
        &'a self,
        vars: &'a BTreeMap<String, String>,
        first_site: Option<usize>,
    ) -> Vec<(Span, Edit<'a>)> {
        let mut edits = Vec::new();
        if let Some(first) = first_site {
            for (index, site) in self.layout.sites.iter().enumerate() {
                let env = if site.needs_env { "env " } else { "" };
                let tag = format!("{env}SAMRUN_SITE={} ", first + index);
                edits.push((site.tag..site.tag, Edit::Tag(tag)));
            }
        }
        for (span, found) in self.layout.placeholders.iter().zip(&self.placeholders) {
            let text = found.text.as_str();
            let optional = text
                .strip_prefix('[')
                .and_then(|text| text.strip_suffix(']'));
            let keys = [text, optional.unwrap_or(text), placeholder::name(text)];
            let var = keys.into_iter().find_map(|key| vars.get_key_value(key));
            let edit = var.map_or(Edit::Unfilled(found), |(key, value)| Edit::Bind(key, value));
            edits.push((span.clone(), edit));
        }
        for (key, value) in vars.iter().filter(|(key, _)| self.is_literal(key)) {
            let spans = self
                .script
                .match_indices(key)
                .map(|(at, _)| at..at + key.len());
            let whole = spans.filter(|span| self.is_whole_word(span));
            edits.extend(whole.map(|span| (span, Edit::Bind(key, value))));
        }
        edits.sort_by_key(|(span, _)| (span.start, !span.is_empty(), Reverse(span.end)));
        edits
    }

    /// Whether a key stands for its own text wherever that is, as a sample hash does.
    fn is_literal(&self, key: &str) -> bool {
        let is_name = self
            .layout
            .names
            .as_ref()
            .is_some_and(|names| names.contains(key));
        // `<base>` is safe to replace even where it was not recognised, as in a heredoc.
        let bracketed = placeholder::name(key) != key;
        !key.is_empty()
            && (bracketed || !is_name && self.placeholders.iter().all(|found| found.text != key))
    }

    fn is_whole_word(&self, span: &Span) -> bool {
        let inside = |spans: &[Span], at: usize| {
            let earlier = &spans[..spans.partition_point(|span| span.start < at)];
            earlier.last().is_some_and(|span| at < span.end)
        };
        let key = &self.script[span.clone()];
        let (before, after) = (&self.script[..span.start], &self.script[span.end..]);
        let variable = ["$", "${", "${#", "${!"]
            .iter()
            .any(|sign| before.ends_with(sign));
        let assigned = (after.starts_with('=') || after.starts_with("+=")) && !key.starts_with('-');
        let joined = key.starts_with(is_word_char) && (continues(before.chars().rev()))
            || key.ends_with(is_word_char) && (assigned || continues(after.chars()));
        !(variable
            || joined
            || inside(&self.layout.comments, span.start)
            || inside(&self.layout.placeholders, span.start)
            || inside(&self.layout.placeholders, span.end))
    }

    fn status_read(&self, lines: &[usize]) -> Vec<usize> {
        let layout = &self.layout;
        let mut spans: Vec<&Span> = layout.status_read.iter().collect();
        spans.sort_by_key(|span| span.start);
        let mut read = Vec::new();
        for span in spans {
            let first = lines.partition_point(|&line| line < layout.line(span.start));
            let last = lines.partition_point(|&line| line <= layout.line(span.end));
            read.extend(first.max(read.last().copied().unwrap_or(0)) + 1..=last);
        }
        read
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Whether a word goes on into these characters: it does in `a.md`, but not in `a..b`.
fn continues(mut chars: impl Iterator<Item = char>) -> bool {
    match chars.next() {
        Some('.') => chars.next().is_some_and(is_word_char),
        next => next.is_some_and(is_word_char),
    }
}

struct Output<'a> {
    snippet: &'a Snippet,
    rendered: Rendered,
}

impl Output<'_> {
    fn copy(&mut self, span: Span) {
        let mut at = span.start;
        for line in self.snippet.script[span].split_inclusive('\n') {
            self.write(line, at);
            at += line.len();
        }
    }

    /// Appends text that stands for the byte at `source`.
    fn write(&mut self, text: &str, source: usize) {
        let line = self.snippet.layout.line(source);
        self.rendered.script.push_str(text);
        self.rendered.lines.extend(text.matches('\n').map(|_| line));
    }
}
