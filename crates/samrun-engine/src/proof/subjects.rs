//! What is to be proven: the documents that were named, and the commands that waivers excuse.

use samrun_core::config::Waiver;
use samrun_core::text::{count, suggest};
use samrun_core::{Error, Result};
use samrun_unit::documents;
use samrun_unit::load::document::normal;
use samrun_unit::load::{CommandId, Doc, Loader};
use samrun_unit::root::Root;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A document to prove.
pub struct Subject {
    pub doc: Arc<Doc>,
    /// The reason for each waived command.
    pub(crate) waived: HashMap<CommandId, String>,
    /// What the user should hear along with its proof.
    pub(crate) warnings: Vec<String>,
}

/// The documents that `patterns` stand for, or else those of `samrun.toml`, with their waivers.
/// A stale waiver is bad input.
pub fn subjects(loader: &Loader, patterns: &[String]) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for doc in named_docs(loader, patterns)? {
        if doc.parsed.strays.is_empty() {
            require_commands(&doc)?;
        }
        subjects.push(Subject {
            waived: HashMap::new(),
            warnings: stray_warnings(&doc).collect(),
            doc,
        });
    }
    if let Some(first) = subjects.first()
        && subjects
            .iter()
            .all(|subject| subject.doc.parsed.total() == 0)
    {
        require_commands(&first.doc)?;
    }

    let source = &loader.root.config_source;
    for waiver in &loader.root.config.waive {
        let blame = source.blame(waiver.offset);
        let doc = loader.doc(&waiver.doc).map_err(&blame)?;
        let places = waived_places(&doc, waiver).map_err(&blame)?;
        let Some(subject) = subjects
            .iter_mut()
            .find(|subject| subject.doc.name == doc.name)
        else {
            continue;
        };

        if let Some(warning) = breadth_warning(&doc, waiver, &places) {
            let line = source.line(waiver.offset);
            subject
                .warnings
                .push(format!("{}:{line}: {warning}", source.file));
        }
        let reasons = places
            .into_iter()
            .map(|place| (place, waiver.reason.clone()));
        subject.waived.extend(reasons);
    }
    Ok(subjects)
}

/// The documents that `patterns` stand for, or else those of `samrun.toml`, each once.
pub fn named_docs(loader: &Loader, patterns: &[String]) -> Result<Vec<Arc<Doc>>> {
    let root = loader.root;
    let mut docs = Vec::new();
    for pattern in patterns {
        docs.extend(docs_of(loader, pattern)?);
    }
    if patterns.is_empty() {
        for pattern in &root.config.docs {
            let blame = root.config_source.blame(pattern.offset);
            docs.extend(docs_of(loader, pattern).map_err(blame)?);
        }
    }

    let mut seen = HashSet::new();
    docs.retain(|doc| seen.insert(doc.name.clone()));
    Ok(docs)
}

/// A folder or a glob stands for those of its documents that have something to say about git.
fn docs_of(loader: &Loader, pattern: &str) -> Result<Vec<Arc<Doc>>> {
    let root = &loader.root.dir;
    if !documents::is_search(root, pattern) {
        return Ok(vec![loader.doc(pattern)?]);
    }

    let paths = documents::find(root, pattern)?;
    let mut docs = Vec::new();
    for path in &paths {
        let doc = loader.doc(&path.to_string_lossy())?;
        if has_git(&doc) {
            docs.push(doc);
        }
    }
    if docs.is_empty() {
        let message = format!(
            "there is no git command in its {}",
            count(paths.len(), "document")
        );
        return Err(Error::input(message).in_file(pattern));
    }
    Ok(docs)
}

fn has_git(doc: &Doc) -> bool {
    doc.commands().next().is_some() || !doc.parsed.strays.is_empty()
}

/// A proof of no commands would be a pass that says nothing.
pub fn require_commands(doc: &Doc) -> Result<()> {
    if doc.commands().next().is_some() {
        return Ok(());
    }

    let hint = stray_warnings(doc).next().unwrap_or_else(|| {
        "commands are found in fenced and indented blocks and in `inline spans`".to_owned()
    });
    Err(Error::input("the document has no git command")
        .in_file(&doc.name)
        .hint(hint))
}

/// One for each line that looks like a git command and is not read as one.
pub fn stray_warnings(doc: &Doc) -> impl Iterator<Item = String> {
    let strays = doc.parsed.strays.iter();
    strays.map(|stray| format!("{}:{}: {}", doc.name, stray.line, stray.message))
}

/// The reason for each waived command of one document, whose path from the root is `name`.
pub fn waivers_of(root: &Root, name: &str, doc: &Doc) -> Result<HashMap<CommandId, String>> {
    let mut waived = HashMap::new();
    for waiver in &root.config.waive {
        if root.relative(&waiver.doc) == name {
            let blame = root.config_source.blame(waiver.offset);
            for place in waived_places(doc, waiver).map_err(blame)? {
                waived.insert(place, waiver.reason.clone());
            }
        }
    }
    Ok(waived)
}

/// The commands that a waiver fits. They all have the same text, and there is at least one.
fn waived_places(doc: &Doc, waiver: &Waiver) -> Result<Vec<CommandId>> {
    let mut commands: Vec<_> = doc.commands().collect();
    let mut scope = doc.name.clone();
    if let Some(anchor) = &waiver.section {
        let section = section_named(doc, anchor)?;
        commands.retain(|(_, snippet, _)| snippet.section == section);
        scope = format!("{scope}#{anchor}");
    }
    let commands: Vec<(CommandId, String)> = commands
        .into_iter()
        .map(|(place, _, command)| (place, normal(&command.text)))
        .collect();

    let wanted = normal(&waiver.command);
    let mut fitting: Vec<_> = commands
        .iter()
        .filter(|(_, text)| text.starts_with(&wanted))
        .collect();
    if fitting.iter().any(|(_, text)| *text == wanted) {
        fitting.retain(|(_, text)| *text == wanted);
    }

    let Some((_, first)) = fitting.first() else {
        let message = format!("the waiver is stale: {scope} has no command `{wanted}`");
        let texts = commands.iter().map(|(_, text)| text.as_str());
        return Err(Error::input(message).hint(suggest(&wanted, texts)));
    };
    if let Some((_, other)) = fitting.iter().find(|(_, text)| text != first) {
        let message = format!("the waiver fits both `{first}` and `{other}`");
        return Err(Error::input(message).hint("write the whole command"));
    }
    Ok(fitting.into_iter().map(|(place, _)| *place).collect())
}

/// An empty anchor names the text above the first heading, which is in no section.
fn section_named(doc: &Doc, anchor: &str) -> Result<Option<usize>> {
    let anchor = anchor.trim_start_matches('#');
    let section = doc.parsed.section(anchor);
    if section.is_some() || anchor.is_empty() {
        return Ok(section);
    }

    let slugs = doc
        .parsed
        .sections
        .iter()
        .map(|section| section.slug.as_str());
    let message = format!(
        "the waiver is stale: {} has no heading `#{anchor}`",
        doc.name
    );
    Err(Error::input(message).hint(suggest(anchor, slugs)))
}

/// A reason that holds in one section may not hold for the same words in another.
fn breadth_warning(doc: &Doc, waiver: &Waiver, places: &[CommandId]) -> Option<String> {
    let counted = places.iter().filter(|&&place| !doc.command(place).mention);
    let sections: HashSet<_> = counted
        .clone()
        .map(|&(snippet, _)| doc.parsed.snippets[snippet].section)
        .collect();
    if sections.len() < 2 {
        return None;
    }

    let lines: Vec<_> = counted
        .map(|&place| doc.command(place).line.to_string())
        .collect();
    Some(format!(
        "the waiver of `{}` covers {} sections of {}, at lines {}; \
         add `section = \"SLUG\"` to waive it only where it is meant",
        waiver.command,
        sections.len(),
        doc.name,
        lines.join(", ")
    ))
}
