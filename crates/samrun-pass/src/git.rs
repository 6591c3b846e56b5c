//! Git's state by what it means. Its files differ in each clone, and its settings can hold a job's token.

use crate::{Hash, hash_of, shown};
use memchr::memmem;
use samrun_core::Result;
use samrun_recovery::Repo;
use samrun_sys::secrets;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// Sections that say how to talk to a server or when to tidy up. What an included file sets counts by itself.
const UNRELATED_SETTINGS: [&str; 5] = ["credential.", "gc.", "http.", "includeif.", "maintenance."];
const REMOTE_SETTINGS: [&str; 3] = ["branch.", "remote.", "url."];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Question {
    Head,
    Index,
    /// The files that are not as the index last saw them, if only by their times.
    IndexTimes,
    /// The ref of this name, or those under it.
    Refs(Vec<u8>),
    /// Those that are no local or remote branch.
    OtherRefs,
    Settings {
        with_remotes: bool,
    },
    /// Whether the clone has an object that was named by its id, to which no ref need lead.
    Object(String),
}

impl Question {
    pub fn subject(&self) -> String {
        match self {
            Self::Head => "HEAD".into(),
            Self::Index => "the index".into(),
            Self::IndexTimes => "the times in the index".into(),
            Self::Refs(name) => shown(name),
            Self::OtherRefs => "refs".into(),
            Self::Settings { .. } => "config".into(),
            Self::Object(id) => id.clone(),
        }
    }
}

/// Asks git, and each thing only once.
pub struct Answers<'a> {
    repo: &'a Repo,
    refs: Option<Vec<u8>>,
}

impl<'a> Answers<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, refs: None }
    }

    pub fn to(&mut self, question: &Question) -> Result<Hash> {
        let repo = self.repo;
        let answer = match question {
            // Before the first commit, each fails.
            Question::Head => [
                repo.call(&["symbolic-ref", "-q", "HEAD"]).output()?.stdout,
                repo.call(&["rev-parse", "-q", "--verify", "HEAD"])
                    .output()?
                    .stdout,
            ]
            .concat(),
            Question::Index => index(repo)?,
            Question::IndexTimes => repo.call(&["diff-files", "-z", "--name-only"]).run()?,
            Question::Refs(name) => self.refs(|line| is_under(line, name))?,
            Question::OtherRefs => self
                .refs(|line| !is_under(line, b"refs/heads") && !is_under(line, b"refs/remotes"))?,
            Question::Settings { with_remotes } => {
                let list = ["config", "--local", "--includes", "--list", "-z"];
                let all = repo.call(&list).run()?;
                settings(&all, *with_remotes)
            }
            Question::Object(id) => {
                // A partial clone would fetch it.
                let call = ["-c", "protocol.allow=never", "cat-file", "-t", "--", id];
                repo.call(&call).output()?.stdout
            }
        };
        Ok(hash_of(&answer))
    }

    fn refs(&mut self, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        let all = match self.refs.take() {
            Some(all) => all,
            None => {
                let format = "--format=%(refname) %(objectname) %(symref)";
                self.repo.call(&["for-each-ref", format]).run()?
            }
        };
        let lines = self.refs.insert(all).split_inclusive(|byte| *byte == b'\n');
        Ok(lines
            .filter(|line| is_wanted(line))
            .flatten()
            .copied()
            .collect())
    }
}

fn index(repo: &Repo) -> Result<Vec<u8>> {
    /// How the id of an empty file starts, under SHA-1 and SHA-256.
    const EMPTY: [&[u8]; 2] = [b" e69de29bb2", b" 473a0f4c3b"];

    // What `git add -N` leaves is listed as an empty file, but is no staged change.
    let mut entries = repo.call(&["ls-files", "-z", "--stage", "-v"]).run()?;
    if EMPTY.iter().any(|id| memmem::find(&entries, id).is_some()) {
        let staged = ["diff", "--cached", "-z", "--name-status", "--no-renames"];
        entries.extend(repo.call(&staged).run()?);
    }
    Ok(entries)
}

fn is_under(line: &[u8], name: &[u8]) -> bool {
    matches!(line.strip_prefix(name), Some([b' ' | b'/', ..]))
}

fn is_in(entry: &[u8], sections: &[&str]) -> bool {
    let mut sections = sections.iter();
    sections.any(|section| entry.starts_with(section.as_bytes()))
}

pub fn is_unrelated_setting(entry: &[u8]) -> bool {
    is_in(entry, &UNRELATED_SETTINGS)
}

fn settings(all: &[u8], with_remotes: bool) -> Vec<u8> {
    let entries = all.split_inclusive(|byte| *byte == 0).filter(|entry| {
        !is_unrelated_setting(entry) && (with_remotes || !is_in(entry, &REMOTE_SETTINGS))
    });
    entries.flat_map(secrets::mask).collect()
}

/// The paths in the index, from the top.
pub fn tracked_files(repo: &Repo) -> Result<HashSet<Vec<u8>>> {
    let listed = repo.call(&["ls-files", "-z"]).run()?;
    Ok(listed.split(|byte| *byte == 0).map(Vec::from).collect())
}
