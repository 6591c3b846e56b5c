//! Decides what of a code block or span a person would paste.

use crate::transcript::Transcript;
use crate::{Line, Snippet, SnippetKind, alias, flaw, git, is_blank, join, prompt, shell, snippet};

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
/// How the lines of an interactive rebase's todo list begin.
const TODO_VERBS: &str = "pick p reword r edit e squash s fixup f drop d exec x break b label l \
    reset t merge m update-ref u noop ...";

/// What a block's tag says of its content, which decides how readily a line counts as a command.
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

/// Whether a language tag names a shell, with or without its output.
pub(crate) fn is_shell(tag: &str) -> bool {
    matches!(language(tag), Language::Shell | Language::Session)
}

/// `tag` is the block's language in lower case, and `start` the line at which its code starts.
///
/// A shell block always gives a snippet, if only an empty one, as scenarios pick blocks by number.
pub(crate) fn block(tag: &str, lines: &[Line], start: usize) -> Option<Snippet> {
    let language = language(tag);
    let is_shell = is_shell(tag);
    let is_telling = |&(_, text): &Line| text.contains("git") || prompt::strip(text).is_some();
    if !is_shell && !lines.iter().any(is_telling) {
        return None;
    }

    let code = join(lines);
    let build = |lines: &[Line]| snippet::build(SnippetKind::Block, lines, start);
    let found = if language == Language::Other {
        build(&git_lines(lines))
    } else if let Some(transcript) = Transcript::read(lines, language == Language::Session) {
        // Nothing has run before the first prompt, so a git line there is not output.
        let mut found = build(&[git_lines(transcript.preamble), transcript.typed].concat());
        found.shown = transcript.shown;
        found
    } else if has_output(&code) || is_todo_list(lines) || is_configuration(lines) {
        build(&git_lines(lines))
    } else {
        let whole = build(lines);
        if language == Language::Session && whole.problem.is_some() && whole.commands.is_empty() {
            // With no prompt and no git, a terminal's text that is not bash is output.
            return Some(build(&[]));
        }

        let is_script = is_shell || whole.problem.is_none() && runs_git_plainly(&code);
        if !is_script && git_lines(lines).is_empty() {
            return None;
        }
        whole
    };
    (is_shell || !found.commands.is_empty()).then_some(found)
}

/// Whether a block is a drawing, in which a git command is only the label of an arrow or a box.
pub(crate) fn is_diagram(tag: &str, lines: &[Line]) -> bool {
    let is_drawn = |text: &str| {
        ["-->", "<--", "==>", "+--"]
            .iter()
            .any(|part| text.contains(part))
            || text.contains(|ch| matches!(ch, '\u{2190}'..='\u{21ff}' | '\u{2500}'..='\u{25ff}'))
    };
    let is_typed = |text: &str| {
        let is_prompted = prompt::strip(text).is_some() && text.contains("git ");
        is_prompted || text.starts_with("git ") && !is_drawn(text)
    };

    let mut texts = lines.iter().map(|&(_, text)| text);
    !is_shell(tag) && texts.clone().any(is_drawn) && !texts.any(is_typed)
}

/// `in_sentence` says whether there is other text around the span.
pub(crate) fn inline(code: &str, line: usize, in_sentence: bool) -> Option<Snippet> {
    let code = code.replace('\n', " ");
    let code = prompt::strip_any(&code).trim();
    // One of git's hints, quoted.
    if code.starts_with("(use ") {
        return None;
    }

    let mut found = snippet::build(SnippetKind::Inline, &[(line, code)], line);
    found.in_sentence = in_sentence;
    if let [command] = &mut found.commands[..] {
        let is_pair = command.words.len() == 2 && command.text == code && command.flaw.is_none();
        command.bare = in_sentence && is_pair && command.verb.is_some();
    }

    let has_command = found.commands.iter().any(|command| command.words.len() > 1);
    has_command.then_some(found)
}

/// Whether a line is git's output, other than in a heredoc or a quote.
fn has_output(code: &str) -> bool {
    let is_output = |text: &str| {
        let is_log_entry = text.strip_prefix("commit ").is_some_and(starts_with_id);
        is_log_entry || OUTPUT.iter().any(|start| text.starts_with(start))
    };
    if !code.lines().any(|line| is_output(line.trim_start())) {
        return false;
    }

    let script = shell::lex(code, 0..code.len());
    let mut starts = script.top_level().iter().map(|item| item.span.start);
    script.error.is_some() || starts.any(|start| is_output(&code[start..]))
}

fn starts_with_id(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_hexdigit).count() >= 7
}

/// The lines that are neither blank nor comments, trimmed.
fn code_lines<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = &'a str> {
    let texts = lines.iter().map(|(_, text)| text.trim());
    texts.filter(|text| !is_blank(text) && !text.starts_with('#'))
}

/// Whether this is what the editor shows for `git rebase -i`, which authors often tag `sh`.
fn is_todo_list(lines: &[Line]) -> bool {
    let mut is_certain = false;
    for line in code_lines(lines) {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        if !TODO_VERBS.split(' ').any(|known| known == verb) {
            return false;
        }
        is_certain |= matches!(verb, "pick" | "reword" | "noop") || starts_with_id(rest);
    }
    is_certain
}

/// Whether this is a file such as `.gitconfig`.
fn is_configuration(lines: &[Line]) -> bool {
    let mut code = code_lines(lines);
    code.next().and_then(alias::section_name).is_some()
        && code.next().is_some_and(|line| line.contains('='))
}

/// Whether git runs other than in backticks, which in plain text are mere quotation marks.
fn runs_git_plainly(code: &str) -> bool {
    let script = shell::lex(code, 0..code.len());
    let mut commands = script.simple_commands();
    commands.any(|((list, _), item)| {
        let calls = git::calls(code, item);
        !script.lists[list].in_backticks && calls.iter().any(|call| call.words.len() > 1)
    })
}

/// The lines that start with a git command, with their continuations.
fn git_lines<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut kept = Vec::new();
    let mut continued = false;
    let mut in_usage = false;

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
    // `git = "…"` is a key in TOML or a variable in most languages.
    if !line.contains("git") || line.starts_with("git =") {
        return false;
    }

    let flaw = flaw::typographic(line);
    let meant = flaw.as_ref().map_or(line, |flaw| &flaw.fixed);
    snippet::git_words(meant).is_some_and(|words| words.len() > 1)
}
