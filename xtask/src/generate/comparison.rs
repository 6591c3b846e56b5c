//! Holds each recipe of `fixtures/recipes/` against every hazard, and tabulates what happened.

use crate::project;
use anyhow::{Result, ensure};
use serde_json::Value;
use std::path::Path;
use std::process::Command;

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

pub fn page(samrun: &Path) -> Result<String> {
    let root = tempfile::tempdir()?;
    let sources = RECIPES.map(|(name, _)| {
        (
            format!("fixtures/recipes/{name}.toml"),
            format!("scenarios/{name}.toml"),
        )
    });
    for (from, to) in sources
        .into_iter()
        .chain([("docs/appendix-b.md".into(), "docs/appendix-b.md".into())])
    {
        project::write(
            &root.path().join(to),
            std::fs::read(project::root().join(from))?,
        )?;
    }
    let ran = Command::new(samrun)
        .current_dir(root.path())
        .args(["run", "--format", "json"])
        .output()?;
    ensure!(
        ran.status.code() == Some(1),
        "the recipes did not run: {}",
        String::from_utf8_lossy(&ran.stderr)
    );
    let hazards = project::output(Command::new(samrun).current_dir(root.path()).args([
        "list",
        "--hazards",
        "--format",
        "json",
    ]))?;
    let (units, hazards) = (
        project::events(&String::from_utf8(ran.stdout)?, "unit")?,
        project::events(&hazards, "hazard")?,
    );
    let must_refuse = |unit: &Value| {
        hazards
            .iter()
            .any(|hazard| hazard["name"] == unit["hazard"] && hazard["tier"] == "T-3")
    };
    let loses = |unit: &Value| {
        unit["failure"]["differences"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|difference| difference["lost"] == true)
    };
    let (mut table, mut losses) = (String::new(), String::new());
    for (name, title) in RECIPES {
        let mut own: Vec<_> = units
            .iter()
            .filter(|unit| unit["scenario"] == format!("scenarios/{name}.toml"))
            .collect();
        own.sort_by_key(|unit| unit["hazard"].to_string());
        let count = |holds: &dyn Fn(&Value) -> bool| own.iter().filter(|unit| holds(unit)).count();
        ensure!(
            count(&|unit| unit["code"] == "setup.failed") == 0,
            "a hazard failed under {name}"
        );
        let counts = [
            count(&|unit| unit["recovery"] == "restored" && !must_refuse(unit)),
            count(&|unit| unit["recovery"] == "refused"),
            count(&|unit| {
                unit["code"] == "expect.failed"
                    || (unit["recovery"] == "restored" && must_refuse(unit))
            }),
            count(&|unit| unit["code"] == "step.failed"),
            count(&loses),
        ];
        table += &format!(
            "| {title} | {} |\n",
            counts.map(|count| count.to_string()).join(" | ")
        );
        let lossy: Vec<_> = own
            .iter()
            .filter(|unit| loses(unit))
            .filter_map(|unit| unit["hazard"].as_str())
            .collect();
        losses += &format!(
            "| {title} | {} |\n",
            if lossy.is_empty() {
                "none".into()
            } else {
                format!("`{}`", lossy.join("`, `"))
            }
        );
    }
    Ok(format!(
        "# Rollback recipes compared\n\n\
         Written by `cargo xtask generate`, which runs each scenario of `fixtures/recipes/` under all {} [hazards](hazards.md) \
         and judges by `same-as`. `scenarios/recipes/` shows each plain recipe's typical failure as a story.\n\n\
         | Recipe | Restored | Refused, nothing changed | Wrong, with exit 0 | Failed halfway | The user's work is lost |\n\
         |---|--:|--:|--:|--:|--:|\n{table}\n\
         The first four columns add up to all the hazards. Going back under a T-3 hazard, where a person must decide, counts as wrong, and so does a stash entry left behind. \
         Work is lost when bytes from before the phase end up neither on disk nor under a ref, whether the recipe destroyed them \
         or failed to bring back what the phase had.\n\n\
         | Recipe | Hazards under which work is lost |\n|---|---|\n{losses}",
        hazards.len()
    ))
}
