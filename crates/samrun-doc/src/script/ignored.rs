//! Finds the failures that `bash -e` passes over, which surprise most authors.

use super::Script;
use crate::shell::{AndOr, Block, Node, Operator, Pipeline};

const TESTS: [&str; 6] = ["test", "[", "grep", "cmp", "diff", "git"];

/// A command whose failure `bash -e` passes over, as it is written.
#[derive(Debug, PartialEq, Eq)]
pub enum Ignored<'a> {
    /// `! cmd`, anywhere but at the end.
    Negation(&'a str),
    /// The `a` of `a && b`, anywhere but at the end.
    AndList(&'a str),
}

pub(super) fn find<'a>(script: &Script<'a>) -> Vec<Ignored<'a>> {
    let mut finder = Finder {
        script,
        found: Vec::new(),
    };
    finder.block(script.block(0), true);
    finder.found
}

struct Finder<'s, 'a> {
    script: &'s Script<'a>,
    found: Vec<Ignored<'a>>,
}

impl<'a> Finder<'_, 'a> {
    /// `status_counts` says whether anything looks at the status of the block's last command.
    fn block(&mut self, block: &Block, status_counts: bool) {
        for (index, list) in block.iter().enumerate() {
            self.and_or(list, status_counts && index + 1 == block.len());
        }
    }

    fn and_or(&mut self, list: &AndOr, status_counts: bool) {
        let (last, earlier) = list.pipelines.split_last().expect("it is never empty");
        let first = &list.pipelines[0];
        let status_counts = status_counts || last.status_is_read;

        if !status_counts {
            if earlier.is_empty() && last.negated {
                self.found.push(Ignored::Negation(self.text(first, last)));
            }
            // `test -e x && exit 1` and `test -e x && rm x` mean "if", and are right as they are.
            if last.operator == Some(Operator::And) && self.is_test(first) && self.is_test(last) {
                self.found.push(Ignored::AndList(self.text(first, last)));
            }
        }

        for command in earlier.iter().flat_map(|pipeline| &pipeline.commands) {
            self.command(command, true);
        }
        for command in &last.commands {
            self.command(command, status_counts || last.commands.len() > 1);
        }
    }

    fn command(&mut self, command: &Node, status_counts: bool) {
        match command {
            Node::Simple(_) => {}
            Node::Function { body, .. } => self.command(body, true),
            Node::Subshell(body) => self.block(body, true),
            Node::Group(body) => self.block(body, status_counts),
            Node::Loop { body, .. } => self.block(body, false),
            Node::Case(arms) => {
                for arm in arms {
                    self.block(arm, status_counts);
                }
            }
            Node::If {
                branches,
                otherwise,
            } => {
                for (_, body) in branches {
                    self.block(body, status_counts);
                }
                self.block(otherwise, status_counts);
            }
        }
    }

    fn is_test(&self, pipeline: &Pipeline) -> bool {
        let Node::Simple(id) = pipeline.commands[0] else {
            return false;
        };
        let item = self.script.lexed.item(id);
        pipeline.negated
            || self.script.text[item.span.start..].starts_with("[[")
            || TESTS.contains(&self.script.program(item).as_str())
    }

    fn text(&self, first: &Pipeline, last: &Pipeline) -> &'a str {
        let text = self.script.text;
        let mut start = first.span.start;
        if first.negated {
            start = text[..start].rfind('!').unwrap_or(start);
        }
        &text[start..last.span.end]
    }
}
