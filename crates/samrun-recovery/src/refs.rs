//! HEAD, the refs and the stash. Git writes them. Where they are plain files they are read
//! directly, which saves several processes for each task.

use crate::repo::Repo;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub(crate) const STASH: &str = "refs/stash";
const SYMBOLIC: &str = "ref: ";
/// Stands for the author of a stash entry that is in no log.
const UNLOGGED: &str = "samrun <samrun> 1 +0000";
const PER_WORKTREE: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refs {
    /// An object id, or `ref: NAME`; so are the values of `all`.
    pub head: String,
    pub all: BTreeMap<String, String>,
    /// Oldest first.
    pub stash: Vec<LogEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    pub id: String,
    /// `Name <email> seconds zone`
    pub who: String,
    pub message: String,
}

/// Where HEAD, some refs and the stash are to be; `None` deletes a ref.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Wanted {
    pub head: String,
    pub refs: BTreeMap<String, Option<String>>,
    pub stash: Vec<LogEntry>,
}

pub(crate) fn is_per_worktree(name: &str) -> bool {
    !name.starts_with("refs/") || PER_WORKTREE.iter().any(|prefix| name.starts_with(prefix))
}

impl Refs {
    /// The full name of the branch that is checked out.
    pub fn branch(&self) -> Option<&str> {
        self.head.strip_prefix(SYMBOLIC)
    }

    /// HEAD's commit; `None` on an unborn branch.
    pub fn commit(&self) -> Option<&str> {
        let targets = std::iter::successors(Some(&self.head), |value| {
            self.all.get(value.strip_prefix(SYMBOLIC)?)
        });
        targets
            .take(6)
            .map(String::as_str)
            .find(|value| !value.starts_with(SYMBOLIC))
    }

    /// Every object that something here points at.
    pub fn tips(&self) -> impl Iterator<Item = &str> {
        let values = self.all.values().chain([&self.head]).map(String::as_str);
        values.filter(|value| !value.starts_with(SYMBOLIC))
    }

    /// The refs, but for the stash, whose value is another in `other`.
    pub fn differing<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let only_there = other
            .all
            .keys()
            .filter(|name| !self.all.contains_key(*name));
        (self.all.keys().chain(only_there))
            .filter(|name| *name != STASH && self.all.get(*name) != other.all.get(*name))
    }
}

impl Wanted {
    /// A line for each way in which `now` is not yet as wanted.
    pub fn unmet(&self, now: &Refs) -> Vec<String> {
        let mut unmet = Vec::new();
        if now.head != self.head {
            unmet.push(format!(
                "move HEAD to {}",
                self.head.trim_start_matches(SYMBOLIC)
            ));
        }
        for (name, value) in self.pending(now) {
            unmet.push(match value {
                Some(value) => format!("set {name} to {value}"),
                None => format!("delete {name}"),
            });
        }
        if self.stash_differs(now) {
            unmet.push("restore the stash list".to_owned());
        }
        unmet
    }

    fn pending<'a>(&'a self, now: &'a Refs) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        (self
            .refs
            .iter()
            .filter(|(name, value)| now.all.get(*name) != value.as_ref()))
        .map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    fn stash_differs(&self, now: &Refs) -> bool {
        let key = |entry: &'_ LogEntry| (entry.id.clone(), entry.message.clone());
        !self.stash.iter().map(key).eq(now.stash.iter().map(key))
    }
}

/// A file's bytes, or none when it is not there.
fn read_optional(file: &Path) -> Result<Vec<u8>> {
    match fs::read(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.cannot("read", file),
    }
}

fn exact_text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| Error::system("a ref's name is not UTF-8"))
}

fn read_loose(base: &Path, dir: &str, found: &mut BTreeMap<String, String>) -> Result<()> {
    let entries = match fs::read_dir(base.join(dir)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.cannot("list", base.join(dir))?,
    };
    for entry in entries {
        let entry = entry.cannot("list", base.join(dir))?;
        let name = format!(
            "{dir}/{}",
            exact_text(entry.file_name().into_encoded_bytes())?
        );
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            read_loose(base, &name, found)?;
        } else if !name.ends_with(".lock") {
            let value = exact_text(read_optional(&entry.path())?)?
                .trim_end()
                .to_owned();
            // Git too ignores a file that holds no ref, such as a `.DS_Store`.
            let is_id = value.len() >= 40 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_id || value.starts_with(SYMBOLIC) {
                found.insert(name, value);
            }
        }
    }
    Ok(())
}

impl Repo {
    fn has_reftable(&self) -> bool {
        self.common_dir.join("reftable").exists()
    }

    /// HEAD's commit; `None` on an unborn branch.
    pub fn head_commit(&self) -> Result<Option<String>> {
        Ok(self.read_refs()?.commit().map(str::to_owned))
    }

    /// `HEAD` and every ref by its full name, each with an object id or `ref: NAME`.
    pub fn ref_values(&self) -> Result<BTreeMap<String, String>> {
        let mut refs = self.read_refs()?;
        refs.all.insert("HEAD".to_owned(), refs.head);
        Ok(refs.all)
    }

    pub(crate) fn read_head(&self) -> Result<String> {
        if !self.has_reftable() {
            let head = exact_text(read_optional(&self.git_dir.join("HEAD"))?)?;
            return Ok(head.trim_end().to_owned());
        }
        match self.call(&["symbolic-ref", "-q", "HEAD"]).text() {
            Ok(branch) => Ok(format!("{SYMBOLIC}{branch}")),
            Err(_) => self.call(&["rev-parse", "--verify", "HEAD"]).text(),
        }
    }

    pub(crate) fn read_refs(&self) -> Result<Refs> {
        let all = if self.has_reftable() {
            self.ask_refs()?
        } else {
            self.read_ref_files()?
        };
        let mut stash = Vec::new();
        if let Some(top) = all.get(STASH) {
            stash = self.read_log(STASH)?;
            // An expired log leaves the ref, which is then the one entry that can be saved.
            if stash.is_empty() {
                let who = UNLOGGED.to_owned();
                stash.push(LogEntry {
                    id: top.clone(),
                    who,
                    message: "stash".to_owned(),
                });
            }
        }
        Ok(Refs {
            head: self.read_head()?,
            all,
            stash,
        })
    }

    fn ask_refs(&self) -> Result<BTreeMap<String, String>> {
        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listed = exact_text(
            self.call(&["for-each-ref", "--include-root-refs", format])
                .run()?,
        )?;
        let pairs = listed.lines().filter_map(|line| line.split_once(' '));
        let pairs = pairs.filter(|(name, _)| *name != "HEAD");
        Ok(pairs
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect())
    }

    fn read_ref_files(&self) -> Result<BTreeMap<String, String>> {
        // Loose before packed, as git does: a ref being packed is then never missed.
        let mut all = BTreeMap::new();
        read_loose(&self.common_dir, "refs", &mut all)?;
        let packed = exact_text(read_optional(&self.common_dir.join("packed-refs"))?)?;
        let packed = packed.lines().filter(|line| !line.starts_with(['#', '^']));
        for (id, name) in packed.filter_map(|line| line.split_once(' ')) {
            all.entry(name.to_owned()).or_insert_with(|| id.to_owned());
        }
        if self.git_dir != self.common_dir {
            all.retain(|name, _| !is_per_worktree(name));
            read_loose(&self.git_dir, "refs", &mut all)?;
        }
        Ok(all)
    }

    /// A ref's log, oldest first.
    pub(crate) fn read_log(&self, name: &str) -> Result<Vec<LogEntry>> {
        let entry = |line: &str| {
            let (facts, message) = line.split_once('\t').unwrap_or((line, ""));
            let (id, who) = facts.split_once(' ')?.1.split_once(' ')?;
            Some(LogEntry {
                id: id.to_owned(),
                who: who.to_owned(),
                message: message.to_owned(),
            })
        };
        if self.has_reftable() {
            let format = "--format=- %H %gn <%ge> %ct +0000%x09%gs";
            // An unborn HEAD has no log to walk.
            let log = self
                .call(&["log", "-g", "--no-show-signature", format, name, "--"])
                .text();
            return Ok(log
                .unwrap_or_default()
                .lines()
                .rev()
                .filter_map(entry)
                .collect());
        }
        let base = if is_per_worktree(name) {
            &self.git_dir
        } else {
            &self.common_dir
        };
        let log = read_optional(&base.join("logs").join(name))?;
        Ok(String::from_utf8_lossy(&log)
            .lines()
            .filter_map(entry)
            .collect())
    }

    /// Moves HEAD, the refs and the stash from `now` to `wanted`. Safe to repeat.
    pub(crate) fn write_refs(&self, now: &Refs, wanted: &Wanted, why: &str) -> Result<()> {
        let head = (now.head != wanted.head).then_some(("HEAD", Some(wanted.head.as_str())));
        let (mut deletions, mut updates, mut links) = (String::new(), String::new(), Vec::new());
        for (name, value) in wanted.pending(now) {
            match value.map(|value| (value, value.strip_prefix(SYMBOLIC))) {
                None => deletions += &format!("option no-deref\ndelete {name}\n"),
                Some((id, None)) => updates += &format!("option no-deref\nupdate {name} {id}\n"),
                Some((_, Some(target))) => links.push((name, target)),
            }
        }
        // Apart, and deletions first: `a/b` must go before `a` can come.
        for commands in [deletions, updates]
            .into_iter()
            .filter(|text| !text.is_empty())
        {
            self.call(&["update-ref", "-m", why, "--stdin"])
                .input(commands)
                .run()?;
        }
        if let Some((name, Some(value))) = head {
            match value.strip_prefix(SYMBOLIC) {
                Some(target) => links.push((name, target)),
                None => drop(
                    self.call(&["update-ref", "-m", why, "--no-deref", name, value])
                        .run()?,
                ),
            }
        }
        for (name, target) in links {
            self.call(&["symbolic-ref", "-m", why, name, target])
                .run()?;
        }
        if wanted.stash_differs(now) {
            self.write_stash(&wanted.stash)?;
        }
        Ok(())
    }

    fn write_stash(&self, entries: &[LogEntry]) -> Result<()> {
        self.call(&["update-ref", "-d", STASH]).run()?;
        if let [only] = entries
            && only.who == UNLOGGED
        {
            return self.call(&["update-ref", STASH, &only.id]).run().map(drop);
        }
        for entry in entries {
            let mut call = self.call(&["update-ref", "--create-reflog"]);
            if !entry.message.is_empty() {
                call = call.arg("-m").arg(&entry.message);
            }
            let who = entry.who.split_once(" <");
            if let Some((name, (email, date))) =
                who.and_then(|(name, rest)| Some((name, rest.split_once("> ")?)))
            {
                call = call
                    .env("GIT_COMMITTER_NAME", name)
                    .env("GIT_COMMITTER_EMAIL", email);
                call = call.env("GIT_COMMITTER_DATE", format!("@{date}"));
            }
            call.arg(STASH).arg(&entry.id).run()?;
        }
        Ok(())
    }
}
