//! `checkout = true`: the keys that go with it, and what they come to.

use super::CommandLine;
use super::toolchain::find_program;
use crate::checkout::{Checkout, FileList, Lazy, Scan};
use rustix::process::{getegid, geteuid, getgroups};
use samrun_core::Error;
use samrun_core::Result;
use samrun_core::identity::{Identity, hash_value};
use samrun_core::scenario::Scenario;
use samrun_core::source::Source;
use samrun_core::text::suggest;
use samrun_core::validate::{PathSet, check_globs, from_top, is_negated, path_set, stays_inside};
use samrun_core::value::{At, Confine};
use samrun_pass::{Environment, Mode, Rules, Site, lazy};
use samrun_runners::Preset;
use samrun_store::as_path;
use std::num::NonZeroUsize;
use std::path::{Component, Path};
use std::sync::Arc;

/// The part of a key that is the hash of the variables.
pub const ENVIRONMENT: &str = "environment";

/// What a scenario that runs in the user's checkout has in place of a fixture.
#[derive(Debug)]
pub struct InCheckout {
    pub checkout: Arc<Checkout>,
    /// What `unaffected-by`, `outputs` and `scratch` name.
    left_out: Arc<PathSet>,
    pub mode: Mode,
    rules: Arc<Rules>,
    /// Unobserved, the hash of the program that it starts.
    program: Option<[u8; 16]>,
    /// For `samrun exec`.
    pub command_line: Option<CommandLine>,
    pub is_parallel: bool,
    output_globs: Vec<String>,
    /// Its files when the scenario was loaded.
    pub(super) at_first: Option<Lazy<Arc<FileList>>>,
}

impl InCheckout {
    pub(super) fn new(checkout: Arc<Checkout>, scenario: &Scenario) -> Result<Self> {
        let rules = rules(&checkout, scenario)?;
        let outputs = scenario.outputs.iter().map(|glob| from_top(glob));
        let filters = scenario.unaffected_by.iter().chain(&scenario.scratch);
        let left_out = filters.map(|glob| glob.value.clone()).chain(outputs);

        let mut new = Self {
            checkout,
            left_out: Arc::new(path_set(left_out)?),
            mode: match is_set(&scenario.unobserved) {
                true => Mode::Unobserved,
                false => Mode::Observed,
            },
            rules: Arc::new(rules),
            program: None,
            command_line: None,
            is_parallel: is_set(&scenario.parallel),
            output_globs: texts(&scenario.outputs)
                .into_iter()
                .map(String::from)
                .collect(),
            at_first: None,
        };
        new.at_first = Some(new.files()?);
        new.starts("bash".as_ref(), "".as_ref())?;
        Ok(new)
    }

    /// Says which program it starts, and in which folder.
    pub(super) fn starts(&mut self, program: &Path, dir: &Path) -> Result<()> {
        if self.mode == Mode::Unobserved {
            let file = find_program(program, dir).and_then(|path| path.canonicalize().ok());
            self.program = file
                .map(|file| self.checkout.disk.hash(&file))
                .transpose()?;
        }
        Ok(())
    }

    /// Adds what a pass rests on, and no observer sees.
    pub(super) fn add_to_key(&self, key: &mut Identity) {
        // The environment covers these, and a hash of one value would let it be guessed.
        let passed = key.parts.remove("pass-env");
        key.groups
            .retain(|group| Some(&group.hash) != passed.as_ref());
        key.add(ENVIRONMENT, self.rules.environment.hash());

        let system = (std::env::consts::OS, std::env::consts::ARCH);
        key.add("platform", hash_value(&(system, user())));
        key.add("processors", hash_value(&processors()));
        key.add("ulimit", hash_value(&limits()));
        match self.mode {
            Mode::Observed => key.add("umask", hash_value(&samrun_sys::tree::umask())),
            Mode::Unobserved => key.add("program", hash_value(&self.program)),
        }
    }

    /// The work tree by the checkout's latest scan.
    pub fn site(&self) -> Result<Site> {
        let scan = self.checkout.latest_scan()?;
        let written = self.checkout.written();
        Ok(Site {
            rules: self.rules.clone(),
            disk: self.checkout.disk.clone(),
            is_own: Arc::new(move |path| {
                written.is_samruns_own(path) || written.is_build_folder(path)
            }),
            files: self.files_of(&scan),
            survey: scan.survey,
            outputs: self.outputs()?,
        })
    }

    /// Whether `scratch` names this file, from the work tree's top.
    pub fn is_scratch(&self, name: &Path) -> bool {
        self.rules.scratch.contains(name, false)
    }

    /// An option as its user would write it: a flag, or a key.
    pub fn spell(&self, option: &str) -> String {
        match self.command_line {
            Some(_) => format!("--{option}"),
            None => format!("`{option}`"),
        }
    }

    /// By the checkout's latest scan.
    pub(super) fn files(&self) -> Result<Lazy<Arc<FileList>>> {
        Ok(self.files_of(&self.checkout.latest_scan()?))
    }

    fn files_of(&self, scan: &Scan) -> Lazy<Arc<FileList>> {
        let (files, left_out) = (scan.files.clone(), self.left_out.clone());
        lazy(move || files.without(&left_out))
    }

    fn outputs(&self) -> Result<Option<Arc<FileList>>> {
        let globs: Vec<_> = self.output_globs.iter().map(String::as_str).collect();
        let outputs = (!globs.is_empty()).then(|| self.checkout.outputs(&globs));
        outputs.transpose()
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

/// The ids of the user and of each of its groups.
fn user() -> (u32, u32, Vec<u32>) {
    let groups = getgroups().unwrap_or_default();
    let groups = groups.iter().map(|group| group.as_raw()).collect();
    (geteuid().as_raw(), getegid().as_raw(), groups)
}

/// How many a command may use, and which the machine has. Nearly every runtime asks as it starts, so
/// there is no telling which command goes by the answer.
fn processors() -> (Option<NonZeroUsize>, Option<Vec<u8>>) {
    let usable = std::thread::available_parallelism().ok();
    (usable, std::fs::read("/sys/devices/system/cpu/online").ok())
}

/// The soft limits that can fail a command.
fn limits() -> Vec<Option<u64>> {
    use rustix::process::Resource::{As, Cpu, Data, Fsize, Nofile, Nproc, Stack};
    /// The usual limit is far higher, and differs with a machine's memory.
    const MANY_PROCESSES: u64 = 4096;

    let limit = |resource| rustix::process::getrlimit(resource).current;
    let mut limits = Vec::from([As, Cpu, Data, Fsize, Nofile, Stack].map(limit));
    limits.push(limit(Nproc).filter(|most| *most < MANY_PROCESSES));
    limits
}

fn rules(checkout: &Checkout, scenario: &Scenario) -> Result<Rules> {
    let environment = Environment::new(
        std::env::vars_os(),
        &checkout.top,
        &texts(&scenario.pass_env),
        &texts(&scenario.secret_env),
        &path_set(texts(&scenario.unaffected_by_env))?,
    );

    let mut rules = Rules::new(checkout.repo.clone(), environment);
    rules.scratch = path_set(texts(&scenario.scratch))?;
    rules.unaffected = path_set(texts(&scenario.unaffected_by))?;
    rules.outputs = path_set(scenario.outputs.iter().map(|glob| from_top(glob)))?;
    rules.is_unaffected_by_network = is_set(&scenario.unaffected_by_network);
    Ok(rules)
}

fn texts(list: &[At<String>]) -> Vec<&str> {
    list.iter().map(|text| text.as_str()).collect()
}

pub(super) fn is_set(flag: &Option<At<bool>>) -> bool {
    flag.as_ref().is_some_and(|flag| flag.value)
}

/// Checks the keys of one scenario, without the defaults of `samrun.toml`.
pub(super) fn validate(own: &Scenario, source: &Source) -> Result<()> {
    if is_set(&own.checkout) {
        refuse_conflicts(own, source)?;
        check_runner(own, source)?;
        check_list(&own.unaffected_by, source, true)?;
        check_list(&own.scratch, source, true)?;
        check_list(&own.unaffected_by_env, source, true)?;
        return check_list(&own.outputs, source, false);
    }

    let needing = [
        ("unaffected-by", first(&own.unaffected_by)),
        ("outputs", first(&own.outputs)),
        ("scratch", first(&own.scratch)),
        ("unaffected-by-env", first(&own.unaffected_by_env)),
        ("unaffected-by-network", offset(&own.unaffected_by_network)),
        ("unobserved", offset(&own.unobserved)),
        ("tests", offset(&own.tests)),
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

fn check_runner(own: &Scenario, source: &Source) -> Result<()> {
    let Some(name) = own
        .tests
        .as_ref()
        .filter(|name| Preset::named(name).is_none())
    else {
        return Ok(());
    };
    let error = source.error(
        name.offset,
        format!("there is no test runner `{}`", name.value),
    );
    Err(error.hint(suggest(name, Preset::names())))
}

/// A list of globs. In a filter, a leading slash stands for the top.
fn check_list(globs: &[At<String>], source: &Source, is_filter: bool) -> Result<()> {
    check_globs(&texts(globs)).map_err(|(at, error)| source.blame(globs[at].offset)(error))?;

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
