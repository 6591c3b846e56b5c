//! The temporary folder of a gate. It gets copies of ignored files, so it must not outlast a kill:
//! it is locked while in use, and a note in the git directory leads the next samrun to it.

use crate::git::Git;
use crate::remove_tree;
use crate::repo::{Repo, as_path};
use crate::work_tree::WorkTree;
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Begins the name of a folder, which is also that of its note.
const PREFIX: &str = "samrun-gate-";

/// Lends a folder that only its owner can enter, in the temporary folder of git's environment.
pub fn in_scratch(repo: Option<&Repo>, work: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let parent = repo.map_or_else(|| Git::default().temp_dir(), |repo| repo.git.temp_dir());
    let scratch = tempfile::Builder::new()
        .prefix(PREFIX)
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(&parent)
        .cannot("create a folder in", &parent)?;
    let folder = scratch.path();
    let folder = folder.canonicalize().cannot("open", folder)?;
    let in_use = File::open(&folder).cannot("open", &folder)?;
    in_use.lock().cannot("lock", &folder)?;

    // The gate also runs where the git directory is read-only, so neither step may stop it.
    let note = repo.map(|repo| {
        let _ = remove_abandoned(repo);
        let note = notes_folder(repo).join(folder.file_name().unwrap_or_default());
        let _ = fs::write(&note, folder.as_os_str().as_bytes());
        note
    });

    let worked = work(&folder);
    let removed = remove_tree(&folder).cannot("remove", &folder);
    if let (Some(note), Ok(())) = (note, &removed) {
        let _ = fs::remove_file(note);
    }
    worked.and(removed)
}

/// Removes the folders that killed gates of this repository have left.
pub(crate) fn remove_abandoned(repo: &Repo) -> Result<()> {
    let notes = notes_folder(repo);
    for entry in fs::read_dir(&notes).cannot("list", &notes)?.flatten() {
        let name = entry.file_name();
        if !name.as_bytes().starts_with(PREFIX.as_bytes()) {
            continue;
        }
        let text = fs::read(entry.path()).unwrap_or_default();
        let folder = as_path(&text);
        if folder.file_name() != Some(&name) {
            continue;
        }

        match File::open(folder) {
            Ok(open) if open.try_lock().is_err() => continue,
            Ok(_) => remove_tree(folder).cannot("remove", folder)?,
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(cause).cannot("open", folder),
        }
        // A gate that has just ended removes it too.
        let _ = fs::remove_file(entry.path());
    }
    Ok(())
}

/// The user's own git directory, since that of an isolated phase goes with the phase.
fn notes_folder(repo: &Repo) -> PathBuf {
    WorkTree::owner_of(repo).map_or_else(|| repo.common_dir.clone(), |owner| owner.common_dir)
}
