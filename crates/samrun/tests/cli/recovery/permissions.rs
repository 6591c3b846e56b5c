//! Modes that shut samrun out. They do not bind root, so root runs these as another user.

use crate::common::{Ran, Sandbox, samrun};
use insta::assert_snapshot;
use std::os::unix::process::CommandExt;

const NOBODY: u32 = 65534;

struct Unprivileged(Sandbox);

impl Unprivileged {
    fn new() -> Self {
        let repo = Sandbox::repo();
        if rustix::process::geteuid().is_root() {
            // The build folder may be out of that user's reach.
            repo.sh(&format!(
                "mkdir ../bin; cp '{}' ../bin; chown -R {NOBODY}:{NOBODY} ..",
                samrun().display()
            ));
        }
        Self(repo)
    }

    fn sh(&self, script: &str) -> Ran {
        let mut bash = self.0.command("bash");
        if rustix::process::geteuid().is_root() {
            bash.uid(NOBODY).gid(NOBODY);
        }
        bash.args(["-ec", &format!("PATH=$OUTSIDE/bin:$PATH; {script}")])
            .output()
            .unwrap()
            .into()
    }
}

#[test]
fn the_phase_does_not_start_without_a_whole_baseline() {
    let user = Unprivileged::new();
    user.sh("echo x > shut; chmod 0 shut; samrun phase begin work")
        .exits(4)
        .says("did not start")
        .says("shut");
    user.sh("rm -f shut; mkdir -m 0 closed; samrun phase begin work")
        .exits(4)
        .says("closed");
    // A limit on file size stands in for a full disk.
    let full = "rmdir closed; seq 99999 > big; trap '' XFSZ; ulimit -f 64; samrun phase begin work";
    user.sh(full)
        .exits(4)
        .says("did not start")
        .says("too large");
    let ran = user
        .sh("test -z \"$(ls .git/samrun/content)\"; samrun phase status")
        .exits(0);
    assert_snapshot!(ran.transcript(), @"no phase is open");
}

#[test]
fn what_the_phase_shut_is_saved_and_undone() {
    let user = Unprivileged::new();
    user.sh("mkdir fixed; echo mine > fixed/file; chmod 444 fixed/file; chmod 555 fixed; samrun phase begin work
             chmod 644 fixed/file; echo task > fixed/file; chmod 0 README.md
             mkdir -p new/deep; echo task > new/deep/file; chmod 0 new/deep/file new/deep new
             samrun phase rollback --reason x
             test ! -e new; test -r README.md; test ! -w fixed; test ! -w fixed/file; grep mine fixed/file
             samrun phase restore
             test ! -r new; chmod 700 new; chmod 700 new/deep; chmod 600 new/deep/file; grep task new/deep/file")
        .exits(0);
}

#[test]
fn a_file_that_cannot_be_restored_is_named_and_a_second_try_finishes() {
    let user = Unprivileged::new();
    user.sh("mkdir dir; echo mine > dir/file; samrun phase begin work; rm README.md dir/file; chmod 555 .")
        .exits(0);
    let first = user
        .sh("samrun phase rollback --reason x --format json")
        .exits(4)
        .says("README.md: Permission denied");
    assert_eq!(first.summary()["outcome"], "incomplete");
    assert_eq!(user.0.read("dir/file"), "mine\n");
    assert_snapshot!(user.sh("samrun phase commit one").exits(3).transcript(), @r"
    refused: a rollback of this phase is unfinished
    hint: run `samrun phase rollback --reason unfinished` again
    ");

    user.sh("chmod 755 .; samrun phase rollback --reason x")
        .exits(0);
    assert_eq!(user.0.read("README.md"), "readme\n");
    assert!(user.0.read("STATE.md").contains("Restored and verified"));
}

#[test]
fn nothing_is_undone_when_the_failed_state_cannot_be_saved() {
    let user = Unprivileged::new();
    let full = "samrun phase begin work; seq 99999 > big; trap '' XFSZ; ulimit -f 64; samrun phase rollback --reason x";
    user.sh(full).exits(4).says("nothing was undone");
    user.sh("test -s big; samrun phase rollback --reason x; test ! -e big")
        .exits(0);
}

#[test]
fn a_file_that_could_not_be_written_is_not_listed_as_restored() {
    let restore = Unprivileged::new()
        .sh(
            "samrun phase save p; echo spoiled >> README.md; chmod a-w .; trap 'chmod u+w .' EXIT
             samrun phase restore p",
        )
        .exits(4)
        .says("found: README.md");
    assert!(!restore.stdout.contains("restored README.md"));
}
