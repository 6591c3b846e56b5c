//! Holds a `doc` step to the output that its document shows.
//!
//! The step's commands share one shell and one stream, so the script prints a separator wherever the
//! commands of one shown output begin or end.

use super::command::Executed;
use super::{Flow, Job, Observations, objects, setup};
use regex::{NoExpand, Regex};
use samrun_core::event::Excerpt;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::text::MIB;
use samrun_doc::shown::{self, Difference, Setting};
use samrun_unit::load::Doc;
use samrun_unit::load::paste::Paste;
use samrun_unit::load::step::Step;
use samrun_unit::runner::Runner;
use samrun_unit::workspace::Shell;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// An invisible character, so that the log reads as if it had a blank line there.
const SEPARATOR: &str = "\u{2063}\n";
/// Prints it and keeps `$?`. Before `&&`, a status other than 0 fires no trap.
const SEPARATE: &str = "__samrun_separate $? && :; ";
const DEFINITION: &str =
    r#"__samrun_separate() { builtin printf '\342\201\243\n'; return "$1"; }; "#;
/// The most output of one step that is held in memory to be compared.
const OUTPUT_LIMIT: u64 = 16 * MIB;

/// What stands for a name that `mktemp` made up.
const SAMPLE_NAME: &str = "example";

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
    let normalize =
        |text: &str| without_random_names(&with_urls(text, runner, &seen.top), &runner.shell);
    let output = normalize(&String::from_utf8_lossy(&runner.log.original_bytes(span)?));
    let parts: Vec<&str> = output.split(SEPARATOR).skip(1).collect();

    let shell = &runner.shell;
    let stderr = executed
        .calls
        .iter()
        .map(|(_, call)| normalize(&call.stderr));
    let identity = ["GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME"].map(|name| shell.get(name));
    let folders = [job.place.workspace(), &shell.scratch];
    let setting = Setting {
        paths: temporary_paths(job, &seen.top, shell),
        object_ids: objects::stored_ids(&shell.git(), &folders, shown::possible_ids(&output))?,
        days: days(shell),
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

/// Every folder that is new in each run, with what a document may show in its place.
fn temporary_paths(job: Job, top: &Path, shell: &Shell) -> Vec<(String, &'static str)> {
    let variable = |name| shell.get(name).map(Path::new);
    let sample_file = variable("TMPDIR").map(|tmp| tmp.join(SAMPLE_NAME));
    let shim_dir = job.place.shim_dir();

    let paths = [
        (Some(top), "/path/to/project"),
        (Some(job.place.workspace()), "/path/to/project"),
        (variable("HOME"), "/home/user"),
        (sample_file.as_deref(), "/tmp/example"),
        (variable("TMPDIR"), "/tmp"),
        (Some(&shell.scratch), "/tmp"),
        (Some(&shell.control), "/tmp"),
        (Some(&shim_dir), "/usr/bin"),
        (shim_dir.parent(), "/tmp"),
    ];
    let present = paths
        .into_iter()
        .filter_map(|(path, sample)| Some((path?, sample)));
    // A scenario's `env` may point a variable anywhere.
    let specific = present.filter(|(path, _)| path.is_absolute() && path.parent().is_some());
    specific
        .map(|(path, sample)| (path.display().to_string(), sample))
        .collect()
}

/// The text with one fixed name for each that `mktemp` made up.
fn without_random_names(text: &str, shell: &Shell) -> String {
    let tmp = shell.get("TMPDIR").map(|tmp| tmp.to_string_lossy());
    let Some(tmp) = tmp.filter(|tmp| text.contains(tmp.as_ref())) else {
        return text.to_owned();
    };

    let random = format!(r"{}/[\w.-]*[._-][[:alnum:]]{{6,}}", regex::escape(&tmp));
    let random = Regex::new(&random).expect("its variable part is escaped");
    random
        .replace_all(text, NoExpand(&format!("{tmp}/{SAMPLE_NAME}")))
        .into_owned()
}

/// Today, and the day that the unit's commits are dated.
fn days(shell: &Shell) -> Vec<String> {
    let date = shell.get("GIT_AUTHOR_DATE").and_then(|date| date.to_str());
    let seconds = date.and_then(|date| date.split(' ').next()?.parse::<u32>().ok());
    let commit_time = seconds.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.into()));

    let times = commit_time.into_iter().chain([SystemTime::now()]);
    times
        .map(|time| format!("{:.10}", humantime::format_rfc3339(time).to_string()))
        .collect()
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
