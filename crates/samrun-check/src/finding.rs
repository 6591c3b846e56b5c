//! What is known of one command under one git.

use crate::infer::Plan;
use crate::unit::Ran;
use samrun_core::event::{CheckStatus, Note};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default)]
pub(crate) struct Finding {
    pub status: CheckStatus,
    pub ran: Option<String>,
    pub notes: BTreeSet<Note>,
    pub reason: Option<String>,
    pub said: Option<String>,
    /// A wrong word, and the one that works in its place.
    pub mend: Option<(String, String)>,
    /// The plan that ran, or for an unchecked command the likeliest, if it may be run.
    pub plan: Option<Plan>,
}

impl Finding {
    pub fn runs(plan: Plan, ran: &Ran) -> Self {
        let said = crate::answer::deprecation(ran);
        Self {
            status: CheckStatus::Runs,
            ran: Some(ran.command.clone()),
            notes: said.iter().map(|_| Note::Deprecated).collect(),
            said,
            plan: Some(plan),
            ..Self::default()
        }
    }

    pub fn unchecked(reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::default()
        }
    }

    /// The reason ends with git's own words.
    pub fn broken(reason: &str, said: String) -> Self {
        Self {
            status: CheckStatus::Broken,
            reason: Some(format!("{reason} ({said})")),
            said: Some(said),
            ..Self::default()
        }
    }

    pub fn is(&self, status: CheckStatus) -> bool {
        self.status == status
    }
}
