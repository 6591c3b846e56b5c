//! `cargo xtask resume`: the gates of real Python, Node, Go and cargo projects, run as CI runs them and
//! not as root. The second job has a clone at another path, new dependencies and no cache but `_build/`.

pub mod machine;
mod projects;

use crate::stranger::Stranger;
use crate::{project, tools};
use anyhow::{Context, Result, ensure};
use projects::Project;
use samrun_core::text::shell_quote;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const FIRST: &str = "first/adder";
const SECOND: &str = "second/job/adder";

pub fn check() -> Result<()> {
    let shared = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o755))
        .tempdir()?;
    let path = share_programs(shared.path())?;

    // A name picks one project.
    let only = std::env::var("XTASK_PROJECT").unwrap_or_default();
    for project in projects::ALL.iter().filter(|it| it.name.contains(&only)) {
        let name = project.name;
        let user = User::new(project, &path)?;
        check_project(&user).with_context(|| format!("in the {name} project"))?;
        println!("{name}: another clone resumes what has passed, also at another commit");
    }
    Ok(())
}

/// Puts samrun, Rust and Go where any user can reach them, and returns the start of PATH.
fn share_programs(shared: &Path) -> Result<String> {
    let ask = |program: &Path, question: &[&str]| {
        project::output(Command::new(program).args(question)).map(|it| PathBuf::from(it.trim()))
    };
    let rust = ask("rustc".as_ref(), &["--print", "sysroot"])?;
    let go = ask(&tools::go()?, &["env", "GOROOT"])?;

    std::fs::copy(project::samrun()?, shared.join("samrun"))?;
    for (from, name) in [(rust, "rust"), (go, "go")] {
        let script = r#"cp -RLl "$0" "$1" 2>/dev/null || { rm -rf "$1"; cp -RL "$0" "$1"; }"#;
        project::run(
            Command::new("sh")
                .args(["-c", script])
                .arg(from)
                .arg(shared.join(name)),
        )?;
    }

    let node = project::find("node").context("`node` is not on PATH; install it")?;
    let folders = [
        shared.into(),
        shared.join("rust/bin"),
        shared.join("go/bin"),
        node.with_file_name(""),
    ];
    Ok(shell_quote(
        &std::env::join_paths(folders)?.to_string_lossy(),
    ))
}

fn check_project(user: &User) -> Result<()> {
    let project = user.project;
    let origin = user.stranger.home.join("origin");
    for (name, text) in project.files {
        project::write(&origin.join(name), text)?;
    }
    project::write(&origin.join(".github/CODEOWNERS"), "first\n")?;
    user.run(
        "origin",
        "git init -q; git add .; git commit -qm 'Add numbers'",
    )?;

    user.clone_and_install(FIRST)?;
    user.run("", "touch outage")?;
    let unlucky = user.run_gate(FIRST)?;
    unlucky.expect(&[], Some("bad luck"))?;
    user.run("", "rm outage")?;
    let test = format!(
        "samrun exec --name test {} -- {}",
        project.flags, project.test
    );
    user.run(FIRST, &test)?;

    // A new machine has none of the tools' caches.
    user.clone_and_install(SECOND)?;
    user.run(
        SECOND,
        &format!("mv ~/{FIRST}/_build .; rm -rf ~/first ~/.cache ~/.cargo ~/.config ~/.npm"),
    )?;
    user.run_gate(SECOND)?
        .expect(&["lint", "build", "test"], None)?;
    user.run(SECOND, project.check_build)?;

    // Only the test, since a build that finds its own outputs may run again.
    user.run(
        SECOND,
        "echo second > .github/CODEOWNERS; git commit -qam 'Change what no tool reads'",
    )?;
    user.try_run(SECOND, &test)?.expect(&["test"], None)?;

    let (file, text) = project.mistake;
    project::write(&user.stranger.home.join(SECOND).join(file), text)?;
    let why = user.run(SECOND, "samrun checkpoint why lint")?;
    ensure!(why.contains(file), "`why` does not name {file}:\n{why}");

    let broken = user.run_gate(SECOND)?;
    broken.expect(&[], Some(project.complaint))?;
    let replay = user.try_run(SECOND, broken.replay_command()?)?;
    replay.expect(&[], Some(project.complaint))
}

struct User<'a> {
    project: &'a Project,
    stranger: Stranger,
    /// The start of PATH, quoted.
    path: &'a str,
}

impl<'a> User<'a> {
    fn new(project: &'a Project, path: &'a str) -> Result<Self> {
        let stranger = Stranger::new()?;
        project::write(&stranger.home.join(".gitconfig"), project::GIT_CONFIG)?;
        Ok(Self {
            project,
            stranger,
            path,
        })
    }

    fn clone_and_install(&self, folder: &str) -> Result<()> {
        self.run("", &format!("git clone -q origin {folder}"))?;
        let mut install = Command::new("sh");
        install.args(["-ec", self.project.install]);
        project::run(install.current_dir(self.stranger.home.join(folder)))
    }

    fn try_run(&self, folder: &str, script: &str) -> Result<Ran> {
        let is_clone = [FIRST, SECOND].contains(&folder);
        let preamble = if is_clone { self.project.preamble } else { "" };
        let script = format!(
            "exec 2>&1 </dev/null; PATH={}:$PATH\n{preamble}\n{script}",
            self.path
        );

        let output = self.stranger.script(folder, &script)?.output()?;
        Ok(Ran {
            succeeded: output.status.success(),
            output: String::from_utf8_lossy(&output.stdout).into_owned(),
        })
    }

    fn run(&self, folder: &str, script: &str) -> Result<String> {
        let ran = self.try_run(folder, script)?;
        ensure!(ran.succeeded, "`{script}` failed:\n{}", ran.output);
        Ok(ran.output)
    }

    /// As far as the first command that fails. `checkpoint why` explains each that is not resumed.
    fn run_gate(&self, folder: &str) -> Result<Ran> {
        let Project {
            flags,
            lint,
            build,
            test,
            ..
        } = self.project;
        let steps = [("lint", lint), ("build", build), ("test", test)].map(|(name, command)| {
            format!("samrun checkpoint why {name} || true\nsamrun exec --name {name} {flags} -- {command}\n")
        });
        self.try_run(folder, &steps.concat())
    }
}

struct Ran {
    succeeded: bool,
    output: String,
}

impl Ran {
    fn resumed(&self) -> Vec<&'static str> {
        let is_resumed = |name: &&str| self.output.contains(&format!("samrun: resumed `{name}`"));
        ["lint", "build", "test"]
            .into_iter()
            .filter(is_resumed)
            .collect()
    }

    /// With a cause, it must have failed and said that.
    fn expect(&self, resumed: &[&str], cause: Option<&str>) -> Result<()> {
        let output = &self.output;
        match cause {
            Some(cause) => ensure!(
                !self.succeeded && output.contains(cause),
                "it should have failed with `{cause}`:\n{output}"
            ),
            None => ensure!(self.succeeded, "it failed:\n{output}"),
        }
        ensure!(
            !output.contains("no pass is saved"),
            "a pass was lost:\n{output}"
        );
        ensure!(
            self.resumed() == resumed,
            "it should have resumed {resumed:?}:\n{output}"
        );
        Ok(())
    }

    /// The command that the failure printed.
    fn replay_command(&self) -> Result<&str> {
        let mut lines = self.output.lines();
        let command = lines.find_map(|line| Some(&line[line.find("samrun replay ")?..]));
        command.with_context(|| format!("the failure prints no replay command:\n{}", self.output))
    }
}
