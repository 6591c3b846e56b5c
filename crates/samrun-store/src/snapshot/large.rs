//! Which ignored paths are too large to cover. A `.env` must be in a snapshot; `target/` must not.

use crate::disk::{as_bytes, as_path};
use crate::left_out::family;
use samrun_core::Result;
use samrun_core::text::MIB;
use samrun_core::validate::{PathSet, fixed_start, is_anchored, is_negated, path_set};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) const MOST_FILES: u64 = 1000;
const MOST_BYTES: u64 = 16 * MIB;

pub(super) fn is_over_limit(files: u64, bytes: u64) -> bool {
    files > MOST_FILES || bytes > MOST_BYTES
}

pub(super) fn is_large(path: &Path) -> bool {
    are_large([path.to_owned()])
}

/// Whether these files and folders together are over either limit. It stops counting when they are.
fn are_large(paths: impl IntoIterator<Item = PathBuf>) -> bool {
    let entries = paths.into_iter().flat_map(|path| {
        let walk = walkdir::WalkDir::new(path).follow_root_links(false);
        let walk = walk.same_file_system(true).into_iter();
        walk.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != ".git")
    });
    let files = entries
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let files: Vec<_> = files.take(MOST_FILES as usize + 1).collect();

    // Counting needs no `lstat`, so it comes first.
    let sizes = files
        .iter()
        .map(|file| file.metadata().map_or(0, |facts| facts.len()));
    files.len() as u64 > MOST_FILES || sizes.fold(0, u64::saturating_add) > MOST_BYTES
}

pub(super) fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink()
        && path
            .read_dir()
            .is_ok_and(|mut inside| inside.next().is_none())
}

/// What git ignores: files, and wholly ignored folders.
pub(super) struct Ignored {
    /// Each folder comes just before what it holds.
    paths: Vec<PathBuf>,
}

impl Ignored {
    pub fn new(listed: Vec<PathBuf>) -> Self {
        let mut paths: Vec<PathBuf> = listed
            .iter()
            .map(|path| path.components().collect())
            .collect();
        paths.sort();
        paths.dedup();
        Self { paths }
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        let is_listed = |path: &Path| {
            self.paths
                .binary_search_by(|other| (**other).cmp(path))
                .is_ok()
        };
        as_path(path).ancestors().any(is_listed)
    }

    /// The large ones among them that `protect` does not name.
    pub fn large(&self, top: &Path, protect: &[String]) -> Result<Vec<Vec<u8>>> {
        let protection = Protection {
            top,
            set: path_set(protect)?,
            globs: protect,
        };

        let mut large = Vec::new();
        let mut rest = self.paths.as_slice();
        while let Some(outer) = rest.first() {
            let len = rest
                .iter()
                .take_while(|path| path.starts_with(outer))
                .count();
            let (group, later) = rest.split_at(len);
            large.extend(large_in_group(top, group));
            rest = later;
        }

        let unprotected = large.into_iter().flat_map(|path| protection.subtract(path));
        let mut large: Vec<_> = unprotected.map(|path| as_bytes(&path).to_vec()).collect();

        // A database shares one fate, so one file of it that must be covered brings in the rest.
        let must_be_covered = |member: Vec<u8>| {
            (!self.contains(&member) || protection.set.is_match(as_path(&member)))
                && top.join(as_path(&member)).is_file()
        };
        large.retain(|path| top.join(as_path(path)).is_dir() || !family(path).any(must_be_covered));
        Ok(large)
    }
}

/// Git lists a folder that merely holds only ignored files together with those files: that is a
/// group. Leaving out just the files keeps watch on whatever the phase adds beside them.
fn large_in_group(top: &Path, group: &[PathBuf]) -> Vec<PathBuf> {
    if !is_large(&top.join(&group[0])) {
        return Vec::new();
    }
    if group.len() == 1 {
        return group.to_vec();
    }

    let holders: HashSet<_> = group
        .iter()
        .flat_map(|path| path.ancestors().skip(1))
        .collect();
    let is_leaf =
        |path: &&PathBuf| !holders.contains(path.as_path()) && !is_empty_folder(&top.join(path));
    let leaves = group.iter().filter(is_leaf).cloned();

    // A `.env` is not left out for lying beside `node_modules`.
    let (mut large, small): (Vec<_>, Vec<_>) = leaves.partition(|path| is_large(&top.join(path)));
    if are_large(small.iter().map(|path| top.join(path))) {
        large.extend(small);
    }
    large
}

struct Protection<'a> {
    top: &'a Path,
    set: PathSet,
    globs: &'a [String],
}

impl Protection<'_> {
    fn could_match_below(&self, path: &Path) -> bool {
        self.globs.iter().any(|glob| {
            let fixed = fixed_start(glob.trim_start_matches('!'));
            !is_anchored(glob) || fixed.starts_with(path) || path.starts_with(&fixed)
        })
    }

    /// What is left of `path` when everything protected is taken out of it.
    fn subtract(&self, path: PathBuf) -> Vec<PathBuf> {
        let full = self.top.join(&path);
        let is_folder = full.symlink_metadata().is_ok_and(|facts| facts.is_dir());
        let is_protected = self.set.contains(&path, is_folder);
        let may_be_taken_back = is_folder && self.globs.iter().any(|glob| is_negated(glob));
        if is_protected && !may_be_taken_back {
            return Vec::new();
        }
        if !is_folder || !(is_protected || self.could_match_below(&path)) {
            return vec![path];
        }

        let children = fs::read_dir(full).into_iter().flatten().flatten();
        let children: Vec<_> = children.map(|child| path.join(child.file_name())).collect();
        let left = children
            .iter()
            .flat_map(|child| self.subtract(child.clone()));
        let left: Vec<_> = left.collect();

        if left == children && !left.is_empty() {
            vec![path]
        } else {
            left
        }
    }
}
