//! Reads one word: its quotes, expansions, substitutions and placeholders.

use super::is_assignment;
use super::lex::{Lexer, Until};
use crate::{Span, placeholder};

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl Lexer<'_> {
    /// The span is empty at an operator, a blank or the end.
    pub fn word(&mut self) -> Span {
        let start = self.at;
        while let Some(&byte) = self.rest().first() {
            if self.placeholder(false) || self.expansion() || self.quotes_in(start) {
                continue;
            }

            let open = self.at;
            let previous = self.text.as_bytes()[start..open].last();
            if self.eat("<(") || self.eat(">(") {
                self.substitution(open, byte == b'<');
            } else if byte == b'(' && previous.is_some_and(|b| b"=?*+@!".contains(b)) {
                if previous == Some(&b'=') && !is_assignment(&self.text[start..open]) {
                    break;
                }
                // An array's elements, or an extended glob.
                self.advance(1);
                self.nested(|lexer| lexer.words_until(")", "`(` is not closed"));
            } else if b" \t\n;&|()<>".contains(&byte) {
                break;
            } else {
                self.advance(1);
            }
        }
        start..self.at
    }

    pub fn placeholder_here(&self, quoted: bool) -> Option<placeholder::Candidate> {
        if !self.in_document {
            return None;
        }
        placeholder::candidate(&self.text.as_bytes()[..self.end], self.at, quoted)
    }

    fn placeholder(&mut self, quoted: bool) -> bool {
        let Some(candidate) = self.placeholder_here(quoted) else {
            return false;
        };
        self.at = candidate.span.end;
        self.script.candidates.push((self.current, candidate));
        true
    }

    /// Reads quotes in the word that began at `word_start`.
    ///
    /// The apostrophes of `Don't` and of an `it's` further down are valid quotes, which would hide
    /// the commands between two lines of prose.
    fn quotes_in(&mut self, word_start: usize) -> bool {
        let open = self.at;
        if !self.quotes(true) {
            return false;
        }

        let before = &self.text.as_bytes()[word_start..open];
        let quoted = &self.text.as_bytes()[open..self.at];
        let is_apostrophe = matches!(quoted, [b'\'', b'a'..=b'z', ..])
            && !before.is_empty()
            && before.iter().rev().all(u8::is_ascii_alphabetic);
        if self.in_document && is_apostrophe && quoted.contains(&b'\n') {
            self.fail(
                open,
                "an apostrophe opens a quote that its line does not close",
            );
        }
        true
    }

    /// Without `expands`, an expansion in double quotes is plain text.
    pub fn quotes(&mut self, expands: bool) -> bool {
        let start = self.at;
        let (quote, escapes) = if self.eat("'") {
            ("'", false)
        } else if self.eat("$'") {
            ("'", true)
        } else if self.eat("\"") {
            ("\"", true)
        } else {
            return false;
        };

        while !self.eat(quote) {
            if self.at == self.end {
                self.fail(start, "a quote is not closed");
                break;
            }
            if !(self.placeholder(true) || expands && quote == "\"" && self.expansion()) {
                let escaped = escapes && self.rest()[0] == b'\\';
                self.advance(if escaped { 2 } else { 1 });
            }
        }
        true
    }

    /// Reads an escape, or anything that starts with `$` or a backtick and works in double quotes.
    pub fn expansion(&mut self) -> bool {
        let start = self.at;
        match self.rest() {
            [b'\\', b'`', ..] if self.in_backticks => self.backticks("\\`"),
            [b'\\', ..] => self.advance(2),
            [b'`', ..] => self.backticks("`"),
            [b'$', b'(', ..] => {
                self.advance(1);
                if !self.arithmetic() {
                    self.advance(1);
                    self.substitution(start, true);
                }
            }
            [b'$', b'{', name @ ..] => {
                self.item().reads_status |= name.starts_with(b"?");
                let length = name.iter().take_while(|&&b| is_name_byte(b)).count();
                self.item().requires_variable |=
                    length > 0 && matches!(name[length..], [b'?', ..] | [b':', b'?', ..]);
                self.advance(2);
                self.nested(|lexer| lexer.parameter(start));
            }
            [
                b'$',
                special @ (b'?' | b'$' | b'#' | b'*' | b'@' | b'!'),
                ..,
            ] => {
                self.item().reads_status |= *special == b'?';
                self.advance(2);
            }
            [b'$', name @ ..] if name.first().is_some_and(|&b| is_name_byte(b)) => {
                self.advance(1 + name.iter().take_while(|&&b| is_name_byte(b)).count());
            }
            _ => return false,
        }
        true
    }

    fn parameter(&mut self, start: usize) {
        while !self.eat("}") {
            if self.at == self.end {
                return self.fail(start, "`${` is not closed");
            }
            if !self.expansion() && !self.quotes(true) {
                self.advance(1);
            }
        }
    }

    fn substitution(&mut self, start: usize, captures: bool) {
        // A heredoc opened earlier on the line starts after the substitution, not within it.
        let outer = std::mem::take(&mut self.pending);
        self.nested(|lexer| {
            if !lexer.list(Until::Paren, captures) {
                lexer.fail(start, "a substitution is not closed");
            }
        });
        let inner = std::mem::replace(&mut self.pending, outer);
        self.pending.extend(inner);
    }

    fn backticks(&mut self, tick: &str) {
        let start = self.at;
        self.advance(tick.len());
        let inside = self.at;
        while self.at < self.end && !self.rest().starts_with(tick.as_bytes()) {
            self.advance(if self.rest()[0] == b'\\' { 2 } else { 1 });
        }

        let outer_end = std::mem::replace(&mut self.end, self.at);
        let was_in_backticks = std::mem::replace(&mut self.in_backticks, true);
        let outer_heredocs = std::mem::take(&mut self.pending);
        self.at = inside;
        self.nested(|lexer| {
            lexer.list(Until::End, true);
        });
        self.end = outer_end;
        self.in_backticks = was_in_backticks;
        self.pending = outer_heredocs;

        if !self.eat(tick) {
            self.fail(start, "a backtick is not closed");
        }
    }

    /// Reads `(( … ))`, but not two subshells that open together.
    pub fn arithmetic(&mut self) -> bool {
        /// Keeps the look-ahead from making a run of parentheses quadratic.
        const MAX_LENGTH: usize = 512;
        let Some(inside) = self.rest().strip_prefix(b"((") else {
            return false;
        };

        let mut depth = 1;
        let close = inside.iter().take(MAX_LENGTH).position(|&byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        let Some(close) = close.filter(|&close| inside.get(close + 1) == Some(&b')')) else {
            return false;
        };

        self.advance(2);
        self.expansions_until(self.at + close);
        self.advance(2);
        true
    }

    /// Reads text in which only expansions are special.
    pub fn expansions_until(&mut self, end: usize) {
        let outer = std::mem::replace(&mut self.end, end);
        self.nested(|lexer| {
            while lexer.at < end {
                if !lexer.expansion() {
                    lexer.advance(1);
                }
            }
        });
        self.end = outer;
    }
}
