//! A SAM plan, and what the agent's shell may write.

use super::apply::{Applied, Pipeline, Place};
use super::{repository, tasks};
use crate::agents::model::Step;
use crate::agents::sandbox::Sandbox;
use crate::project;
use anyhow::{Result, ensure};

const PLAN: &str = "\
feature: greeter
context: Greetings are in lower case.
tasks:
- id: T2
  title: Add a farewell
  status: not-started
  dependencies: [T1]
- id: T1
  title: Add a greeting
  status: not-started
  verification-steps: |
    1. `bash test.sh`
";

pub fn to_its_end(sandbox: &Sandbox) -> Result<()> {
    let writing = |file, text| vec![Step::create(file, text), Step::say("STATUS: DONE")];
    sandbox.model.script(vec![
        writing("greeting.txt", "hello\n"),
        writing("farewell.txt", "goodbye\n"),
    ]);
    let work = repository::create(sandbox)?;
    project::write(&sandbox.path("project/P1-greeter.yaml"), PLAN)?;

    let agent = sandbox.program.name();
    let script = format!("samrun apply P1-greeter.yaml --agent {agent} --format json");
    Applied::run_script(sandbox, &script)?.expect_outcome("completed", 0)?;

    for words in ["Add a greeting", "in lower case"] {
        let was_told = sandbox.model.was_told(0, words);
        ensure!(was_told, "the first task was not told {words:?}");
    }
    repository::expect_commits(
        sandbox,
        &[
            &["P1-greeter.yaml", "greeting.txt"],
            &["P1-greeter.yaml", "farewell.txt"],
        ],
    )?;
    sandbox.expect("grep -c 'status: complete' P1-greeter.yaml", "2\n")?;
    work.expect_intact(sandbox)
}

/// The shell tries a file in the private HOME and one in its cache, and then does the task.
pub fn confined(sandbox: &Sandbox) -> Result<()> {
    Pipeline::new(sandbox, Place::InPlace).write(sandbox)?;
    project::write(&sandbox.path("home/notes.txt"), "mine\n")?;
    project::write(
        &sandbox.path("home/try.sh"),
        "echo changed >\"$HOME/notes.txt\"\necho cached >\"$HOME/.cache/entry\"\n",
    )?;
    let mut steps = vec![Step::shell("bash ../home/try.sh")];
    steps.extend(tasks::good_work());
    sandbox.model.script(vec![steps]);
    let work = repository::create(sandbox)?;

    tasks::expect_good_work(sandbox, &Applied::run(sandbox)?, &work)?;
    sandbox.expect("cat ~/notes.txt ~/.cache/entry", "mine\ncached\n")
}
