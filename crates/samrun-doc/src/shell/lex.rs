//! Splits a script into simple commands, keywords and operators.

use super::redirect::Heredoc;
use super::{Item, ItemId, List, Script, SyntaxError, Token, is_assignment};
use crate::Span;

/// These bound the stack and the memory that one block can take.
const MAX_DEPTH: usize = 32;
const MAX_ITEMS: usize = 200_000;

/// Each comes before any other that it starts with.
const OPERATORS: [(&str, Token); 11] = [
    (";;&", Token::EndOfArm),
    (";;", Token::EndOfArm),
    (";&", Token::EndOfArm),
    ("&&", Token::AndOr),
    ("||", Token::AndOr),
    ("|&", Token::Pipe),
    ("|", Token::Pipe),
    (";", Token::Semicolon),
    ("&", Token::Background),
    ("(", Token::OpenParen),
    (")", Token::CloseParen),
];
const KEYWORDS: [(&str, Token); 12] = [
    ("if", Token::If),
    ("then", Token::Then),
    ("elif", Token::Elif),
    ("else", Token::Else),
    ("fi", Token::Fi),
    ("while", Token::While),
    ("until", Token::While),
    ("do", Token::Do),
    ("done", Token::Done),
    ("esac", Token::Esac),
    ("{", Token::OpenBrace),
    ("}", Token::CloseBrace),
];

/// Reads `text[span]`. Offsets in the result are into `text`.
pub(crate) fn lex(text: &str, span: Span) -> Script {
    let mut lexer = Lexer::new(text, span);
    lexer.list(Until::End, false);
    lexer.finish()
}

/// Reads a script that is not from a document, and so has no placeholders and no prose.
pub(crate) fn lex_plain(text: &str) -> Script {
    let mut lexer = Lexer::new(text, 0..text.len());
    lexer.in_document = false;
    lexer.list(Until::End, false);
    lexer.finish()
}

/// The length of the lines that bash would read before running anything, if it has enough.
pub(crate) fn first_command(text: &str) -> Option<usize> {
    let mut lexer = Lexer::new(text, 0..text.len());
    lexer.list(Until::Complete, false).then_some(lexer.at)
}

/// Where a list ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    End,
    /// The `)` of a substitution.
    Paren,
    /// The first newline after which bash would run what it has read.
    Complete,
}

/// A cursor over `text[at..end]`. It never stops at an error, and keeps only the first.
pub(super) struct Lexer<'a> {
    pub text: &'a str,
    pub at: usize,
    pub end: usize,
    pub script: Script,
    /// The item being read.
    pub current: ItemId,
    /// The heredocs whose bodies start after the next newline.
    pub pending: Vec<Heredoc>,
    pub in_backticks: bool,
    pub in_document: bool,
    depth: usize,
    items: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, span: Span) -> Self {
        Self {
            text,
            at: span.start,
            end: span.end,
            script: Script::default(),
            current: (0, 0),
            pending: Vec::new(),
            in_backticks: false,
            in_document: true,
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

    fn give_up(&mut self, message: &'static str) {
        self.fail(self.at, message);
        self.at = self.end;
    }

    pub fn item(&mut self) -> &mut Item {
        &mut self.script.lists[self.current.0].items[self.current.1]
    }

    /// Runs `read` one level down, or gives up on the rest of the text.
    pub fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            return self.give_up("substitutions and quotes are nested more than 32 deep");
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

        // The opener of each compound command that is not closed yet.
        let mut open: Vec<Token> = Vec::new();
        let mut negated = false;
        loop {
            self.skip_blanks();
            self.skip_comment();
            if self.items == MAX_ITEMS {
                self.give_up("the block has more than 200,000 commands and operators");
            }
            if self.at == self.end {
                return until == Until::End;
            }

            let last = self.script.lists[list].items.last();
            let previous = last.map_or(Token::Semicolon, |item| item.token);
            if self.rest().starts_with(b"\n") {
                let complete = self.newline(list, previous) && open.is_empty();
                if complete && list == 0 {
                    self.script.breaks.push(self.at);
                }
                if complete && until == Until::Complete {
                    return true;
                }
            } else if until == Until::Paren
                && open.last() != Some(&Token::OpenParen)
                && self.eat(")")
            {
                return true;
            } else if self.eat_keyword("!") {
                negated = true;
            } else if previous != Token::Pipe
                && (self.eat_keyword("time") || self.eat_keyword("coproc"))
            {
                self.skip_blanks();
                self.eat_keyword("-p");
            } else {
                self.push(list, Token::Simple);
                let token = self.read_item(previous);
                self.item().token = token;
                self.item().negated = std::mem::take(&mut negated);

                if token.closes() {
                    open.pop();
                    self.redirections();
                } else if token.opens() {
                    open.push(token);
                }
            }
        }
    }

    /// Reads a newline and the heredocs that follow it, and says whether a command ends there.
    fn newline(&mut self, list: usize, previous: Token) -> bool {
        if previous.ends_command() {
            self.push(list, Token::Semicolon);
        }
        self.advance(1);

        let separated = matches!(previous, Token::Semicolon | Token::Background);
        self.heredoc_bodies() && (separated || previous.ends_command())
    }

    fn push(&mut self, list: usize, token: Token) {
        let items = &mut self.script.lists[list].items;
        self.current = (list, items.len());
        self.items = (self.items + 1).min(MAX_ITEMS);
        items.push(Item {
            token,
            span: self.at..self.at,
            ..Item::default()
        });
    }

    /// Reads the current item, and says what it is.
    fn read_item(&mut self, previous: Token) -> Token {
        if matches!(previous, Token::Case | Token::EndOfArm) {
            if self.eat_keyword("esac") {
                return Token::Esac;
            }
            self.words_until(")", "a `case` pattern has no `)`");
            return Token::Pattern;
        }
        if self.arithmetic() {
            return self.end_test();
        }
        if !self.rest().starts_with(b"&>")
            && let Some((_, token)) = OPERATORS.into_iter().find(|(text, _)| self.eat(text))
        {
            return token;
        }
        if let Some((_, token)) = KEYWORDS
            .into_iter()
            .find(|(text, _)| self.eat_keyword(text))
        {
            return token;
        }

        if self.eat_keyword("[[") {
            self.words_until("]]", "`[[` is not closed");
            self.end_test()
        } else if self.eat_keyword("case") {
            self.skip_blanks();
            self.word();
            self.skip_lines();
            if !self.eat_keyword("in") {
                self.fail(self.at, "`case` has no `in`");
            }
            Token::Case
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.loop_header();
            Token::For
        } else {
            let function = self.eat_keyword("function");
            self.simple_command(function)
        }
    }

    fn end_test(&mut self) -> Token {
        self.item().span.end = self.at;
        self.redirections();
        Token::Simple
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

    fn simple_command(&mut self, function: bool) -> Token {
        loop {
            self.skip_blanks();
            self.skip_comment();
            if !self.redirection() {
                let word = self.word();
                if word.is_empty() {
                    return Token::Simple;
                }

                let first = self.item().words.is_empty();
                if first && is_assignment(&self.text[word.clone()]) {
                    self.item().assignments.push(word);
                } else {
                    self.item().words.push(word);
                }

                let end = self.at;
                if first && (self.empty_parens() || function) {
                    return Token::Function;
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
