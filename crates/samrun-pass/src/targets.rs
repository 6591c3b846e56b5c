//! What makefiles have rules for.

use crate::fits;
use std::collections::HashSet;

pub fn is_makefile(path: &[u8]) -> bool {
    let ends = ["Makefile", "makefile", ".mk", ".ninja"];
    ends.iter().any(|end| path.ends_with(end.as_bytes()))
}

/// By their last names alone. Such a file is built even if it is committed.
#[derive(Default)]
pub struct Targets {
    names: HashSet<Vec<u8>>,
    /// With `*` for make's `%`.
    patterns: HashSet<String>,
    /// Whether a variable names one, which may then be any file.
    pub has_variable: bool,
}

impl Targets {
    pub fn add(&mut self, makefile: &[u8]) {
        let text = String::from_utf8_lossy(makefile);
        let lines = text.lines().filter(|line| !line.starts_with(['\t', '#']));
        for (targets, sources) in lines.filter_map(|line| line.split_once(':')) {
            let is_variable =
                targets.contains('=') || sources.trim_start_matches(':').starts_with('=');
            if is_variable || sources.trim().is_empty() {
                continue;
            }

            self.has_variable |= targets.contains('$');
            for target in targets.split_whitespace() {
                let name = target.rsplit('/').next().unwrap_or_default();
                if !name.contains('%') {
                    self.names.insert(name.into());
                } else if name != "%" {
                    self.patterns.insert(name.replace('%', "*"));
                }
            }
        }
    }

    pub fn has(&self, path: &[u8]) -> bool {
        let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        self.names.contains(name) || self.patterns.iter().any(|pattern| fits(pattern, name))
    }
}
