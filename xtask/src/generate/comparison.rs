//! Holds each recipe of `fixtures/recipes/` against every hazard, and tabulates what happened.

use crate::project;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Each recipe's file, and its name on the page.
const RECIPES: [(&str, &str); 7] = [
    ("soft-reset", "`git reset --soft HEAD~N`"),
    ("stash", "`git stash`"),
    ("soft-reset-stash", "A soft reset, then `git stash -u`"),
    (
        "hard-reset-clean",
        "`git reset --hard BASE`, then `git clean -fd`",
    ),
    (
        "spare-index",
        "A baseline made with `git add -A` in a spare index",
    ),
    ("appendix-b", "[Appendix B](appendix-b.md)"),
    ("samrun-phase", "[`samrun phase`](recovery.md)"),
];

/// How a recipe ended under one hazard. Each unit has exactly one, so a row adds up to all the hazards.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Restored,
    Refused,
    Reported,
    SilentlyWrong,
    FailedHalfway,
}

const COLUMNS: [Ending; 5] = [
    Ending::Restored,
    Ending::Refused,
    Ending::Reported,
    Ending::SilentlyWrong,
    Ending::FailedHalfway,
];

pub fn page(samrun: &Path) -> Result<String> {
    let root = tempfile::tempdir()?;
    let root = root.path();
    let units = run_recipes(samrun, root)?;

    let mut list = Command::new(samrun);
    list.current_dir(root)
        .args(["list", "--hazards", "--format", "json"]);
    let hazards = project::events(&project::output(&mut list)?, "hazard")?;

    let mut counts = String::new();
    let mut losses = String::new();
    for (name, title) in RECIPES {
        let scenario = format!("scenarios/{name}.toml");
        let mut endings = Vec::new();
        let mut lossy = Vec::new();

        for hazard in &hazards {
            let hazard_name = hazard["name"].as_str().context("a hazard has no name")?;
            let unit = units
                .iter()
                .find(|unit| unit["scenario"] == scenario && unit["hazard"] == hazard_name)
                .with_context(|| format!("{name} did not run under {hazard_name}"))?;

            endings.push(ending(unit, hazard, root)?);
            if differences(unit).any(|difference| difference["lost"] == true) {
                lossy.push(hazard_name);
            }
        }

        counts += &format!("| {title} |");
        for column in COLUMNS {
            let count = endings.iter().filter(|&&ending| ending == column).count();
            counts += &format!(" {count} |");
        }
        counts += &format!(" {} |\n", lossy.len());

        lossy.sort_unstable();
        if lossy.is_empty() {
            losses += &format!("| {title} | none |\n");
        } else {
            losses += &format!("| {title} | `{}` |\n", lossy.join("`, `"));
        }
    }

    let hazards = hazards.len();
    Ok(format!(
        "\
# Rollback recipes compared

A recipe is a way to undo an agent's failed work. Each was run under {hazards} [hazards](hazards.md), which are
awkward states of a repository, and the result was compared with the state before the agent began.
`cargo xtask generate` writes this page from the scenarios in `fixtures/recipes/`.

| Recipe | Restored | Refused | Reported | Wrong in silence | Failed halfway | Work is lost |
|---|--:|--:|--:|--:|--:|--:|
{counts}
| Column | Meaning |
|---|---|
| Restored | The state is exactly as before. |
| Refused | The recipe stopped with an error, and changed nothing. |
| Reported | It exited 0 and the state differs, but it named every path that does. |
| Wrong in silence | It exited 0 and left a difference unnamed, if only a stash entry, or it went back where [a person must decide](appendix-b.md#classify-the-failure). |
| Failed halfway | It stopped with an error after changing something. |
| Work is lost | Bytes from before are not on disk, and no ref, stash, index or pending autostash holds them, here or in a submodule. A reflog does not count. The recipe destroyed them, or could not bring back what the agent had. The other five columns add up to {hazards}. |

| Recipe | Hazards under which work is lost |
|---|---|
{losses}"
    ))
}

/// Makes `root` a root that holds only the recipes, runs them, and returns the `unit` events.
fn run_recipes(samrun: &Path, root: &Path) -> Result<Vec<Value>> {
    let copy = |from: &str, to: &str| {
        let text = fs::read(project::root().join(from));
        let text = text.with_context(|| format!("cannot read {from}"))?;
        project::write(&root.join(to), text)
    };
    copy("docs/appendix-b.md", "docs/appendix-b.md")?;
    project::write(&root.join("samrun.toml"), "confine = 'if-possible'\n")?;
    for (name, _) in RECIPES {
        copy(
            &format!("fixtures/recipes/{name}.toml"),
            &format!("scenarios/{name}.toml"),
        )?;
    }

    // Most recipes are wrong somewhere, so the run must fail.
    let ran = Command::new(samrun)
        .current_dir(root)
        .args(["run", "--format", "json"])
        .output()?;
    ensure!(
        ran.status.code() == Some(1),
        "the recipes did not run: {}",
        String::from_utf8_lossy(&ran.stderr)
    );
    project::events(&String::from_utf8(ran.stdout)?, "unit")
}

fn ending(unit: &Value, hazard: &Value, root: &Path) -> Result<Ending> {
    let must_refuse = hazard["tier"] == "T-3";

    Ok(match (unit["recovery"].as_str(), unit["code"].as_str()) {
        (Some("refused"), _) => Ending::Refused,
        (_, Some("step.failed")) => Ending::FailedHalfway,
        (Some("restored"), _) | (_, Some("expect.failed")) if must_refuse => Ending::SilentlyWrong,
        (Some("restored"), _) => Ending::Restored,
        (_, Some("expect.failed")) if names_every_difference(unit, root)? => Ending::Reported,
        (_, Some("expect.failed")) => Ending::SilentlyWrong,
        _ => bail!("{} ended with {}", unit["name"], unit["code"]),
    })
}

/// Whether the recipe printed each path that differs, in the appendix's words. It names a new folder
/// without its contents.
fn names_every_difference(unit: &Value, root: &Path) -> Result<bool> {
    let log = unit["log"].as_str().context("a failed unit has no log")?;
    let log = fs::read(root.join(log)).with_context(|| format!("cannot read {log}"))?;
    let log = String::from_utf8_lossy(&log);

    let is_named = |path: &str| {
        log.lines().any(|line| {
            let new = line.strip_prefix("Left in place: ");
            line.strip_prefix("Not restored: ") == Some(path)
                || new.is_some_and(|new| Path::new(path).starts_with(new))
        })
    };
    Ok(differences(unit).all(|difference| difference["path"].as_str().is_some_and(is_named)))
}

fn differences(unit: &Value) -> impl Iterator<Item = &Value> {
    let differences = unit["failure"]["differences"].as_array();
    differences.into_iter().flatten()
}
