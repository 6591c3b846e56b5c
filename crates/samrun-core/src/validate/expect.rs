//! The rules of `[expect]`, and of every other assertion.

use super::{Check, path_set};
use crate::Result;
use crate::scenario::{Aspect, Scenario};
use crate::value::{At, Pattern};

impl Check<'_> {
    pub(super) fn expectations(&self, scenario: &Scenario) -> Result<()> {
        let expect = &scenario.expect;
        self.scripts(scenario.setup.iter().chain(&expect.check))?;

        for (id, count) in &expect.attempts {
            self.known(id, count, "task or step", &scenario.ids())?;
        }
        if let Some(name) = &expect.same_as {
            let snapshots = scenario
                .step
                .iter()
                .filter_map(|step| step.snapshot.as_ref());
            let snapshots: Vec<_> = snapshots.map(|name| name.value.clone()).collect();
            self.known(name, name, "snapshot step", &snapshots)?;
        }

        if let Some(aspects) = &expect.compare
            && aspects.is_empty()
        {
            return self.fail(aspects.offset, "`compare` is empty", "name what to compare");
        }
        Ok(())
    }

    /// An assertion that holds whatever the commands do would make a pass out of nothing.
    pub(super) fn assertions_can_fail(&self, scenario: &Scenario) -> Result<()> {
        let expect = &scenario.expect;
        for step in &scenario.step {
            if let Some(pattern) = &step.output {
                self.pattern_can_fail(pattern, step)?;
            }
        }
        if let Some(pattern) = &expect.output {
            self.pattern_can_fail(pattern, pattern)?;
        }

        let Some(name) = &expect.same_as else {
            return Ok(());
        };
        let mut later_steps = scenario.step.iter().rev().take_while(|step| {
            step.snapshot
                .as_ref()
                .is_none_or(|taken| taken.value != name.value)
        });
        self.that(
            later_steps.any(|step| step.snapshot.is_none()),
            name,
            "`same-as` cannot fail: nothing runs after its snapshot",
            "move the snapshot before the steps that it is to judge",
        )?;

        let except = path_set(expect.except.iter().map(|glob| glob.as_str()))?;
        let excepts_all = ["q", ".Z/9.x"].iter().all(|path| except.is_match(path));
        let of_paths = |aspect| [Aspect::Files, Aspect::Modes, Aspect::Index].contains(aspect);
        let only_paths = expect
            .compare
            .as_ref()
            .is_some_and(|aspects| aspects.iter().all(of_paths));
        self.that(
            !(excepts_all && only_paths),
            name,
            "`same-as` cannot fail: `except` leaves out all that it compares",
            "narrow `except`, or add to `compare`",
        )
    }

    fn pattern_can_fail<T>(&self, pattern: &Pattern, at: &At<T>) -> Result<()> {
        self.that(
            !pattern.matches_anything(),
            at,
            &format!("`output` cannot fail: `{}` matches any output", pattern.0),
            "name words that the command must print; `\\A\\z` means no output",
        )
    }
}
