//! The reasons to save no pass that do not depend on a path.

use super::{programs, times};
use crate::hints::Hints;
use crate::{Site, Unsaved, shown};
use samrun_observe::Observation;

pub fn check(seen: &Observation, site: &Site, hints: &Hints) -> Result<(), Unsaved> {
    if let Some(unseen) = seen.unseen.first() {
        return Err(Unsaved::Unobservable(unseen.to_string()));
    }
    if let Some(program) = seen.denied_privileges.first() {
        let why = format!("{} ran without its privileges", program.display());
        return Err(Unsaved::Other(why));
    }
    if let Some(server) = seen.servers.first()
        && !site.rules.is_unaffected_by_network
    {
        return Err(Unsaved::Server(server.to_string()));
    }
    if let Some(names) = &seen.left_behind {
        return Err(Unsaved::LeftBehind(names.clone()));
    }
    if let Some(number) = seen.descriptors.iter().find(|number| **number > 2) {
        let why = format!("it used the descriptor {number}, which samrun was given");
        return Err(Unsaved::Other(why));
    }

    for (number, program) in seen.programs.iter().enumerate() {
        let name = shown(programs::name_of(program));
        if asks_about_the_moment(number, seen, site, hints) {
            let why = format!("{name} asked what the machine is running or has free");
            return Err(Unsaved::Other(why));
        }
        if times::asks_for_age(program) {
            return Err(Unsaved::Other(format!("it asked {name} how old a file is")));
        }
    }
    Ok(())
}

/// Whether the program of this number learned something about the machine that no fact can hold.
fn asks_about_the_moment(number: usize, seen: &Observation, site: &Site, hints: &Hints) -> bool {
    let program = &seen.programs[number];
    if programs::looks_for_its_children(program) {
        return false;
    }

    // Many libraries ask about a file system only to learn its kind.
    let wants_space = programs::shows_file_system(program)
        || (hints.names_space && programs::may_run_code(program));

    (programs::is_monitor(program) && !program.path.starts_with(site.top()))
        || (seen.saw_other_processes.contains(&number) && !programs::lists_in_passing(program))
        || (seen.saw_free_space.contains(&number) && wants_space)
}
