//! Decides whether a scenario's units are confined, and what they may reach.

use crate::root::Root;
use samrun_core::Result;
use samrun_core::scenario::Scenario;
use samrun_core::source::Source;
use samrun_core::value::Confine;
use samrun_sys::process::{Confinement, can_confine};
use std::path::PathBuf;

/// `None` if the units run unconfined.
///
/// `scenario` has none of the defaults of `samrun.toml`, so that an error can name the right file.
pub(super) fn of(
    root: &Root,
    scenario: &Scenario,
    source: &Source,
    warnings: &mut Vec<String>,
) -> Result<Option<Confinement>> {
    let setting = match (&scenario.confine, &root.config.confine) {
        (Some(key), _) => Some((key, source)),
        (None, Some(key)) => Some((key, &root.config_source)),
        (None, None) => None,
    };
    let first_doc = scenario.step.iter().find_map(|step| step.doc.as_ref());

    match (setting, first_doc) {
        (None, None) => return Ok(None),
        (Some((key, _)), _) if key.value == Confine::Off => return Ok(None),
        (Some((key, _)), _) if key.value == Confine::IfPossible => {
            if let Err(why) = can_confine() {
                warnings.push(format!(
                    "units run unconfined, since this system cannot confine them: {why}"
                ));
                return Ok(None);
            }
        }
        (Some((key, its_source)), _) => can_confine().map_err(|why| {
            let error = its_source.error(key.offset, format!("this system cannot confine: {why}"));
            error.hint("write `confine = \"if-possible\"` to run unconfined here")
        })?,
        // A document is written for a real machine, and may name real paths.
        (None, Some(doc)) => can_confine().map_err(|why| {
            let message = format!(
                "a unit that pastes a document must be confined, and this system cannot confine: {why}"
            );
            source.error(doc.offset, message).hint(
                "if you trust the document with your real files, add `confine = \"if-possible\"` to samrun.toml",
            )
        })?,
    }

    Ok(Some(Confinement {
        writable: writable_paths(root, scenario, source)?,
        network: scenario.network.or(root.config.network).unwrap_or(false),
    }))
}

fn writable_paths(root: &Root, scenario: &Scenario, source: &Source) -> Result<Vec<PathBuf>> {
    let lists = [
        (&scenario.writable, source),
        (&root.config.writable, &root.config_source),
    ];

    let mut writable = Vec::new();
    for (paths, source) in lists {
        for path in paths {
            let full = root.dir.join(&path.value);
            if full.exists() {
                writable.push(full);
            } else if !root.is_from_bundle() {
                let message = format!("the writable path `{}` does not exist", path.value);
                let error = source.error(path.offset, message);
                return Err(error.hint("create it, or name the folder that will hold it"));
            }
        }
    }
    Ok(writable)
}
