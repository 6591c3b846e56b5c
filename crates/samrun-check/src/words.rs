//! A command's words as the program would get them, with a hole wherever the reader supplies text.
//!
//! A hole is one private-use character in the word, so `<remote>/<branch>` can be split at its slash
//! like any other text.

const FIRST_HOLE: u32 = 0xE000;
const MAX_HOLES: u32 = 256;

/// A placeholder, a variable, a substitution or an ellipsis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hole {
    pub written: String,
    /// What it says of itself: `sha` for `<sha>` or `$sha`.
    pub name: String,
    pub is_placeholder: bool,
    pub is_quoted: bool,
}

impl Hole {
    pub fn is_optional(&self) -> bool {
        self.written.starts_with('[')
    }

    /// The alternatives of `a|b`, or else the one name.
    pub fn choices(&self) -> Vec<&str> {
        self.name.split('|').map(str::trim).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Holes(Vec<Hole>);

pub(crate) fn is_hole(ch: char) -> bool {
    (FIRST_HOLE..FIRST_HOLE + MAX_HOLES).contains(&u32::from(ch))
}

pub(crate) fn has_hole(word: &str) -> bool {
    word.contains(is_hole)
}

/// The words that a shell makes of `file.{js,ts}`. Among flags, braces are more likely a choice.
pub(crate) fn expand_braces(written: &str) -> Vec<String> {
    let is_plain = !written.contains(['"', '\'', '$', '<', '@', ' ']) && !written.contains("{{");
    if is_plain
        && !written.trim_start_matches('{').starts_with('-')
        && let Some((before, rest)) = written.split_once('{')
        && let Some((list, after)) = rest.split_once('}')
        && list.contains(',')
    {
        return list
            .split(',')
            .map(|item| format!("{before}{item}{after}"))
            .collect();
    }
    vec![written.to_owned()]
}

/// `base` for `<base>`, `[<base>]` or `{{base}}`.
fn without_brackets(mut text: &str) -> &str {
    loop {
        text = text.trim();
        let inner = match text.as_bytes() {
            [b'<', .., b'>'] | [b'[', .., b']'] | [b'{', .., b'}'] => &text[1..text.len() - 1],
            _ => return text,
        };
        // The brackets of `<a> <b>` are not a pair.
        if text.starts_with('<') && inner.contains('>') {
            return text;
        }
        text = inner;
    }
}

impl Holes {
    pub fn iter(&self) -> impl Iterator<Item = &Hole> {
        self.0.iter()
    }

    pub fn get(&self, ch: char) -> Option<&Hole> {
        let index = u32::from(ch).checked_sub(FIRST_HOLE)?;
        self.0.get(index as usize)
    }

    /// The hole that is the whole word.
    pub fn whole(&self, word: &str) -> Option<&Hole> {
        let mut letters = word.chars();
        match (letters.next(), letters.next()) {
            (Some(ch), None) => self.get(ch),
            _ => None,
        }
    }

    /// Rewrites each hole's name, which may hold flags.
    pub fn rename(&mut self, rename: impl Fn(&str) -> String) {
        for hole in &mut self.0 {
            hole.name = rename(&hole.name);
        }
    }

    /// A hole that is no placeholder: its text comes from the shell or from another command.
    pub fn computed(&mut self, written: &str, name: &str) -> Option<char> {
        self.add(Hole {
            written: written.to_owned(),
            name: name.to_owned(),
            is_placeholder: false,
            is_quoted: false,
        })
    }

    fn add(&mut self, hole: Hole) -> Option<char> {
        let ch = char::from_u32(FIRST_HOLE + self.0.len() as u32).filter(|c| is_hole(*c))?;
        self.0.push(hole);
        Some(ch)
    }

    /// Takes the quoting off a word. `None` if it has characters that would pass for holes, or too many holes.
    pub fn read(&mut self, written: &str, placeholders: &[&str]) -> Option<String> {
        if written.contains(|ch| ('\u{E000}'..='\u{F8FF}').contains(&ch)) {
            return None;
        }

        let mut word = String::new();
        let mut quote = None;
        let mut rest = written;
        while let Some(ch) = rest.chars().next() {
            let before = &written[..written.len() - rest.len()];
            if let Some(mut hole) = hole_at(before, rest, quote, placeholders) {
                rest = &rest[hole.written.len()..];
                hole.is_quoted = quote.is_some();
                if hole.name == "HOME" && !hole.is_placeholder {
                    word.push('~');
                } else {
                    word.push(self.add(hole)?);
                }
                continue;
            }

            rest = &rest[ch.len_utf8()..];
            match (ch, quote) {
                ('\'' | '"', None) => quote = Some(ch),
                (_, Some(open)) if ch == open => quote = None,
                ('$', None) if rest.starts_with(['\'', '"']) => {}
                ('\\', None | Some('"')) => {
                    let Some(next) = rest.chars().next() else {
                        break;
                    };
                    rest = &rest[next.len_utf8()..];
                    if quote.is_some() && !"\"\\$`\n".contains(next) {
                        word.push('\\');
                    }
                    if next != '\n' {
                        word.push(next);
                    }
                }
                _ => word.push(ch),
            }
        }
        Some(word)
    }
}

fn hole_at(before: &str, rest: &str, quote: Option<char>, placeholders: &[&str]) -> Option<Hole> {
    let hole = |length: usize, name: &str, is_placeholder: bool| Hole {
        written: rest[..length].to_owned(),
        name: name.to_owned(),
        is_placeholder,
        is_quoted: false,
    };

    // `N` is a placeholder in `HEAD~N`, and a letter in `NOTES`.
    let stands_alone = |text: &&&str| {
        !text.starts_with(char::is_alphanumeric)
            || !before.ends_with(char::is_alphanumeric)
                && !rest[text.len()..].starts_with(char::is_alphanumeric)
    };
    let found = placeholders.iter().filter(|text| rest.starts_with(**text));
    if let Some(text) = found.filter(stands_alone).max_by_key(|text| text.len()) {
        return Some(hole(text.len(), without_brackets(text), true));
    }
    if quote.is_none() && rest.starts_with('…') {
        return Some(hole('…'.len_utf8(), "...", false));
    }
    if quote == Some('\'') {
        return None;
    }

    if let Some(inner) = rest.strip_prefix('`') {
        return Some(hole(inner.find('`')? + 2, "", false));
    }
    if rest.starts_with("$(") || quote.is_none() && rest.starts_with("<(") {
        return Some(hole(closing(rest, '(', ')')?, "", false));
    }
    if rest.starts_with("${") {
        let length = closing(rest, '{', '}')?;
        return Some(hole(length, &rest[2..length - 1], false));
    }
    let after = rest.strip_prefix('$')?;
    if after.starts_with(['@', '*']) {
        return Some(hole(2, "arguments", false));
    }
    let is_name = |ch: char| ch.is_ascii_alphanumeric() || ch == '_';
    let length = after.len() - after.trim_start_matches(is_name).len();
    (length > 0).then(|| hole(length + 1, &after[..length], false))
}

/// The length of the text up to the bracket that closes its first.
fn closing(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 0;
    for (at, ch) in text.char_indices() {
        depth += i32::from(ch == open) - i32::from(ch == close);
        if ch == close && depth == 0 {
            return Some(at + 1);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(written: &str, placeholders: &[&str]) -> String {
        let mut holes = Holes::default();
        let word = holes.read(written, placeholders).unwrap();
        let shown = word.chars().map(|ch| match holes.get(ch) {
            Some(hole) => format!("«{}»", hole.name),
            None => ch.to_string(),
        });
        shown.collect()
    }

    #[test]
    fn quoting_goes_and_holes_stay() {
        assert_eq!(
            read(r#"--grep="a \"b\" \d"'$c'"#, &[]),
            r#"--grep=a "b" \d$c"#
        );
        assert_eq!(read("<a b>/[<c>]", &["<a b>", "[<c>]"]), "«a b»/«c»");
        assert_eq!(read("NOTES~N", &["N"]), "NOTES~«N»");
        assert_eq!(read("$a..${b}-$(c $(d))", &[]), "«a»..«b»-«»");
        assert_eq!(read("$HOME/x", &[]), "~/x");
    }
}
