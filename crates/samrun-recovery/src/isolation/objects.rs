//! Passes what an isolated phase wrote, git's objects and LFS content, to the user's repository.
//! Both are named by their content, so nothing of the user's is replaced.

use crate::repo::Repo;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

pub(super) fn hand_over(git_dir: &Path, home: &Repo) -> Result<()> {
    let mut files = Vec::new();
    for folder in ["objects", "lfs/objects"].map(|name| git_dir.join(name)) {
        if !folder.is_dir() {
            continue;
        }
        for entry in WalkDir::new(&folder).min_depth(2) {
            let entry = entry.cannot("list", &folder)?;
            if entry.file_type().is_file() && is_content(entry.path()) {
                files.push(entry.into_path());
            }
        }
    }

    // Git uses a pack as soon as it sees the index.
    files.sort_by_key(|file| file.extension().is_some_and(|kind| kind == "idx"));
    for file in files {
        let name = file.strip_prefix(git_dir).cannot("place", &file)?;
        add(&file, home.common_dir.join(name)).cannot("hand over", &file)?;
    }
    Ok(())
}

/// Whether it is a loose object, LFS content or a part of a pack, and not a cache or a draft.
fn is_content(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    match name.rsplit_once('.') {
        Some((pack, "pack" | "idx" | "promisor" | "mtimes")) => pack.starts_with("pack-"),
        _ => name.bytes().all(|byte| byte.is_ascii_hexdigit()),
    }
}

fn add(file: &Path, place: PathBuf) -> io::Result<()> {
    if place.exists() {
        return Ok(());
    }
    fs::create_dir_all(place.with_file_name(""))?;
    samrun_sys::durable::link_or_copy(file, &place)
}
