//! Index files, read and written through git: the repository's own, and spare ones in which a
//! commit is put together.

mod lock;

pub(crate) use lock::IndexLock;

use crate::git::{Call, fields, joined};
use crate::repo::{Repo, as_path, shown};
use samrun_core::Result;
use samrun_core::error::Cannot;
use sha1::Digest;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) const SKIP_WORKTREE: &str = "--skip-worktree";

/// What an index or a tree holds for a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub mode: String,
    pub id: String,
}

#[derive(PartialEq, Eq)]
pub(crate) struct Tracked {
    pub version: Version,
    /// The `update-index` option that makes git overlook the file, if one is set.
    pub flag: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub tracked: HashMap<Vec<u8>, Tracked>,
    /// On disk, not in the index, and not ignored. A repository is one entry that ends in a slash.
    pub untracked: HashSet<Vec<u8>>,
    pub unmerged: Option<String>,
}

/// A path that differs between a commit and an index.
#[derive(Clone)]
pub(crate) struct Staged {
    pub path: Vec<u8>,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

/// An index file of a repository. One that is not there is empty.
#[derive(Clone)]
pub(crate) struct Index<'a> {
    pub repo: &'a Repo,
    pub file: PathBuf,
}

impl Version {
    /// None for the mode with which git says that a path is absent.
    pub fn parse(mode: &str, id: &str) -> Option<Self> {
        (mode != "000000").then(|| Self {
            mode: mode.into(),
            id: id.into(),
        })
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

impl Tracked {
    /// Whether git expects no file for it, as outside a sparse checkout.
    pub fn is_skipped(&self) -> bool {
        self.flag == Some(SKIP_WORKTREE)
    }
}

impl Listing {
    pub fn version(&self, path: &[u8]) -> Option<&Version> {
        self.tracked.get(path).map(|entry| &entry.version)
    }

    fn parse(output: &[u8]) -> Self {
        let mut listing = Self::default();
        for line in fields(output) {
            if let Some(path) = line.strip_prefix(b"? ") {
                listing.untracked.insert(path.to_vec());
            } else if let Some((facts, path)) = split_at_tab(line)
                && let [tag, mode, id, stage] = facts.split(' ').collect::<Vec<_>>()[..]
                && let Some(version) = Version::parse(mode, id)
            {
                if stage != "0" {
                    listing.unmerged = Some(shown(path));
                }
                let flag = match tag {
                    "S" | "s" => Some(SKIP_WORKTREE),
                    "h" => Some("--assume-unchanged"),
                    _ => None,
                };
                listing
                    .tracked
                    .insert(path.to_vec(), Tracked { version, flag });
            }
        }
        listing
    }
}

/// The facts and the path in a line of `ls-files --stage` or `ls-tree`.
fn split_at_tab(line: &[u8]) -> Option<(String, &[u8])> {
    let tab = line.iter().position(|&byte| byte == b'\t')?;
    Some((shown(&line[..tab]), &line[tab + 1..]))
}

/// Every file, link and submodule of a tree.
pub(crate) fn list_tree(repo: &Repo, tree: &str) -> Result<Vec<(PathBuf, Version)>> {
    let listed = repo.call(&["ls-tree", "-r", "-z", tree]).run()?;

    let mut entries = Vec::new();
    for (facts, path) in fields(&listed).filter_map(split_at_tab) {
        if let [mode, _, id] = facts.split(' ').collect::<Vec<_>>()[..]
            && let Some(version) = Version::parse(mode, id)
        {
            entries.push((as_path(path).to_owned(), version));
        }
    }
    Ok(entries)
}

/// The entries of a diff in the format `--raw -z`, without renames.
pub(crate) fn parse_raw_diff(output: &[u8]) -> Vec<Staged> {
    let mut fields = fields(output);
    let mut entries = Vec::new();
    while let (Some(facts), Some(path)) = (fields.next(), fields.next()) {
        let facts = shown(facts);
        let facts: Vec<_> = facts.trim_start_matches(['\n', ':']).split(' ').collect();
        if let [old_mode, new_mode, old, new, _] = facts[..] {
            entries.push(Staged {
                path: path.to_vec(),
                old: Version::parse(old_mode, old),
                new: Version::parse(new_mode, new),
            });
        }
    }
    entries
}

/// Whether the `size` bytes that `write` gives are the blob `id`, which spares a call to git.
pub(crate) fn is_blob(id: &str, size: u64, write: impl FnOnce(&mut dyn Write) -> bool) -> bool {
    let header = format!("blob {size}\0");
    if id.len() == 40 {
        let mut hasher = sha1::Sha1::new_with_prefix(header);
        write(&mut hasher) && format!("{:x}", hasher.finalize()) == id
    } else {
        let mut hasher = sha2::Sha256::new_with_prefix(header);
        write(&mut hasher) && format!("{:x}", hasher.finalize()) == id
    }
}

impl<'a> Index<'a> {
    /// The repository's own index.
    pub fn of(repo: &'a Repo) -> Self {
        let file = repo.git_dir.join("index");
        Self { repo, file }
    }

    /// A copy with the same time, by which git knows the entries whose file may have changed unseen.
    pub fn copy_to(&self, file: &Path) -> Result<Self> {
        if let Ok(modified) = fs::metadata(&self.file).and_then(|facts| facts.modified()) {
            fs::copy(&self.file, file)
                .and_then(|_| File::open(file)?.set_modified(modified))
                .cannot("copy", &self.file)?;
        }
        Ok(Self {
            repo: self.repo,
            file: file.to_owned(),
        })
    }

    pub fn call(&self, args: &[&str]) -> Call {
        self.repo.call(args).index(&self.file)
    }

    pub fn list(&self) -> Result<Listing> {
        let output = self.call(&["ls-files", "-z", "-v", "--stage"]).run()?;
        Ok(Listing::parse(&output))
    }

    pub fn list_with_untracked(&self) -> Result<Listing> {
        // Git would otherwise drop the flag of a skipped file that is on disk now.
        let as_written = "sparse.expectFilesOutsideOfPatterns=true";
        let call = self.call(&[
            "-c", as_written, "ls-files", "-z", "-v", "--stage", "--others",
        ]);
        Ok(Listing::parse(&call.arg("--exclude-standard").run()?))
    }

    /// What this holds otherwise than `commit`; with no commit, all of it.
    pub fn staged(&self, commit: Option<&str>) -> Result<Vec<Staged>> {
        self.diff(commit, "--ita-visible-in-index")
    }

    /// The same without the entries of `git add -N`, which a commit leaves out.
    pub fn to_commit(&self, commit: Option<&str>) -> Result<Vec<Staged>> {
        self.diff(commit, "--ita-invisible-in-index")
    }

    fn diff(&self, commit: Option<&str>, intents: &str) -> Result<Vec<Staged>> {
        let tree = match commit {
            Some(commit) => commit.to_owned(),
            None => self
                .call(&["hash-object", "-t", "tree", "--stdin"])
                .text()?,
        };

        let diff = self.call(&["diff-index", "--cached", "--raw", "-z", "--no-renames"]);
        let diff = diff.arg("--ignore-submodules=none").arg(intents);
        Ok(parse_raw_diff(&diff.arg(tree).arg("--").run()?))
    }

    pub fn write_tree(&self) -> Result<String> {
        self.call(&["write-tree"]).text()
    }

    /// Makes this hold what `commit` does.
    pub fn reset(&self, commit: Option<&str>) -> Result<()> {
        let read = self.call(&["read-tree", "--no-sparse-checkout"]);
        let read = match commit {
            // Without `-i`, git refuses if a `skip-worktree` file differs from its entry.
            Some(commit) => read.arg("--reset").arg("-i").arg(commit),
            None => read.arg("--empty"),
        };
        read.run().map(drop)
    }

    /// Takes these paths as they are on disk, through git's own filters.
    pub fn add(&self, paths: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
        self.update(&["--add", "--replace", "--stdin"], joined(paths))
    }

    /// Gives each path that version, or removes it.
    pub fn set<'e>(
        &self,
        entries: impl IntoIterator<Item = (&'e [u8], Option<&'e Version>)>,
    ) -> Result<()> {
        let mut removed = Vec::new();
        let mut lines = Vec::new();
        for (path, version) in entries {
            match version {
                Some(Version { mode, id }) => {
                    lines.push([format!("{mode} {id}\t").as_bytes(), path].concat());
                }
                None => removed.push(path),
            }
        }

        self.update(&["--force-remove", "--stdin"], joined(removed))?;
        self.update(&["--add", "--replace", "--index-info"], joined(lines))
    }

    pub fn flag(
        &self,
        flag: &str,
        paths: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<()> {
        self.update(&[flag, "--stdin"], joined(paths))
    }

    fn update(&self, options: &[&str], input: Vec<u8>) -> Result<()> {
        if input.is_empty() {
            return Ok(());
        }
        let update = self.call(&[&["update-index", "-z"], options].concat());
        update.input(input).run().map(drop)
    }
}
