//! A change reruns exactly the units that use it, and `checkpoint why` names it.

use super::support::PASSES;
use crate::common::Sandbox;

fn passed_root() -> Sandbox {
    let root = Sandbox::new();
    root.write("fixtures/f/a", "a")
        .write("data/in", "in")
        .write("bin/tool", "true")
        .sh("chmod +x bin/tool");
    root.write(
        "R.md",
        "# Look\n\nProse.\n\n```sh\ngit status --short\n```\n",
    );
    root.write("samrun.toml", "docs = ['R.md']");
    root.write(
        "fixtures/hazards/own.toml",
        "description = 'Own'\ntier = 'T-2'\nbefore = 'true'\n",
    );
    for (name, key) in [
        ("plain", ""),
        ("fixture", "fixture = 'f'"),
        ("input", "inputs = ['data/**']"),
        ("tool", "tools = ['bin/tool']"),
        ("variable", "pass-env = ['MODE']\nsecret-env = ['TOKEN']"),
    ] {
        root.scenario(name, format!("{key}\n{PASSES}"));
    }
    root.scenario(
        "doc",
        "expect.check = 'test -d .git'\n[[step]]\ndoc = 'R.md#look'",
    );
    root.scenario("hazard", "hazards = ['own']\n[[step]]\nhazard = 'before'");
    root.run(&["run"]).exits(0).says("7 passed");
    root
}

#[test]
fn each_change_reruns_only_its_unit() {
    let root = passed_root();
    for (change, unit, why) in [
        (
            "printf b >fixtures/f/a",
            "fixture",
            "fixture: fixtures/f/a changed",
        ),
        (
            "chmod +x fixtures/f/a",
            "fixture",
            "fixture: fixtures/f/a changed",
        ),
        (
            "echo true >fixtures/f.sh",
            "fixture",
            "fixture: fixtures/f.sh added",
        ),
        ("echo >>data/in", "input", "inputs: data/in changed"),
        ("chmod +x data/in", "input", "inputs: data/in changed"),
        ("mv data/in data/out", "input", "inputs: data/in removed"),
        ("echo >>bin/tool", "tool", "tools: bin/tool changed"),
        ("export MODE=", "variable", "pass-env: MODE added"),
        ("export MODE=b", "variable", "pass-env: MODE changed"),
        (
            "echo 'timeout = \"9s\"' >>scenarios/plain.toml",
            "plain",
            "scenario: scenarios/plain.toml changed",
        ),
        (
            "sed s/--short/-s/ R.md >x; mv x R.md",
            "doc",
            "document: R.md#look (step-1) changed",
        ),
        (
            "echo 'during = \"true\"' >>fixtures/hazards/own.toml",
            "hazard::own",
            "hazard: fixtures/hazards/own.toml changed",
        ),
    ] {
        let ran = root.json_sh(&format!(
            "{change}; samrun checkpoint why {unit} >&2; samrun run"
        ));
        assert_eq!(ran.exits(0).says(why).with("passed"), [unit], "{change}");
    }
}

#[test]
fn times_places_prose_and_secrets_rerun_nothing() {
    let root = passed_root();
    let ran = root.json_sh(
        "touch -t 203001010000 fixtures/f/a data/in bin/tool scenarios/*; chmod go-r data/in
         echo '# a comment' | cat - scenarios/plain.toml >x; mv x scenarios/plain.toml
         printf 'More prose.\\n\\n' | cat - R.md >x; mv x R.md
         cp -R . ../moved; cd ../moved/data; TOKEN=another-secret samrun run",
    );
    let ran = ran.exits(0);
    assert_eq!(
        (ran.with("resumed").len(), ran.rows("command")),
        (7, vec!["8 proven".into()])
    );
}

#[test]
fn a_misspelt_flag_or_an_added_command_fails_the_run_on_its_line() {
    let root = passed_root();
    let sound = root.read("R.md");
    root.write("R.md", sound.replace("--short", "--shrot"));
    root.run(&["run"])
        .exits(1)
        .says("R.md:6: git rejected it")
        .says("shrot");
    root.write("R.md", sound + "\nThen run `git stash list`.\n");
    let ran = root.json(&["run"]).exits(1);
    assert_eq!(ran.rows("command"), ["6 proven", "9 unproven"]);
}

#[test]
fn queries_write_nothing() {
    let root = passed_root();
    let state = "find . -type f -exec cksum {} + | sort";
    let before = root.write("data/in", "edited").sh(state);
    root.sh(
        "samrun list; samrun list --hazards; samrun checkpoint why input; samrun checkpoint show
             samrun prove --list; samrun replay input",
    );
    assert_eq!(root.sh(state), before);
    assert_eq!(root.json(&["run"]).with("passed"), ["input"]);
}

#[test]
fn what_is_hashed_is_what_runs_when_files_change_mid_run() {
    let root = Sandbox::new();
    root.write("fixtures/f/a", "old")
        .write("in", "old")
        .write("tool", "true")
        .sh("chmod +x tool");
    let edit = "cd $OUTSIDE/my*; printf new | tee in fixtures/f/a; echo >>tool";
    root.scenario(
        "a",
        format!("pass-env = ['OUTSIDE']\n[[step]]\nrun = '{edit}'"),
    );
    root.scenario(
        "b",
        "fixture = 'f'\ninputs = ['in']\n[[step]]\nrun = 'test $(cat a \"$SAMRUN_INPUTS/in\") = oldold'",
    );
    root.scenario("c", format!("tools = ['./tool']\n{PASSES}"));
    root.run(&["run", "-j1"])
        .exits(0)
        .says("changed during the run");
    assert_eq!(root.checkpointed(), ["a", "b"]);
    assert_eq!(root.json(&["run"]).exits(1).with("failed"), ["b"]);
}
