//! Calls to the real `git` program.

mod call;
mod stand_in;

pub use call::Call;
pub(crate) use stand_in::GitDirs;

use samrun_core::{Error, Result};
use samrun_sys::process::Starter;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, PoisonError};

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

/// The first git that runs the hooks of `hook.NAME.command`. It can turn them off only by name.
pub(crate) const CONFIG_HOOKS_SINCE: (u32, u32) = (2, 54);

/// Overrides each setting of the user's that would run a program, or change what a call answers.
const NEUTRAL_SETTINGS: [&str; 15] = [
    "core.hooksPath=/dev/null",
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "hook.post-merge.enabled=false",
    "core.fsmonitor=",
    "gc.auto=0",
    "maintenance.auto=false",
    // Writing a split index expires the shared files that other indexes still need.
    "core.splitIndex=false",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "i18n.logOutputEncoding=UTF-8",
    "i18n.commitEncoding=UTF-8",
    "log.showSignature=false",
    "color.ui=false",
];

/// The verbs among samrun's calls that can fire a hook.
const HOOKED_VERBS: [&str; 8] = [
    "merge",
    "read-tree",
    "reflog",
    "symbolic-ref",
    "update-index",
    "update-ref",
    "worktree",
    "write-tree",
];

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
    /// A call that runs no hook, and whose answer no setting of the user's changes.
    pub fn call(&self, dir: &Path, args: &[&str]) -> Call {
        let mut command = self.command(dir);
        for setting in NEUTRAL_SETTINGS {
            command.args(["-c", setting]);
        }
        if HOOKED_VERBS.contains(&verb(args)) && self.release() == Some(CONFIG_HOOKS_SINCE) {
            for name in self.config_hook_names(dir) {
                command.arg("-c").arg(format!("hook.{name}.enabled=false"));
            }
        }

        self.finish(command, args)
            .env("GIT_NO_REPLACE_OBJECTS", "1")
    }

    /// A call that sees the user's settings as they are, to ask about them.
    pub(crate) fn call_with_settings(&self, dir: &Path, args: &[&str]) -> Call {
        self.finish(self.command(dir), args)
    }

    /// The call gets a process group of its own, so that a signal meant for samrun cannot stop it
    /// halfway and leave a lock file behind.
    fn finish(&self, mut command: Command, args: &[&str]) -> Call {
        command
            .args(args)
            .process_group(0)
            .env("GIT_OPTIONAL_LOCKS", "0");
        Call::new(self.clone(), command, verb(args))
    }

    /// None where the config cannot be read, which the call itself then reports.
    fn config_hook_names(&self, dir: &Path) -> Vec<String> {
        let query = [
            "config",
            "--name-only",
            "--get-regexp",
            r"^hook\..*\.event$",
        ];
        let keys = self.call_with_settings(dir, &query).text();
        keys.unwrap_or_default()
            .lines()
            .filter_map(|key| key.strip_prefix("hook.")?.strip_suffix(".event"))
            .map(str::to_owned)
            .collect()
    }

    /// Starts a [`Self::command`] under this git's policy.
    pub(crate) fn start(&self, mut command: Command) -> std::io::Result<Child> {
        match &self.starter {
            Some(starter) => starter.start(command),
            None => samrun_sys::process::start(&mut command),
        }
    }

    /// Where git's environment keeps temporary files.
    pub fn temp_dir(&self) -> PathBuf {
        let named = self.variable("TMPDIR").filter(|named| !named.is_empty());
        named.map_or_else(|| "/tmp".into(), PathBuf::from)
    }

    /// A variable of the environment that git is called in.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let Some(env) = &self.env else {
            return std::env::var_os(name);
        };
        let (_, value) = env.iter().rfind(|(known, _)| known == name)?;
        Some(value.clone())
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
        let call = self.call_with_settings(Path::new("/"), &["--version"]);
        let said = call.text().map_err(Error::into_input)?;
        let version = said
            .strip_prefix("git version ")
            .and_then(|rest| rest.split(' ').next())
            .unwrap_or_default();

        let program = self.program.display();
        let problem = match major_and_minor(version) {
            Some(found) if found >= OLDEST => return Ok(version.to_owned()),
            Some(_) => format!("{program} is version {version}, which is too old"),
            None => format!("{program} does not answer `--version` as git does"),
        };
        Err(Error::input(problem).hint(install_hint()))
    }

    /// The major and minor version. Each program is asked once.
    pub(crate) fn release(&self) -> Option<(u32, u32)> {
        static KNOWN: Mutex<BTreeMap<PathBuf, (u32, u32)>> = Mutex::new(BTreeMap::new());

        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&self.program) {
            let release = major_and_minor(&self.version().ok()?)?;
            known.insert(self.program.clone(), release);
        }
        known.get(&self.program).copied()
    }
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next())
}

/// The first argument that is no `-c SETTING`.
fn verb<'a>(args: &[&'a str]) -> &'a str {
    match args {
        ["-c", _, rest @ ..] => verb(rest),
        _ => args.first().copied().unwrap_or_default(),
    }
}

fn install_hint() -> String {
    format!(
        "install git {}.{} or newer, and put it on PATH",
        OLDEST.0, OLDEST.1
    )
}

/// The keys and values that `git config -z` printed. A key may stand without a value.
pub(crate) fn config_entries(output: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    fields(output).map(|entry| {
        let mut parts = entry.splitn(2, |&byte| byte == b'\n');
        (parts.next().unwrap_or_default(), parts.next())
    })
}

/// Whether git reads this value of a setting as true.
pub(crate) fn is_true(value: Option<&[u8]>) -> bool {
    const FALSE: [&[u8]; 5] = [b"", b"0", b"false", b"no", b"off"];
    value.is_none_or(|value| !FALSE.iter().any(|word| word.eq_ignore_ascii_case(value)))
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
