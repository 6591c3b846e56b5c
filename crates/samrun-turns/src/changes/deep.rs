//! Changes deep inside a large ignored folder.
//!
//! A hook must be quick, so it looks only at the top of such a folder. An undo reads the times of all
//! that is in it, and takes whatever last changed while a turn's tool ran for that turn's doing.

use super::noise::{is_build_output, is_cache_or_log, is_regenerated};
use super::times::ChangeTimes;
use crate::history::Tree;
use crate::timeline::Run;
use samrun_recovery::View;
use samrun_store::{Why, as_path};
use samrun_sys::stat::Facts;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use walkdir::WalkDir;

/// The large ignored paths in which something changed during one of these runs, all in that work tree.
pub fn touched_during(tree: &Tree, start: &View, runs: &[&Run]) -> Vec<Vec<u8>> {
    let mut touched = Vec::new();
    let top = &tree.work_tree.repo.top;

    let mut known = tree.change_times.lock().expect("no holder panics");
    for left in &start.files().left_out {
        let path = &left.path;
        if left.why != Why::Large || is_regenerated(top, path) || is_build_output(top, path) {
            continue;
        }
        let times = known.entry(path.clone());
        let times = times.or_insert_with(|| change_times(&top.join(as_path(path))));
        if runs.iter().any(|run| times.during(run).next().is_some()) {
            touched.push(path.clone());
        }
    }
    touched
}

/// A file that was removed shows in the time of its folder.
fn change_times(folder: &Path) -> ChangeTimes<()> {
    let walk = WalkDir::new(folder).same_file_system(true).min_depth(1);
    let counts = |entry: &walkdir::DirEntry| !is_cache_or_log(entry.file_name().as_bytes());
    let entries = walk.into_iter().filter_entry(counts).flatten();
    let facts = entries.flat_map(|entry| Facts::of_path(entry.path()));
    ChangeTimes::of(facts.map(|facts| (facts, ())))
}
