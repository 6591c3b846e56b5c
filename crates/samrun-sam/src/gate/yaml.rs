//! YAML within budgets, read as leniently as agent tools read it: a value that only lacks its
//! quotes is taken as text.

use crate::durable::size;
use samrun_core::text::{DATA_LIMIT, NESTING_LIMIT};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;

const MOST_ALIASES: usize = 1_000;
const MOST_ALIASED_EVENTS: usize = 50_000;
/// Bounds the search for values to quote, each try being a parse of one entry.
const MOST_TRIES: usize = 200;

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
    let (mended, quoted) = quote_values(source);
    if quoted.is_empty() {
        return Err(fault);
    }
    Ok(Yaml {
        value: parse_exactly(&mended)?,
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
    let in_name = |letter: char| letter.is_alphanumeric() || "_-.$".contains(letter);
    let spaced = rest.is_empty() || rest.starts_with([' ', '\t']);
    (!name.is_empty() && name.chars().all(in_name) && spaced).then(|| (key, rest.trim()))
}

/// The text with each value quoted that needs it, on the same lines.
fn quote_values(source: &str) -> (String, Vec<Quoted>) {
    let lines: Vec<&str> = source.lines().collect();
    let (mut mended, mut quoted) = (String::new(), Vec::new());
    let (mut at, mut tries) = (0, 0);
    while let Some(line) = lines.get(at) {
        let content = line.trim_start_matches([' ', '-']);
        let lead = &line[..line.len() - content.len()];
        let entry = key_of(content).map(|(key, value)| (Some(key), value));
        let item = lead.ends_with("- ").then_some((None, content.trim_end()));
        let Some((key, value)) = entry.or(item).filter(|(_, value)| !opens_collection(value))
        else {
            mended.extend([line, "\n"]);
            at += 1;
            continue;
        };
        let indent = if key.is_some() {
            lead.len()
        } else {
            lead.len() - "- ".len()
        };
        let continues =
            |next: &&&str| next.trim().is_empty() || next.len() - next.trim_start().len() > indent;
        let more = &lines[at + 1..][..lines[at + 1..].iter().take_while(continues).count()];
        let fails_alone = || {
            let entry = format!("{}{content}\n{}", " ".repeat(lead.len()), more.join("\n"));
            parse_exactly(&entry).is_err_and(|fault| !fault.over_limit)
        };
        let suspect = tries < MOST_TRIES && may_be_text(value, more, source);
        tries += usize::from(suspect);
        if suspect && fails_alone() {
            let parts = std::iter::once(value).chain(more.iter().map(|line| line.trim()));
            let whole = parts
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(" ");
            let label = key.map(|key| format!("{key}: ")).unwrap_or_default();
            let entry = format!("{label}{}", Value::from(whole));
            mended.extend([lead, &entry, &"\n".repeat(1 + more.len())]);
            quoted.push(Quoted {
                line: at + 1,
                key: key.map(str::to_owned),
                entry,
            });
        } else {
            mended.extend(
                lines[at..=at + more.len()]
                    .iter()
                    .flat_map(|line| [line, "\n"]),
            );
        }
        at += 1 + more.len();
    }
    (mended, quoted)
}

/// Whether the entry's value is on the following lines, where entries of its own may be.
fn opens_collection(value: &str) -> bool {
    value.is_empty() || value.starts_with('#') || (value.starts_with('&') && !value.contains(' '))
}

/// Whether a value, should it not parse, was meant as text and is not a fault of another kind.
fn may_be_text(value: &str, more: &[&str], source: &str) -> bool {
    let next = more
        .iter()
        .map(|line| line.trim())
        .find(|line| !line.is_empty());
    let misindented = next
        .and_then(key_of)
        .is_some_and(|(key, _)| key.starts_with(char::is_lowercase));
    let lines = || std::iter::once(value).chain(more.iter().copied());
    let count = |letter| {
        lines()
            .map(|line| line.matches(letter).count())
            .sum::<usize>()
    };
    let mut letters = value.chars();
    let (first, rest) = (letters.next().unwrap_or(' '), letters.as_str());
    // An entry that uses another's anchor cannot parse alone, and is none the worse for it.
    let aliased = value.split('*').skip(1).take(4).any(|alias| {
        let name = alias.split([' ', ',', ']', '}']).next().unwrap_or_default();
        "*&[{".contains(first) && !name.is_empty() && source.contains(&format!("&{name}"))
    });
    !misindented
        && !aliased
        && match first {
            '"' | '\'' => count(first) > 1,
            '[' | '{' => count('[') == count(']') && count('{') == count('}'),
            '|' | '>' => rest
                .split('#')
                .next()
                .unwrap_or("")
                .contains(char::is_alphabetic),
            _ => !first.is_alphanumeric() || count(':') > 0,
        }
}
