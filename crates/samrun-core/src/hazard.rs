//! The keys of a hazard file, and how scenarios select hazards.

use crate::Result;
use crate::source::Source;
use crate::text::suggest;
use crate::value::{At, Names};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A named, awkward repository state that a rollback must survive.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Hazard {
    #[serde(skip_serializing)]
    pub description: String,
    pub tier: Tier,
    /// Restored where that is safe, and otherwise refused.
    #[serde(default)]
    pub hard: bool,
    pub before: Option<At<String>>,
    pub during: Option<At<String>>,
    /// The repository under test after `before`, from the old top folder.
    pub top: Option<String>,
    /// Where steps start after `before`, from the top folder.
    pub cwd: Option<String>,
    #[serde(default)]
    pub lasting: Lasting,
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub source: Source,
    /// Shell functions for both scripts.
    #[serde(skip_deserializing)]
    pub prelude: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Tier {
    #[serde(rename = "T-2")]
    Partial,
    #[serde(rename = "T-3")]
    Irrecoverable,
}

impl Tier {
    pub fn word(self) -> &'static str {
        match self {
            Self::Partial => "T-2",
            Self::Irrecoverable => "T-3",
        }
    }
}

/// What a hazard rightly changes for good: a rollback must keep it as `during` left it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lasting {
    pub refs: Vec<String>,
    /// Text in the messages of stash entries.
    pub stash: Option<String>,
}

/// Whether a runbook is to refuse under a hazard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Refusal {
    #[default]
    Forbidden,
    Allowed,
    Required,
}

pub type Library = BTreeMap<String, Arc<Hazard>>;

const GROUPS: [&str; 4] = ["all", "T-2", "T-3", "hard"];

impl Hazard {
    pub fn is_among(&self, names: &Names) -> bool {
        names.0.iter().any(|name| {
            name == "all"
                || *name == self.name
                || name == self.tier.word()
                || (name == "hard" && self.hard)
        })
    }
}

/// Fails on a name that is neither a hazard nor a group of them.
pub fn check_names(names: &At<Names>, library: &Library, source: &Source) -> Result<()> {
    let known = || library.keys().map(String::as_str).chain(GROUPS);
    match names
        .0
        .iter()
        .find(|name| !known().any(|known| known == *name))
    {
        Some(name) => Err(source
            .error(names.offset, format!("there is no hazard `{name}`"))
            .hint(suggest(name, known()))),
        None => Ok(()),
    }
}
