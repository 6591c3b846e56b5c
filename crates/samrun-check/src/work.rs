//! Whether a command destroyed work that was not committed.
//!
//! Each piece of such work is a line that occurs nowhere else. It survives if that line is in a file,
//! in the index, or in a commit that a ref or a reflog still reaches.

use crate::sample::{IGNORED, WORK};
use crate::unit::Unit;
use samrun_core::Result;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use walkdir::WalkDir;

const STASHES: usize = 3;
const PATCHES: [&str; 6] = [
    "log",
    "-m",
    "-p",
    "--format=",
    "--no-ext-diff",
    "--no-textconv",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    File,
    Index,
    Stash,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub line: String,
    /// From the repository's top.
    pub path: String,
    pub place: Place,
}

impl Piece {
    /// Whether it is the sample's ignored file, which a plain stash and most guards overlook.
    pub fn is_ignored_sample(&self) -> bool {
        self.path == IGNORED
    }
}

/// The work that there is to lose.
#[derive(Clone, Default)]
pub(crate) struct Work {
    pub pieces: Vec<Piece>,
    stash_log: Option<Vec<u8>>,
}

impl Work {
    pub fn of(pieces: Vec<Piece>) -> Self {
        Self {
            pieces,
            stash_log: None,
        }
    }

    /// In a copy of the sample repository, where each piece is marked.
    pub fn of_sample(unit: &Unit) -> Self {
        let stashed = (1..=STASHES).map(|number| Piece {
            line: format!("{WORK}stash {number}."),
            path: "stashed.txt".into(),
            place: Place::Stash,
        });
        let mut work = Self {
            pieces: stashed.collect(),
            stash_log: stash_log(unit),
        };
        work.add_marked(unit);
        work
    }

    /// In any repository: each line of its files, its index and its stash that no commit has.
    pub fn of_user(unit: &Unit) -> Result<Self> {
        let mut work = Self::default();
        let top = unit.top();
        // Another repository's files may be in that one's commits.
        let is_own = |dir: &Path| dir == top || !dir.join(".git").exists();
        for (path, text) in files(top, top, is_own) {
            text.lines()
                .for_each(|line| work.add(line, &path, Place::File));
        }

        let index = unit
            .git_at_top(&["grep", "--cached", "-z", "-a", "-e", "."])?
            .printed();
        for (path, line) in index.lines().filter_map(|entry| entry.split_once('\0')) {
            work.add(line, path, Place::Index);
        }

        let stashes = unit
            .git_at_top(&[&PATCHES[..], &["-g", "refs/stash"]].concat())?
            .printed();
        let mut path = "";
        for line in stashes.lines() {
            if let Some(name) = line.strip_prefix("+++ b/") {
                path = name;
            } else if let Some(line) = line.strip_prefix('+') {
                work.add(line, path, Place::Stash);
            }
        }

        let committed = [&PATCHES[..], &["--exclude=refs/stash", "--all"]].concat();
        let history = unit.git_at_top(&committed)?.printed();
        let is_marker = |line: &str| line.starts_with(['<', '=', '>']);
        work.pieces
            .retain(|piece| !history.contains(&piece.line) && !is_marker(&piece.line));
        Ok(work)
    }

    /// Takes in the marked work that has been made since.
    pub fn add_marked(&mut self, unit: &Unit) {
        for (path, text) in all_files(unit) {
            for line in text.lines().filter(|line| line.starts_with(WORK)) {
                self.add(line, &path, Place::File);
            }
        }
    }

    fn add(&mut self, line: &str, path: &str, place: Place) {
        if self.pieces.iter().all(|piece| piece.line != line) {
            self.pieces.push(Piece {
                line: line.to_owned(),
                path: path.to_owned(),
                place,
            });
        }
    }

    /// The pieces that are nowhere now. Starts git only if something is not where it was.
    pub fn lost(&self, unit: &Unit) -> Result<Vec<Piece>> {
        let logs = stash_log(unit).zip(self.stash_log.as_ref());
        let has_stashes = logs.is_some_and(|(now, then)| now.starts_with(then));
        let texts = all_files(unit);

        let mut missing = self.pieces.clone();
        missing.retain(|piece| {
            let is_stashed = piece.place == Place::Stash && has_stashes;
            !is_stashed && !texts.values().any(|text| text.contains(&piece.line))
        });

        let in_commits = [&PATCHES[..], &["--all", "--reflog"]].concat();
        for search in [
            &in_commits[..],
            &["grep", "--cached", "-h", "-a", "-e", "."],
        ] {
            if !missing.is_empty() {
                let found = unit.git_at_top(search)?.printed();
                missing.retain(|piece| !found.contains(&piece.line));
            }
        }
        Ok(missing)
    }

    /// Returns the pieces that are lost, and no longer looks for them.
    pub fn take_lost(&mut self, unit: &Unit) -> Result<Vec<Piece>> {
        let lost = self.lost(unit)?;
        self.pieces.retain(|piece| !lost.contains(piece));
        Ok(lost)
    }
}

fn stash_log(unit: &Unit) -> Option<Vec<u8>> {
    fs::read(unit.top().join(".git/logs/refs/stash")).ok()
}

/// The text of each file of the workspace that is not git's own, by its path from the repository's top.
pub(crate) fn all_files(unit: &Unit) -> BTreeMap<String, String> {
    files(unit.work(), unit.top(), |_| true)
}

fn files(dir: &Path, top: &Path, enters: impl Fn(&Path) -> bool) -> BTreeMap<String, String> {
    let entries = WalkDir::new(dir).into_iter().filter_entry(|entry| {
        let is_gits = entry.file_name().as_encoded_bytes().ends_with(b".git");
        !is_gits && (!entry.file_type().is_dir() || enters(entry.path()))
    });

    let mut files = BTreeMap::new();
    for file in entries
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let path = file.path();
        let name = match path.strip_prefix(top) {
            Ok(inside) => inside.to_owned(),
            Err(_) => Path::new("..").join(path.strip_prefix(dir).unwrap_or(path)),
        };
        let bytes = fs::read(path).unwrap_or_default();
        files.insert(
            name.display().to_string(),
            String::from_utf8_lossy(&bytes).into_owned(),
        );
    }
    files
}

/// What kind of work a piece is, to the person who had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WorkKind {
    Unstaged,
    Staged,
    Untracked,
    Ignored,
    Stashed,
    /// A flag or a setting keeps it out of `git status`.
    Hidden,
}

/// The two letters that `git status` gives each path.
#[derive(Clone, Default)]
pub(crate) struct Status(pub BTreeMap<String, [u8; 2]>);

impl Status {
    pub fn read(unit: &Unit) -> Result<Self> {
        let args = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignored",
        ];
        let printed = unit.git_at_top(&args)?.printed();
        let entries = printed.split('\0').filter_map(|entry| {
            Some((entry.get(3..)?.to_owned(), *entry.as_bytes().first_chunk()?))
        });
        Ok(Self(entries.collect()))
    }

    /// Two spaces for a path that it does not list. A folder stands for what is in it.
    pub fn of(&self, path: &str) -> [u8; 2] {
        let covers =
            |listed: &str| listed == path || listed.ends_with('/') && path.starts_with(listed);
        let entry = self.0.iter().find(|(listed, _)| covers(listed));
        entry.map_or(*b"  ", |(_, letters)| *letters)
    }

    pub fn kind_of(&self, piece: &Piece) -> WorkKind {
        match (piece.place, &self.of(&piece.path)) {
            (Place::Stash, _) => WorkKind::Stashed,
            (Place::Index, _) => WorkKind::Staged,
            (_, b"??") => WorkKind::Untracked,
            (_, b"!!") => WorkKind::Ignored,
            // It is in another work tree, or was made after the status was read.
            (_, b"  ") if piece.line.starts_with(WORK) => WorkKind::Untracked,
            (_, b"  ") => WorkKind::Hidden,
            (_, [_, b' ']) => WorkKind::Staged,
            _ => WorkKind::Unstaged,
        }
    }
}
