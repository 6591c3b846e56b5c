//! Writes a loss as a scenario, which fails for as long as the procedure destroys the work.

use super::{FIXTURE, Procedure, START};
use crate::infer;
use crate::line::Program;
use crate::scaffold::text::{comment, config, quoted, table};
use crate::scaffold::{free_path, is_bindable};
use crate::story::Passage;
use samrun_core::event::LostWork;
use samrun_doc::SnippetKind;
use samrun_unit::root::CONFIG;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// The procedure's part of a scenario.
pub(super) struct Scenario {
    slug: String,
    /// The keys of each `doc` step, besides `doc`.
    steps: Vec<String>,
}

impl Scenario {
    /// The procedure as far as the passage with this line.
    pub fn of(procedure: &Procedure, line: usize) -> Self {
        let parsed = &procedure.document.subject.doc.parsed;
        let section = procedure.story[0].snippet.section;
        let blocks: Vec<_> = (0..parsed.snippets.len())
            .filter(|&at| {
                parsed.snippets[at].section == section
                    && parsed.snippets[at].kind == SnippetKind::Block
            })
            .collect();

        let passages = procedure
            .story
            .iter()
            .filter(|passage| passage.snippet.line <= line);
        let steps = passages.flat_map(|passage| {
            steps(
                passage,
                blocks.iter().position(|&at| at == passage.at),
                line,
            )
        });
        Self {
            slug: section.map_or(String::new(), |at| parsed.sections[at].slug.clone()),
            steps: steps.collect(),
        }
    }
}

/// The whole passage if `check` has run all of its programs, and else only the command at `line`.
fn steps(passage: &Passage, block: Option<usize>, line: usize) -> Option<String> {
    let is_known = passage.lines.iter().all(|line| match &line.program {
        Program::Git(index, _) => passage.findings[*index]
            .plan
            .as_ref()
            .is_some_and(|plan| !plan.arms_repository),
        Program::Other => {
            crate::grammar::listed("exit return test [ [[ false echo", &line.simple.words[0])
        }
        _ => true,
    });
    let commands = &passage.snippet.commands;
    let only = match block {
        Some(_) if is_known && !commands.is_empty() => None,
        None if is_known => Some(passage.snippet.script.trim()),
        _ => Some(
            commands
                .iter()
                .find(|command| command.line == line)?
                .text
                .as_str(),
        ),
    };

    let mut vars = BTreeMap::new();
    let plans = passage
        .findings
        .iter()
        .filter_map(|finding| finding.plan.as_ref());
    for (plan, bound) in plans.flat_map(|plan| plan.bindings.iter().map(move |bound| (plan, bound)))
    {
        let commit = if plan.verb == "revert" {
            "HEAD"
        } else {
            "$SAMRUN_BASE"
        };
        if is_bindable(&bound.written, passage.snippet)
            && only.is_none_or(|text| text.contains(&bound.written))
        {
            vars.entry(bound.written.as_str())
                .or_insert(infer::with_ids(&bound.value, |_| commit.to_owned()));
        }
    }

    let keys = [
        ("block", block.map(|index| (index + 1).to_string())),
        ("only", only.map(quoted)),
        (
            "vars",
            table(vars.iter().map(|(key, value)| (*key, value.as_str()))),
        ),
    ];
    Some(
        keys.iter()
            .filter_map(|(key, value)| Some(format!("{key} = {}\n", value.as_ref()?)))
            .collect(),
    )
}

pub(super) fn files(
    losses: &[(LostWork, Scenario)],
    from_root: impl Fn(&str) -> String,
) -> Vec<(String, String)> {
    let mut files = Vec::new();
    let mut taken = HashSet::new();
    let mut docs = BTreeSet::new();

    for group in losses.chunk_by(|(one, _), (two, _)| (&one.doc, one.line) == (&two.doc, two.line))
    {
        let (loss, scenario) = &group[0];
        let doc = from_root(&loss.doc);
        let hazards: BTreeSet<_> = group.iter().map(|(loss, _)| quoted(&loss.hazard)).collect();
        let hazards = Vec::from_iter(hazards).join(", ");

        let mut text: String = group
            .iter()
            .map(|(loss, _)| comment(&loss.message()))
            .collect();
        text += &format!(
            "fixture = \"{FIXTURE}\"\nconfine = \"if-possible\"\nhazards = [{hazards}]\nmay-refuse = [{hazards}]\n\n\
             [[step]]\nhazard = \"before\"\n\n[[step]]\nsnapshot = \"start\"\n\n[[step]]\nhazard = \"during\"\n"
        );
        for keys in &scenario.steps {
            text += &format!(
                "\n[[step]]\ndoc = {}\n{keys}",
                quoted(&format!("{doc}#{}", scenario.slug))
            );
        }
        text += "\n[expect]\nsame-as = \"start\"\n";

        let slug = if scenario.slug.is_empty() {
            "top"
        } else {
            &scenario.slug
        };
        files.push((
            free_path(&doc, &format!("{slug}-hazards"), &mut taken),
            text,
        ));
        docs.insert(doc);
    }

    if !files.is_empty() {
        files.push((format!("fixtures/{FIXTURE}.sh"), START.to_owned()));
        files.push((CONFIG.to_owned(), config(docs.iter().map(String::as_str))));
    }
    files
}
