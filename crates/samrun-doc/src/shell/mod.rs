//! Reads a script as bash.
//!
//! tree-sitter-bash misreads placeholders, `time`, many heredocs and revisions such as `@{-1}`.
//! So words are split off first (`lex`, `word`, `redirect`), and it is given only the outline
//! that remains, such as `if w ; then w | w ; fi` (`grammar`).

mod grammar;
mod lex;
mod order;
mod redirect;
mod word;

pub(crate) use grammar::{Usage, usage};
pub(crate) use lex::{first_command, lex};
pub(crate) use word::is_name_byte;

use crate::Span;
use crate::placeholder::Candidate;

/// How a simple command, a function's header and a loop's header appear in the outline.
const SIMPLE: &str = "w";
const FUNCTION: &str = "w()";
const FOR: &str = "for w in w";

/// A simple command, a keyword or an operator.
#[derive(Debug, Default)]
pub(crate) struct Item {
    shape: &'static str,
    pub span: Span,
    /// Without redirections and leading assignments.
    pub words: Vec<Span>,
    /// The bodies of its heredocs, each with its closing line.
    pub heredocs: Vec<Span>,
    /// The pipeline that starts here is under `!`.
    negated: bool,
    reads_status: bool,
    /// If it redirects its output, whether that is kept.
    keeps_output: Option<bool>,
}

impl Item {
    pub fn is_simple(&self) -> bool {
        self.shape == SIMPLE
    }

    fn opens(&self) -> bool {
        matches!(
            self.shape,
            "if" | "while" | "until" | FOR | "case w in" | "{" | "("
        )
    }

    fn closes(&self) -> bool {
        matches!(self.shape, "fi" | "done" | "esac" | "}" | ")")
    }

    fn ends_command(&self) -> bool {
        self.is_simple() || self.closes() || self.shape == FOR
    }
}

/// Where an item is: the index of its list, and its index there.
pub(crate) type ItemId = (usize, usize);

/// The whole script, or the inside of one substitution.
#[derive(Debug, Default)]
pub(crate) struct List {
    pub items: Vec<Item>,
    /// The item that holds this substitution, always in an earlier list.
    owner: Option<ItemId>,
    captures: bool,
    pub in_backticks: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SyntaxError {
    pub at: usize,
    pub message: &'static str,
}

/// As much of a script as could be read.
#[derive(Debug, Default)]
pub(crate) struct Script {
    pub lists: Vec<List>,
    pub candidates: Vec<(ItemId, Candidate)>,
    pub comments: Vec<Span>,
    pub error: Option<SyntaxError>,
}

impl Script {
    pub fn item(&self, (list, index): ItemId) -> &Item {
        &self.lists[list].items[index]
    }

    pub fn simple_commands(&self) -> impl Iterator<Item = (ItemId, &Item)> {
        self.lists.iter().enumerate().flat_map(|(number, list)| {
            let simple = list
                .items
                .iter()
                .enumerate()
                .filter(|(_, item)| item.is_simple());
            simple.map(move |(index, item)| ((number, index), item))
        })
    }
}

/// A word without its quoting, which is enough to recognise a name such as `"git"` or `\git`.
pub(crate) fn unquote(word: &str) -> String {
    word.replace("\\\n", "").replace(['"', '\'', '\\'], "")
}

/// Whether a word starts with `NAME=`, `NAME+=` or `NAME[…]=`.
pub(crate) fn is_assignment(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let named = rest.len() < word.len() && !word.as_bytes()[0].is_ascii_digit();
    let indexed = || rest.starts_with('[') && (rest.contains("]=") || rest.contains("]+="));
    named && (rest.starts_with('=') || rest.starts_with("+=") || indexed())
}
