//! Each of SAM's stops, and the `apply` that goes on from it.

use super::support::{PIPELINE, phase};
use crate::common::{Ran, Sandbox, project};
use insta::assert_snapshot;

const PLAN: &str = ".sam/artifacts/plan.md";
const AFTER_THE_PLAN: &str = "S3 S4 S5:skill S6:skill S7";

fn sam() -> Sandbox {
    let fixture =
        |name| std::fs::read_to_string(project().join("fixtures/agents").join(name)).unwrap();
    let repo = Sandbox::with_pipeline(&fixture("pipeline.toml"));
    repo.write("../agent.sh", fixture("sam.sh"));
    repo
}

/// Applies with the agent steered by `variables`, which are no part of a task's identity.
fn steered(repo: &Sandbox, variables: &str, flags: &str) -> Ran {
    repo.try_sh(&format!(
        "AGENT=$OUTSIDE/agent.sh {variables} samrun apply {PIPELINE} {flags}"
    ))
}

#[test]
fn a_human_gate_holds_until_it_is_approved_and_is_recorded_once() {
    let gated =
        phase("design", &[("one", "")]).replace("id = 'design'", "id = 'design'\napproval = true");
    let repo = Sandbox::with_pipeline(&(gated + &phase("build", &[("two", "")])));
    assert_eq!(
        repo.json(&["apply", PIPELINE]).exits(3).summary()["outcome"],
        "paused"
    );
    repo.apply(&[]).exits(3).says("--approve design");
    repo.apply(&["--approve", "build"]).exits(3);
    assert_snapshot!(repo.apply(&["--approve", "desing"]).exits(2).transcript(), @r"
    error: there is no phase `desing` to approve
    hint: did you mean `design`?
    ");

    repo.apply(&["--approve", "design", "--dry-run"]).exits(0);
    repo.apply(&[]).exits(3);
    assert_eq!(
        (
            repo.calls(),
            repo.read("STATE.md").matches("--approve").count()
        ),
        ("one".into(), 1)
    );
    repo.apply(&["--approve", "design"]).exits(0);
    repo.apply(&[]).exits(0);
    assert_eq!(repo.calls(), "two");
}

#[test]
fn an_approval_does_not_cover_a_later_round() {
    let (repo, variables) = (sam(), "BLOCKED=S4 NOT_CERTIFIED=1");
    steered(&repo, variables, "").exits(3);
    assert_eq!(repo.calls(), "S1 S2 S3 S4");
    steered(&repo, variables, "--approve decomposition").exits(3);
    assert_eq!(repo.calls(), "S5:skill S6:skill S7 S4");
    steered(&repo, variables, "--approve decomposition").exits(0);
    assert_eq!(repo.calls(), "S5:skill S6:skill S7");
}

#[test]
fn a_plan_mended_by_hand_is_not_planned_again() {
    let repo = sam();
    steered(&repo, "PREREQUISITE=MISSING", "")
        .exits(3)
        .says("Tag format");
    repo.calls();
    repo.write(PLAN, repo.read(PLAN).replace("MISSING", "AVAILABLE"));
    steered(&repo, "", "").exits(0);
    steered(&repo, "", "").exits(0);
    assert_eq!(repo.calls(), AFTER_THE_PLAN);
}

#[test]
fn a_plan_left_blocked_is_planned_again_whatever_other_plans_say() {
    let repo = sam();
    steered(&repo, "BLOCKED=S2", "").exits(3);
    repo.write(
        ".sam/artifacts/other.md",
        "ARTIFACT:PLAN(SCOPE:other)\n\nDecision: APPROVED\n",
    );
    steered(&repo, "BLOCKED=S2", "").exits(3);
    assert_eq!(repo.calls(), "S1 S2 S2");
    steered(&repo, "", "").exits(0);
    assert_eq!(repo.calls(), format!("S2 {AFTER_THE_PLAN}"));
}

#[test]
fn a_plan_that_a_crash_left_unchecked_does_not_pass_for_a_mended_one() {
    let repo = sam();
    steered(&repo, "BLOCKED=S2", "").exits(3);
    steered(&repo, "CRASH=S2", "").exits(137);
    repo.calls();
    steered(&repo, "", "").exits(0);
    assert_eq!(repo.calls(), format!("S2 {AFTER_THE_PLAN}"));
    assert!(!repo.dir.join("half-written.txt").exists());
}

#[test]
fn past_a_loop_limit_each_apply_buys_one_more_round() {
    for (variables, round, rest) in [
        ("NEEDS_WORK=4", "S5:skill S6:skill", " S7"),
        ("NOT_CERTIFIED=3", "S4 S5:skill S6:skill S7", ""),
    ] {
        let repo = sam();
        steered(&repo, variables, "").exits(3);
        repo.calls();
        steered(&repo, variables, "").exits(3);
        assert_eq!(repo.calls(), round);
        steered(&repo, variables, "").exits(0);
        assert_eq!(repo.calls(), format!("{round}{rest}"));
    }
}

#[test]
fn two_tasks_at_the_limit_make_one_stop() {
    let repo = sam();
    repo.write(
        "../agent.sh",
        repo.read("../agent.sh")
            .replace(r#"[ "$id" = skill ] && "#, ""),
    );
    let variables = "TASKS='a b' NEEDS_WORK=3";
    steered(&repo, variables, "")
        .exits(3)
        .says("review-a.md says")
        .says("review-b.md says");
    repo.calls();
    steered(&repo, variables, "").exits(0);
    assert_eq!(repo.calls(), "S5:a S5:b S6:a S6:b S7");
}
