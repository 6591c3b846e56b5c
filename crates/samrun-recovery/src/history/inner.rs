//! Pushes from submodules and nested repositories. Their git directories are saved as plain files,
//! so a push shows as a change to a file that holds a tracking ref's log.

use super::remotes::PUSH;
use crate::repo::{Repo, as_path, shown};
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::{Area, Change, Entry, Kind, Snapshot, Store};
use std::fs;
use std::path::Path;

const TABLES: &[u8] = b"/reftable/tables.list";

/// The git directory of an inner repository that has pushed since `then`.
/// `changes` lead from the present back to `then`; `scratch` is an empty folder.
pub(crate) fn pushed_inside(
    repo: &Repo,
    store: &Store,
    then: &Snapshot,
    changes: &[Change],
    scratch: &Path,
) -> Result<Option<String>> {
    for change in changes {
        let name = change.area.show(&change.path);
        let present = change.old.filter(|entry| entry.kind == Kind::File);
        let (Some(present), true) = (present, name.contains(".git/")) else {
            continue;
        };

        if let Some((git_dir, _)) = name.split_once("/logs/refs/remotes/") {
            let earlier = change.new.filter(Entry::has_bytes);
            let earlier = earlier.map(|log| store.read(&log)).transpose()?;
            let pushes = |log: &[u8]| shown(log).matches(&format!("\t{PUSH}")).count();
            if pushes(&store.read(&present)?) > pushes(&earlier.unwrap_or_default()) {
                return Ok(Some(git_dir.to_owned()));
            }
        } else if let Some(inner) = change.path.strip_suffix(TABLES) {
            let base = match change.area {
                Area::Work => &repo.top,
                Area::Own => &repo.git_dir,
                Area::Shared => &repo.common_dir,
            };
            let git_dir = base.join(as_path(inner));
            let pushes = count_pushes(repo, &git_dir, &git_dir)?;
            if pushes == 0 {
                continue;
            }

            let copy = tempfile::tempdir_in(scratch).cannot("create a folder in", scratch)?;
            copy_refs(store, then, change.area, inner, copy.path())?;
            if pushes > count_pushes(repo, copy.path(), &git_dir)? {
                return Ok(Some(change.area.show(inner)));
            }
        }
    }
    Ok(None)
}

/// Only git reads reftable, so the saved tables are made a git directory for it.
fn copy_refs(store: &Store, then: &Snapshot, area: Area, inner: &[u8], to: &Path) -> Result<()> {
    for folder in ["refs", "reftable"] {
        fs::create_dir(to.join(folder)).cannot("create a folder in", to)?;
    }

    let mut files = store.list(then, area, &[inner, b"/reftable"].concat())?;
    for name in [b"/HEAD".as_slice(), b"/config"] {
        let path = [inner, name].concat();
        files.extend(store.find(then, area, &path)?.map(|entry| (path, entry)));
    }
    for (path, entry) in files.iter().filter(|(_, entry)| entry.kind == Kind::File) {
        store.export(entry, &to.join(as_path(&path[inner.len() + 1..])), false)?;
    }
    Ok(())
}

/// The pushes in the logs of `git_dir`, with the objects of `original`; none if it is no repository.
fn count_pushes(repo: &Repo, git_dir: &Path, original: &Path) -> Result<usize> {
    let options = [
        "log",
        "-g",
        "--no-show-signature",
        "--encoding=UTF-8",
        "--format=%gs",
    ];
    let log = (repo.git.call(git_dir, &options).arg("--remotes"))
        .env("GIT_DIR", git_dir)
        .env("GIT_WORK_TREE", git_dir)
        .env("GIT_OBJECT_DIRECTORY", original.join("objects"))
        .output()?;
    Ok(shown(&log.stdout)
        .lines()
        .filter(|line| *line == PUSH)
        .count())
}
