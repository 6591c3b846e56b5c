//! What `samrun exec` adds to a command in a large repository, beside turbo where that is installed.

use super::{Bench, Contender, large};
use crate::project;
use anyhow::{Result, ensure};
use std::path::Path;

const EXEC: &str = "exec samrun exec -- true 2>/dev/null";
/// With nothing that would go to the network.
const TURBO: &str = "TURBO_TELEMETRY_DISABLED=1 TURBO_NO_UPDATE_NOTIFIER=1 turbo run gate 2>&1";

pub fn resumed(bench: &Bench) -> Result<()> {
    let repo = large::make(bench)?;
    let turbo = turbo(bench, &repo)?;
    let contender = |name: &str, script: &str| Contender::new(name, &repo, script);

    // A clone has no `_build/`, and that is all that samrun keeps there.
    let [first, cat] = bench.time([
        contender("The first `exec` in a fresh clone, 50,000 files", EXEC).after("rm -rf _build"),
        contender(
            "`cat` of the tracked files",
            "git ls-files -z | xargs -0 cat",
        ),
    ])?;

    let said = bench.output(&repo, "samrun exec -- true 2>&1")?;
    ensure!(said.contains("resumed"), "`exec` did not resume: {said}");

    let mut contenders = vec![
        contender("`git status`", "exec git status"),
        contender("A resumed `exec`, 50,000 files", EXEC),
    ];
    contenders.extend(turbo);
    let timed = bench.time_all(&contenders)?;

    bench.table.compare(&timed[1], &timed[0], Some(1.5));
    for peer in &timed[2..] {
        bench.table.compare(peer, &timed[0], None);
    }
    bench.table.compare(&first, &cat, Some(1.0));
    Ok(())
}

/// Makes the repository a package whose one task turbo has in its cache.
fn turbo(bench: &Bench, repo: &Path) -> Result<Option<Contender>> {
    if project::find("turbo").is_none() {
        eprintln!("turbo is not on PATH, so it was skipped");
        return Ok(None);
    }

    let files = [
        (
            "package.json",
            r#"{"name": "large", "packageManager": "npm@10.0.0", "scripts": {"gate": "true"}}"#,
        ),
        (
            "package-lock.json",
            r#"{"name": "large", "lockfileVersion": 3, "packages": {"": {"name": "large"}}}"#,
        ),
        ("turbo.json", r#"{"tasks": {"gate": {}}}"#),
        (".gitignore", "build/\n.turbo/\n"),
    ];
    for (name, text) in files {
        project::write(&repo.join(name), text)?;
    }

    let commit = "git add .; git -c gc.auto=0 -c maintenance.auto=false commit -qm turbo";
    let setup = format!("{commit}; sleep 2; git status; {TURBO}; {TURBO}");
    let said = bench.output(repo, &setup)?;
    ensure!(said.contains("cache hit"), "turbo had no hit: {said}");

    let version = bench.output(repo, "turbo --version")?;
    let name = format!("A hit of turbo {}", version.trim());
    Ok(Some(Contender::new(&name, repo, TURBO)))
}
