//! Git's ignore rules, filters and index flags, as they were at one moment.
//!
//! The rule files are kept in memory. To judge a path they are written to an empty repository, and git
//! is asked there, so they also answer for a file that came later.

use super::{Private, Reason};
use samrun_core::error::Cannot;
use samrun_core::validate::{PathSet, path_set};
use samrun_core::{Error, Result};
use samrun_recovery::export::{configured_exclusions, ignored_paths};
use samrun_recovery::{Call, Repo};
use samrun_store::as_path;
use samrun_sys::tree::{Node, Tree};
use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;

const IN_EACH_FOLDER: [&str; 2] = [".gitignore", ".gitattributes"];
/// The user's own rule files: the setting that names each, and its default name.
const USERS_OWN: [(&str, &str); 2] = [
    ("core.excludesfile", "ignore"),
    ("core.attributesfile", "attributes"),
];
/// What `git check-attr` says of a file that a push carries in the clear, as it does with LFS.
const PLAIN_FILTERS: [&[u8]; 3] = [b"unspecified", b"unset", b"lfs"];

pub(super) struct Rules {
    pub repo: Repo,
    pub tracked: HashMap<PathBuf, Tracked>,
    /// Those that git does not ignore.
    pub untracked: Vec<PathBuf>,
    /// The ignored files and wholly ignored folders, and the untracked files that are excluded.
    pub ignored: BTreeSet<PathBuf>,
    /// Submodules and nested repositories have rules of their own.
    pub nested: Vec<(PathBuf, Rules)>,
    /// The rule files, by their paths in the empty repository.
    files: Vec<Node>,
    ignores_case: bool,
    /// The `exclude` of `samrun.toml`.
    excluded: PathSet,
}

/// An entry of the index.
pub(super) struct Tracked {
    pub blob: String,
    /// It is marked skip-worktree or assume-unchanged.
    pub hides_edits: bool,
}

impl Rules {
    pub fn read(repo: &Repo) -> Result<Self> {
        let run = |args: &[&str]| repo.call(args).run();
        let (index, others, ignored, settings) = thread::scope(|scope| {
            let index = scope.spawn(|| run(&["ls-files", "-z", "-v", "--stage"]));
            let others = scope.spawn(|| run(&["ls-files", "-z", "-o", "--exclude-standard"]));
            let ignored = scope.spawn(|| ignored_paths(repo));
            let settings = read_settings(repo);
            let panicked = "asking git does not panic";
            (
                index.join().expect(panicked),
                others.join().expect(panicked),
                ignored.join().expect(panicked),
                settings,
            )
        });
        let (index, others, settings) = (index?, others?, settings?);

        let mut tracked = HashMap::with_capacity(memchr::memchr_iter(0, &index).count());
        let mut nested_tops = Vec::new();
        for line in fields(&index) {
            let mut halves = line.splitn(2, |&byte| byte == b'\t');
            let facts = String::from_utf8_lossy(halves.next().unwrap_or_default());
            let path = as_path(halves.next().unwrap_or_default());
            match facts.split(' ').collect::<Vec<_>>()[..] {
                [_, "160000", ..] => nested_tops.push(path),
                [tag, _, blob, _] => {
                    let entry = Tracked {
                        blob: blob.to_owned(),
                        hides_edits: tag == "S" || tag.starts_with(char::is_lowercase),
                    };
                    tracked.insert(path.to_owned(), entry);
                }
                _ => return Err(Error::system("cannot read git's list of files")),
            }
        }

        let mut untracked = Vec::new();
        for path in fields(&others) {
            match path.strip_suffix(b"/") {
                Some(top) => nested_tops.push(as_path(top)),
                None => untracked.push(as_path(path).to_owned()),
            }
        }

        let mut nested = Vec::new();
        for top in nested_tops {
            // A submodule that is not checked out has no rules.
            if let Ok(inner) = Repo::at(&repo.top.join(top), repo.git.clone()) {
                nested.push((top.to_owned(), Self::read(&inner)?));
            }
        }

        let excluded = path_set(configured_exclusions(repo).unwrap_or_default())?;
        let mut ignored: BTreeSet<_> = ignored?.into_iter().collect();
        ignored.extend(untracked.extract_if(.., |path| excluded.is_match(path)));

        let is_on = |value: &String| !["false", "no", "off", "0"].contains(&value.as_str());
        let mut rules = Self {
            repo: repo.clone(),
            tracked,
            untracked,
            ignored,
            excluded,
            nested,
            files: Vec::new(),
            ignores_case: settings.get("core.ignorecase").is_some_and(is_on),
        };
        rules.files = rules.read_rule_files(&settings);
        Ok(rules)
    }

    fn read_rule_files(&self, settings: &HashMap<String, String>) -> Vec<Node> {
        let repo = &self.repo;
        let mut places: Vec<(PathBuf, PathBuf)> = Vec::new();

        for path in self.listed().chain(&self.ignored) {
            let name = path.file_name().unwrap_or_default();
            if IN_EACH_FOLDER.iter().any(|it| name == *it) {
                places.push((path.clone(), repo.top.join(path)));
            }
        }
        for name in ["info/exclude", "info/attributes"] {
            places.push((Path::new(".git").join(name), repo.common_dir.join(name)));
        }

        let variable = |name| repo.git.variable(name).filter(|value| !value.is_empty());
        let home = PathBuf::from(variable("HOME").unwrap_or_default());
        let config = variable("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        for (setting, name) in USERS_OWN {
            let file = match settings.get(setting) {
                Some(file) => match file.strip_prefix("~/") {
                    Some(in_home) => home.join(in_home),
                    None => repo.top.join(file),
                },
                None => config.join("git").join(name),
            };
            places.push((Path::new(".git").join(name), file));
        }

        // Git too passes over a rule file that it cannot read.
        places.retain(|(_, file)| file.is_file());
        let read = |(name, file)| Some(Node::file(name, std::fs::read::<PathBuf>(file).ok()?));
        places.into_iter().filter_map(read).collect()
    }

    /// Adds those of `paths` that are still there.
    pub fn also_ignore(&mut self, paths: &[PathBuf]) {
        for path in paths {
            if self.repo.top.join(path).exists() && !self.tracked.contains_key(path) {
                self.ignored.insert(path.clone());
            }
        }
    }

    /// The files that git tracks or does not ignore, but for those of nested repositories.
    pub fn listed(&self) -> impl Iterator<Item = &PathBuf> {
        self.tracked.keys().chain(&self.untracked)
    }

    pub fn judge(&self, paths: &[&Path]) -> Result<Private> {
        let mut private = Private::new();
        let mut own = paths.to_vec();
        for path in own.extract_if(.., |path| self.excluded.is_match(path)) {
            private.insert(path.to_owned(), Reason::Excluded);
        }

        for (top, rules) in &self.nested {
            let inside = own.extract_if(.., |path| path.starts_with(top) && path != top);
            let inside: Vec<_> = inside.flat_map(|path| path.strip_prefix(top)).collect();
            for (path, reason) in rules.judge(&inside)? {
                private.insert(top.join(path), reason);
            }
        }

        let mut untracked = Vec::new();
        for &path in &own {
            let is_gits_own = || path.iter().any(|name| name == ".git");
            let is_ignored = || path.ancestors().any(|above| self.ignored.contains(above));
            match self.tracked.get(path) {
                Some(entry) if entry.hides_edits => {
                    private.insert(path.to_owned(), Reason::EditsHidden);
                }
                Some(_) => {}
                None if is_gits_own() || is_ignored() => {
                    private.insert(path.to_owned(), Reason::Ignored);
                }
                None => untracked.push(path),
            }
        }

        for path in self.check_ignore(&untracked)? {
            private.insert(path, Reason::Ignored);
        }
        own.retain(|path| !private.contains_key(*path));
        private.extend(self.filtered(&own)?.map(|path| (path, Reason::Filtered)));
        Ok(private)
    }

    fn check_ignore(&self, paths: &[&Path]) -> Result<Vec<PathBuf>> {
        let answer = self.ask(&["check-ignore", "--no-index"], paths)?;
        Ok(fields(&answer).map(answered_path).collect())
    }

    /// Those of `paths` that git stores only through a clean filter, such as git-crypt's.
    pub fn filtered(&self, paths: &[&Path]) -> Result<impl Iterator<Item = PathBuf> + use<>> {
        let names_filter = |file: &Node| memchr::memmem::find(&file.bytes, b"filter=").is_some();
        let mut answer = Vec::new();
        if self.files.iter().any(names_filter) {
            answer = self.ask(&["check-attr", "filter"], paths)?;
        }

        let answer: Vec<&[u8]> = answer.split(|&byte| byte == 0).collect();
        let mut filtered = Vec::new();
        for [path, _, filter] in answer.as_chunks().0 {
            if !PLAIN_FILTERS.contains(filter) {
                filtered.push(answered_path(path));
            }
        }
        Ok(filtered.into_iter())
    }

    /// Asks git about `paths`, in an empty repository that has these rules.
    fn ask(&self, question: &[&str], paths: &[&Path]) -> Result<Vec<u8>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }

        let folder = tempfile::tempdir().cannot("write in", std::env::temp_dir())?;
        let empty_repository = [
            Node::file(".git/HEAD", *b"ref: refs/heads/main\n"),
            Node::file(".git/objects/none", []),
            Node::file(".git/refs/none", []),
        ];
        let files = self.files.iter().cloned();
        Tree::of(files.chain(empty_repository)).write(folder.path(), None)?;

        // `./` keeps a leading colon from being read as pathspec magic.
        let mut input = Vec::new();
        for path in paths {
            input.extend([b"./", path.as_os_str().as_bytes(), b"\0"].concat());
        }
        let answer = self
            .call_in(folder.path(), question)
            .input(input)
            .output()?;

        // `check-ignore` exits 1 when nothing is ignored.
        if !matches!(answer.status.code(), Some(0 | 1)) {
            let said = String::from_utf8_lossy(&answer.stderr);
            return Err(Error::system(said.lines().next().unwrap_or_default()));
        }
        Ok(answer.stdout)
    }

    fn call_in(&self, folder: &Path, question: &[&str]) -> Call {
        let mut settings = vec![format!("core.ignorecase={}", self.ignores_case)];
        settings.extend(USERS_OWN.map(|(setting, name)| format!("{setting}=.git/{name}")));

        let mut args: Vec<&str> = settings.iter().flat_map(|it| ["-c", it]).collect();
        args.extend(question);
        args.extend(["-z", "--stdin"]);
        let call = self.repo.git.call(folder, &args);
        call.env("GIT_DIR", ".git").env("GIT_WORK_TREE", ".")
    }
}

/// The last value of each setting, by its name in lower case.
fn read_settings(repo: &Repo) -> Result<HashMap<String, String>> {
    let listed = repo.call(&["config", "-z", "--list"]).run()?;
    let mut settings = HashMap::new();
    for entry in fields(&listed).map(String::from_utf8_lossy) {
        let (name, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        settings.insert(name.to_owned(), value.to_owned());
    }
    Ok(settings)
}

pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    let fields = output.split(|&byte| byte == 0);
    fields.filter(|field| !field.is_empty())
}

fn answered_path(path: &[u8]) -> PathBuf {
    as_path(path.strip_prefix(b"./").unwrap_or(path)).to_owned()
}
