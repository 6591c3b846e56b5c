//! The shape of the two large crates, read from their source.

use crate::common::project;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each source file of a crate by its path from `src/`, without comments and tests.
fn sources(name: &str) -> BTreeMap<PathBuf, String> {
    let src = project().join("crates").join(name).join("src");
    let mut sources = BTreeMap::new();
    let mut folders = vec![src.clone()];

    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension() == Some("rs".as_ref()) && !is_test(&path) {
                let text = std::fs::read_to_string(&path).unwrap();
                let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
                let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
                let name = path.strip_prefix(&src).unwrap().to_owned();
                sources.insert(name, lines.collect::<Vec<_>>().join("\n"));
            }
        }
    }
    sources
}

fn is_test(file: &Path) -> bool {
    file.ends_with("fuzz.rs") || file.ends_with("tests.rs")
}

fn top_module(file: &Path) -> String {
    let first = Path::new(file.iter().next().unwrap());
    first.file_stem().unwrap().to_str().unwrap().to_owned()
}

/// The names that follow `crate::`, alone or in braces.
fn named_from_crate(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let items = match path.strip_prefix('{') {
            Some(list) => list.split(';').next().unwrap().split(',').collect(),
            None => vec![path],
        };
        for item in items {
            let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
            names.extend(item.trim().split(|letter| !is_in_name(letter)).next());
        }
    }
    names
}

/// Each top module of a crate, with the others that it uses.
type Uses = BTreeMap<String, BTreeSet<String>>;

fn uses(name: &str) -> Uses {
    let mut uses = Uses::new();
    for (file, code) in sources(name) {
        let module = top_module(&file);
        let others = named_from_crate(&code)
            .into_iter()
            .filter(|name| *name != module);
        let others: Vec<_> = others.map(str::to_owned).collect();
        uses.entry(module).or_default().extend(others);
    }
    uses
}

#[track_caller]
fn assert_no_cycle(mut uses: Uses) {
    // Take away each module that uses none of those left. A cycle never goes.
    loop {
        let left: BTreeSet<_> = uses.keys().cloned().collect();
        uses.retain(|_, used| !used.is_disjoint(&left));
        if uses.len() == left.len() {
            break;
        }
    }
    assert!(uses.is_empty(), "a cycle is among {uses:#?}");
}

#[test]
fn the_engines_modules_form_no_cycle() {
    let uses = uses("samrun-engine");
    assert!(uses["suite"].contains("execute") && uses["execute"].contains("plan"));
    assert_no_cycle(uses);
}

#[test]
fn recoverys_modules_form_no_cycle() {
    let uses = uses("samrun-recovery");
    assert!(uses["rollback"].contains("apply") && uses["apply"].contains("plan"));
    assert_no_cycle(uses);
}

#[test]
fn only_the_outcome_says_that_a_unit_passed() {
    let sources = sources("samrun-engine");
    let gives_a_pass = |code: &str| {
        let mut lines = code.lines().filter(|line| line.contains("Status::Passed"));
        lines.any(|line| !line.contains("=>") && !line.contains("matches!") && !line.contains("=="))
    };

    let files = sources.iter().filter(|(_, code)| gives_a_pass(code));
    let files: Vec<_> = files.map(|(file, _)| file.as_path()).collect();
    assert_eq!(files, [Path::new("execute/outcome.rs")]);
}
