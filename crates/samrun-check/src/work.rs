//! Whether a command destroyed work that was not committed.
//!
//! Each piece of such work in the sample repository is a line that occurs nowhere else. It survives
//! if that line is in a file, in the index, or in a commit that a ref or a reflog still reaches.

use crate::sample::WORK;
use crate::unit::Unit;
use samrun_core::Result;
use std::collections::BTreeSet;
use std::fs;
use walkdir::WalkDir;

const STASHES: usize = 3;

/// The work that is there before a command.
pub(crate) struct Work {
    in_files: BTreeSet<String>,
    stash_log: Option<Vec<u8>>,
}

impl Work {
    pub fn of(unit: &Unit) -> Self {
        Self {
            in_files: in_files(unit),
            stash_log: fs::read(unit.repo().join(".git/logs/refs/stash")).ok(),
        }
    }

    /// Starts git only if something is not where it was.
    pub fn was_destroyed(self, unit: &mut Unit) -> Result<bool> {
        let now = Self::of(unit);
        let mut missing = self.in_files;
        let has_stashes = now
            .stash_log
            .zip(self.stash_log)
            .is_some_and(|(now, then)| now.starts_with(&then));
        if !has_stashes {
            missing.extend((1..=STASHES).map(|number| format!("stash {number}.")));
        }
        missing.retain(|piece| !now.in_files.contains(piece));

        unit.return_to_sample();
        let in_commits: &[&str] = &[
            "log",
            "--all",
            "--reflog",
            "-m",
            "-p",
            "--format=",
            "-G",
            WORK,
        ];
        let in_index: &[&str] = &["grep", "--cached", "-h", WORK];
        for search in [in_commits, in_index] {
            if !missing.is_empty() {
                let found = pieces(&unit.git(search)?.printed());
                missing.retain(|piece| !found.contains(piece));
            }
        }
        Ok(!missing.is_empty())
    }
}

fn pieces(text: &str) -> BTreeSet<String> {
    let lines = text.lines().filter_map(|line| line.split_once(WORK));
    lines.map(|(_, piece)| piece.to_owned()).collect()
}

fn in_files(unit: &Unit) -> BTreeSet<String> {
    let is_gits = |entry: &walkdir::DirEntry| {
        entry.file_name() == ".git" || entry.file_name() == "origin.git"
    };
    let entries = WalkDir::new(unit.work())
        .into_iter()
        .filter_entry(|entry| !is_gits(entry));
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .flat_map(|file| pieces(&fs::read_to_string(file.path()).unwrap_or_default()))
        .collect()
}
