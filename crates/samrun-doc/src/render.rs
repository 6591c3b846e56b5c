//! Turns a snippet into a script that is ready to run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::skip::Skip;
use crate::{Placeholder, Rendered, Snippet, Span, placeholder};

type Vars = BTreeMap<String, String>;

/// One `vars` serves a whole section, so the key `commit`, meant for the `{{commit}}` of one
/// block, must leave the `git commit` of the next alone.
pub(crate) fn share_names(section: &mut [Snippet]) {
    let placeholders = section.iter().flat_map(|snippet| &snippet.placeholders);
    let bracketed = placeholders.filter(|found| found.name() != found.text);
    let names: BTreeSet<String> = bracketed.map(|found| found.name().to_owned()).collect();
    if names.is_empty() {
        return;
    }

    let names = Arc::new(names);
    for snippet in section {
        snippet.layout.names = Some(Arc::clone(&names));
    }
}

/// What takes the place of a span of the script.
enum Edit<'a> {
    Tag(String),
    Bind { key: &'a str, value: &'a str },
    Skip(Skip<'a>),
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
        vars: &Vars,
        first_site: Option<usize>,
    ) -> Result<Rendered, Placeholder> {
        let Some(index) = only else {
            return self.render_skipping(&[], vars, first_site);
        };

        let site = &self.commands[index].site;
        let later_heredocs = site
            .heredocs
            .iter()
            .filter(|body| body.start >= site.span.end);
        let mut rendered = Rendered::default();
        for piece in std::iter::once(&site.span).chain(later_heredocs) {
            self.append(&mut rendered, piece, self.edits(piece, vars, first_site))?;
        }
        Ok(rendered)
    }

    /// Like [`render`](Self::render) of the whole script, without the lines that start with one of
    /// `skip`. Their placeholders need no value, and the other commands keep their sites.
    pub fn render_skipping(
        &self,
        skip: &[&str],
        vars: &Vars,
        first_site: Option<usize>,
    ) -> Result<Rendered, Placeholder> {
        let whole = 0..self.script.len();
        let skips = self.skips(skip).into_iter();
        let mut edits: Vec<_> = skips
            .map(|skip| (skip.span.clone(), Edit::Skip(skip)))
            .collect();
        edits.extend(self.edits(&whole, vars, first_site));

        let mut rendered = Rendered::default();
        self.append(&mut rendered, &whole, edits)?;
        rendered.status_read = self.status_read(&rendered.lines);
        Ok(rendered)
    }

    /// Appends a piece of the script, edited, and ends its last line.
    fn append(
        &self,
        rendered: &mut Rendered,
        piece: &Span,
        mut edits: Vec<(Span, Edit)>,
    ) -> Result<(), Placeholder> {
        // Of edits that overlap, the first applies: a skip, then a tag, then the longest.
        edits.sort_by_key(|(span, edit)| {
            let is_skip = matches!(edit, Edit::Skip(_));
            (span.start, !is_skip, !span.is_empty(), Reverse(span.end))
        });

        let mut at = piece.start;
        for (span, edit) in edits {
            if span.start < at || span.end > piece.end {
                continue;
            }

            self.copy(rendered, at..span.start);
            match edit {
                Edit::Tag(tag) => self.write(rendered, &tag, span.start),
                Edit::Bind { key, value } => {
                    self.write(rendered, value, span.start);
                    rendered.bound.insert(key.to_owned());
                }
                Edit::Skip(skip) => {
                    self.write(rendered, skip.filler, span.start);
                    rendered.skipped.insert(skip.prefix.to_owned());
                    rendered.skipped_commands.extend(self.commands_in(&span));
                }
                Edit::Unfilled(placeholder) => return Err(placeholder.clone()),
            }
            at = span.end;
        }

        self.copy(rendered, at..piece.end);
        if !rendered.script.ends_with('\n') {
            self.write(rendered, "\n", piece.end);
        }
        Ok(())
    }

    fn copy(&self, rendered: &mut Rendered, span: Span) {
        let mut at = span.start;
        for line in self.script[span].split_inclusive('\n') {
            self.write(rendered, line, at);
            at += line.len();
        }
    }

    /// Appends text that stands for the script's byte at `source`.
    fn write(&self, rendered: &mut Rendered, text: &str, source: usize) {
        let line = self.layout.line(source);
        rendered.script.push_str(text);
        rendered.lines.extend(text.matches('\n').map(|_| line));
    }

    /// The tags and values that go into a piece of the script.
    fn edits<'a>(
        &'a self,
        piece: &Span,
        vars: &'a Vars,
        first_site: Option<usize>,
    ) -> Vec<(Span, Edit<'a>)> {
        let mut edits = Vec::new();
        if let Some(first) = first_site {
            for index in self.commands_in(piece) {
                let site = &self.commands[index].site;
                let env = if site.needs_env { "env " } else { "" };
                let tag = format!("{env}SAMRUN_SITE={} ", first + index);
                edits.push((site.tag..site.tag, Edit::Tag(tag)));
            }
        }

        for found in &self.placeholders[self.placeholders_in(piece)] {
            let text = found.text.as_str();
            let optional = text
                .strip_prefix('[')
                .and_then(|text| text.strip_suffix(']'));
            let keys = [text, optional.unwrap_or(text), found.name()];
            let edit = match keys.into_iter().find_map(|key| vars.get_key_value(key)) {
                Some((key, value)) => Edit::Bind { key, value },
                None => Edit::Unfilled(found),
            };
            edits.push((found.span(), edit));
        }

        for (key, value) in vars {
            let text = &self.script[piece.clone()];
            if !text.contains(key) || !self.is_literal(key) {
                continue;
            }
            for (offset, _) in text.match_indices(key) {
                let span = piece.start + offset..piece.start + offset + key.len();
                if self.is_whole_word(&span) {
                    edits.push((span, Edit::Bind { key, value }));
                }
            }
        }
        edits
    }

    /// Whether a key stands for its own text wherever that is, as a sample hash does.
    fn is_literal(&self, key: &str) -> bool {
        // `<base>` is safe to replace even where it was not recognised, as in a heredoc.
        if placeholder::name(key) != key {
            return true;
        }

        let is_name = self.layout.names.iter().any(|names| names.contains(key));
        !key.is_empty() && !is_name && self.placeholders.iter().all(|found| found.text != key)
    }

    fn is_whole_word(&self, span: &Span) -> bool {
        let key = &self.script[span.clone()];
        let (before, after) = (&self.script[..span.start], &self.script[span.end..]);

        let is_variable = ["$", "${", "${#", "${!"]
            .iter()
            .any(|sign| before.ends_with(sign));
        let assigned = (after.starts_with('=') || after.starts_with("+=")) && !key.starts_with('-');
        let joined = key.starts_with(is_word_char) && continues(before.chars().rev())
            || key.ends_with(is_word_char) && (assigned || continues(after.chars()));

        !(is_variable
            || joined
            || is_inside(&self.layout.comments, Span::clone, span.start)
            || is_inside(&self.placeholders, Placeholder::span, span.start)
            || is_inside(&self.placeholders, Placeholder::span, span.end))
    }

    /// The rendered lines, from 1, of the commands whose status is read.
    fn status_read(&self, lines: &[usize]) -> Vec<usize> {
        let layout = &self.layout;
        let mut read = Vec::new();
        for span in &layout.status_read {
            let before = lines.partition_point(|&line| line < layout.line(span.start));
            let last = lines.partition_point(|&line| line <= layout.line(span.end));
            let listed = read.last().copied().unwrap_or(0);
            read.extend(before.max(listed) + 1..=last);
        }
        read
    }
}

/// Whether `at` lies strictly inside the span of one of the sorted `items`.
fn is_inside<T>(items: &[T], span: impl Fn(&T) -> Span, at: usize) -> bool {
    let earlier = &items[..items.partition_point(|item| span(item).start < at)];
    earlier.last().is_some_and(|item| at < span(item).end)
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
