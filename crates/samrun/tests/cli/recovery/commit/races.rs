//! The user goes on working while a task is being committed.

use super::{COMMITTED, NOTES, commit, hook};
use crate::common::Sandbox;
use insta::assert_snapshot;

/// A phase whose gate does this in the user's work tree, the first time that it runs.
fn meanwhile(script: &str) -> Sandbox {
    let repo = Sandbox::repo();
    let command =
        format!("[ -e $OUTSIDE/ran ] || {{ touch $OUTSIDE/ran; cd $OUTSIDE/my*; {script}; }}");
    repo.write("samrun.toml", format!("[gate]\ncommands = ['{command}']\n"));
    repo.sh("git add .; git commit -qm gate; samrun phase begin work");
    repo
}

#[test]
fn a_move_during_the_gate_stops_the_commit_and_stays() {
    for (script, moved, evidence) in [
        (
            "echo m > mine; git add mine; git commit -qm mine",
            "HEAD",
            "git cat-file -e HEAD:mine",
        ),
        (
            "git checkout -qb other",
            "HEAD",
            "test $(git rev-parse other) = $(git rev-parse main)",
        ),
        (
            "git reset -q --soft HEAD~",
            "HEAD",
            "test $(git rev-list --count HEAD) = 1",
        ),
        (
            "echo m > mine; git add mine; rm mine",
            "the index",
            "git cat-file -e :mine",
        ),
    ] {
        let repo = meanwhile(script);
        commit(&repo, "echo task > task")
            .exits(3)
            .says(&format!("{moved} moved"));
        repo.sh(&format!("{evidence}; test ! -e .git/index.lock"));
        assert_eq!(repo.sh("git ls-files task; cat task"), "task", "{script}");
    }
}

#[test]
fn a_refreshed_index_has_not_moved() {
    let repo = meanwhile("touch -t 200101010000 README.md; git update-index --refresh");
    commit(&repo, "echo task > task").exits(0);
    assert_eq!(repo.sh(COMMITTED), "A\ttask");
}

#[test]
fn what_is_committed_is_what_was_gated() {
    let repo = meanwhile("echo later >> task");
    commit(&repo, "echo task > task").exits(0);
    assert_eq!(
        repo.sh("git show HEAD:task; git status --porcelain"),
        "task\n M task"
    );
}

#[test]
fn git_is_locked_out_while_the_hooks_run() {
    let user = "env -u GIT_INDEX_FILE git add README.md 2> ../said || true";
    let (repo, _) = Sandbox::begun(&hook("pre-commit", user));
    commit(&repo, "echo task > task").exits(0);
    assert!(repo.read("../said").contains("index.lock"));
}

#[test]
fn a_branch_that_moves_past_the_lock_is_not_overwritten() {
    let sneak = "git update-ref HEAD $(git commit-tree -m sneaked -p HEAD HEAD^{tree})";
    let (repo, _) = Sandbox::begun(&hook("commit-msg", sneak));
    assert_snapshot!(commit(&repo, "echo task > task").exits(3).transcript(), @r"
    refused: HEAD moved while the task's commit was being checked, so nothing was committed
    hint: look at `git status` and `git log`, then commit the task again
    ");

    assert_eq!(repo.sh("git log -1 --format=%s"), "sneaked");
}

#[test]
fn the_lock_of_a_killed_samrun_is_cleared() {
    let kill = "[ -e ../killed ] || { touch ../killed; kill -9 $(cat ../pid); }";
    let (repo, _) = Sandbox::begun(&format!("{NOTES}; {}", hook("pre-commit", kill)));
    repo.try_sh("echo task > task; echo $$ > ../pid; exec samrun phase commit one")
        .exits(137);
    assert_eq!(repo.read(".git/index.lock"), "held by samrun\n");

    commit(&repo, "true").exits(0);
    assert_eq!(
        repo.sh(&format!("{COMMITTED}; git status --porcelain")),
        "A\ttask"
    );
}
