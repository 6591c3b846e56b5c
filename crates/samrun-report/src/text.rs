//! Wording that both reports share.

use samrun_core::event::Excerpt;
use samrun_core::text::count;

/// Writes as escapes the characters that XML forbids, that no reader would see, or that reorder
/// the text around them. Newlines and tabs stay.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let reorders = matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        let control = letter.is_control() && !matches!(letter, '\n' | '\t');
        if control || reorders || matches!(letter, '\u{FFFE}' | '\u{FFFF}') {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Both ends of some output, with the gap between them named.
pub fn joined(
    Excerpt {
        head,
        omitted,
        tail,
    }: &Excerpt,
) -> String {
    match usize::try_from(*omitted).unwrap_or(usize::MAX) {
        0 => head.clone(),
        bytes => format!("{head}\n[… {} omitted …]\n{tail}", count(bytes, "byte")),
    }
}

pub fn duration(ms: u64) -> String {
    match ms {
        ..1_000 => format!("{ms} ms"),
        1_000..60_000 => format!("{}.{} s", ms / 1_000, ms % 1_000 / 100),
        _ => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1_000),
    }
}

pub const INTERRUPTED: &str = "The run ended before its summary, so this report is incomplete.";
pub const SAME_FAILURE: &str =
    "Every attempt failed in the same way, which points to a mistake and not to bad luck.";
pub const SURVIVED: &str = "No unit noticed when this command did nothing.";
