//! Small projects with real tools, each with a gate of a lint, a build and a test.

/// Its test fails if the file `outage` is in the home folder.
pub struct Project {
    pub name: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    /// Installs the dependencies in a fresh clone, with the caller's registries.
    pub install: &'static str,
    /// What each command of the gate needs before it.
    pub preamble: &'static str,
    /// For `samrun exec`.
    pub flags: &'static str,
    pub lint: &'static str,
    pub build: &'static str,
    pub test: &'static str,
    /// Succeeds if what the build made is there and works.
    pub check_build: &'static str,
    /// A file, and a text for it that the lint rejects.
    pub mistake: (&'static str, &'static str),
    /// What the lint says of that.
    pub complaint: &'static str,
}

pub const ALL: [Project; 4] = [PYTHON, NODE, GO, CARGO];

const PYTHON: Project = Project {
    name: "python",
    files: &[
        (
            ".gitignore",
            ".venv/\n__pycache__/\n*.egg-info/\nbuild/\ndist/\n",
        ),
        (
            "pyproject.toml",
            r#"[project]
name = "adder"
version = "1.0.0"

[tool.setuptools]
packages = ["adder"]

[tool.pytest.ini_options]
pythonpath = ["."]
"#,
        ),
        (
            "adder/__init__.py",
            "def add(a: int, b: int) -> int:\n    return a + b\n",
        ),
        (
            "tests/test_add.py",
            r#"from pathlib import Path

from adder import add


def test_add(tmp_path):
    (tmp_path / "sum").write_text(str(add(1, 2)))
    assert (tmp_path / "sum").read_text() == "3"
    assert not (Path.home() / "outage").exists(), "bad luck"
"#,
        ),
    ],
    // The system's Python, since a version manager's may lie where another user cannot reach it.
    install: "/usr/bin/python3 -m venv --without-pip .venv
              python3 -m pip --python .venv/bin/python install --quiet \
                  pytest==9.2.0 mypy==1.15.0 ruff==0.11.0 build==1.2.2 setuptools==80.9.0",
    preamble: ". .venv/bin/activate",
    flags: "",
    lint: "sh -c 'ruff check . && mypy adder'",
    build: "python -m build --wheel --no-isolation",
    test: "pytest",
    check_build: "python -m zipfile --test dist/adder-1.0.0-py3-none-any.whl",
    mistake: ("adder/__init__.py", "import os\n"),
    complaint: "imported but unused",
};

const NODE: Project = Project {
    name: "node",
    files: &[
        (".gitignore", "node_modules/\ndist/\n"),
        (
            "package.json",
            r#"{
  "name": "adder",
  "type": "module",
  "scripts": {
    "lint": "eslint test && prettier --check .",
    "build": "tsc",
    "test": "vitest run"
  },
  "devDependencies": {
    "eslint": "9.39.1",
    "prettier": "3.6.2",
    "typescript": "5.9.3",
    "vite": "6.4.1",
    "vitest": "3.2.4"
  }
}
"#,
        ),
        (
            "eslint.config.js",
            "export default [{ rules: { \"no-var\": \"error\" } }];\n",
        ),
        (
            "tsconfig.json",
            r#"{
  "compilerOptions": { "outDir": "dist", "module": "nodenext", "types": [] },
  "include": ["src"]
}
"#,
        ),
        (
            "src/add.ts",
            "export const add = (a: number, b: number) => a + b;\n",
        ),
        (
            "test/add.test.js",
            r#"import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { add } from "../src/add";

test("adds", () => {
  expect(add(1, 2)).toBe(3);
  expect(existsSync(`${process.env.HOME}/outage`), "bad luck").toBe(false);
});
"#,
        ),
    ],
    install: "npm install --silent --prefer-offline --no-package-lock --no-audit --no-fund",
    // It would ask the registry for a newer npm. On CI it does not.
    preamble: "export CI=true",
    flags: "",
    lint: "npm run lint",
    build: "npm run build",
    test: "npm test",
    check_build: "node dist/add.js",
    mistake: ("test/add.test.js", "var sum = 3;\n"),
    complaint: "use let or const",
};

const GO: Project = Project {
    name: "go",
    files: &[
        (".gitignore", "bin/\n"),
        ("go.mod", "module example.invalid/adder\n\ngo 1.21\n"),
        (
            "main.go",
            "package main\n\nfunc add(a, b int) int { return a + b }\n\nfunc main() { println(add(1, 2)) }\n",
        ),
        (
            "main_test.go",
            r#"package main

import (
	"os"
	"testing"
)

func TestAdd(t *testing.T) {
	if _, err := os.Stat(os.Getenv("HOME") + "/outage"); err == nil || add(1, 2) != 3 {
		t.Fatal("bad luck")
	}
}
"#,
        ),
    ],
    install: "",
    preamble: "export CGO_ENABLED=0",
    flags: "",
    lint: "go vet ./...",
    build: "go build -o bin/adder .",
    test: "go test -count 1 ./...",
    check_build: "bin/adder",
    mistake: (
        "main.go",
        "package main\n\nfunc add(a, b int) int { a = a; return a + b }\n\nfunc main() {}\n",
    ),
    complaint: "self-assignment",
};

const CARGO: Project = Project {
    name: "cargo",
    files: &[
        (".gitignore", "target/\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[package]\nname = \"adder\"\nversion = \"1.0.0\"\nedition = \"2024\"\n",
        ),
        (
            "src/lib.rs",
            r#"pub fn add(a: u32, b: u32) -> u32 {
    a + b
}

#[test]
fn adds() {
    assert_eq!(add(1, 2), 3);
    let outage = std::env::var("HOME").unwrap() + "/outage";
    assert!(!std::fs::exists(outage).unwrap(), "bad luck");
}
"#,
        ),
    ],
    install: "cargo generate-lockfile --quiet --offline",
    preamble: "",
    flags: "--scratch target",
    lint: "cargo clippy -- -D warnings",
    build: "cargo build",
    test: "cargo test",
    check_build: "true",
    mistake: (
        "src/lib.rs",
        "pub fn add(a: u32, b: u32) -> u32 {\n    return a + b;\n}\n",
    ),
    complaint: "unneeded `return` statement",
};
