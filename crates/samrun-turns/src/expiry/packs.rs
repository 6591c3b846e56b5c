//! `git gc` writes the history into a new pack, and the old one is then the store's alone. Where the
//! newest point has every object of such a pack, older points take its packs instead.

use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_recovery::WorkTree;
use samrun_recovery::upkeep::read_whole;
use samrun_store::as_path;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

pub fn share(tree: &WorkTree) -> Result<()> {
    let (points, store) = (tree.points(), tree.store());
    let mut log = read_whole(tree, &points.list()?)?;
    log.retain(|point| !point.isolated);
    let Some(newest) = log.pop() else {
        return Ok(());
    };
    let newest = store.load(newest.snapshot)?;
    let newest_links = store.linked_objects(&newest)?;
    let mut present = None;
    let mut is_redundant: HashMap<Vec<u8>, bool> = HashMap::new();

    for point in log.iter().filter(|it| it.about.cause.is_from_hook()) {
        let snapshot = store.load(point.snapshot)?;
        let mut replaced = Vec::new();
        for (path, link) in store.linked_objects(&snapshot)? {
            let Some(pack) = path.strip_suffix(b".idx") else {
                continue;
            };
            if !is_redundant.contains_key(pack) {
                let is_kept = newest_links.iter().any(|(other, _)| *other == path);
                if !is_kept && present.is_none() {
                    present = Some(objects(tree, &newest_links)?);
                }
                let has_all = |all: &HashSet<String>| -> Result<bool> {
                    Ok(listed_in(tree, &link)?.iter().all(|id| all.contains(id)))
                };
                let found = present
                    .as_ref()
                    .filter(|_| !is_kept)
                    .map_or(Ok(false), has_all)?;
                is_redundant.insert(pack.to_vec(), found);
            }
            replaced.extend(is_redundant[pack].then(|| pack.to_vec()));
        }
        if replaced.is_empty() {
            continue;
        }

        let is_replaced = |path: &[u8]| replaced.iter().any(|pack| path.starts_with(pack));
        let shared = store.save(&store.relink(&snapshot, &newest, is_replaced)?)?;
        let _lock = points.lock()?;
        // It may have been pruned meanwhile.
        if let Ok(mut point) = points.read(&point.listed()) {
            point.snapshot = shared.id;
            points.write(&point)?;
        }
    }
    Ok(())
}

/// The ids of all objects in these packs and loose files.
fn objects(tree: &WorkTree, links: &[(Vec<u8>, std::path::PathBuf)]) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for (path, link) in links {
        let has_pack = || {
            let pack = as_path(path).with_extension("pack");
            links
                .iter()
                .any(|(other, link)| as_path(other) == pack && link.exists())
        };
        if path.ends_with(b".idx") && has_pack() {
            ids.extend(listed_in(tree, link)?);
        } else if let Some(loose) = path.strip_prefix(b"objects/") {
            ids.insert(String::from_utf8_lossy(loose).replace('/', ""));
        }
    }
    Ok(ids)
}

/// Git prints `OFFSET ID (CHECKSUM)` for each object of a pack's index.
fn listed_in(tree: &WorkTree, index: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(index).cannot("read", index)?;
    let listed = tree.repo.call(&["show-index"]).input(bytes).text()?;
    let ids = listed.lines().filter_map(|line| line.split(' ').nth(1));
    Ok(ids.map(str::to_owned).collect())
}
