//! Keeps git's automatic maintenance out of fixtures. A commit, a fetch or a received push starts
//! it, and it detaches: it would still be changing a repository when samrun reads or removes that.

use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_sys::tree::{Kind, Tree};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

const OFF: &str = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

/// Turns it off while a fixture is built with this home. `GIT_CONFIG_COUNT` would not do: git
/// withholds it from the receiving end of a push.
pub(super) fn turn_off_for(home: &Path) -> Result<()> {
    let dir = home.join(".config/git");
    fs::create_dir_all(&dir)
        .and_then(|()| fs::write(dir.join("config"), OFF))
        .cannot("write in", &dir)
}

/// Turns it off in each git directory of a built fixture, ahead of any setting of the fixture's own.
pub(super) fn turn_off_in(tree: &mut Tree) {
    let paths: HashSet<PathBuf> = tree.0.iter().map(|node| node.path.clone()).collect();
    // Elsewhere in a work tree it is the fixture's content, such as a bare repository kept as test data.
    let is_content = |path: &Path| {
        !path.iter().any(|part| part == ".git")
            && path
                .ancestors()
                .any(|dir| paths.contains(&dir.join(".git")))
    };
    let is_config = |path: &Path| {
        path.ends_with("config")
            && ["HEAD", "objects", "refs"]
                .iter()
                .all(|name| paths.contains(&path.with_file_name(name)))
            && !is_content(path)
    };
    for node in tree
        .0
        .iter_mut()
        .filter(|node| node.kind == Kind::File && is_config(&node.path))
    {
        let text = node
            .bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&node.bytes);
        node.bytes = [OFF.as_bytes(), text].concat().into();
    }
}
