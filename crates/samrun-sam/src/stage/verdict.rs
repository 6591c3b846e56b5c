//! An artifact's verdict, in the forms that agents write it.
//!
//! Reading a bad verdict as good certifies broken work, while the reverse costs one more loop. So
//! a bad verdict anywhere wins, and a good one must be plain.

use super::ArtifactKind;
use super::markdown::{self, cells, from_first_word, is_among, words};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Approved,
    Blocked,
    Complete,
    NeedsWork,
    Certified,
    NotCertified,
}

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix-u)
        ^ (?: [0-9.]+ \)? \s+ )?
        (?: (?: final | overall | forensic | review | verification | certification | execution
              | discovery | plan | planning | gate | feature | rt[_-]?ica | my | the
              | task (?: \s+ [a-z-]*[0-9][0-9.]* )? ) [\s_-]+ ){0,4}
        ( verdict | decision | determination | status | result | outcome ) _* \b
        (?: \s* \( [\w\s\#.-]* \) \s* : | \s+ (?: for | of ) \s [\w\s\#.-]* : )?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What may follow a good verdict with no punctuation between.
const CONNECTIVES: [&str; 10] = [
    "with", "because", "since", "as", "all", "after", "for", "by", "on", "to",
];
/// What makes a good verdict conditional.
const CONDITIONS: [&str; 5] = ["if", "once", "pending", "unless", "when"];
/// What makes a later mention of the bad word history or denial.
const EXCUSES: [&str; 9] = [
    "was",
    "previous",
    "previously",
    "earlier",
    "prior",
    "no",
    "not",
    "nothing",
    "none",
];
const REFUSALS: [&str; 8] = [
    "not",
    "fail",
    "failed",
    "rejected",
    "incomplete",
    "partial",
    "partially",
    "pending",
];

/// What a label is followed by.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Good,
    Bad,
    /// Both words, as the template prints them.
    Unfilled,
    /// Not a verdict, but at odds with the good one.
    Doubt,
}

/// How surely a statement is about the whole artifact.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// A table's `Status` column, which is usually about the rows.
    Column,
    /// `Status`, `Result`, or the word by itself.
    Status,
    /// `Verdict` or `Decision`.
    Verdict,
}

/// The verdict of an artifact of this kind, if it gives one.
pub fn verdict(kind: ArtifactKind, text: &str) -> Option<Verdict> {
    let approval = (Verdict::Approved, Verdict::Blocked);
    let ((good, bad), good_words, bad_word): (_, &[&str], _) = match kind {
        ArtifactKind::Review => (
            (Verdict::Complete, Verdict::NeedsWork),
            &["complete", "completed"],
            "needs work",
        ),
        ArtifactKind::Verification => (
            (Verdict::Certified, Verdict::NotCertified),
            &["certified"],
            "not certified",
        ),
        // The template of an execution offers COMPLETE or BLOCKED.
        ArtifactKind::Execution => (approval, &["approved", "complete", "completed"], "blocked"),
        _ => (approval, &["approved"], "blocked"),
    };
    let mut found = Vocabulary {
        good: good_words,
        bad: bad_word,
    }
    .statements(text);
    if found.iter().any(|&(weight, _)| weight > Weight::Column) {
        found.retain(|&(weight, _)| weight > Weight::Column);
    }
    if found.iter().any(|&(_, reading)| reading == Reading::Bad) {
        return Some(bad);
    }
    let surest = found.iter().map(|&(weight, _)| weight).max()?;
    let says = |reading| found.contains(&(surest, reading));
    (says(Reading::Good) && !says(Reading::Doubt)).then_some(good)
}

struct Vocabulary<'a> {
    good: &'a [&'a str],
    bad: &'a str,
}

impl Vocabulary<'_> {
    fn statements(&self, text: &str) -> Vec<(Weight, Reading)> {
        let raw: Vec<&str> = markdown::lines(text).collect();
        let lines: Vec<String> = raw.iter().map(|line| markdown::plain(line)).collect();
        let mut found = Vec::new();
        let mut under_label = 0..0;
        for (at, line) in lines.iter().enumerate() {
            if let Some(rows) = markdown::table_rows(&lines[at..]) {
                found.extend(self.columns(line, rows));
            }
            match label(line) {
                Some((weight, rest)) if words(rest).next().is_none() => {
                    let (reading, used) = self.below(&lines[at + 1..]);
                    found.extend(reading.map(|reading| (weight, reading)));
                    under_label = at + 1..at + 1 + used;
                }
                Some((weight, rest)) => {
                    found.extend(self.read(rest).map(|reading| (weight, reading)))
                }
                None if !under_label.contains(&at) && stands_alone(raw[at], line) => {
                    found.extend(self.read(line).map(|reading| (Weight::Status, reading)));
                }
                None => {}
            }
            // "Review of T1 — Verdict: COMPLETE", or a later cell of a row.
            for (start, mark) in line
                .match_indices(['|', '—', '–', '·', ';', ',', '.'])
                .take(8)
            {
                if let Some((Weight::Verdict, rest)) = label(&line[start + mark.len()..])
                    && rest.starts_with(':')
                {
                    found.extend(self.read(rest).map(|reading| (Weight::Verdict, reading)));
                }
            }
        }
        found
    }

    /// The cells under a header that is a label.
    fn columns(&self, header: &str, rows: &[String]) -> Vec<(Weight, Reading)> {
        let labels =
            cells(header)
                .into_iter()
                .enumerate()
                .filter_map(|(column, cell)| {
                    match label(cell).filter(|(_, rest)| words(rest).next().is_none())? {
                        (Weight::Verdict, _) => Some((column, Weight::Verdict)),
                        _ => (rows.len() == 1).then_some((column, Weight::Column)),
                    }
                });
        let labels: Vec<_> = labels.take(4).collect();
        let readings = |row: &String| {
            let cells = cells(row);
            let read = |&(column, weight)| Some((weight, self.read(cells.get::<usize>(column)?)?));
            labels.iter().filter_map(read).collect::<Vec<_>>()
        };
        rows.iter().flat_map(readings).collect()
    }

    /// The verdict under a label that is alone on its line, and how many lines that took.
    fn below(&self, lines: &[String]) -> (Option<Reading>, usize) {
        let written = lines.iter().enumerate().take(8).filter(|(_, line)| {
            let unticked = line.trim_start_matches(['-', '+', ' ']).starts_with("[ ]");
            words(line).next().is_some() && !unticked
        });
        let mut readings = written.map(|(at, line)| {
            let ticked = line.split_once("[x]").or_else(|| line.split_once("[X]"));
            let listed = ticked.is_none() && (line.starts_with('-') || words(line).count() <= 2);
            (
                at + 1,
                self.read(ticked.map_or(line, |(_, choice)| choice)),
                listed,
            )
        });
        match (readings.next(), readings.next()) {
            (Some((_, Some(Reading::Good), true)), Some((used, Some(Reading::Bad), true))) => {
                (Some(Reading::Unfilled), used)
            }
            (Some((_, Some(Reading::Good), _)), Some((used, Some(Reading::Bad), _))) => {
                (Some(Reading::Doubt), used)
            }
            (Some((used, reading, _)), _) => (reading, used),
            (None, _) => (None, 0),
        }
    }

    fn read(&self, value: &str) -> Option<Reading> {
        const MOST_LETTERS: usize = 400;
        let value: String = from_first_word(value).chars().take(MOST_LETTERS).collect();
        let value = value.to_ascii_lowercase().replace('_', " ");
        let good = |text| self.good.iter().find_map(|word| after(text, word));
        if let Some(rest) = after(&value, self.bad) {
            let both = alternative(rest).and_then(good).is_some();
            return Some(if both {
                Reading::Unfilled
            } else {
                Reading::Bad
            });
        }
        let Some(rest) = good(&value) else {
            return is_among(words(&value).next()?, &REFUSALS).then_some(Reading::Doubt);
        };
        if alternative(rest)
            .and_then(|other| after(other, self.bad))
            .is_some()
        {
            return Some(Reading::Unfilled);
        }
        let next = words(rest).next().unwrap_or_default();
        let spaced = words(rest).collect::<Vec<_>>().join(" ");
        let contradicted = spaced
            .split_once(self.bad)
            .is_some_and(|(before, _)| !words(before).any(|word| is_among(word, &EXCUSES)));
        let denied =
            ["no", "false"].contains(&spaced.as_str()) || rest.trim_start().starts_with('?');
        if contradicted || denied || is_among(next, &CONDITIONS) {
            return Some(Reading::Doubt);
        }
        // "Complete rewrite needed" is a sentence.
        let runs_on = rest.trim_start().starts_with(char::is_alphanumeric);
        (!runs_on || is_among(next, &CONNECTIVES)).then_some(Reading::Good)
    }
}

/// The weight of the label that starts the line, and what follows it.
fn label(line: &str) -> Option<(Weight, &str)> {
    let line = from_first_word(line);
    let found = LABEL.captures(line)?;
    let decisive = is_among(&found[1], &["verdict", "decision", "determination"]);
    Some((
        if decisive {
            Weight::Verdict
        } else {
            Weight::Status
        },
        &line[found[0].len()..],
    ))
}

/// Whether the line could be a verdict in capitals with no label. "## Blocked" is only a section.
fn stands_alone(raw: &str, plain: &str) -> bool {
    markdown::list_item(raw).is_none()
        && !plain.contains(['|', ':'])
        && !plain.contains(char::is_lowercase)
        && words(plain).count() <= 2
}

/// What follows `phrase`, if the text starts with its words.
fn after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let rest = phrase.split(' ').try_fold(text, |rest, word| {
        rest.trim_start_matches([' ', '-']).strip_prefix(word)
    })?;
    (!rest.starts_with(char::is_alphanumeric)).then_some(rest)
}

/// The other choice, if the text goes on with a slash, a bar or "or".
fn alternative(rest: &str) -> Option<&str> {
    let next = from_first_word(rest);
    let gap = &rest[..rest.len() - next.len()];
    if gap.contains(['/', '|']) {
        Some(next)
    } else {
        after(next, "or").map(from_first_word)
    }
}
