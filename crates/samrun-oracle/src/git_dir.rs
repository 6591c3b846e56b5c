//! Reads a git directory: its refs in either format, its index and its settings.

use super::files::ObjectFormat;
use super::{Oracle, answer, text};
use regex::bytes::Regex;
use samrun_sys::process::Spawn;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Starts the value of a symbolic ref.
pub(super) const SYMBOLIC: &str = "ref: ";

/// Ends the index entry of a path from `git add -N`.
const INTENT_TO_ADD: &str = "intent-to-add";
const SUBMODULE_MODE: &str = " 160000 ";

/// Each ref's object id or, after [`SYMBOLIC`], its target. HEAD is one of them.
pub(super) type Refs = BTreeMap<String, String>;

#[derive(Clone)]
pub(super) struct GitDir {
    /// Holds HEAD and the index.
    pub own: PathBuf,
    /// Holds what linked work trees share. In any other it is `own`.
    pub common: PathBuf,
}

impl GitDir {
    pub fn at(own: PathBuf) -> Self {
        let common = match read_line(&own.join("commondir")) {
            Some(path) => own.join(path),
            None => own.clone(),
        };
        Self { own, common }
    }

    pub fn of_work_tree(top: &Path) -> Self {
        let dot_git = top.join(".git");
        let pointer = read_line(&dot_git).unwrap_or_default();
        match pointer.strip_prefix("gitdir: ") {
            Some(path) => Self::at(top.join(path)),
            None if !dot_git.exists() && Self::is_one(top) => Self::at(top.to_owned()),
            None => Self::at(dot_git),
        }
    }

    /// Git's own test, more or less.
    pub fn is_one(dir: &Path) -> bool {
        let has = |name| dir.join(name).exists();
        has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
    }

    pub fn is_reftable(&self) -> bool {
        self.common.join("reftable").is_dir()
    }

    pub fn index(&self) -> Vec<u8> {
        read(&self.own.join("index"))
    }

    pub fn config(&self) -> Vec<u8> {
        let shared = read(&self.common.join("config"));
        let own = read(&self.own.join("config.worktree"));
        [shared, own].join(&b'\n')
    }

    /// Refs that are files are read from the disk, where one that is broken hides no other.
    fn refs_in_files(&self) -> Refs {
        let mut refs = Refs::new();
        let packed = read(&self.own.join("packed-refs"));
        for line in String::from_utf8_lossy(&packed).lines() {
            if let Some((id, name)) = line.split_once(' ')
                && id != "#"
            {
                refs.insert(name.to_owned(), id.to_owned());
            }
        }

        let loose = walkdir::WalkDir::new(self.own.join("refs")).into_iter();
        let loose = loose.flatten().map(walkdir::DirEntry::into_path);
        for file in loose.chain([self.own.join("HEAD")]) {
            if !is_lock(&file)
                && let Some(value) = read_line(&file)
                && let Ok(name) = file.strip_prefix(&self.own)
            {
                refs.insert(name.to_string_lossy().into_owned(), value);
            }
        }
        refs
    }
}

pub(super) fn object_format(config: &[u8]) -> ObjectFormat {
    static SHA256: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?im-u)^\s*objectformat\s*=\s*"?sha256"#).expect("it is a regex")
    });

    if SHA256.is_match(config) {
        ObjectFormat::Sha256
    } else {
        ObjectFormat::Sha1
    }
}

/// The object ids among the words of an index entry or of a ref's value.
pub(super) fn object_ids(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace();
    words.filter(|word| word.len() >= 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The content that an index entry holds. A submodule's entry holds none, nor does one of `git add -N`.
pub(super) fn staged_blobs(entry: &str) -> impl Iterator<Item = &str> {
    let has_content = !entry.contains(SUBMODULE_MODE) && !entry.ends_with(INTENT_TO_ADD);
    object_ids(entry).filter(move |_| has_content)
}

pub(super) fn is_per_work_tree(name: &str) -> bool {
    let own = ["refs/bisect/", "refs/worktree/", "refs/rewritten/"];
    !name.starts_with("refs/") || own.iter().any(|start| name.starts_with(start))
}

pub(super) fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "lock")
}

/// Only a plain file is opened: a named pipe would never answer.
fn read(file: &Path) -> Vec<u8> {
    if !file.is_file() {
        return Vec::new();
    }
    fs::read(file).unwrap_or_default()
}

pub(super) fn read_line(file: &Path) -> Option<String> {
    file.is_file()
        .then(|| String::from_utf8_lossy(&read(file)).trim_end().to_owned())
}

impl Oracle {
    pub(super) fn git_in(&self, dir: &GitDir, args: &[&str]) -> Spawn {
        let mut git = self.git(&dir.own, args);
        // Git would stop at a `core.worktree` that is gone, as that of a removed submodule is.
        git.env("GIT_DIR", &dir.own).env("GIT_WORK_TREE", &dir.own);
        git
    }

    /// Under reftable these include the root refs, such as `CHERRY_PICK_HEAD`, which are otherwise files.
    pub(super) fn refs(&self, dir: &GitDir) -> Refs {
        if !dir.is_reftable() {
            let mut refs = Refs::new();
            if dir.common != dir.own {
                refs = GitDir::at(dir.common.clone()).refs_in_files();
            }
            refs.extend(dir.refs_in_files());
            return refs;
        }

        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listed = text(self.git_in(dir, &["for-each-ref", "--include-root-refs", format]));
        let mut refs: Refs = listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();

        // Before the first commit it is not listed.
        refs.entry("HEAD".to_owned()).or_insert_with(|| {
            let branch = text(self.git_in(dir, &["symbolic-ref", "HEAD"]));
            format!("{SYMBOLIC}{branch}")
        });
        refs
    }

    /// Each ref's reflog, in a form that is good only for comparing.
    pub(super) fn reflogs(&self, dir: &GitDir) -> BTreeMap<String, Vec<u8>> {
        let mut reflogs = BTreeMap::<String, Vec<u8>>::new();
        if dir.is_reftable() {
            let log = ["log", "-g", "--no-show-signature", "--format=%gD %H %gs"];
            let listed = text(self.git_in(dir, &[&log[..], &["--all"]].concat()));
            for (name, entry) in listed.lines().filter_map(|line| line.split_once("@{")) {
                reflogs
                    .entry(name.into())
                    .or_default()
                    .extend(entry.bytes());
            }
            return reflogs;
        }

        let logs = dir.own.join("logs");
        for entry in walkdir::WalkDir::new(&logs).into_iter().flatten() {
            if entry.file_type().is_file()
                && let Ok(name) = entry.path().strip_prefix(&logs)
            {
                reflogs.insert(name.to_string_lossy().into_owned(), read(entry.path()));
            }
        }
        reflogs
    }

    /// What git makes of a saved index, to tell a real change from a refresh: `FLAG MODE ID STAGE`
    /// for each path, once for each stage.
    pub(super) fn index_entries(&self, dir: &GitDir, index: &[u8]) -> BTreeMap<PathBuf, String> {
        let unreadable = |cause| [(".git/index".into(), unreadable(index, cause))].into();
        let file = match self.write_scratch_file(index) {
            Ok(file) => file,
            Err(cause) => return unreadable(cause),
        };
        let ask = |args: &[&str]| {
            let mut git = self.git_in(dir, args);
            git.env("GIT_INDEX_FILE", &file);
            answer(git)
        };
        let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));

        let listed = match ask(&["ls-files", "-z", "--stage", "-v", "--full-name"]) {
            Ok(listed) => listed,
            Err(cause) => return unreadable(cause),
        };
        let mut entries = BTreeMap::<PathBuf, String>::new();
        for line in listed.split(|&byte| byte == 0) {
            if let Some(tab) = memchr::memchr(b'\t', line) {
                let facts = entries.entry(path(&line[tab + 1..])).or_default();
                facts.push_str(&String::from_utf8_lossy(&line[..tab]));
                facts.push(' ');
            }
        }

        // Only a diff tells the entries of `git add -N` from the rest, by leaving them out.
        let empty_tree = empty_tree(object_format(&dir.config()));
        let real = ["diff-index", "--cached", "--ita-invisible-in-index"];
        let real = ask(&[&real[..], &["-z", "--name-only", empty_tree]].concat());
        if let Ok(real) = real {
            let real: HashSet<_> = real.split(|&byte| byte == 0).collect();
            for (path, facts) in &mut entries {
                if !real.contains(path.as_os_str().as_bytes()) {
                    facts.push_str(INTENT_TO_ADD);
                }
            }
        }
        entries
    }

    /// What git makes of a saved configuration, to tell a real change from a rewrite.
    pub(super) fn settings(&self, config: &[u8]) -> BTreeMap<String, String> {
        let listed = self.write_scratch_file(config).and_then(|file| {
            let mut git = self.git(&self.scratch, &["config", "-z", "--list", "--file"]);
            git.arg(file);
            answer(git)
        });
        let listed = match listed {
            Ok(listed) => listed,
            Err(cause) => return [(".git/config".into(), unreadable(config, cause))].into(),
        };

        let mut settings = BTreeMap::<String, String>::new();
        for pair in String::from_utf8_lossy(&listed).split_terminator('\0') {
            let (key, value) = pair.split_once('\n').unwrap_or((pair, "true"));
            settings
                .entry(key.to_owned())
                .and_modify(|known| *known += &format!(", {value}"))
                .or_insert(value.to_owned());
        }
        settings
    }

    /// Puts saved bytes where git can read them. No bytes are no file, as git refuses an empty index.
    fn write_scratch_file(&self, bytes: &[u8]) -> Result<PathBuf, String> {
        let file = self.scratch.join("oracle");
        let _ = fs::remove_file(&file);
        if !bytes.is_empty() {
            fs::write(&file, bytes).map_err(|cause| cause.to_string())?;
        }
        Ok(file)
    }
}

/// With the hash in it, two different files that git cannot read do not pass for the same.
fn unreadable(bytes: &[u8], cause: String) -> String {
    format!("unreadable ({:.8}): {cause}", blake3::hash(bytes).to_hex())
}

fn empty_tree(format: ObjectFormat) -> &'static str {
    match format {
        ObjectFormat::Sha1 => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        ObjectFormat::Sha256 => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
    }
}
