//! Tells prose from code, so that an edit to the wording never reaches a command.

use samrun_doc::SnippetKind;

/// Applies `edit` to each line that is not part of a code block.
pub fn edit_lines(text: &str, mut edit: impl FnMut(&str) -> String) -> String {
    // Fences are found below; the parser adds the indented blocks that hold commands.
    let snippets = samrun_doc::parse(text).snippets;
    let blocks = snippets
        .iter()
        .filter(|snippet| snippet.kind == SnippetKind::Block);
    let blocks: Vec<_> = blocks
        .map(|b| b.line..b.line + b.script.lines().count())
        .collect();

    let mut fence: Option<&str> = None;
    let mut edited = String::new();
    for (number, line) in (1..).zip(text.lines()) {
        let was_fenced = fence.is_some();
        fence = match (fence, fence_marker(line)) {
            (None, Some((marker, _))) => Some(marker),
            (Some(open), Some((marker, ""))) if marker.starts_with(open) => None,
            _ => fence,
        };

        if was_fenced || fence.is_some() || blocks.iter().any(|block| block.contains(&number)) {
            edited += line;
        } else {
            edited += &edit(line);
        }
        edited.push('\n');
    }
    edited
}

/// The run of backticks or tildes that makes a line a fence, and what follows it.
fn fence_marker(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let sign = line
        .chars()
        .next()
        .filter(|sign| matches!(sign, '`' | '~'))?;
    let (marker, rest) = line.split_at(line.len() - line.trim_start_matches(sign).len());
    (marker.len() >= 3 && !rest.contains('`')).then_some((marker, rest.trim()))
}

/// Applies `edit` to the parts of a line that are outside inline code.
pub fn edit_words(line: &str, mut edit: impl FnMut(&str) -> String) -> String {
    let mut edited = String::new();
    let mut rest = line;
    while let Some(start) = rest.find('`') {
        let (words, span) = rest.split_at(start);
        let ticks = span.len() - span.trim_start_matches('`').len();
        let end = span[ticks..]
            .find(&span[..ticks])
            .map_or(ticks, |at| at + 2 * ticks);
        edited += &edit(words);
        edited += &span[..end];
        rest = &span[end..];
    }
    edited + &edit(rest)
}
