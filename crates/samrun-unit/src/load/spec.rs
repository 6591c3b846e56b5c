//! One scenario with everything that it names, loaded and hashed. Running it reads no project file.

use super::document::Doc;
use super::files::Files;
use super::origin::Origin;
use super::paste::Paste;
use super::step::{Expectation, Step};
use super::tool::Tool;
use super::{CommandLine, InCheckout};
use crate::workspace::Shell;
use samrun_core::identity::{Group, Identity, Listing, hash_fields, hash_value, short};
use samrun_core::scenario::Scenario;
use samrun_core::source::Source;
use samrun_core::validate::PathSet;
use samrun_sys::process::Confinement;
use samrun_sys::tree::Tree;
use std::ffi::OsString;
use std::sync::Arc;

#[derive(Debug)]
pub struct Spec {
    pub source: Arc<Source>,
    /// The keys as written, with the defaults of `samrun.toml` filled in.
    pub scenario: Scenario,
    /// `None` for a scenario that runs in a private copy.
    pub checkout: Option<InCheckout>,
    /// Empty where the scenario has phases.
    pub steps: Vec<Step>,
    pub expectations: Vec<Expectation>,
    /// The paths that comparisons leave out.
    pub except: PathSet,
    pub fixture: Option<Arc<Files>>,
    pub inputs: Option<Arc<Files>>,
    pub tools: Vec<Arc<Tool>>,
    /// What goes first on a unit's PATH.
    pub tool_folder: Option<Tree>,
    /// The values of `pass-env`.
    pub passed: Vec<(String, OsString)>,
    pub secrets: Vec<(String, OsString)>,
    pub confinement: Option<Confinement>,
    /// What each run should say of the scenario, whether its units run or are resumed.
    pub warnings: Vec<String>,
    pub identity: Identity,
}

impl Spec {
    /// A byte offset of the scenario's file.
    pub fn origin(&self, offset: usize) -> Origin {
        Origin::new(&self.source, offset)
    }

    /// What `samrun exec` was given, for its unit.
    pub fn command_line(&self) -> Option<&CommandLine> {
        self.checkout.as_ref()?.command_line.as_ref()
    }

    pub fn pastes(&self) -> impl Iterator<Item = &Paste> {
        self.steps.iter().filter_map(Step::paste)
    }

    /// The documents that it pastes from, each with its path as the scenario writes it.
    pub fn documents(&self) -> impl Iterator<Item = (&String, &Arc<Doc>)> {
        self.pastes().flat_map(|paste| &paste.documents)
    }

    /// Gives a shell the scenario's variables.
    pub fn set_variables(&self, name: &str, shell: &mut Shell) {
        shell.start_unit(name);
        for (name, value) in &self.scenario.env {
            shell.set(name, &value.value);
        }
        for (name, value) in self.passed.iter().chain(&self.secrets) {
            shell.set(name, value);
        }
    }

    /// All of the scenario that can change a verdict, in parts that `checkpoint why` can name.
    pub(super) fn hash_parts(&self) -> Identity {
        let mut identity = Identity::default();
        identity.add("scenario", hash_value(&self.scenario));
        if self.confinement.is_some() {
            identity.add("confinement", hash_value(&true));
        }
        for (part, files) in [("fixture", &self.fixture), ("inputs", &self.inputs)] {
            if let Some(files) = files {
                identity.add_group(part, &files.identity);
            }
        }

        let mut tools = Listing::new();
        for tool in &self.tools {
            tools.extend(tool.listing.clone());
        }
        let mut passed = Listing::new();
        for (name, value) in &self.passed {
            passed.insert(name.clone(), short(hash_fields([value.as_encoded_bytes()])));
        }
        let mut blocks = Listing::new();
        for step in &self.steps {
            if let Some((command, paste)) = step.command().zip(step.paste()) {
                blocks.insert(
                    format!("{} ({})", command.written, step.id),
                    paste.fingerprint(),
                );
            }
        }

        for (part, listing) in [("tools", tools), ("pass-env", passed), ("document", blocks)] {
            if !listing.is_empty() {
                identity.add_group(part, &Group::new(listing));
            }
        }
        identity
    }
}
