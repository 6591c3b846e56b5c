//! What the record of an `apply` holds besides its tasks and attempts, and each task's fate.

use super::{Event, History, TaskStatus};
use crate::scenario::Outcome;
use serde::{Deserialize, Serialize};

/// The phases and tasks of a pipeline. It comes before any of them runs, and is stored but not printed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PipelinePlan {
    pub name: String,
    pub phases: Vec<PlannedPhase>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlannedPhase {
    pub id: String,
    pub tasks: Vec<String>,
}

/// How a pipeline ended, and what its rollback took. It is stored but not printed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineEnding {
    pub outcome: Outcome,
    /// The finished tasks that the rollback undid.
    pub undone: Vec<UndoneTask>,
    pub commits: Vec<DroppedCommit>,
    pub files: Vec<UndoneFile>,
    /// The rollback's other changes, as in "deleted refs/tags/v1 (it was 5d41402abc4b)".
    pub other_changes: Vec<String>,
    /// What the rollback left alone, and why.
    pub left_alone: Vec<String>,
    /// The commit graph on each side of the rollback.
    pub history: Option<History>,
    /// The command that brings the failed state back, from the repository's top.
    pub bring_back: Option<String>,
    pub problems: Vec<String>,
    pub advice: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UndoneTask {
    pub task: String,
    pub commit: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DroppedCommit {
    pub id: String,
    pub subject: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UndoneFile {
    pub path: String,
    /// The rollback removed it; otherwise it put back the earlier content.
    pub removed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskFate {
    /// It ran, and its work is still there.
    Kept,
    /// An earlier `apply` finished it.
    Resumed,
    /// Its work was brought back from an earlier rollback.
    Reused,
    /// It was finished, and the rollback took its work.
    Undone,
    Failed,
    /// It began, and the run stopped before its verdict.
    Unfinished,
    NeverRun,
}

impl TaskFate {
    pub fn word(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Resumed => "resumed",
            Self::Reused => "reused",
            Self::Undone => "undone",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
            Self::NeverRun => "never run",
        }
    }
}

/// An `apply`, as its events tell it.
pub struct PipelineRun<'a> {
    pub name: &'a str,
    /// In the pipeline's order. A task that ran several times has a row for each.
    pub phases: Vec<PhaseRow<'a>>,
    /// Absent when the run was interrupted or killed.
    pub ending: Option<&'a PipelineEnding>,
}

pub struct PhaseRow<'a> {
    pub id: &'a str,
    pub tasks: Vec<TaskRow<'a>>,
}

#[derive(Clone)]
pub struct TaskRow<'a> {
    pub task: &'a str,
    pub fate: TaskFate,
    pub commit: Option<&'a str>,
    pub failed_attempts: usize,
}

impl<'a> PipelineRun<'a> {
    /// `None` unless the events are those of an `apply`.
    pub fn of(events: &'a [Event]) -> Option<Self> {
        let plan = events.iter().find_map(|event| match event {
            Event::Pipeline(plan) => Some(plan),
            _ => None,
        })?;
        let ending = events.iter().find_map(|event| match event {
            Event::Ending(ending) => Some(&**ending),
            _ => None,
        });

        let mut rows = rows_of_tasks_begun(events);
        for undone in ending.iter().flat_map(|ending| &ending.undone) {
            let is_it =
                |row: &TaskRow| row.task == undone.task && row.commit == Some(&undone.commit);
            if let Some((_, row)) = rows.iter_mut().rfind(|(_, row)| is_it(row)) {
                row.fate = TaskFate::Undone;
            }
        }

        let phases = plan.phases.iter().map(|phase| phase_row(phase, &rows));
        Some(Self {
            name: &plan.name,
            phases: phases.collect(),
            ending,
        })
    }
}

/// A row for each task that the run reached, with its phase.
fn rows_of_tasks_begun(events: &[Event]) -> Vec<(&str, TaskRow<'_>)> {
    let mut rows: Vec<(&str, TaskRow)> = Vec::new();
    for event in events {
        match event {
            Event::Task(task) => {
                let fate = match task.status {
                    TaskStatus::Running => TaskFate::Unfinished,
                    TaskStatus::Committed => TaskFate::Kept,
                    TaskStatus::Resumed => TaskFate::Resumed,
                    TaskStatus::Reused => TaskFate::Reused,
                    TaskStatus::WouldRun => TaskFate::NeverRun,
                };
                let begun = rows
                    .pop_if(|(_, row)| row.task == task.task && row.fate == TaskFate::Unfinished);
                let row = TaskRow {
                    task: &task.task,
                    fate,
                    commit: task.commit.as_deref(),
                    failed_attempts: begun.map_or(0, |(_, row)| row.failed_attempts),
                };
                rows.push((&task.phase, row));
            }
            Event::Attempt(attempt) if attempt.code.is_some() => {
                if let Some((_, row)) = rows.last_mut() {
                    row.failed_attempts += 1;
                    if !attempt.retry {
                        row.fate = TaskFate::Failed;
                    }
                }
            }
            _ => {}
        }
    }
    rows
}

fn phase_row<'a>(phase: &'a PlannedPhase, rows: &[(&str, TaskRow<'a>)]) -> PhaseRow<'a> {
    let own = rows.iter().filter(|(id, _)| *id == phase.id);
    let mut tasks: Vec<TaskRow> = own.map(|(_, row)| row.clone()).collect();

    for id in &phase.tasks {
        // A stage's task is named with the artifact that it works on.
        let with_artifact = format!("{id} (");
        let has_begun = |row: &TaskRow| row.task == id || row.task.starts_with(&with_artifact);
        if !tasks.iter().any(has_begun) {
            tasks.push(TaskRow {
                task: id,
                fate: TaskFate::NeverRun,
                commit: None,
                failed_attempts: 0,
            });
        }
    }
    PhaseRow {
        id: &phase.id,
        tasks,
    }
}
