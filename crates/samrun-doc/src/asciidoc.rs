//! Walks AsciiDoc for headings, code blocks and code spans.
//!
//! The parsers on crates.io are whole processors of tens of thousands of lines, and they resolve
//! conditionals and includes, where a proof needs every line of this one file, as it is written.
//! AsciiDoc's blocks are told by whole lines, so reading just those is short.

use std::collections::HashMap;

use crate::outline::Outline;
use crate::prose::{self, Markup, github_slug, repeated_mark};
use crate::{Line, Section, is_blank, numbered};

const VERBATIM_STYLES: [&str; 3] = ["source", "listing", "literal"];
const DIRECTIVES: [&str; 5] = ["ifdef::", "ifndef::", "ifeval::", "endif::", "include::"];
/// The underlines of two-line titles, from the document's own down.
const UNDERLINES: &str = "=-~^+";
/// How writers keep a character of a span from being taken for markup.
const ESCAPES: [(&str, &str); 10] = [
    ("{asterisk}", "*"),
    ("{caret}", "^"),
    ("{plus}", "+"),
    ("{tilde}", "~"),
    ("{vbar}", "|"),
    ("{empty}", ""),
    ("\\--", "--"),
    ("\\...", "..."),
    ("\\|", "|"),
    ("\\{", "{"),
];

pub(crate) fn read(text: &str, outline: &mut Outline) {
    let lines = numbered(text, 1);
    let mut reader = Reader {
        outline,
        rest: &lines,
        attributes: HashMap::new(),
        next: BlockAttributes::default(),
        in_table: false,
        after_term: false,
    };
    while let Some(&line) = reader.rest.first() {
        reader.block(line);
    }
}

/// The lines still to read, and what earlier lines have settled for them.
struct Reader<'a> {
    outline: &'a mut Outline,
    rest: &'a [Line<'a>],
    /// The document's own, such as `:source-language:`.
    attributes: HashMap<&'a str, &'a str>,
    next: BlockAttributes<'a>,
    in_table: bool,
    /// What follows `term::` is its description, however far it is indented.
    after_term: bool,
}

/// What the lines in square brackets say of the block below them.
#[derive(Default)]
struct BlockAttributes<'a> {
    style: &'a str,
    language: Option<&'a str>,
    ids: Vec<&'a str>,
}

impl<'a> BlockAttributes<'a> {
    /// Adds `source,bash`, `#id.role`, `id=name` or `[id]`.
    fn add(&mut self, list: &'a str) {
        if let Some(anchor) = list.strip_prefix('[') {
            return self.ids.extend(anchor.split([',', ']']).next());
        }

        for (position, entry) in list.split(',').map(str::trim).enumerate() {
            match entry.split_once('=') {
                Some(("id", id)) => self.ids.push(id.trim_matches(['"', '\''])),
                Some(("language", name)) => self.language = Some(name.trim_matches('"')),
                Some(_) => {}
                None if position == 0 => {
                    let first_part = |text: &'a str| text.split(['#', '.', '%']).next();
                    if let Some(style) = first_part(entry).filter(|style| !style.is_empty()) {
                        self.style = style;
                    }
                    self.ids
                        .extend(entry.split_once('#').and_then(|(_, id)| first_part(id)));
                }
                None if position == 1 => self.language = Some(entry),
                None => {}
            }
        }
    }

    fn is_verbatim(&self) -> bool {
        VERBATIM_STYLES.contains(&self.style)
    }
}

impl<'a> Reader<'a> {
    /// Reads what starts at `line`, which is the first of the rest.
    fn block(&mut self, (number, text): Line<'a>) {
        let text = text.trim_end();
        if let Some(content) = conditional_text(text) {
            self.take(1);
            return prose::read(&[(number, content)], next_markup, self.outline);
        }
        if text.is_empty() || is_directive(text) || self.metadata((number, text)) {
            self.take(1);
            return;
        }

        let attributes = std::mem::take(&mut self.next);
        let after_term = std::mem::take(&mut self.after_term);
        if text == "+" {
            self.take(1);
        } else if is_delimiter(text) {
            self.delimited((number, text), &attributes);
        } else if attributes.style == "comment" {
            let lines = self.take_while(|text| !is_blank(text));
            self.outline.hide(number..number + lines.len());
        } else if attributes.is_verbatim() || is_indented(text) && !after_term && !self.in_table {
            let lines =
                self.take_while(|text| !is_blank(text) && text != "+" && !is_delimiter(text));
            self.code(self.language(&attributes), &prose::dedent(lines), number);
        } else if let Some((level, title)) = self.take_title(text) {
            self.heading((number, title), level, &attributes);
        } else if self.in_table && text.contains('|') {
            self.take(1);
            prose::read_row((number, text), next_markup, self.outline);
        } else {
            self.paragraph();
        }
    }

    /// Takes note of a line that is no block of its own, and says whether it was one.
    fn metadata(&mut self, (number, text): Line<'a>) -> bool {
        if let Some(list) = attribute_list(text) {
            self.next.add(list);
        } else if is_comment(text) {
            self.outline.hide(number..number + 1);
        } else if let Some((name, value)) = attribute_entry(text) {
            self.attributes.insert(name, value);
        } else if text.starts_with('.') && !text[1..].starts_with([' ', '.']) {
            // A block's title. `Output` is the usual one between a command and what it prints.
            if text.contains('`') {
                prose::read(&[(number, text)], next_markup, self.outline);
            }
        } else {
            return false;
        }
        true
    }

    fn take(&mut self, count: usize) -> &'a [Line<'a>] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes the next line, and those after it that `belongs` accepts.
    fn take_while(&mut self, belongs: impl Fn(&str) -> bool) -> &'a [Line<'a>] {
        let more = self.rest[1..]
            .iter()
            .take_while(|(_, text)| belongs(text.trim_end()));
        self.take(1 + more.count())
    }

    fn delimited(&mut self, (number, opener): Line<'a>, attributes: &BlockAttributes<'a>) {
        let fence_language = opener.strip_prefix("```");
        let is_hidden = opener.starts_with("////") || attributes.style == "comment";
        let is_code = fence_language.is_some()
            || opener.starts_with("----")
            || opener.starts_with("....")
            || opener == "--" && attributes.is_verbatim();
        if !is_hidden && !is_code {
            // It holds more AsciiDoc, which is read as if it stood outside.
            self.in_table ^= opener.starts_with("|===");
            self.take(1);
            return;
        }

        let closer = if fence_language.is_some() {
            "```"
        } else {
            opener
        };
        let content = &self.take_while(|text| text != closer)[1..];
        self.take(1);
        if is_hidden {
            self.outline.hide(number..number + 1 + content.len());
        } else {
            let named = fence_language.and_then(|info| info.split(',').next());
            let language = named.unwrap_or_else(|| self.language(attributes));
            self.code(language.trim(), content, number + 1);
        }
    }

    fn language(&self, attributes: &BlockAttributes<'a>) -> &'a str {
        let default = match attributes.style {
            "source" => self.attributes.get("source-language").copied(),
            _ => None,
        };
        attributes.language.or(default).unwrap_or_default()
    }

    fn code(&mut self, language: &str, lines: &[Line], start: usize) {
        let code: String = lines
            .iter()
            .flat_map(|(_, text)| [as_shown(text), "\n"])
            .collect();
        self.outline.block(language, &code, start);
    }

    /// Takes `== Title`, or a title and its underline. The document's own title has level 1.
    fn take_title(&mut self, text: &'a str) -> Option<(usize, &'a str)> {
        if let Some((marks, title)) = text.split_once(' ')
            && marks.len() <= 6
            && matches!(repeated_mark(marks), Some('=' | '#'))
        {
            self.take(1);
            let title = title
                .strip_suffix(marks)
                .filter(|title| title.ends_with(' '))
                .unwrap_or(title);
            return Some((marks.len(), title.trim()));
        }

        let underline = self.rest.get(1)?.1.trim_end();
        let level = UNDERLINES.find(repeated_mark(underline)?)? + 1;
        let fits = underline.len() > 1 && underline.len().abs_diff(text.chars().count()) <= 1;
        if !fits || text.ends_with(':') || !text.starts_with(char::is_alphanumeric) {
            return None;
        }
        self.take(2);
        Some((level, text))
    }

    fn heading(&mut self, (line, written): Line, level: usize, attributes: &BlockAttributes) {
        let mut ids = attributes.ids.clone();
        let mut title = written;
        if let Some((before, id)) = written
            .strip_suffix("]]")
            .and_then(|text| text.rsplit_once("[["))
        {
            ids.extend(id.split(',').next());
            title = before.trim_end();
        }

        let attribute = |name| self.attributes.get(name).copied().unwrap_or("_");
        let separator = attribute("idseparator");
        let mut anchors: Vec<String> = ids.into_iter().rev().map(str::to_owned).collect();
        anchors.push(generated_id(title, attribute("idprefix"), separator));
        anchors.push(github_slug(title));

        let section = Section {
            slug: anchors.remove(0),
            anchors,
            title: title.replace('`', ""),
            level: level as u8,
            line,
        };
        self.outline.heading(section, |slug, repeat| {
            format!("{slug}{separator}{}", repeat + 1)
        });
        prose::read_heading((line, title), next_markup, self.outline);
    }

    fn paragraph(&mut self) {
        let in_table = self.in_table;
        let goes_on = |text: &str| {
            let starts_block = is_delimiter(text) || attribute_list(text).is_some() || text == "+";
            let starts_item = is_list_item(text) || is_term(text) || in_table && text.contains('|');
            !(is_blank(text) || starts_block || starts_item)
        };
        let lines = if is_term(self.rest[0].1.trim_end()) {
            self.after_term = true;
            self.take(1)
        } else {
            self.take_while(goes_on)
        };

        let mut lines = lines.to_vec();
        for (_, text) in &mut lines {
            *text = conditional_text(text).unwrap_or(text);
        }
        lines.retain(|&(_, text)| !is_comment(text) && !is_directive(text));
        prose::read(&lines, next_markup, self.outline);
    }
}

fn is_delimiter(text: &str) -> bool {
    let is_run =
        text.len() >= 4 && repeated_mark(text).is_some_and(|mark| "-./=*_+".contains(mark));
    let is_fence = text
        .strip_prefix("```")
        .is_some_and(|info| !info.contains('`'));
    is_run || is_fence || text == "--" || text.starts_with("|===")
}

fn is_comment(text: &str) -> bool {
    text.starts_with("//") && !text.starts_with("///")
}

pub(crate) fn is_directive(text: &str) -> bool {
    DIRECTIVES.iter().any(|name| text.starts_with(name)) && text.trim_end().ends_with(']')
}

/// What a conditional of one line, `ifdef::name[text]`, puts in the document, if that has a span.
fn conditional_text(line: &str) -> Option<&str> {
    let rest = line
        .strip_prefix("ifdef::")
        .or(line.strip_prefix("ifndef::"))?;
    let text = rest.split_once('[')?.1.trim_end().strip_suffix(']')?;
    text.contains('`').then_some(text)
}

fn is_indented(text: &str) -> bool {
    text.starts_with([' ', '\t']) && !is_list_item(text) && !is_term(text)
}

fn is_list_item(text: &str) -> bool {
    let Some((marker, _)) = text.trim_start().split_once(' ') else {
        return false;
    };
    let is_number = |digits: &str| digits.parse::<u32>().is_ok();

    marker == "-"
        || matches!(repeated_mark(marker), Some('*' | '.'))
        || marker.strip_suffix('.').is_some_and(is_number)
        || is_callout(marker)
}

fn is_term(text: &str) -> bool {
    text.ends_with("::")
}

fn is_callout(word: &str) -> bool {
    let inner = word
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'));
    inner.is_some_and(|inner| inner == "." || inner.parse::<u8>().is_ok())
}

fn attribute_list(text: &str) -> Option<&str> {
    let list = text.strip_prefix('[')?.strip_suffix(']')?;
    // `[1] See link:x.html[this]` is a paragraph.
    (!list.contains("] ")).then_some(list)
}

fn attribute_entry(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.strip_prefix(':')?.split_once(':')?;
    (!name.is_empty() && !name.contains(' ')).then(|| (name, value.trim()))
}

/// A line of code as a reader would copy it: without callouts such as `# <1>`.
fn as_shown(line: &str) -> &str {
    if is_directive(line) {
        return "";
    }

    let mut code = line;
    while let Some((before, last)) = code.trim_end().rsplit_once(' ')
        && is_callout(last)
    {
        code = before.trim_end();
        code = code.strip_suffix(" #").unwrap_or(code).trim_end();
    }
    code
}

/// The id that Asciidoctor gives a section without one.
fn generated_id(title: &str, prefix: &str, separator: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " .-_".contains(*c);
    let kept: String = title.to_lowercase().chars().filter(is_kept).collect();
    let words: Vec<&str> = kept
        .split([' ', '.', '-'])
        .filter(|word| !word.is_empty())
        .collect();
    format!("{prefix}{}", words.join(separator))
}

/// Finds the next text in backticks. Next to a quote, a backtick only curls it.
fn next_markup(text: &str, mut at: usize) -> Option<Markup> {
    loop {
        let start = at + text[at..].find('`')?;
        let ticks = if text[start..].starts_with("``") {
            "``"
        } else {
            "`"
        };
        let (before, inside) = (&text[..start], &text[start + ticks.len()..]);
        at = start + ticks.len();

        let is_joined =
            ticks == "`" && before.ends_with(|c: char| c.is_alphanumeric() || c == '\\');
        if is_joined || inside.starts_with(['"', '\'', ' ', '\n']) {
            continue;
        }
        // With no backtick left at all, there is nothing more to look for.
        let length = inside.find('`')?;
        if !inside[length..].starts_with(ticks) {
            continue;
        }

        let end = at + length + ticks.len();
        let is_quotation = ['"', '\'']
            .iter()
            .any(|&quote| before.ends_with(quote) && text[end..].starts_with(quote));
        return Some(Markup {
            span: start..end,
            code: (!is_quotation || ticks == "``").then(|| span_text(&inside[..length])),
        });
    }
}

fn span_text(written: &str) -> String {
    let passthroughs = [
        ("+++", "+++"),
        ("++", "++"),
        ("+", "+"),
        ("pass:[", "]"),
        ("pass:c[", "]"),
    ];
    for (opener, closer) in passthroughs {
        if let Some(literal) = written
            .strip_prefix(opener)
            .and_then(|rest| rest.strip_suffix(closer))
        {
            return literal.to_owned();
        }
    }

    let unescape = |text: String, (escape, plain): &(&str, &str)| text.replace(escape, plain);
    ESCAPES.iter().fold(written.to_owned(), unescape)
}
