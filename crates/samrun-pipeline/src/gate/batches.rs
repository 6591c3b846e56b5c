//! Runs the gate's commands once for a commit, though the pre-commit framework splits a long list
//! of files over several calls.

use super::Verdict;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_recovery::candidate::Candidate;
use serde::{Deserialize, Serialize};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The commands' last answer. It is a cache: one that cannot be read is made anew.
#[derive(Serialize, Deserialize)]
struct Answer {
    /// The framework's process, and the tree that was judged.
    caller: u32,
    tree: String,
    /// Stands for the files of the call that ran them. The same files again are a new run.
    batch: String,
    refusal: Option<String>,
}

pub(super) fn once(
    candidate: &Candidate,
    scratch: &Path,
    paths: &[PathBuf],
    verdict: &mut Verdict,
    run: impl FnOnce(&mut Verdict) -> Result<()>,
) -> Result<()> {
    let file = candidate.repo().git_dir.join("samrun-gate.log");
    let caller = std::os::unix::process::parent_id();
    let tree = candidate.tree(scratch)?;

    let mut hasher = blake3::Hasher::new();
    for path in paths {
        hasher.update(path.as_os_str().as_bytes()).update(b"\0");
    }
    let batch = hasher.finalize().to_string();

    let last = fs::read(&file).unwrap_or_default();
    if let Ok(last) = serde_json::from_slice::<Answer>(&last)
        && last.caller == caller
        && last.tree == tree
        && last.batch != batch
    {
        verdict.refusal = last.refusal;
        return Ok(());
    }

    run(verdict)?;
    let answer = Answer {
        caller,
        tree,
        batch,
        refusal: verdict.refusal.clone(),
    };
    let json = serde_json::to_vec(&answer).cannot("write", &file)?;
    fs::write(&file, json).cannot("write", &file)
}
