//! `samrun gate`, and the gate's commands.

mod checkout;
mod verdicts;

use super::state::State;
use crate::common::{Sandbox, wait_until};
use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process_group};

const GOOD: &str = "---\nname: x\ndescription: Does x\n---\nBody\n";
const BAD: &str = "---\nname: x\n---\nBody\n";
const HOOK: &str =
    "printf '#!/bin/sh\nexec samrun gate' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";

/// A repository whose gate has this command.
fn gated(command: &str) -> Sandbox {
    let repo = Sandbox::repo();
    repo.write(
        "samrun.toml",
        format!("[gate]\ncommands = ['''{command} ''']\n"),
    );
    repo.sh("git add .; git commit -qm gate");
    repo
}

fn paths(repo: &Sandbox, script: &str, exit: i32) -> Vec<String> {
    let findings = repo
        .try_sh(&format!("{script} --format json"))
        .exits(exit)
        .events("finding");
    findings
        .iter()
        .map(|finding| finding["path"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn it_judges_what_will_be_committed() {
    let repo = Sandbox::repo();
    repo.write("x/SKILL.md", BAD).sh("git add .");
    repo.write("x/SKILL.md", GOOD);
    assert_eq!(paths(&repo, "cd x; samrun gate", 1), ["x/SKILL.md"]);
    repo.sh("samrun gate x; git add .");
    repo.write("x/SKILL.md", BAD)
        .sh(": > promised.md; git add -N promised.md; samrun gate");
}

#[test]
fn files_as_people_save_them() {
    let repo = Sandbox::new();
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    repo.write("good/SKILL.md", saved(GOOD))
        .write("bad/SKILL.md", saved(BAD));
    repo.write("folded/SKILL.md", GOOD.replace("Does x", ">\n  Does x"));
    assert_eq!(paths(&repo, "samrun gate .", 1), ["bad/SKILL.md"]);
    repo.write("quote/SKILL.md", GOOD.replace("Does x", "Use when: x"));
    let finding = &repo.json(&["gate", "quote"]).exits(0).events("finding")[0];
    assert_eq!(
        (&finding["severity"], &finding["line"]),
        (&"warning".into(), &3.into())
    );
    assert!(finding["fix"].as_str().unwrap().contains("Use when: x"));
}

#[test]
fn a_folder_leaves_out_what_git_ignores_unless_it_is_named() {
    let repo = Sandbox::repo();
    repo.write(".gitignore", "vendor/\n")
        .write("vendor/SKILL.md", BAD)
        .write("a/SKILL.md", BAD);
    assert_eq!(paths(&repo, "samrun gate . a/SKILL.md", 1), ["a/SKILL.md"]);
    assert_eq!(paths(&repo, "samrun gate vendor", 1), ["vendor/SKILL.md"]);
    repo.run(&["gate", "missing"]).exits(2).says("missing");
}

#[test]
fn a_folder_includes_the_repositories_inside_it() {
    let repo = Sandbox::repo();
    repo.write("inner/SKILL.md", BAD).sh("git init -q inner");
    assert_eq!(paths(&repo, "samrun gate .", 1), ["inner/SKILL.md"]);
}

#[test]
fn a_path_that_cannot_be_judged_does_not_pass() {
    let repo = Sandbox::new();
    let ran = repo.try_sh("mkfifo pipe.md; samrun gate pipe.md").exits(2);
    assert_snapshot!(ran.transcript(), @"error: pipe.md is neither a file nor a folder");
    assert_snapshot!(repo.run(&["gate"]).exits(2).transcript(), @r"
    error: [OUTSIDE]/my prøject is not in a git work tree
    hint: go to one, or name it with --repo DIR
    ");

    repo.write("text.md", BAD)
        .sh("mkdir x; ln -s ../text.md x/SKILL.md");
    assert_eq!(paths(&repo, "samrun gate x/SKILL.md", 1), ["x/SKILL.md"]);
}

#[test]
fn as_a_hook_it_sees_each_kind_of_commit() {
    let repo = Sandbox::new();
    repo.write("SKILL.md", BAD)
        .sh(&format!("git init -q; {HOOK}; git add ."));
    assert_snapshot!(repo.try_sh("git commit -m first").exits(1).transcript(), @r"
    SKILL.md:1: error: the required field `description` is missing or empty (required-field)
      fix: give `description` a value
    gate failed: 1 error, 0 warnings
    ");

    repo.write("SKILL.md", GOOD)
        .sh("git commit -qam first; git worktree add -q ../side");
    repo.write("SKILL.md", BAD).write("../side/SKILL.md", BAD);
    for commit in [
        "git commit -am bad",
        "git commit -m bad SKILL.md",
        "cd ../side; git commit -am bad",
    ] {
        repo.try_sh(commit).exits(1).says("SKILL.md");
    }
    repo.sh(
        "git add .; echo more >> README.md; git add README.md; git commit -qm readme README.md",
    );
}

#[test]
fn commands_see_what_is_staged_and_never_alter_the_work_tree() {
    let repo = Sandbox::repo();
    let command = "grep -x staged README.md; rm README.md; echo x > junk; git add -A; git stash -q";
    repo.write("samrun.toml", format!("[gate]\ncommands = ['{command}']\n"));
    repo.sh(&format!(
        "{HOOK}; echo staged > README.md; git add README.md; echo later > README.md"
    ));
    let before = State::of(&repo);
    repo.run(&["gate"]).exits(0);
    assert_snapshot!(repo.run(&["gate", "README.md"]).exits(1).transcript(), @r"
    a gate command failed: `grep -x staged README.md; rm README.md; echo x > junk; git add -A; git stash -q` exited with status 1
    gate failed: 0 errors, 0 warnings
    ");

    before.holds_in(&repo);
    repo.sh(
        "git commit -qm staged; git worktree add -q ../side HEAD~; cp samrun.toml ../side
             cd ../side; echo staged > README.md; git commit -qam staged; test -e README.md",
    );
    assert_eq!(
        repo.sh("git stash list; git show HEAD:README.md; cat README.md; ls -A ../tmp"),
        "staged\nlater"
    );
}

#[test]
fn ctrl_c_during_a_command_leaves_a_half_staged_file_as_it_was() {
    for args in [&["gate"][..], &["phase", "commit", "one"]] {
        let repo = Sandbox::repo();
        repo.write(
            "samrun.toml",
            "[gate]\ncommands = ['touch $OUTSIDE/running; sleep 600']\n",
        );
        repo.sh(
            "echo staged > README.md; git add README.md; echo later > README.md
                 samrun phase begin work; echo task > task",
        );
        let before = State::of(&repo);
        let mut child = repo.spawn(args);
        wait_until("the command runs", || repo.outside("running").exists());
        kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        before.holds_in(&repo);
        assert_eq!(repo.sh("ls -A ../tmp"), "");
    }
}
