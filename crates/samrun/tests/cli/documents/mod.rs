//! Documents under `prove`: how they are found and read, and the keys that make a proof short.

mod finding;
mod keys;
mod shown;

use crate::common::{Ran, Sandbox};

/// A root that proves `R.md` with one scenario.
fn runbook(markdown: &str, scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("samrun.toml", "docs = [\"R.md\"]\n")
        .write("R.md", markdown)
        .write("scenarios/a.toml", scenario);
    sandbox
}

/// Each command of a JSON report, as `LINE STATUS`.
fn statuses(ran: &Ran) -> Vec<String> {
    let commands = ran.events("command").into_iter();
    commands
        .map(|command| {
            format!(
                "{} {}",
                command["line"],
                command["status"].as_str().unwrap()
            )
        })
        .collect()
}
