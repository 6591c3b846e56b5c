//! Tells the object ids in printed output from numbers, colours and names that look like them.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::line::regex;

const MIN_LENGTH: usize = 6;

/// `git describe` puts a `g` before its id.
static HEX: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)\b(g?)([0-9a-f]{6,64})\b"));
/// The start of a line in which git prints nothing else that looks like an id. Such an id may name
/// no stored object: a diff's is of a file on disk, and a lesson may remove its repository.
static LEADING_IDS: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        "(commit|tree|parent|object|From|Subproject commit|HEAD is now at) ID",
        "Merge:( ID)+",
        r"(index|Updating) ID(,ID)*\.\.ID",
        r":\d{6} \d{6} ID ID",
        r"ID\.\.\.?ID +\S+ +->",
        "[0-9a-f]{40}( ID)?$",
    ];
    let forms = forms.join("|").replace("ID", "[0-9a-f]{7,64}");
    regex(&format!(r"^[ |*/\\+-]*({forms})"))
});

/// The words of some output that could be object ids.
pub fn possible_ids(printed: &str) -> HashSet<&str> {
    let words = HEX.captures_iter(printed).filter_map(|found| found.get(2));
    words.map(|hex| hex.as_str()).collect()
}

/// The line with `wildcard` in place of each object id.
pub(super) fn replace(line: &str, stored: &HashSet<String>, wildcard: char) -> String {
    let leading_end = LEADING_IDS.find(line).map_or(0, |found| found.end());
    let replaced = HEX.replace_all(line, |found: &Captures| {
        let hex = found.get(2).expect("the group always takes part");
        let (before, after) = (&line[..hex.start()], &line[hex.end()..]);
        // `[main 1a2b3c4] Subject`
        let is_new_commit =
            line.starts_with('[') && before.ends_with(' ') && after.starts_with("] ");
        // A mode has six digits.
        let is_placed = hex.len() > MIN_LENGTH && (hex.end() <= leading_end || is_new_commit);

        if stored.contains(hex.as_str()) || is_placed && !is_null(hex.as_str()) {
            format!("{}{wildcard}", &found[1])
        } else {
            found[0].to_owned()
        }
    });
    replaced.into_owned()
}

/// The text after the id that it starts with.
pub(super) fn strip(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c| matches!(c, '0'..='9' | 'a'..='f'));
    let hex = &text[..text.len() - rest.len()];
    (hex.len() >= MIN_LENGTH && !is_null(hex)).then_some(rest)
}

/// All zeros say that a file or a ref is new or gone, and so must be equal.
fn is_null(hex: &str) -> bool {
    hex.bytes().all(|byte| byte == b'0')
}
