//! The seven-stage pipeline that `samrun init --sam --agent` writes.

use super::apply::Applied;
use super::repository;
use crate::agents::model::{Conversation, Step};
use crate::agents::sandbox::Sandbox;
use anyhow::{Result, ensure};

const PLAN: &str = "\
| Prerequisite | Status | Source |
|---|---|---|
| The wording | AVAILABLE | The request |

Decision: APPROVED";

fn write_artifact(file: &str, token: &str, body: &str) -> Step {
    Step::create(
        &format!(".sam/artifacts/{file}.md"),
        &format!("ARTIFACT:{token}\n\n{body}\n"),
    )
}

/// For each stage, words that its prompt must hold, and what the agent then does.
fn stages() -> [(&'static str, Vec<Step>); 7] {
    let execution = vec![
        Step::create("greeting.txt", "hello\n"),
        Step::shell("bash test.sh"),
        write_artifact("execution", "EXECUTION(TASK:greeting)", "The tests pass."),
    ];

    [
        (
            "ARTIFACT:DISCOVERY",
            vec![write_artifact(
                "discovery",
                "DISCOVERY(SCOPE:greeter)",
                "A greeting is wanted.",
            )],
        ),
        (
            "ARTIFACT:PLAN",
            vec![write_artifact("plan", "PLAN(SCOPE:greeter)", PLAN)],
        ),
        (
            ".sam/artifacts/plan.md",
            vec![Step::shell(
                "echo 'It goes in greeting.txt.' >>.sam/artifacts/plan.md",
            )],
        ),
        (
            "ARTIFACT:TASK",
            vec![write_artifact(
                "task",
                "TASK(TASK:greeting)",
                "Write greeting.txt.",
            )],
        ),
        (".sam/artifacts/task.md", execution),
        (
            ".sam/artifacts/execution.md",
            vec![write_artifact(
                "review",
                "REVIEW(TASK:greeting)",
                "Verdict: COMPLETE",
            )],
        ),
        (
            "ARTIFACT:VERIFICATION",
            vec![write_artifact(
                "verification",
                "VERIFICATION(SCOPE:greeter)",
                "Status: CERTIFIED",
            )],
        ),
    ]
}

pub fn all_seven(sandbox: &Sandbox) -> Result<()> {
    let mut script: Vec<Conversation> = Vec::new();
    for (_, mut steps) in stages() {
        steps.push(Step::say("Done."));
        script.push(steps);
    }
    sandbox.model.script(script);
    let work = repository::create(sandbox)?;
    sandbox.output(&format!(
        "mkdir ../pipeline && cd ../pipeline && samrun init --sam --agent {}",
        sandbox.program.name()
    ))?;

    let applied = Applied::run_script(
        sandbox,
        "samrun apply ../pipeline/scenarios/sam.toml --format json",
    )?;
    applied.expect_outcome("completed", 0)?;
    for (index, (words, _)) in stages().iter().enumerate() {
        ensure!(
            sandbox.model.was_told(index, words),
            "S{} was not told {words:?}",
            index + 1
        );
    }

    repository::expect_commits(
        sandbox,
        &[
            &[".sam/artifacts/discovery.md"],
            &[".sam/artifacts/plan.md"],
            &[".sam/artifacts/plan.md"],
            &[".sam/artifacts/task.md"],
            &[
                ".sam/artifacts/execution.md",
                "greeting.txt",
                "test-report.txt",
            ],
            &[".sam/artifacts/review.md"],
            &[".sam/artifacts/verification.md"],
        ],
    )?;
    work.expect_intact(sandbox)
}
