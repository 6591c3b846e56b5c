//! A work tree as one command meets it, and what its user has said of that command.

use crate::caches::Caches;
use crate::{Disk, Environment, FileList, Lazy, Survey, bytes_of, fits};
use samrun_core::validate::PathSet;
use samrun_recovery::Repo;
use samrun_store::as_path;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What stays the same for a command, however often it runs.
#[derive(Debug)]
pub struct Rules {
    pub repo: Repo,
    pub environment: Environment,
    /// Neither inputs nor outputs.
    pub scratch: PathSet,
    /// No inputs.
    pub unaffected: PathSet,
    /// No inputs, while they are as the pass left them.
    pub outputs: PathSet,
    pub is_unaffected_by_network: bool,
    pub(crate) caches: Caches,
}

/// Says by its name whether a path is samrun's own: `_build/`, its files there, or a report.
type IsOwn = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// The work tree at one moment.
#[derive(Clone)]
pub struct Site {
    pub rules: Arc<Rules>,
    pub disk: Arc<Disk>,
    pub is_own: IsOwn,
    /// The files that git does not ignore.
    pub survey: Arc<Survey>,
    /// The same without those that the rules leave out.
    pub files: Lazy<Arc<FileList>>,
    /// The files that [`Rules::outputs`] names, if it has any glob.
    pub outputs: Option<Arc<FileList>>,
}

impl Rules {
    /// Rules that leave nothing out.
    pub fn new(repo: Repo, environment: Environment) -> Self {
        Self {
            caches: Caches::new(&repo.top, &environment),
            repo,
            environment,
            scratch: PathSet::default(),
            unaffected: PathSet::default(),
            outputs: PathSet::default(),
            is_unaffected_by_network: false,
        }
    }

    /// The name of an absolute path: from the top if it is in the work tree.
    pub(crate) fn name<'a>(&self, path: &'a Path) -> &'a [u8] {
        let path = bytes_of(path);
        match path.strip_prefix(bytes_of(&self.repo.top)) {
            Some([]) => b".",
            Some([b'/', name @ ..]) => name,
            _ => path,
        }
    }

    pub(crate) fn path(&self, name: &[u8]) -> PathBuf {
        match name {
            b"." => self.repo.top.clone(),
            _ => self.repo.top.join(as_path(name)),
        }
    }
}

pub(crate) fn is_inside(name: &[u8]) -> bool {
    !name.starts_with(b"/")
}

/// Whether globs, which start at the top, name this path.
pub(crate) fn is_among(globs: &PathSet, name: &[u8], is_folder: bool) -> bool {
    !globs.is_empty() && is_inside(name) && name != b"." && globs.contains(as_path(name), is_folder)
}

impl Site {
    pub(crate) fn top(&self) -> &Path {
        &self.rules.repo.top
    }

    /// Whether a path is neither an input nor an output, whoever names it.
    pub(crate) fn is_left_out(&self, name: &[u8], is_folder: bool) -> bool {
        is_inside(name) && ((self.is_own)(name) || is_among(&self.rules.scratch, name, is_folder))
    }

    /// The entries of a folder that count.
    pub(crate) fn listing<'a>(
        &self,
        folder: &Path,
        entries: impl Iterator<Item = (&'a OsStr, u8)>,
        with_caches: bool,
    ) -> Vec<u8> {
        let rules = &self.rules;
        let caches = if with_caches {
            Vec::new()
        } else {
            rules.caches.names_in(folder)
        };

        let mut name = match rules.name(folder) {
            b"." => Vec::new(),
            name => [name, b"/"].concat(),
        };
        let start = name.len();
        let mut kept = Vec::new();
        for (whole, sign) in entries {
            let entry = whole.as_encoded_bytes();
            name.truncate(start);
            name.extend_from_slice(entry);

            let is_left_out = self.is_left_out(&name, sign == b'/')
                || is_among(&rules.unaffected, &name, sign == b'/')
                || caches.iter().any(|cache| fits(cache, entry));
            if !is_left_out {
                kept.push((whole, sign));
            }
        }

        listing_of(kept)
    }
}

/// The entries in order. Each ends with `/` if it is a folder, `@` if it is a link and ` ` otherwise, and
/// then a NUL.
pub(crate) fn listing_of<Name: AsRef<OsStr> + Ord>(mut entries: Vec<(Name, u8)>) -> Vec<u8> {
    entries.sort_unstable();
    let mut listing = Vec::new();
    for (name, sign) in entries {
        listing.extend_from_slice(name.as_ref().as_encoded_bytes());
        listing.extend([sign, 0]);
    }
    listing
}

pub(crate) fn sign_of(is_folder: bool, is_link: bool) -> u8 {
    match (is_folder, is_link) {
        (true, _) => b'/',
        (_, true) => b'@',
        _ => b' ',
    }
}
