//! Events about the tasks of a real pipeline.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// It began. This is stored but not printed.
    Running,
    Committed,
    Resumed,
    Reused,
    WouldRun,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskReport {
    pub phase: String,
    pub task: String,
    pub status: TaskStatus,
    pub commit: Option<String>,
    pub command: String,
    /// The tasks that it depends on.
    #[serde(default)]
    pub after: Vec<String>,
    /// The commands of its own that it must pass before its commit.
    #[serde(default)]
    pub verify: Vec<String>,
}
