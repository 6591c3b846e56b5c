//! The pinned copies of the programs. Installing runs none of them.

use super::program::Program;
use crate::project;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

fn package(program: Program) -> &'static str {
    match program {
        Program::Claude => "@anthropic-ai/claude-code@2.1.358",
        Program::Codex => "@openai/codex@0.177.3",
        Program::Gemini => "@google/gemini-cli@0.72.0",
        Program::Aider => "aider-chat==0.86.2",
    }
}

pub fn executable(program: Program, folder: &Path) -> PathBuf {
    let modules = folder.join("npm/node_modules");
    match program {
        // The package's own entry is a stub until its install script has run.
        Program::Claude => {
            let processor = match std::env::consts::ARCH {
                "aarch64" => "arm64",
                _ => "x64",
            };
            modules.join(format!(
                "@anthropic-ai/claude-code-linux-{processor}/claude"
            ))
        }
        Program::Codex | Program::Gemini => modules.join(".bin").join(program.name()),
        Program::Aider => folder.join("aider/bin/aider"),
    }
}

pub fn ensure_installed(program: Program, folder: &Path) -> Result<()> {
    // Written last, so an install that was cut short or is of another version is done again.
    let receipt = folder.join(format!("{}.installed", program.name()));
    let package = package(program);
    if std::fs::read_to_string(&receipt).is_ok_and(|installed| installed == package) {
        return Ok(());
    }

    println!("installing {package} in {}", folder.display());
    if program == Program::Aider {
        let venv = folder.join("aider");
        project::run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        project::run(Command::new(venv.join("bin/pip")).args([
            "install",
            "--quiet",
            "--no-compile",
            package,
        ]))?;
    } else {
        let prefix = folder.join("npm");
        std::fs::create_dir_all(&prefix)?;
        project::run(
            Command::new("npm")
                .args(["install", "--save-exact", "--ignore-scripts"])
                .args(["--no-audit", "--no-fund", package, "--prefix"])
                .arg(prefix),
        )?;
    }

    project::write(&receipt, package)
}
