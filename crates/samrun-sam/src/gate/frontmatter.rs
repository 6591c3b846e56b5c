//! Where a Markdown document's frontmatter is, if it has any.

use super::yaml::key_of;

/// An unclosed block is told from none, since it is a mistake and no choice.
pub enum Frontmatter<'a> {
    Absent,
    Unclosed,
    /// The text between the two `---` lines. It starts on the file's second line.
    Closed(&'a str),
}

/// Finds the frontmatter. Unless it is `expected`, a first `---` may be a horizontal rule.
pub fn find(document: &str, expected: bool) -> Frontmatter<'_> {
    let (first, rest) = document.split_once('\n').unwrap_or((document, ""));
    if first.trim_end() != "---" {
        return Frontmatter::Absent;
    }

    let mut length = 0;
    let mut is_closed = false;
    for line in rest.split_inclusive('\n') {
        if matches!(line.trim_end(), "---" | "...") {
            is_closed = true;
            break;
        }
        length += line.len();
    }
    let block = &rest[..length];

    let is_meant = expected || opens_with_key(block);
    if is_closed && (is_meant || is_compact(block)) {
        Frontmatter::Closed(block)
    } else if is_meant {
        Frontmatter::Unclosed
    } else {
        Frontmatter::Absent
    }
}

/// Past a blank line or a heading, `Note: …` is prose while `title: …` is still a key.
fn opens_with_key(block: &str) -> bool {
    let mut lines = block.lines().enumerate();
    let content = lines.find(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
    content.is_some_and(|(index, line)| {
        key_of(line).is_some_and(|(key, _)| index == 0 || !key.starts_with(char::is_uppercase))
    })
}

/// Prose between two rules has a blank line or a heading.
fn is_compact(block: &str) -> bool {
    !block
        .lines()
        .any(|line| line.trim().is_empty() || line.starts_with('#'))
}
