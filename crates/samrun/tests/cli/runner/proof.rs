//! The status of each command of a document.

use super::support::text;
use crate::common::Sandbox;
use insta::assert_snapshot;

const PASTE: &str = "expect.check = 'test -d .git'\n[[step]]\ndoc = 'R.md#a'\n";

/// A root whose one scenario pastes a block. Its first line is the document's third.
fn with_block(block: &str) -> Sandbox {
    let root = Sandbox::new();
    root.write("samrun.toml", "docs = ['R.md']\n")
        .write("R.md", format!("# A\n```sh\n{block}\n```\n"));
    root.scenario("a", PASTE);
    root
}

#[test]
fn each_status_of_the_table() {
    let root = Sandbox::new();
    root.write(
        "R.md",
        "# A\n```sh\ngit status -s\nif false; then git gc; fi\ngit cat-file -e HEAD:x || true\n```\n\
         Run `git status -s` again.\nThe `git status` command looks.\nThe `git revert` command undoes.\n\
         Pick with `git add -p`.\n\
         # Foretold\n`git show nothing`\n# Unworded\n`git show nobody`\n# Unchecked\n`git log -1`\n\
         # Failing\n`git log -2`\n# Rejected\n```sh\ngit log --onelin || true\n```\n",
    );
    root.write(
        "samrun.toml",
        "[[waive]]\ndoc = 'R.md'\ncommand = 'git add -p'\nreason = 'interactive'",
    );
    root.scenario("a", PASTE)
        .scenario("unrelated", "[[step]]\nrun = 'false'");
    for (name, expect, keys) in [
        (
            "foretold",
            "",
            "only = 'git'\nexit = 128\noutput = 'unknown revision'",
        ),
        (
            "unworded",
            "expect.check = 'test -d .git'",
            "only = 'git'\nexit = 128",
        ),
        ("unchecked", "", "only = 'git'"),
        ("failing", "expect.check = 'false'", "only = 'git'"),
        ("rejected", "expect.check = 'test -d .git'", ""),
    ] {
        root.scenario(
            name,
            format!("{expect}\n[[step]]\ndoc = 'R.md#{name}'\n{keys}"),
        );
    }
    let expected = "3 proven, 4 unproven, 5 unproven, 7 proven, 8 mentioned, 9 unproven, 10 waived, \
                    12 proven, 14 unproven, 16 unproven, 18 failed, 21 failed";
    for passing in ["passed", "resumed"] {
        let ran = root
            .json(&["prove", "R.md"])
            .exits(1)
            .says("its block is used, but no unit reached it");
        assert_eq!(ran.rows("command").join(", "), expected);
        assert_eq!(
            ran.with(passing),
            ["a", "foretold", "unchecked", "unworded"]
        );
        assert_eq!(
            ["commands", "proven", "waived", "failed"].map(|key| ran.summary()[key].clone()),
            [11, 3, 1, 2]
        );
    }
}

#[test]
fn a_call_that_was_not_extracted_fails_the_proof() {
    let real = Sandbox::new().sh("command -v git");
    for hidden in [
        "g=git; eval \"$g tag hidden\"".to_owned(),
        "g=git; sh -c \"$g tag hidden\"".to_owned(),
        format!("g={real}; $g tag hidden"),
    ] {
        let root = with_block(&format!("git status\n{hidden}"));
        root.run(&["prove"])
            .exits(1)
            .says("`git tag hidden` ran, but is not a command that samrun found");
    }
    for quoted in [
        "eval 'git tag hidden'",
        "sh -c 'git tag hidden'",
        &format!("{real} tag hidden"),
    ] {
        let ran = with_block(&format!("git status\n{quoted}")).json(&["prove"]);
        let counted = ran.rows("command") == ["3 proven", "4 proven"];
        assert_eq!(ran.status, i32::from(!counted), "{quoted}: {}", ran.stdout);
    }
}

#[test]
fn what_git_itself_starts_is_not_the_documents() {
    let hook =
        "printf '#!/bin/sh\\n%s tag hooked\\n' git >.git/hooks/post-commit; chmod +x .git/hooks/*";
    let root = with_block(&format!(
        "{hook}\ngit commit --allow-empty -m x\ngit rev-parse hooked"
    ));
    assert_eq!(
        root.json(&["prove"]).exits(0).rows("command"),
        ["4 proven", "5 proven"]
    );
}

#[test]
fn a_failure_that_nothing_tests_fails_the_step() {
    for line in [
        "cat >/dev/null\nfalse",
        "\ngit show nothing",
        "\nexport x=$(git show nothing)",
        "\ngit show nothing | cat",
        "f() {\ngit show nothing\n:\n}; f",
        "(\ngit show nothing\n:\n)",
        "\ngit rev-parse --show-toplevle",
    ] {
        let ran = with_block(&format!("{line}\ngit status"))
            .json(&["prove"])
            .exits(1);
        assert_eq!(ran.unit("a")["failure"]["faults"][0]["line"], 4, "{line}");
    }
}

#[test]
fn fences_in_lists_and_quotes_loops_and_heredocs_run_as_written() {
    let root = with_block("");
    root.write(
        "R.md",
        "# A\n\n1. First:\n\n   ```sh\n   for name in a b; do\n     git tag \"$name\"\n   done\n   ```\n\n\
         > ```sh\n> git commit --allow-empty -F - <<EOF\n> git is in the message\n> EOF\n> ```\n",
    );
    let check = "git rev-parse a b; test \"$(git log -1 --format=%s)\" = \"git is in the message\"";
    root.scenario("a", PASTE.replace("test -d .git", check));
    assert_eq!(
        root.json(&["prove"]).exits(0).rows("command"),
        ["7 proven", "12 proven"]
    );
}

#[test]
fn no_command_hides_in_a_mistagged_or_broken_block() {
    let root = with_block("git status");
    root.write(
        "R.md",
        root.read("R.md") + "# B\n```bsah\ngit gc\n```\n```sh\nif git log; then\n```\n",
    );
    let ran = root.json(&["prove"]).exits(1).says("cannot be parsed");
    assert_eq!(
        ran.rows("command"),
        ["3 proven", "7 unproven", "10 unproven"]
    );
}

#[test]
fn a_document_without_commands_is_an_error_and_listing_needs_no_root() {
    assert_snapshot!(with_block("echo nothing").run(&["prove"]).exits(2).transcript(), @r"
    error: R.md: the document has no git command
    hint: commands are found in fenced and indented blocks and in `inline spans`
    ");

    let folder = Sandbox::new();
    let ran = folder
        .write("R.md", "Run `git log -1`.")
        .run(&["prove", "--list", "R.md"])
        .exits(0);
    assert_snapshot!(ran.transcript(), @r"
    R.md:1: git log -1
    1 command
    ");

    assert_eq!(folder.sh("ls -A"), "R.md");
}

#[test]
fn a_stale_or_vague_waiver_is_bad_input() {
    let root = with_block("git log -1\ngit log -2");
    for (command, complaint) in [("git log -3", "stale"), ("git log", "fits both")] {
        root.write(
            "samrun.toml",
            format!(
                "docs = ['R.md']\nconfine = false\n[[waive]]\ndoc = 'R.md'\ncommand = '{command}'\nreason = 'r'"
            ),
        );
        for verb in ["prove", "run"] {
            root.run(&[verb])
                .exits(2)
                .says("samrun.toml:3:")
                .says(complaint);
        }
    }
}

#[test]
fn a_scaffold_overwrites_nothing_and_proves_nothing() {
    let root = Sandbox::new();
    root.write("R.md", "`git log -1`\n# Undo\n```sh\ngit tag <a name>\n```\nSee `git log -2`.\n# Prose\nOn `git log`.\n# Bare\nThen `git gc` it.\n");
    root.run(&["prove", "R.md", "--scaffold"]).exits(0);
    assert_eq!(root.sh("samrun list"), "r::bare\nr::top\nr::undo");
    assert!(
        root.read("scenarios/r/undo.toml")
            .contains("\"<a name>\" = ")
    );
    assert_eq!(root.json(&["prove"]).exits(1).summary()["proven"], 0);
    root.scenario("r/undo", "# mine")
        .write("samrun.toml", "# mine")
        .run(&["prove", "R.md", "--scaffold"])
        .exits(0);
    assert_eq!(
        root.read("scenarios/r/undo.toml") + &root.read("samrun.toml"),
        "# mine# mine"
    );
}

#[test]
fn mutants_survive_where_no_check_notices_and_leave_the_checkpoint_alone() {
    let root = with_block(
        "git tag kept\ngit status\necho \"$(git rev-parse --git-dir)/x\" >>$OUTSIDE/paths",
    );
    root.scenario(
        "a",
        format!(
            "confine = false\npass-env = ['OUTSIDE']\n{}",
            PASTE.replace("test -d .git", "git rev-parse kept")
        ),
    );
    root.run(&["prove"]).exits(0);
    let before = root.sh("cat _build/checkpoint.*");
    assert_eq!(
        root.json(&["prove", "--mutate"]).exits(1).rows("mutant"),
        ["3 killed", "4 survived", "5 survived"]
    );
    assert_eq!(root.sh("cat _build/checkpoint.*"), before);
    assert_eq!(root.sh("sort -u ../paths"), ".git/x");
}

#[test]
fn a_resumed_unit_that_no_longer_passes_kills_no_mutant() {
    let root = with_block("git status");
    root.scenario(
        "a",
        format!(
            "pass-env = ['OUTSIDE']\n{}",
            PASTE.replace("test -d .git", "test ! -e $OUTSIDE/broken")
        ),
    );
    root.sh("samrun prove; touch ../broken");
    let ran = root
        .json(&["prove", "--mutate"])
        .exits(4)
        .says("even without a mutant");
    assert!(ran.events("mutant").is_empty());
}

#[test]
fn an_interrupted_block_must_end_in_the_same_state() {
    for (block, complaint) in [
        ("git tag -f a\ngit tag -f b", None),
        (
            "git tag -f a\ngit tag b",
            Some("interrupted after 2 git calls"),
        ),
        (
            "git commit --allow-empty -m x",
            Some("the end state is another"),
        ),
    ] {
        let root = with_block(block);
        let ran = root
            .scenario("a", format!("{PASTE}interrupt = true"))
            .run(&["prove"]);
        ran.exits(complaint.is_some().into())
            .says(complaint.unwrap_or("2 of 2 proven"));
    }
}

#[test]
fn a_command_is_proven_only_under_every_git() {
    let root = with_block("git log -1");
    root.write(
        "R.md",
        root.read("R.md") + "# B\n```sh\ngit stash list\n```\n",
    )
    .scenario("b", PASTE.replace("#a", "#b"));
    let old = root.other_git(
        "old",
        "2.30.1",
        "if [ $1 = stash ]; then echo unknown option >&2; exit 129; fi",
    );
    let ran = root
        .json(&["prove", "--git", "git", "--git", &old])
        .exits(1);
    assert_eq!(ran.rows("command"), ["3 proven", "7 failed"]);
    let gits = ran.events("command")[1]["gits"]
        .as_object()
        .unwrap()
        .clone();
    assert_eq!((gits.len(), text(&gits["2.30.1"])), (2, "failed".into()));
    assert_eq!((ran.with("passed").len(), ran.with("failed").len()), (3, 1));
    root.run(&["prove", "--git", "git", "--git", "git"])
        .exits(0)
        .says("the same version")
        .says("2 resumed");
    root.run(&["prove", "--git", "no-such-git"])
        .exits(2)
        .says("no-such-git");
}

#[test]
fn github_gets_an_annotation_on_each_faulty_line() {
    let root = with_block("git log --100%\nfalse && git gc");
    let ran = root
        .try_sh("GITHUB_ACTIONS=true GITHUB_WORKSPACE=$OUTSIDE samrun prove")
        .exits(1);
    let ran =
        ran.says("\n::error file=my prøject/R.md,line=3,title=failed command::git log --100%25");
    ran.says("\n::error file=my prøject/R.md,line=4,title=unproven command::");
    assert!(!root.run(&["prove"]).stdout.contains("::error"));
}
