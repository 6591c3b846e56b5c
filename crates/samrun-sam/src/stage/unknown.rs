//! A value that stands where a verdict would, but is no word of the stage's.
//!
//! It is never the good verdict. The question is only whether it speaks against a good one elsewhere
//! in the artifact, as `CHANGES REQUESTED` does and `12 tests passed` does not.

use super::markdown::{is_among, words};

/// A verdict is this many words at most.
const SHORT: usize = 3;

/// With the `n` of "N/A".
const AGREEABLE: [&str; 20] = [
    "accepted",
    "achieved",
    "approved",
    "available",
    "complete",
    "completed",
    "derivable",
    "done",
    "good",
    "implemented",
    "lgtm",
    "met",
    "n",
    "ok",
    "pass",
    "passed",
    "passing",
    "success",
    "verified",
    "yes",
];
const OBJECTIONS: [&str; 14] = [
    "blocked",
    "declined",
    "deferred",
    "denied",
    "hold",
    "needed",
    "needs",
    "redo",
    "reject",
    "rejected",
    "requested",
    "required",
    "revise",
    "rework",
];

/// Whether it asks for more work in so many words.
pub fn objects(value: &str) -> bool {
    let first: Vec<&str> = words(value).take(SHORT).collect();
    match first[..] {
        [word, ..] if is_among(word, &["no", "none", "nothing"]) => false,
        [verb, noun, ..] if is_among(verb, &["request"]) => is_among(noun, &["changes"]),
        _ => first.iter().any(|word| is_among(word, &OBJECTIONS)),
    }
}

/// The value's first clause, if that could be a verdict in other words, and not a kind one.
pub fn other_verdict(value: &str) -> Option<&str> {
    let clause = value.split(['.', ',', ';', '(', '|', '—', '–']).next()?;
    let first = words(clause).find(|word| !is_among(word, &["all"]))?;

    let is_short = words(clause).count() <= SHORT && !clause.contains(char::is_numeric);
    (is_short && !is_among(first, &AGREEABLE)).then_some(clause)
}
