//! The store in the git directory: its privacy, its pruning and its format.

use crate::common::{Sandbox, project};

const SECRET: &str = "echo .env > .gitignore; echo hunter2 > .env; echo draft > draft";

#[test]
fn saved_bytes_are_private_and_never_pushed() {
    let (repo, _) = Sandbox::begun(&format!("{SECRET}; git init -q --bare ../mirror.git"));
    repo.sh("echo hunter3 > .env; echo a > a; samrun phase commit one; samrun phase rollback --reason x");
    repo.sh("git push -q --mirror ../mirror.git");
    let objects = "cat-file --batch-all-objects --batch-check";
    assert_eq!(
        repo.sh(&format!("git -C ../mirror.git {objects}"))
            .lines()
            .count(),
        3
    );
    assert!(repo.sh("ls -ld .git/samrun").starts_with("drwx------"));
    assert_eq!(
        repo.sh("grep -rl hunter .git | cut -d/ -f1-3 | uniq"),
        ".git/samrun/content"
    );
}

#[test]
fn prune_deletes_the_bytes_of_saved_states_and_spares_the_open_phase() {
    let (repo, _) = Sandbox::begun(SECRET);
    repo.sh("echo hunter3 > .env; samrun phase rollback --reason x; samrun phase begin b; samrun phase end");
    let reasons = || {
        let states = repo.json(&["phase", "saved"]).events("saved");
        states
            .iter()
            .map(|state| state["reason"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(reasons(), ["rollback", "baseline"]);
    repo.sh("samrun packet new > ../packet; samrun packet validate ../packet");
    let baseline = repo.begin();
    repo.sh("samrun phase prune --keep 1");
    assert_eq!(reasons(), ["baseline"]);
    repo.sh("samrun phase prune");
    assert!(reasons().is_empty());
    repo.try_sh("grep -r hunter3 .git").exits(1);
    repo.round_trip(&baseline, "git clean -qfdx");
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let (repo, _) = Sandbox::begun("true");
    let newer = repo
        .read(".git/samrun/phase.json")
        .replace("\"version\": 3", "\"version\": 4");
    repo.write(".git/samrun/phase.json", &newer);
    for verb in [
        "begin x",
        "commit x",
        "status",
        "rollback --reason x",
        "end",
        "prune",
    ] {
        repo.try_sh(&format!("samrun phase {verb}"))
            .exits(2)
            .says("a newer samrun");
    }
    assert_eq!(
        (repo.read(".git/samrun/phase.json"), repo.records()),
        (newer, 0)
    );
}

/// The sample has a stash entry, a half-staged file and a `.env`. Its phase `first` was rolled back;
/// `second` is open, with one task committed and the user's work wrecked. Never make it anew.
#[test]
fn a_store_of_format_1_still_rolls_back_and_restores() {
    let repo = unpacked("store-1.tar.gz");
    let status = repo.json(&["phase", "status"]).exits(0).summary();
    assert_eq!(
        [&status["phase"], &status["tasks"][0]["task"]],
        ["second", "two"]
    );
    let first = repo.json(&["phase", "saved"]).events("saved")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();

    repo.roll_back().exits(0);
    let facts = "git log --format=%s; git show :notes stash:notes; cat notes .env";
    assert_eq!(repo.sh(facts), "start\nstaged\nshelved\non disk\nsecret");
    repo.restore().exits(0);
    assert_eq!(
        repo.sh("git log -1 --format=%s; git stash list; cat .env"),
        "chore(second): two\nwrecked"
    );
    repo.run(&["phase", "restore", &first]).exits(0);
    assert_eq!(
        repo.sh("git log -1 --format=%s; cat one"),
        "chore(first): one\none"
    );
    assert_eq!(repo.records(), 2);
}

/// A repository in which the release was killed during `three`, the last task of `pipeline.toml`,
/// after a rollback of the same phase. Each task lists its call. Never make these samples anew.
fn killed_pipeline(sample: &str) -> Sandbox {
    let repo = unpacked(sample);
    let status = repo.json(&["phase", "status"]).exits(0).summary();
    assert_eq!(
        [&status["phase"], &status["tasks"][0]["task"]],
        ["work", "two"]
    );
    repo.write("../go", "");
    repo
}

const PIPELINE_SAMPLES: [&str; 2] = ["store-1-pipeline.tar.gz", "store-1-isolated.tar.gz"];

#[test]
fn a_pipeline_of_format_1_resumes_where_it_was_killed() {
    for sample in PIPELINE_SAMPLES {
        let repo = killed_pipeline(sample);
        repo.run(&["apply", "pipeline.toml"]).exits(0);
        let facts =
            "cat ../calls three.md .env; git log --format=%s -3; git worktree list | grep -c .";
        assert_eq!(
            repo.sh(facts),
            "three\nthree\nsecret\nchore(work): three\nchore(work): two\nchore(plan): one\n1"
        );
    }
}

#[test]
fn a_pipeline_of_format_1_rolls_back_restores_and_is_reused() {
    for sample in PIPELINE_SAMPLES {
        let repo = killed_pipeline(sample);
        let first = repo.json(&["phase", "saved"]).events("saved");
        let first = first.iter().find(|it| it["reason"] == "rollback").unwrap()["id"]
            .as_str()
            .unwrap();
        repo.roll_back().exits(0);
        assert_eq!(
            repo.sh("git log -1 --format=%s; cat .env"),
            "chore(plan): one\nsecret"
        );

        let restored = repo.json(&["phase", "restore", first]).exits(0).summary();
        assert_eq!(
            repo.read(format!("{}/three.md", restored["path"].as_str().unwrap())),
            "three\n"
        );
        repo.roll_back().exits(0);

        repo.run(&["apply", "pipeline.toml", "--reuse"]).exits(0);
        assert_eq!(repo.sh("cat ../calls; git show HEAD:two.md"), "three\ntwo");
    }
}

fn unpacked(sample: &str) -> Sandbox {
    let repo = Sandbox::new();
    let sample = project()
        .join("crates/samrun/tests/cli/recovery/samples")
        .join(sample);
    let archive = flate2::read::GzDecoder::new(std::fs::File::open(sample).unwrap());
    tar::Archive::new(archive).unpack(&repo.dir).unwrap();
    repo
}
