//! What a baseline leaves out: large ignored paths and other work trees.

use crate::common::Sandbox;
use serde_json::json;

const RULES: &str = "printf 'target/\n.env\n*.bin\n*.log\n' > .gitignore";

/// A script that makes a sparse file just over the limit.
pub fn large(path: &str) -> String {
    format!(
        "mkdir -p $(dirname {path}); dd if=/dev/null of={path} bs=1 seek={} 2>/dev/null",
        (16 << 20) + 1
    )
}

fn uncovered(script: &str) -> serde_json::Value {
    let repo = Sandbox::repo();
    repo.sh(&format!("{RULES}; {script}"));
    repo.json(&["phase", "begin", "work"]).exits(0).summary()["uncovered"].clone()
}

#[test]
fn the_limit_is_a_thousand_files() {
    let files = |count| format!("mkdir target; for n in $(seq {count}); do : > target/$n; done");
    assert_eq!(uncovered(&files(1000)), json!([]));
    assert_eq!(uncovered(&files(1001)), json!(["target"]));
}

#[test]
fn a_small_ignored_file_beside_a_large_folder_is_covered() {
    assert_eq!(
        uncovered(&format!(
            "{}; echo secret > app/.env",
            large("app/target/out")
        )),
        json!(["app/target"])
    );
}

#[test]
fn a_large_path_is_listed_and_left_alone() {
    let (repo, _) = Sandbox::begun(&format!(
        "{RULES}; {}; {}",
        large("target/out"),
        large("model.bin")
    ));
    repo.sh("echo built > target/new; : > .gitignore");
    assert_eq!(
        repo.roll_back().exits(0).summary()["uncovered"],
        json!(["model.bin", "target"])
    );
    assert_eq!(
        repo.sh("ls target; find .git/samrun -size +2000"),
        "new\nout"
    );
}

#[test]
fn a_vanished_one_makes_the_rollback_incomplete() {
    let (repo, _) = Sandbox::begun(&format!(
        "{RULES}; {}; echo secret > .env",
        large("target/out")
    ));
    repo.sh("git clean -qfdx");
    assert_eq!(
        repo.roll_back()
            .exits(4)
            .says("target: it has vanished")
            .summary()["outcome"],
        "incomplete"
    );
    assert_eq!(repo.read(".env"), "secret\n");
    assert!(repo.read("STATE.md").contains("incomplete"));
    repo.roll_back().exits(4);
}

#[test]
fn protect_covers_a_part_of_one() {
    let (repo, _) = Sandbox::begun(&format!(
        "{RULES}; {}; echo only > target/db; echo 'protect = [\"target/db\"]' > samrun.toml",
        large("target/out")
    ));
    repo.sh("rm target/db");
    assert_eq!(
        repo.roll_back().exits(0).summary()["uncovered"],
        json!(["target/out"])
    );
    assert_eq!(repo.read("target/db"), "only\n");
}

#[test]
fn protect_covers_all_of_one() {
    let repo = Sandbox::repo();
    let before = repo.sh(&format!(
        "{RULES}; {}; cksum target/out",
        large("target/out")
    ));
    repo.sh("samrun phase begin work --protect target; rm -r target");
    repo.roll_back().exits(0);
    assert_eq!(repo.sh("cksum target/out"), before);
}

#[test]
fn restore_leaves_alone_one_that_was_built_since() {
    let (repo, _) = Sandbox::begun(RULES);
    repo.sh(&format!(
        "echo task > a; samrun phase rollback --reason x; {}",
        large("app/target/out")
    ));
    repo.restore().exits(0);
    assert_eq!(
        repo.sh("cat a; ls app/target; find .git/samrun -size +2000"),
        "task\nout"
    );
}

#[test]
fn a_work_tree_inside_this_one_is_left_alone() {
    let (repo, _) = Sandbox::begun(
        "git worktree add -qb side trees/side; git worktree add -qb done trees/done",
    );
    repo.sh("echo theirs > trees/side/file; git worktree remove trees/done");
    repo.roll_back().exits(0);
    assert_eq!(repo.read("trees/side/file"), "theirs\n");
}

#[test]
fn a_deleted_work_tree_inside_this_one_makes_the_rollback_incomplete() {
    let (repo, _) =
        Sandbox::begun("git worktree add -qb side trees/side; echo only > trees/side/file");
    repo.sh("git clean -qffd");
    repo.roll_back()
        .exits(4)
        .says("trees/side: it has vanished");
}
