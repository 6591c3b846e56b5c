//! Short ways to write a root and to read a run.

use crate::common::{Ran, Sandbox};
use serde_json::Value;

pub const PASSES: &str = "[[step]]\nrun = 'true'\n";
/// Fails while the file `$OUTSIDE/broken` exists, with no change to its identity.
pub const BREAKABLE: &str = "pass-env = ['OUTSIDE']\n[[step]]\nrun = 'test ! -e $OUTSIDE/broken'\n";
/// The head of a scenario whose failed steps are tried again at once.
pub const RETRIES: &str = "retry = { on = ['step.failed'], backoff = '1ms' }\n";

pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
        .to_owned()
}

impl Sandbox {
    pub fn scenario(&self, name: &str, text: impl AsRef<str>) -> &Self {
        self.write(&format!("scenarios/{name}.toml"), text.as_ref())
    }

    /// Runs a `samrun …` line in a shell, with JSON output.
    pub fn json_sh(&self, line: &str) -> Ran {
        self.try_sh(&format!("{line} --format json"))
    }

    pub fn checkpointed(&self) -> Vec<String> {
        let shown = self.json(&["checkpoint", "show"]).exits(0);
        assert_eq!(shown.stderr, "");
        shown
            .events("pass")
            .iter()
            .map(|pass| text(&pass["name"]))
            .collect()
    }

    /// Writes `$OUTSIDE/NAME/git`: the real git with another version, and `prelude` run before it.
    pub fn other_git(&self, name: &str, version: &str, prelude: &str) -> String {
        let real = self.sh("command -v git");
        let script = format!(
            "#!/bin/sh\ncase $* in *version) echo git version {version}; exit;; esac\n\
             {prelude}\nexec '{real}' \"$@\"\n"
        );
        // Another process writes what is run: a thread of this one may fork while the file is open.
        self.write("../draft", script).sh(&format!(
            "mkdir ../{name}; cp ../draft ../{name}/git; chmod +x ../{name}/git"
        ));
        self.outside(name)
            .join("git")
            .to_string_lossy()
            .into_owned()
    }
}

impl Ran {
    /// The names of the units with this status, sorted.
    pub fn with(&self, status: &str) -> Vec<String> {
        let units = self
            .events("unit")
            .into_iter()
            .filter(|unit| unit["status"] == status);
        let mut names: Vec<_> = units.map(|unit| text(&unit["name"])).collect();
        names.sort();
        names
    }

    /// `LINE STATUS` for each command, or each mutant.
    pub fn rows(&self, kind: &str) -> Vec<String> {
        let mut rows = self.events(kind);
        rows.sort_by_key(|row| row["line"].as_u64());
        rows.iter()
            .map(|row| format!("{} {}", row["line"], text(&row["status"])))
            .collect()
    }
}
