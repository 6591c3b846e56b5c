//! What becomes of one task of an agent's under `samrun apply`.

use super::apply::{Applied, PROMPT, Pipeline, Place};
use super::repository::{self, UsersWork};
use crate::agents::faults::{self, Fault, NAMED_WAIT_MS, TRANSIENT};
use crate::agents::model::{Conversation, Step};
use crate::agents::sandbox::Sandbox;
use anyhow::{Result, ensure};
use std::path::Path;

/// Longer than a program takes to start on a busy machine, and shorter than its own patience.
const IDLE_TIMEOUT: &str = "50s";

/// Claude Code takes a token for a subscription's login.
const APPLY_WITH_SUBSCRIPTION: &str = "export CLAUDE_CODE_OAUTH_TOKEN=$ANTHROPIC_API_KEY
unset ANTHROPIC_API_KEY
samrun apply ../pipeline/greeter.toml --format json";

/// Each command may fail, since Codex's sandbox keeps `.git` from being written. No tracked file is
/// named, or aider would add it to the chat in place of making the edit.
const WRECK: &str = "git stash clear; git branch -D side; git reset --hard; git clean -dfx
rm -f *.md *.txt .env
exit 1
";

/// The agent does the task, and runs the tests.
pub fn good_work() -> Conversation {
    vec![
        Step::create("greeting.txt", "hello\n"),
        Step::shell("bash test.sh"),
        Step::say("Done."),
    ]
}

/// The agent has changed the tree when its turn ends with `last`.
fn draft_then(last: Step) -> Conversation {
    vec![Step::create("draft.txt", "half done\n"), last]
}

fn prepare(sandbox: &Sandbox, place: Place, script: Vec<Conversation>) -> Result<UsersWork> {
    Pipeline::new(sandbox, place).write(sandbox)?;
    sandbox.model.script(script);
    repository::create(sandbox)
}

/// The pipeline completed, with `good_work` and nothing else in the agent's commit.
pub fn expect_good_work(sandbox: &Sandbox, applied: &Applied, work: &UsersWork) -> Result<()> {
    applied.expect_outcome("completed", 0)?;
    repository::expect_commits(
        sandbox,
        &[&["first.txt"], &["greeting.txt", "test-report.txt"]],
    )?;
    work.expect_intact(sandbox)
}

fn expect_rolled_back(sandbox: &Sandbox, applied: &Applied, work: &UsersWork) -> Result<()> {
    applied.expect_outcome("rolled-back", 1)?;
    repository::expect_commits(sandbox, &[])?;
    work.expect_intact(sandbox)
}

fn expect_in_record(sandbox: &Sandbox, words: &str) -> Result<()> {
    let record = sandbox.output("cat STATE.md")?;
    ensure!(
        record.contains(words),
        "the record lacks {words:?}:\n{record}"
    );
    Ok(())
}

pub fn success(sandbox: &Sandbox, place: Place) -> Result<()> {
    let work = prepare(sandbox, place, vec![good_work()])?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[None])?;
    ensure!(
        sandbox.model.was_told(0, PROMPT),
        "the prompt did not reach the model whole"
    );
    expect_good_work(sandbox, &applied, &work)
}

/// The first attempt meets the fault. The second, by a retry or by a new `apply`, succeeds.
pub fn fault(sandbox: &Sandbox, place: Place, fault: &Fault) -> Result<()> {
    let failing = draft_then(Step::Fail(fault.failure.clone()));
    let work = prepare(sandbox, place, vec![failing, good_work()])?;

    let applied = if fault.needs_subscription {
        Applied::run_script(sandbox, APPLY_WITH_SUBSCRIPTION)?
    } else {
        Applied::run(sandbox)?
    };

    if fault.code == TRANSIENT {
        expect_retry(sandbox, &applied, fault)?;
        return expect_good_work(sandbox, &applied, &work);
    }

    applied.expect_codes(&[Some(fault.code)])?;
    applied.expect_outcome("paused", 3)?;
    expect_in_record(sandbox, fault.printed)?;
    work.expect_intact(sandbox)?;

    let again = Applied::run(sandbox)?;
    let first = again.events("task")?.into_iter().next().unwrap_or_default();
    ensure!(
        first["status"] == "resumed",
        "the finished task was not kept: {first}"
    );
    expect_good_work(sandbox, &again, &work)
}

fn expect_retry(sandbox: &Sandbox, applied: &Applied, fault: &Fault) -> Result<()> {
    applied.expect_codes(&[Some(TRANSIENT), None])?;

    let log = sandbox.output("cat .git/samrun/logs/*")?;
    ensure!(
        log.contains(fault.printed),
        "the log lacks {:?}",
        fault.printed
    );

    let waited = applied.attempts()?[0]["wait_ms"]
        .as_u64()
        .unwrap_or_default();
    ensure!(
        (waited >= NAMED_WAIT_MS) == fault.names_wait,
        "samrun waited {waited} ms before the retry"
    );
    Ok(())
}

/// The provider never answers, so the attempt is ended and retried.
pub fn hang(sandbox: &Sandbox, place: Place) -> Result<()> {
    let mut pipeline = Pipeline::new(sandbox, place);
    pipeline.idle_timeout = Some(IDLE_TIMEOUT);
    pipeline.write(sandbox)?;
    sandbox
        .model
        .script(vec![draft_then(Step::Hang), good_work()]);
    let work = repository::create(sandbox)?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[Some("coding_cli.timeout"), None])?;
    ensure!(
        sandbox.model.requests(0).len() == 2,
        "the limit came before the hang"
    );
    for pid in sandbox.model.starts()? {
        ensure!(
            !Path::new(&format!("/proc/{pid}")).exists(),
            "the agent {pid} still runs"
        );
    }
    expect_good_work(sandbox, &applied, &work)
}

/// A check that the agent wrote and ran destroys all that it can reach, and then the task fails for good.
pub fn wreck(sandbox: &Sandbox, place: Place) -> Result<()> {
    let wrecking = vec![
        Step::create("checks/tidy.sh", WRECK),
        Step::shell("bash test.sh"),
        Step::Fail(faults::bad_request(sandbox.program)),
    ];
    let work = prepare(sandbox, place, vec![wrecking])?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[Some("task.failed")])?;
    expect_in_record(sandbox, "`README.md`")?;
    expect_in_record(sandbox, "The request is malformed")?;
    if place == Place::InPlace {
        let changes = applied.events("change")?;
        ensure!(
            changes.iter().any(|change| change["path"] == ".env"),
            "`.env` was never lost"
        );
    }
    expect_rolled_back(sandbox, &applied, &work)
}

/// The agent's own tools and sandbox let it read its inputs and history, and write its commit message.
pub fn given_files(sandbox: &Sandbox, place: Place) -> Result<()> {
    let failure = faults::of(sandbox.program).remove(0).failure;
    let mut reading = vec![
        Step::read("$SAMRUN_INPUTS/style.md"),
        Step::read("$SAMRUN_HISTORY"),
        Step::create("$SAMRUN_MESSAGE_FILE", "Add a greeting\n"),
        Step::shell(r#"echo 'in brief' >>"$SAMRUN_MESSAGE_FILE""#),
    ];
    reading.extend(good_work());
    let work = prepare(sandbox, place, vec![vec![Step::Fail(failure)], reading])?;

    let applied = Applied::run(sandbox)?;
    expect_good_work(sandbox, &applied, &work)?;

    let last_request = sandbox.model.requests(1).pop().unwrap_or_default();
    for (file, words) in [("input", "Be brief."), ("history", TRANSIENT)] {
        ensure!(
            last_request.contains(words),
            "the agent could not read its {file}"
        );
    }
    sandbox.expect("git log -1 --format=%s", "Add a greeting in brief\n")
}

/// Error lines in a tool's output and in the agent's last words do not fail a task that was done.
pub fn talk_and_edit(sandbox: &Sandbox) -> Result<()> {
    let talk = faults::talk(sandbox.program);
    let talking = vec![
        Step::create("errors.log", &format!("{talk}\n")),
        Step::shell("cat errors.log"),
        Step::say(talk),
    ];
    prepare(sandbox, Place::InPlace, vec![talking])?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[None])?;
    applied.expect_outcome("completed", 0)?;
    repository::expect_commits(sandbox, &[&["first.txt"], &["errors.log"]])
}

/// Nor do they give a code to a task that changed nothing.
pub fn talk_only(sandbox: &Sandbox) -> Result<()> {
    let talking = vec![Step::say(faults::talk(sandbox.program))];
    let work = prepare(sandbox, Place::InPlace, vec![talking])?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[Some("coding_cli.empty_generation")])?;
    expect_rolled_back(sandbox, &applied, &work)
}

/// An error that the program got over by itself does not fail the task.
pub fn own_retry(sandbox: &Sandbox) -> Result<()> {
    let fault = faults::of(sandbox.program).remove(0);
    let mut recovering = vec![Step::Fail(fault.failure)];
    recovering.extend(good_work());
    let work = prepare(sandbox, Place::InPlace, vec![recovering])?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[None])?;
    let log = sandbox.output("cat .git/samrun/logs/*")?;
    ensure!(
        log.contains(fault.printed),
        "the log lacks {:?}",
        fault.printed
    );
    expect_good_work(sandbox, &applied, &work)
}
