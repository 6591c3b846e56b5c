//! Tells placeholders from shell syntax that looks like them.

use crate::Span;
use crate::shell::{Item, is_name_byte};

const MAX_LENGTH: usize = 120;
/// A word in capitals is a placeholder if it ends in one of these, as `COMMIT_SHA` does.
const CAPITALS: &str = "BASE BRANCH BRANCHNAME COMMIT COMMITISH COMMITS DIR DIRECTORY EMAIL FILE \
    FILENAME FILES FOLDER HASH ID MESSAGE MSG N NAME NUMBER PATH PATHS PATHSPEC PATTERN RANGE REF \
    REMOTE REPO REPOSITORY REV REVISION SHA TAG TAGNAME UPSTREAM URL";

/// Text that is spelled like a placeholder. Whether it is one can depend on its command.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub span: Span,
    /// It has no other reading, whatever the command.
    certain: bool,
}

/// The candidate that starts at `at`, if any.
pub(crate) fn candidate(text: &[u8], at: usize, quoted: bool) -> Option<Candidate> {
    if !matches!(text.get(at)?, b'<' | b'{' | b'[' | b'n' | b'A'..=b'Z') {
        return None;
    }
    let before = &text[..at];
    let rest = &text[at..text.len().min(at + MAX_LENGTH)];
    let (length, certain) = match rest {
        [b'<', ..] => (angles(before, rest, quoted)?, true),
        [b'{', b'{', ..] => (double_braces(rest)?, true),
        [b'{', ..] => (braces(before, rest)?, false),
        [b'[', ..] if !quoted => {
            let length = brackets(before, rest)?;
            (length, rest[..length].iter().any(|b| b" <|".contains(b)))
        }
        _ if is_count(before, rest) => (1, true),
        _ if !quoted => (capitals(before, rest)?, false),
        _ => return None,
    };
    // In quotes, other programs have their own use for all of these, unless it is all there is.
    let whole = matches!(before.last(), Some(b'"' | b'\'')) && rest.get(length) == before.last();
    Some(Candidate {
        span: at..at + length,
        certain: certain && (whole || !quoted),
    })
}

impl Candidate {
    /// Decides, knowing the command that holds it.
    pub fn confirm(&self, text: &str, item: &Item, runs_git: bool) -> bool {
        let word = |span: &Span| &text[span.clone()];
        let written = word(&self.span);
        let program = item.words.first().map(word);
        if program == Some("xargs") {
            let options = &item.words[..item.words.len().min(8)];
            let declared = options.windows(2).any(|pair| {
                let name = word(&pair[0]).strip_prefix("-I");
                name.map(|name| {
                    if name.is_empty() {
                        word(&pair[1])
                    } else {
                        name
                    }
                }) == Some(written)
            });
            if declared {
                return false;
            }
        }
        if matches!(program, Some("awk" | "gawk" | "sed" | "jq" | "perl" | "tr")) {
            let quoted = text[..self.span.start].ends_with(['\'', '"']);
            return self.certain && !quoted;
        }
        let is_argument = item
            .words
            .first()
            .is_some_and(|first| first.end <= self.span.start);
        self.certain || is_argument && (runs_git || program == Some("cd"))
    }
}

/// A placeholder without its brackets: `base` for `<base>`, `[<base>]` or `{{base}}`.
pub(crate) fn name(mut text: &str) -> &str {
    while let [b'<', .., b'>'] | [b'[', .., b']'] | [b'{', .., b'}'] = text.as_bytes() {
        text = text[1..text.len() - 1].trim();
    }
    text
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

/// `<sha>`, but not `<in >out`, `<in 2>&1`, `<%ae>`, `<a@b.c>` in quotes, or markup.
fn angles(before: &[u8], rest: &[u8], quoted: bool) -> Option<usize> {
    let close = 1 + rest[1..]
        .iter()
        .position(|b| b"<>\n;&$`\"'\\%=".contains(b))?;
    let (inner, after) = (&rest[1..close], &rest[close + 1..]);
    let has = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).any(|window| window == part);
    if rest[close] != b'>' || !starts_name(*inner.first()?) || inner.ends_with(b" ") {
        return None;
    }
    let other = if quoted {
        inner.contains(&b'@') && !has(inner, b"@{")
            || before
                .last()
                .is_some_and(|&b| b.is_ascii_alphanumeric() || b"\\?".contains(&b))
            || has(inner, b"://")
            || has(after, b"</")
    } else {
        let redirects_errors = inner.ends_with(b" 2")
            && (inner.contains(&b'.') || after.first().is_some_and(|b| b"/\"$".contains(b)));
        redirects_errors
            || has(inner, b" |")
            || after.first().is_some_and(u8::is_ascii_alphanumeric)
            || matches!(after, [b'&', b'0'..=b'9' | b'-', ..])
            || after.starts_with(b"/dev/")
            || after.starts_with(b">")
    };
    (!other).then_some(close + 1)
}

/// `{{x}}`, but not the `{{.Id}}` of a Go template or the expansion `{{a,b},c}`.
fn double_braces(rest: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let close = rest.iter().take_while(|&&b| b != b'\n').position(|&byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0 || depth > 3
    })?;
    let inner = rest[2..=close].strip_suffix(b"}}")?.trim_ascii();
    let template = inner
        .windows(2)
        .any(|pair| pair[0] == b' ' && pair[1] == b'.')
        && !inner.ends_with(b"...")
        || matches!(inner, [b'.', b'A'..=b'Z', ..] | b"." | b"end" | b"");
    (!template && !inner.contains(&b'$') && !inner.starts_with(b"{")).then_some(close + 1)
}

/// `{N}`, but not `{a,b}`, `{1..3}`, `@{u}` or `^{tree}`.
fn braces(before: &[u8], rest: &[u8]) -> Option<usize> {
    let length = rest[1..]
        .iter()
        .take_while(|&&b| is_name_byte(b) || b == b'-')
        .count();
    let named = length > 0 && starts_name(rest[1]) && rest.get(1 + length) == Some(&b'}');
    let syntax = before.last().is_some_and(|b| b"@^$%{".contains(b));
    (named && !syntax).then_some(length + 2)
}

/// `[commit ID]`, but not a test, a subscript or a glob such as `*.[ch]` or `[a-z]*`.
fn brackets(before: &[u8], rest: &[u8]) -> Option<usize> {
    let starts = before.last().is_none_or(|b| b" \t\n=/:~".contains(b)) || before.ends_with(b"..");
    let first = *rest.get(1)?;
    if !starts || !(starts_name(first) || b"-<".contains(&first)) {
        return None;
    }
    let mut depth = 0;
    let close = rest
        .iter()
        .take_while(|b| !b"\n;&$`\"'".contains(b))
        .position(|&byte| {
            depth += i32::from(byte == b'[') - i32::from(byte == b']');
            depth == 0
        })?;
    let (inner, after) = (&rest[1..close], &rest[close + 1..]);
    let ranges = inner.len() % 3 == 0 && inner.chunks(3).all(|range| range[1] == b'-');
    let ends =
        after.first().is_none_or(|b| b" \t\n;&|)`:/~^".contains(b)) || after.starts_with(b"..");
    (ends && !ranges).then_some(close + 1)
}

/// The `N` of `HEAD~N` or `stash@{N}`.
fn is_count(before: &[u8], rest: &[u8]) -> bool {
    let ancestor = matches!(before, [.., b, b'~'] if is_name_byte(*b) || b">}]@".contains(b));
    matches!(rest[0], b'N' | b'n')
        && (ancestor && !rest.get(1).is_some_and(|&b| is_name_byte(b))
            || before.ends_with(b"@{") && rest.get(1) == Some(&b'}'))
}

/// `PATH` or `COMMIT_SHA`, but not `HEAD`, `README`, `FILE.md` or `PATH=`.
fn capitals(before: &[u8], rest: &[u8]) -> Option<usize> {
    if !before.last().is_some_and(|b| b" \t\n=/:~".contains(b)) && !before.ends_with(b"..") {
        return None;
    }
    let length = rest
        .iter()
        .take_while(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        .count();
    let (word, after) = (str::from_utf8(&rest[..length]).ok()?, &rest[length..]);
    let ends =
        after.first().is_none_or(|b| b" \t\n;&|)`:/~^".contains(b)) || after.starts_with(b"..");
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let last = stem.rsplit('_').next()?;
    let known = ends && !word.starts_with("GIT_") && CAPITALS.split(' ').any(|name| name == last);
    known.then_some(length)
}
