//! The `[expect]` table, but for `outcome`.

use super::Session;
use crate::oracle::State;
use samrun_core::Result;
use samrun_core::event::Failure;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::text::count;
use std::collections::HashMap;

impl Session<'_> {
    /// The first expectation that does not hold. `runs` says how often each task or step ran.
    pub(super) fn expectations(
        &mut self,
        snapshots: &HashMap<String, State>,
        runs: &HashMap<String, u32>,
    ) -> Result<Option<Box<Failure>>> {
        let expect = &self.unit.spec.scenario.expect;
        let unmet = |session: &Self, message: String, offset| {
            Ok(Some(session.runner.failure(
                EXPECT_FAILED,
                &message,
                offset,
            )))
        };
        if let Some(name) = &expect.same_as {
            let differences = self.differences(
                &snapshots[&name.value],
                expect.compare.as_deref().map(Vec::as_slice),
            )?;
            if !differences.is_empty() {
                let lost = if differences.iter().any(|difference| difference.lost) {
                    ", and work is lost"
                } else {
                    ""
                };
                let message = format!(
                    "the repository is not the same as `{}`: {}{lost}",
                    name.value,
                    count(differences.len(), "difference")
                );
                let mut failure = self.runner.failure(EXPECT_FAILED, &message, name.offset);
                failure.differences = differences;
                return Ok(Some(failure));
            }
        }
        for (id, expected) in &expect.attempts {
            let ran = runs.get(id).copied().unwrap_or(0);
            if ran != expected.value {
                return unmet(
                    self,
                    format!(
                        "`{id}` had {}, not {}",
                        count(ran as usize, "attempt"),
                        expected.value
                    ),
                    expected.offset,
                );
            }
        }
        let last_code = self
            .runner
            .failures
            .last()
            .map_or("none", |failure| &failure.code);
        if let Some(code) = expect.code.as_ref().filter(|code| code.value != last_code) {
            return unmet(
                self,
                format!("the last failure's code is {last_code}, not {}", code.value),
                code.offset,
            );
        }
        if let Some(pattern) = &expect.output {
            let all = self.log_start..self.runner.log.end()?;
            if !self.runner.log.matches(&all, pattern)? {
                return unmet(
                    self,
                    format!("nothing in the log matches `{}`", pattern.0),
                    pattern.offset,
                );
            }
        }
        expect.check.as_ref().map_or(Ok(None), |check| {
            self.must_succeed("check", check, EXPECT_FAILED)
        })
    }
}
