//! Settles the notation of a synopsis: choices, optional parts, ellipses and `<options>`.

use super::values::Values;
use super::{Guess, names};
use crate::grammar::{self, listed};
use crate::line::Invocation;
use crate::words::{Hole, has_hole, is_hole};

/// Names that stand for any number of words, or none.
const FILLERS: &str =
    "... options option opts flags flag args arguments parameters params switches";

fn is_flag_choice(hole: &Hole) -> bool {
    hole.is_placeholder && !hole.is_quoted && hole.name.starts_with('-')
}

/// How many spellings the command offers for its flags. Each is a claim that must hold.
pub(crate) fn flag_choices(invocation: &Invocation) -> usize {
    let holes = invocation.holes.iter().filter(|hole| is_flag_choice(hole));
    holes.map(|hole| hole.choices().len()).max().unwrap_or(1)
}

pub(super) fn settle(words: &[String], values: &mut Values) -> Vec<String> {
    let mut settled = Vec::new();
    for word in words {
        let word = without_ellipsis(word, values);
        match values.holes.whole(&word).cloned() {
            Some(hole) => settled.extend(whole_hole(&word, &hole, values)),
            None if word.starts_with('-') => settled.extend(flag(&word, values)),
            None if word == "..." => values.plan.is_open_ended = true,
            None => settled.push(word),
        }
    }
    settled
}

/// `<file>` for `<file>...`, but `main...` is a range.
fn without_ellipsis(word: &str, values: &mut Values) -> String {
    let is_ellipsis = |ch| values.holes.get(ch).is_some_and(|hole| hole.name == "...");
    match word.strip_suffix("...").or(word.strip_suffix(is_ellipsis)) {
        Some(stem) if stem.ends_with(is_hole) => {
            values.plan.is_open_ended = true;
            stem.to_owned()
        }
        _ => word.to_owned(),
    }
}

fn whole_hole(word: &str, hole: &Hole, values: &mut Values) -> Vec<String> {
    let choice = values.choice(hole);
    let name = choice.to_lowercase();
    let last = name.rsplit([' ', '-', '_']).next().unwrap_or_default();
    let is_filler = listed(FILLERS, last.trim_matches(['<', '>']))
        && !hole.name.contains("/")
        && (last != "..." || name == "...")
        || name.starts_with("options");
    let is_left_out = hole.is_optional() && values.reading.guess == Guess::Contrary;

    // `[push -m <message>]` is several words.
    let first = choice.split_once(' ').map_or("", |(first, _)| first);
    let has_subcommand =
        hole.is_optional() && choice.contains(['<', '{']) && grammar::is_subcommand(first);
    if (is_flag_choice(hole) || has_subcommand) && !is_left_out {
        return flags(hole, &choice, values);
    }
    // `<1>` points to a remark under the block.
    let is_callout = hole.written.starts_with('<') && names::is_number(&name);
    if is_filler && !hole.is_quoted || is_left_out || is_callout {
        values.plan.is_open_ended = true;
        values.bind(&hole.written, "");
        return Vec::new();
    }

    // `<name and url>` and `$ARGS` may each be several words.
    if !hole.is_quoted && (!hole.is_placeholder || name.contains(' ') || name.ends_with('s')) {
        values.plan.is_open_ended = true;
    }
    vec![word.to_owned()]
}

/// The words of `--short --branch` or `-t <tool>`.
fn flags(hole: &Hole, choice: &str, values: &mut Values) -> Vec<String> {
    let mut inner = Vec::new();
    for (opener, closer) in [("<", ">"), ("{{", "}}")] {
        let starts = choice.match_indices(opener);
        inner.extend(starts.filter_map(|(at, _)| {
            Some(&choice[at..at + choice[at..].find(closer)? + closer.len()])
        }));
    }
    let words = choice
        .split_whitespace()
        .map(|word| values.holes.read(word, &inner));
    let words: Option<Vec<_>> = words.collect();

    match words {
        Some(words) if !choice.contains(['[', ']', '(', '…']) && !choice.contains("...") => {
            values.bind(&hole.written, if inner.is_empty() { choice } else { "" });
            words.iter().filter_map(|word| flag(word, values)).collect()
        }
        _ => {
            values.plan.is_open_ended = true;
            values.bind(&hole.written, "");
            Vec::new()
        }
    }
}

/// Fills a hole in a flag's own name: `-<n>` is a count, and `--<a|b>` a choice. Any other such
/// flag is left out.
fn flag(word: &str, values: &mut Values) -> Option<String> {
    let name = word.split('=').next().unwrap_or_default();
    let after_dashes = name.trim_start_matches('-');
    let is_long = word.starts_with("--");
    if !word.starts_with('-') || !(is_long && has_hole(name) || after_dashes.starts_with(is_hole)) {
        return (!is_long || !name.contains(['[', '*']) && !name.ends_with("..."))
            .then(|| word.to_owned());
    }

    let ch = name.chars().find(|ch| is_hole(*ch))?;
    let hole = values.holes.get(ch)?.clone();
    let value = if hole.choices().len() > 1 {
        values.choice(&hole)
    } else if !is_long {
        "1".to_owned()
    } else {
        values.plan.is_open_ended = true;
        return None;
    };
    values.bind(&hole.written, &value);
    flag(&word.replace(ch, &value), values)
}
