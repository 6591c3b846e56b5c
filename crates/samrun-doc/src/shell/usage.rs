//! What becomes of each command's status and output.

use std::collections::HashMap;

use super::grammar::Parser;
use super::{Block, ItemId, Script, SyntaxError};
use crate::Span;

/// How many functions deep a caller's test or capture is followed.
const MAX_CALL_DEPTH: usize = 16;

/// What the constructs around an item do with it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Context {
    pub tested: bool,
    /// Tested other than through the command that holds its substitution.
    pub tested_in_own_list: bool,
    /// `None` while the output goes wherever the script's, or the function's, does.
    pub captured: Option<bool>,
    /// The header of the enclosing function.
    pub function: Option<ItemId>,
}

impl Context {
    /// Adds what a construct further out does. A function's body is beyond its reach, since the
    /// body runs where the function is called.
    pub fn enclose(&mut self, outer: Context) {
        if self.function.is_none() {
            self.tested |= outer.tested;
            self.captured = self.captured.or(outer.captured);
            self.function = outer.function;
        }
    }
}

pub(super) const PLAIN: Context = Context {
    tested: false,
    tested_in_own_list: false,
    captured: None,
    function: None,
};
pub(super) const TESTED: Context = Context {
    tested: true,
    ..PLAIN
};
pub(super) const CAPTURED: Context = Context {
    captured: Some(true),
    ..PLAIN
};

/// The context of every item of a script.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    contexts: Vec<Vec<Context>>,
    /// The commands of each list. They are empty from the first list that has an error.
    pub blocks: Vec<Block>,
    /// The commands that are followed by a `$?`.
    pub status_read: Vec<Span>,
    /// The lexer's error, or else the grammar's.
    pub error: Option<SyntaxError>,
}

impl Usage {
    pub fn tested(&self, (list, index): ItemId) -> bool {
        self.contexts[list][index].tested
    }

    pub fn tested_in_own_list(&self, (list, index): ItemId) -> bool {
        self.contexts[list][index].tested_in_own_list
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
        let mut parser = Parser::new(text, number, &list.items, &mut usage.status_read);
        let mut block = Block::new();
        if usage.error.is_none() {
            match parser.script() {
                Ok(parsed) => block = parsed,
                Err(error) => usage.error = Some(error),
            }
        }
        usage.blocks.push(block);

        let mut contexts = parser.contexts;
        for context in &mut contexts {
            context.tested_in_own_list = context.tested;
            if list.captures {
                context.enclose(CAPTURED);
            }
            if let Some((list, index)) = list.owner {
                context.enclose(usage.contexts[list][index]);
            }
        }
        usage.contexts.push(contexts);
    }

    follow_calls(text, script, &mut usage.contexts);
    usage
}

/// A function's commands are tested if every call of it is, and captured if any call is.
fn follow_calls(text: &str, script: &Script, contexts: &mut [Vec<Context>]) {
    let mut all = contexts.iter().flatten();
    if all.all(|context| context.function.is_none()) {
        return;
    }
    let name = |id| {
        let first = script.item(id).words.first()?;
        Some(&text[first.clone()])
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
            let called = context.function.and_then(|id| calls.get(&name(id)));
            let Some(&(tested, captured)) = called else {
                continue;
            };
            if tested && !context.tested {
                context.tested = true;
                changed = true;
            }
            if captured && context.captured.is_none() {
                context.captured = Some(true);
                changed = true;
            }
        }
        if !changed {
            return;
        }
    }
}
