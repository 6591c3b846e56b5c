//! Checks the order of a script's keywords and operators, and learns what becomes of each
//! command's status and output.
//!
//! It descends bash's grammar (list, and-or list, pipeline, command) and builds no tree. Once a
//! construct has been read, it marks the items inside it, so the innermost construct speaks first.

use std::collections::HashMap;

use super::{Item, ItemId, Script, SyntaxError, Token};
use crate::Span;

/// Bounds the stack, and how often one item is marked.
const MAX_NESTING: usize = 100;
/// How many functions deep a caller's test or capture is followed.
const MAX_CALL_DEPTH: usize = 16;

const MISPLACED: &str = "this is not valid bash: a keyword or operator is misplaced";
const NOT_CLOSED: &str = "this is not valid bash: what starts here is not closed";

/// What the constructs around an item do with it.
#[derive(Clone, Copy, Debug, Default)]
struct Context {
    tested: bool,
    /// `None` while the output goes wherever the script's, or the function's, does.
    captured: Option<bool>,
    /// The header of the enclosing function.
    function: Option<ItemId>,
}

impl Context {
    /// Adds what a construct further out does. A function's body is beyond its reach, since the
    /// body runs where the function is called.
    fn enclose(&mut self, outer: Context) {
        if self.function.is_none() {
            self.tested |= outer.tested;
            self.captured = self.captured.or(outer.captured);
            self.function = outer.function;
        }
    }
}

const PLAIN: Context = Context {
    tested: false,
    captured: None,
    function: None,
};
const TESTED: Context = Context {
    tested: true,
    ..PLAIN
};
const CAPTURED: Context = Context {
    captured: Some(true),
    ..PLAIN
};

/// The context of every item of a script.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    contexts: Vec<Vec<Context>>,
    /// The commands that are followed by a `$?`.
    pub status_read: Vec<Span>,
    /// The lexer's error, or else the grammar's.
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
        let mut parser = Parser {
            list: number,
            items: &list.items,
            at: 0,
            open: Vec::new(),
            contexts: vec![PLAIN; list.items.len()],
            status_read: &mut usage.status_read,
        };
        if usage.error.is_none() {
            usage.error = parser.script().err();
        }

        let mut contexts = parser.contexts;
        for context in &mut contexts {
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

type Parsed = Result<(), SyntaxError>;

/// Parses one of a script's lists.
struct Parser<'a> {
    list: usize,
    items: &'a [Item],
    /// The index of the next item.
    at: usize,
    /// The first item of each compound command that is being read.
    open: Vec<usize>,
    contexts: Vec<Context>,
    status_read: &'a mut Vec<Span>,
}

impl Parser<'_> {
    fn script(&mut self) -> Parsed {
        self.commands()?;
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(self.unexpected()),
        }
    }

    /// Any number of and-or lists, with their separators.
    fn commands(&mut self) -> Parsed {
        let starts_command =
            |token: Token| token.opens() || matches!(token, Token::Simple | Token::Function);
        while self.peek().is_some_and(starts_command) {
            self.and_or()?;
            if !self.eat(Token::Semicolon) && !self.eat(Token::Background) {
                break;
            }
        }
        Ok(())
    }

    /// At least one command.
    fn body(&mut self) -> Parsed {
        let first = self.at;
        self.commands()?;
        if self.at == first {
            return Err(self.unexpected());
        }
        Ok(())
    }

    fn condition(&mut self) -> Parsed {
        let first = self.at;
        self.body()?;
        self.mark(first, TESTED);
        Ok(())
    }

    fn and_or(&mut self) -> Parsed {
        loop {
            let first = self.at;
            self.pipeline()?;
            if !self.eat(Token::AndOr) {
                return Ok(());
            }
            self.mark(first, TESTED);
        }
    }

    fn pipeline(&mut self) -> Parsed {
        let first = self.at;
        loop {
            let command = self.at;
            self.command()?;
            if !self.eat(Token::Pipe) {
                break;
            }
            self.mark(command, CAPTURED);
        }

        let status_is_read = self.next_reads_status();
        if status_is_read {
            let end = self.items[self.at - 1].span.end;
            self.status_read.push(self.items[first].span.start..end);
        }
        if status_is_read || self.items[first].negated {
            self.mark(first, TESTED);
        }
        Ok(())
    }

    fn next_reads_status(&self) -> bool {
        use Token::*;
        let runs_nothing = |item: &&Item| {
            matches!(
                item.token,
                Semicolon | AndOr | If | While | OpenBrace | OpenParen
            )
        };
        let next = self.items[self.at..]
            .iter()
            .find(|item| !runs_nothing(item));
        next.is_some_and(|item| item.reads_status)
    }

    fn command(&mut self) -> Parsed {
        let first = self.at;
        if self.eat(Token::Function) {
            self.compound()?;
            let function = Some((self.list, first));
            self.mark(first + 1, Context { function, ..PLAIN });
            return Ok(());
        }

        if !self.eat(Token::Simple) {
            self.compound()?;
        }
        let captured = self.items[self.at - 1].keeps_output;
        self.mark(first, Context { captured, ..PLAIN });
        Ok(())
    }

    fn compound(&mut self) -> Parsed {
        let Some(opener) = self.peek().filter(|token| token.opens()) else {
            return Err(self.unexpected());
        };
        if self.open.len() == MAX_NESTING {
            return Err(self.error(self.at, "commands are nested more than 100 deep"));
        }
        self.open.push(self.at);
        self.at += 1;

        match opener {
            Token::If => self.branches()?,
            Token::Case => self.arms()?,
            Token::While => {
                self.condition()?;
                self.loop_body()?;
            }
            Token::For => {
                self.eat(Token::Semicolon);
                self.loop_body()?;
            }
            Token::OpenBrace => {
                self.body()?;
                self.expect(Token::CloseBrace)?;
            }
            _ => {
                self.body()?;
                self.expect(Token::CloseParen)?;
            }
        }
        self.open.pop();
        Ok(())
    }

    fn branches(&mut self) -> Parsed {
        loop {
            self.condition()?;
            self.expect(Token::Then)?;
            self.body()?;
            if !self.eat(Token::Elif) {
                break;
            }
        }

        if self.eat(Token::Else) {
            self.body()?;
        }
        self.expect(Token::Fi)
    }

    fn arms(&mut self) -> Parsed {
        while self.eat(Token::Pattern) {
            self.commands()?;
            if !self.eat(Token::EndOfArm) {
                break;
            }
        }
        self.expect(Token::Esac)
    }

    fn loop_body(&mut self) -> Parsed {
        self.expect(Token::Do)?;
        self.body()?;
        self.expect(Token::Done)
    }

    /// Encloses the items from `first` to the last that was read.
    fn mark(&mut self, first: usize, outer: Context) {
        for context in &mut self.contexts[first..self.at] {
            context.enclose(outer);
        }
    }

    fn peek(&self) -> Option<Token> {
        self.items.get(self.at).map(|item| item.token)
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == Some(token);
        if found {
            self.at += 1;
        }
        found
    }

    fn expect(&mut self, token: Token) -> Parsed {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    /// Blames the next item or, at the end, whatever is still waiting for more.
    fn unexpected(&self) -> SyntaxError {
        if self.at < self.items.len() {
            return self.error(self.at, MISPLACED);
        }
        let waiting = self.open.last().copied().unwrap_or(self.at - 1);
        self.error(waiting, NOT_CLOSED)
    }

    fn error(&self, index: usize, message: &'static str) -> SyntaxError {
        let at = self.items[index].span.start;
        SyntaxError { at, message }
    }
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
