//! Lints the report's script, then drives reports in headless Chromium (`xtask/browser/`).

#[path = "../browser/samples.rs"]
mod samples;

use crate::project;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub fn check() -> Result<()> {
    let chromium = chromium()?;
    let tools = install_tools()?;
    lint(&tools)?;

    let out = project::target().join("browser");
    fs::create_dir_all(&out)?;
    let drive = |suite: &str| {
        let mut node = Command::new("node");
        project::run(
            node.arg(tools.join("drive.mjs"))
                .arg(&chromium)
                .arg(&out)
                .arg(suite),
        )
    };
    for (suite, events) in [("small", samples::small()), ("large", samples::large())] {
        let page = samrun_report::html(&events, &|_| Some(samples::log()));
        fs::write(out.join(format!("{suite}.html")), page)?;
        drive(suite)?;
    }
    report_real_run(&out.join("real.html"))?;
    drive("real")?;
    println!("The reports and their screenshots are in {}", out.display());
    Ok(())
}

fn chromium() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut programs = env::split_paths(&path).flat_map(|dir| names.map(|name| dir.join(name)));
    programs
        .find(|program| program.is_file())
        .context("chromium is not on PATH; install it")
}

/// Copies the scripts to the target folder and installs their packages there, so that the checkout
/// stays clean.
fn install_tools() -> Result<PathBuf> {
    let tools = project::target().join("tools/browser");
    fs::create_dir_all(&tools)?;
    for entry in fs::read_dir(project::root().join("xtask/browser"))? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), tools.join(entry.file_name()))?;
        }
    }
    let lock = fs::read(tools.join("package-lock.json"))?;
    let installed = tools.join("node_modules/.installed-lock");
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        let arguments = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
        project::run(Command::new("npm").args(arguments).current_dir(&tools))?;
        fs::write(installed, lock)?;
    }
    Ok(tools)
}

fn lint(tools: &Path) -> Result<()> {
    let tool = |script: &str| {
        let mut node = Command::new("node");
        node.arg(tools.join("node_modules").join(script))
            .current_dir(project::root());
        node
    };
    project::run(
        tool("eslint/bin/eslint.js")
            .args(["--max-warnings", "0", "--config"])
            .arg(tools.join("eslint.config.mjs")),
    )?;
    project::run(tool("typescript/bin/tsc").args([
        "--allowJs",
        "--checkJs",
        "--noEmit",
        "--strict",
        "--target",
        "es2022",
        "crates/samrun-report/src/html/report.js",
    ]))
}

/// Runs a passing, a flaky and a failing scenario, and has the real binary report on them.
fn report_real_run(page: &Path) -> Result<()> {
    let binary = project::samrun()?;
    let root = tempfile::tempdir()?;
    let scenarios = root.path().join("scenarios");
    fs::create_dir(&scenarios)?;
    let once = r#"[ "$SAMRUN_ATTEMPT" != 1 ] ||
        { echo coding_cli.timeout > "$SAMRUN_ERROR_FILE"; exit 1; }"#;
    let tasks = [
        ("passing", "true"),
        ("flaky", once),
        ("failing", "echo '<b>broken</b>'; exit 1"),
    ];
    for (name, script) in tasks {
        let scenario = format!(
            "[retry]\nbackoff = '10ms'\n[[phase]]\nid = 'work'\n\
             [[phase.task]]\nid = 'first'\nrun = 'echo one > one.txt'\n\
             [[phase.task]]\nid = 'second'\nrun = '''\n{script}\necho two > two.txt\n'''\n"
        );
        fs::write(scenarios.join(format!("{name}.toml")), scenario)?;
    }
    let run = Command::new(&binary)
        .arg("run")
        .current_dir(root.path())
        .output()?;
    ensure!(
        run.status.code() == Some(1),
        "one scenario should have failed: {run:?}"
    );
    project::run(
        Command::new(&binary)
            .args(["report", "--out"])
            .arg(page)
            .current_dir(root.path()),
    )
}
