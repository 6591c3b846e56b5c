//! What a second `apply` runs, and what it skips.

use super::support::{HANG, PIPELINE, is_alive, phase, signal, three_tasks};
use crate::common::Sandbox;
use insta::assert_snapshot;
use rustix::process::Signal;

#[test]
fn killed_in_task_three_it_ends_the_orphan_saves_its_work_and_runs_only_that_task() {
    let repo = Sandbox::with_pipeline(&three_tasks(HANG));
    let orphan = repo.crash();
    assert!(is_alive(orphan.0));
    assert_eq!(repo.calls(), "one two three");
    repo.write("since.txt", "written after the crash");

    let resumed = repo.go().apply(&[]).exits(0).says("saved and cleared away");
    assert!(!is_alive(orphan.0));
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("three".into(), "one two three".into())
    );
    assert_eq!(
        (repo.read("three.md"), repo.sh("git status --porcelain")),
        ("three\n".into(), "".into())
    );

    let advice = resumed
        .stderr
        .split('`')
        .find(|part| part.starts_with("samrun phase restore"))
        .unwrap();
    repo.sh(advice);
    assert_eq!(repo.read("since.txt"), "written after the crash");
}

#[test]
#[cfg(target_os = "linux")]
fn an_orphan_that_closed_its_streams_is_ended_too() {
    let repo = Sandbox::with_pipeline(&three_tasks(&format!(
        "exec </dev/null >/dev/null 2>&1\n{HANG}"
    )));
    let orphan = repo.crash();
    repo.go().apply(&[]).exits(0);
    assert!(!is_alive(orphan.0));
}

#[test]
#[cfg(target_os = "linux")]
fn an_orphan_is_ended_even_if_samrun_died_before_it_noted_the_id() {
    let repo = Sandbox::with_pipeline(&three_tasks(HANG));
    let orphan = repo.crash();
    repo.sh("test -L .git/samrun/command\nrm -f .git/samrun/leader");
    repo.go().apply(&[]).exits(0);
    assert!(!is_alive(orphan.0));
}

#[test]
fn a_signal_ends_the_task_leaves_no_temporary_folder_and_keeps_finished_work() {
    for (sent, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let repo = Sandbox::with_pipeline(&three_tasks(HANG));
        let (apply, task) = (repo.spawn(&["apply", PIPELINE]), repo.started());
        signal(apply, sent).exits(status);
        assert!(!is_alive(task.0));
        assert_eq!(repo.sh(r#"ls -A "$TMPDIR""#), "");
        repo.go().apply(&[]).exits(0);
        assert_eq!(
            (repo.calls(), repo.committed()),
            ("one two three three".into(), "one two three".into())
        );
    }
}

#[test]
fn killed_just_after_a_commit_it_neither_loses_nor_doubles_the_task() {
    let repo = Sandbox::with_pipeline(&three_tasks(r#"echo $PPID > "$OUTSIDE/samrun""#));
    let hook = r#"[ ! -e "$OUTSIDE/samrun" ] || [ -e "$OUTSIDE/go" ] || kill -9 "$(cat "$OUTSIDE/samrun")""#;
    repo.write(".git/hooks/post-commit", format!("#!/bin/sh\n{hook}\n"))
        .sh("chmod +x .git/hooks/*");
    repo.apply(&[]).exits(137);
    repo.go().apply(&[]).exits(0);
    assert_eq!(
        (repo.committed(), repo.read("three.md")),
        ("one two three".into(), "three\n".into())
    );
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn a_second_apply_is_refused_while_the_first_runs() {
    let repo = Sandbox::with_pipeline(&three_tasks(HANG));
    let (first, task) = (repo.spawn(&["apply", PIPELINE]), repo.started());
    let second = repo.apply(&[]);
    let undisturbed = is_alive(task.0);
    signal(first, Signal::TERM).exits(143);
    second.exits(3);
    assert!(undisturbed);
}

#[test]
fn a_finished_pipeline_runs_nothing_unless_fresh() {
    let repo = Sandbox::with_pipeline(&three_tasks(""));
    repo.apply(&[]).exits(0);
    repo.calls();
    repo.sh("git clean -qfdx");
    let again = repo.json(&["apply", PIPELINE]).exits(0);
    assert_eq!(
        again
            .events("task")
            .iter()
            .filter(|task| task["status"] == "resumed")
            .count(),
        3
    );
    assert_eq!(
        (again.summary()["outcome"].as_str(), repo.calls()),
        (Some("completed"), "".into())
    );
    repo.apply(&["--fresh"]).exits(0);
    assert_eq!(repo.calls(), "one two three");
}

#[test]
fn a_commit_that_was_reset_away_is_not_skipped() {
    for (script, back, expected) in [
        ("", 2, "two three"),
        (HANG, 1, "two three"),
        (HANG, 2, "one two three"),
    ] {
        let repo = Sandbox::with_pipeline(&three_tasks(script));
        let _orphan = (script == HANG).then(|| repo.crash());
        if script.is_empty() {
            repo.apply(&[]).exits(0);
        }
        repo.calls();
        repo.sh(&format!("git reset -q --hard HEAD~{back}"));
        repo.go().apply(&[]).exits(0);
        assert_eq!(
            (repo.calls(), repo.committed()),
            (expected.into(), "one two three".into())
        );
    }
}

#[test]
fn an_edited_task_runs_again_with_those_after_it() {
    let pipeline =
        |script| phase("first", &[("one", ""), ("two", script)]) + &phase("last", &[("three", "")]);
    let repo = Sandbox::with_pipeline(&pipeline(""));
    repo.apply(&[]).exits(0);
    repo.calls();
    repo.write(PIPELINE, pipeline("true")).apply(&[]).exits(0);
    assert_eq!(repo.calls(), "two three");
}

#[test]
fn a_dry_run_changes_nothing_before_the_start_or_after_a_crash() {
    let repo = Sandbox::with_pipeline(&three_tasks(HANG));
    let statuses = || {
        let before = repo.fingerprint();
        let tasks = repo
            .json(&["apply", PIPELINE, "--dry-run"])
            .exits(0)
            .events("task");
        assert_eq!(repo.fingerprint(), before);
        tasks
            .iter()
            .map(|task| task["status"] == "resumed")
            .collect::<Vec<_>>()
    };
    assert_eq!((statuses(), repo.calls()), (vec![false; 3], "".into()));
    let orphan = repo.crash();
    assert_eq!(statuses(), [true, true, false]);
    assert!(is_alive(orphan.0));
}

#[test]
fn a_persons_own_open_phase_is_left_alone() {
    let repo = Sandbox::with_pipeline(&three_tasks(""));
    repo.sh("samrun phase begin mine && echo mine > mine.txt");
    assert_snapshot!(repo.apply(&[]).exits(3).transcript(), @r"
    refused: the phase `mine` is open, and is not this pipeline's
    hint: keep its work with `samrun phase end`, or undo it with `samrun phase rollback --reason abandoned`
    ");

    assert_eq!(
        (repo.calls(), repo.read("mine.txt")),
        ("".into(), "mine\n".into())
    );
}

#[test]
fn git_dir_in_the_environment_does_not_lead_to_another_repository() {
    let (repo, other) = (
        Sandbox::with_pipeline(&three_tasks("git add -A; git commit -qm own")),
        Sandbox::repo(),
    );
    let before = other.fingerprint();
    let mut apply = repo.command("samrun");
    apply
        .env("GIT_DIR", other.dir.join(".git"))
        .env("GIT_INDEX_FILE", other.dir.join(".git/index"));
    apply
        .current_dir(&other.dir)
        .arg("apply")
        .arg(repo.dir.join(PIPELINE))
        .arg("--repo")
        .arg(&repo.dir);
    crate::common::Ran::from(apply.output().unwrap()).exits(0);
    assert_eq!(
        (repo.committed(), other.fingerprint()),
        ("one two three".into(), before)
    );
}
