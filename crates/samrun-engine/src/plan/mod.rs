//! From scenario files to units. All bad input is found here, before anything runs.

pub(crate) mod files;
pub mod hazards;
pub(crate) mod paste;
mod spec;
pub mod toolchain;

pub use paste::Doc;
pub use spec::{Loader, Spec};
pub use toolchain::Toolchain;

use rayon::prelude::*;
use samrun_core::error::Cannot;
use samrun_core::event::Excepted;
use samrun_core::hazard::{Hazard, Refusal, check_names};
use samrun_core::identity::{Identity, hash_value};
use samrun_core::text::{one_line, suggest};
use samrun_core::value::{At, Names};
use samrun_core::{Error, Result};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub const UNIT_LIMIT: usize = 1_000_000;

/// One runnable instance of a scenario, under one git.
#[derive(Clone, Debug)]
pub struct Unit {
    pub name: String,
    pub spec: Arc<Spec>,
    pub hazard: Option<Arc<Hazard>>,
    pub toolchain: Arc<Toolchain>,
    pub identity: String,
    pub(crate) matrix: Vec<(String, String)>,
    pub(crate) refusal: Refusal,
}

impl Unit {
    pub(crate) fn parts(&self) -> Identity {
        let mut parts = self.spec.identity.clone();
        parts.add_group("toolchain", &self.toolchain.identity);
        if !self.matrix.is_empty() {
            parts.add("matrix", hash_value(&self.matrix));
        }
        if let Some(hazard) = &self.hazard {
            parts.add("hazard", hash_value(&(hazard, self.refusal)));
        }
        parts
    }

    pub fn uses(&self, doc: &Doc) -> bool {
        self.spec
            .pastes
            .values()
            .any(|paste| paste.doc.name == doc.name)
    }

    /// Which of `count` partitions holds the unit, from 1. It depends on the name alone.
    pub fn partition(&self, count: u64) -> u64 {
        let [a, b, c, d, ..] = *blake3::hash(self.name.as_bytes()).as_bytes();
        u64::from(u32::from_le_bytes([a, b, c, d])) % count + 1
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    pub units: Vec<Unit>,
    pub excepted: Vec<Excepted>,
}

/// A scenario's name, what it holds, and the hazards that it runs under.
struct Family {
    name: String,
    spec: Arc<Spec>,
    hazards: Vec<Option<Arc<Hazard>>>,
}

impl Plan {
    /// The units that match any of the filters; with none, all of them.
    pub fn load(
        loader: &Loader,
        toolchains: &[Arc<Toolchain>],
        filters: &[String],
        exact: bool,
    ) -> Result<Self> {
        let fits = |unit: &Unit, filter: &String| {
            if exact {
                unit.name == *filter
            } else {
                unit.name.contains(filter)
            }
        };
        let select = |mut plan: Self| {
            plan.units.retain(|unit| {
                filters.is_empty() || filters.iter().any(|filter| fits(unit, filter))
            });
            plan.trim_excepted();
            plan
        };
        let unmatched = |plan: &Self| {
            filters
                .iter()
                .find(|filter| !plan.units.iter().any(|unit| fits(unit, filter)))
        };
        // An exact name tells which files can hold it, so a large root costs no more than a small one.
        if exact && !filters.is_empty() {
            let mut files: Vec<_> = filters
                .iter()
                .flat_map(|name| possible_files(name))
                .collect();
            files.retain(|file| loader.root.dir.join(file).is_file());
            files.sort();
            files.dedup();
            let plan = Self::of(loader, toolchains, &files)?;
            if unmatched(&plan).is_none() {
                return Ok(select(plan));
            }
        }
        let plan = Self::of(loader, toolchains, &scenario_files(loader)?)?;
        match unmatched(&plan) {
            Some(filter) => Err(
                Error::input(format!("no unit matches `{filter}`")).hint(suggest(
                    filter,
                    plan.units.iter().map(|unit| unit.name.as_str()),
                )),
            ),
            None => Ok(select(plan)),
        }
    }

    /// Drops the exceptions of scenarios that no longer have a unit here.
    pub fn trim_excepted(&mut self) {
        self.excepted.retain(|left| {
            self.units
                .iter()
                .any(|unit| unit.spec.source.file == left.scenario)
        });
    }

    fn of(loader: &Loader, toolchains: &[Arc<Toolchain>], files: &[String]) -> Result<Self> {
        let families: Vec<_> = files
            .par_iter()
            .with_min_len(16)
            .map(|file| Family::load(loader, file))
            .collect();
        let families: Vec<_> = families.into_iter().collect::<Result<_>>()?;
        let mut total: usize = 0;
        for family in &families {
            total = total.saturating_add(family.size().saturating_mul(toolchains.len()));
            if total > UNIT_LIMIT {
                let source = &family.spec.source;
                let offset = family
                    .spec
                    .scenario
                    .matrix
                    .values()
                    .map(|values| values.offset)
                    .min();
                let error = source.error(
                    offset.unwrap_or(0),
                    "the run is over the limit of 1,000,000 units",
                );
                return Err(error.hint("make the matrix smaller"));
            }
        }
        let units: Vec<_> = families
            .par_iter()
            .with_min_len(16)
            .flat_map_iter(|family| family.units(toolchains))
            .collect();
        let mut seen = HashMap::with_capacity(units.len());
        for unit in units.iter().filter(|unit| unit.toolchain.number == 0) {
            if let Some(first) = seen.insert(&unit.name, &unit.spec.source.file) {
                let error = unit.spec.source.error(
                    0,
                    format!(
                        "two units are named `{}`; the other is from {first}",
                        unit.name
                    ),
                );
                return Err(error.hint("rename a file, or a value of the matrix"));
            }
        }
        let excepted = families.iter().flat_map(|family| {
            family
                .spec
                .scenario
                .except_hazards
                .iter()
                .map(|(hazard, reason)| Excepted {
                    scenario: family.spec.source.file.clone(),
                    hazard: hazard.clone(),
                    reason: reason.value.clone(),
                })
        });
        Ok(Self {
            excepted: excepted.collect(),
            units,
        })
    }
}

fn possible_files(name: &str) -> Vec<String> {
    let parts: Vec<_> = name.split("::").collect();
    let files =
        (1..=parts.len()).map(|length| format!("scenarios/{}.toml", parts[..length].join("/")));
    files
        .filter(|file| samrun_core::validate::stays_inside(Path::new(file)))
        .collect()
}

fn scenario_files(loader: &Loader) -> Result<Vec<String>> {
    let root = &loader.root.dir;
    if !root.join("scenarios").exists() {
        return Ok(Vec::new());
    }
    // Editors leave hidden files, and some of those are links to nowhere.
    let hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let entries = walkdir::WalkDir::new(root.join("scenarios"))
        .follow_links(true)
        .into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| !hidden(entry.path())) {
        let entry = match entry {
            Err(error) if error.path().is_some_and(hidden) => continue,
            entry => entry
                .cannot("list", "scenarios")
                .map_err(Error::into_input)?,
        };
        if !entry.file_type().is_dir()
            && entry
                .path()
                .extension()
                .is_some_and(|kind| kind.eq_ignore_ascii_case("toml"))
        {
            let file = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let unnamed = || {
                Error::input("the file's name is not UTF-8")
                    .in_file(file.display())
                    .hint("rename it")
            };
            files.push(file.to_str().ok_or_else(unnamed)?.to_owned());
        }
    }
    files.sort_unstable();
    Ok(files)
}

impl Family {
    fn load(loader: &Loader, file: &str) -> Result<Self> {
        let spec = Arc::new(loader.spec(loader.root.source(file)?, true)?);
        let name = file["scenarios/".len()..file.len() - ".toml".len()].replace('/', "::");
        let (scenario, source) = (&spec.scenario, &spec.source);
        let Some(wanted) = &scenario.hazards else {
            return Ok(Self {
                name,
                spec,
                hazards: vec![None],
            });
        };
        let library = loader.hazards()?;
        let excepted = scenario.except_hazards.iter().map(|(name, reason)| At {
            value: Names(vec![name.clone()]),
            offset: reason.offset,
        });
        let excepted: Vec<_> = excepted.collect();
        for names in [wanted, &scenario.refuses, &scenario.may_refuse]
            .into_iter()
            .chain(&excepted)
        {
            check_names(names, &library, source)?;
        }
        let runs = |hazard: &&Arc<Hazard>| {
            hazard.is_among(wanted) && !excepted.iter().any(|names| hazard.is_among(names))
        };
        let hazards: Vec<_> = library.values().filter(runs).cloned().map(Some).collect();
        if hazards.is_empty() {
            return Err(source
                .error(wanted.offset, "no hazard is left to run")
                .hint("name one that `except-hazards` does not"));
        }
        Ok(Self {
            name,
            spec,
            hazards,
        })
    }

    fn size(&self) -> usize {
        self.spec
            .scenario
            .matrix
            .values()
            .fold(self.hazards.len(), |size, values| {
                size.saturating_mul(values.len())
            })
    }

    fn units(&self, toolchains: &[Arc<Toolchain>]) -> Vec<Unit> {
        let scenario = &self.spec.scenario;
        let mut units = Vec::new();
        for matrix in combinations(&self.spec) {
            for hazard in &self.hazards {
                let values = matrix
                    .iter()
                    .map(|(_, value)| value)
                    .chain(hazard.iter().map(|hazard| &hazard.name));
                let name =
                    one_line(&values.fold(self.name.clone(), |name, value| name + "::" + value));
                let refusal = match hazard {
                    Some(hazard) if hazard.is_among(&scenario.refuses) => Refusal::Required,
                    Some(hazard) if hazard.is_among(&scenario.may_refuse) => Refusal::Allowed,
                    _ => Refusal::Forbidden,
                };
                units.extend(toolchains.iter().map(|toolchain| {
                    let (spec, toolchain) = (self.spec.clone(), toolchain.clone());
                    let mut unit = Unit {
                        name: name.clone(),
                        spec,
                        hazard: hazard.clone(),
                        toolchain,
                        identity: String::new(),
                        matrix: matrix.clone(),
                        refusal,
                    };
                    unit.identity = unit.parts().hex(&unit.name);
                    unit
                }));
            }
        }
        units
    }
}

/// Every combination of the matrix, with the variables in the order of the file.
fn combinations(spec: &Spec) -> Vec<Vec<(String, String)>> {
    let mut variables: Vec<_> = spec.scenario.matrix.iter().collect();
    variables.sort_by_key(|(_, values)| values.offset);
    variables
        .into_iter()
        .fold(vec![Vec::new()], |earlier, (name, values)| {
            let longer = earlier.iter().flat_map(|start: &Vec<_>| {
                values.iter().map(move |value| {
                    [start.as_slice(), &[(name.clone(), value.0.clone())]].concat()
                })
            });
            longer.collect()
        })
}
