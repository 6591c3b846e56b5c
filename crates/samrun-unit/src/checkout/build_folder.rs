//! What samrun itself writes in a checkout, which neither `git status` nor an identity may show.

use crate::root::BUILD;
use samrun_core::Result;
use samrun_core::error::Cannot;
use samrun_store::as_path;
use samrun_sys::durable::write_unsynced;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// How the names of samrun's own files in `_build/` start.
const OWN: [&str; 5] = [
    ".gitignore",
    ".prettierrc",
    ".samrun-",
    "checkpoint.",
    "samrun",
];
/// prettier reads only the `.gitignore` at the top. This has it pass over what has no `@format` comment,
/// which in JSON it does not look for.
const PRETTIER_SETTINGS: &str = r#"{
  "overrides": [
    {
      "files": [".prettierrc", "checkpoint.json", "samrun/**/*.{html,json}"],
      "options": { "parser": "markdown", "requirePragma": true }
    }
  ]
}
"#;
/// The paths that samrun was told to write reports to, each ended by a NUL.
const REPORTS: &str = "samrun/reports";

fn is_own(name: &[u8]) -> bool {
    OWN.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// Creates the folder, with a `.gitignore` that also ignores itself. One that is there already stays.
pub(crate) fn prepare(build: &Path) -> Result<()> {
    let file = build.join(".gitignore");
    // A full disk may have left it empty.
    if file.symlink_metadata().is_ok_and(|facts| facts.len() > 0) {
        return Ok(());
    }
    fs::create_dir_all(build).cannot("create", build)?;

    // Other tools use `_build/` too, and their files must not drop out of sight.
    let is_samruns = |name: &[u8]| is_own(name) || name.ends_with(b".xml");
    let mut entries = build.read_dir().cannot("list", build)?.flatten();
    if !entries.all(|entry| is_samruns(entry.file_name().as_bytes())) {
        let rules = OWN.map(|start| format!("/{start}*\n")).concat();
        return write_unsynced(&file, rules.as_bytes());
    }

    write_unsynced(&build.join(".prettierrc"), PRETTIER_SETTINGS.as_bytes())?;
    write_unsynced(&file, b"*\n")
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
pub(crate) struct Written {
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

    pub fn is_build_folder(&self, path: &[u8]) -> bool {
        let mut folders = self.folders.iter();
        folders.any(|folder| folder.strip_suffix(b"/") == Some(path))
    }

    /// Whether it is a report, or in `_build/` and not another tool's.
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
