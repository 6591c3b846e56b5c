//! `replay --scenario`

use super::support::{BUNDLE, pipeline};
use crate::common::Sandbox;
use insta::assert_snapshot;

fn colleague_with_a_bundle() -> Sandbox {
    let second = "echo 2 > two; echo 'try later'; exit $((6 + SAMRUN_ATTEMPT))";
    let keys = "classify = [{ exit = 7, code = 'coding_cli.generation_failed' }]\ngate.commands = ['true']";
    let text = pipeline(keys, &[("one", "echo 1 > one"), ("two", second)]);

    let sandbox = Sandbox::repo();
    sandbox.fail_and_bundle(&text, "rolled-back");
    sandbox.colleague()
}

#[test]
fn the_scenario_passes_and_fails_once_the_rules_change() {
    let root = colleague_with_a_bundle();
    let defaults = "prepare = 'false'\nretry = { extra-attempts = 0, on = ['other'] }\ngate.commands = ['false']";
    root.write("samrun.toml", defaults);
    let made = root.run(&["replay", BUNDLE, "--scenario", "real/overload"]);
    assert_snapshot!(made.exits(0).transcript(), @r"
    wrote fixtures/real/overload
    wrote fixtures/real/overload.sh
    wrote fixtures/real/overload.attempts
    wrote scenarios/real/overload.toml
    passed  real::overload ([SECONDS])
    ");

    assert_snapshot!(root.read("scenarios/real/overload.toml"), @r##"
    description = "The phase `work` of the pipeline `pipeline`, as it really failed"
    fixture = "real/overload"
    inputs = ["fixtures/real/overload.attempts/**"]
    confine = "if-possible"
    timeout = "15m"
    inherit = false

    [retry]
    backoff = "1ms"
    max-wait = "1ms"

    [[classify]]
    exit = 7
    code = "coding_cli.generation_failed"

    [gate]
    commands = ["""
    . "$SAMRUN_INPUTS/fixtures/real/overload.attempts/play.sh"; play_gate
    # In place of: true"""]

    [[phase]]
    id = "work"

    [[phase.task]]
    id = "one"
    run = """
    # In place of: echo one >> "$HOME/calls"
    # echo 1 > one
    . "$SAMRUN_INPUTS/fixtures/real/overload.attempts/play.sh"
    case "$SAMRUN_ATTEMPT" in
      1) play 1 ;; # committed
      *) unrecorded ;;
    esac
    """

    [[phase.task]]
    id = "two"
    run = """
    # In place of: echo two >> "$HOME/calls"
    # echo 2 > two; echo 'try later'; exit $((6 + SAMRUN_ATTEMPT))
    . "$SAMRUN_INPUTS/fixtures/real/overload.attempts/play.sh"
    case "$SAMRUN_ATTEMPT" in
      1) play 2 ;; # coding_cli.generation_failed
      2) play 3 ;; # task.failed
      *) unrecorded ;;
    esac
    """

    [expect]
    outcome = "rolled-back"
    code = "task.failed"

    [expect.attempts]
    one = 1
    two = 2
    "##);
    root.sh(&format!("rm {BUNDLE}"));
    assert_eq!(root.json(&["run"]).exits(0).summary()["passed"], 1);

    root.sh("sed -i.old 's/^exit = 7/exit = 9/' scenarios/real/overload.toml");
    assert_snapshot!(root.run(&["run"]).exits(1).transcript(), @r"
    failed  real::overload ([SECONDS])
      scenarios/real/overload.toml:55: expect.failed: `two` had 1 attempt, not 2
      log: _build/samrun/runs/[RUN]/real.overload-[ID].log
      replay: samrun replay _build/samrun/runs/[RUN]/real.overload-[ID].samrun.tar.gz

    failed: real::overload, with expect.failed
    not ok: 1 unit, 1 failed in [SECONDS]
    ");
}

#[test]
fn nothing_is_overwritten() {
    let root = colleague_with_a_bundle();
    let taken = [
        "scenarios/a.toml",
        "fixtures/b/file",
        "fixtures/c.sh",
        "fixtures/d.bundle",
        "fixtures/e.attempts",
    ];
    for file in taken {
        root.write(file, "mine");
    }
    let before = root.sh("find . | sort");

    for name in ["a", "b", "c", "d", "e"] {
        let refused = root.run(&["replay", BUNDLE, "--scenario", name]);
        refused.exits(2).says("is there already");
    }
    for name in ["../up", "/top", "a b", "*", ""] {
        let refused = root.run(&["replay", BUNDLE, "--scenario", name]);
        refused.exits(2).says("cannot name a scenario");
    }
    assert_eq!(root.sh("find . | sort"), before);
}

#[test]
fn running_a_kept_scenario_leaves_nothing_of_build_to_commit() {
    let sandbox = Sandbox::repo();
    sandbox.fail_and_bundle(&pipeline("", &[("one", "exit 1")]), "rolled-back");
    sandbox.sh(&format!("samrun replay {BUNDLE} --scenario kept"));

    for command in ["run kept", "checkpoint clear"] {
        sandbox.sh(&format!("rm -rf _build; samrun {command}; git add -A"));
        assert_eq!(sandbox.sh("git ls-files _build"), "", "{command}");
    }
}
