//! Compares the output that a document shows with what its commands printed, and rewrites it.
//!
//! `line` says when two lines are alike, `align` pairs the lines of two outputs, and `rewrite`
//! changes the document's text.

mod align;
mod ids;
mod line;
mod rewrite;
mod streams;

pub use ids::possible_ids;
pub use rewrite::update;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use crate::{Problem, Shown, is_blank};
use line::{PrintedLine, ShownLine};

/// What belongs to one run, and so may be anything in the document.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The run's own folders, each with what `update` writes in its place. One comes before any
    /// other that it lies in.
    pub paths: Vec<(String, &'static str)>,
    /// Those of the output's [`possible_ids`] that name an object of a repository.
    pub object_ids: HashSet<String>,
    /// Today, and the day that new commits are dated, as `YYYY-MM-DD`.
    pub days: Vec<String>,
    /// The names and addresses under which commits were made.
    pub authors: Vec<String>,
    /// What git wrote to standard error. Its place among the other lines is left to chance.
    pub stderr: String,
}

/// How a piece of shown output differs from what was printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub shown: Shown,
    /// In order, and at least one.
    changes: Vec<Change>,
    /// The printed lines with their wildcards, for each change that adds one.
    patterns: Vec<String>,
}

/// One line to replace, remove or add.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Change {
    /// The index of the shown line that goes, or that the new one goes in front of.
    at: usize,
    removes: bool,
    adds: Option<String>,
}

impl Shown {
    /// Whether some output would differ from it. None would from a lone `...`.
    pub fn can_differ(&self) -> bool {
        let mut filled = self.text.lines().filter(|text| !is_blank(text)).peekable();
        filled.peek().is_none() || !filled.all(line::is_ellipsis)
    }
}

/// `printed` is standard output and standard error together, as a terminal would get them.
pub fn compare(shown: &Shown, printed: &str, setting: &Setting) -> Option<Difference> {
    let shown_texts: Vec<&str> = shown.text.lines().collect();
    let filled = without_blank_ends(&shown_texts);
    let shown_lines: Vec<_> = shown_texts[filled.clone()]
        .iter()
        .map(|text| ShownLine::new(text))
        .collect();

    // A progress meter redraws its line, and only the last drawing stays.
    let printed_texts: Vec<&str> = printed.lines().map(last_drawing).collect();
    let printed_lines =
        PrintedLine::all(&printed_texts[without_blank_ends(&printed_texts)], setting);

    if align::matches(&shown_lines, &printed_lines) {
        return None;
    }
    let printed_lines = streams::interleave(&shown_lines, &printed_lines, &setting.stderr);

    let for_document = |index: usize| {
        let text = printed_lines[index].text.to_owned();
        let paths = setting.paths.iter();
        paths.fold(text, |text, (path, sample)| text.replace(path, sample))
    };
    let steps = align::steps(&shown_lines, &printed_lines);
    let added = steps.iter().filter_map(|step| step.printed);
    let patterns = added.map(|index| printed_lines[index].pattern().to_owned());
    let changes: Vec<_> = steps
        .iter()
        .map(|step| Change {
            at: filled.start + step.shown,
            removes: step.removes,
            adds: step.printed.map(for_document),
        })
        .collect();

    (!changes.is_empty()).then(|| Difference {
        shown: shown.clone(),
        changes,
        patterns: patterns.collect(),
    })
}

fn last_drawing(line: &str) -> &str {
    let text = line.trim_end();
    text.rsplit('\r').next().unwrap_or(text)
}

fn without_blank_ends(lines: &[&str]) -> Range<usize> {
    let start = lines.iter().position(|text| !is_blank(text)).unwrap_or(0);
    let end = lines.iter().rposition(|text| !is_blank(text));
    start..end.map_or(0, |last| last + 1)
}

impl Difference {
    /// The first document line that differs.
    pub fn line(&self) -> usize {
        self.shown.lines.start + self.changes[0].at
    }

    /// The shown text as `update` would leave it.
    pub fn fixed(&self) -> String {
        let mut lines: Vec<&str> = self.shown.text.lines().collect();
        for change in self.changes.iter().rev() {
            let removed = change.at..change.at + usize::from(change.removes);
            lines.splice(removed, change.adds.as_deref());
        }
        lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The printed lines that `update` would write.
    pub fn added_text(&self) -> String {
        let added = self
            .changes
            .iter()
            .filter_map(|change| change.adds.as_deref());
        added.flat_map(|line| [line, "\n"]).collect()
    }

    /// Whether two runs printed the same for one output, ids, dates and authors aside.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let place = |change: &Change| (change.at, change.removes, change.adds.is_some());
        let places = self.changes.iter().map(place);
        places.eq(other.changes.iter().map(place)) && self.patterns == other.patterns
    }

    fn problem(&self, message: &str) -> Problem {
        Problem {
            line: self.line(),
            message: message.to_owned(),
        }
    }
}

/// Each line that differs, with its number in the document.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<&str> = self.shown.text.lines().collect();
        for change in &self.changes {
            let line = self.shown.lines.start + change.at;
            if change.removes {
                writeln!(f, "line {line} shows:   {}", shown[change.at])?;
            }
            match &change.adds {
                Some(text) if change.removes => {
                    writeln!(f, "{:1$}printed: {text}", "", line.to_string().len() + 6)?
                }
                Some(text) => writeln!(f, "line {line} lacks:   {text}")?,
                None => {}
            }
        }
        Ok(())
    }
}
