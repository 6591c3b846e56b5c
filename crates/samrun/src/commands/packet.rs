//! `samrun packet`

use super::{Context, repository, schema};
use crate::cli::Exit;
use samrun_core::error::Cannot;
use samrun_core::text::{DATA_LIMIT, count, one_line};
use samrun_core::{Error, Result};
use samrun_engine::recovery::{Options, Service};
use samrun_sam::packet;
use serde::Serialize;
use std::io::Read;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Packet {
    /// Check packets against every rule of rollback_packet_v0
    Validate {
        /// The packets
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print a packet for the open phase, or for the last one that failed
    New {
        /// The repository [default: the one here]
        #[arg(long, value_name = "DIR")]
        repo: Option<PathBuf>,
    },
}

impl Packet {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Validate { files } => validate(&files, context),
            Self::New { repo } => {
                let recovery = Service::look(repository(repo.as_deref())?, Options::default())?;
                schema::print(&packet::build(&recovery.incident()?), context);
                Ok(Exit::Held)
            }
        }
    }
}

#[derive(Serialize)]
struct FindingLine<'a> {
    file: &'a str,
    path: &'a str,
    rule: &'a str,
    severity: &'a str,
    message: &'a str,
}

#[derive(Serialize)]
struct Summary {
    valid: usize,
    invalid: usize,
}

fn validate(files: &[PathBuf], context: &Context) -> Result<Exit> {
    let checked = files.iter().map(|file| {
        // One byte past the limit is enough for the finding that names it.
        let mut bytes = Vec::new();
        std::fs::File::open(file)
            .and_then(|open| open.take(DATA_LIMIT + 1).read_to_end(&mut bytes))
            .cannot("read", file)
            .map_err(Error::into_input)?;
        Ok((file.to_string_lossy(), packet::validate(&bytes)))
    });
    let (checked, out) = (checked.collect::<Result<Vec<_>>>()?, &context.out);
    for (file, findings) in &checked {
        for finding in findings {
            out.say(one_line(&format!(
                "{file}: {}: {} ({})",
                finding.path, finding.message, finding.rule
            )));
            out.event(
                "finding",
                &FindingLine {
                    file,
                    path: &finding.path,
                    rule: &finding.rule,
                    severity: "error",
                    message: &finding.message,
                },
            );
        }
        out.say(one_line(&format!(
            "{file}: {}",
            if findings.is_empty() {
                "valid".into()
            } else {
                format!("invalid, with {}", count(findings.len(), "finding"))
            }
        )));
    }
    let invalid = checked
        .iter()
        .filter(|(_, findings)| !findings.is_empty())
        .count();
    out.event(
        "summary",
        &Summary {
            valid: checked.len() - invalid,
            invalid,
        },
    );
    Ok((invalid == 0).into())
}
