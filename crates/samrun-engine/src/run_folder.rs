//! The folders under `_build/samrun/runs/` that hold each run's logs and bundles.

use crate::plan::Unit;
use crate::root::Root;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sam::durable::Lock;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const RUNS_KEPT: usize = 10;
/// A younger draft may be a live run's.
const DRAFT_TIME: Duration = Duration::from_secs(600);
/// Under nextest each unit is a run of its own, so all share one folder, with one log a unit.
const HARNESS: &str = "harness";

pub(crate) fn folder(root: &Root) -> PathBuf {
    root.build().join("samrun/runs")
}

/// A name that sorts by time and that no other process has.
pub(crate) fn new_name() -> String {
    let time = humantime::format_rfc3339_micros(SystemTime::now())
        .to_string()
        .replace(['-', ':'], "");
    format!("{time}-{}", std::process::id())
}

fn is_ours(name: &str) -> bool {
    name.len() > 24
        && name.as_bytes()[8] == b'T'
        && name.starts_with(|first: char| first.is_ascii_digit())
        && name.contains("Z-")
}

/// Removes all but the newest of what `new_name` named in a folder, unless a run still holds it.
pub(crate) fn keep_newest(dir: &Path, kept: usize) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_ours(name))
        .collect();
    names.sort();

    for path in names.iter().rev().skip(kept).map(|name| dir.join(name)) {
        let in_use = fs::File::open(path.join("lock")).is_ok_and(|lock| lock.try_lock().is_err());
        if !in_use {
            // What cannot be removed now is tried again by the next run.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

/// Removes the half-written files of killed runs.
pub(crate) fn clear_drafts(root: &Root) {
    for (dir, prefix) in [
        (root.build(), ".samrun-"),
        (root.build().join("samrun"), "last-run."),
    ] {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_draft = name
                .to_str()
                .is_some_and(|name| name.starts_with(prefix) && name.ends_with(".tmp"));
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if is_draft && age().is_some_and(|age| age > DRAFT_TIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// One run's folder. It is locked while the run lasts, so that no other run prunes it.
pub(crate) struct RunFolder {
    dir: PathBuf,
    _lock: Option<Lock>,
}

impl RunFolder {
    pub fn create(root: &Root, harness: bool) -> Result<Self> {
        let dir = folder(root).join(if harness { HARNESS.into() } else { new_name() });
        fs::create_dir_all(&dir).cannot("create", &dir)?;
        if harness {
            return Ok(Self { dir, _lock: None });
        }

        let lock = Lock::wait(&dir.join("lock"))?;
        keep_newest(&folder(root), RUNS_KEPT);
        Ok(Self {
            dir,
            _lock: Some(lock),
        })
    }

    pub fn log(&self, unit: &Unit) -> PathBuf {
        self.dir
            .join(format!("{}{}.log", stem(&unit.name), git_suffix(unit)))
    }

    pub fn bundle(&self, unit: &Unit) -> PathBuf {
        self.dir
            .join(format!("{}{}{BUNDLE}", stem(&unit.name), git_suffix(unit)))
    }
}

const BUNDLE: &str = ".samrun.tar.gz";

fn git_suffix(unit: &Unit) -> String {
    if unit.toolchain.programs.number == 0 {
        String::new()
    } else {
        format!(".git-{}", unit.toolchain.programs.number + 1)
    }
}

/// A file name that any file system takes, and that no other unit has.
fn stem(name: &str) -> String {
    let plain = name.replace("::", ".").replace(
        |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter),
        "_",
    );
    let plain = plain.trim_start_matches(['.', '-']);
    format!(
        "{}-{}",
        &plain[..plain.len().min(100)],
        &blake3::hash(name.as_bytes()).to_hex()[..12]
    )
}

/// The bundle that was written last for a unit.
pub(crate) fn newest_bundle(root: &Root, name: &str) -> Option<PathBuf> {
    let runs = fs::read_dir(folder(root)).ok()?.flatten();
    let bundles = runs.map(|run| run.path().join(stem(name) + BUNDLE));
    bundles
        .filter_map(|bundle| Some((bundle.metadata().ok()?.modified().ok()?, bundle)))
        .max()
        .map(|(_, bundle)| bundle)
}
