//! Mistakes in a command's shell syntax, which keep it from reaching git as it was meant.

use crate::finding::Finding;
use crate::line::Line;
use samrun_doc::{Command, Snippet};

/// Words by which a placeholder says that it is a program.
const PROGRAMS: [&str; 8] = [
    "command", "cmd", "program", "pager", "tool", "filter", "script", "editor",
];

/// `lines` are the snippet's from the command's own on, if that could be read.
pub(crate) fn mistake(
    snippet: &Snippet,
    command: &Command,
    lines: Option<&[Line]>,
) -> Option<Finding> {
    match lines {
        _ if snippet.in_sentence => None,
        Some(lines) => bar_meant_as_or(snippet, lines.get(1)?),
        None => unclosed_quote(snippet, command),
    }
}

/// `git stash apply | <name>`, or `git log -p | --stat`.
fn bar_meant_as_or(snippet: &Snippet, next: &Line) -> Option<Finding> {
    let program = next.simple.words.first().filter(|_| next.simple.piped)?;
    let is_value = snippet
        .placeholders
        .iter()
        .any(|found| found.text == *program)
        && !PROGRAMS
            .iter()
            .any(|word| program.to_lowercase().contains(word));
    // In brackets, a bar is the notation of a synopsis.
    let is_synopsis = snippet.script.contains(['[', '(']);
    ((is_value || program.starts_with('-')) && !is_synopsis).then(|| {
        Finding::misprinted("`|` is a pipe, so the shell takes what follows it for a program")
    })
}

fn unclosed_quote(snippet: &Snippet, command: &Command) -> Option<Finding> {
    let problem = snippet.problem.as_ref()?;
    let is_odd = |text: &str, quote| text.matches(quote).count() % 2 == 1;
    let is_open = |quote: char| {
        // An apostrophe in a remark follows a letter.
        let opens = [' ', '=']
            .iter()
            .any(|before| command.text.contains(&format!("{before}{quote}")));
        (opens || quote == '"') && is_odd(&command.text, quote) && is_odd(&snippet.script, quote)
    };
    (problem.message.contains("quote") && (is_open('"') || is_open('\'')))
        .then(|| Finding::misprinted("a quote is not closed, so the shell waits for more"))
}
