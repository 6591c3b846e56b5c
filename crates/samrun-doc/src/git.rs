//! Finds git among the words of a simple command.

use crate::Span;
use crate::shell::{Item, is_assignment, unquote};

/// Programs that run the rest of their arguments, each with its options that take a value.
const WRAPPERS: [(&str, &str); 13] = [
    ("builtin", ""),
    ("command", ""),
    ("doas", "-u"),
    ("env", "-u -C --unset --chdir"),
    ("exec", "-a"),
    ("ionice", "-c -n"),
    ("nice", "-n --adjustment"),
    ("nohup", ""),
    ("stdbuf", "-i -o -e"),
    ("sudo", "-u -g -C -D -h -p -r -t -T --user --group --chdir"),
    ("time", "-f -o --format --output"),
    ("timeout", "-k -s --kill-after --signal"),
    (
        "xargs",
        "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs",
    ),
];
const GLOBAL_OPTIONS_WITH_VALUE: [&str; 8] = [
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--super-prefix",
    "--attr-source",
];

/// One run of git by a simple command.
pub(crate) struct Call {
    /// The indexes of its words, from `git` on.
    pub words: Span,
    /// The index of the word before which an assignment reaches git's environment.
    pub tag: usize,
    /// That word is an argument, so an assignment there needs `env`.
    pub needs_env: bool,
}

/// There is at most one, except under `find`.
pub(crate) fn calls(text: &str, item: &Item) -> Vec<Call> {
    let word = |index: usize| {
        item.words
            .get(index)
            .map(|span| unquote(&text[span.clone()]))
    };
    let Some((at, tag)) = program(&word, 0) else {
        return Vec::new();
    };
    let end = item.words.len();
    if is(&word, at, "git") {
        let prints_version = word(at + 1).as_deref() == Some("version")
            && word(at + 2).is_some_and(|w| w.starts_with(|c: char| c.is_ascii_digit()));
        let call = Call {
            words: at..end,
            tag: tag.unwrap_or(0),
            needs_env: false,
        };
        return if prints_version {
            Vec::new()
        } else {
            vec![call]
        };
    }
    let mut calls = Vec::new();
    let mut next = if is(&word, at, "find") { at } else { end };
    while let Some(action) = word(next) {
        next += 1;
        if matches!(action.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir") {
            let stop = (next..end).find(|&i| matches!(word(i).as_deref(), Some(";" | "+")));
            let stop = stop.unwrap_or(end);
            let inside = |index| word(index).filter(|_| index < stop);
            if let Some((at, own)) = program(&inside, next).filter(|&(at, _)| is(&word, at, "git"))
            {
                // The first action inherits the tag in front of `find`; later ones override it.
                let needs_env = own.is_none() && !calls.is_empty();
                let tag = own.unwrap_or(if needs_env { next } else { tag.unwrap_or(0) });
                calls.push(Call {
                    words: at..stop,
                    tag,
                    needs_env,
                });
            }
            next = stop;
        }
    }
    calls
}

fn is(word: &impl Fn(usize) -> Option<String>, index: usize, name: &str) -> bool {
    word(index).is_some_and(|word| program_name(&word) == name)
}

/// `/usr/bin/git` is git; `https://github.com/git/git` and `src/git` in printed output are not.
fn program_name(word: &str) -> &str {
    match word.rsplit_once('/') {
        Some((folder, name)) if folder.ends_with("bin") || folder == "." => name,
        _ => word,
    }
}

/// Skips wrappers. Returns the index of the program that runs and, if a wrapper clears the
/// environment, the index at which that wrapper takes assignments.
fn program(
    word: &impl Fn(usize) -> Option<String>,
    mut at: usize,
) -> Option<(usize, Option<usize>)> {
    let mut tag = None;
    loop {
        let name = word(at)?;
        let Some(&(name, valued)) = WRAPPERS.iter().find(|(n, _)| *n == program_name(&name)) else {
            return Some((at, tag));
        };
        let mut clears = name == "sudo";
        at += 1;
        while let Some(option) = word(at).filter(|word| word.starts_with('-')) {
            if name == "command" && option.contains(['v', 'V']) {
                return None;
            }
            clears |= name == "env" && matches!(&*option, "-" | "-i" | "--ignore-environment");
            let short = !option.starts_with("--") && option[1..].starts_with(['0', 'r', 't']);
            let takes_value = |o: &str| o == option || short && option.get(2..) == o.get(1..);
            at += 1 + usize::from(valued.split_whitespace().any(takes_value));
        }
        if clears {
            tag = Some(at);
        }
        at += usize::from(name == "timeout");
        while word(at).is_some_and(|word| is_assignment(&word)) {
            at += 1;
        }
    }
}

pub(crate) fn verb(words: &[String]) -> Option<String> {
    let mut words = words.iter().skip(1).map(|word| unquote(word));
    loop {
        let word = words.next()?;
        if GLOBAL_OPTIONS_WITH_VALUE.contains(&word.as_str()) {
            words.next();
        } else if !word.starts_with('-') {
            return Some(word);
        }
    }
}
