//! For every way that a run can end, the exit status, the terminal, JUnit and the page agree.

use crate::common::{Ran, Sandbox, wait_until};
use crate::runner::support::{PASSES, RETRIES};
use rustix::process::{Pid, Signal, kill_process};

const RUN: &str = "samrun run --junit _build/junit.xml";
const FAILS: &str = "[[step]]\nrun = 'false'\n";

/// A root whose last run passed, and left a JUnit file and a page that say so.
fn after_a_pass() -> Sandbox {
    let root = Sandbox::new();
    root.scenario("good", PASSES)
        .sh(&format!("{RUN}; samrun report"));
    assert_eq!(
        headline(&root.read("_build/samrun/report.html")),
        "All passed"
    );
    root
}

fn headline(page: &str) -> &str {
    let (_, rest) = page.split_once("<title>samrun: ").unwrap();
    rest.split_once("</title>").unwrap().0
}

/// Returns the page.
#[track_caller]
fn page_agrees(root: &Sandbox, ran: Ran, status: i32, expected: &str) -> String {
    let ran = ran.exits(status);
    let last_line = ran.stdout.lines().last().unwrap_or_default();
    assert_eq!(last_line.starts_with("ok: "), status == 0, "{ran:?}");
    assert!(
        !root.dir.join("_build/samrun/report.html").exists(),
        "the earlier page is still there"
    );

    root.run(&["report"]).exits(0);
    let page = root.read("_build/samrun/report.html");
    assert_eq!(headline(&page), expected);
    assert_eq!(
        page.contains(r#"<h1 class="failed">"#),
        status != 0,
        "{expected}"
    );
    // A killed samrun cannot know its status.
    assert_eq!(
        page.contains(&format!("exit status {status}<")),
        status != 137,
        "{expected}"
    );
    page
}

#[track_caller]
fn all_agree(root: &Sandbox, ran: Ran, status: i32, expected: &str) -> String {
    let junit = root.read("_build/junit.xml");
    let is_red = junit.contains("<failure") || junit.contains("<error");
    assert_eq!(is_red, status != 0, "{junit}");

    page_agrees(root, ran, status, expected)
}

#[test]
fn a_verdict_reads_the_same_everywhere() {
    let flaky = format!("{RETRIES}[[step]]\nrun = 'test $SAMRUN_ATTEMPT = 2'");
    for (scenario, flags, status, expected) in [
        (PASSES, "", 0, "All passed"),
        (FAILS, "", 1, "1 unit failed"),
        (FAILS, "good", 0, "The selected units passed"),
        (PASSES, "--partition 1/1", 0, "The selected units passed"),
        (
            FAILS,
            "--fresh -j1 --fail-fast",
            1,
            "1 unit failed, 1 unit not run",
        ),
        (&flaky, "", 0, "No failure, but 1 unit flaky"),
        (&flaky, "--fail-flaky", 1, "1 unit flaky under --fail-flaky"),
    ] {
        let root = after_a_pass();
        let ran = root
            .scenario("a", scenario)
            .try_sh(&format!("{RUN} {flags}"));

        let says_partial = ran.stdout.contains("not a full run");
        assert_eq!(says_partial, expected.contains("selected"), "{ran:?}");
        all_agree(&root, ran, status, expected);
    }
}

#[test]
fn a_document_can_fail_a_run_whose_units_passed() {
    let root = after_a_pass();
    root.write("samrun.toml", "docs = ['R.md']")
        .write("R.md", "# A\n```sh\ngit status\ngit tag made\n```\n");
    all_agree(&root, root.try_sh(RUN), 1, "2 commands not proven");

    root.scenario(
        "a",
        "step = [{ doc = 'R.md#a' }]\nexpect.check = 'git rev-parse made'",
    );
    page_agrees(
        &root,
        root.run(&["prove", "--mutate"]),
        1,
        "1 mutant survived",
    );
}

#[test]
fn bad_input_leaves_no_earlier_pass() {
    for (mistake, flags, cause) in [
        ("echo 'runn = 3' >>scenarios/good.toml", "", "runn"),
        ("echo 'dogs = []' >samrun.toml", "", "dogs"),
        ("echo 'docs = [\"GONE.md\"]' >samrun.toml", "", "GONE.md"),
        ("true", "nothing-like-it", "nothing-like-it"),
        ("true", "--git ./absent", "absent"),
    ] {
        let root = after_a_pass();
        let ran = root.try_sh(&format!("{mistake}; {RUN} {flags}"));

        assert!(root.read("_build/junit.xml").contains(cause), "{cause}");
        let page = all_agree(&root, ran, 2, "The run stopped on bad input");
        assert!(
            page.contains(cause) && !page.contains(r#"class="unit""#),
            "{cause}"
        );
    }

    let root = after_a_pass();
    page_agrees(
        &root,
        root.run(&["prove", "GONE.md"]),
        2,
        "The run stopped on bad input",
    );
}

#[test]
fn a_mistake_on_the_command_line_leaves_no_earlier_pass() {
    for line in [
        "samrun run --junit _build/junit.xml --partition 5/3",
        "samrun --root . run --frsh --junit=_build/junit.xml",
    ] {
        let root = after_a_pass();
        all_agree(&root, root.try_sh(line), 2, "The run stopped on bad input");
    }

    let root = after_a_pass();
    root.sh(&format!("{RUN} --help"));
    assert_eq!(
        headline(&root.read("_build/samrun/report.html")),
        "All passed"
    );
}

#[test]
fn the_page_of_a_check_is_never_an_earlier_one() {
    const CHECK: &str = "samrun check --unconfined --report page.html";
    let root = Sandbox::new();
    root.write("good.md", "```sh\ngit status\n```\n")
        .write("typo.md", "```sh\ngit stauts\n```\n");

    for (arguments, status, expected) in [
        ("typo.md", 1, "1 command broken"),
        ("gone.md", 2, "The check did not finish"),
        ("good.md --frsh", 2, "The check did not finish"),
    ] {
        root.sh(&format!("{CHECK} good.md"));
        assert_eq!(
            headline(&root.read("page.html")),
            "Nothing is broken: 1 of 1 command ran"
        );

        root.try_sh(&format!("{CHECK} {arguments}")).exits(status);
        assert_eq!(headline(&root.read("page.html")), expected);
    }

    root.try_sh(&format!("GITHUB_ACTIONS=true {CHECK} typo.md"))
        .says("::error file=typo.md,line=2,title=broken command::git stauts");

    // `--report` takes the first document for its value.
    for line in ["--report typo.md good.md", "--report typo.md"] {
        root.try_sh(&format!("samrun check --unconfined {line}"))
            .exits(2);
        assert!(root.read("typo.md").starts_with("```sh"));
    }
}

#[test]
fn bad_input_overwrites_no_other_file_and_makes_no_folder() {
    let root = Sandbox::new();
    root.scenario("a", "runn = 3").write("notes.md", "mine");

    root.run(&["run", "--junit", "notes.md"]).exits(2);
    assert_eq!(root.sh("ls; cat notes.md"), "notes.md\nscenarios\nmine");
}

#[test]
fn a_fault_of_the_system_is_no_interruption_and_no_pass() {
    const UNFINISHED: &str = "samrun could not finish the run";

    let root = after_a_pass();
    let ran = root.run(&["run", "--junit", "scenarios/good.toml/junit.xml"]);
    assert!(page_agrees(&root, ran, 4, UNFINISHED).contains("cannot write"));

    let root = after_a_pass();
    let ran = root.try_sh(&format!(
        "rm -r _build/samrun/runs; touch _build/samrun/runs; {RUN} --fresh"
    ));
    all_agree(&root, ran, 4, UNFINISHED);

    // The events cannot be kept, so there is no page.
    let root = after_a_pass();
    let events = "_build/samrun/last-run.jsonl";
    let ran = root.try_sh(&format!("rm {events}; mkdir {events}; {RUN}"));
    ran.exits(4).says("not ok: ");
    assert!(root.read("_build/junit.xml").contains(UNFINISHED));
    root.run(&["report"]).exits(2);
}

#[test]
fn a_signal_or_a_kill_leaves_this_runs_own_results() {
    for (signal, status, expected) in [
        (Signal::INT, 130, "The run was interrupted"),
        (Signal::TERM, 143, "The run was interrupted"),
        (Signal::KILL, 137, "The run did not finish"),
    ] {
        let root = after_a_pass();
        let waits = "touch $OUTSIDE/began; while test -e $OUTSIDE/began; do sleep 0.1; done";
        root.scenario(
            "waits",
            format!("pass-env = ['OUTSIDE']\n[[step]]\nrun = '{waits}'"),
        );

        let samrun = root.spawn(&["run", "--junit", "_build/junit.xml"]);
        wait_until("the unit runs", || root.outside("began").exists());
        kill_process(Pid::from_child(&samrun), signal).unwrap();
        let ran = samrun.wait_with_output().unwrap().into();

        let page = all_agree(&root, ran, status, expected);
        assert!(page.contains("Units with a verdict: 1 of 2") && page.contains("waits"));
    }
}

#[test]
fn output_that_nobody_reads_is_no_pass() {
    let root = after_a_pass();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);

    let mut samrun = root.command(crate::common::samrun());
    samrun
        .args(["run", "--junit", "_build/junit.xml"])
        .stdout(writer);
    all_agree(
        &root,
        samrun.output().unwrap().into(),
        141,
        "The run was interrupted",
    );
}

#[test]
fn the_stored_events_of_the_first_release_open() {
    let stored = include_str!("../samples/last-run-1.jsonl");
    let root = Sandbox::new();
    root.scenario("a", PASSES)
        .write("_build/samrun/last-run.jsonl", stored);

    root.run(&["report", "--out", "page.html"]).exits(0);
    let page = root.read("page.html");
    assert_eq!(headline(&page), "1 unit failed, 1 command not proven");
    for part in [
        "Work is lost",
        "mine.txt",
        "Before the rollback",
        " --recorded",
        "RUNBOOK.md",
    ] {
        assert!(page.contains(part), "{part}");
    }

    // As a kill in the middle of a line leaves them.
    root.write("_build/samrun/last-run.jsonl", &stored[..stored.len() - 20]);
    root.run(&["report", "--out", "page.html"]).exits(0);
    assert_eq!(headline(&root.read("page.html")), "The run did not finish");
}
