//! Reading and writing index files other than the repository's own.

use crate::git::{fields, joined};
use crate::repo::{Repo, shown};
use samrun_core::Result;
use std::collections::{HashMap, HashSet};
use std::path::Path;

pub(crate) const GITLINK: &str = "160000";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub mode: String,
    pub id: String,
}

pub(crate) struct Tracked {
    pub version: Version,
    /// The `update-index` option that makes git overlook the file, if one is set.
    pub flag: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub tracked: HashMap<Vec<u8>, Tracked>,
    /// On disk, not in the index, and not ignored.
    pub untracked: HashSet<Vec<u8>>,
    pub unmerged: Option<String>,
}

/// A path that differs between a commit and an index.
pub(crate) struct Staged {
    pub path: Vec<u8>,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

fn version(mode: &str, id: &str) -> Option<Version> {
    (mode != "000000").then(|| Version {
        mode: mode.into(),
        id: id.into(),
    })
}

pub(crate) fn list(repo: &Repo, index: &Path) -> Result<Listing> {
    let args = [
        "ls-files",
        "-z",
        "-v",
        "--stage",
        "--others",
        "--exclude-standard",
    ];
    let output = repo.call(&args).index(index).run()?;
    let mut listing = Listing::default();
    for line in fields(&output) {
        if let Some(path) = line.strip_prefix(b"? ") {
            listing.untracked.insert(path.to_vec());
        } else if let Some(tab) = line.iter().position(|&byte| byte == b'\t')
            && let [tag, mode, id, stage] = shown(&line[..tab]).split(' ').collect::<Vec<_>>()[..]
        {
            let path = line[tab + 1..].to_vec();
            if stage != "0" {
                listing.unmerged = Some(shown(&path));
            }
            let flag = match tag {
                "S" | "s" => Some("--skip-worktree"),
                "h" => Some("--assume-unchanged"),
                _ => None,
            };
            listing.tracked.insert(
                path,
                Tracked {
                    version: Version {
                        mode: mode.into(),
                        id: id.into(),
                    },
                    flag,
                },
            );
        }
    }
    Ok(listing)
}

/// What the index holds that `commit` does not; with no commit, all of it.
pub(crate) fn staged(repo: &Repo, index: &Path, commit: Option<&str>) -> Result<Vec<Staged>> {
    let tree = match commit {
        Some(commit) => commit.to_owned(),
        None => repo
            .call(&["hash-object", "-t", "tree", "--stdin"])
            .text()?,
    };
    let args = [
        "diff-index",
        "--cached",
        "--raw",
        "-z",
        "--no-renames",
        "--ignore-submodules=none",
        &tree,
        "--",
    ];
    let output = repo.call(&args).index(index).run()?;
    let mut fields = fields(&output);
    let mut staged = Vec::new();
    while let (Some(facts), Some(path)) = (fields.next(), fields.next()) {
        if let [old_mode, new_mode, old, new, _] =
            shown(&facts[1..]).split(' ').collect::<Vec<_>>()[..]
        {
            staged.push(Staged {
                path: path.to_vec(),
                old: version(old_mode, old),
                new: version(new_mode, new),
            });
        }
    }
    Ok(staged)
}

/// Makes the index agree with HEAD, but for the paths that `keeps` names.
pub(crate) fn match_head(repo: &Repo, index: &Path, keeps: impl Fn(&[u8]) -> bool) -> Result<()> {
    let mut stale = staged(repo, index, Some("HEAD"))?;
    stale.retain(|entry| !keeps(&entry.path));
    let absent = stale
        .iter()
        .filter(|entry| entry.old.is_none())
        .map(|entry| entry.path.as_slice());
    remove(repo, index, &absent.collect::<Vec<_>>())?;
    set(
        repo,
        index,
        stale
            .iter()
            .filter_map(|entry| Some((entry.path.as_slice(), entry.old.as_ref()?))),
    )
}

/// Takes these paths as they are on disk, through git's own filters.
pub(crate) fn add(repo: &Repo, index: &Path, paths: &[&[u8]]) -> Result<()> {
    update(
        repo,
        index,
        &["--add", "--replace", "--stdin"],
        joined(paths),
    )
}

pub(crate) fn remove(repo: &Repo, index: &Path, paths: &[&[u8]]) -> Result<()> {
    update(repo, index, &["--force-remove", "--stdin"], joined(paths))
}

pub(crate) fn set<'a>(
    repo: &Repo,
    index: &Path,
    entries: impl Iterator<Item = (&'a [u8], &'a Version)>,
) -> Result<()> {
    let lines = entries.map(|(path, version)| {
        [
            format!("{} {}\t", version.mode, version.id).as_bytes(),
            path,
        ]
        .concat()
    });
    update(
        repo,
        index,
        &["--add", "--replace", "--index-info"],
        joined(lines),
    )
}

pub(crate) fn flag(repo: &Repo, index: &Path, flag: &str, path: &[u8]) -> Result<()> {
    update(repo, index, &[flag, "--stdin"], joined([path]))
}

fn update(repo: &Repo, index: &Path, options: &[&str], input: Vec<u8>) -> Result<()> {
    if input.is_empty() {
        return Ok(());
    }
    repo.call(&[&["update-index", "-z"], options].concat())
        .index(index)
        .input(input)
        .run()
        .map(drop)
}
