//! A repository that starts as the user's and shares only its objects, which it reads and never
//! writes. Whatever a command does there to refs, the stash, the config or the hooks stays there.

use crate::git::config_entries;
use crate::repo::{Repo, as_path};
use samrun_core::Result;
use samrun_core::error::Cannot;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// The settings, or their beginnings, that describe the original's own layout.
const NOT_INHERITED: [&str; 10] = [
    "core.bare",
    "core.fsmonitor",
    "core.hookspath",
    "core.repositoryformatversion",
    "core.worktree",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "extensions.worktreeconfig",
    "include.",
    "includeif.",
];

const OWN_SETTINGS: &str = "[core]\n\trepositoryformatversion = 1\n\tbare = false\n\
                            [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

/// Makes `git_dir` a git directory with the original's refs and settings. HEAD is left unborn.
pub(crate) fn create(original: &Repo, git_dir: &Path) -> Result<()> {
    let write = |name: &Path, bytes: &[u8]| {
        let file = git_dir.join(name);
        fs::create_dir_all(file.with_file_name(""))
            .and_then(|()| fs::write(&file, bytes))
            .cannot("write", &file)
    };

    borrow_objects(original, git_dir)?;
    write("config".as_ref(), &inherited_config(original)?)?;

    let format = "--format=%(objectname) %(refname) %(symref)";
    let refs = original.call(&["for-each-ref", format]).run()?;
    let mut packed = Vec::new();
    for line in refs.split(|&byte| byte == b'\n') {
        match line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [_, b"refs/stash", _] => {}
            [id, name, b""] => packed.extend([id, b" ", name, b"\n"].concat()),
            [_, name, target] => write(as_path(name), &[b"ref: ", target, b"\n"].concat())?,
            _ => {}
        }
    }
    write("packed-refs".as_ref(), &packed)?;

    let copied = [
        (&original.common_dir, "shallow"),
        (&original.common_dir, "info/attributes"),
        (&original.common_dir, "info/exclude"),
        (&original.common_dir, "info/grafts"),
        (&original.git_dir, "info/sparse-checkout"),
        (&original.common_dir, "git-crypt"),
    ];
    for folder in ["info", "refs/heads", "refs/tags"] {
        fs::create_dir_all(git_dir.join(folder)).cannot("create", git_dir.join(folder))?;
    }
    for (dir, name) in copied {
        if let Ok(from) = dir.join(name).canonicalize() {
            copy_tree(&from, &git_dir.join(name)).cannot("copy", &from)?;
        }
    }
    write("HEAD".as_ref(), b"ref: refs/heads/unborn\n")
}

/// Lets `git_dir` read the original's objects.
///
/// Within the original's git directory it also gets a relative path, which survives a move of both.
/// That cannot stand alone: aider's git library resolves it against the current folder.
pub(crate) fn borrow_objects(original: &Repo, git_dir: &Path) -> Result<()> {
    let (own, objects) = (git_dir.join("objects"), original.common_dir.join("objects"));
    let mut alternates = objects.clone().into_os_string();
    if git_dir.starts_with(&original.common_dir) {
        alternates.push("\n");
        alternates.push(relative(&own, &objects));
    }

    let file = own.join("info/alternates");
    fs::create_dir_all(own.join("info"))
        .and_then(|()| fs::write(&file, alternates.as_bytes()))
        .cannot("write", &file)
}

/// Fills the empty work tree and the index of `private`. The original does it, since its git
/// directory has what filters such as LFS need.
pub(crate) fn check_out(original: &Repo, private: &Repo, tree: &str) -> Result<()> {
    let read = original
        .git
        .call(&private.top, &["read-tree", "--reset", "-u", tree]);
    read.env("GIT_DIR", &original.git_dir)
        .env("GIT_WORK_TREE", &private.top)
        .index(&private.git_dir.join("index"))
        .run()
        .map(drop)
}

/// The repository's own settings as one file, since a relative include would lead nowhere.
fn inherited_config(original: &Repo) -> Result<Vec<u8>> {
    let files = [
        original.common_dir.join("config"),
        original.git_dir.join("config.worktree"),
    ];

    let mut config = Vec::new();
    for file in files.iter().filter(|file| file.exists()) {
        let list = original.call(&["config", "-z", "--list", "--includes", "--file"]);
        for (key, value) in config_entries(&list.arg(file).run()?) {
            if NOT_INHERITED
                .iter()
                .any(|lead| key.starts_with(lead.as_bytes()))
            {
                continue;
            }

            let value = value.unwrap_or(b"true");
            let is_url = key.starts_with(b"remote.") && key.ends_with(b"url");
            if is_url && (value.starts_with(b"./") || value.starts_with(b"../")) {
                let url = original.top.join(as_path(value));
                config.extend(setting(key, url.as_os_str().as_bytes()));
            } else {
                config.extend(setting(key, value));
            }
        }
    }
    config.extend(OWN_SETTINGS.as_bytes());
    Ok(config)
}

/// The lines of a config file that set one key.
fn setting(key: &[u8], value: &[u8]) -> Vec<u8> {
    let is_dot = |byte: &u8| *byte == b'.';
    let first = key.iter().position(is_dot).unwrap_or_default();
    let last = key.iter().rposition(is_dot).unwrap_or_default();

    let mut lines = [b"[", &key[..first]].concat();
    if first < last {
        lines.push(b' ');
        lines.extend(quoted(&key[first + 1..last]));
    }
    lines.extend([b"]\n\t", &key[last + 1..], b" = ", &quoted(value), b"\n"].concat());
    lines
}

fn quoted(text: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted
}

/// The way from the folder `from` to `to`.
pub(crate) fn relative(from: &Path, to: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for ancestor in from.ancestors() {
        if let Ok(rest) = to.strip_prefix(ancestor) {
            return way.join(rest);
        }
        way.push("..");
    }
    to.to_owned()
}

/// Copies a file, or a folder with its files and links.
pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    } else if kind.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}
