//! What a snapshot holds, and what it leaves out.

use crate::{Tree, reasons};
use samrun_store::{Area, Large, Why};

fn large(path: &str) -> String {
    format!("mkdir -p $(dirname {path}); dd if=/dev/zero of={path} bs=1 count=1 seek=16777216")
}

#[test]
fn the_git_directory_is_covered_but_for_refs_caches_and_logs() {
    let tree = Tree::new(
        "cd .git; mkdir -p objects/{ab,info} refs logs rr-cache keys lfs/{tmp,objects/ab/cd} worktrees/w
         touch HEAD FETCH_HEAD index index.lock config packed-refs refs/a logs/a rr-cache/a keys/a \
               objects/ab/cd objects/info/{alternates,packs} lfs/tmp/a lfs/objects/ab/cd/abcd worktrees/w/HEAD",
    );
    let store = tree.store();
    let snapshot = tree.snapshot(&store, Large::ByRules);
    let files = |area| {
        let listed = store.list(&snapshot, area, b"").unwrap().into_iter();
        let files = listed.filter(|(_, entry)| entry.has_bytes());
        files
            .map(|(path, _)| String::from_utf8(path).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        files(Area::Shared),
        ["config", "keys/a", "objects/info/alternates", "rr-cache/a"]
    );
    assert_eq!(files(Area::Own), ["index"]);
    assert!(files(Area::Work).is_empty());

    tree.sh("rm -r .git/lfs .git/objects/ab");
    assert!(
        store
            .return_objects(&tree.place, &Default::default(), &snapshot)
            .unwrap()
            .is_empty()
    );
    tree.sh("test -f .git/objects/ab/cd; test -f .git/lfs/objects/ab/cd/abcd");
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let tree = Tree::new("mkdir dir; echo one > dir/file; touch -t 200101010000 dir/file");
    tree.let_the_clock_tick();
    tree.save();

    tree.sh("echo two > dir/file; touch -t 200101010000 dir/file");
    let snapshot = tree.store().load(tree.save().id).unwrap();
    assert_eq!(tree.text_in(&snapshot, "dir/file"), "two\n");
}

#[test]
fn git_is_asked_again_only_when_its_answer_may_matter() {
    let mut tree = Tree::new("echo one > file").ignoring(&["target"]);
    let left_after = |tree: &Tree, script: &str| {
        tree.sh(script);
        let left = tree.store().load(tree.save().id).unwrap().left_out;
        let paths = reasons(&left).into_iter().map(|(path, _)| path);
        (paths.collect::<Vec<_>>().join(" "), tree.times_asked.get())
    };

    assert_eq!(left_after(&tree, ""), (String::new(), 0));
    assert_eq!(
        left_after(&tree, &large("target/out")),
        ("target".into(), 1)
    );
    assert_eq!(
        left_after(&tree, "echo two > file; touch new"),
        ("target".into(), 1)
    );

    tree.ignored.push("model".into());
    assert_eq!(
        left_after(&tree, &large("model")),
        ("model target".into(), 2)
    );
    tree.ignored.pop();
    assert_eq!(
        left_after(&tree, "echo target > .gitignore"),
        ("target".into(), 3)
    );
    assert_eq!(
        left_after(&tree, "echo small > target/out"),
        (String::new(), 4)
    );
}

#[test]
fn a_large_database_takes_its_side_files_with_it() {
    let tree = Tree::new(&format!("{}; echo old > dev.db-wal", large("dev.db")));
    let tree = tree.ignoring(&["dev.db", "dev.db-wal"]);
    let saved = tree.save();
    let left = tree.store().load(saved.id).unwrap().left_out;
    assert_eq!(
        reasons(&left),
        [("dev.db", Why::Large), ("dev.db-wal", Why::Database)]
    );

    tree.sh("rm dev.db-wal; echo new > dev.db-journal");
    tree.go_back(saved.id);
    assert_eq!(tree.sh("ls"), "dev.db\ndev.db-journal");
}

#[test]
fn a_large_folder_that_was_moved_is_moved_back() {
    let tree = Tree::new(&format!(
        "{}; echo code > pkg/main",
        large("pkg/data/labels")
    ));
    let tree = tree.ignoring(&["pkg/data"]);
    let saved = tree.save();

    tree.sh("mv pkg core; echo file > pkg");
    tree.go_back(saved.id);
    assert_eq!(tree.sh("ls . pkg/data"), ".:\npkg\n\npkg/data:\nlabels");
    assert!(tree.store().size() < 10_000);

    tree.sh("rm -r pkg/data; mkdir other");
    let store = tree.store();
    let then = store.load(saved.id).unwrap();
    let now = tree.snapshot(&store, Large::AsIn(&then));
    assert_eq!(
        reasons(&now.vanished_since(&then)),
        [("pkg/data", Why::Large)]
    );
}

#[test]
fn an_excluded_path_is_never_saved_and_keeps_its_folder() {
    let mut tree = Tree::new("echo old > a.key");
    tree.exclude = vec!["**/*.key".into()];
    let saved = tree.save();

    tree.sh("echo hunter2 > a.key; mkdir new; echo hunter2 > new/b.key; echo task > new/file");
    tree.go_back(saved.id);
    assert_eq!(
        tree.sh("grep -rl hunter2 . | sort; ls new"),
        "./a.key\n./new/b.key\nb.key"
    );
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "std cannot map a file")]
fn a_write_through_a_mapping_is_seen_though_it_leaves_the_times() {
    use std::os::fd::AsRawFd;

    let tree = Tree::new("printf 0 > array");
    let mut options = std::fs::File::options();
    let file = options
        .read(true)
        .write(true)
        .open(tree.path("array"))
        .unwrap();
    let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
    // SAFETY: the kernel picks the address, and the descriptor is open.
    let mapped = unsafe { libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_SHARED, fd, 0) };
    assert_ne!(mapped, libc::MAP_FAILED);
    drop(file);

    for byte in *b"12" {
        // SAFETY: the mapping is writable, and the file has this byte.
        unsafe { mapped.cast::<u8>().write_volatile(byte) };
        tree.let_the_clock_tick();

        let store = tree.store();
        let saved = store.load(tree.save().id).unwrap();
        let entry = store.find(&saved, Area::Work, b"array").unwrap().unwrap();
        assert_eq!(store.read(&entry).unwrap(), [byte]);
    }
}
