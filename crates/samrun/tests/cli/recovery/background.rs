//! Other processes that change files while samrun reads them, as git's detached maintenance does.

use crate::common::Sandbox;

const MANY: &str =
    "for n in $(seq 1500); do echo $n > file-$n; done; git add .; git commit -qm many";

#[test]
fn a_baseline_taken_during_a_repack_keeps_every_object() {
    let repo = Sandbox::repo();
    repo.sh(MANY);
    // As slowly as a large repack, the loose copies of packed objects go.
    let head = repo.sh("git repack -aq
         find .git/objects/?? -type f | xargs -n 10 rm -f & samrun phase begin p >&2; wait; git rev-parse HEAD");
    repo.sh(
        "rm -rf .git/objects/pack/* file-1*; samrun phase rollback --reason x; git fsck --strict",
    );
    assert_eq!(
        repo.sh("git rev-parse HEAD; git status --porcelain -uno"),
        head
    );
}

#[test]
fn files_that_go_while_a_snapshot_is_taken_do_not_fail_it() {
    let repo = Sandbox::repo();
    let going = "mkdir going; (cd going; mkdir $(seq 300); for n in *; do echo $n > $n/file; done)
                 ls -d going/* | xargs -n 2 rm -r &";
    repo.sh(&format!(
        "echo mine > draft; {going} samrun phase begin p; wait"
    ));
    assert_eq!(
        repo.sh("rm draft; samrun phase rollback --reason x >&2; cat draft"),
        "mine"
    );
}
