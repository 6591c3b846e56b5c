//! Observes real processes.

#![cfg(target_os = "linux")]

mod files;
mod processes;

use samrun_observe::{Content, Observation, Observer, Touched};
use samrun_sys::process::Spawn;
use std::path::PathBuf;
use std::process::{Command, Output};

/// A temporary folder to run scripts in. `$HELPER` there is [`processes::helper`].
struct Place {
    path: PathBuf,
    _removed_on_drop: tempfile::TempDir,
}

impl Place {
    fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let place = Self {
            path: folder.path().canonicalize().unwrap(),
            _removed_on_drop: folder,
        };
        place.run(setup);
        place
    }

    fn bash(&self, script: &str) -> Spawn {
        let program = std::env::current_exe().unwrap();
        let script = script.replace("$HELPER", r#""$PROGRAM" --ignored --nocapture helper"#);
        let mut bash = Command::new("bash");
        bash.args(["-ec", &script]).current_dir(&self.path);
        bash.env("PROGRAM", program);
        bash.into()
    }

    fn run(&self, script: &str) {
        assert_passed(&self.bash(script).output().unwrap());
    }

    fn run_under(&self, observer: &Observer, script: &str) {
        let mut bash = self.bash(script);
        observer.watch(&mut bash).unwrap();
        assert_passed(&bash.output().unwrap());
    }

    fn observe(&self, script: &str) -> Observation {
        let observer = observer();
        self.run_under(&observer, script);
        observer.finish()
    }

    fn entry<'a>(&self, observation: &'a Observation, name: &str) -> &'a Touched {
        let path = self.path.join(name);
        let entry = observation.paths.iter().find(|entry| entry.path == path);
        entry.unwrap_or_else(|| panic!("{name} was not seen"))
    }

    /// A line for each path within, in order, with what was done to it.
    fn summary(&self, observation: &Observation) -> Vec<String> {
        let mut lines = Vec::new();
        for entry in &observation.paths {
            if let Ok(name) = entry.path.strip_prefix(&self.path)
                && !name.as_os_str().is_empty()
            {
                lines.push(format!("{}: {}", name.display(), describe(entry)));
            }
        }
        lines.sort();
        lines
    }
}

fn describe(entry: &Touched) -> String {
    let Touched { looks, changes, .. } = entry;
    let is_only_probed = looks.exists && !(looks.stat || looks.read || looks.list || looks.execute);
    let words = [
        (entry.before.is_none(), "absent"),
        (is_only_probed, "probe"),
        (looks.stat && !looks.read && !looks.list, "stat"),
        (looks.read, "read"),
        (looks.list, "list"),
        (looks.execute, "execute"),
        (changes.create, "create"),
        (changes.truncate, "truncate"),
        (changes.write, "write"),
        (changes.append, "append"),
        (changes.remove, "remove"),
        (changes.mode, "mode"),
        (changes.times, "times"),
        (changes.link, "link"),
        (entry.is_disturbed, "disturbed"),
    ];
    let words = words.iter().filter(|(holds, _)| *holds);
    words.map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}

fn observer() -> Observer {
    Observer::start(Box::new(|_, _| true)).unwrap()
}

fn bytes(text: &str) -> Option<Content> {
    Some(Content::File(blake3::hash(text.as_bytes())))
}

fn assert_passed(output: &Output) {
    let printed = [&output.stdout[..], &output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    assert!(output.status.success(), "{}: {printed}", output.status);
}
