//! Reads redirections and heredocs.

use super::lex::Lexer;
use super::{ItemId, unquote};

const OPERATORS: [&str; 12] = [
    "<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">",
];
/// Targets from which no later command reads the output back.
const NOT_KEPT: [&str; 5] = ["/dev/null", "/dev/stderr", "/dev/tty", "&2", "&-"];

/// A heredoc whose body starts on the next line.
pub(super) struct Heredoc {
    owner: ItemId,
    at: usize,
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
}

impl Lexer<'_> {
    pub fn redirections(&mut self) {
        loop {
            self.skip_blanks();
            if !self.redirection() {
                return;
            }
        }
    }

    pub fn redirection(&mut self) -> bool {
        let start = self.at;
        let digits = self.rest().iter().take_while(|b| b.is_ascii_digit());
        self.advance(digits.count());
        let descriptor = &self.text.as_bytes()[start..self.at];
        let Some(operator) = self.redirection_operator() else {
            self.at = start;
            return false;
        };

        let written_operator = start..self.at;
        self.skip_blanks();
        let word = self.word();
        let target = &self.text[word.clone()];
        self.item().redirections.push((written_operator, word));

        if target.is_empty() {
            self.fail(start, "a redirection has no target");
        } else if matches!(operator, "<<" | "<<-") {
            self.pending.push(Heredoc {
                owner: self.current,
                at: start,
                delimiter: unquote(target),
                strips_tabs: operator == "<<-",
                expands: !target.contains(['"', '\'', '\\']),
            });
        } else if !operator.starts_with('<') && matches!(descriptor, b"" | b"1") {
            let sign = if operator == ">&" { "&" } else { "" };
            let target = format!("{sign}{}", unquote(target));
            if !matches!(target.as_str(), "&1" | "/dev/stdout") {
                self.item().keeps_output = Some(!NOT_KEPT.contains(&target.as_str()));
            }
        }
        true
    }

    fn redirection_operator(&mut self) -> Option<&'static str> {
        let substitutes = matches!(self.rest(), [b'<' | b'>', b'(', ..]);
        if substitutes || self.placeholder_here(false).is_some() {
            return None;
        }
        OPERATORS.into_iter().find(|operator| self.eat(operator))
    }

    /// Reads the bodies that are due after a newline, and says whether all of them ended.
    pub fn heredoc_bodies(&mut self) -> bool {
        let current = self.current;
        let mut closed = true;
        for heredoc in std::mem::take(&mut self.pending) {
            let start = self.at;
            let (body_end, end) = self.closing_line(&heredoc).unwrap_or_else(|| {
                self.fail(heredoc.at, "a heredoc is not closed");
                closed = false;
                (self.end, self.end)
            });

            self.current = heredoc.owner;
            self.item().heredocs.push(start..end);
            if heredoc.expands {
                self.expansions_until(body_end);
            }
            self.at = end;
        }
        self.current = current;
        closed
    }

    /// Where the line that ends a heredoc starts and ends.
    fn closing_line(&self, heredoc: &Heredoc) -> Option<(usize, usize)> {
        let mut at = self.at;
        for line in self.text[self.at..self.end].split_inclusive('\n') {
            let text = line.trim_end_matches('\n');
            if text.trim_start_matches(|c| heredoc.strips_tabs && c == '\t') == heredoc.delimiter {
                return Some((at, at + line.len()));
            }
            at += line.len();
        }
        None
    }
}
