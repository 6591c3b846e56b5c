//! Splits a script into simple commands, keywords and operators.

use super::redirect::Heredoc;
use super::{FOR, FUNCTION, Item, ItemId, List, SIMPLE, Script, SyntaxError, is_assignment};
use crate::Span;

/// These bound the stack and the memory that one block can take.
const MAX_DEPTH: usize = 32;
const MAX_ITEMS: usize = 200_000;

const OPERATORS: [&str; 11] = [";;&", ";;", ";&", "&&", "||", "|&", "|", ";", "&", "(", ")"];
const KEYWORDS: [&str; 12] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}",
];

/// Reads `text[span]`. Offsets in the result are into `text`.
pub(crate) fn lex(text: &str, span: Span) -> Script {
    let mut lexer = Lexer::new(text, span);
    lexer.list(Until::End, false);
    lexer.finish()
}

/// The length of the lines that bash would read before running anything, if it has enough.
pub(crate) fn first_command(text: &str) -> Option<usize> {
    let mut lexer = Lexer::new(text, 0..text.len());
    lexer.list(Until::Complete, false).then_some(lexer.at)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    End,
    Paren,
    Complete,
}

pub(super) struct Lexer<'a> {
    pub text: &'a str,
    pub at: usize,
    pub end: usize,
    pub script: Script,
    /// The item being read.
    pub current: ItemId,
    pub pending: Vec<Heredoc>,
    pub in_backticks: bool,
    depth: usize,
    items: usize,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a str, span: Span) -> Self {
        Self {
            text,
            at: span.start,
            end: span.end,
            script: Script::default(),
            current: (0, 0),
            pending: Vec::new(),
            in_backticks: false,
            depth: 0,
            items: 0,
        }
    }

    fn finish(mut self) -> Script {
        self.heredoc_bodies();
        self.script
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..self.end]
    }

    pub fn advance(&mut self, bytes: usize) {
        self.at = (self.at + bytes).min(self.end);
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix.as_bytes());
        if found {
            self.at += prefix.len();
        }
        found
    }

    pub fn fail(&mut self, at: usize, message: &'static str) {
        self.script.error.get_or_insert(SyntaxError { at, message });
    }

    pub fn item(&mut self) -> &mut Item {
        &mut self.script.lists[self.current.0].items[self.current.1]
    }

    /// Runs `read` one level down, or gives up on the rest of the text.
    pub fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.fail(
                self.at,
                "substitutions and quotes are nested more than 32 deep",
            );
            self.at = self.end;
            return;
        }
        let current = self.current;
        self.depth += 1;
        read(self);
        self.depth -= 1;
        self.current = current;
    }

    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    pub fn skip_comment(&mut self) {
        if self.rest().starts_with(b"#") {
            let start = self.at;
            self.at += self.rest().iter().take_while(|&&b| b != b'\n').count();
            self.script.comments.push(start..self.at);
        }
    }

    pub fn skip_lines(&mut self) {
        loop {
            self.skip_blanks();
            self.skip_comment();
            if !self.eat("\n") {
                return;
            }
            self.heredoc_bodies();
        }
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let after = self.rest().strip_prefix(keyword.as_bytes());
        after.is_some_and(|after| after.first().is_none_or(|b| b" \t\n;&|()<>".contains(b)))
            && self.eat(keyword)
    }

    /// Reads one list of commands, and says whether it reached what it was waiting for.
    pub fn list(&mut self, until: Until, captures: bool) -> bool {
        let list = self.script.lists.len();
        self.script.lists.push(List {
            items: Vec::new(),
            owner: (list > 0).then_some(self.current),
            captures,
            in_backticks: self.in_backticks,
        });
        let mut open: Vec<&str> = Vec::new();
        let mut negated = false;
        loop {
            self.skip_blanks();
            self.skip_comment();
            if self.items == MAX_ITEMS {
                self.fail(
                    self.at,
                    "the block has more than 200,000 commands and operators",
                );
                self.at = self.end;
            }
            if self.at == self.end {
                return until == Until::End;
            }
            let start = self.at;
            let last = self.script.lists[list].items.last();
            let ended = last.is_some_and(Item::ends_command);
            let previous = last.map_or(";", |item| item.shape);
            if self.eat("\n") {
                if ended {
                    self.push(list, ";", start);
                }
                let whole = self.heredoc_bodies() && open.is_empty() && previous != FOR;
                if until == Until::Complete && whole && (ended || matches!(previous, ";" | "&")) {
                    return true;
                }
            } else if until == Until::Paren && open.last() != Some(&"(") && self.eat(")") {
                return true;
            } else if self.eat_keyword("!") {
                negated = true;
            } else if previous != "|" && (self.eat_keyword("time") || self.eat_keyword("coproc")) {
                self.skip_blanks();
                self.eat_keyword("-p");
            } else {
                self.push(list, SIMPLE, start);
                let shape = self.read_item(previous);
                let item = self.item();
                item.shape = shape;
                item.negated = std::mem::take(&mut negated);
                if item.closes() {
                    open.pop();
                    self.redirections();
                } else if item.opens() {
                    open.push(shape);
                }
            }
        }
    }

    fn push(&mut self, list: usize, shape: &'static str, start: usize) {
        let items = &mut self.script.lists[list].items;
        self.current = (list, items.len());
        self.items = (self.items + 1).min(MAX_ITEMS);
        items.push(Item {
            shape,
            span: start..start,
            ..Item::default()
        });
    }

    /// Reads the current item, and returns its shape.
    fn read_item(&mut self, previous: &str) -> &'static str {
        if matches!(previous, "case w in" | ";;") {
            if self.eat_keyword("esac") {
                return "esac";
            }
            self.words_until(")", "a `case` pattern has no `)`");
            return "w)";
        }
        if self.arithmetic() {
            return self.end_test();
        }
        if !self.rest().starts_with(b"&>")
            && let Some(operator) = OPERATORS.into_iter().find(|operator| self.eat(operator))
        {
            return match operator {
                ";;&" | ";&" => ";;",
                "|&" => "|",
                other => other,
            };
        }
        if let Some(keyword) = KEYWORDS
            .into_iter()
            .find(|keyword| self.eat_keyword(keyword))
        {
            keyword
        } else if self.eat_keyword("[[") {
            self.words_until("]]", "`[[` is not closed");
            self.end_test()
        } else if self.eat_keyword("case") {
            self.skip_blanks();
            self.word();
            self.skip_lines();
            if !self.eat_keyword("in") {
                self.fail(self.at, "`case` has no `in`");
            }
            "case w in"
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.loop_header();
            FOR
        } else {
            let function = self.eat_keyword("function");
            self.simple_command(function)
        }
    }

    fn end_test(&mut self) -> &'static str {
        self.item().span.end = self.at;
        self.redirections();
        SIMPLE
    }

    /// Reads words and operators alike, up to and including `closer`.
    pub fn words_until(&mut self, closer: &str, message: &'static str) {
        let start = self.at;
        loop {
            self.skip_lines();
            if self.eat(closer) {
                return;
            } else if self.at == self.end {
                return self.fail(start, message);
            } else if self.word().is_empty() {
                self.advance(1);
            }
        }
    }

    fn loop_header(&mut self) {
        self.skip_blanks();
        if self.arithmetic() {
            return;
        }
        self.word();
        self.skip_lines();
        if self.eat_keyword("in") {
            loop {
                self.skip_blanks();
                self.skip_comment();
                if self.word().is_empty() {
                    return;
                }
            }
        }
    }

    fn simple_command(&mut self, function: bool) -> &'static str {
        loop {
            self.skip_blanks();
            self.skip_comment();
            if !self.redirection() {
                let word = self.word();
                if word.is_empty() {
                    return SIMPLE;
                }
                let first = self.item().words.is_empty();
                if !first || !is_assignment(&self.text[word.clone()]) {
                    self.item().words.push(word);
                }
                let end = self.at;
                if first && (self.empty_parens() || function) {
                    return FUNCTION;
                }
                self.at = end;
            }
            self.item().span.end = self.at;
        }
    }

    fn empty_parens(&mut self) -> bool {
        let start = self.at;
        let found = ["(", ")"].into_iter().all(|paren| {
            self.skip_blanks();
            self.eat(paren)
        });
        if !found {
            self.at = start;
        }
        found
    }
}
