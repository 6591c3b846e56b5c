//! Lists a tree with the facts that `lstat` gives. It never follows a symbolic link.

use super::{Area, Entry, Kind, Stamp};
use crate::repo::as_path;
use crate::settle::Vanished;
use rayon::prelude::*;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

pub(super) struct Walk<'a> {
    pub base: &'a Path,
    pub area: Area,
    pub skipped: &'a HashSet<&'a [u8]>,
    /// Opens a folder that the phase closed, for as long as it takes to list it.
    pub force: bool,
    pub parallel: bool,
    pub vanished: &'a Vanished,
}

impl Area {
    fn holds(self, path: &[u8]) -> bool {
        const OWN: [&str; 16] = [
            "index",
            "sharedindex.",
            "ORIG_HEAD",
            "MERGE_",
            "AUTO_MERGE",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "REBASE_HEAD",
            "SQUASH_MSG",
            "BISECT_",
            "rebase-",
            "sequencer",
            "config.worktree",
            "modules",
            "info/sparse-checkout",
            "NOTES_MERGE_",
        ];
        const SHARED: [&str; 4] = ["hooks", "shallow", "info/exclude", "info/attributes"];
        let starts = |names: &[&str]| names.iter().any(|name| path.starts_with(name.as_bytes()));
        match self {
            Self::Work => path != b".git",
            _ if path.ends_with(b".lock") && !path.contains(&b'/') => false,
            Self::Own => starts(&OWN),
            Self::Shared => path == b"config" || starts(&SHARED),
        }
    }
}

pub(super) fn stamp(facts: &Metadata) -> Stamp {
    let nanos = |seconds: i64, nanos| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
    Stamp {
        modified: nanos(facts.mtime(), facts.mtime_nsec()),
        changed: nanos(facts.ctime(), facts.ctime_nsec()),
        inode: facts.ino(),
        size: facts.size(),
    }
}

fn entry(path: Vec<u8>, facts: &Metadata) -> Entry {
    let kind = match facts.file_type() {
        kind if kind.is_dir() => Kind::Dir,
        kind if kind.is_file() => Kind::File,
        kind if kind.is_symlink() => Kind::Link,
        _ => Kind::Special,
    };
    let mode = if kind == Kind::Link {
        0
    } else {
        facts.mode() & 0o7777
    };
    Entry {
        path,
        kind,
        mode,
        stamp: stamp(facts),
        blob: Default::default(),
    }
}

/// Gives the owner `bits` on a path until it is dropped.
pub(super) struct Opened(Option<(std::path::PathBuf, u32)>);

impl Opened {
    pub fn new(base: &Path, entry: &Entry, bits: u32) -> Self {
        let lacking = (entry.mode & bits != bits).then(|| base.join(as_path(&entry.path)));
        let open = |path: &_| fs::set_permissions(path, Permissions::from_mode(entry.mode | bits));
        Self(
            lacking
                .filter(|path| open(path).is_ok())
                .map(|path| (path, entry.mode)),
        )
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        if let Some((path, mode)) = &self.0 {
            // A failure shows when the result is verified.
            let _ = fs::set_permissions(path, Permissions::from_mode(*mode));
        }
    }
}

impl Walk<'_> {
    /// Everything under `dir`, in walk order.
    pub fn list(&self, dir: &[u8]) -> Result<Vec<Entry>> {
        let children = self.children(dir);
        let children = if dir.is_empty() {
            children
        } else {
            self.vanished.watch(children)
        };
        let children = children.cannot("list", self.base.join(as_path(dir)))?;
        let below = |child: &Entry| {
            let _opened = self.force.then(|| Opened::new(self.base, child, 0o500));
            self.list(&child.path)
        };
        let dirs: Vec<_> = children
            .iter()
            .filter(|child| child.kind == Kind::Dir)
            .collect();
        if dirs.is_empty() {
            return Ok(children);
        }
        let subtrees: Vec<_> = match self.parallel {
            true => dirs.into_par_iter().map(below).collect::<Result<_>>()?,
            false => dirs.into_iter().map(below).collect::<Result<_>>()?,
        };
        let mut entries =
            Vec::with_capacity(children.len() + subtrees.iter().map(Vec::len).sum::<usize>());
        let mut subtrees = subtrees.into_iter();
        for child in children {
            let subtree = (child.kind == Kind::Dir).then(|| subtrees.next()).flatten();
            // `info` is only the way to a few files, and both areas of the git directory pass it.
            if self.area.holds(&child.path) {
                entries.push(child);
            }
            entries.extend(subtree.unwrap_or_default());
        }
        Ok(entries)
    }

    fn children(&self, dir: &[u8]) -> io::Result<Vec<Entry>> {
        let mut children = Vec::new();
        for child in fs::read_dir(self.base.join(as_path(dir)))? {
            let child = child?;
            let slash: &[u8] = if dir.is_empty() { b"" } else { b"/" };
            let path = [dir, slash, child.file_name().as_encoded_bytes()].concat();
            let wanted = self.area.holds(&path) || (path == b"info" && child.file_type()?.is_dir());
            if wanted && !self.skipped.contains(path.as_slice()) {
                match child.metadata() {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    facts => children.push(entry(path, &facts?)),
                }
            }
        }
        children.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(children)
    }
}
