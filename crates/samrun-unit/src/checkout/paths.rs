//! Which paths of a checkout count. Each is in bytes, from the work tree's top.

use samrun_core::error::Cannot;
use samrun_core::text::shell_quote;
use samrun_core::validate::{self, fixed_start, is_negated, path_set};
use samrun_core::{Error, Result};
use samrun_recovery::{Git, Repo};
use samrun_store::as_path;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use walkdir::WalkDir;

/// What git tracks or does not ignore. A submodule or a nested repository is one path, and a tracked
/// path may not be on the disk.
pub(super) fn not_ignored(repo: &Repo) -> Result<Vec<Vec<u8>>> {
    let question = [
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ];
    let answer = repo.call(&question).run();
    let answer = answer.map_err(|error| explain_refusal(error, &repo.top))?;

    let mut paths = Vec::new();
    let mut start = 0;
    for end in memchr::memchr_iter(0, &answer) {
        let path = &answer[start..end];
        paths.push(path.strip_suffix(b"/").unwrap_or(path).to_vec());
        start = end + 1;
    }
    Ok(paths)
}

/// A container job runs as another user than the one that made the checkout.
fn explain_refusal(error: Error, top: &Path) -> Error {
    let error = error.into_input();
    if !error.message.contains("safe.directory") {
        return error;
    }

    let message = format!(
        "git finds dubious ownership in {}: it belongs to another user",
        top.display()
    );
    Error::input(message).hint(format!(
        "if you trust it, as in a container job, first run `git config --global --add safe.directory {}`",
        shell_quote(&top.to_string_lossy())
    ))
}

/// What counts in a folder that git listed as one path. If it is a repository, its own git says.
/// Otherwise, as in a submodule that was never set up, nothing can say what is ignored, so all counts.
pub(super) fn inside(top: &Path, git: &Git, folder: &[u8]) -> Vec<Vec<u8>> {
    let dir = top.join(as_path(folder));
    match Repo::at(&dir, git.clone()).and_then(|nested| not_ignored(&nested)) {
        Ok(paths) => {
            let from_top = |path: Vec<u8>| [folder, b"/", &path].concat();
            paths.into_iter().map(from_top).collect()
        }
        // A folder that cannot be listed stands for itself, and is then found to be unreadable.
        Err(_) => files_under(top, &dir)
            .filter_map(|found| match found {
                Ok(path) => Some(path),
                Err(error) => Some(from_top(top, &error.path()?.join("*"))),
            })
            .collect(),
    }
}

/// The files and links that the globs name, and those in the folders that they name.
pub(super) fn matching(top: &Path, globs: &[&str]) -> Result<Vec<Vec<u8>>> {
    let set = path_set(globs.iter().map(|glob| validate::from_top(glob)))?;
    let mut paths = Vec::new();
    for glob in globs.iter().filter(|glob| !is_negated(glob)) {
        let start = top.join(fixed_start(glob));
        if start.symlink_metadata().is_err() {
            continue;
        }

        for found in files_under(top, &start) {
            match found {
                Ok(path) if set.is_match(as_path(&path)) => paths.push(path),
                Ok(_) => {}
                Err(error) if is_gone(&error) => {}
                Err(error) => return Err(error).cannot("list", &start),
            }
        }
    }
    Ok(paths)
}

fn files_under(top: &Path, start: &Path) -> impl Iterator<Item = walkdir::Result<Vec<u8>>> {
    let entries = WalkDir::new(start).into_iter();
    entries
        .filter_entry(|entry| entry.file_name() != ".git")
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
        .map(|entry| entry.map(|entry| from_top(top, entry.path())))
}

fn from_top(top: &Path, path: &Path) -> Vec<u8> {
    let path = path.strip_prefix(top).unwrap_or(path);
    path.as_os_str().as_bytes().to_vec()
}

fn is_gone(error: &walkdir::Error) -> bool {
    let kind = error.io_error().map(std::io::Error::kind);
    kind == Some(std::io::ErrorKind::NotFound)
}
