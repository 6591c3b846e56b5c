//! Replays a unit in a private copy of its fixture: runs it again, or restores what it left.

use super::destination::{interactive, lasting_folder, readable, write_copy};
use super::unpacked::Unpacked;
use super::{Replay, Replayed};
use crate::execute::{Mode, Outcome, Place, PrivateCopy, execute};
use samrun_core::text::suggest;
use samrun_core::{Error, Result};
use samrun_sys::process::{Confinement, Log};
use samrun_unit::load::{Loader, Plan, Unit};
use samrun_unit::root::Root;
use samrun_unit::runner::{Runner, Shared};
use std::sync::Arc;

pub(super) fn load(replay: &Replay, loader: &Loader, name: &str) -> Result<Unit> {
    let plan = Plan::load(loader, replay.toolchains, &[name.to_owned()], true)?;
    let mut unit = plan.units.into_iter().next().expect("the name fits a unit");
    check_until(replay, &unit)?;

    // A bundle's own `writable` and `network` would let it loosen what `--confine` asks for.
    let keeps_own = unit.spec.confinement.is_some() && !loader.root.is_from_bundle();
    if replay.request.confine && !keeps_own {
        let spec = Arc::get_mut(&mut unit.spec).expect("the plan's other units are gone");
        spec.confinement = Some(Confinement::default());
    }
    Ok(unit)
}

pub(super) fn check_until(replay: &Replay, unit: &Unit) -> Result<()> {
    let ids = unit.spec.scenario.ids();
    match replay.request.until {
        Some(until) if !ids.contains(until) => {
            let error = Error::input(format!("`{}` has no step or task `{until}`", unit.name));
            Err(error.hint(suggest(until, ids.iter().map(String::as_str))))
        }
        _ => Ok(()),
    }
}

/// Only `--shell` needs the unit, so a recording can be looked at even where the unit cannot be
/// loaded, as for want of a tool.
pub(super) fn restore(
    replay: &Replay,
    unpacked: &Unpacked,
    unit: Result<Unit>,
) -> Result<Replayed> {
    let request = replay.request;
    let place = PrivateCopy {
        root: &unpacked.root,
        slot: replay.slot,
    };
    let mut shell = None;
    if request.shell {
        shell = Some(place.begin_attempt(&unit?)?);
    }
    replay.show_recorded_log()?;

    let (tree, top) = unpacked.attempt(request.attempt, replay.emit)?;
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

pub(super) fn run_again(replay: &Replay, root: &Root, unit: &Unit) -> Result<Replayed> {
    let place = PrivateCopy {
        root,
        slot: replay.slot,
    };
    let shared = Shared::new(replay.emit, None);
    let (outcome, runner) = run(replay, unit, &place, &shared)?;

    let work = place.workspace();
    let mut top = outcome.top.clone();
    let lasting = lasting_folder(replay.request)?;
    if let Some(folder) = &lasting {
        write_copy(&readable(work, replay.emit), work, folder)?;
        top = folder.join(top.strip_prefix(work).unwrap_or(&top));
    }

    let wants_shell = replay.request.shell;
    Ok(Replayed {
        report: Some(outcome.report(unit)),
        shell: wants_shell.then(|| interactive(&runner.shell, &top)),
        repo: lasting.is_some().then_some(top),
        ..Replayed::default()
    })
}

/// Runs the unit, with its output shown.
pub(super) fn run<'a>(
    replay: &'a Replay,
    unit: &'a Unit,
    place: &'a dyn Place,
    shared: &'a Shared,
) -> Result<(Outcome, Runner<'a>)> {
    for warning in &unit.spec.warnings {
        replay.warn(warning);
    }
    for name in &unit.spec.scenario.secret_env {
        if std::env::var_os(&name.value).is_none() {
            replay.warn(format!("the secret {} is not set here", name.value));
        }
    }

    let request = replay.request;
    let log = Log::create(&replay.slot.dir.join("log"), Some(request.echo))?;
    let mode = request.until.map_or(Mode::Normal, |id| Mode::Until(id));
    execute(unit, place, mode, shared, log)
}
