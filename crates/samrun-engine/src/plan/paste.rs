//! Turns a `doc` step into the script that a person would paste.

use samrun_core::scenario::Step;
use samrun_core::source::Source;
use samrun_core::text::{count, suggest};
use samrun_core::value::At;
use samrun_core::{Error, Result};
use samrun_doc::{Command, Document, Snippet, SnippetKind};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A Markdown document, read once for a run.
#[derive(Debug)]
pub struct Doc {
    /// The path from the root.
    pub name: String,
    pub text: String,
    pub parsed: Document,
}

/// A git command's place in its document: the snippet, and the command in it.
pub(crate) type Place = (usize, usize);

impl Doc {
    pub fn new(name: String, text: String) -> Self {
        Self {
            parsed: samrun_doc::read(&name, &text),
            name,
            text,
        }
    }

    pub(crate) fn command(&self, (snippet, command): Place) -> &Command {
        &self.parsed.snippets[snippet].commands[command]
    }

    /// Every git command, in order.
    pub fn commands(&self) -> impl Iterator<Item = (Place, &Snippet, &Command)> {
        self.parsed
            .snippets
            .iter()
            .enumerate()
            .flat_map(|(at, snippet)| {
                snippet
                    .commands
                    .iter()
                    .enumerate()
                    .map(move |(inner, command)| ((at, inner), snippet, command))
            })
    }
}

#[derive(Debug)]
pub(crate) struct Paste {
    pub doc: Arc<Doc>,
    /// Each git command is tagged with its index in `sites`.
    pub script: String,
    pub sites: Vec<Place>,
    /// The document's line for each line of the script.
    pub lines: Vec<usize>,
    /// Lines of the script whose status the next command reads.
    pub status_read: Vec<usize>,
    /// A block that cannot be parsed, and so cannot be proven.
    pub problem: Option<String>,
}

pub(crate) fn normal(command: &str) -> String {
    command.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A snippet, whole or only one of its commands.
type Pick = (usize, Option<usize>);
/// What `only` can pick, its text, and whether it is a bare mention.
type Candidate = (Pick, String, bool);

impl Paste {
    pub fn new(doc: Arc<Doc>, slug: &str, step: &At<Step>, source: &Source) -> Result<Self> {
        let offset = step.doc.as_ref().map_or(step.offset, |doc| doc.offset);
        let picks = pick(&doc, slug, step, source, offset)?;
        let vars: BTreeMap<_, _> = step
            .vars
            .iter()
            .map(|(name, text)| (name.clone(), text.value.clone()))
            .collect();
        let mut paste = Self {
            doc: doc.clone(),
            script: String::new(),
            sites: Vec::new(),
            lines: Vec::new(),
            status_read: Vec::new(),
            problem: None,
        };
        for (at, only) in picks {
            let snippet = &doc.parsed.snippets[at];
            let rendered = snippet
                .render(only, &vars, Some(paste.sites.len()))
                .map_err(|unfilled| {
                    let message = format!(
                        "the placeholder `{}` at {}:{} is not filled",
                        unfilled.text, doc.name, unfilled.line
                    );
                    source.error(offset, message).hint(format!(
                        "add `vars = {{ {:?} = \"…\" }}` to the step",
                        unfilled.text
                    ))
                })?;
            if let Some(problem) = &snippet.problem {
                paste.problem = Some(format!(
                    "{}:{}: the block cannot be parsed: {}",
                    doc.name, problem.line, problem.message
                ));
            }
            paste.status_read.extend(
                rendered
                    .status_read
                    .iter()
                    .map(|line| line + paste.lines.len()),
            );
            paste
                .sites
                .extend((0..snippet.commands.len()).map(|command| (at, command)));
            paste.script += &rendered.script;
            paste.lines.extend(rendered.lines);
        }
        Ok(paste)
    }
}

fn pick(doc: &Doc, slug: &str, step: &Step, source: &Source, offset: usize) -> Result<Vec<Pick>> {
    let (sections, snippets) = (&doc.parsed.sections, &doc.parsed.snippets);
    let section = doc.parsed.section(slug);
    // An empty slug is the text above the first heading.
    if section.is_none() && !slug.is_empty() {
        let error = source.error(offset, format!("{} has no heading `#{slug}`", doc.name));
        return Err(error.hint(suggest(
            slug,
            sections.iter().map(|section| section.slug.as_str()),
        )));
    }
    let mut within: Vec<_> = (0..snippets.len())
        .filter(|&at| snippets[at].section == section)
        .collect();
    let blocks: Vec<_> = within
        .iter()
        .copied()
        .filter(|&at| snippets[at].kind == SnippetKind::Block)
        .collect();
    if let Some(number) = &step.block {
        let block = number
            .checked_sub(1)
            .and_then(|index| blocks.get(index))
            .ok_or_else(|| {
                let message = format!(
                    "there is no block {}: `#{slug}` has {}",
                    number.value,
                    count(blocks.len(), "shell block")
                );
                source
                    .error(number.offset, message)
                    .hint("blocks are counted from 1")
            })?;
        within = vec![*block];
    }
    if let Some(only) = &step.only {
        return pick_one(doc, &within, only)
            .map(|one| vec![one])
            .map_err(|error| error.at(&source.file, source.line(only.offset)));
    }
    within.retain(|at| blocks.contains(at));
    if within.is_empty() {
        let error = source.error(offset, format!("{}#{slug} has no shell block", doc.name));
        return Err(error.hint(
            "a section ends at the next heading; `only = \"git …\"` picks an inline command",
        ));
    }
    Ok(within.into_iter().map(|at| (at, None)).collect())
}

fn pick_one(doc: &Doc, within: &[usize], only: &str) -> Result<Pick> {
    let (snippets, only) = (&doc.parsed.snippets, normal(only));
    let mut all: Vec<Candidate> = Vec::new();
    for &at in within {
        let (snippet, inline) = (&snippets[at], snippets[at].kind == SnippetKind::Inline);
        if inline {
            all.push((
                (at, None),
                normal(&snippet.script),
                snippet.commands.iter().all(|command| command.bare),
            ));
        }
        // A span is taken whole; its later commands can also be picked alone.
        let commands = snippet
            .commands
            .iter()
            .enumerate()
            .map(|(inner, command)| ((at, Some(inner)), normal(&command.text), false));
        all.extend(
            commands.filter(|(_, text, _)| !inline || !normal(&snippet.script).starts_with(text)),
        );
    }
    let mut found: Vec<_> = all
        .iter()
        .filter(|(_, text, _)| text.starts_with(&only))
        .collect();
    // A command beats a mention, an exact match a longer one, and a block its inline twin.
    let preferences: [&dyn Fn(&Candidate) -> bool; 2] =
        [&|(_, _, bare)| !bare, &|(_, text, _)| *text == only];
    for preferred in preferences {
        if found.iter().any(|one| preferred(one)) {
            found.retain(|one| preferred(one));
        }
    }
    if found.iter().all(|(_, text, _)| *text == found[0].1) {
        let in_blocks: Vec<_> = found
            .iter()
            .copied()
            .filter(|((at, _), ..)| snippets[*at].kind == SnippetKind::Block)
            .collect();
        found = if in_blocks.is_empty() {
            found.into_iter().take(1).collect()
        } else {
            in_blocks
        };
    }
    match found[..] {
        [(one, ..)] => Ok(*one),
        [] => {
            // The mistake may as well be the document's, so the hint says where each candidate is.
            let mut hint = suggest(&only, all.iter().map(|(_, text, _)| text.as_str()));
            for ((at, inner), text, _) in &all {
                if let Some(command) = snippets[*at].commands.get(inner.unwrap_or(0)) {
                    hint = hint.replacen(
                        &format!("`{text}`"),
                        &format!("`{text}` ({}:{})", doc.name, command.line),
                        1,
                    );
                }
            }
            Err(Error::input(format!("no command of the section starts with `{only}`")).hint(hint))
        }
        _ => Err(
            Error::input(format!("{} commands start with `{only}`", found.len())).hint(format!(
                "write more of it, or add `block`: `{}`",
                found
                    .iter()
                    .map(|(_, text, _)| text.as_str())
                    .collect::<Vec<_>>()
                    .join("`, `")
            )),
        ),
    }
}
