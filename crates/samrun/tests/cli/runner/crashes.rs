//! Signals in the middle of a run.

use super::support::{PASSES, text};
use crate::common::{Ran, Sandbox, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

#[test]
fn two_hundred_kills_lose_no_reported_pass_and_invent_none() {
    let (root, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(9));
    let step = "[[step]]\nrun = 'test $N != 3; echo $SAMRUN_UNIT >>$OUTSIDE/done-$ROUND'";
    root.scenario(
        "a",
        format!("pass-env = ['OUTSIDE', 'ROUND']\nmatrix.N = [1, 2, 3, 4]\n{step}"),
    );
    let mut cut_short = 0;
    for round in 0..200 {
        // Every other run starts from a killed run's files.
        if round % 2 == 0 {
            let _ = std::fs::remove_dir_all(root.dir.join("_build"));
        }
        let mut command = root.command(crate::common::samrun());
        command
            .args(["run", "--format", "json"])
            .env("ROUND", (round / 2).to_string());
        let mut run = command
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        // Counting lines spreads the kills over the run, however slow the machine.
        let (mut stdout, mut printed) = (BufReader::new(run.stdout.take().unwrap()), String::new());
        for _ in 0..random.usize(0..10) {
            stdout.read_line(&mut printed).unwrap();
        }
        std::thread::sleep(Duration::from_micros(
            random.u64(0..1 << 14) >> random.u32(0..6),
        ));
        run.kill().unwrap();
        cut_short += usize::from(run.wait().unwrap().code().is_none());
        stdout.read_to_string(&mut printed).unwrap();

        if let Ok(file) = std::fs::read(root.dir.join("_build/checkpoint.json")) {
            assert_eq!(
                serde_json::from_slice::<Value>(&file).unwrap()["version"],
                1
            );
        }
        let kept = root.checkpointed();
        let done = std::fs::read_to_string(root.outside(&format!("done-{}", round / 2)))
            .unwrap_or_default();
        assert!(
            kept.iter().all(|name| done.contains(name)),
            "round {round}: {kept:?}, but only {done:?} ran"
        );
        let events = printed
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        for unit in
            events.filter(|event| event["status"] == "passed" || event["status"] == "resumed")
        {
            assert!(
                kept.contains(&text(&unit["name"])),
                "round {round} lost {unit}"
            );
        }
    }
    assert!(cut_short > 0);
    root.run(&["run"]).exits(1);
    assert_eq!(root.sh("ls -A ../tmp"), "");
}

/// Signals a run while its second unit waits on a child, and returns that child's id.
fn signalled(root: &Sandbox, signal: Signal) -> (Ran, String) {
    let wait = "test ! -e $OUTSIDE/pid || exit 0; sleep 300 & echo $! >$OUTSIDE/new; mv $OUTSIDE/new $OUTSIDE/pid; wait";
    root.scenario("a", PASSES).scenario(
        "b",
        format!("pass-env = ['OUTSIDE']\n[[step]]\nrun = '{wait}'"),
    );
    let run = root
        .scenario("c", PASSES)
        .spawn(&["run", "-j1", "--format", "json"]);
    wait_until("the unit waits", || root.outside("pid").exists());
    kill_process(Pid::from_child(&run), signal).unwrap();
    (
        run.wait_with_output().unwrap().into(),
        root.read("../pid").trim().to_owned(),
    )
}

/// A dead process stays listed where nothing collects it, as in many containers.
fn is_running(pid: &str) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(facts) => !facts.contains(") Z "),
        Err(_) => {
            rustix::process::test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()
        }
    }
}

#[test]
fn an_interruption_leaves_no_child_and_no_folder() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let root = Sandbox::new();
        let (ran, child) = signalled(&root, signal);
        assert_eq!(ran.exits(status).with("not_run"), ["b", "c"]);
        assert!(!is_running(&child));
        assert_eq!(root.sh("ls -A ../tmp"), "");
        assert_eq!(root.json(&["run"]).exits(0).with("passed"), ["b", "c"]);
    }
}

#[test]
fn the_run_after_a_kill_resumes_and_cleans_up() {
    let root = Sandbox::new();
    let (_, child) = signalled(&root, Signal::KILL);
    root.write("../tmp/samrun-work-mine/notes", "mine");
    assert_eq!(root.json(&["run", "a"]).exits(0).with("resumed"), ["a"]);
    assert!(!is_running(&child));
    assert_eq!(
        root.sh("cd ../tmp; find . -mindepth 1"),
        "./samrun-work-mine\n./samrun-work-mine/notes"
    );
    assert_eq!(root.json(&["run"]).exits(0).with("passed"), ["b", "c"]);
}

/// It has left the step's process group and its output, so only its environment tells whose it is.
#[test]
#[cfg(target_os = "linux")]
fn a_daemon_serves_later_steps_and_does_not_outlive_the_run() {
    let root = Sandbox::new();
    root.scenario(
        "a",
        "pass-env = ['OUTSIDE']
         [[step]]\nrun = 'set -m; exec >/dev/null 2>&1; sleep 300 & echo $! >$OUTSIDE/pid'
         [[step]]\nrun = 'grep -q \"State:.[RSD]\" /proc/$(cat $OUTSIDE/pid)/status'",
    );

    root.run(&["run"]).exits(0);
    assert!(!is_running(root.read("../pid").trim()));
}
