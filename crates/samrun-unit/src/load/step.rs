//! A scenario's steps and expectations as the engine runs them: each is one case of an enum, with its
//! defaults filled in and its place in the file.

use super::checkout::is_set;
use super::origin::Origin;
use super::paste::Paste;
use samrun_core::policy::STEP_TIME;
use samrun_core::scenario::{self, HazardPart, Scenario};
use samrun_core::source::Source;
use samrun_core::value::{At, Exit, Pattern};
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub origin: Origin,
    pub limit: Duration,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Snapshot(String),
    Hazard(HazardPart),
    Command(Box<CommandStep>),
}

/// A `run` or a `doc` step.
#[derive(Debug)]
pub struct CommandStep {
    /// The value of `run` or `doc`.
    pub written: String,
    /// `None` for a `run` step.
    pub paste: Option<Paste>,
    pub stdin: Option<String>,
    pub editor: Option<String>,
    pub exit: Option<Exit>,
    pub output: Option<Pattern>,
    pub interrupt: bool,
    pub role: Role,
}

/// What a step is to the procedure under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Part of it, so its failure may be a refusal.
    Procedure,
    /// The same text as an earlier part of it. If that did not refuse, this cannot.
    Repeat,
    /// It prepares or checks.
    Support,
}

/// One key of `[expect]`, other than `outcome`.
#[derive(Debug)]
pub struct Expectation {
    pub origin: Origin,
    pub condition: Condition,
}

#[derive(Debug)]
pub enum Condition {
    SameAs(String),
    Attempts { id: String, count: u32 },
    Code(String),
    Output(Pattern),
    Check(String),
}

impl Step {
    /// `paste` is the step's sections, if it has `doc`.
    pub(super) fn new(
        scenario: &Scenario,
        index: usize,
        paste: Option<Paste>,
        source: &Arc<Source>,
    ) -> Self {
        let step = &scenario.step[index];
        let (offset, action) = match (&step.snapshot, &step.hazard, &step.run, &step.doc) {
            (Some(name), ..) => (step.offset, Action::Snapshot(name.value.clone())),
            (_, Some(part), ..) => (step.offset, Action::Hazard(part.value)),
            (_, _, Some(run), _) => (run.offset, command(step, run.value.clone(), None)),
            (.., Some(doc)) => (doc.offset, command(step, doc.0.join(", "), paste)),
            _ => unreachable!("a valid step has one of the four keys"),
        };

        Self {
            id: scenario.step_id(index),
            origin: Origin::new(source, offset),
            limit: step.timeout.map_or(time_limit(scenario), |own| own.0),
            action,
        }
    }

    pub fn command(&self) -> Option<&CommandStep> {
        match &self.action {
            Action::Command(command) => Some(command),
            Action::Snapshot(_) | Action::Hazard(_) => None,
        }
    }

    pub fn paste(&self) -> Option<&Paste> {
        self.command()?.paste.as_ref()
    }
}

/// The limit of each command that has none of its own. A CI job has its own limit, and a real build
/// may take any time.
pub fn time_limit(scenario: &Scenario) -> Duration {
    const NONE: Duration = Duration::from_secs(100 * 366 * 86_400);
    match scenario.timeout {
        Some(limit) => limit.0,
        None if is_set(&scenario.checkout) => NONE,
        None => STEP_TIME,
    }
}

impl CommandStep {
    /// The step's `exit`, unless that is success.
    pub fn expected_failure(&self) -> Option<Exit> {
        self.exit.filter(|exit| *exit != Exit::Code(0))
    }
}

fn command(step: &scenario::Step, written: String, paste: Option<Paste>) -> Action {
    Action::Command(Box::new(CommandStep {
        written,
        paste,
        stdin: step.stdin.clone(),
        editor: step.editor.as_ref().map(|editor| editor.value.clone()),
        exit: step.exit,
        output: step.output.clone(),
        interrupt: step.interrupt,
        role: Role::Support,
    }))
}

/// Decides which steps are the procedure under test, where `procedure` does not say.
///
/// After each hazard step, these are the `doc` steps. If none follows, it is the first `run` step:
/// a later one is more likely a check, and a check that fails must never pass as a refusal.
pub(super) fn assign_roles(steps: &mut [Step], written: &[At<scenario::Step>]) {
    let last_named = written
        .iter()
        .rposition(|step| step.procedure.unwrap_or(step.doc.is_some()));
    // The procedure's scripts since the last hazard step.
    let mut scripts: Vec<&str> = Vec::new();
    let mut after_hazard = false;

    for (index, (step, keys)) in steps.iter_mut().zip(written).enumerate() {
        if let Action::Hazard(_) = step.action {
            scripts.clear();
            after_hazard = true;
        }
        let Action::Command(command) = &mut step.action else {
            continue;
        };

        let stands_in = after_hazard && scripts.is_empty() && last_named < Some(index);
        if !keys
            .procedure
            .unwrap_or(command.paste.is_some() || stands_in)
        {
            continue;
        }

        let script = command
            .paste
            .as_ref()
            .map_or(&command.written, |paste| &paste.script);
        command.role = if scripts.contains(&script.as_str()) {
            Role::Repeat
        } else {
            Role::Procedure
        };
        scripts.push(script);
    }
}

/// In the order in which they are evaluated. The check is last, since it may change things.
pub(super) fn expectations(scenario: &Scenario, source: &Arc<Source>) -> Vec<Expectation> {
    let expect = &scenario.expect;
    let mut all = Vec::new();
    let mut add = |offset, condition| {
        let origin = Origin::new(source, offset);
        all.push(Expectation { origin, condition });
    };

    if let Some(name) = &expect.same_as {
        add(name.offset, Condition::SameAs(name.value.clone()));
    }
    for (id, count) in &expect.attempts {
        let condition = Condition::Attempts {
            id: id.clone(),
            count: count.value,
        };
        add(count.offset, condition);
    }
    if let Some(code) = &expect.code {
        add(code.offset, Condition::Code(code.value.clone()));
    }
    if let Some(pattern) = &expect.output {
        add(pattern.offset, Condition::Output(pattern.value.clone()));
    }
    if let Some(script) = &expect.check {
        add(script.offset, Condition::Check(script.value.clone()));
    }
    all
}
