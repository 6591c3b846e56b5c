//! Reads a script as bash.
//!
//! The lexer (`lex`, `word`, `redirect`) cuts it into simple commands, keywords and operators.
//! `grammar` checks their order and builds the `tree`. `usage` says what becomes of each command's
//! status and output.
//!
//! Both are written here because documents are not quite bash: to a shell's parser, `<sha>` is two
//! redirections and `{{[-p|--patch]}}` is a pipe.

mod grammar;
mod lex;
mod loose;
mod redirect;
mod tree;
mod usage;
mod word;

pub(crate) use lex::{first_command, lex, lex_plain};
pub use loose::loose_words;
pub(crate) use tree::{AndOr, Block, Node, Operator, Pipeline};
pub(crate) use usage::{Usage, usage};
pub(crate) use word::is_name_byte;

use crate::Span;
use crate::placeholder::Candidate;

/// What an item is to the grammar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Token {
    /// Also `[[ … ]]` and `(( … ))`.
    #[default]
    Simple,
    /// `name()` or `function name`.
    Function,
    /// `for name in words`, or the same with `select`.
    For,
    /// `case word in`.
    Case,
    /// `pattern)` in a `case`.
    Pattern,
    /// `;;`, `;&` or `;;&`.
    EndOfArm,
    Esac,
    If,
    Then,
    Elif,
    Else,
    Fi,
    /// Also `until`.
    While,
    Do,
    Done,
    OpenBrace,
    CloseBrace,
    OpenParen,
    CloseParen,
    /// Also a newline that ends a command.
    Semicolon,
    Background,
    /// `&&` or `||`.
    AndOr,
    Pipe,
}

impl Token {
    fn opens(self) -> bool {
        use Token::*;
        matches!(self, If | While | For | Case | OpenBrace | OpenParen)
    }

    fn closes(self) -> bool {
        use Token::*;
        matches!(self, Fi | Done | Esac | CloseBrace | CloseParen)
    }

    /// Whether a newline after it acts as `;`.
    fn ends_command(self) -> bool {
        self.closes() || matches!(self, Token::Simple | Token::For)
    }
}

/// A simple command, a keyword or an operator.
#[derive(Debug, Default)]
pub(crate) struct Item {
    token: Token,
    pub span: Span,
    /// Without redirections and leading assignments.
    pub words: Vec<Span>,
    pub assignments: Vec<Span>,
    /// Each operator with its descriptor, and its target.
    pub redirections: Vec<(Span, Span)>,
    /// The bodies of its heredocs, each with its closing line.
    pub heredocs: Vec<Span>,
    /// The pipeline that starts here is under `!`.
    pub negated: bool,
    reads_status: bool,
    /// It has a `${name:?}`, which ends the shell if the variable is not set.
    pub requires_variable: bool,
    /// If it redirects its output, whether that is kept.
    keeps_output: Option<bool>,
}

/// How a simple command stands to those around it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub piped: bool,
    /// Whether it runs, or how often, depends on other commands.
    pub nested: bool,
}

/// Where an item is: the index of its list, and its index there.
pub(crate) type ItemId = (usize, usize);

/// The whole script, or the inside of one substitution.
#[derive(Debug, Default)]
pub(crate) struct List {
    pub items: Vec<Item>,
    /// The item that holds this substitution, always in an earlier list.
    pub owner: Option<ItemId>,
    captures: bool,
    pub in_backticks: bool,
}

/// The offset at which a script stops being bash, and why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SyntaxError {
    pub at: usize,
    pub message: &'static str,
}

/// As much of a script as could be read.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// The first is the script's own.
    pub lists: Vec<List>,
    pub candidates: Vec<(ItemId, Candidate)>,
    pub comments: Vec<Span>,
    /// The offsets at which bash would stop reading and run what it has.
    pub breaks: Vec<usize>,
    pub error: Option<SyntaxError>,
}

impl Script {
    pub fn item(&self, (list, index): ItemId) -> &Item {
        &self.lists[list].items[index]
    }

    /// Whether there is such an item, and a `|` before it.
    pub fn reads_pipe(&self, (list, index): ItemId) -> bool {
        let items = &self.lists[list].items;
        (1..items.len()).contains(&index) && items[index - 1].token == Token::Pipe
    }

    /// The items outside any substitution.
    pub fn top_level(&self) -> &[Item] {
        &self.lists[0].items
    }

    pub fn simple_commands(&self) -> impl Iterator<Item = (ItemId, &Item)> {
        let items = self.lists.iter().enumerate().flat_map(|(number, list)| {
            let items = list.items.iter().enumerate();
            items.map(move |(index, item)| ((number, index), item))
        });
        items.filter(|(_, item)| item.token == Token::Simple)
    }

    /// The simple commands of a valid script.
    pub fn positions(&self, text: &str) -> Vec<(&Item, Position)> {
        let mut positions = Vec::new();
        for list in &self.lists {
            let mut depth = usize::from(list.owner.is_some());
            let mut after_or = false;
            let mut piped = false;

            for item in &list.items {
                match item.token {
                    Token::Simple => {
                        let nested = depth > 0 || after_or;
                        positions.push((item, Position { piped, nested }));
                    }
                    Token::AndOr => after_or |= text[item.span.start..].starts_with("||"),
                    Token::Semicolon | Token::Background => after_or = false,
                    token if token.opens() => depth += 1,
                    token if token.closes() => depth = depth.saturating_sub(1),
                    _ => {}
                }
                piped = item.token == Token::Pipe;
            }
        }
        positions
    }
}

/// A word's value without its quoting, such as `git` for `"git"` or `\git`. Expansions stay as
/// they are written.
pub fn unquote(word: &str) -> String {
    let mut value = String::with_capacity(word.len());
    let mut open_quote = None;
    let mut letters = word.chars();

    while let Some(ch) = letters.next() {
        match (ch, open_quote) {
            ('\'' | '"', None) => open_quote = Some(ch),
            _ if Some(ch) == open_quote => open_quote = None,
            ('\\', None | Some('"')) => match letters.next() {
                None | Some('\n') => {}
                Some(next) if open_quote.is_none() || "\"\\$`".contains(next) => value.push(next),
                Some(next) => value.extend(['\\', next]),
            },
            _ => value.push(ch),
        }
    }
    value
}

/// Whether a word starts with `NAME=`, `NAME+=` or `NAME[…]=`.
pub(crate) fn is_assignment(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let named = rest.len() < word.len() && !word.as_bytes()[0].is_ascii_digit();
    let indexed = || rest.starts_with('[') && (rest.contains("]=") || rest.contains("]+="));
    named && (rest.starts_with('=') || rest.starts_with("+=") || indexed())
}

/// The lines of a text, with each that ends in a backslash joined to the next. A script that
/// cannot be parsed is read by these, so that one open quote does not swallow the rest.
pub(crate) fn logical_lines(text: &str) -> Vec<Span> {
    let mut lines = Vec::new();
    let mut line = 0..0;
    for part in text.split_inclusive('\n') {
        line.end += part.len();
        if !part.ends_with("\\\n") || line.end == text.len() {
            lines.push(line.clone());
            line.start = line.end;
        }
    }
    lines
}
