//! When a shown line and a printed one are alike.
//!
//! What changes from run to run becomes a wildcard in the printed line: object ids, the dates of
//! commits, authors and the run's own folders. The lines of a diff's hunk have none, since they are
//! the files' own text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Setting, ids};

/// Private-use characters. This one replaces a person in both lines.
const PERSON: char = '\u{e000}';
/// These are only in a printed line, and match a part of the shown one.
const ANY_ID: char = '\u{e001}';
const ANY_DATE: char = '\u{e002}';
const ANY_TEXT: char = '\u{e003}';
const ANY_PATH: char = '\u{e004}';

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Git's default date format, then RFC 2822, ISO 8601, raw and relative.
const DATE_FORMATS: &str = r"(?x-u:
      \b [A-Z][a-z]{2} \x20 [A-Z][a-z]{2} \x20+ \d{1,2} \x20 \d\d:\d\d:\d\d \x20 \d{4} (?: \x20 [+-]\d{4})?
    | \b [A-Z][a-z]{2}, \x20 \d{1,2} \x20 [A-Z][a-z]{2} \x20 \d{4} \x20 \d\d:\d\d:\d\d \x20 [+-]\d{4}
    | \b (?<day> \d{4}-\d\d-\d\d) (?: [T\x20] \d\d:\d\d:\d\d (?: Z | \x20? [+-]\d\d:?\d\d)?)?
    | \b \d{9,10} \x20 [+-]\d{4} \b
    | \b (?: \d+ \x20 years?, \x20)? \d+ \x20 (?: second|minute|hour|day|week|month|year)s? \x20 ago \b
)";
static DATE: LazyLock<Regex> = LazyLock::new(|| regex(DATE_FORMATS));
static LEADING_DATE: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^{DATE_FORMATS}")));
/// These three also match behind the lines of `--graph`.
static DATE_HEADER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[ |*/\\]*(Author|Commit|Tagger)?Date: "));
static PERSON_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^([ |*/\\]*(?:Author:|Commit:|Committer:|Tagger:|From:|Signed-off-by:|author|committer|tagger)) +[^<>]+<[^<>]*>",
    )
});
/// The refs that `git log` prints beside an id, but only on a terminal.
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^([ |*/\\]*(?:commit )?[0-9a-f]{6,64}) \([^()]+\)"));
/// The name, the date and their padding in a line of `git blame`.
static BLAMED: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"^(\^?[0-9a-f]{{6,64}} [^(]*\()[^()]*{DATE_FORMATS} +(?<line>\d+\))"
    ))
});

pub(super) fn is_ellipsis(line: &str) -> bool {
    matches!(line.trim(), "..." | "…" | "[...]" | "[…]" | "(...)")
}

fn mask_people(line: &str) -> String {
    let line = PERSON_HEADER.replace(line, format!("$1 {PERSON}"));
    BLAMED
        .replace(&line, format!("${{1}}{PERSON} $line"))
        .into_owned()
}

/// Files are full of ISO dates, so one is a wildcard only where it is a commit's or the run's.
fn mask_dates(line: &str, setting: &Setting) -> String {
    let is_about_commit = line.contains(ANY_ID) || DATE_HEADER.is_match(line);
    let masked = DATE.replace_all(line, |date: &Captures| match date.name("day") {
        Some(day) if !is_about_commit && !setting.days.iter().any(|own| own == day.as_str()) => {
            date[0].to_owned()
        }
        _ => ANY_DATE.to_string(),
    });
    masked.into_owned()
}

/// A line of output in a document. It is masked once, since it is compared with many printed lines.
pub(super) struct ShownLine<'a> {
    pub text: &'a str,
    pub is_ellipsis: bool,
    masked: String,
    undecorated: String,
}

impl<'a> ShownLine<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim_end();
        let masked = mask_people(text);
        Self {
            text,
            is_ellipsis: is_ellipsis(text),
            undecorated: DECORATION.replace(&masked, "$1").into_owned(),
            masked,
        }
    }
}

/// A line that the command really printed, masked in the same way.
#[derive(Clone)]
pub(super) struct PrintedLine<'a> {
    pub text: &'a str,
    /// `None` for a line of a hunk.
    masked: Option<String>,
}

impl<'a> PrintedLine<'a> {
    pub fn all(texts: &[&'a str], setting: &Setting) -> Vec<Self> {
        let mut lines = Vec::with_capacity(texts.len());
        let mut in_hunk = false;
        for &text in texts {
            // An empty line of context has lost its space.
            let continues_hunk = text.is_empty() || text.starts_with([' ', '+', '-', '\\']);
            in_hunk = text.starts_with("@@") || in_hunk && continues_hunk;

            let is_content = in_hunk && !text.contains("Subproject commit ");
            let masked = (!is_content).then(|| mask_printed(text, setting));
            lines.push(Self { text, masked });
        }
        lines
    }

    /// The text with its wildcards, which is the same in every run.
    pub fn pattern(&self) -> &str {
        self.masked.as_deref().unwrap_or(self.text)
    }

    pub fn is_like(&self, shown: &ShownLine) -> bool {
        match &self.masked {
            None => fits(self.text, shown.text),
            Some(masked) => fits(masked, &shown.masked) || fits(masked, &shown.undecorated),
        }
    }
}

fn mask_printed(text: &str, setting: &Setting) -> String {
    let mut text = text.to_owned();
    for (path, _) in &setting.paths {
        text = text.replace(path, &ANY_PATH.to_string());
    }

    text = ids::replace(&mask_people(&text), &setting.object_ids, ANY_ID);
    text = mask_dates(&text, setting);
    for author in &setting.authors {
        text = text.replace(author, &ANY_TEXT.to_string());
    }
    text
}

/// Whether a shown line is the printed one. A printed tab matches any run of blanks, since a
/// terminal or an editor will have turned it into spaces.
fn fits(printed: &str, shown: &str) -> bool {
    const SPECIAL: [char; 5] = ['\t', ANY_ID, ANY_DATE, ANY_TEXT, ANY_PATH];
    const BLANKS: [char; 2] = [' ', '\t'];

    // Each way in which the shown line can go on after the pieces so far, the longest first.
    let mut rests = vec![shown];
    for piece in printed.split_inclusive(SPECIAL) {
        let literal = piece.trim_end_matches(SPECIAL);
        rests = rests
            .iter()
            .filter_map(|rest| rest.strip_prefix(literal))
            .collect();

        let special = piece[literal.len()..].chars().next();
        match special {
            Some('\t') => {
                rests.retain(|rest| rest.starts_with(BLANKS));
                rests.dedup_by_key(|rest| rest.trim_start_matches(BLANKS).len());
                rests = rests
                    .iter()
                    .flat_map(|rest| tails(rest, |c| BLANKS.contains(&c)))
                    .collect();
            }
            Some(ANY_ID) => rests = rests.into_iter().filter_map(ids::strip).collect(),
            Some(ANY_DATE) => {
                rests = rests
                    .iter()
                    .filter_map(|rest| Some(&rest[LEADING_DATE.find(rest)?.end()..]))
                    .collect();
            }
            Some(wildcard) => {
                let longest = rests
                    .iter()
                    .find(|rest| wildcard == ANY_TEXT || is_path(rest));
                rests = longest
                    .into_iter()
                    .flat_map(|rest| tails(rest, |_| true))
                    .collect();
            }
            None => {}
        }
    }
    rests.contains(&"")
}

/// What is left of a text after one, two or more of its leading characters that `skips` accepts.
fn tails(text: &str, skips: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let skipped = text.char_indices().take_while(move |&(_, ch)| skips(ch));
    skipped.map(|(at, ch)| &text[at + ch.len_utf8()..])
}

fn is_path(text: &str) -> bool {
    text.starts_with(['/', '~', '.', '<', '$']) || text.get(1..2) == Some(":")
}
