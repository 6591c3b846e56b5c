//! A checkout as a commit and the changes to it: read for a bundle, and built again from one.

use super::archive::{check_work_tree_paths, listed_paths, not_a_bundle, path_list};
use crate::recording::LIMIT;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::text::MIB;
use samrun_recovery::{Repo, remove_tree};
use samrun_store::as_path;
use samrun_sys::tree::{Kind, Node, Tree};
use samrun_unit::checkout::{self, Checkout};
use samrun_unit::privacy::{Privacy, Reason, Redactor};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const CHANGED: &str = "changed";
const REMOVED: &str = "removed";

/// How a checkout differs from HEAD, in files that a push could carry.
pub(super) struct Uncommitted {
    /// `None` before the first commit.
    pub commit: Option<String>,
    /// What a bundle holds of it.
    pub nodes: Vec<Node>,
    /// The changed files that are not among the nodes, each with the reason.
    pub omitted: Vec<String>,
}

impl Uncommitted {
    pub fn read(
        checkout: &Checkout,
        privacy: &Privacy,
        redactor: &Redactor,
        scratch: &Path,
    ) -> Result<Self> {
        let head = ["rev-parse", "--verify", "--quiet", "HEAD^{commit}"];
        let commit = checkout.repo.call(&head).text().ok();
        let mut committed = match &commit {
            Some(commit) => compare(&checkout.repo, commit, scratch)?,
            None => BTreeMap::new(),
        };

        let files = checkout.rescan()?;
        let mut changed = Vec::new();
        for file in files.iter() {
            let path = as_path(file.path);
            if committed.remove(path) != Some(OnDisk::Same) && file.kind != checkout::Kind::Special
            {
                changed.push(path);
            }
        }
        let private = privacy.judge(&checkout.repo, &changed)?;

        let mut nodes = Vec::new();
        let mut omitted = Vec::new();
        let mut bytes_left = LIMIT;
        for path in changed {
            if let Some(reason) = private.get(path) {
                omitted.push(reason.of(path));
                continue;
            }
            match read_file(&checkout.top, path, bytes_left) {
                Ok(node) if redactor.is_copy(&node.bytes) => omitted.push(Reason::Copy.of(path)),
                Ok(mut node) => {
                    bytes_left -= node.bytes.len() as u64;
                    node.path = Path::new(CHANGED).join(path);
                    nodes.push(node);
                }
                Err(cause) => omitted.push(format!("{}: {cause}", path.display())),
            }
        }

        committed.retain(|_, on_disk| *on_disk == OnDisk::Differs);
        let removed = committed.keys().map(|path| path.as_os_str().as_bytes());
        nodes.push(path_list(REMOVED, removed));
        Ok(Self {
            commit,
            nodes,
            omitted,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnDisk {
    Same,
    Differs,
}

/// Each file of the commit and of its submodules. The comparison has an index of its own, since the
/// flags in the user's can hide an edit.
fn compare(repo: &Repo, commit: &str, scratch: &Path) -> Result<BTreeMap<PathBuf, OnDisk>> {
    let folder = tempfile::tempdir_in(scratch).cannot("write in", scratch)?;
    let index = folder.path().join("index");
    let git = |args: &[&str]| {
        let args = [&["-c", "core.ignoreStat=false"], args].concat();
        repo.call(&args).index(&index)
    };
    git(&["read-tree", commit]).run()?;
    // It exits 1 where a file has changed.
    git(&["update-index", "-q", "--ignore-submodules", "--refresh"]).output()?;
    let differing = git(&["diff-files", "--name-only", "-z", "--ignore-submodules"]).run()?;
    let differing: HashSet<_> = differing.split(|&byte| byte == 0).map(as_path).collect();

    let mut files = BTreeMap::new();
    for entry in entries(repo, commit)? {
        if let Some((inner, commit)) = entry.submodule_in(repo) {
            for (path, on_disk) in compare(&inner, commit, scratch)? {
                files.insert(entry.path.join(path), on_disk);
            }
        } else if differing.contains(entry.path.as_path()) {
            files.insert(entry.path, OnDisk::Differs);
        } else {
            files.insert(entry.path, OnDisk::Same);
        }
    }
    Ok(files)
}

/// A path of a commit.
struct Entry {
    path: PathBuf,
    /// Of a submodule.
    commit: Option<String>,
}

impl Entry {
    /// The submodule's repository and commit, if it is checked out there and has that commit.
    fn submodule_in(&self, repo: &Repo) -> Option<(Repo, &str)> {
        let commit = self.commit.as_deref()?;
        let inner = Repo::at(&repo.top.join(&self.path), repo.git.clone()).ok()?;
        has_commit(&inner, commit).then_some((inner, commit))
    }
}

fn entries(repo: &Repo, commit: &str) -> Result<Vec<Entry>> {
    let listed = repo.call(&["ls-tree", "-r", "-z", commit]).run()?;
    let mut entries = Vec::new();
    for line in listed.split(|&byte| byte == 0) {
        if let Some(tab) = memchr::memchr(b'\t', line) {
            let commit = line[..tab].strip_prefix(b"160000 commit ");
            entries.push(Entry {
                path: as_path(&line[tab + 1..]).to_owned(),
                commit: commit.map(|id| String::from_utf8_lossy(id).into_owned()),
            });
        }
    }
    Ok(entries)
}

fn read_file(top: &Path, path: &Path, bytes_left: u64) -> std::io::Result<Node> {
    let other = std::io::Error::other;
    let full = top.join(path);
    let folder = full.with_file_name("");
    if folder.canonicalize()? != folder {
        return Err(other("it lies beyond a link".to_owned()));
    }

    let mut walk = WalkDir::new(&full).follow_root_links(false).into_iter();
    let entry = walk.next().expect("a walk begins with its root")?;
    if entry.metadata()?.len() > bytes_left {
        return Err(other(format!("past the limit of {} MiB", LIMIT / MIB)));
    }
    let node = Node::read(top, &entry)?;
    node.filter(|node| node.kind != Kind::Dir)
        .ok_or_else(|| other("it is not a file".to_owned()))
}

pub(super) fn has_commit(repo: &Repo, commit: &str) -> bool {
    let name = format!("{commit}^{{commit}}");
    repo.call(&["cat-file", "-e", &name]).run().is_ok()
}

/// Refuses a bundle whose commit could be taken for an option, or whose changes are not to files of
/// a work tree.
pub(super) fn check(commit: Option<&str>, bundle: &Tree) -> Result<()> {
    let is_id = |id: &str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !commit.is_none_or(is_id) {
        return Err(not_a_bundle("its commit is not an id"));
    }

    let changed = bundle.under(Path::new(CHANGED));
    let changed = changed.0.iter().map(|node| node.path.as_path());
    check_work_tree_paths(changed.chain(listed_paths(bundle, REMOVED)))
}

/// Clones `source` into the empty folder `to`, at a commit that it has, with the submodules that it
/// has. The clone shares no file with it and cannot push to it.
pub(super) fn clone_at(source: &Repo, commit: &str, to: &Path) -> Result<()> {
    let git = &source.git;
    let clone = ["clone", "--quiet", "--no-checkout", "--no-hardlinks"];
    let clone = git.call(to, &clone).arg("--origin=origin");
    clone.arg(&source.top).arg(".").run()?;

    // Of a shallow repository, a clone takes only what its branches lead to.
    let copy = Repo::at(to, git.clone())?;
    if !has_commit(&copy, commit) {
        let fetch = ["fetch", "--quiet", "--update-shallow", "origin", commit];
        copy.call(&fetch).run()?;
    }
    copy.call(&["checkout", "--quiet", "--detach", commit])
        .run()?;
    copy.call(&["remote", "remove", "origin"]).run()?;

    for entry in entries(source, commit)? {
        if let Some((inner, commit)) = entry.submodule_in(source) {
            clone_at(&inner, commit, &to.join(&entry.path))?;
        }
    }
    Ok(())
}

/// Makes a bundle's changes in a folder of samrun's own making.
pub(super) fn apply(bundle: &Tree, top: &Path) -> Result<()> {
    for path in listed_paths(bundle, REMOVED) {
        clear(top, path)?;
    }

    for node in bundle.under(Path::new(CHANGED)).0 {
        if node.kind != Kind::Dir {
            clear(top, &node.path)?;
            let folder = top.join(&node.path).with_file_name("");
            fs::create_dir_all(&folder).cannot("create", &folder)?;
            Tree(vec![node]).write(top, None)?;
        }
    }
    Ok(())
}

/// Removes a path, or else the file or link that stands where it needs a folder. So nothing is written
/// or removed through a link.
fn clear(top: &Path, path: &Path) -> Result<()> {
    let mut full = top.to_owned();
    for part in path {
        full.push(part);
        match full.symlink_metadata() {
            Ok(facts) if facts.is_dir() => {}
            Ok(_) => return fs::remove_file(&full).cannot("remove", &full),
            Err(_) => return Ok(()),
        }
    }
    remove_tree(&full).cannot("remove", &full)
}
