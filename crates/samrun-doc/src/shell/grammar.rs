//! Checks the order of a script's keywords and operators, and builds its tree.
//!
//! It descends bash's grammar (list, and-or list, pipeline, command). Once a construct has been
//! read, it marks the items inside it, so the innermost construct takes precedence.

use super::usage::{CAPTURED, Context, PLAIN, TESTED};
use super::{AndOr, Block, Item, Node, Operator, Pipeline, SyntaxError, Token};
use crate::Span;

/// Bounds the stack, and how often one item is marked.
const MAX_NESTING: usize = 100;

const MISPLACED: &str = "this is not valid bash: a keyword or operator is misplaced";
const NOT_CLOSED: &str = "this is not valid bash: what starts here is not closed";

type Parsed<T> = Result<T, SyntaxError>;

/// Parses one of a script's lists.
pub(super) struct Parser<'a> {
    text: &'a str,
    list: usize,
    items: &'a [Item],
    /// The index of the next item.
    at: usize,
    /// The first item of each compound command that is being read.
    open: Vec<usize>,
    pub contexts: Vec<Context>,
    status_read: &'a mut Vec<Span>,
}

impl<'a> Parser<'a> {
    pub fn new(
        text: &'a str,
        list: usize,
        items: &'a [Item],
        status_read: &'a mut Vec<Span>,
    ) -> Self {
        Self {
            text,
            list,
            items,
            at: 0,
            open: Vec::new(),
            contexts: vec![PLAIN; items.len()],
            status_read,
        }
    }

    pub fn script(&mut self) -> Parsed<Block> {
        let block = self.commands()?;
        match self.peek() {
            None => Ok(block),
            Some(_) => Err(self.unexpected()),
        }
    }

    /// Any number of and-or lists, with their separators.
    fn commands(&mut self) -> Parsed<Block> {
        let starts_command =
            |token: Token| token.opens() || matches!(token, Token::Simple | Token::Function);
        let mut block = Block::new();
        while self.peek().is_some_and(starts_command) {
            let pipelines = self.and_or()?;
            let background = self.eat(Token::Background);
            block.push(AndOr {
                pipelines,
                background,
            });
            if !background && !self.eat(Token::Semicolon) {
                break;
            }
        }
        Ok(block)
    }

    /// At least one command.
    fn body(&mut self) -> Parsed<Block> {
        let block = self.commands()?;
        if block.is_empty() {
            return Err(self.unexpected());
        }
        Ok(block)
    }

    fn body_until(&mut self, closer: Token) -> Parsed<Block> {
        let block = self.body()?;
        self.expect(closer)?;
        Ok(block)
    }

    fn condition(&mut self) -> Parsed<Block> {
        let first = self.at;
        let block = self.body()?;
        self.mark(first, TESTED);
        Ok(block)
    }

    fn and_or(&mut self) -> Parsed<Vec<Pipeline>> {
        let mut pipelines = Vec::with_capacity(1);
        let mut operator = None;
        loop {
            let first = self.at;
            pipelines.push(self.pipeline(operator)?);
            if !self.eat(Token::AndOr) {
                return Ok(pipelines);
            }
            self.mark(first, TESTED);

            let is_or = self.text[self.items[self.at - 1].span.start..].starts_with("||");
            operator = Some(if is_or { Operator::Or } else { Operator::And });
        }
    }

    fn pipeline(&mut self, operator: Option<Operator>) -> Parsed<Pipeline> {
        let first = self.at;
        let mut commands = Vec::with_capacity(1);
        loop {
            let command = self.at;
            commands.push(self.command()?);
            if !self.eat(Token::Pipe) {
                break;
            }
            self.mark(command, CAPTURED);
        }

        let pipeline = Pipeline {
            operator,
            negated: self.items[first].negated,
            status_is_read: self.next_reads_status(),
            span: self.items[first].span.start..self.items[self.at - 1].span.end,
            commands,
        };
        if pipeline.status_is_read {
            self.status_read.push(pipeline.span.clone());
        }
        if pipeline.status_is_read || pipeline.negated {
            self.mark(first, TESTED);
        }
        Ok(pipeline)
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

    fn command(&mut self) -> Parsed<Node> {
        let first = self.at;
        let id = (self.list, first);
        if self.eat(Token::Function) {
            let body = Box::new(self.compound()?);
            let function = Some(id);
            self.mark(first + 1, Context { function, ..PLAIN });
            return Ok(Node::Function { header: id, body });
        }

        let node = if self.eat(Token::Simple) {
            Node::Simple(id)
        } else {
            self.compound()?
        };
        let captured = self.items[self.at - 1].keeps_output;
        self.mark(first, Context { captured, ..PLAIN });
        Ok(node)
    }

    fn compound(&mut self) -> Parsed<Node> {
        let Some(opener) = self.peek().filter(|token| token.opens()) else {
            return Err(self.unexpected());
        };
        if self.open.len() == MAX_NESTING {
            return Err(self.error(self.at, "commands are nested more than 100 deep"));
        }
        self.open.push(self.at);
        self.at += 1;

        let node = match opener {
            Token::If => self.branches()?,
            Token::Case => self.arms()?,
            Token::While => {
                let condition = self.condition()?;
                self.loop_body(condition)?
            }
            Token::For => {
                self.eat(Token::Semicolon);
                self.loop_body(Block::new())?
            }
            Token::OpenBrace => Node::Group(self.body_until(Token::CloseBrace)?),
            _ => Node::Subshell(self.body_until(Token::CloseParen)?),
        };
        self.open.pop();
        Ok(node)
    }

    fn branches(&mut self) -> Parsed<Node> {
        let mut branches = Vec::new();
        loop {
            let condition = self.condition()?;
            self.expect(Token::Then)?;
            branches.push((condition, self.body()?));
            if !self.eat(Token::Elif) {
                break;
            }
        }

        let mut otherwise = Block::new();
        if self.eat(Token::Else) {
            otherwise = self.body()?;
        }
        self.expect(Token::Fi)?;
        Ok(Node::If {
            branches,
            otherwise,
        })
    }

    fn arms(&mut self) -> Parsed<Node> {
        let mut arms = Vec::new();
        while self.eat(Token::Pattern) {
            arms.push(self.commands()?);
            if !self.eat(Token::EndOfArm) {
                break;
            }
        }
        self.expect(Token::Esac)?;
        Ok(Node::Case(arms))
    }

    fn loop_body(&mut self, condition: Block) -> Parsed<Node> {
        self.expect(Token::Do)?;
        let body_start = self.items[self.at - 1].span.start + "do".len();
        let body = self.body_until(Token::Done)?;
        Ok(Node::Loop {
            condition,
            body,
            body_start,
        })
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

    fn expect(&mut self, token: Token) -> Parsed<()> {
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
