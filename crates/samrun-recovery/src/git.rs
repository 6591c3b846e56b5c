//! Calls to the real `git` program.

use samrun_core::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;

/// Inherited, any of these would aim a call at another repository or change what a path means.
pub const LOCATION_VARIABLES: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// The oldest git that samrun's own calls are tested on.
const OLDEST: (u32, u32) = (2, 25);

/// Starts processes under a policy, such as a unit's confinement.
pub trait Starter: std::fmt::Debug + Send + Sync {
    fn start(&self, command: Command) -> std::io::Result<Child>;
}

/// A git program and the environment to call it in.
#[derive(Clone, Debug)]
pub struct Git {
    pub program: PathBuf,
    /// The whole environment; `None` is the user's own.
    pub env: Option<Arc<Vec<(OsString, OsString)>>>,
    /// `None` starts git directly.
    pub starter: Option<Arc<dyn Starter>>,
}

impl Default for Git {
    fn default() -> Self {
        Self {
            program: "git".into(),
            env: None,
            starter: None,
        }
    }
}

impl Git {
    /// A call that runs no hook. It has a process group of its own, so that a signal meant for
    /// samrun cannot stop it halfway and leave a lock file behind.
    pub fn call(&self, dir: &Path, args: &[&str]) -> Call {
        let mut command = self.command(dir);
        command
            .args(["-c", "core.hooksPath=/dev/null"])
            .args(args)
            .process_group(0);
        command
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1");
        Call {
            command,
            name: args.first().copied().unwrap_or_default().into(),
            input: Vec::new(),
            starter: self.starter.clone(),
        }
    }

    /// Git as the user would start it in `dir`, with hooks and the terminal.
    pub fn command(&self, dir: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(dir);
        if let Some(env) = &self.env {
            command
                .env_clear()
                .envs(env.iter().map(|(name, value)| (name, value)));
        }
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command
    }

    /// The version, as in "2.47.3". A git that is missing or too old is bad input.
    pub fn version(&self) -> Result<String> {
        // Asked plainly, since a wrapper script may answer only that.
        let call = Call {
            command: self.command(Path::new("/")),
            name: "--version".into(),
            input: Vec::new(),
            starter: self.starter.clone(),
        };
        let said = call.arg("--version").text().map_err(Error::into_input)?;
        let version = said
            .strip_prefix("git version ")
            .and_then(|rest| rest.split(' ').next());
        let version = version.unwrap_or_default();
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        let program = self.program.display();
        match numbers.next().zip(numbers.next()) {
            Some(found) if found >= OLDEST => Ok(version.to_owned()),
            Some(_) => Err(Error::input(format!(
                "{program} is version {version}, which is too old"
            ))),
            None => Err(Error::input(format!(
                "{program} does not answer `--version` as git does"
            ))),
        }
        .map_err(|error| error.hint(install_hint()))
    }
}

fn install_hint() -> String {
    format!(
        "install git {}.{} or newer, and put it on PATH",
        OLDEST.0, OLDEST.1
    )
}

pub struct Call {
    command: Command,
    name: String,
    input: Vec<u8>,
    starter: Option<Arc<dyn Starter>>,
}

impl Call {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Works on this index file and not on the repository's own.
    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// Runs it, whatever its exit status.
    pub fn output(mut self) -> Result<Output> {
        let stdin = if self.input.is_empty() {
            Stdio::null()
        } else {
            Stdio::piped()
        };
        self.command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let program = Path::new(self.command.get_program()).display().to_string();
        let cannot = |cause: std::io::Error| match cause.kind() {
            ErrorKind::NotFound => {
                Error::input(format!("cannot run {program}: {cause}")).hint(install_hint())
            }
            _ => Error::system(format!("cannot run {program}: {cause}")),
        };
        let started = match &self.starter {
            Some(starter) => starter.start(self.command),
            None => self.command.spawn(),
        };
        let mut child = started.map_err(cannot)?;
        let stdin = child.stdin.take();
        // A git that stops reading says why in its exit status.
        let feed = || drop(stdin.map(|mut stdin| stdin.write_all(&self.input)));
        // What fits a pipe cannot block; more needs a thread, since git may answer as it reads.
        if self.input.len() <= 4096 {
            feed();
            return child.wait_with_output().map_err(cannot);
        }
        std::thread::scope(|scope| {
            scope.spawn(feed);
            child.wait_with_output().map_err(cannot)
        })
    }

    /// Runs it and returns its output; a failure carries git's own words.
    pub fn run(self) -> Result<Vec<u8>> {
        let name = self.name.clone();
        let output = self.output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::system(format!(
            "git {name} failed ({}): {}",
            output.status,
            said.trim_end()
        )))
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }
}

/// The fields of `-z` output.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

/// Input for `-z --stdin`.
pub(crate) fn joined<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut input = Vec::new();
    for field in fields {
        input.extend_from_slice(field.as_ref());
        input.push(0);
    }
    input
}
