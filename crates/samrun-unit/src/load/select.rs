//! Which blocks or commands of a section a `doc` step means, by its `block` and `only`.

use super::document::{Doc, normal};
use super::origin::Origin;
use samrun_core::scenario::Step;
use samrun_core::source::Source;
use samrun_core::text::{count, suggest};
use samrun_core::{Error, Result};
use samrun_doc::SnippetKind;

/// A snippet, whole or only one of its commands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Selection {
    pub snippet: usize,
    pub command: Option<usize>,
}

/// Something that `only` can name.
struct Candidate {
    selection: Selection,
    text: String,
    in_block: bool,
    /// Just `git VERB`, inside a sentence.
    bare: bool,
}

/// What the step takes from the section `slug`. An empty slug is the text above the first heading.
pub(super) fn select(
    doc: &Doc,
    slug: &str,
    step: &Step,
    source: &Source,
    origin: &Origin,
) -> Result<Vec<Selection>> {
    let sections = &doc.parsed.sections;
    let section = doc.parsed.section(slug);
    if section.is_none() && !slug.is_empty() {
        let slugs = sections.iter().map(|section| section.slug.as_str());
        let error = origin.error(format!("{} has no heading `#{slug}`", doc.name));
        return Err(error.hint(suggest(slug, slugs)));
    }

    let snippets = &doc.parsed.snippets;
    let mut within: Vec<_> = (0..snippets.len())
        .filter(|&index| snippets[index].section == section)
        .collect();
    let mut blocks = within.clone();
    blocks.retain(|&index| snippets[index].kind == SnippetKind::Block);

    if let Some(number) = &step.block {
        let Some(&block) = number.checked_sub(1).and_then(|index| blocks.get(index)) else {
            let has = count(blocks.len(), "shell block");
            let message = format!("there is no block {}: `#{slug}` has {has}", number.value);
            let error = source.error(number.offset, message);
            return Err(error.hint("blocks are counted from 1"));
        };
        within = vec![block];
        blocks = vec![block];
    }

    if let Some(only) = &step.only {
        let selection = select_one(doc, &candidates(doc, &within), &normal(only))
            .map_err(|error| error.at(&source.file, source.line(only.offset)))?;
        return Ok(vec![selection]);
    }

    if blocks.is_empty() {
        let error = origin.error(format!("{}#{slug} has no shell block", doc.name));
        return Err(error.hint(
            "a section ends at the next heading; `only = \"git …\"` picks an inline command",
        ));
    }
    let whole = |snippet| Selection {
        snippet,
        command: None,
    };
    Ok(blocks.into_iter().map(whole).collect())
}

fn candidates(doc: &Doc, within: &[usize]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for &index in within {
        let snippet = &doc.parsed.snippets[index];
        let in_block = snippet.kind == SnippetKind::Block;
        let script = normal(&snippet.script);
        let candidate = |command, text, bare| Candidate {
            selection: Selection {
                snippet: index,
                command,
            },
            text,
            in_block,
            bare,
        };

        // A span is taken whole; its later commands can also be picked alone.
        if !in_block {
            let bare = snippet.commands.iter().all(|command| command.bare);
            candidates.push(candidate(None, script.clone(), bare));
        }
        for (inner, command) in snippet.commands.iter().enumerate() {
            let text = normal(&command.text);
            if in_block || !script.starts_with(&text) {
                candidates.push(candidate(Some(inner), text, false));
            }
        }
    }
    candidates
}

fn select_one(doc: &Doc, candidates: &[Candidate], only: &str) -> Result<Selection> {
    let mut found: Vec<_> = candidates
        .iter()
        .filter(|candidate| candidate.text.starts_with(only))
        .collect();

    // A command beats a mention, an exact match a longer one, and a block its inline twin.
    prefer(&mut found, |candidate| !candidate.bare);
    prefer(&mut found, |candidate| candidate.text == only);
    if found.iter().all(|other| other.text == found[0].text) {
        prefer(&mut found, |candidate| candidate.in_block);
        if found.iter().all(|candidate| !candidate.in_block) {
            found.truncate(1);
        }
    }

    match found[..] {
        [one] => Ok(one.selection),
        [] => {
            let error = Error::input(format!("no command of the section starts with `{only}`"));
            Err(error.hint(nearest(doc, candidates, only)))
        }
        _ => {
            let texts: Vec<_> = found.iter().map(|one| one.text.as_str()).collect();
            let error = Error::input(format!("{} commands start with `{only}`", found.len()));
            Err(error.hint(format!(
                "write more of it, or add `block`: `{}`",
                texts.join("`, `")
            )))
        }
    }
}

/// Keeps only the preferred candidates, if there are any.
fn prefer(found: &mut Vec<&Candidate>, is_preferred: impl Fn(&Candidate) -> bool) {
    if found.iter().any(|candidate| is_preferred(candidate)) {
        found.retain(|candidate| is_preferred(candidate));
    }
}

/// The mistake may as well be the document's, so the hint says where each candidate is.
fn nearest(doc: &Doc, candidates: &[Candidate], only: &str) -> String {
    let texts = candidates.iter().map(|candidate| candidate.text.as_str());
    let mut hint = suggest(only, texts);

    for Candidate {
        selection, text, ..
    } in candidates
    {
        let commands = &doc.parsed.snippets[selection.snippet].commands;
        if let Some(command) = commands.get(selection.command.unwrap_or(0)) {
            let located = format!("`{text}` ({}:{})", doc.name, command.line);
            hint = hint.replacen(&format!("`{text}`"), &located, 1);
        }
    }
    hint
}
