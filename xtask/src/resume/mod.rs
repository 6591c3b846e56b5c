//! `cargo xtask resume`: the gates of a real npm project and a real cargo project, run as CI runs them.
//! Each job has a new machine and a new clone, and takes only `_build/` from the job before.

pub mod machine;
mod projects;

use crate::project;
use anyhow::{Context, Result, ensure};
use machine::{Machine, Ran, Toolbox};
use projects::Project;
use samrun_core::text::shell_quote;
use std::path::{Path, PathBuf};

pub fn check() -> Result<()> {
    let toolbox = Toolbox::find()?;

    for project in [&projects::NPM, &projects::CARGO] {
        let tool = project.tool;
        check_project(&toolbox, project).with_context(|| format!("in the {tool} project"))?;
        println!("{tool}: another clone executes just what had not passed, and replays a failure");
    }
    Ok(())
}

fn check_project(toolbox: &Toolbox, project: &Project) -> Result<()> {
    let origin = Machine::new(toolbox)?;
    for (name, text) in project.files {
        project::write(&origin.work.join(name), text)?;
    }
    origin.run(project.lock)?;
    origin.run("git init -q; git add .; git commit -qm 'Add numbers'")?;

    let [lint, second, test, build] = project.gate.each_ref().map(|step| step.name);
    let new_job = || Job::start(toolbox, project, &origin);

    let unlucky = new_job()?;
    let gate = unlucky.run_gate("export BAD_LUCK=1")?;
    gate.expect_failure("bad luck")?;
    gate.expect_executed(&[lint, second, test])?;

    let retried = new_job()?;
    retried.restore_cache(&unlucky)?;
    let gate = retried.run_gate("")?;
    gate.expect_success()?;
    gate.expect_executed(&[test, build])?;

    let gate = retried.run_gate("")?;
    gate.expect_success()?;
    gate.expect_executed(&[])?;

    let (file, text) = project.mistake;
    project::write(&origin.work.join(file), text)?;
    origin.run("git commit -qam 'Break the lint'")?;

    let broken = new_job()?;
    broken.restore_cache(&retried)?;
    let why = broken.machine.run("samrun checkpoint why lint")?;
    ensure!(why.contains(file), "`why` does not name {file}:\n{why}");

    let gate = broken.run_gate("")?;
    gate.expect_failure(project.complaint)?;
    gate.expect_executed(&[lint])?;

    // The artifact is all that is left of the failed job when a developer comes to look.
    let developer = new_job()?;
    developer.download_artifact(&broken)?;
    drop(broken);

    let replay = developer.observe(gate.replay_command()?)?;
    replay.expect_failure(project.complaint)?;
    replay.expect_executed(&[lint])
}

/// A fresh clone on a machine of its own.
struct Job<'a> {
    project: &'a Project,
    machine: Machine,
    /// Each call of the project's tool adds a line here, so that what ran is not samrun's own word.
    calls: PathBuf,
}

impl<'a> Job<'a> {
    fn start(toolbox: &Toolbox, project: &'a Project, origin: &Machine) -> Result<Self> {
        let machine = Machine::new(toolbox)?;
        machine.run(&format!("git clone -q {} .", quoted(&origin.work)))?;
        machine.run(project.install)?;

        let tool = project.tool;
        let real = quoted(&toolbox.program(tool)?);
        let spy = format!("#!/bin/sh\necho \"$*\" >> \"$HOME/calls\"\nexec {real} \"$@\"\n");
        project::write(&machine.home.join("bin").join(tool), spy)?;
        machine.run(&format!("chmod +x ~/bin/{tool}"))?;

        Ok(Self {
            project,
            calls: machine.home.join("calls"),
            machine,
        })
    }

    fn restore_cache(&self, earlier: &Job) -> Result<()> {
        let cache = quoted(&earlier.machine.work.join("_build"));
        self.machine.run(&format!("cp -R {cache} ."))?;
        Ok(())
    }

    /// Unpacks the logs and bundles where the guide says to.
    fn download_artifact(&self, failed: &Job) -> Result<()> {
        let runs = quoted(&failed.machine.work.join("_build/samrun/runs"));
        self.machine.run(&format!(
            "mkdir -p _build/samrun; cp -R {runs} _build/samrun/"
        ))?;
        Ok(())
    }

    /// Runs the gate's commands after `preamble`, as far as the first that fails.
    fn run_gate(&self, preamble: &str) -> Result<Observed<'a>> {
        let mut script = format!("{preamble}\n");
        for step in &self.project.gate {
            script += &format!(
                "samrun exec --name {} {} -- {} {}\n",
                step.name, step.options, self.project.tool, step.arguments
            );
        }
        let observed = self.observe(&script)?;

        let status = self.machine.run("git status --porcelain")?;
        ensure!(status.is_empty(), "the gate left changes:\n{status}");
        Ok(observed)
    }

    fn observe(&self, script: &str) -> Result<Observed<'a>> {
        project::write(&self.calls, "")?;
        let Ran {
            succeeded,
            stdout,
            stderr,
        } = self.machine.try_run(script)?;

        let mut executed = Vec::new();
        for call in std::fs::read_to_string(&self.calls)?.lines() {
            let step = self.project.gate.iter().find(|step| step.arguments == call);
            let step = step.with_context(|| format!("`{call}` is no command of the gate"))?;
            executed.push(step.name);
        }

        Ok(Observed {
            succeeded,
            output: stdout + &stderr,
            executed,
        })
    }
}

/// What a script did.
struct Observed<'a> {
    succeeded: bool,
    output: String,
    /// The names of the gate's steps that really ran, in order.
    executed: Vec<&'a str>,
}

impl Observed<'_> {
    fn expect_success(&self) -> Result<()> {
        ensure!(self.succeeded, "it failed:\n{}", self.output);
        Ok(())
    }

    fn expect_failure(&self, cause: &str) -> Result<()> {
        ensure!(
            !self.succeeded && self.output.contains(cause),
            "it should have failed with `{cause}`:\n{}",
            self.output
        );
        Ok(())
    }

    fn expect_executed(&self, names: &[&str]) -> Result<()> {
        ensure!(
            self.executed == names,
            "it executed {:?}, not {names:?}:\n{}",
            self.executed,
            self.output
        );
        Ok(())
    }

    /// The command that the failure printed.
    fn replay_command(&self) -> Result<&str> {
        for line in self.output.lines() {
            if let Some(start) = line.find("samrun replay ") {
                return Ok(&line[start..]);
            }
        }
        anyhow::bail!("the failure prints no replay command:\n{}", self.output)
    }
}

fn quoted(path: &Path) -> String {
    shell_quote(&path.to_string_lossy())
}
