//! Conflict markers that a change added.

use super::Report;
use std::collections::HashMap;

const MOST_FINDINGS: usize = 20;
const OPENER: &str = "<<<<<<<";
const CLOSER: &str = ">>>>>>>";

pub fn check(report: &mut Report, new: &str, old: &dyn Fn() -> Option<String>) {
    if !new.contains(OPENER) && !new.contains(CLOSER) {
        return;
    }
    let old = old().unwrap_or_default();
    let mut inherited: HashMap<&str, usize> = HashMap::new();
    for (_, marker) in conflicts(&old) {
        *inherited.entry(marker).or_default() += 1;
    }
    let added = conflicts(new)
        .into_iter()
        .filter(|(_, marker)| match inherited.get_mut(marker) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        });
    for (line, _) in added.take(MOST_FINDINGS) {
        let fix = "resolve the conflict; indent a marker that is meant as an example";
        report.error(
            line,
            "conflict-marker",
            "the change adds a conflict marker",
            fix,
        );
    }
}

/// The line and the first marker of each conflict, whole or half resolved.
///
/// `=======` alone underlines a heading, and arrows without a label may be decoration, so those
/// count only as parts of a whole conflict.
fn conflicts(text: &str) -> Vec<(usize, &str)> {
    let labelled = |line: &str| line.len() > OPENER.len();
    let is = |line: &str, marker| {
        line.strip_prefix(marker)
            .is_some_and(|label| label.is_empty() || label.starts_with(' '))
    };
    let (mut found, mut open, mut divided) = (Vec::new(), None, false);
    for (number, line) in (1..).zip(text.lines().map(str::trim_end)) {
        if is(line, OPENER) {
            (open, divided) = (Some((number, line)), false);
            found.extend(open.filter(|_| labelled(line)));
        } else if line == "=======" {
            divided = true;
        } else if is(line, CLOSER) {
            match open.take() {
                Some((_, opener)) if labelled(opener) => {}
                Some(opener) if divided => found.push(opener),
                _ if labelled(line) => found.push((number, line)),
                _ => {}
            }
        }
    }
    found
}
