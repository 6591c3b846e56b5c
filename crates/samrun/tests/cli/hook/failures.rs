//! Whatever goes wrong, the agent goes on, and the next `phase saved` says what it was.

use super::{play, points, project};
use crate::common::{Ran, Sandbox};

const PROMPT: &str = r#"{"hook_event_name":"UserPromptSubmit","prompt":"go"}"#;

/// Runs the hook, which must exit 0 with nothing on standard output, and returns its standard error.
#[track_caller]
fn hook(repo: &Sandbox, flags: &str, input: impl AsRef<[u8]>) -> String {
    repo.write("../event", input);
    let ran = repo.try_sh(&format!("samrun {flags} < ../event")).exits(0);
    assert_eq!(ran.stdout, "");
    ran.stderr
}

fn saved(repo: &Sandbox) -> Ran {
    repo.run(&["phase", "saved"])
}

#[test]
fn input_that_is_no_event_is_reported_once_by_the_next_saved() {
    let repo = project();
    let deep = "[".repeat(100_000);
    let inputs: [&[u8]; 7] = [
        b"",
        b"",
        b"{\"hook_event_name\":",
        b"\xff\xfe\x00",
        b"{}",
        b"{\"hook_event_name\":7}",
        deep.as_bytes(),
    ];
    for input in inputs {
        let said = hook(&repo, "hook --format json", input);
        assert!(said.contains("is not an agent's event"), "{said}");
    }

    saved(&repo)
        .exits(0)
        .says("a hook failed 2 times from")
        .says("missing field `hook_event_name`");
    assert_eq!(saved(&repo).exits(0).stderr, "");
}

#[test]
fn a_large_or_oddly_saved_event_still_makes_its_point() {
    let repo = project();
    let large = format!(
        r#"{{"tool_response":"{}","hook_event_name":"Stop"}}"#,
        "x".repeat(4 << 20)
    );
    let latin_1 = b"{\"hook_event_name\":\"BeforeAgent\",\"prompt\":\"caf\xe9\",\"cwd\":null}";

    assert_eq!(hook(&repo, "hook", format!("\u{FEFF}{PROMPT}\r\n")), "");
    assert_eq!(hook(&repo, "hook", large), "");
    assert_eq!(hook(&repo, "hook", latin_1), "");
    assert_eq!(
        points(&repo),
        ["turn-start go", "turn-end stop", "turn-start caf\u{FFFD}"]
    );
}

#[test]
fn a_usage_error_is_no_veto_but_a_persons_mistake_is_still_an_error() {
    let repo = project();
    for flags in ["hook --new-flag", "hook extra", "--format xml hook"] {
        assert!(hook(&repo, flags, PROMPT).contains("error:"));
    }
    repo.run(&["hook", "install", "emacs"]).exits(2);
    repo.run(&["phase", "save", "hook", "extra"]).exits(2);
}

#[test]
fn outside_a_repository_it_says_so_and_writes_nothing() {
    let folder = Sandbox::new();
    assert!(hook(&folder, "hook", PROMPT).contains("is not in a git work tree"));
    assert_eq!(folder.sh("ls -A"), "");
}

#[test]
fn a_broken_config_keeps_the_last_exclusions_or_else_makes_no_point() {
    let repo = project();
    repo.write("samrun.toml", "exclude = ['.env'");
    assert!(hook(&repo, "hook", PROMPT).contains("no point was made: samrun.toml:1"));

    repo.write("samrun.toml", "exclude = ['.env']");
    assert_eq!(hook(&repo, "hook", PROMPT), "");
    repo.write("samrun.toml", "wrecked").write(".env", "new");
    let said = hook(&repo, "hook", r#"{"hook_event_name":"PostToolUse"}"#);
    assert!(said.contains("going on with what the last point excluded"));

    repo.run(&["phase", "undo"]).exits(0);
    assert_eq!(repo.read("samrun.toml"), "exclude = ['.env']");
    assert_eq!(repo.read(".env"), "new");
}

#[test]
fn a_store_that_cannot_be_written_is_reported_from_beside_it() {
    let repo = project();
    repo.write(".git/samrun", "in the way");
    assert!(hook(&repo, "hook", PROMPT).contains("no point was made"));
    saved(&repo).says("a hook failed at");
}

#[test]
fn after_damage_to_the_store_the_next_turn_is_whole() {
    let repo = project();
    play(
        &repo,
        "turn one 'line 1 one'
         for file in .git/samrun/content/*.pack .git/samrun/points/*; do echo junk > $file; done
         turn two 'rm .env notes'; samrun phase undo; grep secret .env; grep one notes",
    );
}

#[test]
fn it_gives_up_on_a_store_that_stays_locked() {
    let repo = project();
    repo.write("samrun.toml", "[hook]\nwait = '50ms'")
        .write(".git/samrun/points.lock", "");
    let lock = std::fs::File::open(repo.dir.join(".git/samrun/points.lock")).unwrap();
    lock.lock().unwrap();

    hook(&repo, "hook", PROMPT);
    saved(&repo).says("another samrun held the store for more than 50ms");
}
