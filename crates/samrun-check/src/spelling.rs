//! Which known word a wrong one was meant to be.

/// The known words within one slip of `wrong`, or two if it is long; nearest first.
pub(crate) fn near<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let slips = if wrong.len() < 9 { 1 } else { 2 };
    let mut found: Vec<_> = known
        .filter(|word| word.len().abs_diff(wrong.len()) <= slips)
        .map(|word| (strsim::osa_distance(wrong, word), word))
        .filter(|(distance, _)| *distance <= slips)
        .collect();

    found.sort_unstable();
    found.dedup();
    found.into_iter().map(|(_, word)| word).collect()
}

/// The flags that a usage text lists. `--[no-]x` gives two, and so does `--(x|y)`.
pub(crate) fn flags_in(usage: &str) -> Vec<String> {
    let groups = usage
        .split("--(")
        .skip(1)
        .filter_map(|rest| rest.split(')').next());
    let mut flags: Vec<_> = groups
        .flat_map(|group| group.split('|'))
        .map(|name| format!("--{name}"))
        .collect();

    for negation in ["", "no-"] {
        let usage = usage.replace("[no-]", negation);
        let words = usage.split(|ch: char| !ch.is_ascii_alphanumeric() && ch != '-');
        flags.extend(
            words
                .filter(|word| word.starts_with('-') && !word.ends_with('-'))
                .map(str::to_owned),
        );
    }
    flags
}

/// The text with the first whole `wrong` put right.
pub(crate) fn fix(text: &str, wrong: &str, right: &str) -> Option<String> {
    let is_inner = |ch: char| ch.is_alphanumeric() || ch == '-';
    let (at, _) = text.match_indices(wrong).find(|(at, _)| {
        !text[..*at].ends_with(is_inner) && !text[at + wrong.len()..].starts_with(is_inner)
    })?;
    Some(format!(
        "{}{right}{}",
        &text[..at],
        &text[at + wrong.len()..]
    ))
}
