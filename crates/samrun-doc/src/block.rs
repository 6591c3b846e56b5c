//! Decides what of a code block or span a person would paste.

use crate::{Line, Snippet, SnippetKind, git, prompt, shell, snippet};

const SHELLS: &str = "sh bash shell zsh ksh dash ash posix shellscript shell-script";
const SESSIONS: &str =
    "console terminal shell-session shellsession sh-session bash-session shell_session";
const PLAIN: &str = "text txt plain plaintext none git cli command";
/// How lines that git prints begin.
const OUTPUT: [&str; 13] = [
    "diff --git ",
    "On branch ",
    "(use \"git ",
    "usage: git ",
    "git: ",
    "git version ",
    "fatal: ",
    "error: ",
    "hint: ",
    "warning: ",
    "Author: ",
    "Switched to ",
    "HEAD is now at ",
];

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Shell,
    /// A shell, perhaps with its output.
    Session,
    /// Untagged, plain text or a typo.
    Unsure,
    Other,
}

fn language(tag: &str) -> Language {
    let among = |names: &str| names.split(' ').any(|name| name == tag);
    let near = |name| tag.len() <= 8 && strsim::osa_distance(tag, name) <= 1;
    if among(SHELLS) {
        Language::Shell
    } else if among(SESSIONS) {
        Language::Session
    } else if tag.is_empty()
        || among(PLAIN)
        || ["sh", "bash", "shell", "console"].into_iter().any(near)
    {
        Language::Unsure
    } else {
        Language::Other
    }
}

/// `tag` is the block's language in lower case, and `start` the document line of `code`.
pub(crate) fn block(tag: &str, code: &str, start: usize) -> Option<Snippet> {
    let language = language(tag);
    let is_shell = matches!(language, Language::Shell | Language::Session);
    if !is_shell && !code.contains("git") {
        return None;
    }
    let lines: Vec<Line> = (start..).zip(code.split_terminator('\n')).collect();
    let build = |lines: &[Line]| snippet::build(SnippetKind::Block, lines, start);
    let found = if language == Language::Other {
        build(&git_lines(&lines))
    } else if prompt::is_transcript(&lines) {
        // Nothing has run before the first prompt, so a git line there is not output.
        let first = lines
            .iter()
            .take_while(|line| prompt::strip(line.1).is_none())
            .count();
        build(&[git_lines(&lines[..first]), prompt::typed(&lines[first..])].concat())
    } else if language == Language::Shell {
        build(&lines)
    } else if has_output(code) {
        build(&git_lines(&lines))
    } else {
        let whole = build(&lines);
        let is_script = whole.problem.is_none() && runs_git_plainly(code);
        if !is_shell && !is_script && git_lines(&lines).is_empty() {
            return None;
        }
        whole
    };
    (is_shell || !found.commands.is_empty()).then_some(found)
}

/// `in_sentence` says whether there is other text around the span.
pub(crate) fn inline(code: &str, line: usize, in_sentence: bool) -> Option<Snippet> {
    if !code.contains("git") {
        return None;
    }
    let code = code.replace('\n', " ");
    let code = prompt::strip(&code).unwrap_or(&code).trim();
    if code.starts_with("(use ") {
        return None;
    }
    let mut found = snippet::build(SnippetKind::Inline, &[(line, code)], line);
    if let [command] = &mut found.commands[..] {
        let is_pair = command.words.len() == 2 && command.text == code;
        command.bare = in_sentence && is_pair && command.verb.is_some();
    }
    found
        .commands
        .iter()
        .any(|command| command.words.len() > 1)
        .then_some(found)
}

/// Whether a line is git's output, other than in a heredoc or a quote.
fn has_output(code: &str) -> bool {
    let script = shell::lex(code, 0..code.len());
    let is_output = |text: &str| OUTPUT.iter().any(|start| text.starts_with(start));
    match script.error {
        None => script.lists[0]
            .items
            .iter()
            .any(|item| is_output(&code[item.span.start..])),
        Some(_) => code.lines().any(|line| is_output(line.trim_start())),
    }
}

/// Whether git runs other than in backticks, which in plain text are mere quotation marks.
fn runs_git_plainly(code: &str) -> bool {
    let script = shell::lex(code, 0..code.len());
    let mut commands = script.simple_commands();
    commands.any(|(id, item)| !script.lists[id.0].in_backticks && runs_git(code, item))
}

fn runs_git(text: &str, item: &shell::Item) -> bool {
    git::calls(text, item)
        .iter()
        .any(|call| call.words.len() > 1)
}

/// The lines that start with a git command, with their continuations.
fn git_lines<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut kept = Vec::new();
    let (mut continued, mut in_usage) = (false, false);
    for &(number, text) in lines {
        in_usage = text.starts_with("usage: ") || in_usage && text.starts_with([' ', '\t']);
        let code = if continued {
            text
        } else {
            prompt::strip(text).unwrap_or(text).trim_start()
        };
        if continued || !in_usage && starts_with_git(code) {
            kept.push((number, code));
            continued = code.ends_with('\\');
        }
    }
    kept
}

fn starts_with_git(line: &str) -> bool {
    if !line.contains("git") {
        return false;
    }
    let script = shell::lex(line, 0..line.len());
    // `git = "…"` is a key in TOML or a variable in most languages.
    let is_key = line.starts_with("git =");
    script.lists[0]
        .items
        .first()
        .is_some_and(|item| !is_key && runs_git(line, item))
}
