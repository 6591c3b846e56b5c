//! The pre-commit gate, applied to a repository. It judges what will be committed, and never
//! alters the work tree.

use crate::commit::index::{self, Version};
use crate::export::{export, overlay};
use crate::git::fields;
use crate::repo::{Repo, as_path, shown};
use samrun_core::error::Cannot;
use samrun_core::text::DOCUMENT_LIMIT;
use samrun_core::{Error, Result};
use samrun_sam::gate::{Change, Finding, Rules, Severity};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Runs a script in a folder, and returns why it failed, if it did.
pub type RunCommand<'a> = &'a mut dyn FnMut(&str, &Path) -> Result<Option<String>>;

pub struct Gate<'a> {
    pub rules: &'a Rules,
    pub commands: &'a [String],
    pub run: RunCommand<'a>,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// The command or hook that failed.
    pub refusal: Option<String>,
}

impl Verdict {
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
    }

    pub fn passed(&self) -> bool {
        self.refusal.is_none() && self.errors().next().is_none()
    }
}

pub fn rules(config: &samrun_core::config::Gate) -> Result<Rules> {
    let extra: Vec<_> = config
        .rule
        .iter()
        .map(|rule| (rule.glob.value.clone(), rule.required.clone()))
        .collect();
    Rules::new(config.strict.unwrap_or(false), &extra)
}

impl Gate<'_> {
    pub(crate) fn judge(
        &self,
        top: &Path,
        path: &str,
        new: &[u8],
        old: Option<&[u8]>,
    ) -> Vec<Finding> {
        self.rules
            .check(&Change { path, new, old }, &|path| top.join(path).exists())
    }

    /// Runs the commands, if the rules held, in a temporary folder that `fill` prepares.
    pub(crate) fn conclude(
        &mut self,
        findings: Vec<Finding>,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Verdict> {
        let mut verdict = Verdict {
            findings,
            refusal: None,
        };
        if self.commands.is_empty() || !verdict.passed() {
            return Ok(verdict);
        }
        let copy = tempfile::Builder::new()
            .prefix("samrun-gate-")
            .tempdir()
            .cannot("create a folder in", std::env::temp_dir())?;
        let ran = fill(copy.path()).and_then(|()| {
            self.commands
                .iter()
                .find_map(|command| (self.run)(command, copy.path()).transpose())
                .transpose()
        });
        crate::remove_tree(copy.path()).cannot("remove", copy.path())?;
        verdict.refusal = ran?;
        Ok(verdict)
    }

    /// Judges what is staged. As a hook, git may name another index than the repository's own.
    pub fn check_staged(&mut self, repo: &Repo) -> Result<Verdict> {
        let named =
            std::env::var_os("GIT_INDEX_FILE").and_then(|index| std::path::absolute(index).ok());
        let index = named.unwrap_or_else(|| repo.git_dir.join("index"));
        let head = repo.head_commit()?;
        let file_id = |version: &Option<Version>| {
            version
                .as_ref()
                .filter(|version| version.mode.starts_with("100"))
                .map(|version| version.id.clone())
        };
        // An entry added with `git add -N` is a promise, and not yet part of the commit.
        let promised = repo
            .call(&["diff-files", "-z", "--name-only", "--diff-filter=A"])
            .index(&index)
            .run()?;
        let mut staged = index::staged(repo, &index, head.as_deref())?;
        staged.retain(|staged| {
            file_id(&staged.new).is_some() && !fields(&promised).any(|path| path == staged.path)
        });
        let mut findings = Vec::new();
        for batch in staged.chunks(64) {
            let names = batch
                .iter()
                .flat_map(|staged| [file_id(&staged.new), file_id(&staged.old)]);
            for (staged, versions) in batch.iter().zip(read_objects(repo, names)?.chunks(2)) {
                let new = versions[0].as_deref().unwrap_or_default();
                findings.extend(self.judge(
                    &repo.top,
                    &shown(&staged.path),
                    new,
                    versions[1].as_deref(),
                ));
            }
        }
        self.conclude(findings, |copy| export(repo, &index, head.as_deref(), copy))
    }

    /// Judges files and folders as they are on disk; in a repository, as changes to HEAD.
    pub fn check_paths(
        &mut self,
        repo: Option<&Repo>,
        base: &Path,
        paths: &[PathBuf],
    ) -> Result<Verdict> {
        let top = repo.map_or(base, |repo| &repo.top);
        let mut files = Vec::new();
        for path in paths {
            files.extend(files_under(repo, path)?);
        }
        files.sort();
        files.dedup();
        let names: Vec<_> = files
            .iter()
            .map(|file| file.strip_prefix(top).unwrap_or(file))
            .collect();
        let mut findings = Vec::new();
        for batch in names.chunks(128) {
            let in_head = batch.iter().map(|name| {
                name.to_str()
                    .filter(|name| !name.contains('\n') && !name.starts_with('/'))
                    .map(|name| format!("HEAD:{name}"))
            });
            let olds = repo.map_or(Ok(Vec::new()), |repo| read_objects(repo, in_head))?;
            for (at, name) in batch.iter().enumerate() {
                let mut new = Vec::new();
                let read = File::open(top.join(name))
                    .and_then(|file| file.take(DOCUMENT_LIMIT).read_to_end(&mut new));
                read.cannot("read", name).map_err(Error::into_input)?;
                findings.extend(self.judge(
                    top,
                    &name.to_string_lossy(),
                    &new,
                    olds.get(at).and_then(Option::as_deref),
                ));
            }
        }
        self.conclude(findings, |copy| {
            if let Some(repo) = repo {
                export(
                    repo,
                    &repo.git_dir.join("index"),
                    repo.head_commit()?.as_deref(),
                    copy,
                )?;
            }
            names
                .iter()
                .filter(|name| name.is_relative())
                .try_for_each(|name| overlay(top, name, copy))
        })
    }
}

/// The regular files at or under a path, without those that git ignores in a folder.
fn files_under(repo: Option<&Repo>, path: &Path) -> Result<Vec<PathBuf>> {
    let full = path
        .canonicalize()
        .cannot("open", path)
        .map_err(Error::into_input)?;
    if let (true, Some(name)) = (full.is_file(), path.file_name()) {
        // A link to a file is judged under its own name, which is what the rules go by.
        let folder = Path::new(".").join(path).with_file_name("");
        return Ok(vec![
            folder
                .canonicalize()
                .cannot("open", path)
                .map_err(Error::into_input)?
                .join(name),
        ]);
    }
    if !full.is_dir() {
        return Err(Error::input(format!(
            "{} is neither a file nor a folder",
            path.display()
        )));
    }
    let is_file = |path: &PathBuf| path.symlink_metadata().is_ok_and(|facts| facts.is_file());
    if let Some(repo) = repo.filter(|repo| full.starts_with(&repo.top)) {
        let listed = repo
            .git
            .call(
                &full,
                &[
                    "ls-files",
                    "-z",
                    "--cached",
                    "--others",
                    "--exclude-standard",
                ],
            )
            .run()?;
        let mut files = Vec::new();
        for entry in fields(&listed).map(|entry| full.join(as_path(entry))) {
            if is_file(&entry) {
                files.push(entry);
            } else if entry != full && !entry.is_symlink() && entry.join(".git").exists() {
                // Git lists a submodule or a nested repository as one entry.
                files.extend(files_under(Some(repo), &entry)?);
            }
        }
        // A folder that is ignored as a whole was still asked for by name.
        if !files.is_empty() {
            return Ok(files);
        }
    }
    let entries = walkdir::WalkDir::new(&full)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let paths = entries
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .collect::<Result<Vec<_>, _>>();
    Ok(paths
        .cannot("list", path)
        .map_err(Error::into_input)?
        .into_iter()
        .filter(is_file)
        .collect())
}

/// The blob of each name, where there is one.
fn read_objects(
    repo: &Repo,
    names: impl Iterator<Item = Option<String>>,
) -> Result<Vec<Option<Vec<u8>>>> {
    let input: String = names
        .map(|name| name.unwrap_or_else(|| "-".into()) + "\n")
        .collect();
    let output = repo
        .call(&["cat-file", "--batch=%(objecttype) %(objectsize)"])
        .input(input)
        .run()?;
    let (mut rest, mut objects) = (output.as_slice(), Vec::new());
    while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
        let header = shown(&rest[..end]);
        rest = &rest[end + 1..];
        let found = header
            .split_once(' ')
            .and_then(|(kind, size)| Some((kind, size.parse::<usize>().ok()?)));
        objects.push(found.and_then(|(kind, size)| {
            let (bytes, later) = rest.split_at_checked(size)?;
            rest = later.get(1..).unwrap_or_default();
            (kind == "blob").then(|| bytes.to_vec())
        }));
    }
    Ok(objects)
}
