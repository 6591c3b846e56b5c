//! Runs a short command for what it prints, with its two streams kept apart and nothing logged.

use super::group::Group;
use super::launcher::{detach, pid_of};
use super::{End, Launcher, Spawn, signals};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

/// The most that is kept of each stream.
const KEPT_BYTES: u64 = 1 << 20;
/// How long to wait for a stream that a daemon holds open after the command has ended.
const LINGER: Duration = Duration::from_secs(1);

/// How a command ended, and the start of each of its streams.
#[derive(Debug)]
pub struct Captured {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Launcher {
    /// Like [`Launcher::run`], it ends the command's whole process group.
    pub fn capture(&self, spawn: Spawn, limit: Duration) -> Result<Captured> {
        signals::check()?;

        let program = spawn.command.get_program().to_owned();
        let captured = self.runtime.block_on(self.collect(spawn, limit));
        signals::check()?;
        captured.cannot("run", program)
    }

    async fn collect(&self, mut spawn: Spawn, limit: Duration) -> std::io::Result<Captured> {
        let input = std::mem::take(&mut spawn.input);
        spawn.command.stdin(Stdio::piped());
        spawn.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        detach(&mut spawn.command);
        let mut child = spawn.start()?;
        let group = Group::led_by(pid_of(&child)?);

        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let mut stdin = child.stdin.take().expect("it was piped");
        let feed = async move { stdin.write_all(&input).await };
        let read_stdout = keep_start(child.stdout.take().expect("it was piped"), &mut stdout);
        let read_stderr = keep_start(child.stderr.take().expect("it was piped"), &mut stderr);
        let mut streams = Box::pin(async { tokio::join!(feed, read_stdout, read_stderr) });

        let mut deadline = std::pin::pin!(sleep(limit));
        let mut streams_ended = false;
        let end = loop {
            tokio::select! {
                status = child.wait() => break End::from(status?),
                _ = &mut streams, if !streams_ended => streams_ended = true,
                () = &mut deadline => break End::Timeout(limit),
                () = self.stop.arrives() => break End::Timeout(limit),
            }
        };

        if group.may_be_alive() {
            group.end(|| ());
        }
        if !streams_ended {
            let _ = timeout(LINGER, &mut streams).await;
        }
        drop(streams);
        Ok(Captured {
            end,
            stdout,
            stderr,
        })
    }
}

/// Reads to the end, so that the writer never blocks.
async fn keep_start(mut stream: impl AsyncRead + Unpin, kept: &mut Vec<u8>) {
    let _ = (&mut stream).take(KEPT_BYTES).read_to_end(kept).await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
