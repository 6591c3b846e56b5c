//! What `prove` takes from `check`: the scaffold, and `unproven = "check"`.

use super::blocks;
use crate::common::Sandbox;

#[test]
fn a_scaffold_runs_at_once_and_lacks_only_its_assertions() {
    let root = Sandbox::new();
    let undo =
        blocks(&["git reset --hard <sha>\ngit checkout -b <name>\ngit push -u origin <name>"]);
    let rest = blocks(&[
        "git add -p notes.md\ngit commit",
        "git rebase --continue",
        "git clone https://host.example/app.git",
        "git branch -d old\ngit checkout old",
    ]);
    root.write(
        "R.md",
        format!("# Undo\n{undo}# Rest\n{rest}Then `git revert 1a2b3c4`.\n"),
    );

    root.run(&["prove", "R.md", "--scaffold"]).exits(0);
    assert!(
        root.read("samrun.toml")
            .contains("confine = \"if-possible\"")
    );
    let summary = root.json(&["prove"]).exits(1).summary();
    assert_eq!(
        (&summary["failed"], &summary["proven"]),
        (&0.into(), &0.into())
    );

    root.sh("for file in scenarios/r/*; do printf '[expect]\\ncheck = \"git rev-parse HEAD\"\\n' >> $file; done");
    assert_eq!(root.json(&["prove"]).exits(0).summary()["proven"], 10);
}

#[test]
fn a_scaffold_pastes_only_what_check_ran() {
    let root = Sandbox::new();
    root.write(
        "R.md",
        blocks(&["npm install\ngit status\ngit config --system --list"]),
    );
    root.run(&["prove", "R.md", "--scaffold"]).exits(0);

    let scenario = root.read("scenarios/r/top.toml");
    assert_eq!(scenario.matches("[[step]]").count(), 1, "{scenario}");
    assert!(scenario.contains("only = \"git status\""), "{scenario}");
    assert!(
        scenario.contains("# line 4: git config --system --list: it uses"),
        "{scenario}"
    );
}

#[test]
fn a_command_that_no_scenario_reaches_fails_a_proof_only_if_it_is_broken() {
    let root = Sandbox::new();
    root.write(
        "samrun.toml",
        "docs = ['R.md']\nunproven = 'check'\nconfine = 'if-possible'\n",
    );
    root.write("R.md", blocks(&["git merge <branch>", "git made-up"]));
    assert_eq!(root.json(&["prove"]).exits(0).summary()["proven"], 0);

    root.write(
        "R.md",
        blocks(&["git merge <branch>", "git merge --sqaush x"]),
    );
    root.run(&["prove"]).exits(1).says("--sqaush");
}
