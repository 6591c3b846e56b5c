//! Files as people save them give the clean file's result.

use crate::common::Sandbox;
use serde_json::Value;

fn variants(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    vec![
        ("a BOM", format!("\u{FEFF}{clean}").into()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        (
            "UTF-16 LE",
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        (
            "UTF-16 BE",
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ),
        ("no final newline", clean.trim_end().into()),
        ("trailing spaces", clean.replace('\n', "  \n").into()),
    ]
}

/// The keys of each event that a variant must not change.
fn result(sandbox: &Sandbox, args: &[&str], keys: &[&str]) -> (i32, Vec<Value>) {
    let ran = sandbox.json(args);
    let events = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    (
        ran.status,
        events
            .map(|event| keys.iter().map(|key| event[key].clone()).collect())
            .collect(),
    )
}

fn assert_alike(sandbox: &Sandbox, files: &[&str], args: &[&str], keys: &[&str], status: i32) {
    let clean = result(sandbox, args, keys);
    assert!(clean.0 == status && !clean.1.is_empty(), "{clean:?}");
    let texts: Vec<_> = files
        .iter()
        .map(|file| variants(&sandbox.read(file)))
        .collect();
    for at in 0..texts[0].len() {
        for (file, text) in files.iter().zip(&texts) {
            sandbox.write(file, &text[at].1);
        }
        assert_eq!(
            result(sandbox, args, keys),
            clean,
            "{files:?} with {}",
            texts[0][at].0
        );
    }
}

#[test]
fn scenarios_configuration_documents_and_fixture_scripts() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).exits(0);
    sandbox.write("fixtures/notes.sh", "git tag one\ngit tag two\n");
    sandbox.sh("mv scenarios/undo.toml 'scenarios/défaire tout.toml'");
    let files = [
        "samrun.toml",
        "RUNBOOK.md",
        "fixtures/notes.sh",
        "scenarios/retry.toml",
        "scenarios/défaire tout.toml",
    ];
    assert_alike(
        &sandbox,
        &files,
        &["run", "--fresh", "-j1"],
        &["event", "name", "status", "code", "line", "text"],
        0,
    );
}

#[test]
fn frontmatter_and_plugin_manifests() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a b/SKILL.md",
        "---\nname: a\nhint: Use when: x\n---\nText\n",
    );
    sandbox.write(
        "é/SKILL.md",
        "---\nname: e\ndescription: >\n  Text\n---\nText\n",
    );
    sandbox.write("plugin.json", "{\n  \"version\": \"1\"\n}\n");
    let files = ["a b/SKILL.md", "é/SKILL.md", "plugin.json"];
    assert_alike(
        &sandbox,
        &files,
        &["gate", "."],
        &["event", "path", "line", "rule", "severity", "errors"],
        1,
    );
}

#[test]
fn attempt_files_and_packets() {
    let sandbox = Sandbox::repo();
    sandbox
        .sh("samrun attempt start S-1 1.1 -a first; samrun attempt complete S-1 1.1 --fail -e why");
    let log = ["docs/stories/S-1/recovery/subtask-1.1.json"];
    assert_alike(
        &sandbox,
        &log,
        &["attempt", "json", "S-1", "1.1"],
        &["attempts", "status"],
        0,
    );
    sandbox.sh("samrun phase begin p; samrun packet new >packet.json");
    assert_alike(
        &sandbox,
        &["packet.json"],
        &["packet", "validate", "packet.json"],
        &["event", "valid"],
        0,
    );
}

#[test]
fn a_time_may_have_a_space_and_a_mistyped_version_is_not_a_newer_one() {
    let sandbox = Sandbox::repo();
    sandbox.sh(
        r"samrun phase begin p; samrun packet new | sed 's/\(-[0-9][0-9]\)T/\1 /' >packet.json",
    );
    assert!(
        !sandbox
            .read("packet.json")
            .lines()
            .any(|line| line.contains("created_at") && line.contains('T'))
    );
    sandbox.run(&["packet", "validate", "packet.json"]).exits(0);
    sandbox.write(
        "docs/stories/S/recovery/subtask-1.1.json",
        r#"{"formatVersion": "1", "attempts": []}"#,
    );
    sandbox
        .run(&["attempt", "history", "S", "1.1"])
        .exits(2)
        .says("is not a whole number");
}

#[test]
fn a_legacy_encoding_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("scenarios/a.toml", b"[[step]]\nrun = 'echo caf\xE9'\n");
    sandbox
        .run(&["run"])
        .exits(2)
        .says("scenarios/a.toml:2: the text is not UTF-8")
        .says("save the file as UTF-8");
}
