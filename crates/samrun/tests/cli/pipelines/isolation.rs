//! `isolation = "worktree"` under `apply`.

use super::support::{FAIL, HANG, three_tasks};
use crate::common::Sandbox;

/// Where `git worktree list` says that the isolated worktree is.
const WORKTREE: &str = "$(git worktree list --porcelain | sed -n 's/^worktree //p' | tail -n 1)";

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
fn a_failed_isolated_phase_can_be_restored_without_touching_the_users_edits() {
    let repo = isolated(FAIL);
    repo.write("README.md", "mine").apply(&[]).exits(1);
    assert_eq!(
        repo.sh("git status --porcelain"),
        " M README.md\n?? STATE.md"
    );
    repo.sh("samrun phase restore");
    let worktree = repo.sh(&format!("echo \"{WORKTREE}\""));
    assert_eq!(repo.read(format!("{worktree}/three.md")), "three\n");
    assert_eq!(repo.read("README.md"), "mine");
    repo.go().apply(&[]).exits(0);
    assert_eq!(repo.committed(), "one two three");
}

#[test]
fn reuse_works_in_a_new_worktree() {
    let repo = isolated(FAIL);
    repo.apply(&[]).exits(1);
    repo.go().apply(&["--reuse"]).exits(0);
    assert_eq!(
        (repo.calls(), repo.committed()),
        ("one two three three".into(), "one two three".into())
    );
}

#[test]
fn the_worktree_is_outside_the_repository_and_is_removed() {
    let repo = isolated("pwd -P > $OUTSIDE/where");
    repo.apply(&[]).exits(0);
    let place = std::path::PathBuf::from(repo.read("../where").trim_end());
    assert!(place.starts_with(repo.outside("home/.local/state/samrun")));
    assert!(!place.exists());
}

#[test]
fn a_task_cannot_change_the_users_refs_stash_config_or_hooks() {
    let damage = "git stash clear; git branch -D keep; git tag made; git config my.key task
                  echo exit 0 > \"$(git rev-parse --git-path hooks)/post-commit\"; git gc -q --prune=now";
    let facts = "git for-each-ref refs/stash refs/tags refs/heads/keep; git stash show -p
                 cat .git/config .git/hooks/post-commit";
    for (ending, exit) in [("", 0), ("exit 1", 1)] {
        let repo = isolated(&format!("{damage}\n{ending}"));
        repo.sh("git branch keep; echo mine >> README.md; git stash -q
                 echo true > .git/hooks/post-commit; chmod +x .git/hooks/post-commit");
        let before = repo.sh(facts);
        repo.apply(&[]).exits(exit);
        assert_eq!(repo.sh(facts), before);
    }
}

#[test]
fn what_the_user_does_meanwhile_outlasts_a_retry() {
    let repo = isolated(HANG);
    let _orphan = repo.crash();
    repo.sh(
        "git notes add -m review; git tag mine; git config my.key mine
             echo mine >> README.md; git stash -q",
    );
    repo.go().apply(&[]).exits(0);
    let kept = "git notes show mine; git config my.key; git stash list | grep -c .";
    assert_eq!(repo.sh(kept), "review\nmine\n1");
}

#[test]
fn it_is_promoted_only_onto_the_branch_that_it_began_on() {
    for switch in ["git checkout -qb other", "git checkout -q --detach"] {
        let repo = isolated(HANG);
        let _orphan = repo.crash();
        repo.sh(switch);
        repo.go().apply(&[]).exits(3).says("git checkout main");
        assert_eq!(repo.committed(), "");

        repo.sh("git checkout -q main");
        repo.apply(&[]).exits(0);
        assert_eq!(repo.committed(), "one two three");
    }
}

#[test]
fn a_commit_that_the_user_dropped_meanwhile_does_not_come_back() {
    let repo = isolated(HANG);
    repo.sh("git commit -q --allow-empty -m regretted");
    let _orphan = repo.crash();
    repo.sh("git reset -q --hard HEAD~");
    repo.go().apply(&[]).exits(3).says("no longer holds");
    assert_eq!(repo.sh("git log --format=%s"), "first");
}

#[test]
fn the_users_hooks_run_wherever_they_lie() {
    for folder in [".git/hooks", ".ignored/hooks", "../hooks"] {
        let repo = Sandbox::with_pipeline(&format!(
            "isolation = 'worktree'\nretry.extra-attempts = 0\n{}",
            three_tasks("")
        ));
        repo.write(&format!("{folder}/words"), "no ticket\n")
            .write(
                &format!("{folder}/pre-commit"),
                "cat \"$(dirname \"$0\")/words\"; exit 1\n",
            )
            .write(".git/info/exclude", ".ignored\n")
            .sh(&format!(
                "chmod +x {folder}/pre-commit; git config core.hooksPath {folder}"
            ));
        repo.apply(&[]).exits(1).says("no ticket");
    }
}

#[test]
fn prepare_sets_the_worktree_up_from_the_users() {
    let repo = Sandbox::with_pipeline(&format!(
        "isolation = 'worktree'\nprepare = 'cp \"$SAMRUN_REPO/.env\" .'\n{}",
        three_tasks("grep secret .env")
    ));
    repo.write(".env", "secret\n")
        .write(".git/info/exclude", ".env\n");
    repo.apply(&[]).exits(0);
    assert_eq!(
        repo.sh("git ls-files | xargs"),
        "README.md one.md three.md two.md"
    );
}

#[test]
fn a_submodules_commit_outlives_the_worktree() {
    let repo = isolated(
        "git submodule update -q --init; echo fix >> lib/file; git -C lib commit -qam fix; git add lib",
    );
    repo.sh("git config --global protocol.file.allow always
             git init -q ../lib; (cd ../lib; echo one > file; git add .; git commit -qm one)
             git submodule -q add $OUTSIDE/lib; git commit -qm lib; git submodule -q deinit lib");
    repo.apply(&[])
        .exits(3)
        .says("git submodule update --init lib");

    repo.sh("git submodule update -q --init lib");
    repo.apply(&[]).exits(0);
    let checked_out = "git -C lib gc -q --prune=now; git submodule update -q; cat lib/file";
    assert_eq!(repo.sh(checked_out), "one\nfix");
}

#[test]
fn a_moved_repository_keeps_its_worktree() {
    let repo = isolated(HANG);
    let _orphan = repo.crash();
    repo.go().sh("cd ..; mv my* moved; cd moved; samrun apply ../pipeline.toml
                  test -e three.md; git fsck; test $(git worktree list | grep -c .) = 1; mv ../moved '../my prøject'");
    assert_eq!(repo.calls(), "one two three three");
}

#[test]
fn a_copied_repository_gets_a_worktree_of_its_own() {
    let repo = isolated(HANG);
    let _orphan = repo.crash();
    repo.sh(&format!(
        "echo mine > \"{WORKTREE}/fixed\"; cp -a . ../copy; cd ../copy
         samrun phase status | grep fixed; samrun phase rollback --reason copy"
    ));
    assert_eq!(repo.sh(&format!("cat \"{WORKTREE}/fixed\"")), "mine");
    repo.go().apply(&[]).exits(0);
    assert_eq!(repo.committed(), "one two three");
}
