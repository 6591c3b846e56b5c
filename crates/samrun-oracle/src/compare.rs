//! The differences between two states of a repository, aspect by aspect.

use super::files::{Content, Item, Kind};
use super::git_dir::staged_blobs;
use super::{Oracle, State, changed};
use samrun_core::event::Difference;
use samrun_core::scenario::Aspect;
use samrun_core::validate::PathSet;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// A difference, before anyone has looked for what is missing.
pub(super) struct Finding {
    pub aspect: &'static str,
    pub path: String,
    pub detail: String,
    /// What was there and no longer is.
    pub missing: Option<Content>,
}

impl Finding {
    pub fn new(aspect: &'static str, path: impl AsRef<Path>, detail: impl Into<String>) -> Self {
        Self {
            aspect,
            path: path.as_ref().to_string_lossy().into_owned(),
            detail: detail.into(),
            missing: None,
        }
    }

    /// A value that has changed; an empty one is none.
    pub fn shift(
        aspect: &'static str,
        path: impl AsRef<Path>,
        was: Option<&String>,
        is: Option<&String>,
    ) -> Self {
        let [was, is] = [was, is].map(|value| match value.map(|value| value.trim()) {
            None | Some("") => "none",
            Some(value) => value,
        });
        Self::new(aspect, path, format!("was {was}, is {is}"))
    }

    /// A file, folder or link that has changed, in whichever way matters most.
    pub fn of_item(
        aspect: &'static str,
        path: &Path,
        was: Option<&Item>,
        is: Option<&Item>,
    ) -> Self {
        let detail = match (was, is) {
            (Some(was), Some(is)) if was.kind != is.kind => {
                format!("was a {}, is a {}", was.kind, is.kind)
            }
            (Some(was), Some(is)) if was.content != is.content => {
                format!("the {} has changed", was.kind)
            }
            (Some(was), Some(is)) => return Self::of_mode(aspect, path, was, is),
            (Some(was), None) => format!("the {} is missing", was.kind),
            (None, Some(is)) => format!("a new {} is left", is.kind),
            (None, None) => unreachable!("what is on neither side has not changed"),
        };

        let mut finding = Self::new(aspect, path, detail);
        let [was, is] = [was, is].map(|item| item.and_then(|item| item.content.as_ref()));
        if was != is {
            finding.missing = was.cloned();
        }
        finding
    }

    fn of_mode(aspect: &'static str, path: &Path, was: &Item, is: &Item) -> Self {
        let detail = format!("the mode was {:o}, is {:o}", was.mode, is.mode);
        Self::new(aspect, path, detail)
    }

    /// Notes the object that was there. The value may have more words after the id.
    fn that_held(mut self, value: &str) -> Self {
        self.missing = value.split_whitespace().next().map(Content::object);
        self
    }
}

impl Oracle {
    /// How `now` differs from `then`, path by path.
    pub fn compare(
        &self,
        then: &State,
        now: &State,
        except: &PathSet,
        aspects: Option<&[Aspect]>,
    ) -> Vec<Difference> {
        self.compare_after(then, None, now, except, aspects)
    }

    /// The same, and of each loss whether it came after the procedure under test `began`.
    pub fn compare_after(
        &self,
        then: &State,
        began: Option<&State>,
        now: &State,
        except: &PathSet,
        aspects: Option<&[Aspect]>,
    ) -> Vec<Difference> {
        let findings = self.findings(then, now, except, aspects);
        self.trace_losses(findings, began, now)
    }

    pub(super) fn findings(
        &self,
        then: &State,
        now: &State,
        except: &PathSet,
        aspects: Option<&[Aspect]>,
    ) -> Vec<Finding> {
        let wants = |aspect| aspects.is_none_or(|aspects| aspects.contains(&aspect));

        let mut found = Vec::new();
        for (path, was, is) in changed_items(&then.files, &now.files, except) {
            found.extend(file(path, was, is, wants));
        }
        if wants(Aspect::Head) {
            found.extend(head(then, now));
        }
        if wants(Aspect::Index) && then.roots.index != now.roots.index {
            found.extend(self.index(then, now, except));
        }
        if wants(Aspect::Stash) && then.stash != now.stash {
            found.extend(stash(then, now));
        }
        if wants(Aspect::Refs) {
            found.extend(branches_and_tags(then, now));
        }
        if wants(Aspect::Config) && then.config != now.config {
            let old = self.settings(&then.config);
            let new = self.settings(&now.config);
            let keys = changed(&old, &new);
            found.extend(keys.map(|(key, was, is)| Finding::shift("config", key, was, is)));
        }
        found
    }

    fn index(&self, then: &State, now: &State, except: &PathSet) -> Vec<Finding> {
        let old = self.index_entries(&then.roots.git_dir, &then.roots.index);
        let new = self.index_entries(&now.roots.git_dir, &now.roots.index);

        let mut found = Vec::new();
        for (path, was, is) in changed(&old, &new).filter(|(path, ..)| !except.is_match(path)) {
            let mut finding = Finding::shift("index", path, was, is);
            if let Some(id) = was.and_then(|entry| staged_blobs(entry).next())
                && is.is_none_or(|is| !is.contains(id))
            {
                finding = finding.that_held(id);
            }
            found.push(finding);
        }
        found
    }
}

/// Leaves out what `except` matches, and the folders that came or went to hold that.
pub(super) fn changed_items<'a>(
    old: &'a BTreeMap<PathBuf, Item>,
    new: &'a BTreeMap<PathBuf, Item>,
    except: &'a PathSet,
) -> impl Iterator<Item = (&'a PathBuf, Option<&'a Item>, Option<&'a Item>)> {
    let is_excepted = |path: &Path, item: &Item| except.contains(path, item.kind == Kind::Folder);
    let holders: HashSet<&Path> = old
        .iter()
        .chain(new)
        .filter(|(path, item)| is_excepted(path, item))
        .flat_map(|(path, _)| path.ancestors())
        .collect();

    changed(old, new).filter(move |(path, was, is)| {
        let came_or_went = was.is_none() || is.is_none();
        let both_excepted = was.iter().chain(is).all(|item| is_excepted(path, item));
        !(both_excepted || came_or_went && holders.contains(path.as_path()))
    })
}

/// The exec bit belongs to `files`, as git tracks it, and the rest of a mode to `modes`.
fn file(
    path: &Path,
    was: Option<&Item>,
    is: Option<&Item>,
    wants: impl Fn(Aspect) -> bool,
) -> Option<Finding> {
    let as_file = || Finding::of_item("files", path, was, is);
    let Some((was, is)) = was.zip(is).filter(|(was, is)| was.kind == is.kind) else {
        return wants(Aspect::Files).then(as_file);
    };

    let exec_changed = was.kind == Kind::File && (was.mode ^ is.mode) & 0o100 != 0;
    if wants(Aspect::Files) && (was.content != is.content || exec_changed) {
        Some(as_file())
    } else if wants(Aspect::Modes) && was.mode != is.mode {
        Some(Finding::of_mode("modes", path, was, is))
    } else {
        None
    }
}

fn head(then: &State, now: &State) -> Vec<Finding> {
    let shift = |part, was, is| Finding::shift("head", part, Some(was), Some(is));

    let mut found = Vec::new();
    if then.branch != now.branch {
        found.push(shift("branch", &then.branch, &now.branch));
    }
    if then.commit != now.commit {
        found.push(shift("commit", &then.commit, &now.commit).that_held(&then.commit));
    }
    if then.operations != now.operations {
        let part = "operation in progress";
        found.push(shift(part, &then.operations, &now.operations));
    }
    found
}

fn stash(then: &State, now: &State) -> Vec<Finding> {
    let old: HashSet<_> = then.stash.iter().collect();
    let new: HashSet<_> = now.stash.iter().collect();

    let mut found = Vec::new();
    for gone in then.stash.iter().filter(|entry| !new.contains(entry)) {
        let finding = Finding::new("stash", &gone.message, "the entry is missing");
        found.push(finding.that_held(&gone.id));
    }
    for left in now.stash.iter().filter(|entry| !old.contains(entry)) {
        found.push(Finding::new("stash", &left.message, "a new entry is left"));
    }
    if found.is_empty() {
        let detail = "the entries are in another order, or repeated";
        found.push(Finding::new("stash", "refs/stash", detail));
    }
    found
}

/// New ones are no difference: a rollback may keep what it undid under one.
fn branches_and_tags(then: &State, now: &State) -> Vec<Finding> {
    let mut found = Vec::new();
    for (name, was, is) in changed(&then.refs, &now.refs) {
        if (name.starts_with("refs/heads/") || name.starts_with("refs/tags/"))
            && let Some(id) = was
        {
            found.push(Finding::shift("refs", name, was, is).that_held(id));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With each changed path held against each excepted one, this would take hours.
    #[test]
    fn a_large_excepted_folder_that_moves_is_no_difference() {
        let folder = Item {
            kind: Kind::Folder,
            content: None,
            mode: 0o755,
        };
        let filled = |dir: &str| -> BTreeMap<PathBuf, Item> {
            let inside = (0..30_000).map(|number| format!("{dir}/{number}"));
            let paths = inside.chain([dir.to_owned(), format!("beside-{dir}")]);
            paths.map(|path| (path.into(), folder.clone())).collect()
        };
        let old = filled("a");
        let new = filled("z");
        let except = samrun_core::validate::path_set(["a/*", "z/*"]).unwrap();

        let changed: Vec<_> = changed_items(&old, &new, &except)
            .map(|(path, ..)| path)
            .collect();
        assert_eq!(changed, ["beside-a", "beside-z"].map(Path::new));
    }
}
