//! Judges a project's files where they really are. A link to a private file is private.

use super::{Privacy, Private};
use samrun_core::Result;
use samrun_recovery::{Git, Repo};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

impl Privacy {
    /// Judges paths from `root`, which may lead through links and into other repositories.
    pub fn judge_through_links(&self, root: &Path, files: &[&Path]) -> Result<Private> {
        let places: Vec<Vec<PathBuf>> = files.iter().map(|file| places(root, file)).collect();
        let own_top = root.ancestors().find(|dir| is_top(dir));

        let mut by_work_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for place in places.iter().flatten() {
            let top = own_top.filter(|top| place.starts_with(top));
            let top = top.or_else(|| place.ancestors().skip(1).find(|dir| is_top(dir)));
            if let Some(top) = top
                && let Ok(path) = place.strip_prefix(top)
            {
                by_work_tree.entry(top).or_default().push(path);
            }
        }

        let mut reasons = HashMap::new();
        let unknown = Self::default();
        for (top, paths) in by_work_tree {
            let privacy = if Some(top) == own_top { self } else { &unknown };
            for (path, reason) in privacy.judge(&Repo::at(top, Git::default())?, &paths)? {
                reasons.insert(top.join(path), reason);
            }
        }

        let mut private = Private::new();
        for (file, places) in files.iter().zip(&places) {
            if let Some(reason) = places.iter().find_map(|place| reasons.get(place)) {
                private.insert(file.to_path_buf(), *reason);
            }
        }
        Ok(private)
    }
}

fn is_top(dir: &Path) -> bool {
    dir.join(".git").exists()
}

/// The real path of a file, and of each link on the way to it.
fn places(root: &Path, file: &Path) -> Vec<PathBuf> {
    let mut places = Vec::new();
    let mut real = root.to_owned();
    for part in file.components() {
        real.push(part);
        if real.is_symlink() {
            places.push(real.clone());
        }
        real = real.canonicalize().unwrap_or(real);
    }
    places.push(real);
    places
}
