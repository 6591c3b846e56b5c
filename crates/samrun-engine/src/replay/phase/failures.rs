//! The failed phases that a repository remembers, and `phase bundle`, which writes one out.
//!
//! ```text
//! failures/NAME/attempts.tar.gz   the bundle without its tree, which is still in the store
//! failures/NAME/points.json       which points are that phase's; written last
//! ```
//!
//! A failure is masked as it is saved, since `phase bundle` no longer knows what was private. So those
//! files of the tree that need a mask are saved here too.

use super::files::StartFiles;
use super::{Bundle, FILES, Manifest, REMOVED, TREE, files_of, node_in};
use crate::replay::archive::{Archive, UNPACKED_LIMIT, listed_paths, path_list};
use samrun_core::text::one_line;
use samrun_core::{Error, Result};
use samrun_recovery::WorkTree;
use samrun_recovery::export::files_at;
use samrun_store::as_path;
use samrun_sys::secrets;
use samrun_sys::tree::{Node, Tree};
use samrun_unit::privacy::{Reason, Redactor};
use samrun_unit::run_folder;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const FOLDER: &str = "failures";
const ATTEMPTS: &str = "attempts.tar.gz";
const POINTS: &str = "points.json";
/// Lists the files that the tree takes from the store.
const STORED: &str = "stored";
const KEPT: usize = 20;

#[derive(Serialize, Deserialize)]
struct Points {
    /// The number of the point that the tree is from.
    first: u64,
    /// The number of the newest point when the `apply` ended.
    last: u64,
    /// The id of the point that the `apply` named the failure by.
    named: String,
}

/// What a bundle holds.
pub struct Contents {
    pub manifest: Manifest,
    /// The files at the phase's start.
    pub tree: Vec<PathBuf>,
    /// Those of each attempt, in the manifest's order.
    pub changes: Vec<Changed>,
}

pub struct Changed {
    pub written: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
}

/// Returns the id of a point that names the failure: the `saved` state, if there is one.
pub(super) fn save(
    home: &WorkTree,
    start: &StartFiles,
    mut manifest: Manifest,
    mut nodes: Vec<Node>,
    redactor: &Redactor,
    saved: Option<&str>,
) -> Result<String> {
    let all: HashSet<&[u8]> = start.paths.iter().map(Vec::as_slice).collect();
    let mut stored = all.clone();
    files_at(home, start.point, &all, |file| {
        if redactor.is_copy(&file.bytes) {
            stored.remove(file.path.as_slice());
            manifest.omitted.push(Reason::Copy.of(as_path(&file.path)));
        } else if secrets::found_in(&file.path) || !redactor.find(&file.bytes).is_empty() {
            stored.remove(file.path.as_slice());
            nodes.push(node_in(TREE, file));
        }
        Ok(())
    })?;
    nodes.push(path_list(STORED, stored));

    let newest = home.points().list()?.pop();
    let newest = newest.ok_or_else(|| Error::system("the phase's points were removed"))?;
    let points = Points {
        first: start.point,
        last: newest.number,
        named: saved.map_or(newest.id, str::to_owned),
    };

    run_folder::keep_newest(&home.folder.make(FOLDER)?, KEPT - 1);
    let name = format!("{FOLDER}/{}", run_folder::new_name());
    let file = home.folder.make(&name)?.join(ATTEMPTS);
    Archive::new(&manifest, nodes, None, redactor)?.write(&file)?;
    home.folder
        .write_json(&format!("{name}/{POINTS}"), &points)?;
    Ok(points.named)
}

/// Writes the bundle of the failure that `point` belongs to, or else of the last one.
pub fn export(home: &WorkTree, point: Option<&str>, out: &Path) -> Result<Contents> {
    require_replaceable(out)?;
    let (folder, points) = find(home, point)?;
    let saved = Archive::open(&folder.join(ATTEMPTS), &mut io::sink())?;
    let manifest: Manifest = saved.manifest()?;

    let listed = home.points().list()?;
    if !listed.iter().any(|point| point.number == points.first) {
        let phase = one_line(&manifest.phase.id);
        let error = Error::input(format!("the start of the phase `{phase}` was pruned"));
        return Err(error.hint("apply the pipeline again, and bundle its next failure"));
    }

    let mut nodes = saved.tree.0.clone();
    nodes.retain(|node| node.path != *STORED);
    let mut size: u64 = nodes.iter().map(|node| node.bytes.len() as u64).sum();
    let stored = listed_paths(&saved.tree, STORED).into_iter();
    let stored = stored.map(|path| path.as_os_str().as_bytes()).collect();
    files_at(home, points.first, &stored, |file| {
        size += file.bytes.len() as u64;
        if size > UNPACKED_LIMIT {
            let error = Error::input("the phase's files are over a bundle's limit of 2 GiB");
            return Err(error.hint("name the large ones in the pipeline's `exclude`"));
        }
        nodes.push(node_in(TREE, file));
        Ok(())
    })?;

    let archive = Archive::new(&manifest, nodes, None, &Redactor::default())?;
    let contents = Contents::of(Bundle::of(&archive)?);
    archive.write(out)?;
    Ok(contents)
}

/// A bundle takes the place of another, or of an empty file, and of nothing else.
fn require_replaceable(out: &Path) -> Result<()> {
    let Ok(facts) = out.symlink_metadata() else {
        let folder = out.with_file_name("");
        if folder != *"" && !folder.is_dir() {
            let error = Error::input(format!("there is no folder {}", folder.display()));
            return Err(error.hint("create it, or name another file"));
        }
        return Ok(());
    };

    if facts.is_file() && (facts.len() == 0 || Archive::open(out, &mut io::sink()).is_ok()) {
        return Ok(());
    }
    let message = format!("{} is there already, and is not a bundle", out.display());
    Err(Error::input(message).hint("name a new file"))
}

fn find(home: &WorkTree, point: Option<&str>) -> Result<(PathBuf, Points)> {
    let mut failures = newest_first(home)?;
    if failures.is_empty() {
        let error = Error::input("no failed `apply` is recorded in this repository");
        return Err(error.hint("an `apply` that fails prints the command that bundles it"));
    }
    let Some(name) = point else {
        return Ok(failures.swap_remove(0));
    };

    // An `apply` that resumes a phase shares its points with the one before.
    let mut at = failures.iter().position(|(_, it)| it.named == name);
    if at.is_none() {
        let number = home.points().find(name)?.number;
        let holds = |points: &Points| (points.first..=points.last).contains(&number);
        at = failures.iter().position(|(_, points)| holds(points));
    }

    let Some(at) = at else {
        let newest = &failures[0].1.named;
        let error = Error::input(format!("the point `{name}` is of no failed `apply`"));
        return Err(error.hint(format!("the last one that failed is `{newest}`")));
    };
    Ok(failures.swap_remove(at))
}

fn newest_first(home: &WorkTree) -> Result<Vec<(PathBuf, Points)>> {
    let entries = home.folder.dir.join(FOLDER).read_dir();
    let mut failures = Vec::new();
    for entry in entries.into_iter().flatten().flatten() {
        let name = format!("{FOLDER}/{}/{POINTS}", entry.file_name().display());
        if let Some(points) = home.folder.read_json::<Points>(&name)? {
            failures.push((entry.path(), points));
        }
    }

    failures.sort_by(|(a, _), (b, _)| b.cmp(a));
    Ok(failures)
}

impl Contents {
    fn of(bundle: Bundle) -> Self {
        let paths = |tree: &Tree| files_of(tree).map(|node| node.path.clone()).collect();

        let mut changes = Vec::new();
        for folder in &bundle.attempts {
            let removed = listed_paths(folder, REMOVED).into_iter();
            changes.push(Changed {
                written: paths(&folder.under(Path::new(FILES))),
                removed: removed.map(Path::to_owned).collect(),
            });
        }
        Self {
            tree: paths(&bundle.tree),
            manifest: bundle.manifest,
            changes,
        }
    }
}
