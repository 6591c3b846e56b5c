//! Reads from a watched thread: its memory, its descriptors and its program.
//!
//! An error here means that it cannot be read. An argument that its own call will be refused for, such
//! as a bad pointer or a closed descriptor, is `None`.

use super::kernel;
use crate::{FileType, Program};
use rustix::process::{Pid, getpid};
use samrun_sys::procfs::{self, Stat};
use samrun_sys::stat::Facts;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub struct Thread(pub Pid);

impl Thread {
    pub fn folder(self) -> PathBuf {
        procfs::folder_of(self.0)
    }

    pub fn descriptor_link(self, descriptor: i32) -> PathBuf {
        procfs::descriptor_link(self.0, descriptor)
    }

    /// What a descriptor is open on: a path, or a name such as `socket:[7]`.
    pub fn target_of(self, descriptor: i32) -> io::Result<Option<PathBuf>> {
        match self.descriptor_link(descriptor).read_link() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            target => target.map(Some),
        }
    }

    /// Fewer bytes than were asked for, if its memory ends there.
    pub fn bytes(self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        kernel::read_bytes(self.0, address, length)
    }

    pub fn word(self, address: u64) -> io::Result<Option<u64>> {
        let bytes = self.bytes(address, 8)?;
        Ok(bytes.try_into().ok().map(u64::from_ne_bytes))
    }

    pub fn path(self, address: u64) -> io::Result<Option<PathBuf>> {
        kernel::read_path(self.0, address)
    }

    pub fn program(self) -> Program {
        Program {
            path: procfs::program_of(self.0).unwrap_or_default(),
            args: procfs::arguments_of(self.0),
        }
    }

    /// `None` if it has ended.
    pub fn name(self) -> Option<String> {
        Stat::of(self.0).map(|stat| stat.member.name)
    }

    /// Whether it is samrun or one of its ancestors. Tools look at those to learn their shell or container.
    pub fn is_above_command(self) -> bool {
        let parent_of = |pid: &Pid| Pid::from_raw(Stat::read(*pid)?.parent);
        let mut above = std::iter::successors(Some(getpid()), parent_of);
        self.0.is_init() || above.any(|pid| pid == self.0)
    }

    /// Whether it has more filters than samrun, as every watched process has.
    pub fn may_be_watched(self) -> bool {
        match [self.0, getpid()].map(procfs::seccomp_filters) {
            [Some(its), Some(own)] => its > own,
            _ => true,
        }
    }
}

/// The descriptors that a command gets from whoever started samrun, but for its output.
pub struct Inherited(Vec<(i32, Facts)>);

impl Inherited {
    pub fn find() -> Self {
        let null = facts_behind(Path::new("/dev/null"));
        let mut found = Vec::new();
        for number in procfs::inheritable_descriptors() {
            if !matches!(number, 1 | 2)
                && let Some(facts) = facts_behind(&procfs::descriptor_link(getpid(), number))
                && !null.is_some_and(|null| is_same(&null, &facts))
            {
                found.push((number, facts));
            }
        }
        found.sort_by_key(|(number, _)| *number);
        Self(found)
    }

    pub fn numbers(&self) -> Vec<i32> {
        self.0.iter().map(|(number, _)| *number).collect()
    }

    /// Which of them a descriptor's link in `/proc` is a copy of.
    pub fn behind(&self, link: &Path) -> Option<i32> {
        let facts = facts_behind(link)?;
        let mut same = self.0.iter().filter(|(_, own)| is_same(own, &facts));
        same.next().map(|(number, _)| *number)
    }
}

fn facts_behind(link: &Path) -> Option<Facts> {
    let facts = Facts::of_target(link).ok()?;
    // Every eventfd and its like has the same inode, and no type.
    (facts.file_type != FileType::Unknown).then_some(facts)
}

fn is_same(one: &Facts, other: &Facts) -> bool {
    (one.device, one.inode) == (other.device, other.inode)
}
