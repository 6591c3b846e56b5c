//! Conflict markers that a change added.

use super::Report;
use std::collections::HashMap;

const MOST_FINDINGS: usize = 20;
const OPENER: &str = "<<<<<<<";
const CLOSER: &str = ">>>>>>>";

/// The first marker of a conflict, whole or half resolved.
#[derive(Clone)]
pub struct Conflict {
    line: usize,
    marker: String,
}

/// Finds the conflicts in a text that it is given line by line.
///
/// `=======` alone underlines a heading, and arrows without a label may be decoration, so those
/// count only as parts of a whole conflict.
#[derive(Default)]
pub struct Scanner {
    pub found: Vec<Conflict>,
    lines: usize,
    open: Option<Conflict>,
    divided: bool,
}

impl Conflict {
    fn is_labelled(&self) -> bool {
        self.marker.len() > OPENER.len()
    }
}

impl Scanner {
    pub fn line(&mut self, line: &str) {
        self.lines += 1;
        let line = line.trim_end();
        let is = |marker| {
            line.strip_prefix(marker)
                .is_some_and(|label| label.is_empty() || label.starts_with(' '))
        };
        let here = || Conflict {
            line: self.lines,
            marker: line.to_owned(),
        };

        if is(OPENER) {
            let opener = here();
            if opener.is_labelled() {
                self.found.push(opener.clone());
            }
            self.open = Some(opener);
            self.divided = false;
        } else if line == "=======" {
            self.divided = true;
        } else if is(CLOSER) {
            let closer = here();
            match self.open.take() {
                Some(opener) if opener.is_labelled() => {}
                Some(opener) if self.divided => self.found.push(opener),
                _ if closer.is_labelled() => self.found.push(closer),
                _ => {}
            }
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
