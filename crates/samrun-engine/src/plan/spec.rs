//! One scenario file with everything that it names, loaded and hashed.

use super::files::{self, Files, Tool};
use super::paste::{Doc, Paste};
use crate::process::{Confinement, can_confine};
use crate::root::Root;
use crate::tree::{Kind, Node, Tree};
use samrun_core::hazard::Library;
use samrun_core::identity::{Group, Identity, Listing, hash_fields, hash_value, short};
use samrun_core::scenario::Scenario;
use samrun_core::source::Source;
use samrun_core::value::{At, Confine};
use samrun_core::{Error, Result, validate};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

#[derive(Debug)]
pub struct Spec {
    pub source: Source,
    /// With the defaults of `samrun.toml` filled in.
    pub scenario: Scenario,
    pub(crate) fixture: Option<Arc<Files>>,
    pub(crate) inputs: Option<Arc<Files>>,
    pub(crate) tools: Vec<Arc<Tool>>,
    pub(crate) tool_links: Tree,
    pub(crate) confinement: Option<Confinement>,
    pub(crate) passed: Vec<(String, OsString)>,
    pub(crate) secrets: Vec<(String, OsString)>,
    /// By the index of the step.
    pub(crate) pastes: BTreeMap<usize, Paste>,
    pub(crate) identity: Identity,
}

impl Spec {
    /// Gives a shell the scenario's variables.
    pub(crate) fn set_variables(&self, name: &str, shell: &mut crate::workspace::Shell) {
        shell.start_unit(name);
        for (name, value) in &self.scenario.env {
            shell.set(name, &value.value);
        }
        for (name, value) in self.passed.iter().chain(&self.secrets) {
            shell.set(name, value);
        }
    }
}

/// Loads each thing once, however many scenarios name it.
struct Cache<T>(Mutex<HashMap<String, Result<Arc<T>>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    fn get(&self, key: &str, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let entries = || {
            self.0
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner)
        };
        if let Some(known) = entries().get(key) {
            return known.clone();
        }
        // Not under the lock: loading uses rayon, whose thread could come back here meanwhile.
        let loaded = load().map(Arc::new).map_err(Error::into_input);
        entries().entry(key.to_owned()).or_insert(loaded).clone()
    }
}

pub struct Loader<'a> {
    pub root: &'a Root,
    fixtures: Cache<Files>,
    inputs: Cache<Files>,
    tools: Cache<Tool>,
    docs: Cache<Doc>,
    hazards: Cache<Library>,
}

impl<'a> Loader<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self {
            root,
            fixtures: Cache::default(),
            inputs: Cache::default(),
            tools: Cache::default(),
            docs: Cache::default(),
            hazards: Cache::default(),
        }
    }

    pub(crate) fn hazards(&self) -> Result<Arc<Library>> {
        self.hazards
            .get("", || super::hazards::library(Some(self.root)))
    }

    /// The document at a path, absolute or from the root.
    pub fn doc(&self, path: &str) -> Result<Arc<Doc>> {
        let name = self.root.relative(path);
        self.docs.get(&name, || {
            let pinned = self.root.pinned_docs.get(path).cloned();
            Ok(Doc::new(
                name.clone(),
                pinned.map_or_else(
                    || {
                        crate::documents::read(&self.root.dir.join(&name))
                            .map_err(|error| error.in_file(&name))
                    },
                    Ok,
                )?,
            ))
        })
    }

    /// With `rehearse` false, the fixture is left alone, as `apply` ignores it.
    pub(crate) fn spec(&self, source: Source, rehearse: bool) -> Result<Spec> {
        let scenario = self.root.config.resolve(validate::scenario(&source)?);
        let mut identity = Identity::default();
        identity.add("scenario", hash_value(&scenario));

        let fixture = scenario.fixture.as_ref().filter(|_| rehearse).map(|name| {
            self.fixtures
                .get(name, || files::fixture(self.root, name))
                .map_err(source.blame(name.offset))
        });
        let inputs = scenario.inputs.first().map(|first| {
            let globs: Vec<_> = scenario.inputs.iter().map(|glob| glob.as_str()).collect();
            self.inputs
                .get(&globs.join("\0"), || files::inputs(self.root, &globs))
                .map_err(source.blame(first.offset))
        });
        let (fixture, inputs) = (fixture.transpose()?, inputs.transpose()?);
        for (part, files) in [("fixture", &fixture), ("inputs", &inputs)] {
            files
                .iter()
                .for_each(|files| identity.add_group(part, &files.identity));
        }

        let tools = scenario.tools.iter().map(|name| {
            self.tools
                .get(name, || Tool::find(self.root, name))
                .map_err(source.blame(name.offset))
        });
        let tools: Vec<_> = tools.collect::<Result<_>>()?;
        let values = |names: &[At<String>], get: &dyn Fn(&str) -> Option<OsString>| -> Vec<_> {
            names
                .iter()
                .filter_map(|name| Some((name.value.clone(), get(name)?)))
                .collect()
        };
        let passed = values(&scenario.pass_env, &|name| self.root.variable(name));
        let secrets = values(&scenario.secret_env, &|name| std::env::var_os(name));

        let (mut pastes, mut blocks) = (BTreeMap::new(), Listing::new());
        for (index, step) in scenario.step.iter().enumerate() {
            let Some(target) = &step.doc else { continue };
            let (file, slug) = target.rsplit_once('#').unwrap_or((target, ""));
            let hint = |error: Error| Error {
                hint: error.hint.clone().or(Some(
                    "write FILE#SLUG, with the file's path from the root".into(),
                )),
                ..error
            };
            let doc = self
                .doc(file)
                .map_err(hint)
                .map_err(source.blame(target.offset))?;
            let paste = Paste::new(doc, slug, step, &source)?;
            blocks.insert(
                format!("{} ({})", target.value, scenario.step_id(index)),
                short(hash_fields([paste.script.as_bytes()])),
            );
            pastes.insert(index, paste);
        }

        let tool_hashes = scenario
            .tools
            .iter()
            .zip(&tools)
            .map(|(name, tool)| (name.value.clone(), tool.hash.clone()));
        let value_hashes = passed
            .iter()
            .map(|(name, value)| (name.clone(), short(hash_fields([value.as_encoded_bytes()]))));
        for (part, listing) in [
            ("tools", tool_hashes.collect()),
            ("pass-env", value_hashes.collect()),
            ("document", blocks),
        ] {
            if !listing.is_empty() {
                identity.add_group(part, &Group::new(listing));
            }
        }

        let own_tools = tools
            .iter()
            .filter(|tool| tool.path.starts_with(&self.root.dir));
        let tool_links = Tree::of(own_tools.map(|tool| Node {
            kind: Kind::Link,
            ..Node::file(
                tool.path.file_name().unwrap_or_default(),
                tool.path.as_os_str().as_encoded_bytes(),
            )
        }));
        let confined = match scenario.confine.as_ref().map(|confine| confine.value) {
            Some(Confine::Required) => true,
            Some(Confine::IfPossible) => can_confine().is_ok(),
            Some(Confine::Off) | None => false,
        };
        let confinement = confined.then(|| Confinement {
            writable: scenario
                .writable
                .iter()
                .map(|path| self.root.dir.join(&path.value))
                .collect(),
            network: scenario.network.unwrap_or(false),
        });

        Ok(Spec {
            tool_links,
            confinement,
            source,
            scenario,
            fixture,
            inputs,
            tools,
            passed,
            secrets,
            pastes,
            identity,
        })
    }
}
