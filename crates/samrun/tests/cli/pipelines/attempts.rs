//! `samrun attempt`, and the log that a pipeline with a `story` keeps.

use super::support::{FAIL, HANG, phase, three_tasks};
use crate::common::{Ran, Sandbox};
use insta::assert_snapshot;
use serde_json::{Value, json};

const LOG: &str = "docs/stories/S-1/recovery/subtask-1.3.json";

fn with_story(phases: &str) -> Sandbox {
    Sandbox::with_pipeline(&format!("story = 'S-1'\n{phases}"))
}

/// One field of each attempt at a subtask.
fn column(repo: &Sandbox, subtask: &str, field: &str) -> Value {
    let log: Value =
        serde_json::from_str(&repo.sh(&format!("samrun attempt json S-1 {subtask}"))).unwrap();
    log["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt[field].clone())
        .collect()
}

#[test]
fn the_log_survives_rollbacks_and_git_clean_and_tells_the_next_apply() {
    let repo = with_story(&three_tasks(&format!(
        "git clean -qfdx -e STATE.md\n{FAIL}\ncp \"$SAMRUN_HISTORY\" told.md"
    )));
    repo.apply(&[]).exits(1);
    repo.apply(&[]).exits(1);
    repo.go().apply(&[]).exits(0);
    assert_eq!(column(&repo, "1.3", "success"), json!([false, false, true]));
    assert_eq!(column(&repo, "1.1", "success"), json!([true, true, true]));
    assert_eq!(repo.read("told.md").matches("the build broke").count(), 2);
}

#[test]
fn a_hard_reset_does_not_turn_back_committed_logs() {
    let repo = with_story(&three_tasks(&format!("git reset -q --hard\n{FAIL}")));
    repo.apply(&[]).exits(1);
    repo.sh("git add -A && git commit -qm logs");
    repo.go().apply(&[]).exits(0);
    assert_eq!(column(&repo, "1.3", "success"), json!([false, true]));
    assert_eq!(column(&repo, "1.1", "success"), json!([true, true]));
}

#[test]
fn an_attempt_that_a_crash_cut_short_is_logged_as_failed() {
    let repo = with_story(&three_tasks(HANG));
    let _orphan = repo.crash();
    repo.go().apply(&[]).exits(0);
    assert_eq!(column(&repo, "1.3", "success"), json!([false, true]));
}

#[test]
fn an_abandoned_subtask_waits_for_a_start_by_hand_and_edits_meanwhile_stay() {
    let repo = with_story(&three_tasks(FAIL));
    repo.apply(&[]).exits(1);
    repo.sh("samrun attempt abandon S-1 1.3 --reason 'Wrong design' --rollback-target 1.2");
    repo.calls();
    repo.go().apply(&[]).exits(3).says("1.3 is abandoned");
    repo.write("README.md", "mine").apply(&[]).exits(3);
    assert_eq!(repo.calls(), "one two");
    repo.sh("samrun attempt start S-1 1.3 -a 'Another design'");
    repo.apply(&[]).exits(0);
    assert_eq!(
        (repo.calls(), repo.read("README.md")),
        ("three".into(), "mine".into())
    );
    assert_eq!(
        column(&repo, "1.3", "approach")
            .as_array()
            .unwrap()
            .last()
            .unwrap(),
        "Another design"
    );
    assert_eq!(
        column(&repo, "1.3", "success")
            .as_array()
            .unwrap()
            .last()
            .unwrap(),
        true
    );
}

#[test]
fn a_damaged_log_stops_the_pipeline_before_anything_runs() {
    let repo = with_story(&(three_tasks("") + &phase("more", &[("four", "")])));
    assert_snapshot!(repo.write(LOG, "{ damaged").apply(&[]).exits(2).transcript(), @r"
    error: [OUTSIDE]/my prøject/docs/stories/S-1/recovery/subtask-1.3.json:1: the attempt file is damaged: key must be a string
    hint: fix it or move it away; samrun has not changed it
    ");

    repo.run(&["attempt", "start", "S-1", "1.3", "-a", "again"])
        .exits(2);
    assert_eq!(
        (repo.calls(), repo.read(LOG)),
        ("".into(), "{ damaged".into())
    );
}

#[test]
fn three_failures_by_hand_make_a_subtask_stuck() {
    let repo = Sandbox::new();
    let stuck = |command| {
        repo.sh(&format!("samrun attempt {command}"))
            .to_lowercase()
            .contains("stuck")
    };
    for failures in 1..=3 {
        repo.sh("samrun attempt start S-1 1.3 -a 'Cache it' -c a.rs,b.rs");
        assert_eq!(
            repo.sh("samrun attempt complete S-1 1.3 --fail -e 'Tests fail' -q"),
            ""
        );
        assert_eq!(
            [stuck("history S-1 1.3"), stuck("summary S-1")],
            [failures == 3; 2]
        );
    }
    assert_eq!(column(&repo, "1.3", "changes")[2], json!(["a.rs", "b.rs"]));
    assert!(
        serde_json::from_str::<Value>(&repo.sh("samrun attempt schema")).unwrap()["properties"]
            .is_object()
    );
}

#[test]
fn an_id_cannot_lead_out_of_its_folder() {
    let repo = Sandbox::new();
    for (story, subtask) in [("../S-1", "1.1"), ("S-1", "../1.1")] {
        repo.run(&["attempt", "start", story, subtask, "-a", "escape"])
            .exits(2);
    }
    assert_eq!(repo.sh("ls -A"), "");
}

#[test]
fn twenty_starts_at_once_get_twenty_numbers() {
    let repo = Sandbox::new();
    let start = |_| {
        repo.spawn(&[
            "attempt", "start", "S-1", "1.1", "-a", "race", "--format", "json",
        ])
    };
    let started: Vec<_> = (0..20).map(start).collect();
    let replies = started
        .into_iter()
        .map(|child| Ran::from(child.wait_with_output().unwrap()).exits(0));
    let mut numbers: Vec<_> = replies
        .map(|ran| {
            serde_json::from_str::<Value>(&ran.stdout).unwrap()["number"]
                .as_u64()
                .unwrap()
        })
        .collect();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=20));
    assert_eq!(column(&repo, "1.1", "number"), json!(numbers));
}
