//! What the private files held at the start of a run, which may move, change or remove them.

use super::rules::{Rules, fields};
use crate::root::BUILD;
use samrun_core::Result;
use samrun_core::text::MIB;
use samrun_store::{Id, as_path};
use samrun_sys::durable::read_limited;
use samrun_sys::secrets::files;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Fewer bytes than this may equal a private file's by chance.
pub(super) const SHORTEST: usize = 8;
/// A value with no digit is taken for an ordinary word unless it is this long.
const SHORTEST_WITHOUT_DIGIT: usize = 16;

// Every run pays for this reading, so it is bounded. The files nearest the top come first.
const MOST_PATHS: usize = 5000;
pub const LARGEST_READ: u64 = 256 * 1024;
const MOST_READ: u64 = MIB;
const LARGEST_PUBLIC: u64 = 16 * MIB;
const MOST_CREDENTIALS: usize = 500;
const MOST_NEIGHBOURS: usize = 100;

#[derive(Clone, Default)]
pub(super) struct Contents {
    pub hashes: HashSet<Id>,
    /// The lines of the text files and the values in those lines, each with its file.
    pub phrases: HashMap<Vec<u8>, Arc<Path>>,
    /// The few of those that a log must not repeat either.
    pub credentials: Vec<(PathBuf, String)>,
    /// The files that were not read, by size.
    pub unread: HashMap<u64, Vec<PathBuf>>,
    /// Those that were, even if a public file equals one.
    seen: HashSet<Id>,
}

impl Contents {
    pub fn read(rules: &Rules) -> Result<Self> {
        let top = &rules.repo.top;
        let mut contents = Self::default();
        contents.unread = read_private(rules, |path, bytes| {
            contents.add(path, bytes);
            contents.add_credentials(path, bytes);
        })?;
        if !contents.credentials.is_empty() {
            contents.remove_examples(rules)?;
        }
        contents.seen = contents.hashes.clone();
        if !contents.hashes.is_empty() {
            contents.remove_uncommitted(rules)?;
        }

        // A list of paths is no secret, and a bundle needs its paths.
        let is_path = |phrase: &[u8]| !phrase.contains(&b' ') && top.join(as_path(phrase)).exists();
        contents.phrases.retain(|phrase, _| !is_path(phrase));
        Ok(contents)
    }

    fn add_credentials(&mut self, path: &Path, bytes: &[u8]) {
        let found = files::credentials(path, bytes).into_iter();
        let found = found.take(MOST_CREDENTIALS - self.credentials.len());
        self.credentials
            .extend(found.map(|it| (path.to_owned(), it.to_owned())));
    }

    /// What a tracked neighbour such as `.env.example` holds too is no credential. To search all tracked
    /// files, as a bundle does, would slow every run.
    fn remove_examples(&mut self, rules: &Rules) -> Result<()> {
        let folders: HashSet<_> = self.credentials.iter().map(|it| it.0.parent()).collect();
        let tracked = rules.tracked.keys().map(PathBuf::as_path);
        let mut neighbours = Vec::from_iter(tracked.filter(|it| folders.contains(&it.parent())));
        neighbours.sort_by_cached_key(|path| (!files::is_named_for_credentials(path), *path));
        neighbours.truncate(MOST_NEIGHBOURS);
        neighbours.retain(|path| !rules.repo.top.join(path).is_symlink());

        let mut shared = Vec::new();
        for path in neighbours {
            let bytes = read_limited(&rules.repo.top.join(path), LARGEST_READ).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            if self.credentials.iter().any(|(_, it)| text.contains(it)) {
                shared.push((path, text));
            }
        }
        if shared.is_empty() {
            return Ok(());
        }

        let private = rules.judge(&Vec::from_iter(shared.iter().map(|(path, _)| *path)))?;
        for (_, text) in shared.iter().filter(|it| !private.contains_key(it.0)) {
            self.credentials.retain(|(_, it)| !text.contains(it));
        }
        Ok(())
    }

    /// Build output repeats the user's sources, and their uncommitted edits could be pushed.
    fn remove_uncommitted(&mut self, rules: &Rules) -> Result<()> {
        let changed = rules.repo.call(&["ls-files", "-z", "--modified"]).run()?;
        let mut paths: Vec<&Path> = fields(&changed).map(as_path).collect();
        paths.extend(rules.untracked.iter().map(PathBuf::as_path));
        paths.truncate(MOST_PATHS);

        let private = rules.judge(&paths)?;
        for path in paths.into_iter().filter(|it| !private.contains_key(*it)) {
            let full = rules.repo.top.join(path);
            if let Ok(facts) = full.symlink_metadata()
                && facts.is_file()
                && facts.len() <= LARGEST_PUBLIC
                && let Ok(bytes) = fs::read(&full)
            {
                self.remove(&bytes);
            }
        }
        Ok(())
    }

    pub fn add(&mut self, path: &Path, bytes: &[u8]) {
        if bytes.len() >= SHORTEST {
            self.hashes.insert(Id::of(bytes));
        }
        if bytes.len() as u64 > LARGEST_READ || is_old_output(path, bytes) {
            return;
        }

        let path: Arc<Path> = path.into();
        for phrase in phrases(bytes) {
            self.phrases.entry(phrase).or_insert_with(|| path.clone());
        }
    }

    /// Adds the credentials in the private files as they are now.
    pub fn add_all_written(&mut self, rules: &Rules) -> Result<()> {
        read_private(rules, |path, bytes| self.add_written(path, bytes)).map(drop)
    }

    /// Adds the credentials in a private file that the run may have written.
    pub fn add_written(&mut self, path: &Path, bytes: &[u8]) {
        if self.seen.contains(&Id::of(bytes)) || path.ancestors().any(is_named_by_a_tool) {
            return;
        }
        if files::is_named_for_credentials(path) {
            return self.add(path, bytes);
        }

        let text = String::from_utf8_lossy(bytes);
        for value in files::assigned_secrets(&text).filter(|it| it.len() >= SHORTEST) {
            let file = self.phrases.entry(value.into());
            file.or_insert_with(|| path.into());
        }
    }

    /// Forgets what a public file holds too.
    pub fn remove(&mut self, bytes: &[u8]) {
        self.hashes.remove(&Id::of(bytes));
        if !self.phrases.is_empty() {
            for phrase in phrases(bytes) {
                self.phrases.remove(&phrase);
            }
        }
    }
}

/// Hands over the private files, and returns those that were too large, by size.
fn read_private(
    rules: &Rules,
    mut take: impl FnMut(&Path, &[u8]),
) -> Result<HashMap<u64, Vec<PathBuf>>> {
    let mut queue = private_paths(rules)?;
    queue.sort_by_cached_key(|path| (path.iter().count(), path.clone()));
    let mut queue = VecDeque::from(queue);

    let mut unread: HashMap<u64, Vec<PathBuf>> = HashMap::new();
    let mut bytes_left = MOST_READ;
    for _ in 0..MOST_PATHS {
        let Some(path) = queue.pop_front() else {
            break;
        };
        let full = rules.repo.top.join(&path);
        let Ok(facts) = full.metadata() else {
            continue;
        };

        if facts.is_dir() && !full.is_symlink() && !is_made_by_a_tool(&full) {
            let entries = full.read_dir().into_iter().flatten().flatten();
            let entries = entries.take(MOST_PATHS.saturating_sub(queue.len()));
            queue.extend(entries.map(|entry| path.join(entry.file_name())));
        } else if facts.is_file() && facts.len() > LARGEST_READ.min(bytes_left) {
            unread.entry(facts.len()).or_default().push(full);
        } else if facts.is_file()
            && let Ok(bytes) = fs::read(&full)
        {
            bytes_left -= facts.len();
            take(&path, &bytes);
        }
    }
    Ok(unread)
}

fn private_paths(rules: &Rules) -> Result<Vec<PathBuf>> {
    let listed: Vec<&Path> = rules.listed().map(PathBuf::as_path).collect();
    let hidden = rules.tracked.iter().filter(|(_, entry)| entry.hides_edits);

    let mut paths: Vec<PathBuf> = rules.ignored.iter().cloned().collect();
    paths.extend(hidden.map(|(path, _)| path.clone()));
    paths.extend(rules.filtered(&listed)?);
    for (top, nested) in &rules.nested {
        paths.extend(private_paths(nested)?.iter().map(|path| top.join(path)));
    }
    paths.retain(|path| !path.iter().any(|name| name == BUILD));
    Ok(paths)
}

/// Dependencies and caches. Their lines are in every stack trace, and are nobody's secret.
fn is_made_by_a_tool(folder: &Path) -> bool {
    let markers = ["CACHEDIR.TAG", "pyvenv.cfg"];
    is_named_by_a_tool(folder) || markers.iter().any(|marker| folder.join(marker).exists())
}

fn is_named_by_a_tool(folder: &Path) -> bool {
    let names = [".git", BUILD, "__pycache__", "node_modules"];
    names.iter().any(|name| folder.ends_with(name))
}

/// The log or the test report of an earlier run has the same lines as the failure of this one.
fn is_old_output(path: &Path, bytes: &[u8]) -> bool {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("log") => true,
        Some("xml") => memchr::memmem::find(bytes, b"<testsuite").is_some(),
        _ => false,
    }
}

/// Each line and each value in it, also as JSON writes them in an agent's transcript.
fn phrases(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut phrases = Vec::new();
    if bytes.contains(&0) {
        return phrases;
    }

    let text = String::from_utf8_lossy(bytes);
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        for phrase in values(line).chain([line]) {
            if phrase.len() < SHORTEST || !phrase.contains(char::is_alphanumeric) {
                continue;
            }
            let json = serde_json::Value::from(phrase).to_string();
            let escaped = &json[1..json.len() - 1];
            if escaped != phrase {
                phrases.push(escaped.into());
            }
            phrases.push(phrase.into());
        }
    }
    phrases
}

/// What follows `=` or `:`, and what stands in quotes, unless it looks like an ordinary word.
fn values(line: &str) -> impl Iterator<Item = &str> {
    let quotes = ['"', '\''];
    let assigned = line.split_once(['=', ':']).map(|(_, value)| {
        let without_comment = value.split(" #").next().unwrap_or(value);
        without_comment.trim().trim_matches(['"', '\'', ',', ';'])
    });
    let quoted = line.split(quotes).skip(1).step_by(2);

    quoted.chain(assigned).filter(|value| {
        value.len() >= SHORTEST_WITHOUT_DIGIT || value.contains(|it: char| it.is_ascii_digit())
    })
}
