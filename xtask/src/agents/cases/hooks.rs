//! `samrun hook`, called by the programs themselves.

use super::apply::{Applied, Pipeline, Place};
use super::repository::{self, UsersWork};
use super::tasks;
use crate::agents::model::Step;
use crate::agents::program::Program;
use crate::agents::sandbox::Sandbox;
use crate::project;
use anyhow::{Result, bail, ensure};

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

/// Two turns make points. `phase undo` takes back the second, which overwrote `.env` from the shell.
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

    sandbox.output("echo later >>notes.md && samrun phase undo")?;
    sandbox.expect("cat .env greeting.txt", "TOKEN=only-copy\nhello\n")?;
    sandbox.expect("xargs <notes.md", "1 2 3 4 5 6 7 8 9 unstaged later\n")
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
