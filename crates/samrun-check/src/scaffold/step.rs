//! Turns blocks, spans and single commands into `doc` steps.
//!
//! A step is pasted into bash as it is printed, so it may hold only commands that `check` ran, with
//! nothing around them that `check` left out.

use super::is_bindable;
use super::text::remark;
use crate::document::Document;
use crate::finding::Finding;
use crate::guard;
use crate::infer::{self, Plan, Stdin};
use crate::line::{Input, Line, Program};
use crate::sample::{self, Need, State};
use crate::story::Passage;
use crate::unit::{Git, Worker};
use samrun_core::Result;
use samrun_core::event::CheckStatus;
use samrun_doc::{Snippet, SnippetKind};
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

#[derive(Clone, Default)]
pub(super) struct Step {
    /// The line and the text of each of its commands.
    pub remarks: Vec<String>,
    pub block: Option<usize>,
    pub only: Option<String>,
    pub vars: BTreeMap<String, String>,
    pub stdin: Option<String>,
    pub editor: Option<&'static str>,
    /// What bash gets.
    pub script: String,
    pub needs: Vec<Need>,
    /// Those in which its commands run alone.
    pub states: Vec<State>,
}

/// A block or a span.
pub(super) struct Piece {
    pub whole: Option<Step>,
    /// For each command a remark, and its own step or why it has none.
    pub commands: Vec<(String, Result<Step, String>)>,
}

/// The blocks of a section, and then the spans that they do not prove.
pub(super) fn pieces(
    document: &Document,
    worker: &mut Worker,
    git: &Git,
    section: Range<usize>,
) -> Result<Vec<Piece>> {
    let snippets = &document.subject.doc.parsed.snippets;
    let first = section.start;
    let mut passages = document.in_place(worker, git, section.clone())?;
    for passage in &mut passages {
        offer_quoted_placeholders(document, passage, worker, git)?;
    }

    let (blocks, spans): (Vec<_>, Vec<_>) =
        section.partition(|&at| snippets[at].kind == SnippetKind::Block);
    let mut covered = HashSet::new();
    let mut pieces = Vec::new();

    for (number, &at) in blocks.iter().chain(&spans).enumerate() {
        let snippet = &snippets[at];
        let is_block = snippet.kind == SnippetKind::Block;
        let mut has_more = false;
        for command in snippet.commands.iter().filter(|command| !command.mention) {
            has_more |= covered.insert(&command.words) || is_block;
        }

        if has_more {
            let Passage {
                lines, findings, ..
            } = &passages[at - first];
            let block = (is_block && blocks.len() > 1).then_some(number + 1);
            pieces.push(piece(snippet, block, lines, findings));
        }
    }
    Ok(pieces)
}

/// Typographic quotes around a placeholder go into the value, and the command runs. `prove` warns of them.
fn offer_quoted_placeholders(
    document: &Document,
    passage: &mut Passage,
    worker: &mut Worker,
    git: &Git,
) -> Result<()> {
    for line in &passage.lines {
        let Program::Git(index, invocation) = &line.program else {
            continue;
        };
        let command = &passage.snippet.commands[*index];
        let mut rest = command.text.clone();
        for found in passage.snippet.placeholders_of(*index) {
            rest = rest.replace(&format!("“{}”", found.text), "");
        }
        if command.flaw.is_some() && rest.is_ascii() && rest != command.text {
            passage.findings[*index] =
                document.alone(&mut document.checker(worker, git), invocation)?;
        }
    }
    Ok(())
}

fn piece(snippet: &Snippet, block: Option<usize>, lines: &[Line], findings: &[Finding]) -> Piece {
    let is_block = snippet.kind == SnippetKind::Block;
    let step = |only: Option<usize>, lines: &[Line]| {
        let text = match only {
            Some(index) => Some(snippet.commands[index].text.clone()),
            None => (!is_block).then(|| snippet.script.trim().to_owned()),
        };
        Ok(Step {
            block,
            only: text,
            ..step(snippet, only, lines, findings)?
        })
    };

    let mut commands = Vec::new();
    for (index, command) in snippet.commands.iter().enumerate() {
        let is_own = |line: &Line| matches!(line.program, Program::Git(own, _) if own == index);
        let twins = snippet
            .commands
            .iter()
            .filter(|other| other.words == command.words);
        let own = match lines.iter().position(is_own) {
            _ if !findings[index].is(CheckStatus::Runs) => {
                Err(findings[index].reason.clone().unwrap_or_default())
            }
            Some(at) if is_block && twins.count() == 1 && !lines[at].simple.piped => {
                step(Some(index), &lines[at..=at])
            }
            _ => Err(UNSUITED.to_owned()),
        };
        commands.push((remark(command), own));
    }

    let is_plain = snippet.problem.is_none() && lines.iter().all(|line| !line.simple.nested);
    Piece {
        whole: if is_plain {
            step(None, lines).ok()
        } else {
            None
        },
        commands,
    }
}

const UNSUITED: &str = "it needs the commands around it, or a variable";

/// `only` is the index of one command, whose line `lines` then is.
fn step(
    snippet: &Snippet,
    only: Option<usize>,
    lines: &[Line],
    findings: &[Finding],
) -> Result<Step, String> {
    let mut step = Step::default();
    for line in lines {
        if !line.is_as_printed
            || line
                .output
                .as_ref()
                .is_some_and(|to| guard::is_off_limits(&to.path))
        {
            return Err(UNSUITED.into());
        }

        match &line.program {
            Program::File { .. } => {}
            Program::Cd(path) if !path.contains("..") => {}
            Program::Git(index, invocation) if findings[*index].is(CheckStatus::Runs) => {
                let plan = findings[*index].plan.as_ref().ok_or(UNSUITED)?;
                let is_bound = |written| plan.bindings.iter().any(|bound| bound.written == written);
                let is_computed = invocation.holes.iter().any(|hole| {
                    !(hole.is_placeholder
                        || is_bindable(&hole.written, snippet) && is_bound(hole.written.as_str()))
                });
                if is_computed || plan.arms_repository && lines.len() > 1 {
                    return Err(UNSUITED.into());
                }

                step.add(plan);
                step.remarks.push(remark(&snippet.commands[*index]));
                if let (Input::None, Stdin::Text(answers)) = (&invocation.input, &plan.stdin) {
                    step.stdin = Some(answers.clone());
                }
            }
            _ => return Err(UNSUITED.into()),
        }
    }

    let rendered = snippet
        .render(only, &step.vars, None)
        .map_err(|unfilled| format!("`{}` needs a value", unfilled.text))?;
    // A path that was moved into the workspace must not stay as it is printed.
    if step.vars.keys().any(|key| !rendered.bound.contains(key)) {
        return Err(UNSUITED.into());
    }
    step.script = rendered.script;
    Ok(step)
}

impl Step {
    fn add(&mut self, plan: &Plan) {
        for binding in &plan.bindings {
            let value = infer::with_ids(&binding.value, |revision| {
                format!("$(git rev-parse --short '{revision}')")
            });
            self.vars.entry(binding.written.clone()).or_insert(value);
        }
        self.needs.extend(plan.needs.iter().cloned());

        // A step starts in the repository, where a clone can be made as well.
        let state = if plan.state == State::Outside {
            State::Dirty
        } else {
            plan.state
        };
        if !self.states.contains(&state) {
            self.states.push(state);
        }

        let has_message = plan.has_flag(&[
            "-m",
            "--message",
            "-F",
            "--file",
            "-C",
            "--amend",
            "--fixup",
            "--no-edit",
        ]);
        let asks = ["commit", "notes"].contains(&plan.verb.as_str())
            || plan.verb == "tag" && plan.has_flag(&["-a", "--annotate"]);
        if asks && !has_message {
            self.editor = Some(sample::EDITOR);
        }
    }
}
