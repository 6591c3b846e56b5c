//! A first run of a gate with pytest, tsc, vitest and cargo, with no cache of any tool.

use super::{Bench, Contender, Peer, add_package};
use crate::{project, tools};
use anyhow::{Result, ensure};
use samrun_core::text::shell_quote;
use std::path::Path;
use std::process::Command;

const MODULES: usize = 20;
const FUNCTIONS: usize = 25;
/// Each command, with samrun's flags for it.
const GATE: [(&str, &str); 4] = [
    ("", "pytest -q py"),
    ("", "node_modules/.bin/tsc"),
    ("", "node_modules/.bin/vitest run"),
    ("--scratch target", "cargo test -q"),
];
const CLEAN: &str = "rm -rf _build dist target .pytest_cache py/__pycache__ node_modules/.vite";
const WHAT: &str = "A first run of pytest, tsc, vitest and cargo";

pub fn first_run(bench: &Bench, peers: &[Peer]) -> Result<()> {
    let repo = bench.dir.join("gates");
    write_sources(&repo)?;

    let modules = tools::npm("gate", &["typescript@5.9.3", "vite@6.4.1", "vitest@3.2.4"])?;
    project::run(Command::new("cp").arg("-a").arg(modules).arg(&repo))?;
    // The `cargo` on PATH may be rustup's, which finds no toolchain from a private home.
    let rust = project::output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let folders = format!("{}:{}/bin", tools::python()?.display(), rust.trim());
    let path = format!("export PATH={}:$PATH", shell_quote(&folders));

    let bare = GATE.map(|(_, command)| command).join(" && ");
    bench.output(
        &repo,
        &format!("{path}; git init -q; cargo generate-lockfile -q --offline"),
    )?;
    add_package(bench, &repo, &bare)?;

    let exec = GATE.map(|(flags, command)| format!("samrun exec {flags} -- {command}"));
    let exec = exec.join(" && ");
    let said = bench.output(&repo, &format!("{path}; exec 2>&1; {exec}"))?;
    ensure!(
        !said.contains("no pass is saved"),
        "a pass was lost: {said}"
    );

    let contender = |name: &str, script: &str, clear: &str| {
        let script = format!("{path}; exec 2>&1; {script}");
        Contender::new(name, &repo, &script).after(&format!("{CLEAN}\n{clear}"))
    };
    let mut contenders = vec![
        contender("The bare commands", &bare, ""),
        contender(WHAT, &exec, ""),
    ];
    for peer in peers {
        contenders.push(contender(
            &format!("{WHAT}, {}", peer.name),
            &peer.script,
            peer.clear,
        ));
    }

    let timed = bench.time_all(&contenders)?;
    bench.table.compare(&timed[1], &timed[0], Some(1.15));
    for peer in &timed[2..] {
        bench.table.compare(peer, &timed[0], None);
    }
    bench.table.compare(&timed[1], &timed[2], Some(1.0));
    Ok(())
}

/// The same modules and tests in each language.
fn write_sources(repo: &Path) -> Result<()> {
    let each = |line: fn(usize) -> String| (0..FUNCTIONS).map(line).collect::<String>();
    let python = each(|n| {
        format!("def test_{n}():\n    assert sum(range({n} + 1)) == {n} * ({n} + 1) / 2\n")
    });
    let typescript = each(|n| format!("export const add{n} = (a: number): number => a + {n};\n"));
    let checks = each(|n| format!("test('{n}', () => expect(all.add{n}(0)).toBe({n}));\n"));
    let rust = each(|n| {
        format!("#[test]\nfn add_{n}() {{ assert_eq!(Vec::from_iter(0..{n}).len(), {n}); }}\n")
    });

    let mut library = String::new();
    for n in 0..MODULES {
        let imports = format!(
            "import {{ expect, test }} from 'vitest';\nimport * as all from '../ts/m{n}';\n"
        );
        project::write(&repo.join(format!("py/test_m{n}.py")), &python)?;
        project::write(&repo.join(format!("ts/m{n}.ts")), &typescript)?;
        project::write(&repo.join(format!("test/m{n}.test.js")), imports + &checks)?;
        project::write(&repo.join(format!("src/m{n}.rs")), &rust)?;
        library += &format!("mod m{n};\n");
    }

    let settings = r#"{"compilerOptions": {"outDir": "dist", "types": []}, "include": ["ts"]}"#;
    let manifest = "[package]\nname = \"gates\"\nversion = \"1.0.0\"\nedition = \"2024\"\n";
    project::write(&repo.join("tsconfig.json"), settings)?;
    project::write(&repo.join("Cargo.toml"), manifest)?;
    project::write(&repo.join("src/lib.rs"), library)
}
