//! Notices a program that a script could not find, even where bash drops or inverts its status.
//!
//! `! grpe x file` and `test -z "$(gti status)"` succeed and test nothing, and `typo || exit 1`
//! fails just as its step may expect.

use crate::load::lint::syntax_error;
use crate::runner::Runner;
use crate::workspace::Shell;
use regex::bytes::Regex;
use samrun_core::Result;
use samrun_core::text::shell_quote;
use samrun_core::value::Pattern;
use samrun_doc::script::{NO_SUCH_FILE, Script};
use samrun_sys::process::{End, Log, Ran, Spawn};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

/// The status of a command that was not found.
const NOT_FOUND: i32 = 127;
/// Programs that run another one, and say so themselves if it is missing.
const WRAPPERS: [&str; 5] = ["env", "nice", "nohup", "timeout", "xargs"];
/// Programs whose status tells of a file's text. Nobody asks them whether it exists.
const READERS: [&str; 3] = ["grep", "cmp", "diff"];
/// Interpreters, and what each says of a script that is not there. They exit as a failed script does.
const INTERPRETERS: [(&str, &str); 6] = [
    (
        "python",
        r"^\S*python\S*: (can't open file .*Errno 2|No module named )",
    ),
    ("node", r"^\s+requireStack: \[\]$"),
    (
        "ruby",
        r"^\S*ruby\S*: No such file or directory -- .* \(LoadError\)$",
    ),
    ("perl", r#"^Can't open perl script ".*": No such file"#),
    ("php", r"^Could not open input file: "),
    (
        "sh",
        r"^sh: 0: (cannot|Can't) open |^(ba)?sh: \S+\.sh: No such file",
    ),
];
/// The file in which bash lists the programs that the last script did not find.
const LIST: &str = "not-found";

static ANY_MISSING_FILE: LazyLock<Pattern> = LazyLock::new(|| pattern(NO_SUCH_FILE));

/// Programs by name, each with its `FILE:LINE` if that is known.
pub type Places = BTreeMap<String, Option<String>>;

/// The programs that one run of a script did not find.
pub struct Missing<'a> {
    text: &'a str,
    names: Places,
    /// A verb that git lacks, or a program that an inner shell did not find. Whether the script only
    /// tries it is not known.
    inner: Option<String>,
    /// An inner script, a git command or a file that could not be read.
    misread: Option<String>,
}

/// What a script is run for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// It may try a program and go on, as in `lint || true`.
    Action,
    /// In `if grpe -q bad file; then exit 1; fi`, even a program that is only tried hides a test.
    Test,
}

/// [`Shell::script`], for a script that is then judged by [`failure`] or [`Missing::of_watched`].
pub fn watched(shell: &Shell, text: &str, dir: &Path) -> Result<Spawn> {
    let list = shell.scratch.join(LIST);
    // Usually there is none.
    let _ = fs::remove_file(&list);

    // On the script's first line, so that bash counts lines as its author does.
    let watched = format!(
        r#"command_not_found_handle() {{ echo "$0: line $BASH_LINENO: $1: command not found" >&2; echo "$1" >>{}; return {NOT_FOUND}; }}; {}{text}"#,
        shell_quote(&list.to_string_lossy()),
        crate::old_bash::REFUSAL
    );
    shell.script(&watched, dir)
}

/// How a [`watched`] script failed, if it did, in words that follow its name. An exit status of 0 is
/// not enough: a part of it may never have run.
pub fn failure(
    text: &str,
    purpose: Purpose,
    ran: &Ran,
    shell: &Shell,
    log: &Log,
) -> Result<Option<String>> {
    if ran.end != End::Exit(0) {
        return Ok(Some(ran.end.to_string()));
    }
    // Of a here-document that swallows the rest of the script, bash only warns.
    if !Script::parse(text).is_parsed()
        && let Some(said) = syntax_error(text)?
    {
        return Ok(Some(format!("failed: bash cannot parse it: {said}")));
    }

    let missing = Missing::of_watched(text, ran, shell, log)?;
    let not_found = match purpose {
        Purpose::Action => missing.needed(),
        Purpose::Test => missing.any().or(missing.misread),
    };
    Ok(not_found.map(|what| format!("failed: {what}")))
}

/// A script's output if it tells of a missing file, and otherwise nothing.
pub fn output_about_files(ran: &Ran, log: &Log) -> Result<String> {
    if !log.matches(&ran.output, &ANY_MISSING_FILE)? {
        return Ok(String::new());
    }
    Ok(String::from_utf8_lossy(&log.bytes(&ran.output)?).into_owned())
}

impl Runner<'_> {
    /// The [`failure`] of the script that has just run.
    pub fn failure_of(&self, text: &str, purpose: Purpose, ran: &Ran) -> Result<Option<String>> {
        failure(text, purpose, ran, &self.shell, &self.log)
    }
}

impl<'a> Missing<'a> {
    /// For the [`watched`] script that has just run.
    pub fn of_watched(text: &'a str, ran: &Ran, shell: &Shell, log: &Log) -> Result<Self> {
        let listed = samrun_sys::durable::read_limited(&shell.scratch.join(LIST), 1 << 20);
        let listed = listed.unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let names = listed.lines().map(|name| (name.to_owned(), None));
        Self::new(text, names.collect(), ran, log)
    }

    /// `reported` are the names that bash looked for on PATH. For a path, or a program behind a
    /// wrapper, it calls no handler, and only the output tells.
    pub fn new(text: &'a str, reported: Places, ran: &Ran, log: &Log) -> Result<Self> {
        let mut names = reported;

        let script = Script::parse(text);
        let programs = script.programs();
        let inner = inner_missing(text, &programs, ran, log)?;
        let misread = inner_misread(&programs, ran, log)?
            .or(unread_file(&script, ran, log)?)
            .or(unopened_script(&script, ran, log)?);

        for name in script.programs_of_find() {
            let complaint = format!("^find: .?{}.?: {NO_SUCH_FILE}$", regex::escape(&name));
            if log.matches(&ran.output, &pattern(&complaint))? {
                names.insert("find".to_owned(), None);
            }
        }

        let mut unreported = programs;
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
        Ok(Self {
            text,
            names,
            inner,
            misread,
        })
    }

    /// Says which program was missing, if any was.
    pub fn any(&self) -> Option<String> {
        let own = self.names.first_key_value().map(describe);
        own.or_else(|| self.inner.clone())
    }

    /// Forgets the programs whose names are in `text`.
    pub fn unless_named_in(mut self, text: &str) -> Self {
        self.names.retain(|name, _| !text.contains(name));
        self
    }

    /// Like [`Self::any`], leaving out the programs that the script only tries.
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

/// A word of the script that git, or a shell that the script starts, says it does not know.
fn inner_missing(
    text: &str,
    programs: &BTreeSet<String>,
    ran: &Ran,
    log: &Log,
) -> Result<Option<String>> {
    fn complaint(word: &str) -> Pattern {
        pattern(&format!(
            r"^git: '{word}' is not a git command|^(ba)?sh: (line )?\d+: {word}: (command )?not found"
        ))
    }
    static OF_ANY_WORD: LazyLock<Pattern> = LazyLock::new(|| complaint("[-0-9A-Za-z_]+"));

    let may_complain = ["git", "sh", "bash"]
        .iter()
        .any(|it| programs.contains(*it));
    if !may_complain || !log.matches(&ran.output, &OF_ANY_WORD)? {
        return Ok(None);
    }

    let words = text.split(|ch: char| !ch.is_ascii_alphanumeric() && ch != '-' && ch != '_');
    for word in BTreeSet::from_iter(words) {
        if log.matches(&ran.output, &complaint(word))? {
            return Ok(Some(format!("the command `{word}` was not found")));
        }
    }
    Ok(None)
}

/// A script in `bash -c` or `eval` that does not parse, or a flag that git does not know. Under `!`
/// either passes for a test that held.
fn inner_misread(programs: &BTreeSet<String>, ran: &Ran, log: &Log) -> Result<Option<String>> {
    static OF_SHELL: LazyLock<Pattern> = LazyLock::new(|| {
        pattern(
            r"^\S[^:\n]*: ((-c|eval): line \d+: (syntax error|unexpected EOF)|\d+: Syntax error)",
        )
    });
    static OF_GIT: LazyLock<Pattern> =
        LazyLock::new(|| pattern(r"^error: unknown (option|switch) .*\nusage: git "));

    let runs = |names: &[&str]| names.iter().any(|name| programs.contains(*name));
    if runs(&["bash", "eval", "sh"]) && log.matches(&ran.output, &OF_SHELL)? {
        return Ok(Some("a script inside it had a syntax error".to_owned()));
    }
    if runs(&["git"]) && log.matches(&ran.output, &OF_GIT)? {
        return Ok(Some(
            "git was given a flag that it does not know".to_owned(),
        ));
    }
    Ok(None)
}

/// `! grep bad typo.txt` succeeds and has searched nothing.
fn unread_file(script: &Script, ran: &Ran, log: &Log) -> Result<Option<String>> {
    for program in READERS.into_iter().filter(|it| script.hides_failure_of(it)) {
        let complaint = format!("^{program}: .*: ({NO_SUCH_FILE}|Is a directory)$");
        if log.matches(&ran.output, &pattern(&complaint))? {
            return Ok(Some(format!(
                "`{program}` could not read a file, and so tested nothing; if it may be absent, send the error to /dev/null"
            )));
        }
    }
    Ok(None)
}

/// `! python3 typo.py` succeeds and has run nothing.
fn unopened_script(script: &Script, ran: &Ran, log: &Log) -> Result<Option<String>> {
    let mut hidden = script.programs();
    hidden.retain(|name| INTERPRETERS.iter().any(|it| name.contains(it.0)));
    if !hidden.iter().any(|name| script.hides_failure_of(name)) {
        return Ok(None);
    }
    let interpreter = interpreter_without_script(ran, log)?;
    Ok(interpreter.map(|name| format!("`{name}` did not find its script, and so tested nothing")))
}

fn interpreter_without_script(ran: &Ran, log: &Log) -> Result<Option<&'static str>> {
    static PATTERNS: LazyLock<[(&str, Pattern); 6]> =
        LazyLock::new(|| INTERPRETERS.map(|(name, complaint)| (name, pattern(complaint))));

    for (name, complaint) in &*PATTERNS {
        if log.matches(&ran.output, complaint)? {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// Why a failure is not the one that a step expects: a shell at any depth, as in a hook or under
/// `make`, said that it could not run its script. A step whose `output` has those words is about that.
pub fn broken_script(ran: &Ran, output: Option<&Pattern>, log: &Log) -> Result<Option<String>> {
    const SIGNS: [(&str, &str); 6] = [
        ("syntax error", r"(?i:syntax error)"),
        ("unexpected EOF", "unexpected EOF"),
        ("bad substitution", r".*(?i:bad substitution)"),
        ("missing `]'", r"\[: missing"),
        ("not found", r".*: (command )?not found$"),
        ("No such file", r"\S+\.(ba)?sh: No such file"),
    ];
    static PATTERNS: LazyLock<[(&str, Pattern); 6]> = LazyLock::new(|| {
        let place = r"^\S[^:\n]*: (\S[^:\n]*: )?(line )?\d+: ";
        SIGNS.map(|(words, sign)| (words, pattern(&format!("{place}{sign}"))))
    });
    static OF_MAKE: LazyLock<Pattern> =
        LazyLock::new(|| pattern(r"^make(\[\d+\])?: \*\*\* .* Error 127$"));

    let named = output.map_or(String::new(), |it| it.0.as_str().to_lowercase());
    let signs = PATTERNS.iter().map(|(words, sign)| (*words, sign));
    for (words, sign) in signs.chain([("Error 127", &*OF_MAKE)]) {
        if !named.contains(&words.to_lowercase()) && log.matches(&ran.output, sign)? {
            return Ok(Some(format!(
                "a script could not run as written ({words}), which is no expected failure"
            )));
        }
    }

    let is_about_it = ["open", "no such file", "module"]
        .iter()
        .any(|it| named.contains(it));
    let interpreter = interpreter_without_script(ran, log)?.filter(|_| !is_about_it);
    Ok(interpreter
        .map(|name| format!("`{name}` did not find its script, which is no expected failure")))
}

fn describe((name, place): (&String, &Option<String>)) -> String {
    match place {
        Some(place) => format!("the program `{name}` at {place} was not found"),
        None if name == "find" || WRAPPERS.contains(&name.as_str()) => {
            format!("the program that `{name}` runs was not found")
        }
        None => format!("the program `{name}` was not found"),
    }
}

fn pattern(text: &str) -> Pattern {
    Pattern(Regex::new(&format!("(?m){text}")).expect("its variable parts are escaped"))
}
