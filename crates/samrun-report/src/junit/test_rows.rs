//! A test case for each test inside a unit.

use super::{attribute, content, failure, mark_flaky, skipped};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun};
use samrun_core::event::{TEST_FAILED, TestRow, TestStatus};
use std::time::Duration;

/// `unit` is the class of a test that has no suite.
pub fn case(test: &TestRow, unit: &str) -> TestCase {
    let status = match test.status {
        TestStatus::Passed => TestCaseStatus::success(),
        TestStatus::Flaky => TestCaseStatus::Success {
            flaky_runs: (0..test.failures).map(|_| rerun(test)).collect(),
        },
        TestStatus::Failed => failure(TEST_FAILED, "the test failed", &test.output),
        TestStatus::Resumed => skipped("resumed from the checkpoint"),
        TestStatus::Skipped => skipped("skipped"),
        TestStatus::NotRun => skipped("not run"),
    };

    let mut case = TestCase::new(attribute(&test.name), status);
    case.set_time(Duration::from_millis(test.duration_ms));
    case.set_classname(attribute(match test.suite.as_str() {
        "" => unit,
        suite => suite,
    }));
    if test.status == TestStatus::Flaky {
        mark_flaky(&mut case, &test.flakiness(), &test.output);
    }
    case
}

fn rerun(test: &TestRow) -> TestRerun {
    let mut rerun = TestRerun::new(NonSuccessKind::Failure);
    rerun
        .set_type(TEST_FAILED)
        .set_message(test.flakiness())
        .set_description(content(&test.output));
    rerun
}
