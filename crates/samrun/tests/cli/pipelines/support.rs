//! Pipelines whose tasks list their own calls, and the means to watch real processes.

use crate::common::{Ran, Sandbox, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use std::process::Child;

/// Outside the repository, as a path from its top.
pub const PIPELINE: &str = "../pipeline.toml";

/// Ends a task's script: until `$OUTSIDE/go` exists, it notes its process id and hangs.
pub const HANG: &str = r#"[ -e "$OUTSIDE/go" ] || { echo $$ > "$OUTSIDE/pid"; exec sleep 600; }"#;

/// Ends a task's script: until `$OUTSIDE/go` exists, it fails.
pub const FAIL: &str = r#"[ -e "$OUTSIDE/go" ] || { echo "the build broke"; exit 1; }"#;

/// A phase whose tasks each list their call, write `ID.md`, and then run their own script.
pub fn phase(id: &str, tasks: &[(&str, &str)]) -> String {
    let tasks = tasks.iter().map(|(task, script)| {
        format!(
            "[[phase.task]]\nid = '{task}'\nrun = '''\n\
             echo {task} >> \"$HOME/calls\"\necho {task} >> {task}.md\n{script}\n'''\n"
        )
    });
    format!("[[phase]]\nid = '{id}'\n{}", tasks.collect::<String>())
}

/// One phase of three tasks, of which the last runs `script`.
pub fn three_tasks(script: &str) -> String {
    phase("work", &[("one", ""), ("two", ""), ("three", script)])
}

/// Whether the process is running; a zombie is not.
pub fn is_alive(pid: Pid) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => rustix::process::test_kill_process(pid).is_ok(),
    }
}

/// A process that a test caused, ended by its id if the test has not seen it end.
pub struct Started(pub Pid);

impl Drop for Started {
    fn drop(&mut self) {
        if is_alive(self.0) {
            let _ = kill_process(self.0, Signal::KILL);
        }
    }
}

pub fn signal(child: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

impl Sandbox {
    pub fn with_pipeline(text: &str) -> Self {
        let sandbox = Self::repo();
        sandbox.write(PIPELINE, text);
        sandbox
    }

    pub fn apply(&self, flags: &[&str]) -> Ran {
        self.run(&[&["apply", PIPELINE], flags].concat())
    }

    /// Lets `HANG` and `FAIL` pass.
    pub fn go(&self) -> &Self {
        self.write("../go", "")
    }

    /// The calls since this was last asked.
    pub fn calls(&self) -> String {
        self.sh(r#"touch "$HOME/calls"; xargs < "$HOME/calls"; rm "$HOME/calls""#)
    }

    /// The tasks that are committed, oldest first.
    pub fn committed(&self) -> String {
        self.sh("git log --reverse --format='%(trailers:key=Sam-Task,valueonly)' | xargs")
    }

    /// Whether a process has written its id to `$OUTSIDE/pid`.
    pub fn has_started(&self) -> bool {
        std::fs::read(self.outside("pid")).is_ok_and(|noted| noted.ends_with(b"\n"))
    }

    /// Waits for that process.
    pub fn started(&self) -> Started {
        wait_until("a process notes its id", || self.has_started());
        Started(Pid::from_raw(self.read("../pid").trim().parse().unwrap()).unwrap())
    }

    /// Kills `apply` while a task hangs, and returns the orphaned task.
    pub fn crash(&self) -> Started {
        let (apply, task) = (self.spawn(&["apply", PIPELINE]), self.started());
        signal(apply, Signal::KILL).exits(137);
        task
    }

    /// The path and checksum of every file, the git directory's too.
    pub fn fingerprint(&self) -> String {
        self.sh("find . -type f -exec cksum {} + | sort")
    }
}

/// A pipeline of one task, `one`, that runs only this script. Its retries do not wait.
pub fn one_task(settings: &str, script: &str) -> Sandbox {
    Sandbox::with_pipeline(&format!(
        "retry.backoff = '1ms'\n{settings}\n\
         [[phase]]\nid = 'work'\n[[phase.task]]\nid = 'one'\nrun = '''\n{script}\n'''\n"
    ))
}

impl Ran {
    /// The code of each attempt, with `ok` for one that ended in a commit.
    pub fn codes(&self) -> Vec<String> {
        let code = |attempt: &serde_json::Value| attempt["code"].as_str().unwrap_or("ok").into();
        self.events("attempt").iter().map(code).collect()
    }
}
