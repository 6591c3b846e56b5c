//! `replay --scenario`: adds a failed `apply` to a root, as a scenario and a fixture.

use super::{Bundle, KIND, play, scenario};
use crate::replay::archive::Archive;
use crate::replay::{Replay, Request, in_bundle_file, unit};
use samrun_core::error::Cannot;
use samrun_core::event::Emit;
use samrun_core::event::UnitReport;
use samrun_core::{Error, Result};
use samrun_sys::tree::{Kind, Node, Tree};
use samrun_unit::load::Loader;
use samrun_unit::root::Root;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Installed {
    /// The new files and folders, from the root.
    pub paths: Vec<PathBuf>,
    /// How the new scenario's unit ran there.
    pub report: UnitReport,
}

/// Writes the scenario `name` without replacing anything, and runs it once.
pub fn install(
    bundle: &Path,
    name: &str,
    root: &Root,
    request: &Request,
    emit: Emit,
) -> Result<Installed> {
    let name = name.replace("::", "/");
    check_name(&name)?;
    let paths = scenario::paths(&name);
    require_free(root, &name, &paths)?;

    let mut opened = open(bundle).map_err(in_bundle_file(bundle))?;
    play::prepare(&mut opened.manifest, emit);
    let files = scenario::whole_phase(&opened, &name).map_err(in_bundle_file(bundle))?;

    let replayed = Replay::with(request, emit, |replay| {
        for path in &paths {
            write_new(&files, path, &root.dir)?;
        }
        let unit = unit::load(replay, &Loader::new(root), &name.replace('/', "::"))?;
        unit::run_again(replay, root, &unit)
    })?;
    Ok(Installed {
        paths: paths.into(),
        report: replayed.report.expect("a unit that ran has a report"),
    })
}

fn open(path: &Path) -> Result<Bundle> {
    let archive = Archive::open(path, &mut std::io::sink())?;
    if archive.kind() != Some(KIND) {
        let error = Error::input("only the bundle of a failed `apply` can become a scenario");
        return Err(error.hint("`samrun phase bundle` writes one"));
    }
    Bundle::of(&archive)
}

/// The name goes into a glob, a script and the names of files.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part
                .chars()
                .all(|it| it.is_alphanumeric() || "-_.".contains(it))
    };
    if name.split('/').all(is_plain) && !name.ends_with(".toml") {
        return Ok(());
    }
    let error = Error::input(format!("`{name}` cannot name a scenario"));
    Err(error.hint("use letters, digits, `-`, `_` and `.`, with `/` for a folder and no `.toml`"))
}

fn require_free(root: &Root, name: &str, paths: &[PathBuf]) -> Result<()> {
    // That would be a second fixture of the same name.
    let git_bundle = PathBuf::from(format!("fixtures/{name}.bundle"));
    for path in paths.iter().chain([&git_bundle]) {
        if root.dir.join(path).symlink_metadata().is_ok() {
            let error = Error::input(format!("{} is there already", path.display()));
            return Err(error.hint("choose another name"));
        }
    }
    Ok(())
}

/// Writes the file or the folder at `path` of `files`.
fn write_new(files: &Tree, path: &Path, root: &Path) -> Result<()> {
    let node = files.get(path).expect("a scenario has all of its paths");
    let full = root.join(path);
    let parent = full.with_file_name("");
    fs::create_dir_all(&parent).cannot("create", &parent)?;

    if node.kind == Kind::Dir {
        fs::create_dir(&full).cannot("create", &full)?;
        return files.under(path).write(&full, None);
    }
    let file = Node {
        path: path.to_owned(),
        ..node.clone()
    };
    Tree(vec![file]).write(root, None)
}
