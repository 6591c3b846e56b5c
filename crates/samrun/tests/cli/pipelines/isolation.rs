//! `isolation = "worktree"` under `apply`.

use super::support::{FAIL, HANG, three_tasks};
use crate::common::Sandbox;

fn isolated(script: &str) -> Sandbox {
    Sandbox::with_pipeline(&format!("isolation = 'worktree'\n{}", three_tasks(script)))
}

#[test]
fn nothing_reaches_the_user_until_the_phase_succeeds_even_across_a_crash() {
    let repo = isolated(HANG);
    let _orphan = repo.crash();
    assert_eq!(
        (repo.committed(), repo.sh("git status --porcelain")),
        ("".into(), "".into())
    );
    repo.write("README.md", "edited meanwhile")
        .go()
        .apply(&[])
        .exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two three three".into(), "one two three".into())
    );
    assert_eq!(repo.sh("git status --porcelain"), " M README.md");
    assert_eq!(repo.sh("git worktree list").lines().count(), 1);
}

#[test]
fn a_promotion_that_would_overwrite_an_ignored_file_waits_and_is_tried_again() {
    let repo = isolated("git add -f three.md");
    repo.write(".git/info/exclude", "three.md\n")
        .write("three.md", "mine");
    for _ in 0..2 {
        repo.apply(&[]).exits(3).says("three.md");
        assert_eq!(
            (repo.read("three.md"), repo.committed()),
            ("mine".into(), "".into())
        );
    }
    repo.sh("mv three.md mine.md");
    repo.apply(&[]).exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two three".into(), "one two three".into())
    );
}

#[test]
fn a_branch_that_moved_meanwhile_is_merged_as_advised() {
    let repo = isolated(HANG);
    let _orphan = repo.crash();
    repo.sh("echo more >> README.md && git commit -qam mine");
    let stopped = repo.go().apply(&[]).exits(3);
    assert_eq!(repo.sh("git log -1 --format=%s"), "mine");
    repo.calls();
    let merge = stopped
        .stdout
        .split('`')
        .find(|part| part.starts_with("git merge"))
        .unwrap();
    repo.sh(&format!("{merge} --no-edit"));
    repo.apply(&[]).exits(0);
    assert_eq!(
        (repo.calls(), repo.sh("git ls-files | xargs")),
        ("".into(), "README.md one.md three.md two.md".into())
    );
}

#[test]
fn a_failed_staged_phase_can_be_restored_without_touching_the_users_edits() {
    let repo = isolated(FAIL);
    repo.write("README.md", "mine").apply(&[]).exits(1);
    assert_eq!(
        repo.sh("git status --porcelain"),
        " M README.md\n?? STATE.md"
    );
    repo.sh("samrun phase restore");
    let stage = repo.sh("git worktree list --porcelain | sed -n 's/^worktree //p' | tail -n 1");
    assert_eq!(repo.read(format!("{stage}/three.md")), "three\n");
    assert_eq!(repo.read("README.md"), "mine");
    repo.go().apply(&[]).exits(0);
    assert_eq!(repo.committed(), "one two three");
}

#[test]
fn reuse_works_in_a_new_staging_worktree() {
    let repo = isolated(FAIL);
    repo.apply(&[]).exits(1);
    repo.go().apply(&["--reuse"]).exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two three three".into(), "one two three".into())
    );
}
