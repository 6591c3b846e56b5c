//! SIGKILL at each git call and each write, then the same command again.

use super::state::State;
use crate::common::{Ran, Sandbox, samrun};

const USER: &str = "
git init -q --template=; mkdir dir; seq 9 > notes; echo kept > dir/file; echo .env > .gitignore
git add .; git commit -qm first
echo shelved > dir/file; git stash -q; echo shelved too > dir/file; git stash -q
echo staged > staged; git add staged; echo later > staged
{ echo mine; seq 2 9; } > notes; echo secret > .env; chmod 600 .env";

/// Changes every kind of thing that a rollback or restore must write.
const WRECK: &str = "
git checkout -qb topic; echo task > task; git add -A; git commit -qm task; git branch -qf main
git stash clear; git prune; rm -r dir; ln -s task dir; echo lost > .env; mkdir new; echo x > new/x";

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
    let inherited = std::env::var("PATH").unwrap();
    let path = format!("{}:{inherited}", start.outside("bin").display());

    let is_killed_at = |point: &usize| {
        let sandbox = start.copy();
        std::fs::write(sandbox.outside("points"), "0\n").unwrap();
        let mut command = sandbox.command(samrun());
        match at {
            At::GitCall => command.env("PATH", &path).env("KILL_AT", point.to_string()),
            #[cfg(debug_assertions)]
            At::Write => command.env("SAMRUN_CRASH_AT", point.to_string()),
        };

        let first = Ran::from(command.args(args).output().unwrap());
        println!("{at:?} {point}: exit {}", first.status);
        assert!([0, 137].contains(&first.status), "{first:?}");

        let again = sandbox.run(&[&args[..2], &["--format", "json"], &args[2..]].concat());
        // An `end` that got far enough leaves no phase to end.
        if args[1] == "end" && again.status == 2 {
            judge(&sandbox, again.says("no phase is open"));
        } else {
            judge(&sandbox, again.exits(0));
        }
        first.status == 137
    };
    let kills = (1..).take_while(is_killed_at).count();
    assert!(kills >= fewest, "only {kills} points were hit");
}

/// The ids of the points that were made for this reason, oldest first.
fn points(sandbox: &Sandbox, reason: &str) -> Vec<String> {
    let listed = sandbox.json(&["phase", "saved"]).exits(0).events("saved");
    let wanted = listed.iter().filter(|point| point["reason"] == reason);
    wanted
        .map(|point| point["id"].as_str().unwrap().to_owned())
        .collect()
}

/// Asserts that the first point of this reason brings that state back.
fn first_point_restores(sandbox: &Sandbox, reason: &str, state: &State) {
    sandbox
        .run(&["phase", "restore", &points(sandbox, reason)[0]])
        .exits(0);
    state.holds_in(sandbox);
}

fn user() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(USER);
    sandbox
}

fn rollback(at: At, fewest: usize) {
    let start = user();
    let baseline = start.begin();
    start.sh(WRECK);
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

fn rollback_to(at: At, fewest: usize) {
    let start = user();
    start.sh("samrun phase begin work; echo one > one; samrun phase commit one");
    let first = State::of(&start);
    start.sh("echo two > one; samrun phase commit two; rm -r dir; echo lost > .env");
    let failed = State::of(&start);

    let args = ["phase", "rollback", "--reason", "it failed", "--to", "one"];
    sweep(&start, &args, at, fewest, |sandbox, _| {
        first.holds_in(sandbox);
        let tasks = sandbox.json(&["phase", "status"]).summary()["tasks"].clone();
        assert_eq!(tasks.as_array().unwrap().len(), 1);
        first_point_restores(sandbox, "rollback", &failed);
    });
}

fn restore(at: At, fewest: usize) {
    let start = user();
    let baseline = start.begin();
    start.sh(WRECK);
    let failed = State::of(&start);
    start.roll_back().exits(0);

    sweep(&start, &["phase", "restore"], at, fewest, |sandbox, _| {
        failed.holds_in(sandbox);
        first_point_restores(sandbox, "restore", &baseline);
    });
}

#[cfg(debug_assertions)]
fn restore_paths(at: At, fewest: usize) {
    let start = user();
    start.sh(
        "samrun phase save good; rm -r dir; ln -s notes dir; echo lost > .env; echo later > notes",
    );
    let before = State::of(&start);

    let args = ["phase", "restore", "good", "--", "dir", ".env"];
    sweep(&start, &args, at, fewest, |sandbox, _| {
        assert_eq!(sandbox.sh("cat dir/file .env notes"), "kept\nsecret\nlater");
        first_point_restores(sandbox, "restore", &before);
    });
}

fn undo(at: At, fewest: usize) {
    let start = user();
    start.sh("samrun phase save from; echo agent >> notes; rm -r dir; echo agent > new; samrun phase save to
              { echo later; cat notes; } > ../notes; cp ../notes notes");
    let before = State::of(&start);

    sweep(
        &start,
        &["phase", "undo", "from", "to"],
        at,
        fewest,
        |sandbox, _| {
            let facts = "head -n 2 notes; tail -n 1 notes; cat dir/file; test ! -e new";
            assert_eq!(sandbox.sh(facts), "later\nmine\n9\nkept");
            first_point_restores(sandbox, "undo", &before);
        },
    );
}

/// With so many points before it that the save also merges their packs.
#[cfg(debug_assertions)]
fn save(at: At, fewest: usize) {
    let start = user();
    let first = State::of(&start);
    start.sh("for n in $(seq 15); do samrun phase save point-$n; echo $n > count; done");
    let last = State::of(&start);

    sweep(
        &start,
        &["phase", "save", "last"],
        at,
        fewest,
        |sandbox, _| {
            last.holds_in(sandbox);
            first_point_restores(sandbox, "save", &first);
            sandbox.run(&["phase", "restore", "last"]).exits(0);
            last.holds_in(sandbox);
        },
    );
}

#[cfg(debug_assertions)]
fn end(at: At, fewest: usize) {
    let start = user();
    let baseline = start.begin();
    start.sh("echo one > one; echo lost > .env; samrun phase commit one");
    let done = State::of(&start);

    sweep(&start, &["phase", "end"], at, fewest, |sandbox, _| {
        done.holds_in(sandbox);
        sandbox
            .run(&["phase", "status"])
            .exits(0)
            .says("no phase is open");
        first_point_restores(sandbox, "baseline", &baseline);
    });
}

#[cfg(debug_assertions)]
fn prune(at: At, fewest: usize) {
    let start = user();
    start.sh("echo hunter2 > leak; git add leak; samrun phase save; git rm -qf leak; git prune; samrun phase save kept");
    let kept = State::of(&start);

    sweep(
        &start,
        &["phase", "prune", "--keep", "1"],
        at,
        fewest,
        |sandbox, _| {
            sandbox.try_sh("grep -r hunter2 .git").exits(1);
            sandbox.sh("git reset -q --hard; git clean -qfdx; git prune");
            first_point_restores(sandbox, "save", &kept);
            assert_eq!(sandbox.sh("git show :staged"), "staged");
        },
    );
}

/// A task that fails once, so that `apply` begins, undoes an attempt, commits and ends.
#[cfg(debug_assertions)]
fn apply(at: At, fewest: usize) {
    const PIPELINE: &str = r#"
        retry.backoff = "1ms"
        [[phase]]
        id = "work"
        [[phase.task]]
        id = "one"
        run = """
        echo 10 >> notes
        if [ ! -e "$OUTSIDE/failed" ]; then
          touch "$OUTSIDE/failed"; rm .env
          echo coding_cli.generation_failed > "$SAMRUN_ERROR_FILE"; exit 1
        fi""""#;

    let start = user();
    start.write("../pipeline.toml", PIPELINE);

    let pipeline = start.outside("pipeline.toml");
    let args = ["apply", pipeline.to_str().unwrap()];
    sweep(&start, &args, at, fewest, |sandbox, _| {
        let history = sandbox.sh("git log --format=%s; git diff --numstat HEAD~ HEAD");
        assert_eq!(history, "chore(work): one\nfirst\n1\t0\tnotes");

        let users = "head -n 1 notes; cat .env staged; git show :staged 'stash@{1}:dir/file'";
        assert_eq!(sandbox.sh(users), "mine\nsecret\nlater\nstaged\nshelved");
        assert_eq!(sandbox.sh("git status --porcelain"), " M notes\nAM staged");
    });
}

/// The first command on a store that the release wrote migrates it.
#[cfg(debug_assertions)]
fn migration(at: At, fewest: usize) {
    let start = Sandbox::new();
    let sample =
        crate::common::project().join("crates/samrun/tests/cli/recovery/samples/store-1.tar.gz");
    let archive = flate2::read::GzDecoder::new(std::fs::File::open(sample).unwrap());
    tar::Archive::new(archive).unpack(&start.dir).unwrap();

    sweep(
        &start,
        &["phase", "status"],
        at,
        fewest,
        |sandbox, status| {
            assert_eq!(status.summary()["tasks"][0]["task"], "two");
            let [first] = points(sandbox, "rollback").try_into().unwrap();

            sandbox.roll_back().exits(0);
            let facts = "git show :notes stash:notes; cat notes .env";
            assert_eq!(sandbox.sh(facts), "staged\nshelved\non disk\nsecret");
            sandbox.run(&["phase", "restore", &first]).exits(0);
            assert_eq!(
                sandbox.sh("git log -1 --format=%s; cat one"),
                "chore(first): one\none"
            );
        },
    );
}

/// A test for each verb, with the fewest points at which it must have been killed.
macro_rules! sweeps {
    ($at:expr, $($verb:ident: $fewest:literal),* $(,)?) => {
        $(
            #[test]
            fn $verb() {
                super::$verb($at, $fewest);
            }
        )*
    };
}

mod at_each_git_call {
    sweeps! { super::At::GitCall, begin: 4, commit: 20, rollback: 12, rollback_to: 4, restore: 4, undo: 2 }
}

/// Only a debug build has crash points.
#[cfg(debug_assertions)]
mod at_each_write {
    sweeps! {
        super::At::Write,
        begin: 10, commit: 10, rollback: 30, rollback_to: 20, restore: 30, restore_paths: 15,
        undo: 15, save: 20, end: 2, prune: 5, apply: 30, migration: 20,
    }
}
