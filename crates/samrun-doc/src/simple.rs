//! Lists every simple command of a snippet, for a caller that runs them without a shell.
//!
//! Few callers need this, so it is worked out on demand and not kept with the document.

use crate::shell::{self, Item, Position, Script};
use crate::snippet::one_line;
use crate::{Snippet, Span};

/// A program with its arguments, all as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SimpleCommand {
    pub line: usize,
    /// Its index in `Snippet::commands`, if it runs git. `find` has an entry for each git action.
    pub git: Option<usize>,
    pub assignments: Vec<String>,
    /// With wrappers such as `sudo`.
    pub words: Vec<String>,
    /// Each operator with its descriptor, such as `2>`, and its target.
    pub redirections: Vec<(String, String)>,
    /// The body, without the closing line.
    pub heredoc: Option<String>,
    /// Its input is the output of the entry before it.
    pub piped: bool,
    /// It is in a compound command, a function or a substitution, or comes after `||`.
    pub nested: bool,
    /// Its offset in the script.
    pub(crate) start: usize,
}

impl Snippet {
    /// In source order. With a `problem`, those of the lines that are valid by themselves.
    pub fn simple_commands(&self) -> Vec<SimpleCommand> {
        let scripts = self.valid_scripts();
        let commands = scripts
            .iter()
            .flat_map(|script| self.simple_commands_of(script));
        commands.collect()
    }

    /// The whole script, or with a `problem` each line that is valid by itself.
    pub(crate) fn valid_scripts(&self) -> Vec<Script> {
        let text = &self.script;
        if self.problem.is_none() {
            return vec![shell::lex(text, 0..text.len())];
        }

        let lines = shell::logical_lines(text).into_iter();
        lines
            .map(|line| shell::lex(text, line))
            .filter(|script| shell::usage(text, script).error.is_none())
            .collect()
    }

    fn simple_commands_of(&self, script: &Script) -> Vec<SimpleCommand> {
        let mut items = script.positions(&self.script);
        items.sort_by_key(|(item, _)| item.span.start);

        let mut commands = Vec::new();
        for (item, position) in items {
            let command = self.simple_command(item, position);
            let mut calls: Vec<usize> = self.commands_in(&item.span).collect();
            calls.retain(|&index| self.commands[index].site.span == item.span);

            for &index in &calls {
                commands.push(SimpleCommand {
                    line: self.commands[index].line,
                    git: Some(index),
                    ..command.clone()
                });
            }
            if calls.is_empty() {
                commands.push(command);
            }
        }
        commands
    }

    fn simple_command(&self, item: &Item, position: Position) -> SimpleCommand {
        let written = |span: &Span| one_line(&self.script[span.clone()]);
        let redirections = item.redirections.iter();
        let redirections: Vec<_> = redirections
            .map(|(operator, target)| (written(operator), written(target)))
            .collect();
        let strips_tabs = redirections.iter().any(|(operator, _)| operator == "<<-");

        SimpleCommand {
            line: self.layout.line(item.span.start),
            git: None,
            assignments: item.assignments.iter().map(written).collect(),
            words: item.words.iter().map(written).collect(),
            redirections,
            heredoc: item
                .heredocs
                .last()
                .map(|span| body(&self.script[span.clone()], strips_tabs)),
            piped: position.piped,
            nested: position.nested,
            start: item.span.start,
        }
    }
}

fn body(heredoc: &str, strips_tabs: bool) -> String {
    let mut lines = heredoc.split_inclusive('\n');
    lines.next_back();
    if strips_tabs {
        lines.map(|line| line.trim_start_matches('\t')).collect()
    } else {
        lines.collect()
    }
}
