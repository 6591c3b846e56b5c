//! Starter scenarios that already run, from what `check` found that each command needs.
//!
//! The blocks and spans of a section go into one scenario for as long as they run one after another,
//! which is found out by running them. Only the assertion is left to the user.

mod step;
pub(crate) mod text;

use crate::document::Document;
use crate::sample::{self, Need, State};
use crate::unit::{Git, Worker, Workspace};
use crate::{Options, Subject};
use samrun_core::Result;
use samrun_doc::Snippet;
use samrun_unit::load::Doc;
use samrun_unit::root::CONFIG;
use std::collections::HashSet;
use std::path::Path;
use step::{Piece, Step};

const FIXTURE: &str = "git-sample";
/// Each new step reruns those before it, and a long scenario is hard to assert anything about.
const MAX_STEPS: usize = 10;

/// Steps that run one after another, and the repository that they start from.
#[derive(Clone, Default)]
struct Scenario {
    state: State,
    steps: Vec<Step>,
}

/// The scenarios of one section, and a line for each command that is in none.
#[derive(Default)]
struct Section {
    scenarios: Vec<Scenario>,
    left_out: Vec<String>,
}

/// The files of a root that proves these documents: each one's path from the root, and its text.
pub fn scaffold(docs: &[&Doc], options: &Options) -> Result<Vec<(String, String)>> {
    let subjects: Vec<_> = docs.iter().map(|doc| Subject::whole(doc)).collect();
    let documents: Vec<_> = subjects.iter().map(Document::new).collect();
    let mut sections = Vec::new();
    for document in &documents {
        let snippets = &document.subject.doc.parsed.snippets;
        let mut start = 0;
        for section in snippets.chunk_by(|a, b| a.section == b.section) {
            sections.push((document, start..start + section.len()));
            start += section.len();
        }
    }

    let workspace = Workspace::new(options)?;
    let git = workspace.gits.last().expect("there is a git");
    let done = workspace.map(&sections, options.jobs, |worker, (document, snippets)| {
        arrange(
            step::pieces(document, worker, git, snippets.clone())?,
            worker,
            git,
        )
    })?;

    let mut files = Vec::new();
    let mut taken = HashSet::new();
    for ((document, snippets), section) in sections.iter().zip(done) {
        let doc = document.subject.doc;
        let heading = doc.parsed.snippets[snippets.start]
            .section
            .map(|at| &doc.parsed.sections[at]);

        for (index, scenario) in section.scenarios.iter().enumerate() {
            let left_out = if index == 0 {
                &section.left_out[..]
            } else {
                &[]
            };
            let path = free_path(
                &doc.name,
                heading.map_or("", |heading| &heading.slug),
                &mut taken,
            );
            files.push((path, text::scenario(doc, heading, scenario, left_out)));
        }
    }

    files.push((format!("fixtures/{FIXTURE}.sh"), sample::SCRIPT.to_owned()));
    files.push((
        CONFIG.to_owned(),
        text::config(docs.iter().map(|doc| doc.name.as_str())),
    ));
    Ok(files)
}

/// Whether `vars` may give this a value. It must not replace what the block itself works out.
pub(crate) fn is_bindable(written: &str, snippet: &Snippet) -> bool {
    let Some(variable) = written.strip_prefix('$') else {
        return !written.starts_with('`') && written != crate::line::FED;
    };
    let name = variable.trim_matches(['{', '}']);
    let is_set = [format!("{name}="), format!("for {name} ")]
        .iter()
        .any(|sets| snippet.script.contains(sets));
    name.chars()
        .all(|ch| ch.is_ascii_alphanumeric() || ch == '_')
        && !is_set
}

pub(crate) fn free_path(doc: &str, slug: &str, taken: &mut HashSet<String>) -> String {
    let plain = |text: &str| -> String {
        let letters = text.chars().take(60);
        letters
            .map(|ch| if ch.is_alphanumeric() { ch } else { '-' })
            .collect::<String>()
            .to_lowercase()
    };
    let folder = plain(
        &Path::new(doc)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy(),
    );
    let stem = if slug.is_empty() {
        "top".to_owned()
    } else {
        plain(slug)
    };

    let mut path = format!("scenarios/{folder}/{stem}.toml");
    for number in 2.. {
        if taken.insert(path.clone()) {
            break;
        }
        path = format!("scenarios/{folder}/{stem}-{number}.toml");
    }
    path
}

/// Takes each piece whole if it runs so, and else command by command.
fn arrange(pieces: Vec<Piece>, worker: &mut Worker, git: &Git) -> Result<Section> {
    let mut section = Section::default();
    for piece in pieces {
        if let Some(whole) = piece.whole
            && section.place(whole, worker, git)?
        {
            continue;
        }

        for (remark, step) in piece.commands {
            let reason = match step {
                Ok(step) if section.place(step.clone(), worker, git)? => continue,
                Ok(_) => "it needs a setup of its own, or an `exit`".to_owned(),
                Err(reason) => reason,
            };
            section.left_out.push(format!("{remark}: {reason}"));
        }
    }
    Ok(section)
}

impl Section {
    /// Adds a step to the last scenario, or else to a new one. False if it runs in neither.
    fn place(&mut self, step: Step, worker: &mut Worker, git: &Git) -> Result<bool> {
        if let Some(last) = self.scenarios.last_mut()
            && last.steps.len() < MAX_STEPS
        {
            last.steps.push(step.clone());
            if last.runs(worker, git)? {
                return Ok(true);
            }
            last.steps.pop();
        }

        for &state in &step.states {
            let scenario = Scenario {
                state,
                steps: vec![step.clone()],
            };
            if scenario.runs(worker, git)? {
                self.scenarios.push(scenario);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Scenario {
    /// The first need for each subject: later ones are the steps' own to meet.
    fn needs(&self) -> Vec<Need> {
        let mut subjects = HashSet::new();
        let all = self.steps.iter().flat_map(|step| &step.needs);
        let mut needs: Vec<_> = all
            .filter(|need| subjects.insert(need.subject()))
            .cloned()
            .collect();
        needs.sort_by_key(Need::rank);
        needs
    }

    fn setup(&self) -> String {
        let actions = sample::actions(&self.needs(), self.state);
        actions.iter().map(|action| action.shell() + "\n").collect()
    }

    fn runs(&self, worker: &mut Worker, git: &Git) -> Result<bool> {
        let mut unit = worker.unit(git)?;
        unit.prepare(&self.needs(), &[])?;
        if !unit.script(&self.setup(), "", "true")?.succeeded() {
            return Ok(false);
        }

        for step in &self.steps {
            let stdin = step.stdin.as_deref().unwrap_or_default();
            if !unit
                .script(&step.script, stdin, step.editor.unwrap_or("true"))?
                .succeeded()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
