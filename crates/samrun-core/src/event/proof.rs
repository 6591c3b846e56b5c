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
    /// No scenario reaches it, and `unproven = "check"` did not find it broken.
    Checked,
}

impl Proof {
    pub fn word(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Failed => "failed",
            Self::Unproven => "unproven",
            Self::Mentioned => "mentioned",
            Self::Waived => "waived",
            Self::Checked => "checked",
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
    /// What really ran, where that is not `text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran: Option<String>,
    /// It is proven only to fail, with this exit status, as its step expects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_failure: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<ShownDifference>,
}

impl CommandReport {
    /// The label of a command that is proven only by failing.
    pub fn expected_failure_label(&self) -> Option<String> {
        let status = self.expected_failure?;
        Some(format!("expected failure, exit {status}"))
    }
}

/// Output that a document shows for a command, and that the command did not print.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShownDifference {
    /// Where the shown output starts.
    pub line: usize,
    pub shown: String,
    pub printed: String,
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
