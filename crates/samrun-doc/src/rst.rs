//! Walks reStructuredText for headings, code blocks and code spans.
//!
//! `rst_parser`, the Rust parser in use, builds a tree without source lines and knows few of
//! Sphinx's directives. Only the constructs that hold or hide code are told apart here. Any other
//! directive, list or quote is read through, as if its content stood outside it.

use crate::outline::Outline;
use crate::prose::{self, Markup, github_slug, indent, repeated_mark};
use crate::{Line, Section, block, is_blank, join, numbered};

/// Directives whose content is code, in the language of their argument.
const CODE_DIRECTIVES: [&str; 5] = [
    "code",
    "code-block",
    "sourcecode",
    "prompt",
    "parsed-literal",
];
/// Directives that are named for their language.
const SHELL_DIRECTIVES: [&str; 3] = ["console", "shell", "terminal"];
/// Roles whose text is code. Authors also write code with no role at all.
const CODE_ROLES: &str = "bash code command console kbd literal program samp sh shell";
/// Letters that docutils writes without their accents in an id.
const ACCENTED: [(char, &str); 8] = [
    ('a', "àáâãäå"),
    ('c', "ç"),
    ('e', "èéêë"),
    ('i', "ìíîï"),
    ('n', "ñ"),
    ('o', "òóôõöø"),
    ('u', "ùúûü"),
    ('y', "ýÿ"),
];

pub(crate) fn read(text: &str, outline: &mut Outline) {
    let lines = numbered(text, 1);
    let mut reader = Reader {
        outline,
        rest: &lines,
        title_styles: Vec::new(),
        labels: Vec::new(),
        literal_language: "",
        numbered_ids: 0,
    };
    while let Some(&line) = reader.rest.first() {
        reader.block(line);
    }
}

/// The lines still to read, and what earlier lines have settled for them.
struct Reader<'a> {
    outline: &'a mut Outline,
    rest: &'a [Line<'a>],
    /// Each underline, with whether it has an overline. Their order of first use gives the levels.
    title_styles: Vec<(char, bool)>,
    /// The labels that stand directly above the next block.
    labels: Vec<&'a str>,
    /// The shell that `.. highlight::` has set for literal blocks, if any.
    literal_language: &'a str,
    /// How many sections have been given `id1`, `id2` and so on.
    numbered_ids: usize,
}

impl<'a> Reader<'a> {
    /// Reads what starts at `line`, which is the first of the rest.
    fn block(&mut self, (number, text): Line<'a>) {
        let content = past_list_markers(text);
        if is_blank(text) {
            self.take(1);
        } else if let Some((title, style)) = self.take_title() {
            self.heading(title, style);
        } else if content.starts_with(".. ") || content.trim_end() == ".." {
            self.take(1);
            self.explicit_markup((number, content[2..].trim()), column_of(text));
        } else if content.starts_with('|') && content.trim_end().ends_with('|') {
            self.take(1);
            prose::read_row((number, content), next_markup, self.outline);
        } else {
            self.labels.clear();
            self.paragraph();
        }
    }

    fn take(&mut self, count: usize) -> &'a [Line<'a>] {
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        taken
    }

    /// Takes the lines that are blank or indented past `column`.
    fn take_indented(&mut self, column: usize) -> &'a [Line<'a>] {
        let is_inside = |(_, text): &&Line| is_blank(text) || indent(text) > column;
        self.take(self.rest.iter().take_while(is_inside).count())
    }

    fn take_title(&mut self) -> Option<(Line<'a>, (char, bool))> {
        let overline = repeated_mark(self.rest[0].1);
        let position = usize::from(overline.is_some());
        let &(number, title) = self.rest.get(position)?;
        let underline = self.rest.get(position + 1)?.1.trim_end();
        let mark = repeated_mark(underline)?;

        let is_placed = match overline {
            Some(above) => above == mark,
            None => indent(title) == 0,
        };
        let title = title.trim();
        let is_long_enough = underline.len() >= title.chars().count().min(4);
        if !is_placed || !is_long_enough || title.is_empty() {
            return None;
        }
        self.take(position + 2);
        Some(((number, title), (mark, overline.is_some())))
    }

    fn heading(&mut self, (line, title): Line, style: (char, bool)) {
        if !self.title_styles.contains(&style) {
            self.title_styles.push(style);
        }
        let shallower = self
            .title_styles
            .iter()
            .take_while(|&&known| known != style);
        let level = shallower.count() as u8 + 1;

        let plain = without_roles(title);
        let mut slug = docutils_id(&plain);
        if slug.is_empty() || self.outline.has_slug(&slug) {
            self.numbered_ids += 1;
            slug = format!("id{}", self.numbered_ids);
        }
        let labels = self.labels.drain(..);
        let mut anchors: Vec<_> = labels
            .flat_map(|label| [label.to_owned(), docutils_id(label)])
            .collect();
        anchors.push(github_slug(&plain));

        let section = Section {
            slug,
            anchors,
            title: plain,
            level,
            line,
        };
        self.outline
            .heading(section, |slug, repeat| format!("{slug}-{repeat}"));
        prose::read_heading((line, title), next_markup, self.outline);
    }

    /// Reads a label, a directive, a footnote or a comment. `text` is what follows its two dots.
    fn explicit_markup(&mut self, (number, text): Line<'a>, column: usize) {
        if let Some(target) = text.strip_prefix('_') {
            self.labels.extend(
                target
                    .strip_suffix(':')
                    .map(|label| label.trim_matches('`')),
            );
            return;
        }

        let directive = text
            .split_once("::")
            .map(|(name, argument)| (name.trim_end(), argument.trim()));
        match directive {
            Some(("highlight", language)) => {
                self.literal_language = if block::is_shell(language) {
                    language
                } else {
                    ""
                };
            }
            // It takes no argument, so its text may start on the same line.
            Some(("parsed-literal", first)) if !first.is_empty() => {
                let rest = prose::dedent(self.take_indented(column));
                self.code("", &[&[(number, first)], &rest[..]].concat());
            }
            Some((name, language)) if CODE_DIRECTIVES.contains(&name) => {
                self.code_directive(language.split(' ').next().unwrap_or_default(), column);
            }
            Some((name, _)) if SHELL_DIRECTIVES.contains(&name) => {
                self.code_directive(name, column)
            }
            Some((name, argument)) if !name.contains(' ') => {
                self.text(&[(number, argument)]);
                let next = self.rest.iter().find(|(_, text)| !is_blank(text));
                if argument.ends_with("::")
                    && let Some((_, first)) = next
                    && indent(first) > column
                {
                    self.literal_block(indent(first) - 1);
                }
            }
            _ if text.starts_with(['[', '|']) => self.text(&[(number, text)]),
            // An empty comment with a blank line below it ends there.
            _ if text.is_empty() && self.rest.first().is_none_or(|(_, next)| is_blank(next)) => {}
            _ => {
                let body = self.take_indented(column);
                self.outline.hide(number..number + 1 + body.len());
            }
        }
    }

    fn code_directive(&mut self, language: &str, column: usize) {
        let mut body = self.take_indented(column);
        if body
            .first()
            .is_some_and(|(_, text)| text.trim_start().starts_with(':'))
        {
            let options = body.iter().take_while(|(_, text)| !is_blank(text));
            body = &body[options.count()..];
        }
        self.code(language, body);
    }

    fn code(&mut self, language: &str, lines: &[Line]) {
        let lines = prose::dedent(prose::trim(lines));
        if let Some(&(start, _)) = lines.first() {
            self.outline.block(language, &join(&lines), start);
        }
    }

    fn paragraph(&mut self) {
        let (_, first) = self.rest[0];
        let mut column = column_of(first);
        let goes_on = |(_, text): &&Line| {
            !is_blank(text)
                && indent(text) == column
                && past_list_markers(text) == text.trim_start()
        };
        let lines = self.take(1 + self.rest[1..].iter().take_while(goes_on).count());
        self.text(lines);

        if lines[lines.len() - 1].1.trim_end().ends_with("::") {
            // Authors often indent a list item's literal block no further than its text.
            let next = self.rest.iter().find(|(_, text)| !is_blank(text));
            if column > indent(first) && next.is_some_and(|(_, text)| indent(text) == column) {
                column = indent(first);
            }
            self.literal_block(column);
        }
    }

    /// Reads what follows `::`: lines that are indented, or that all start with one sign.
    fn literal_block(&mut self, column: usize) {
        let mut lines = prose::trim(self.take_indented(column));
        if lines.is_empty() {
            let is_prompted = |(_, text): &&Line| text.trim_start().starts_with(['$', '%', '>']);
            lines = self.take(self.rest.iter().take_while(is_prompted).count());
        }
        self.code(self.literal_language, lines);
    }

    fn text(&mut self, lines: &[Line]) {
        let unindented: Vec<Line> = lines
            .iter()
            .map(|&(number, text)| (number, text.trim_start()))
            .collect();
        prose::read(&unindented, next_markup, self.outline);
    }
}

/// A line's text past its indentation and its bullets or numbers.
fn past_list_markers(line: &str) -> &str {
    let mut text = line.trim_start();
    while let Some((marker, rest)) = text.split_once([' ', '\t']) {
        let counter = marker
            .strip_suffix(['.', ')'])
            .map(|counter| counter.trim_start_matches('('));
        let is_counter =
            counter.is_some_and(|counter| counter == "#" || counter.parse::<u32>().is_ok());
        if !is_counter && !matches!(marker, "*" | "-" | "+" | "•") {
            break;
        }
        text = rest.trim_start();
    }
    text
}

/// The column at which a line's own text starts.
fn column_of(line: &str) -> usize {
    let marked = line.trim_start();
    let markers = &marked[..marked.len() - past_list_markers(line).len()];
    indent(line) + markers.chars().count()
}

/// A title as it is shown.
fn without_roles(title: &str) -> String {
    title.split('`').map(|part| split_role(part).0).collect()
}

/// The text before a final `:role:`, and that role or nothing.
fn split_role(text: &str) -> (&str, &str) {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let Some(named) = text.strip_suffix(':') else {
        return (text, "");
    };

    let unnamed = named.trim_end_matches(is_name);
    match unnamed.strip_suffix(':') {
        Some(before) => (before, &named[unnamed.len()..]),
        None => (text, ""),
    }
}

/// The id that docutils makes of a title or a label.
fn docutils_id(name: &str) -> String {
    let to_ascii = |ch: char| {
        let plain = ACCENTED.iter().find(|(_, accented)| accented.contains(ch));
        plain
            .map(|&(plain, _)| plain)
            .or(ch.is_ascii().then_some(ch))
    };
    let ascii: String = name.to_lowercase().chars().filter_map(to_ascii).collect();

    let named = ascii.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let words = named.split(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

/// Finds the next literal, or the next text in single backticks.
fn next_markup(text: &str, mut at: usize) -> Option<Markup> {
    let from = at;
    loop {
        let start = at + text[at..].find('`')?;
        let ticks = if text[start..].starts_with("``") {
            "``"
        } else {
            "`"
        };
        let inside = &text[start + ticks.len()..];
        at = start + ticks.len();
        if inside.starts_with(char::is_whitespace) || text[..start].ends_with('\\') {
            continue;
        }

        let length = inside.find(ticks)?;
        let end = at + length + ticks.len();
        let (before, role) = split_role(&text[from..start]);
        let is_link = text[end..].starts_with('_');
        let is_code = role.is_empty() && !is_link || CODE_ROLES.split(' ').any(|name| name == role);
        return Some(Markup {
            span: from + before.len()..end,
            code: is_code.then(|| inside[..length].to_owned()),
        });
    }
}
