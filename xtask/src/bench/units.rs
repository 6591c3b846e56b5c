//! The workloads with many units.

use super::{Bench, Contender, peers};
use crate::project;
use anyhow::{Context, Result};
use std::path::PathBuf;

pub const COUNT: usize = 200;
pub const COMMITS: &str =
    "for n in 1 2 3; do echo text > task-$n.txt; git add task-$n.txt; git commit -qm task-$n; done";
pub const RESET: &str = "git reset -q --hard HEAD~3";
pub const CHECKS: &str = "test ! -e task-1.txt\ntest -z \"$(git status --porcelain)\"";
const TRIVIAL: &str = "[[step]]\nrun = 'true'\n";

/// A root with this many scenario files, each a little different.
fn root(bench: &Bench, name: &str, count: usize, scenario: &str) -> Result<PathBuf> {
    let dir = bench.dir.join(name);
    for n in 0..count {
        project::write(
            &dir.join(format!("scenarios/{}/case-{n}.toml", n / 100)),
            format!("env.CASE = '{n}'\n{scenario}"),
        )?;
    }
    for n in 0..20 {
        project::write(
            &dir.join(format!("fixtures/twenty/dir-{}/file-{n}.md", n % 4)),
            format!("File {n}.\n").repeat(50),
        )?;
    }
    Ok(dir)
}

fn fresh_run(bench: &Bench, name: &str, count: usize, scenario: &str) -> Result<Contender> {
    let dir = root(
        bench,
        &name.replace(|letter: char| !letter.is_alphanumeric(), "-"),
        count,
        scenario,
    )?;
    Ok(Contender::new(name, &dir, "exec samrun run -j2").after("rm -rf _build"))
}

fn shell_loop(bench: &Bench, name: &str, case: &str) -> Result<Contender> {
    let dir = tempfile::tempdir_in(&bench.dir)?.keep();
    (0..COUNT).try_for_each(|n| {
        project::write(&dir.join(format!("{n}.sh")), format!("set -e\n{case}\n"))
    })?;
    Ok(Contender::new(name, &dir, "ls | xargs -P2 -n1 sh"))
}

pub fn scenarios(bench: &Bench) -> Result<()> {
    let steps = format!(
        "fixture = 'twenty'\n[[step]]\nrun = '{COMMITS}'\n[[step]]\nrun = '{RESET}'\n[expect]\ncheck = '''{CHECKS}'''\n"
    );
    // Each step is a bash of its own, where the floor has one `sh` for the whole case.
    let one_step = steps.replace("'\n[[step]]\nrun = 'git reset", "; git reset");
    let tasks: String = (1..=3)
        .map(|n| format!("[[phase.task]]\nid = 'task-{n}'\nrun = 'echo text > task-{n}.txt'\n"))
        .collect();
    let phases = format!(
        "fixture = 'twenty'\n[[phase]]\nid = 'p'\n{tasks}[[phase.task]]\nid = 'fails'\nrun = 'echo half > task-4.txt; exit 1'\n\
         [expect]\noutcome = 'rolled-back'\n"
    );
    let confined = format!("confine = true\n{steps}");

    let mut contenders = vec![
        fresh_run(bench, "200 step scenarios", COUNT, &steps)?,
        fresh_run(bench, "200 confined step scenarios", COUNT, &confined)?,
        fresh_run(
            bench,
            "The same, with the commits and the reset in one step",
            COUNT,
            &one_step,
        )?,
        fresh_run(bench, "200 phase scenarios", COUNT, &phases)?,
    ];
    let memory =
        tempfile::tempdir_in("/dev/shm").context("the tuned floor needs a tmpfs at /dev/shm")?;
    let prepare = "cp -r 200-step-scenarios/fixtures/twenty template; cd template; git init -q; git add .; git commit -qm first\n\
                   cp -r . \"$0/template\"; git -C \"$0/template\" config maintenance.auto false";
    project::run(bench.sh(&bench.dir, prepare).arg(memory.path()))?;
    for (name, base) in [
        ("the tuned floor", memory.path()),
        ("`xargs -P2 sh` with `cp -r`", &bench.dir),
    ] {
        let base = base.display();
        let case = format!(
            "cp -r {base}/template {base}/work-$$; cd {base}/work-$$\n{COMMITS}\n{RESET}\n{CHECKS}\ncd /; rm -rf {base}/work-$$"
        );
        contenders.push(shell_loop(bench, name, &case)?);
    }
    contenders.extend(peers::installed(bench)?);
    let timed = bench.time_all(&contenders)?;
    let [steps, confined, one_step, phases, tuned, others @ ..] = &timed[..] else {
        unreachable!("there are six and the peers")
    };
    // At least 1.6 times faster than the fastest is that for each.
    others
        .iter()
        .for_each(|other| bench.compare(steps, other, Some(0.625)));
    bench.compare(steps, tuned, Some(0.95));
    bench.compare(confined, steps, Some(1.05));
    bench.compare(one_step, tuned, Some(0.95));
    bench.compare(phases, tuned, Some(2.5));
    Ok(())
}

pub fn trivial(bench: &Bench) -> Result<()> {
    let floor = shell_loop(
        bench,
        "`xargs -P2 sh`, a folder each",
        "mkdir \"$BENCH/work-$$\"; cd \"$BENCH/work-$$\"; true; cd /; rm -rf \"$BENCH/work-$$\"",
    )?;
    let [ours, floor] = bench.time([
        fresh_run(bench, "200 scenarios that run `true`", COUNT, TRIVIAL)?,
        floor,
    ])?;
    bench.compare(&ours, &floor, Some(1.0));
    Ok(())
}

pub fn many(bench: &Bench) -> Result<()> {
    let large = fresh_run(bench, "10,000 trivial units", 10_000, TRIVIAL)?;
    let resumed = Contender::new(
        "10,000 scenario files, all resumed",
        &large.dir,
        "exec samrun run -j2",
    );
    let cat = Contender::new(
        "`find -exec cat`",
        &large.dir,
        "find scenarios -name '*.toml' -exec cat {} +",
    );
    let [large, small, resumed, cat] = bench.time([
        large,
        fresh_run(bench, "1,000 of them", 1000, TRIVIAL)?,
        resumed,
        cat,
    ])?;
    bench.compare(&resumed, &cat, Some(5.0));
    bench.compare(&large, &small, Some(11.0));
    bench.memory(&large, 150.0);
    Ok(())
}

pub fn harness(bench: &Bench) -> Result<()> {
    let built = project::output(project::cargo().args([
        "test",
        "--quiet",
        "--release",
        "--no-run",
        "--test",
        "scenarios",
        "--message-format",
        "json",
    ]))?;
    let artifacts = built
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let program = artifacts
        .filter(|artifact| artifact["target"]["name"] == "scenarios")
        .find_map(|artifact| Some(artifact["executable"].as_str()?.to_owned()));
    let script = format!(
        "NEXTEST=1 SAMRUN_RESUME=1 exec {:?} --exact 0::case-7 --nocapture",
        program.context("cargo built no harness")?
    );
    let contender = |name: &str, count: usize| -> Result<Contender> {
        let dir = root(bench, &count.to_string(), count, TRIVIAL)?;
        project::output(&mut bench.sh(&dir, "samrun run"))?;
        Ok(Contender::new(name, &dir, &script))
    };
    let [large, small] = bench.time([
        contender("The harness, one unit of 10,000", 10_000)?,
        contender("one unit of 10", 10)?,
    ])?;
    bench.compare(&large, &small, Some(1.5));
    Ok(())
}
