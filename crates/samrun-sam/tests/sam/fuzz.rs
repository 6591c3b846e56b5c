//! Seeded mutation of valid inputs. `SAMRUN_FUZZ_SECONDS` runs each test that long.

use crate::{attempt, packet, record};
use fastrand::Rng;
use samrun_sam::gate::{Change, Rules};
use samrun_sam::stage::{self, ArtifactKind, Verdict};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

const QUICK_ROUNDS: u64 = 200;
const PIECES: &str = "\n¦\n\n¦\r\n¦\r¦\t¦ ¦  ¦: ¦:¦- ¦---\n¦...¦|¦|---|¦>¦\"¦'¦\\¦[¦]¦{¦}¦(¦)¦,¦.¦#¦*¦&a ¦*a¦!!¦? ¦~~¦`¦```¦~~~¦_¦/¦é¦—¦✅¦İ¦\u{FEFF}¦\u{A0}¦\u{2028}¦\0¦<!--¦<pre>¦<<<<<<< a\n¦null¦4294967295¦-1¦MISSING¦Verdict¦COMPLETE¦ARTIFACT:¦Bearer ¦/home/a/¦sk-";

fn fuzz(seeds: &[&str], test: impl Fn(&str)) {
    let seconds = std::env::var("SAMRUN_FUZZ_SECONDS").map_or(0, |value| value.parse().unwrap());
    let (pieces, started): (Vec<&str>, _) = (PIECES.split('¦').collect(), Instant::now());
    for round in
        (0..).take_while(|&round| round < QUICK_ROUNDS || started.elapsed().as_secs() < seconds)
    {
        let mut random = Rng::with_seed(round);
        let mut text = seeds[random.usize(..seeds.len())].to_owned();
        for _ in 0..random.usize(1..6) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3) * random.usize(..8));
            let piece = match random.u8(..5) {
                0 => String::new(),
                1 => text[start..end].repeat(2),
                _ => pieces[random.usize(..pieces.len())].to_owned(),
            };
            text.replace_range(start..end, &piece);
        }
        assert!(
            catch_unwind(AssertUnwindSafe(|| test(&text))).is_ok(),
            "round {round}: {text:?}"
        );
    }
}

#[test]
fn frontmatter() {
    let rules = Rules::new(true, &[]).unwrap();
    let seed = "---\nname: a\ndescription: Use when: x\n  more\nb: >\n  c\nd:\n  - e: &a [f] [g]\n---\nText\n";
    fuzz(&[seed], |text| {
        for path in ["a/SKILL.md", ".claude/agents/a.md", "plugin.json"] {
            for (new, old) in [(text, seed), (seed, text)] {
                let change = Change {
                    path,
                    new: new.as_bytes(),
                    old: Some(old.as_bytes()),
                };
                for finding in rules.check(&change, &|_| false) {
                    assert!(finding.line >= 1 && !finding.to_string().contains('\n'));
                }
            }
        }
    });
}

#[test]
fn artifacts() {
    let seeds = [
        "---\nid: ARTIFACT:TASK(TASK:T1)\n---\n# ARTIFACT:PLAN(a)\n",
        "## Verdict\n- [x] COMPLETE\nStatus: :a: COMPLETE / NEEDS_WORK\n",
        "| a | Status |\n|---|---|\n| b | MISSING |\n- c — MISSING\n1. [MISSING] d\n",
    ];
    fuzz(&seeds, |text| {
        assert!(stage::token(text).is_none_or(|token| !token.id.is_empty()));
        stage::missing_prerequisites(text);
        let contradicted = format!("{text}\n\nVerdict: NEEDS_WORK\n");
        assert_eq!(
            stage::verdict(ArtifactKind::Review, &contradicted),
            Some(Verdict::NeedsWork)
        );
    });
}

#[test]
fn records() {
    fuzz(
        &[
            "# State\n\n- a\n  ```\n  b\n  ```\n\n```sh\nc\n```\n",
            "a b",
        ],
        |text| {
            record::assert_stays_text(text);
            if !text.contains(['\0', '\u{FEFF}']) {
                record::assert_visible_after(text);
            }
        },
    );
}

#[test]
fn packets() {
    fuzz(&[&packet::sample().to_string(), "a name"], |text| {
        samrun_sam::packet::validate(text.as_bytes());
        let incident = packet::incident(packet::CAUSES[text.len() % 5], text, text.len() % 2);
        let built = samrun_sam::packet::build(&incident).to_string();
        assert_eq!(samrun_sam::packet::validate(built.as_bytes()), []);
    });
}

#[test]
fn attempt_files() {
    let project = attempt::Project::new();
    fuzz(&[attempt::SAMPLE], |text| {
        let path = project.store(text);
        match project.run("start S 2.1 -a a") {
            Ok(_) => {
                assert!(
                    project.run("complete S 2.1 --fail").is_ok()
                        && project.run("history S 2.1").is_ok()
                )
            }
            Err(_) => assert_eq!(std::fs::read(path).unwrap(), text.as_bytes()),
        }
    });
}
