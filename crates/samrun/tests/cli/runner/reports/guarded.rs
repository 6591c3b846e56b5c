//! Reports replace no file of the user's, hold no secret, and work away from where the run began.

use crate::common::Sandbox;
use crate::runner::support::PASSES;

#[test]
fn no_report_replaces_a_file_that_is_not_samruns() {
    let repo = Sandbox::repo();
    repo.scenario("a", PASSES).sh("samrun run; ln -s mine link");

    for text in [
        "my notes",
        "<!DOCTYPE html><title>My page</title>",
        r#"<?xml version="1.0"?><testsuites name="pytest"/>"#,
    ] {
        repo.write("mine", text);
        for line in [
            "report --out mine",
            "report --out link",
            "run --junit mine",
            "run --junit mine --no-such-flag",
            "exec --junit mine -- touch ran",
            "check --unconfined --report mine README.md",
        ] {
            repo.try_sh(&format!("samrun {line}")).exits(2);
            assert_eq!(repo.read("mine"), text, "{line}");
        }
    }
    assert!(!repo.dir.join("ran").exists());
}

#[test]
fn a_report_on_standard_output_is_added_to_the_log() {
    let root = Sandbox::new();
    root.scenario("a", PASSES)
        .sh("echo earlier > log; samrun run --junit /dev/stdout >> log");

    let log = root.read("log");
    assert!(
        log.starts_with("earlier\n") && log.matches("<?xml").count() == 1,
        "{log}"
    );
}

#[test]
fn the_replay_command_of_a_report_works_from_the_top_of_a_clone() {
    for line in [
        "cd 'my ci/scenarios'; samrun run --junit \"$OUTSIDE/junit.xml\"",
        "cd 'my ci'; samrun exec --junit \"$OUTSIDE/junit.xml\" -- sh -c 'echo the cause; false'",
    ] {
        let repo = Sandbox::repo();
        repo.write(
            "my ci/scenarios/a.toml",
            "[[step]]\nrun = 'echo the cause; false'",
        );
        repo.sh("git add -A; git commit -qm ci");
        repo.try_sh(line).exits(1);

        let junit = repo.read("../junit.xml").replace("&apos;", "'");
        let (_, rest) = junit.split_once("Replay: ").unwrap();
        let command = rest.split(['<', '\n']).next().unwrap();
        repo.try_sh(&format!("mv \"$PWD\" ../clone; cd ../clone; {command}"))
            .exits(1)
            .says("the cause");
    }
}

#[test]
fn a_secret_is_masked_before_it_is_escaped_and_never_hides_a_verdict() {
    let root = Sandbox::new();
    root.scenario("a", "[[step]]\nrun = '''false 'hunter<\"%>2-tail' '''");

    let ran = root.try_sh(
        r#"export API_TOKEN='hunter<"%>2-tail' DB_PASSWORD=failed GITHUB_ACTIONS=true
        samrun run || true; samrun run --jobs "$API_TOKEN" || true
        samrun run --format json --junit junit.xml || true; samrun report --out page.html
        cat junit.xml page.html _build/samrun/last-run.jsonl"#,
    );
    let all = ran.stdout + &ran.stderr;
    assert!(!all.contains("hunter"), "{all}");
    assert!(all.contains(r#""status":"failed""#) && all.contains("<failure"));
}

#[test]
fn no_text_commands_githubs_runner() {
    let repo = Sandbox::repo();
    repo.scenario("a", r#""x\n ::error::forged ##[error]forged" = 1"#)
        .write(
            "../p.toml",
            "[[phase]]\nid = 'p'\n[[phase.task]]\nid = 't'\nrun = 'echo ::error::forged; false'",
        );

    for line in [
        "run",
        "run --format json",
        "run --jobs \"$text\"",
        "attempt start S 1.1 -q -a \"$text\"; samrun attempt history S 1.1",
        "apply ../p.toml",
    ] {
        let ran = repo.try_sh(&format!(
            "git add -A; git commit -q --allow-empty -m all
             text=$(printf 'x\\n::error::forged'); GITHUB_ACTIONS=true samrun {line}"
        ));
        let all = ran.stdout + &ran.stderr;
        assert!(all.contains("forged"), "{all}");
        let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
        assert!(!all.lines().any(is_command), "{all}");
    }
}
