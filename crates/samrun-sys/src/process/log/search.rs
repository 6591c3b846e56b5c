//! Searches a log a part at a time, so that output of any size takes little memory.

use super::{BLOCK, END_BYTES, Log, NOTE, read};
use crate::secrets;
use regex::bytes::Regex;
use samrun_core::Result;
use samrun_core::classify::Printed;
use samrun_core::error::Cannot;
use samrun_core::value::Pattern;
use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

/// A regex sees this much at a time, and each view overlaps the last by a quarter.
const WINDOW: u64 = 4 << 20;
const QUOTE_BYTES: usize = 300;

impl Log<'_> {
    pub fn matches(&self, span: &Range<u64>, pattern: &Pattern) -> Result<bool> {
        let (file, span) = self.original(span);
        let found = matching_lines(file, &span, pattern, as_written);
        Ok(found.cannot("read", &self.path)?.is_some())
    }

    /// The last line of this part that holds a match, looking no further back than one view.
    pub(crate) fn last_line_matching(&self, span: &Range<u64>, regex: &Regex) -> Option<String> {
        let start = span.start.max(span.end.saturating_sub(WINDOW));
        let view = read(&self.file, start..span.end).ok()?;
        let line = view
            .rsplit(|byte| *byte == b'\n')
            .find(|line| !line.starts_with(NOTE.as_bytes()) && regex.is_match(line))?;
        Some(String::from_utf8_lossy(&line[..line.len().min(QUOTE_BYTES)]).into_owned())
    }

    /// A command's part of the log, for the `classify` rules to read.
    pub fn printed<'b>(&'b self, span: &'b Range<u64>) -> impl Printed {
        Part { log: self, span }
    }
}

struct Part<'a, 'b> {
    log: &'b Log<'a>,
    span: &'b Range<u64>,
}

impl Printed for Part<'_, '_> {
    fn matching_lines(&self, pattern: &Pattern, tail: Option<u32>) -> Result<Option<String>> {
        let (file, mut span) = self.log.original(self.span);
        if let Some(lines) = tail {
            span = last_lines(file, &span, lines).cannot("read", &self.log.path)?;
        }

        // A rule is written from what a terminal shows, unless it names a colour's code itself.
        let found = match matching_lines(file, &span, pattern, without_colours) {
            Ok(None) => matching_lines(file, &span, pattern, as_written),
            found => found,
        };
        found.cannot("read", &self.log.path)
    }

    fn last_lines(&self, lines: u32) -> Result<String> {
        let Range { start, end } =
            last_lines(&self.log.file, self.span, lines).cannot("read", &self.log.path)?;
        let bytes = self
            .log
            .bytes(&(start.max(end.saturating_sub(WINDOW))..end))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn as_written(output: &[u8]) -> Cow<'_, [u8]> {
    output.into()
}

/// Also without a terminal's other codes, such as those of links and of the cursor.
fn without_colours(output: &[u8]) -> Cow<'_, [u8]> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let code = r"(?-u)\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])";
        Regex::new(code).expect("it is a regex")
    });
    CODE.replace_all(output, b"")
}

/// The whole lines that hold the first match in this part.
fn matching_lines(
    file: &File,
    span: &Range<u64>,
    pattern: &Pattern,
    text_of: fn(&[u8]) -> Cow<[u8]>,
) -> io::Result<Option<String>> {
    let mut start = span.start;
    loop {
        let end = span.end.min(start + WINDOW);
        let bytes = read(file, start..end)?;
        let view = text_of(&bytes);
        // A view's edges are not the output's: search from one byte in, and trust no match that
        // reaches a cut. The next view sees that place whole.
        let found = pattern
            .0
            .find_at(&view, view.len().min(usize::from(start != span.start)));
        if let Some(found) = found
            && (end == span.end || found.end() < view.len() || found.len() as u64 > WINDOW / 4)
        {
            return Ok(Some(lines_around(&view, found.range())));
        }
        if end == span.end {
            return Ok(None);
        }
        start = end - WINDOW / 4 - 1;
    }
}

/// The place of this part's last lines, as `tail` counts them.
fn last_lines(file: &File, span: &Range<u64>, lines: u32) -> io::Result<Range<u64>> {
    let mut left = lines;
    // The last byte belongs to the last line, also where it is a line end.
    let mut end = span.end.saturating_sub(1);

    while end > span.start {
        let start = span.start.max(end.saturating_sub(BLOCK));
        for at in memchr::memrchr_iter(b'\n', &read(file, start..end)?) {
            if left <= 1 {
                return Ok(start + at as u64 + 1..span.end);
            }
            left -= 1;
        }
        end = start;
    }
    Ok(span.clone())
}

/// Widens a match to whole lines. Of a long line it takes only what is near the match, and masks that.
fn lines_around(text: &[u8], found: Range<usize>) -> String {
    let line_start = memchr::memrchr(b'\n', &text[..found.start]).map_or(0, |at| at + 1);
    let last = found.end.saturating_sub(1).max(found.start);
    let line_end = memchr::memchr(b'\n', &text[last..]).map_or(text.len(), |at| last + at);

    let start = line_start.max(found.start.saturating_sub(QUOTE_BYTES / 2));
    let end = line_end.min(found.start + END_BYTES as usize);
    let near = secrets::mask_part(
        &text[line_start..line_end],
        start - line_start..end - line_start,
    );
    String::from_utf8_lossy(&near).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_sees_the_text_that_a_terminal_shows() {
        let dir = tempfile::tempdir().unwrap();
        for (output, rule) in [
            ("\x1b[1;31mFAILED\x1b[0m login\n", "^FAILED login$"),
            ("\x1b[38:5:9mFAILED\x1b(B\x1b[m\x1b[K login", "FAILED login"),
            ("FAILED \x1b]8;;file:///a\x1b\\login\x1b]8;;\x07", "D login"),
            ("\x1b[31mFAILED", r"\x1b\[31mFAILED"),
        ] {
            let mut log = Log::create(&dir.path().join("log"), None).unwrap();
            log.write(output.as_bytes()).unwrap();
            let span = 0..log.end().unwrap();
            let pattern = Pattern::new(rule).unwrap();
            let line = log.printed(&span).matching_lines(&pattern, None).unwrap();
            assert!(line.is_some(), "{rule}");
        }
    }

    #[test]
    fn a_regex_matches_across_a_view_and_not_at_its_edge() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = Log::create(&dir.path().join("log"), None).unwrap();
        log.write(&vec![b'.'; WINDOW as usize - 5]).unwrap();
        log.write(b"reset by peer\n").unwrap();
        let span = 0..log.end().unwrap();
        let matches = |regex: &str| {
            log.matches(&span, &serde_json::from_value(regex.into()).unwrap())
                .unwrap()
        };
        assert!(matches("reset by peer$"));
        assert!(!matches("reset$"));
    }
}
