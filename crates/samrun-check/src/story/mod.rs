//! Reads a section as a story: each command runs after those before it, in one repository.
//!
//! `player` follows a block's control flow as a shell would, with `variables` for its words. What is
//! made of each git command is up to a [`Judge`]: `order` for the notes, or a trial under a hazard.

mod commands;
mod order;
mod player;
mod variables;

pub(crate) use order::judge_in_place;
pub(crate) use player::{Cue, Judge, Player};

use crate::finding::Finding;
use crate::grammar::listed;
use crate::line::{Line, Program};
use crate::prose::Prose;
use samrun_doc::{Flow, Snippet, SnippetKind};

/// The verbs by which a script learns whether there is uncommitted work.
const LOOKS_AT_WORK: &str = "status diff diff-index diff-files ls-files update-index";

/// A block or a span, with what each of its commands did alone.
pub(crate) struct Passage<'a> {
    /// Its index among the document's snippets.
    pub at: usize,
    pub snippet: &'a Snippet,
    pub lines: Vec<Line>,
    pub flow: Flow,
    /// By the index of the command.
    pub findings: Vec<Finding>,
    /// It has a `git status`, and the text says to stop if that shows anything.
    pub is_guard_in_words: bool,
}

impl Passage<'_> {
    pub fn last_line(&self) -> usize {
        self.lines
            .last()
            .map_or(self.snippet.line, |line| line.simple.line)
    }

    fn is_guard(&self) -> bool {
        let looks = |line: &Line| match &line.program {
            Program::Git(_, git) => git
                .words
                .first()
                .is_some_and(|verb| listed(LOOKS_AT_WORK, verb)),
            _ => false,
        };
        let exits = |line: &Line| {
            line.simple
                .words
                .first()
                .is_some_and(|word| listed("exit return", word))
        };
        self.is_guard_in_words || self.lines.iter().any(looks) && self.lines.iter().any(exits)
    }
}

/// The passages of a section that a reader would follow one after another, by their indexes.
///
/// An alternative starts a new story, and a span that is no step is one by itself. A guard holds for
/// every story below it.
pub(crate) fn stories(passages: &[Passage], prose: &Prose) -> Vec<Vec<usize>> {
    let mut stories = Vec::new();
    let mut guards = Vec::new();
    let mut story: Vec<usize> = Vec::new();

    for (index, passage) in passages.iter().enumerate() {
        let snippet = passage.snippet;
        let is_guard = passage.is_guard();
        if snippet.kind == SnippetKind::Inline && !is_guard && !prose.is_step(snippet) {
            stories.push([&guards[..], &[index]].concat());
            continue;
        }

        if let Some(&last) = story.last()
            && !passages[last].is_guard()
            && prose.offers_alternative(passages[last].last_line(), snippet)
        {
            stories.push(std::mem::replace(&mut story, guards.clone()));
        }
        story.push(index);
        if is_guard {
            guards.push(index);
        }
    }
    stories.push(story);
    stories
}
