//! Three-way merges of saved files, by `git merge-file`.

use crate::work_tree::WorkTree;
use samrun_core::Result;
use samrun_store::Entry;

/// The present file with the change from the second version to the third.
/// `None` where the two touch the same or adjacent lines, or a version is binary.
pub fn merge(tree: &WorkTree, versions: [Entry; 3]) -> Result<Option<Entry>> {
    let scratch = tree.folder.scratch()?;
    let mut merge = tree.repo.call(&["merge-file", "--stdout", "--quiet"]);
    for (name, mut version) in ["present", "from", "to"].into_iter().zip(versions) {
        let file = scratch.path().join(name);
        version.mode = 0o600;
        tree.store.export(&version, &file, false)?;
        merge = merge.arg(file);
    }

    let merged = merge.output()?;
    if !merged.status.success() {
        return Ok(None);
    }
    tree.store
        .add_file(&merged.stdout, versions[0].mode)
        .map(Some)
}
