//! When a shown line and a printed one are alike.
//!
//! Ids, dates and authors are masked in both. The lines of a diff's hunk are not, since they are
//! the files' own text, in which a changed number or date is the very thing being shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Setting;

/// Private-use characters that stand for what is set aside.
const ID: &str = "\u{e000}";
const ASIDE: &str = "\u{e001}";
/// These two are only in a printed line, and match a stretch of the shown one.
const ANY_TEXT: char = '\u{e002}';
const ANY_PATH: char = '\u{e003}';

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Git's default date format, then RFC 2822, ISO 8601, raw and relative.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x-u)
          \b [A-Z][a-z]{2} \x20 [A-Z][a-z]{2} \x20+ \d{1,2} \x20 \d\d:\d\d:\d\d \x20 \d{4} (\x20 [+-]\d{4})?
        | \b [A-Z][a-z]{2}, \x20 \d{1,2} \x20 [A-Z][a-z]{2} \x20 \d{4} \x20 \d\d:\d\d:\d\d \x20 [+-]\d{4}
        | \b \d{4}-\d\d-\d\d ([T\x20] \d\d:\d\d:\d\d (Z | \x20? [+-]\d\d:?\d\d)?)?
        | \b \d{9,10} \x20 [+-]\d{4} \b
        | \b (\d+ \x20 years?, \x20)? \d+ \x20 (second|minute|hour|day|week|month|year)s? \x20 ago \b",
    )
});
/// A header that names a person, also behind the lines of `--graph`.
static PERSON: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^([ |*/\\]*(?:Author:|Commit:|Committer:|Tagger:|From:|Signed-off-by:|author|committer|tagger)) +[^<>]+<[^<>]*>",
    )
});
/// The name and its padding in a line of `git blame`, once the id and the date are masked.
static BLAMED: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"^(\^?{ID}[^(]*\()[^()]*{ASIDE} +")));
static HEX: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)\b(g?)([0-9a-f]{6,64})\b"));
/// The refs that `git log` prints beside an id, but only on a terminal.
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"^([ |*/\\]*(?:commit )?{ID}) \([^()]+\)")));

pub(super) fn is_ellipsis(line: &str) -> bool {
    matches!(line.trim(), "..." | "…" | "[...]" | "[…]" | "(...)")
}

pub(super) fn mask(line: &str) -> String {
    let line = PERSON.replace(line, format!("$1 {ASIDE}"));
    let line = DATE.replace_all(&line, ASIDE);
    let line = HEX.replace_all(&line, |found: &Captures| {
        let hex = found.get(2).expect("the group always takes part");
        if is_id(&line[..hex.start()], hex.as_str(), &line[hex.end()..]) {
            format!("{}{ID}", &found[1])
        } else {
            found[0].to_owned()
        }
    });
    BLAMED
        .replace(&line, format!("${{1}}{ASIDE} "))
        .into_owned()
}

/// Digits alone may be a count or a mode, and letters alone a word, so those are ids only where
/// git puts one. The id of nothing, all zeros, says that a file or a ref is new or gone.
fn is_id(before: &str, hex: &str, after: &str) -> bool {
    let digits = hex.bytes().filter(u8::is_ascii_digit).count();
    if hex.bytes().all(|byte| byte == b'0') {
        return false;
    }
    if 0 < digits && digits < hex.len() || hex.len() >= 40 {
        return true;
    }

    let starts_line = before
        .trim_start_matches([' ', '|', '*', '/', '\\', '^', '+', '-'])
        .is_empty();
    let leads = [
        "..", "commit ", " at ", "was ", "onto ", "apply ", ": ", "-g",
    ];
    hex.len() >= 7
        && (starts_line && after.starts_with(' ')
            || leads.iter().any(|lead| before.ends_with(lead))
            || after.starts_with("..")
            || after.starts_with(']')
            || hex.len() == 7 && before.ends_with(' ') && after.starts_with(' '))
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
        let masked = mask(text);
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

    pub fn is_like(&self, shown: &ShownLine) -> bool {
        match &self.masked {
            None => fits(self.text, shown.text),
            Some(masked) => fits(masked, &shown.masked) || fits(masked, &shown.undecorated),
        }
    }
}

fn mask_printed(text: &str, setting: &Setting) -> String {
    let mut text = text.to_owned();
    for path in &setting.work_paths {
        text = text.replace(path, &ANY_PATH.to_string());
    }

    text = mask(&text);
    for author in &setting.authors {
        text = text.replace(author, &ANY_TEXT.to_string());
    }
    text
}

/// Whether a shown line is the printed one. A printed tab matches any run of blanks, since a
/// terminal or an editor will have turned it into spaces.
fn fits(printed: &str, shown: &str) -> bool {
    const SPECIAL: [char; 3] = ['\t', ANY_TEXT, ANY_PATH];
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
    let skipped = text
        .char_indices()
        .take_while(move |&(_, letter)| skips(letter));
    skipped.map(|(at, letter)| &text[at + letter.len_utf8()..])
}

fn is_path(text: &str) -> bool {
    text.starts_with(['/', '~', '.', '<', '$']) || text.get(1..2) == Some(":")
}
