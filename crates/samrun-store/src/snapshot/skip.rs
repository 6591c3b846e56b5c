//! Decides, path by path, what a walk passes over.

use super::Coverage;
use super::large::is_large;
use crate::disk::{Facts, as_bytes, as_path};
use crate::left_out::Identity;
use crate::{Area, LeftOut, Place, Why};
use samrun_core::Result;
use samrun_core::validate::{PathSet, path_set};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;

pub(super) struct Skip<'a> {
    place: &'a Place,
    own_worktrees: &'a [OsString],
    git_dirs: Vec<&'a [u8]>,
    exclude: Vec<PathSet>,
    by_path: BTreeMap<&'a [u8], Why>,
    /// The large and excluded paths of an earlier snapshot by inode, to know them wherever they are now.
    by_inode: HashMap<u64, (Identity, Why)>,
}

impl<'a> Skip<'a> {
    pub fn new(place: &'a Place, coverage: &Coverage<'a>, large: &'a [Vec<u8>]) -> Result<Self> {
        let mut by_path = BTreeMap::new();
        let mut by_inode = HashMap::new();

        for left in coverage.large.like().iter().flat_map(|like| &like.left_out) {
            // A file that was changing then may hold still now.
            if left.why != Why::Changing {
                by_path.insert(left.path.as_slice(), left.why);
                by_inode.extend(left.identity.map(|it| (it.inode, (it, left.why))));
            }
        }
        by_path.extend(large.iter().map(|path| (path.as_slice(), Why::Large)));

        let worktrees = coverage.other_worktrees.iter();
        let inside = worktrees.filter_map(|top| top.strip_prefix(&place.top).ok());
        by_path.extend(inside.map(|path| (as_bytes(path), Why::OtherWorktree)));

        Ok(Self {
            place,
            own_worktrees: coverage.own_worktrees,
            git_dirs: place.git_dirs_inside().collect(),
            exclude: coverage
                .exclude
                .iter()
                .map(path_set)
                .collect::<Result<_>>()?,
            by_path,
            by_inode,
        })
    }

    /// Whether the path belongs to this area at all.
    pub fn holds(&self, area: Area, path: &[u8]) -> bool {
        match area {
            Area::Work => !self.git_dirs.contains(&path),
            _ => self.place.holds_git_file(area, path, self.own_worktrees),
        }
    }

    /// Why a path of the work tree is left out, if it is.
    pub fn left_out(
        &self,
        path: &[u8],
        facts: &Facts,
        is_mount_point: impl FnOnce() -> bool,
    ) -> Option<LeftOut> {
        let why = if self.is_excluded(path, facts) {
            Why::Excluded
        } else if let Some(why) = self.by_path.get(path) {
            *why
        } else if is_mount_point() {
            Why::OtherFileSystem
        } else {
            self.moved_here(path, facts)?
        };

        let mut left = LeftOut::new(path, why);
        left.is_folder = facts.is_dir();
        let full = self.place.top.join(as_path(path));
        if matches!(why, Why::Large | Why::Excluded) {
            left.identity = Identity::of(&full);
        }
        if matches!(why, Why::Large | Why::OtherWorktree) && facts.is_dir() {
            left.is_empty = super::large::is_empty_folder(&full);
        }
        Some(left)
    }

    fn is_excluded(&self, path: &[u8], facts: &Facts) -> bool {
        let mut lists = self.exclude.iter();
        lists.any(|list| list.contains(as_path(path), facts.is_dir()))
    }

    /// Why this file was left out under another name, if it was.
    fn moved_here(&self, path: &[u8], facts: &Facts) -> Option<Why> {
        let (known, why) = *self.by_inode.get(&facts.inode)?;
        let full = self.place.top.join(as_path(path));
        let is_same = Identity::of(&full) == Some(known) && (known.born != 0 || is_large(&full));
        is_same.then_some(why)
    }
}
