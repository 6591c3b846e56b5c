//! The rules that span fields: gates, approval, links and follow-up work.
//!
//! A field of the wrong type is the shape's finding, so here it only counts as absent.

use super::Report;
use serde_json::Value;
use std::collections::HashSet;

/// Steps that a person must approve and carry out even when they destroy nothing.
pub const PROTECTED_KINDS: [&str; 2] = ["history_rewrite", "support_request"];
/// Steps that wait on someone outside the project.
const EXTERNAL_KINDS: [&str; 2] = ["support_request", "external_cleanup"];
/// The lists that tie a packet to its cause, as JSON pointers.
pub const LINKS: [&str; 6] = [
    "/trigger/todo_ids",
    "/trigger/source_event_ids",
    "/scope/todo_ids",
    "/scope/repository_refs/commit_refs",
    "/scope/repository_refs/pr_refs",
    "/scope/external_resource_refs",
];
const LONGEST_COMMAND: usize = 500;

pub fn check(report: &mut Report, packet: &Value) {
    let steps = list(&packet["plan"]);
    let compensation = &packet["todo_compensation"];
    let monitored = list(&compensation["add_todos"])
        .iter()
        .any(|todo| todo["task_class"] == "continuous_monitor");
    check_steps(report, steps, monitored);

    if steps.iter().any(is_protected) && packet["decision"]["required"] == false {
        let message = "the plan has a protected step, so its owner's decision must be required";
        report.add("$.decision.required", "approval", message);
    }

    let mut links = LINKS.iter().filter_map(|link| packet.pointer(link));
    if links.all(|link| list(link).is_empty()) {
        let message = "the packet links no todo, event, commit, pull request or external resource";
        report.add("$.scope", "linkage", message);
    }

    check_follow_up(report, steps, compensation);
    check_validation(report, packet);
}

/// Work that the plan leaves open must be some todo's.
fn check_follow_up(report: &mut Report, steps: &[Value], compensation: &Value) {
    let has = |key: &str| !list(&compensation[key]).is_empty();
    let touches_a_todo = has("add_todos") || has("complete_todo_ids") || has("supersede_todo_ids");
    let is_external = |step: &Value| is_among(step, &EXTERNAL_KINDS);
    let waits = |step: &Value| step["requires_gate"] == true || step["kind"] == "todo_supersede";

    if steps.iter().any(is_external) && !has("add_todos") {
        let path = "$.todo_compensation.add_todos";
        let message = "work outside the repository remains, so a todo must follow it up";
        report.add(path, "todo-compensation", message);
    } else if steps.iter().any(waits) && !touches_a_todo {
        let message = "work remains, so a todo must be added, completed or superseded";
        report.add("$.todo_compensation", "todo-compensation", message);
    }
}

fn check_validation(report: &mut Report, packet: &Value) {
    let validation = &packet["validation"];
    if packet["trigger"]["kind"] == "public_boundary_leak"
        && validation["public_boundary_scan_required"] != true
    {
        let path = "$.validation.public_boundary_scan_required";
        let message = "after a leak, the scan of what is public must be required";
        report.add(path, "boundary-scan", message);
    }

    for (index, command) in list(&validation["commands"]).iter().enumerate() {
        let command = command.as_str().unwrap_or_default().trim();
        if command.contains(['\n', '\r']) || command.chars().count() > LONGEST_COMMAND {
            let path = format!("$.validation.commands[{index}]");
            let message =
                format!("a command is a label: one line of at most {LONGEST_COMMAND} characters");
            report.add(&path, "command-label", message);
        }
    }
}

fn check_steps(report: &mut Report, steps: &[Value], monitored: bool) {
    let mut ids = HashSet::new();
    for (index, step) in steps.iter().enumerate() {
        let mut refuse =
            |key, rule, message: &str| report.add(&format!("$.plan[{index}].{key}"), rule, message);

        if let Some(id) = step["step_id"].as_str()
            && !ids.insert(id)
        {
            let message = "an earlier step has the same id";
            refuse("step_id", "duplicate-step", message);
        }

        let ungated = step["requires_gate"] == false;
        if is_protected(step) {
            let what = match step["kind"].as_str() {
                Some(kind) if PROTECTED_KINDS.contains(&kind) => kind,
                _ => "destructive",
            };
            if ungated {
                let message = format!("a {what} step requires a gate");
                refuse("requires_gate", "gate-required", &message);
            }
            if step["automatable_by_agent"] == true {
                let message = format!("a {what} step may not be left to an agent");
                refuse("automatable_by_agent", "not-automatable", &message);
            }
        } else if step["kind"] == "external_cleanup" && ungated && !monitored {
            let message = "an external_cleanup step requires a gate or a `continuous_monitor` todo";
            refuse("requires_gate", "gate-required", message);
        }
    }
}

fn is_protected(step: &Value) -> bool {
    step["destructive"] == true || is_among(step, &PROTECTED_KINDS)
}

fn is_among(step: &Value, kinds: &[&str]) -> bool {
    kinds.iter().any(|kind| step["kind"] == *kind)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
