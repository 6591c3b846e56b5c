//! The message of a task's commit.

use super::support::{FAIL, one_task, phase};
use crate::common::Sandbox;

const TRAILERS: &str = "Sam-Phase: work\nSam-Task: one";

fn message(repo: &Sandbox, commit: &str) -> String {
    repo.sh(&format!("git log -1 --format=%B {commit}"))
}

#[test]
fn a_written_message_beats_the_key_and_a_failed_attempts_is_forgotten() {
    let with_key = |script: &str| {
        let repo = one_task("", &format!("echo x > x.md\n{script}"));
        let pipeline = repo.read("../pipeline.toml") + "message = '#12: add $(x)'\n";
        repo.write("../pipeline.toml", pipeline).apply(&[]).exits(0);
        message(&repo, "HEAD")
    };
    let from_key = format!("#12: add $(x)\n\n{TRAILERS}");

    assert_eq!(
        with_key(r#"printf '\357\273\277feat: x\r\n\r\nWhy.' > "$SAMRUN_MESSAGE_FILE""#),
        format!("feat: x\n\nWhy.\n\n{TRAILERS}")
    );
    assert_eq!(
        with_key(r#"printf '\377' > "$SAMRUN_MESSAGE_FILE""#),
        from_key
    );
    assert_eq!(
        with_key(
            r#"[ $SAMRUN_ATTEMPT = 2 ] && exit
            echo stale > "$SAMRUN_MESSAGE_FILE"; echo gate.failed > "$SAMRUN_ERROR_FILE"; exit 1"#
        ),
        from_key
    );
}

#[test]
fn a_reused_task_keeps_its_message_with_its_own_trailers_and_no_secret() {
    let write = r#"printf 'feat: %s\n\nReviewed-by: A\n' "$OUTSIDE" > "$SAMRUN_MESSAGE_FILE""#;
    let tasks = phase("work", &[("one", write), ("two", FAIL)]);
    let repo = Sandbox::with_pipeline(&format!("secret-env = ['OUTSIDE']\n{tasks}"));
    repo.apply(&[]).exits(1);
    repo.go().apply(&["--reuse"]).exits(0);

    assert_eq!(repo.calls(), "one two two");
    assert_eq!(
        message(&repo, "HEAD~"),
        format!("feat: ***\n\nReviewed-by: A\n{TRAILERS}")
    );
    assert!(message(&repo, "HEAD").starts_with("chore(work): two\n"));
}
