//! Notices a program that a script could not find, even where bash drops or inverts its status.
//!
//! `! grpe x file` and `test -z "$(gti status)"` succeed and test nothing, and `typo || exit 1`
//! fails just as its step may expect.

use regex::bytes::Regex;
use samrun_core::Result;
use samrun_core::text::shell_quote;
use samrun_core::value::Pattern;
use samrun_doc::script::Script;
use samrun_sys::process::{Log, Ran, Spawn};
use samrun_unit::runner::Runner;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// The status of a command that was not found.
const NOT_FOUND: i32 = 127;
/// Programs that run another one, and say so themselves if it is missing.
const WRAPPERS: [&str; 5] = ["env", "nice", "nohup", "timeout", "xargs"];
const NO_SUCH_FILE: &str = "No such file or directory";

/// Programs by name, each with its `FILE:LINE` if that is known.
pub(super) type Places = BTreeMap<String, Option<String>>;

/// The programs that one run of a script did not find.
pub(super) struct Missing<'a> {
    text: &'a str,
    names: Places,
}

/// Runs a scenario's own script in `dir`. `start` runs the bash that it is given.
pub(super) fn run_script<'a>(
    text: &'a str,
    dir: &Path,
    runner: &mut Runner,
    start: impl FnOnce(Spawn, &mut Runner) -> Result<Ran>,
) -> Result<(Ran, Missing<'a>)> {
    let list = runner.shell.scratch.join("not-found");
    // On the script's first line, so that bash counts lines as its author does.
    let watched = format!(
        r#"command_not_found_handle() {{ echo "$0: line $BASH_LINENO: $1: command not found" >&2; echo "$1" >>{}; return {NOT_FOUND}; }}; {text}"#,
        shell_quote(&list.to_string_lossy())
    );
    let ran = start(runner.shell.script(&watched, dir)?, runner)?;

    let mut names = Places::new();
    if let Ok(listed) = samrun_sys::durable::read_limited(&list, 1 << 20) {
        let listed = String::from_utf8_lossy(&listed);
        names.extend(listed.lines().map(|name| (name.to_owned(), None)));
        let _ = fs::remove_file(&list);
    }
    let missing = Missing::new(text, names, &ran, &runner.log)?;
    Ok((ran, missing))
}

impl<'a> Missing<'a> {
    /// `reported` are the names that bash looked for on PATH. For a path, or a program behind a
    /// wrapper, it calls no handler, and only the output tells.
    pub fn new(text: &'a str, reported: Places, ran: &Ran, log: &Log) -> Result<Self> {
        static ANY_MISSING_FILE: LazyLock<Pattern> = LazyLock::new(|| pattern(NO_SUCH_FILE));
        let mut names = reported;

        let mut unreported = Script::parse(text).programs();
        unreported.retain(|name| name.contains('/') || WRAPPERS.contains(&name.as_str()));
        if !unreported.is_empty() && log.matches(&ran.output, &ANY_MISSING_FILE)? {
            for name in unreported {
                let start = match name.rsplit_once('/') {
                    Some((_, file)) => format!(r": line \d+: .*/{}", regex::escape(file)),
                    None => format!("^{name}: .*"),
                };
                if log.matches(&ran.output, &pattern(&format!("{start}: {NO_SUCH_FILE}")))? {
                    names.insert(name, None);
                }
            }
        }
        Ok(Self { text, names })
    }

    /// Says which program was missing, if any was.
    pub fn any(&self) -> Option<String> {
        self.names.first_key_value().map(describe)
    }

    /// The same, leaving out the programs that the script only tries.
    pub fn needed(&self) -> Option<String> {
        if self.names.is_empty() {
            return None;
        }
        let script = Script::parse(self.text);
        let needed = self.names.iter().find(|(name, _)| !script.only_tries(name));
        needed.map(describe)
    }

    /// Why a `run` step fails whatever it expects.
    pub fn flaw_of_step(&self, ran: &Ran) -> Option<String> {
        match ran.end.status()? {
            0 => self.needed(),
            // The status says so itself, and only `exit = 127` accepts it.
            NOT_FOUND => None,
            status => Some(format!(
                "it exited with status {status} after {}",
                self.any()?
            )),
        }
    }
}

fn describe((name, place): (&String, &Option<String>)) -> String {
    match place {
        Some(place) => format!("the program `{name}` at {place} was not found"),
        None if WRAPPERS.contains(&name.as_str()) => {
            format!("the program that `{name}` runs was not found")
        }
        None => format!("the program `{name}` was not found"),
    }
}

fn pattern(text: &str) -> Pattern {
    Pattern(Regex::new(&format!("(?m){text}")).expect("its variable parts are escaped"))
}
