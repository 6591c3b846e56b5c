//! The tests inside a unit that names its test runner.

use serde::{Deserialize, Serialize};

/// The code of a failed test that no rule names.
pub const TEST_FAILED: &str = "test.failed";

pub const PASSES_ALONE: &str = "passes alone, fails in company: it may depend on the order";

/// Most urgent first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Failed,
    Flaky,
    #[default]
    NotRun,
    Skipped,
    Passed,
    /// It passed in an earlier job.
    Resumed,
}

impl TestStatus {
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Flaky => "flaky",
            Self::NotRun => "not run",
            Self::Skipped => "skipped",
            Self::Passed => "passed",
            Self::Resumed => "resumed",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestRow {
    /// Its file, package or binary, unless its name says that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub suite: String,
    pub name: String,
    pub status: TestStatus,
    pub duration_ms: u64,
    /// How many attempts it failed in, those of earlier jobs included.
    pub failures: u32,
    /// It failed only among all the tests, and passed without them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub passes_alone: bool,
    /// What it printed when it last failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl TestRow {
    pub fn full_name(&self) -> String {
        match self.suite.as_str() {
            "" => self.name.clone(),
            suite => format!("{suite}: {}", self.name),
        }
    }

    /// How a flaky test came to pass.
    pub fn flakiness(&self) -> String {
        if self.passes_alone {
            return PASSES_ALONE.to_owned();
        }
        let failures = crate::text::count(self.failures as usize, "failure");
        format!("passed after {failures}")
    }
}
