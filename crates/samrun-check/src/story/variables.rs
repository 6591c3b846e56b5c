//! The values of a page's variables, as far as they are known, and the tests that a shell makes of them.

use crate::infer::{self, Plan};
use crate::line::Invocation;
use crate::words::{Hole, Holes};
use std::collections::HashMap;

/// A longer value is no name, and could grow without bound.
const MAX_VALUE: usize = 4096;

/// The text of each `$( )` of one command, with its output if that is known.
pub(super) type Substitutions<'a> = [(&'a str, Option<String>)];

#[derive(Clone, Default)]
pub(super) struct Variables {
    /// What the page itself has set.
    known: HashMap<String, String>,
    /// What first stood for each placeholder or unknown variable, so that it means one thing throughout.
    samples: HashMap<String, String>,
}

/// A git command with values in place of its holes.
pub(super) struct Filled {
    pub invocation: Invocation,
    /// The values that came from the page.
    pub own_values: Vec<String>,
}

impl Variables {
    pub fn set(&mut self, name: &str, value: Option<String>) {
        self.samples.remove(name);
        match value.filter(|value| is_plain(value)) {
            Some(value) => self.known.insert(name.to_owned(), value),
            None => self.known.remove(name),
        };
    }

    pub fn remember_samples(&mut self, plan: &Plan, holes: &Holes) {
        for hole in holes.iter().filter(|hole| !hole.name.is_empty()) {
            let bound = plan
                .bindings
                .iter()
                .find(|bound| bound.written == hole.written);
            if let Some(bound) = bound
                && is_plain(&bound.value)
                && (infer::is_revision_name(&bound.value) || bound.value.starts_with("../"))
            {
                self.samples
                    .entry(key(hole))
                    .or_insert_with(|| bound.value.clone());
            }
        }
    }

    fn value(&self, hole: &Hole, substitutions: &Substitutions) -> Option<String> {
        if hole.is_placeholder {
            return None;
        }
        if hole.name.is_empty() {
            let (_, output) = substitutions
                .iter()
                .find(|(text, _)| hole.written.contains(text))?;
            return output.clone().filter(|output| is_plain(output));
        }

        // `${name:-default}` and `${name:?message}` are the variable, if it is set.
        let with_fallback = hole.name.split_once(":-").or(hole.name.split_once(":?"));
        match with_fallback {
            Some((name, _)) => self
                .known
                .get(name)
                .filter(|value| !value.is_empty())
                .cloned(),
            None => self.known.get(&hole.name).cloned(),
        }
    }

    /// A word as it is written, without its quotes and with its values. `None` if one is not known.
    pub fn expand(
        &self,
        written: &str,
        placeholders: &[&str],
        substitutions: &Substitutions,
    ) -> Option<String> {
        let mut holes = Holes::default();
        let word = holes.read(written, placeholders)?;
        let letters = word.chars().map(|ch| match holes.get(ch) {
            Some(hole) => self.value(hole, substitutions),
            None => Some(ch.to_string()),
        });
        letters.collect()
    }

    /// Holes without a value stay, for a sample to fill.
    pub fn fill(&self, invocation: &Invocation, substitutions: &Substitutions) -> Filled {
        let holes = &invocation.holes;
        let mut own_values = Vec::new();
        let mut words = Vec::new();

        for word in &invocation.words {
            let mut filled = String::new();
            let mut splits = false;
            for ch in word.chars() {
                let hole = holes.get(ch);
                if let Some(value) = hole.and_then(|hole| self.value(hole, substitutions)) {
                    splits = holes.whole(word).is_some_and(|hole| !hole.is_quoted);
                    filled += &value;
                    own_values.push(value);
                } else if let Some(sample) = hole.and_then(|hole| self.samples.get(&key(hole))) {
                    filled += sample;
                } else {
                    filled.push(ch);
                }
            }

            if splits {
                words.extend(filled.split_whitespace().map(str::to_owned));
            } else {
                words.push(filled);
            }
        }
        Filled {
            invocation: Invocation {
                words,
                ..invocation.clone()
            },
            own_values,
        }
    }
}

fn key(hole: &Hole) -> String {
    if hole.is_placeholder {
        hole.written.clone()
    } else {
        hole.name.clone()
    }
}

/// Private-use characters would pass for holes or for ids.
fn is_plain(value: &str) -> bool {
    value.len() <= MAX_VALUE && !value.contains(|ch| matches!(ch, '\0' | '\u{E000}'..='\u{F8FF}'))
}

/// The answer of `test` to these words, if it can be known. `exists` tells of a path.
pub(super) fn test(words: &[Option<&str>], exists: &dyn Fn(&str) -> Option<bool>) -> Option<bool> {
    for (operators, decisive) in [(["||", "-o"], true), (["&&", "-a"], false)] {
        if let Some(at) = words
            .iter()
            .position(|word| word.is_some_and(|word| operators.contains(&word)))
        {
            let sides = [test(&words[..at], exists), test(&words[at + 1..], exists)];
            return if sides.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                sides[0].and(sides[1])
            };
        }
    }

    match *words {
        [Some("!"), ref rest @ ..] => test(rest, exists).map(|answer| !answer),
        [word] | [Some("-n"), word] => Some(!word?.is_empty()),
        [Some("-z"), word] => Some(word?.is_empty()),
        [Some("-e" | "-f" | "-d"), path] => exists(path?),
        [
            Some(left),
            Some(operator @ ("=" | "==" | "!=")),
            Some(right),
        ] if !right.contains('*') => Some((left == right) == (operator != "!=")),
        [Some(left), Some(operator), Some(right)] => {
            let order = left
                .trim()
                .parse::<i64>()
                .ok()?
                .cmp(&right.trim().parse().ok()?);
            match operator {
                "-eq" => Some(order.is_eq()),
                "-ne" => Some(order.is_ne()),
                "-lt" => Some(order.is_lt()),
                "-le" => Some(order.is_le()),
                "-gt" => Some(order.is_gt()),
                "-ge" => Some(order.is_ge()),
                _ => None,
            }
        }
        _ => None,
    }
}
