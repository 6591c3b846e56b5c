//! Takes back the lines that an agent appends to `.gitignore` unasked, as aider does. They are not
//! the task's work, and would make a task that did nothing look done.

use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_core::scenario::{Scenario, Task};
use std::fs;
use std::path::{Path, PathBuf};

/// The top `.gitignore` as it was before an attempt.
pub(super) struct Gitignore {
    path: PathBuf,
    before: Option<Vec<u8>>,
    /// The lines that the agent would append to it, in order.
    unasked: Vec<&'static str>,
}

impl Gitignore {
    /// `None` where the agent has nothing to add.
    pub fn before(scenario: &Scenario, task: &Task, top: &Path) -> Option<Self> {
        let (first, others) = scenario.agent_preset()?.gitignore_lines.split_first()?;
        let path = top.join(".gitignore");
        let before = fs::read(&path).ok();

        let is_asked_for = task
            .prompt
            .as_ref()
            .is_some_and(|text| text.contains(first));
        let is_there = lines(before.as_deref().unwrap_or_default()).contains(&first.as_bytes());
        if is_asked_for || is_there || path.is_symlink() {
            return None;
        }

        // The others name files that it found. A line for a file that the task makes is the task's.
        let found = others.iter().filter(|name| top.join(name).exists());
        Some(Self {
            path,
            before,
            unasked: [first]
                .into_iter()
                .chain(found)
                .map(String::as_str)
                .collect(),
        })
    }

    /// Returns the lines that it took out. The task's own edits stay.
    pub fn take_back(self) -> Result<Vec<&'static str>> {
        let now = fs::read(&self.path).unwrap_or_default();
        let mut kept: Vec<_> = now.split_inclusive(|byte| *byte == b'\n').collect();
        let is = |line: &[u8], text: &str| line.trim_ascii_end() == text.as_bytes();

        let start = kept.iter().position(|line| is(line, self.unasked[0]));
        let (Some(start), false) = (start, self.path.is_symlink()) else {
            return Ok(Vec::new());
        };
        let pairs = kept[start..].iter().zip(&self.unasked);
        let count = pairs.take_while(|(line, text)| is(line, text)).count();
        kept.drain(start..start + count);
        let kept = kept.concat();

        // It also changes the line ends, and adds a last one.
        let written = match &self.before {
            None if kept.is_empty() => fs::remove_file(&self.path),
            Some(before) if lines(before) == lines(&kept) => fs::write(&self.path, before),
            _ => fs::write(&self.path, kept),
        };
        written.cannot("write", &self.path)?;
        Ok(self.unasked[..count].to_vec())
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    let lines = text
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii_end);
    lines.filter(|line| !line.is_empty()).collect()
}
