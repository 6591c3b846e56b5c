//! Takes private objects out of a recorded repository. Git compresses them, so no mask would find them.

use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sys::tree::{Kind, Node, Tree};
use samrun_unit::runner::Runner;
use std::path::{Path, PathBuf};

/// Whether these bytes must stay out of a bundle.
type IsPrivate<'a> = &'a dyn Fn(&[u8]) -> bool;

/// Packs the objects of each repository in `tree` again, without the private ones. `work` holds the
/// same tree on disk. Returns the object stores that lost some.
pub(super) fn remove_private(
    tree: &mut Tree,
    work: &Path,
    runner: &Runner,
    is_private: IsPrivate,
) -> Vec<PathBuf> {
    let is_store = |node: &&Node| {
        node.kind == Kind::Dir
            && node.path.ends_with("objects")
            && work.join(node.path.with_file_name("HEAD")).is_file()
    };
    let stores: Vec<PathBuf> = tree
        .0
        .iter()
        .filter(is_store)
        .map(|node| node.path.clone())
        .collect();

    let mut changed = Vec::new();
    for store in stores {
        // What cannot be checked is left out whole.
        let clean = match repack(&work.join(&store), runner, is_private) {
            Ok(None) => continue,
            Ok(Some(pack)) => pack,
            Err(_) => Tree::default(),
        };
        tree.0
            .retain(|node| !node.path.starts_with(&store) || node.path == store);
        *tree = Tree::of(
            std::mem::take(&mut tree.0)
                .into_iter()
                .chain(clean.nested_in(&store.join("pack"))),
        );
        changed.push(store);
    }
    changed
}

/// The files of a pack without the private objects, or `None` where there are none.
fn repack(store: &Path, runner: &Runner, is_private: IsPrivate) -> Result<Option<Tree>> {
    let git = |args: &[&str]| {
        runner
            .shell
            .git()
            .call(&runner.shell.scratch, args)
            .env("GIT_DIR", store.with_file_name(""))
    };
    let format = "--batch=%(objectname) %(objectsize)";
    let all = git(&["cat-file", "--batch-all-objects", format]).run()?;

    let mut rest = all.as_slice();
    let mut clean = String::new();
    let mut has_private = false;
    while let Some(end) = memchr::memchr(b'\n', rest) {
        let header = String::from_utf8_lossy(&rest[..end]);
        let (id, size) = header.split_once(' ').unwrap_or_default();
        let size: usize = size.parse().unwrap_or(0);

        let bytes = rest.get(end + 1..end + 1 + size).unwrap_or(rest);
        if is_private(bytes) {
            has_private = true;
        } else {
            clean += &format!("{id}\n");
        }
        rest = rest.get(end + size + 2..).unwrap_or_default();
    }
    if !has_private {
        return Ok(None);
    }

    let dir =
        tempfile::tempdir_in(&runner.shell.scratch).cannot("write in", &runner.shell.scratch)?;
    git(&["pack-objects", "--quiet", "--no-reuse-delta"])
        .arg(dir.path().join("pack"))
        .input(clean)
        .run()?;
    Tree::read(dir.path(), samrun_sys::tree::walk(dir.path()).into_iter()).map(Some)
}
