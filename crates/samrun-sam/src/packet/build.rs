//! The packet for a phase that failed or could not be rolled back.

use super::shape::{BOUNDARY_FLAGS, is_time};
use super::{VERSION, privacy};
use crate::record;
use samrun_core::text::count;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// With these two, a packet stays under its size limit.
const MOST_COMMITS: usize = 500;
const LONGEST_NAME: usize = 48;

/// Stands for a name that may not be published.
const REDACTED: &str = "redacted";

/// What happened. Its names come from users and agents, so none is published as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    pub phase: String,
    pub task: Option<String>,
    pub cause: Cause,
    pub created_at: String,
    /// Each commit's id, and the task that made it.
    pub commits: Vec<(String, Option<String>)>,
}

/// Why there is a packet. It decides the trigger and the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A commit of the phase is on a remote.
    Pushed,
    /// Someone else committed during the phase.
    ForeignCommit,
    /// The repository's state could not be determined.
    Undetermined,
    /// The phase failed.
    Failed,
    /// A person asked for the packet.
    Requested,
}

impl Cause {
    /// The trigger's kind, what happened, and why a person decides.
    fn explain(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Pushed => (
                "release_or_publish_mistake",
                "failed after a commit of it was pushed",
                "Others may have the commits, so revert or fix forward and leave history as it is.",
            ),
            Self::ForeignCommit => (
                "wrong_owner_or_lane",
                "failed with commits on its branch that it did not make",
                "A rollback would take someone else's work with it.",
            ),
            Self::Undetermined => (
                "bad_state_projection",
                "failed, and the repository's state could not be determined",
                "Nothing can be undone safely until the state is known.",
            ),
            Self::Failed => (
                "validation_regression",
                "failed",
                "Whether to undo the phase or to repair it is the owner's choice.",
            ),
            Self::Requested => (
                "operator_request",
                "is to be compensated at an operator's request",
                "Whether to undo the phase or to repair it is the owner's choice.",
            ),
        }
    }
}

/// A valid packet, whatever the incident's names hold. It never plans a history rewrite.
pub fn build(incident: &Incident) -> Value {
    let phase = name(&incident.phase);
    let todo = |task: Option<&str>| match task {
        Some(task) => public(format!("{phase}.{}", name(task))),
        None => phase.clone(),
    };

    let mut todos = vec![todo(incident.task.as_deref())];
    let mut commits = Vec::new();
    let mut links = Vec::new();
    for (commit, task) in incident.commits.iter().take(MOST_COMMITS) {
        let commit = commit_ref(commit);
        let todo = task.as_deref().map(|task| todo(Some(task)));
        links.push(json!({ "commit_ref": commit, "todo_id": todo }));
        commits.push(commit);

        if let Some(todo) = todo
            && !todos.contains(&todo)
        {
            todos.push(todo);
        }
    }

    let (kind, happened, reason) = incident.cause.explain();
    let mut summary = format!("Phase \"{phase}\" {happened}.");
    if let Some(task) = &incident.task {
        summary += &format!(" Its task was \"{}\".", name(task));
    }
    if incident.commits.len() > MOST_COMMITS {
        let left_out = count(incident.commits.len() - MOST_COMMITS, "commit");
        summary += &format!(" Not listed: {left_out}.");
    }

    let created_at = if is_time(&incident.created_at) {
        incident.created_at.clone()
    } else {
        record::now()
    };
    let stamp: String = created_at
        .chars()
        .filter(char::is_ascii_digit)
        .take(14)
        .collect();

    let is_pushed = incident.cause == Cause::Pushed;
    let surfaces: &[&str] = if is_pushed { &["remote_branch"] } else { &[] };
    let follow_up =
        |role, class, title: String| json!({ "role": role, "task_class": class, "title": title });
    let boundary: Map<_, _> = BOUNDARY_FLAGS
        .iter()
        .map(|&flag| (flag.into(), false.into()))
        .collect();

    json!({
        "schema_version": VERSION,
        "packet_id": public(format!("rollback.{phase}.{stamp}")),
        "goal_id": phase,
        "created_at": created_at,
        "trigger": { "kind": kind, "summary": summary, "todo_ids": [todos[0]], "source_event_ids": [] },
        "scope": {
            "repository_refs": { "commit_refs": commits, "pr_refs": [], "commit_todos": links },
            "todo_ids": todos,
            "external_resource_refs": [],
            "user_visible_surfaces": surfaces,
            "local_state_refs": ["failure_record"],
        },
        "decision": {
            "owner": "maintainer",
            "required": true,
            "reason": reason,
            "default_safe_action": "pause_and_monitor",
        },
        "plan": plan(incident),
        "todo_compensation": {
            "complete_todo_ids": [],
            "add_todos": [
                follow_up("user", "user_gate", format!("Approve a revert or a fix forward of phase \"{phase}\".")),
                follow_up("agent", "advancement_task", format!("Finish phase \"{phase}\" once the cause is fixed.")),
            ],
            "supersede_todo_ids": todos,
        },
        "validation": {
            "commands": ["git status --short", "git diff --check", "samrun gate"],
            "public_boundary_scan_required": is_pushed,
            "success_criteria": [
                "each commit of the phase is reverted, corrected or kept on purpose",
                "no published commit is rewritten, and nobody else's work is lost",
                "the gate and the project's own checks pass",
            ],
        },
        "boundary": boundary,
    })
}

fn plan(incident: &Incident) -> Vec<Value> {
    let mut plan = Vec::new();
    let mut add = |id: &str, kind: &str, action: &str| {
        // Only the checks may be left to an agent.
        let is_gated = kind != "validation";
        plan.push(json!({
            "step_id": id, "kind": kind, "action": action,
            "requires_gate": is_gated, "destructive": false, "automatable_by_agent": !is_gated,
        }));
    };

    if matches!(incident.cause, Cause::ForeignCommit | Cause::Undetermined) {
        let action = "find out which commits and changes belong to the phase, and keep all others";
        add("establish_state", "state_compensation", action);
    }

    if incident.commits.is_empty() {
        let action = "correct what the phase left with a new commit";
        add("fix_forward", "fix_forward", action);
    } else {
        let action = "revert the listed commits that the phase made, newest first";
        add("revert_commits", "git_revert", action);
        let action = "where a commit is worth keeping, correct it with a new one instead";
        add("fix_forward", "fix_forward", action);
    }

    add("verify", "validation", "run the validation commands");
    plan
}

/// An object id as it is, and anything else as a name.
fn commit_ref(commit: &str) -> String {
    let is_hex = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex && (1..=64).contains(&commit.len()) {
        commit.to_owned()
    } else {
        name(commit)
    }
}

/// A name as one short word that is safe to publish.
fn name(text: &str) -> String {
    if privacy::leak(text).is_some() || samrun_sys::secrets::found_in(text.as_bytes()) {
        return REDACTED.to_owned();
    }

    let kept = |ch: char| ch.is_alphanumeric() || "_-.".contains(ch);
    let words: Vec<&str> = text
        .split(|ch| !kept(ch))
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return "unnamed".to_owned();
    }

    public(words.join("-").chars().take(LONGEST_NAME).collect())
}

/// Joining harmless words can make something that looks like a token.
fn public(text: String) -> String {
    if privacy::leak(&text).is_some() {
        REDACTED.to_owned()
    } else {
        text
    }
}
