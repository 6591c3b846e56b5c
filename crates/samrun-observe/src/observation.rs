//! What a command and its descendants were seen to do.

use samrun_sys::stat::Facts;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

pub use rustix::fs::FileType;

#[derive(Debug, Default)]
pub struct Observation {
    /// Each folder comes before what is in it. Nothing under `/proc` is here.
    pub paths: Vec<Touched>,
    /// The paths under `/proc` that it looked at, and that are no process's.
    pub in_proc: BTreeSet<PathBuf>,
    /// The programs that looked in `/proc` at a process that neither runs the command nor was started by it.
    pub saw_other_processes: BTreeSet<usize>,
    /// The programs that asked about a file system, and so learned how much room it has.
    pub saw_free_space: BTreeSet<usize>,
    /// What [`Touched::programs`] points into.
    pub programs: Vec<Program>,
    /// The descriptors of samrun's that it inherited and used: 0 for standard input, and any above 2.
    pub descriptors: BTreeSet<i32>,
    /// Servers that it did not start, and called or tried to call.
    pub servers: BTreeSet<Address>,
    /// The system's services for names of users and hosts, such as nscd, that it asked.
    pub name_services: BTreeSet<Address>,
    /// The addresses that it bound. Port 0 is one that the kernel chose.
    pub listeners: BTreeSet<Address>,
    /// Why the rest may not be all that it did.
    pub unseen: BTreeSet<Unseen>,
    /// Set-user-id programs and their like, which ran without their privileges.
    pub denied_privileges: BTreeSet<PathBuf>,
    /// Whether it tried to start an observer of its own, which the kernel refuses.
    pub tried_to_observe: bool,
    /// The names of the processes that are still running.
    pub left_behind: Option<String>,
}

/// One path that was looked at or changed.
#[derive(Clone, Debug)]
pub struct Touched {
    /// Absolute, with no link, `.` or `..` before its last name. Each link on the way has an entry.
    pub path: PathBuf,
    /// What it was before the first call on it went on. `None` if it was absent.
    pub before: Option<Facts>,
    /// What it held then, where that may have mattered.
    pub content: Option<Content>,
    /// What it is now.
    pub after: Option<Facts>,
    pub looks: Looks,
    pub changes: Changes,
    /// The programs that named it. One that only passed through a folder is not listed.
    pub programs: Vec<usize>,
    /// Those of them that went by its entries.
    pub listers: Vec<usize>,
    /// Something other than the command changed it after the command had looked at it.
    pub is_disturbed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// The hash of a file's bytes.
    File(blake3::Hash),
    Link(PathBuf),
    /// A folder's entries, as they were before the command added or removed any.
    Folder(BTreeMap<OsString, FileType>),
}

/// How the command depended on what was at a path *before*. To read back its own work is no look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Looks {
    /// Whether it is there, its type and its permissions. Every other look implies this one.
    pub exists: bool,
    /// Its size and times too.
    pub stat: bool,
    /// A file's bytes, or a link's target. To rename, link or edit a file in place is to read it.
    pub read: bool,
    pub list: bool,
    /// It was run, or is the interpreter of what was.
    pub execute: bool,
    /// Its extended attributes.
    pub attributes: bool,
}

/// What the command tried to do to a path. The kernel may have refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// It was made anew: a folder, a link, a socket, or the target of a rename.
    pub create: bool,
    /// It was opened to be written from nothing.
    pub truncate: bool,
    /// It was opened to be edited in place.
    pub write: bool,
    pub append: bool,
    /// It was removed, or renamed to something else.
    pub remove: bool,
    pub mode: bool,
    pub times: bool,
    /// Its owner or extended attributes.
    pub attributes: bool,
    /// It was given another name by a hard link, through which it may have been written.
    pub link: bool,
    /// One of these changes built on what was there before, even if a call had set out to discard that.
    pub in_place: bool,
}

impl Looks {
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

impl Changes {
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// The binary, which for a script is its interpreter.
    pub path: PathBuf,
    /// With the program's name first. They may hold secrets.
    pub args: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Tcp(SocketAddr),
    Udp(SocketAddr),
    Unix(PathBuf),
    /// A Unix socket that has a name and no file.
    Abstract(String),
    /// Any other protocol, by the kernel's name for it.
    Other(String),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => write!(f, "{address}"),
            Self::Udp(address) => write!(f, "{address} (UDP)"),
            Self::Unix(path) => write!(f, "{}", path.display()),
            Self::Abstract(name) => write!(f, "@{}", name.escape_debug()),
            Self::Other(protocol) => write!(f, "a {protocol} socket"),
        }
    }
}

/// Something that the observer cannot follow. It is shown as a clause: "it called mount".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unseen {
    /// A program for another architecture, such as a 32-bit one.
    Architecture(PathBuf),
    /// A call that changes what paths mean, or that is newer than samrun.
    Call(String),
    /// A process that does not let its memory be read.
    Process(String),
    /// A path that samrun could not look at.
    Path(PathBuf),
    /// A file that was written in place, and has other names.
    HardLink(PathBuf),
    /// A setting of the kernel's that was written.
    Setting(PathBuf),
    /// A process that the command did not start, and signalled.
    Signal(String),
    /// The observer itself broke down.
    Failure(String),
}

impl fmt::Display for Unseen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Architecture(program) => {
                write!(f, "{} is for another architecture", program.display())
            }
            Self::Call(name) => write!(f, "it called {name}"),
            Self::Process(name) => write!(f, "{name} does not let samrun watch it"),
            Self::Path(path) => write!(f, "samrun could not look at {}", path.display()),
            Self::HardLink(path) => {
                write!(f, "it wrote to {}, which has other names", path.display())
            }
            Self::Setting(path) => write!(f, "it wrote to {}", path.display()),
            Self::Signal(name) => write!(f, "it signalled {name}, which it did not start"),
            Self::Failure(cause) => write!(f, "the observer failed: {cause}"),
        }
    }
}

/// Why a command has to run unobserved. It is shown as a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CannotObserve {
    /// The system or its kernel cannot do it, for this reason.
    Unsupported(String),
    /// samrun is itself being observed, and the kernel allows one observer.
    Nested,
    /// The program would lose its privileges.
    Privileged(PathBuf),
    /// The command already has to start in a sandbox.
    Confined,
}

impl fmt::Display for CannotObserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(reason) => f.write_str(reason),
            Self::Nested => f.write_str("another program is already observing this one"),
            Self::Privileged(program) => {
                write!(f, "{} would lose its privileges", program.display())
            }
            Self::Confined => f.write_str("it is confined"),
        }
    }
}

impl std::error::Error for CannotObserve {}
