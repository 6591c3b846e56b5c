//! A store with a damaged file.

use crate::{Tree, noise};
use samrun_store::{Area, Large};
use std::fs;
use std::path::PathBuf;

fn packs(tree: &Tree) -> Vec<PathBuf> {
    let packs = fs::read_dir(tree.path(".git/samrun/content")).unwrap();
    packs.map(|pack| pack.unwrap().path()).collect()
}

#[test]
fn a_lost_pack_costs_only_the_snapshots_that_need_it_and_is_named() {
    let tree = Tree::new("mkdir dir; echo first > dir/file");
    let first = tree.save();
    let earlier = packs(&tree);
    tree.sh("echo second > dir/file");
    tree.let_the_clock_tick();
    let second = tree.save();

    let pack = packs(&tree)
        .into_iter()
        .find(|pack| !earlier.contains(pack))
        .unwrap();
    fs::write(&pack, "").unwrap();
    let third = tree.save();
    tree.sh("echo third > dir/file");
    tree.go_back(third.id);
    assert_eq!(tree.sh("cat dir/file"), "second");

    // The same state was stored again, which fixed the second snapshot.
    assert!(tree.store().check(&[first.id, second.id]).is_empty());
    fs::write(&earlier[0], "").unwrap();
    let damaged = tree.store().check(&[first.id, third.id]);
    assert_eq!(damaged.len(), 1);
    assert!(damaged[0].1.message.contains(earlier[0].to_str().unwrap()));
}

#[test]
fn a_copy_that_rots_unseen_is_replaced_before_the_original_goes() {
    let tree = Tree::new("");
    let empty = tree.save();
    tree.sh("echo only-copy > secret");
    let full = tree.save();

    let rot = "for p in .git/samrun/content/*; do
                 at=$(grep -abo only-copy $p | cut -d: -f1)
                 [ -z \"$at\" ] || { printf X | dd of=$p bs=1 seek=$at conv=notrunc; rotted=1; }
               done; [ $rotted ]";
    let (written, _) = tree.go_back_while(empty.id, rot);
    assert!(written.failed.is_empty());
    assert_eq!(tree.sh("ls"), "");

    tree.go_back(full.id);
    assert_eq!(tree.sh("cat secret"), "only-copy");
}

#[test]
fn no_damage_to_a_pack_gives_wrong_bytes() {
    let tree = Tree::new("mkdir dir; seq 500 > dir/text; ln -s dir link");
    fs::write(tree.path("chunked"), noise(3, 70_000)).unwrap();
    let saved = tree.save();
    let read_all = || {
        let store = tree.store();
        let listed = store.list(&store.load(saved.id)?, Area::Work, b"")?;
        let files = listed.iter().filter(|(_, entry)| entry.has_bytes());
        files
            .map(|(_, entry)| store.read(entry))
            .collect::<samrun_core::Result<Vec<_>>>()
    };
    let sound = read_all().unwrap();
    let pack = packs(&tree).remove(0);
    let bytes = fs::read(&pack).unwrap();

    // The nodes and the index are at the end.
    let mut refused = 0;
    for at in (0..70_000)
        .step_by(997)
        .chain((70_000..bytes.len()).step_by(3))
    {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x80;
        fs::write(&pack, damaged).unwrap();
        match read_all() {
            Ok(read) => assert!(read == sound, "byte {at}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn a_link_that_was_cut_short_is_named_and_not_put_back() {
    let tree = Tree::new("mkdir -p .git/objects/ab; echo object > .git/objects/ab/cd");
    let store = tree.store();
    let snapshot = tree.snapshot(&store, Large::ByRules);
    tree.sh("rm .git/objects/ab/cd; for link in .git/samrun/links/*; do : > $link; done");

    let lost = store
        .return_objects(&tree.place, &Default::default(), &snapshot)
        .unwrap();
    assert!(lost[0].starts_with(".git/objects/ab/cd: "), "{lost:?}");
    assert_eq!(tree.sh("ls .git/objects/ab"), "");
}
