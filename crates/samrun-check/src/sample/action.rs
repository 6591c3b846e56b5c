//! The smallest steps that shape a repository.

use samrun_core::text::shell_quote;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Git(Vec<String>),
    /// Git may fail, as it does when it stops at a conflict.
    Attempt(Vec<String>),
    /// Git's output goes to a file.
    Save {
        args: Vec<String>,
        path: String,
    },
    Append {
        path: String,
        text: String,
    },
    /// A script that does nothing, and succeeds.
    Script(String),
    Folder(String),
    /// Goes to a new, empty folder.
    Enter(String),
}

fn owned(args: &[&str]) -> Vec<String> {
    args.iter().map(|&arg| arg.to_owned()).collect()
}

impl Action {
    pub fn git(args: &[&str]) -> Self {
        Self::Git(owned(args))
    }

    pub fn attempt(args: &[&str]) -> Self {
        Self::Attempt(owned(args))
    }

    pub fn save(args: &[&str], path: &str) -> Self {
        Self::Save {
            args: owned(args),
            path: path.to_owned(),
        }
    }

    pub fn append(path: &str, text: impl Into<String>) -> Self {
        Self::Append {
            path: path.to_owned(),
            text: text.into(),
        }
    }

    /// The same as a line of bash.
    pub fn shell(&self) -> String {
        let git = |args: &[String]| {
            let words: Vec<_> = args.iter().map(|arg| shell_quote(arg)).collect();
            format!("git {}", words.join(" "))
        };
        let in_folder = |path: &str, command: String| match path.rsplit_once('/') {
            Some((folder, _)) => format!("mkdir -p -- {} && {command}", shell_quote(folder)),
            None => command,
        };

        match self {
            Self::Git(args) => git(args),
            Self::Attempt(args) => format!("{} || true", git(args)),
            Self::Save { args, path } => {
                in_folder(path, format!("{} > {}", git(args), shell_quote(path)))
            }
            Self::Append { path, text } => {
                let lines: Vec<_> = text.lines().map(shell_quote).collect();
                let print = if lines.is_empty() {
                    ":".to_owned()
                } else {
                    format!(r"printf '%s\n' {}", lines.join(" "))
                };
                in_folder(path, format!("{print} >> {}", shell_quote(path)))
            }
            Self::Script(path) => {
                let file = shell_quote(path);
                in_folder(
                    path,
                    format!("echo '#!/bin/sh' > {file} && chmod +x {file}"),
                )
            }
            Self::Folder(path) => format!("mkdir -p -- {}", shell_quote(path)),
            Self::Enter(path) => format!("mkdir -p -- {0} && cd {0}", shell_quote(path)),
        }
    }
}
