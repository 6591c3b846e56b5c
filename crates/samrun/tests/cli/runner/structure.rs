//! The shape of the crates, read from their source.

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
            let is_in_name = |ch: char| ch.is_alphanumeric() || ch == '_';
            names.extend(item.trim().split(|ch| !is_in_name(ch)).next());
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
    assert!(uses["suite"].contains("execute") && uses["execute"].contains("recording"));
    assert_no_cycle(uses);
}

#[test]
fn recoverys_modules_form_no_cycle() {
    let uses = uses("samrun-recovery");
    assert!(uses["rollback"].contains("apply") && uses["apply"].contains("plan"));
    assert_no_cycle(uses);
}

fn crate_names() -> Vec<String> {
    let folders = project().join("crates").read_dir().unwrap();
    folders
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn the_source_of_every_crate_that_can_change_a_verdict_is_hashed() {
    // These make no pass that is saved.
    let unhashed = ["samrun", "samrun-check", "samrun-report", "samrun-source"];
    let listed = &sources("samrun")[Path::new("lib.rs")];

    for name in crate_names() {
        let hash = format!("{}::SOURCE_HASH", name.replace('-', "_"));
        assert_eq!(
            listed.contains(&hash),
            !unhashed.contains(&&*name),
            "{name}"
        );
    }
}

#[test]
fn no_crates_source_is_over_12_000_lines() {
    for name in crate_names() {
        let files = walkdir::WalkDir::new(project().join("crates").join(&name).join("src"));
        let lines: usize = files
            .into_iter()
            .map(|entry| entry.unwrap().into_path())
            .filter(|file| file.extension() == Some("rs".as_ref()))
            .map(|file| std::fs::read_to_string(file).unwrap().lines().count())
            .sum();
        assert!(lines <= 12_000, "{name} has {lines} lines");
    }
}

#[test]
fn the_oracle_depends_on_neither_the_store_nor_recovery() {
    let manifest = project().join("crates/samrun-oracle/Cargo.toml");
    let manifest = std::fs::read_to_string(manifest).unwrap();
    let own_crates: Vec<_> = manifest
        .lines()
        .filter_map(|line| line.strip_prefix("samrun-")?.split('.').next())
        .collect();
    assert_eq!(own_crates, ["core", "source", "sys"]);
}

#[test]
fn only_the_outcome_says_that_a_unit_passed() {
    let sources = sources("samrun-engine");
    let only_reads = ["=>", "matches!", "==", ".count(", ".tests_that("];
    let gives_a_pass = |code: &str| {
        let mut lines = code.lines().filter(|line| line.contains("Status::Passed"));
        lines.any(|line| !only_reads.iter().any(|form| line.contains(form)))
    };

    let files = sources.iter().filter(|(_, code)| gives_a_pass(code));
    let files: Vec<_> = files.map(|(file, _)| file.as_path()).collect();
    assert_eq!(files, [Path::new("execute/outcome.rs")]);
}
