//! `samrun prove`

use super::run::results::{self, Ended};
use super::run::{Batch, Common};
use super::{Context, here, init};
use crate::cli::Exit;
use crate::output::Reporter;
use samrun_core::error::Cannot;
use samrun_core::event::{Proof, Summary};
use samrun_core::text::{count, one_line};
use samrun_core::{Error, Result};
use samrun_engine::plan::{Doc, Loader, Plan};
use samrun_engine::proof::{self, scaffold};
use samrun_engine::root::{CONFIG, Root};
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Prove {
    /// The documents [default: `docs` in samrun.toml]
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
    #[command(flatten)]
    common: Common,
}

impl Prove {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if !self.list && !self.scaffold {
            return results::keep(context, None, |reporter| self.prove(context, reporter));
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
        let mut paths = self.paths(&root)?;
        if paths.is_empty() {
            paths.extend(root.config.docs.iter().map(|path| path.value.clone()));
        }
        let docs: Vec<_> = paths
            .iter()
            .map(|path| loader.doc(path))
            .collect::<Result<_>>()?;
        if self.list {
            Ok(list(&docs, context))
        } else {
            write_scaffold(&root, &docs, context)
        }
    }

    fn prove(&self, context: &Context, reporter: &Reporter) -> Result<Ended> {
        let root = context.root()?;
        let loader = Loader::new(&root);
        let subjects = proof::subjects(&loader, &self.paths(&root)?)?;
        let toolchains = self.common.toolchains(context)?;

        let mut plan = Plan::load(&loader, &toolchains, &[], false)?;
        let all_units = plan.units.len();
        plan.units
            .retain(|unit| subjects.iter().any(|subject| unit.uses(&subject.doc)));
        plan.trim_excepted();
        let is_partial = plan.units.len() < all_units || !self.docs.is_empty();

        let batch = Batch {
            root: &root,
            toolchains,
            plan,
            subjects,
            options: self.common.options(),
            mutate: self.mutate,
        };
        let mut ended = batch.run(reporter)?;
        if is_partial {
            ended.summary.selection = Some("the units that paste from these documents".to_owned());
        }
        Ok(ended)
    }

    /// The documents that were named, from the root; none stands for those of `samrun.toml`.
    fn paths(&self, root: &Root) -> Result<Vec<String>> {
        // A path is taken from here, as a shell would; failing that, from the root.
        let paths = self.docs.iter().map(|path| {
            let found = path
                .parent()
                .filter(|_| path.exists())
                .and_then(|dir| here().ok()?.join(dir).canonicalize().ok());
            root.relative(found.map_or(path.clone(), |dir| {
                dir.join(path.file_name().unwrap_or_default())
            }))
        });
        let paths: Vec<_> = paths.collect();
        if paths.is_empty() && root.config.docs.is_empty() {
            return Err(Error::input("there is no document to prove")
                .hint("name one, or add `docs = [\"RUNBOOK.md\"]` to samrun.toml"));
        }
        Ok(paths)
    }
}

fn list(docs: &[Arc<Doc>], context: &Context) -> Exit {
    let (out, mut summary) = (&context.out, Summary::default());
    for doc in docs {
        proof::require_commands(doc).unwrap_or_else(|error| out.warn(error.to_string()));
        for problem in doc
            .parsed
            .snippets
            .iter()
            .filter_map(|snippet| snippet.problem.as_ref())
        {
            out.warn(format!(
                "{}:{}: the block cannot be parsed, so it cannot be proven: {}",
                doc.name, problem.line, problem.message
            ));
        }
        let verbs: std::collections::HashSet<_> = doc
            .commands()
            .filter(|(.., command)| !command.bare)
            .map(|(.., command)| &command.verb)
            .collect();
        for (_, snippet, command) in doc.commands() {
            let mentioned = command.bare && verbs.contains(&command.verb);
            summary.commands += usize::from(!mentioned);
            out.say(one_line(&format!(
                "{}:{}: {}{}",
                doc.name,
                command.line,
                command.text,
                if mentioned { "  (mentioned)" } else { "" }
            )));
            let status = if mentioned {
                Proof::Mentioned
            } else {
                Proof::Unproven
            };
            let section = snippet.section.map(|at| &doc.parsed.sections[at].slug);
            out.event(
                "command",
                &json!({
                    "doc": doc.name,
                    "line": command.line,
                    "text": command.text,
                    "status": status,
                    "units": [],
                    "section": section,
                }),
            );
        }
    }
    out.say(count(summary.commands, "command"));
    out.event("summary", &summary);
    Exit::Held
}

fn write_scaffold(root: &Root, docs: &[Arc<Doc>], context: &Context) -> Result<Exit> {
    docs.iter()
        .try_for_each(|doc| proof::require_commands(doc))?;
    let names: Vec<_> = docs.iter().map(|doc| scaffold::quoted(&doc.name)).collect();
    let config = (
        CONFIG.to_owned(),
        format!(
            "# A full `samrun run` ends by proving these.\ndocs = [{}]\n",
            names.join(", ")
        ),
    );
    init::write_new(
        &root.dir,
        docs.iter()
            .flat_map(|doc| scaffold::scenarios(doc))
            .chain([config]),
        context,
    )?;
    context
        .out
        .say("Next: give each scenario its setup, its placeholders and a check, then run `samrun prove`.");
    Ok(Exit::Held)
}
