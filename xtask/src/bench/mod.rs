//! Runs samrun and its baselines in turn, so that all meet the same machine, and prints the ratios.

mod check;
mod exec;
mod hook;
mod large;
mod peers;
mod plans;
mod table;
mod tests;
mod timing;
mod units;

use crate::project;
use anyhow::{Result, ensure};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use table::Table;
use timing::Contender;

type Workload = fn(&Bench) -> Result<()>;

const WORKLOADS: [(&str, Workload); 12] = [
    ("plans", plans::reading),
    ("scenarios", units::scenarios),
    ("trivial", units::trivial),
    ("many", units::many),
    ("harness", units::harness),
    ("large", large::repository),
    ("exec", exec::all),
    ("tests", tests::second_job),
    ("hook", hook::nothing_to_save),
    ("turns", hook::turns),
    ("output", large::output),
    ("check", check::document),
];

/// What one workload is given: an empty folder, which is also its home, and the table to add to.
struct Bench<'a> {
    dir: PathBuf,
    /// PATH, with samrun's folder first.
    path: &'a OsStr,
    rounds: u32,
    table: &'a Table,
}

impl Bench<'_> {
    /// A shell with samrun on PATH, a git identity and no other configuration.
    fn sh(&self, dir: &Path, script: &str) -> Command {
        let mut sh = Command::new("sh");
        sh.args(["-e", "-c", script])
            .current_dir(dir)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", self.path)
            .env("HOME", &self.dir)
            .env("BENCH", &self.dir);
        sh
    }

    /// Runs a script that must succeed, untimed, and returns its standard output.
    fn output(&self, dir: &Path, script: &str) -> Result<String> {
        project::output(&mut self.sh(dir, script))
    }
}

/// Runs the workloads whose names hold `filter`, and fails if one misses a target.
pub fn run(filter: &str, rounds: u32) -> Result<()> {
    let mut chosen = WORKLOADS.to_vec();
    chosen.retain(|(name, _)| name.contains(filter));
    let names = WORKLOADS.map(|(name, _)| name);
    ensure!(!chosen.is_empty(), "the workloads are {names:?}");

    let path = project::path_with(&[&project::samrun()?])?;
    println!("{}", project::output(Command::new("git").arg("--version"))?);
    let table = Table::begin();

    for (_, workload) in chosen {
        let dir = tempfile::tempdir()?;
        project::write(&dir.path().join(".gitconfig"), project::GIT_CONFIG)?;
        workload(&Bench {
            dir: dir.path().to_owned(),
            path: &path,
            rounds,
            table: &table,
        })?;
    }

    let missed = table.missed();
    ensure!(missed == 0, "{missed} of the targets were missed");
    Ok(())
}
