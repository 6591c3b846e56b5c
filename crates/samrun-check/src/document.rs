//! Checks the commands of one document, a block or a span at a time.

use crate::Subject;
use crate::alone::Checker;
use crate::finding::Finding;
use crate::line::{self, Invocation, Line, Program};
use crate::spelling;
use crate::unit::{Git, Worker};
use crate::verbs::Aliases;
use samrun_core::Result;
use samrun_core::event::{CheckStatus, CheckedCommand};
use samrun_doc::{Command, Snippet};
use samrun_unit::load::CommandId;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A git's number, and a command.
type Key = (usize, Invocation);

pub(crate) struct Document<'a> {
    pub subject: &'a Subject<'a>,
    pub aliases: Aliases,
    /// A command that comes again is not tried again.
    known: Mutex<HashMap<Key, Finding>>,
}

impl<'a> Document<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let parsed = &subject.doc.parsed;
        let mut aliases = Aliases::default();
        for alias in &parsed.aliases {
            aliases.define(&alias.name, &alias.value);
        }
        for snippet in parsed
            .snippets
            .iter()
            .filter(|snippet| snippet.script.contains("alias."))
        {
            aliases.learn(&line::lines(snippet));
        }
        Self {
            subject,
            aliases,
            known: Mutex::default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Key, Finding>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A report on each wanted command of a snippet. `gits` are oldest first, and the last decides.
    pub fn check(
        &self,
        worker: &mut Worker,
        gits: &[Git],
        at: usize,
    ) -> Result<Vec<CheckedCommand>> {
        let snippet = &self.subject.doc.parsed.snippets[at];
        let lines = line::lines(snippet);
        let mut by_git = Vec::new();
        for git in gits {
            by_git.push(self.findings(worker, git, at, &lines)?);
        }

        let mut reports = Vec::new();
        for (index, command) in snippet.commands.iter().enumerate() {
            if !self.subject.wants((at, index)) {
                continue;
            }

            let newest = &by_git[gits.len() - 1][index];
            let oldest = by_git
                .iter()
                .position(|findings| findings[index].is(CheckStatus::Runs));
            let finding = match oldest {
                Some(oldest) if newest.is(CheckStatus::Unchecked) => &by_git[oldest][index],
                _ => newest,
            };
            let mut report = self.report(snippet, command, finding);
            if gits.len() > 1 {
                report.oldest_git = oldest.map(|oldest| gits[oldest].toolchain.git_version.clone());
            }
            reports.push(report);
        }
        Ok(reports)
    }

    /// One for each command of the snippet.
    pub fn findings(
        &self,
        worker: &mut Worker,
        git: &Git,
        at: usize,
        lines: &[Line],
    ) -> Result<Vec<Finding>> {
        let snippet = &self.subject.doc.parsed.snippets[at];
        let mut invocations = vec![None; snippet.commands.len()];
        for line in lines {
            if let Program::Git(index, invocation) = &line.program {
                invocations[*index] = Some(invocation);
            }
        }

        let mut checker = Checker {
            worker,
            git,
            aliases: &self.aliases,
        };
        let mut findings = Vec::new();
        for (index, command) in snippet.commands.iter().enumerate() {
            let finding = match (
                self.without_running(snippet, command, (at, index)),
                invocations[index],
            ) {
                (Some(finding), _) => finding,
                (None, Some(invocation)) => {
                    self.excuse(snippet, command, self.alone(&mut checker, invocation)?)
                }
                (None, None) => Finding::unchecked(match &snippet.problem {
                    Some(problem) => format!("it cannot be read as shell: {}", problem.message),
                    None => "its words cannot be read".to_owned(),
                }),
            };
            findings.push(finding);
        }

        checker.in_order(lines, &mut findings)?;
        Ok(findings)
    }

    fn alone(&self, checker: &mut Checker, invocation: &Invocation) -> Result<Finding> {
        let key = (checker.git.toolchain.programs.number, invocation.clone());
        if let Some(finding) = self.known().get(&key) {
            return Ok(finding.clone());
        }

        let finding = checker.alone(invocation)?;
        self.known().insert(key, finding.clone());
        Ok(finding)
    }

    fn without_running(
        &self,
        snippet: &Snippet,
        command: &Command,
        id: CommandId,
    ) -> Option<Finding> {
        let with = |status, reason: Option<&String>| Finding {
            status,
            reason: reason.cloned(),
            ..Finding::default()
        };
        if command.mention {
            Some(with(CheckStatus::Mentioned, None))
        } else if let Some(reason) = self.subject.waived.get(&id) {
            Some(with(CheckStatus::Waived, Some(reason)))
        } else {
            let flaw = command.flaw.as_ref()?;
            Some(self.excuse(
                snippet,
                command,
                with(CheckStatus::Broken, Some(&flaw.message)),
            ))
        }
    }

    /// A command is not broken if the document knows better than git.
    fn excuse(&self, snippet: &Snippet, command: &Command, finding: Finding) -> Finding {
        if !finding.is(CheckStatus::Broken) {
            return finding;
        }

        let shown = snippet
            .shown
            .iter()
            .filter(|shown| shown.commands.contains(&command.line));
        let mut output = shown.flat_map(|shown| shown.text.lines());
        let is_error = |line: &str| {
            [
                "git: '",
                "usage: ",
                "error: ",
                "fatal: ",
                "WARNING: You called",
            ]
            .iter()
            .any(|start| line.starts_with(start))
        };
        if output.any(is_error) {
            return Finding::unchecked("the document shows it failing");
        }

        let page = Path::new(&self.subject.doc.name)
            .file_stem()
            .unwrap_or_default();
        match (&command.verb, &finding.mend) {
            (Some(verb), Some((wrong, _))) if verb == wrong && *page == *format!("git-{verb}") => {
                Finding::unchecked(format!(
                    "`git {verb}` is the extension that the page is about, and is not installed"
                ))
            }
            _ => finding,
        }
    }

    fn report(&self, snippet: &Snippet, command: &Command, finding: &Finding) -> CheckedCommand {
        let suggestion = match (&command.flaw, &finding.mend) {
            _ if !finding.is(CheckStatus::Broken) => None,
            (Some(flaw), _) => Some(flaw.mended.clone()),
            (None, Some((wrong, right))) => {
                let arguments = command.text.strip_prefix("git").unwrap_or_default();
                spelling::mend(arguments, wrong, right).map(|arguments| format!("git{arguments}"))
            }
            (None, None) => None,
        };

        CheckedCommand {
            doc: self.subject.doc.name.clone(),
            line: command.line,
            text: command.text.clone(),
            inline: snippet.in_sentence,
            status: finding.status,
            ran: finding.ran.clone(),
            notes: finding.notes.iter().copied().collect(),
            reason: finding.reason.clone(),
            said: finding.said.clone(),
            suggestion,
            oldest_git: None,
        }
    }
}
