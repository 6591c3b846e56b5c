//! `replay`: one unit again, from the root or from a bundle. It never touches the checkpoint.

pub(crate) mod bundle;
#[cfg(test)]
mod fuzz;
mod unpacked;

use crate::execute::{Mode, Place, PrivateCopy, execute};
use crate::plan::{Loader, Plan, Toolchain, Unit};
use crate::pool::WorkerPool;
use crate::process::{Echo, Log, Secrets, Spawn};
use crate::root::Root;
use crate::runner::Shared;
use crate::tree::{Node, Tree, walk};
use crate::workspace::Shell;
use crate::{Emit, run_folder, warn};
use samrun_core::error::Cannot;
use samrun_core::event::{Failure, UnitReport};
use samrun_core::text::suggest;
use samrun_core::{Error, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use unpacked::Unpacked;

pub enum Target<'a> {
    Unit(Box<Root>, &'a str),
    Bundle(&'a Path),
}

pub struct Request<'a> {
    pub until: Option<&'a String>,
    pub recorded: bool,
    /// Which failed attempt, from 1; the last by default.
    pub attempt: Option<usize>,
    pub into: Option<&'a Path>,
    pub shell: bool,
    pub echo: Echo<'a>,
}

#[derive(Default)]
pub struct Replayed {
    /// `None` under `--recorded`, where nothing runs.
    pub report: Option<UnitReport>,
    /// Under `--recorded`, the failure as it was reported then.
    pub recorded: Option<Failure>,
    /// Where the repository stays, if it does.
    pub repo: Option<PathBuf>,
    /// Under `--shell`, the shell to start.
    pub shell: Option<Spawn>,
}

/// Replays, and calls `then` while the unit's folders are still there.
pub fn replay<T>(
    target: Target,
    request: &Request,
    emit: Emit,
    then: impl FnOnce(Replayed) -> Result<T>,
) -> Result<T> {
    if let Some(into) = request.into {
        require_room(into)?;
    }

    let toolchains = Toolchain::probe(&[])?;
    let unpacked = match &target {
        Target::Unit(..) if !request.recorded => None,
        Target::Unit(root, name) => Some(Unpacked::open(
            &newest_bundle(root, name)?,
            &toolchains[0],
            emit,
        )?),
        Target::Bundle(path) => Some(Unpacked::open(path, &toolchains[0], emit)?),
    };
    let (root, name) = match (&unpacked, &target) {
        (Some(unpacked), _) => (&unpacked.root, unpacked.manifest.unit.as_str()),
        (None, Target::Unit(root, name)) => (&**root, *name),
        (None, Target::Bundle(_)) => unreachable!("a bundle is always unpacked"),
    };
    let unit = load(root, name, &toolchains, request.until);

    let pool = WorkerPool::new(&toolchains, None)?;
    let slot = pool.area.slot()?;
    let place = PrivateCopy { root, slot: &slot };
    let replayed = match &unpacked {
        Some(unpacked) if request.recorded => restore(unpacked, unit, &place, request, emit)?,
        _ => run_again(&unit?, &place, request, emit)?,
    };
    then(replayed)
}

fn require_room(into: &Path) -> Result<()> {
    let is_file = into.exists() && !into.is_dir();
    if !is_file && into.join("repo").symlink_metadata().is_err() {
        return Ok(());
    }
    let message = format!(
        "{} is not a folder, or already holds `repo`",
        into.display()
    );
    Err(Error::input(message).hint("name a new folder"))
}

fn newest_bundle(root: &Root, name: &str) -> Result<PathBuf> {
    run_folder::newest_bundle(root, name).ok_or_else(|| {
        Error::input(format!("no failure of `{name}` is recorded"))
            .hint("a bundle is written when a unit fails or is flaky")
    })
}

fn load(
    root: &Root,
    name: &str,
    toolchains: &[Arc<Toolchain>],
    until: Option<&String>,
) -> Result<Unit> {
    let mut plan = Plan::load(&Loader::new(root), toolchains, &[name.to_owned()], true)?;
    let unit = plan.units.remove(0);

    let ids = unit.spec.scenario.ids();
    if let Some(until) = until
        && !ids.contains(until)
    {
        let error = Error::input(format!("`{name}` has no step or task `{until}`"));
        return Err(error.hint(suggest(until, ids.iter().map(String::as_str))));
    }
    Ok(unit)
}

/// Only `--shell` needs the unit, so a recording can be looked at even where the unit cannot be
/// loaded, as for want of a tool.
fn restore(
    unpacked: &Unpacked,
    unit: Result<Unit>,
    place: &PrivateCopy,
    request: &Request,
    emit: Emit,
) -> Result<Replayed> {
    let mut shell = None;
    if request.shell {
        shell = Some(place.begin_attempt(&unit?)?);
    }
    unpacked.show_log(request.echo)?;

    let (tree, top) = unpacked.attempt(request.attempt, emit)?;
    let lasting = lasting_folder(request)?;
    let folder = lasting.as_deref().unwrap_or(place.workspace());
    write_copy(&tree, &unpacked.manifest.work, folder)?;

    let top = folder.join(top);
    Ok(Replayed {
        recorded: unpacked.manifest.failure.clone(),
        shell: shell.map(|shell| interactive(&shell, &top)),
        repo: lasting.is_some().then_some(top),
        ..Replayed::default()
    })
}

fn run_again(unit: &Unit, place: &PrivateCopy, request: &Request, emit: Emit) -> Result<Replayed> {
    for warning in &unit.spec.warnings {
        warn(emit, warning);
    }
    for name in &unit.spec.scenario.secret_env {
        if std::env::var_os(&name.value).is_none() {
            warn(emit, format!("the secret {} is not set here", name.value));
        }
    }

    let shared = Shared::new(emit, None);
    let secrets = Secrets::new(&unit.spec.secrets);
    let log = Log::create(&place.slot.dir.join("log"), secrets, Some(request.echo))?;
    let mode = request.until.map_or(Mode::Normal, |id| Mode::Until(id));
    let (outcome, runner) = execute(unit, place, mode, &shared, log)?;

    let work = place.workspace();
    let mut top = outcome.top.clone();
    let lasting = lasting_folder(request)?;
    if let Some(folder) = &lasting {
        write_copy(&readable(work, emit), work, folder)?;
        top = folder.join(top.strip_prefix(work).unwrap_or(&top));
    }

    Ok(Replayed {
        report: Some(outcome.report(unit)),
        shell: request.shell.then(|| interactive(&runner.shell, &top)),
        repo: lasting.is_some().then_some(top),
        ..Replayed::default()
    })
}

/// Creates the folder in which the repository is to stay after samrun has ended, if it is to.
fn lasting_folder(request: &Request) -> Result<Option<PathBuf>> {
    if let Some(into) = request.into {
        fs::create_dir_all(into).cannot("create", into)?;
        return into.canonicalize().map(Some).cannot("create", into);
    }

    let is_for_inspection = request.recorded || request.until.is_some();
    if request.shell || !is_for_inspection {
        return Ok(None);
    }
    let folder = tempfile::Builder::new().prefix("samrun-replay-").tempdir();
    Ok(Some(
        folder.cannot("write in", std::env::temp_dir())?.keep(),
    ))
}

/// Writes what a unit left in `origin` to `folder`, or nothing if anything is in the way.
fn write_copy(tree: &Tree, origin: &Path, folder: &Path) -> Result<()> {
    for node in &tree.0 {
        let path = folder.join(&node.path);
        if path.symlink_metadata().is_ok() {
            let error = Error::input(format!("{} is in the way", path.display()));
            return Err(error.hint("name a new folder"));
        }
    }
    tree.write(folder, Some(origin))
}

/// What a unit left. It may have made some of that unreadable, which must not cost the rest.
fn readable(work: &Path, emit: Emit) -> Tree {
    let mut nodes = Vec::new();
    for entry in walk(work) {
        let entry = entry.cannot("list", work);
        match entry.and_then(|entry| Node::read(work, &entry).cannot("read", entry.path())) {
            Ok(node) => nodes.extend(node),
            Err(error) => warn(emit, format!("left out of the copy: {error}")),
        }
    }
    Tree(nodes)
}

fn interactive(shell: &Shell, top: &Path) -> Spawn {
    let mut bash = shell.bash(top);
    bash.args(["--noprofile", "--norc"])
        .env("PS1", "(samrun) \\W $ ");
    if let Some(term) = std::env::var_os("TERM") {
        bash.env("TERM", term);
    }
    bash
}
