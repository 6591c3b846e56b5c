//! A refusal is the procedure under test saying no, with nothing changed since it began.

use crate::common::{Ran, Sandbox};

const BEFORE: &str = "[[step]]\nhazard = 'before'\n";
const DURING: &str = "[[step]]\nhazard = 'during'\n";
const FIRST: &str = "[[step]]\ndoc = 'R.md#first'\n";
const SECOND: &str = "[[step]]\ndoc = 'R.md#second'\n";

/// Proves two blocks, at lines 3 and 7 if the first has one line, under a hazard that may be refused.
fn prove(hazard: &str, [first, second]: [&str; 2], steps: &[&str]) -> Ran {
    let root = Sandbox::new();
    let text = format!("# First\n```sh\n{first}\n```\n# Second\n```sh\n{second}\n```\n`git gc`\n");
    root.write("R.md", text)
        .write("samrun.toml", "docs = ['R.md']");
    root.scenario(
        "a",
        format!(
            "hazards = '{hazard}'\nmay-refuse = 'all'\n{}",
            steps.concat()
        ),
    );
    root.json(&["run"])
}

fn run_step(script: &str) -> String {
    format!("[[step]]\nrun = '''{script}'''\n")
}

#[track_caller]
fn assert_no_refusal(ran: Ran, why: &str) {
    assert_eq!(ran.summary()["failed"], 1, "{}", ran.stdout);
    assert_eq!(ran.summary()["proven"], 0);
    ran.says(why);
}

#[test]
fn a_refusal_proves_only_the_commands_that_led_to_it() {
    let blocks = ["git log -1", "git status\nfalse\ngit log -2\nexit 1"];
    let ran = prove("clean", blocks, &[BEFORE, FIRST, DURING, SECOND]);

    assert_eq!(ran.summary()["refused"], 1);
    assert_eq!(
        ran.rows("command")[..3],
        ["3 unproven", "7 proven", "9 unproven"]
    );
}

#[test]
fn a_broken_script_does_not_refuse() {
    for (line, why) in [
        ("rollbak", "`rollbak` at R.md:4 was not found"),
        (
            "rollbak 2>/dev/null || exit 1",
            "`rollbak` at R.md:4 was not found",
        ),
        ("./missing.sh || exit 1", "`./missing.sh` was not found"),
    ] {
        let block = format!("git status\n{line}");
        assert_no_refusal(prove("clean", [&block, ""], &[BEFORE, DURING, FIRST]), why);
    }

    for line in [
        "touch \"$TMPDIR/plain\"; \"$TMPDIR/plain\"",
        "set -u; echo $misspelt",
        "git cherry -v",
    ] {
        let block = format!("git status\n{line}");
        let ran = prove("clean", [&block, ""], &[BEFORE, DURING, FIRST]);
        assert_no_refusal(ran, "a command could not run as written");
    }

    for (script, why) in [
        ("eval 'if then'; :", "a command could not run as written"),
        ("git stauts", "the command `stauts` was not found"),
    ] {
        let ran = prove("clean", ["", ""], &[BEFORE, DURING, &run_step(script)]);
        assert_no_refusal(ran, why);
    }
}

#[test]
fn any_change_is_no_refusal() {
    for line in [
        "git push -q --force origin HEAD~1:refs/heads/other",
        "git update-ref refs/notes/x HEAD",
        "echo : >.git/hooks/pre-commit",
        "touch ../hz-origin.git/marker",
    ] {
        let block = format!("{line}\nexit 1");
        let ran = prove("pushed", [&block, ""], &[BEFORE, DURING, FIRST]);
        assert_no_refusal(ran, "which is no refusal: it made");
    }
}

#[test]
fn an_earlier_step_of_the_procedure_counts() {
    let blocks = ["git checkout -q .", "exit 1"];
    for steps in [
        [BEFORE, DURING, FIRST, SECOND],
        [BEFORE, FIRST, DURING, SECOND],
    ] {
        assert_no_refusal(
            prove("unstaged", blocks, &steps),
            "which is no refusal: it made",
        );
    }
}

#[test]
fn a_check_step_does_not_refuse() {
    let (idle, check) = (run_step(": nothing"), run_step("test -e restored"));
    for steps in [
        [BEFORE, DURING, FIRST, &check],
        [BEFORE, DURING, &check, FIRST],
        [BEFORE, &check, DURING, FIRST],
        [BEFORE, DURING, &idle, &check],
    ] {
        let ran = prove("clean", ["git status", ""], &steps);
        assert_no_refusal(ran, "it is not the procedure under test");
    }
}

#[test]
fn a_script_refuses_where_it_is_the_procedure() {
    let (prepare, decline) = (run_step("touch notes"), run_step("exit 1"));
    let marked = format!("{decline}procedure = true\n");

    for steps in [
        [BEFORE, DURING, &decline, ""],
        [BEFORE, DURING, &prepare, &marked],
    ] {
        assert_eq!(prove("clean", ["", ""], &steps).summary()["refused"], 1);
    }
}

#[test]
fn a_second_paste_does_not_refuse() {
    let once = "mkdir \"$TMPDIR/lock\" || exit 1\ngit status";
    let ran = prove("clean", [once, ""], &[BEFORE, FIRST, FIRST]);
    assert_no_refusal(ran, "it went through the first time");

    let ran = prove("clean", [once, ""], &[BEFORE, FIRST, "interrupt = true"]);
    assert_no_refusal(ran, "interrupted after 1 git call");
}
