//! `checkout = true`: the keys that go with it, and what they come to.

use super::CommandLine;
use crate::checkout::{Checkout, FileList, Kind};
use samrun_core::Error;
use samrun_core::Result;
use samrun_core::scenario::Scenario;
use samrun_core::source::Source;
use samrun_core::validate::{PathSet, check_globs, from_top, is_negated, path_set, stays_inside};
use samrun_core::value::{At, Confine};
use samrun_store::as_path;
use std::path::{Component, Path};
use std::sync::Arc;

/// What a scenario that runs in the user's checkout has in place of a fixture.
#[derive(Debug)]
pub struct InCheckout {
    pub checkout: Arc<Checkout>,
    /// What `unaffected-by` and `outputs` name.
    pub left_out: PathSet,
    /// For `samrun exec`.
    pub command_line: Option<CommandLine>,
    pub is_parallel: bool,
    output_globs: Vec<String>,
    /// The checkout when the scenario was loaded.
    pub(super) at_first: Contents,
}

/// The part of a checkout that bears on one scenario.
#[derive(Clone, Debug, Default)]
pub(super) struct Contents {
    pub files: Option<Arc<FileList>>,
    pub outputs: Option<Arc<FileList>>,
}

impl InCheckout {
    pub(super) fn new(checkout: Arc<Checkout>, scenario: &Scenario) -> Result<Self> {
        let outputs = scenario.outputs.iter();
        let unaffected = scenario.unaffected_by.iter().map(|glob| glob.value.clone());
        let left_out = unaffected.chain(outputs.clone().map(|glob| from_top(glob)));
        let mut new = Self {
            checkout,
            left_out: path_set(left_out)?,
            command_line: None,
            is_parallel: is_set(&scenario.parallel),
            output_globs: outputs.map(|glob| glob.value.clone()).collect(),
            at_first: Contents::default(),
        };
        new.at_first = new.contents()?;
        Ok(new)
    }

    /// By the checkout's latest scan.
    pub(super) fn contents(&self) -> Result<Contents> {
        let mut contents = Contents {
            files: Some(self.checkout.latest()?.without(&self.left_out)),
            outputs: None,
        };
        if !self.output_globs.is_empty() {
            let globs: Vec<_> = self.output_globs.iter().map(String::as_str).collect();
            contents.outputs = Some(self.checkout.outputs(&globs)?);
        }
        Ok(contents)
    }

    /// The first glob of `outputs` that names none of these files.
    pub fn missing_output(&self, outputs: &FileList) -> Option<&str> {
        let is_there = |glob: &str| {
            let set = path_set([from_top(glob)]).unwrap_or_default();
            outputs.iter().any(|file| set.is_match(as_path(file.path)))
        };
        let mut globs = self.output_globs.iter().map(String::as_str);
        globs.find(|glob| !is_negated(glob) && !is_there(glob))
    }
}

/// The first file of which nothing is known.
pub fn first_unreadable(files: &FileList) -> Option<String> {
    let unreadable = files.iter().find(|file| file.kind == Kind::Unreadable)?;
    Some(unreadable.name())
}

pub(super) fn is_set(flag: &Option<At<bool>>) -> bool {
    flag.as_ref().is_some_and(|flag| flag.value)
}

/// Checks the keys of one scenario, without the defaults of `samrun.toml`.
pub(super) fn validate(own: &Scenario, source: &Source) -> Result<()> {
    if is_set(&own.checkout) {
        refuse_conflicts(own, source)?;
        check_list(&own.unaffected_by, source, true)?;
        return check_list(&own.outputs, source, false);
    }

    let needing = [
        ("unaffected-by", first(&own.unaffected_by)),
        ("outputs", first(&own.outputs)),
        ("parallel", offset(&own.parallel)),
    ];
    for (key, offset) in needing {
        if let Some(offset) = offset {
            let error = source.error(offset, format!("`{key}` needs `checkout = true`"));
            return Err(error.hint("add that, or remove this key"));
        }
    }
    Ok(())
}

/// The globs of `unaffected-by` or `outputs`. In a filter, a leading slash stands for the top.
fn check_list(globs: &[At<String>], source: &Source, is_filter: bool) -> Result<()> {
    let texts: Vec<_> = globs.iter().map(|glob| glob.as_str()).collect();
    check_globs(&texts).map_err(|(at, error)| source.blame(globs[at].offset)(error))?;

    for glob in globs {
        let mut path = glob.trim_start_matches('!');
        if is_filter {
            path = path.trim_start_matches('/');
        }
        if !stays_inside(Path::new(path)) {
            let message = format!("`{}` names nothing inside the work tree", glob.value);
            let hint = "write a glob from the work tree's top, such as `dir/**`";
            return Err(source.blame(glob.offset)(Error::input(message).hint(hint)));
        }
    }
    Ok(())
}

fn refuse_conflicts(own: &Scenario, source: &Source) -> Result<()> {
    const PRIVATE: &str = "that needs a private copy: move it to a scenario without `checkout`";
    const UNCONFINED: &str = "a unit in the checkout is never confined: remove the key";

    let of_steps = |offset_in: fn(&samrun_core::scenario::Step) -> Option<usize>| {
        own.step.iter().find_map(|step| offset_in(step))
    };
    let confine = own.confine.as_ref();
    let confine = confine.filter(|confine| confine.value != Confine::Off);
    let conflicts = [
        (
            "`fixture`",
            offset(&own.fixture),
            "the checkout takes the fixture's place: remove one of the two",
        ),
        (
            "a phase",
            first(&own.phase),
            "write [[step]], or remove `checkout` and run the phases here with `samrun apply`",
        ),
        ("`hazards`", offset(&own.hazards), PRIVATE),
        (
            "a `hazard` step",
            of_steps(|step| offset(&step.hazard)),
            PRIVATE,
        ),
        ("a `doc` step", of_steps(|step| offset(&step.doc)), PRIVATE),
        (
            "a `snapshot` step",
            of_steps(|step| offset(&step.snapshot)),
            PRIVATE,
        ),
        (
            "`remotes`",
            own.remotes.values().map(|at| at.offset).min(),
            PRIVATE,
        ),
        (
            "`confine`",
            confine.map(|confine| confine.offset),
            UNCONFINED,
        ),
        ("`writable`", first(&own.writable), UNCONFINED),
    ];

    for (what, offset, hint) in conflicts {
        if let Some(offset) = offset {
            let message = format!("{what} cannot go with `checkout = true`");
            return Err(source.error(offset, message).hint(hint));
        }
    }
    Ok(())
}

/// Someone who names the project itself as the fixture wants to run in the checkout.
pub(super) fn hint_for_fixture(source: &Source) -> Option<Error> {
    let fixture = source.parse::<Scenario>().ok()?.fixture?;
    let mut parts = Path::new(&fixture.value).components();
    if !parts.all(|part| matches!(part, Component::CurDir | Component::ParentDir)) {
        return None;
    }

    let message = format!("`{}` is not the name of a fixture", fixture.value);
    let hint = "to run in your own checkout, write `checkout = true` in place of `fixture`";
    Some(source.error(fixture.offset, message).hint(hint))
}

fn offset<T>(key: &Option<At<T>>) -> Option<usize> {
    key.as_ref().map(|at| at.offset)
}

fn first<T>(list: &[At<T>]) -> Option<usize> {
    list.first().map(|at| at.offset)
}
