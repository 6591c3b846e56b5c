//! The failure record that is appended to `STATE.md`.

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;
use samrun_core::text;
use samrun_sys::secrets::mask_text;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;
use std::time::SystemTime;

const FORMAT_VERSION: u32 = 1;
const MOST_ARTIFACTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub timestamp: String,
    /// `T-2`, `T-3` or `paused`.
    pub tier: String,
    pub phase: String,
    pub task: Option<String>,
    pub artifacts: Vec<String>,
    pub reason: String,
    pub action: String,
}

impl Record {
    pub fn masked(self) -> Self {
        Self {
            phase: mask_text(&self.phase),
            task: self.task.as_deref().map(mask_text),
            artifacts: self.artifacts.iter().map(|path| mask_text(path)).collect(),
            reason: mask_text(&self.reason),
            action: mask_text(&self.action),
            ..self
        }
    }

    /// A Markdown section with one line for each label, whatever the values hold.
    pub fn render(&self) -> String {
        let items = [
            ("Timestamp", inline(&self.timestamp)),
            ("Tier", inline(&self.tier)),
            ("Phase", inline(&self.phase)),
            ("Task", inline(self.task.as_deref().unwrap_or_default())),
            ("Artifacts modified", self.artifact_list()),
            ("Failure reason", inline(&joined(&self.reason))),
            ("Recovery action", inline(&joined(&self.action))),
        ];
        let mut section =
            format!("## Failure record\n\n<!-- samrun record, format {FORMAT_VERSION} -->\n\n");
        section.extend(items.map(|(label, value)| format!("- {label}: {value}\n")));
        section
    }

    fn artifact_list(&self) -> String {
        let shown = self
            .artifacts
            .iter()
            .take(MOST_ARTIFACTS)
            .map(|path| code_span(path));
        let list = shown.collect::<Vec<_>>().join(", ");
        match self.artifacts.len() {
            0 => "none".to_owned(),
            1..=MOST_ARTIFACTS => list,
            all => format!("{list} and {} more", all - MOST_ARTIFACTS),
        }
    }
}

/// The text of a state file without the records that were appended to it.
pub fn without_records(text: &str) -> String {
    static RECORD: LazyLock<Regex> = LazyLock::new(|| {
        let section = r"\n*## Failure record\n\n<!-- samrun record, format \d+ -->\n(?:\n- .*){7}";
        Regex::new(section).expect("it is a regex")
    });
    RECORD.replace_all(text, "").into_owned()
}

fn joined(prose: &str) -> String {
    prose
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The text as it is where Markdown gives it no meaning, and else as a code span.
pub(crate) fn inline(value: &str) -> String {
    let inert = |ch: char| ch.is_alphanumeric() || " _-./,:;()'\"=+@%?!#".contains(ch);
    let mut words = value.split(|ch: char| !ch.is_alphanumeric() && ch != '_');
    // An underscore is emphasis only at the edge of a word.
    let emphasis = words.any(|word| word.starts_with('_') || word.ends_with('_'));
    if value.trim().is_empty() {
        "none".to_owned()
    } else if value.chars().all(inert) && !emphasis {
        value.trim().to_owned()
    } else {
        code_span(value)
    }
}

fn code_span(value: &str) -> String {
    // Editors break lines at these two, which are not control characters.
    let value = text::one_line(value)
        .replace('\u{2028}', r"\u{2028}")
        .replace('\u{2029}', r"\u{2029}");
    let longest_run = value.split(|ch| ch != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 || value.is_empty() {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{value}{pad}{fence}")
}

/// The bytes to append to a `STATE.md` that holds `existing`, in its encoding and line ends.
pub fn appendix_for(existing: &[u8], record: &Record) -> Vec<u8> {
    let encoding = Encoding::of(existing);
    let before = encoding.decode_lossy(existing);
    let line_end = match before.rfind('\n') {
        Some(at) if before[..at].ends_with('\r') => "\r\n",
        None if before.contains('\r') => "\r",
        _ => "\n",
    };
    let before = before
        .trim_start_matches('\u{FEFF}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");

    let mut added = String::new();
    if !before.is_empty() && !before.ends_with('\n') {
        added.push('\n');
    }
    if let Some(closer) = closer_of_open_block(&before) {
        added += &format!("{closer}\n\n");
    } else if !before.is_empty() && !before.ends_with("\n\n") {
        added.push('\n');
    }
    added += &record.render();
    encoding.encode(&added.replace('\n', line_end), existing.len())
}

/// The line that ends a fence or an HTML block which would swallow whatever follows `before`.
fn closer_of_open_block(before: &str) -> Option<String> {
    let probed = format!("{before}\n\n# probe\n");
    let (event, range) = Parser::new(&probed)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(_)))
        .last()?;
    let block = probed[range].trim_start();
    match event {
        Event::Start(Tag::CodeBlock(_)) => {
            let mark = block.chars().next()?;
            Some(block.chars().take_while(|&ch| ch == mark).collect())
        }
        Event::Start(Tag::HtmlBlock) => {
            let marks = [("<!--", "-->"), ("<?", "?>"), ("<![", "]]>"), ("<!", ">")];
            let closer = marks.iter().find(|(opener, _)| block.starts_with(opener));
            let tag = || block.chars().skip(1).take_while(char::is_ascii_alphabetic);
            Some(closer.map_or_else(
                || format!("</{}>", tag().collect::<String>().to_lowercase()),
                |(_, closer)| (*closer).to_owned(),
            ))
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16 { big_endian: bool },
}

impl Encoding {
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Self::Utf16 { big_endian: false },
            [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Self::Utf16 { big_endian: true },
            _ => Self::Utf8,
        }
    }

    /// Never fails, since a damaged `STATE.md` must still get its record.
    fn decode_lossy(self, bytes: &[u8]) -> String {
        let Self::Utf16 { big_endian } = self else {
            return String::from_utf8_lossy(bytes).into_owned();
        };
        let unit = if big_endian {
            u16::from_be_bytes
        } else {
            u16::from_le_bytes
        };
        let (pairs, odd) = bytes.as_chunks();
        let units = pairs
            .iter()
            .copied()
            .map(unit)
            .chain(odd.iter().map(|_| 0xFFFD));
        String::from_utf16_lossy(&units.collect::<Vec<_>>())
    }

    /// The bytes of `added` when they start at `offset` in the file.
    fn encode(self, added: &str, offset: usize) -> Vec<u8> {
        let Self::Utf16 { big_endian } = self else {
            return added.as_bytes().to_vec();
        };
        let pair = if big_endian {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        };
        let padding = std::iter::repeat_n(0, offset % 2);
        padding.chain(added.encode_utf16().flat_map(pair)).collect()
    }
}

/// The time in RFC 3339, in UTC, to the second.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
