//! The status of each command of a document under one git.

use super::findings::{Findings, Found};
use crate::execute::{Caveat, Evidence};
use samrun_core::event::{Proof, Status};
use samrun_doc::SnippetKind;
use samrun_unit::load::{CommandId, Doc};
use std::collections::HashMap;

/// One command's status under one git.
#[derive(Default)]
pub(super) struct Ruling<'a> {
    pub status: Proof,
    pub reason: Option<String>,
    /// The units that ran it, by their index.
    pub units: Vec<usize>,
    /// The call that the status rests on.
    pub evidence: Option<&'a Evidence>,
}

pub(super) struct Judge<'a> {
    doc: &'a Doc,
    findings: &'a Findings<'a>,
    /// The proven commands, by their words.
    proven: HashMap<&'a [String], Found<'a>>,
}

impl<'a> Judge<'a> {
    pub fn new(doc: &'a Doc, findings: &'a Findings) -> Self {
        let mut proven = HashMap::new();
        for (id, _, command) in doc.commands() {
            if findings.of(id).is_proven() {
                proven.insert(command.words.as_slice(), findings.of(id));
            }
        }
        Self {
            doc,
            findings,
            proven,
        }
    }

    pub fn rule(&self, id: CommandId) -> Ruling<'a> {
        let snippet = &self.doc.parsed.snippets[id.0];
        let command = self.doc.command(id);
        let mut found = self.findings.of(id);

        // A span that repeats a proven command is proven by it.
        if snippet.kind == SnippetKind::Inline
            && found.rejection().is_none()
            && found.proof().is_none()
            && let Some(twin) = self.proven.get(command.words.as_slice())
        {
            found = *twin;
        }

        let (status, reason) = if command.mention {
            (Proof::Mentioned, None)
        } else if found.is_proven() {
            (Proof::Proven, None)
        } else if let Some(flaw) = &command.flaw {
            (
                Proof::Failed,
                Some(format!("{}; write `{}`", flaw.message, flaw.fixed)),
            )
        } else if let Some(said) = found.rejection() {
            (Proof::Failed, Some(format!("git rejected it: {said}")))
        } else if let Some(problem) = &snippet.problem {
            let (line, message) = (problem.line, &problem.message);
            let reason = format!("its block cannot be parsed (line {line}: {message})");
            (Proof::Unproven, Some(reason))
        } else if let Some(reason) = why_it_proves_nothing(found) {
            (Proof::Unproven, Some(reason))
        } else if !found.0.is_empty() {
            (
                Proof::Failed,
                Some("it ran only in units that failed".into()),
            )
        } else {
            let reason = why_it_never_ran(self.findings.pasted_by(id));
            (Proof::Unproven, Some(reason.into()))
        };

        Ruling {
            status,
            reason,
            units: found.0.iter().map(|finding| finding.unit).collect(),
            evidence: found
                .proof()
                .or(found.0.first().map(|finding| finding.evidence)),
        }
    }
}

/// For a command that ran in a unit that passed.
fn why_it_proves_nothing(found: Found) -> Option<String> {
    let passed = found.0.iter().filter(|finding| !finding.unit_failed);
    // The last kind of caveat is the nearest to a proof.
    let caveat = passed
        .filter_map(|finding| finding.evidence.caveat.as_ref())
        .max()?;

    Some(match caveat {
        Caveat::Replaced(word) => {
            format!("it did not run as printed: `{word}` was replaced before it reached git")
        }
        Caveat::Failed(status) => format!(
            "it ran, but never exited 0 (it exited {status}); if it should fail, give its step `exit`, \
             and an `output` that this command prints"
        ),
        Caveat::VacuousCheck(why) => format!("it ran, but the `check` tested nothing: {why}"),
        Caveat::Unchecked | Caveat::ExpectedFailure(_) | Caveat::Rejected(_) => {
            "it ran only where nothing that could fail was asserted afterwards; add `same-as`, `check` or `output`"
                .into()
        }
    })
}

/// `pasted_by` are the statuses of the units whose scripts hold the command.
fn why_it_never_ran(pasted_by: &[Status]) -> &'static str {
    if pasted_by.is_empty() {
        "no scenario runs it"
    } else if pasted_by.contains(&Status::NotRun) {
        "a unit that uses its block did not run"
    } else if pasted_by.contains(&Status::Failed) {
        "no unit reached it, and one that uses its block failed"
    } else {
        "its block is used, but no unit reached it; add a scenario that does"
    }
}
