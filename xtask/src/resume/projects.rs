//! Two small, real projects that need no registry, each with a gate of four commands.

/// A project whose test fails while `BAD_LUCK` is set. No identity covers that variable, so to samrun
/// the test is flaky.
pub struct Project {
    /// The program that every command of the gate starts.
    pub tool: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    /// Writes the lock file, before the first commit.
    pub lock: &'static str,
    /// Readies a fresh clone for the gate.
    pub install: &'static str,
    /// The lint comes first, and the flaky test third.
    pub gate: [Step; 4],
    /// A file, and a text for it that the lint rejects.
    pub mistake: (&'static str, &'static str),
    /// What the lint says of that.
    pub complaint: &'static str,
}

/// One `samrun exec` of a gate.
pub struct Step {
    pub name: &'static str,
    /// For `samrun exec`.
    pub options: &'static str,
    /// For the project's tool.
    pub arguments: &'static str,
}

const fn step(name: &'static str, arguments: &'static str) -> Step {
    Step {
        name,
        options: "",
        arguments,
    }
}

/// Its linter is a local package, so the gate needs the links in `node_modules/.bin`.
pub const NPM: Project = Project {
    tool: "npm",
    files: &[
        (".gitignore", "node_modules/\ndist/\n"),
        (
            "package.json",
            r#"{
  "name": "adder",
  "version": "1.0.0",
  "scripts": {
    "lint": "no-var src",
    "syntax": "node --check src/add.js",
    "test": "node --test",
    "build": "mkdir -p dist && cp src/add.js dist/"
  },
  "devDependencies": { "no-var": "file:no-var" }
}
"#,
        ),
        (
            "no-var/package.json",
            r#"{ "name": "no-var", "version": "1.0.0", "bin": "no-var.sh" }"#,
        ),
        (
            "no-var/no-var.sh",
            "#!/bin/sh\nif grep -rnw var \"$1\"; then echo 'use let or const'; exit 1; fi\n",
        ),
        ("src/add.js", "exports.add = (a, b) => a + b;\n"),
        (
            "test/add.js",
            r#"const assert = require("node:assert");
assert.equal(require("../src/add.js").add(1, 2), 3);
assert.ok(!process.env.BAD_LUCK, "bad luck");
"#,
        ),
    ],
    lock: "chmod +x no-var/no-var.sh; npm install --offline --package-lock-only",
    install: "npm ci --offline",
    gate: [
        step("lint", "run lint"),
        step("syntax", "run syntax"),
        step("test", "test"),
        Step {
            name: "build",
            options: "--outputs 'dist/**'",
            arguments: "run build",
        },
    ],
    mistake: (
        "src/add.js",
        "var add = (a, b) => a + b;\nexports.add = add;\n",
    ),
    complaint: "use let or const",
};

pub const CARGO: Project = Project {
    tool: "cargo",
    files: &[
        (".gitignore", "target/\n"),
        (
            "Cargo.toml",
            r#"[package]
name = "adder"
version = "1.0.0"
edition = "2024"
"#,
        ),
        (
            "src/lib.rs",
            r#"pub fn add(a: u32, b: u32) -> u32 {
    a + b
}

#[test]
fn adds() {
    assert_eq!(add(1, 2), 3);
    assert!(std::env::var_os("BAD_LUCK").is_none(), "bad luck");
}
"#,
        ),
    ],
    lock: "cargo generate-lockfile --offline",
    install: "cargo fetch --offline --locked",
    gate: [
        step("lint", "clippy -- -D warnings"),
        step("format", "fmt --check"),
        step("test", "test --lib"),
        step("build", "build"),
    ],
    mistake: (
        "src/lib.rs",
        "pub fn add(a: u32, b: u32) -> u32 {\n    return a + b;\n}\n",
    ),
    complaint: "unneeded `return` statement",
};
