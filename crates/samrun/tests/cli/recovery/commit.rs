//! `samrun phase commit`

mod as_git;
mod hooks;
mod layouts;
mod left_out;
mod races;
mod settings;

use super::state::State;
use crate::common::{Ran, Sandbox, say_skipped};
use insta::assert_snapshot;

const NOTES: &str = "seq 20 > notes; git add notes; git commit -qm notes";
const COMMITTED: &str = "git show --format= --name-status --no-renames";

fn commit(repo: &Sandbox, task: &str) -> Ran {
    repo.sh(task);
    repo.json(&["phase", "commit", "one"])
}

fn hook(name: &str, script: &str) -> String {
    format!("printf '#!/bin/sh\n%s\n' '{script}' > .git/hooks/{name}; chmod +x .git/hooks/{name}")
}

/// Whether git accepts the command. If not, the test says that it is skipped.
fn git_can(script: &str) -> bool {
    let can = Sandbox::repo().try_sh(script).status == 0;
    if !can {
        say_skipped(format!("this git fails `{script}`"));
    }
    can
}

#[test]
fn the_users_work_stays_out_whatever_the_task_staged_or_committed() {
    for habit in [
        "true",
        "git add -A",
        "git add -A; git commit -qm a; git commit -q --allow-empty -m b",
    ] {
        let (repo, baseline) = Sandbox::begun(&format!(
            "{NOTES}; echo edit >> notes; echo one > staged; git add staged; echo two > staged
             echo draft > draft; echo plan > plan; git add -N plan"
        ));
        let status = repo.sh("git status --porcelain");
        commit(&repo, &format!("echo task > task; rm README.md; {habit}")).exits(0);
        assert_eq!(repo.sh(COMMITTED), "D\tREADME.md\nA\ttask");
        assert_eq!(repo.sh("git status --porcelain"), status);
        assert_eq!(
            repo.sh("git rev-list --count HEAD; git show :staged"),
            "3\none"
        );
        repo.sh("echo more > more; samrun phase commit two");
        assert_eq!(
            (repo.sh(COMMITTED), repo.sh("git status --porcelain")),
            ("A\tmore".into(), status)
        );
        repo.roll_back().exits(0);
        baseline.holds_in(&repo);
    }
}

#[test]
fn edits_within_one_file_are_told_apart() {
    let (repo, _) = Sandbox::begun(&format!(
        "{NOTES}; {{ echo staged; seq 20; }} > notes; git add notes
         {{ echo staged; seq 10; echo unstaged; seq 11 20; }} > notes"
    ));
    commit(&repo, "echo task >> notes").exits(0);
    let added = |command: &str| repo.sh(&format!("git {command} | grep '^[+-][^+-]'"));
    assert_eq!(
        [added("show"), added("diff --cached"), added("diff")],
        ["+task", "+staged", "+unstaged"]
    );
}

#[test]
fn hidden_edits_stay_out_and_stay_hidden() {
    for (flag, tag) in [("--assume-unchanged", "h"), ("--skip-worktree", "S")] {
        let (repo, _) = Sandbox::begun(&format!(
            "{NOTES}; git update-index {flag} notes; {{ echo mine; seq 20; }} > notes"
        ));
        commit(&repo, "echo task >> notes").exits(0);
        assert_eq!(
            repo.sh("git show | grep '^[+-][^+-]'; git ls-files -v notes"),
            format!("+task\n{tag} notes")
        );
    }
}

#[test]
fn a_staged_file_with_hidden_edits_does_not_stop_another_files_commit() {
    for (flag, tag) in [("--assume-unchanged", "h"), ("--skip-worktree", "S")] {
        let (repo, _) = Sandbox::begun(&format!(
            "echo staged > mine; git add mine; git update-index {flag} mine; echo hidden >> mine"
        ));
        commit(&repo, "echo task > task").exits(0);
        assert_eq!(
            repo.sh(
                "git show --name-only --format=; git ls-files -v mine; git show :mine; cat mine"
            ),
            format!("task\n{tag} mine\nstaged\nstaged\nhidden")
        );
    }
}

#[test]
fn an_overlap_stops_for_a_person() {
    for (user, task) in [
        ("echo mine >> notes", "echo task >> notes"),
        ("echo mine >> notes", "git checkout -q notes"),
        ("echo mine >> notes", "rm notes"),
        ("rm notes", "echo task > notes"),
        ("echo mine > draft", "echo task >> draft"),
        ("echo mine > draft", "mv draft moved"),
        ("echo mine > draft; git add draft", "echo task >> draft"),
    ] {
        let (repo, _) = Sandbox::begun(&format!("{NOTES}; {user}"));
        repo.sh(&format!("echo task > task; {task}"));
        let before = State::of(&repo);
        commit(&repo, "true").exits(3).says("cannot be told apart");
        before.holds_in(&repo);
        repo.run(&["phase", "commit", "one", "--include-overlap"])
            .exits(0);
        assert_eq!(repo.sh("git status --porcelain"), "", "{user}; {task}");
    }
}

#[test]
fn ignored_files_stay_out_even_when_the_task_unignores_them() {
    let (repo, _) = Sandbox::begun(
        "echo .env > .gitignore; git add .; git commit -qm rule; echo secret > .env",
    );
    assert_eq!(
        commit(&repo, "echo other > .env").exits(1).summary()["code"],
        "coding_cli.empty_generation"
    );
    repo.sh("echo secret > .env");
    commit(
        &repo,
        "echo '*.log' > .gitignore; git add -A; git commit -qm all",
    )
    .exits(0);
    assert_eq!(repo.sh(COMMITTED), "M\t.gitignore");
}

#[test]
fn what_was_only_staged_during_the_task_is_saved() {
    let (repo, _) = Sandbox::begun(NOTES);
    commit(
        &repo,
        "echo only > notes; git add notes; seq 20 > notes; echo a > a",
    )
    .exits(0);
    let saved = &repo.json(&["phase", "saved"]).events("saved")[0];
    repo.sh(&format!("git prune; samrun phase restore {}", saved["id"]));
    assert_eq!(repo.sh("git show :notes"), "only");
}

#[test]
fn swaps_links_modes_and_odd_names() {
    let (repo, _) =
        Sandbox::begun("mkdir dir; echo x > dir/x; echo f > file; git add .; git commit -qm more");
    let task = r"rm -r dir file; echo d > dir; mkdir file; echo y > file/y; ln -s nowhere link; chmod +x README.md
                 for name in ':(top)x' '*' -n $'two\nlines'; do echo odd > ./$name.odd || true; done 2>/dev/null
                 echo odd > $'two\nlines'";
    commit(&repo, task).exits(0);
    assert_eq!(
        repo.sh("git status --porcelain; git ls-tree HEAD README.md link | cut -c1-6"),
        "100755\n120000"
    );
}

#[test]
fn the_message_names_the_task_and_links_the_phase() {
    let (repo, _) = Sandbox::begun("true");
    let id = commit(&repo, "echo a > a").exits(0).summary()["commit"].clone();
    assert_eq!(repo.sh("git rev-parse HEAD"), id);
    assert_eq!(
        repo.sh("git log -1 --format=%B"),
        "chore(work): one\n\nSam-Phase: work\nSam-Task: one"
    );
    repo.sh("samrun phase commit two --allow-empty -m '#1 own words'");
    assert_eq!(
        repo.sh("git log -1 --format=%B"),
        "#1 own words\n\nSam-Phase: work\nSam-Task: two"
    );
}

#[test]
fn a_hook_can_refuse_and_the_tasks_own_commits_stay() {
    let (repo, _) = Sandbox::begun(&hook("pre-commit", "echo not today >&2; exit 7"));
    repo.sh("echo a > a; git add a; git commit -qnm own");
    let before = State::of(&repo);
    assert_eq!(
        commit(&repo, "true").exits(1).says("not today").summary()["code"],
        "gate.failed"
    );
    before.holds_in(&repo);
}

#[test]
fn what_a_hook_stages_is_in_the_users_index_too() {
    let format = hook(
        "pre-commit",
        "echo formatted > a; echo made > made; git add a made",
    );
    let (repo, _) = Sandbox::begun(&format!("{format}; echo mine > staged; git add staged"));
    commit(&repo, "echo a > a").exits(0);
    assert_eq!(
        repo.sh("git show HEAD:a; git status --porcelain"),
        "formatted\nA  staged"
    );
}

#[test]
fn the_gate_as_a_hook_sees_only_the_tasks_changes() {
    let (repo, _) = Sandbox::begun(&format!(
        "{}; : > empty.md; git add .",
        hook("pre-commit", "exec samrun gate")
    ));
    commit(&repo, "echo a > a").exits(0);
    let refused = commit(&repo, "printf -- '---\nname: x\n' > open.md").exits(1);
    assert_eq!(refused.events("finding")[0]["path"], "open.md");
}

#[test]
fn signing_is_honoured() {
    let (repo, _) = Sandbox::begun(
        r#"printf '#!/bin/sh\necho no key >&2; exit 1' > ../sign; chmod +x ../sign
           git config commit.gpgSign true; git config gpg.program "$OUTSIDE/sign""#,
    );
    commit(&repo, "echo a > a").exits(3).says("sign");
    let signer =
        "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo stand-in\n";
    commit(repo.write("../sign", signer), "true").exits(0);
    repo.sh("git cat-file commit HEAD | grep 'gpgsig stand-in'");
    if repo.sh("git version").as_str() >= "git version 2.34" {
        repo.write(
            "../sign",
            "#!/bin/sh\nfor last; do :; done; echo ssh stand-in > \"$last.sig\"\n",
        );
        repo.sh("git config gpg.format ssh; git config gpg.ssh.program $OUTSIDE/sign; git config user.signingKey k");
        commit(&repo, "echo b > b").exits(0);
        repo.sh("git cat-file commit HEAD | grep 'gpgsig ssh stand-in'");
    } else {
        say_skipped("this git cannot sign with SSH");
    }
}

#[test]
fn the_first_commit_of_a_repository() {
    for habit in ["true", "git add -A; git commit -qm own"] {
        let repo = Sandbox::new();
        repo.sh("git init -q; echo mine > staged; git add staged");
        let baseline = repo.begin();
        commit(&repo, &format!("echo a > a; {habit}")).exits(0);
        assert_eq!(
            repo.sh("git log --format= --name-only; git status --porcelain"),
            "a\nA  staged"
        );
        repo.round_trip(&baseline, "true");
    }
}

#[test]
fn line_ends_are_converted_as_git_would() {
    let (repo, _) = Sandbox::begun(&format!(
        r"{NOTES}; git config core.autocrlf true; {{ printf 'mine\r\n'; printf '%s\r\n' $(seq 20); }} > notes"
    ));
    commit(&repo, r"printf 'task\r\n' | tee -a notes > new").exits(0);
    assert_eq!(
        repo.sh("git show --format= --numstat; git show HEAD:new | wc -c | xargs"),
        "1\t0\tnew\n1\t0\tnotes\n5"
    );
    assert!(repo.read("notes").starts_with("mine\r\n"));
}

#[test]
fn a_pushed_commit_is_not_folded() {
    let (repo, _) =
        Sandbox::begun("git init -q --bare ../origin.git; git remote add origin ../origin.git");
    commit(
        &repo,
        "echo a > a; git add a; git commit -qm own; git push -q origin main; echo b > b",
    )
    .exits(0);
    assert_eq!(
        repo.sh("git log --format=%s; git status --porcelain"),
        "chore(work): one\nown\nfirst"
    );
}

#[test]
fn an_unfinished_operation_or_an_older_branch_is_not_committed() {
    let (repo, _) = Sandbox::begun(&format!("git branch old; {NOTES}"));
    assert_snapshot!(commit(&repo, "echo a > a; git bisect start").exits(3).transcript(), @r"
    refused: not committed: the task left a bisect unfinished
    hint: fix that and commit again, or run `samrun phase rollback --reason uncommittable`
    ");

    let ran = commit(&repo, "git bisect reset; git checkout -q old").exits(3);
    assert_snapshot!(ran.transcript(), @r"
    refused: not committed: the task switched to refs/heads/old, which does not continue the phase
    hint: fix that and commit again, or run `samrun phase rollback --reason uncommittable`
    ");
}

#[test]
fn a_sparse_checkout_keeps_what_is_outside_it() {
    let (repo, _) = Sandbox::begun(
        "mkdir in out; echo i > in/i; echo o > out/o; git add .; git commit -qm more
         git sparse-checkout init --cone; git sparse-checkout set in; echo mine > staged; git add staged",
    );
    commit(&repo, "echo task > in/i").exits(0);
    assert_eq!(
        repo.sh(&format!("{COMMITTED}; git status --porcelain")),
        "M\tin/i\nA  staged"
    );
}
