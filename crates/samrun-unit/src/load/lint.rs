//! Refuses scripts that bash cannot parse, and warns of tests that bash's rules keep from failing.

use super::origin::Origin;
use super::toolchain::find_bash;
use samrun_core::error::Cannot;
use samrun_core::scenario::{Scenario, Step};
use samrun_core::source::Source;
use samrun_core::text::one_line;
use samrun_core::value::{At, Exit};
use samrun_core::{Error, Result};
use samrun_doc::script::{Ignored, Script};
use samrun_sys::process::Spawn;
use std::process::Command;
use std::sync::Arc;

/// The most warnings of ignored failures in one scenario. Finding a warning's line reads the file.
const MAX_WARNINGS: usize = 20;

/// Returns the warnings.
pub(super) fn scripts(scenario: &Scenario, source: &Arc<Source>) -> Result<Vec<String>> {
    // The unit of `samrun exec` has no file, and no shell runs its command.
    if source.file.is_empty() {
        return Ok(Vec::new());
    }

    let tasks = scenario.phase.iter().flat_map(|phase| &phase.task);
    for text in scenario
        .setup
        .iter()
        .chain(tasks.flat_map(|task| &task.run))
    {
        parse(text, false, source)?;
    }

    for text in &scenario.gate.commands {
        if !Script::parse(text).is_parsed()
            && let Some(said) = syntax_error(text)?
        {
            let message = format!(
                "bash cannot parse the gate's command `{}`: {said}",
                one_line(text)
            );
            return Err(Error::input(message).in_file(&source.file));
        }
    }

    let mut ignored = Vec::new();
    for step in &scenario.step {
        let Some(text) = &step.run else { continue };
        let failures = parse(text, expects_failure(step), source)?.ignored_failures();
        // In a step, `a && b` is more often two actions than two tests.
        let negations = failures
            .into_iter()
            .filter(|found| matches!(found, Ignored::Negation(_)));
        ignored.extend(negations.map(|found| (text.offset, found)));
    }

    let mut vain_check = None;
    if let Some(text) = &scenario.expect.check {
        let check = parse(text, false, source)?;
        ignored.extend(
            check
                .ignored_failures()
                .into_iter()
                .map(|found| (text.offset, found)),
        );

        if scenario.step.iter().any(|step| step.doc.is_some()) && !check.can_fail() {
            let origin = Origin::new(source, text.offset);
            vain_check = Some(format!(
                "{origin}: `check` cannot fail, so it proves nothing"
            ));
        }
    }

    let mut warnings = ignored_warnings(&ignored, source);
    warnings.extend(vain_check);
    Ok(warnings)
}

pub(super) fn expects_failure(step: &Step) -> bool {
    step.exit.is_some_and(|exit| exit != Exit::Code(0))
}

/// Bash has the last word on syntax. To save a process, it is asked only if samrun's parser objects,
/// or if a syntax error could pass for the failure that is expected.
fn parse<'a>(text: &'a At<String>, expects_failure: bool, source: &Source) -> Result<Script<'a>> {
    let script = Script::parse(text);
    if (expects_failure || !script.is_parsed())
        && let Some(said) = syntax_error(text)?
    {
        let hint = if said.contains("here-document") {
            "the line that ends a here-document must not be indented"
        } else {
            "the line is counted from the start of the script"
        };
        let message = format!("bash cannot parse this script: {said}");
        return Err(source.error(text.offset, message).hint(hint));
    }
    Ok(script)
}

/// What bash says of a script that it cannot parse, or in which a here-document never ends.
pub(crate) fn syntax_error(script: &str) -> Result<Option<String>> {
    let mut command = Command::new(find_bash()?);
    command.env_clear().arg("-n");
    // Under `-n`, the script's own `shopt` does not run.
    if script.contains("extglob") {
        command.args(["-O", "extglob"]);
    }

    let mut bash = Spawn::from(command);
    bash.stdin(script);
    let said = bash.output().cannot("run", "bash")?.stderr;
    let said = String::from_utf8_lossy(&said);
    Ok(said.lines().find_map(|line| {
        let (_, complaint) = line.split_once(": line ")?;
        Some(format!("line {}", complaint.replace("warning: ", "")))
    }))
}

/// Each comes with the offset of its script.
fn ignored_warnings(ignored: &[(usize, Ignored)], source: &Arc<Source>) -> Vec<String> {
    let mut warnings = Vec::new();
    for (offset, found) in ignored.iter().take(MAX_WARNINGS) {
        let (text, advice) = match found {
            Ignored::Negation(text) => (text, "the status of `!`; add `|| exit 1`"),
            Ignored::AndList(text) => (
                text,
                "a failure before `&&`; put each test on a line of its own",
            ),
        };
        let within = source.text[*offset..].find(text).unwrap_or(0);
        warnings.push(format!(
            "{}: `{}` asserts less than it seems to: except at the end of a script, bash ignores {advice}",
            Origin::new(source, offset + within),
            one_line(text)
        ));
    }

    if ignored.len() > MAX_WARNINGS {
        let more = ignored.len() - MAX_WARNINGS;
        warnings.push(format!("{}: and {more} more like these", source.file));
    }
    warnings
}
