//! Turns a `doc` step into the script that a person would paste.

use super::document::{CommandId, Doc};
use super::lint;
use super::origin::Origin;
use super::select::Selection;
use super::shown::{ExpectedOutput, expected_outputs};
use crate::shim::{SITE, VALUE_SITE};
use samrun_core::Result;
use samrun_core::identity::{hash_value, short};
use samrun_core::scenario::Step;
use samrun_core::value::At;
use samrun_doc::{Command, Snippet};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

/// The text of one or more sections, ready for one bash.
#[derive(Debug, Default)]
pub struct Paste {
    /// Each git command is tagged with its index in `sites`.
    pub script: String,
    /// Every git command of the snippets used, also those that `only` or `skip` leave out.
    pub sites: Vec<Site>,
    /// One for each line of the script.
    pub lines: Vec<ScriptLine>,
    /// With `shown`, what it must print.
    pub shown: Vec<ExpectedOutput>,
    /// Why a block cannot be parsed, and so cannot be proven.
    pub problem: Option<String>,
    /// The documents, by their paths as the scenario writes them.
    pub documents: BTreeMap<String, Arc<Doc>>,
}

/// A git command of a document, as one step pastes it.
#[derive(Debug)]
pub struct Site {
    pub doc: Arc<Doc>,
    pub id: CommandId,
    /// It is in the script.
    pub pasted: bool,
    /// `vars` replaced some text of its snippet.
    pub filled: bool,
}

#[derive(Debug)]
pub struct ScriptLine {
    pub doc: Arc<Doc>,
    /// The line in the document, from 1.
    pub number: usize,
    /// The next command reads its status through `$?`.
    pub status_is_read: bool,
}

impl Site {
    pub fn command(&self) -> &Command {
        self.doc.command(self.id)
    }

    pub fn is(&self, doc: &Doc, id: CommandId) -> bool {
        self.doc.name == doc.name && self.id == id
    }
}

impl Paste {
    /// Adds a snippet to the end of the script.
    pub(super) fn append(
        &mut self,
        doc: &Arc<Doc>,
        selection: Selection,
        step: &Step,
        shared_vars: &BTreeMap<String, At<String>>,
        origin: &Origin,
    ) -> Result<()> {
        let snippet = &doc.parsed.snippets[selection.snippet];
        let vars = vars_for(snippet, doc, step, shared_vars);
        let first_site = self.sites.len();

        let rendered = if selection.command.is_some() || step.skip.is_empty() {
            snippet.render(selection.command, &vars, Some(first_site))
        } else {
            let skip: Vec<_> = step.skip.iter().map(|start| start.as_str()).collect();
            snippet.render_skipping(&skip, &vars, Some(first_site))
        };
        let rendered = rendered.map_err(|unfilled| {
            let (text, line) = (unfilled.text, unfilled.line);
            let message = format!(
                "the placeholder `{text}` at {}:{line} is not filled",
                doc.name
            );
            let hint = format!("add `vars = {{ {text:?} = \"…\" }}` to the step");
            origin.error(message).hint(hint)
        })?;

        if let Some(problem) = &snippet.problem {
            self.problem = Some(format!(
                "{}:{}: the block cannot be parsed: {}",
                doc.name, problem.line, problem.message
            ));
        } else if lint::expects_failure(step)
            && let Some(said) = lint::syntax_error(&rendered.script)?
        {
            let place = format!("{}:{}", doc.name, snippet.line);
            self.problem = Some(format!("{place}: bash cannot parse the block: {said}"));
        }
        if step.shown {
            let expected = expected_outputs(self, doc, selection, &rendered.lines);
            self.shown.extend(expected);
        }

        let tagged = tagged_sites(&rendered.script);
        for index in 0..snippet.commands.len() {
            self.sites.push(Site {
                doc: doc.clone(),
                id: (selection.snippet, index),
                pasted: tagged.contains(&(first_site + index)),
                filled: !rendered.bound.is_empty(),
            });
        }

        let status_read: HashSet<_> = rendered.status_read.iter().collect();
        for (index, &number) in rendered.lines.iter().enumerate() {
            self.lines.push(ScriptLine {
                doc: doc.clone(),
                number,
                status_is_read: status_read.contains(&(index + 1)),
            });
        }
        self.script += &rendered.script;
        Ok(())
    }

    /// The script's line with this number, from 1, or else its last.
    pub fn line(&self, number: usize) -> Option<&ScriptLine> {
        self.lines
            .get(number.saturating_sub(1))
            .or(self.lines.last())
    }

    /// A hash of all that the documents contribute to a verdict. Line numbers are left out, so that
    /// an edit to the prose reruns nothing.
    pub fn fingerprint(&self) -> String {
        let pasted = self.sites.iter().filter(|site| site.pasted);
        let commands: Vec<_> = pasted
            .map(Site::command)
            .map(|command| (&command.words, command.tested, command.captured))
            .collect();
        let status_read: Vec<_> = self.lines.iter().map(|line| line.status_is_read).collect();
        let shown = self.shown.iter();
        let shown: Vec<_> = shown
            .map(|output| (&output.shown.text, &output.script_lines))
            .collect();

        let facts = (
            &self.script,
            self.problem.is_some(),
            commands,
            status_read,
            shown,
        );
        short(hash_value(&facts))
    }
}

/// The sites whose commands are in a rendered script.
fn tagged_sites(script: &str) -> HashSet<usize> {
    let after_tags = script.split(SITE).skip(1);
    after_tags
        .filter_map(|text| text.strip_prefix('=')?.split_once(' ')?.0.parse().ok())
        .collect()
}

/// The step's `vars`, as they apply to one snippet.
///
/// A key also replaces its own text, as for a sample id. But one that serves many sections, such as
/// `commit` for a `<commit>` elsewhere, must leave this snippet's `git commit` alone.
fn vars_for(
    snippet: &Snippet,
    doc: &Doc,
    step: &Step,
    shared_vars: &BTreeMap<String, At<String>>,
) -> BTreeMap<String, String> {
    let has_many_sections = step
        .doc
        .as_ref()
        .is_some_and(|sections| sections.0.len() > 1);
    let is_no_sample = |key: &str| {
        let mut placeholders = doc
            .parsed
            .snippets
            .iter()
            .flat_map(|snippet| &snippet.placeholders);
        let mut verbs = snippet
            .commands
            .iter()
            .map(|command| command.verb.as_deref());
        verbs.any(|verb| verb == Some(key))
            || placeholders.any(|placeholder| placeholder.name() == key)
    };

    let mut vars = BTreeMap::new();
    for (key, value) in &step.vars {
        let value = tag_calls(value);
        if (has_many_sections || shared_vars.contains_key(key)) && is_no_sample(key) {
            for placeholder in snippet
                .placeholders
                .iter()
                .filter(|found| found.name() == key)
            {
                vars.entry(placeholder.text.clone())
                    .or_insert(value.clone());
            }
        } else {
            vars.insert(key.clone(), value);
        }
    }
    vars
}

/// Tags the command substitutions of a value in `vars`, so that the git calls in them are known to
/// be the scenario's and not the document's.
fn tag_calls(value: &str) -> String {
    if !value.contains("git") {
        return value.to_owned();
    }

    let tag = format!("export {SITE}={VALUE_SITE}; ");
    let mut tagged = String::new();
    let mut in_backticks = false;
    for (at, character) in value.char_indices() {
        tagged.push(character);
        let (before, after) = value.split_at(at);
        let opens = match character {
            '(' => before.ends_with('$') && !after.starts_with("(("),
            '`' => {
                in_backticks = !in_backticks;
                in_backticks
            }
            _ => false,
        };
        if opens {
            tagged += &tag;
        }
    }
    tagged
}
