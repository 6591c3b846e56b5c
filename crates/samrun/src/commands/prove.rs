//! `samrun prove`

use super::run::{Batch, Common, Ended, run_and_record};
use super::{Context, check, here, init};
use crate::cli::Exit;
use samrun_core::error::Cannot;
use samrun_core::event::{Emit, Proof, Summary};
use samrun_core::text::{count, one_line};
use samrun_core::{Error, Result};
use samrun_engine::proof;
use samrun_engine::suite;
use samrun_unit::documents;
use samrun_unit::load::{Doc, Loader, Plan};
use samrun_unit::root::Root;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Prove {
    /// The documents: files, folders or globs [default: `docs` in samrun.toml]
    #[arg(value_name = "DOC")]
    docs: Vec<PathBuf>,
    /// Only list the git commands; this needs no root
    #[arg(long, conflicts_with_all = ["mutate", "scaffold"])]
    list: bool,
    /// Also replace each command by a silent success, and require that a unit notices
    #[arg(long)]
    mutate: bool,
    /// Write a starter scenario for each section, and a root if there is none
    #[arg(long, conflicts_with = "mutate")]
    scaffold: bool,
    /// First rewrite the shown output that differs from what steps with `shown = true` print
    #[arg(long, conflicts_with_all = ["list", "scaffold"])]
    update: bool,
    #[command(flatten)]
    common: Common,
}

impl Prove {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if !self.list && !self.scaffold {
            return run_and_record(context, None, |emit| self.prove(context, emit));
        }
        if let Some(dir) = context.root.as_ref().filter(|_| self.scaffold) {
            std::fs::create_dir_all(dir).cannot("create", dir)?;
        }
        let root = match context.root_near(&here()?) {
            // Listing given documents needs no root, so not a sound one either.
            Ok(None) | Err(_) if self.list && !self.docs.is_empty() => Root::bare(here()?),
            Ok(None) if self.scaffold => Root::bare(here()?),
            _ => context.root()?,
        };
        let loader = Loader::new(&root);
        let docs = proof::named_docs(&loader, &self.patterns(&root)?)?;
        if self.list {
            Ok(list(&docs, context))
        } else {
            write_scaffold(&root, &docs, &self.common, context)
        }
    }

    fn prove(&self, context: &Context, emit: Emit) -> Result<Ended> {
        let root = context.root()?;
        if self.update {
            update(&self.batch(&root, context)?.0, context)?;
        }

        let (batch, is_partial) = self.batch(&root, context)?;
        let mut ended = batch.run(emit)?;
        if is_partial {
            ended.summary.selection = Some("the units that paste from these documents".to_owned());
        }
        Ok(ended)
    }

    /// The documents with the units that paste from them, and whether that is less than a whole run.
    fn batch<'a>(&self, root: &'a Root, context: &Context) -> Result<(Batch<'a>, bool)> {
        let loader = Loader::new(root);
        let subjects = proof::subjects(&loader, &self.patterns(root)?)?;
        let toolchains = self.common.toolchains(context)?;

        let mut plan = Plan::load(&loader, &toolchains, &[], false)?;
        let all_units = plan.units.len();
        plan.units
            .retain(|unit| subjects.iter().any(|subject| unit.uses(&subject.doc)));
        plan.trim_excepted();
        let is_partial =
            plan.units.len() < all_units || !self.docs.is_empty() && !root.config.docs.is_empty();

        let batch = Batch {
            root,
            toolchains,
            plan,
            subjects,
            options: self.common.options(),
            mutate: self.mutate,
        };
        Ok((batch, is_partial))
    }

    /// The files, folders and globs that were named, from the root. None stands for those of
    /// `samrun.toml`.
    fn patterns(&self, root: &Root) -> Result<Vec<String>> {
        if self.docs.is_empty() && root.config.docs.is_empty() {
            return Err(Error::input("there is no document to prove")
                .hint("name one, or add `docs = [\"RUNBOOK.md\"]` to samrun.toml"));
        }

        let here = here()?;
        Ok(self
            .docs
            .iter()
            .map(|path| from_root(root, &here, path))
            .collect())
    }
}

/// Shown output that `--update` has rewritten.
#[derive(Serialize)]
struct Updated<'a> {
    doc: &'a str,
    /// Its first line that differed, as it was numbered before.
    line: usize,
}

/// Runs the units without a report, and rewrites the output that they did not print. The verdict is
/// left to the proof of the new text.
fn update(batch: &Batch, context: &Context) -> Result<()> {
    let mut run = suite::run(
        batch.root,
        &batch.plan,
        &batch.toolchains,
        &batch.options,
        &|_| {},
    )?;
    if let Some(error) = run.error.take() {
        return Err(error);
    }

    let out = &context.out;
    for subject in &batch.subjects {
        let doc = &subject.doc.name;
        for line in run.update(subject, &out.warnings())? {
            out.say(one_line(&format!("updated {doc}:{line}")));
            out.event("updated", &Updated { doc, line });
        }
    }
    Ok(())
}

/// A path is taken from `here`, as a shell would take it; failing that, from the root.
fn from_root(root: &Root, here: &Path, path: &Path) -> String {
    let is_here =
        path.exists() || documents::is_search(here, path) && documents::find(here, path).is_ok();
    let mut full = if is_here {
        here.join(path)
    } else {
        path.to_owned()
    };

    // The root's path has no links, and a document that is one keeps its own name.
    if is_here
        && let (Some(folder), Some(name)) = (full.parent(), full.file_name())
        && let Ok(folder) = folder.canonicalize()
    {
        full = folder.join(name);
    }

    let relative = root.relative(full);
    if relative.is_empty() {
        ".".to_owned()
    } else {
        relative
    }
}

/// A command as `--list` reports it.
#[derive(Serialize)]
struct Listed<'a> {
    doc: &'a str,
    line: usize,
    text: &'a str,
    status: Proof,
    /// Always empty, since nothing has run.
    units: [&'a str; 0],
    section: Option<&'a str>,
}

fn list(docs: &[Arc<Doc>], context: &Context) -> Exit {
    let out = &context.out;
    for doc in docs {
        for warning in reading_warnings(doc) {
            out.warn(warning);
        }

        for (_, snippet, command) in doc.commands() {
            let (status, remark) = if command.mention {
                (Proof::Mentioned, "  (mentioned)")
            } else {
                (Proof::Unproven, "")
            };
            let listed = Listed {
                doc: &doc.name,
                line: command.line,
                text: &command.text,
                status,
                units: [],
                section: snippet
                    .section
                    .map(|at| doc.parsed.sections[at].slug.as_str()),
            };
            out.say(one_line(&format!(
                "{}:{}: {}{remark}",
                listed.doc, listed.line, listed.text
            )));
            out.event("command", &listed);
        }
    }

    let summary = Summary {
        commands: docs.iter().map(|doc| doc.parsed.total()).sum(),
        ..Summary::default()
    };
    out.say(count(summary.commands, "command"));
    out.event("summary", &summary);
    Exit::Passed
}

/// What can be seen to stand in the way of a proof before anything runs.
fn reading_warnings(doc: &Doc) -> Vec<String> {
    let mut warnings: Vec<_> = proof::stray_warnings(doc).collect();
    if let Err(error) = proof::require_commands(doc) {
        warnings.push(error.to_string());
    }

    for snippet in &doc.parsed.snippets {
        if let Some(problem) = &snippet.problem {
            warnings.push(format!(
                "{}:{}: the block cannot be parsed, so it cannot be proven: {}",
                doc.name, problem.line, problem.message
            ));
        }
        for command in &snippet.commands {
            if let Some(flaw) = &command.flaw {
                warnings.push(format!(
                    "{}:{}: {}; write `{}`",
                    doc.name, command.line, flaw.message, flaw.fixed
                ));
            }
        }
    }
    warnings
}

fn write_scaffold(
    root: &Root,
    docs: &[Arc<Doc>],
    common: &Common,
    context: &Context,
) -> Result<Exit> {
    for doc in docs {
        proof::require_commands(doc)?;
    }

    let docs: Vec<&Doc> = docs.iter().map(Arc::as_ref).collect();
    let options = check::options_of(&common.toolchains(context)?, &common.options());
    init::write_new(&root.dir, samrun_check::scaffold(&docs, &options)?, context)?;
    context
        .out
        .say("Next: give each scenario an [expect] table, then run `samrun prove`.");
    Ok(Exit::Passed)
}
