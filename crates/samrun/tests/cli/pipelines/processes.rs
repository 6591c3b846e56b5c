//! What becomes of the processes that a task starts.

use super::support::{HANG, PIPELINE, is_alive, phase, signal};
use crate::common::{Ran, Sandbox, samrun, with_growing_limit};
use rustix::process::{Pid, Signal, kill_process_group};
use std::os::unix::process::CommandExt;
use std::process::Command;

#[test]
fn a_leak_is_killed_and_named() {
    let repo = Sandbox::with_pipeline(&phase(
        "work",
        &[("one", r#"sleep 999 & echo $! > "$OUTSIDE/pid""#)],
    ));
    let (applied, leak) = (repo.apply(&[]), repo.started());
    applied
        .exits(0)
        .says(&format!("(pid {}), which was killed", leak.0));
    assert!(!is_alive(leak.0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_leak_in_a_group_of_its_own_is_killed_too() {
    let script = r#"set -m; sleep 999 & echo $! > "$OUTSIDE/pid""#;
    let repo = Sandbox::with_pipeline(&phase("work", &[("one", script)]));
    let (applied, leak) = (repo.apply(&[]), repo.started());
    applied.exits(0).says("which was killed");
    assert!(!is_alive(leak.0));
}

#[test]
fn after_a_timeout_a_stubborn_grandchild_is_gone_before_the_undo() {
    // Its last act, on being asked to end, must be undone with the rest.
    let script = r#"bash -c 'trap "echo late > late.md" TERM; echo $$ > "$OUTSIDE/pid"
        while :; do sleep 1; done' & wait"#;

    with_growing_limit(|limit| {
        let settings = format!("timeout = '{limit:?}'\nretry.extra-attempts = 0\n");
        let repo = Sandbox::with_pipeline(&(settings + &phase("work", &[("one", script)])));
        repo.apply(&[]).exits(1).says("coding_cli.timeout");
        if !repo.has_started() {
            return false;
        }

        assert!(!is_alive(repo.started().0));
        assert!(repo.read("STATE.md").contains("late.md"));
        assert_eq!(repo.sh("git status --porcelain"), "?? STATE.md");
        true
    });
}

#[test]
fn ctrl_c_in_the_gate_leaves_a_half_staged_file_as_it_was() {
    let gate = format!("gate = {{ commands = ['''{HANG}'''] }}\n");
    let repo = Sandbox::with_pipeline(&(gate + &phase("work", &[("one", "")])));
    repo.sh("echo staged >> README.md && git add README.md && echo unstaged >> README.md");
    let diffs = || repo.sh("git diff --cached; git diff");
    let before = diffs();
    let (apply, command) = (repo.spawn(&["apply", PIPELINE]), repo.started());
    signal(apply, Signal::INT).exits(130);
    assert!(!is_alive(command.0));
    assert_eq!((diffs(), repo.committed()), (before.clone(), "".into()));
    repo.go().apply(&[]).exits(0);
    assert_eq!((diffs(), repo.committed()), (before, "one".into()));
}

#[test]
fn ctrl_c_that_also_kills_the_commit_is_no_failure_of_the_task() {
    let repo = Sandbox::with_pipeline(&phase("work", &[("one", ""), ("two", "")]));
    repo.write(
        ".git/hooks/pre-commit",
        format!("#!/bin/sh\n[ -e two.md ] || exit 0\n{HANG}\n"),
    );
    repo.sh("chmod +x .git/hooks/pre-commit");
    let (apply, _hook) = (repo.spawn(&["apply", PIPELINE]), repo.started());
    kill_process_group(Pid::from_child(&apply), Signal::INT).unwrap();
    Ran::from(apply.wait_with_output().unwrap()).exits(130);
    assert_eq!(
        (repo.committed(), repo.sh("git status --porcelain")),
        ("one".into(), "?? two.md".into())
    );
}

#[test]
#[cfg(target_os = "linux")]
fn under_nohup_a_closed_terminal_does_not_stop_the_pipeline() {
    let repo = Sandbox::with_pipeline(&phase("work", &[("one", "kill -HUP $PPID")]));
    repo.sh(&format!("trap '' HUP; samrun apply {PIPELINE}"));
    assert_eq!(repo.committed(), "one");
}

#[test]
fn a_step_that_is_killed_or_fails_halfway_fails_its_unit() {
    let root = Sandbox::new();
    root.write("scenarios/killed.toml", "[[step]]\nrun = 'kill -9 $$'\n");
    root.write(
        "scenarios/killed-nonzero.toml",
        "[[step]]\nrun = 'kill -9 $$'\nexit = 'nonzero'\n",
    );
    root.write(
        "scenarios/halfway.toml",
        "[[step]]\nrun = \"false\\ntrue\"\n",
    );
    let units = root.json(&["run"]).exits(1).events("unit");
    assert_eq!(
        units
            .iter()
            .filter(|unit| unit["code"] == "step.failed")
            .count(),
        3
    );
}

#[test]
#[ignore = "needs root"]
fn unkillable() {
    const NOBODY: u32 = 65534;
    // A setuid copy of this test is the helper: wholly root, it is beyond its parent's signals.
    if rustix::process::getuid() != rustix::process::geteuid() {
        panic!(
            "{}",
            Command::new("/bin/sleep")
                .arg("300")
                .env_clear()
                .uid(0)
                .exec()
        );
    }
    let helper = r#""$OUTSIDE/helper" --ignored --exact pipelines::processes::unkillable &
        echo $! > "$OUTSIDE/pid"
        while kill -0 $! 2>/dev/null; do sleep 0.05; done"#;
    let in_task = phase("work", &[("one", &format!("{helper}\nexit 1"))]);
    let in_gate = format!(
        "gate = {{ commands = ['''{helper}'''] }}\n{}",
        phase("work", &[("one", "")])
    );
    for pipeline in [in_task, in_gate] {
        let repo = Sandbox::with_pipeline(&pipeline);
        std::fs::copy(samrun(), repo.outside("samrun")).unwrap();
        repo.sh(&format!(
            r#"chown -R {NOBODY}:{NOBODY} "$OUTSIDE" && chmod 700 "$OUTSIDE""#
        ));
        std::fs::copy(std::env::current_exe().unwrap(), repo.outside("helper")).unwrap();
        repo.sh(r#"chmod 4755 "$OUTSIDE/helper""#);
        let as_nobody = |args: &[&str]| -> Ran {
            repo.command(repo.outside("samrun"))
                .args(args)
                .uid(NOBODY)
                .gid(NOBODY)
                .output()
                .unwrap()
                .into()
        };
        let (applied, child) = (
            as_nobody(&["apply", PIPELINE, "--format", "json"]),
            repo.started(),
        );
        let named = format!("(pid {}) could not be killed", child.0);
        let summary = applied.exits(3).says(&named).summary();
        as_nobody(&["packet", "validate", summary["packet"].as_str().unwrap()]).exits(0);
        let rollback = ["phase", "rollback", "--reason", "a child hangs"];
        as_nobody(&rollback).exits(3).says(&named);
        assert_eq!(repo.read("one.md"), "one\n");

        let pid = child.0;
        drop(child);
        crate::common::wait_until("the helper is gone", || !is_alive(pid));
        as_nobody(&rollback).exits(0);
        assert!(!repo.dir.join("one.md").exists());
    }
}

fn with_hanging_hook(settings: &str) -> Sandbox {
    let repo = Sandbox::with_pipeline(&format!("{settings}{}", phase("work", &[("one", "")])));
    repo.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\necho linting\nsleep 999 &\necho $! > \"$OUTSIDE/pid\"\nwait\n",
    );
    repo.sh("chmod +x .git/hooks/pre-commit");
    repo
}

#[test]
fn a_signal_to_samrun_alone_ends_a_hanging_hook() {
    for (prepare, args) in [
        ("", &["apply", PIPELINE][..]),
        (
            "samrun phase begin p; echo a > a",
            &["phase", "commit", "a"],
        ),
    ] {
        let repo = with_hanging_hook("");
        repo.sh(prepare);
        let (samrun, hook) = (repo.spawn(args), repo.started());
        signal(samrun, Signal::TERM).exits(143);
        crate::common::wait_until("the hook is gone", || !is_alive(hook.0));
        assert_eq!(repo.committed(), "");
    }
}

#[test]
fn a_hanging_hook_fails_its_task_with_its_words() {
    with_growing_limit(|limit| {
        let repo = with_hanging_hook(&format!(
            "timeout = '{limit:?}'\nretry.extra-attempts = 0\n"
        ));
        let applied = repo.apply(&[]).exits(1);
        if !repo.has_started() {
            return false;
        }

        applied.says("did not end in time: linting");
        assert!(!is_alive(repo.started().0));
        assert_eq!(repo.sh("git status --porcelain"), "?? STATE.md");
        true
    });
}
