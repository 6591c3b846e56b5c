//! Parses a script's outline, to check it and to learn what becomes of each command's status and
//! output.

use std::collections::HashMap;

use tree_sitter::{Node, Parser, Tree};

use super::{Item, ItemId, Script, SyntaxError, order};
use crate::Span;

const COMPOUNDS: [&str; 6] = [
    "if_statement",
    "while_statement",
    "for_statement",
    "case_statement",
    "subshell",
    "compound_statement",
];
/// How many functions deep a caller's test or capture is followed.
const MAX_CALL_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Context {
    tested: bool,
    /// `None` while the output goes wherever the script's, or the function's, does.
    captured: Option<bool>,
    /// The header of the enclosing function.
    function: Option<ItemId>,
}

#[derive(Debug, Default)]
pub(crate) struct Usage {
    contexts: Vec<Vec<Context>>,
    /// The commands that are followed by a `$?`.
    pub status_read: Vec<Span>,
    pub error: Option<SyntaxError>,
}

impl Usage {
    pub fn tested(&self, (list, index): ItemId) -> bool {
        self.contexts[list][index].tested
    }

    pub fn captured(&self, (list, index): ItemId) -> bool {
        self.contexts[list][index].captured == Some(true)
    }
}

pub(crate) fn usage(text: &str, script: &Script) -> Usage {
    let mut usage = Usage {
        error: script.error,
        ..Usage::default()
    };
    for (number, list) in script.lists.iter().enumerate() {
        let mut outer = list
            .owner
            .map_or_else(Context::default, |(l, i)| usage.contexts[l][i]);
        if list.captures {
            outer.captured = Some(true);
        }
        let mut walk = Walk {
            list: number,
            items: &list.items,
            starts: Vec::new(),
            contexts: vec![outer; list.items.len()],
            status_read: &mut usage.status_read,
        };
        if usage.error.is_none() {
            usage.error = walk.run(outer).err().map(|index| SyntaxError {
                at: list.items[index].span.start,
                message: "this is not valid bash: a keyword or operator is misplaced or not closed",
            });
        }
        usage.contexts.push(walk.contexts);
    }
    follow_calls(text, script, &mut usage.contexts);
    usage
}

struct Walk<'a> {
    list: usize,
    items: &'a [Item],
    /// Where each item starts in the outline.
    starts: Vec<usize>,
    contexts: Vec<Context>,
    status_read: &'a mut Vec<Span>,
}

impl Walk<'_> {
    /// Fails with the index of the offending item.
    fn run(&mut self, outer: Context) -> Result<(), usize> {
        // Most blocks are one command a line, and need no tree.
        let mut pairs = self.items.chunks(2);
        if pairs.all(|pair| pair[0].is_simple() && pair.get(1).is_none_or(|i| i.shape == ";")) {
            for index in (0..self.items.len()).step_by(2) {
                self.contexts[index] = self.enter(outer, "command", index, index);
            }
            return Ok(());
        }
        order::check(self.items)?;
        let tree = parse(&self.outline());
        let mut cursor = tree.walk();
        let mut stack = vec![(tree.root_node(), outer)];
        while let Some((node, outer)) = stack.pop() {
            let kind = node.kind();
            let first = self.item_at(node.start_byte());
            let last = self.item_at(node.end_byte().saturating_sub(1));
            if node.is_error() || node.is_missing() {
                return Err(first);
            }
            let context = self.enter(outer, kind, first, last);
            self.contexts[first] = context;
            let children: Vec<Node> = node.children(&mut cursor).collect();
            let body = match kind {
                "command" => continue,
                "if_statement" | "elif_clause" => children.iter().position(|c| c.kind() == "then"),
                "while_statement" | "list" | "pipeline" => children.len().checked_sub(1),
                _ => None,
            };
            for (index, child) in children.into_iter().enumerate().rev() {
                let mut context = context;
                match (kind, body.is_some_and(|body| index < body)) {
                    ("pipeline", true) => context.captured = Some(true),
                    (_, leads) => context.tested |= leads,
                }
                if child.is_named() || child.is_missing() {
                    stack.push((child, context));
                }
            }
        }
        if tree.root_node().has_error() {
            Err(0)
        } else {
            Ok(())
        }
    }

    fn outline(&mut self) -> String {
        let mut outline = String::new();
        for (index, item) in self.items.iter().enumerate() {
            let follows = item.closes() || matches!(item.shape, "then" | "do" | "else" | "elif");
            // Bash needs nothing between the two words of `fi fi`, but the grammar does.
            if follows && self.items[..index].last().is_some_and(Item::ends_command) {
                outline.push_str("; ");
            }
            self.starts.push(outline.len());
            outline.push_str(item.shape);
            outline.push(' ');
        }
        outline.push('\n');
        outline
    }

    fn item_at(&self, offset: usize) -> usize {
        self.starts
            .partition_point(|&start| start <= offset)
            .saturating_sub(1)
    }

    /// The context inside a node that covers the items `first..=last`.
    fn enter(&mut self, mut context: Context, kind: &str, first: usize, last: usize) -> Context {
        if kind == "function_definition" {
            return Context {
                function: Some((self.list, first)),
                ..Context::default()
            };
        }
        let command = kind == "command" || COMPOUNDS.contains(&kind);
        if command {
            context.captured = self.items[last].keeps_output.or(context.captured);
        }
        if command || kind == "pipeline" {
            context.tested |= self.items[first].negated;
            let next = self.items[last + 1..].iter().find(|item| {
                !matches!(
                    item.shape,
                    ";" | "&&" | "||" | "if" | "while" | "until" | "{" | "("
                )
            });
            if next.is_some_and(|item| item.reads_status) {
                context.tested = true;
                self.status_read
                    .push(self.items[first].span.start..self.items[last].span.end);
            }
        }
        context
    }
}

fn parse(outline: &str) -> Tree {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .expect("the grammar matches the library");
    parser
        .parse(outline, None)
        .expect("nothing cancels the parser")
}

/// A function's commands are tested if every call of it is, and captured if any call is.
fn follow_calls(text: &str, script: &Script, contexts: &mut [Vec<Context>]) {
    if contexts
        .iter()
        .flatten()
        .all(|context| context.function.is_none())
    {
        return;
    }
    let name = |id| {
        script
            .item(id)
            .words
            .first()
            .map(|word| &text[word.clone()])
    };
    for _ in 0..MAX_CALL_DEPTH {
        let mut calls = HashMap::new();
        for (id, _) in script.simple_commands() {
            let context = contexts[id.0][id.1];
            let (tested, captured) = calls.entry(name(id)).or_insert((true, false));
            *tested &= context.tested;
            *captured |= context.captured == Some(true);
        }
        let mut changed = false;
        for context in contexts.iter_mut().flatten() {
            if let Some(&(tested, captured)) = context.function.and_then(|id| calls.get(&name(id)))
            {
                changed |= tested && !context.tested || captured && context.captured.is_none();
                context.tested |= tested;
                context.captured = context.captured.or(captured.then_some(true));
            }
        }
        if !changed {
            return;
        }
    }
}
