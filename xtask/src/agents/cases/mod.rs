//! The list of cases. Each is one program in one situation, and is named `program/situation/place`.

mod apply;
mod hooks;
mod plans;
mod repository;
mod stages;
mod tasks;

use super::faults;
use super::program::Program;
use super::sandbox::Sandbox;
use anyhow::Result;
use apply::Place;
use clap::ValueEnum;

type Check = Box<dyn Fn(&Sandbox) -> Result<()> + Sync>;

/// A situation that is tried in place and isolated.
type Situation = fn(&Sandbox, Place) -> Result<()>;

pub struct Case {
    pub name: String,
    pub program: Program,
    check: Check,
}

impl Case {
    fn new(
        program: Program,
        name: &str,
        check: impl Fn(&Sandbox) -> Result<()> + Sync + 'static,
    ) -> Self {
        Self {
            name: format!("{}/{name}", program.name()),
            program,
            check: Box::new(check),
        }
    }

    pub fn check(&self, sandbox: &Sandbox) -> Result<()> {
        (self.check)(sandbox)
    }
}

pub fn all() -> Vec<Case> {
    Program::value_variants()
        .iter()
        .copied()
        .flat_map(of)
        .collect()
}

fn of(program: Program) -> Vec<Case> {
    let mut situations: Vec<(&str, Situation)> = vec![
        ("hang", tasks::hang),
        ("success", tasks::success),
        ("wreck", tasks::wreck),
    ];
    // aider has no shell.
    if program != Program::Aider {
        situations.push(("given-files", tasks::given_files));
    }

    let mut cases = Vec::new();
    for place in [Place::InPlace, Place::Isolated] {
        for fault in faults::of(program) {
            let name = format!("{}/{}", fault.name, place.name());
            let check = move |sandbox: &Sandbox| tasks::fault(sandbox, place, &fault);
            cases.push(Case::new(program, &name, check));
        }
        for &(name, situation) in &situations {
            let name = format!("{name}/{}", place.name());
            cases.push(Case::new(program, &name, move |sandbox| {
                situation(sandbox, place)
            }));
        }
    }

    cases.push(Case::new(program, "talk-and-edit", tasks::talk_and_edit));
    cases.push(Case::new(program, "talk-only", tasks::talk_only));
    if matches!(program, Program::Claude | Program::Gemini) {
        cases.push(Case::new(program, "confined", plans::confined));
    }
    if program == Program::Claude {
        cases.push(Case::new(program, "hooks-subagent", hooks::subagent));
        let background = hooks::background_command;
        cases.push(Case::new(program, "hooks-background", background));
    }
    if program == Program::Aider {
        // The others' own retries are turned off.
        cases.push(Case::new(program, "own-retry", tasks::own_retry));
    } else {
        cases.push(Case::new(program, "plan", plans::to_its_end));
        cases.push(Case::new(program, "stages", stages::all_seven));
        cases.push(Case::new(program, "hooks-undo", hooks::undo));
        cases.push(Case::new(program, "hooks-under-apply", hooks::under_apply));
    }
    cases
}
