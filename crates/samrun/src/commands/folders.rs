//! The folder that a verb means, found without reading `samrun.toml`, which may be the bad input.

use super::here;
use crate::output::record::job;
use samrun_unit::checkout::Checkout;
use samrun_unit::root::Root;
use std::path::{Path, PathBuf};

/// The root's folder: the named one, or else the nearest.
pub fn root_folder(named: Option<&Path>) -> Option<PathBuf> {
    match named {
        Some(dir) => dir.canonicalize().ok(),
        None => Root::nearest(&here().ok()?).map(Path::to_owned),
    }
}

/// The folder whose `_build/` the `checkpoint` verbs and `report` mean: the root, or else the top of
/// the work tree, where `samrun exec` keeps its own. Once `exec` has run there, that top wins over a
/// root above it.
pub fn state_folder(named: Option<&Path>) -> Option<PathBuf> {
    let root = root_folder(named);
    if named.is_some() {
        return root;
    }

    let checkout = here().and_then(|here| Checkout::holding(&here)).ok();
    match (root, checkout.map(|checkout| checkout.top.clone())) {
        (Some(root), Some(top)) if top.starts_with(&root) && job::file(&top).exists() => Some(top),
        (root, top) => root.or(top),
    }
}
