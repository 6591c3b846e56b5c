//! The step scenario, written for each peer that is installed.

use super::units::{CHECKS, COMMITS, COUNT, RESET};
use super::{Bench, Contender};
use crate::project;
use anyhow::Result;

pub fn installed(bench: &Bench) -> Result<Vec<Contender>> {
    let body = [COMMITS, RESET, CHECKS].join("\n");
    let indented = |prefix: &str| {
        body.lines()
            .map(|line| format!("{prefix}{line}\n"))
            .collect::<String>()
    };
    let copy = "cp -r \"$BENCH/template\" repo; cd repo";
    let commits: String = (1..=3)
        .map(|n| {
            format!(
                "cp ../text task-{n}.txt\nexec git add task-{n}.txt\nexec git commit -qm task-{n}\n"
            )
        })
        .collect();
    let testscript = format!(
        "env HOME={0}\nexec cp -r {0}/template repo\ncd repo\n{commits}exec {RESET}\n! exists task-1.txt\nexec git status --porcelain\n! stdout .\n-- text --\ntext\n",
        bench.dir.display()
    );
    let pytest = format!(
        "import os, shutil, subprocess, pytest\n\n@pytest.mark.parametrize('n', range({COUNT}))\ndef test_reset(n, tmp_path):\n    \
         shutil.copytree(os.environ['BENCH'] + '/template', tmp_path / 'repo')\n    \
         subprocess.run(['sh', '-ec', {body:?}], cwd=tmp_path / 'repo', check=True)\n"
    );
    let bats: String = (0..COUNT / 2)
        .map(|n| {
            format!(
                "@test \"case {n}\" {{\n  cd \"$BATS_TEST_TMPDIR\"; {copy}\n{}}}\n",
                indented("  ")
            )
        })
        .collect();
    // Two of them have no jobs of their own, so each job gets half of the files. So does bats, whose
    // jobs within one file wait on each other and are far slower.
    let halves = |program: &str| format!("ls | xargs -P2 -n{} {program}", COUNT / 2);
    let peers = [
        (
            "bats",
            "bats --version",
            "bats",
            2,
            bats,
            "bats --jobs 2 --no-parallelize-within-files .".to_owned(),
        ),
        (
            "prysk",
            "prysk --version",
            "t",
            COUNT,
            format!("  $ {copy}\n{}", indented("  $ ")),
            halves("prysk"),
        ),
        (
            "testscript",
            "echo testscript",
            "txtar",
            COUNT,
            testscript,
            halves("testscript"),
        ),
        (
            "pytest",
            "pytest -VV 2>&1 | grep -o 'pytest-xdist-[0-9.]*' | head -n 1",
            "py",
            1,
            pytest,
            "pytest -q -n2".to_owned(),
        ),
    ];
    let mut contenders = Vec::new();
    for (program, version, extension, files, text, script) in peers
        .into_iter()
        .filter(|peer| project::find(peer.0).is_some())
    {
        let dir = bench.dir.join(program);
        (0..files)
            .try_for_each(|n| project::write(&dir.join(format!("test_{n}.{extension}")), &text))?;
        let version = project::output(&mut bench.sh(&dir, version))?;
        let name = if version.to_lowercase().contains(program) {
            version.trim().to_owned()
        } else {
            format!("{program} {}", version.trim())
        };
        contenders.extend((!version.is_empty()).then(|| Contender::new(&name, &dir, &script)));
    }
    Ok(contenders)
}
