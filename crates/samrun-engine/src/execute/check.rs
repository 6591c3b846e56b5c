//! Runs the `check` of `[expect]`, and finds out whether this run of it tested anything.

use super::evidence::Assertion;
use super::{Flow, Observations, setup};
use samrun_core::error::Cannot;
use samrun_core::policy::EXPECT_FAILED;
use samrun_core::text::{MIB, shell_quote};
use samrun_doc::script::Script;
use samrun_sys::durable::read_limited;
use samrun_unit::load::Origin;
use samrun_unit::missing;
use samrun_unit::runner::Runner;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

pub(super) fn run(
    check: &str,
    origin: &Origin,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    let folder = runner.shell.scratch.join("check-notes");
    // An earlier attempt may have left one.
    let _ = fs::remove_dir_all(&folder);
    let script = Script::parse(check);
    let as_run = script.with_probes(&shell_quote(&folder.to_string_lossy()));
    if as_run != check {
        fs::create_dir_all(&folder).cannot("create", &folder)?;
    }

    let ran = setup::must_succeed("check", check, &as_run, origin, EXPECT_FAILED, runner, seen)?;
    if !script.can_fail() {
        return Ok(());
    }

    let output = missing::output_about_files(&ran, &runner.log)?;
    match script.why_vacuous(&notes(&folder), &output) {
        Some(why) => {
            for call in &mut seen.calls {
                call.vacuous_check = Some(why.clone());
            }
        }
        None => seen.assertions.push(Assertion {
            covers: 0..seen.calls.len(),
        }),
    }
    Ok(())
}

/// What each probe wrote, by its offset. A script with no probe has no folder.
fn notes(folder: &Path) -> BTreeMap<usize, String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let notes = entries.filter_map(|entry| {
        let offset = entry.file_name().to_str()?.parse().ok()?;
        let note = read_limited(&entry.path(), 16 * MIB).ok()?;
        Some((offset, String::from_utf8_lossy(&note).into_owned()))
    });
    notes.collect()
}
