//! Conflict markers that a change added.

use super::Report;
use std::collections::HashMap;

const MOST_FINDINGS: usize = 20;
/// Git writes longer markers for a renamed file and a nested conflict, and any that
/// `conflict-marker-size` asks for.
const USUAL_SIZE: usize = 7;

/// The first marker of a conflict, whole or half resolved.
#[derive(Clone)]
pub struct Conflict {
    line: usize,
    marker: String,
}

/// Finds the conflicts in a text that it is given line by line.
///
/// `=======` alone underlines a heading, arrows without a label may be decoration, and `>>> x` is
/// Python's prompt, so those count only as parts of a whole conflict.
#[derive(Default)]
pub struct Scanner {
    pub found: Vec<Conflict>,
    lines: usize,
    /// By the size of their markers.
    open: HashMap<usize, Open>,
}

struct Open {
    opener: Conflict,
    is_reported: bool,
    is_divided: bool,
}

impl Scanner {
    pub fn line(&mut self, line: &str) {
        self.lines += 1;
        let Some(sign @ ('<' | '=' | '>')) = line.chars().next() else {
            return;
        };
        let line = line.trim_end();
        let label = line.trim_start_matches(sign);
        if !label.is_empty() && !label.starts_with(' ') {
            return;
        }

        let size = line.len() - label.len();
        let is_banner = size > USUAL_SIZE && (label.ends_with("<<") || label.ends_with(">>"));
        let counts_alone = size >= USUAL_SIZE && !label.is_empty() && !is_banner;
        let here = || Conflict {
            line: self.lines,
            marker: line.to_owned(),
        };

        match sign {
            '<' => {
                let open = Open {
                    opener: here(),
                    is_reported: counts_alone,
                    is_divided: false,
                };
                if counts_alone {
                    self.found.push(open.opener.clone());
                }
                self.open.insert(size, open);
            }
            '=' => {
                if let Some(open) = self.open.get_mut(&size) {
                    open.is_divided |= label.is_empty();
                }
            }
            _ => match self.open.remove(&size) {
                Some(open) if open.is_reported => {}
                Some(open) if open.is_divided => self.found.push(open.opener),
                _ if counts_alone => self.found.push(here()),
                _ => {}
            },
        }
    }
}

pub fn check(report: &mut Report, new: &[Conflict], old: &[Conflict]) {
    let mut inherited: HashMap<&str, usize> = HashMap::new();
    for conflict in old {
        *inherited.entry(&conflict.marker).or_default() += 1;
    }

    let mut added = Vec::new();
    for conflict in new {
        match inherited.get_mut(conflict.marker.as_str()) {
            Some(left @ 1..) => *left -= 1,
            _ => added.push(conflict.line),
        }
    }

    for line in added.into_iter().take(MOST_FINDINGS) {
        let fix = "resolve the conflict; indent a marker that is meant as an example";
        report.error(
            line,
            "conflict-marker",
            "the change adds a conflict marker",
            fix,
        );
    }
}
