//! What a command names that the sample repository lacks, and how each is made.

use super::{AHEAD, Action, DEPTH, ORIGIN, ORIGIN_DIR, TOOL, WORK};

/// What a file, or standard input, must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    /// A mail with a patch that applies to HEAD.
    Patch,
    /// A patch that HEAD has already.
    AppliedPatch,
    Bundle,
    Tar,
    Pack,
    PackIndex,
    BisectLog,
    Ids,
    Paths,
    Empty,
    /// Answers to an interactive command.
    Answers(&'static str),
}

impl Content {
    /// # Panics
    ///
    /// On a mistake in the grammar's tables.
    pub fn named(name: &str) -> Self {
        match name {
            "patch" => Self::Patch,
            "applied-patch" => Self::AppliedPatch,
            "bundle" => Self::Bundle,
            "tar" => Self::Tar,
            "pack" => Self::Pack,
            "index" => Self::PackIndex,
            "bisect-log" => Self::BisectLog,
            "ids" => Self::Ids,
            "paths" | "path-list" => Self::Paths,
            "empty" => Self::Empty,
            "yes" => Self::Answers("y\nq\n"),
            "quit" => Self::Answers("q\n"),
            "first" => Self::Answers("1\n"),
            "enter" => Self::Answers("\n"),
            _ => panic!("the grammar names an unknown kind, `{name}`"),
        }
    }

    /// A name for such a file.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Patch | Self::AppliedPatch => "sample.patch",
            Self::Bundle => "sample.bundle",
            Self::Tar => "sample.tar",
            Self::Pack | Self::PackIndex => "sample.pack",
            _ => "input.txt",
        }
    }

    fn actions(self, path: &str) -> Vec<Action> {
        let save = |args: &[&str]| vec![Action::save(args, path)];
        match self {
            Self::Patch => save(&["format-patch", "-1", "--stdout", AHEAD]),
            Self::AppliedPatch => save(&["format-patch", "-1", "--stdout"]),
            Self::Tar => save(&["archive", "HEAD"]),
            Self::Ids => save(&["rev-parse", "HEAD"]),
            Self::Bundle => save(&[ORIGIN_DIR, "bundle", "create", "-", "--all"]),
            Self::Pack | Self::PackIndex => {
                let stem = path.trim_end_matches(".pack").trim_end_matches(".idx");
                let pack = if self == Self::Pack {
                    format!("{stem}.pack")
                } else {
                    format!("{path}.pack")
                };
                let index = if self == Self::Pack {
                    format!("{stem}.idx")
                } else {
                    path.to_owned()
                };
                vec![
                    Action::save(&["pack-objects", "-q", "--all", "--stdout"], &pack),
                    Action::git(&["index-pack", "-o", &index, &pack]),
                ]
            }
            Self::BisectLog => vec![Action::append(path, "git bisect start\n")],
            Self::Paths => vec![Action::append(path, "sample.txt\n")],
            Self::Empty => vec![Action::append(path, "")],
            Self::Answers(text) => vec![Action::append(path, text)],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// A tracked file, with changes unless the state is clean.
    File(String),
    /// What each `File` holds.
    Text(String),
    /// This many more commits.
    Commits(usize),
    /// HEAD is on a branch other than main.
    OffMain,
    /// The command makes this, so it must not be there.
    NoBranch(String),
    NoTag(String),
    NoRemote(String),
    NoPath(String),
    Remote(String),
    Branch {
        name: String,
        at: &'static str,
    },
    /// Any other ref, by its full name.
    Ref {
        name: String,
        at: &'static str,
    },
    SymbolicRef(String),
    /// A ref of the remote, by its full name.
    RemoteRef(String),
    /// This URL leads to the sample's remote.
    Url(String),
    Clone {
        path: String,
        bare: bool,
    },
    Untracked(String),
    Folder(String),
    Input {
        path: String,
        content: Content,
    },
    Script(String),
    Worktree {
        path: String,
        locked: bool,
    },
    Submodule(String),
    Config {
        key: String,
        value: String,
        scope: Vec<String>,
    },
    Note(String),
    Replacement(String),
    /// One git command, which is all that the need takes.
    Ran(&'static [&'static str]),
}

impl Need {
    /// # Panics
    ///
    /// On a mistake in the grammar's tables.
    pub fn named(name: &str) -> Vec<Self> {
        let set = |key: &str, value: &str| Self::config(&key.replace("TOOL", TOOL), value);
        match name {
            "tool" => vec![
                set("merge.tool", TOOL),
                set("mergetool.TOOL.cmd", r#"cat "$LOCAL" > "$MERGED""#),
                set("mergetool.TOOL.trustExitCode", "true"),
                set("difftool.TOOL.cmd", "true"),
                set("difftool.prompt", "false"),
            ],
            "manual" => vec![set("man.viewer", TOOL), set("man.TOOL.cmd", "true")],
            "submodule" => vec![Self::Submodule("sample-module".into())],
            "sparse" => vec![Self::Ran(&["sparse-checkout", "set", "sample"])],
            "shallow" => vec![Self::Ran(&["fetch", "-q", "--depth=1", "origin"])],
            "global" => vec![Self::Ran(&["config", "--global", "sample.key", "true"])],
            "registered" => vec![Self::Ran(&["maintenance", "register"])],
            _ => panic!("the grammar names an unknown need, `{name}`"),
        }
    }

    pub fn config(key: &str, value: &str) -> Self {
        Self::Config {
            key: key.to_owned(),
            value: value.to_owned(),
            scope: Vec::new(),
        }
    }

    /// Sorts needs so that each finds what it builds on.
    pub fn rank(&self) -> u8 {
        match self {
            Self::File(_) | Self::Commits(_) => 0,
            Self::OffMain => 1,
            Self::NoBranch(_) | Self::NoTag(_) | Self::NoRemote(_) | Self::NoPath(_) => 2,
            Self::Remote(_) | Self::RemoteRef(_) => 3,
            _ => 4,
        }
    }

    /// What it is about. In a block, only the first need for a subject is met: from then on the
    /// subject is whatever the commands make of it.
    pub fn subject(&self) -> String {
        match self {
            Self::Branch { name, .. } | Self::NoBranch(name) => format!("ref {name}"),
            Self::NoTag(name) => format!("ref {name}"),
            Self::Ref { name, .. } => format!("ref {}", name.trim_start_matches("refs/tags/")),
            Self::Remote(name) | Self::NoRemote(name) => format!("remote {name}"),
            Self::Config { key, .. } => format!("key {key}"),
            Self::File(path)
            | Self::NoPath(path)
            | Self::Untracked(path)
            | Self::Folder(path)
            | Self::Script(path)
            | Self::Submodule(path)
            | Self::Clone { path, .. }
            | Self::Input { path, .. }
            | Self::Worktree { path, .. } => format!("path {}", path.trim_end_matches('/')),
            other => format!("{other:?}"),
        }
    }

    /// The name of what is made for it, as a command would write that.
    pub fn made_name(&self) -> Option<&str> {
        let name = match self {
            Self::Branch { name, .. }
            | Self::Ref { name, .. }
            | Self::Remote(name)
            | Self::RemoteRef(name) => name,
            Self::File(path)
            | Self::Untracked(path)
            | Self::Folder(path)
            | Self::Script(path)
            | Self::Submodule(path)
            | Self::Clone { path, .. }
            | Self::Input { path, .. }
            | Self::Worktree { path, .. } => path,
            _ => return None,
        };
        let folders = ["refs/heads/", "refs/tags/", "refs/remotes/"];
        Some(
            folders
                .iter()
                .find_map(|folder| name.strip_prefix(folder))
                .unwrap_or(name),
        )
    }

    /// The name of what the command itself makes.
    pub fn absent_name(&self) -> Option<&str> {
        match self {
            Self::NoBranch(name)
            | Self::NoTag(name)
            | Self::NoRemote(name)
            | Self::NoPath(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        let git = |args: &[&str]| vec![Action::git(args)];
        match self {
            Self::OffMain => vec![
                Action::git(&["checkout", "-q", "-b", "sample-current"]),
                Action::git(&["branch", "-q", "-f", "main", "origin/main"]),
            ],
            Self::NoBranch(name) if name == "main" => git(&["branch", "-m", "main", "sample-main"]),
            Self::NoRemote(name) if name == "origin" => git(&["remote", "remove", "origin"]),
            Self::NoPath(path) => match path.rsplit_once('/') {
                Some((folder, _)) if folder != ".." => vec![Action::Folder(folder.to_owned())],
                _ => Vec::new(),
            },
            Self::Remote(name) if name != "origin" => git(&["remote", "add", name, ORIGIN]),
            Self::Branch { name, at } if name != "main" => git(&["branch", "-f", name, at]),
            Self::Ref { name, at } => git(&["update-ref", name, at]),
            Self::SymbolicRef(name) => git(&["symbolic-ref", name, "refs/heads/main"]),
            Self::RemoteRef(name) => git(&[ORIGIN_DIR, "update-ref", name, AHEAD]),
            Self::Clone { path, bare: true } => git(&["clone", "-q", "--bare", ORIGIN, path]),
            Self::Clone { path, bare: false } => git(&["clone", "-q", ORIGIN, path]),
            Self::Untracked(path) => vec![Action::append(path, format!("{WORK}{path}.\n"))],
            Self::Folder(path) => vec![Action::Folder(path.clone())],
            Self::Input { path, content } => content.actions(path),
            Self::Script(path) => vec![Action::Script(path.clone())],
            Self::Worktree { path, locked } => {
                let lock = if *locked { "--lock" } else { "--checkout" };
                git(&["worktree", "add", "-q", "--detach", lock, path])
            }
            Self::Submodule(path) => vec![
                Action::git(&["submodule", "-q", "add", "./../origin.git", path]),
                Action::git(&["commit", "-q", "-m", "Add a submodule", ".gitmodules", path]),
            ],
            Self::Config { key, value, scope } => {
                let mut args = vec!["config"];
                args.extend(scope.iter().map(String::as_str));
                args.extend([key.as_str(), value]);
                git(&args)
            }
            Self::Note(commit) => git(&["notes", "add", "-f", "-m", "A note", commit]),
            Self::Replacement(commit) => git(&["replace", "--graft", commit]),
            Self::Ran(args) => git(args),
            // These hold already, or are met by `commit_files` or by the unit.
            _ => Vec::new(),
        }
    }
}

fn files(needs: &[Need]) -> impl Iterator<Item = &str> {
    needs.iter().filter_map(|need| match need {
        Need::File(path) => Some(path.as_str()),
        _ => None,
    })
}

/// Commits all the files at once, and leaves the rest of the index alone.
pub(super) fn commit_files(needs: &[Need]) -> Vec<Action> {
    let paths: Vec<_> = files(needs).collect();
    let text = needs.iter().find_map(|need| match need {
        Need::Text(text) => Some(text.as_str()),
        _ => None,
    });

    let mut actions: Vec<_> = paths
        .iter()
        .map(|path| Action::append(path, text.unwrap_or("sample\n")))
        .collect();
    if !paths.is_empty() {
        actions.push(Action::git(&[&["add", "-f", "--"], &paths[..]].concat()));
        let commit = ["commit", "-q", "-m", "Add files", "--"];
        actions.push(Action::git(&[&commit, &paths[..]].concat()));
    }

    let commits = needs.iter().filter_map(|need| match need {
        Need::Commits(count) => Some(*count),
        _ => None,
    });
    for number in 0..commits.max().unwrap_or(0).min(5 * DEPTH) {
        let message = format!("Go on {number}");
        actions.push(Action::git(&[
            "commit",
            "-q",
            "--allow-empty",
            "--only",
            "-m",
            &message,
        ]));
    }
    actions
}

pub(super) fn change_files(needs: &[Need]) -> impl Iterator<Item = Action> {
    files(needs).map(|path| Action::append(path, format!("{WORK}{path}.\n")))
}
