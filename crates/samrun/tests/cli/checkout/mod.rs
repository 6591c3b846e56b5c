//! `exec`, `checkout = true` and `run --repeat`.

mod command;
mod effects;
mod facts;
mod globs;
mod indirect;
mod machine;
mod property;
mod repeat;
mod results;
mod scenarios;
mod times;
mod unobserved;

use crate::common::{Ran, Sandbox, follow_guide};

/// Runs `samrun exec` with JSON output. The command is a script for `sh`.
fn exec(sandbox: &Sandbox, flags: &[&str], script: &str) -> Ran {
    let start = ["--format", "json", "exec"];
    sandbox.run(&[&start, flags, &["--", "sh", "-c", script]].concat())
}

/// The status of the one unit.
#[track_caller]
fn status(ran: &Ran) -> String {
    let units = ran.events("unit");
    assert_eq!(units.len(), 1, "{ran:?}");
    units[0]["status"].as_str().unwrap().to_owned()
}

/// After `setup`, the line passes and is then resumed. After `change` it runs again.
#[cfg(target_os = "linux")]
#[track_caller]
fn runs_again_after(setup: &str, line: &str, change: &str) {
    let repo = Sandbox::repo();
    repo.sh(setup);
    repo.try_sh(line).exits(0);
    repo.try_sh(line).exits(0).says("samrun: resumed");

    let ran = repo.try_sh(&format!("{change}\n{line}"));
    assert!(!ran.stderr.contains("samrun: resumed"), "{line}: {ran:?}");
}

/// The lines under the first of `checkpoint why`.
#[track_caller]
fn why(sandbox: &Sandbox, unit: &str) -> Vec<String> {
    let said = sandbox.run(&["checkpoint", "why", unit]).exits(0).stdout;
    let changes = said.lines().skip(1);
    changes.map(|line| line.trim().to_owned()).collect()
}

#[test]
fn the_reference_page_does_what_it_says() {
    follow_guide("docs/checkout.md")
        .says("samrun: resumed `build`: it passed on these files at ")
        .says("build would run: its inputs have changed since its last pass\n  environment: MODE added\n  files: src/app changed\n");
}
