//! What is known of one path.

use super::hasher::LazyHash;
use super::paths::Id;
use crate::hash::is_same_file;
use crate::{Changes, Content, FileType, Looks};
use samrun_sys::stat::Facts;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

pub struct Node {
    pub path: Arc<Path>,
    pub parent: Id,
    pub children: HashMap<OsString, Id>,
    pub before: Option<Facts>,
    pub content: Option<Content>,
    pub hash: Option<Arc<LazyHash>>,
    pub looks: Looks,
    pub changes: Changes,
    pub programs: Vec<usize>,
    pub listers: Vec<usize>,
    /// A call has set out to discard what was here.
    pub is_replaced: bool,
    pub is_disturbed: bool,
}

impl Node {
    pub fn new(path: Arc<Path>, parent: Id) -> Self {
        Self {
            path,
            parent,
            children: HashMap::new(),
            before: None,
            content: None,
            hash: None,
            looks: Looks::default(),
            changes: Changes::default(),
            programs: Vec::new(),
            listers: Vec::new(),
            is_replaced: false,
            is_disturbed: false,
        }
    }

    pub fn is_touched(&self) -> bool {
        self.looks.any() || self.changes.any()
    }

    /// Whether no call has set out to rename or remove it.
    pub fn is_in_place(&self) -> bool {
        !self.changes.remove
    }

    /// What it still is, if it is a folder or a link that the command has only looked at.
    pub fn settled(&self) -> Option<Facts> {
        let is_on_the_way = |facts: &Facts| facts.is_dir() || facts.file_type == FileType::Symlink;
        let is_settled = self.looks.any() && !self.changes.any();
        self.before
            .filter(|facts| is_settled && is_on_the_way(facts))
    }

    pub fn settled_target(&self) -> Option<&Path> {
        match &self.content {
            Some(Content::Link(target)) if !self.changes.any() => Some(target),
            _ => None,
        }
    }

    /// Whether what is here is the command's own work. A call that was to replace it may have failed.
    pub fn is_own(&self, now: Option<Facts>) -> bool {
        self.is_replaced && now != self.before
    }

    /// Whether someone else has changed what the command learned of it.
    pub fn differs(&self, now: Option<Facts>) -> bool {
        let (Some(before), Some(now)) = (self.before, now) else {
            return self.before.is_some() != now.is_some();
        };
        if self.hash.is_some() || before.file_type == FileType::Symlink {
            return !is_same_file(&before, &now);
        }
        (before.file_type, before.mode, before.owner) != (now.file_type, now.mode, now.owner)
    }
}
