//! What samrun itself writes in a checkout, which neither `git status` nor an identity may show.

use crate::root::BUILD;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::as_path;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// How the names of samrun's own files in `_build/` start.
const OWN: [&str; 4] = [".gitignore", ".samrun-", "checkpoint.", "samrun"];
/// The paths that samrun was told to write reports to, each ended by a NUL.
const REPORTS: &str = "samrun/reports";

fn is_own(name: &[u8]) -> bool {
    OWN.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// Creates the folder, with a `.gitignore` that also ignores itself. One that is there already stays.
pub(crate) fn prepare(build: &Path) -> Result<()> {
    let file = build.join(".gitignore");
    if file.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::create_dir_all(build).cannot("create", build)?;

    // Other tools use `_build/` too, and their files must not drop out of sight.
    let is_samruns = |name: &[u8]| is_own(name) || name.ends_with(b".xml");
    let mut entries = build.read_dir().cannot("list", build)?.flatten();
    let rules = if entries.all(|entry| is_samruns(entry.file_name().as_bytes())) {
        "*\n".to_owned()
    } else {
        OWN.map(|start| format!("/{start}*\n")).concat()
    };

    match File::create_new(&file) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created
            .and_then(|mut created| created.write_all(rules.as_bytes()))
            .cannot("write", &file),
    }
}

/// It is noted for good, since the next command may be given another report to write, or none.
pub(super) fn note_report(build: &Path, path: &[u8]) -> Result<()> {
    if reports(build).iter().any(|known| known == path) {
        return Ok(());
    }

    let file = build.join(REPORTS);
    fs::create_dir_all(file.with_file_name(""))
        .and_then(|()| File::options().append(true).create(true).open(&file))
        .and_then(|mut list| list.write_all(&[path, b"\0"].concat()))
        .cannot("write", &file)
}

fn reports(build: &Path) -> Vec<Vec<u8>> {
    let list = fs::read(build.join(REPORTS)).unwrap_or_default();
    let paths = list.split_inclusive(|byte| *byte == 0);
    paths
        .filter_map(|path| Some(path.strip_suffix(b"\0")?.to_vec()))
        .collect()
}

/// A path that once took a report, perhaps by mistake, may be a source file again.
fn holds_other_work(file: &Path) -> bool {
    if !file.is_file() {
        return file.symlink_metadata().is_ok();
    }

    let mut start = Vec::new();
    let read = File::open(file).and_then(|file| file.take(1024).read_to_end(&mut start));
    let is_markup = start.starts_with(b"<?xml") || start.starts_with(b"<!DOC");
    read.is_err() || !is_markup || memchr::memmem::find(&start, b"samrun").is_none()
}

/// The paths that samrun writes to, from the work tree's top.
pub(super) struct Written {
    /// The `_build/` of the top and that of the root, each with its last slash.
    folders: [Vec<u8>; 2],
    reports: Vec<Vec<u8>>,
}

impl Written {
    pub fn in_checkout(top: &Path, build: &Path) -> Self {
        let of_root = build.strip_prefix(top).unwrap_or(build);
        let folder = |path: &Path| [path.as_os_str().as_bytes(), b"/"].concat();
        let mut reports = reports(build);
        reports.retain(|path| !holds_other_work(&top.join(as_path(path))));
        Self {
            folders: [folder(Path::new(BUILD)), folder(of_root)],
            reports,
        }
    }

    /// Whether it is a report, or anywhere in `_build/`.
    pub fn holds(&self, path: &[u8]) -> bool {
        self.folders.iter().any(|folder| path.starts_with(folder)) || self.is_report(path)
    }

    /// The same, but for what other tools put in `_build/`.
    pub fn is_samruns_own(&self, path: &[u8]) -> bool {
        let is_own_in = |folder: &Vec<u8>| path.strip_prefix(&folder[..]).is_some_and(is_own);
        self.folders.iter().any(is_own_in) || self.is_report(path)
    }

    /// A report is written by way of a draft beside it.
    fn is_report(&self, path: &[u8]) -> bool {
        if self.reports.is_empty() {
            return false;
        }
        let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
        let is_draft = name.starts_with(b".samrun-") && name.ends_with(b".tmp");
        is_draft || self.reports.iter().any(|report| report == path)
    }
}
