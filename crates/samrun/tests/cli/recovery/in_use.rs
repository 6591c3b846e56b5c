//! A work tree that other programs are using while samrun goes back.

use super::coverage::large;
use crate::common::Sandbox;

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_database_that_is_open_is_left_whole_and_named() {
    use std::io::Write;

    let (repo, _) =
        Sandbox::begun("echo 'dev.db*' > .gitignore; echo 1 > dev.db; echo 1 > dev.db-wal");
    repo.sh("echo 2 >> dev.db; echo task > README.md");
    let mut log = std::fs::File::options()
        .append(true)
        .open(repo.dir.join("dev.db-wal"))
        .unwrap();
    writeln!(log, "2").unwrap();

    repo.roll_back().exits(0).says("dev.db-wal");
    writeln!(log, "3").unwrap();
    assert_eq!(
        repo.sh("cat README.md dev.db dev.db-wal | xargs"),
        "readme 1 2 1 2 3"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_tracked_file_that_is_open_for_writing_makes_the_rollback_incomplete_until_it_is_closed() {
    let (repo, baseline) = Sandbox::begun("true");
    repo.sh("echo task >> README.md");
    let open = std::fs::File::options()
        .append(true)
        .open(repo.dir.join("README.md"))
        .unwrap();
    repo.roll_back().exits(4).says("open for writing");

    drop(open);
    repo.roll_back().exits(0);
    baseline.holds_in(&repo);
}

#[test]
fn the_log_of_a_large_database_shares_its_fate() {
    let (repo, _) = Sandbox::begun(&format!(
        "echo 'dev.db*' > .gitignore; {}; echo old > dev.db-wal",
        large("dev.db")
    ));
    repo.sh("rm dev.db-wal");
    repo.roll_back().exits(0);
    repo.sh("test ! -e dev.db-wal");
}

#[test]
fn a_large_ignored_folder_that_the_phase_moved_is_moved_back() {
    let (repo, _) = Sandbox::begun(&format!(
        "echo data/ > .gitignore; {}; echo x > pkg/main",
        large("pkg/data/labels")
    ));
    repo.sh("mv pkg core");
    repo.roll_back().exits(0).says("core/data back to pkg/data");
    repo.sh(
        "test -s pkg/data/labels; test ! -e core; samrun phase restore; test -s core/data/labels",
    );
}

#[test]
fn an_excluded_path_is_never_read_saved_or_changed() {
    let repo = Sandbox::repo();
    repo.write("samrun.toml", "exclude = ['*.key']")
        .sh("git add .; git commit -qm config");
    repo.sh("mkdir volume; echo 1 > volume/db; echo 1 > old.key; samrun phase begin work --exclude volume
             echo 2 > volume/db; echo 2 > old.key; echo 2 > new.key; echo task > a; rm samrun.toml
             samrun phase commit one");
    assert_eq!(
        repo.sh("git show --name-only --format= -- '*.key' volume"),
        ""
    );
    repo.roll_back().exits(0).says("volume");
    assert_eq!(
        repo.sh("cat volume/db old.key new.key | xargs; test ! -e a"),
        "2 2 2"
    );
}

#[test]
fn sources_come_back_newer_than_what_was_built_from_them() {
    let (repo, _) = Sandbox::begun(
        "echo zbuild/ > .gitignore; mkdir zbuild; echo old > zbuild/out; touch -t 202001010000 zbuild/out",
    );
    repo.sh("echo task | tee README.md > zbuild/out; : > .gitignore");
    repo.roll_back().exits(0);
    repo.sh(
        "touch -t 202101010000 ../then; test zbuild/out -ot ../then; test README.md -nt ../then",
    );
}

#[test]
fn hard_links_stay_one_file() {
    let (repo, _) = Sandbox::begun("ln README.md twin");
    repo.sh("echo more >> twin");
    repo.roll_back().exits(0);
    assert_eq!(repo.sh("test README.md -ef twin; cat twin"), "readme");
}

#[test]
fn a_worktree_that_appeared_inside_a_phase_run_by_hand_stays_and_is_named() {
    let (repo, _) = Sandbox::begun("echo trees/ > .gitignore");
    repo.sh("git worktree add -qb side trees/side; echo theirs > trees/side/file");
    repo.roll_back()
        .exits(0)
        .says("trees/side")
        .says("refs/heads/side");
    assert_eq!(repo.read("trees/side/file"), "theirs\n");
}
