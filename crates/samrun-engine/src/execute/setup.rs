//! The start of an attempt: a repository, the scenario's remotes, and `setup`.

use super::{Flow, Job, Observations, Output};
use samrun_core::Result;
use samrun_core::policy::SETUP_FAILED;
use samrun_sys::process::Ran;
use samrun_unit::load::Origin;
use samrun_unit::load::step::time_limit;
use samrun_unit::missing::{self, Purpose};
use samrun_unit::runner::Runner;
use std::path::{Path, PathBuf};

const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

pub(super) fn begin_attempt(
    job: Job,
    number: u32,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow {
    let spec = &job.unit.spec;
    *seen = Observations {
        top: job.place.repository(),
        recordings: std::mem::take(&mut seen.recordings),
        ..Observations::default()
    };
    runner.shell = job.place.begin_attempt(job.unit)?;
    runner.shell.set("SAMRUN_ATTEMPT", number.to_string());

    let broken = job
        .place
        .provide_repository(job.unit, &runner.shell, &mut runner.log)?;
    if let Some(broken) = broken {
        let offset = spec.scenario.fixture.as_ref().map_or(0, |name| name.offset);
        let mut failure = spec.origin(offset).failure(SETUP_FAILED, broken.message);
        failure.output = broken.output;
        if let Some(script) = broken.script {
            failure.file = script;
            failure.line = 1;
        }
        return Err(failure.into());
    }

    redirect_remotes(runner, &seen.top);
    if let Some(setup) = &spec.scenario.setup {
        let origin = spec.origin(setup.offset);
        must_succeed("setup", setup, setup, &origin, SETUP_FAILED, runner, seen)?;
    }
    Ok(create_missing_remotes(runner, &seen.top)?)
}

/// Runs the script of the scenario's key `key`, in the repository's top folder. `as_run` is the
/// script with any probes.
pub(super) fn must_succeed(
    key: &str,
    script: &str,
    as_run: &str,
    origin: &Origin,
    code: &str,
    runner: &mut Runner,
    seen: &mut Observations,
) -> Flow<Ran> {
    require_repository(&seen.top, origin, code)?;

    let limit = time_limit(&runner.spec.scenario);
    runner.shell.set("SAMRUN_TASK", key);
    let bash = missing::watched(&runner.shell, as_run, &seen.top)?;
    let ran = runner.run(key, bash, limit)?;
    seen.outputs.push(Output {
        span: ran.output.clone(),
        calls: seen.calls.len(),
    });

    let purpose = match key {
        "check" => Purpose::Test,
        _ => Purpose::Action,
    };
    let Some(failed) = runner.failure_of(script, purpose, &ran)? else {
        return Ok(ran);
    };

    let mut failure = origin.failure(code, format!("`{key}` {failed}"));
    failure.command = Some(script.to_owned());
    failure.output = runner.log.excerpt(&ran.output);
    Err(failure.into())
}

/// Without its folder, bash would fail to start and seem to be missing itself.
pub(super) fn require_repository(top: &Path, origin: &Origin, code: &str) -> Flow {
    if top.is_dir() {
        return Ok(());
    }
    let message = "an earlier command removed the repository's folder";
    Err(origin.failure(code, message).into())
}

/// Where git is sent for a folder that `remotes` names.
pub(super) fn remote_path(top: &Path, folder: &str) -> PathBuf {
    match folder.strip_prefix("../") {
        Some(beside) => top.with_file_name(beside),
        None => top.join(folder),
    }
}

/// The rules go in the variable behind `git -c`, which every git reads. So they serve `git clone` too,
/// and no settings file differs from a reader's.
fn redirect_remotes(runner: &mut Runner, top: &Path) {
    let mut rules = Vec::new();
    for (url, folder) in &runner.spec.scenario.remotes {
        let rule = format!("url.{}.insteadOf={url}", remote_path(top, folder).display());
        rules.push(format!("'{}'", rule.replace('\'', r"'\''")));
    }

    if !rules.is_empty() {
        let own = runner.shell.get(GIT_SETTINGS);
        rules.extend(own.map(|own| own.to_string_lossy().into_owned()));
        runner.shell.set(GIT_SETTINGS, rules.join(" "));
    }
}

/// A remote that neither the fixture nor `setup` made is an empty one, as on a hosting service.
fn create_missing_remotes(runner: &Runner, top: &Path) -> Result<()> {
    let git = runner.shell.git();
    for folder in runner.spec.scenario.remotes.values() {
        let path = remote_path(top, folder);
        if !path.exists() {
            git.call(top, &["init", "--quiet", "--bare"])
                .arg(&path)
                .run()?;
            git.call(&path, &["symbolic-ref", "HEAD", "refs/heads/main"])
                .run()?;
        }
    }
    Ok(())
}
