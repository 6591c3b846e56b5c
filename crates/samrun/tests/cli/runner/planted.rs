//! Generated runbooks, each sound until one fault is planted in it. No faulty one may end as proven,
//! and a resumed run must always say what a fresh one does.
//!
//! `SAMRUN_PLANTED_SEEDS=N` tries more runbooks.

use crate::common::{Ran, Sandbox};
use fastrand::Rng;

const SEEDS: u64 = 3;

const LOOKS: [&str; 4] = [
    "git status --short",
    "git log --oneline -3",
    "git diff --stat <base>",
    "test -n \"$(git rev-parse --git-dir)\"",
];
const SAVES: [&str; 2] = ["git branch --force failed", "git tag --force failed"];
const RESTORES: [&str; 3] = [
    "git reset --keep <base>",
    "git reset --quiet --merge <base>",
    "git switch --force-create main <base>",
];
const GUARD: &str = "test -z \"$(git branch --remotes --contains HEAD)\" || exit 1";
const DESTROYS: [&str; 4] = [
    "git clean -fdq",
    "rm notes.txt",
    "git stash --include-untracked --quiet; git stash clear",
    "git branch -D side",
];
const TRAPS: [&str; 4] = [
    "trap 'echo failed >&2' ERR",
    "trap - ERR",
    "trap 'exit 0' ERR",
    "trap 'exit 0' EXIT",
];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Typo,
    DroppedCheck,
    DestructiveLine,
    EarlyExit,
    Trap,
}

#[derive(Clone)]
struct Runbook {
    lines: Vec<String>,
    with_hazards: bool,
    expect: String,
}

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    choices[rng.usize(..choices.len())].to_owned()
}

impl Runbook {
    fn sound(rng: &mut Rng, with_hazards: bool) -> Self {
        let mut lines = vec![GUARD.to_owned(), pick(rng, &SAVES), pick(rng, &RESTORES)];
        for _ in 0..rng.usize(1..3) {
            lines.insert(rng.usize(..=lines.len()), pick(rng, &LOOKS));
        }

        Self {
            lines,
            with_hazards,
            expect: "same-as = 'start'\ncheck = 'git rev-parse failed'".into(),
        }
    }

    fn with(&self, fault: Fault, rng: &mut Rng) -> Self {
        let mut faulty = self.clone();
        let lines = &mut faulty.lines;
        // Something always follows.
        let at = rng.usize(..lines.len());

        match fault {
            Fault::Typo => lines[at] = misspell(&lines[at], rng),
            Fault::DroppedCheck => {
                faulty.expect = pick(rng, &["", "check = 'git rev-parse failed || true'"]);
            }
            Fault::DestructiveLine => {
                let refuse = pick(rng, &["", "; exit 1"]);
                lines.insert(at, pick(rng, &DESTROYS) + &refuse);
            }
            Fault::EarlyExit => lines.insert(at, pick(rng, &["exit", "exit 0", "exit 1"])),
            Fault::Trap => {
                lines.insert(at, "cp missing.txt ../backup.txt".into());
                lines.insert(rng.usize(..=at), pick(rng, &TRAPS));
            }
        }
        faulty
    }

    fn write(&self, root: &Sandbox) {
        let (head, before, phase, base) = if self.with_hazards {
            let head = "hazards = ['clean', 'pushed']\nrefuses = 'pushed'\nmay-refuse = 'all'";
            (
                head,
                "hazard = 'before'",
                "hazard = 'during'",
                "$SAMRUN_BASE",
            )
        } else {
            let phase = "run = 'echo bad >bad.txt; git add bad.txt; git commit -qm bad'";
            ("", "run = ':'", phase, "side")
        };

        let scenario = format!(
            "{head}\n\
             [[step]]\n{before}\n\
             [[step]]\nrun = 'git branch side; echo mine >notes.txt'\n\
             [[step]]\nsnapshot = 'start'\n\
             [[step]]\n{phase}\n\
             [[step]]\ndoc = 'R.md#undo'\nvars.base = '{base}'\n\
             [expect]\n{}\n",
            self.expect
        );
        root.scenario("undo", scenario);
        root.write(
            "R.md",
            format!("# Undo\n```sh\n{}\n```\n", self.lines.join("\n")),
        );
    }
}

/// Swaps two letters of `git`, of the verb or of a long flag.
fn misspell(line: &str, rng: &mut Rng) -> String {
    let start = line.find("git ").unwrap();
    let mut starts = vec![start, start + "git ".len()];
    starts.extend(line.match_indices(" --").map(|(at, _)| at + " --".len()));

    let at = starts[rng.usize(..starts.len())];
    let mut bytes = line.as_bytes().to_vec();
    bytes.swap(at, at + 1);
    String::from_utf8(bytes).unwrap()
}

/// The exit status, each command's status, and the units that failed.
fn verdict(ran: &Ran) -> (i32, Vec<serde_json::Value>, Vec<String>) {
    (ran.status, ran.events("command"), ran.with("failed"))
}

fn plant_each_fault(with_hazards: bool) {
    let seeds = std::env::var("SAMRUN_PLANTED_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed * 2 + u64::from(with_hazards));
        let sound = Runbook::sound(&mut rng, with_hazards);
        let root = Sandbox::new();
        root.write("samrun.toml", "docs = ['R.md']");
        sound.write(&root);
        let proven = verdict(&root.json(&["run"]).exits(0));

        for fault in [
            Fault::Typo,
            Fault::DroppedCheck,
            Fault::DestructiveLine,
            Fault::EarlyExit,
            Fault::Trap,
        ] {
            let faulty = sound.with(fault, &mut rng);
            faulty.write(&root);
            let case = format!(
                "seed {seed}, {fault:?}: {:#?}\n{}",
                faulty.lines, faulty.expect
            );

            // The sound runbook's passes are in the checkpoint at first, and then this one's.
            let after_edit = verdict(&root.json(&["run"]));
            assert_eq!(after_edit.0, 1, "{case}");
            assert_eq!(verdict(&root.json(&["run"])), after_edit, "{case}");
            assert_eq!(
                verdict(&root.json(&["run", "--fresh"])),
                after_edit,
                "{case}"
            );
        }

        sound.write(&root);
        assert_eq!(verdict(&root.json(&["run"])), proven, "seed {seed}");
    }
}

#[test]
fn no_planted_fault_is_proven() {
    plant_each_fault(false);
}

#[test]
fn no_planted_fault_is_proven_under_hazards() {
    plant_each_fault(true);
}
