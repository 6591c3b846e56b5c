//! Journals in any order, torn anywhere, and damaged at random.

use super::{Document, Pass, Store, VERSION};
use crate::fuzz::{damage, rounds};
use samrun_unit::root::Root;
use std::collections::BTreeMap;

/// One verdict: the identity, the time, and whether it passed.
type Verdict = (u8, u64, bool);

fn line((identity, time, passed): Verdict) -> Vec<u8> {
    let mut entry = Document {
        version: VERSION,
        ..Document::default()
    };
    if passed {
        entry.units.push(Pass {
            name: format!("é\u{1F600}\"\n\u{1}{identity}"),
            identity: identity.to_string(),
            time,
            git: "2.40.0".into(),
            duration_ms: 12,
            flaky: false,
            recovery: None,
            parts: BTreeMap::new(),
            commands: Vec::new(),
            key: None,
            command_line: None,
        });
    } else {
        entry.cancelled.insert(identity.to_string(), time);
    }
    serde_json::to_vec(&entry).unwrap()
}

#[test]
fn the_latest_whole_line_decides_and_damage_never_panics() {
    let dir = tempfile::tempdir().unwrap();
    let root = Root::bare(dir.path().to_owned());
    std::fs::create_dir(root.build()).unwrap();
    let read = |journal: &[u8]| {
        std::fs::write(root.build().join("checkpoint.journal"), journal).unwrap();
        Store::of(&root).read(&|_| ())
    };
    rounds(|random, seed| {
        let (mut journal, mut whole) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(..12) {
            let verdict = (random.u8(..4), random.u64(..6), random.bool());
            let mut line = line(verdict);
            if random.u8(..4) == 0 {
                line.truncate(random.usize(..line.len()));
            } else {
                whole.push(verdict);
            }
            journal.push(b'\n');
            journal.extend(line);
        }
        let checkpoint = read(&journal).unwrap();
        for identity in 0..4 {
            let own = whole.iter().filter(|verdict| verdict.0 == identity);
            let last = own.max_by_key(|(_, time, passed)| (*time, !passed));
            let expected = last.is_some_and(|verdict| verdict.2);
            assert_eq!(
                checkpoint.pass(&identity.to_string()).is_some(),
                expected,
                "seed {seed}"
            );
        }
        damage(&mut journal, random);
        match read(&journal) {
            Ok(checkpoint) => assert_eq!(checkpoint.into_document().version, VERSION),
            Err(error) => assert!(error.message.contains("newer"), "seed {seed}: {error}"),
        }
    });
}
