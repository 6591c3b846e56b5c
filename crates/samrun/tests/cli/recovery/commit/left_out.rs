//! Whatever a commit folds or leaves out is named.

use super::{COMMITTED, commit};
use crate::common::Sandbox;

#[test]
fn folded_commits_are_named() {
    let (repo, _) = Sandbox::begun("true");
    let id =
        repo.sh("echo a > a; git add a; git commit -qm 'my words'; git rev-parse --short HEAD");
    commit(&repo, "true")
        .exits(0)
        .says(&format!("{id} my words"));
}

#[test]
fn what_is_unstaged_again_is_named() {
    let (repo, _) = Sandbox::begun("echo mine > draft");
    commit(&repo, "echo a > a; git add -A")
        .exits(0)
        .says("left out")
        .says("draft");
}

#[test]
fn a_nested_repository_is_named() {
    let (repo, _) = Sandbox::begun("true");
    let named = "nested repository: app";
    commit(&repo, "git init -q app; echo code > app/main.c")
        .exits(1)
        .says(named);
    commit(&repo, "echo a > a").exits(0).says(named);
    assert_eq!(repo.sh(COMMITTED), "A\ta");
}

#[test]
fn a_forced_add_in_a_large_ignored_folder_is_committed_and_then_followed() {
    let (repo, _) = Sandbox::begun(
        "echo dist/ > .gitignore; git add .; git commit -qm rule
         mkdir dist; head -c 17000000 /dev/zero > dist/map",
    );
    commit(
        &repo,
        "echo one > dist/app.js; git add -f dist/app.js; git commit -qm own",
    )
    .exits(0);
    assert_eq!(repo.sh(COMMITTED), "A\tdist/app.js");

    repo.sh("echo second > dist/app.js; samrun phase commit two");
    assert_eq!(
        repo.sh("git show HEAD:dist/app.js; git status --porcelain"),
        "second"
    );

    repo.sh("rm .gitignore; git add -A; samrun phase commit three");
    assert_eq!(repo.sh(COMMITTED), "D\t.gitignore");
}
