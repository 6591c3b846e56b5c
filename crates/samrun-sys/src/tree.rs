//! A folder held in memory. It is read once, so what is hashed is what every unit is given.

use rayon::prelude::*;
use samrun_core::error::Cannot;
use samrun_core::identity::{Listing, hash_fields, short};
use samrun_core::{Error, Result};
use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Dir,
    File,
    Link,
}

/// A file, a folder or a link, by its path from the tree's top.
#[derive(Clone, Debug)]
pub struct Node {
    pub path: PathBuf,
    pub kind: Kind,
    pub mode: u32,
    /// A file's bytes, or a link's target.
    pub bytes: Arc<[u8]>,
}

/// Parents come before their children.
#[derive(Clone, Debug, Default)]
pub struct Tree(pub Vec<Node>);

impl Node {
    pub fn file(path: impl Into<PathBuf>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self {
            path: path.into(),
            kind: Kind::File,
            mode: 0o644,
            bytes: bytes.into(),
        }
    }

    fn dir(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            kind: Kind::Dir,
            mode: 0o755,
            bytes: Arc::default(),
        }
    }

    /// `None` for a socket, a pipe or a device.
    pub fn read(base: &Path, entry: &walkdir::DirEntry) -> io::Result<Option<Self>> {
        let full = entry.path();
        let facts = entry.metadata()?;
        let (kind, bytes) = match facts.file_type() {
            kind if kind.is_dir() => (Kind::Dir, Vec::new()),
            kind if kind.is_file() => (Kind::File, fs::read(full)?),
            kind if kind.is_symlink() => (
                Kind::Link,
                fs::read_link(full)?.into_os_string().into_encoded_bytes(),
            ),
            _ => return Ok(None),
        };
        let path = full.strip_prefix(base).unwrap_or(full).to_owned();
        Ok(Some(Self {
            path,
            kind,
            mode: facts.permissions().mode() & 0o777,
            bytes: bytes.into(),
        }))
    }
}

pub fn walk(dir: &Path) -> walkdir::WalkDir {
    walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name()
}

pub(crate) fn replace_all(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for at in memchr::memmem::find_iter(bytes, old) {
        replaced.extend_from_slice(&bytes[from..at]);
        replaced.extend_from_slice(new);
        from = at + old.len();
    }
    replaced.extend_from_slice(&bytes[from..]);
    replaced
}

impl Tree {
    /// Reads these entries of a walk, with paths from `base`.
    pub fn read(
        base: &Path,
        entries: impl Iterator<Item = walkdir::Result<walkdir::DirEntry>>,
    ) -> Result<Self> {
        let entries: Vec<_> = entries.collect::<Result<_, _>>().cannot("list", base)?;
        let nodes = entries
            .par_iter()
            .with_min_len(64)
            .map(|entry| Node::read(base, entry).cannot("read", entry.path()));
        Ok(Self(
            nodes.filter_map(Result::transpose).collect::<Result<_>>()?,
        ))
    }

    /// A tree of these nodes, with whatever folders they need.
    pub fn of(nodes: impl IntoIterator<Item = Node>) -> Self {
        let mut nodes: Vec<_> = nodes.into_iter().collect();
        let parents = nodes.iter().flat_map(|node| node.path.ancestors().skip(1));
        let parents: HashSet<_> = parents.filter(|dir| *dir != "").collect();
        let parents: Vec<_> = parents.into_iter().map(Node::dir).collect();
        nodes.extend(parents);
        nodes.sort_by(|a, b| a.path.cmp(&b.path));
        nodes.dedup_by(|later, first| later.path == first.path);
        Self(nodes)
    }

    pub fn get(&self, path: impl AsRef<Path>) -> Option<&Node> {
        self.0.iter().find(|node| node.path == path.as_ref())
    }

    /// Keeps only the exec bit, as git does: the rest depends on who checked the project out.
    pub fn with_plain_modes(mut self) -> Self {
        for node in &mut self.0 {
            node.mode = if node.kind == Kind::File && node.mode & 0o100 == 0 {
                0o644
            } else {
                0o755
            };
        }
        self
    }

    /// The nodes under `dir`, with paths from there.
    pub fn under(&self, dir: &Path) -> Self {
        let inside = self.0.iter().filter_map(|node| {
            let path = node
                .path
                .strip_prefix(dir)
                .ok()
                .filter(|path| *path != "")?;
            Some(Node {
                path: path.to_owned(),
                ..node.clone()
            })
        });
        Self(inside.collect())
    }

    pub fn nested_in(&self, dir: &Path) -> impl Iterator<Item = Node> {
        self.0.iter().map(move |node| Node {
            path: dir.join(&node.path),
            ..node.clone()
        })
    }

    pub fn listing(&self) -> Listing {
        let hashed = self.0.par_iter().with_min_len(64).map(|node| {
            let facts = [node.kind as u8, u8::from(node.mode & 0o100 != 0)];
            let hash = hash_fields([node.path.as_os_str().as_bytes(), &facts, &node.bytes]);
            let slash = if node.kind == Kind::Dir { "/" } else { "" };
            // Debug keeps apart the names that are not UTF-8.
            let name = node
                .path
                .to_str()
                .map_or_else(|| format!("{:?}", node.path), str::to_owned);
            (name + slash, short(hash))
        });
        hashed.collect()
    }

    /// Fails unless every node lies in a folder of this tree and has a path of its own, so that
    /// none is written elsewhere.
    pub fn check_contained(&self) -> Result<()> {
        let mut dirs = HashSet::from([Path::new("")]);
        let mut seen = HashSet::new();
        for node in &self.0 {
            if !seen.insert(&node.path) {
                return Err(Error::input(format!(
                    "the path {:?} is there twice",
                    node.path
                )));
            }
            if !samrun_core::validate::stays_inside(&node.path)
                || !node.path.parent().is_some_and(|dir| dirs.contains(dir))
            {
                return Err(Error::input(format!(
                    "the path {:?} leads out of its folder",
                    node.path
                )));
            }
            if node.kind == Kind::Dir {
                dirs.insert(&node.path);
            }
        }
        Ok(())
    }

    /// Writes the tree into a folder, overwriting nothing. Where text names the folder `origin`
    /// (a remote's URL, a worktree's link), the copy names its own, and so shares nothing.
    pub fn write(&self, to: &Path, origin: Option<&Path>) -> Result<()> {
        self.write_sparing(to, origin, |_| false)
    }

    /// The same, but the paths that are `spared` keep their bytes whatever they name.
    pub fn write_sparing(
        &self,
        to: &Path,
        origin: Option<&Path>,
        spared: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let origin = origin
            .filter(|origin| *origin != to)
            .map(|origin| origin.as_os_str().as_bytes());
        let finder = origin.map(memchr::memmem::Finder::new);
        for node in &self.0 {
            let mut bytes = Cow::from(&*node.bytes);
            if let Some(finder) = &finder
                && finder.find(&bytes).is_some()
                && !bytes.contains(&0)
                && !spared(&node.path)
            {
                bytes = replace_all(&bytes, finder.needle(), to.as_os_str().as_bytes()).into();
            }
            let path = to.join(&node.path);
            write_node(&path, node, &bytes).cannot("write", &path)?;
        }

        // Last and inside out, since a folder's own mode may forbid writing in it.
        let dirs = self.0.iter().rev().filter(|node| node.kind == Kind::Dir);
        for dir in dirs.filter(|dir| dir.mode != 0o777 & !umask()) {
            let path = to.join(&dir.path);
            fs::set_permissions(&path, Permissions::from_mode(dir.mode)).cannot("write", &path)?;
        }
        Ok(())
    }
}

fn write_node(path: &Path, node: &Node, bytes: &[u8]) -> io::Result<()> {
    match node.kind {
        Kind::Dir => fs::create_dir(path),
        Kind::Link => std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(bytes), path),
        Kind::File => {
            let mut file = OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(node.mode)
                .open(path)?;
            if node.mode & umask() != 0 {
                file.set_permissions(Permissions::from_mode(node.mode))?;
            }
            file.write_all(bytes)
        }
    }
}

/// The process's umask. Reading it means setting it, so the first call must precede any worker.
pub fn umask() -> u32 {
    static UMASK: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    *UMASK.get_or_init(|| {
        let mask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
        rustix::process::umask(mask);
        mask.bits() as _
    })
}
