//! What documentation tools add to CommonMark: front matter, admonitions and directives.

const CODE_DIRECTIVES: [&str; 5] = ["code-block", "code", "sourcecode", "code-cell", "prompt"];
const PROSE_DIRECTIVES: &str = "admonition attention callout card caution challenge danger \
    discussion dropdown error exercise group-tab hint important keypoints margin note seealso \
    solution tab tab-item tab-set tabs tip warning";
const CONTAINER_TAGS: [&str; 6] = ["details", "summary", "div", "Tabs", "TabItem", "section"];
const MKDOCS_HEADERS: [&str; 5] = ["!!! ", "??? ", "???+ ", "=== \"", "===+ \""];

/// The YAML front matter, which may be empty, and the rest.
pub(super) fn split_front_matter(markdown: &str) -> (&str, &str) {
    let mut lines = markdown.split_inclusive('\n');
    let mut length = match lines.next() {
        Some(first) if first.trim_end() == "---" => first.len(),
        _ => return ("", markdown),
    };

    let mut has_key = false;
    for line in lines {
        length += line.len();
        if matches!(line.trim_end(), "---" | "...") && has_key {
            return markdown.split_at(length);
        }

        // Otherwise the first line was a rule, and what follows it must not be hidden.
        let is_key = line
            .split_once(':')
            .is_some_and(|(key, _)| !key.contains(['`', ' ']));
        let is_comment = line.starts_with('#') || line.trim().is_empty();
        if !(has_key || is_key || is_comment) || line.starts_with("```") {
            break;
        }
        has_key |= is_key && !is_comment;
    }
    ("", markdown)
}

/// Rewrites containers that would hide their fences from CommonMark. No line moves.
pub(super) fn flatten(source: String) -> String {
    let mut flat = String::with_capacity(source.len());
    // The indentation of each open MkDocs admonition or tab.
    let mut open: Vec<usize> = Vec::new();
    let mut fence: Option<&str> = None;

    for line in source.split_terminator('\n') {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if !line.trim().is_empty() {
            open.truncate(open.partition_point(|&header| header + 4 <= indent));
        }
        let line = &line[indent.min(4 * open.len())..];
        let text = line.trim_start();

        if let Some(opener) = fence {
            if closes_fence(text, opener) {
                fence = None;
            }
        } else if let Some(opener) = fence_run(text) {
            fence = Some(opener);
        } else if MKDOCS_HEADERS.iter().any(|mark| text.starts_with(mark)) {
            open.push(indent);
            if !text.contains('`') {
                flat.push('\n');
                continue;
            }
        } else if line.len() - text.len() < 4 && is_container(text) {
            // As the start of an HTML block it would swallow a fence on the next line.
            if text.contains(['`']) || text.contains("<code") {
                flat.extend([&line[..line.len() - text.len()], "\u{200b}", text]);
            }
            flat.push('\n');
            continue;
        }
        flat.extend([line, "\n"]);
    }
    flat
}

/// The backticks or tildes of a line that opens or closes a fence.
pub(super) fn fence_run(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(|c: char| c.is_ascii_digit() || " \t>-*+.)".contains(c));
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (run, info) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    (run.len() >= 3 && (mark == '~' || !info.contains('`'))).then_some(run)
}

pub(super) fn closes_fence(line: &str, opener: &str) -> bool {
    fence_run(line).is_some_and(|run| run.starts_with(opener) && line.trim_end().ends_with(run))
}

fn is_container(text: &str) -> bool {
    let name = text
        .strip_prefix('<')
        .and_then(|t| t.trim_start_matches('/').split([' ', '>']).next());
    name.is_some_and(|name| CONTAINER_TAGS.contains(&name))
        && text.trim_end().ends_with('>')
        && !text.contains("<pre")
}

/// What a fenced block holds.
pub(super) enum Fence<'a> {
    /// A directive whose content is more Markdown.
    Markdown,
    /// `code` is the content past a directive's options.
    Code { language: String, code: &'a str },
}

pub(super) fn fence<'a>(info: &str, content: &'a str) -> Fence<'a> {
    let info = info.to_lowercase();
    let mut words = info
        .split([' ', '\t', ',', '{', '}', ':'])
        .filter(|word| !word.is_empty());
    let mut language = words.next().unwrap_or_default().trim_start_matches('.');
    let mut code = content;

    if info.starts_with('{') {
        if CODE_DIRECTIVES.contains(&language) {
            language = words.next().unwrap_or_default();
            code = past_options(content);
        } else if PROSE_DIRECTIVES.split(' ').any(|name| name == language)
            || content
                .lines()
                .any(|line| line.trim_start().starts_with("```"))
        {
            return Fence::Markdown;
        }
    }
    Fence::Code {
        language: language.to_owned(),
        code,
    }
}

/// The language of `{code-block} sh` and its like.
pub(super) fn code_directive(info: &str) -> Option<&str> {
    let (name, language) = info.strip_prefix('{')?.split_once('}')?;
    CODE_DIRECTIVES.contains(&name).then(|| language.trim())
}

fn past_options(content: &str) -> &str {
    let mut code = split_front_matter(content).1;
    while code.starts_with(':') && code[1..].starts_with(char::is_alphabetic) {
        code = code.split_once('\n').map_or("", |(_, rest)| rest);
    }
    code
}
