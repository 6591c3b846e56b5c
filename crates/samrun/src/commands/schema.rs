//! `samrun schema`

use super::Context;
use crate::cli::Exit;
use crate::output::Format;
use samrun_core::Result;
use samrun_core::config::Config;
use samrun_core::scenario::Scenario;
use schemars::{JsonSchema, schema_for};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Schema {
    /// One kind of file [default: a schema that fits both a scenario and samrun.toml]
    #[arg(value_enum)]
    kind: Option<Kind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Scenario,
    Config,
    Packet,
}

/// A samrun scenario, or samrun.toml.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "samrun")]
#[expect(dead_code, reason = "only its schema is used")]
enum Either {
    Scenario(Box<Scenario>),
    Config(Box<Config>),
}

/// A JSON document: indented for people, and on one line for programs.
pub fn print(document: &Value, context: &Context) {
    context.out.raw(&if context.out.format == Format::Json {
        document.to_string()
    } else {
        format!("{document:#}")
    });
}

impl Schema {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let schema = match self.kind {
            None => json!(schema_for!(Either)),
            Some(Kind::Scenario) => json!(schema_for!(Scenario)),
            Some(Kind::Config) => json!(schema_for!(Config)),
            Some(Kind::Packet) => samrun_sam::packet::schema(),
        };
        print(&schema, context);
        Ok(Exit::Passed)
    }
}
