//! A command is proven only if it ran as printed, and then an assertion that could have failed held.

mod false_proofs;
mod vacuous;

use crate::common::{Ran, Sandbox};
use insta::assert_snapshot;

const PASTE: &str = "[[step]]\ndoc = 'R.md#a'\n";
const CHECK: &str = "[expect]\ncheck = 'test -d .git'\n";

/// The block's first line is the document's third.
fn root(block: &str, scenario: &str) -> Sandbox {
    let root = Sandbox::new();
    root.write("samrun.toml", "docs = ['R.md']\n");
    root.write("R.md", format!("# A\n```sh\n{block}\n```\n"));
    root.scenario("a", scenario);
    root
}

/// Proves twice, and requires that the resumed proof is the fresh one.
fn prove(block: &str, scenario: &str) -> Ran {
    let root = root(block, scenario);
    let fresh = root.json(&["prove"]);
    let resumed = root.json(&["prove"]);

    assert_eq!(fresh.events("command"), resumed.events("command"));
    assert_eq!(fresh.status, resumed.status);
    fresh
}

#[test]
fn an_assertion_vouches_only_for_what_it_could_see() {
    let print = "[[step]]\nrun = 'echo ready'\n";
    let snapshot = "[[step]]\nsnapshot = 's'\n";
    let same_as = "[expect]\nsame-as = 's'\n";
    let output = "[expect]\noutput = 'ready'\n";

    for (parts, status) in [
        ([print, "output = 'ready'\n", PASTE, ""], "unproven"),
        ([PASTE, print, "output = 'ready'\n", ""], "proven"),
        ([print, PASTE, output, ""], "unproven"),
        ([PASTE, print, output, ""], "proven"),
        ([PASTE, snapshot, print, same_as], "unproven"),
        ([snapshot, PASTE, print, same_as], "proven"),
    ] {
        let scenario = parts.concat();
        let ran = prove("git status", &scenario);
        assert_eq!(ran.with("passed"), ["a"], "{scenario}");
        assert_eq!(ran.rows("command"), [format!("3 {status}")], "{scenario}");
    }
}

#[test]
fn a_check_that_cannot_fail_proves_nothing() {
    for check in [
        "true",
        "git rev-parse nothing || true",
        "! git rev-parse HEAD\necho done",
        "if git rev-parse nothing; then echo ok; else echo FAILED; fi",
    ] {
        let ran = prove(
            "git status",
            &format!("{PASTE}[expect]\ncheck = '''{check}'''"),
        );
        let ran = ran.exits(1).says("scenarios/a.toml:4: `check` cannot fail");
        assert_eq!(ran.rows("command"), ["3 unproven"]);
    }
}

#[test]
fn a_test_that_bash_ignores_is_warned_of_on_every_run() {
    let check = "test -d .git\n! test -e bad\ntest -e a && test -e b\ngit diff --quiet";
    let root = root(
        "git status",
        &format!("{PASTE}[expect]\ncheck = '''\n{check}'''"),
    );

    for status in ["1 passed", "1 resumed"] {
        root.run(&["run"])
            .says(status)
            .says("warning: scenarios/a.toml:6: `! test -e bad`")
            .says("warning: scenarios/a.toml:7: `test -e a && test -e b`");
    }
}

#[test]
fn samruns_own_lines_are_no_commands_output() {
    let step = "[[step]]\nid = 'restored'\nrun = 'echo quiet'\n";
    let task = "[[phase]]\nid = 'p'\n[[phase.task]]\nid = 'restored'\nrun = 'echo quiet | tee f'\n";

    for work in [step, task] {
        for (word, status) in [("restored", 1), ("samrun", 1), ("quiet", 0)] {
            let root = Sandbox::new();
            root.scenario("a", format!("{work}[expect]\noutput = '{word}'"));
            root.run(&["run"]).exits(status);
        }
    }
}

#[test]
fn a_replaced_verb_or_flag_proves_nothing_and_what_ran_is_shown() {
    let block = "git reset --hrad\ngit stash lsit\ngit tag <name>\ngit log -1";
    let vars = "vars = { --hrad = '--hard', lsit = 'list', name = 'v1' }\n";
    let ran = prove(block, &format!("{PASTE}{vars}{CHECK}")).exits(1);

    assert_eq!(
        ran.rows("command"),
        ["3 unproven", "4 unproven", "5 proven", "6 proven"]
    );
    let commands = ran.events("command");
    let lines: Vec<_> = commands
        .iter()
        .map(|command| command["ran"].as_str())
        .collect();
    assert_eq!(
        lines,
        [
            Some("git reset --hard"),
            Some("git stash list"),
            Some("git tag v1"),
            None
        ]
    );
}

#[test]
fn a_shared_value_fills_placeholders_and_samples_but_no_verb() {
    let root = root(
        "git branch side a13b85e\ngit commit --allow-empty -m 'a name'",
        "",
    );
    root.write(
        "R.md",
        root.read("R.md") + "# B\n```sh\ngit tag <name> <commit>\n```\n",
    );
    let vars = "[vars]\nbranch = 'b'\ncommit = 'HEAD'\nname = 'v1'\na13b85e = 'main'";
    root.write("samrun.toml", format!("docs = ['R.md']\n{vars}"));
    let check = "[expect]\ncheck = 'git log -1 --format=%s v1 | grep -x \"a name\"'";
    root.scenario("a", format!("{PASTE}[[step]]\ndoc = 'R.md#b'\n{check}"));

    root.run(&["prove"]).exits(0).says("3 of 3 proven");
}

#[test]
fn a_function_named_git_cannot_stand_in_for_a_command() {
    let setup = "setup = '''echo 'git() { command git version; }' >../lib.sh'''\n";
    let ran = prove(". ../lib.sh\ngit comit", &format!("{setup}{PASTE}{CHECK}"));
    assert_eq!(ran.exits(1).rows("command"), ["4 unproven"]);
}

#[test]
fn a_value_may_call_git_and_is_blamed_if_that_fails() {
    let block = "git tag here <commit>";
    for value in [
        "$(git rev-parse HEAD)",
        "`git rev-list HEAD | tail -n $((0 + 1))`",
    ] {
        prove(block, &format!("{PASTE}vars.commit = '{value}'\n{CHECK}")).exits(0);
    }

    let broken = format!("{PASTE}vars.commit = '$(git rev-list nothing)'\n{CHECK}");
    prove(block, &broken)
        .exits(1)
        .says("`git rev-list nothing`, in a value of `vars`, failed");
}

#[test]
fn an_expected_failure_proves_only_the_command_that_failed_so() {
    let block = "git status\ngit branch backup mian\ngit rm gone";
    let ran = prove(
        block,
        &format!("{PASTE}exit = 'nonzero'\noutput = 'did not match'"),
    );

    assert_eq!(
        ran.rows("command"),
        ["3 unproven", "4 unproven", "5 proven"]
    );
    assert_eq!(ran.events("command")[2]["expected_failure"], 128);
}

#[test]
fn a_command_that_cannot_start_is_not_the_failure_that_nonzero_expects() {
    for (script, exit, status) in [
        ("./missing", "'nonzero'", 1),
        ("touch plain; ./plain", "'nonzero'", 1),
        ("./missing", "127", 0),
    ] {
        let root = Sandbox::new();
        root.scenario("a", format!("[[step]]\nrun = '{script}'\nexit = {exit}"));
        root.run(&["run"]).exits(status);
    }
}

#[test]
fn a_misspelt_git_fails_its_step_even_where_its_status_is_tested() {
    let scenario = format!("{PASTE}{CHECK}");
    let typo = "test -z \"$(gti stash list 2>&-)\" || exit 1\ngit status";
    prove(typo, &scenario)
        .exits(1)
        .says("`gti` at R.md:3 is not a command");
    prove("no-such-linter || true\ngit status", &scenario).exits(0);
}

#[test]
fn a_runbooks_own_traps_hide_no_failure() {
    for (before, after) in [
        ("trap 'echo oops' ERR", ""),
        ("trap - ERR", ""),
        ("builtin trap '' ERR", ""),
        ("trap 'exit 0' ERR EXIT", ""),
        ("arm() { trap : ERR; }; arm", ""),
        ("(trap : ERR", ":)"),
        ("set +E; f() {", ":; }; f"),
    ] {
        let block = format!("{before}\ncp missing copy\n{after}\ngit status");
        let ran = root(&block, &format!("{PASTE}{CHECK}"))
            .json(&["prove"])
            .exits(1);
        assert_eq!(ran.unit("a")["failure"]["faults"][0]["line"], 4, "{before}");
    }
}

#[test]
fn a_runbooks_own_trap_still_works() {
    let block = "trap 'echo \"caught $?\"' ERR\nmkdir d; test $_ = d || exit 9\ngit rm gone";
    let scenario = format!("{PASTE}exit = 128\noutput = '^caught 128$'");
    root(block, &scenario).run(&["run", "a"]).exits(0);
}

#[test]
fn a_unit_can_neither_forge_nor_erase_the_record_of_its_calls() {
    let call = r#"{"Call":{"caller":{"Site":0},"args":["gc"],"status":0,"stderr":"","rejected":false,"printed_expected":false}}"#;
    let files = "for f in \"$HOME\"/../../{control,evidence}/{calls,trace}; do";

    let forge = format!("if false; then git gc; fi\n{files} echo '{call}' >>\"$f\" || :; done");
    let ran = prove(&forge, &format!("{PASTE}{CHECK}"));
    assert_eq!(ran.rows("command"), ["3 unproven"]);

    let erase = format!("false\ngit status\n{files} rm -f \"$f\"; done");
    let ran = prove(&erase, &format!("{PASTE}{CHECK}"));
    assert_eq!(ran.unit("a")["failure"]["faults"][0]["line"], 3);
}

#[test]
fn calls_are_recorded_in_a_work_folder_with_a_long_path() {
    let root = root("git status", &format!("{PASTE}{CHECK}"));
    let long = root.outside(&"long".repeat(if cfg!(target_os = "linux") { 40 } else { 1 }));
    root.run(&["prove", "--work-dir", long.to_str().unwrap()])
        .exits(0);
}

#[test]
fn a_state_that_a_command_lacks_is_not_called_a_rejection() {
    let ran = prove("git cherry -v", &format!("{PASTE}{CHECK}")).exits(1);
    assert_eq!(
        ran.events("command")[0]["reason"],
        "it ran only in units that failed"
    );
}

#[test]
fn a_leftover_outside_the_workspace_kills_no_mutant() {
    let scenario = format!("confine = false\npass-env = ['OUTSIDE']\n{PASTE}{CHECK}");
    let by_the_first_run = "mkdir $OUTSIDE/backup\ngit status";
    let by_a_mutant = "mkdir $OUTSIDE/lock\ngit worktree add -q --detach $OUTSIDE/lock\n\
                       git worktree remove $OUTSIDE/lock\ngit status";

    for block in [by_the_first_run, by_a_mutant] {
        let ran = root(block, &scenario).json(&["prove", "--mutate", "-j1"]);
        let ran = ran.exits(4).says("even without a mutant");
        assert!(ran.events("mutant").is_empty(), "{}", ran.stdout);
    }
}

#[test]
fn an_edit_beside_the_picked_command_is_not_resumed_past() {
    let scenario = format!("{PASTE}only = 'git tag'\nvars = {{ --forse = '--force' }}\n{CHECK}");
    let sound = "git tag --force a\nif true; then :; fi";

    for (old, new) in [("; fi", ""), ("--force", "--forse")] {
        let root = root(sound, &scenario);
        root.run(&["run"]).exits(0);
        root.write("R.md", root.read("R.md").replace(old, new));
        root.run(&["run"]).exits(1);
    }
}

#[test]
fn a_tool_is_a_copy_and_its_neighbours_are_in_the_identity() {
    let root = Sandbox::new();
    let tool = "#!/bin/sh\n. \"$(dirname \"$0\")/$(dirname \"$(readlink \"$0\")\")/lib/say.sh\"\n";
    root.write("scripts/tool", tool)
        .write("scripts/lib/say.sh", "echo restored");
    root.sh("chmod +x scripts/tool");
    root.scenario(
        "a",
        "tools = ['scripts/tool']\n[[step]]\nrun = 'tool; echo : >\"$(command -v tool)\"'\noutput = 'restored'",
    );

    root.run(&["run"]).exits(0);
    assert_eq!(root.read("scripts/tool"), tool);

    root.write("scripts/lib/say.sh", "echo broken");
    assert_snapshot!(root.run(&["checkpoint", "why", "a"]).transcript(), @r"
    a would run: its inputs have changed since its last pass
      tools: scripts/lib/say.sh changed
    ");

    root.run(&["run"]).exits(1);
}

#[test]
fn a_tool_that_is_named_through_a_link_replays_from_its_bundle() {
    let root = Sandbox::new();
    root.write(
        "package/main.sh",
        "#!/bin/sh\necho from the package; exit 7",
    );
    root.sh("chmod +x package/main.sh; mkdir bin; ln -s ../package/main.sh bin/tool");
    root.scenario("a", "tools = ['bin/tool']\n[[step]]\nrun = 'tool'");

    let bundle = root.json(&["run"]).exits(1).unit("a")["bundle"].clone();
    root.sh("rm -r package bin");
    assert_snapshot!(root.run(&["replay", bundle.as_str().unwrap()]).exits(1).transcript(), @r"
    [samrun] step step-1
    from the package
    [samrun] attempt 1 failed with step.failed: the step `step-1` exited with status 7
    [samrun] failed with step.failed: the step `step-1` exited with status 7
    failed  a ([SECONDS])
      scenarios/a.toml:3: step.failed: the step `step-1` exited with status 7
      command:
        | tool
      hint: with no `fixture`, steps start in an empty repository; to run them in your own checkout, add `checkout = true`
    ");
}

#[test]
fn a_script_that_wraps_git_is_in_the_identity() {
    let root = root("git status", &format!("{PASTE}{CHECK}"));
    let sound = root.other_git("sound", "2.40.0", "");
    let broken = root.other_git("broken", "2.40.0", "[ $1 != status ] || exit 1");

    root.run(&["run", "--git", &sound]).exits(0);
    root.run(&["run", "--git", &broken]).exits(1);
}

#[test]
fn a_pass_of_the_first_release_is_kept_and_never_resumed() {
    let root = root("git status", &format!("{PASTE}[expect]\ncheck = 'false'"));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros();
    let pass = format!(
        r#"{{"name":"a","identity":"{}","time":{now},"git":"2.47.3","duration_ms":9,"flaky":false,
            "parts":{{"scenario":"0"}},"commands":[{{"step":0,"site":0,"proves":true}}]}}"#,
        "0".repeat(64)
    );
    root.write(
        "_build/checkpoint.json",
        format!(r#"{{"version":1,"units":[{pass}]}}"#),
    );

    assert_eq!(root.json(&["run"]).exits(1).rows("command"), ["3 failed"]);
    assert_eq!(root.checkpointed(), ["a"]);
}

#[test]
fn a_character_that_only_looks_like_toml_is_named() {
    for (line, name) in [
        ("description =\u{a0}'x'", "a no-break space (U+00A0)"),
        ("description = “x”", "a typographic quote (U+201C)"),
    ] {
        let ran = root("git status", &format!("{line}\n{PASTE}")).run(&["run"]);
        ran.exits(2).says("scenarios/a.toml:1").says(name);
    }
}
