//! What a command did, in one line, from the difference that it made to the workspace.

use crate::unit::{Ran, Unit};
use crate::work::{self, Piece, Status, WorkKind};
use samrun_core::Result;
use samrun_core::text::count;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

type Refs = BTreeMap<String, String>;

/// The workspace at one moment. The sample keeps its refs in files, so reading them takes no process.
pub(crate) struct Picture {
    head: String,
    refs: Refs,
    remote_refs: Refs,
    stashes: Vec<String>,
    operations: Vec<&'static str>,
    settings: [String; 2],
    files: BTreeMap<String, String>,
    /// The size of each file in a git directory.
    gits_files: BTreeMap<PathBuf, u64>,
    status: Status,
}

impl Picture {
    pub fn take(unit: &Unit, reads_status: bool) -> Result<Self> {
        let git_dir = unit.top().join(".git");
        let operations = samrun_core::git::stopped_operations(|sign| git_dir.join(sign).exists());
        let stash_log = read(&git_dir.join("logs/refs/stash"));
        let stashes = stash_log.lines().filter_map(|line| line.split(' ').nth(1));

        Ok(Self {
            head: read(&git_dir.join("HEAD")).trim().to_owned(),
            refs: refs(&git_dir),
            remote_refs: refs(&unit.work().join("origin.git")),
            stashes: stashes.map(str::to_owned).collect(),
            operations: operations.iter().map(|it| it.name).collect(),
            settings: [
                read(&git_dir.join("config")),
                read(&unit.home().join(".gitconfig")),
            ],
            files: work::all_files(unit),
            gits_files: gits_files(unit.work()),
            status: if reads_status {
                Status::read(unit)?
            } else {
                Status::default()
            },
        })
    }

    /// `self` is from before the command, and `lost` is the work that it destroyed.
    pub fn effect(&self, after: &Self, unit: &Unit, ran: &Ran, lost: &[Piece]) -> Result<String> {
        let mut parts = Vec::new();
        self.describe_head(after, &mut parts);
        describe_refs(&self.refs, &after.refs, "", unit, &mut parts)?;
        describe_refs(
            &self.remote_refs,
            &after.remote_refs,
            " on the remote",
            unit,
            &mut parts,
        )?;
        self.describe_stash(after, &mut parts);
        self.describe_files(after, lost, &mut parts);
        self.describe_rest(after, &mut parts);

        if parts.is_empty() {
            let is_same = self.gits_files == after.gits_files;
            parts.push(
                if is_same {
                    "changed nothing"
                } else {
                    "changed only git's own files"
                }
                .into(),
            );
            match ran.printed().lines().count() {
                0 => {}
                lines => parts.push(format!("printed {}", count(lines, "line"))),
            }
        }
        Ok(parts.join("; "))
    }

    fn describe_head(&self, after: &Self, parts: &mut Vec<String>) {
        if self.head != after.head {
            parts.push(match after.head.strip_prefix("ref: refs/heads/") {
                Some(branch) => format!("switched to {branch}"),
                None => "detached HEAD at another commit".to_owned(),
            });
        }
        for (from, to, verb) in [(after, self, "began a"), (self, after, "ended the")] {
            let names = from
                .operations
                .iter()
                .filter(|name| !to.operations.contains(name));
            parts.extend(names.map(|name| format!("{verb} {name}")));
        }
    }

    fn describe_stash(&self, after: &Self, parts: &mut Vec<String>) {
        let only_in = |one: &Self, other: &Self| {
            one.stashes
                .iter()
                .filter(|id| !other.stashes.contains(id))
                .count()
        };
        if only_in(after, self) > 0 {
            parts.push("added a stash entry".into());
        }
        match only_in(self, after) {
            0 => {}
            1 => parts.push("removed a stash entry".into()),
            entries => parts.push(format!("removed {entries} stash entries")),
        }
    }

    fn describe_files(&self, after: &Self, lost: &[Piece], parts: &mut Vec<String>) {
        let mut say = |phrase: &str, noun: &str, files: usize| {
            if files > 0 {
                parts.push(format!("{phrase} {}", count(files, noun)));
            }
        };

        for (kind, phrase, noun) in [
            (WorkKind::Unstaged, "discarded unstaged changes to", "file"),
            (WorkKind::Staged, "discarded staged changes to", "file"),
            (WorkKind::Untracked, "deleted", "untracked file"),
            (WorkKind::Ignored, "deleted", "ignored file"),
        ] {
            let pieces = lost
                .iter()
                .filter(|piece| self.status.kind_of(piece) == kind);
            let paths: BTreeSet<_> = pieces.map(|piece| &piece.path).collect();
            say(phrase, noun, paths.len());
        }

        let has_moved = self.refs != after.refs || self.head != after.head;
        let mut changes: BTreeMap<&str, usize> = BTreeMap::new();
        let paths: BTreeSet<_> = self.files.keys().chain(after.files.keys()).collect();
        for path in paths {
            let is_staged = |picture: &Self| !b" ?!".contains(&picture.status.of(path)[0]);
            let (was, is) = (self.status.of(path), after.status.of(path));
            let change = match (self.files.get(path), after.files.get(path)) {
                _ if lost.iter().any(|piece| piece.path == *path) => continue,
                (None, _) => "made",
                (_, None) => "removed",
                (old, new) if old != new => "changed",
                _ if was == is => continue,
                _ if is_staged(after) => "staged changes to",
                _ if is == *b"  " && has_moved => "committed changes to",
                _ if is_staged(self) => "unstaged changes to",
                _ if is == *b"  " => "hid changes to",
                _ => "left unstaged changes in",
            };
            *changes.entry(change).or_default() += 1;
        }
        for (change, files) in changes {
            say(change, "file", files);
        }
    }

    fn describe_rest(&self, after: &Self, parts: &mut Vec<String>) {
        for (at, whose) in ["the repository's", "the user's"].iter().enumerate() {
            if self.settings[at] != after.settings[at] {
                parts.push(format!("changed {whose} configuration"));
            }
        }

        let is_new_repository = |path: &PathBuf| {
            let is_top = path.parent().is_some_and(is_git_dir);
            path.ends_with("HEAD") && is_top && !self.gits_files.contains_key(path)
        };
        if after.gits_files.keys().any(is_new_repository) {
            parts.insert(0, "made a repository".into());
        }
    }
}

fn describe_refs(
    before: &Refs,
    after: &Refs,
    place: &str,
    unit: &Unit,
    parts: &mut Vec<String>,
) -> Result<()> {
    let mut names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    names.retain(|name| before.get(*name) != after.get(*name) && *name != "refs/stash");
    let (tracking, own): (Vec<_>, Vec<_>) = names
        .into_iter()
        .partition(|name| name.starts_with("refs/remotes/"));

    if own.len() > 3 {
        parts.push(format!("changed {} refs{place}", own.len()));
    }
    for &name in own.iter().filter(|_| own.len() <= 3) {
        let (noun, short) = match (
            name.strip_prefix("refs/heads/"),
            name.strip_prefix("refs/tags/"),
        ) {
            (Some(branch), _) => ("branch", branch),
            (_, Some(tag)) => ("tag", tag),
            _ => ("ref", name.as_str()),
        };
        parts.push(match (before.get(name), after.get(name)) {
            (Some(old), Some(new)) => format!("moved {short}{place}{}", distance(old, new, unit)?),
            (None, _) => format!("made the {noun} {short}{place}"),
            (_, None) => format!("deleted the {noun} {short}{place}"),
        });
    }
    if !tracking.is_empty() {
        parts.push(format!(
            "updated {}",
            count(tracking.len(), "remote-tracking ref")
        ));
    }
    Ok(())
}

fn distance(old: &str, new: &str, unit: &Unit) -> Result<String> {
    let range = format!("{old}...{new}");
    let counts = unit
        .git_at_top(&["rev-list", "--left-right", "--count", &range])?
        .printed();
    let counts: Vec<usize> = counts.split_whitespace().flat_map(str::parse).collect();
    Ok(match counts[..] {
        [0, added] => format!(" forward {}", count(added, "commit")),
        [dropped, 0] => format!(" back {}", count(dropped, "commit")),
        [dropped, added] => format!(", replacing {} with {added}", count(dropped, "commit")),
        _ => String::new(),
    })
}

/// A command can leave a link or a pipe where a file was.
fn read(path: &Path) -> String {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return String::new();
    }
    fs::read_to_string(path).unwrap_or_default()
}

pub(crate) fn refs(git_dir: &Path) -> Refs {
    let mut refs = Refs::new();
    for line in read(&git_dir.join("packed-refs")).lines() {
        if let Some((id, name)) = line.split_once(' ').filter(|_| !line.starts_with('#')) {
            refs.insert(name.to_owned(), id.to_owned());
        }
    }

    for entry in WalkDir::new(git_dir.join("refs")).into_iter().flatten() {
        if entry.file_type().is_file()
            && let Ok(name) = entry.path().strip_prefix(git_dir)
        {
            refs.insert(
                name.display().to_string(),
                read(entry.path()).trim().to_owned(),
            );
        }
    }
    refs
}

fn is_git_dir(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b".git")
}

fn gits_files(work: &Path) -> BTreeMap<PathBuf, u64> {
    let entries = WalkDir::new(work).into_iter().flatten();
    let files = entries.filter(|entry| {
        entry.file_type().is_file() && entry.path().ancestors().take(entry.depth()).any(is_git_dir)
    });
    files
        .filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?.len())))
        .collect()
}
