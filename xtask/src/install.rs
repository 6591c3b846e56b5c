//! Both ways to install must give a samrun that works with the checkout gone.

use crate::project;
use crate::stranger::Stranger;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

/// A cargo with a target folder of its own, which the builds here share.
fn cargo(dir: &Path) -> Command {
    let mut cargo = project::cargo();
    cargo
        .current_dir(dir)
        .env("CARGO_TARGET_DIR", project::target().join("install"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

pub fn check() -> Result<()> {
    let (from_git, from_packages) = (Stranger::new()?, Stranger::new()?);
    let checkout = tempfile::tempdir()?;
    let clone = checkout.path().join("samrun");
    project::run(
        Command::new("git")
            .args(["clone", "--quiet"])
            .arg(project::root())
            .arg(&clone),
    )?;
    let mut install = cargo(checkout.path());
    install.args([
        "install",
        "--quiet",
        "--debug",
        "--locked",
        "--git",
        &format!("file://{}", clone.display()),
        "samrun",
    ]);
    project::run(install.arg("--root").arg(&from_git.home))?;
    install_packages(&clone, checkout.path(), &from_packages.home)?;
    use_harness(
        &clone,
        &checkout.path().join("outsider"),
        &from_git.home.join("bin/samrun"),
    )?;
    checkout.close()?;
    for user in [from_git, from_packages] {
        project::run(&mut user.script(
            "first try",
            "samrun init && samrun run && samrun list --hazards | grep pushed",
        )?)?;
        project::run(&mut user.script("second try", "samrun init --sam && samrun run")?)?;
    }
    println!("both installs work");
    Ok(())
}

/// No registry has the packages, so each is unpacked and stands in for its published self.
fn install_packages(clone: &Path, dir: &Path, home: &Path) -> Result<()> {
    project::run(cargo(clone).args(["package", "--quiet", "--workspace", "--no-verify"]))?;
    let (mut install, mut main) = (cargo(dir), None);
    install
        .args(["install", "--quiet", "--debug", "--root"])
        .arg(home);
    for entry in std::fs::read_dir(clone.join("crates"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let package = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let file = project::target().join(format!("install/package/{package}.crate"));
        // `-m`: with the package's old times, cargo would take an earlier build for this one's.
        project::run(Command::new("tar").current_dir(dir).arg("-xzmf").arg(file))?;
        if name == "samrun" {
            main = Some(dir.join(package));
        } else {
            install.arg("--config").arg(format!(
                "patch.crates-io.{name}.path={:?}",
                dir.join(package)
            ));
        }
    }
    project::run(
        install
            .arg("--path")
            .arg(main.context("there is no crate named samrun")?),
    )
}

/// A crate outside the workspace gets its scenarios as tests, and can resume them.
fn use_harness(clone: &Path, dir: &Path, samrun: &Path) -> Result<()> {
    let manifest = format!(
        "[package]\nname = 'outsider'\nedition = '2024'\n[dev-dependencies]\nsamrun.path = {:?}\n\
         [[test]]\nname = 'scenarios'\nharness = false\n",
        clone.join("crates/samrun")
    );
    project::write(&dir.join("Cargo.toml"), manifest)?;
    project::write(
        &dir.join("tests/scenarios.rs"),
        "fn main() -> std::process::ExitCode { samrun::harness::main() }",
    )?;
    std::fs::copy(clone.join("Cargo.lock"), dir.join("Cargo.lock"))?;
    project::output(Command::new(samrun).arg("init").current_dir(dir))?;
    for (resume, expected) in [
        ("0", "3 passed; 0 failed; 0 ignored"),
        ("1", "0 passed; 0 failed; 3 ignored"),
        ("0", "3 passed"),
    ] {
        let said = project::output(
            cargo(dir)
                .args(["test", "--quiet"])
                .env("SAMRUN_RESUME", resume),
        )?;
        ensure!(
            said.contains(expected),
            "with SAMRUN_RESUME={resume}, expected {expected:?} in:\n{said}"
        );
    }
    Ok(())
}
