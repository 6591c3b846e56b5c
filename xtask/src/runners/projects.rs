//! A project for each runner. Its tests are numbered, and all do the same:
//!
//! - add their number to `scratch/ran`;
//! - if `scratch/flaky-N` is there, remove it and fail with "connection lost";
//! - if `scratch/broken-N` is there, fail with "wrong sum";
//! - if `scratch/crash-N` is there, remove it and end the process with status 0.

pub struct Project {
    pub runner: &'static str,
    /// The files of a project with this many tests.
    pub files: fn(usize) -> Vec<(&'static str, String)>,
    /// Ways to run the tests. The first goes on past a failure.
    pub commands: &'static [&'static str],
    /// A command that measures coverage, which no retry may narrow.
    pub with_coverage: Option<&'static str>,
    /// A command that stops before it has seen every file, so that the retry runs files whole.
    pub stops_between_files: Option<&'static str>,
    /// Whether each test has a process of its own, so that to end it with 0 is to pass.
    pub isolates_tests: bool,
}

pub const ALL: [Project; 6] = [
    Project {
        runner: "pytest",
        files: python,
        commands: &[
            "pytest -q",
            "make",
            "uv run --no-project --offline pytest -q -n 2",
        ],
        with_coverage: Some("pytest -q --cov=. --cov-fail-under=10"),
        stops_between_files: None,
        isolates_tests: false,
    },
    Project {
        runner: "jest",
        files: |tests| javascript(tests, "NODE_OPTIONS=--no-warnings jest"),
        commands: &["npm test", "node_modules/.bin/jest --maxWorkers 2"],
        with_coverage: Some("npm test -- --coverage"),
        stops_between_files: Some("npm test -- --bail"),
        isolates_tests: false,
    },
    Project {
        runner: "vitest",
        files: |tests| javascript(tests, "vitest run --globals"),
        commands: &["npm test", "npm test -- --bail 1 --no-file-parallelism"],
        with_coverage: None,
        stops_between_files: None,
        isolates_tests: false,
    },
    Project {
        runner: "go",
        files: go,
        commands: &["go test ./...", "make"],
        with_coverage: Some("go test -cover ./..."),
        stops_between_files: None,
        isolates_tests: false,
    },
    Project {
        runner: "cargo",
        files: |tests| rust(tests, "cargo test -q -- --nocapture case_"),
        commands: &["cargo test", "make"],
        with_coverage: None,
        stops_between_files: None,
        isolates_tests: false,
    },
    Project {
        runner: "nextest",
        files: |tests| rust(tests, "cargo nextest run -E 'test(case_)'"),
        commands: &["cargo nextest run --no-fail-fast", "make"],
        with_coverage: None,
        stops_between_files: None,
        isolates_tests: true,
    },
];

fn python(tests: usize) -> Vec<(&'static str, String)> {
    let source = r#"import os
import pytest

@pytest.mark.parametrize("n", range(TESTS), ids=lambda n: f"it's [a] \"名\" (b|c)* {n}")
def test_case(n):
    with open("scratch/ran", "a") as ran:
        print(n, file=ran)
    if os.path.exists(f"scratch/flaky-{n}"):
        os.remove(f"scratch/flaky-{n}")
        pytest.fail("connection lost", pytrace=False)
    if os.path.exists(f"scratch/crash-{n}"):
        os.remove(f"scratch/crash-{n}")
        os._exit(0)
    assert not os.path.exists(f"scratch/broken-{n}"), "wrong sum"
"#;
    vec![
        ("test_all.py", source.replace("TESTS", &tests.to_string())),
        makefile("PYTHONPATH=. python -m pytest -q -x"),
    ]
}

fn javascript(tests: usize, script: &str) -> Vec<(&'static str, String)> {
    let source = r#"const fs = require('fs');
describe(`it's [a] "名" (b|c)*\n`, () => {
  for (let n = HALF; n < TESTS; n += 2) {
    test(`${n}`, () => {
      fs.appendFileSync('scratch/ran', `${n}\n`);
      if (fs.existsSync(`scratch/flaky-${n}`)) {
        fs.rmSync(`scratch/flaky-${n}`);
        throw new Error('connection lost');
      }
      if (fs.existsSync(`scratch/crash-${n}`)) {
        fs.rmSync(`scratch/crash-${n}`);
        process.reallyExit(0);
      }
      if (fs.existsSync(`scratch/broken-${n}`)) throw new Error('wrong sum');
    });
  }
});
"#
    .replace("TESTS", &tests.to_string());
    let package = serde_json::json!({ "scripts": { "test": script }, "jest": { "maxWorkers": 1 } });
    vec![
        ("package.json", package.to_string()),
        ("even.test.js", source.replace("HALF", "0")),
        ("odd.test.js", source.replace("HALF", "1")),
    ]
}

fn go(tests: usize) -> Vec<(&'static str, String)> {
    let mut source = r#"package demo

import ("fmt"; "os"; "syscall"; "testing")

func check(t *testing.T, n int) {
	ran, _ := os.OpenFile("scratch/ran", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	fmt.Fprintln(ran, n)
	ran.Close()
	if os.Remove(fmt.Sprint("scratch/crash-", n)) == nil { syscall.Exit(0) }
	t.Run("it's [a] (b|c)*", func(t *testing.T) {
		if os.Remove(fmt.Sprint("scratch/flaky-", n)) == nil { t.Error("connection lost") }
		if _, err := os.Stat(fmt.Sprint("scratch/broken-", n)); err == nil { t.Error("wrong sum") }
	})
}
"#
    .to_owned();
    source.extend(
        (0..tests).map(|n| format!("func TestCase名_{n}(t *testing.T) {{ check(t, {n}) }}\n")),
    );
    vec![
        ("go.mod", "module demo\ngo 1.21\n".into()),
        ("demo.go", "package demo\n".into()),
        ("demo_test.go", source),
        makefile("GOFLAGS=-mod=mod go test -v -failfast ./..."),
    ]
}

fn rust(tests: usize, recipe: &str) -> Vec<(&'static str, String)> {
    let mut source = r#"#![cfg(test)]
use std::{fs, io::Write};

fn check(n: usize) {
    let mut ran = fs::File::options().append(true).create(true).open("scratch/ran").unwrap();
    ran.write_all(format!("{n}\n").as_bytes()).unwrap();
    if fs::remove_file(format!("scratch/crash-{n}")).is_ok() { std::process::exit(0) }
    assert!(fs::remove_file(format!("scratch/flaky-{n}")).is_err(), "connection lost");
    assert!(fs::metadata(format!("scratch/broken-{n}")).is_err(), "wrong sum");
}
"#
    .to_owned();
    source.extend((0..tests).map(|n| format!("#[test] fn case_名_{n}() {{ check({n}) }}\n")));

    let package = "[package]\nname = \"demo\"\nedition = \"2024\"\n";
    vec![
        ("Cargo.toml", package.into()),
        ("src/lib.rs", source),
        makefile(recipe),
    ]
}

fn makefile(recipe: &str) -> (&'static str, String) {
    ("Makefile", format!("test:\n\t{recipe}\n"))
}
