//! The rules of `retry`, `classify` and `gate`, which a scenario and `samrun.toml` both have.

use super::Check;
use crate::config::{Classify, Gate, Retry};
use crate::policy::{EXPECT_FAILED, EXTRA_ATTEMPTS_LIMIT, is_code};
use crate::value::At;
use crate::{Result, preset};

impl Check<'_> {
    pub(super) fn policy(&self, retry: &Retry, rules: &[At<Classify>], gate: &Gate) -> Result<()> {
        self.retry(retry)?;
        for rule in rules {
            self.rule(rule)?;
        }
        for rule in &gate.rule {
            self.globs(std::slice::from_ref(&rule.glob))?;
        }
        Ok(())
    }

    pub(super) fn presets(&self, names: &[At<String>]) -> Result<()> {
        for name in names {
            preset::check_name(name).map_err(self.0.blame(name.offset))?;
        }
        Ok(())
    }

    fn retry(&self, retry: &Retry) -> Result<()> {
        if let Some(extra) = &retry.extra_attempts
            && extra.value > EXTRA_ATTEMPTS_LIMIT
        {
            let message = format!("`extra-attempts` is over the limit of {EXTRA_ATTEMPTS_LIMIT}");
            return self.fail(extra.offset, &message, "use fewer");
        }

        for code in retry.on.iter().flatten() {
            self.code(code)?;
            if code.value == EXPECT_FAILED {
                let message = "`expect.failed` is never retried";
                return self.fail(code.offset, message, "remove it from the list");
            }
        }
        for code in &retry.pause_on {
            self.code(code)?;
        }
        Ok(())
    }

    fn rule(&self, rule: &At<Classify>) -> Result<()> {
        self.code(&rule.code)?;
        if rule.exit.is_none() && rule.output.is_none() {
            let message = "the rule matches every failure";
            return self.fail(rule.offset, message, "add `exit` or `output`");
        }

        if let Some(tail) = &rule.tail {
            self.that(tail.value > 0, tail, "`tail` is 0", "use 1 or more")?;
            let hint = "add it, or remove `tail`";
            self.that(rule.output.is_some(), tail, "`tail` needs `output`", hint)?;
        }
        Ok(())
    }

    fn code(&self, code: &At<String>) -> Result<()> {
        let message = format!("`{}` is not an error code", code.value);
        let hint = "write an exact code such as `net.reset`; there are no wildcards";
        self.that(is_code(code), code, &message, hint)
    }
}
