//! The paired tags of MDX, Hugo, Liquid, MyST and agents' instructions, which CommonMark knows nothing of.
//!
//! Most wrap more Markdown, often indented, which CommonMark would take for HTML or for code. A few
//! wrap code. Both are rewritten before the parser sees them, and no line moves.

use std::collections::HashMap;

use super::extensions::{closes_fence, code_directive, fence_run};
use crate::prose::{dedent, trim};
use crate::{Line, Span, is_blank, numbered, prompt};

/// Tags whose content is code, in lower case. As plain HTML they are left to the HTML reader.
const CODE_TAGS: &str = "code codeblock command console highlight shell syntaxhighlighter terminal";
/// Attributes that hold code, as in `<Code code="git status" />`.
const CODE_ATTRIBUTES: [&str; 3] = [" code=\"", " command=\"", " cmd=\""];
const HTML_CONTAINERS: [&str; 3] = ["details", "div", "section"];
/// Any other tag in lower case is the author's own, as `<step>` is in instructions for an agent.
const HTML_ELEMENTS: &str = "a abbr article aside b blockquote body br button caption center cite \
    code col dd del details div dl dt em figcaption figure font footer form h1 h2 h3 h4 h5 h6 head \
    header hr html i iframe img input ins kbd label li link main mark meta nav ol p picture pre q s \
    samp script section small source span strong style sub summary sup svg table tbody td textarea \
    tfoot th thead title tr tt u ul var video";
/// The name under which a MyST directive in colons is kept among the open tags.
const COLONS: &str = ":::";
/// Each syntax's marks: those that open a tag, that make it a closing one, and that end it.
const SYNTAXES: [(&str, &str, &str); 4] = [
    ("{{<", "/", ">}}"),
    ("{{%", "/", "%}}"),
    ("{%", "end", "%}"),
    ("<", "/", ">"),
];
/// These bound the look-ahead.
const MAX_TAG_LENGTH: usize = 400;
const MAX_TAG_LINES: usize = 30;

/// What was taken out of the text, and goes to the outline in its turn.
pub(super) enum Embedded<'a> {
    Code {
        language: &'a str,
        lines: Vec<Line<'a>>,
    },
    Section {
        tag: &'a str,
        name: Option<&'a str>,
        line: usize,
    },
}

impl Embedded<'_> {
    pub fn line(&self) -> usize {
        match self {
            Self::Code { lines, .. } => lines[0].0,
            Self::Section { line, .. } => *line,
        }
    }
}

/// The text without its tags, and the code that was between them, in order.
pub(super) fn unwrap(source: &str, first_line: usize) -> (String, Vec<Embedded<'_>>) {
    let lines = numbered(source, first_line);
    let mut closers: HashMap<&str, Vec<(usize, Span)>> = HashMap::new();
    for (index, (_, text)) in lines.iter().enumerate() {
        for tag in tags(text).filter(|tag| tag.closes) {
            closers.entry(tag.name).or_default().push((index, tag.span));
        }
    }

    let mut rewriter = Rewriter {
        lines: &lines,
        closers,
        at: 0,
        open: Vec::new(),
        margin: "",
        text: String::with_capacity(source.len()),
        embedded: Vec::new(),
    };
    while rewriter.at < lines.len() {
        rewriter.step();
    }
    (rewriter.text, rewriter.embedded)
}

/// `<Step title="x">`, `{{< highlight sh >}}` or `{% endhighlight %}`.
#[derive(Default)]
struct Tag<'a> {
    name: &'a str,
    /// What follows the name on this line.
    arguments: &'a str,
    span: Span,
    closes: bool,
    /// Its end is on this line.
    is_whole: bool,
    is_html: bool,
    /// It is in lower case and no element of HTML.
    is_own: bool,
}

fn tags(line: &str) -> impl Iterator<Item = Tag<'_>> {
    let starts = line.match_indices(['<', '{']);
    starts.filter_map(|(at, _)| tag_at(line, at))
}

fn tag_at(line: &str, start: usize) -> Option<Tag<'_>> {
    let text = &line[start..line.floor_char_boundary(start + MAX_TAG_LENGTH)];
    let (opener, closing, ender) = SYNTAXES
        .into_iter()
        .find(|(opener, ..)| text.starts_with(opener))?;
    if line[..start].ends_with('{') {
        return None;
    }

    let padding: &[char] = if opener == "<" { &[] } else { &[' ', '-'] };
    let inner = text[opener.len()..].trim_start_matches(padding);
    let named = inner
        .strip_prefix(closing)
        .unwrap_or(inner)
        .trim_start_matches(padding);
    let rest = named.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-".contains(c));
    let name = &named[..named.len() - rest.len()];
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }

    let end = rest.split_once(ender);
    let (arguments, after) = end.unwrap_or((rest, ""));
    let is_lower = opener == "<" && name.starts_with(|c: char| c.is_ascii_lowercase());
    let is_element = HTML_ELEMENTS.split(' ').any(|element| element == name);
    Some(Tag {
        name,
        arguments,
        span: start..start + text.len() - after.len(),
        closes: inner.starts_with(closing),
        is_whole: end.is_some(),
        is_html: is_lower && is_element,
        is_own: is_lower && !is_element,
    })
}

impl<'a> Tag<'a> {
    fn holds_code(&self) -> bool {
        let is_named = CODE_TAGS
            .split(' ')
            .any(|name| name.eq_ignore_ascii_case(self.name));
        is_named && self.is_whole && !self.is_html && !self.closes && !self.arguments.ends_with('/')
    }

    /// The `sh` of `highlight sh`, `language="sh"` or `lang:sh`.
    fn language(&self) -> &'a str {
        let words = self.arguments.split_whitespace();
        let mut pairs = words.clone().filter_map(|word| word.split_once(['=', ':']));
        let named = pairs
            .find(|(key, _)| key.starts_with("lang"))
            .map(|(_, value)| value);
        let first = words.take(1).find(|word| !word.contains('='));
        named
            .or(first)
            .unwrap_or_default()
            .trim_matches(['"', '\'', '{', '}', '-'])
    }
}

/// One pass over the lines that takes the components' tags out, so that a Markdown parser can read the rest.
struct Rewriter<'l, 'a> {
    lines: &'l [Line<'a>],
    /// For each name, the index of each line that closes it, and where.
    closers: HashMap<&'a str, Vec<(usize, Span)>>,
    /// The index of the next line.
    at: usize,
    /// The tags around that line.
    open: Vec<Tag<'a>>,
    /// The indentation of the outermost of them, which may be a list item's.
    margin: &'a str,
    text: String,
    embedded: Vec<Embedded<'a>>,
}

impl<'a> Rewriter<'_, 'a> {
    fn step(&mut self) {
        let (_, line) = self.lines[self.at];
        let text = line.trim_start();
        if let Some(opener) = fence_run(text) {
            return self.fence(opener);
        }
        if text.starts_with(COLONS) && self.colon_fence(line) {
            return;
        }
        let code_tag = tags(line).take(4).find(Tag::holds_code);
        if code_tag.is_some_and(|tag| self.take_code(&tag)) {
            return;
        }

        match tag_at(line, line.len() - text.len()) {
            Some(tag) if self.is_container(&tag) => self.container(tag),
            _ => self.content(line),
        }
        for tag in tags(line).filter(|tag| tag.closes) {
            self.open.pop_if(|open| open.name == tag.name);
        }
    }

    /// Opens or closes a MyST directive such as `:::{tab}`, and says whether the line does either.
    fn colon_fence(&mut self, line: &'a str) -> bool {
        let text = line.trim();
        let info = text.trim_start_matches(':');
        if info.is_empty() {
            let closes = self.open.pop_if(|open| open.name == COLONS).is_some();
            if closes {
                self.write(&[]);
            }
            return closes;
        }
        if !info.starts_with('{') {
            return false;
        }

        let rest = &self.lines[self.at + 1..];
        if let Some(language) = code_directive(info) {
            let is_closer = |(_, text): &Line| text.trim_start().starts_with(COLONS);
            let body = &rest[..rest.iter().position(is_closer).unwrap_or(rest.len())];
            let options = body
                .iter()
                .take_while(|(_, text)| text.trim_start().starts_with(':'));
            self.embed(language, body[options.count()..].to_vec());
            for _ in 0..rest.len().min(body.len() + 1) + 1 {
                self.write(&[]);
            }
            return true;
        }

        if self.open.is_empty() {
            self.margin = &line[..line.len() - line.trim_start().len()];
        }
        self.open.push(Tag {
            name: COLONS,
            ..Tag::default()
        });
        self.write(&[self.margin, text]);
        true
    }

    /// Replaces the next line.
    fn write(&mut self, parts: &[&str]) {
        self.text.extend(parts.iter().copied().chain(["\n"]));
        self.at += 1;
    }

    /// Copies a fence. Inside a tag it is moved out to the margin.
    fn fence(&mut self, opener: &str) {
        let first = self.at;
        let (_, line) = self.lines[first];
        let indent = &line[..line.len() - line.trim_start().len()];

        while let Some(&(_, line)) = self.lines.get(self.at) {
            let is_last = self.at > first && closes_fence(line, opener);
            if self.open.is_empty() {
                self.write(&[line]);
            } else {
                self.write(&[
                    self.margin,
                    line.strip_prefix(indent).unwrap_or(line.trim_start()),
                ]);
            }
            if is_last {
                return;
            }
        }
    }

    fn closer_of(&self, tag: &Tag) -> Option<(usize, Span)> {
        let closers = self.closers.get(tag.name)?;
        let before =
            closers.partition_point(|(index, span)| (*index, span.start) < (self.at, tag.span.end));
        closers.get(before).cloned()
    }

    /// Takes out the code between a tag and its closer, and says whether there was any.
    fn take_code(&mut self, tag: &Tag<'a>) -> bool {
        let (_, line) = self.lines[self.at];
        let before = &line[..tag.span.start];
        let next = self.lines[self.at + 1..]
            .iter()
            .find(|(_, text)| !is_blank(text));
        let Some((last, closer)) = self.closer_of(tag) else {
            return false;
        };
        let wraps_fence = last > self.at && next.is_some_and(|(_, text)| fence_run(text).is_some());
        if wraps_fence || before.contains('`') {
            return false;
        }

        let mut code = self.lines[self.at..=last].to_vec();
        let end = code.len() - 1;
        let after = &code[end].1[closer.end..];
        code[end].1 = &code[end].1[..closer.start];
        code[0].1 = &code[0].1[tag.span.end..];
        self.embed(tag.language(), code);

        if self.at < last {
            self.write(&[before]);
            while self.at < last {
                self.write(&[]);
            }
            self.write(&[after]);
        } else {
            self.write(&[before, after]);
        }
        true
    }

    fn embed(&mut self, language: &'a str, mut code: Vec<Line<'a>>) {
        for (_, text) in &mut code {
            // JSX quotes code as {`…`}, and Liquid as {% raw %}…{% endraw %}.
            for (opener, closer) in [("{`", "`}"), ("{\"", "\"}"), ("{% raw %}", "{% endraw %}")] {
                *text = text.trim_start().strip_prefix(opener).unwrap_or(text);
                *text = text.trim_end().strip_suffix(closer).unwrap_or(text);
            }
        }

        let lines = dedent(trim(&code));
        if !lines.is_empty() {
            self.embedded.push(Embedded::Code { language, lines });
        }
    }

    /// A lone `<Enter>` is no component: one is closed somewhere, or closes itself.
    fn is_container(&self, tag: &Tag) -> bool {
        if tag.is_html {
            return HTML_CONTAINERS.contains(&tag.name) && self.closers.contains_key(tag.name);
        }
        if tag.is_own {
            // One that is never closed would still swallow the lines below it.
            let (_, line) = self.lines[self.at];
            let is_alone = tag.span == (0..line.trim_end().len());
            return tag.is_whole && (is_alone || self.closers.contains_key(tag.name));
        }
        self.closers.contains_key(tag.name)
            || tag.arguments.ends_with('/')
            || !tag.is_whole && tag.arguments.is_empty()
    }

    fn container(&mut self, tag: Tag<'a>) {
        let (_, line) = self.lines[self.at];
        if self.open.is_empty() {
            self.margin = &line[..tag.span.start];
        }
        if tag.is_html {
            self.write(&[self.margin, line.trim_start()]);
            if !tag.closes {
                self.open.push(tag);
            }
            return;
        }

        let (number, _) = self.lines[self.at];
        if tag.is_own && !tag.closes && self.closer_of(&tag).is_some_and(|(at, _)| at > self.at) {
            let name = tag.arguments.split_once("name=\"");
            self.embedded.push(Embedded::Section {
                tag: tag.name,
                name: name.and_then(|(_, rest)| rest.split('"').next()),
                line: number,
            });
        }

        let mut ahead = self.lines[self.at..].iter().take(MAX_TAG_LINES);
        let last = ahead.position(|(_, text)| tag.is_whole || text.trim_end().ends_with('>'));
        let tag_lines = &self.lines[self.at..=self.at + last.unwrap_or(0)];
        let closes_itself = tag_lines[tag_lines.len() - 1].1.trim_end().ends_with("/>");
        for &line in tag_lines {
            self.tag_line(line);
        }
        if !tag.closes && !closes_itself && self.closers.contains_key(tag.name) {
            self.open.push(tag);
        }
    }

    /// As the start of an HTML block, a tag's line would swallow a fence below it.
    fn tag_line(&mut self, (number, line): Line<'a>) {
        let quoted = CODE_ATTRIBUTES.iter().find_map(|key| line.split_once(key));
        if let Some((code, _)) = quoted.and_then(|(_, rest)| rest.split_once('"')) {
            self.embed("", vec![(number, code)]);
        }

        if line.contains('`') || line.contains("<code") {
            // Anything before the tag makes the line a paragraph, whose spans are read.
            self.write(&[self.margin, "\u{200b}", line.trim_start()]);
        } else {
            self.write(&[]);
        }
    }

    /// Indentation means nothing inside a component. Inside HTML it may still mark code, as it may
    /// anywhere in front of a command.
    fn content(&mut self, line: &'a str) {
        let text = line.trim_start();
        let is_moved = self.open.last().is_some_and(|tag| {
            let is_markup = text.starts_with('<') || text.contains('`');
            (is_markup || !tag.is_html) && !prompt::starts_with_verb(prompt::strip_any(text))
        });

        if is_moved {
            self.write(&[self.margin, text]);
        } else {
            self.write(&[line]);
        }
    }
}
