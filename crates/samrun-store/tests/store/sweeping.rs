//! Dropping bytes while other processes go on saving.

use crate::{Tree, noise};
use samrun_store::{Id, Sweep};

const SIZE: usize = 200_000;

fn save_with(tree: &Tree, seed: u64) -> Id {
    std::fs::write(tree.path("data"), noise(seed, SIZE)).unwrap();
    tree.save().id
}

#[test]
fn a_snapshot_saved_during_a_sweep_keeps_the_bytes_that_were_about_to_go() {
    let tree = Tree::new("");
    let [_, dropped, kept] = [1, 2, 3].map(|seed| save_with(&tree, seed));

    let store = tree.store();
    let mut sweep = Sweep::new(&store);
    sweep.keep(kept).unwrap();
    // It finds its bytes in the first pack, which nothing that was kept needs.
    let late = save_with(&tree, 1);
    save_with(&tree, 3);
    assert!(sweep.finish(|| Ok(vec![late])).unwrap());
    drop(store);

    let damaged = tree.store().check(&[dropped, kept, late]);
    assert_eq!(Vec::from_iter(damaged.iter().map(|it| it.0)), [dropped]);
    assert!(tree.store().size() < (SIZE * 5 / 2) as u64);
}

#[test]
fn the_snapshot_after_a_sweep_starts_from_the_cache() {
    let tree = Tree::new("mkdir build; cd build; seq 1001 | xargs touch").ignoring(&["build"]);
    save_with(&tree, 1);
    let kept = save_with(&tree, 2);
    assert_eq!(tree.times_asked.get(), 1);

    let store = tree.store();
    let mut sweep = Sweep::new(&store);
    sweep.keep(kept).unwrap();
    assert!(sweep.finish(|| Ok(Vec::new())).unwrap());
    assert!(store.size() < (SIZE * 3 / 2) as u64);
    drop(store);

    // Without the cache it would ask again what is ignored.
    let next = tree.save().id;
    assert_eq!(tree.times_asked.get(), 1);
    assert!(tree.store().check(&[next]).is_empty());
}
