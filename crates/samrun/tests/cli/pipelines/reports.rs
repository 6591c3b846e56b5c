//! What `apply` says of all that it undoes, and of what a task changed outside its commit.

use super::support::{PIPELINE, phase};
use crate::common::{Ran, Sandbox};

const FAIL_ONCE: &str =
    r#"[ $SAMRUN_ATTEMPT = 2 ] || { echo coding_cli.timeout > "$SAMRUN_ERROR_FILE"; exit 1; }"#;

fn one_task(keys: &str, script: &str) -> Sandbox {
    Sandbox::with_pipeline(&format!(
        "retry.backoff = '1ms'\n{keys}\n{}",
        phase("work", &[("one", script)])
    ))
}

fn command<'a>(ran: &'a Ran, verb: &str) -> &'a str {
    let mut parts = ran.stderr.split('`').chain(ran.stdout.split('`'));
    parts
        .find(|part| part.starts_with(&format!("samrun phase {verb}")))
        .expect(&ran.stderr)
}

#[test]
fn a_retry_names_what_it_took_and_the_command_that_brings_it_back() {
    let edit = "[ $SAMRUN_ATTEMPT = 2 ] || { echo meanwhile >> README.md; git branch side; }";
    let repo = one_task("", &format!("{edit}\n{FAIL_ONCE}"));
    let applied = repo
        .apply(&[])
        .exits(0)
        .says("restored README.md")
        .says("deleted refs/heads/side");
    repo.sh(&format!(
        "{}; grep meanwhile README.md; git rev-parse side",
        command(&applied, "restore")
    ));
}

#[test]
fn a_retry_removes_the_worktree_that_the_attempt_made_inside() {
    let repo = one_task(
        "",
        &format!("git worktree add -qb sub trees/sub\n{FAIL_ONCE}\ngit worktree remove trees/sub"),
    );
    repo.apply(&[]).exits(0).says("deleted refs/heads/sub");
}

#[test]
fn a_task_that_succeeds_says_which_ignored_files_and_settings_it_changed() {
    let repo = one_task("", "echo example > .env; git config core.hooksPath none");
    repo.write(".git/info/exclude", ".env\n")
        .write(".env", "only copy");
    let applied = repo.apply(&[]).exits(0).says(".git/config, .env");

    repo.sh(command(&applied, "restore"));
    assert_eq!(
        (repo.read(".env"), repo.committed()),
        ("only copy".into(), "one".into())
    );
    repo.try_sh("git config core.hooksPath").exits(1);
}

#[test]
fn the_rollback_that_a_refusal_advises_runs_as_printed() {
    let repo = one_task("", "echo agent > README.md");
    let refused = repo.write("README.md", "mine").apply(&[]).exits(3);
    repo.sh(command(&refused, "rollback"));
    assert_eq!(repo.read("README.md"), "mine");
}

#[test]
fn commits_under_an_address_that_env_sets_are_the_phases_own() {
    let repo = one_task(
        "env.GIT_COMMITTER_EMAIL = 'agent@example.org'",
        "git add .; git commit -qm own; exit 1",
    );
    repo.apply(&[]).exits(1).says("rolled-back");
}

#[test]
fn a_new_quality_command_is_run_on_a_finished_phase() {
    let repo = one_task("", "");
    repo.apply(&[]).exits(0);
    let finished = repo.read(PIPELINE);
    let with_quality = |command| {
        finished.replace(
            "id = 'work'",
            &format!("id = 'work'\nquality = ['{command}']"),
        )
    };

    repo.write(PIPELINE, with_quality("false"))
        .apply(&[])
        .exits(1)
        .says("has not passed `false`");
    repo.write(PIPELINE, with_quality("true"))
        .apply(&[])
        .exits(0);
    repo.calls();
    repo.apply(&[]).exits(0);
    assert_eq!(repo.calls(), "");
}

#[test]
fn prepare_sets_up_an_isolated_worktree_and_its_failure_is_shown() {
    let keys = "isolation = 'worktree'\nprepare = 'cp \"$SAMRUN_REPO/.env\" .'";
    let repo = one_task(keys, "tr a-z A-Z < .env > seen");
    repo.write(".git/info/exclude", ".env\n");
    repo.apply(&[])
        .exits(3)
        .says("`prepare` exited")
        .says(".env");
    assert_eq!(repo.calls(), "");

    repo.write(".env", "token").apply(&[]).exits(0);
    assert_eq!(repo.sh("git show HEAD:seen"), "TOKEN");
}
