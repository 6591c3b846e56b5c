//! The bundle of a unit: all that its failure needs to be replayed anywhere.
//!
//! ```text
//! manifest.json   the unit, the versions, the documents, the `pass-env` values and what is missing
//! root/           the scenario, samrun.toml, fixture, inputs and hazard
//! attempts/N/     the repository and its siblings, as failed attempt N left them
//! log             the complete output
//! ```
//!
//! A unit in the checkout has no `attempts/`, and in its place:
//!
//! ```text
//! changed/, removed   how the checkout differed from its commit after the last attempt
//! files               the path and the hash of each file before the first
//! ```

mod project;

use super::archive::{Archive, MANIFEST, VERSION, not_a_bundle};
use super::arguments::{self, ArgumentMask};
use super::masking::Masked;
use super::uncommitted::{self, Uncommitted};
use crate::execute::Outcome;
use crate::recording::{Recorded, Recording};
use project::ProjectFiles;
use samrun_core::Result;
use samrun_core::event::{Failure, TestRow, UnitReport};
use samrun_core::text::count;
use samrun_sys::tree::Node;
use samrun_unit::load::{CommandLine, Unit};
use samrun_unit::privacy::Privacy;
use samrun_unit::root::Root;
use samrun_unit::runner::Runner;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A unit in a private copy needs nothing of a later format, so every release can open its bundle.
const FIRST_VERSION: u64 = 1;
/// The `kind` of the others.
pub(super) const CHECKOUT: &str = "checkout";
pub(super) const FILE_LIST: &str = "files";

/// What a bundle says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    pub unit: String,
    pub samrun: String,
    /// The versions of git and bash, and the hash of samrun's source.
    pub toolchain: BTreeMap<String, String>,
    /// By the path that the scenario writes.
    pub docs: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    /// Where the recordings were made.
    pub work: PathBuf,
    pub attempts: Vec<Recorded>,
    /// The project files that were left out, each with the reason.
    #[serde(default)]
    pub withheld: Vec<String>,
    /// The archive fills this in.
    #[serde(default)]
    pub masked: Vec<Masked>,
    pub failure: Option<Failure>,
    /// For a unit that names its test runner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestRow>,
    /// The selection of the tests that failed, if nothing else did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_alone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<CheckoutFacts>,
}

/// What the manifest says of a unit that ran in the user's checkout.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CheckoutFacts {
    /// HEAD's; `None` before the first commit.
    pub commit: Option<String>,
    /// For `samrun exec`.
    pub command_line: Option<CommandLine>,
    /// The masks in its arguments. The first release did not list them.
    #[serde(default)]
    pub masks: Option<Vec<ArgumentMask>>,
    /// The uncommitted files that were left out, each with the reason.
    pub omitted: Vec<String>,
}

impl Manifest {
    pub(super) fn of(archive: &Archive) -> Result<Self> {
        let manifest: Self = archive.manifest()?;
        if let Some(checkout) = &manifest.checkout {
            uncommitted::check(checkout.commit.as_deref(), &archive.tree)?;
            return Ok(manifest);
        }

        // It is replaced wherever a recording names it, and an empty name is found everywhere.
        if !manifest.work.is_absolute() || manifest.work.file_name().is_none() {
            return Err(not_a_bundle("it does not say where it was recorded"));
        }
        Ok(manifest)
    }

    /// What a replay must say of the project files that the bundle lacks.
    pub fn withheld_warnings(&self) -> Vec<String> {
        const NAMED: usize = 10;
        let mut warnings: Vec<String> = self
            .withheld
            .iter()
            .take(NAMED)
            .map(|what| format!("missing from the bundle: {what}"))
            .collect();

        if self.withheld.len() > NAMED {
            let more = count(self.withheld.len() - NAMED, "more file");
            warnings.push(format!(
                "missing from the bundle: {more}; see its {MANIFEST}"
            ));
        }
        warnings
    }
}

/// Writes the bundle of a unit that has just run in the folder `work`.
pub(crate) fn write(
    path: &Path,
    (root, privacy): (&Root, &Privacy),
    unit: &Unit,
    work: &Path,
    outcome: &Outcome,
    runner: &mut Runner,
    report: &UnitReport,
) -> Result<()> {
    let passed = unit.spec.passed.iter();
    let mut manifest = Manifest {
        version: FIRST_VERSION,
        kind: None,
        unit: unit.name.clone(),
        samrun: samrun_core::VERSION.into(),
        toolchain: unit.toolchain.identity.listing.clone(),
        docs: BTreeMap::new(),
        env: passed
            .map(|(name, value)| (name.clone(), value.to_string_lossy().into_owned()))
            .collect(),
        work: work.to_owned(),
        attempts: Vec::new(),
        withheld: Vec::new(),
        masked: Vec::new(),
        failure: report.failure.clone(),
        tests: report.tests.clone(),
        failed_alone: outcome.failed_alone.clone(),
        checkout: None,
    };
    let mut nodes = Vec::new();
    let mut redactor = match &unit.spec.checkout {
        Some(in_checkout) => privacy.redactor_after_run_in(&in_checkout.checkout.repo)?,
        None => privacy.redactor(),
    };

    // A command of `exec` has no scenario's file, and no root.
    if unit.spec.command_line().is_none() {
        let project = ProjectFiles::of(root, unit, privacy)?;
        for node in &project.private {
            redactor = redactor.with_private(&node.path, &node.bytes);
        }
        let documents = project.documents.values().map(String::as_bytes);
        for bytes in project
            .kept
            .0
            .iter()
            .map(|node| &*node.bytes)
            .chain(documents)
        {
            redactor = redactor.with_public(bytes);
        }

        nodes.extend(project.kept.nested_in(Path::new("root")));
        for (number, recording) in (1..).zip(&outcome.recordings) {
            let Recording { tree, facts } = recording.without_private(&redactor, runner)?;
            nodes.extend(tree.nested_in(Path::new(&format!("attempts/{number}"))));
            manifest.attempts.push(facts);
        }
        manifest.docs = project.documents;
        manifest.withheld = project.withheld;
    }

    if let Some((in_checkout, files)) = unit.spec.checkout.as_ref().zip(unit.files.as_ref()) {
        let uncommitted = Uncommitted::read(
            &in_checkout.checkout,
            privacy,
            &redactor,
            &runner.shell.scratch,
        )?;
        nodes.extend(uncommitted.nodes);
        nodes.push(Node::file(FILE_LIST, files.as_bytes()));

        let line = unit.spec.command_line();
        let (command_line, masks) = line.map(|line| arguments::mask(line, &redactor)).unzip();

        manifest.version = VERSION;
        // The user's own folder is nobody else's business.
        manifest.work.clear();
        manifest.kind = Some(CHECKOUT.into());
        manifest.checkout = Some(CheckoutFacts {
            commit: uncommitted.commit,
            command_line,
            masks,
            omitted: uncommitted.omitted,
        });
    }

    Archive::new(&manifest, nodes, Some(&mut runner.log), &redactor)?.write(path)
}
