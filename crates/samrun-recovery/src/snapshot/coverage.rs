//! Which ignored paths are too large for a baseline. A `.env` must be in it; `target/` must not.

use crate::git::fields;
use crate::repo::{Repo, as_path};
use globset::GlobSet;
use samrun_core::Result;
use samrun_core::text::MIB;
use samrun_core::validate::path_set;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 1000;
const MOST_BYTES: u64 = 16 * MIB;

fn is_large(path: &Path) -> bool {
    are_large([path.to_owned()])
}

/// Whether these files and folders together are over either limit. It stops counting when they are.
fn are_large(paths: impl IntoIterator<Item = PathBuf>) -> bool {
    let entries = paths.into_iter().flat_map(|path| {
        let entries = walkdir::WalkDir::new(path)
            .follow_root_links(false)
            .into_iter();
        entries.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != ".git")
    });
    let files = entries
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let mut bytes = 0;
    files.enumerate().any(|(earlier, file)| {
        bytes += file.metadata().map_or(0, |facts| facts.len());
        earlier >= MOST_FILES || bytes > MOST_BYTES
    })
}

pub(crate) fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink()
        && path
            .read_dir()
            .is_ok_and(|mut inside| inside.next().is_none())
}

/// The large ignored paths that `protect` does not name, by the ignore rules as they are now.
pub(crate) fn uncovered(repo: &Repo, protect: &[String]) -> Result<Vec<Vec<u8>>> {
    if !is_large(&repo.top) {
        return Ok(Vec::new());
    }
    let protection = Protection {
        top: &repo.top,
        set: path_set(protect.iter().map(String::as_str))?,
        globs: protect,
    };
    let large = large_ignored(repo)?
        .into_iter()
        .flat_map(|path| protection.subtract(path));
    Ok(large
        .map(|path| path.as_os_str().as_bytes().to_vec())
        .collect())
}

/// The warning that lists uncovered paths.
pub fn describe_uncovered(paths: &[String]) -> String {
    const SHOWN: usize = 20;
    let more = if paths.len() > SHOWN {
        format!(" and {} more", paths.len() - SHOWN)
    } else {
        String::new()
    };
    let listed = paths[..paths.len().min(SHOWN)].join(", ");
    format!(
        "not covered, being ignored and over 16 MiB or 1,000 files (`protect` adds them): {listed}{more}"
    )
}

fn large_ignored(repo: &Repo) -> Result<Vec<PathBuf>> {
    let listed = repo.ignored()?;
    let mut large = Vec::new();
    let mut rest = listed.as_slice();
    while let Some(outer) = rest.first() {
        let (group, later) = rest.split_at(
            rest.iter()
                .take_while(|path| path.starts_with(outer))
                .count(),
        );
        if is_large(&repo.top.join(outer)) {
            // Git lists a folder that merely holds only ignored files together with those files.
            // Leaving out just the files keeps watch on whatever the phase adds beside them.
            let next = group.iter().skip(1).map(Some).chain([None]);
            let leaves = group
                .iter()
                .zip(next)
                .filter(|(path, next)| !next.is_some_and(|next| next.starts_with(path)));
            let leaves = leaves.map(|(path, _)| path.clone());
            let leaves = leaves.filter(|path| !is_empty_folder(&repo.top.join(path)));
            // A `.env` is not left out for lying beside `node_modules`.
            let (heavy, light): (Vec<_>, Vec<_>) =
                leaves.partition(|path| path == outer || is_large(&repo.top.join(path)));
            large.extend(heavy);
            if are_large(light.iter().map(|path| repo.top.join(path))) {
                large.extend(light);
            }
        }
        rest = later;
    }
    for folder in submodule_folders(repo) {
        if let Ok(inner) = Repo::at(&repo.top.join(&folder), repo.git.clone()) {
            large.extend(
                large_ignored(&inner)?
                    .into_iter()
                    .map(|path| folder.join(path)),
            );
        }
    }
    Ok(large)
}

fn submodule_folders(repo: &Repo) -> Vec<PathBuf> {
    if !repo.top.join(".gitmodules").exists() {
        return Vec::new();
    }
    // A `.gitmodules` that git cannot read only means that more is saved.
    let paths = repo
        .call(&[
            "config",
            "-z",
            "-f",
            ".gitmodules",
            "--get-regexp",
            r"\.path$",
        ])
        .run();
    let paths = paths.unwrap_or_default();
    let values = fields(&paths).filter_map(|pair| pair.splitn(2, |&byte| byte == b'\n').nth(1));
    let folders = values.map(|value| as_path(value).to_owned());
    folders
        .filter(|folder| samrun_core::validate::stays_inside(folder))
        .collect()
}

impl Repo {
    /// The ignored files and wholly ignored folders, each folder just before what it holds.
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        let listed = self
            .call(&[
                "ls-files",
                "-z",
                "-o",
                "-i",
                "--exclude-standard",
                "--directory",
            ])
            .run()?;
        let mut paths: Vec<PathBuf> = fields(&listed)
            .map(|path| as_path(path).components().collect())
            .collect();
        paths.sort();
        Ok(paths)
    }
}

struct Protection<'a> {
    top: &'a Path,
    set: GlobSet,
    globs: &'a [String],
}

impl Protection<'_> {
    /// What is left of `path` when everything protected is taken out of it.
    fn subtract(&self, path: PathBuf) -> Vec<PathBuf> {
        if self.set.is_match(&path) {
            return Vec::new();
        }
        let could_hold = self.globs.iter().any(|glob| {
            let fixed = glob
                .split('/')
                .take_while(|part| !part.contains(['*', '?', '[', '{']));
            let fixed: PathBuf = fixed.filter(|part| *part != ".").collect();
            fixed.starts_with(&path) || path.starts_with(&fixed)
        });
        let full = self.top.join(&path);
        if !could_hold || !full.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
            return vec![path];
        }
        let children = fs::read_dir(full).into_iter().flatten().flatten();
        let children: Vec<_> = children.map(|child| path.join(child.file_name())).collect();
        let left: Vec<_> = children
            .iter()
            .flat_map(|child| self.subtract(child.clone()))
            .collect();
        if left == children && !left.is_empty() {
            vec![path]
        } else {
            left
        }
    }
}
