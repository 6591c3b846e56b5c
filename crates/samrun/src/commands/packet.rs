//! `samrun packet`

use super::{Context, repository, schema};
use crate::cli::Exit;
use samrun_core::error::Cannot;
use samrun_core::text::{DATA_LIMIT, count, one_line};
use samrun_core::{Error, Result};
use samrun_pipeline::service::{Options, Service};
use samrun_sam::packet;
use serde::Serialize;
use std::io::Read;
use std::path::{Path, PathBuf};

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
                let recovery =
                    Service::open_read_only(repository(repo.as_deref())?, Options::default())?;
                schema::print(&packet::build(&recovery.incident()?), context);
                Ok(Exit::Passed)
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
struct PacketSummary {
    valid: usize,
    invalid: usize,
}

fn validate(files: &[PathBuf], context: &Context) -> Result<Exit> {
    // Nothing is printed unless every file can be read.
    let mut checked = Vec::new();
    for file in files {
        checked.push((file.to_string_lossy(), packet::validate(&read(file)?)));
    }

    let mut invalid = 0;
    for (file, findings) in &checked {
        show(file, findings, context);
        invalid += usize::from(!findings.is_empty());
    }

    let valid = checked.len() - invalid;
    context
        .out
        .event("summary", &PacketSummary { valid, invalid });
    Ok((invalid == 0).into())
}

/// One byte past the limit is enough for the finding that names it.
fn read(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|open| open.take(DATA_LIMIT + 1).read_to_end(&mut bytes))
        .cannot("read", file)
        .map_err(Error::into_input)?;
    Ok(bytes)
}

fn show(file: &str, findings: &[packet::Finding], context: &Context) {
    let out = &context.out;
    for finding in findings {
        let (path, rule, message) = (&finding.path, &finding.rule, &finding.message);
        out.say(one_line(&format!("{file}: {path}: {message} ({rule})")));

        let line = FindingLine {
            file,
            path,
            rule,
            severity: "error",
            message,
        };
        out.event("finding", &line);
    }

    let verdict = match findings.len() {
        0 => "valid".to_owned(),
        found => format!("invalid, with {}", count(found, "finding")),
    };
    out.say(one_line(&format!("{file}: {verdict}")));
}
