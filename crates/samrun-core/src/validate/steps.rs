//! The rules of steps, and of the hazards that they run.

use super::Check;
use crate::Result;
use crate::scenario::{HazardPart, Scenario, Step};
use crate::value::At;

impl Check<'_> {
    pub(super) fn steps(&self, scenario: &Scenario) -> Result<()> {
        let steps = &scenario.step;
        for step in steps {
            self.step(step)?;
        }

        let snapshots = steps.iter().filter_map(|step| step.snapshot.as_ref());
        self.names("step", steps.iter().filter_map(|step| step.id.as_ref()))?;
        self.names("snapshot", snapshots)?;
        self.scripts(steps.iter().filter_map(|step| step.run.as_ref()))?;

        if let Some(outcome) = &scenario.expect.outcome {
            let message = "only phases have an `outcome`";
            return self.fail(outcome.offset, message, "use `same-as` or `check`");
        }
        self.hazards(scenario)
    }

    fn hazards(&self, scenario: &Scenario) -> Result<()> {
        let parts = scenario.step.iter().filter_map(|step| step.hazard.as_ref());

        if let Some(hazards) = &scenario.hazards {
            let order: Vec<_> = parts.map(|part| part.value).collect();
            let is_sound = matches!(order[..], [_] | [HazardPart::Before, HazardPart::During]);
            let message = "the steps do not run the hazard once and in order";
            let hint = "add a step with hazard = \"before\", and after it one with \"during\"";
            return self.that(is_sound, hazards, message, hint);
        }

        // Each of these would otherwise be passed over in silence.
        let mut offsets: Vec<_> = parts.map(|part| part.offset).collect();
        for list in [&scenario.refuses, &scenario.may_refuse] {
            if !list.0.is_empty() {
                offsets.push(list.offset);
            }
        }
        offsets.extend(scenario.except_hazards.values().map(|reason| reason.offset));

        if let Some(&offset) = offsets.first() {
            let hint = "add `hazards = \"all\"`, or a list, at the top";
            return self.fail(offset, "the scenario names no hazards", hint);
        }
        Ok(())
    }

    fn step(&self, step: &At<Step>) -> Result<()> {
        let kinds = [
            step.run.is_some(),
            step.doc.is_some(),
            step.snapshot.is_some(),
            step.hazard.is_some(),
        ];
        if kinds.iter().filter(|given| **given).count() != 1 {
            let message = "a step needs exactly one of `run`, `doc`, `snapshot` and `hazard`";
            return self.fail(step.offset, message, "give each a [[step]] of its own");
        }

        if let Some(message) = misplaced_keys(step) {
            return self.fail(step.offset, message, "remove them from this step");
        }
        if let Some(sections) = &step.doc
            && sections.0.len() > 1
            && picks_blocks(step)
        {
            let message = "`block` and `only` need a single section in `doc`";
            return self.fail(
                step.offset,
                message,
                "give that section a [[step]] of its own",
            );
        }

        for start in &step.skip {
            let message = "an empty `skip` would leave out every line";
            let hint = "write how the lines start, as in `skip = [\"nano\"]`";
            self.that(!start.trim().is_empty(), start, message, hint)?;
        }
        self.scripts(&step.editor)
    }
}

fn picks_blocks(step: &Step) -> bool {
    step.block.is_some() || step.only.is_some()
}

/// What to say of keys that mean nothing to a step of this kind.
fn misplaced_keys(step: &Step) -> Option<&'static str> {
    if step.doc.is_some() {
        return None;
    }
    if picks_blocks(step) || step.interrupt || !step.vars.is_empty() {
        return Some("`block`, `only`, `vars` and `interrupt` need `doc`");
    }
    if step.shown || !step.skip.is_empty() {
        return Some("`shown` and `skip` need `doc`");
    }

    if step.run.is_some() {
        return None;
    }
    if step.exit.is_some() || step.output.is_some() {
        return Some("`exit` and `output` need `run` or `doc`");
    }
    if step.stdin.is_some() || step.editor.is_some() || step.procedure.is_some() {
        return Some("`stdin`, `editor` and `procedure` need `run` or `doc`");
    }
    None
}
