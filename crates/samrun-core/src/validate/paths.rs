//! What a glob and a relative path mean, wherever a user writes one.

use crate::{Error, Result};
use globset::{Glob, GlobBuilder, GlobSet};
use std::path::{Component, Path};

/// A glob in which `*` stays within one folder.
pub fn glob(pattern: &str) -> Result<Glob> {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map_err(|error| Error::input(error.to_string()))
}

/// Matches the paths that the globs name, and everything under them.
pub fn path_set<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<GlobSet> {
    let mut globs = Vec::new();
    for pattern in patterns {
        globs.push(glob(pattern)?);
        globs.push(glob(&format!("{}/**", pattern.trim_end_matches('/')))?);
    }
    GlobSet::new(globs).map_err(|error| Error::input(error.to_string()))
}

/// Whether a relative path stays below the folder that it starts from.
pub fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && path.file_name().is_some()
}
