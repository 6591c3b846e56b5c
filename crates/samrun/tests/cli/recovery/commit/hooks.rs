//! The user's hooks run as under `git commit`, and cannot turn the commit against the user.

use super::{COMMITTED, NOTES, commit, git_can, hook};
use crate::common::Sandbox;
use insta::assert_snapshot;

const FORMAT: &str = "sed s/ugly/pretty/ notes > ../new; cat ../new > notes; git add notes";
const ADDED: &str = "grep '^+[^+]'";

#[test]
fn each_runs_in_turn_and_may_edit_the_message() {
    let events = [
        "pre-commit",
        "prepare-commit-msg",
        "commit-msg",
        "post-commit",
    ];
    let hooks = events.map(|event| {
        let script = "echo ${0##*/} $2 $GIT_AUTHOR_NAME >> ../ran; [ -z \"$1\" ] || echo Seen: yes >> \"$1\"";
        hook(event, script)
    });
    let (repo, _) = Sandbox::begun(&hooks.join("\n"));
    commit(&repo, "echo a > a").exits(0);

    assert_eq!(
        repo.read("../ran"),
        "pre-commit Tester\nprepare-commit-msg message Tester\ncommit-msg Tester\npost-commit\n"
    );
    assert_eq!(repo.sh("git log -1 --format=%B | grep -c Seen"), "2");
}

#[test]
fn a_hook_sees_the_changes_of_folded_commits() {
    let (repo, _) = Sandbox::begun(&hook(
        "pre-commit",
        "git diff --cached --name-only > ../seen",
    ));
    commit(
        &repo,
        "echo a > a; git add a; git commit -qnm own; echo b > b",
    )
    .exits(0);
    assert_eq!(repo.read("../seen"), "a\nb\n");
}

#[test]
fn a_formatter_that_restages_a_shared_file_leaves_the_users_lines_out() {
    let mine = "{ echo mine; seq 20; } > notes";
    let (repo, _) = Sandbox::begun(&format!("{NOTES}; {}; {mine}", hook("pre-commit", FORMAT)));
    commit(&repo, "echo ugly >> notes")
        .exits(0)
        .says("a git hook changed");
    assert_eq!(repo.sh(&format!("git show | {ADDED}")), "+pretty");
    assert_eq!(
        repo.sh(&format!("git diff | {ADDED}; git diff --cached")),
        "+mine"
    );
}

#[test]
fn a_formatter_that_rewrites_the_users_lines_stops_for_a_person() {
    let mine = "{ echo ugly; seq 20; } > notes";
    let (repo, _) = Sandbox::begun(&format!("{NOTES}; {}; {mine}", hook("pre-commit", FORMAT)));
    assert_snapshot!(commit(&repo, "echo task >> notes").exits(3).transcript(), @r"
    refused: a git hook changed your uncommitted work, and the two cannot be told apart: notes
    hint: `samrun phase rollback --reason overlap` brings yours back; `samrun phase commit TASK --include-overlap` commits those files as they are
    ");

    assert_eq!(repo.sh("git log -1 --format=%s"), "notes");
}

#[test]
fn a_hook_that_stages_everything_takes_nothing_of_the_users() {
    let (repo, _) = Sandbox::begun(&format!(
        "{NOTES}; {}; echo edit >> notes; rm README.md; echo d > draft; echo s > staged; git add staged",
        hook("pre-commit", "git add -A")
    ));
    let status = repo.sh("git status --porcelain");
    commit(&repo, "echo a > a").exits(0);
    assert_eq!(repo.sh(COMMITTED), "A\ta");
    assert_eq!(repo.sh("git status --porcelain"), status);
}

#[test]
fn what_a_hook_adds_is_gated() {
    let (repo, _) = Sandbox::begun(&hook("pre-commit", ": > empty.md; git add empty.md"));
    let refused = commit(&repo, "echo a > a").exits(1);
    assert_eq!(refused.events("finding")[0]["path"], "empty.md");
    assert_eq!(repo.sh("git rev-list --count HEAD"), "1");
}

#[test]
fn nothing_prunes_what_only_the_users_index_holds() {
    let staged = "echo only > mine; git add mine; echo later > mine";
    for setup in [
        hook("pre-commit", "git prune"),
        hook("post-commit", "git prune"),
        "git repack -q; echo x | git hash-object -w --stdin | git pack-objects -q .git/objects/pack/pack
         git config maintenance.auto true; git config gc.auto 1; git config gc.autoPackLimit 1
         git config gc.autoDetach false; git config gc.pruneExpire now".to_owned(),
    ] {
        let (repo, _) = Sandbox::begun(&format!("{staged}; {setup}"));
        commit(&repo, "echo a > a").exits(0);
        assert_eq!(repo.sh("git show :mine"), "only", "{setup}");
    }
}

#[test]
fn post_commit_sees_the_real_index() {
    let look = hook("post-commit", "git diff --cached --name-only > ../seen");
    let (repo, _) = Sandbox::begun(&format!("{look}; echo mine > staged; git add staged"));
    commit(&repo, "echo a > a").exits(0);
    assert_eq!(repo.read("../seen"), "staged\n");
}

#[test]
fn a_guard_on_refs_can_refuse_the_commit() {
    if !git_can("git update-ref --stdin <<< start") {
        return;
    }
    let guard = hook(
        "reference-transaction",
        "echo guarded >&2; [ $1 != prepared ]",
    );
    let (repo, _) = Sandbox::begun(&guard);
    commit(&repo, "echo a > a").exits(1).says("guarded");
}

#[test]
fn hooks_in_the_config_run_for_a_commit_and_never_for_a_rollback() {
    if !git_can("git -c hook.a.event=pre-commit -c hook.a.command=true hook run pre-commit") {
        return;
    }
    let (repo, baseline) = Sandbox::begun(
        "git config hook.note.event pre-commit; git config hook.note.command 'touch ../ran'
         git config hook.guard.event reference-transaction
         git config hook.guard.command 'test ! -e ../forbid #'",
    );
    commit(&repo, "echo a > a").exits(0);
    repo.sh("test -e ../ran; touch ../forbid");
    repo.roll_back().exits(0);
    baseline.holds_in(&repo);
}
