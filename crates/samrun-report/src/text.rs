//! Wording that the reports share, and escaping of users' text.

use samrun_core::event::{Excerpt, ShownDifference};
use samrun_core::text::count;
use similar::{ChangeTag, TextDiff};

pub const NO_SUMMARY: &str =
    "samrun was killed, or is still running, so this report is incomplete.";
pub const SAME_FAILURE: &str =
    "Every attempt failed in the same way, which points to a mistake and not to bad luck.";
pub const OUTDATED: &str =
    "Files have changed since this command failed. It counts as failed until it runs again.";
pub const SURVIVED: &str = "No unit noticed when this command did nothing.";

/// Writes as escapes the characters that XML forbids, that no reader would see, or that reorder
/// the text around them. Newlines and tabs stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for ch in text.chars() {
        let reorders = matches!(ch, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        let control = ch.is_control() && !matches!(ch, '\n' | '\t');
        if control || reorders || matches!(ch, '\u{FFFE}' | '\u{FFFF}') {
            shown.extend(ch.escape_default());
        } else {
            shown.push(ch);
        }
    }
    shown
}

/// A program's output without its colour codes. Each state of a progress line gets a line of its own.
pub fn plain_output(output: &str) -> String {
    console::strip_ansi_codes(output)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// Both ends of some output, with the gap between them named.
pub fn joined(excerpt: &Excerpt) -> String {
    let head = plain_output(&excerpt.head);
    if excerpt.omitted == 0 {
        return head;
    }

    let gap = count(excerpt.omitted as usize, "byte");
    format!(
        "{head}\n[… {gap} omitted …]\n{}",
        plain_output(&excerpt.tail)
    )
}

/// A line of a diff: `-` is only in the document, `+` was only printed, and a space is in both.
pub struct ChangedLine {
    pub sign: char,
    pub text: String,
}

pub fn changed_lines(difference: &ShownDifference) -> Vec<ChangedLine> {
    let printed = plain_output(&difference.printed);
    let printed: Vec<&str> = printed.lines().collect();
    let shown: Vec<&str> = difference.shown.lines().collect();

    let diff = TextDiff::from_slices(&shown, &printed);
    let lines = diff.iter_all_changes().map(|change| ChangedLine {
        sign: match change.tag() {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        },
        text: change.value().to_owned(),
    });
    lines.collect()
}

pub fn short_id(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}

pub fn duration(ms: u64) -> String {
    match ms {
        ..1_000 => format!("{ms} ms"),
        1_000..60_000 => format!("{}.{} s", ms / 1_000, ms % 1_000 / 100),
        _ => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1_000),
    }
}
