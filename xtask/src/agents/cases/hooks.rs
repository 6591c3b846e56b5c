//! `samrun hook`, called by the programs themselves.

use super::apply::{Applied, Pipeline, Place};
use super::repository::{self, UsersWork};
use super::tasks;
use crate::agents::model::Step;
use crate::agents::program::Program;
use crate::agents::sandbox::Sandbox;
use crate::project;
use anyhow::{Result, bail, ensure};
use serde_json::json;

/// Stands in for the review of hooks that Codex asks of a person in its interface.
const CODEX_TRUSTS_HOOKS: &str = "--dangerously-bypass-hook-trust";

/// Installs the hooks, and trusts the project as its user would in the program's first dialog.
fn install(sandbox: &Sandbox) -> Result<()> {
    sandbox.output(&format!("samrun hook install {}", sandbox.program.name()))?;

    let trust = match sandbox.program {
        Program::Codex => {
            r#"printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >>~/.codex/config.toml"#
        }
        Program::Gemini => {
            r#"printf '{"%s": "TRUST_FOLDER"}' "$PWD" >~/.gemini/trustedFolders.json"#
        }
        Program::Aider | Program::Claude => return Ok(()),
    };
    sandbox.output(trust)?;
    Ok(())
}

/// One turn, started by the user and not by samrun.
fn take_turn(sandbox: &Sandbox, prompt: &str) -> Result<()> {
    let command = match sandbox.program {
        Program::Claude => "claude -p --permission-mode acceptEdits --allowedTools Bash",
        Program::Codex => &format!("codex exec --sandbox workspace-write {CODEX_TRUSTS_HOOKS} -"),
        Program::Gemini => "gemini --approval-mode auto_edit --allowed-tools run_shell_command",
        Program::Aider => bail!("aider has no hooks"),
    };
    sandbox.output(&format!("echo '{prompt}' | {command}"))?;
    Ok(())
}

/// Two turns make points. `undo` takes back the second, which overwrote `.env` from the shell.
pub fn undo(sandbox: &Sandbox) -> Result<()> {
    let spoiling = vec![
        Step::shell("echo TOKEN=example >.env"),
        Step::shell("sed -i s/2/wrong/ notes.md"),
        Step::say("Done."),
    ];
    sandbox.model.script(vec![tasks::good_work(), spoiling]);
    repository::create(sandbox)?;
    install(sandbox)?;

    take_turn(sandbox, "Add a greeting")?;
    take_turn(sandbox, "Tidy the settings")?;
    sandbox.expect("cat .env && sed -n 2p notes.md", "TOKEN=example\nwrong\n")?;
    expect_labels(
        sandbox,
        &[
            "Add a greeting",
            "greeting.txt",
            "Tidy the settings",
            "TOKEN=example",
            "sed -i",
        ],
    )?;

    sandbox.output("echo later >>notes.md && samrun undo")?;
    sandbox.expect("cat .env greeting.txt", "TOKEN=only-copy\nhello\n")?;
    sandbox.expect("xargs <notes.md", "1 2 3 4 5 6 7 8 9 unstaged later\n")
}

/// A script that waits until the main agent has stopped that often.
fn await_stops(stops: usize) -> String {
    format!(
        "for n in $(seq 200); do
           test $(samrun phase saved | grep -c turn-end) -ge {stops} && break; sleep 0.5
         done"
    )
}

/// Plays a wanted turn and then these steps, which must spoil `.env` and leave just two turns.
fn after_a_wanted_turn(sandbox: &Sandbox, steps: Vec<Step>) -> Result<()> {
    sandbox.model.script(vec![tasks::good_work(), steps]);
    repository::create(sandbox)?;
    install(sandbox)?;
    take_turn(sandbox, "Add a greeting")?;

    // Its input stays open, as a terminal's would, until it has heard of the task's end and stopped.
    let message = json!({ "type": "user", "message": { "role": "user", "content": "Set it up" } });
    sandbox.output(&format!(
        "{{ echo '{message}'; {}; }} | claude -p --permission-mode acceptEdits --allowedTools Bash \
         --input-format stream-json --output-format stream-json --verbose",
        await_stops(3)
    ))?;
    sandbox.expect("cat .env", "TOKEN=example\n")?;
    expect_labels(
        sandbox,
        &["Set it up", "stop: Started.", "<task-notification>"],
    )?;
    sandbox.expect("samrun log | grep -c .", "2\n")
}

/// One `undo` takes what the agent did before and after its subagent, and what that did.
pub fn subagent(sandbox: &Sandbox) -> Result<()> {
    let prompt = "Write the example settings";
    let steps = vec![
        Step::shell(&await_stops(2)),
        Step::shell("echo TOKEN=example >.env"),
        Step::say("Written."),
    ];
    sandbox.model.script_subagent(prompt, steps);

    let input = json!({
        "description": "Settings", "prompt": prompt, "subagent_type": "general-purpose",
        "run_in_background": true,
    });
    let steps = vec![
        Step::shell("echo x >before.txt"),
        Step::Call {
            tool: "Agent",
            input,
        },
        Step::say("Started."),
        Step::shell("echo x >after.txt"),
        Step::say("Done."),
    ];
    after_a_wanted_turn(sandbox, steps)?;

    sandbox.output("cat before.txt after.txt; touch mine.txt")?;
    sandbox.output("samrun undo; test ! -e before.txt; test ! -e after.txt; test -e mine.txt")?;
    sandbox.expect("cat .env greeting.txt", "TOKEN=only-copy\nhello\n")
}

/// A command writes after the agent has stopped. `undo` asks, and never takes the turn before.
pub fn background_command(sandbox: &Sandbox) -> Result<()> {
    let command = format!("{}; echo TOKEN=example >.env", await_stops(2));
    let input = json!({ "command": command, "run_in_background": true });
    let steps = vec![
        Step::Call {
            tool: "Bash",
            input,
        },
        Step::say("Started."),
        Step::say("Done."),
    ];
    after_a_wanted_turn(sandbox, steps)?;

    let refused = sandbox.bash("samrun undo")?;
    let said = String::from_utf8_lossy(&refused.stderr);
    ensure!(
        refused.status.code() == Some(3) && said.contains("changed .env"),
        "undo did not ask about .env: {said}"
    );
    sandbox.output("samrun undo --all")?;
    sandbox.expect("cat .env greeting.txt", "TOKEN=only-copy\nhello\n")
}

/// Fails unless points are labelled with these words, in this order, whatever lies between them.
fn expect_labels(sandbox: &Sandbox, expected: &[&str]) -> Result<()> {
    let listed = sandbox.output("samrun phase saved --format json")?;
    let points = project::events(&listed, "saved")?;

    let mut labels = points.iter().filter_map(|point| point["label"].as_str());
    for words in expected {
        ensure!(
            labels.any(|label| label.contains(words)),
            "no point for {words:?} in its place:\n{listed}"
        );
    }
    Ok(())
}

/// The hooks fire while `apply` holds the repository, and neither gets in the other's way.
pub fn under_apply(sandbox: &Sandbox) -> Result<()> {
    let mut pipeline = Pipeline::new(sandbox, Place::InPlace);
    if sandbox.program == Program::Codex {
        pipeline.agent_args.push(CODEX_TRUSTS_HOOKS);
    }
    pipeline.write(sandbox)?;
    sandbox.model.script(vec![tasks::good_work()]);
    repository::create(sandbox)?;
    install(sandbox)?;
    let work = UsersWork::read(sandbox)?;

    let applied = Applied::run(sandbox)?;
    applied.expect_codes(&[None])?;
    expect_labels(sandbox, &["Greet the user", "greeting.txt", "bash test.sh"])?;
    tasks::expect_good_work(sandbox, &applied, &work)
}
