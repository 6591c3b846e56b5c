//! Values for files and folders.

use super::values::Values;
use super::{Guess, names};
use crate::grammar::Kind;
use crate::sample::{self, Content, Need};

impl Values {
    pub(super) fn sample_path(&mut self, kind: Kind, name: &str) -> String {
        let is_folder = names::kind(name) == Some(Kind::Folder);
        match kind {
            Kind::File if is_folder => sample::FOLDER.into(),
            Kind::File if name.starts_with('*') && !name.contains(' ') => name.into(),
            Kind::File => self.next(kind, &sample::FILES).into(),
            Kind::Untracked => self
                .next(kind, &[sample::UNTRACKED, "untracked-2.txt"])
                .into(),
            Kind::Conflicted => sample::CONFLICTED.into(),
            Kind::Folder => sample::FOLDER.into(),
            Kind::Input(content) => content.file_name().into(),
            Kind::Clone => ".".into(),
            Kind::GitDir => ".git".into(),
            Kind::Worktree | Kind::LockedWorktree | Kind::ChangedWorktree => {
                "../sample-worktree".into()
            }
            Kind::Submodule => "sample-module".into(),
            _ => {
                let stem = self.next(Kind::NewPath, &["new-path", "new-path-2", "new-path-3"]);
                match name.rsplit_once('.') {
                    Some((_, extension)) if names::slug(extension) == extension => {
                        format!("{stem}.{extension}")
                    }
                    _ => stem.into(),
                }
            }
        }
    }

    /// Brings a path that would leave the workspace into the current folder.
    pub(super) fn inside(&mut self, path: &str) -> String {
        let climbs = path.split('/').filter(|part| *part == "..").count();
        let is_outside = path.starts_with(['/', '~']) && path != "/dev/null" || climbs > 1;
        if !is_outside {
            return path.to_owned();
        }

        let parts = path
            .split('/')
            .filter(|part| !part.starts_with('~') && !["", ".."].contains(part));
        let moved = format!("./{}", parts.collect::<Vec<_>>().join("/"));
        self.bind(path, &moved);
        moved
    }

    pub(super) fn path(&mut self, kind: Kind, text: &str) -> String {
        if kind == Kind::GitDir
            && let Some(work_tree) = text.trim_end_matches('/').strip_suffix("/.git")
        {
            return format!("{}/.git", self.value(Kind::Clone, work_tree));
        }
        // The grammar cannot know that `<dir>/` is a folder.
        if let Some(folder) = text
            .strip_suffix('/')
            .filter(|folder| self.holes.whole(folder).is_some())
        {
            let kind = if kind == Kind::NewPath {
                kind
            } else {
                Kind::Folder
            };
            return format!("{}/", self.value(kind, folder));
        }

        let filled = self.fill(text);
        // Each `-C` starts from the one before, so none may climb.
        let path = match kind {
            Kind::Clone if filled.contains("..") => self.inside(&format!("../../{filled}")),
            _ => self.inside(&filled),
        };
        if let Some(need) = need(kind, &path) {
            self.need(need);
        }
        if kind == Kind::ChangedWorktree {
            self.need(Need::Untracked(format!("{path}/{}", sample::UNTRACKED)));
        }

        // Most verbs match a glob themselves, but `mv` leaves that to the shell.
        match instance(&path) {
            Some(file) if self.reading.guess == Guess::Contrary => file,
            _ => path,
        }
    }
}

fn need(kind: Kind, path: &str) -> Option<Need> {
    let path = instance(path)?;
    let is_there = sample::FILES.contains(&path.as_str())
        || [sample::FOLDER, sample::UNTRACKED, sample::CONFLICTED].contains(&path.as_str());
    if is_there {
        return None;
    }

    let is_folder =
        path.ends_with('/') || names::kind(&path) == Some(Kind::Folder) && !path.contains('.');
    let within = |path: &str| format!("{}/sample.txt", path.trim_end_matches('/'));
    Some(match kind {
        Kind::File | Kind::Conflicted | Kind::Folder if path.starts_with("../") => {
            if kind == Kind::Folder {
                Need::Folder(path)
            } else {
                Need::Untracked(path)
            }
        }
        Kind::Folder => Need::File(within(&path)),
        Kind::File | Kind::Conflicted if is_folder => Need::File(within(&path)),
        Kind::File | Kind::Conflicted => Need::File(path),
        Kind::Untracked if is_folder => Need::Untracked(within(&path)),
        Kind::Untracked => Need::Untracked(path),
        Kind::Input(content) => Need::Input { path, content },
        Kind::Clone => Need::Clone { path, bare: false },
        Kind::GitDir => Need::Clone { path, bare: true },
        Kind::Worktree | Kind::ChangedWorktree => Need::Worktree {
            path,
            locked: false,
        },
        Kind::LockedWorktree => Need::Worktree { path, locked: true },
        Kind::Submodule => Need::Submodule(path.trim_end_matches('/').to_owned()),
        _ => Need::NoPath(path),
    })
}

/// A path that the pathspec matches, unless it needs none or lies in git's own folder.
fn instance(pathspec: &str) -> Option<String> {
    let path = pathspec.trim_start_matches("./");
    let is_everything = path.chars().all(|ch| "*./".contains(ch));
    if is_everything
        || path.starts_with([':', '-'])
        || path == ".git"
        || path.starts_with(".git/")
        || path == "/dev/null"
    {
        return None;
    }

    let path = path
        .replace("\\*", "*")
        .replace("**/", "")
        .replace('*', "sample")
        .replace('?', "x");
    Some(path)
}

/// A bundle stands where a repository can.
pub(super) fn bundle_kind(name: &str) -> Option<Kind> {
    name.contains("bundle")
        .then_some(Kind::Input(Content::Bundle))
}
