//! Jobs that leave their task's process group, and what becomes of them when its work is undone.

use super::support::{FAIL, HANG, PIPELINE, is_alive, one_task, phase, signal};
use crate::common::Sandbox;
use rustix::process::Signal;

/// Starts a job in a session of its own, and waits until it has noted its id. Asked to end, it
/// writes a file, which must be undone with the rest.
fn daemon(launcher: &str) -> String {
    format!(
        r#"({launcher} setsid bash -c 'trap "echo late > \"$2/late.md\"; exit" TERM; echo $$ > "$1/daemon"
            while :; do sleep 0.1; done' bash "$HOME" "$PWD" </dev/null >/dev/null 2>&1 &)
        until [ -s "$HOME/daemon" ]; do sleep 0.01; done"#
    )
}

impl Sandbox {
    fn daemon(&self) -> super::support::Started {
        self.sh(r#"cp "$HOME/daemon" "$OUTSIDE/pid""#);
        self.started()
    }
}

#[test]
fn a_daemon_is_gone_before_its_attempt_is_undone_whatever_it_has_shed() {
    for launcher in ["", "env -i", "env -i -C /"] {
        let repo = one_task("", &format!("{}\nexit 1", daemon(launcher)));
        let (applied, daemon) = (repo.apply(&[]), repo.daemon());
        applied.exits(1).says(&format!("(pid {})", daemon.0));
        assert!(!is_alive(daemon.0), "{launcher}");
        assert!(repo.read("STATE.md").contains("late.md"));
        assert_eq!(repo.sh("git status --porcelain"), "?? STATE.md");
    }
}

#[test]
fn a_finished_tasks_daemon_outlives_a_retry_and_not_its_phase() {
    let second = format!(
        r#"kill -0 "$(cat "$HOME/daemon")"
        [ $SAMRUN_ATTEMPT = 2 ] || {{ echo gate.failed > "$SAMRUN_ERROR_FILE"; exit 1; }}
        {FAIL}"#
    );
    let tasks = phase("work", &[("one", &daemon("env -i")), ("two", &second)]);
    let repo = Sandbox::with_pipeline(&format!("retry.backoff = '1ms'\n{tasks}"));

    let (applied, first) = (repo.apply(&[]), repo.daemon());
    applied
        .exits(1)
        .says("the build broke")
        .says("the phase left");
    assert!(!is_alive(first.0));
    assert_eq!(repo.sh("git status --porcelain"), "?? STATE.md");

    repo.sh(r#"rm "$HOME/daemon""#);
    let (applied, second) = (repo.go().apply(&[]), repo.daemon());
    applied.exits(0);
    assert!(is_alive(second.0));
}

#[test]
fn a_task_can_stop_a_daemon_and_wait_for_it_to_go() {
    let stop = r#"pid=$(cat "$HOME/daemon"); kill $pid; while kill -0 $pid; do sleep 0.01; done"#;
    let repo = one_task("timeout = '60s'", &format!("{}\n{stop}", daemon("")));
    assert_eq!(repo.json(&["apply", PIPELINE]).exits(0).codes(), ["ok"]);
}

#[test]
fn an_interrupted_attempts_daemon_is_gone_before_the_next_apply_clears_up() {
    for (sent, status) in [(Signal::INT, 130), (Signal::KILL, 137)] {
        let script = format!("[ -e \"$OUTSIDE/go\" ] || {{ {}\n}}\n{HANG}", daemon(""));
        let repo = Sandbox::with_pipeline(&phase("work", &[("one", &script)]));
        let (apply, _task) = (repo.spawn(&["apply", PIPELINE]), repo.started());
        signal(apply, sent).exits(status);

        let daemon = repo.daemon();
        repo.go().apply(&[]).exits(0);
        assert!(!is_alive(daemon.0));
        assert_eq!(repo.sh("git ls-files -co"), "README.md\none.md");
    }
}

#[test]
fn a_rehearsal_ends_an_attempts_daemon_too() {
    let root = Sandbox::new();
    for (name, launcher) in [("marked", "env -C /"), ("cleared", "env -i")] {
        let script = format!(
            r#"if [ $SAMRUN_ATTEMPT = 1 ]; then {}
            echo gate.failed > "$SAMRUN_ERROR_FILE"; exit 1; fi
            if grep -qs ') [^Z] ' "/proc/$(cat "$HOME/daemon")/stat"; then exit 1; fi"#,
            daemon(launcher)
        );
        let settings = "retry.backoff = '1ms'\n\
                        expect = { attempts = { one = 2 }, check = 'test ! -e late.md' }\n";
        let scenario = settings.to_owned() + &phase("work", &[("one", &script)]);
        root.write(&format!("scenarios/{name}.toml"), scenario);
    }
    root.run(&["run"]).exits(0);
}

#[test]
fn a_daemon_that_a_commit_hook_starts_is_the_users() {
    let repo = Sandbox::with_pipeline(&phase("work", &[("one", ""), ("two", FAIL)]));
    let hook = format!("#!/usr/bin/env bash\n{}\n", daemon(""));
    repo.write(".git/hooks/post-commit", hook)
        .sh("chmod +x .git/hooks/post-commit");

    let (applied, daemon) = (repo.apply(&[]), repo.daemon());
    applied.exits(1);
    assert!(is_alive(daemon.0));
}
