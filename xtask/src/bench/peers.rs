//! The step scenario, written for each other test harness that is installed.

use super::units::{CHECKS, COMMITS, COUNT, RESET};
use super::{Bench, Contender};
use crate::project;
use anyhow::Result;

const COPY: &str = r#"cp -r "$BENCH/template" repo; cd repo"#;

/// Another harness, and the files that make it run the scenario [`COUNT`] times in two jobs.
struct Peer {
    program: &'static str,
    /// A script that prints its name and version, or nothing if a part of it is missing.
    identify: &'static str,
    extension: &'static str,
    files: usize,
    text: String,
    script: String,
}

pub fn installed(bench: &Bench) -> Result<Vec<Contender>> {
    let mut contenders = Vec::new();
    for peer in [bats(), prysk(), testscript(bench), pytest()] {
        let name = match project::find(peer.program) {
            Some(_) => bench.output(&bench.dir, peer.identify)?,
            None => String::new(),
        };
        if name.is_empty() {
            eprintln!("{} is not installed, so it was skipped", peer.program);
            continue;
        }

        let dir = bench.dir.join(peer.program);
        for n in 0..peer.files {
            let file = dir.join(format!("test_{n}.{}", peer.extension));
            project::write(&file, &peer.text)?;
        }
        contenders.push(Contender::new(name.trim(), &dir, &peer.script));
    }
    Ok(contenders)
}

/// The scenario's commands, after the copy of the template, each line with this prefix.
fn commands(prefix: &str) -> String {
    let script = [COPY, COMMITS, RESET, CHECKS].join("\n");
    let lines = script.lines().map(|line| format!("{prefix}{line}\n"));
    lines.collect()
}

/// For a program that has no jobs of its own: two processes take half of the files each.
fn in_halves(program: &str) -> String {
    format!("ls | xargs -P2 -n{} {program}", COUNT / 2)
}

/// Its jobs within one file wait on each other and are far slower, so each job gets a file.
fn bats() -> Peer {
    let body = commands("  ");
    let case = |n| format!("@test \"case {n}\" {{\n  cd \"$BATS_TEST_TMPDIR\"\n{body}}}\n");
    Peer {
        program: "bats",
        identify: "bats --version",
        extension: "bats",
        files: 2,
        text: (0..COUNT / 2).map(case).collect(),
        script: "bats --jobs 2 --no-parallelize-within-files .".into(),
    }
}

fn prysk() -> Peer {
    Peer {
        program: "prysk",
        identify: "echo prysk $(prysk --version)",
        extension: "t",
        files: COUNT,
        text: commands("  $ "),
        script: in_halves("prysk"),
    }
}

/// It has a language of its own, with no loops.
fn testscript(bench: &Bench) -> Peer {
    let home = bench.dir.display();
    let mut text = format!("env HOME={home}\nexec cp -r {home}/template repo\ncd repo\n");
    for n in 1..=3 {
        text += &format!("cp ../text task-{n}.txt\nexec git add task-{n}.txt\n");
        text += &format!("exec git commit -qm task-{n}\n");
    }
    text += &format!("exec {RESET}\n");
    text += "! exists task-1.txt\nexec git status --porcelain\n! stdout .\n";
    text += "-- text --\ntext\n";

    Peer {
        program: "testscript",
        identify: "echo testscript",
        extension: "txtar",
        files: COUNT,
        text,
        script: in_halves("testscript"),
    }
}

fn pytest() -> Peer {
    let body = [COMMITS, RESET, CHECKS].join("\n");
    let text = format!(
        "\
import os, shutil, subprocess, pytest

@pytest.mark.parametrize('n', range({COUNT}))
def test_reset(n, tmp_path):
    shutil.copytree(os.environ['BENCH'] + '/template', tmp_path / 'repo')
    subprocess.run(['sh', '-ec', {body:?}], cwd=tmp_path / 'repo', check=True)
"
    );

    Peer {
        program: "pytest",
        identify: "pytest -VV 2>&1 | grep -o 'pytest-xdist-[0-9.]*' | head -n 1",
        extension: "py",
        files: 1,
        text,
        script: "pytest -q -n2".into(),
    }
}
