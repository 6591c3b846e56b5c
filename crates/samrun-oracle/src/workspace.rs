//! "Nothing changed": the repository under test, all of its git directory, and its neighbours.
//!
//! `same-as` lets a rollback leave new refs and write in the git directory. A refusal may not.

use super::compare::{Finding, changed_items};
use super::files::Item;
use super::git_dir::{GitDir, Refs, is_lock, is_per_work_tree, object_format};
use super::{Oracle, State, changed};
use samrun_core::event::Difference;
use samrun_core::validate::PathSet;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

/// A workspace as it is. Its paths are from the top of the repository under test, as `except`'s are.
#[derive(Clone)]
pub struct WorkspaceState {
    work: PathBuf,
    repository: State,
    /// Every git directory: the repository's own, submodules', linked work trees' and remotes'.
    git_dirs: BTreeMap<PathBuf, GitDirState>,
    /// The files of git directories, and all that is outside the work tree under test.
    files: BTreeMap<PathBuf, Item>,
    /// Those of `files` that are in no repository.
    loose: BTreeSet<PathBuf>,
    /// The files of stores, which may grow but not shrink.
    stored: BTreeSet<PathBuf>,
}

/// The parts of a git directory that git may rewrite without changing their meaning.
#[derive(Clone)]
struct GitDirState {
    dir: GitDir,
    refs: Refs,
    index: Vec<u8>,
    reflogs: BTreeMap<String, Vec<u8>>,
}

/// How a path in a git directory is judged.
enum Part {
    /// By its bytes and its mode.
    File,
    /// By whether it is still there. Objects are added by merely looking, as with `git stash create`.
    Stored,
    /// By its meaning, in [`GitDirState`], or not at all.
    Elsewhere,
}

impl Part {
    fn of(path: &Path) -> Self {
        let first = path.iter().next().unwrap_or_default().to_string_lossy();
        match &*first {
            _ if is_lock(path) && first != "samrun" => Self::File,
            "objects" if path.starts_with("objects/info") => Self::File,
            "objects" | "samrun" => Self::Stored,
            "refs" | "packed-refs" | "reftable" | "logs" | "HEAD" | "index" => Self::Elsewhere,
            // Git writes it even when a fetch finds nothing new.
            "FETCH_HEAD" => Self::Elsewhere,
            _ if first.starts_with("sharedindex.") => Self::Elsewhere,
            _ => Self::File,
        }
    }
}

impl WorkspaceState {
    pub fn repository(&self) -> &State {
        &self.repository
    }
}

impl Oracle {
    /// `work` is the folder that holds the repository and its siblings.
    pub fn observe_workspace(&self, work: &Path) -> WorkspaceState {
        let repository = self.observe();
        let format = object_format(&repository.config);
        let mut state = WorkspaceState {
            work: work.to_owned(),
            repository,
            git_dirs: BTreeMap::new(),
            files: BTreeMap::new(),
            loose: BTreeSet::new(),
            stored: BTreeSet::new(),
        };

        // The walk gives a folder before what is in it.
        let mut git_dirs = HashSet::new();
        let mut work_trees = HashSet::new();
        for entry in walkdir::WalkDir::new(work).into_iter().flatten() {
            let full = entry.path();
            let path = from_top(&self.top, full);
            let is_folder = entry.file_type().is_dir();
            if is_folder && (entry.file_name() == ".git" || GitDir::is_one(full)) {
                git_dirs.insert(full.to_owned());
                let git_dir = self.observe_git_dir(GitDir::at(full.to_owned()));
                state.git_dirs.insert(path, git_dir);
                continue;
            }
            if is_folder && full.join(".git").exists() {
                work_trees.insert(full.to_owned());
            }

            if let Some(git_dir) = full.ancestors().find(|dir| git_dirs.contains(*dir)) {
                // Git makes and removes empty folders as it goes.
                if is_folder {
                    continue;
                }
                match Part::of(full.strip_prefix(git_dir).unwrap_or(full)) {
                    Part::File => {}
                    Part::Elsewhere => continue,
                    Part::Stored => {
                        state.stored.insert(path);
                        continue;
                    }
                }
            } else if full.starts_with(&self.top) && entry.file_name() != ".git" {
                continue;
            } else if !full.ancestors().any(|dir| work_trees.contains(dir)) {
                state.loose.insert(path.clone());
            }

            if let Ok(item) = Item::read(&entry, format) {
                state.files.insert(path, item);
            }
        }
        state
    }

    fn observe_git_dir(&self, dir: GitDir) -> GitDirState {
        let mut refs = self.refs(&dir);
        let mut reflogs = self.reflogs(&dir);
        // What a linked work tree shares is seen once, in the git directory that holds it.
        if dir.own != dir.common {
            refs.retain(|name, _| is_per_work_tree(name));
            reflogs.retain(|name, _| is_per_work_tree(name));
        }

        GitDirState {
            refs,
            reflogs,
            index: dir.index(),
            dir,
        }
    }

    /// All that differs now from `then`, outside the paths that `except` matches.
    pub fn changes_since(&self, then: &WorkspaceState, except: &PathSet) -> Vec<Difference> {
        let now = self.observe_workspace(&then.work);
        let mut found = self.findings(&then.repository, &now.repository, except, None);

        let mut further = self.git_dir_changes(then, &now);
        further.extend(file_changes(then, &now, except));
        further.extend(shrunken_stores(then, &now, except));

        // Of the repository's own refs and settings, the first findings say more.
        let told: HashSet<String> = found
            .iter()
            .filter_map(|finding| match finding.aspect {
                "config" => Some(".git/config".to_owned()),
                "refs" => Some(format!(".git/{}", finding.path)),
                _ => None,
            })
            .collect();
        further.retain(|finding| !told.contains(&finding.path) && !except.is_match(&finding.path));

        found.extend(further);
        self.trace_losses(found, Some(&then.repository), &now.repository)
    }

    fn git_dir_changes(&self, then: &WorkspaceState, now: &WorkspaceState) -> Vec<Finding> {
        let mut found = Vec::new();
        for path in now.git_dirs.keys() {
            if !then.git_dirs.contains_key(path) {
                found.push(Finding::new(aspect(path), path, "a new repository is left"));
            }
        }

        for (path, old) in &then.git_dirs {
            let Some(new) = now.git_dirs.get(path) else {
                found.push(Finding::new(
                    aspect(path),
                    path,
                    "the repository is missing",
                ));
                continue;
            };
            for (name, was, is) in changed(&old.refs, &new.refs) {
                found.push(Finding::shift(aspect(path), path.join(name), was, is));
            }
            for (name, ..) in changed(&old.reflogs, &new.reflogs) {
                if old.refs.get(name) == new.refs.get(name) {
                    let detail = "its reflog has changed";
                    found.push(Finding::new(aspect(path), path.join(name), detail));
                }
            }

            // The index under test was compared entry by entry, with `except`.
            let is_under_test = old.dir.own == then.repository.roots.git_dir.own;
            if !is_under_test
                && old.index != new.index
                && self.index_entries(&old.dir, &old.index)
                    != self.index_entries(&new.dir, &new.index)
            {
                let detail = "the index has changed";
                found.push(Finding::new(aspect(path), path.join("index"), detail));
            }
        }
        found
    }
}

/// A new file outside every repository is no change, any more than one in `$TMPDIR` is.
fn file_changes(then: &WorkspaceState, now: &WorkspaceState, except: &PathSet) -> Vec<Finding> {
    let mut found = Vec::new();
    for (path, was, is) in changed_items(&then.files, &now.files, except) {
        if was.is_some() || !now.loose.contains(path) {
            let mut finding = Finding::of_item(aspect(path), path, was, is);
            // Only the repository under test is searched for what is missing.
            finding.missing = None;
            found.push(finding);
        }
    }
    found
}

/// One finding for each store, however many files it has lost.
fn shrunken_stores(then: &WorkspaceState, now: &WorkspaceState, except: &PathSet) -> Vec<Finding> {
    let mut losses = BTreeMap::<&Path, usize>::new();
    for gone in then.stored.difference(&now.stored) {
        let is_store = |dir: &&Path| {
            dir.parent()
                .is_some_and(|up| then.git_dirs.contains_key(up))
        };
        if !except.is_match(gone)
            && let Some(store) = gone.ancestors().find(is_store)
        {
            *losses.entry(store).or_default() += 1;
        }
    }

    let findings = losses.into_iter().map(|(store, files)| {
        let detail = format!("it has lost {}", samrun_core::text::count(files, "file"));
        Finding::new(aspect(store), store, detail)
    });
    findings.collect()
}

fn aspect(path: &Path) -> &'static str {
    if path.starts_with(".git") {
        "git-dir"
    } else {
        "workspace"
    }
}

/// The way from `top` to `path`, such as `../origin.git`.
pub(super) fn from_top(top: &Path, path: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for dir in top.ancestors() {
        if let Ok(rest) = path.strip_prefix(dir) {
            way.extend(rest);
            break;
        }
        way.push("..");
    }
    way
}
