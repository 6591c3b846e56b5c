//! The caches that tools keep for themselves. `caches.txt` lists them.

use crate::{Environment, bytes_of, data_lines, fits};
use aho_corasick::AhoCorasick;
use std::path::{Path, PathBuf};

#[derive(Debug)]
struct ToolCache {
    /// The folder that its path starts in, unless that can be any.
    start: Option<PathBuf>,
    names: Vec<&'static str>,
    owners: Vec<&'static str>,
    /// Whether a tool that misses it makes it again. If not, a change to it is an effect.
    is_remade: bool,
}

#[derive(Debug)]
pub struct Caches {
    all: Vec<ToolCache>,
    /// Finds a part of the path of each, and so rules out most paths at once.
    parts: AhoCorasick,
    /// Where any tool may keep one.
    home: Option<PathBuf>,
    /// What GitHub says of the event that started the job.
    event_file: Option<PathBuf>,
    top: PathBuf,
}

/// The folder that a variable names, or that tools use where it is not set.
fn folder_of(variable: &str, environment: &Environment) -> Option<PathBuf> {
    let in_home = |name| Some(environment.path("HOME")?.join(name));
    let folder = environment.path(variable).or_else(|| match variable {
        "XDG_CACHE_HOME" => in_home(".cache"),
        "XDG_CONFIG_HOME" => in_home(".config"),
        "CARGO_HOME" => in_home(".cargo"),
        "GOPATH" => in_home("go"),
        "GOMODCACHE" => Some(folder_of("GOPATH", environment)?.join("pkg/mod")),
        "TMPDIR" => Some("/tmp".into()),
        _ => None,
    })?;
    Some(folder.canonicalize().unwrap_or(folder))
}

/// Any tool or script of a Node project may keep files here.
pub fn is_in_node_cache(name: &[u8]) -> bool {
    memchr::memmem::find(name, b"node_modules/.cache").is_some()
}

/// Whether pytest or jest keeps the tests that failed in it.
pub fn lists_failures(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name == b"lastfailed" || name == b"stepwise" || name.starts_with(b"perf-cache-")
}

impl ToolCache {
    fn parse(line: &'static str, environment: &Environment) -> Option<Self> {
        let is_remade = !line.starts_with('+');
        let mut words = line.trim_start_matches('+').split(' ');
        let mut names: Vec<_> = words.next()?.split('/').collect();
        let start = match names[0] {
            "" => Some("/".into()),
            first => match first.strip_prefix('$') {
                Some(variable) => Some(folder_of(variable, environment)?),
                None => None,
            },
        };

        if start.is_some() {
            names.remove(0);
        }
        let owners = words.collect();
        Some(Self {
            start,
            names,
            owners,
            is_remade,
        })
    }

    /// What every path in it contains.
    fn part(&self) -> &[u8] {
        let pieces = self.names.iter().flat_map(|name| name.split('*'));
        match pieces.max_by_key(|piece| piece.len()) {
            Some(longest) => longest.as_bytes(),
            None => self.start.as_deref().map(bytes_of).unwrap_or_default(),
        }
    }

    fn starts(&self, names: &[&[u8]]) -> bool {
        let mut pairs = self.names.iter().zip(names);
        names.len() >= self.names.len() && pairs.all(|(pattern, name)| fits(pattern, name))
    }

    /// `below` are the names of the path that the work tree's own path does not share.
    fn holds(&self, path: &[u8], below: &[&[u8]]) -> bool {
        match &self.start {
            Some(start) => names_under(start, path).is_some_and(|names| self.starts(&names)),
            None => (0..below.len()).any(|at| self.starts(&below[at..])),
        }
    }
}

fn names_of(path: &[u8]) -> Vec<&[u8]> {
    let names = path.split(|byte| *byte == b'/');
    names.filter(|name| !name.is_empty()).collect()
}

fn names_under<'a>(folder: &Path, path: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let folder = bytes_of(folder);
    let rest = path.strip_prefix(folder)?;
    (rest.is_empty() || rest.starts_with(b"/") || folder == b"/").then(|| names_of(rest))
}

impl Caches {
    pub fn new(top: &Path, environment: &Environment) -> Self {
        let lines = data_lines(include_str!("caches.txt"));
        let mut all: Vec<_> = lines
            .filter_map(|line| ToolCache::parse(line, environment))
            .collect();

        // A cache that holds the work tree holds sources.
        all.retain(|cache| !cache.holds(bytes_of(top), &[]));
        let home = folder_of("XDG_CACHE_HOME", environment).filter(|home| !top.starts_with(home));
        Self {
            parts: AhoCorasick::new(all.iter().map(ToolCache::part)).expect("the list is short"),
            all,
            home,
            event_file: folder_of("GITHUB_EVENT_PATH", environment),
            top: top.to_owned(),
        }
    }

    pub fn is_event_file(&self, path: &Path) -> bool {
        self.event_file.as_deref() == Some(path)
    }

    /// Whether the path is in a cache, and only that cache's own programs have named it.
    pub fn is_own(&self, path: &Path, programs: &[&[u8]], is_changed: bool) -> bool {
        let path = bytes_of(path);
        if !self.parts.is_match(path) {
            return false;
        }

        let names = names_of(path);
        let shared = self.top.iter().skip(1).zip(&names);
        let shared = shared
            .take_while(|(a, b)| a.as_encoded_bytes() == **b)
            .count();

        self.all.iter().any(|cache| {
            let is_owner = |program: &&[u8]| cache.owners.iter().any(|owner| fits(owner, program));
            cache.holds(path, &names[shared..])
                && (cache.is_remade || !is_changed)
                && (cache.owners.is_empty() || programs.iter().all(is_owner))
        })
    }

    /// Whether a tool makes this folder on its way to a cache, as `~/.config`.
    pub fn leads_to_one(&self, folder: &Path) -> bool {
        self.all.iter().any(|cache| {
            cache.start.as_ref().is_some_and(|start| {
                start.starts_with(folder)
                    || names_under(start, bytes_of(folder)).is_some_and(|names| {
                        let mut pairs = cache.names.iter().zip(&names);
                        names.len() < cache.names.len() && pairs.all(|(a, b)| fits(a, b))
                    })
            })
        })
    }

    /// The folders that tools find by their absolute paths.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.all.iter().filter_map(|cache| cache.start.clone())
    }

    /// What a command writes here is taken to be a cache of its own, though samrun does not know the tool.
    pub fn is_in_cache_home(&self, path: &Path) -> bool {
        self.home
            .as_ref()
            .is_some_and(|home| path.starts_with(home))
    }

    /// The names that are caches in this folder.
    pub fn names_in(&self, folder: &Path) -> Vec<&'static str> {
        let is_there = |cache: &ToolCache, parents: &[&str]| match &cache.start {
            Some(start) => parents.is_empty() && start == folder,
            None => folder.ends_with(parents.join("/")),
        };
        let last_names = self.all.iter().filter_map(|cache| {
            let (name, parents) = cache.names.split_last()?;
            is_there(cache, parents).then_some(*name)
        });
        last_names.collect()
    }
}
