//! Finds `<pre>` and `<code>` in a block of raw HTML.

use crate::Newlines;
use crate::outline::Outline;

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

pub(super) fn read(html: &str, first_line: usize, outline: &mut Outline) {
    let newlines = Newlines::of(html);
    let mut at = 0;
    while let Some(offset) = html[at..].find('<') {
        let start = at + offset;
        at = start + 1;
        let closer = match name(&html[at..]) {
            "pre" => "</pre>",
            "code" => "</code>",
            _ if html[at..].starts_with("!--") => "-->",
            _ => continue,
        };

        at = html[at..].find(closer).map_or(html.len(), |end| at + end);
        let element = &html[start..at];
        let inside = element.find('>').map_or(element.len(), |end| end + 1);
        let line = first_line + newlines.index(start + inside);
        match closer {
            "</pre>" => pre(element, &text(&element[inside..]), line, outline),
            "</code>" => outline.span(&text(&element[inside..]), line, true),
            _ => outline
                .hide(first_line + newlines.index(start)..first_line + newlines.index(at) + 1),
        }
    }
}

fn pre(element: &str, code: &str, line: usize, outline: &mut Outline) {
    let tags = element.lines().next().unwrap_or_default();
    let tagged = ["language-", "lang=\""]
        .iter()
        .find_map(|key| tags.split_once(key));
    let language = tagged.and_then(|(_, rest)| rest.split(['"', '\'', ' ', '>']).next());

    // A browser drops the newline straight after `<pre>`.
    let (code, line) = match code.strip_prefix('\n') {
        Some(rest) => (rest, line + 1),
        None => (code, line),
    };
    outline.html_block(language.unwrap_or_default(), code, line);
}

fn name(tag: &str) -> &str {
    let end = tag.find(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    &tag[..end.unwrap_or(tag.len())]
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
