//! The released interface. `interface.txt` may gain lines, but a line that it has must stay true.

use crate::common::{Sandbox, project, without_systems_warning};
use serde_json::Value;
use std::collections::BTreeSet;

fn command_line(sandbox: &Sandbox, path: &[&str], facts: &mut BTreeSet<String>) {
    let help = sandbox.run(&[path, &["-h"]].concat()).exits(0).stdout;
    let name = [&["samrun"], path].concat().join(" ");
    for section in help.split("\n\n") {
        let entries = section
            .lines()
            .skip(1)
            .map(|line| line.trim_start().split("  ").next().unwrap());
        if section.starts_with("Commands") {
            for verb in entries.filter(|verb| *verb != "help") {
                command_line(sandbox, &[path, &[verb]].concat(), facts);
            }
        } else if section.starts_with("Options:")
            || section.starts_with("Arguments:")
            || (path.is_empty() && section.starts_with("Global"))
        {
            facts.extend(
                entries
                    .filter(|entry| !entry.ends_with("--help"))
                    .map(|entry| format!("{name} {entry}")),
            );
        }
    }
    facts.insert(name);
}

fn json_keys(prefix: &str, value: &Value, facts: &mut BTreeSet<String>) {
    let kind = match value {
        // Null says nothing of a key's type, and `gits` is keyed by version.
        Value::Null => return facts.extend([prefix.to_owned()]),
        Value::Object(fields) if !prefix.ends_with(".gits") => {
            for (key, field) in fields {
                json_keys(&format!("{prefix}.{key}"), field, facts);
            }
            return;
        }
        Value::Array(items) => {
            for item in items.iter().chain([&Value::Null]) {
                json_keys(&format!("{prefix}[]"), item, facts);
            }
            return;
        }
        Value::String(word)
            if ["status", "outcome", "tier", "code", "severity"]
                .iter()
                .any(|key| prefix.ends_with(key)) =>
        {
            word
        }
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Object(_) => "object",
    };
    facts.extend([prefix.to_owned(), format!("{prefix}: {kind}")]);
}

/// What each of these prints and how it exits is part of the interface.
const SESSION: [&str; 31] = [
    "samrun init",
    "samrun list",
    "samrun list --hazards",
    "samrun prove --list",
    "samrun prove --mutate",
    "samrun run",
    "samrun replay undo",
    "samrun report",
    "samrun checkpoint show",
    "samrun checkpoint why undo",
    "samrun checkpoint merge _build/checkpoint.json",
    "samrun checkpoint clear",
    "sed 's/git revert/git revret/' RUNBOOK.md >x; mv x RUNBOOK.md; samrun run",
    "printf '[[step]]\\nsnapshot=\"a\"\\n[[step]]\\nrun=\"touch x\"\\n[expect]\\nsame-as=\"a\"' >scenarios/x.toml; samrun run x",
    "samrun run nothing",
    "git add .; git commit -qm root; samrun apply scenarios/retry.toml",
    "samrun phase begin p",
    "echo a >a; samrun phase commit a",
    "samrun phase status",
    "samrun phase rollback --reason r --dry-run",
    "samrun phase rollback --reason r",
    "samrun phase saved",
    "samrun phase restore",
    "touch .git/index.lock; samrun phase rollback --reason r",
    "rm .git/index.lock; samrun phase end",
    "samrun phase prune",
    "touch empty.md; samrun gate empty.md",
    "echo {} >packet.json; samrun packet validate packet.json",
    "samrun attempt start S 1.1 -a a",
    "samrun attempt complete S 1.1 --fail -e e",
    "samrun attempt summary S",
];

fn toml_keys(sandbox: &Sandbox, kind: &str, facts: &mut BTreeSet<String>) {
    let schema: Value = serde_json::from_str(&sandbox.run(&["schema", kind]).stdout).unwrap();
    let mut tables = schema["$defs"].as_object().unwrap().clone();
    tables.insert(kind.to_owned(), schema);

    for (name, table) in tables {
        for (key, _) in table["properties"].as_object().into_iter().flatten() {
            facts.insert(format!("key {name}.{key}"));
        }
    }
}

/// The exit status and the JSON of one line of the session.
fn answers(sandbox: &Sandbox, line: &str, facts: &mut BTreeSet<String>) {
    let ran = sandbox.try_sh(&format!("{line} --format json"));
    let command = line.rsplit("samrun ").next().unwrap();
    facts.insert(format!("exit {command}: {}", ran.status));

    let words: Vec<_> = command.split(' ').collect();
    let verb = match words[0] {
        "phase" | "attempt" => words[..2].join(" "),
        "prove" | "replay" => "run".to_owned(),
        verb => verb.to_owned(),
    };
    for line in without_systems_warning(&ran.stdout).lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        let kind = event["event"].as_str().unwrap_or_default();
        json_keys(&format!("json {verb} {kind}"), &event, facts);
    }
}

#[test]
fn nothing_that_was_released_is_gone() {
    let sandbox = Sandbox::repo();
    let mut facts = BTreeSet::new();
    command_line(&sandbox, &[], &mut facts);
    for kind in ["scenario", "config"] {
        toml_keys(&sandbox, kind, &mut facts);
    }
    for line in SESSION {
        answers(&sandbox, line, &mut facts);
    }

    let file = project().join("crates/samrun/tests/cli/interface.txt");
    let released = std::fs::read_to_string(&file).unwrap();
    let gone: Vec<_> = released
        .lines()
        .filter(|fact| !facts.contains(*fact))
        .collect();
    assert!(
        gone.is_empty(),
        "these were released, and must keep working: {gone:#?}"
    );

    if std::env::var_os("SAMRUN_EXTEND_INTERFACE").is_some() {
        let lines: String = facts.into_iter().map(|fact| fact + "\n").collect();
        return std::fs::write(&file, lines).unwrap();
    }
    assert_eq!(
        facts.len(),
        released.lines().count(),
        "the interface grew; record it with SAMRUN_EXTEND_INTERFACE=1"
    );
}
