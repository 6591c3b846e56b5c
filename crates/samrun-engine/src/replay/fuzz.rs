//! Bundles with entries that try to lead out, and bundles damaged at random.

use super::archive::Archive;
use crate::fuzz::{damage, rounds};
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use samrun_core::ErrorKind;
use std::io::Write;
use tar::EntryType::{self, Directory, Fifo, Link, Regular, Symlink};

const MANIFEST: &str = r#"{"version":1,"unit":"a","samrun":"0","toolchain":{},"docs":{},"env":{},
    "work":"/work/0","attempts":[{"top":"repo","omitted":[]}],"failure":null}"#;

fn append(
    tar: &mut tar::Builder<Vec<u8>>,
    kind: EntryType,
    path: &str,
    target: &str,
    bytes: &[u8],
) {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_link_name_literal(target).unwrap();
    header.set_entry_type(kind);
    header.set_mode(0o755);
    header.set_size(bytes.len() as u64);
    header.set_cksum();
    tar.append(&header, bytes).unwrap();
}

/// No path climbs more than two folders, so even a faulty reader stays in the test's own.
fn archive(random: &mut Rng) -> Vec<u8> {
    let paths = [
        "a",
        "a",
        "b",
        "a/b",
        "a/b",
        "a/b/c",
        "a/",
        "a//b",
        "a/./b",
        "./a",
        "../c",
        "a/../../c",
        ".",
        "",
    ];
    let mut tar = tar::Builder::new(Vec::new());
    append(&mut tar, Regular, "manifest.json", "", MANIFEST.as_bytes());
    for _ in 0..random.usize(..5) {
        let kind = random
            .choice([Directory, Directory, Regular, Symlink, Symlink, Link, Fifo])
            .unwrap();
        let target = random.choice(["..", "../c", "b", "."]).unwrap();
        append(&mut tar, kind, random.choice(paths).unwrap(), target, &[]);
    }
    tar.into_inner().unwrap()
}

#[test]
fn a_bundle_is_refused_or_stays_in_its_folder() {
    let mut accepted = 0;
    rounds(|random, seed| {
        let (mut tar, harm) = (archive(random), random.u8(..4));
        if harm == 0 {
            damage(&mut tar, random);
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&tar).unwrap();
        let mut bytes = gzip.finish().unwrap();
        if harm == 1 {
            damage(&mut bytes, random);
        }
        let tree = match Archive::read(bytes.as_slice(), &mut std::io::sink()) {
            Ok(archive) => archive.tree,
            Err(error) => return assert_eq!(error.kind, ErrorKind::Input, "seed {seed}"),
        };
        let dir = tempfile::tempdir().unwrap();
        let into = dir.path().join("1/2/3/into");
        std::fs::create_dir_all(&into).unwrap();
        tree.write(&into, None)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let written = samrun_sys::tree::walk(dir.path())
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        let outside: Vec<_> = written
            .filter(|path| !path.starts_with(&into) && !into.starts_with(path))
            .collect();
        assert!(outside.is_empty(), "seed {seed}: {outside:?}");
        accepted += 1;
    });
    assert!(accepted > 30, "only {accepted} bundles were sound");
}
