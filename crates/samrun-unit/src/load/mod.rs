//! From scenario files to units. All bad input is found here, before anything runs.

mod checkout;
mod command_line;
mod confinement;
pub mod document;
pub mod files;
pub mod hazards;
pub(crate) mod lint;
mod loader;
mod origin;
pub mod paste;
mod select;
mod shown;
mod spec;
pub mod step;
mod tool;
pub mod toolchain;
mod unit;

pub use checkout::{ENVIRONMENT, InCheckout};
pub use command_line::{CommandLine, Word};
pub use document::{CommandId, Doc};
pub use loader::Loader;
pub use origin::Origin;
pub use spec::Spec;
pub use toolchain::Toolchain;
pub use unit::Unit;

use rayon::prelude::*;
use samrun_core::error::Cannot;
use samrun_core::event::Excepted;
use samrun_core::text::suggest;
use samrun_core::validate::stays_inside;
use samrun_core::{Error, Result};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use unit::ScenarioFile;

pub const UNIT_LIMIT: usize = 1_000_000;
/// The least number of scenario files that is worth another thread.
const FILES_PER_THREAD: usize = 16;

/// The units of a run.
#[derive(Debug, Default)]
pub struct Plan {
    pub units: Vec<Unit>,
    pub excepted: Vec<Excepted>,
}

impl Plan {
    /// The units that match any of the filters; with none, all of them.
    pub fn load(
        loader: &Loader,
        toolchains: &[Arc<Toolchain>],
        filters: &[String],
        exact: bool,
    ) -> Result<Self> {
        // An exact name tells which files can hold it, so a large root costs no more than a small one.
        if exact && !filters.is_empty() {
            let files = files_that_may_hold(filters, &loader.root.dir);
            if let Ok(plan) = Self::of(loader, toolchains, &files)?.select(filters, exact) {
                return Ok(plan);
            }
        }

        let files = scenario_files(&loader.root.dir)?;
        Self::of(loader, toolchains, &files)?.select(filters, exact)
    }

    /// Has each unit run `times` times, with no checkpoint.
    pub fn repeat(&mut self, times: u32) -> Result<()> {
        if self.units.len().saturating_mul(times as usize) > UNIT_LIMIT {
            let error = Error::input("the run is over the limit of 1,000,000 units");
            return Err(error.hint("repeat fewer units, or fewer times"));
        }

        let once = std::mem::take(&mut self.units);
        for number in 1..=times {
            let repeated = once.iter().map(|unit| unit.repeated(number));
            self.units.extend(repeated);
        }
        Ok(())
    }

    /// Drops the exceptions of scenarios that no longer have a unit here.
    pub fn trim_excepted(&mut self) {
        let has_unit = |file: &str| self.units.iter().any(|unit| unit.spec.source.file == file);
        self.excepted
            .retain(|excepted| has_unit(&excepted.scenario));
    }

    /// What the scenarios warn of, each thing once.
    pub fn warnings(&self) -> BTreeSet<&String> {
        self.units
            .iter()
            .flat_map(|unit| &unit.spec.warnings)
            .collect()
    }

    fn of(loader: &Loader, toolchains: &[Arc<Toolchain>], files: &[String]) -> Result<Self> {
        let loaded: Vec<_> = files
            .par_iter()
            .with_min_len(FILES_PER_THREAD)
            .map(|file| ScenarioFile::load(loader, file))
            .collect();
        // Not collected as a result at once, so that the error is always the first file's.
        let scenarios: Vec<_> = loaded.into_iter().collect::<Result<_>>()?;
        check_size(&scenarios, toolchains.len())?;

        let units: Vec<_> = scenarios
            .par_iter()
            .with_min_len(FILES_PER_THREAD)
            .flat_map_iter(|scenario| scenario.units(toolchains))
            .collect();
        check_names_differ(&units)?;

        let mut excepted = Vec::new();
        for ScenarioFile { spec, .. } in &scenarios {
            for (hazard, reason) in &spec.scenario.except_hazards {
                excepted.push(Excepted {
                    scenario: spec.source.file.clone(),
                    hazard: hazard.clone(),
                    reason: reason.value.clone(),
                });
            }
        }
        Ok(Self { units, excepted })
    }

    /// Fails on a filter that matches no unit.
    fn select(mut self, filters: &[String], exact: bool) -> Result<Self> {
        let matches = |unit: &Unit, filter: &String| {
            if exact {
                unit.name == *filter
            } else {
                unit.name.contains(filter)
            }
        };

        for filter in filters {
            if !self.units.iter().any(|unit| matches(unit, filter)) {
                let names = self.units.iter().map(|unit| unit.name.as_str());
                let error = Error::input(format!("no unit matches `{filter}`"));
                return Err(error.hint(suggest(filter, names)));
            }
        }

        if !filters.is_empty() {
            self.units
                .retain(|unit| filters.iter().any(|filter| matches(unit, filter)));
            self.trim_excepted();
        }
        Ok(self)
    }
}

fn check_size(scenarios: &[ScenarioFile], gits: usize) -> Result<()> {
    let mut total: usize = 0;
    for scenario in scenarios {
        total = total.saturating_add(scenario.size().saturating_mul(gits));
        if total > UNIT_LIMIT {
            let spec = &scenario.spec;
            let offsets = spec.scenario.matrix.values().map(|values| values.offset);
            let origin = spec.origin(offsets.min().unwrap_or(0));
            let error = origin.error("the run is over the limit of 1,000,000 units");
            return Err(error.hint("make the matrix smaller"));
        }
    }
    Ok(())
}

fn check_names_differ(units: &[Unit]) -> Result<()> {
    let mut files = HashMap::with_capacity(units.len());
    for unit in units
        .iter()
        .filter(|unit| unit.toolchain.programs.number == 0)
    {
        let name = &unit.name;
        if let Some(first) = files.insert(name, &unit.spec.source.file) {
            let message = format!("two units are named `{name}`; the other is from {first}");
            let error = unit.spec.source.error(0, message);
            return Err(error.hint("rename a file, or a value of the matrix"));
        }
    }
    Ok(())
}

/// The unit `a::b::c` can only come from `a.toml`, `a/b.toml` or `a/b/c.toml`.
fn files_that_may_hold(names: &[String], root: &Path) -> Vec<String> {
    let mut files = BTreeSet::new();
    for name in names {
        let parts: Vec<_> = name.split("::").collect();
        for length in 1..=parts.len() {
            let file = format!("scenarios/{}.toml", parts[..length].join("/"));
            if stays_inside(Path::new(&file)) && root.join(&file).is_file() {
                files.insert(file);
            }
        }
    }
    files.into_iter().collect()
}

fn scenario_files(root: &Path) -> Result<Vec<String>> {
    let folder = root.join("scenarios");
    if !folder.exists() {
        return Ok(Vec::new());
    }

    // Editors leave hidden files, and some of those are links to nowhere.
    let is_hidden = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b".")
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).into_iter();

    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| !is_hidden(entry.path())) {
        let entry = match entry {
            Err(error) if error.path().is_some_and(is_hidden) => continue,
            entry => entry
                .cannot("list", "scenarios")
                .map_err(Error::into_input)?,
        };
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_dir() || !extension.eq_ignore_ascii_case("toml") {
            continue;
        }

        let file = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let Some(name) = file.to_str() else {
            let error = Error::input("the file's name is not UTF-8").in_file(file.display());
            return Err(error.hint("rename it"));
        };
        files.push(name.to_owned());
    }
    files.sort_unstable();
    Ok(files)
}
