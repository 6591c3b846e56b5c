//! YAML within budgets, read as leniently as agent tools read it: a value that only lacks its
//! quotes is taken as text.

use samrun_core::text::{DATA_LIMIT, NESTING_LIMIT};
use samrun_sys::durable::size;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;

const MOST_ALIASES: usize = 1_000;
const MOST_ALIASED_EVENTS: usize = 50_000;
/// Bounds the search for values to quote, each try being a parse of one entry.
const MOST_TRIES: usize = 200;

/// A document, and the entries that had to be quoted for it to parse.
pub struct Yaml {
    pub value: Value,
    pub quoted: Vec<Quoted>,
}

/// An entry that parses only with its value quoted.
pub struct Quoted {
    pub line: usize,
    /// None for an item of a list.
    pub key: Option<String>,
    /// The entry as it should be written.
    pub entry: String,
}

/// Why a text was not read. The line counts from the start of that text.
pub struct Fault {
    pub line: usize,
    pub message: String,
    pub over_limit: bool,
}

pub fn parse(source: &str) -> Result<Yaml, Fault> {
    if source.len() as u64 > DATA_LIMIT {
        let message = format!("its size is over the limit of {}", size(DATA_LIMIT));
        return Err(Fault {
            line: 1,
            message,
            over_limit: true,
        });
    }

    let fault = match parse_exactly(source) {
        Ok(value) => {
            return Ok(Yaml {
                value,
                quoted: Vec::new(),
            });
        }
        Err(fault) if fault.over_limit => return Err(fault),
        Err(fault) => fault,
    };

    let (fixed, quoted) = quote_values(source);
    if quoted.is_empty() {
        return Err(fault);
    }
    Ok(Yaml {
        value: parse_exactly(&fixed)?,
        quoted,
    })
}

fn parse_exactly(source: &str) -> Result<Value, Fault> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: NESTING_LIMIT,
            max_aliases: MOST_ALIASES,
            max_nodes: DATA_LIMIT as usize,
            max_total_scalar_bytes: 4 * DATA_LIMIT as usize,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: MOST_ALIASED_EVENTS,
        },
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };

    serde_saphyr::from_str_with_options(source, options).map_err(|error| {
        let line = error
            .location()
            .map_or(1, |location| location.line().max(1) as usize);
        let rendered = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let limit = exceeded_limit(&error, &rendered);

        // The parser's own position counts from the block, not from the file.
        let cause = rendered
            .split(" at line ")
            .next()
            .unwrap_or_default()
            .chars()
            .take(200);
        Fault {
            line,
            over_limit: limit.is_some(),
            message: limit.unwrap_or_else(|| cause.collect()),
        }
    })
}

fn exceeded_limit(error: &serde_saphyr::Error, rendered: &str) -> Option<String> {
    use serde_saphyr::Error;
    let nesting = || format!("its nesting is over the limit of {NESTING_LIMIT}");
    let aliases = || "its aliases expand past the limit".to_owned();

    match error {
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => Some(nesting()),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => Some(aliases()),
        Error::AliasError { error, .. } => exceeded_limit(error, rendered),
        // The scanner's own limit has no variant.
        _ if rendered.contains("recursion limit") => Some(nesting()),
        _ => None,
    }
}

/// The key and the rest of a line that reads `key: rest`.
pub fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end();
    let name = key.trim_matches(['"', '\'']);

    let in_name = |ch: char| ch.is_alphanumeric() || "_-.$".contains(ch);
    let spaced = rest.is_empty() || rest.starts_with([' ', '\t']);
    if name.is_empty() || !name.chars().all(in_name) || !spaced {
        return None;
    }
    Some((key, rest.trim()))
}

/// The text with each value quoted that needs it, on the same lines.
fn quote_values(source: &str) -> (String, Vec<Quoted>) {
    let lines: Vec<&str> = source.lines().collect();
    let mut fixed = String::new();
    let mut quoted = Vec::new();
    let mut tries = 0;
    let mut at = 0;

    while at < lines.len() {
        let Some(entry) = Entry::read(&lines[at..]) else {
            fixed.extend([lines[at], "\n"]);
            at += 1;
            continue;
        };
        let length = 1 + entry.continuation.len();

        let mut needs_quotes = false;
        if tries < MOST_TRIES && entry.may_be_text(source) {
            tries += 1;
            needs_quotes = entry.fails_alone();
        }

        if needs_quotes {
            let written = entry.with_quotes();
            fixed.extend([entry.lead, &written, &"\n".repeat(length)]);
            quoted.push(Quoted {
                line: at + 1,
                key: entry.key.map(str::to_owned),
                entry: written,
            });
        } else {
            for line in &lines[at..at + length] {
                fixed.extend([line, "\n"]);
            }
        }
        at += length;
    }
    (fixed, quoted)
}

/// A `key: value` or a list item whose value starts on its own line.
struct Entry<'a> {
    /// The indent, with any list markers.
    lead: &'a str,
    /// The rest of the first line.
    content: &'a str,
    key: Option<&'a str>,
    value: &'a str,
    /// The blank or deeper lines that follow.
    continuation: &'a [&'a str],
}

impl<'a> Entry<'a> {
    /// The entry that starts on the first of the lines, if one does.
    fn read(lines: &'a [&'a str]) -> Option<Self> {
        let (line, following) = lines.split_first()?;
        let content = line.trim_start_matches([' ', '-']);
        let lead = &line[..line.len() - content.len()];

        let (key, value, indent) = match key_of(content) {
            Some((key, value)) => (Some(key), value, lead.len()),
            None => (None, content.trim_end(), lead.strip_suffix("- ")?.len()),
        };
        if opens_collection(value) {
            return None;
        }

        let continues =
            |next: &str| next.trim().is_empty() || next.len() - next.trim_start().len() > indent;
        let length = following.iter().take_while(|next| continues(next)).count();
        Some(Self {
            lead,
            content,
            key,
            value,
            continuation: &following[..length],
        })
    }

    /// The value's text, line by line.
    fn value_lines(&self) -> impl Iterator<Item = &str> {
        let continued = self.continuation.iter().map(|line| line.trim());
        std::iter::once(self.value)
            .chain(continued)
            .filter(|line| !line.is_empty())
    }

    fn fails_alone(&self) -> bool {
        let indent = " ".repeat(self.lead.len());
        let text = format!("{indent}{}\n{}", self.content, self.continuation.join("\n"));
        parse_exactly(&text).is_err_and(|fault| !fault.over_limit)
    }

    /// The entry on one line, without its lead. A JSON string is a YAML one too.
    fn with_quotes(&self) -> String {
        let lines: Vec<&str> = self.value_lines().collect();
        let string = Value::from(lines.join(" "));
        match self.key {
            Some(key) => format!("{key}: {string}"),
            None => string.to_string(),
        }
    }

    /// Whether the value, should it not parse, was meant as text and is not a fault of another kind.
    fn may_be_text(&self, source: &str) -> bool {
        if self.has_misindented_key() || self.uses_anchor(source) {
            return false;
        }

        let count = |ch: char| -> usize {
            self.value_lines()
                .map(|line| line.matches(ch).count())
                .sum()
        };
        let mut letters = self.value.chars();

        match letters.next().unwrap_or(' ') {
            quote @ ('"' | '\'') => count(quote) > 1,
            '[' | '{' => count('[') == count(']') && count('{') == count('}'),
            '|' | '>' => {
                let header = letters.as_str().split('#').next().unwrap_or_default();
                header.contains(char::is_alphabetic)
            }
            first => !first.is_alphanumeric() || count(':') > 0,
        }
    }

    fn has_misindented_key(&self) -> bool {
        let next = self.value_lines().nth(1).and_then(key_of);
        next.is_some_and(|(key, _)| key.starts_with(char::is_lowercase))
    }

    /// An entry that uses another's anchor cannot parse alone, and is none the worse for it.
    fn uses_anchor(&self, source: &str) -> bool {
        if !self.value.starts_with(['*', '&', '[', '{']) {
            return false;
        }

        self.value.split('*').skip(1).take(4).any(|alias| {
            let name = alias.split([' ', ',', ']', '}']).next().unwrap_or_default();
            !name.is_empty() && source.contains(&format!("&{name}"))
        })
    }
}

/// Whether the entry's value is on the following lines, where entries of its own may be.
fn opens_collection(value: &str) -> bool {
    value.is_empty() || value.starts_with('#') || (value.starts_with('&') && !value.contains(' '))
}
