//! The workloads with many units.

use super::{Bench, Contender, peers};
use crate::project;
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};

pub const COUNT: usize = 200;
pub const COMMITS: &str =
    "for n in 1 2 3; do echo text > task-$n.txt; git add task-$n.txt; git commit -qm task-$n; done";
pub const RESET: &str = "git reset -q --hard HEAD~3";
pub const CHECKS: &str = "test ! -e task-1.txt\ntest -z \"$(git status --porcelain)\"";

const RUN: &str = "exec samrun run -j2";
const TRIVIAL: &str = "[[step]]\nrun = 'true'\n";
const PHASE: &str = "
fixture = 'twenty'
expect.outcome = 'rolled-back'

[[phase]]
id = 'p'
task = [
    { id = 'task-1', run = 'echo text > task-1.txt' },
    { id = 'task-2', run = 'echo text > task-2.txt' },
    { id = 'task-3', run = 'echo text > task-3.txt' },
    { id = 'fails', run = 'echo half > task-4.txt; exit 1' },
]
";

/// Makes the fixture a repository, `template`, and puts a tuned copy of it in the folder `$0`.
const TEMPLATES: &str = r#"
cd template
git init -q
git add .
git commit -qm first
cp -r . "$0/template"
git -C "$0/template" config maintenance.auto false
"#;

fn write_fixture(dir: &Path) -> Result<()> {
    for n in 0..20 {
        let file = dir.join(format!("dir-{}/file-{n}.md", n % 4));
        project::write(&file, format!("File {n}.\n").repeat(50))?;
    }
    Ok(())
}

/// A new root with this many scenario files, each a little different.
fn root(bench: &Bench, count: usize, scenario: &str) -> Result<PathBuf> {
    let dir = tempfile::tempdir_in(&bench.dir)?.keep();
    for n in 0..count {
        let file = dir.join(format!("scenarios/{}/case-{n}.toml", n / 100));
        project::write(&file, format!("env.CASE = '{n}'\n{scenario}"))?;
    }
    write_fixture(&dir.join("fixtures/twenty"))?;
    Ok(dir)
}

/// `samrun run` with no checkpoint.
fn fresh_run(bench: &Bench, name: &str, count: usize, scenario: &str) -> Result<Contender> {
    let dir = root(bench, count, scenario)?;
    Ok(Contender::new(name, &dir, RUN).after("rm -rf _build"))
}

/// The same number of cases with no harness at all.
fn shell_loop(bench: &Bench, name: &str, case: &str) -> Result<Contender> {
    let dir = tempfile::tempdir_in(&bench.dir)?.keep();
    for n in 0..COUNT {
        project::write(&dir.join(format!("{n}.sh")), format!("set -e\n{case}\n"))?;
    }
    Ok(Contender::new(name, &dir, "ls | xargs -P2 -n1 sh"))
}

fn step_scenario(steps: &[&str]) -> String {
    let mut text = format!("fixture = 'twenty'\nexpect.check = '''{CHECKS}'''\n");
    for step in steps {
        text += &format!("[[step]]\nrun = '{step}'\n");
    }
    text
}

/// The step scenario as a script, which works in a copy of `template` in the folder `base`.
fn step_script(base: &Path) -> String {
    let base = base.display();
    format!(
        "cp -r {base}/template {base}/work-$$; cd {base}/work-$$
         {COMMITS}\n{RESET}\n{CHECKS}
         cd /; rm -rf {base}/work-$$"
    )
}

pub fn scenarios(bench: &Bench) -> Result<()> {
    let memory =
        tempfile::tempdir_in("/dev/shm").context("the tuned floor needs a tmpfs at /dev/shm")?;
    write_fixture(&bench.dir.join("template"))?;
    project::run(bench.sh(&bench.dir, TEMPLATES).arg(memory.path()))?;

    let steps = step_scenario(&[COMMITS, RESET]);
    let confined = format!("confine = true\n{steps}");
    // Each step is a bash of its own, where the floor has one `sh` for the whole case.
    let one_step = step_scenario(&[&format!("{COMMITS}; {RESET}")]);
    let one_step_name = "The same, with the commits and the reset in one step";
    let on_disk = step_script(&bench.dir);

    let mut contenders = vec![
        fresh_run(bench, "200 step scenarios", COUNT, &steps)?,
        fresh_run(bench, "200 confined step scenarios", COUNT, &confined)?,
        fresh_run(bench, one_step_name, COUNT, &one_step)?,
        fresh_run(bench, "200 phase scenarios", COUNT, PHASE)?,
        shell_loop(bench, "the tuned floor", &step_script(memory.path()))?,
        shell_loop(bench, "`xargs -P2 sh` with `cp -r`", &on_disk)?,
    ];
    contenders.extend(peers::installed(bench)?);

    let timed = bench.time_all(&contenders)?;
    let [steps, confined, one_step, phases, tuned, others @ ..] = &timed[..] else {
        unreachable!("there are six and the peers")
    };

    // To be 1.6 times as fast as the fastest is to be so against each.
    for other in others {
        bench.table.compare(steps, other, Some(0.625));
    }
    bench.table.compare(steps, tuned, Some(1.05));
    bench.table.compare(confined, steps, Some(1.05));
    bench.table.compare(one_step, tuned, Some(1.05));
    bench.table.compare(phases, tuned, Some(3.0));
    Ok(())
}

pub fn trivial(bench: &Bench) -> Result<()> {
    let case =
        r#"mkdir "$BENCH/work-$$"; cd "$BENCH/work-$$"; true; cd /; rm -rf "$BENCH/work-$$""#;
    let [ours, floor] = bench.time([
        fresh_run(bench, "200 scenarios that run `true`", COUNT, TRIVIAL)?,
        shell_loop(bench, "`xargs -P2 sh`, a folder each", case)?,
    ])?;

    bench.table.compare(&ours, &floor, Some(1.0));
    Ok(())
}

pub fn many(bench: &Bench) -> Result<()> {
    let large = fresh_run(bench, "10,000 trivial units", 10_000, TRIVIAL)?;
    let small = fresh_run(bench, "1,000 of them", 1000, TRIVIAL)?;
    let resumed = Contender::new("10,000 scenario files, all resumed", &large.dir, RUN);
    let read_all = "find scenarios -name '*.toml' -exec cat {} +";
    let cat = Contender::new("`find -exec cat`", &large.dir, read_all);

    let [large, small, resumed, cat] = bench.time([large, small, resumed, cat])?;

    bench.table.compare(&resumed, &cat, Some(5.0));
    bench.table.compare(&large, &small, Some(11.0));
    bench.table.memory(&large, 150.0);
    Ok(())
}

/// nextest starts the harness once for each unit, so a start must not cost more in a large suite.
pub fn harness(bench: &Bench) -> Result<()> {
    let program = build_harness()?;
    let script =
        format!("NEXTEST=1 SAMRUN_RESUME=1 exec {program:?} --exact 0::case-7 --nocapture");
    let one_of = |name: &str, count: usize| -> Result<Contender> {
        let dir = root(bench, count, TRIVIAL)?;
        bench.output(&dir, "samrun run")?;
        Ok(Contender::new(name, &dir, &script))
    };

    let [large, small] = bench.time([
        one_of("The harness, one unit of 10,000", 10_000)?,
        one_of("one unit of 10", 10)?,
    ])?;

    bench.table.compare(&large, &small, Some(1.5));
    Ok(())
}

/// Returns the path of the test program that runs scenarios.
fn build_harness() -> Result<String> {
    let mut cargo = project::cargo();
    cargo.args(["test", "--quiet", "--release", "--no-run"]);
    cargo.args(["--test", "scenarios", "--message-format", "json"]);

    for line in project::output(&mut cargo)?.lines() {
        let artifact: serde_json::Value = serde_json::from_str(line)?;
        if artifact["target"]["name"] == "scenarios"
            && let Some(program) = artifact["executable"].as_str()
        {
            return Ok(program.to_owned());
        }
    }
    bail!("cargo built no harness")
}
