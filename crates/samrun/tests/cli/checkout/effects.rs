//! What a resume restores, what must still hold for one, and the passes that are not saved.

use super::{exec, status, why};
use crate::common::Sandbox;

const NAME: [&str; 2] = ["--name", "gate"];

#[test]
fn a_fresh_clone_gets_the_files_the_streams_and_the_step_outputs() {
    let repo = Sandbox::repo();
    repo.write(
        "build.sh",
        r#"mkdir -p out/empty; cp README.md out/copy; chmod 755 out/copy; ln -s copy out/link
           echo more >> README.md; echo built; echo careful >&2; echo a=1 >> "$GITHUB_OUTPUT""#,
    );
    repo.sh("git add .; git commit -qm build; git clone -q . ../clone");
    let job = |dir: &str, step: &str| {
        repo.try_sh(&format!(
            "cd {dir}; echo earlier > ../{step}; GITHUB_OUTPUT=$OUTSIDE/{step} samrun exec -- sh build.sh
             ls -lR out | cut -c1-10; cat out/link README.md ../{step}"
        ))
    };

    let first = job(".", "one").exits(0);
    repo.sh("cp -R _build ../clone");
    let second = job("../clone", "two").says("careful\nsamrun: resumed");
    assert_eq!(second.stdout, first.stdout);
    assert!(
        first
            .stdout
            .ends_with("readme\nreadme\nmore\nearlier\na=1\n")
    );
}

#[test]
fn an_effect_that_cannot_be_restored_must_still_hold() {
    let repo = Sandbox::repo();
    let run = |script| status(&exec(&repo, &NAME, script));

    let outside = "echo made > ../left";
    assert_eq!([run(outside), run(outside)], ["passed", "resumed"]);
    repo.sh("rm ../left");
    assert!(why(&repo, "gate")[0].ends_with("/left removed"));
    assert_eq!(run(outside), "passed");

    let counts = "echo >> ../count";
    assert_eq!([run(counts), run(counts), run(counts)], ["passed"; 3]);

    for _ in 0..2 {
        repo.write("junk", "");
        assert_eq!(run("rm junk"), "passed");
    }

    let copies = "mkdir -p out; cp README.md out/copy";
    assert_eq!([run(copies), run(copies)], ["passed", "resumed"]);
}

#[test]
fn a_file_counts_if_it_is_added_to_after_a_removal_that_failed() {
    let repo = Sandbox::repo();
    for _ in 0..2 {
        exec(&repo, &NAME, "rmdir README.md; echo more >> README.md").exits(0);
    }
    assert_eq!(repo.read("README.md"), "readme\nmore\nmore\n");
}

#[test]
fn nothing_is_restored_through_a_link_or_from_a_damaged_store() {
    let repo = Sandbox::repo();
    let run = || status(&exec(&repo, &NAME, "test -L out || echo made > out/file"));
    repo.sh("mkdir out ../elsewhere");
    assert_eq!(run(), "passed");

    repo.sh("rm -r out; ln -s ../elsewhere out");
    assert_eq!(run(), "passed");
    assert!(!repo.outside("elsewhere/file").exists());

    repo.sh(
        "rm out; mkdir out; for pack in _build/samrun/passes/content/*; do echo bad > $pack; done",
    );
    assert_eq!(run(), "passed");
    repo.sh("rm out/file");
    assert_eq!(run(), "resumed");
    assert_eq!(repo.read("out/file"), "made\n");
}

#[test]
fn the_cache_keeps_to_its_limit_and_evicts_what_was_used_least_lately() {
    let repo = Sandbox::repo();
    let make = |name: &str, kib: u32| {
        status(&repo.try_sh(&format!(
            "rm -f {name}; SAMRUN_CACHE_LIMIT=1M samrun --format json exec -- \
             sh -c 'head -c {kib}K /dev/urandom > {name}'"
        )))
    };

    assert_eq!(
        [make("a", 350), make("b", 350), make("a", 350)],
        ["passed", "passed", "resumed"]
    );
    assert_eq!([make("c", 350), make("a", 350)], ["passed", "resumed"]);
    let size = repo.sh("cat _build/samrun/passes/content/* | wc -c");
    assert!(size.trim().parse::<u64>().unwrap() < 1 << 20, "{size}");
    assert_eq!(make("b", 350), "passed");
    assert_eq!([make("large", 1500), make("large", 1500)], ["passed"; 2]);

    repo.try_sh("SAMRUN_CACHE_LIMIT=big samrun exec true")
        .exits(2)
        .says("which is no size");
}

#[test]
fn no_secret_reaches_the_cache() {
    let repo = Sandbox::repo();
    let run = |script: &str| {
        repo.try_sh(&format!(
            "API_TOKEN=k7MDENGbPxRfiCY samrun --format json exec -- sh -c '{script}'"
        ))
    };

    run("echo $API_TOKEN").says("its output contains a secret");
    for _ in 0..2 {
        assert_eq!(status(&run("echo $API_TOKEN > login")), "passed");
        repo.sh("rm login");
    }
    repo.try_sh("grep -r k7MDENGbPxRfiCY _build").exits(1);
}

#[test]
fn a_pass_that_cannot_be_vouched_for_is_not_saved_and_one_line_says_why() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let call = format!(
        "bash -c ': > /dev/tcp/127.0.0.1/{}'",
        server.local_addr().unwrap().port()
    );

    let repo = Sandbox::repo();
    for (script, reason) in [
        (&*call, "add --unaffected-by-network"),
        ("sleep 600 &", "it left sleep"),
        (
            "git tag new",
            "it changed refs/tags/new in the git directory",
        ),
        ("samrun exec --fresh -- true", "inside it saved none"),
        (
            // Or else it would list /dev/shm, which other tests change.
            "env -i PATH=\"$PATH\" SAMRUN_WORK_DIR=\"$TMPDIR\" samrun exec --fresh -- true",
            "inside it saved none",
        ),
    ] {
        let ran = exec(&repo, &NAME, script).exits(0).says(reason);
        assert_eq!(
            ran.stderr.matches("gate: no pass is saved").count(),
            1,
            "{ran:?}"
        );
    }
    exec(&repo, &["--unobserved"], "samrun exec --fresh -- true").says("inside it saved none");
    assert_eq!(exec(&repo, &["--fresh"], "true").stderr, "");
    assert!(repo.checkpointed().is_empty());

    let allowed = || status(&exec(&repo, &["--unaffected-by-network"], &call));
    assert_eq!([allowed(), allowed()], ["passed", "resumed"]);
}

#[test]
fn a_kill_or_a_timeout_has_a_status_that_can_be_retried() {
    let repo = Sandbox::repo();
    exec(&repo, &[], "kill -USR1 $$").exits(138);

    let first = |what: &str| format!("test $SAMRUN_ATTEMPT != 1 || {what}");
    let killed = exec(
        &repo,
        &["--retry-exit", "137", "--backoff", "1ms"],
        &first("kill -9 $$"),
    );
    assert_eq!(status(&killed), "flaky");

    let flags = ["--retry-exit", "124", "--backoff", "1ms", "--timeout", "1s"];
    let hung = exec(&repo, &flags, &first("sleep 600"));
    assert_eq!(hung.events("attempt")[0]["retry"], true);
}

#[test]
fn an_attempt_that_rewrote_a_source_is_not_retried() {
    let repo = Sandbox::repo();
    let fixer = "grep -q tidy README.md || { echo tidy > README.md; exit 3; }";
    let retry = ["--retry-exit", "3", "--backoff", "1ms"];

    for flags in [&[][..], &["--fresh"], &["--unobserved"]] {
        let ran = exec(&repo, &[&retry, flags].concat(), fixer);
        ran.exits(3)
            .says("it is not retried, since it rewrote README.md");
        repo.sh("git checkout -q README.md");
    }
    let named = exec(
        &repo,
        &[&retry[..], &["--outputs", "README.md"]].concat(),
        fixer,
    );
    assert_eq!(status(&named), "flaky");
}

#[test]
fn a_replay_that_fails_in_another_way_says_so() {
    let repo = Sandbox::repo();
    repo.sh("echo deps > .gitignore; touch deps");
    exec(
        &repo,
        &NAME,
        "test -e deps || { echo no deps; exit 1; }; echo wrong sum; exit 1",
    )
    .exits(1);
    let replay = || {
        repo.try_sh("samrun replay _build/samrun/runs/*/*.samrun.tar.gz")
            .exits(1)
    };

    assert!(!replay().stderr.contains("another way"));
    repo.sh("rm deps");
    replay().says("another way than the recording: there, its output ended with `wrong sum`");
}

#[test]
fn an_emptied_gitignore_is_mended_and_dubious_ownership_gets_its_remedy() {
    let repo = Sandbox::repo();
    repo.write("_build/.gitignore", "");
    exec(&repo, &[], "true").exits(0);
    assert_eq!(repo.sh("git status --porcelain"), "");

    repo.other_git(
        "strict",
        "2.99.0",
        "echo 'fatal: see safe.directory' >&2; exit 128",
    );
    repo.try_sh("PATH=$OUTSIDE/strict:$PATH samrun exec true")
        .exits(2)
        .says("git config --global --add safe.directory ");
}
