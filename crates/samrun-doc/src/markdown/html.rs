//! Finds `<pre>` and `<code>` in a block of raw HTML.

use crate::{Newlines, Snippet, block};

/// Tags that style code. Any other, such as `<sha>`, is the code's own text.
const STYLES: [&str; 10] = [
    "code", "span", "a", "b", "i", "em", "strong", "kbd", "samp", "var",
];
const ENTITIES: [(&str, &str); 8] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&apos;", "'"),
    ("&nbsp;", " "),
    ("&amp;", "&"),
];

pub(super) fn snippets(html: &str, first_line: usize) -> Vec<Snippet> {
    let newlines = Newlines::of(html);
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(offset) = html[at..].find('<') {
        at += offset + 1;
        let closer = match name(&html[at..]) {
            "pre" => "</pre>",
            "code" => "</code>",
            _ if html[at..].starts_with("!--") => "-->",
            _ => continue,
        };
        let element = &html[at - 1..html[at..].find(closer).map_or(html.len(), |end| at + end)];
        let inside = element.find('>').map_or(element.len(), |end| end + 1);
        let line = first_line + newlines.index(at - 1 + inside);
        match closer {
            "</pre>" => found.extend(pre(element, &text(&element[inside..]), line)),
            "</code>" => found.extend(block::inline(&text(&element[inside..]), line, true)),
            _ => {}
        }
        at += element.len() - 1;
    }
    found
}

fn pre(element: &str, code: &str, line: usize) -> Option<Snippet> {
    let tags = element.lines().next().unwrap_or_default();
    let tagged = ["language-", "lang=\""]
        .iter()
        .find_map(|key| tags.split_once(key));
    let language = tagged.and_then(|(_, rest)| rest.split(['"', '\'', ' ', '>']).next());
    let rest = code.strip_prefix('\n');
    let line = line + usize::from(rest.is_some());
    block::block(
        &language.unwrap_or_default().to_lowercase(),
        rest.unwrap_or(code),
        line,
    )
}

fn name(tag: &str) -> &str {
    &tag[..tag
        .find(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .unwrap_or(tag.len())]
}

/// What a browser shows, on the same lines.
pub(super) fn text(html: &str) -> String {
    let mut parts = html.split('<');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('>') {
            Some((tag, rest)) if STYLES.contains(&name(tag.trim_start_matches('/'))) => {
                text.extend(tag.matches('\n').chain([rest]));
            }
            _ => text.extend(["<", part]),
        }
    }
    ENTITIES
        .iter()
        .fold(text, |text, (entity, plain)| text.replace(entity, plain))
}
