//! Tries one command by itself, in one repository after another, until it runs.

use crate::answer::{self, Complaint};
use crate::effect::Picture;
use crate::finding::Finding;
use crate::infer::{self, Guess, Obstacle, Plan, Reading};
use crate::line::Invocation;
use crate::unit::{Git, Ran, Unit, Worker};
use crate::verbs::Aliases;
use crate::work::{Piece, Work};
use crate::{notes, sample, settings};
use samrun_core::Result;
use samrun_core::event::{CheckStatus, Note};

/// How many of git's hints are taken for one reading.
const MAX_HINTS: usize = 3;
/// A choice of more flags than this is a list of them.
const MAX_CHOICES: usize = 8;

/// A worker at work on one document, under one git.
pub(crate) struct Checker<'a, 'w> {
    pub worker: &'a mut Worker<'w>,
    pub git: &'a Git,
    pub aliases: &'a Aliases,
    pub describes_effects: bool,
}

/// How a command ended, and what it did if it succeeded.
pub(crate) struct Observed {
    pub ran: Ran,
    pub lost: Vec<Piece>,
    pub effect: Option<String>,
}

/// Runs a plan's command and looks at what it did: to `work` if that is given, and to the rest if it
/// `describes` that.
pub(crate) fn observe(
    unit: &Unit,
    plan: &Plan,
    input: Option<Vec<u8>>,
    work: Option<Work>,
    describes: bool,
) -> Result<Observed> {
    // After a setting that names a program, even `git status` could start it.
    let reads_status = !plan.only_reads() && !plan.arms_repository && plan.verb != "config";
    let before = describes
        .then(|| Picture::take(unit, reads_status))
        .transpose()?;

    let mut observed = Observed {
        ran: unit.run(plan, input)?,
        lost: Vec::new(),
        effect: None,
    };
    if !answer::is_success(plan, &observed.ran) {
        return Ok(observed);
    }

    observed.lost = work.map_or(Ok(Vec::new()), |work| work.lost(unit))?;
    if let Some(before) = before {
        let after = Picture::take(unit, reads_status)?;
        observed.effect = Some(before.effect(&after, unit, &observed.ran, &observed.lost)?);
    }
    Ok(observed)
}

/// A try that did not succeed.
pub(crate) struct Failure {
    pub plan: Plan,
    pub ran: Ran,
    /// `None` also when it was the making of the repository that failed.
    pub complaint: Option<Complaint>,
}

/// What came of all the tries.
pub(crate) enum Tried {
    Runs(Box<Finding>),
    Obstacle(Obstacle),
    Refused(Box<Plan>),
    /// One for each reading, the likeliest first. Never empty.
    Failed(Vec<Failure>),
}

impl Checker<'_, '_> {
    /// Each spelling that the command offers is tried, and none may be broken.
    pub fn alone(&mut self, invocation: &Invocation) -> Result<Finding> {
        let mut best = self.spelling(invocation, 0)?;
        for choice in 1..infer::flag_choices(invocation).min(MAX_CHOICES) {
            if best.is(CheckStatus::Broken) {
                break;
            }

            let other = self.spelling(invocation, choice)?;
            if other.is(CheckStatus::Broken)
                || other.is(CheckStatus::Runs) && !best.is(CheckStatus::Runs)
            {
                best = other;
            } else {
                best.notes.extend(other.notes);
                best.reason = best
                    .reason
                    .or(other.reason.filter(|_| other.status == CheckStatus::Runs));
                best.said = best.said.or(other.said);
            }
        }
        Ok(best)
    }

    fn spelling(&mut self, invocation: &Invocation, choice: usize) -> Result<Finding> {
        match self.try_readings(invocation, choice)? {
            Tried::Runs(finding) => Ok(*finding),
            Tried::Obstacle(Obstacle::Unchecked(reason)) => Ok(Finding::unchecked(reason)),
            Tried::Obstacle(Obstacle::UnknownVerb(verb)) => self.judge_verb(invocation, &verb),
            Tried::Refused(plan) => self.judge_flags(*plan),
            Tried::Failed(failures) => self.judge(invocation, choice, &failures),
        }
    }

    pub fn try_readings(&mut self, invocation: &Invocation, choice: usize) -> Result<Tried> {
        let readings = [Guess::Likeliest, Guess::Contrary, Guess::Verbatim]
            .map(|guess| Reading { choice, guess });
        let mut plans: Vec<Plan> = Vec::new();
        let mut failures: Vec<Failure> = Vec::new();

        for reading in readings {
            let plan = match infer::plan(invocation, reading, &self.git.verbs, self.aliases) {
                Ok(plan) if plan.refusal.is_none() && !plans.contains(&plan) => plan,
                Ok(plan) if plans.is_empty() => return Ok(Tried::Refused(Box::new(plan))),
                Err(obstacle) if plans.is_empty() => return Ok(Tried::Obstacle(obstacle)),
                _ => continue,
            };
            plans.push(plan.clone());

            match self.try_with_hints(plan)? {
                Ok(finding) => return Ok(Tried::Runs(Box::new(finding))),
                Err(failure) => failures.push(failure),
            }
            // Leaving an optional flag out would hide that it is misspelt.
            if failures[0].complaint == Some(Complaint::UnknownFlag) {
                break;
            }
        }
        Ok(Tried::Failed(failures))
    }

    fn try_with_hints(&mut self, mut plan: Plan) -> Result<Result<Finding, Failure>> {
        let mut hints = 0;
        loop {
            let mut failure = match self.try_once(plan)? {
                Ok(finding) => return Ok(Ok(finding)),
                Err(failure) => failure,
            };

            hints += 1;
            if hints > MAX_HINTS
                || failure.complaint.is_some()
                || !answer::take_hint(&mut failure.plan, &failure.ran)
            {
                return Ok(Err(failure));
            }
            plan = failure.plan;
        }
    }

    pub fn try_once(&mut self, plan: Plan) -> Result<Result<Finding, Failure>> {
        let mut unit = self.worker.unit(self.git)?;
        if let Some(ran) = unit.prepare(&plan.needs, &sample::actions(&plan.needs, plan.state))? {
            return Ok(Err(Failure {
                plan,
                ran,
                complaint: None,
            }));
        }

        let work = (!plan.only_reads()).then(|| Work::of_sample(&unit));
        let Observed { ran, lost, effect } =
            observe(&unit, &plan, None, work, self.describes_effects)?;
        if !answer::is_success(&plan, &ran) {
            let complaint = answer::complaint(&plan, &ran);
            return Ok(Err(Failure {
                plan,
                ran,
                complaint,
            }));
        }

        let gathers_work = notes::gathers_work(&plan, &unit)?;
        let slip = settings::slip(&plan, &unit, self.git)?;
        let notes = [
            (Note::Destroys, !lost.is_empty()),
            (Note::Sweeps, gathers_work && plan.verb == "commit"),
            (Note::Overwrites, self.overwrites(&plan)?),
        ];

        let mut finding = Finding {
            effect,
            gathers_work,
            destroys_ignored: lost.iter().any(Piece::is_ignored_sample),
            ..Finding::runs(plan, &ran)
        };
        finding.notes.extend(
            notes
                .iter()
                .filter(|(_, holds)| *holds)
                .map(|(note, _)| *note),
        );
        finding.add_slip(slip);
        Ok(Ok(finding))
    }
}
