//! Lints the report's script, then drives reports in headless Chromium (`xtask/browser/`).

#[path = "../browser/apply.rs"]
mod apply;
#[path = "../browser/runs.rs"]
mod runs;
#[path = "../browser/samples.rs"]
mod samples;

use crate::project;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn check() -> Result<()> {
    let chromium = chromium()?;
    let tools = install_tools()?;
    lint(&tools)?;

    let out = project::target().join("browser");
    fs::create_dir_all(&out)?;
    for (suite, events) in [("small", samples::small()), ("large", samples::large())] {
        let page = samrun_report::html(&events, &|_| Some(samples::log()));
        fs::write(out.join(format!("{suite}.html")), page)?;
    }
    fs::write(
        out.join("check.html"),
        samrun_report::check_html(&samples::check()),
    )?;

    let samrun = project::samrun()?;
    runs::report(&samrun, &out)?;
    apply::report(&samrun, &out)?;

    // Some suites run the commands that a page shows.
    let mut node = Command::new("node");
    node.env("PATH", project::path_with(&[&samrun])?);
    project::run(node.arg(tools.join("drive.mjs")).arg(&chromium).arg(&out))?;
    println!("The reports and their screenshots are in {}", out.display());
    Ok(())
}

fn chromium() -> Result<PathBuf> {
    ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(project::find)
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

    // The copy of the driver is checked, since its packages are installed beside that.
    let page_script = PathBuf::from("crates/samrun-report/src/html/report.js");
    for script in [page_script, tools.join("drive.mjs")] {
        let mut tsc = tool("typescript/bin/tsc");
        tsc.args(["--allowJs", "--checkJs", "--noEmit", "--strict"])
            .args(["--skipLibCheck", "--target", "es2022"])
            .args(["--module", "nodenext", "--typeRoots"])
            .arg(tools.join("node_modules/@types"))
            .arg(script);
        project::run(&mut tsc)?;
    }
    Ok(())
}
