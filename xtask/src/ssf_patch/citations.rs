//! Checks the framework sections that the appendix cites against the framework's own headings.

use super::markdown::{edit_lines, edit_words};
use anyhow::{Result, ensure};
use regex::Regex;
use std::collections::BTreeMap;

/// A heading of the framework, such as "3.5 Execution Agent".
pub struct Cited {
    pub heading: String,
    pub line: usize,
}

/// The cited sections in the framework's order, or an error that names every wrong citation.
///
/// A number is a citation after "section", "SSF" or "§", also in a list, or before a capitalised
/// title. The title must then be the section's own.
pub fn check(appendix: &str, framework: &str) -> Result<Vec<Cited>> {
    ensure!(
        !appendix.contains("[TODO"),
        "the appendix still has a [TODO] placeholder"
    );
    let number = Regex::new(r"\b\d+(?:\.\d+)+\b")?;
    let keyword = Regex::new(r"(?i)(?:\bsections?|\bSSF|§)\s*(?:[\d.]+(?:[\s,–-]|and|or|to)+)*$")?;
    let title = Regex::new(r"^(?: \(?|\s*\|\s*)(\p{Lu}.*)")?;
    let version = Regex::new(r"(?i)\b(?:git|bash|version)\s$")?;
    let sections = samrun_doc::parse(framework).sections;

    let prose = prose(appendix);
    let mut cited = BTreeMap::new();
    let mut wrong = Vec::new();
    for found in number.find_iter(&prose) {
        let (before, after) = (&prose[..found.start()], &prose[found.end()..]);
        let titled = title.captures(after).and_then(|captures| captures.get(1));
        if !keyword.is_match(before) && (titled.is_none() || version.is_match(before)) {
            continue;
        }

        let prefix = format!("{} ", found.as_str());
        let Some(section) = sections
            .iter()
            .find(|section| section.title.starts_with(&prefix))
        else {
            wrong.push(format!("there is no section {}", found.as_str()));
            continue;
        };

        let name = section.title[prefix.len()..]
            .split(" (")
            .next()
            .unwrap_or_default();
        // The next cell of a table may say anything.
        let next_cell = after.trim_start().starts_with('|');
        if !next_cell && titled.is_some_and(|titled| !titled.as_str().starts_with(name)) {
            wrong.push(format!("section {} is titled \"{name}\"", found.as_str()));
        }
        cited.insert(section.line, section.title.clone());
    }

    ensure!(
        wrong.is_empty(),
        "the appendix cites the framework wrongly: {}",
        wrong.join("; ")
    );
    Ok(cited
        .into_iter()
        .map(|(line, heading)| Cited { heading, line })
        .collect())
}

/// The words outside code, without emphasis, a paragraph to a line.
fn prose(text: &str) -> String {
    let mut prose = String::new();
    edit_lines(text, |line| {
        edit_words(line.trim(), |words| {
            prose += &words.replace('*', "");
            String::new()
        });
        prose.push(if line.trim().is_empty() { '\n' } else { ' ' });
        String::new()
    });
    prose
}
