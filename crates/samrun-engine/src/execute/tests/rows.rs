//! The ledger as the reports show it.

use samrun_core::event::{TestRow, TestStatus};
use samrun_runners::{Ledger, Status, Test};
use samrun_sys::secrets;

/// The log has all of every output.
const MOST_OUTPUTS: usize = 200;
const OUTPUT_BYTES: usize = 8 << 10;

pub fn of(ledger: &Ledger) -> Vec<TestRow> {
    let mut ledger = ledger.clone();
    shorten_outputs(&mut ledger);

    let mut rows = Vec::new();
    for suite in ledger.suites.into_values() {
        rows.extend(suite.tests.into_iter().map(|(name, test)| TestRow {
            suite: secrets::mask_text(&suite.title),
            name: secrets::mask_text(&name),
            status: status_of(&test),
            duration_ms: test.duration_ms,
            failures: test.failures,
            passes_alone: test.passes_only_alone(),
            output: test.output,
        }));
    }
    rows
}

fn status_of(test: &Test) -> TestStatus {
    match test.status {
        Status::Failed => TestStatus::Failed,
        Status::Passed if test.failures > 0 => TestStatus::Flaky,
        Status::Passed if test.is_of_this_job => TestStatus::Passed,
        Status::Passed => TestStatus::Resumed,
        Status::Skipped | Status::Ignored => TestStatus::Skipped,
        Status::NotRun => TestStatus::NotRun,
    }
}

/// Also masks them.
pub fn shorten_outputs(ledger: &mut Ledger) {
    let tests = ledger
        .suites
        .values_mut()
        .flat_map(|it| it.tests.values_mut());
    for (index, test) in tests.filter(|test| !test.output.is_empty()).enumerate() {
        test.output = match index < MOST_OUTPUTS {
            true => both_ends(&secrets::mask_text(&test.output)),
            false => String::new(),
        };
    }
}

fn both_ends(text: &str) -> String {
    if text.len() <= OUTPUT_BYTES {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(OUTPUT_BYTES / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - OUTPUT_BYTES / 2)..];
    format!("{head}\n[…]\n{tail}")
}
