//! An artifact's lines without their decoration.
//!
//! Agents write tables with stray cells and verdicts inside fences, so this goes by lines and not
//! by what a Markdown renderer would show.

/// The lines, whatever ends them.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{FEFF}').lines().map(str::trim)
}

/// The line without emphasis, code marks and struck-out text.
pub fn plain(line: &str) -> String {
    let kept = line.split("~~").step_by(2).flat_map(str::chars);
    kept.filter(|ch| !matches!(ch, '*' | '`' | '\\')).collect()
}

/// The text from its first letter or digit: past bullets, hashes, brackets and emoji.
pub fn from_first_word(text: &str) -> &str {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|ch: char| !ch.is_alphanumeric());

        // An emoji's short name, as in `:white_check_mark:`.
        let after_colon = text[..text.len() - rest.len()].ends_with(" :");
        let in_name = |ch: char| ch.is_ascii_lowercase() || ch == '_';
        match rest.trim_start_matches(in_name).strip_prefix(':') {
            Some(tail) if after_colon => rest = tail,
            _ => return rest,
        }
    }
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|ch: char| !ch.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

pub fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known))
}

/// What follows the bullet or the number of a list item.
pub fn list_item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|ch: char| ch.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < line.len() {
        &['.', ')']
    } else {
        &['-', '*', '+', '•']
    };
    unnumbered
        .strip_prefix(marks)?
        .strip_prefix([' ', '\t'])
        .map(str::trim)
}

pub fn cells(row: &str) -> Vec<&str> {
    let row = row.strip_prefix('|').unwrap_or(row);
    row.strip_suffix('|')
        .unwrap_or(row)
        .split('|')
        .map(str::trim)
        .collect()
}

/// The rows of the table whose header is the first of `lines`, if it is one.
pub fn table_rows<S: AsRef<str>>(lines: &[S]) -> Option<&[S]> {
    let [header, rule, rest @ ..] = lines else {
        return None;
    };

    let is_rule = |line: &str| {
        line.contains('|') && line.contains('-') && line.chars().all(|mark| "|-: ".contains(mark))
    };
    if !header.as_ref().contains('|') || !is_rule(rule.as_ref()) {
        return None;
    }

    let is_row = |row: &&S| row.as_ref().contains('|') && !is_rule(row.as_ref());
    let length = rest.iter().take_while(is_row).count();
    Some(&rest[..length])
}
