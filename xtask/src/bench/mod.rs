//! Runs samrun and its baselines in turn, so that all meet the same machine, and prints the ratios.

mod check;
mod exec;
mod hook;
mod large;
mod peers;
mod units;

use crate::project;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

/// Something to time. `prepare` runs untimed before each round, in the same folder.
#[derive(Clone, Default)]
struct Contender {
    name: String,
    dir: PathBuf,
    prepare: String,
    script: String,
}

struct Sample {
    wall: f64,
    cpu: f64,
    memory_mib: f64,
}

/// One contender's samples, a round each.
struct Timed(String, Vec<Sample>);

struct Bench {
    dir: PathBuf,
    bin: PathBuf,
    rounds: u32,
    missed: std::cell::Cell<usize>,
}

impl Contender {
    fn new(name: &str, dir: &Path, script: &str) -> Self {
        Self {
            name: name.into(),
            dir: dir.into(),
            script: script.into(),
            prepare: String::new(),
        }
    }

    fn after(self, prepare: &str) -> Self {
        Self {
            prepare: prepare.into(),
            ..self
        }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Timed {
    fn wall(&self) -> f64 {
        median(self.1.iter().map(|sample| sample.wall).collect())
    }
}

impl Bench {
    /// A shell with samrun on PATH, a git identity and no other configuration.
    fn sh(&self, dir: &Path, script: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [self.bin.clone()]
                .into_iter()
                .chain(std::env::split_paths(&inherited)),
        );
        let mut sh = Command::new("sh");
        sh.args(["-e", "-c", script])
            .current_dir(dir)
            .stdin(Stdio::null())
            .env_clear();
        sh.env("PATH", path.unwrap_or_default())
            .env("HOME", &self.dir)
            .env("BENCH", &self.dir);
        sh
    }

    fn time<const N: usize>(&self, contenders: [Contender; N]) -> Result<[Timed; N]> {
        Ok(self
            .time_all(&contenders)?
            .try_into()
            .ok()
            .expect("there is a result for each"))
    }

    /// The first round only warms the caches.
    fn time_all(&self, contenders: &[Contender]) -> Result<Vec<Timed>> {
        let mut timed: Vec<_> = contenders
            .iter()
            .map(|contender| Timed(contender.name.clone(), Vec::new()))
            .collect();
        for round in 0..=self.rounds {
            for (contender, Timed(_, samples)) in contenders.iter().zip(&mut timed) {
                // The sync keeps one contender from paying for another's writes.
                project::output(
                    &mut self.sh(&contender.dir, &format!("{}\nsync", contender.prepare)),
                )?;
                let started = Instant::now();
                let used = self
                    .sh(&contender.dir, &contender.script)
                    .stdout(Stdio::null())
                    .spawn()?
                    .wait4()?;
                let wall = started.elapsed().as_secs_f64();
                ensure!(
                    used.status.success(),
                    "{} ended with {}",
                    contender.name,
                    used.status
                );
                let (cpu, memory_mib) = (
                    (used.rusage.utime + used.rusage.stime).as_secs_f64(),
                    used.rusage.maxrss as f64 / 1048576.0,
                );
                samples.extend((round > 0).then_some(Sample {
                    wall,
                    cpu,
                    memory_mib,
                }));
            }
        }
        Ok(timed)
    }

    fn verdict(&self, value: f64, most: Option<f64>) -> String {
        let Some(most) = most else {
            return " | ".into();
        };
        self.missed
            .set(self.missed.get() + usize::from(value > most));
        format!("{most} | {}", if value <= most { "met" } else { "MISSED" })
    }

    /// Ratios are taken within each round: the median, and the least and greatest.
    fn compare(&self, ours: &Timed, baseline: &Timed, most: Option<f64>) {
        let ratios = |of: fn(&Sample) -> f64| {
            let ratios: Vec<_> = ours
                .1
                .iter()
                .zip(&baseline.1)
                .map(|(ours, theirs)| of(ours) / of(theirs))
                .collect();
            let (least, greatest) = (
                ratios.iter().copied().fold(f64::MAX, f64::min),
                ratios.iter().copied().fold(0.0, f64::max),
            );
            let median = median(ratios);
            (median, format!("{median:.2} ({least:.2}–{greatest:.2})"))
        };
        let ((ratio, wall), (_, cpu)) = (ratios(|sample| sample.wall), ratios(|sample| sample.cpu));
        println!(
            "| {} | {:.3} s | {} | {:.3} s | {wall} | {cpu} | {} |",
            ours.0,
            ours.wall(),
            baseline.0,
            baseline.wall(),
            self.verdict(ratio, most)
        );
    }

    fn memory(&self, ours: &Timed, most: f64) {
        let peak = ours
            .1
            .iter()
            .map(|sample| sample.memory_mib)
            .fold(0.0, f64::max);
        println!(
            "| {}: peak memory, MiB | {peak:.0} | | | | | {} |",
            ours.0,
            self.verdict(peak, Some(most))
        );
    }
}

type Workload = fn(&Bench) -> Result<()>;

pub fn run(filter: &str, rounds: u32) -> Result<()> {
    let workloads: [(&str, Workload); 9] = [
        ("scenarios", units::scenarios),
        ("trivial", units::trivial),
        ("many", units::many),
        ("harness", units::harness),
        ("large", large::repository),
        ("exec", exec::resumed),
        ("hook", hook::nothing_to_save),
        ("output", large::output),
        ("check", check::document),
    ];
    let chosen: Vec<_> = workloads
        .iter()
        .filter(|(name, _)| name.contains(filter))
        .collect();
    ensure!(
        !chosen.is_empty(),
        "the workloads are {:?}",
        workloads.map(|(name, _)| name)
    );
    let (bin, mut missed) = (project::samrun()?.with_file_name(""), 0);
    println!("{}", project::output(Command::new("git").arg("--version"))?);
    println!(
        "| Workload | samrun | Baseline | Its time | Wall ratio | CPU ratio | At most | |\n|---|--:|---|--:|---|---|--:|---|"
    );
    for (_, workload) in chosen {
        let dir = tempfile::tempdir()?;
        project::write(
            &dir.path().join(".gitconfig"),
            "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n",
        )?;
        let bench = Bench {
            dir: dir.path().to_owned(),
            bin: bin.clone(),
            rounds,
            missed: 0.into(),
        };
        workload(&bench)?;
        missed += bench.missed.get();
    }
    ensure!(missed == 0, "{missed} of the targets were missed");
    Ok(())
}
