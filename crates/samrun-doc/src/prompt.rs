//! Recognises a shell's prompt at the start of a line.

use crate::git;

/// How many characters into a line a prompt's sign may be.
const MAX_PROMPT: usize = 160;
const SPACES: [char; 2] = [' ', '\u{a0}'];
/// Signs that also have a meaning to bash, and so are prompts only in front of a git command.
pub(crate) const DOUBTFUL_SIGNS: [&str; 3] = ["> ", "$", "# "];

/// What follows the prompt, if the line has one.
pub(crate) fn strip(line: &str) -> Option<&str> {
    let line = line.trim_start();
    match after_sign(line) {
        // Some authors put the branch after the sign: `$ (main) git status`.
        Some(rest) => Some(after_branch(rest).unwrap_or(rest)),
        None => after_branch(line).or_else(|| after_windows_folder(line)),
    }
}

/// The line without its prompt, even a doubtful one other than a comment's.
pub(crate) fn strip_any(line: &str) -> &str {
    let doubtful = || {
        let rest = line.trim_start().strip_prefix(['>', '$'])?.trim_start();
        starts_with_verb(rest).then_some(rest)
    };
    strip(line).or_else(doubtful).unwrap_or(line)
}

/// Whether text starts with `git` and a verb, perhaps misspelt.
pub(crate) fn starts_with_verb(text: &str) -> bool {
    let mut words = text.split_whitespace();
    text.starts_with("git")
        && words.next() == Some("git")
        && words.next().is_some_and(git::is_near_verb)
}

fn after_sign(line: &str) -> Option<&str> {
    let is_sign = |&(at, ch): &(usize, char)| {
        let after = &line[at + ch.len_utf8()..];
        "$%#>❯➜λ›»".contains(ch) && (after.is_empty() || after.starts_with(SPACES))
    };
    let (at, sign) = line.char_indices().take(MAX_PROMPT).find(is_sign)?;
    let (prefix, rest) = (&line[..at], &line[at + sign.len_utf8()..]);

    let has_host = prefix.split(' ').take(2).any(is_user_at_host) && !prefix.starts_with("git ");
    let is_prompt = match sign {
        '#' => has_host && !prefix.ends_with(' ') && is_decoration(prefix),
        '%' => prefix.is_empty() || has_host && is_decoration(prefix),
        '>' => is_windows_folder(prefix) || is_folder_before_git(prefix, rest),
        'λ' | '›' | '»' => prefix.is_empty(),
        _ => is_decoration(prefix),
    };
    if !is_prompt {
        return None;
    }

    let rest = rest.strip_prefix(SPACES).unwrap_or(rest);
    Some(if sign == '➜' {
        after_oh_my_zsh(rest)
    } else {
        rest
    })
}

/// oh-my-zsh's prompt goes on after its sign: `➜  folder git:(main) ✗ command`.
fn after_oh_my_zsh(text: &str) -> &str {
    let Some((first, rest)) = text.trim_start().split_once(' ') else {
        return text;
    };
    if let Some((_, command)) = rest
        .strip_prefix("git:(")
        .and_then(|rest| rest.split_once(')'))
    {
        return command.trim_start_matches([' ', '✗']);
    }

    let is_folder = first != "sudo" && text.starts_with(' ') && starts_with_verb(rest);
    if is_folder { rest } else { text }
}

/// What follows `(main) ` or `[main]$ `. Without a sign it must be git, as it may be a subshell.
fn after_branch(text: &str) -> Option<&str> {
    let (branch, rest) = text.strip_prefix(['(', '['])?.split_once([')', ']'])?;
    if branch.is_empty() || branch.contains(' ') {
        return None;
    }

    let rest = rest.trim_start_matches(SPACES);
    match rest.strip_prefix('$') {
        Some(command) if command.is_empty() || command.starts_with(SPACES) => {
            Some(command.trim_start_matches(SPACES))
        }
        Some(command) if command.starts_with("git ") => Some(command),
        _ => {
            let is_command =
                rest.starts_with("git ") || text.starts_with('(') && is_file_command(rest);
            is_command.then_some(rest)
        }
    }
}

fn is_file_command(text: &str) -> bool {
    let program = text.split(' ').next().unwrap_or_default();
    [
        "cat", "cd", "cp", "echo", "ls", "mkdir", "mv", "rm", "touch",
    ]
    .contains(&program)
}

/// `cmd.exe` prints no space after its sign.
fn after_windows_folder(line: &str) -> Option<&str> {
    if !is_windows_folder(line) {
        return None;
    }
    line.split_once('>').map(|(_, command)| command)
}

fn is_windows_folder(prefix: &str) -> bool {
    prefix.starts_with("PS ") || prefix == "PS" || prefix.get(1..3) == Some(":\\")
}

/// fish's prompt, `me@host ~/folder (main)> `, would be a redirection before anything but git.
fn is_folder_before_git(prefix: &str, rest: &str) -> bool {
    !prefix.is_empty() && is_decoration(prefix) && starts_with_verb(rest.trim_start())
}

fn is_user_at_host(word: &str) -> bool {
    word.split_once('@').is_some_and(|(user, host)| {
        !user.is_empty() && !user.contains('=') && host.starts_with(char::is_alphanumeric)
    })
}

/// Whether this could come before a prompt's sign: a branch, a folder, `user@host` and the like.
fn is_decoration(mut prefix: &str) -> bool {
    while let Some(rest) = prefix.strip_prefix(['(', '[']) {
        let Some((_, after)) = rest.split_once([')', ']']) else {
            return false;
        };
        prefix = after.trim_start();
    }

    let Some(first) = prefix.split_whitespace().next() else {
        return true;
    };

    let is_folder = first.starts_with(['~', '/']);
    let plain = !prefix.contains(['"', '\'', '=', '$', ';', '&', '\\', '`']);
    match prefix.split_whitespace().count() {
        1 if !prefix.ends_with(' ') => plain,
        1 => plain && (is_folder || is_user_at_host(first)),
        2 if first.trim_end_matches(':').contains(':') && !prefix.ends_with(' ') => plain,
        _ => plain && (is_user_at_host(first) || is_folder && prefix.trim_end().ends_with(')')),
    }
}
