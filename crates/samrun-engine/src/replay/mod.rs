//! `replay`: one unit again, from the root or from a bundle. It never touches the checkpoint.

pub(crate) mod bundle;
#[cfg(test)]
mod fuzz;

use crate::execute::{Mode, Place, PrivateCopy, execute};
use crate::plan::{Loader, Plan, Toolchain, Unit};
use crate::pool::WorkerPool;
use crate::process::{Echo, Log, Secrets, Spawn};
use crate::root::Root;
use crate::runner::Shared;
use crate::tree::{Node, Tree, walk};
use crate::workspace::{Area, Shell};
use crate::{Emit, runs, warn};
use bundle::Manifest;
use samrun_core::error::Cannot;
use samrun_core::event::{Failure, UnitReport};
use samrun_core::text::{count, suggest};
use samrun_core::{Error, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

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

pub struct Replayed<'a> {
    /// `None` under `--recorded`, where nothing runs.
    pub report: Option<UnitReport>,
    /// Under `--recorded`, the failure as it was reported then.
    pub recorded: Option<Failure>,
    /// Where the repository stays, if it does.
    pub repo: Option<&'a Path>,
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
    if let Some(into) = request.into.filter(|into| {
        into.read_dir().map_or(into.exists(), |mut inside| {
            inside.any(|entry| entry.is_ok_and(|entry| entry.file_name() == "repo"))
        })
    }) {
        return Err(Error::input(format!(
            "{} is not a folder, or already holds `repo`",
            into.display()
        ))
        .hint("name a new folder"));
    }
    let (unpacked, toolchains) = (Area::new(None)?, Toolchain::probe(&[])?);
    let open = |path: &Path| {
        unpack(path, &unpacked.dir, &toolchains[0], emit).map_err(|error| {
            if error.file.is_some() {
                error
            } else {
                error.in_file(path.display())
            }
        })
    };
    let (root, name, recording) = match target {
        Target::Unit(root, name) if !request.recorded => (*root, name.to_owned(), None),
        Target::Unit(root, name) => {
            let none = || {
                Error::input(format!("no failure of `{name}` is recorded"))
                    .hint("a bundle is written when a unit fails or is flaky")
            };
            open(&runs::newest_bundle(&root, name).ok_or_else(none)?)?
        }
        Target::Bundle(path) => open(path)?,
    };
    let recording = recording.filter(|_| request.recorded);
    let loaded = Plan::load(
        &Loader::new(&root),
        &toolchains,
        std::slice::from_ref(&name),
        true,
    )
    .map(|mut plan| plan.units.remove(0));
    // A recording can be looked at even where the unit cannot run, for want of a tool.
    let unit = if recording.is_some() && !request.shell {
        loaded.ok()
    } else {
        Some(loaded?)
    };
    let ids = unit
        .as_ref()
        .map(|unit| unit.spec.scenario.ids())
        .unwrap_or_default();
    if let Some(until) = request.until.filter(|until| !ids.contains(until)) {
        return Err(
            Error::input(format!("`{name}` has no step or task `{until}`"))
                .hint(suggest(until, ids.iter().map(String::as_str))),
        );
    }
    let pool = WorkerPool::new(&toolchains, None)?;
    let slot = pool.area.slot()?;
    let place = PrivateCopy {
        root: &root,
        slot: &slot,
    };
    let mut replayed = Replayed {
        report: None,
        recorded: None,
        repo: None,
        shell: None,
    };
    let mut shell = unit
        .as_ref()
        .map(|unit| place.begin_attempt(unit))
        .transpose()?;
    // What the unit left, where that was, and the repository's place in it.
    let (tree, origin, top) = match (recording, &unit) {
        (Some((manifest, tree)), _) => {
            std::io::copy(
                &mut File::open(unpacked.dir.join("log")).cannot("read", "the log")?,
                &mut Echoing(request.echo),
            )
            .cannot("show", "the log")?;
            replayed.recorded.clone_from(&manifest.failure);
            let (tree, top) = pick(&manifest, &tree, request.attempt, emit)?;
            (Some(tree), manifest.work, top)
        }
        (None, unit) => {
            let (report, top, last_shell) = run(
                &place,
                unit.as_ref().expect("it is loaded unless recorded"),
                request,
                emit,
            )?;
            (replayed.report, shell) = (Some(report), Some(last_shell));
            (None, slot.work.clone(), top)
        }
    };
    let stays =
        request.into.is_some() || (!request.shell && (request.recorded || request.until.is_some()));
    let home = match request.into {
        Some(into) => fs::create_dir_all(into)
            .and_then(|()| into.canonicalize())
            .cannot("create", into)?,
        None if stays => tempfile::Builder::new()
            .prefix("samrun-replay-")
            .tempdir()
            .cannot("write in", std::env::temp_dir())?
            .keep(),
        None => slot.work.clone(),
    };
    let tree = match tree {
        None if stays => Some(readable(&slot.work, emit)),
        tree => tree,
    };
    let mut places = tree
        .iter()
        .flat_map(|tree| &tree.0)
        .map(|node| home.join(&node.path));
    if let Some(taken) = places.find(|place| place.symlink_metadata().is_ok()) {
        return Err(
            Error::input(format!("{} is in the way", taken.display())).hint("name a new folder")
        );
    }
    tree.iter()
        .try_for_each(|tree| tree.write(&home, Some(&origin)))?;
    let top = home.join(top);
    if let Some(shell) = shell.filter(|_| request.shell) {
        let mut bash = shell.bash(&top);
        bash.args(["--noprofile", "--norc"])
            .env("PS1", "(samrun) \\W $ ")
            .envs(std::env::var_os("TERM").map(|term| ("TERM", term)));
        replayed.shell = Some(bash);
    }
    then(Replayed {
        repo: stays.then_some(&top),
        ..replayed
    })
}

/// What a unit left. It may have made some of that unreadable, which must not cost the rest.
fn readable(work: &Path, emit: Emit) -> Tree {
    let nodes = walk(work).into_iter().filter_map(|entry| {
        let node = entry
            .cannot("list", work)
            .and_then(|entry| Node::read(work, &entry).cannot("read", entry.path()));
        node.inspect_err(|error| warn(emit, format!("left out of the copy: {error}")))
            .ok()?
    });
    Tree(nodes.collect())
}

struct Echoing<'a>(Echo<'a>);

impl std::io::Write for Echoing<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        (self.0)(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A root, the name of the unit, and what a bundle recorded.
type Opened = (Root, String, Option<(Manifest, Tree)>);

/// Makes a root of the bundle under `dir`.
fn unpack(path: &Path, dir: &Path, toolchain: &Toolchain, emit: Emit) -> Result<Opened> {
    let mut log = File::create(dir.join("log")).cannot("write in", dir)?;
    let (manifest, tree) = bundle::read(bundle::open(path)?, &mut log)?;
    for warning in manifest.withheld_warnings() {
        warn(emit, warning);
    }
    let root = dir.join("root");
    fs::create_dir(&root).cannot("create", &root)?;
    tree.under(Path::new("root"))
        .write(&root, None)
        .map_err(Error::into_input)?;
    let root = Root {
        pinned_docs: manifest.docs.clone(),
        pinned_env: Some(manifest.env.clone()),
        ..Root::open(&root)?
    };
    for (program, recorded) in &manifest.toolchain {
        match toolchain
            .identity
            .listing
            .get(program)
            .filter(|here| *here != recorded)
        {
            Some(_) if program == "samrun" => warn(
                emit,
                format!(
                    "samrun differs from the recording: that was another build, of version {}, and this is {}",
                    manifest.samrun,
                    crate::VERSION
                ),
            ),
            Some(here) => warn(
                emit,
                format!(
                    "{program} differs from the recording: that was {recorded}, and this is {here}"
                ),
            ),
            None => {}
        }
    }
    Ok((root, manifest.unit.clone(), Some((manifest, tree))))
}

fn pick(
    manifest: &Manifest,
    tree: &Tree,
    attempt: Option<usize>,
    emit: Emit,
) -> Result<(Tree, PathBuf)> {
    let number = attempt.unwrap_or(manifest.attempts.len());
    let recorded = number
        .checked_sub(1)
        .and_then(|at| manifest.attempts.get(at));
    let recorded = recorded
        .filter(|recorded| samrun_core::validate::stays_inside(&recorded.top))
        .ok_or_else(|| {
            Error::input(format!(
                "there is no attempt {number}: the bundle holds {}",
                count(manifest.attempts.len(), "failed attempt")
            ))
        })?;
    recorded
        .omitted
        .iter()
        .for_each(|what| warn(emit, format!("left out of the recording: {what}")));
    Ok((
        tree.under(&Path::new("attempts").join(number.to_string())),
        recorded.top.clone(),
    ))
}

fn run(
    place: &PrivateCopy,
    unit: &Unit,
    request: &Request,
    emit: Emit,
) -> Result<(UnitReport, PathBuf, Shell)> {
    for name in unit
        .spec
        .scenario
        .secret_env
        .iter()
        .filter(|name| std::env::var_os(&name.value).is_none())
    {
        warn(emit, format!("the secret {} is not set here", name.value));
    }
    let shared = Shared::new(emit, None);
    let log = Log::create(
        &place.slot.dir.join("log"),
        Secrets::new(&unit.spec.secrets),
        Some(request.echo),
    )?;
    let mode = request.until.map_or(Mode::Normal, |id| Mode::Until(id));
    let (outcome, runner) = execute(unit, place, mode, &shared, log)?;

    let top = outcome
        .top
        .strip_prefix(place.workspace())
        .unwrap_or(&outcome.top);
    Ok((outcome.report(unit), top.to_owned(), runner.shell))
}
