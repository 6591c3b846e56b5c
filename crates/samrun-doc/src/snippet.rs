//! Lists the git commands and placeholders of one script.

use std::collections::HashSet;

use crate::render::{Layout, Site};
use crate::shell::{self, Item, Script, Usage};
use crate::{Command, Line, Newlines, Placeholder, Problem, Snippet, SnippetKind, Span, git};

/// The text of some lines, each ending in a newline.
pub(crate) fn join(lines: &[Line]) -> String {
    lines.iter().flat_map(|(_, text)| [text, "\n"]).collect()
}

/// `section` and `bare` are left for the caller, who knows the surroundings.
pub(crate) fn build(kind: SnippetKind, lines: &[Line], start: usize) -> Snippet {
    let mut text = join(lines);
    if kind == SnippetKind::Inline {
        text.pop();
    }
    let layout = Layout::new(Newlines::of(&text), lines, start);
    let mut found = Found {
        text: &text,
        layout,
        commands: Vec::new(),
    };
    let script = shell::lex(&text, 0..text.len());
    let usage = shell::usage(&text, &script);
    if script.error.is_none() {
        found.add(&script, &usage);
    } else {
        // An open quote or heredoc would swallow the commands after it.
        for line in logical_lines(&text) {
            let script = shell::lex(&text, line);
            found.add(&script, &shell::usage(&text, &script));
        }
    }
    let Found {
        mut layout,
        mut commands,
        ..
    } = found;
    commands.sort_by_key(|(at, ..)| *at);
    let (mut commands, sites): (Vec<Command>, _) = commands
        .into_iter()
        .map(|(_, command, site)| (command, site))
        .unzip();
    layout.sites = sites;
    // Most snippets hold one command, and spare room for three more is most of a long document's memory.
    commands.shrink_to_fit();
    layout.sites.shrink_to_fit();
    layout.placeholders.shrink_to_fit();
    layout.status_read = usage.status_read;
    layout.placeholders.sort_by_key(|span| span.start);
    layout.comments.sort_by_key(|span| span.start);
    let placeholders = layout.placeholders.iter().map(|span| Placeholder {
        text: text[span.clone()].to_owned(),
        line: layout.line(span.start),
    });
    Snippet {
        section: None,
        kind,
        line: lines
            .iter()
            .find(|(_, text)| !text.trim().is_empty())
            .map_or(start, |line| line.0),
        commands,
        placeholders: placeholders.collect(),
        problem: usage.error.map(|error| Problem {
            line: layout.line(error.at),
            message: error.message.to_owned(),
        }),
        script: text,
        layout,
    }
}

/// Lines, with those that end in a backslash joined to the next.
fn logical_lines(text: &str) -> impl Iterator<Item = Span> {
    let (mut start, mut end) = (0, 0);
    text.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let complete = !line.ends_with("\\\n") || end == text.len();
        complete.then(|| std::mem::replace(&mut start, end)..end)
    })
}

struct Found<'a> {
    text: &'a str,
    layout: Layout,
    /// Each with the offset of its word `git`.
    commands: Vec<(usize, Command, Site)>,
}

impl Found<'_> {
    fn add(&mut self, script: &Script, usage: &Usage) {
        let mut runs_git = HashSet::new();
        for (id, item) in script.simple_commands() {
            for call in git::calls(self.text, item) {
                runs_git.insert(id);
                self.add_call(item, &call, usage.tested(id), usage.captured(id));
            }
        }
        for (id, candidate) in &script.candidates {
            if candidate.confirm(self.text, script.item(*id), runs_git.contains(id)) {
                self.layout.placeholders.push(candidate.span.clone());
            }
        }
        self.layout.comments.extend_from_slice(&script.comments);
    }

    fn add_call(&mut self, item: &Item, call: &git::Call, tested: bool, captured: bool) {
        let spans = &item.words[call.words.clone()];
        let git = &spans[0];
        let is_last = call.words.end == item.words.len();
        let end = if is_last {
            item.span.end
        } else {
            spans[spans.len() - 1].end
        };
        let arguments = spans[1..]
            .iter()
            .map(|span| one_line(&self.text[span.clone()]));
        let words: Vec<String> = std::iter::once("git".to_owned()).chain(arguments).collect();
        let command = Command {
            line: self.layout.line(git.start),
            text: format!("git{}", one_line(&self.text[git.end..end])),
            verb: git::verb(&words),
            words,
            bare: false,
            tested,
            captured,
        };
        let site = Site {
            tag: item.words[call.tag].start,
            needs_env: call.needs_env,
            span: item.span.clone(),
            heredocs: item.heredocs.clone(),
        };
        self.commands.push((git.start, command, site));
    }
}

/// Joins continuations, leaving one space where there were any.
fn one_line(text: &str) -> String {
    let mut parts = text.split("\\\n");
    let mut line = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if line.ends_with([' ', '\t']) || part.starts_with([' ', '\t']) {
            line.truncate(line.trim_end_matches([' ', '\t']).len());
            line.push(' ');
        }
        line.push_str(part.trim_start_matches([' ', '\t']));
    }
    line
}
