//! The files under `docs/` that are made from samrun's own output.

mod comparison;
mod reference;

use crate::project;
use anyhow::{Result, ensure};
use std::process::Command;

pub fn run(check: bool) -> Result<()> {
    let samrun = project::samrun()?;
    let ask = |args: &[&str]| project::output(Command::new(&samrun).args(args));
    let files = [
        ("docs/schemas/scenario.json", ask(&["schema", "scenario"])?),
        ("docs/schemas/config.json", ask(&["schema", "config"])?),
        (
            "docs/schemas/rollback-packet.json",
            ask(&["schema", "packet"])?,
        ),
        ("docs/reference.md", reference::page(&ask)?),
        ("docs/comparison.md", comparison::page(&samrun)?),
    ];

    for (name, text) in files {
        let file = project::root().join(name);
        if check {
            ensure!(
                std::fs::read_to_string(&file).is_ok_and(|old| old == text),
                "{name} is stale; run `cargo xtask generate`"
            );
        } else {
            project::write(&file, text)?;
        }
    }
    Ok(())
}
