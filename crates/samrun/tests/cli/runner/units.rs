//! Which units there are, what they are given, and which of them run.

use super::support::{PASSES, RETRIES};
use crate::common::Sandbox;
use insta::assert_snapshot;

#[test]
fn a_matrix_makes_one_unit_for_each_combination() {
    let root = Sandbox::new();
    root.scenario(
        "a/b",
        "matrix = { Z = ['x', 'y'], A = [1, 2] }\n[[step]]\nrun = 'test $SAMRUN_UNIT = a::b::$Z::$A'",
    );
    let names = ["a::b::x::1", "a::b::x::2", "a::b::y::1", "a::b::y::2"];
    assert_eq!(root.sh("samrun list"), names.join("\n"));
    assert_eq!(root.json(&["run"]).exits(0).with("passed"), names);
}

#[test]
fn filters_are_substrings_or_whole_names_and_must_select_something() {
    let root = Sandbox::new();
    root.scenario("one", PASSES)
        .scenario("one-more", PASSES)
        .scenario("two", PASSES);
    assert_eq!(
        root.json(&["run", "--exact", "one"])
            .exits(0)
            .events("unit")
            .len(),
        1
    );
    assert_eq!(
        root.json(&["run", "ne", "wo"]).exits(0).with("passed"),
        ["one-more", "two"]
    );
    assert_snapshot!(root.run(&["run", "one", "twoo"]).exits(2).transcript(), @r"
    error: no unit matches `twoo`
    hint: did you mean `two`?
    ");

    root.run(&["list", "three"]).exits(2);
}

#[test]
fn two_units_of_one_name_are_bad_input() {
    let root = Sandbox::new();
    root.scenario("a/b", PASSES)
        .scenario("a", format!("matrix.X = ['b']\n{PASSES}"));
    for args in [&["run"][..], &["run", "--exact", "a::b"], &["list"]] {
        root.run(args).exits(2).says("two units are named `a::b`");
    }
}

#[test]
fn bad_input_names_its_line_and_nothing_runs() {
    let root = Sandbox::new();
    root.write("fixtures/notes/a", "a")
        .write("R.md", "# Roll back\n```sh\ngit reset <base>\n```\n");
    root.scenario(
        "a",
        "pass-env = ['OUTSIDE']\n[[step]]\nrun = 'touch $OUTSIDE/ran'",
    );
    for (scenario, hint) in [
        (
            format!("\nfixtur = 'notes'\n{PASSES}"),
            "did you mean `fixture`",
        ),
        (format!("\ninputs = 'a'\n{PASSES}"), "expected a list"),
        (
            format!("\nfixture = 'nots'\n{PASSES}"),
            "did you mean `notes`",
        ),
        (
            format!("\ninputs = ['none/**']\n{PASSES}"),
            "matches no file",
        ),
        (
            format!("\ntools = ['no-such-tool']\n{PASSES}"),
            "is not on PATH",
        ),
        (
            "\nhazards = ['untraced']\n[[step]]\nhazard = 'before'".into(),
            "did you mean `untracked`",
        ),
        (
            "[[step]]\ndoc = 'R.md#rollback'".into(),
            "did you mean `roll-back`",
        ),
        (
            "[[step]]\nonly = 'git rest <base>'\ndoc = 'R.md#roll-back'".into(),
            "`git reset <base>` (R.md:3)",
        ),
        ("[[step]]\ndoc = 'S.md#roll-back'".into(), "S.md"),
        (
            "[[step]]\ndoc = 'R.md#roll-back'".into(),
            "`<base>` at R.md:3 is not filled",
        ),
    ] {
        root.scenario("z", scenario)
            .run(&["run"])
            .exits(2)
            .says("scenarios/z.toml:2:")
            .says(hint);
        assert!(!root.outside("ran").exists() && !root.dir.join("_build").exists());
    }
}

#[test]
fn the_environment_is_cleared_and_only_declared_files_are_given() {
    let root = Sandbox::new();
    root.write("data/given", "given")
        .write("data/.hidden", "")
        .write("other", "");
    root.write("bin/declared", "echo declared")
        .write("bin/forgotten", "true")
        .sh("chmod +x bin/*");
    root.scenario(
        "a",
        r#"inputs = ['data/**']
tools = ['bin/declared']
env.SET = 'set'
pass-env = ['PASSED']
setup = '''
test "${LEAKED-}${GIT_DIR-}${OUTSIDE-}" = ""
test "$SET $PASSED $(declared) $(git config user.name)" = "set passed declared "
test "$(cd "$SAMRUN_INPUTS" && find . -type f | sort | xargs)" = "./data/.hidden ./data/given"
test "$(command -v forgotten)$(ls -A "$HOME")$(cat)" = ""
test "$(git log --format='%an %at %s')" = "samrun 1767225600 Initial commit"
case "$PWD $(env)" in *prøject*) exit 1;; esac
'''
[[step]]
run = 'samrun --version'
"#,
    );
    root.json_sh("echo typed | LEAKED=1 GIT_DIR=x PASSED=passed PATH=$PWD/bin:$PATH samrun run")
        .exits(0);
}

#[test]
fn one_failure_stops_the_rest_only_under_fail_fast() {
    let root = Sandbox::new();
    root.scenario("a", "[[step]]\nrun = 'false'")
        .scenario("b", PASSES);
    let stopped = root.json(&["run", "-j1", "--fail-fast"]).exits(1);
    assert_eq!(
        (stopped.with("failed"), stopped.with("not_run")),
        (vec!["a".into()], vec!["b".into()])
    );
    assert_eq!(root.json(&["run", "-j1"]).exits(1).with("passed"), ["b"]);
}

#[test]
fn a_flaky_unit_fails_the_run_on_request_even_when_resumed() {
    let root = Sandbox::new();
    root.scenario(
        "a",
        format!("{RETRIES}[[step]]\nrun = 'test ! -e x; touch x; test $SAMRUN_ATTEMPT = 2'"),
    );
    let first = root.json(&["run"]).exits(0);
    assert_eq!(
        [
            &first.summary()["flaky"],
            &first.summary()["passed"],
            &first.unit("a")["retries"]
        ],
        [1, 0, 1]
    );
    assert_eq!(
        root.json(&["run", "--fail-flaky"]).exits(1).with("resumed"),
        ["a"]
    );
    assert_snapshot!(root.run(&["run", "--fresh", "--fail-flaky"]).exits(1).transcript(), @r"
    retry   a: attempt 1 of `step-1` failed with step.failed; again in [SECONDS]
    flaky   a ([SECONDS])
      replay: samrun replay _build/samrun/runs/[RUN]/a-[ID].samrun.tar.gz --recorded

    flaky: a, after step.failed
    1 unit flaky under --fail-flaky
    not ok: 1 unit, 1 flaky in [SECONDS]
    ");

    root.run(&["run"])
        .exits(0)
        .says("flaky: a, when it last ran");
}

#[test]
fn a_retry_budget_is_shared_by_the_whole_run() {
    let (root, values) = (Sandbox::new(), Vec::from_iter(0..100));
    root.scenario(
        "a",
        format!("{RETRIES}matrix.N = {values:?}\n[[step]]\nrun = 'false'"),
    );
    let ran = root.json(&["run", "--max-retries", "5"]).exits(1);
    assert_eq!(
        (ran.events("attempt").len(), ran.with("failed").len()),
        (105, 100)
    );
}

#[test]
fn only_failures_that_are_alike_are_called_a_mistake() {
    let root = Sandbox::new();
    root.scenario("same", format!("{RETRIES}[[step]]\nrun = 'echo no; false'"));
    root.scenario(
        "other",
        format!("{RETRIES}[[step]]\nrun = 'echo $SAMRUN_ATTEMPT; false'"),
    );
    let ran = root
        .run(&["run"])
        .exits(1)
        .says("failed: other, with step.failed\n");
    ran.says("failed: same, with step.failed; every attempt failed in the same way");
}

#[test]
fn expected_output_must_come_from_the_attempt_that_passed() {
    let root = Sandbox::new();
    root.write("fixtures/loud.sh", "echo wanted");
    root.scenario(
        "fixture",
        format!("fixture = 'loud'\nexpect.output = 'wanted'\n{PASSES}"),
    );
    let step = "[[step]]\nrun = 'test $SAMRUN_ATTEMPT = 2 || { echo wanted; false; }'";
    root.scenario(
        "retry",
        format!("{RETRIES}expect.output = 'wanted'\n{step}"),
    );
    root.scenario(
        "sound",
        "expect.output = 'wanted'\n[[step]]\nrun = 'echo wanted'",
    );
    assert_eq!(
        root.json(&["run"]).exits(1).with("failed"),
        ["fixture", "retry"]
    );
}

#[test]
fn removing_the_repository_is_the_units_own_failure() {
    let (root, removes) = (Sandbox::new(), "[[step]]\nrun = 'rm -rf ../repo'\n");
    root.scenario("step", format!("{removes}{PASSES}"))
        .scenario("check", format!("expect.check = 'true'\n{removes}"));
    let ran = root.run(&["run"]).exits(1);
    assert_eq!(
        ran.stdout
            .matches("removed the repository's folder")
            .count(),
        2
    );
}
