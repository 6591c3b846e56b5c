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
    pub fix: Option<(String, String)>,
    /// The plan that ran, or for an unchecked command the likeliest, if it may be run.
    pub plan: Option<Plan>,
    pub effect: Option<String>,
    /// The names that samrun made for it.
    pub made: Vec<String>,
    /// It stages or commits work that it does not name.
    pub gathers_work: bool,
    /// Among the work that it destroys is an ignored file.
    pub destroys_ignored: bool,
    /// The page names it only to forbid it.
    pub is_forbidden: bool,
}

/// Why a word of a command that runs is probably a mistake.
pub(crate) struct Slip {
    pub reason: String,
    /// The wrong word, and the one that was likely meant.
    pub fix: Option<(String, String)>,
}

impl Slip {
    pub fn new(reason: String) -> Self {
        Self { reason, fix: None }
    }

    pub fn meant(reason: String, wrong: &str, right: &str) -> Self {
        Self {
            reason,
            fix: Some((wrong.to_owned(), right.to_owned())),
        }
    }
}

impl Finding {
    pub fn runs(plan: Plan, ran: &Ran) -> Self {
        let said = crate::answer::deprecation(&plan, ran);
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

    /// Broken before it reaches git.
    pub fn misprinted(reason: &str) -> Self {
        Self {
            status: CheckStatus::Broken,
            ..Self::unchecked(reason)
        }
    }

    pub fn add_slip(&mut self, slip: Option<Slip>) {
        if let Some(slip) = slip
            && self.notes.insert(Note::Slip)
        {
            self.reason = Some(slip.reason);
            self.fix = slip.fix;
        }
    }

    pub fn is(&self, status: CheckStatus) -> bool {
        self.status == status
    }
}
