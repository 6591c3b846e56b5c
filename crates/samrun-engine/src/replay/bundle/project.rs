//! The project's own files that go into a bundle, where they make a root for the one unit.

use samrun_core::Result;
use samrun_sys::tree::{Kind, Node, Tree};
use samrun_unit::load::{Unit, hazards};
use samrun_unit::privacy::Privacy;
use samrun_unit::root::{CONFIG, Root};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// Files by their paths from the root.
pub(super) struct ProjectFiles {
    pub kept: Tree,
    /// The text of each document that the unit pastes from, by the path that the scenario writes.
    pub documents: BTreeMap<String, String>,
    /// Each file that was left out, with the reason.
    pub withheld: Vec<String>,
    /// Those files, which must not get in as a copy either.
    pub private: Vec<Node>,
}

impl ProjectFiles {
    pub fn of(root: &Root, unit: &Unit, privacy: &Privacy) -> Result<Self> {
        let mut nodes = Tree::of(all_used(root, unit)?).0;
        let mut documents = BTreeMap::new();
        for (file, doc) in unit.spec.documents() {
            documents.insert(file.clone(), doc.text.clone());
        }

        // The scenario is what failed, as a command line is. A built-in hazard is no file of the project.
        let files = nodes.iter().filter(|node| node.kind != Kind::Dir);
        let files: Vec<&Path> = files
            .map(|node| node.path.as_path())
            .chain(documents.keys().map(Path::new))
            .filter(|path| **path != *unit.spec.source.file)
            .filter(|path| root.dir.join(path).symlink_metadata().is_ok())
            .collect();
        let reasons = reasons_to_withhold(root, &files, privacy);

        let mut private: Vec<Node> = nodes
            .extract_if(.., |node| reasons.contains_key(&node.path))
            .collect();
        for (file, text) in
            documents.extract_if(.., |file, _| reasons.contains_key(Path::new(file)))
        {
            private.push(Node::file(file, text.as_bytes()));
        }

        let withheld = reasons.iter();
        Ok(Self {
            kept: Tree(nodes),
            documents,
            withheld: withheld
                .map(|(path, reason)| format!("{}, since {reason}", path.display()))
                .collect(),
            private,
        })
    }
}

/// Where git cannot answer, every file is withheld.
fn reasons_to_withhold(
    root: &Root,
    files: &[&Path],
    privacy: &Privacy,
) -> BTreeMap<PathBuf, String> {
    match privacy.judge_through_links(&root.dir, files) {
        Ok(private) => private
            .into_iter()
            .map(|(path, reason)| (path, reason.to_string()))
            .collect(),
        Err(error) => {
            let reason = format!("git could not say whether it is ignored ({error})");
            files
                .iter()
                .map(|path| (path.into(), reason.clone()))
                .collect()
        }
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

fn prelude() -> PathBuf {
    Path::new(hazards::FOLDER).join(hazards::PRELUDE)
}

fn from_root(written: &str) -> PathBuf {
    let parts = Path::new(written).components();
    parts.filter(|part| *part != Component::CurDir).collect()
}
