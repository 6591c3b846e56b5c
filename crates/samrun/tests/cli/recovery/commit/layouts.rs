//! Repositories whose git directory or work trees are not in the usual place.

use super::{COMMITTED, commit};
use crate::common::Sandbox;

const FIRST: &str = "echo one > file; git add file; git commit -qm first";

#[test]
fn a_git_directory_in_another_place_is_no_part_of_the_work() {
    for init in [
        "git init -q --separate-git-dir ../apart",
        "git init -q --separate-git-dir .inside; echo /.inside >> .inside/info/exclude",
        "git init -q; mv .git ../apart; ln -s ../apart .git",
    ] {
        let repo = Sandbox::new();
        repo.sh(&format!(
            "{init}; {FIRST}; echo mine >> file; samrun phase begin work"
        ));
        commit(&repo, "echo a > a").exits(0);
        assert_eq!(repo.sh(COMMITTED), "A\ta", "{init}");

        repo.roll_back().exits(0);
        assert_eq!(
            repo.sh("git log --format=%s; cat file"),
            "first\none\nmine",
            "{init}"
        );
        repo.sh("samrun phase restore; test -e a");
    }
}

#[test]
fn a_main_worktree_that_git_cannot_name_keeps_its_commits() {
    let repo = Sandbox::new();
    repo.sh(&format!(
        "git init -q --separate-git-dir ../apart; {FIRST}; git worktree add -q ../agent
         (cd ../agent; samrun phase begin work; echo junk > junk)
         git commit -q --allow-empty -m mine
         cd ../agent; samrun phase rollback --reason failed; test ! -e junk"
    ));
    assert_eq!(repo.sh("git log -1 --format=%s"), "mine");
}

#[test]
fn a_layout_that_cannot_be_handled_is_refused() {
    for (setup, cause) in [
        (
            "mkdir ../elsewhere; git config core.worktree $OUTSIDE/elsewhere",
            "core.worktree",
        ),
        (
            "git config core.bare true",
            "cannot work in this repository",
        ),
        (
            "mv .git/refs ../refs; ln -s $OUTSIDE/refs .git/refs",
            "refs that others share",
        ),
    ] {
        let repo = Sandbox::repo();
        repo.sh(setup);
        repo.run(&["phase", "begin", "work"]).exits(3).says(cause);
    }
}

#[test]
fn a_phase_that_misleads_git_is_rolled_back() {
    for damage in [
        "git config core.worktree $OUTSIDE/elsewhere",
        "git config core.bare true",
        "echo '[broken' >> .git/config",
    ] {
        let (repo, baseline) =
            Sandbox::begun("mkdir ../elsewhere; echo theirs > ../elsewhere/file");
        repo.sh(&format!(
            "echo a > a; git add a; git commit -qm own; {damage}"
        ));
        repo.roll_back().exits(0);
        baseline.holds_in(&repo);
        assert_eq!(repo.sh("ls -A ../elsewhere"), "file", "{damage}");
    }
}
