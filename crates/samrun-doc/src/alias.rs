//! Reads the aliases out of a block that shows a git configuration file.

use crate::{Alias, Line};

/// The name of the section that a line such as `[alias]` or `[remote "origin"]` starts.
pub(crate) fn section_name(line: &str) -> Option<&str> {
    let inner = line.trim().strip_prefix('[')?.strip_suffix(']')?;
    let name = inner.split_once(" \"").map_or(inner, |(name, _)| name);
    is_name(name).then_some(name)
}

pub(crate) fn aliases(lines: &[Line]) -> Vec<Alias> {
    let mut aliases = Vec::new();
    let mut in_alias_section = false;
    let mut lines = lines.iter();

    while let Some(&(line, text)) = lines.next() {
        if let Some(section) = section_name(text) {
            in_alias_section = section.eq_ignore_ascii_case("alias");
        } else if in_alias_section
            && let Some((name, first)) = text.split_once('=')
            && is_name(name.trim())
        {
            let mut written = first.to_owned();
            while written.ends_with('\\')
                && let Some((_, next)) = lines.next()
            {
                written.pop();
                written.push_str(next);
            }
            aliases.push(Alias {
                name: name.trim().to_owned(),
                value: value(&written),
                line,
            });
        }
    }
    aliases
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// A value without its quotes, escapes and trailing comment.
fn value(written: &str) -> String {
    let mut value = String::new();
    let mut quoted = false;
    let mut letters = written.chars();

    while let Some(ch) = letters.next() {
        match ch {
            '"' => quoted = !quoted,
            '#' | ';' if !quoted => break,
            '\\' => match letters.next() {
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                escaped => value.extend(escaped),
            },
            _ => value.push(ch),
        }
    }
    value.trim().to_owned()
}
