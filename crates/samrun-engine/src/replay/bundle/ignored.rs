//! Which of a unit's project files a bundle must not hold.
//!
//! Bundles get uploaded, and what a project's git ignores is where its `.env` and its keys are. A
//! glob or a folder can sweep those up unnoticed, so only a file that is named exactly goes in.

use samrun_core::{Error, Result};
use samrun_recovery::Git;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Those of `files`, paths from `root`, that git ignores or that are links to what it ignores.
pub(super) fn among<'a>(root: &Path, files: &[&'a Path]) -> Result<BTreeSet<&'a Path>> {
    let places: Vec<Vec<PathBuf>> = files.iter().map(|file| places(root, file)).collect();

    let mut by_work_tree: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for place in places.iter().flatten() {
        let mut above = place.ancestors().skip(1);
        if let Some(top) = above.find(|dir| dir.join(".git").exists()) {
            by_work_tree.entry(top).or_default().insert(place);
        }
    }
    let mut ignored = BTreeSet::new();
    for (top, places) in by_work_tree {
        ignored.extend(check_ignore(top, &places)?);
    }

    let files = files.iter().zip(&places);
    Ok(files
        .filter(|(_, places)| places.iter().any(|place| ignored.contains(place)))
        .map(|(file, _)| *file)
        .collect())
}

/// The real path of a file, and of each link and nested repository on the way to it. Git answers
/// for no path that lies beyond either, and ignoring one ignores what it leads to.
fn places(root: &Path, file: &Path) -> Vec<PathBuf> {
    let mut places = Vec::new();
    let mut real = root.to_owned();
    for part in file.components() {
        real.push(part);
        if real.is_symlink() || real.join(".git").exists() {
            places.push(real.clone());
        }
        real = real.canonicalize().unwrap_or(real);
    }
    places.push(real);
    places
}

fn check_ignore(top: &Path, places: &BTreeSet<&Path>) -> Result<Vec<PathBuf>> {
    let mut questions = Vec::new();
    for place in places {
        questions.extend_from_slice(place.as_os_str().as_bytes());
        questions.push(0);
    }

    let answer = Git::default()
        .call(top, &["check-ignore", "-z", "--stdin"])
        .input(questions)
        .output()?;
    // It exits 1 when nothing is ignored.
    if !matches!(answer.status.code(), Some(0 | 1)) {
        let said = String::from_utf8_lossy(&answer.stderr);
        return Err(Error::system(said.lines().next().unwrap_or_default()));
    }

    let paths = answer.stdout.split(|&byte| byte == 0);
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}
