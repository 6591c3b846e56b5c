//! SIGKILL at each git call and each write, then the same command again.

use super::state::State;
use crate::common::{Ran, Sandbox, samrun};

const USER: &str = "
git init -q --template=; mkdir dir; seq 9 > notes; echo kept > dir/file; echo .env > .gitignore
git add .; git commit -qm first
echo shelved > dir/file; git stash -q; echo shelved too > dir/file; git stash -q
echo staged > staged; git add staged; echo later > staged
{ echo mine; seq 2 9; } > notes; echo secret > .env; chmod 600 .env";

/// Kills its caller before or after the real git has run, at the point numbered `$KILL_AT`.
const WRAPPER: &str = r#"#!/bin/sh
point() {
  read -r n < "$OUTSIDE/points"; n=$((n + 1)); echo $n > "$OUTSIDE/points"
  if [ $n = "$KILL_AT" ]; then kill -KILL $PPID; exit 1; fi
}
PATH=${PATH#*:}
point; git "$@"; status=$?; point
exit $status
"#;

#[derive(Clone, Copy, Debug)]
enum At {
    GitCall,
    #[cfg(debug_assertions)]
    Write,
}

/// Kills `samrun ARGS` at each point in turn, in a copy of `start`, then runs it again and judges.
fn sweep(start: &Sandbox, args: &[&str], at: At, fewest: usize, judge: impl Fn(&Sandbox, Ran)) {
    start.sh(&format!(
        "mkdir ../bin; cat > ../bin/git <<'END'\n{WRAPPER}END\nchmod +x ../bin/git"
    ));
    let path = format!(
        "{}:{}",
        start.outside("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let is_killed_at = |point: &usize| {
        let (sandbox, number) = (start.copy(), point.to_string());
        std::fs::write(sandbox.outside("points"), "0\n").unwrap();
        let mut command = sandbox.command(samrun());
        match at {
            At::GitCall => command.env("PATH", &path).env("KILL_AT", number),
            #[cfg(debug_assertions)]
            At::Write => command.env("SAMRUN_CRASH_AT", number),
        };
        let first = Ran::from(command.args(args).output().unwrap());
        println!("{at:?} {point}: exit {}", first.status);
        assert!([0, 137].contains(&first.status), "{first:?}");
        judge(&sandbox, sandbox.json(args).exits(0));
        first.status == 137
    };
    let kills = (1..).take_while(is_killed_at).count();
    assert!(kills >= fewest, "only {kills} points were hit");
}

fn user() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(USER);
    sandbox
}

fn rollback(at: At, fewest: usize) {
    let start = user();
    let baseline = start.begin();
    start.sh("git checkout -qb topic; echo task > task; git add -A; git commit -qm task; git branch -qf main
              git stash clear; git prune; rm -r dir; ln -s task dir; echo lost > .env; mkdir new; echo x > new/x");
    let failed = State::of(&start);
    sweep(
        &start,
        &["phase", "rollback", "--reason", "it failed"],
        at,
        fewest,
        |sandbox, again| {
            baseline.holds_in(sandbox);
            assert_eq!(sandbox.records(), 1);
            assert_eq!(
                sandbox.restore().exits(0).summary()["restored"],
                again.summary()["saved"]
            );
            failed.holds_in(sandbox);
        },
    );
}

fn begin(at: At, fewest: usize) {
    let start = user();
    let baseline = State::of(&start);
    sweep(
        &start,
        &["phase", "begin", "work"],
        at,
        fewest,
        |sandbox, _| {
            baseline.holds_in(sandbox);
            sandbox.sh("git reset -q --hard; git clean -qfdx; git stash clear; git prune");
            sandbox.roll_back().exits(0);
            baseline.holds_in(sandbox);
            assert_eq!(
                sandbox.sh("git show :staged 'stash@{1}:dir/file'"),
                "staged\nshelved"
            );
        },
    );
}

fn commit(at: At, fewest: usize) {
    let start = user();
    start.begin();
    start.sh("echo task > task; git add task; git commit -qm own task; echo 10 >> notes");
    sweep(
        &start,
        &["phase", "commit", "one"],
        at,
        fewest,
        |sandbox, again| {
            let facts = "git log --format=%s; git diff --numstat HEAD~; git show :staged; git status --porcelain";
            let expected = "chore(work): one\nfirst\n2\t1\tnotes\n1\t0\tstaged\n1\t0\ttask\nstaged\n M notes\nAM staged";
            assert_eq!(sandbox.sh(facts), expected);
            let tasks = &sandbox.json(&["phase", "status"]).summary()["tasks"];
            assert_eq!(
                *tasks,
                serde_json::json!([{ "task": "one", "commit": again.summary()["commit"] }])
            );
        },
    );
}

#[test]
fn rollback_at_each_git_call() {
    rollback(At::GitCall, 12);
}

#[test]
fn begin_at_each_git_call() {
    begin(At::GitCall, 4);
}

#[test]
fn commit_at_each_git_call() {
    commit(At::GitCall, 20);
}

/// Only a debug build has crash points.
#[cfg(debug_assertions)]
mod at_each_write {
    use super::At;

    #[test]
    fn rollback() {
        super::rollback(At::Write, 30);
    }

    #[test]
    fn begin() {
        super::begin(At::Write, 10);
    }

    #[test]
    fn commit() {
        super::commit(At::Write, 10);
    }
}
