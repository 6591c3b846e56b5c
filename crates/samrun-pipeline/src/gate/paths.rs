//! The gate for files and folders that are named: the verdict that they would get if they were
//! staged as they are on disk.

use super::{Gate, Verdict, batches};
use samrun_core::error::Cannot;
use samrun_core::{Error, Result};
use samrun_recovery::Repo;
use samrun_recovery::candidate::{Blobs, Candidate, in_scratch};
use samrun_sam::gate::Finding;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What to judge.
pub struct Paths<'a> {
    pub repo: Option<&'a Repo>,
    /// Outside a repository, the folder that rules and commands take for the top.
    pub base: &'a Path,
    pub paths: &'a [PathBuf],
    /// The pre-commit framework names them, and may do so in several calls for one commit.
    pub in_batches: bool,
}

/// What some paths stand for, from the top. A file outside that keeps its absolute path.
#[derive(Default)]
struct Named {
    files: BTreeSet<PathBuf>,
    /// Deleted files and links, which no rule judges.
    others: BTreeSet<PathBuf>,
}

impl Gate<'_> {
    pub fn judge_paths(&mut self, request: &Paths) -> Result<Verdict> {
        let top = request.repo.map_or(request.base, |repo| &repo.top);
        let staged = request.repo.map(Candidate::staged).transpose()?;
        let committed = staged.as_ref().map(Candidate::base_files).transpose()?;
        let committed = committed.unwrap_or_default();

        let mut named = Named::default();
        for path in request.paths {
            named.add(request.repo, top, path, &committed)?;
        }

        let findings = self.apply_rules_on_disk(request.repo, top, &named, &committed)?;
        let mut verdict = Verdict::of(findings);
        if !self.runs_commands(&verdict) {
            return Ok(verdict);
        }

        in_scratch(request.repo, |scratch| {
            let Some(staged) = &staged else {
                copy_files(top, named.files.iter(), scratch)?;
                return self.run_commands(scratch, None, &mut verdict);
            };

            let all = named.files.iter().chain(&named.others);
            let own: Vec<_> = all
                .filter(|name| is_own(top, name))
                .map(PathBuf::as_path)
                .collect();
            let candidate = staged.with_paths(&own, scratch)?;
            let mut run = |verdict: &mut Verdict| {
                let (folder, checkout) = self.check_out(&candidate, scratch)?;
                let nested = named.files.iter().filter(|name| !is_own(top, name));
                copy_files(top, nested, &folder)?;
                self.run_commands(&folder, Some(checkout), verdict)
            };

            if request.in_batches {
                batches::once(&candidate, scratch, request.paths, &mut verdict, run)
            } else {
                run(&mut verdict)
            }
        })?;
        Ok(verdict)
    }

    fn apply_rules_on_disk(
        &self,
        repo: Option<&Repo>,
        top: &Path,
        named: &Named,
        committed: &HashMap<PathBuf, String>,
    ) -> Result<Vec<Finding>> {
        let mut names: Vec<_> = named.files.iter().map(PathBuf::as_path).collect();
        names.retain(|name| !self.rules.ignores(&name.to_string_lossy()));

        let blobs = repo.map(|repo| RefCell::new(Blobs::new(repo)));
        let mut filtered = HashMap::new();
        if let Some(blobs) = &blobs {
            let own: Vec<_> = names
                .iter()
                .copied()
                .filter(|name| is_own(top, name))
                .collect();
            filtered = blobs.borrow().filtered(&own)?;
        }
        let open_blob = |id: Option<&String>| {
            let found = blobs.as_ref().zip(id);
            found
                .map(|(blobs, id)| blobs.borrow_mut().open(id))
                .transpose()
        };

        let judge = |name: &Path| {
            let new: Box<dyn Read> = match open_blob(filtered.get(name))? {
                Some(blob) => blob,
                None => Box::new(File::open(top.join(name))?),
            };
            let old = || open_blob(committed.get(name));
            let exists = |path: &str| top.join(path).exists();
            self.rules
                .check_stream(&name.to_string_lossy(), new, &old, &exists)
        };

        let mut findings = Vec::new();
        for name in names {
            findings.extend(
                judge(name)
                    .cannot("read", name)
                    .map_err(Error::into_input)?,
            );
        }
        Ok(findings)
    }
}

impl Named {
    fn add(
        &mut self,
        repo: Option<&Repo>,
        top: &Path,
        path: &Path,
        committed: &HashMap<PathBuf, String>,
    ) -> Result<()> {
        let unreadable = |cause| Error::input(format!("cannot open {}: {cause}", path.display()));
        match fs::metadata(path) {
            Ok(facts) if facts.is_dir() => {
                self.add_folder(repo, top, &path.canonicalize().map_err(unreadable)?)
            }
            Ok(facts) if facts.is_file() => {
                // A link to a file is judged under its own name, which is what the rules go by.
                self.files.insert(from_top(top, &resolve_folder(path)?));
                Ok(())
            }
            Ok(_) => Err(Error::input(format!(
                "{} is neither a file nor a folder",
                path.display()
            ))),
            Err(cause) => {
                let name = from_top(top, &resolve_folder(path)?);
                if cause.kind() != std::io::ErrorKind::NotFound || !committed.contains_key(&name) {
                    return Err(unreadable(cause));
                }
                self.others.insert(name);
                Ok(())
            }
        }
    }

    /// Leaves out what git ignores, unless that is all of the folder: it was still asked for by name.
    fn add_folder(&mut self, repo: Option<&Repo>, top: &Path, folder: &Path) -> Result<()> {
        let mut entries = Vec::new();
        if let Some(repo) = repo.filter(|repo| folder.starts_with(&repo.top)) {
            let list = [
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
            ];
            let listed = repo.git.call(folder, &list).run()?;
            let names = listed
                .split(|&byte| byte == 0)
                .filter(|name| !name.is_empty());
            entries.extend(names.map(|name| folder.join(OsStr::from_bytes(name))));
        }
        entries.retain(|entry| entry != folder);

        if entries.is_empty() {
            let walk = walkdir::WalkDir::new(folder).into_iter();
            for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
                let entry = entry.cannot("list", folder).map_err(Error::into_input)?;
                if entry.file_type().is_file() {
                    self.files.insert(from_top(top, entry.path()));
                }
            }
        }

        for entry in entries {
            match entry.symlink_metadata() {
                Ok(facts) if facts.is_file() => drop(self.files.insert(from_top(top, &entry))),
                // Git lists a submodule or a nested repository as one entry.
                Ok(facts) if facts.is_dir() && entry.join(".git").exists() => {
                    self.add_folder(repo, top, &entry)?;
                }
                Ok(facts) if !facts.is_symlink() => {}
                _ => drop(self.others.insert(from_top(top, &entry))),
            }
        }
        Ok(())
    }
}

fn from_top(top: &Path, path: &Path) -> PathBuf {
    path.strip_prefix(top).unwrap_or(path).to_owned()
}

/// The absolute path with no link among its folders, as far as those are there.
fn resolve_folder(path: &Path) -> Result<PathBuf> {
    let full = std::path::absolute(path)
        .cannot("open", path)
        .map_err(Error::into_input)?;
    let resolved = full.ancestors().skip(1).find_map(|folder| {
        let rest = full.strip_prefix(folder).ok()?;
        Some(folder.canonicalize().ok()?.join(rest))
    });
    Ok(resolved.unwrap_or(full))
}

/// Whether the repository at `top` could track it: it lies inside, and in no other repository.
fn is_own(top: &Path, name: &Path) -> bool {
    let mut folders = name.ancestors().skip(1).filter(|folder| *folder != "");
    name.is_relative() && !folders.any(|folder| top.join(folder).join(".git").exists())
}

fn copy_files<'a>(
    top: &Path,
    names: impl Iterator<Item = &'a PathBuf>,
    folder: &Path,
) -> Result<()> {
    for name in names.filter(|name| name.is_relative()) {
        // Writing through a link could reach the original.
        if name.ancestors().any(|part| folder.join(part).is_symlink()) {
            continue;
        }

        // A read-only copy could not be written again.
        let to = folder.join(name);
        let _ = fs::remove_file(&to);
        fs::create_dir_all(to.with_file_name(""))
            .and_then(|()| fs::copy(top.join(name), &to))
            .cannot("copy", name)?;
    }
    Ok(())
}
