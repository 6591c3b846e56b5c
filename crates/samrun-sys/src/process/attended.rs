//! `git commit` with the user's hooks. Unlike a task it keeps the terminal, where signing may ask for
//! a passphrase, and a hook's background job may outlive it. But it must not hang samrun.

use super::group::GRACE;
use super::launcher::pid_of;
use super::{Launcher, Spawn};
use crate::procfs::parse_pid;
use rustix::process::{Pid, Signal, kill_process};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use tokio::process::Child;
use tokio::time::{sleep, timeout};

/// A limit that suits a quick task may not suit a commit on a busy machine.
const LEAST: Duration = Duration::from_secs(10);

impl Launcher {
    /// Runs the command in samrun's own process group. At the limit or on a signal it is ended with
    /// all its descendants, and the answer is `None`.
    pub fn attend(&self, spawn: impl Into<Spawn>, limit: Duration) -> Result<Option<ExitStatus>> {
        let spawn = spawn.into();
        let program = spawn.command.get_program().to_owned();

        self.runtime.block_on(async {
            let mut child = spawn.start().cannot("start", &program)?;
            tokio::select! {
                status = child.wait() => return status.map(Some).cannot("wait for", &program),
                () = sleep(limit.max(LEAST)) => {}
                () = self.stop.arrives() => {}
            }
            end_with_descendants(&mut child).await;
            Ok(None)
        })
    }
}

async fn end_with_descendants(child: &mut Child) {
    let Ok(git) = pid_of(child) else { return };
    let hooks = descendants(git);

    // SIGTERM first, so that git removes its lock files.
    for pid in [git].iter().chain(&hooks) {
        let _ = kill_process(*pid, Signal::TERM);
    }
    let _ = timeout(GRACE, child.wait()).await;

    // Git may be waiting for a hook that ignores SIGTERM, and can still tidy up once that is gone.
    for pid in &hooks {
        let _ = kill_process(*pid, Signal::KILL);
    }
    let _ = timeout(GRACE, child.wait()).await;
    let _ = child.start_kill();
}

fn descendants(parent: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    for child in children(parent) {
        found.push(child);
        found.extend(descendants(child));
    }
    found
}

fn children(parent: Pid) -> Vec<Pid> {
    let listed = crate::procfs::children_of(parent).unwrap_or_else(|| {
        let found = Command::new("pgrep")
            .args(["-P", &parent.to_string()])
            .output();
        found.map(|found| found.stdout).unwrap_or_default()
    });
    String::from_utf8_lossy(&listed)
        .split_whitespace()
        .filter_map(parse_pid)
        .collect()
}
