//! `git commit` with the user's hooks. Unlike a task it keeps the terminal, where signing may ask for
//! a passphrase, and a hook's background job may outlive it. But it must not hang samrun.

use super::{GRACE, Launcher, signals};
use rustix::process::{Pid, Signal, kill_process};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// A limit that suits a quick task may not suit a commit on a busy machine.
const LEAST: Duration = Duration::from_secs(10);

fn children(parent: Pid) -> Vec<Pid> {
    let listed = match std::fs::read_dir(format!("/proc/{parent}/task")) {
        Ok(threads) => threads
            .flatten()
            .filter_map(|thread| std::fs::read(thread.path().join("children")).ok())
            .flatten()
            .collect(),
        Err(_) => Command::new("pgrep")
            .args(["-P", &parent.to_string()])
            .output()
            .map(|found| found.stdout)
            .unwrap_or_default(),
    };
    String::from_utf8_lossy(&listed)
        .split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}

fn family(head: Pid) -> Vec<Pid> {
    [head]
        .into_iter()
        .chain(children(head).into_iter().flat_map(family))
        .collect()
}

impl Launcher {
    /// Runs the command in samrun's own process group. At the limit or on a signal it is ended with
    /// all its descendants, and the answer is `None`.
    pub fn attend(&self, command: Command, limit: Duration) -> Result<Option<ExitStatus>> {
        let program = command.get_program().to_owned();
        self.runtime.block_on(async {
            let mut child = tokio::process::Command::from(command)
                .spawn()
                .cannot("start", &program)?;
            let (head, mut stop) = (
                child.id().and_then(|id| Pid::from_raw(id.cast_signed())),
                signals::subscribe(),
            );
            tokio::select! {
                status = child.wait() => return status.map(Some).cannot("wait for", &program),
                () = sleep(limit.max(LEAST)) => {}
                _ = stop.wait_for(Option::is_some) => {}
            }
            let family = head.map(family).unwrap_or_default();
            // SIGTERM first, so that git removes its lock files.
            for (signal, spared) in [(Signal::TERM, 0), (Signal::KILL, 1)] {
                for pid in family.iter().skip(spared) {
                    let _ = kill_process(*pid, signal);
                }
                let _ = timeout(GRACE, child.wait()).await;
            }
            let _ = child.start_kill();
            Ok(None)
        })
    }
}
