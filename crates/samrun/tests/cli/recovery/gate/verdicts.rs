//! One verdict, however a change reaches the gate.

use super::{BAD, gated};
use crate::common::Sandbox;
use insta::assert_snapshot;

const CONFLICT: &str = r"printf '\n<<<<<<< ours\n=======\n>>>>>>> theirs\n'";
const LONG: &str = "head -c 17000000 /dev/zero | tr '\\0' x | fold -w 4000";

/// The exits by folder, under the pre-commit framework, staged, and in a task's commit.
fn exits(repo: &Sandbox, change: &str) -> [i32; 4] {
    repo.sh(&format!("samrun phase begin work; {change}"));
    [
        "samrun gate .",
        "git add -A; git diff --cached -z --name-only --diff-filter=d > ../names
         names=(); while IFS= read -rd '' name; do names+=(\"$name\"); done < ../names
         samrun gate --pre-commit -- \"${names[@]}\"",
        "samrun gate",
        "samrun phase commit one",
    ]
    .map(|script| repo.try_sh(script).status)
}

#[test]
fn each_way_in_gives_the_same() {
    let inherited = format!("for name in -n $'two\\nlines'; do {CONFLICT} >> ./\"$name\"; done");
    let filter = "git config filter.strip.clean 'sed /^[^a-z]/d'; echo 'x filter=strip' > .git/info/attributes";
    for (setup, change, exit) in [
        ("true", format!("{{ {LONG}; {CONFLICT}; }} > big.txt"), 1),
        ("true", format!("{LONG} > big.txt"), 0),
        ("true", format!("{LONG} > big.md"), 1),
        ("true", inherited.clone(), 1),
        (&inherited, "echo more | tee -a ./-n two*".to_owned(), 0),
        ("true", "rm README.md".to_owned(), 1),
        ("echo x > other", "rm other".to_owned(), 0),
        (filter, format!("{{ echo text; {CONFLICT}; }} > x"), 0),
    ] {
        let repo = gated("test -e README.md");
        repo.sh(&format!(
            "{setup}; git add -A; git commit -q --allow-empty -m setup"
        ));
        assert_eq!(exits(&repo, &change), [exit; 4], "{change}");
    }
}

#[test]
fn ignored_paths_are_passed_over_and_no_others() {
    for (path, exit) in [
        ("tests/data/x/SKILL.md", 0),
        ("a/bad/SKILL.md", 0),
        ("a/SKILL.md", 1),
    ] {
        let repo = Sandbox::repo();
        repo.write("samrun.toml", "[gate]\nignore = ['tests/data/', 'bad']\n");
        repo.write("../skill", BAD)
            .sh("git add .; git commit -qm gate");
        let change = format!("mkdir -p $(dirname {path}); cp ../skill {path}");
        assert_eq!(exits(&repo, &change), [exit; 4], "{path}");
    }
}

#[test]
fn a_deleted_file_can_be_named() {
    let repo = gated("test -e README.md");
    repo.sh("rm README.md");
    assert_snapshot!(repo.run(&["gate", "README.md"]).exits(1).transcript(), @r"
    a gate command failed: `test -e README.md` exited with status 1
    gate failed: 0 errors, 0 warnings
    ");
}

#[test]
fn a_file_is_an_agent_by_what_is_committed_beside_it() {
    let repo = Sandbox::repo();
    repo.write("kit/agents/a.md", BAD)
        .write("kit/plugin.json", r#"{"name": "kit"}"#);
    repo.sh("git add kit/agents; samrun gate");
    let ran = repo
        .try_sh("git add kit; rm kit/plugin.json; samrun gate")
        .exits(1);
    assert_snapshot!(ran.transcript(), @r"
    kit/agents/a.md:1: error: the required field `description` is missing or empty (required-field)
      fix: give `description` a value
    gate failed: 1 error, 0 warnings
    ");
}

#[test]
fn a_task_cannot_choose_its_own_gate() {
    for change in ["rm samrun.toml", "echo '# none' > samrun.toml"] {
        let repo = gated("false");
        repo.sh(&format!("samrun phase begin work; {change}"));
        repo.run(&["phase", "commit", "one"])
            .exits(1)
            .says("gate.failed");
    }
}

#[test]
fn the_batches_of_one_commit_run_the_commands_once() {
    let repo = gated("echo ran >> $OUTSIDE/runs; false");
    let batches = "for file in a b c; do samrun gate --pre-commit -- $file || echo failed; done";
    let said = repo.sh(&format!(
        "echo x | tee a b c; git add .; {batches}; {batches}"
    ));
    assert_eq!(said.lines().filter(|line| *line == "failed").count(), 6);
    assert_eq!(repo.read("../runs"), "ran\nran\n");
}

#[test]
fn an_object_that_cannot_be_read_does_not_pass() {
    let repo = Sandbox::repo();
    repo.sh("echo x > x; git add x; rm -f x .git/objects/$(git rev-parse :x | sed 's|..|&/|')");
    let ran = repo.run(&["gate"]).exits(4);
    assert_snapshot!(ran.transcript(), @"error: cannot read x: git cannot read the object [ID]");
}
