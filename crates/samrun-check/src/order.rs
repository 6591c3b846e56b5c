//! Runs a block from the top, with its plain file commands, in one repository.
//!
//! That shows which commands fail after those before them, and runs some that need those.

use crate::alone::Checker;
use crate::answer;
use crate::finding::Finding;
use crate::guard;
use crate::infer::{Binding, Plan};
use crate::line::{Invocation, Line, Program};
use crate::sample::{self, Need, State};
use crate::unit::{Ran, Unit};
use samrun_core::Result;
use samrun_core::event::{CheckStatus, Note};
use std::collections::{BTreeMap, HashSet};

/// Failures that come of how the sample's history happens to be, and not of the block.
const SAMPLES_FAULT: [&str; 7] = [
    "conflict",
    "fast-forward",
    "not fully merged",
    "too few commits",
    "divergent",
    "stale info",
    "is now empty",
];

/// How a git command did, in its place in the block.
pub(crate) enum InOrder {
    Runs(Ran),
    Fails(Ran),
}

impl Checker<'_, '_> {
    /// Adds what the order shows to the findings, which are by the index of the command.
    pub fn in_order(&mut self, lines: &[Line], findings: &mut [Finding]) -> Result<()> {
        let mut shown: BTreeMap<usize, InOrder> = BTreeMap::new();
        let mut tried = Vec::new();

        // Each command is judged in the state in which it runs alone.
        for line in lines.iter().skip(1) {
            let Program::Git(index, _) = line.program else {
                continue;
            };
            let Some(plan) = &findings[index].plan else {
                continue;
            };
            if matches!(shown.get(&index), Some(InOrder::Runs(_))) || tried.contains(&plan.state) {
                continue;
            }

            tried.push(plan.state);
            let unit = self.worker.unit(self.git)?;
            for (index, result) in Sequence::new(unit, plan.state).run(lines, findings)? {
                if !matches!(shown.get(&index), Some(InOrder::Runs(_))) {
                    shown.insert(index, result);
                }
            }
        }

        for (index, result) in shown {
            let finding = &mut findings[index];
            match (result, finding.status, finding.plan.clone()) {
                (InOrder::Runs(ran), CheckStatus::Unchecked, Some(plan)) => {
                    *finding = Finding::runs(plan, &ran)
                }
                (InOrder::Fails(ran), CheckStatus::Runs, _) => {
                    finding.notes.insert(Note::OutOfOrder);
                    finding.said = Some(answer::first_error(&ran));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// One run of a block. It stops at the first line whose effect is in doubt.
struct Sequence<'a> {
    unit: Unit<'a>,
    state: State,
    /// What needs have been about so far.
    subjects: HashSet<String>,
    bindings: Vec<Binding>,
    has_made_branch: bool,
    /// The output of the last line, for a pipe.
    output: Option<Vec<u8>>,
}

impl<'a> Sequence<'a> {
    fn new(unit: Unit<'a>, state: State) -> Self {
        Self {
            unit,
            state,
            subjects: HashSet::new(),
            bindings: Vec::new(),
            has_made_branch: false,
            output: None,
        }
    }

    fn run(mut self, lines: &[Line], findings: &[Finding]) -> Result<Vec<(usize, InOrder)>> {
        let mut results = Vec::new();
        if self
            .unit
            .prepare(&[], &sample::actions(&[], self.state))?
            .is_some()
        {
            return Ok(results);
        }

        let last_git = lines
            .iter()
            .rposition(|line| matches!(line.program, Program::Git(..)));
        for (number, line) in lines
            .iter()
            .enumerate()
            .take(last_git.map_or(0, |last| last + 1))
        {
            let input = self.output.take().filter(|_| line.is_piped);
            let goes_on = match &line.program {
                Program::Harmless => true,
                _ if line.is_nested => false,
                Program::Other => false,
                // A block may begin by going to the reader's repository.
                Program::Cd(path) => self.unit.cd(path).is_ok() || number == 0,
                Program::File {
                    words,
                    input: heredoc,
                } => {
                    let input = heredoc.clone().map(String::into_bytes).or(input);
                    self.file_command(line, words, input.unwrap_or_default())?
                }
                Program::Git(index, invocation) => {
                    let Some(plan) = &findings[*index].plan else {
                        break;
                    };
                    let Some(result) = self.git_command(line, invocation, plan, input)? else {
                        break;
                    };

                    let ran_alone = findings[*index].is(CheckStatus::Runs);
                    let goes_on =
                        (ran_alone || matches!(result, InOrder::Runs(_))) && !plan.arms_repository;
                    results.push((*index, result));
                    goes_on
                }
            };
            if !goes_on {
                break;
            }
        }
        Ok(results)
    }

    fn file_command(&mut self, line: &Line, words: &[String], input: Vec<u8>) -> Result<bool> {
        let removed = match words[0].as_str() {
            "rm" => &words[1..],
            "mv" => &words[1..words.len().max(2) - 1],
            _ => &[],
        };
        self.subjects.extend(
            removed
                .iter()
                .map(|path| Need::NoPath(path.clone()).subject()),
        );

        let ran = self.unit.file_command(words, input)?;
        Ok((ran.succeeded() || line.is_piped) && self.keep_output(line, ran.stdout))
    }

    fn keep_output(&mut self, line: &Line, output: Vec<u8>) -> bool {
        match &line.output {
            Some(to) => {
                !guard::is_off_limits(&to.path)
                    && self.unit.write(&to.path, &output, to.appends).is_ok()
            }
            None => {
                self.output = Some(output);
                true
            }
        }
    }

    /// `None` if it failed and the block may not be to blame.
    fn git_command(
        &mut self,
        line: &Line,
        invocation: &Invocation,
        plan: &Plan,
        input: Option<Vec<u8>>,
    ) -> Result<Option<InOrder>> {
        let mut needs = plan.needs.clone();
        needs.retain(|need| !self.subjects.contains(&need.subject()));
        self.subjects.extend(plan.needs.iter().map(Need::subject));
        if self
            .unit
            .prepare(&needs, &sample::further_actions(&needs, self.state))?
            .is_some()
        {
            return Ok(None);
        }

        let is_piped_arguments = invocation.holes.iter().any(|hole| !hole.is_placeholder);
        let mut ran = self
            .unit
            .run(plan, if is_piped_arguments { None } else { input })?;
        let is_certain = self.is_blocks_fault(plan, &ran) && !line.is_piped && !is_piped_arguments;
        self.bindings.extend(plan.bindings.iter().cloned());
        self.has_made_branch |= plan
            .needs
            .iter()
            .any(|need| matches!(need, Need::NoBranch(_)));

        if !answer::is_success(plan, &ran) {
            return Ok(is_certain.then_some(InOrder::Fails(ran)));
        }
        let is_kept = self.keep_output(line, std::mem::take(&mut ran.stdout));
        Ok(is_kept.then_some(InOrder::Runs(ran)))
    }

    fn is_blocks_fault(&self, plan: &Plan, ran: &Ran) -> bool {
        // Two placeholders that were given one value may well be two things.
        let shares_value = plan.bindings.iter().any(|own| {
            self.bindings
                .iter()
                .any(|other| other.value == own.value && other.written != own.written)
        });
        let lacks_upstream =
            answer::says(ran, &["no tracking information", "no upstream"]) && !self.has_made_branch;
        let meets_samples_changes = self.state == State::Dirty && answer::says(ran, &answer::DIRTY);

        plan.state == self.state
            && self.unit.is_in_sample()
            && ran.status.is_some()
            && !(shares_value
                || lacks_upstream
                || meets_samples_changes
                || answer::says(ran, &SAMPLES_FAULT))
    }
}
