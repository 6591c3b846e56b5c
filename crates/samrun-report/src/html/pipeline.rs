//! The parts of a page that only an `apply` has: how it ended, its rollback, and its tasks.

use super::graph;
use super::widgets::{badge, card, copyable, listing, path};
use crate::text::short_id;
use maud::{Markup, html};
use samrun_core::event::{Failure, PhaseRow, PipelineEnding, PipelineRun, TaskFate, UndoneFile};
use samrun_core::scenario::Outcome;
use samrun_core::text::{count, one_line};

/// How the pipeline ended, with the cause of its failure and what to do next.
pub fn outcome(ending: &PipelineEnding, failure: Option<&Failure>) -> Markup {
    let (class, title, meaning) = match ending.outcome {
        Outcome::Completed => return html! {},
        Outcome::RolledBack => (
            "failed",
            "Rolled back.",
            "The earlier state is restored and verified.",
        ),
        Outcome::Incomplete => (
            "failed",
            "The rollback is incomplete.",
            "Not everything could be restored.",
        ),
        Outcome::ManualReview => ("warning", "Stopped for review.", "Nothing is undone."),
        Outcome::Paused => ("warning", "Paused.", "The finished work is kept."),
    };

    html! {
        div #outcome class={ "notice " (class) } role="alert" {
            p { b { (title) } " " (meaning) }
            @if let Some(failure) = failure { p { a href="#u0" { "Cause" } ": " (failure.message) } }
            @for problem in &ending.problems { p { "Found: " (problem) } }
            @if let Some(advice) = &ending.advice { p { "To do: " (advice) } }
        }
    }
}

/// The tasks counted by fate. The rarer fates show only where a task has them.
pub fn task_counts(pipeline: &PipelineRun) -> Markup {
    let fates = [
        (TaskFate::Failed, true),
        (TaskFate::Unfinished, false),
        (TaskFate::Undone, true),
        (TaskFate::Kept, true),
        (TaskFate::Reused, false),
        (TaskFate::Resumed, false),
        (TaskFate::NeverRun, true),
    ];

    let mut counts = Vec::new();
    for (fate, always_shown) in fates {
        let tasks = pipeline.phases.iter().flat_map(|phase| &phase.tasks);
        let number = tasks.filter(|task| task.fate == fate).count();
        if always_shown || number > 0 {
            counts.push((fate.word(), number));
        }
    }
    card("Tasks", &counts)
}

pub fn has_rollback(ending: &PipelineEnding) -> bool {
    matches!(ending.outcome, Outcome::RolledBack | Outcome::Incomplete)
}

pub fn rollback(ending: &PipelineEnding) -> Markup {
    let commits: Vec<_> = ending
        .commits
        .iter()
        .map(|commit| format!("{} {}", short_id(&commit.id), commit.subject))
        .collect();
    let files: Vec<_> = ending.files.iter().map(file_line).collect();
    let changed_nothing = commits.is_empty() && files.is_empty() && ending.other_changes.is_empty();

    html! {
        div .panel {
            @if changed_nothing { p { "The rollback changed nothing." } }
            @if let Some(command) = &ending.bring_back {
                h3 { "To bring the failed state back" }
                (copyable("Restore command", command))
            }
            (lines("Commits undone", &commits))
            (lines("Files undone", &files))
            (lines("Other changes", &ending.other_changes))
            (lines("Left alone", &ending.left_alone))
            @if let Some(history) = &ending.history { (graph::figures(history)) }
        }
    }
}

fn file_line(file: &UndoneFile) -> String {
    let action = if file.removed { "removed " } else { "restored" };
    format!("{action} {}", file.path)
}

/// A list as one block of text, which scrolls and stays quick with thousands of files.
fn lines(title: &str, lines: &[String]) -> Markup {
    let lines: Vec<_> = lines.iter().map(|line| one_line(line)).collect();
    html! {
        @if !lines.is_empty() {
            h3 { (title) ": " (lines.len()) }
            (listing(title, &lines.join("\n")))
        }
    }
}

pub fn tasks(pipeline: &PipelineRun) -> Markup {
    html! { @for phase in &pipeline.phases { (phase_tasks(phase)) } }
}

fn phase_tasks(phase: &PhaseRow) -> Markup {
    html! {
        h3 { "Phase " (path(phase.id)) }
        ol .panel .tasks aria-label={ "Phase " (phase.id) } {
            @for task in &phase.tasks {
                li {
                    (badge(task.fate.word()))
                    span {
                        (path(task.task))
                        @if task.failed_attempts > 0 {
                            " " small .tag { (count(task.failed_attempts, "failed attempt")) }
                        }
                    }
                    @if let Some(commit) = task.commit { code .quiet title=(commit) { (short_id(commit)) } }
                }
            }
        }
    }
}
