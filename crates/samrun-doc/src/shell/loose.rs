//! Cuts text into words without regard to the grammar, for a search that must miss none.

use super::lex::Lexer;
use super::unquote;

/// The words between the ASCII characters that `is_break` accepts, without their quotes. Comments,
/// heredocs and substitutions give their words too, and an open quote runs to the end.
pub fn loose_words(text: &str, is_break: impl Fn(char) -> bool) -> Vec<String> {
    let mut lexer = Lexer::new(text, 0..text.len());
    lexer.in_document = false;

    let mut words = Vec::new();
    let mut start = 0;
    while let Some(&byte) = lexer.rest().first() {
        if byte.is_ascii() && is_break(byte.into()) {
            words.push(unquote(&text[start..lexer.at]));
            lexer.advance(1);
            start = lexer.at;
        } else if !lexer.quotes(false) {
            lexer.advance(if byte == b'\\' { 2 } else { 1 });
        }
    }
    words.push(unquote(&text[start..]));
    words.retain(|word| !word.is_empty());
    words
}
