//! What Linux's `/proc` says of processes. On other systems it says nothing.

use crate::stat::Facts;
use rustix::process::Pid;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::PathBuf;

/// A live process.
#[derive(Clone, PartialEq)]
pub struct Member {
    pub pid: Pid,
    pub name: String,
    /// When it started, where the system says; this tells it from a later process of the same id.
    pub started: Option<u64>,
}

impl Member {
    /// Names this process and no other, ever.
    pub fn fingerprint(&self) -> Option<String> {
        let name = self.name.escape_debug();
        Some(format!("{} {} {name}", self.pid, self.started?))
    }
}

pub fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// `None` where there is no `/proc` of Linux's kind.
pub fn all_pids() -> Option<impl Iterator<Item = Pid>> {
    Some(all_listed()?.map(|listed| listed.pid))
}

/// A process as `/proc` lists it. A later process of the same id has a folder with another inode.
#[derive(PartialEq, Eq, Hash)]
pub struct Listed {
    pub pid: Pid,
    pub inode: u64,
}

pub fn all_listed() -> Option<impl Iterator<Item = Listed>> {
    if !cfg!(target_os = "linux") {
        return None;
    }

    let entries = fs::read_dir("/proc").ok()?.flatten();
    Some(entries.filter_map(|entry| {
        Some(Listed {
            pid: parse_pid(entry.file_name().to_str()?)?,
            inode: entry.ino(),
        })
    }))
}

/// What `/proc/PID/stat` says.
pub struct Stat {
    pub member: Member,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub has_terminal: bool,
    /// It has ended, and its parent has not collected it yet.
    pub is_dead: bool,
}

impl Stat {
    /// `None` for a process that is dead, even if nothing has collected it yet.
    pub fn of(pid: Pid) -> Option<Self> {
        Self::read(pid).filter(|stat| !stat.is_dead)
    }

    pub fn read(pid: Pid) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = fields.split(' ').collect();
        let [state, parent, group, session, terminal, ..] = fields[..] else {
            return None;
        };

        Some(Self {
            member: Member {
                pid,
                name: name.to_owned(),
                started: fields.get(19).and_then(|ticks| ticks.parse().ok()),
            },
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            session: session.parse().ok()?,
            has_terminal: terminal != "0",
            is_dead: matches!(state, "Z" | "X"),
        })
    }
}

/// A variable of the environment that the process was started with.
pub fn variable_of(pid: Pid, name: &str) -> Option<PathBuf> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let value = environment
        .split(|byte| *byte == 0)
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(std::ffi::OsStr::from_bytes(value).into())
}

/// What one of the process's descriptors is open on: a path, or a name such as `pipe:[7]`.
pub fn descriptor_of(pid: Pid, descriptor: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()
}

pub fn current_dir_of(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The ids of the process's children, with white space between them.
pub fn children_of(parent: Pid) -> Option<Vec<u8>> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).ok()?.flatten();
    let lists = threads.filter_map(|thread| fs::read(thread.path().join("children")).ok());
    Some(lists.flatten().collect())
}

/// Whether the process ignores the signal of this number.
pub fn is_ignored(pid: Pid, signal: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| (mask >> (signal - 1)) & 1 == 1)
}

/// Whether a process that this user can inspect has the file open for writing.
pub fn has_writer(file: &Facts) -> bool {
    let pids = all_pids().into_iter().flatten();
    let descriptors = pids.filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    descriptors.flatten().flatten().any(|descriptor| {
        // The link's own mode says how the file was opened.
        descriptor
            .metadata()
            .is_ok_and(|link| link.mode() & 0o200 != 0)
            && fs::metadata(descriptor.path())
                .is_ok_and(|open| open.dev() == file.device && open.ino() == file.inode)
    })
}
