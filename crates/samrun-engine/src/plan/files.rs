//! The project files that a scenario declares: its fixture and inputs.

use crate::checkout::fixed_start;
use crate::root::Root;
use crate::tree::{Kind, Node, Tree, walk};
use samrun_core::error::Cannot;
use samrun_core::identity::Group;
use samrun_core::text::{DATA_LIMIT, suggest};
use samrun_core::validate::path_set;
use samrun_core::{Error, Result};
use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Files by their paths from the root, and their hashes.
#[derive(Debug)]
pub(crate) struct Files {
    pub tree: Tree,
    pub identity: Arc<Group>,
}

impl Files {
    fn new(tree: Tree) -> Self {
        let tree = tree.with_plain_modes();
        Self {
            identity: Group::new(tree.listing()),
            tree,
        }
    }
}

/// `fixtures/NAME/` or `fixtures/NAME.bundle`, and `fixtures/NAME.sh`.
pub(crate) fn fixture(root: &Root, name: &str) -> Result<Files> {
    let [dir, bundle, script] =
        ["", ".bundle", ".sh"].map(|suffix| format!("fixtures/{name}{suffix}"));
    let mut nodes = Vec::new();
    match (
        root.dir.join(&dir).is_dir(),
        root.dir.join(&bundle).is_file(),
    ) {
        (true, true) => {
            return Err(
                Error::input(format!("both {dir}/ and {bundle} exist")).hint("keep one of them")
            );
        }
        (true, false) => {
            nodes = Tree::read(&root.dir, walk(&root.dir.join(&dir)).into_iter())?.0;
            nodes.push(Node {
                kind: Kind::Dir,
                ..Node::file(&dir, [])
            });
        }
        (false, true) => nodes.push(Node::file(
            &bundle,
            fs::read(root.dir.join(&bundle)).cannot("read", &bundle)?,
        )),
        (false, false) => {}
    }
    if root.dir.join(&script).is_file() {
        nodes.push(Node::file(
            &script,
            root.read(&script, DATA_LIMIT)?.into_bytes(),
        ));
    }
    if nodes.is_empty() {
        let entries = root
            .dir
            .join("fixtures")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names
            .map(|name| {
                name.trim_end_matches(".sh")
                    .trim_end_matches(".bundle")
                    .to_owned()
            })
            .collect();
        names.sort();
        names.dedup();
        let error = Error::input(format!(
            "there is no fixture `{name}`: neither {dir}/ nor {bundle} exists"
        ));
        return Err(error.hint(suggest(name, names.iter().map(String::as_str))));
    }
    for node in &nodes {
        let target = Path::new(std::ffi::OsStr::from_bytes(&node.bytes));
        if node.kind == Kind::Link && target.starts_with(&root.dir) {
            let error = Error::input(format!(
                "{} links into the root, past the identity",
                node.path.display()
            ));
            return Err(error.hint("make the link relative, or declare its target in `inputs`"));
        }
        if node.path == Path::new(&dir).join(".git") {
            let error = Error::input(format!(
                "{dir}/ holds a .git, but a fixture's folder is a plain tree"
            ));
            return Err(error.hint(format!(
                "for real history, use `git bundle create {bundle} --all`"
            )));
        }
    }
    Ok(Files::new(Tree::of(nodes)))
}

/// The files that one glob names. Links are followed, so a unit gets bytes and no way back.
fn matching(root: &Root, glob: &str) -> Result<Vec<Node>> {
    let set = path_set([glob])?;
    let start = root.dir.join(fixed_start(glob));
    let wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || (entry.file_name() != ".git" && entry.path() != root.build())
    };
    let entries = walk(&start)
        .min_depth(0)
        .follow_links(true)
        .into_iter()
        .filter_entry(wanted);
    let is_match = |path: &Path| set.is_match(path.strip_prefix(&root.dir).unwrap_or(path));
    let entries = entries.filter(|entry| match entry {
        Ok(entry) => entry.file_type().is_file() && is_match(entry.path()),
        Err(error) => error.depth() > 0 && error.path().is_some_and(is_match),
    });
    let nodes = Tree::read(&root.dir, entries)?.0;
    if nodes.is_empty() {
        return Err(Error::input(format!("the input `{glob}` matches no file"))
            .hint("globs start at the root; `dir/**` names a whole folder"));
    }
    Ok(nodes)
}

pub(crate) fn inputs(root: &Root, globs: &[&str]) -> Result<Files> {
    let nodes = globs
        .iter()
        .map(|glob| matching(root, glob))
        .collect::<Result<Vec<_>>>()?;
    let mut tree = Tree::of(nodes.into_iter().flatten());
    keep_links_to_programs(root, &mut tree);
    Ok(Files::new(tree))
}

/// A program finds its own files from where it really lies, so a copy in place of its link, as in
/// `node_modules/.bin`, would not run. The link stays if it leads to the copy of the same program.
fn keep_links_to_programs(root: &Root, tree: &mut Tree) {
    let is_program = |node: &Node| node.kind == Kind::File && node.mode & 0o100 != 0;
    let programs = tree.0.iter().filter(|node| is_program(node));
    let programs: HashSet<PathBuf> = programs.map(|node| node.path.clone()).collect();

    for node in tree.0.iter_mut().filter(|node| is_program(node)) {
        let link = root.dir.join(&node.path);
        let Ok(target) = fs::read_link(&link) else {
            continue;
        };

        let depth = node.path.iter().count() - 1;
        let climbs = target.iter().filter(|part| *part == "..").count();
        let copy = PathBuf::from(root.relative(node.path.with_file_name("").join(&target)));
        let is_same = link.canonicalize().ok() == root.dir.join(&copy).canonicalize().ok();

        if target.is_relative() && climbs <= depth && programs.contains(&copy) && is_same {
            node.kind = Kind::Link;
            node.bytes = target.as_os_str().as_bytes().into();
        }
    }
}
