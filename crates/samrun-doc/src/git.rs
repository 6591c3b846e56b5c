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
/// These only tell a command from prose. Which verbs exist is for the real git to say.
const VERBS: &str = "add am annotate apply archive bisect blame branch bundle cat-file \
    check-attr check-ignore checkout cherry cherry-pick clean clone commit commit-tree config \
    count-objects describe diff diff-tree difftool fetch filter-branch filter-repo for-each-ref \
    format-patch fsck gc grep hash-object help init lfs log ls-files ls-remote ls-tree \
    maintenance merge merge-base mergetool mv notes p4 prune pull push range-diff read-tree rebase \
    reflog remote repack replace rerere reset restore rev-list rev-parse revert rm send-email \
    shortlog show show-ref sparse-checkout stash status submodule subtree svn switch \
    symbolic-ref tag update-index update-ref whatchanged worktree write-tree";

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
    let words: Vec<String> = item
        .words
        .iter()
        .map(|word| unquote(&text[word.clone()]))
        .collect();
    let Some(program) = program(&words, 0) else {
        return Vec::new();
    };

    match program_name(&words[program.at]) {
        "git" if !is_version_line(&words[program.at..]) => vec![Call {
            words: program.at..words.len(),
            tag: program.tag.unwrap_or(0),
            needs_env: false,
        }],
        "find" => calls_under_find(&words, &program),
        _ => Vec::new(),
    }
}

/// Whether this is what `git version` prints.
fn is_version_line(words: &[String]) -> bool {
    matches!(words, [_, verb, number, ..]
        if verb == "version" && number.starts_with(|c: char| c.is_ascii_digit()))
}

fn calls_under_find(words: &[String], find: &Program) -> Vec<Call> {
    let mut calls = Vec::new();
    let mut next = find.at;
    while let Some(action) = words.get(next) {
        next += 1;
        if !matches!(action.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir") {
            continue;
        }

        let terminator = (next..words.len()).find(|&at| matches!(words[at].as_str(), ";" | "+"));
        let end = terminator.unwrap_or(words.len());
        if let Some(program) = program(&words[..end], next)
            && program_name(&words[program.at]) == "git"
        {
            // The first action inherits the tag in front of `find`; later ones override it.
            let needs_env = program.tag.is_none() && !calls.is_empty();
            let default_tag = if needs_env {
                next
            } else {
                find.tag.unwrap_or(0)
            };
            calls.push(Call {
                words: program.at..end,
                tag: program.tag.unwrap_or(default_tag),
                needs_env,
            });
        }
        next = end;
    }
    calls
}

/// `/usr/bin/git` is git; `https://github.com/git/git` and `src/git` in printed output are not.
fn program_name(word: &str) -> &str {
    match word.rsplit_once('/') {
        Some((folder, name)) if folder.ends_with("bin") || folder == "." => name,
        _ => word,
    }
}

/// The program that a command runs in the end.
struct Program {
    /// The index of its name.
    at: usize,
    /// If a wrapper clears the environment, the index at which that wrapper takes assignments.
    tag: Option<usize>,
}

/// Skips the wrappers from `words[at]` on.
fn program(words: &[String], mut at: usize) -> Option<Program> {
    let mut tag = None;
    loop {
        let name = program_name(words.get(at)?);
        let Some((_, with_value)) = WRAPPERS.iter().find(|(wrapper, _)| *wrapper == name) else {
            return Some(Program { at, tag });
        };
        at += 1;

        let mut clears_environment = name == "sudo";
        while let Some(option) = words.get(at).filter(|word| word.starts_with('-')) {
            if name == "command" && option.contains(['v', 'V']) {
                return None;
            }
            if name == "env" && matches!(option.as_str(), "-" | "-i" | "--ignore-environment") {
                clears_environment = true;
            }
            at += if takes_value(option, with_value) {
                2
            } else {
                1
            };
        }
        if clears_environment {
            tag = Some(at);
        }

        if name == "timeout" {
            at += 1;
        }
        while words.get(at).is_some_and(|word| is_assignment(word)) {
            at += 1;
        }
    }
}

/// Whether the option is one of `with_value`, alone or behind a flag as in `xargs -0n 1`.
fn takes_value(option: &str, with_value: &str) -> bool {
    let behind_flag = option[1..].strip_prefix(['0', 'r', 't']);
    let mut known = with_value.split_whitespace();
    known.any(|known| known == option || behind_flag == known.get(1..))
}

/// Whether git has a verb of this name, or is commonly extended by one.
pub(crate) fn is_verb(word: &str) -> bool {
    VERBS.split(' ').any(|verb| verb == word)
}

/// Whether a word is a verb, or one slip of the finger from one.
pub(crate) fn is_near_verb(word: &str) -> bool {
    let near = |verb| strsim::osa_distance(word, verb) <= 1;
    is_verb(word) || (4..24).contains(&word.len()) && VERBS.split(' ').any(near)
}

/// The first word past git's global options.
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
