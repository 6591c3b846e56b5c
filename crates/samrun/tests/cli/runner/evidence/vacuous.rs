//! A check that held, but tested nothing in this run, is no evidence.

use super::{PASTE, prove, root};

const EMPTY_LOOP: &str = "its loop ran over nothing";
const NO_FILE: &str = "could not read its input";

fn scenario(check: &str) -> String {
    format!("setup = 'echo x >f'\n{PASTE}[expect]\ncheck = '''{check} '''")
}

#[test]
fn an_empty_loop_or_a_missing_file_proves_nothing() {
    for (check, reason) in [
        ("for t in $(git tag); do test -e $t; done", EMPTY_LOOP),
        (
            "l=$(git tag)\nfor t in $l\ndo\n! test -e $t\ndone",
            EMPTY_LOOP,
        ),
        ("git tag | while read t; do test -e $t; done", EMPTY_LOOP),
        (
            "for t in $(git tag); do test $t && continue; exit 1; done",
            EMPTY_LOOP,
        ),
        ("f() { for t; do test -e $t; done; }; f", EMPTY_LOOP),
        ("! grep -s x gone", NO_FILE),
        ("! grep x gone 2>/dev/null", NO_FILE),
        ("! cmp -s f gone || exit 1", NO_FILE),
        ("! grep x <gone", NO_FILE),
        ("! cat gone | grep x", NO_FILE),
        ("! sed -n p gone >/dev/null 2>&1", NO_FILE),
        ("! git -C gone status", NO_FILE),
        ("if grep -qs x gone; then exit 1; fi", NO_FILE),
        ("test -z \"$(cat gone 2>/dev/null)\"", NO_FILE),
        ("if [ -n \"`grep -s x gone`\" ]; then exit 1; fi", NO_FILE),
    ] {
        let ran = root("git status", &scenario(check)).json(&["prove"]);
        assert_eq!(ran.with("passed"), ["a"], "{check}");
        assert_eq!(ran.rows("command"), ["3 unproven"], "{check}");
        ran.exits(1).says(reason);
    }
}

#[test]
fn a_resumed_unit_still_says_why() {
    prove("git status", &scenario("! grep -s x gone")).says(NO_FILE);
}

#[test]
fn a_check_that_tested_something_is_evidence() {
    for check in [
        "for t in f; do(test -e $t); done",
        "for t in $(git tag); do echo $t; exit 1; done",
        "for t in $(git tag); do test -e $t; done; test -e f",
        "ls | while read t; do # each file\ngrep -q x $t; done",
        "! grep -s y f",
        "! grep -s x gone && test -e f",
        "grep -s x gone || grep x f",
        "! ls gone 2>/dev/null",
        "! git rev-parse --verify gone 2>/dev/null",
        "test \"$(grep -c x <<E\nx\nE\n)\" = 1",
    ] {
        let ran = root("git status", &scenario(check)).json(&["prove"]);
        assert_eq!(ran.rows("command"), ["3 proven"], "{check}");
    }
}

#[test]
fn a_probe_changes_no_status() {
    for (check, status) in [
        ("grep y f; true", 1),
        ("grep -s x gone; true", 1),
        ("for t in f; do false; done; true", 1),
        ("s=0; grep -s x gone || s=$?; test $s = 2", 0),
        ("s=0; grep y f || s=$?; test $s = 1", 0),
        ("cat gone 2>/dev/null | wc -l", 1),
    ] {
        let ran = root("git status", &scenario(check)).json(&["run"]);
        assert_eq!(ran.with("passed").len(), 1 - status, "{check}");
    }
}
