//! Fixes the absolute paths that tie a worktree to its git directory, after a repository was moved
//! or copied. Left alone they lead nowhere, or into the original.

use crate::repo::{Repo, as_path};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Makes `top` a work tree of `git_dir`.
pub(super) fn link(top: &Path, git_dir: &Path) -> Result<()> {
    write_line(&top.join(".git"), "gitdir: ", git_dir)
}

/// Makes an entry under `worktrees/` name the work tree at `top`.
pub(super) fn list_at(listing: &Path, top: &Path) -> Result<()> {
    write_line(&listing.join("gitdir"), "", &top.join(".git"))
}

fn write_line(file: &Path, prefix: &str, path: &Path) -> Result<()> {
    let line = [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat();
    if fs::read(file).is_ok_and(|known| known == line) {
        return Ok(());
    }
    fs::write(file, line).cannot("write", file)
}

/// What a `.git` file names, be it there or not.
pub(super) fn named_git_dir(dot_git: &Path) -> Option<PathBuf> {
    let line = fs::read(dot_git).ok()?;
    Some(as_path(line.strip_prefix(b"gitdir: ")?.trim_ascii_end()).to_owned())
}

/// Ties each submodule under `top` to its own git directory inside `git_dir`, which was in a folder
/// named like `former`.
pub(super) fn link_submodules(
    home: &Repo,
    top: &Path,
    former: &Path,
    git_dir: &Path,
) -> Result<()> {
    let marker = former.file_name().unwrap_or_default();
    let entries = WalkDir::new(top).min_depth(2).into_iter().flatten();

    for entry in entries.filter(|entry| entry.file_name() == ".git") {
        let named = named_git_dir(entry.path()).unwrap_or_default();
        let inside: PathBuf = named
            .iter()
            .skip_while(|part| *part != marker)
            .skip(1)
            .collect();
        if !inside.starts_with("modules") {
            continue;
        }

        let folder = entry.path().with_file_name("");
        let own = git_dir.join(inside);
        link(&folder, &own)?;

        // From outside, since git refuses to start in a repository whose work tree is gone.
        let set = home.call(&["config", "--file"]).arg(own.join("config"));
        set.arg("core.worktree").arg(&folder).run()?;
    }
    Ok(())
}
