//! An artifact's verdict, in the forms that agents write it.
//!
//! Reading a bad verdict as good certifies broken work, while the reverse costs one more loop. So
//! a bad verdict anywhere wins, and a good one must be plain.

use super::markdown::{self, cells, from_first_word, is_among, words};
use super::{ArtifactKind, unknown};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::LazyLock;

/// SAM's verdicts: a good and a bad one for a gate, a review and a verification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Approved,
    Blocked,
    Complete,
    NeedsWork,
    Certified,
    NotCertified,
    /// Of an execution.
    Failed,
}

/// The harness's reviewer says PASS or FAIL. Only beside `Verdict` are those about the whole.
static PASS_OR_FAIL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?mx) ^ ( [\x20\#*]* (?i: (?:overall\x20|final\x20)? verdict ) [^\w|]* )
        ( PASS | FAIL ) ( [*`\x20]* (?: $ | [.—–] ) )";
    Regex::new(pattern).expect("the pattern is valid")
});

static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m)^[ #*]*(?i:status)[^\w|]*FAILED\b[^/\n]*$";
    Regex::new(pattern).expect("the pattern is valid")
});

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix-u)
        ^ (?: [0-9.]+ \)? \s+ )?
        (?: (?: final | overall | forensic | review | verification | certification | execution
              | assessment | discovery | plan | planning | gate | feature | reviewer | code | qa | rt[_-]?ica | my | the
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
    /// Some other word where the verdict belongs, which no lesser statement can stand in for.
    Unknown,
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

/// The word of a label, which says how much to make of a value that is no verdict.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    Verdict,
    /// It may also head a choice of design.
    Decision,
    /// It may also be about one test or one criterion.
    Status,
}

impl Label {
    fn weight(self) -> Weight {
        match self {
            Self::Verdict | Self::Decision => Weight::Verdict,
            Self::Status => Weight::Status,
        }
    }
}

/// The verdict of an artifact of this kind, if it gives one.
pub fn verdict(kind: ArtifactKind, text: &str) -> Option<Verdict> {
    let (good, bad) = match kind {
        ArtifactKind::Review => (Verdict::Complete, Verdict::NeedsWork),
        ArtifactKind::Verification => (Verdict::Certified, Verdict::NotCertified),
        _ => (Verdict::Approved, Verdict::Blocked),
    };

    if kind == ArtifactKind::Execution && FAILED.is_match(text) {
        return Some(Verdict::Failed);
    }
    let mut text = Cow::from(text);
    if kind == ArtifactKind::Review {
        let in_sams_words = |found: &Captures| match &found[2] {
            "PASS" => format!("{}COMPLETE{}", &found[1], &found[3]),
            _ => format!("{}NEEDS_WORK{}", &found[1], &found[3]),
        };
        text = PASS_OR_FAIL
            .replace_all(&text, in_sams_words)
            .into_owned()
            .into();
    }

    let mut found = Vocabulary::of(kind).statements(&text);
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

/// The words that a kind of artifact gives its verdict in.
struct Vocabulary {
    good: &'static [&'static str],
    bad: &'static str,
    /// Its job is to judge, so a decision in it is no choice of design.
    judges: bool,
}

impl Vocabulary {
    fn of(kind: ArtifactKind) -> Self {
        let (good, bad): (&[&str], _) = match kind {
            ArtifactKind::Review => (&["complete", "completed"], "needs work"),
            ArtifactKind::Verification => (&["certified"], "not certified"),
            // The template of an execution offers COMPLETE or BLOCKED.
            ArtifactKind::Execution => (&["approved", "complete", "completed"], "blocked"),
            _ => (&["approved"], "blocked"),
        };
        let judges = matches!(kind, ArtifactKind::Review | ArtifactKind::Verification);
        Self { good, bad, judges }
    }

    /// Every place where the text may give a verdict.
    fn statements(&self, text: &str) -> Vec<(Weight, Reading)> {
        let raw: Vec<&str> = markdown::lines(text).collect();
        let lines: Vec<String> = raw.iter().map(|line| markdown::plain(line)).collect();
        let mut found = Vec::new();
        let mut under_label = 0..0;

        for (at, line) in lines.iter().enumerate() {
            let rows = markdown::table_rows(&lines[at..]);
            if let Some(rows) = rows {
                found.extend(self.columns(line, rows));
            }

            match label(line) {
                Some((label, rest)) if words(rest).next().is_none() => {
                    let (reading, used) = self.below(label, &lines[at + 1..]);
                    found.extend(reading.map(|reading| (label.weight(), reading)));
                    under_label = at + 1..at + 1 + used;
                }
                Some((label, rest)) => {
                    // "Verdict rationale" is a heading, and so is each cell of a table's first row.
                    let is_value =
                        rows.is_none() && is_set_off(&line[..line.len() - rest.len()], rest);
                    let reading = if is_value {
                        self.value(label, rest)
                    } else {
                        self.read(rest)
                    };
                    found.extend(reading.map(|reading| (label.weight(), reading)));
                }
                None if !under_label.contains(&at) && stands_alone(raw[at], line) => {
                    let objection = unknown::objects(line).then_some(Reading::Doubt);
                    let reading = self.read(line).or(objection);
                    found.extend(reading.map(|reading| (Weight::Status, reading)));
                }
                None => {}
            }

            found.extend(self.later_in_line(line));
        }
        found
    }

    /// The verdicts after the start of a line, as in "Review of T1 — Verdict: COMPLETE" or a row's cell.
    fn later_in_line(&self, line: &str) -> Vec<(Weight, Reading)> {
        let separators = line.match_indices(['|', '—', '–', '·', ';', ',', '.']);
        let mut found = Vec::new();

        for (start, separator) in separators.take(8) {
            if let Some((label, rest)) = label(&line[start + separator.len()..])
                && label != Label::Status
                && rest.starts_with(':')
                && let Some(reading) = self.value(label, rest)
            {
                found.push((Weight::Verdict, reading));
            }
        }
        found
    }

    /// What a label's value says, whether or not it is in this vocabulary.
    fn value(&self, label: Label, value: &str) -> Option<Reading> {
        if let Some(reading) = self.read(value) {
            return Some(reading);
        }

        let value = from_first_word(value);
        let is_verdict = label == Label::Verdict || (label == Label::Decision && self.judges);
        let is_other_verdict = unknown::other_verdict(value)
            .is_some_and(|clause| label == Label::Verdict || !clause.contains(char::is_lowercase));
        if is_other_verdict || unknown::objects(value) {
            Some(Reading::Doubt)
        } else {
            is_verdict.then_some(Reading::Unknown)
        }
    }

    /// The cells under a header that is a label.
    fn columns(&self, header: &str, rows: &[String]) -> Vec<(Weight, Reading)> {
        let labels = cells(header)
            .into_iter()
            .enumerate()
            .filter_map(|(column, cell)| {
                let (label, rest) = label(cell)?;
                let is_about_all = label != Label::Status || rows.len() == 1;
                (is_about_all && words(rest).next().is_none()).then_some((column, label))
            });

        let mut found = Vec::new();
        for (column, label) in labels.take(4) {
            let weight = match label {
                Label::Status => Weight::Column,
                _ => Weight::Verdict,
            };
            for row in rows {
                match cells(row)
                    .get(column)
                    .and_then(|cell| self.value(label, cell))
                {
                    // A row may judge one criterion, in words such as PASS.
                    None | Some(Reading::Unknown) => {}
                    Some(reading) => found.push((weight, reading)),
                }
            }
        }
        found
    }

    /// The verdict under a label that is alone on its line, and how many lines that took.
    fn below(&self, heading: Label, lines: &[String]) -> (Option<Reading>, usize) {
        let written = lines.iter().enumerate().take(8).filter(|(_, line)| {
            let unticked = line.trim_start_matches(['-', '+', ' ']).starts_with("[ ]");
            words(line).next().is_some() && !unticked
        });
        let mut choices = written.map(|(at, line)| {
            let ticked = line.split_once("[x]").or_else(|| line.split_once("[X]"));
            Choice {
                text: ticked.map_or(line, |(_, choice)| choice),
                is_listed: ticked.is_none() && (line.starts_with('-') || words(line).count() <= 2),
                end: at + 1,
            }
        });
        let Some(first) = choices.next() else {
            return (None, 0);
        };

        let reading = self.read(first.text);
        if reading == Some(Reading::Good)
            && let Some(second) = choices.next()
            && self.read(second.text) == Some(Reading::Bad)
        {
            let is_template = first.is_listed && second.is_listed;
            let reading = if is_template {
                Reading::Unfilled
            } else {
                Reading::Doubt
            };
            return (Some(reading), second.end);
        }

        // A labelled line, a table and the next section are read by themselves.
        if reading.is_some() || label(first.text).is_some() || first.text.starts_with('|') {
            return (reading, first.end);
        }
        if first.text.starts_with('#') && !unknown::objects(first.text) {
            return (None, first.end);
        }

        // A sentence may lead up to a verdict later in the section.
        let mut section = choices.take_while(|choice| !choice.text.starts_with('#'));
        let is_good = |text| {
            let value = label(text).map_or(text, |(_, rest)| rest);
            self.read(value) == Some(Reading::Good)
        };
        match self.value(heading, first.text) {
            Some(Reading::Unknown) if section.any(|choice| is_good(choice.text)) => {
                (None, first.end)
            }
            reading => (reading, first.end),
        }
    }

    /// What the text says in this vocabulary's own words, if it starts with one of them.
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

/// A written line under a label.
struct Choice<'a> {
    text: &'a str,
    /// It could be an entry of a template's list.
    is_listed: bool,
    /// How many lines it lies below the label.
    end: usize,
}

/// The label that starts the line, and what follows it.
fn label(line: &str) -> Option<(Label, &str)> {
    let line = from_first_word(line);
    let found = LABEL.captures(line)?;

    let label = match found[1].to_ascii_lowercase().as_str() {
        "verdict" | "determination" => Label::Verdict,
        "decision" => Label::Decision,
        _ => Label::Status,
    };
    Some((label, &line[found[0].len()..]))
}

/// Whether punctuation parts a label from what follows it.
fn is_set_off(label: &str, rest: &str) -> bool {
    let rest = rest.trim_start();
    label.ends_with(':') || rest.starts_with([':', '=', '|', '—', '–']) || rest.starts_with("- ")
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
