//! What can be told of a scenario's script without running it.

use std::process::Command;

use samrun_doc::script::{Ignored, Script};

/// In these, `a` and `b` are programs that may fail.
const CANNOT_FAIL: &[&str] = &[
    "true",
    ": # later",
    "# nothing yet\n",
    "echo 'a; false'\nexit 0\nfalse",
    "echo \"$(a)\" >&2",
    "a || true",
    "a ||\n  echo differs",
    "a || { echo missing; }",
    "a || echo missing >/dev/stderr",
    "a || echo missing | tee /dev/null",
    "a && echo ok || echo FAILED",
    "(a || true)",
    "if a; then echo ok; else echo FAILED; fi",
    "if ! a; then echo FAILED; elif b; then :; fi",
    "case $(a) in x) echo ok ;; *) echo FAILED ;; esac",
    "for x in 1 2; do a || echo $x; done",
    "export ID=$(a)",
    "x=$(a; echo)",
    "f() { local x=$(a); }; f",
    "f() { a; }",
    "f() { a; return 0; }; f || exit 1",
    "fail() { echo \"$1\"; }; a || fail no",
    "! a\ntrue",
    "{ ! a; }; true",
    "a && echo yes\n:",
    "a &",
    "set +e; a; true",
    "set +o errexit; a; echo $?",
    "set +o pipefail; a | cat",
    "set -u\na || exit 0",
    "trap 'exit 0' EXIT; a",
    "cat <<E\n$(a)\nE",
    "test 1 = 1",
    "[ 2 -gt 1 ] && ! [ a = b ]",
    "test -n 'git status'",
    "[ \"$(a)\"=\"x\" ]",
    "[[ $(a)==x ]]",
    "echo x | cat | wc -l",
    "echo ok | grep -q ok",
    "bash -c 'false; echo done'",
    "cd .",
];
const CAN_FAIL: &[&str] = &[
    "a",
    "true; a; true",
    "! a",
    "a && echo yes",
    "a || b",
    "a | cat",
    "x=$(a)",
    "(! a); true",
    "set +e; a || exit 1; true",
    "set +e; a; exit",
    "set +e; a; rc=$?; exit $rc",
    "set +e; set -eu; a; true",
    "if a; then exit 1; fi; exit 0",
    "if a; then echo ok; else false; fi; true",
    "for x in 1 2; do a; done; true",
    "f() { ! a; }; f; true",
    "fail() { echo \"$1\"; exit 1; }; a || fail no",
    "[[ $(a) = x ]]",
    "[[ x && $(a) ]]",
    "test 1 = 2",
    "test -n \"$(a --format=x)\"",
    "[ -e missing ]",
    "echo ok | grep -q no",
    "bash -c 'set -e; false; echo done'",
    ": \"${unset:?}\"",
    "cat <missing",
    "echo 'é \\'; a",
    "cat <<E\ntrue\nE\na",
];

/// Whether bash fails under any statuses of `a` and `b`.
fn fails_in_bash(script: &str) -> bool {
    [(0, 0), (0, 1), (1, 0), (1, 1)].iter().any(|(a, b)| {
        let script = format!("a() {{ return {a}; }}; b() {{ return {b}; }}; {script}");
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", &script]);
        !bash.output().unwrap().status.success()
    })
}

#[test]
fn whether_a_script_can_fail_agrees_with_bash() {
    for (scripts, can_fail) in [(CANNOT_FAIL, false), (CAN_FAIL, true)] {
        for script in scripts {
            assert_eq!(Script::parse(script).can_fail(), can_fail, "{script}");
            assert_eq!(fails_in_bash(script), can_fail, "in bash: {script}");
        }
    }
}

#[test]
fn deep_and_repeated_calls_neither_hang_nor_overflow_the_stack() {
    let functions = (1..5_000).map(|n| format!("f{n}() {{ f{0}; f{0}; }}\n", n - 1));
    let script = format!("f0() {{ f0; }}\n{}f4999", functions.collect::<String>());
    assert!(Script::parse(&script).can_fail());
}

#[test]
fn a_negation_or_an_and_list_is_ignored_except_at_the_end() {
    let script = "! test -e a # gone\ntest -e b && test -e c\ntest -e d && exit 1\n\
                  ! grep x f || exit 1\nf() {\n! test -e e\n}\ncat <<E\n! text\nE\n\
                  for x in a; do\n! test -e $x\ndone\nif true; then\n! test -e g\nfi";
    assert_eq!(
        Script::parse(script).ignored_failures(),
        [
            Ignored::Negation("! test -e a"),
            Ignored::AndList("test -e b && test -e c"),
            Ignored::Negation("! test -e $x"),
        ]
    );
}

#[test]
fn a_program_is_only_tried_where_its_own_status_is_tested() {
    for (script, is_tried) in [
        ("tool || true", true),
        ("if tool; then :; fi", true),
        ("v=$(tool || echo none)", true),
        ("$TOOL || true", true),
        ("tool", false),
        ("! tool", false),
        ("tool || true; tool", false),
        ("a | tool | b || true", false),
        ("tool | b || true", false),
        ("test -z \"$(tool)\" || exit 1", false),
    ] {
        assert_eq!(
            Script::parse(script).only_tries("tool"),
            is_tried,
            "{script}"
        );
    }
}

#[test]
fn a_script_has_no_placeholders_and_no_prose() {
    assert!(Script::parse("cat <in>out; echo it's\nfine'").is_parsed());
    assert!(!Script::parse("cat <<E\n  E\ntrue").is_parsed());
}
