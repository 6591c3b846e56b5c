//! `apply` after a phase has failed.

use super::support::{FAIL, PIPELINE, phase, three_tasks};
use crate::common::Sandbox;

#[test]
fn a_rollback_exits_1_and_only_that_phase_starts_over() {
    let repo = Sandbox::with_pipeline(&(phase("plan", &[("zero", "")]) + &three_tasks(FAIL)));
    let summary = repo.json(&["apply", PIPELINE]).exits(1).summary();
    assert_eq!(
        (&summary["outcome"], &summary["tier"]),
        (&"rolled-back".into(), &"T-2".into())
    );
    assert!(summary["saved"].is_string() && summary["packet"].is_null());
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("zero one two three".into(), "zero".into())
    );
    repo.apply(&[]).exits(1);
    assert_eq!(
        (
            repo.calls(),
            repo.read("STATE.md").matches("the build broke").count()
        ),
        ("one two three".into(), 2)
    );
    repo.go().apply(&[]).exits(0);
    assert_eq!(repo.committed(), "zero one two three");
}

#[test]
fn reuse_brings_back_finished_tasks_without_running_them() {
    let repo = Sandbox::with_pipeline(&three_tasks(FAIL));
    repo.apply(&[]).exits(1);
    repo.apply(&["--reuse"]).exits(1);
    repo.go().apply(&["--reuse"]).exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two three three three".into(), "one two three".into())
    );
    assert_eq!(
        repo.sh("git show HEAD:one.md HEAD:two.md | xargs"),
        "one two"
    );
}

#[test]
fn reuse_runs_a_task_whose_command_or_starting_tree_has_changed() {
    let repo = Sandbox::with_pipeline(&three_tasks(FAIL));
    repo.apply(&[]).exits(1);
    repo.calls();
    repo.write(
        PIPELINE,
        phase("work", &[("one", ""), ("two", "true"), ("three", FAIL)]),
    );
    repo.apply(&["--reuse"]).exits(1);
    assert_eq!(repo.calls(), "two three");
    repo.sh("echo more >> README.md && git commit -qam more");
    repo.apply(&["--reuse"]).exits(1);
    assert_eq!(repo.calls(), "one two three");
}

#[test]
fn reuse_never_writes_over_a_file_that_the_user_has_since_made() {
    let repo = Sandbox::with_pipeline(&three_tasks(FAIL));
    repo.apply(&[]).exits(1);
    repo.write("one.md", "mine\n")
        .go()
        .apply(&["--reuse"])
        .says("`one` is not reused");
    assert!(repo.read("one.md").starts_with("mine\n"));
}

#[test]
fn a_restored_phase_goes_on_from_its_failed_task() {
    let repo = Sandbox::with_pipeline(&three_tasks(FAIL));
    repo.apply(&[]).exits(1);
    repo.sh("samrun phase restore");
    repo.go().apply(&[]).exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two three three".into(), "one two three".into())
    );
}

#[test]
fn a_task_that_a_person_commits_after_an_overlap_is_not_run_again() {
    let repo = Sandbox::with_pipeline(&phase(
        "work",
        &[("one", "echo agent > README.md"), ("two", "")],
    ));
    repo.write("README.md", "user\n");
    let summary = repo.json(&["apply", PIPELINE]).exits(3).summary();
    assert_eq!(summary["tier"], "T-3");
    repo.run(&["packet", "validate", summary["packet"].as_str().unwrap()])
        .exits(0);
    repo.sh("samrun phase commit one --include-overlap");
    repo.apply(&[]).exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two".into(), "one two".into())
    );
}

#[test]
fn a_phase_does_not_start_in_the_middle_of_a_merge() {
    let repo = Sandbox::with_pipeline(&three_tasks(""));
    repo.sh(
        "git checkout -qb topic && git commit -q --allow-empty -m topic && git checkout -q main",
    );
    repo.sh("git merge -q --no-ff --no-commit topic");
    repo.apply(&[]).exits(3).says("merge is in progress");
    assert_eq!(
        (repo.calls(), repo.sh("git status --porcelain")),
        ("".into(), "".into())
    );
}

#[test]
fn the_first_of_5000_lines_is_in_the_log_the_record_and_the_report() {
    let repo = Sandbox::new();
    let noise =
        r#"echo "the cause" >&2; for line in {2..5000}; do echo "frame $line" >&2; done; exit 1"#;
    repo.write("scenarios/noisy.toml", phase("work", &[("one", noise)]));
    let shown = repo
        .run(&["run"])
        .exits(1)
        .says("| the cause")
        .says("| frame 5000");
    assert!(!shown.stdout.contains("frame 2500"));
    let log = shown
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("log: "))
        .unwrap();
    assert!(
        repo.read(log).contains("the cause\nframe 2\n") && repo.read(log).contains("frame 2500\n")
    );

    repo.sh("git init -q && git commit -q --allow-empty -m first");
    let summary = repo
        .json(&["apply", "scenarios/noisy.toml"])
        .exits(1)
        .summary();
    assert_eq!(
        repo.read(summary["log"].as_str().unwrap())
            .lines()
            .filter(|line| line.starts_with("frame"))
            .count(),
        4999
    );
    assert!(repo.read("STATE.md").contains("the cause … frame 5000"));
}
