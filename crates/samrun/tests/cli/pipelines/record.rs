//! What the record of an `apply` holds, however it ends.

use super::support::{FAIL, HANG, PIPELINE, Started, phase, signal};
use crate::common::{Sandbox, wait_until};
use rustix::process::{Pid, Signal};
use samrun_core::event::{Event, PipelineRun};

fn pipeline(keys: &str, script: &str) -> Sandbox {
    let phases = [
        phase("first", &[("one", "")]),
        phase("second", &[("two", ""), ("three", script), ("four", "")]),
        phase("third", &[("five", "")]),
    ];
    Sandbox::with_pipeline(&format!("{keys}\n{}", phases.concat()))
}

fn events(repo: &Sandbox) -> Vec<Event> {
    let stored = repo.sh("cat $(find .git -name last-run.jsonl)");
    let events = stored
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    events.collect()
}

/// Each task's fate, in the pipeline's order.
fn fates(events: &[Event]) -> String {
    let phases = PipelineRun::of(events).unwrap().phases;
    let tasks = phases.iter().flat_map(|phase| &phase.tasks);
    Vec::from_iter(tasks.map(|row| row.fate.word())).join(", ")
}

#[test]
fn a_rollback_is_recorded_with_all_that_it_took() {
    for keys in ["", "isolation = 'worktree'"] {
        let repo = pipeline(keys, FAIL);
        repo.apply(&[]).exits(1);

        let failed = events(&repo);
        assert_eq!(fates(&failed), "kept, undone, failed, never run, never run");
        let ending = PipelineRun::of(&failed).unwrap().ending.unwrap();
        let files = Vec::from_iter(ending.files.iter().map(|file| file.path.as_str()));
        assert_eq!(files[..2], ["three.md", "two.md"], "{keys}");
        assert_eq!(ending.commits.len(), 1);
        assert_eq!(ending.history.as_ref().unwrap().undone, Some(1));

        if keys.is_empty() {
            repo.sh(&format!(
                "{}; test -e three.md",
                ending.bring_back.as_ref().unwrap()
            ));
        } else {
            repo.go().apply(&["--reuse"]).exits(0);
            assert_eq!(fates(&events(&repo)), "resumed, reused, kept, kept, kept");
        }
    }
}

#[test]
fn an_interrupted_or_killed_apply_leaves_all_that_happened() {
    for (sent, status) in [(Signal::INT, 130), (Signal::KILL, 137)] {
        let repo = pipeline("", HANG);
        let samrun = repo.spawn(&["apply", PIPELINE]);
        let pid = || {
            std::fs::read_to_string(repo.outside("pid"))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        wait_until("the task hangs", || pid().is_some());
        let _task = Started(pid().and_then(Pid::from_raw).unwrap());
        signal(samrun, sent).exits(status);

        assert_eq!(
            fates(&events(&repo)),
            "kept, kept, unfinished, never run, never run"
        );
        repo.run(&["report", "--out", "../page.html"]).exits(0);
        assert!(
            repo.read("../page.html")
                .contains("<title>samrun: The run ")
        );
    }
}
