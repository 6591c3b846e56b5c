//! Starter scenarios for a document: one for each section that has a git command.

use crate::plan::Doc;
use samrun_core::text::one_line;
use samrun_doc::{Command, Snippet, SnippetKind};
use std::collections::BTreeSet;
use std::path::Path;

/// A TOML string. JSON's escapes are TOML's too, but for the delete character.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{7f}', "\\u007F")
}

/// Each scenario's path from the root, and its text.
pub fn scenarios(doc: &Doc) -> Vec<(String, String)> {
    let plain = |text: &str| -> String {
        text.chars()
            .take(60)
            .map(|letter| {
                if letter.is_alphanumeric() {
                    letter
                } else {
                    '-'
                }
            })
            .collect::<String>()
            .to_lowercase()
    };
    let folder = plain(
        &Path::new(&doc.name)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy(),
    );
    let full = doc.commands().filter(|(.., command)| !command.bare);
    let verbs: BTreeSet<_> = full.map(|(.., command)| &command.verb).collect();
    let is_mention = |command: &Command| command.bare && verbs.contains(&command.verb);
    let mut names = BTreeSet::new();
    let sections = doc.parsed.snippets.chunk_by(|a, b| a.section == b.section).filter_map(|snippets| {
        let section = snippets[0].section.map(|at| &doc.parsed.sections[at]);
        let (slug, title) =
            section.map_or(("", doc.name.as_str()), |section| (&section.slug, &section.title));
        let steps = steps(&format!("{}#{slug}", doc.name), snippets, is_mention)?;
        let stem = Some(plain(slug)).filter(|stem| !stem.is_empty()).unwrap_or("top".into());
        let name = (1..)
            .map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") })
            .find(|name| names.insert(name.clone()))?;
        let text = format!(
            "description = {}\n\n\
             # The state that a reader is in at this section. A `fixture` or `hazards` can add to it.\n\
             # setup = '''\n# echo one > file.txt && git add . && git commit -m one\n# '''\n{steps}\n\
             [expect]\n\
             # Replace this with what must be true afterwards. Until then the scenario fails.\n\
             check = \"echo 'this scaffold has no check yet' >&2; false\"\n",
            quoted(title)
        );
        Some((format!("scenarios/{folder}/{name}.toml"), text))
    });
    sections.collect()
}

/// A step for the section's blocks, and one for each inline command that those do not prove.
fn steps(
    target: &str,
    snippets: &[Snippet],
    is_mention: impl Fn(&Command) -> bool,
) -> Option<String> {
    let (blocks, spans): (Vec<_>, Vec<_>) = snippets
        .iter()
        .partition(|snippet| snippet.kind == SnippetKind::Block);
    let mut covered: BTreeSet<_> = blocks
        .iter()
        .flat_map(|block| &block.commands)
        .map(|command| &command.words)
        .collect();
    let mut steps = if covered.is_empty() {
        String::new()
    } else {
        step(target, None, &blocks)
    };
    for span in spans {
        if span
            .commands
            .iter()
            .filter(|command| !is_mention(command) && covered.insert(&command.words))
            .count()
            > 0
        {
            steps += &step(target, Some(span.script.trim()), &[span]);
        }
    }
    (!steps.is_empty()).then_some(steps)
}

fn step(target: &str, only: Option<&str>, snippets: &[&Snippet]) -> String {
    let mut step = "\n".to_owned();
    for command in snippets.iter().flat_map(|snippet| &snippet.commands) {
        step += &format!("# line {}: {}\n", command.line, one_line(&command.text));
    }
    step += &format!("[[step]]\ndoc = {}\n", quoted(target));
    step.extend(only.map(|only| format!("only = {}\n", quoted(only))));
    let placeholders: BTreeSet<_> = snippets
        .iter()
        .flat_map(|snippet| &snippet.placeholders)
        .map(|placeholder| &placeholder.text)
        .collect();
    if !placeholders.is_empty() {
        let pairs: Vec<_> = placeholders
            .iter()
            .map(|text| format!("{} = \"FILL_ME_IN\"", quoted(text)))
            .collect();
        step += &format!("vars = {{ {} }}\n", pairs.join(", "));
    }
    step
}
