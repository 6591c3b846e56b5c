//! The Markdown that GitHub Actions shows for a step: what failed, what was flaky, what was resumed,
//! and the time that this saved.

use crate::run::{Run, Unit};
use crate::text::{duration, visible};
use samrun_core::event::{Event, Status, TestStatus};
use samrun_core::text::{count, one_line};

/// GitHub drops a summary over 1 MiB.
const MOST_UNITS: usize = 30;
const MOST_TESTS: usize = 20;
const MOST_CHARACTERS: usize = 300;

/// Empty for a run in which everything ran and passed at once.
pub fn step_summary(events: &[Event]) -> String {
    let run = Run::new(events);
    let mut text = String::new();

    if let Some((_, cause)) = run.stopped() {
        text += &format!("{}\n\n", code(cause));
    }
    for (title, describe) in [
        ("Failed", failed as fn(&Unit) -> Option<String>),
        ("Flaky", flaky),
        ("Resumed", resumed),
    ] {
        let items: Vec<_> = run.units.iter().filter_map(describe).collect();
        if !items.is_empty() {
            text += &format!("**{title}**\n\n{}\n", list(items, "", MOST_UNITS));
        }
    }

    let saved_ms: u64 = run.units.iter().map(|unit| unit.report.saved_ms).sum();
    if saved_ms > 0 {
        text += &format!("Time saved: {}\n\n", duration(saved_ms));
    }

    let has_passed = run.summary.is_some_and(|it| it.exit_status() == 0);
    if text.is_empty() && has_passed {
        return text;
    }
    // The command may have left a paragraph open.
    format!("\n### samrun: {}\n\n{text}", run.headline())
}

fn failed(unit: &Unit) -> Option<String> {
    let report = &unit.report;
    let failure = report.failure.as_ref();
    let failure = failure.filter(|_| report.status == Status::Failed)?;

    let mut item = format!("{}: {}", code(&unit.title()), code(&failure.message));
    if let Some(replay) = report.replay_command() {
        item += &format!("; replay it with {}", code(&replay));
    }
    let tests = report.tests_that(TestStatus::Failed);
    Some(with_tests(item, tests.map(|test| code(&test.full_name()))))
}

fn flaky(unit: &Unit) -> Option<String> {
    let report = &unit.report;
    let mut tests = report.tests_that(TestStatus::Flaky).peekable();
    if report.status != Status::Flaky && !report.was_flaky && tests.peek().is_none() {
        return None;
    }

    let tests = tests.map(|test| format!("{} {}", code(&test.full_name()), test.flakiness()));
    Some(with_tests(code(&unit.title()), tests))
}

fn resumed(unit: &Unit) -> Option<String> {
    let name = code(&unit.title());
    if unit.report.status == Status::Resumed {
        return Some(name);
    }

    let tests = unit.report.tests_that(TestStatus::Resumed).count();
    (tests > 0).then(|| format!("{} of {name}", count(tests, "test")))
}

fn with_tests(item: String, tests: impl Iterator<Item = String>) -> String {
    let tests = list(tests.collect(), "  ", MOST_TESTS);
    format!("{item}\n{tests}").trim_end().to_owned()
}

fn list(mut items: Vec<String>, indent: &str, most: usize) -> String {
    if items.len() > most {
        let more = items.drain(most..).count();
        items.push(format!("and {more} more"));
    }
    let lines = items.iter().map(|item| format!("{indent}- {item}\n"));
    lines.collect()
}

/// A code span, in which no character means anything to Markdown.
fn code(text: &str) -> String {
    let mut shown: String = text.chars().take(MOST_CHARACTERS).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    let shown = visible(&one_line(&shown));

    let longest_run = shown.split(|ch| ch != '`').map(str::len).max();
    match longest_run.unwrap_or(0) {
        0 => format!("`{shown}`"),
        ticks => format!("{0} {shown} {0}", "`".repeat(ticks + 1)),
    }
}
