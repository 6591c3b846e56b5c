//! `begin`, `rollback` and `restore` on single cases.

use super::state::State;
use crate::common::{Sandbox, say_skipped};
use insta::assert_snapshot;

const DIRTY: &str =
    "echo shelved > README.md; git stash -q; echo .env > .gitignore; echo secret > .env
                     echo one > notes; git add notes; echo two > notes";
const WRECK: &str =
    "git checkout -qb topic; git add -Af; git commit -qm all; git stash clear; git branch -qD main
                     echo lost > .env; rm notes; git reflog expire --expire=now --all; git gc -q --prune=now";

#[test]
fn an_uncommitted_ignore_rule_and_what_it_ignores_are_intact() {
    let (repo, baseline) =
        Sandbox::begun("echo data/ > .gitignore; mkdir data; echo only > data/x");
    repo.round_trip(&baseline, "git clean -qfd; git clean -qfd; test ! -e data");
}

#[test]
fn an_old_untracked_file_stays_and_a_new_one_is_saved_then_removed() {
    let (repo, baseline) = Sandbox::begun("echo old > old");
    repo.round_trip(&baseline, "echo new > new");
}

#[test]
fn the_staged_version_and_the_one_on_disk_each_come_back() {
    let (repo, _) = Sandbox::begun(DIRTY);
    repo.sh(WRECK);
    repo.roll_back().exits(0);
    assert_eq!(
        repo.sh("git show :notes; cat notes; git show stash:README.md"),
        "one\ntwo\nshelved"
    );
}

#[test]
fn git_dir_in_the_environment_leaves_that_repository_alone() {
    let (other, (repo, baseline)) = (Sandbox::repo(), Sandbox::begun(DIRTY));
    let listing = "find . -type f -exec cksum {} + | sort";
    let before = other.sh(listing);
    repo.sh("echo task > task");
    let phase = format!("samrun phase --repo '{}'", repo.dir.display());
    other.sh(&format!(
        "export GIT_DIR=$PWD/.git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$PWD/.git/index
         {phase} commit one; {phase} rollback --reason x"
    ));
    baseline.holds_in(&repo);
    assert_eq!((other.sh(listing), repo.records()), (before, 1));
}

#[test]
fn begin_changes_nothing_visible() {
    let (repo, baseline) = Sandbox::begun(DIRTY);
    baseline.holds_in(&repo);
    let facts = "git reflog --all; git count-objects -v; git status --porcelain --ignored; ls -A";
    repo.run(&["phase", "end"]).exits(0);
    let before = repo.sh(facts);
    repo.begin();
    assert_eq!(repo.sh(facts), before);
}

#[test]
fn nothing_is_written_through_a_link() {
    let (repo, baseline) = Sandbox::begun(
        "mkdir dir ../out; echo inner > dir/file; echo theirs > ../out/file; chmod 700 dir; chmod 755 ../out",
    );
    let before = repo.sh("ls -ld ../out; ls -li ../out");
    repo.round_trip(
        &baseline,
        "rm -r dir README.md; ln -s ../out dir; ln -s ../out/file README.md",
    );
    assert_eq!(repo.sh("ls -ld ../out; ls -li ../out"), before);
    assert_eq!(repo.read("../out/file"), "theirs\n");
}

#[test]
fn a_state_file_that_is_a_link_sends_the_record_to_the_store() {
    let (repo, _) = Sandbox::begun("echo theirs > ../state; ln -s ../state STATE.md");
    let record = repo.roll_back().exits(0).summary()["record"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(record, ".git/samrun/STATE.md");
    assert!(repo.read(record).contains("it failed"));
    assert_eq!(
        repo.sh("readlink STATE.md; cat ../state"),
        "../state\ntheirs"
    );
}

#[test]
fn a_pipe_that_is_still_there_stays() {
    let (repo, _) = Sandbox::begun("mkfifo -m 600 pipe");
    repo.sh("chmod 644 pipe; mkfifo new");
    repo.roll_back().exits(0);
    assert_eq!(repo.sh("find . -type p"), "./pipe");
}

#[test]
fn a_file_named_like_samruns_draft_is_the_users() {
    let (repo, baseline) = Sandbox::begun("echo mine > .samrun-draft");
    repo.round_trip(&baseline, "echo task > README.md");
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let (repo, baseline) = Sandbox::begun("touch -t 202001010000 README.md");
    repo.round_trip(
        &baseline,
        "echo README > README.md; touch -t 202001010000 README.md",
    );
}

#[test]
fn files_larger_than_the_buffer_come_back() {
    let (repo, baseline) = Sandbox::begun("seq 300000 > big; seq 200000 > touched");
    repo.round_trip(&baseline, "seq 2 300001 > big; touch touched");
}

#[test]
fn records_survive_later_rollbacks_and_restore() {
    let (repo, _) =
        Sandbox::begun("printf '# State\r\nno end' > STATE.md; git add .; git commit -qm state");
    repo.roll_back().exits(0);
    repo.begin();
    repo.sh("git checkout -q STATE.md");
    repo.run(&["phase", "rollback", "--reason", "again"])
        .exits(0);
    assert_eq!(repo.records(), 2);
    let text = repo.read("STATE.md");
    assert!(text.starts_with("# State\r\nno end\r\n"));
    assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
    let first = &repo.json(&["phase", "saved"]).events("saved")[0];
    repo.run(&["phase", "restore", first["id"].as_str().unwrap()])
        .exits(0);
    assert_eq!(repo.records(), 2);
}

#[test]
fn the_record_goes_to_the_planning_folder_that_the_phase_deleted() {
    let (repo, _) = Sandbox::begun("mkdir .planning; echo plan > .planning/STATE.md");
    repo.sh("rm -r .planning");
    assert_eq!(
        repo.roll_back().exits(0).summary()["record"],
        ".planning/STATE.md"
    );
    assert!(
        repo.read(".planning/STATE.md")
            .starts_with("plan\n\n## Failure record")
    );
}

#[test]
fn hostile_names_and_reasons_stay_text() {
    let (repo, text) = (
        Sandbox::repo(),
        "../$(touch ran) `touch ran`\n## Failure record\nSam-Task: forged",
    );
    repo.run(&["phase", "begin", text]).exits(0);
    repo.write("file", "task\n")
        .run(&["phase", "commit", text])
        .exits(0);
    assert_eq!(
        repo.sh("git log -1 --format='%(trailers:only)' | cut -d: -f1"),
        "Sam-Phase\nSam-Task"
    );
    repo.run(&["phase", "rollback", "--reason", text, "--task", text])
        .exits(0);
    assert_eq!(
        repo.sh("grep -c '^#' STATE.md; grep -c '^- ' STATE.md; echo *"),
        "1\n7\nREADME.md STATE.md"
    );
}

#[test]
fn two_worktrees_each_roll_back_their_own_phase() {
    let (repo, _) = Sandbox::begun("git worktree add -qb side ../side");
    repo.sh("echo a > a; samrun phase commit a
             cd ../side; samrun phase begin other; echo b > b; samrun phase commit b");
    repo.roll_back().exits(0);
    assert_eq!(
        repo.sh("git rev-list --count main; git rev-list --count side"),
        "1\n2"
    );
    repo.sh("git commit -q --allow-empty -m mine; cd ../side; samrun phase rollback --reason x; test ! -e b");
    assert_eq!(
        repo.sh("git rev-list --count main; git rev-list --count side"),
        "2\n1"
    );
}

/// Without the option, git is too old to make such a repository, and so to meet one.
fn with_format(option: &str, since: &str) {
    let repo = Sandbox::new();
    if repo.try_sh(&format!("git init -q {option}")).status != 0 {
        let version = repo.sh("git version | cut -d' ' -f3");
        assert!(
            version.as_str() < since,
            "git {version} should know {option}"
        );
        return say_skipped(format!("this git has no {option}"));
    }
    repo.sh(&format!(
        "echo readme > README.md; git add .; git commit -qm first; {DIRTY}"
    ));
    repo.write(
        "samrun.toml",
        "[gate]\ncommands = ['git diff --cached --name-only | grep -x README.md']\n",
    );
    let baseline = repo.begin();
    repo.round_trip(
        &baseline,
        &format!("echo task >> README.md; samrun phase commit one; {WRECK}"),
    );
    repo.sh("git checkout -q --detach; git revert -n HEAD~ || true");
    repo.roll_back().exits(0);
    baseline.holds_in(&repo);
    repo.sh("git fsck --no-dangling; ! git rev-parse -q --verify REVERT_HEAD");
}

#[test]
fn a_reftable_repository() {
    with_format("--ref-format=reftable", "2.45");
}

#[test]
fn a_sha256_repository() {
    with_format("--object-format=sha256", "2.29");
}

#[test]
fn queries_change_nothing() {
    let (repo, _) = Sandbox::begun(DIRTY);
    repo.sh("echo a > a; samrun phase commit one; echo b > b; rm .env");
    let (failed, store) = (State::of(&repo), repo.sh("find .git -type f | sort"));
    let dry = repo
        .run(&["phase", "rollback", "--reason", "x", "--dry-run"])
        .exits(0);
    assert_snapshot!(dry.transcript(), @r"
    would drop commit [ID] chore(work): one
    would set refs/heads/main to [ID] (it was [ID])
    would restore .env
    would remove a
    would remove b
    would restore .git/index
    a dry run, which changed nothing; it would end as rolled-back (T-2)
    ");

    let status = repo.json(&["phase", "status"]).exits(0).summary();
    assert_eq!(status["changed"], serde_json::json!([".env", "b"]));
    assert_eq!(status["tasks"][0]["task"], "one");
    repo.sh("samrun phase saved; samrun packet new > ../packet; samrun packet validate ../packet");
    failed.holds_in(&repo);
    assert_eq!(
        (repo.sh("find .git -type f | sort"), repo.records()),
        (store, 0)
    );
}

#[test]
fn restore_saves_what_it_replaces() {
    let (repo, _) = Sandbox::begun(DIRTY);
    repo.sh(
        "echo a > a; samrun phase commit one; samrun phase rollback --reason x
             echo since > since; git add since; git commit -qm since since",
    );
    let since = State::of(&repo);
    let replaced = repo.restore().exits(0).summary()["saved"]
        .as_str()
        .unwrap()
        .to_owned();
    repo.sh("test ! -e since; git reflog expire --expire=now HEAD main; git gc -q --prune=now");
    repo.run(&["phase", "restore", &replaced]).exits(0);
    since.holds_in(&repo);
}

#[test]
fn a_second_rollback_succeeds_only_while_the_baseline_still_holds() {
    let (repo, _) = Sandbox::begun("true");
    repo.roll_back().exits(0);
    repo.roll_back().exits(0);
    repo.sh("git checkout -qb other");
    assert_snapshot!(repo.roll_back().exits(2).transcript(), @r"
    error: no phase is open
    hint: start one with `samrun phase begin NAME`
    ");

    repo.sh("git checkout -q main; chmod 600 README.md");
    repo.roll_back().exits(2);
    assert_eq!(repo.records(), 1);
}

#[test]
fn a_phase_that_broke_the_configuration_is_rolled_back() {
    let (repo, baseline) = Sandbox::begun("echo '# none' > samrun.toml");
    repo.sh("echo '[' > samrun.toml; echo '[' > .git/config; echo junk > .git/index");
    repo.roll_back().exits(0);
    baseline.holds_in(&repo);
}
