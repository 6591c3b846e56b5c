//! The real pipelines whose reports `apply.mjs` checks.

use super::runs::Root;
use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

/// `SECOND` stands for the command of the task in the middle.
const PIPELINE: &str = r#"[[phase]]
id = "plan"
task = [{ id = "outline", run = "echo outline > outline.md" }]

[[phase]]
id = "build"
task = [
  { id = "first", run = "mkdir src; echo 1 > src/parser.py; echo more >> outline.md" },
  { id = "second", run = "SECOND" },
  { id = "third", run = "echo 3 > third.txt" },
]

[[phase]]
id = "ship"
task = [{ id = "notes", run = "echo notes > NOTES.md" }]
"#;
/// In the git directory, where no rollback or commit sees it.
const FILE: &str = ".git/feature.toml";

pub fn report(samrun: &Path, out: &Path) -> Result<()> {
    let with_second = |suite, command| {
        let root = Root::repository(samrun, out, suite)?;
        // Without one beside the pipeline, samrun would find this project's own.
        root.write(".git/samrun.toml", "")?;
        root.write(FILE, &PIPELINE.replace("SECOND", command))?;
        anyhow::Ok(root)
    };
    let failing = "echo 2 > half.txt; echo no such table >&2; false";

    let root = with_second("rolled-back", failing)?;
    root.report("rolled-back", &["apply", FILE], 1)?;

    let root = with_second("reused", failing)?;
    root.run(&["apply", FILE], 1)?;
    root.write(FILE, &PIPELINE.replace("SECOND", "echo 2 > half.txt"))?;
    root.report("reused", &["apply", FILE, "--reuse"], 0)?;

    let root = with_second("interrupted", "touch started; sleep 600")?;
    interrupt(&root)?;
    root.write_page("interrupted")
}

/// Applies the pipeline, and presses Ctrl-C once its second task has started.
fn interrupt(root: &Root) -> Result<()> {
    let mut apply = root.samrun(&["apply", FILE]);
    let mut child = apply.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;

    let deadline = Instant::now() + Duration::from_secs(60);
    while !root.path().join("started").exists() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_child(&child), Signal::INT)?;

    let status = child.wait()?;
    ensure!(status.code() == Some(130), "{apply:?} ended with {status}");
    Ok(())
}
