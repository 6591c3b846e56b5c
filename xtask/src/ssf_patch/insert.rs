//! Makes the framework's new text. Lines are only added, so every original byte stays.

use super::citations::Cited;
use super::markdown::{edit_lines, edit_words};
use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use samrun_doc::{Section, parse};
use std::collections::{BTreeMap, HashMap};
use std::iter::zip;

pub struct Appendix<'a> {
    pub text: &'a str,
    /// Without "Appendix B:".
    pub title: String,
    sections: Vec<Section>,
}

/// The letter and title of a heading such as "Appendix C: Success Metrics".
fn lettered(section: &Section) -> Option<(char, &str)> {
    let mut rest = section.title.strip_prefix("Appendix ")?.chars();
    let letter = rest.next().filter(char::is_ascii_uppercase)?;
    let title = rest
        .as_str()
        .trim_start_matches([':', '.', ' ', '—', '–', '-']);
    (!rest.as_str().starts_with(char::is_alphanumeric)).then_some((letter, title))
}

impl<'a> Appendix<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let sections = parse(text).sections;
        let heading = sections.first().and_then(lettered);
        let (_, title) = heading.context("the appendix must start with \"Appendix B: TITLE\"")?;
        Ok(Self {
            text,
            title: title.to_owned(),
            sections,
        })
    }

    /// The letter under which the framework has this appendix already.
    pub fn letter_in(&self, framework: &str) -> Option<char> {
        let sections = parse(framework).sections;
        let mut appendices = sections.iter().filter_map(lettered);
        appendices
            .find(|(_, title)| *title == self.title)
            .map(|(letter, _)| letter)
    }

    /// The appendix's letter, and the framework with it and a link to it in each cited section.
    pub fn insert(&self, framework: &str, cited: &[Cited]) -> Result<(char, String)> {
        ensure!(
            cited.len() >= 3,
            "the appendix must cite at least three sections to link from"
        );
        let sections = parse(framework).sections;
        let appendices = || sections.iter().filter_map(|s| Some((lettered(s)?.0, s)));
        let level = appendices().map(|(_, section)| section.level).min();
        let level = level.context("the framework has no appendix to follow")?;
        let (letters, peers): (Vec<_>, Vec<_>) =
            appendices().filter(|(_, s)| s.level == level).unzip();
        let letter = ('A'..='Z').find(|free| letters.iter().all(|taken| taken < free));
        let letter = letter.context("no letter is free")?;

        let lines: Vec<&str> = framework.split_inclusive('\n').collect();
        // The number of lines up to the end of a section's text, before any closing rule.
        let end_of = |line: usize, level: u8| {
            let next = sections
                .iter()
                .find(|next| next.line > line && next.level <= level);
            let text = &lines[..next.map_or(lines.len(), |next| next.line - 1)];
            let last = text
                .iter()
                .rposition(|line| !matches!(line.trim(), "" | "---"));
            last.map_or(0, |last| last + 1)
        };
        let last = peers[peers.len() - 1].line;
        let place = end_of(last, level);
        let above = lines[..last - 1]
            .iter()
            .map(|line| line.trim())
            .rfind(|line| !line.is_empty());
        let rule = if above == Some("---") { "\n---\n" } else { "" };

        let restyled = self.restyle(letter, level)?;
        // An anchor depends on the headings above it, so read them all where they will stand.
        let placed = parse(&format!("{}\n\n{restyled}", lines[..place].concat())).sections;
        let placed = &placed[placed.len().saturating_sub(self.sections.len())..];
        let anchors = zip(&self.sections, placed).map(|(old, new)| (&*old.slug, &*new.slug));
        let appendix = relink(&restyled, &anchors.collect())?;

        let link = format!(
            "\n→ See [Appendix {letter}: {}](#{})\n",
            self.title, placed[0].slug
        );
        let links = cited
            .iter()
            .map(|cited| (end_of(cited.line, u8::MAX), link.clone()));
        let mut additions: BTreeMap<usize, String> = links.collect();
        *additions.entry(place).or_default() += &format!("{rule}\n{}\n", appendix.trim());
        let patched = splice(&lines, &additions);
        self.verify(framework, &patched, place)?;
        Ok((letter, patched))
    }

    /// The text under another letter, with its first heading at `level`.
    fn restyle(&self, letter: char, level: u8) -> Result<String> {
        let heading = Regex::new(r"^#{1,6} ")?;
        // An address comes first, so that nothing inside one matches.
        let mention = Regex::new(r"https?://\S+|\b(?<name>Appendix )B\b|\bB(?<number>\.\d)")?;
        let shift = i16::from(level) - i16::from(self.sections[0].level);
        let reletter = |found: &Captures| match (found.name("name"), found.name("number")) {
            (Some(name), _) => format!("{}{letter}", name.as_str()),
            (_, Some(number)) => format!("{letter}{}", number.as_str()),
            _ => found[0].to_owned(),
        };
        let demote = |marks: &Captures| {
            let depth = (marks[0].len() as i16 - 1 + shift).clamp(1, 6);
            format!("{} ", "#".repeat(depth as usize))
        };
        Ok(edit_lines(self.text, |line| {
            let line = heading.replace(line, demote);
            edit_words(&line, |words| {
                mention.replace_all(words, reletter).into_owned()
            })
        }))
    }

    /// Reads the result afresh: it must hold the framework's code and the appendix's, unchanged.
    fn verify(&self, framework: &str, patched: &str, place: usize) -> Result<()> {
        let code = |text: &str| -> Vec<(String, Vec<String>)> {
            let snippets = parse(text).snippets.into_iter();
            snippets
                .map(|s| (s.script, s.commands.into_iter().map(|c| c.text).collect()))
                .collect()
        };
        let own = code(self.text);
        ensure!(
            own.iter().any(|(_, commands)| !commands.is_empty()),
            "the appendix has no command"
        );
        let earlier = parse(framework)
            .snippets
            .iter()
            .filter(|s| s.line <= place)
            .count();
        let mut expected = code(framework);
        expected.splice(earlier..earlier, own);
        ensure!(
            code(patched) == expected,
            "inserting the appendix would change its commands"
        );
        Ok(())
    }
}

/// Points links within the appendix at its new anchors, and spells out links to samrun's other
/// pages, which the framework's repository lacks.
fn relink(text: &str, anchors: &HashMap<&str, &str>) -> Result<String> {
    let link = Regex::new(r"\[([^\]]*)\]\(([^)#:\s]*)(?:#([^)\s]*))?\)")?;
    let mut broken = Vec::new();

    let edited = edit_lines(text, |line| {
        let edited = link.replace_all(line, |found: &Captures| {
            let before = &line[..found.get(0).map_or(0, |link| link.start())];
            let (label, page) = (&found[1], &found[2]);
            let anchor = found.get(3).map_or("", |anchor| anchor.as_str());
            if before.matches('`').count() % 2 == 1 {
                found[0].to_owned()
            } else if let Some(outside) = page.strip_prefix("../") {
                format!("{label} (samrun's `{outside}`)")
            } else if !page.is_empty() {
                format!("{label} (samrun's `docs/{page}`)")
            } else if let Some(anchor) = anchors.get(anchor) {
                format!("[{label}](#{anchor})")
            } else {
                broken.push(format!("#{anchor}"));
                String::new()
            }
        });
        edited.into_owned()
    });

    ensure!(
        broken.is_empty(),
        "the appendix has no heading for {}",
        broken.join(", ")
    );
    Ok(edited)
}

/// Puts each addition after that many lines, with the line end that most of them have.
fn splice(lines: &[&str], additions: &BTreeMap<usize, String>) -> String {
    let crlf = lines.iter().filter(|line| line.ends_with("\r\n")).count();
    let line_end = if 2 * crlf > lines.len() { "\r\n" } else { "\n" };
    let mut text = String::new();
    for (number, line) in (1..).zip(lines) {
        text += line;
        if let Some(addition) = additions.get(&number) {
            if !line.ends_with('\n') {
                text += line_end;
            }
            text += &addition.replace('\n', line_end);
        }
    }
    text
}
