//! Writes what was printed into a document's text, and touches no other line.

use std::collections::BTreeMap;

use super::line::is_ellipsis;
use super::{Change, Difference};
use crate::{Document, Format, Problem, asciidoc, is_blank};

const BYTE_ORDER_MARK: char = '\u{feff}';
/// What a block's lines may be led by: indentation, and the marks of a quote.
const MARGIN: [char; 3] = [' ', '\t', '>'];
/// How a comment starts, or a directive of a site generator.
const REMARKS: [&str; 5] = ["# ", "<!--", "{% ", "{{<", "--8<--"];

/// The file's text with the differing lines rewritten. `source` is the text as it is saved, with
/// its byte order mark and line ends, which are kept. The differences must be of distinct outputs.
///
/// Fails where the new lines would be read as anything but output, such as a fence or a prompt,
/// and where a line that would go may be the author's own.
pub fn update(source: &str, format: Format, differences: &[Difference]) -> Result<String, Problem> {
    let separator = if source.contains('\n') { '\n' } else { '\r' };
    let lines: Vec<&str> = source.split_inclusive(separator).collect();
    let before = read(source, format);
    for difference in differences {
        require_only_output(&lines, &before, difference)?;
    }

    let reads_back = |text: &str, applied: &[Difference]| {
        let after = read(text, format);
        let changes = applied.iter().flat_map(|difference| &difference.changes);
        let added = changes
            .clone()
            .filter(|change| change.adds.is_some())
            .count();
        let removed = changes.filter(|change| change.removes).count();
        meaning(&after) == meaning(&before)
            && shown_lines(&after) + removed == shown_lines(&before) + added
    };

    let updated = rewrite(&lines, differences)?;
    if differences.is_empty() || reads_back(&updated, differences) {
        return Ok(updated);
    }

    let breaks =
        |alone: &&[Difference]| rewrite(&lines, alone).is_ok_and(|text| !reads_back(&text, alone));
    let culprit = &differences.chunks(1).find(breaks).unwrap_or(differences)[0];
    Err(culprit.problem("what was printed would end its block, or be read as a command"))
}

/// Fails if the lines that would be rewritten may be more than output.
fn require_only_output(
    lines: &[&str],
    document: &Document,
    difference: &Difference,
) -> Result<(), Problem> {
    let shown = &difference.shown;
    let problem = |line, message: &str| {
        let message = message.to_owned();
        Err(Problem { line, message })
    };

    // What a directive brings in or leaves out is unknown. One at the end is just past the output.
    let is_directive = |line: &usize| {
        let text = lines.get(line - 1).copied().unwrap_or_default();
        document.format == Format::AsciiDoc && asciidoc::is_directive(text)
    };
    if let Some(line) = (shown.lines.start..=shown.lines.end).find(is_directive) {
        return problem(line, "the output has an AsciiDoc directive");
    }

    let mut added = difference.changes.iter().flat_map(|change| &change.adds);
    if added.any(|text| is_ellipsis(text)) {
        return problem(
            shown.lines.start,
            "a printed line of dots would stand for any lines",
        );
    }

    let texts: Vec<&str> = shown.text.lines().collect();
    for change in difference.changes.iter().filter(|change| change.removes) {
        let line = shown.lines.start + change.at;
        let strays = &document.strays;
        if strays
            .binary_search_by_key(&line, |stray| stray.line)
            .is_ok()
        {
            return problem(line, "this line may be a command that lacks its prompt");
        }

        // Old git's status and a printed file have such lines too.
        let starts_remark = |text: &str| {
            REMARKS
                .iter()
                .any(|start| text.trim_start().starts_with(start))
        };
        let is_printed =
            shown.text.starts_with('#') || change.adds.as_deref().is_some_and(starts_remark);
        if starts_remark(texts[change.at]) && !is_printed {
            return problem(
                line,
                "this line may be a comment or markup rather than output",
            );
        }
    }
    Ok(())
}

fn read(source: &str, format: Format) -> Document {
    let line_end = if source.contains('\n') { "\r\n" } else { "\r" };
    format.read(
        &source
            .trim_start_matches(BYTE_ORDER_MARK)
            .replace(line_end, "\n"),
    )
}

fn shown_lines(document: &Document) -> usize {
    let shown = document.snippets.iter().flat_map(|snippet| &snippet.shown);
    shown.map(|shown| shown.lines.len()).sum()
}

/// What an update must leave as it is: the headings, and the scripts other than those that are
/// themselves found in shown output.
fn meaning(document: &Document) -> (Vec<String>, Vec<String>) {
    let mut scripts = Vec::new();
    let mut shown_until = 0;
    for snippet in &document.snippets {
        if snippet.line >= shown_until {
            scripts.push(snippet.script.clone());
        }
        if let Some(shown) = snippet.shown.last() {
            shown_until = shown.lines.end;
        }
    }

    let slugs = document.sections.iter().map(|section| section.slug.clone());
    (slugs.collect(), scripts)
}

/// The new text of one line of the file, and the lines that go in front of it.
#[derive(Default)]
struct LineEdit {
    added: Vec<String>,
    /// `Some(None)` removes the line.
    replacement: Option<Option<String>>,
}

fn rewrite(lines: &[&str], differences: &[Difference]) -> Result<String, Problem> {
    let mut edits: BTreeMap<usize, LineEdit> = BTreeMap::new();
    for difference in differences {
        let block = Block::new(lines, difference)?;
        for change in &difference.changes {
            let edit = edits.entry(block.first + change.at).or_default();
            if change.removes {
                edit.replacement = Some(block.replacement(change)?);
            } else {
                edit.added
                    .extend(change.adds.iter().map(|text| block.line(text, "")));
            }
        }
    }

    let mut text = String::new();
    let mut line_end = "\n";
    for index in 0..=lines.len() {
        let line = lines.get(index).copied().unwrap_or_default();
        let (content, own_end) = split_line_end(line);
        let edit = edits.remove(&index).unwrap_or_default();
        for added in edit.added {
            // After a last line that has no line end, the new last line has none either.
            if text.is_empty() || text.ends_with(['\n', '\r']) {
                text.extend([&added, line_end]);
            } else {
                text.extend([line_end, &added]);
            }
        }
        if let Some(content) = edit.replacement.unwrap_or_else(|| Some(content.to_owned())) {
            text.extend([&content, own_end]);
        }
        if !own_end.is_empty() {
            line_end = own_end;
        }
    }
    Ok(text)
}

fn split_line_end(line: &str) -> (&str, &str) {
    line.split_at(line.trim_end_matches(['\n', '\r']).len())
}

/// Where one piece of shown output lies in the file.
struct Block<'a> {
    difference: &'a Difference,
    shown: Vec<&'a str>,
    /// The index of its first line.
    first: usize,
    /// The file's lines from there on.
    source: &'a [&'a str],
    margin: &'a str,
}

impl<'a> Block<'a> {
    fn new(lines: &'a [&'a str], difference: &'a Difference) -> Result<Self, Problem> {
        let shown: Vec<&str> = difference.shown.text.lines().collect();
        let first = difference.shown.lines.start - 1;
        let source = lines
            .get(first..)
            .filter(|source| source.len() >= shown.len());
        let mut block = Self {
            difference,
            shown,
            first,
            source: source.ok_or_else(|| difference.problem("the document has changed"))?,
            margin: "",
        };

        // An empty block has only its closing fence to tell its margin by.
        block.margin = match block.shown.iter().position(|text| !is_blank(text)) {
            Some(index) => block.around(index)?.0,
            None => {
                let fence = block
                    .source
                    .get(block.shown.len())
                    .copied()
                    .unwrap_or_default();
                &fence[..fence.len() - fence.trim_start_matches(MARGIN).len()]
            }
        };
        Ok(block)
    }

    /// What the file has before and after a shown line: the margin, and perhaps a callout.
    fn around(&self, index: usize) -> Result<(&'a str, &'a str), Problem> {
        let (line, _) = split_line_end(self.source[index]);
        let shown = self.shown[index];
        let has_markup = || self.difference.problem("the output is mixed with markup");
        if is_blank(shown) {
            let is_empty = is_blank(line.trim_start_matches(MARGIN));
            return is_empty.then_some((self.margin, "")).ok_or_else(has_markup);
        }

        let around = [self.escaped(shown).as_str(), shown]
            .into_iter()
            .find_map(|text| {
                line.strip_suffix(text)
                    .map(|margin| (margin, ""))
                    .or_else(|| line.split_once(text))
            });
        let plain = around.filter(|(margin, _)| margin.trim_start_matches(MARGIN).is_empty());
        plain.ok_or_else(has_markup)
    }

    /// The new text of a line that is replaced or removed.
    fn replacement(&self, change: &Change) -> Result<Option<String>, Problem> {
        let (_, after) = self.around(change.at)?;
        let kept = if is_blank(after) { "" } else { after };
        Ok(match &change.adds {
            Some(text) => Some(self.line(text, kept)),
            None if kept.is_empty() => None,
            None => Some(self.line("", kept)),
        })
    }

    fn line(&self, text: &str, after: &str) -> String {
        let line = format!("{}{}{after}", self.margin, self.escaped(text));
        line.trim_end().to_owned()
    }

    fn escaped(&self, text: &str) -> String {
        if !self.difference.shown.in_html {
            return text.to_owned();
        }
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    }
}
