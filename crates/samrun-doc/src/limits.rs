//! Limits that keep a dense document from taking more than about 1 GB to read.

const MAX_LINES: usize = 1_000_000;
/// The Markdown parser may keep two nodes for each.
const MAX_PUNCTUATION: usize = 3_000_000;
pub(crate) const MAX_COMMANDS: usize = 250_000;

pub(crate) const TOO_MANY_COMMANDS: &str = "the limit of 250,000 git commands";

/// The limit that a text is over, among those that can be told without parsing it.
pub(crate) fn exceeded_by(text: &str) -> Option<&'static str> {
    if text.matches('\n').count() > MAX_LINES {
        return Some("the limit of 1,000,000 lines");
    }
    let punctuation = text.bytes().filter(u8::is_ascii_punctuation).count();
    (punctuation > MAX_PUNCTUATION).then_some("the limit of 3,000,000 punctuation marks")
}
