//! Takes one event from an agent. Whatever goes wrong, the agent must go on: it reads standard
//! output as orders and a status of 2 as a veto, so failures go to standard error and to a log.

use super::event::Event;
use super::{expire, failures};
use crate::commands::phase::options;
use crate::commands::{Context, repository};
use crate::output::to_stderr;
use samrun_core::config::Config;
use samrun_core::error::Cannot;
use samrun_core::text::one_line;
use samrun_core::{Error, Result};
use samrun_pipeline::service::{Options, Service};
use samrun_recovery::{Repo, WorkTree, conversation};
use std::io::{IsTerminal, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

/// Less than any of the agents waits for a hook.
const DEFAULT_WAIT: Duration = Duration::from_secs(20);

/// The work tree that an event is about.
struct Place {
    /// The user's own, whose store gets the point.
    home: Repo,
    /// The agent works in the worktree of `home`'s isolated phase.
    is_isolated: bool,
}

impl Place {
    fn of(repo: Repo) -> Self {
        let repo = project_around(&repo).unwrap_or(repo);
        let owner = WorkTree::owner_of(&repo);
        Self {
            is_isolated: owner.is_some(),
            home: owner.unwrap_or(repo),
        }
    }
}

/// Claude Code's `cwd` follows its shell. When that enters a submodule or a nested repository, the
/// turn still belongs to the project, whose points hold those too. They hold no other worktree.
fn project_around(repo: &Repo) -> Option<Repo> {
    let folder = std::env::var_os("CLAUDE_PROJECT_DIR")?;
    let project = repository(Some(Path::new(&folder))).ok()?;
    let is_nested = repo.top.starts_with(&project.top) && repo.common_dir != project.common_dir;
    is_nested.then_some(project)
}

pub(super) fn run(dir: Option<&Path>, context: &Context) {
    // A panic before the repository is known has no log to go to, and has printed itself.
    let _ = catch_unwind(AssertUnwindSafe(|| receive(dir, context)));
}

fn receive(dir: Option<&Path>, context: &Context) {
    if std::io::stdin().is_terminal() {
        let hint = "samrun hook: an agent runs this, with an event on standard input; set that up with `samrun hook install AGENT`\n";
        return to_stderr(hint);
    }

    let event = read_event();
    let cwd = event.as_ref().ok().and_then(|event| event.cwd.as_deref());
    // An agent's shell may stand in a folder that it has just removed.
    let nearest = cwd.and_then(|cwd| cwd.ancestors().find(|folder| folder.exists()));
    let place = repository(dir.or(nearest)).map(Place::of);

    let failure = match (&event, &place) {
        (Err(error), _) | (_, Err(error)) => error.clone(),
        (Ok(event), Ok(place)) => {
            match catch_unwind(AssertUnwindSafe(|| save(event, place, context))) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error,
                Err(panic) => failures::of_panic(&*panic),
            }
        }
    };
    let home = place.as_ref().ok().map(|place| &place.home);
    complain(home, &format!("no point was made: {failure}"));
}

fn read_event() -> Result<Event> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.cannot("read", "standard input")?;
    Event::parse(&bytes)
}

fn complain(home: Option<&Repo>, message: &str) {
    to_stderr(&format!("samrun hook: {}\n", one_line(message)));
    if let Some(home) = home {
        failures::note(home, message);
    }
}

fn save(event: &Event, place: &Place, context: &Context) -> Result<()> {
    let home = &place.home;
    let config = super::config(home, context);
    let (options, wait) = match &config {
        Ok(config) => (options(config), config.hook.wait),
        Err(broken) => (options_despite(broken, home)?, None),
    };
    let service = Service::open_read_only(home.clone(), options)?;

    let mut tree = service.home.clone();
    if place.is_isolated {
        let found = service.phase()?.map(|phase| service.home.of_phase(&phase));
        let closed = || Error::refused("the phase of this isolated worktree is not open");
        tree = found.transpose()?.flatten().ok_or_else(closed)?;
    }

    let wait = wait.map_or(DEFAULT_WAIT, |wait| wait.0);
    let made = conversation::record(&tree, event.report(&tree.repo.top), wait)?;
    if made.is_some()
        && let Ok(Config { hook, .. }) = &config
        && let Err(error) = expire::start_if_due(&service.home, hook, context)
    {
        complain(Some(home), &format!("old points did not expire: {error}"));
    }
    Ok(())
}

/// An agent that breaks `samrun.toml` needs its points most. With the defaults, what `exclude`
/// names would be read, so the last point's exclusions stand in.
fn options_despite(broken: &Error, home: &Repo) -> Result<Options> {
    let service = Service::open_read_only(home.clone(), Options::default())?;
    let Some(exclude) = conversation::last_exclusions(&service.home)? else {
        return Err(broken.clone());
    };

    let message = format!("{broken}; going on with what the last point excluded");
    complain(Some(home), &message);
    Ok(Options {
        exclude,
        ..Options::default()
    })
}
