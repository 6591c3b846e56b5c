//! Reads refs and their logs. Where they are plain files git is not asked, which saves several
//! processes for each task, and works when a failed phase has broken git's configuration.

use super::{LogEntry, Refs, STASH, SYMBOLIC, UNLOGGED, is_per_worktree};
use crate::git::Call;
use crate::repo::Repo;
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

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
            // Git too ignores a file that holds no ref, such as a `.DS_Store`.
            let Ok(value) = String::from_utf8(read_optional(&entry.path())?) else {
                continue;
            };
            let value = value.trim_end().to_owned();
            let is_id = value.len() >= 40 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_id || value.starts_with(SYMBOLIC) {
                found.insert(name, value);
            }
        }
    }
    Ok(())
}

impl Repo {
    /// A question about refs. It names the git directory, since another worktree's top folder may
    /// be unknown or gone.
    fn ask(&self, args: &[&str]) -> Call {
        self.git
            .call(&self.git_dir, args)
            .env("GIT_DIR", &self.git_dir)
            .reading_despite_config(self.git_dirs())
    }

    pub(crate) fn has_reftable(&self) -> bool {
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
        match self.ask(&["symbolic-ref", "-q", "HEAD"]).text() {
            Ok(branch) => Ok(format!("{SYMBOLIC}{branch}")),
            Err(_) => self.ask(&["rev-parse", "--verify", "HEAD"]).text(),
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
            self.ask(&["for-each-ref", "--include-root-refs", format])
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
            let options = [
                "log",
                "-g",
                "--no-show-signature",
                "--encoding=UTF-8",
                format,
            ];
            // An unborn HEAD has no log to walk.
            let log = self.ask(&options).arg(name).arg("--").text();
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
}
