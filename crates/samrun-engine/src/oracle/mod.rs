//! The judge of `same-as`. It reads files from the disk, and shares no code with the rollback that
//! it judges.

mod compare;

use samrun_core::hazard::Lasting;
use samrun_recovery::Git;
use sha1::{Digest, Sha1};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

const OPERATIONS: [&str; 7] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_START",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

#[derive(Clone, PartialEq)]
struct Item {
    kind: &'static str,
    /// The id that git would give these very bytes, which also finds them under a ref.
    id: String,
    mode: u32,
}

/// A repository as it is. One that is broken has a state too: it differs from a sound one.
#[derive(Clone)]
pub(crate) struct State {
    files: BTreeMap<PathBuf, Item>,
    head: BTreeMap<&'static str, String>,
    index: Vec<u8>,
    /// Each entry's commit and message, oldest first.
    stash: Vec<(String, String)>,
    refs: BTreeMap<String, String>,
    config: Vec<u8>,
}

pub(crate) struct Oracle {
    pub git: Git,
    pub top: PathBuf,
    pub scratch: PathBuf,
}

fn blob_id(size: u64, mut bytes: impl std::io::Read) -> std::io::Result<String> {
    let mut hasher = Sha1::new_with_prefix(format!("blob {size}\0"));
    std::io::copy(&mut bytes, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

impl Oracle {
    fn ask(&self, args: &[&str]) -> String {
        self.git.call(&self.top, args).text().unwrap_or_default()
    }

    fn item(&self, entry: &walkdir::DirEntry) -> std::io::Result<Item> {
        let (path, facts) = (entry.path(), entry.metadata()?);
        let (kind, id) = match facts.file_type() {
            // The files inside another repository's `.git` change whenever git looks at it.
            _ if entry.file_name() == ".git" => (
                "repository",
                self.git
                    .call(&path.with_file_name(""), &["rev-parse", "HEAD"])
                    .text()
                    .unwrap_or_default(),
            ),
            kind if kind.is_dir() => ("folder", String::new()),
            kind if kind.is_symlink() => {
                let target = fs::read_link(path)?.into_os_string();
                ("link", blob_id(target.len() as u64, target.as_bytes())?)
            }
            kind if kind.is_file() => (
                "file",
                File::open(path)
                    .and_then(|file| blob_id(facts.len(), file))
                    .unwrap_or_else(|_| "unreadable".into()),
            ),
            _ => ("special file", String::new()),
        };
        Ok(Item {
            kind,
            id,
            mode: if kind == "link" {
                0
            } else {
                facts.permissions().mode() & 0o7777
            },
        })
    }

    pub fn observe(&self) -> State {
        let mut files = BTreeMap::new();
        let mut entries = walkdir::WalkDir::new(&self.top).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            // A folder that cannot be listed shows as its missing files.
            let Ok(entry) = entry else { continue };
            let is_git = entry.file_name() == ".git";
            if is_git && entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            if !(is_git && entry.depth() == 1)
                && let (Ok(item), Ok(path)) =
                    (self.item(&entry), entry.path().strip_prefix(&self.top))
            {
                files.insert(path.to_owned(), item);
            }
        }
        let (own, shared) = match self.top.join(".git") {
            dir if dir.is_dir() => (dir.clone(), dir),
            _ => ["--git-dir", "--git-common-dir"]
                .map(|option| self.top.join(self.ask(&["rev-parse", option])))
                .into(),
        };
        let listed = self.ask(&["show-ref", "--head"]);
        let mut refs: BTreeMap<_, _> = listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, name)| (name.to_owned(), id.to_owned()))
            .collect();
        let branch = match fs::read_to_string(own.join("HEAD"))
            .unwrap_or_default()
            .strip_prefix("ref: ")
        {
            _ if shared.join("reftable").exists() => self.ask(&["symbolic-ref", "HEAD"]),
            branch => branch.unwrap_or_default().trim_end().to_owned(),
        };
        let stopped: Vec<_> = OPERATIONS
            .into_iter()
            .filter(|sign| own.join(sign).exists())
            .collect();
        let head = [
            ("branch", branch),
            ("commit", refs.remove("HEAD").unwrap_or_default()),
            ("operation in progress", stopped.join(", ")),
        ];
        let stash = if refs.contains_key("refs/stash") {
            self.ask(&["log", "-g", "--format=%H %gs", "refs/stash", "--"])
        } else {
            String::new()
        };
        let stash = stash
            .lines()
            .rev()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, message)| (id.to_owned(), message.to_owned()));
        refs.retain(|name, _| name.starts_with("refs/heads/") || name.starts_with("refs/tags/"));
        let read = |file: PathBuf| fs::read(file).unwrap_or_default();
        let config = [
            read(shared.join("config")),
            read(own.join("config.worktree")),
        ]
        .join(&b'\n');
        State {
            files,
            head: head.into(),
            index: read(own.join("index")),
            stash: stash.collect(),
            refs,
            config,
        }
    }
}

impl State {
    /// Expects from now on what a hazard has rightly changed for good.
    pub fn expect_lasting(&mut self, lasting: &Lasting, after: &Self) {
        for name in &lasting.refs {
            match after.refs.get(name) {
                Some(id) => self.refs.insert(name.clone(), id.clone()),
                None => self.refs.remove(name),
            };
        }
        let lasts = |entry: &&(String, String)| {
            lasting
                .stash
                .as_ref()
                .is_some_and(|text| entry.1.contains(text))
        };
        let kept: Vec<_> = after
            .stash
            .iter()
            .filter(lasts)
            .filter(|entry| !self.stash.contains(entry))
            .cloned()
            .collect();
        self.stash.extend(kept);
    }
}
