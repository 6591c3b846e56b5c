//! Whole runbooks, sound and faulty, under hazards.

use crate::common::Sandbox;

const ROLLBACK: &str = r#"fixture = "skills"
hazards = ["clean", "untracked", "unstaged", "staged", "pushed"]
refuses = ["T-3"]
may-refuse = ["unstaged"]

[[step]]
hazard = "before"
[[step]]
snapshot = "start"
[[step]]
doc = "RUNBOOK.md#record-the-baseline"
[[step]]
hazard = "during"
[[step]]
id = "undo"
doc = "RUNBOOK.md#roll-back"
vars = { N = "$SAMRUN_PHASE_COMMITS", "<base>" = "$SAMRUN_BASE" }

[expect]
same-as = "start"
except = ["STATE.md"]
"#;

fn with_rollback(block: &str) -> Sandbox {
    let root = Sandbox::new();
    let baseline = "# Record the baseline\n```sh\ngit rev-parse HEAD\n```\n";
    root.write(
        "RUNBOOK.md",
        format!("{baseline}# Roll back\n```sh\n{block}\n```\n"),
    );
    root.write("fixtures/skills/README.md", "readme\n")
        .scenario("undo", ROLLBACK);
    root
}

#[test]
fn a_careful_rollback_restores_or_refuses() {
    let root = with_rollback(
        "test -z \"$(git branch -r --contains HEAD)\" || exit\ngit reset --keep HEAD~N",
    );
    root.scenario("undo", ROLLBACK.replace(" \"staged\",", ""));
    root.run(&["prove", "RUNBOOK.md"])
        .exits(0)
        .says("3 restored, 1 refused")
        .says("3 of 3 proven");
}

#[test]
fn reset_and_clean_lose_work_under_named_hazards() {
    let ran = with_rollback("git reset --hard <base>\ngit clean -fd")
        .run(&["prove", "RUNBOOK.md"])
        .exits(1);
    ran.says("work is lost under: staged, unstaged, untracked\n")
        .says("must refuse")
        .says("1 passed, 4 failed");
}

#[test]
fn lost_work_is_named_when_a_step_fails_or_a_refusal_is_missed() {
    for (block, refuses) in [
        ("git clean -fd\ngit show nothing", "T-3"),
        ("git clean -fd", "untracked"),
    ] {
        let root = with_rollback(block);
        root.scenario("undo", ROLLBACK.replace("T-3", refuses));
        root.run(&["run", "untracked"])
            .exits(1)
            .says("work is lost under: untracked\n");
    }
}

#[test]
fn each_planted_fault_is_reported_on_its_own_line() {
    let root = Sandbox::new();
    root.write(
        "R.md",
        "# Typo\nFirst run `git stauts --short`.\n\
         # Branch\n```sh\nif git diff --quiet; then echo clean; else\n  git stash --include-untraked\nfi\n```\n\
         # Silent\n```sh\ngit checkout nowhere 2>/dev/null\ngit tag after\n```\n\
         # Leftovers\n```sh\ngit reset --hard\n```\n\
         # Needless\n```sh\ngit update-index --refresh\ngit tag done\n```\n",
    );
    root.scenario(
        "typo",
        "expect.check = 'test -d .git'\nstep = [{ doc = 'R.md#typo', only = 'git' }]",
    );
    root.scenario(
        "branch",
        "step = [{ doc = 'R.md#branch', output = 'clean' }]",
    );
    root.scenario(
        "silent",
        "expect.check = 'test -d .git'\nstep = [{ doc = 'R.md#silent' }]",
    );
    root.scenario(
        "leftovers",
        "expect.same-as = 's'\nstep = [{ snapshot = 's' }, { run = 'touch x' }, { doc = 'R.md#leftovers' }]",
    );
    root.scenario(
        "needless",
        "expect.check = 'git rev-parse done'\nstep = [{ doc = 'R.md#needless' }]",
    );
    let mut ran = root.run(&["prove", "R.md", "--mutate"]).exits(1);
    for report in [
        "R.md:2: git rejected it: git: 'stauts' is not a git command",
        "R.md:6: its block is used, but no unit reached it",
        "R.md:11: exit 1: git checkout nowhere",
        "R.md:16: it ran only in units that failed",
        "x: a new file is left",
        "survived R.md:20: git update-index --refresh",
    ] {
        ran = ran.says(report);
    }
    assert!(!ran.stdout.contains("R.md:21"));
}
