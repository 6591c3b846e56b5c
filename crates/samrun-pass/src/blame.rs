//! How samrun itself may have made a command fail.

use crate::classify::programs;
use crate::fact::list;
use crate::{Site, shown};
use samrun_observe::{Observation, Program, Touched};

const BUILD: &[u8] = b"_build";

pub(crate) fn hint(seen: &Observation, site: &Site) -> Option<String> {
    let cause = match seen.denied_privileges.first() {
        Some(program) => format!("{} cannot gain privileges", program.display()),
        None if seen.tried_to_observe => "it cannot observe processes of its own".to_owned(),
        None => return hint_at_own_files(seen, site),
    };
    Some(format!("{cause} while samrun observes it; add --fresh"))
}

fn hint_at_own_files(seen: &Observation, site: &Site) -> Option<String> {
    let program = seen.paths.iter().find_map(|touched| {
        let mut all = touched
            .programs
            .iter()
            .map(|number| &seen.programs[*number]);
        all.find(|program| took_it_for_the_projects(program, touched, site))
    })?;
    let name = shown(programs::name_of(program));
    Some(format!(
        "{name} came upon samrun's own files in _build/, so have it leave that folder out"
    ))
}

/// Most tools that walk the work tree pass over these files, by their names or by `.gitignore`.
fn took_it_for_the_projects(program: &Program, touched: &Touched, site: &Site) -> bool {
    let name = site.rules.name(&touched.path);
    match name.strip_prefix(BUILD) {
        Some([]) => {
            let is_asked = programs::is_shell(program)
                || programs::is_one_of(program, &["gmake", "make", "mkdir"]);
            is_asked && list(BUILD, false, site).is_empty()
        }
        Some([b'/', ..]) => {
            touched.looks.read && programs::is_one_of(program, &["grep"]) && (site.is_own)(name)
        }
        _ => false,
    }
}
