//! What `check` is given, and what it leaves behind.

use super::{blocks, check_args};
use crate::common::{Sandbox, follow_guide, samrun, say_skipped};
use insta::assert_snapshot;

#[test]
fn files_folders_and_globs_are_read_once_and_nothing_is_written() {
    let folder = Sandbox::new();
    folder
        .write("a.md", "\u{feff}```sh\r\ngit status\r\n```")
        .write("docs/b.adoc", "----\n$ git log\n----\n")
        .write("docs/deep/c.rst", "Then::\n\n   $ git diff\n")
        .write("docs/prose.md", "No command here.\n");
    let before = folder.sh("find . $OUTSIDE/home $OUTSIDE/tmp | sort");

    let ran = folder
        .json(&check_args(&["*.md", "docs", "./a.md", "-j", "2"]))
        .exits(0);
    let docs: Vec<_> = ran
        .events("command")
        .iter()
        .map(|event| event["doc"].clone())
        .collect();
    assert_eq!(docs, ["a.md", "docs/b.adoc", "docs/deep/c.rst"]);
    assert_eq!(ran.summary()["runs"], 3);
    assert_eq!(
        folder.sh("find . $OUTSIDE/home $OUTSIDE/tmp | sort"),
        before
    );
}

#[test]
fn bad_input_is_named() {
    let folder = Sandbox::new();
    folder
        .write("image.md", b"\x89PNG\0\0\0\x0d")
        .write("prose.md", "Nothing.\n");
    folder.sh("mkdir empty && dd if=/dev/zero of=huge.md bs=1 count=1 seek=20000000");

    for path in ["empty", "image.md", "huge.md", "missing.md", "*.rst"] {
        folder.run(&check_args(&[path])).exits(2).says(path);
    }
    assert_snapshot!(folder.run(&check_args(&["prose.md"])).exits(0).transcript(), @r"
    0 commands: 0 run, 0 broken, 0 unchecked
    warning: prose.md: there is no git command to check
    ");
}

#[test]
fn a_waiver_in_the_nearest_root_is_honoured() {
    let folder = Sandbox::new();
    folder.write("docs/D.md", blocks(&["git comit"])).write(
        "samrun.toml",
        "[[waive]]\ndoc = 'docs/D.md'\ncommand = 'git comit'\nreason = 'wrong on purpose'\n",
    );

    let ran = folder.json(&check_args(&["docs"])).exits(0);
    assert_eq!(ran.events("command")[0]["reason"], "wrong on purpose");
    assert_eq!(ran.summary()["waived"], 1);
}

#[test]
fn of_several_gits_the_newest_decides_and_the_oldest_that_will_do_is_named() {
    let folder = Sandbox::new();
    if folder.sh("git version") == "git version 2.25.0" {
        return say_skipped("no git that samrun accepts is older than this one");
    }

    // The machine's git, under an older name and with one flag spelt as it would not know it.
    let old = format!(
        "#!/bin/sh\ncase $* in *version) echo 'git version 2.25.0'; exit;; 'status --short') set -- status --no-such;; esac\nexec '{}' \"$@\"\n",
        folder.sh("command -v git")
    );
    folder
        .write("old-git", old)
        .write("D.md", blocks(&["git status --short", "git status"]));
    folder.sh("chmod +x old-git");

    let ran = folder
        .json(&check_args(&["D.md", "--git", "git", "--git", "./old-git"]))
        .exits(0);
    let events = ran.events("command");
    assert!(
        folder
            .sh("git version")
            .contains(events[0]["oldest_git"].as_str().unwrap())
    );
    assert_eq!(events[1]["oldest_git"], "2.25.0");
}

#[test]
fn a_broken_command_is_annotated_and_on_the_page() {
    let folder = Sandbox::new();
    folder.write("D.md", blocks(&["git stauts"]));

    let mut command = folder.command(samrun());
    command
        .args(check_args(&["D.md", "--report", "page.html"]))
        .env("GITHUB_ACTIONS", "true");
    crate::common::Ran::from(command.output().unwrap())
        .exits(1)
        .says("::error file=D.md,line=2");
    assert!(folder.read("page.html").contains("git stauts"));
}

#[test]
fn the_guide_does_what_it_says() {
    match samrun_sys::process::can_confine() {
        Ok(()) => drop(follow_guide("docs/check.md").says("try: git commit --amend")),
        Err(reason) => say_skipped(reason),
    }
}
