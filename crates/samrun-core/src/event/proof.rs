//! Events about a document's commands and their mutants.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A document as it was proven. It comes before its commands, and is stored but not printed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DocumentText {
    pub doc: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Proven,
    Failed,
    #[default]
    Unproven,
    Mentioned,
    Waived,
}

impl Proof {
    pub fn word(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Failed => "failed",
            Self::Unproven => "unproven",
            Self::Mentioned => "mentioned",
            Self::Waived => "waived",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandReport {
    pub doc: String,
    pub line: usize,
    pub text: String,
    pub status: Proof,
    /// The units that ran it.
    pub units: Vec<String>,
    /// Why it is not proven, or the waiver's reason.
    pub reason: Option<String>,
    /// Its status under each version of git.
    pub gits: BTreeMap<String, Proof>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Killed,
    Survived,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MutantReport {
    pub doc: String,
    pub line: usize,
    pub text: String,
    pub status: Fate,
    /// The unit that noticed it.
    pub unit: Option<String>,
    pub git: String,
}

/// A failed command, in its document.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub doc: String,
    pub line: usize,
    pub text: String,
    pub exit: i32,
    /// What git wrote to standard error.
    pub said: String,
}
