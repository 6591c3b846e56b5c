//! Holds a `doc` step to the output that its document shows.
//!
//! The step's commands share one shell and one stream, so the script prints a separator wherever the
//! commands of one shown output begin or end.

use super::command::Executed;
use super::{Flow, Job, Observations, setup};
use samrun_core::event::Excerpt;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::text::MIB;
use samrun_doc::shown::{self, Difference, Setting};
use samrun_unit::load::Doc;
use samrun_unit::load::paste::Paste;
use samrun_unit::load::step::Step;
use samrun_unit::runner::Runner;
use std::path::Path;
use std::sync::Arc;

/// An invisible character, so that the log reads as if it had a blank line there.
const SEPARATOR: &str = "\u{2063}\n";
/// Prints it and keeps `$?`. Before `&&`, a status other than 0 fires no trap.
const SEPARATE: &str = "__samrun_separate $? && :; ";
const DEFINITION: &str =
    r#"__samrun_separate() { builtin printf '\342\201\243\n'; return "$1"; }; "#;
/// The most output of one step that is held in memory to be compared.
const OUTPUT_LIMIT: u64 = 16 * MIB;

/// Shown output that was not printed.
#[derive(Clone, Debug)]
pub(crate) struct Mismatch {
    /// The index of its step.
    pub step: usize,
    pub doc: Arc<Doc>,
    pub difference: Difference,
}

/// The script lines, in order, in front of which a separator is printed.
fn boundaries(paste: &Paste) -> Vec<usize> {
    let ranges = paste.shown.iter().map(|expected| &expected.script_lines);
    let mut lines: Vec<usize> = ranges.flat_map(|lines| [lines.start, lines.end]).collect();
    lines.dedup();
    lines
}

/// The step's script with its separators. No line moves.
pub(super) fn separated_script(paste: &Paste) -> String {
    let boundaries = boundaries(paste);
    if boundaries.is_empty() {
        return paste.script.clone();
    }

    let mut script = DEFINITION.to_owned();
    for (index, line) in paste.script.split_inclusive('\n').enumerate() {
        if boundaries.binary_search(&index).is_ok() {
            script += SEPARATE;
        }
        script += line;
    }
    script
}

/// Notes in `seen` what the step printed otherwise than is shown. The unit goes on, so that one run
/// finds every such place; [`require_matches`] fails it in the end.
pub(super) fn compare(
    job: Job,
    index: usize,
    executed: &Executed,
    runner: &Runner,
    seen: &mut Observations,
) -> Flow {
    let step = &job.unit.spec.steps[index];
    let Some(paste) = step.paste().filter(|paste| !paste.shown.is_empty()) else {
        return Ok(());
    };

    let span = &executed.ran.output;
    if span.end - span.start > OUTPUT_LIMIT {
        return fail(
            step,
            "printed more than the 16 MiB that `shown` can compare",
        );
    }
    let as_read = |text: &str| with_urls(text, runner, &seen.top);
    let output = as_read(&String::from_utf8_lossy(&runner.log.original_bytes(span)?));
    let parts: Vec<&str> = output.split(SEPARATOR).skip(1).collect();

    let stderr = executed.calls.iter().map(|(_, call)| as_read(&call.stderr));
    let identity = ["GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME"].map(|name| runner.shell.get(name));
    let setting = Setting {
        work_paths: [&seen.top, job.place.workspace()]
            .map(|path| path.display().to_string())
            .into(),
        authors: identity
            .iter()
            .flatten()
            .map(|value| value.display().to_string())
            .collect(),
        stderr: stderr.collect(),
    };

    let boundaries = boundaries(paste);
    for expected in &paste.shown {
        let part = boundaries.partition_point(|&line| line < expected.script_lines.start);
        let Some(printed) = parts.get(part) else {
            let (doc, line) = (&expected.doc.name, expected.shown.commands.start());
            return fail(
                step,
                &format!(
                    "never printed the output of {doc}:{line}, as its shell had ended or was redirected"
                ),
            );
        };

        if let Some(difference) = shown::compare(&expected.shown, printed, &setting) {
            seen.mismatches.push(Mismatch {
                step: index,
                doc: expected.doc.clone(),
                difference,
            });
        }
    }
    Ok(())
}

fn fail(step: &Step, complaint: &str) -> Flow {
    let message = format!("the step `{}` {complaint}", step.id);
    Err(step.origin.failure(EXPECT_FAILED, message).into())
}

/// The text with each folder of `remotes` turned back into the URL that a reader would see.
fn with_urls(text: &str, runner: &Runner, top: &Path) -> String {
    let mut text = text.to_owned();
    for (url, folder) in &runner.spec.scenario.remotes {
        let folder = setup::remote_path(top, folder).display().to_string();

        // A push and a fetch leave the user out of `git@host:path`, and a fetch also the `.git`.
        let anonymous = match url.split_once('@') {
            Some((_, host)) if !url.contains("://") => host,
            _ => url,
        };
        let from = |place: &str| format!("From {}\n", place.trim_end_matches(".git"));
        text = text
            .replace(&from(&folder), &from(anonymous))
            .replace(&format!("To {folder}"), &format!("To {anonymous}"))
            .replace(&folder, url);
    }
    text
}

pub(super) fn require_matches(job: Job, seen: &Observations) -> Flow {
    let Some(first) = seen.mismatches.first() else {
        return Ok(());
    };

    let message = format!("{}; `samrun prove --update` rewrites it", first.describe());
    let mut failure = job.unit.spec.steps[first.step]
        .origin
        .failure(EXPECT_FAILED, message);
    let details = seen
        .mismatches
        .iter()
        .map(|found| format!("{}:\n{}", found.doc.name, found.difference));
    failure.output = Excerpt {
        head: details.collect(),
        ..Excerpt::default()
    };
    Err(failure.into())
}

impl Mismatch {
    pub fn describe(&self) -> String {
        let lines = &self.difference.shown.lines;
        let extent = match lines.len() {
            0 | 1 => String::new(),
            _ => format!(" (lines {} to {})", lines.start, lines.end - 1),
        };
        let (doc, line) = (&self.doc.name, self.difference.line());
        format!("the output shown at {doc}:{line}{extent} is not what was printed")
    }
}
