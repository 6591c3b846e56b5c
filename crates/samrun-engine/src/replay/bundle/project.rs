//! The project's own files that go into a bundle, where they make a root for the one unit.

use super::ignored;
use samrun_core::Result;
use samrun_sys::tree::{Kind, Node, Tree};
use samrun_unit::load::{Unit, hazards};
use samrun_unit::root::{CONFIG, Root};
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Files by their paths from the root.
pub(super) struct ProjectFiles {
    pub kept: Tree,
    /// Each file that was left out, with the reason.
    pub withheld: Vec<String>,
    /// The bytes of those files, which must not get in as a copy either.
    pub private: HashSet<Arc<[u8]>>,
}

impl ProjectFiles {
    pub fn of(root: &Root, unit: &Unit) -> Result<Self> {
        let nodes = all_used(root, unit)?;
        let named = named_exactly(unit);

        // A built-in hazard has a path too, but is no file of the project.
        let swept_up: Vec<&Path> = nodes
            .iter()
            .filter(|node| node.kind != Kind::Dir && !named.contains(&node.path))
            .map(|node| node.path.as_path())
            .filter(|path| root.dir.join(path).symlink_metadata().is_ok())
            .collect();
        let (left_out, reason) = match ignored::among(&root.dir, &swept_up) {
            Ok(ignored) => (
                ignored,
                "git ignores it and the scenario does not name it exactly".to_owned(),
            ),
            Err(error) => (
                swept_up.iter().copied().collect(),
                format!("git could not say whether it is ignored ({error})"),
            ),
        };

        let (withheld, kept): (Vec<&Node>, Vec<&Node>) = nodes
            .iter()
            .partition(|node| left_out.contains(node.path.as_path()));
        let mut private: HashSet<_> = withheld.iter().map(|node| node.bytes.clone()).collect();
        private.remove([].as_slice());
        for node in &kept {
            private.remove(&node.bytes);
        }

        Ok(Self {
            kept: Tree::of(kept.into_iter().cloned()),
            withheld: left_out
                .iter()
                .map(|path| format!("{}, since {reason}", path.display()))
                .collect(),
            private,
        })
    }
}

fn all_used(root: &Root, unit: &Unit) -> Result<Vec<Node>> {
    let spec = &unit.spec;
    let mut nodes = vec![
        Node::file(&spec.source.file, spec.source.text.as_bytes()),
        Node::file(CONFIG, root.config_source.text.as_bytes()),
    ];

    if let Some(own) = &unit.hazard {
        // The scenario's lists may name any hazard of the root.
        let library = hazards::library(Some(root))?;
        for hazard in [own].into_iter().chain(library.values()) {
            nodes.push(Node::file(
                &hazard.source.file,
                hazard.source.text.as_bytes(),
            ));
        }
        nodes.push(Node::file(prelude(), own.prelude.as_bytes()));
    }

    for files in spec.fixture.iter().chain(&spec.inputs) {
        nodes.extend(files.tree.0.iter().cloned());
    }

    for task in spec.scenario.tasks() {
        if let Some((file, prompt)) = task.prompt_file.as_ref().zip(task.prompt.as_ref()) {
            nodes.push(Node::file(from_root(file), prompt.as_bytes()));
        }
    }

    // A tool that the project holds is not installed where the bundle is opened.
    for tool in &spec.tools {
        nodes.extend(tool.files.0.iter().cloned());
    }
    Ok(nodes)
}

/// The files that the unit is made of, and those that its scenario names one by one.
fn named_exactly(unit: &Unit) -> HashSet<PathBuf> {
    let scenario = &unit.spec.scenario;
    let mut named = HashSet::from([
        PathBuf::from(&unit.spec.source.file),
        CONFIG.into(),
        prelude(),
    ]);

    // As a path, a glob is the name of no file.
    let prompts = scenario.tasks().flat_map(|task| &task.prompt_file);
    let paths = scenario.inputs.iter().chain(&scenario.tools).chain(prompts);
    named.extend(paths.map(|path| from_root(path)));

    if let Some(fixture) = &scenario.fixture {
        let files = ["bundle", "sh"].map(|ending| format!("fixtures/{}.{ending}", fixture.value));
        named.extend(files.map(PathBuf::from));
    }

    let lists = scenario
        .hazards
        .iter()
        .chain([&scenario.refuses, &scenario.may_refuse]);
    let listed = lists
        .flat_map(|names| &names.0)
        .chain(scenario.except_hazards.keys());
    for hazard in listed.chain(unit.hazard.as_ref().map(|own| &own.name)) {
        named.insert(format!("{}/{hazard}.toml", hazards::FOLDER).into());
    }
    named
}

fn prelude() -> PathBuf {
    Path::new(hazards::FOLDER).join(hazards::PRELUDE)
}

fn from_root(written: &str) -> PathBuf {
    let parts = Path::new(written).components();
    parts.filter(|part| *part != Component::CurDir).collect()
}
