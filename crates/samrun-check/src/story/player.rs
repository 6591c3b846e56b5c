//! Follows the control flow of a page's blocks without a shell, so that every command meets the guards.
//!
//! A status or a value can be unknown, as that of a program which is not run. Each branch that depends
//! on one is played, as something that may happen.

use super::Passage;
use super::variables::Variables;
use crate::finding::Finding;
use crate::infer::Plan;
use crate::unit::{Git, Ran, Unit};
use crate::verbs::Aliases;
use samrun_core::Result;
use samrun_doc::{Command, Flow};
use std::collections::{HashMap, HashSet};

/// Functions can call each other without end.
const MAX_CALLS: usize = 32;

/// A git command at the moment when its turn has come.
pub(crate) struct Cue<'p> {
    pub passage: &'p Passage<'p>,
    /// Its index among the passage's commands.
    pub index: usize,
    pub plan: Plan,
    pub input: Option<Vec<u8>>,
    /// The values that the page's own variables gave it.
    pub own_values: Vec<String>,
    /// No unknown condition decides whether it runs.
    pub is_sure: bool,
    /// The script provides for its failure.
    pub may_fail: bool,
}

impl Cue<'_> {
    pub fn command(&self) -> &Command {
        &self.passage.snippet.commands[self.index]
    }

    /// What it did alone.
    pub fn finding(&self) -> &Finding {
        &self.passage.findings[self.index]
    }

    /// As written, the words for which it had samples when it ran alone.
    pub fn placeholders(&self) -> Vec<String> {
        let bindings = self.finding().plan.iter().flat_map(|plan| &plan.bindings);
        bindings.map(|bound| bound.written.clone()).collect()
    }
}

/// What is made of a story's commands.
pub(crate) trait Judge {
    /// Whether to run a command that only prints something for the reader.
    fn wants(&mut self, cue: &Cue) -> bool;

    /// Changes the plan of a command that is about to run. False to leave it out.
    fn prepare(&mut self, _cue: &mut Cue) -> bool {
        true
    }

    /// Runs it, once its needs are met.
    fn run(&mut self, cue: &Cue, unit: &mut Unit) -> Result<Ran>;

    /// A plain file command has run, at this line.
    fn file_command(
        &mut self,
        passage: &Passage,
        line: usize,
        words: &[String],
        unit: &Unit,
    ) -> Result<()>;

    /// The script ends at this line. False to go on all the same. `is_guard` if it has looked for
    /// uncommitted work.
    fn stops(&mut self, line: usize, is_guard: bool, unit: &mut Unit) -> Result<bool>;

    /// A look at the uncommitted work has kept this command from running.
    fn guarded(&mut self, _passage: &Passage, _index: usize) {}
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leave {
    Shell,
    Function,
    Loop,
}

/// How a command ended. `None` is what is not known.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    pub status: Option<i32>,
    pub output: Option<Vec<u8>>,
    pub leaves: Option<Leave>,
}

impl Outcome {
    pub(super) fn silent(status: Option<i32>) -> Self {
        Self {
            status,
            output: Some(Vec::new()),
            leaves: None,
        }
    }

    fn succeeded(&self) -> Option<bool> {
        self.status.map(|status| status == 0)
    }
}

/// What the commands around one have settled for it.
#[derive(Clone, Copy)]
pub(super) struct Scope<'p> {
    pub passage: &'p Passage<'p>,
    pub is_sure: bool,
    pub may_fail: bool,
    pub is_captured: bool,
}

pub(crate) struct Player<'p, 'u, J> {
    pub unit: Unit<'u>,
    pub judge: J,
    pub(super) git: &'p Git,
    pub(super) aliases: &'p Aliases,
    pub(super) variables: Variables,
    /// What needs have been about so far.
    pub(super) subjects: HashSet<String>,
    pub(super) exits_on_error: bool,
    pub(super) last_status: Option<i32>,
    /// The line of the last command.
    pub(super) line: usize,
    /// The last passage in which the script looked for uncommitted work.
    pub(super) looked_in: Option<usize>,
    functions: HashMap<&'p str, (&'p Passage<'p>, &'p Flow)>,
    calls: usize,
}

impl<'p, 'u, J: Judge> Player<'p, 'u, J> {
    pub fn new(unit: Unit<'u>, judge: J, git: &'p Git, aliases: &'p Aliases) -> Self {
        Self {
            unit,
            judge,
            git,
            aliases,
            variables: Variables::default(),
            subjects: HashSet::new(),
            exits_on_error: false,
            last_status: None,
            line: 0,
            looked_in: None,
            functions: HashMap::new(),
            calls: 0,
        }
    }

    pub fn play(&mut self, story: &[&'p Passage<'p>]) -> Result<()> {
        self.make_files(story)?;
        for &passage in story {
            let scope = Scope {
                passage,
                is_sure: true,
                may_fail: false,
                is_captured: false,
            };
            self.exits_on_error = false;
            let outcome = self.flow(&passage.flow, scope, None)?;
            // A block that guards inside `( )` ends with a failure, at which its reader stops.
            let has_refused = outcome.succeeded() == Some(false) && passage.is_guard();
            if outcome.leaves.is_some()
                || has_refused && self.judge.stops(self.line, true, &mut self.unit)?
            {
                break;
            }

            if passage.is_guard_in_words
                && !self.unit.git(&["status", "--porcelain"])?.stdout.is_empty()
                && self
                    .judge
                    .stops(passage.snippet.line, true, &mut self.unit)?
            {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn flow(
        &mut self,
        flow: &'p Flow,
        scope: Scope<'p>,
        input: Option<Outcome>,
    ) -> Result<Outcome> {
        let outcome = match flow {
            Flow::Simple {
                index,
                substitutions,
            } => self.simple(*index, substitutions, scope, input)?,
            Flow::Sequence(flows) => self.sequence(flows, scope)?,
            Flow::Subshell(body) => self.subshell(body, scope)?,
            Flow::Pipeline(commands) => {
                let mut last = None;
                for (at, command) in commands.iter().enumerate() {
                    let is_captured = scope.is_captured || at + 1 < commands.len();
                    last = Some(self.flow(
                        command,
                        Scope {
                            is_captured,
                            ..scope
                        },
                        last,
                    )?);
                }
                Outcome {
                    leaves: None,
                    ..last.unwrap_or_default()
                }
            }
            Flow::Not(inner) => {
                let outcome = self.flow(
                    inner,
                    Scope {
                        may_fail: true,
                        ..scope
                    },
                    input,
                )?;
                Outcome {
                    status: outcome.succeeded().map(i32::from),
                    ..outcome
                }
            }
            Flow::AndOr(first, rest) => self.and_or(first, rest, scope)?,
            Flow::If {
                branches,
                otherwise,
            } => self.branches(branches, otherwise, scope)?,
            Flow::Case(arms) => self.perhaps(arms, scope)?,
            Flow::Loop(body) => self.perhaps([&**body], scope)?,
            Flow::Function(name, body) => {
                self.functions.insert(name, (scope.passage, body));
                Outcome::silent(Some(0))
            }
        };
        self.last_status = outcome.status;
        Ok(outcome)
    }

    fn sequence(&mut self, flows: &'p [Flow], scope: Scope<'p>) -> Result<Outcome> {
        let mut all = Outcome::silent(Some(0));
        for flow in flows {
            let outcome = self.flow(flow, scope, None)?;
            let output = all
                .output
                .zip(outcome.output)
                .map(|(old, new)| [old, new].concat());
            all = Outcome { output, ..outcome };
            if all.leaves.is_some() {
                break;
            }
        }
        Ok(all)
    }

    pub(super) fn subshell(&mut self, body: &'p Flow, scope: Scope<'p>) -> Result<Outcome> {
        let outer = (
            self.variables.clone(),
            self.exits_on_error,
            self.unit.dir.clone(),
        );
        let outcome = self.flow(body, scope, None)?;
        (self.variables, self.exits_on_error) = (outer.0, outer.1);
        self.unit.return_to(outer.2);
        Ok(Outcome {
            leaves: None,
            ..outcome
        })
    }

    fn and_or(
        &mut self,
        first: &'p Flow,
        rest: &'p [(bool, Flow)],
        scope: Scope<'p>,
    ) -> Result<Outcome> {
        let scope_at = |at: usize| Scope {
            may_fail: scope.may_fail || rest[at..].iter().any(|(is_or, _)| *is_or),
            ..scope
        };

        let mut outcome = self.flow(first, scope_at(0), None)?;
        let mut is_last = rest.is_empty();
        for (at, (is_or, next)) in rest.iter().enumerate() {
            match outcome.succeeded() {
                _ if outcome.leaves.is_some() => break,
                Some(succeeded) if succeeded == *is_or => self.skip(next, scope),
                Some(_) => {
                    outcome = self.flow(next, scope_at(at + 1), None)?;
                    is_last = at + 1 == rest.len();
                }
                None => outcome = self.perhaps([next], scope_at(at + 1))?,
            }
        }

        let fails = outcome.succeeded() == Some(false) && outcome.leaves.is_none();
        let is_negated = rest.is_empty() && matches!(first, Flow::Not(_));
        if self.exits_on_error && fails && is_last && !is_negated && !scope.may_fail {
            return self.leave(Leave::Shell, outcome.status, scope);
        }
        Ok(outcome)
    }

    fn branches(
        &mut self,
        branches: &'p [(Flow, Flow)],
        otherwise: &'p Flow,
        scope: Scope<'p>,
    ) -> Result<Outcome> {
        for (at, (condition, body)) in branches.iter().enumerate() {
            let bodies = branches[at..]
                .iter()
                .map(|(_, body)| body)
                .chain([otherwise]);
            match self
                .flow(
                    condition,
                    Scope {
                        may_fail: true,
                        ..scope
                    },
                    None,
                )?
                .succeeded()
            {
                Some(true) => {
                    bodies.skip(1).for_each(|other| self.skip(other, scope));
                    return self.flow(body, scope, None);
                }
                Some(false) => self.skip(body, scope),
                None => return self.perhaps(bodies, scope),
            }
        }
        self.flow(otherwise, scope, None)
    }

    /// Plays each of the bodies as something that may happen.
    fn perhaps(
        &mut self,
        bodies: impl IntoIterator<Item = &'p Flow>,
        scope: Scope<'p>,
    ) -> Result<Outcome> {
        for body in bodies {
            let outcome = self.flow(
                body,
                Scope {
                    is_sure: false,
                    ..scope
                },
                None,
            )?;
            if outcome.leaves.is_some_and(|leaves| leaves != Leave::Loop) {
                return Ok(outcome);
            }
        }
        Ok(Outcome::default())
    }

    /// An `exit` that may not happen counts only as part of a guard, which gets the benefit of the doubt.
    pub(super) fn leave(
        &mut self,
        what: Leave,
        status: Option<i32>,
        scope: Scope<'p>,
    ) -> Result<Outcome> {
        let is_guard = self
            .looked_in
            .is_some_and(|at| scope.is_sure || at == scope.passage.at);
        let leaves = if what == Leave::Loop
            || what == Leave::Function && self.calls > 0 && scope.is_sure
        {
            true
        } else {
            (scope.is_sure || is_guard) && self.judge.stops(self.line, is_guard, &mut self.unit)?
        };

        Ok(if leaves {
            Outcome {
                leaves: Some(what),
                ..Outcome::silent(status)
            }
        } else {
            Outcome::default()
        })
    }

    /// `None` if the page has no such function.
    pub(super) fn call(&mut self, name: &str, scope: Scope<'p>) -> Result<Option<Outcome>> {
        let Some(&(passage, body)) = self.functions.get(name).filter(|_| self.calls < MAX_CALLS)
        else {
            return Ok(None);
        };
        self.calls += 1;
        let mut outcome = self.flow(body, Scope { passage, ..scope }, None)?;
        outcome.leaves.take_if(|leaves| *leaves == Leave::Function);
        Ok(Some(outcome))
    }

    fn skip(&mut self, flow: &Flow, scope: Scope<'p>) {
        if self.looked_in.is_none() {
            return;
        }
        match flow {
            Flow::Simple { index, .. } => {
                if let Some(command) = scope.passage.lines[*index].simple.git {
                    self.judge.guarded(scope.passage, command);
                }
            }
            Flow::Sequence(flows) | Flow::Pipeline(flows) | Flow::Case(flows) => {
                flows.iter().for_each(|flow| self.skip(flow, scope));
            }
            Flow::Subshell(inner) | Flow::Not(inner) | Flow::Loop(inner) => self.skip(inner, scope),
            Flow::AndOr(first, rest) => {
                self.skip(first, scope);
                rest.iter().for_each(|(_, flow)| self.skip(flow, scope));
            }
            Flow::If {
                branches,
                otherwise,
            } => {
                branches.iter().for_each(|(_, body)| self.skip(body, scope));
                self.skip(otherwise, scope);
            }
            Flow::Function(..) => {}
        }
    }
}
