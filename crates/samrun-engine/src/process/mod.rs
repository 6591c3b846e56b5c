//! Runs one command to its end, and makes sure that nothing of it is left.

mod attended;
mod group;
mod log;
pub mod signals;

pub(crate) use log::Secrets;
pub use log::{Echo, Log, both_ends};

use group::{Claim, Group, Member, describe};
use rustix::process::{Pid, Signal};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::fmt;
use std::ops::Range;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::time::{Instant, sleep, sleep_until};

/// The time to obey SIGTERM, and then the time to die of SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Exit(i32),
    Signal(i32),
    Timeout(Duration),
}

impl End {
    pub fn status(self) -> Option<i32> {
        if let Self::Exit(status) = self {
            Some(status)
        } else {
            None
        }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Timeout(limit) => {
                let limit = Duration::from_millis(limit.as_millis() as u64);
                write!(
                    f,
                    "ran past its time limit of {}",
                    humantime::format_duration(limit)
                )
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub end: End,
    /// Its output's place in the log.
    pub output: Range<u64>,
    /// Processes that outlived it and were killed.
    pub leaked: Option<String>,
    /// Processes that could not be killed.
    pub survivors: Option<String>,
}

/// Starts commands, one at a time. Each worker thread has its own, so no thread waits on another.
pub struct Launcher {
    runtime: tokio::runtime::Runtime,
    /// The folder of its [`Claim`].
    dir: PathBuf,
}

impl Launcher {
    pub fn new(dir: &Path) -> Result<Self> {
        signals::watch()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        Ok(Self {
            runtime: runtime.cannot("start", "the event loop")?,
            dir: dir.to_owned(),
        })
    }

    /// Waits, unless a signal comes first.
    pub fn pause(&self, time: Duration) -> Result<()> {
        let mut stop = signals::subscribe();
        self.runtime.block_on(async {
            tokio::select! { () = sleep(time) => {}, _ = stop.wait_for(Option::is_some) => {} }
        });
        signals::check()
    }

    pub(crate) fn run(&self, mut command: Command, limit: Duration, log: &mut Log) -> Result<Ran> {
        signals::check()?;
        let (claim, program) = (Claim(&self.dir), PathBuf::from(command.get_program()));
        // One pipe for both streams keeps their order.
        let (reader, writer) = std::io::pipe().cannot("make a pipe for", &program)?;
        let pipe = rustix::fs::fstat(&reader)
            .ok()
            .map(|facts| facts.st_ino as _);
        command.stdin(claim.input().cannot("write in", &self.dir)?);
        command
            .stdout(writer.try_clone().cannot("make a pipe for", &program)?)
            .stderr(writer);
        detach(&mut command);
        let start = log.end()?;
        claim.announce(&command);
        let ran = self.runtime.block_on(async {
            let reader = Receiver::from_owned_fd(reader.into()).cannot("read from", &program)?;
            let mut child = tokio::process::Command::from(command).spawn().cannot("start", &program)?;
            let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
            let leader = leader.ok_or("no process id").cannot("start", &program)?;
            claim.note(leader);
            let mut output = Output { reader: Some(reader), log, buffer: Vec::with_capacity(64 << 10), failed: None };
            let (deadline, mut stop) = (Instant::now() + limit, signals::subscribe());
            let end = loop {
                tokio::select! {
                    status = child.wait() => {
                        let status = status.cannot("wait for", &program)?;
                        break status.code().map_or_else(|| End::Signal(status.signal().unwrap_or(0)), End::Exit);
                    }
                    () = output.pump() => if output.failed.is_some() { break End::Timeout(limit) },
                    () = sleep_until(deadline) => break End::Timeout(limit),
                    _ = stop.wait_for(Option::is_some) => break End::Timeout(limit),
                }
            };
            let (mut found, survivors) = output.finish(&Group { leader, pipe }, matches!(end, End::Timeout(_))).await;
            let _ = child.try_wait();
            if !survivors.is_empty() {
                found.retain(|member| !survivors.contains(member));
                claim.note_survivors(&survivors);
            }
            let leaked = (!found.is_empty() && !matches!(end, End::Timeout(_))).then(|| describe(&found));
            let survivors = (!survivors.is_empty()).then(|| describe(&survivors));
            let failed = output.failed.map_or(Ok(()), Err);
            failed.and_then(|()| Ok(Ran { end, output: start..log.end()?, leaked, survivors }))
        });
        if !ran.as_ref().is_ok_and(|ran| ran.survivors.is_some()) {
            claim.clear();
        }
        signals::check().and(ran)
    }
}

/// Gives the command a process group of its own and no terminal.
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    static HAS_TERMINAL: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        // SAFETY: `setsid` is async-signal-safe, and the closure touches no memory.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    } else {
        // The same effect without `pre_exec`, which would force a slow `fork`.
        command.process_group(0);
    }
}

struct Output<'a, 'b> {
    /// `None` once every writer has closed the pipe.
    reader: Option<Receiver>,
    log: &'a mut Log<'b>,
    buffer: Vec<u8>,
    failed: Option<Error>,
}

impl Output<'_, '_> {
    /// Moves some output to the log; with none left to come, waits for ever.
    async fn pump(&mut self) {
        let Some(reader) = &mut self.reader else {
            return std::future::pending().await;
        };
        self.buffer.clear();
        let read = reader.read_buf(&mut self.buffer).await;
        self.keep(read.unwrap_or(0));
    }

    fn keep(&mut self, read: usize) {
        if read == 0 {
            self.reader = None;
        } else if self.failed.is_none() {
            self.failed = self.log.write(&self.buffer[..read]).err();
        }
    }

    /// Takes what is in the pipe now, and no more than a pipe can hold.
    fn drain(&mut self) {
        for _ in 0..32 {
            let Some(reader) = &self.reader else { return };
            self.buffer.clear();
            match rustix::io::read(reader, rustix::buffer::spare_capacity(&mut self.buffer)) {
                Ok(read) => self.keep(read),
                Err(_) => return,
            }
        }
    }

    /// Ends the group. Returns who was still in it, and who is even now.
    async fn finish(&mut self, group: &Group, at_once: bool) -> (Vec<Member>, Vec<Member>) {
        // A helper such as a process substitution may end a moment after the shell.
        for _ in 0..if at_once { 0 } else { 10 } {
            self.drain();
            if self.reader.is_none() && !group.may_be_alive() {
                return (Vec::new(), Vec::new());
            }
            sleep(POLL).await;
        }
        let found = group.members();
        let survivors = end_group(group, || self.drain()).await;
        self.drain();
        (found, survivors)
    }
}

async fn end_group(group: &Group, mut meanwhile: impl FnMut()) -> Vec<Member> {
    let mut members = group.members();
    for signal in [Signal::TERM, Signal::KILL] {
        let deadline = Instant::now() + GRACE;
        group.send(signal, &members);
        while !members.is_empty() && Instant::now() < deadline {
            meanwhile();
            sleep(POLL).await;
            members = group.members();
        }
        if members.is_empty() {
            break;
        }
    }
    members
}

/// Ends the command that a killed samrun left running from `dir`. One that survives is a refusal.
pub fn end_orphans(dir: &Path) -> Result<()> {
    let claim = Claim(dir);
    for group in claim.orphans() {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .cannot("start", "the event loop")?;
        let survivors = runtime.block_on(end_group(&group, || ()));
        if !survivors.is_empty() {
            return Err(unkillable(&describe(&survivors)));
        }
    }
    claim.clear();
    Ok(())
}

pub(crate) fn unkillable(survivors: &str) -> Error {
    Error::refused(format!(
        "{survivors} could not be killed, and may still be writing"
    ))
    .hint("end that process, then run `samrun phase rollback`")
}
