//! Checks `samrun attempt` against aios-core's own recovery tracker.

use crate::project;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;

const PACKAGE: &str = "aios-core@4.4.6";
const SCRIPT: &str = "node_modules/aios-core/.aios-core/infrastructure/scripts/recovery-tracker.js";
const STORY: &str = "STORY-42";

pub fn check() -> Result<()> {
    let (script, samrun) = (install()?, project::samrun()?);
    let folder = tempfile::tempdir()?;
    let real = Tool {
        program: "node".as_ref(),
        first: &script,
        folder: folder.path(),
    };
    let ours = Tool {
        program: &samrun,
        first: "attempt".as_ref(),
        folder: folder.path(),
    };

    take_turns([&real, &ours], "1.1")?;
    take_turns([&ours, &real], "1.2")?;
    start_at_once(&ours, &real)?;

    println!("samrun and {PACKAGE} read each other's attempts");
    Ok(())
}

/// The real tracker's script, installed on first use.
fn install() -> Result<PathBuf> {
    let prefix = project::target().join("tools").join(PACKAGE);
    let script = prefix.join(SCRIPT);
    if !script.exists() {
        std::fs::create_dir_all(&prefix)?;
        let flags = [
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--prefix",
        ];
        project::run(Command::new("npm").args(flags).arg(&prefix).arg(PACKAGE))?;
    }
    Ok(script)
}

/// Either tracker, in the test project.
struct Tool<'a> {
    program: &'a Path,
    first: &'a Path,
    folder: &'a Path,
}

impl Tool<'_> {
    fn run(&self, verb: &str, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(self.program);
        command.arg(self.first).args([verb, STORY]).args(arguments);
        project::output(command.current_dir(self.folder))
    }

    /// The value of `key` in each attempt, as this tool reads it.
    fn column(&self, subtask: &str, key: &str) -> Result<Value> {
        let file: Value = serde_json::from_str(&self.run("json", &[subtask])?)?;
        let attempts = file["attempts"]
            .as_array()
            .context("the file has no attempts")?;
        Ok(attempts
            .iter()
            .map(|attempt| attempt[key].clone())
            .collect())
    }
}

/// Each tool ends attempts that the other started, and both must then see them all.
fn take_turns(tools @ [one, other]: [&Tool; 2], subtask: &str) -> Result<()> {
    let described = ["-a", "first idea", "-c", "a.js, b.js", "-n", "a note"];
    one.run("start", &[&[subtask], &described[..]].concat())?;
    other.run("complete", &[subtask, "--fail", "-e", "it crashed"])?;
    other.run("start", &[subtask, "--approach", "second idea"])?;
    one.run("abandon", &[subtask, "-e", "a dead end"])?;
    other.run("start", &[subtask, "-q", "-a", "third idea"])?;
    one.run("complete", &[subtask, "--success"])?;

    for tool in tools {
        let name = tool.program.display();
        for (key, expected) in [
            ("number", json!([1, 2, 3])),
            ("success", json!([false, false, true])),
            ("abandoned", json!([null, true, null])),
            ("changes", json!([["a.js", "b.js"], [], []])),
        ] {
            let found = tool.column(subtask, key)?;
            ensure!(
                found == expected,
                "{name} reads `{key}` as {found}, not {expected}"
            );
        }

        let history = tool.run("history", &[subtask])?;
        for text in [
            "first idea",
            "a note",
            "it crashed",
            "second idea",
            "a dead end",
            "third idea",
        ] {
            ensure!(
                history.contains(text),
                "{name} leaves `{text}` out of:\n{history}"
            );
        }
        ensure!(
            tool.run("summary", &[])?.contains(subtask),
            "{name} leaves {subtask} out of its summary"
        );
    }
    Ok(())
}

fn start_at_once(ours: &Tool, real: &Tool) -> Result<()> {
    let start = || ours.run("start", &["2.1", "-a", "race"]);
    let ended = std::thread::scope(|scope| {
        [(); 20]
            .map(|()| scope.spawn(start))
            .map(|thread| thread.join())
    });
    for result in ended {
        result.ok().context("a thread panicked")??;
    }

    let numbers = real.column("2.1", "number")?;
    ensure!(
        numbers == Value::from_iter(1..=20),
        "twenty starts at once were numbered {numbers}"
    );
    Ok(())
}
