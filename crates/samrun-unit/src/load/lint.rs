//! Warnings about scripts that look like assertions but that bash's rules keep from failing.

use super::origin::Origin;
use samrun_core::scenario::Scenario;
use samrun_core::script::{self, Ignored};
use samrun_core::source::Source;
use samrun_core::text::one_line;
use std::sync::Arc;

pub(super) fn warnings(scenario: &Scenario, source: &Arc<Source>) -> Vec<String> {
    let mut warnings = Vec::new();
    let check = &scenario.expect.check;
    let runs = scenario.step.iter().filter_map(|step| step.run.as_ref());

    for script in runs.chain(check) {
        let is_check = check
            .as_ref()
            .is_some_and(|check| check.offset == script.offset);
        for ignored in script::ignored(script) {
            let (text, advice) = match ignored {
                Ignored::Negation(text) => (text, "the status of `!`; add `|| exit 1`"),
                Ignored::AndList(text) if is_check => (
                    text,
                    "a failure before `&&`; put each test on a line of its own",
                ),
                Ignored::AndList(_) => continue,
            };
            let within = source.text[script.offset..].find(text).unwrap_or(0);
            warnings.push(format!(
                "{}: `{}` asserts less than it seems to: except at the end of a script, bash ignores {advice}",
                Origin::new(source, script.offset + within),
                one_line(text)
            ));
        }
    }

    let pastes = scenario.step.iter().any(|step| step.doc.is_some());
    if let Some(check) = check
        && pastes
        && !script::can_fail(check)
    {
        let origin = Origin::new(source, check.offset);
        warnings.push(format!(
            "{origin}: `check` cannot fail, so it proves nothing"
        ));
    }
    warnings
}
