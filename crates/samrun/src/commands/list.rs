//! `samrun list`

use super::{Context, here};
use crate::cli::Exit;
use samrun_core::Result;
use samrun_core::event::{Status, Summary};
use samrun_core::text::one_line;
use samrun_engine::plan::{Loader, Plan, Toolchain, hazards};
use serde_json::json;

#[derive(clap::Args)]
pub struct List {
    /// List the names that hold any of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Describe the hazards, built in and your own
    #[arg(long)]
    hazards: bool,
}

impl List {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let out = &context.out;
        if self.hazards {
            let mut library = hazards::library(context.root_near(&here()?)?.as_ref())?;
            library.retain(|name, _| {
                self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
            });
            for (name, hazard) in &library {
                let hard = if hazard.hard { " hard" } else { "" };
                out.say(one_line(&format!(
                    "{name:20} {}{hard:5}  {}",
                    hazard.tier.word(),
                    hazard.description
                )));
                out.event(
                    "hazard",
                    &json!({
                        "name": name,
                        "tier": hazard.tier,
                        "hard": hazard.hard,
                        "description": hazard.description,
                    }),
                );
            }
            out.event("summary", &json!({ "hazards": library.len() }));
            return Ok(Exit::Held);
        }
        let root = context.root()?;
        let plan = Plan::load(
            &Loader::new(&root),
            &Toolchain::probe(&[])?,
            &self.filters,
            false,
        )?;
        for unit in &plan.units {
            let (file, description) = (&unit.spec.source.file, &unit.spec.scenario.description);
            out.say(&unit.name);
            out.event(
                "unit",
                &json!({
                    "name": unit.name,
                    "status": Status::NotRun,
                    "identity": unit.identity,
                    "scenario": file,
                    "description": description,
                }),
            );
        }
        out.event(
            "summary",
            &Summary {
                not_run: plan.units.len(),
                ..Summary::default()
            },
        );
        Ok(Exit::Held)
    }
}
