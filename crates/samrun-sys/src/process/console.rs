//! samrun's own standard streams, for a command that is to feel as if it ran without samrun.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use std::fmt;
use std::sync::Arc;

/// Takes a command's output as it comes, with only the values of `secret-env` masked.
pub type Sink = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// Where a command's output is passed on to. Such a command also reads samrun's standard input.
#[derive(Clone)]
pub struct Console {
    pub stdout: Sink,
    /// `None` sends both streams to `stdout` through one pipe, which keeps their order.
    pub stderr: Option<Sink>,
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Console")
    }
}

/// How samrun's standard input stands, where that is a pipe or a file.
///
/// What a command reads there is in no identity, and is gone for its next attempt. samrun cannot read
/// it first: it may never end, or be meant for a later command. So it looks before and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    waiting: u64,
    may_grow: bool,
}

impl Input {
    pub fn now() -> Option<Self> {
        let stdin = std::io::stdin();
        let facts = rustix::fs::fstat(&stdin).ok()?;
        match FileType::from_raw_mode(facts.st_mode) {
            FileType::RegularFile => Some(Self {
                waiting: (facts.st_size as u64).saturating_sub(rustix::fs::tell(&stdin).ok()?),
                may_grow: false,
            }),
            FileType::Fifo | FileType::Socket => {
                let mut polled = [PollFd::new(&stdin, PollFlags::IN)];
                poll(&mut polled, Some(&Timespec::default())).ok()?;
                Some(Self {
                    may_grow: !polled[0].revents().contains(PollFlags::HUP),
                    waiting: rustix::io::ioctl_fionread(&stdin).ok()?,
                })
            }
            _ => None,
        }
    }

    /// Whether anything may have been read since. A writer can fill a pipe as fast as it is emptied.
    pub fn may_have_been_read(self) -> bool {
        Self::now() != Some(self) || (self.may_grow && self.waiting > 0)
    }
}
