//! Takes the commands out of a terminal transcript.

use crate::{Line, shell, snippet};

const MAX_PROMPT: usize = 160;

/// What follows the prompt, if the line has one.
pub(crate) fn strip(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let (at, sign) = line.char_indices().take(MAX_PROMPT).find(|&(at, c)| {
        matches!(c, '$' | '%' | '#' | '>' | '❯' | '➜')
            && matches!(
                line[at + c.len_utf8()..].chars().next(),
                None | Some(' ' | '\u{a0}')
            )
    })?;
    let (prefix, rest) = (&line[..at], &line[at + sign.len_utf8()..]);
    let has_host = prefix.split(' ').take(2).any(is_user_at_host) && !prefix.starts_with("git ");
    let is_prompt = match sign {
        '$' => is_decoration(prefix),
        '#' => has_host && !prefix.ends_with(' ') && is_decoration(prefix),
        '%' => prefix.is_empty() || has_host && is_decoration(prefix),
        '>' => prefix.starts_with("PS ") || prefix.get(1..3) == Some(":\\"),
        _ => is_decoration(prefix),
    };
    is_prompt.then(|| rest.strip_prefix([' ', '\u{a0}']).unwrap_or(rest))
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

/// Whether a block has prompts, rather than lines like them inside a heredoc or a quote.
pub(crate) fn is_transcript(lines: &[Line]) -> bool {
    if !lines.iter().any(|(_, text)| strip(text).is_some()) {
        return false;
    }
    let text = snippet::join(lines);
    let script = shell::lex(&text, 0..text.len());
    let newlines = crate::Newlines::of(&text);
    let mut starts: Vec<_> = script.lists[0]
        .items
        .iter()
        .map(|item| newlines.index(item.span.start))
        .collect();
    starts.dedup();
    script.error.is_some()
        || starts
            .iter()
            .any(|&index| lines.get(index).is_some_and(|l| strip(l.1).is_some()))
}

/// The lines that were typed.
pub(crate) fn typed<'a>(mut lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut typed = Vec::new();
    while let Some(&(_, text)) = lines.first() {
        let mut used = 1;
        if strip(text).is_some() {
            let command = command(lines);
            used = command.len();
            typed.extend(command);
        }
        lines = &lines[used..];
    }
    typed
}

/// The prompted first line and as many more as bash would ask for.
fn command<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let first = lines[0].1;
    let indent = &first[..first.len() - first.trim_start().len()];
    let unindent = |text: &'a str| text.strip_prefix(indent).unwrap_or(text);
    let secondary = |text: &'a str| {
        let (name, rest) = unindent(text).split_once('>')?;
        let named = matches!(
            name,
            "" | "quote" | "dquote" | "heredoc" | "for" | "then" | "pipe"
        );
        if rest.is_empty() {
            Some(rest)
        } else {
            rest.strip_prefix(' ')
        }
        .filter(|_| named)
    };
    let second = lines.get(1).map_or("", |line| line.1);
    let has_secondary = secondary(second).is_some();
    // Without a heredoc, whose body may hold anything, a later `$ ` is a prompt too.
    let keeps_prompts = first.contains("<<");
    let clean = |(index, &(number, text)): (usize, &Line<'a>)| {
        let stripped = if index > 0 && has_secondary {
            secondary(text)
        } else {
            None
        };
        let prompted = || strip(text).filter(|_| index == 0 || !keeps_prompts);
        (number, stripped.or_else(prompted).unwrap_or(unindent(text)))
    };
    // Doubling keeps a long command linear.
    let mut count = 1;
    loop {
        let mut command: Vec<Line> = lines.iter().take(count).enumerate().map(clean).collect();
        let text = snippet::join(&command);
        if let Some(length) = shell::first_command(&text) {
            command.truncate(text[..length].matches('\n').count());
            return command;
        }
        if count >= lines.len() {
            // It never ends, which is reported. The commands after it must still be found.
            return lines
                .iter()
                .map(|&(n, text)| (n, strip(text).unwrap_or(text)))
                .collect();
        }
        count *= 2;
    }
}
