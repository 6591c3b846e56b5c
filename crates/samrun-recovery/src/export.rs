//! The throwaway copy of a repository in which the gate's commands run.

use crate::repo::{Repo, as_path};
use crate::snapshot::uncovered;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;

/// Makes `copy` a repository whose work tree and index hold what `index` does, with the ignored
/// paths of the original, so that tools find their settings, caches and dependencies.
pub(crate) fn export(repo: &Repo, index: &Path, head: Option<&str>, copy: &Path) -> Result<()> {
    let mut prefix = std::ffi::OsString::from("--prefix=");
    prefix.extend([copy.as_os_str(), "/".as_ref()]);
    repo.call(&["checkout-index", "--all"])
        .arg(prefix)
        .index(index)
        .run()?;
    let format = repo.call(&["rev-parse", "--show-object-format"]).text()?;
    repo.git
        .call(copy, &["init", "--quiet", "--template="])
        .env("GIT_DEFAULT_HASH", format)
        .run()?;
    let alternates = copy.join(".git/objects/info/alternates");
    fs::write(
        &alternates,
        repo.common_dir
            .join("objects")
            .as_os_str()
            .as_encoded_bytes(),
    )
    .cannot("write", &alternates)?;
    if let Some(head) = head {
        repo.git
            .call(copy, &["update-ref", "--no-deref", "HEAD", head])
            .run()?;
    }
    let tree = {
        // `write-tree` updates the index that it reads, and that one may be the user's.
        let spare = copy.join(".git/spare-index");
        if index.exists() {
            fs::copy(index, &spare).cannot("copy", index)?;
        }
        repo.call(&["write-tree"]).index(&spare).text()?
    };
    repo.git.call(copy, &["read-tree", &tree]).run()?;
    add_ignored(repo, copy)
}

/// Ignored paths are copied, so that `cp .env.example .env` costs nobody a secret. Only those too
/// large for a baseline, which are caches and dependencies as a rule, are links to the original.
fn add_ignored(repo: &Repo, copy: &Path) -> Result<()> {
    let large = uncovered(repo, &[])?;
    let large: HashSet<_> = large.iter().map(|path| as_path(path)).collect();
    for path in repo.ignored()? {
        if leads_through_link(copy, &path)
            || !copy.join(&path).with_file_name("").is_dir()
            || copy.join(&path).exists()
        {
            continue;
        }
        let mut entries = walkdir::WalkDir::new(repo.top.join(&path))
            .follow_root_links(false)
            .into_iter();
        while let Some(entry) = entries.next() {
            // What cannot be read here, a command could not read in the original either.
            let Ok(entry) = entry else { continue };
            let (from, kind) = (entry.path(), entry.file_type());
            let name = from.strip_prefix(&repo.top).unwrap_or(from);
            let to = copy.join(name);
            let made = if large.contains(name) || (kind.is_symlink() && entry.depth() == 0) {
                if kind.is_dir() {
                    entries.skip_current_dir();
                }
                symlink(from, &to)
            } else if kind.is_symlink() {
                fs::read_link(from).and_then(|target| symlink(target, &to))
            } else if kind.is_dir() {
                fs::create_dir(&to)
            } else if kind.is_file() {
                fs::copy(from, &to).map(drop)
            } else {
                continue;
            };
            match made {
                Err(cause)
                    if matches!(
                        cause.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::NotFound
                    ) => {}
                made => made.cannot("copy", from)?,
            }
        }
    }
    Ok(())
}

fn leads_through_link(copy: &Path, name: &Path) -> bool {
    name.ancestors()
        .any(|part| part != "" && copy.join(part).is_symlink())
}

/// Copies a file into the copy, unless a link there already leads to the original.
pub(crate) fn overlay(top: &Path, name: &Path, copy: &Path) -> Result<()> {
    if leads_through_link(copy, name) {
        return Ok(());
    }
    let to = copy.join(name);
    // The copy of a read-only ignored file could not be written again.
    let _ = fs::remove_file(&to);
    fs::create_dir_all(to.with_file_name(""))
        .and_then(|()| fs::copy(top.join(name), &to))
        .map(drop)
        .cannot("copy", name)
}
